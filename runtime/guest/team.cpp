// The team of a C program. It comes from the program's OpenMP runtime if that is LLVM's or Intel's, so that
// two pools do not spin on the same cores. GCC's is only asked for the size: its pool hangs in a child
// after fork(), and loses threadprivate variables when the size changes.
#include "runtime/team.h"

#include <algorithm>
#include <atomic>

#include "runtime/cores.h"
#include "runtime/guest/pool.h"
#include "runtime/guest/processor.h"
#include "runtime/guest/stack.h"

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" {
[[gnu::weak]] int omp_get_level();
[[gnu::weak]] int omp_get_max_threads();
[[gnu::weak]] int omp_get_num_threads();
[[gnu::weak]] int omp_get_thread_num();
[[gnu::weak]] void GOMP_parallel(void (*body)(void*), void* data, unsigned threads, unsigned flags);
[[gnu::weak]] size_t kmp_get_stacksize_s();
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

namespace thalweg::runtime {
namespace {

bool can_borrow_pool() {
    return kmp_get_stacksize_s != nullptr && GOMP_parallel != nullptr && omp_get_thread_num != nullptr &&
           omp_get_num_threads != nullptr;
}

// A job whose members all compute as the caller would.
struct Errand {
    Share share;
    void* job;
    uint64_t mode = float_mode();
    std::atomic<uint64_t> flags = float_flags();
};

void run_errand(void* shared, int member, int team) {
    Errand& errand = *static_cast<Errand*>(shared);
    const uint64_t mode = float_mode();
    const uint64_t flags = float_flags();
    const uint64_t known = errand.flags.load(std::memory_order_relaxed);
    if (mode != errand.mode || flags != known) set_float_state(errand.mode, known);
    errand.share(errand.job, member, team);
    const uint64_t raised = float_flags();
    if (raised != known) errand.flags |= raised;
    if (mode != errand.mode || flags != raised) set_float_state(mode, flags);
}

void run_borrowed(void* errand) {
    run_errand(errand, omp_get_thread_num(), omp_get_num_threads());
}

}  // namespace

int team_size() noexcept {
    if (omp_get_level != nullptr && omp_get_level() > 0) return 1;
    if (omp_get_max_threads != nullptr) return std::clamp(omp_get_max_threads(), 1, largest_team);
    static constinit std::atomic<int> size = 0;
    if (size == 0) {
        const int requested = requested_threads();
        size = std::min(requested > 0 ? requested : usable_cores(), largest_team);
    }
    return size;
}

void run_team(Share share, void* job) noexcept {
    const bool borrows = can_borrow_pool();
    // Thread-local variables take an unknown part of a borrowed stack.
    const long long room = borrows ? static_cast<long long>(kmp_get_stacksize_s() / 2) : worker_stack_bytes;
    if (claimed_stack() > room || !take_team()) {
        share(job, 0, 1);
        return;
    }
    Errand errand{share, job};
    if (borrows) {
        GOMP_parallel(run_borrowed, &errand, 0, 0);
    } else {
        run_in_pool(run_errand, &errand, team_size());
    }
    give_team_back();
    if (errand.flags != float_flags()) set_float_state(errand.mode, errand.flags);
}

}  // namespace thalweg::runtime
