// What in a serial loop's body need not wait for the iterations before it.
#pragma once

#include "schedule/site.h"

namespace thalweg::schedule {

// Run one after the other, the halves do what the body does.
struct Halves {
    Block head;  // conflicts with no other iteration
    Block tail;
    Block passed;  // the head's Lets, Declares and Views that the tail needs, in order
};

// The head takes, from the first `count` statements, the loops, the checks and the expressions that cost at
// least `cost`, with what they need. Refuses unless heads could run before the tails of earlier iterations.
Halves halve(const Stmt& loop, int cost, size_t count, Surroundings& around, NameSource& names);

}  // namespace thalweg::schedule
