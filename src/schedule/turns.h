// Two arrays that take turns in a loop whose iterations have been unrolled in pairs, as a front end does for
// pointers that are swapped.
#pragma once

#include "schedule/site.h"

namespace thalweg::schedule {

struct Turns {
    // An iteration for each turn that surely runs, from twice the first index on. Its body is an even turn's.
    Loop loop;
    Name written;  // in an even turn
    Name other;
};

// Nothing unless the second half of the body is the next turn of the first, with the two arrays exchanged.
std::optional<Turns> turns_of(const Loop& pairs, Facts& facts);

}  // namespace thalweg::schedule
