// The inner steps of sorting and selecting, on processors with AVX-512. Key is uint32_t or uint64_t.
#pragma once

namespace thalweg::runtime {

bool has_vector_keys();

// Sixteen vectors.
template <class Key>
constexpr long long few_keys = 1024 / sizeof(Key);

// Sorts no more than few_keys, in registers.
template <class Key>
void sort_few(Key* keys, long long count);

// Moves the keys below the pivot to the front, and returns how many they are. Takes at least few_keys.
template <class Key>
long long move_below(Key* keys, long long count, Key pivot);

}  // namespace thalweg::runtime
