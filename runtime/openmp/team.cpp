// Makes the team OpenMP's. This is linked into each program that runs generated code, not into the library.
#include <omp.h>
#include <pthread.h>

#include "runtime/supplied_team.h"

namespace thalweg::runtime {
namespace {

int size() noexcept {
    return omp_get_level() > 0 ? 1 : omp_get_max_threads();
}

void resize(int count) noexcept {
    omp_set_num_threads(count);
}

void run(Share share, void* job) noexcept {
    // The team is always whole: libgomp ends the threads that a smaller one leaves out.
#pragma omp parallel
    share(job, omp_get_thread_num(), omp_get_num_threads());
}

[[gnu::constructor(101)]] void start() {
    supply_team({size, resize, run});
    // A child has none of its parent's threads, and would wait for them forever. Stopping the pool
    // first lets each side start a new one.
    pthread_atfork([] { omp_pause_resource_all(omp_pause_soft); }, nullptr, nullptr);
}

}  // namespace
}  // namespace thalweg::runtime
