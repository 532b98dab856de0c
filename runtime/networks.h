// Sorting networks, for rows so short that a quicksort spends its time on setting up.
#pragma once

namespace thalweg::runtime {

// Sorts leading rows, as many as a network is the faster for, and returns how many. Key is uint16_t,
// uint32_t or uint64_t.
template <class Key>
long long sort_short_rows(Key* keys, long long rows, long long length, long long stride);

}  // namespace thalweg::runtime
