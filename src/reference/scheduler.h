// Runs the processes of Forks one at a time and in a fixed rotation, so that runs repeat exactly
// and a deadlock is seen at once. Threads serve only to give each process its own stack.
#pragma once

#include <condition_variable>
#include <exception>
#include <functional>
#include <list>
#include <mutex>
#include <vector>

namespace thalweg::reference {

class Scheduler {
public:
    // Every process waits.
    class Deadlock : public std::exception {};

    // Returns when all have ended. If one throws, the others are unwound and that is rethrown.
    void run_all(const std::vector<std::function<void()>>& processes);
    // Lets the other processes have a turn, and more until `ready` holds.
    void wait_until(const std::function<bool()>& ready);

private:
    struct Waiter {
        std::function<bool()> ready;
        bool interruptible = true;
    };

    void hand_over();
    void await_turn(const Waiter& waiter);

    // Only `running_` is guarded. The rest belongs to the process whose turn it is.
    std::mutex mutex_;
    std::condition_variable turn_;
    const Waiter* running_ = nullptr;
    std::list<const Waiter*> queue_;
    std::exception_ptr failure_;
};

}  // namespace thalweg::reference
