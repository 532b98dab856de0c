// How many threads a process should run.
#pragma once

namespace thalweg::runtime {

// The processors that the calling thread may use, or fewer if a control group limits its time.
int usable_cores();
// OMP_NUM_THREADS, or 0 if that does not start with a positive number.
int requested_threads();

}  // namespace thalweg::runtime
