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

#if __has_include(<sanitizer/asan_interface.h>)
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(start, bytes) ((void)(start), (void)(bytes))
#define ASAN_UNPOISON_MEMORY_REGION(start, bytes) ((void)(start), (void)(bytes))
#endif

namespace thalweg::runtime {
namespace {

constexpr size_t line_bytes = 64;
constexpr size_t largest_small_block = size_t{128} << 10;
constexpr size_t huge_page_bytes = size_t{2} << 20;

constexpr size_t round_up(size_t value, size_t step) {
    return (value + step - 1) / step * step;
}

struct Pages {
    std::byte* start = nullptr;
    size_t bytes = 0;

    std::byte* end() const { return start + bytes; }
};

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

size_t page_bytes() {
    static const auto bytes = static_cast<size_t>(sysconf(_SC_PAGESIZE));
    return bytes;
}

void unmap(Pages pages) {
    if (pages.bytes == 0) return;
    ASAN_UNPOISON_MEMORY_REGION(pages.start, pages.bytes);
    munmap(pages.start, pages.bytes);
}

Pages map(size_t bytes) {
    const bool huge = bytes >= huge_page_bytes;
    const size_t padded = huge ? bytes + huge_page_bytes : bytes;
    void* const mapping = mmap(nullptr, padded, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapping == MAP_FAILED) return {};
    Pages pages{static_cast<std::byte*>(mapping), bytes};
    if (huge) {
        const size_t skipped = -reinterpret_cast<uintptr_t>(mapping) % huge_page_bytes;
        unmap({pages.start, skipped});
        pages.start += skipped;
        unmap({pages.end(), huge_page_bytes - skipped});
        madvise(pages.start, pages.bytes, MADV_HUGEPAGE);
    }
    ASAN_POISON_MEMORY_REGION(pages.start, pages.bytes);
    return pages;
}

// Live and cached pages together never exceed the most that were ever live by more than `slack`.
class PagePool {
public:
    Pages take(size_t bytes) {
        Pages pages = take_cached(bytes);
        if (pages.start == nullptr) pages = grow(bytes);
        live_ += pages.bytes;
        peak_ = std::max(peak_, live_);
        return pages;
    }

    void give(Pages pages) {
        static const size_t limit =
            std::min(size_t{1} << 30, static_cast<size_t>(sysconf(_SC_PHYS_PAGES)) / 8 * page_bytes());
        live_ -= pages.bytes;
        if (pages.bytes > limit) {
            unmap(pages);
            return;
        }
        while (cached_ + pages.bytes > limit || count_ == runs_.size()) unmap(remove(0));
        keep(pages);
    }

    void trim() {
        while (count_ > 0) unmap(remove(count_ - 1));
        peak_ = live_;
    }

    size_t cached() const { return cached_; }

private:
    static constexpr size_t slack = size_t{2} << 20;

    Pages take_cached(size_t bytes) {
        size_t best = count_;
        for (size_t index = 0; index < count_; ++index) {
            const size_t size = runs_[index].bytes;
            if (size >= bytes && (best == count_ || size <= runs_[best].bytes)) best = index;
        }
        return best == count_ ? Pages{} : split(remove(best), bytes);
    }

    // The cached runs are all too short. Trading them for one run of their total size lets a
    // program that repeats settle on a layout in which everything fits.
    Pages grow(size_t bytes) {
        if (live_ + cached_ + bytes <= std::max(peak_, live_ + bytes) + slack) {
            if (const Pages pages = map(bytes); pages.start != nullptr) return pages;
        }
        const size_t total = std::max(bytes, cached_);
        while (count_ > 0) unmap(remove(count_ - 1));
        const Pages pages = map(total);
        return pages.start != nullptr ? split(pages, bytes) : map(bytes);
    }

    Pages split(Pages pages, size_t bytes) {
        if (pages.bytes > bytes) keep({pages.start + bytes, pages.bytes - bytes});
        return {pages.start, bytes};
    }

    void keep(Pages pages) {
        for (size_t index = count_; index-- > 0;) {
            if (runs_[index].end() != pages.start && runs_[index].start != pages.end()) continue;
            const Pages neighbour = remove(index);
            pages = {std::min(pages.start, neighbour.start), pages.bytes + neighbour.bytes};
        }
        runs_[count_++] = pages;
        cached_ += pages.bytes;
    }

    Pages remove(size_t index) {
        const Pages pages = runs_[index];
        std::shift_left(runs_.begin() + index, runs_.begin() + count_--, 1);
        cached_ -= pages.bytes;
        return pages;
    }

    std::array<Pages, 128> runs_{};  // free, the longest idle first
    size_t count_ = 0;
    size_t cached_ = 0;
    size_t live_ = 0;
    size_t peak_ = 0;
};

constinit PagePool page_pool;
constinit std::mutex page_mutex;

// A child must not inherit the lock from a thread that it does not have.
[[maybe_unused]] const int fork_handlers =
    pthread_atfork([] { page_mutex.lock(); }, [] { page_mutex.unlock(); }, [] { page_mutex.unlock(); });

// Arrays that start at the same place in a page compete for the same cache sets, and loads from one
// stall behind stores to another. So successive blocks start about a quarter of that period apart.
Header* allocate_large(size_t bytes) {
    constexpr size_t period = 4096;
    if (bytes > PTRDIFF_MAX / 2) return nullptr;
    const std::scoped_lock lock(page_mutex);
    const Pages pages = page_pool.take(round_up(bytes + period, page_bytes()));
    if (pages.start == nullptr) return nullptr;
    static size_t offset = 0;
    offset = (offset + (17 * line_bytes)) % period;
    ASAN_UNPOISON_MEMORY_REGION(pages.start + offset, sizeof(Header));
    return new (pages.start + offset) Header{.size = bytes, .pages = pages};
}

void release_large(Pages pages) {
    // The system may take these back if it runs short, and until then reusing them costs no fault.
    constexpr size_t least_to_offer = size_t{64} << 20;
    if (pages.bytes >= least_to_offer) madvise(pages.start, pages.bytes, MADV_FREE);
    ASAN_POISON_MEMORY_REGION(pages.start, pages.bytes);
    const std::scoped_lock lock(page_mutex);
    page_pool.give(pages);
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
    if (block->references.fetch_sub(1, std::memory_order_acq_rel) != 1) return;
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
