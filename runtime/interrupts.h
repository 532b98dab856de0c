// Lets whoever starts a long job, a call or a compilation, stop it. The job asks now and then whether it
// should go on, so no thread or signal handler is needed, and a short job never asks.
#pragma once

#include <atomic>

#include "runtime/abi.h"

namespace thalweg::runtime {

// What poll() puts in thalweg_error::fuel. A unit is about a cycle's work.
constexpr long long full_fuel = 1 << 20;
// A kernel may give up only if its operands have this many elements in all, since only then does generated
// code poll before it uses the results.
constexpr long long least_interruptible = 4096;

// While it lives, it watches what its thread does, and the teams which that starts.
class Watch {
public:
    Watch() noexcept;
    Watch(const Watch&) = delete;
    Watch& operator=(const Watch&) = delete;

    bool has_stopped() const { return has_stopped_.load(std::memory_order_relaxed); }
    // Tells it that the job is not a short one. Returns whether it may stop the job. Its own thread must be
    // the first to say so.
    bool settle() noexcept;
    // Whether the job should stop.
    bool look() noexcept;

    // Null if nothing watches the calling thread.
    static Watch* current() noexcept;

    // Puts a thread that helps with the job under its watch, which may be null.
    class Joined {
    public:
        explicit Joined(Watch* watch) noexcept;
        Joined(const Joined&) = delete;
        Joined& operator=(const Joined&) = delete;
        ~Joined();

    private:
        Watch* outer_;
    };

protected:
    ~Watch() { *home_ = outer_; }

    // Both run on the watch's own thread: the first once, and if it gives true, the second several times a
    // second.
    virtual bool turns_long() noexcept = 0;
    virtual bool wants_to_stop() noexcept = 0;

private:
    Watch** home_;  // its thread's current()
    Watch* outer_;
    double next_look_ = 0;
    bool is_settled_ = false;
    bool may_stop_ = false;
    std::atomic<bool> has_stopped_ = false;
};

// For the runtime's kernels, which then return early. Once true, it stays so for the rest of the job.
bool is_interrupted() noexcept;
// See thalweg_runtime::poll.
int poll(thalweg_error* error) noexcept;

// Not a std::exception, so that nothing takes it for a failure to compile.
struct Interrupted {};

// For the compiler, where it holds no lock. Lets another thread fork, and may throw Interrupted.
void checkpoint();

// Since some fixed time. It is quick to read, and advances every few milliseconds.
double coarse_seconds() noexcept;

}  // namespace thalweg::runtime
