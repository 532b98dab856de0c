#include "runtime/forks.h"

#include <pthread.h>
#include <unistd.h>

#include <atomic>

#include "runtime/threads.h"

namespace thalweg::runtime {
namespace {

constexpr useconds_t nap = 200;

// Counts of threads. A lock in their place would be one more for the child to inherit.
constinit std::atomic<int> deferring = 0;
constinit std::atomic<int> forking = 0;
constinit thread_local bool is_deferring = false;

// Returns what it was before.
bool set_deferring(bool wanted) {
    if (wanted == is_deferring) return wanted;
    is_deferring = wanted;
    if (!wanted) {
        deferring--;
        return true;
    }
    for (deferring++; forking > 0; deferring++) {
        deferring--;
        while (forking > 0) usleep(nap);
    }
    return false;
}

void before_fork() {
    forking++;
    while (deferring > (is_deferring ? 1 : 0)) usleep(nap);
}

void start_child() {
    free_team();
    deferring = is_deferring ? 1 : 0;
    forking = 0;
}

[[maybe_unused]] const int fork_handlers = pthread_atfork(before_fork, [] { forking--; }, start_child);

}  // namespace

ForksDeferred::ForksDeferred() noexcept : was_deferring_(set_deferring(true)) {}

ForksDeferred::~ForksDeferred() {
    set_deferring(was_deferring_);
}

ForksAllowed::ForksAllowed() noexcept : was_deferring_(set_deferring(false)) {}

ForksAllowed::~ForksAllowed() {
    set_deferring(was_deferring_);
}

void yield_to_forks() noexcept {
    if (forking.load(std::memory_order_relaxed) > 0) set_deferring(set_deferring(false));
}

}  // namespace thalweg::runtime
