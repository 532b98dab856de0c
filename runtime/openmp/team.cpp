// Makes the team OpenMP's. This is linked into each program that runs generated code, not into the library.
//
// OpenMP counts the cores once, when it is loaded, and knows nothing of quotas. So unless the user has asked
// it for a number of threads, or to bind them, the team follows the caller's affinity as that changes.
#include <omp.h>
#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <climits>

#include "runtime/cores.h"
#include "runtime/interrupts.h"
#include "runtime/supplied_team.h"

namespace thalweg::runtime {
namespace {

// What omp_get_max_threads() gives until someone asks for a number; 0 if the environment has.
constinit int unasked = 0;
constinit bool is_bound = false;

struct Affinity {
    cpu_set_t cores{};
    int count = 0;
    int changes = 0;  // since the thread first looked
    double read_at = -1;

    void read(double now) {
        read_at = now;
        cpu_set_t found;
        if (sched_getaffinity(0, sizeof found, &found) != 0) {
            count = INT_MAX;
        } else if (!CPU_EQUAL(&found, &cores)) {
            changes += count > 0 ? 1 : 0;
            cores = found;
            count = CPU_COUNT(&found);
        }
    }
};

constinit thread_local Affinity affinity;
constinit thread_local int followed_changes = 0;
constinit thread_local int resized = 0;

int size() noexcept {
    if (omp_get_level() > 0) return 1;
    const int asked = omp_get_max_threads();
    if (asked != unasked || asked == resized) return asked;
    static const int quota = cores_in_quota();
    if (is_bound) return std::min(asked, quota);
    if (const double now = coarse_seconds(); now != affinity.read_at) affinity.read(now);
    return std::min(affinity.count == INT_MAX ? asked : affinity.count, quota);
}

void resize(int count) noexcept {
    omp_set_num_threads(count);
    resized = count;
}

void run(Share share, void* job) noexcept {
    // Asking the system costs as much as a tenth of the shortest loop.
    constexpr double gap = 100e-6;
    static constinit thread_local double last_read = 0;
    if (const double now = omp_get_wtime(); !is_bound && now - last_read > gap) {
        affinity.read(coarse_seconds());
        last_read = now;
    }
    const Affinity& callers = affinity;
    const int changes = callers.changes;
    // The team is always whole: libgomp ends the threads that a smaller one leaves out.
#pragma omp parallel num_threads(team_size()) firstprivate(share, job, changes)
    {
        const int member = omp_get_thread_num();
        if (member > 0 && changes != followed_changes) {
            sched_setaffinity(0, sizeof callers.cores, &callers.cores);
            followed_changes = changes;
        }
        share(job, member, omp_get_num_threads());
    }
}

[[gnu::constructor(101)]] void start() {
    is_bound = omp_get_proc_bind() != omp_proc_bind_false;
    // Another user of OpenMP may have set this thread's number already, and that counts as asking.
    if (requested_threads() == 0) unasked = omp_get_num_procs();
    supply_team({size, resize, run});
    // A child has none of its parent's threads, and would wait for them forever. Stopping the pool
    // first lets each side start a new one.
    pthread_atfork([] { omp_pause_resource_all(omp_pause_soft); }, nullptr, nullptr);
}

}  // namespace
}  // namespace thalweg::runtime
