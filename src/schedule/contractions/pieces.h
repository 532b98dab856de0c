// A nest as a list of statements, each with its own loops, so that it does not matter which of them share
// one.
#pragma once

#include <span>

#include "schedule/contractions/contraction.h"

namespace thalweg::schedule {

bool mentions(const Block& block, Name name);

// Any statement but a Loop or a Declare.
struct Piece {
    Stmt stmt;
    std::vector<Stmt> loops;  // outermost first

    const Tasklet* tasklet() const { return stmt.as<Tasklet>(); }
    const Loop& loop(size_t depth) const { return *loops[depth].as<Loop>(); }
    Axis axis(size_t depth) const { return {loop(depth).index, {loop(depth).begin, loop(depth).end}}; }
    // How many loops are around both.
    size_t shared_loops(const Piece& other) const;
};

class Pieces {
public:
    // Opens the nest's Lets where it can.
    Pieces(const Stmt& nest, Surroundings& around);

    const Stmt& nest() const { return nest_; }
    const Effects& effects() const { return effects_; }
    const std::vector<Piece>& all() const { return pieces_; }

    bool is_private(Name container) const { return declared_.contains(container); }
    // How many of a piece's loops each have a container of their own.
    size_t loops_around(Name container) const { return is_private(container) ? declared_.at(container) : 0; }
    // Whether the element differs for each iteration of those of the piece's loops that are among `points`.
    bool is_own(Expr element, const Piece& piece, const Axes& points) const;
    // Whether the expression needs nothing that the nest binds, apart from these indices.
    bool is_free(Expr expr, const Exprs& indices) const;

    // Whether the piece updates an element that another iteration of a map around the site may update too.
    // Such an update cannot become a load and a store.
    bool shares_update(const Piece& piece, const Site& site) const;

    // The nest with each statement replaced, less the loops that this leaves idle.
    Block rewritten(const std::function<Block(const Stmt&)>& change) const;
    // The nest with these pieces alone.
    Block only(const Block& kept) const;
    // Whether each group of pieces may run to its end before the next starts.
    bool may_run_in_turn(std::span<const Block> stages) const;
    // Whether an instance of a memlet among `earlier` runs before one among `later` that it conflicts with.
    bool must_precede(const std::vector<Memlet>& earlier, const std::vector<Memlet>& later) const;

private:
    void collect(const Block& block, std::vector<Stmt> loops);

    Surroundings& around_;
    Stmt nest_;
    Effects effects_;
    std::vector<Piece> pieces_;
    std::unordered_map<Name, size_t> declared_;
};

// A piece that accumulates, and the piece that gives it its first value.
struct Fold {
    Accumulation accumulation;  // it stores the total to `place`
    Axes points;
    Expr place;
    size_t update;
    std::optional<size_t> start;
    // The points that the loops of the finishing pieces stand for. A loop is the same one for all its pieces,
    // since they pass values in what it declares.
    ExprMap roles;

    // Those of the given points that take a step. Unless another piece does, nothing touches the others'
    // elements, which may not even exist.
    Axes busy(Axes within, const Facts& facts) const;
    // The ways in which the piece's loops can be those over the points, as substitutions.
    std::vector<ExprMap> alignments(const Piece& piece, size_t shared_loops, const Facts& facts) const;
};

// Tries each fold of the nest until one is not refused.
void on_first_fold(const Pieces& pieces, const Site& site, const std::function<void(const Fold&)>& attempt);

}  // namespace thalweg::schedule
