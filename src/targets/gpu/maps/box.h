// The outer maps of a nest, taken together as one space of iterations for workers to share.
#pragma once

#include "ir/builder.h"
#include "targets/gpu/maps/survey.h"

namespace thalweg::gpu {

// A map from which no Exit leaves, as one does once its checks are lowered.
bool is_parallel(const Stmt& stmt);

struct Axis {
    Block before;  // the Lets and Views between the previous map and this one
    Stmt map;
    Expr extent;    // known before the nest starts
    bool is_exact;  // or else only a bound, as for the rows of a triangle

    const Loop& loop() const { return *map.as<Loop>(); }
};

struct Box {
    Stmt root;
    Effects effects;
    std::vector<Axis> axes;
    Block body;
    // The updates that its iterations share: into the same places from all of them, and the others.
    std::vector<Reduction> whole;
    std::vector<Stmt> atomic;

    // Any statement, as a box of one point.
    static Box point(const Stmt& stmt);
    // As many of the maps as nest perfectly.
    static Box deepest(const Stmt& map, const Survey& survey);
    // The same, but without inner maps that would make a further update atomic.
    static Box of(const Stmt& map, const Survey& survey);

    bool has_atomics_for_all(const Survey& survey) const;
    // The positions of the axes, with the one that threads should walk side by side last.
    std::vector<size_t> order(const Survey& survey) const;
    Expr count(const std::vector<size_t>& positions) const;
    // Sets those of `offsets` that are at these positions, for the point with this number among them.
    void locate(Builder& b, Expr number, const std::vector<size_t>& positions, Exprs& offsets) const;
    // Binds the indices, and runs `inside` if they are those of an iteration.
    void enter(Builder& b, const Exprs& offsets, const Builder::Body& inside) const;
};

// Grows with the accesses that would not be coalesced if threads differed in `index`.
double scatter_cost(const Effects& effects, Expr index, const Aliases& aliases);

}  // namespace thalweg::gpu
