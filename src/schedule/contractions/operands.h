// Where a tile finds its operands. Those that come with the columns are computed into panels, one block at a
// time. Those that come with the rows are read where they lie, unless they have to be computed.
#pragma once

#include "schedule/contractions/arithmetic.h"
#include "schedule/contractions/plan.h"

namespace thalweg::schedule {

// Places of the depth are counted from the start of the present block, and so are vectors of columns.
class Operands {
public:
    Operands(Builder& b, const Contraction& contraction, const Arithmetic& arithmetic,
             const Blocking& blocking, const Aliases& aliases);

    // Whether the column operands can be read where they lie.
    bool may_stream() const;

    // These are called in turn, each within the scope of what the one before emitted.
    void declare(const Plan& plan);
    void start_task(const Span& columns);
    void start_block(const Span& depth);
    void start_strip(const Span& rows, const Span& places);

    // The operands by their expressions. `row` counts from the strip's first.
    ExprMap of_row(int row, Expr place) const;
    ExprMap of_single_row(Expr row_index, Expr place) const;
    // Whole tiles may stream, and then they also ask for what later ones will read.
    ExprMap of_vector(Expr vector, Expr place, bool is_whole_tile);
    // Where those end, if the block has this many vectors.
    Expr end_of_whole_tiles(Expr vectors) const { return select(plan_.streams, streamed_vectors_, vectors); }

private:
    // A row operand that lies in memory along several axes of depth, which a table makes one.
    struct Window {
        Expr element;
        Exprs strides;  // along the depth's axes, and last along the rows
        Container offsets;
        Container view;

        Expr reach(const Axes& depth, Op side) const;
    };

    struct RowSource {
        Expr operand;
        std::optional<Window> window;
        std::optional<Container> panel;
    };

    std::optional<Window> window_for(Expr element) const;
    ExprMap indices_at(Expr place) const;
    void fill_tables(Expr count);
    void pack_columns(Expr count);
    Container view_columns(Expr operand, const Container& panel);
    void prefetch(const Container& container, Expr element);

    Builder& b_;
    const Contraction& contraction_;
    const Arithmetic& arithmetic_;
    const Blocking& blocking_;
    const Aliases& aliases_;
    std::vector<RowSource> rows_;
    std::vector<Container> panels_;   // for each column operand
    std::vector<Container> sources_;  // views of those, or of the operands themselves if they stream
    std::vector<Container> tables_;   // for each axis of the depth, if there are several
    Exprs counters_;                  // the indices of the next place to enter in them
    Plan plan_;
    Span columns_;
    Expr streamed_vectors_;
    Expr first_place_;
    Exprs strip_;  // its rows, with the last repeated to fill it
};

}  // namespace thalweg::schedule
