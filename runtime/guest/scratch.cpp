#include "runtime/guest/scratch.h"

#include <pthread.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <ctime>
#include <new>

#include "runtime/memory.h"
#include "runtime/pages.h"
#include "runtime/spin_lock.h"
#include "runtime/team.h"

namespace thalweg::runtime {
namespace {

constexpr size_t megabyte = size_t{1} << 20;

// Lies just before the memory that the kernel sees.
struct alignas(line_bytes) Header {
    std::atomic<size_t> references;
    Pages pages;
};

constinit PagePool pool;
constinit SpinLock pool_lock;
constinit std::atomic<size_t> cached = 0;  // as the pool last said
constinit std::atomic<bool> is_limited = false;

void trim_to(size_t bytes) {
    if (cached.load(std::memory_order_relaxed) <= bytes || !pool_lock.try_lock()) return;
    pool.trim(bytes);
    cached.store(pool.cached(), std::memory_order_relaxed);
    pool_lock.unlock();
}

void register_handlers() {
    // A thread that the child does not have may have been changing the pool.
    pthread_atfork(nullptr, nullptr, [] {
        if (!pool_lock.try_lock()) pool = PagePool();
        pool_lock.unlock();
    });
    // This runs at dlclose too.
    std::atexit([] { trim_to(0); });
}

bool has_limit(int resource) {
    rlimit limit{};
    return getrlimit(resource, &limit) != 0 || limit.rlim_cur != RLIM_INFINITY;
}

// True once in each tick of the system's clock, which is a few milliseconds.
bool is_new_tick() {
    static constinit std::atomic<long> last = -1;
    timespec now{};
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    if (last.load(std::memory_order_relaxed) == now.tv_nsec) return false;
    last.store(now.tv_nsec, std::memory_order_relaxed);
    return true;
}

}  // namespace

bool has_room_for_scratch(size_t data_bytes) {
    static constinit pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, register_handlers);
    const bool is_large = data_bytes > megabyte;
    if (is_large || is_new_tick()) is_limited = has_limit(RLIMIT_AS) || has_limit(RLIMIT_DATA);
    // Without a limit, a system that does not overcommit may still refuse much.
    if (!is_limited && data_bytes < 16 * megabyte) return true;
    // Copies of the operands, blocks and a stack for each thread, and padding up to huge pages.
    const size_t bytes = (2 * data_bytes) + ((team_size() + 1) * 8 * megabyte);
    void* const trial =
        mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return trial != MAP_FAILED && munmap(trial, bytes) == 0;
}

void give_back_scratch(size_t data_bytes) {
    trim_to(is_limited ? megabyte : std::clamp(data_bytes / 2, 8 * megabyte, 64 * megabyte));
}

void* allocate(size_t bytes) noexcept {
    const SpinLock::Held held(pool_lock);
    const auto [pages, start] = pool.place(bytes);
    return start != nullptr ? new (start) Header{1, pages} + 1 : nullptr;
}

void retain(void* memory) noexcept {
    if (memory != nullptr) (static_cast<Header*>(memory) - 1)->references++;
}

void release(void* memory) noexcept {
    if (memory == nullptr) return;
    Header& header = *(static_cast<Header*>(memory) - 1);
    if (--header.references != 0) return;
    const SpinLock::Held held(pool_lock);
    pool.give(header.pages, SIZE_MAX / 2);
    cached.store(pool.cached(), std::memory_order_relaxed);
}

}  // namespace thalweg::runtime
