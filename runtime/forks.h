// A child of fork() has only the thread that forked, so a lock that another thread held stays held for ever.
// The compiler has many, counting those behind static variables and in the loader. So fork() waits until
// every thread that compiles is at a point where it holds none.
#pragma once

namespace thalweg::runtime {

// While one lives, other threads wait in fork(). Its thread must not wait for them.
class ForksDeferred {
public:
    ForksDeferred() noexcept;
    ForksDeferred(const ForksDeferred&) = delete;
    ForksDeferred& operator=(const ForksDeferred&) = delete;
    ~ForksDeferred();

private:
    bool was_deferring_;
};

// Suspends the thread's ForksDeferred, if it has one.
class ForksAllowed {
public:
    ForksAllowed() noexcept;
    ForksAllowed(const ForksAllowed&) = delete;
    ForksAllowed& operator=(const ForksAllowed&) = delete;
    ~ForksAllowed();

private:
    bool was_deferring_;
};

// Lets any fork() that is waiting go ahead.
void yield_to_forks() noexcept;

}  // namespace thalweg::runtime
