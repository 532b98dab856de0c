#include "runtime/threads.h"

#include <omp.h>
#include <pthread.h>

#include <algorithm>
#include <atomic>

namespace thalweg::runtime {
namespace {

// A child has none of its parent's threads, and would wait for them forever. Stopping the pool
// first lets each side start a new one.
[[maybe_unused]] const int fork_handler =
    pthread_atfork([] { omp_pause_resource_all(omp_pause_soft); }, nullptr, nullptr);

// In seconds.
constexpr double time_slice = 2e-3;
constexpr double most_credit = 10e-3;
constexpr double longest_pause = 0.1;
constexpr double pause_per_loss = 16;

// When other processes take the cores, a team waits a whole time slice for a missing member, which
// makes short loops many times slower. So each caller keeps account of the time that teams save it,
// and once they lose, runs short loops alone for a while. The iterations stay the same, and so do the
// results.
struct Caller {
    double saved = 0;
    double paused_until = 0;
    bool in_loop = false;

    void record(double saving, double now) {
        saved = std::min(saved + saving, most_credit);
        if (saved > -time_slice) return;
        paused_until = now + std::min(-saved * pause_per_loss, longest_pause);
        saved = 0;
    }
};

thread_local Caller caller;

struct Loop {
    thalweg_task task;
    const void* context;
    long long count;
    thalweg_error* error;
};

// Runs the iterations from `first` on, and adds up the time that they take in `work`.
int run_in_team(const Loop& loop, long long first, double& work) {
    std::atomic<long long> handed_out = first;
    std::atomic<long long> first_failure = loop.count;
    // The team is always whole: libgomp ends the threads that a smaller one leaves out.
#pragma omp parallel reduction(+ : work)
    {
        const double start = omp_get_wtime();
        // Each thread starts at its own number, so a repeated loop finds its data in that core's cache.
        const long long team = omp_get_num_threads();
        for (long long i = first + omp_get_thread_num(); i < first_failure; i = team + handed_out++) {
            thalweg_error own;
            if (loop.task(loop.context, i, &own) != THALWEG_DONE) {
#pragma omp critical(thalweg_failure)
                if (i < first_failure) {
                    first_failure = i;
                    *loop.error = own;
                }
            }
            if (loop.count - first <= team) break;
        }
        work += omp_get_wtime() - start;
    }
    return first_failure < loop.count ? THALWEG_FAILED : THALWEG_DONE;
}

// Runs iterations from `next` on until the deadline, if there is one.
int run_alone(const Loop& loop, long long& next, double deadline = 0) {
    for (; next < loop.count && (deadline == 0 || omp_get_wtime() < deadline); next++) {
        if (loop.task(loop.context, next, loop.error) != THALWEG_DONE) return THALWEG_FAILED;
    }
    return THALWEG_DONE;
}

}  // namespace

long long thread_count() noexcept {
    return caller.in_loop || omp_get_level() > 0 ? 1 : omp_get_max_threads();
}

void set_thread_count(int count) noexcept {
    omp_set_num_threads(count);
}

int parallel(thalweg_task task, const void* context, long long count, thalweg_error* error) noexcept {
    const Loop loop{task, context, count, error};
    long long next = 0;
    if (count <= 1 || thread_count() == 1) return run_alone(loop, next);
    double start = omp_get_wtime();
    if (start < caller.paused_until) {
        caller.in_loop = true;
        const int status = run_alone(loop, next, start + time_slice);
        caller.in_loop = false;
        if (status != THALWEG_DONE || next == count) return status;
        // The loop is long enough to bear a wait.
        caller.paused_until = 0;
        start = omp_get_wtime();
    }
    double work = 0;
    const int status = run_in_team(loop, next, work);
    const double end = omp_get_wtime();
    caller.record(work - (end - start), end);
    return status;
}

}  // namespace thalweg::runtime
