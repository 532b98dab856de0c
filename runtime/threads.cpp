#include "runtime/threads.h"

#include <omp.h>
#include <pthread.h>

#include <atomic>

namespace thalweg::runtime {
namespace {

// A child has none of its parent's threads, and would wait for them forever. Stopping the pool
// first lets each side start a new one.
[[maybe_unused]] const int fork_handler =
    pthread_atfork([] { omp_pause_resource_all(omp_pause_soft); }, nullptr, nullptr);

}  // namespace

long long thread_count() noexcept {
    return omp_get_level() > 0 ? 1 : omp_get_max_threads();
}

void set_thread_count(int count) noexcept {
    omp_set_num_threads(count);
}

int parallel(thalweg_task task, const void* context, long long count, thalweg_error* error) noexcept {
    if (count <= 1 || thread_count() == 1) {
        for (long long i = 0; i < count; i++) {
            if (task(context, i, error) != THALWEG_DONE) return THALWEG_FAILED;
        }
        return THALWEG_DONE;
    }
    std::atomic<long long> handed_out = 0;
    std::atomic<long long> first_failure = count;
    // The team is always whole: libgomp ends the threads that a smaller one leaves out.
#pragma omp parallel
    {
        // Each thread starts at its own number, so a repeated loop finds its data in that core's cache.
        const long long team = omp_get_num_threads();
        for (long long i = omp_get_thread_num(); i < first_failure; i = team + handed_out++) {
            thalweg_error own;
            if (task(context, i, &own) != THALWEG_DONE) {
#pragma omp critical(thalweg_failure)
                if (i < first_failure) {
                    first_failure = i;
                    *error = own;
                }
            }
            if (count <= team) break;
        }
    }
    return first_failure < count ? THALWEG_FAILED : THALWEG_DONE;
}

}  // namespace thalweg::runtime
