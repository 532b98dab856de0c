// How many threads a process should run.
#pragma once

namespace thalweg::runtime {

// How many processors' time the process's control group allows, rounded up; INT_MAX if it has no quota.
int cores_in_quota();
// The processors that the calling thread may use, or fewer if a control group limits its time.
int usable_cores();
// OMP_NUM_THREADS, or 0 if that does not start with a positive number.
int requested_threads();

}  // namespace thalweg::runtime
