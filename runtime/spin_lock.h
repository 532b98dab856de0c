// A lock for short steps, which needs no C++ library at run time.
#pragma once

#include <sched.h>

#include <atomic>

namespace thalweg::runtime {

class SpinLock {
public:
    class Held {
    public:
        explicit Held(SpinLock& lock) : lock_(lock) {
            while (!lock_.try_lock()) sched_yield();
        }
        Held(const Held&) = delete;
        Held& operator=(const Held&) = delete;
        ~Held() { lock_.unlock(); }

    private:
        SpinLock& lock_;
    };

    bool try_lock() { return !taken_.exchange(true, std::memory_order_acquire); }
    void unlock() { taken_.store(false, std::memory_order_release); }

private:
    std::atomic<bool> taken_ = false;
};

}  // namespace thalweg::runtime
