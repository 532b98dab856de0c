// Statements seen as sweeps down the rows of a grid, and how many rows apart their dependences lie.
//
// A row is whatever an outermost loop steps over: an element of a vector, or a plane of a volume. Only the
// row of each access is looked at, so a body with hundreds of memlets needs no question for each pair.
#pragma once

#include <optional>
#include <string>

#include "analysis/bounds.h"
#include "analysis/surroundings.h"
#include "ir/rewrite.h"

namespace thalweg {

// The rows of a written container that a stage touches, counted from the row that it is at.
struct Reach {
    Name container;
    bool writes = false;
    int64_t low = 0;
    int64_t high = 0;  // included
    // How often the height of the grid is to be added, as for the other side of a periodic boundary.
    // Nothing if that varies, as in a[(i + 1) % n].
    std::optional<int64_t> turns = 0;
};

// A map over rows, or a statement that works at one row, as a boundary condition does.
struct Stage {
    Stmt stmt;
    Expr index;          // of a map over rows
    int64_t offset = 0;  // from that index to the row
    Span rows;           // those outside the grid do nothing
    std::vector<Reach> reaches;
    bool accumulates = false;  // into a scalar, in any order
    bool moves = false;        // to other rows, from one run of the block to the next

    // The part of it that works at these rows.
    Stmt within(const Span& part) const;
};

// Of two stages, the row of `source` minus that of `sink` where they touch the same row and one writes it.
struct Link {
    size_t source;
    size_t sink;
    int64_t low;
    int64_t high;
};

struct Sweeps {
    std::string obstacle;  // if the block is not of this kind
    // Stages, and Lets and Branches that depend on nothing that the stages write. A loop that worked at
    // several boundaries has become one for each.
    Block block;
    std::vector<Stage> stages;
    std::unordered_map<Name, size_t> axes;  // along which each written array has its rows
    Expr height;                            // of the grid

    static Sweeps of(const Block& block, Surroundings& around, NameSource& names);

    // For each ordered pair of stages, whichever runs first. With `least_height`, the block repeats. The two
    // ends of the grid are then taken to be apart, and it is raised to the height from which they are.
    std::vector<Link> links(int64_t* least_height = nullptr) const;
    // The block with a replacement for each stage, by its position in `stages`.
    Block replace(const std::function<Block(size_t)>& change) const;
};

// How many rows each stage must stay behind on one side for what it needs to have been computed, when the
// stages repeat: first[stage] + step * slope.
struct Lags {
    std::vector<int64_t> first;
    int64_t slope = 0;
};

struct Cone {
    Lags below;  // at the side of lower rows
    Lags above;
    int64_t least_height = 1;

    // Nothing if dependences travel too many rows in a step.
    static std::optional<Cone> of(const Sweeps& sweeps);
    // The rows that both sides together lose in the first step, and in each later one.
    int64_t first_width() const;
    int64_t spread() const { return below.slope + above.slope; }
};

// A subscript as it is away from a periodic boundary, where it does not wrap.
Expr interior_subscript(Expr subscript);

}  // namespace thalweg
