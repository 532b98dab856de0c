// Hands a loop's iterations to the team. Safe from any thread, and in a child after fork().
#pragma once

#include "runtime/abi.h"

namespace thalweg::runtime {

// 1 inside a team, because teams do not nest.
long long thread_count() noexcept;
// Overrides OMP_NUM_THREADS for the loops that the calling thread starts.
void set_thread_count(int count) noexcept;
// A bound for the loops of all threads; 0 for none.
int thread_limit() noexcept;
void set_thread_limit(int count) noexcept;

// One caller at a time has the team. A child of fork() calls this, as that caller may be gone.
void free_team() noexcept;

// See thalweg_runtime::parallel.
int parallel(thalweg_task task, const void* context, long long count, thalweg_error* error) noexcept;

}  // namespace thalweg::runtime
