// Chooses between a kernel and the loops as written by timing both, where they give the same bits.
//
// No model knows whether a row is mostly skipped, or whether the data are in another core's cache. So once
// the kernel has run for several times as long as the loops should take, they get a turn, and the quicker
// of the two is kept until the next race. Any thread may call these: a lost update only delays a choice.
#pragma once

#include <atomic>
#include <cstdint>

namespace thalweg::runtime {

// The calls of one region at similar sizes. It starts as zeros. Times are in nanoseconds.
class Race {
public:
    enum class Turn : uint8_t { Kernel, Loops, TimedKernel, TimedLoops };

    // Whether it has not begun, or is for these sizes.
    bool suits(uint64_t sizes) const { return sizes_ == 0 || sizes_ == sizes; }
    Turn next(uint64_t sizes, uint64_t work, int64_t now);
    void record(Turn turn, uint64_t work, int64_t took, int64_t now);

private:
    template <class T>
    struct Relaxed {
        std::atomic<T> value;

        operator T() const { return value.load(std::memory_order_relaxed); }
        void set(T given) { value.store(given, std::memory_order_relaxed); }
    };

    void start();

    Relaxed<uint64_t> sizes_{};
    Relaxed<int64_t> settled_until_{};
    Relaxed<int64_t> spent_{};  // in the kernel, during this race
    // The least time for a unit of work in this race, or 0.
    Relaxed<float> kernel_rate_{};
    Relaxed<float> loops_rate_{};
    Relaxed<int> kernel_calls_{};
    Relaxed<bool> prefers_loops_{};
};

}  // namespace thalweg::runtime
