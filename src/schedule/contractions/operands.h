// Where a tile finds its operands. Those that come with the columns are computed into panels, one block at a
// time, unless they stream. Those that come with the rows are read where they lie, unless they have to be
// computed. That is done for one strip at a time, and so again for each block of columns.
#pragma once

#include "schedule/contractions/arithmetic.h"
#include "schedule/contractions/plan.h"
#include "schedule/lanes.h"

namespace thalweg::schedule {

// Places of the depth are counted from the start of the present block, and so are tiles.
class Operands {
public:
    Operands(Builder& b, const Contraction& contraction, const Arithmetic& arithmetic,
             const Blocking& blocking, const Aliases& aliases);

    // Whether the column operands can be read where they lie.
    bool may_stream() const;

    // These are called in turn, each within the scope of what the one before emitted.
    void prepare(const Plan& plan);
    void declare();
    void start_task(const Span& columns);
    void start_block(const Span& depth);
    void start_strip(const Span& rows, const Span& places);

    // The operands by their expressions. `row` counts from the strip's first.
    ExprMap of_row(int row, Expr place) const;
    ExprMap of_single_row(Expr row_index, Expr place) const;
    // Where a vector of the block lies, or each of a whole tile.
    Expr locate(Expr vector);
    Exprs locate_tile(Expr tile);
    ExprMap of_vector(Expr position, Expr place) const;
    // Asks for what a later tile will read.
    void prefetch_beyond(Expr position, Expr place);
    // Asks for a part of what the next strip will read, so that all places together ask for the whole.
    void prefetch_next_strip(Expr place);
    // A last vector that streams starts this many columns early, so that it ends with the last column.
    Expr overlap() const { return overlap_; }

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
        std::optional<Container> panel;  // of one strip
        std::optional<Container> whole;  // in its place, if there are many columns
        Container view;                  // of either
        std::vector<int> order;          // of their axes: as the operand's own memory lies
    };

    std::optional<Window> window_for(Expr element) const;
    ExprMap indices_at(Expr place) const;
    void fill_tables(Expr count);
    std::optional<Container> view_block(Expr element, Expr count, Expr width);
    void turn_squares(const Container& panel, Expr operand, const Container& block, Expr vectors);
    void pack_across(const Container& panel, Expr operand, Expr count, Expr width);
    void pack_columns(Expr count);
    void clear_last_vector(Expr width, Expr count);
    void prefetch_columns(Expr first_column, Expr depth_index);
    void pack_rows(const RowSource& source, const Span& rows, const Span& places);
    Name slot_for(Expr condition, const Container& then, const Container& otherwise);
    Container view_columns(Expr operand, const Container& panel);
    Expr position_of(Expr tile, Expr vector, bool may_be_last);

    Builder& b_;
    const Contraction& contraction_;
    const Arithmetic& arithmetic_;
    const Blocking& blocking_;
    const Aliases& aliases_;
    int tile_width_;
    std::vector<RowSource> rows_;
    std::vector<Container> panels_;  // for each column operand: tiles by places by columns
    std::vector<Container>
        sources_;                    // places by positions: views of those, or of the operands if they stream
    std::vector<Container> tables_;  // for each axis of the depth, if there are several
    Exprs counters_;                 // the indices of the next place to enter in them
    Plan plan_;
    Expr is_wide_ = boolean(false);
    Span columns_;
    Expr streams_;  // whether this task does
    Expr overlap_;
    Expr tile_stride_;
    Expr last_position_;
    Expr first_place_;
    // Where the block and the strip start in the views.
    Expr streamed_places_;
    Expr stored_places_;
    Expr first_stored_row_;
    Exprs strip_;  // its rows, with the last repeated to fill it
};

}  // namespace thalweg::schedule
