// Where in a block its names are used, and whether their earlier contents matter.
#pragma once

#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "analysis/surroundings.h"

namespace thalweg {

struct Lifetime {
    size_t binding = 0;
    std::vector<size_t> mentions;  // the positions of the statements that use it, ascending
};

// Of each variable and container that the block's own statements bind.
std::unordered_map<Name, Lifetime> lifetimes_in(const Block& block);

// The containers that the block may look at before it has overwritten all of them.
std::unordered_set<Name> exposed_containers(const Block& block, const Surroundings& surroundings);

}  // namespace thalweg
