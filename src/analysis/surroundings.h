// What is known at one point of a function, kept up to date by the walks that move that point.
#pragma once

#include <functional>

#include "analysis/aliases.h"
#include "analysis/effects.h"
#include "analysis/facts.h"

namespace thalweg {

class Surroundings {
public:
    using Change = std::function<Block(const Block&)>;

    explicit Surroundings(const Function& function) : facts(function), aliases(function) {}

    Facts facts;
    Aliases aliases;
    std::shared_ptr<const Enclosure> loops;  // those around the point, innermost first

    // Changes each block of `stmt`, knowing what holds on entry to that block.
    Stmt descend(const Stmt& stmt, const Change& change);
    // Changes each statement in turn, knowing what those before it established.
    Block scan(const Block& block, const std::function<Block(const Stmt&)>& change);
    // Changes `block` and every block in it. As `change` may reorder a block, it knows that block's
    // Lets but nothing that depends on a Check of it having passed. A nest around one statement has
    // nothing to reorder, and is not entered.
    Block inside_out(const Block& block, const Change& change);
    Block outside_in(const Block& block, const Change& change);

    // Whether any loop around the point is a map.
    bool is_in_map() const;
    // Whether the effects write memory that the caller can see after an error.
    bool writes_parameter(const Effects& effects) const;
    // Whether they write anything that `container` may overlap.
    bool disturbs(const Effects& effects, Name container) const;

private:
    Block change_knowing_lets(const Block& block, const Change& change);
    Block change_inner_blocks(const Block& block, const Change& change);
};

}  // namespace thalweg
