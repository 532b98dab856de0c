#include "runtime/threads.h"

#include <algorithm>
#include <atomic>
#include <ctime>
#include <utility>

#include "runtime/pace.h"
#include "runtime/spin_lock.h"
#include "runtime/team.h"

namespace thalweg::runtime {
namespace {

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
    Pace pace;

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

double seconds() {
    timespec now{};
    clock_gettime(CLOCK_MONOTONIC, &now);
    return static_cast<double>(now.tv_sec) + (1e-9 * static_cast<double>(now.tv_nsec));
}

// The iterations from `first` on, which a team shares.
struct alignas(64) Job {
    Loop loop;
    long long first;
    std::atomic<long long> first_failure = loop.count;
    SpinLock error_lock;
    alignas(64) std::atomic<long long> handed_out = first;
    std::atomic<long long> nanoseconds = 0;  // of all members together
};

void run_share(void* shared, int member, int team) {
    Job& job = *static_cast<Job*>(shared);
    const Loop& loop = job.loop;
    const double start = seconds();
    const bool was_in_loop = std::exchange(caller.in_loop, true);
    thalweg_error own;
    own.fuel = 0;
    // Each thread starts at its own number, so a repeated loop finds its data in that core's cache.
    for (long long i = job.first + member; i < job.first_failure; i = team + job.handed_out++) {
        if (loop.task(loop.context, i, &own) != THALWEG_DONE) {
            const SpinLock::Held held(job.error_lock);
            if (i < job.first_failure) {
                job.first_failure = i;
                *loop.error = own;
            }
        }
        if (loop.count - job.first <= team) break;
    }
    caller.in_loop = was_in_loop;
    job.nanoseconds += static_cast<long long>(1e9 * (seconds() - start));
}

// Runs iterations from `next` on until the deadline, if there is one.
int run_alone(const Loop& loop, long long& next, double deadline = 0) {
    for (; next < loop.count && (deadline == 0 || seconds() < deadline); next++) {
        if (loop.task(loop.context, next, loop.error) != THALWEG_DONE) return THALWEG_FAILED;
    }
    return THALWEG_DONE;
}

// One caller at a time has a team. Threads that each started one, as those of a Dask worker would, would
// crowd the cores many times over.
std::atomic<bool> is_team_taken = false;

// Runs iterations alone until the team is free, and takes it if any are left.
int wait_for_team(const Loop& loop, long long& next) {
    int status = THALWEG_DONE;
    caller.in_loop = true;
    while (status == THALWEG_DONE && next < loop.count && is_team_taken.exchange(true))
        status = loop.task(loop.context, next++, loop.error);
    caller.in_loop = false;
    return status;
}

}  // namespace

void free_team() noexcept {
    is_team_taken = false;
}

long long thread_count() noexcept {
    return caller.in_loop ? 1 : team_size();
}

int parallel(thalweg_task task, const void* context, long long count, thalweg_error* error) noexcept {
    const Loop loop{task, context, count, error};
    long long next = 0;
    if (count <= 1 || thread_count() == 1) return run_alone(loop, next);
    double start = seconds();
    if (caller.pace.goes_alone(start) || start < caller.paused_until) {
        caller.in_loop = true;
        const int status = run_alone(loop, next, start + time_slice);
        caller.in_loop = false;
        if (status != THALWEG_DONE || next == count) return status;
        // The loop is long enough to bear a wait.
        caller.paused_until = 0;
        start = seconds();
    }
    const long long first = next;
    if (const int status = wait_for_team(loop, next); status != THALWEG_DONE || next == count) return status;
    if (next != first) start = seconds();
    Job job{loop, next};
    run_team(run_share, &job);
    free_team();
    const double end = seconds();
    caller.record((1e-9 * static_cast<double>(job.nanoseconds)) - (end - start), end);
    return job.first_failure < count ? THALWEG_FAILED : THALWEG_DONE;
}

}  // namespace thalweg::runtime
