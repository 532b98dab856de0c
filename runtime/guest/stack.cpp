#include "runtime/guest/stack.h"

#include <pthread.h>
#include <sys/auxv.h>
#include <sys/resource.h>

#include <algorithm>
#include <csignal>
#include <cstdint>
#include <cstring>

#include "runtime/guest/spans.h"

namespace thalweg::runtime {
namespace {

struct Stack {
    uintptr_t low = 0;
    uintptr_t high = 0;

    bool holds(uintptr_t address) const { return low < address && address < high; }
};

constinit thread_local Stack own_stack;
constinit thread_local bool has_asked_library = false;
constinit thread_local long long claimed = 0;

// The top of the first thread's stack. The C library would read /proc for this, which takes longer than a
// small kernel.
Stack first_stack() {
    // Linux maps nothing else so near, whatever the limit was at the start.
    constexpr rlim_t reserved = rlim_t{120} << 20;
    // Only the program's path lies above this.
    constexpr rlim_t longest_path = 8192;
    const uintptr_t top = getauxval(AT_EXECFN);
    rlimit limit{};
    if (top == 0 || getrlimit(RLIMIT_STACK, &limit) != 0) return {};
    return {top + longest_path - std::min(limit.rlim_cur, reserved), top};
}

Stack ask_library() {
    pthread_attr_t attributes;
    if (pthread_getattr_np(pthread_self(), &attributes) != 0) return {};
    void* low = nullptr;
    size_t bytes = 0;
    pthread_attr_getstack(&attributes, &low, &bytes);
    pthread_attr_destroy(&attributes);
    return {reinterpret_cast<uintptr_t>(low), reinterpret_cast<uintptr_t>(low) + bytes};
}

[[gnu::cold, gnu::noinline]] void find_stack(uintptr_t here) {
    if (const Stack first = first_stack(); first.holds(here)) {
        own_stack = first;
    } else if (!is_in_signal_handler()) {
        own_stack = ask_library();
        has_asked_library = true;
    }
}

// Looks through the callers' frames, as far as those of a handler are likely to reach.
bool is_on_stack(uintptr_t wanted) {
    constexpr size_t words = 8192;
    const auto* const start = static_cast<const volatile uintptr_t*>(__builtin_frame_address(0));
    for (const volatile uintptr_t* word = start; word < start + words; word++) {
        const auto address = reinterpret_cast<uintptr_t>(word);
        if (address % 4096 == 0 && !is_readable(const_cast<const uintptr_t*>(word))) break;
        // A return address lies just above a frame's aligned start.
        if (address % 16 == 8 && ~*word == wanted) return true;
    }
    return false;
}

}  // namespace

long long stack_left() {
    const auto here = reinterpret_cast<uintptr_t>(__builtin_frame_address(0));
    if (!own_stack.holds(here) && !has_asked_library) find_stack(here);
    return own_stack.holds(here) ? static_cast<long long>(here - own_stack.low) : 0;
}

bool claim_stack(long long bytes) {
    claimed = bytes;
    return stack_left() >= bytes;
}

long long claimed_stack() {
    return claimed;
}

// A handler's signal is blocked while it runs, and it returns to the C library's "restorer". Threads
// often block signals for other reasons, so the first sign alone is not enough.
bool is_in_signal_handler() {
    sigset_t blocked;
    pthread_sigmask(SIG_BLOCK, nullptr, &blocked);
    for (int signal = 1; signal < NSIG; signal++) {
        struct sigaction action{};
        if (sigismember(&blocked, signal) != 1 || sigaction(signal, nullptr, &action) != 0) continue;
        if (action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN) continue;
        // The search must not find the copy in `action`.
        const uintptr_t restorer = ~reinterpret_cast<uintptr_t>(action.sa_restorer);
        explicit_bzero(&action, sizeof action);
        return restorer == ~uintptr_t{0} || is_on_stack(restorer);
    }
    return false;
}

}  // namespace thalweg::runtime
