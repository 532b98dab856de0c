// Kernels' temporary arrays, which are runtime/memory.h's allocate, retain and release in a C program. They
// never come from the program's malloc.
#pragma once

#include <cstddef>

namespace thalweg::runtime {

// Whether a kernel over so much data can count on its allocations. One that fails halfway ends the program.
bool has_room_for_scratch(size_t data_bytes);
// Keeps for the next call only what is small beside the data.
void give_back_scratch(size_t data_bytes);

}  // namespace thalweg::runtime
