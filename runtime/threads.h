// Hands a loop's iterations to the team. Safe from any thread, and in a child after fork().
#pragma once

#include "runtime/abi.h"

namespace thalweg::runtime {

// 1 inside a team, because teams do not nest.
long long thread_count() noexcept;
// Overrides OMP_NUM_THREADS for the loops that the calling thread starts.
void set_thread_count(int count) noexcept;

// See thalweg_runtime::parallel.
int parallel(thalweg_task task, const void* context, long long count, thalweg_error* error) noexcept;

}  // namespace thalweg::runtime
