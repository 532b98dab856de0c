// Arrays that take turns in a time loop, which is unrolled until each has a name of its own:
//
//     for t { u[(t + 1) % 2][..] = f(u[t % 2][..]) }    =>    for every other t { b = f(a); a = f(b) }
//
// An access first becomes one for each turn, under a branch that the unrolling then decides.
#pragma once

#include <optional>

#include "frontends/loops/memory.h"
#include "ir/rewrite.h"

namespace thalweg::c {

// Where a pointer points if the condition holds.
struct Choice {
    Expr condition;
    Address address;

    bool operator==(const Choice&) const = default;
};

// Exactly one condition holds.
using Choices = std::vector<Choice>;

// The choices for each turn of the outermost loop, if they depend on that and it has loops inside.
std::optional<Choices> by_turns(const Choices& choices, const Domain& domain, const Facts& facts,
                                Memory& memory);

Function unroll_turns(const Function& function, const Memory& memory, NameSource& names);

// Arrays that change places are written with one's length of a row and read with the other's, as when two
// grids swap their data. This has the entry test that those are equal, and uses one for both.
void equate_row_lengths(Memory& memory, Assumptions& assumptions);

}  // namespace thalweg::c
