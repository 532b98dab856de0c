#include "runtime/interrupts.h"

#include <algorithm>
#include <ctime>
#include <limits>
#include <utility>

#include "runtime/forks.h"

namespace thalweg::runtime {
namespace {

// In seconds. Asking may mean waiting for a lock, and is then done less often.
constexpr double shortest_gap = 0.05;
constexpr double longest_gap = 0.3;
constexpr double gap_per_wait = 50;

constinit thread_local Watch* watching = nullptr;

}  // namespace

double coarse_seconds() noexcept {
    timespec now{};
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    return static_cast<double>(now.tv_sec) + (1e-9 * static_cast<double>(now.tv_nsec));
}

Watch::Watch() noexcept : home_(&watching), outer_(std::exchange(watching, this)) {}

Watch* Watch::current() noexcept {
    return watching;
}

Watch::Joined::Joined(Watch* watch) noexcept : outer_(std::exchange(watching, watch)) {}

Watch::Joined::~Joined() {
    watching = outer_;
}

bool Watch::settle() noexcept {
    if (!is_settled_) {
        is_settled_ = true;
        may_stop_ = turns_long();
        next_look_ = coarse_seconds() + shortest_gap;
    }
    return may_stop_;
}

bool Watch::look() noexcept {
    if (has_stopped() || home_ != &watching || !settle()) return has_stopped();
    const double start = coarse_seconds();
    if (start < next_look_) return false;
    // The answer may come from code that polls too.
    next_look_ = std::numeric_limits<double>::infinity();
    {
        const ForksAllowed allowed;
        has_stopped_.store(wants_to_stop(), std::memory_order_relaxed);
    }
    const double end = coarse_seconds();
    next_look_ = end + std::clamp((end - start) * gap_per_wait, shortest_gap, longest_gap);
    return has_stopped();
}

bool is_interrupted() noexcept {
    return watching != nullptr && watching->look();
}

int poll(thalweg_error* error) noexcept {
    if (is_interrupted()) {
        *error = {"KeyboardInterrupt", "", ""};
        return THALWEG_FAILED;
    }
    error->fuel = full_fuel;
    return THALWEG_DONE;
}

void checkpoint() {
    yield_to_forks();
    if (is_interrupted()) throw Interrupted();  // NOLINT(hicpp-exception-baseclass)
}

}  // namespace thalweg::runtime
