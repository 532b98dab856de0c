// Brings the operands of a tile into shared memory, one stage of the depth ahead of their use.
#pragma once

#include "targets/gpu/kernel.h"
#include "targets/gpu/products/tiling.h"

namespace thalweg::gpu {

// One operand, with room for two stages. Every method but the first is for the body of a Block loop.
class Staged {
public:
    // `first` is the number of the tile's first row or column.
    Staged(Team& team, const Product& product, const Tiling& tiling, const Operand& operand, Expr first);

    // Works out which points the thread copies.
    void prepare(Expr thread);
    // Starts to load the stage from the place `start`. Places from `end` on are not read.
    void fetch(Expr thread, Expr stage, Expr start, Expr end);
    // Once all threads have done this, the stage may be read.
    void deposit(Expr thread, Expr stage);

    Expr at(Expr stage, Expr point, Expr place) const { return tile_({position(stage, point, place)}); }

private:
    Expr position(Expr stage, Expr point, Expr place) const;
    // A thread copies a few points at each of a few places.
    Expr point_of(Expr thread, int turn) const;
    Expr place_of(Expr thread, int turn) const;
    ExprMap depth_at(Expr place);

    Builder& b_;
    const Product& product_;
    const Operand& operand_;
    const Joined& points_;
    Expr first_;
    bool needs_zeros_;
    int point_lanes_;
    int place_lanes_;
    int point_turns_;
    int place_turns_;
    Container tile_;
    Container indices_;  // of each point that the thread copies
    Container values_;   // on their way
    Container places_;   // to which asynchronous copies go
};

}  // namespace thalweg::gpu
