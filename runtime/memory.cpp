// Small blocks come from malloc, through free lists that each thread keeps for itself. Large blocks
// are runs of pages, which one pool splits and joins, so scratch of any size reuses the same pages.
#include "runtime/memory.h"

#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cstdint>
#include <cstdlib>
#include <mutex>
#include <new>
#include <utility>

#include "runtime/pages.h"

namespace thalweg::runtime {
namespace {

constexpr size_t largest_small_block = size_t{128} << 10;

// Lies just before the memory that the caller sees.
struct alignas(line_bytes) Header {
    std::atomic<size_t> references = 1;
    size_t size = 0;
    Pages pages;             // of a large block
    Header* next = nullptr;  // in a free list
};

Header* header_of(void* memory) {
    return static_cast<Header*>(memory) - 1;
}

// Four classes to each doubling, so a block is at most a quarter larger than was asked for.
struct SizeClass {
    size_t index;
    size_t capacity;
};

constexpr SizeClass size_class(size_t bytes) {
    const size_t last = std::max(bytes, size_t{1}) - 1;
    const size_t shift = std::bit_width(last | (4 * line_bytes)) - 3;
    const size_t steps = last >> shift;
    return {(4 * (shift - std::countr_zero(line_bytes))) + steps, (steps + 1) << shift};
}

class ThreadCache {
public:
    Header* take(size_t bytes) {
        const auto [index, capacity] = size_class(bytes);
        Header* block = lists_[index];
        if (block != nullptr) {
            lists_[index] = block->next;
            cached_ -= sizeof(Header) + capacity;
        } else {
            block = static_cast<Header*>(std::aligned_alloc(line_bytes, sizeof(Header) + capacity));
            if (block == nullptr) return nullptr;
            ASAN_POISON_MEMORY_REGION(block + 1, capacity);
        }
        return new (block) Header{.size = bytes};
    }

    void give(Header* block) {
        if (!registered_) trim_at_thread_exit();
        // Emptying every list lets the cache follow a program whose sizes have changed.
        if (cached_ > limit) trim();
        const auto [index, capacity] = size_class(block->size);
        block->next = std::exchange(lists_[index], block);
        cached_ += sizeof(Header) + capacity;
    }

    void trim() {
        for (Header*& list : lists_) {
            while (list != nullptr) std::free(std::exchange(list, list->next));
        }
        cached_ = 0;
    }

    size_t cached() const { return cached_; }

private:
    static constexpr size_t limit = size_t{2} << 20;

    // A C++ destructor would end the cache's life before other destructors release their blocks.
    void trim_at_thread_exit() {
        static const pthread_key_t key = [] {
            pthread_key_t created{};
            pthread_key_create(&created, [](void* cache) {
                static_cast<ThreadCache*>(cache)->trim();
                static_cast<ThreadCache*>(cache)->registered_ = false;
            });
            return created;
        }();
        registered_ = pthread_setspecific(key, this) == 0;
    }

    std::array<Header*, size_class(largest_small_block).index + 1> lists_{};
    size_t cached_ = 0;
    bool registered_ = false;
};

constinit thread_local ThreadCache thread_cache;

constinit PagePool page_pool;
constinit std::mutex page_mutex;

// A child must not inherit the lock from a thread that it does not have.
[[maybe_unused]] const int fork_handlers =
    pthread_atfork([] { page_mutex.lock(); }, [] { page_mutex.unlock(); }, [] { page_mutex.unlock(); });

Header* allocate_large(size_t bytes) {
    const std::scoped_lock lock(page_mutex);
    const auto [pages, start] = page_pool.place(bytes);
    if (start == nullptr) return nullptr;
    ASAN_UNPOISON_MEMORY_REGION(start, sizeof(Header));
    return new (start) Header{.size = bytes, .pages = pages};
}

void release_large(Pages pages) {
    // The system may take these back if it runs short, and until then reusing them costs no fault.
    constexpr size_t least_to_offer = size_t{64} << 20;
    if (pages.bytes >= least_to_offer) madvise(pages.start, pages.bytes, MADV_FREE);
    ASAN_POISON_MEMORY_REGION(pages.start, pages.bytes);
    static const size_t limit =
        std::min(size_t{1} << 30, static_cast<size_t>(sysconf(_SC_PHYS_PAGES)) / 8 * getpagesize());
    const std::scoped_lock lock(page_mutex);
    page_pool.give(pages, limit);
}

// Threads count apart so as not to share a cache line. Only the sum has a meaning.
struct alignas(line_bytes) Counter {
    std::atomic<size_t> blocks = 0;
};
constinit std::array<Counter, 64> counters;

std::atomic<size_t>& own_counter() {
    static constinit std::atomic<size_t> threads = 0;
    static constinit thread_local Counter* counter = nullptr;
    if (counter == nullptr) counter = &counters[threads++ % counters.size()];
    return counter->blocks;
}

}  // namespace

void* allocate(size_t bytes) noexcept {
    Header* const block = bytes <= largest_small_block ? thread_cache.take(bytes) : allocate_large(bytes);
    if (block == nullptr) return nullptr;
    own_counter().fetch_add(1, std::memory_order_relaxed);
    ASAN_UNPOISON_MEMORY_REGION(block + 1, bytes);
    return block + 1;
}

void retain(void* memory) noexcept {
    if (memory != nullptr) header_of(memory)->references.fetch_add(1, std::memory_order_relaxed);
}

void release(void* memory) noexcept {
    if (memory == nullptr) return;
    Header* const block = header_of(memory);
    // No one can add to the last reference.
    if (block->references.load(std::memory_order_acquire) != 1 &&
        block->references.fetch_sub(1, std::memory_order_acq_rel) != 1)
        return;
    own_counter().fetch_sub(1, std::memory_order_relaxed);
    if (block->size > largest_small_block) {
        release_large(block->pages);
    } else {
        ASAN_POISON_MEMORY_REGION(memory, block->size);
        thread_cache.give(block);
    }
}

size_t size_of(const void* memory) noexcept {
    return (static_cast<const Header*>(memory) - 1)->size;
}

size_t live_blocks() noexcept {
    size_t total = 0;
    for (const Counter& counter : counters) total += counter.blocks.load(std::memory_order_relaxed);
    return total;
}

size_t cached_bytes() noexcept {
    const std::scoped_lock lock(page_mutex);
    return page_pool.cached() + thread_cache.cached();
}

void trim() noexcept {
    thread_cache.trim();
    const std::scoped_lock lock(page_mutex);
    page_pool.trim();
}

}  // namespace thalweg::runtime
