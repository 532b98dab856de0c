// The team is OpenMP's.
#include "runtime/team.h"

#include <omp.h>
#include <pthread.h>

#include "runtime/threads.h"

namespace thalweg::runtime {
namespace {

// A child has none of its parent's threads, and would wait for them forever. Stopping the pool
// first lets each side start a new one.
[[maybe_unused]] const int fork_handler =
    pthread_atfork([] { omp_pause_resource_all(omp_pause_soft); }, nullptr, nullptr);

}  // namespace

int team_size() noexcept {
    return omp_get_level() > 0 ? 1 : omp_get_max_threads();
}

void set_thread_count(int count) noexcept {
    omp_set_num_threads(count);
}

void run_team(Share share, void* job) noexcept {
    // The team is always whole: libgomp ends the threads that a smaller one leaves out.
#pragma omp parallel
    share(job, omp_get_thread_num(), omp_get_num_threads());
}

}  // namespace thalweg::runtime
