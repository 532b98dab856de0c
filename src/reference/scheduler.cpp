#include "reference/scheduler.h"

#include <algorithm>
#include <thread>

namespace thalweg::reference {

void Scheduler::hand_over() {
    const auto runnable = [&](const Waiter* waiter) {
        return (failure_ && waiter->interruptible) || waiter->ready();
    };
    if (std::ranges::none_of(queue_, runnable)) failure_ = std::make_exception_ptr(Deadlock());
    const auto next = std::ranges::find_if(queue_, runnable);
    const std::scoped_lock lock(mutex_);
    running_ = *next;
    queue_.erase(next);
    turn_.notify_all();
}

void Scheduler::await_turn(const Waiter& waiter) {
    std::unique_lock lock(mutex_);
    turn_.wait(lock, [&] { return running_ == &waiter; });
    // A later waiter may have the same address.
    running_ = nullptr;
    if (failure_) std::rethrow_exception(failure_);
}

void Scheduler::wait_until(const std::function<bool()>& ready) {
    const Waiter waiter{ready};
    queue_.push_back(&waiter);
    hand_over();
    await_turn(waiter);
}

void Scheduler::run_all(const std::vector<std::function<void()>>& processes) {
    size_t unfinished = 0;
    const std::vector<Waiter> starts(processes.size(), Waiter{[] { return true; }});
    const Waiter parent{[&] { return unfinished == 0; }, false};
    const auto run = [&](size_t position) {
        try {
            await_turn(starts[position]);
            processes[position]();
        } catch (...) {
            failure_ = std::current_exception();
        }
        unfinished--;
        hand_over();
    };
    std::vector<std::jthread> threads;
    try {
        for (; unfinished < processes.size(); unfinished++) {
            threads.emplace_back(run, unfinished);
            queue_.push_back(&starts[unfinished]);
        }
    } catch (const std::system_error&) {
        failure_ = std::current_exception();
    }
    queue_.push_back(&parent);
    hand_over();
    await_turn(parent);
}

}  // namespace thalweg::reference
