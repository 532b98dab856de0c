// Runs of pages from the system, which a pool splits, joins and reuses.
#pragma once

#include <array>
#include <cstddef>

#if __has_include(<sanitizer/asan_interface.h>)
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(start, bytes) ((void)(start), (void)(bytes))
#define ASAN_UNPOISON_MEMORY_REGION(start, bytes) ((void)(start), (void)(bytes))
#endif

namespace thalweg::runtime {

constexpr size_t line_bytes = 64;

struct Pages {
    std::byte* start = nullptr;
    size_t bytes = 0;

    std::byte* end() const { return start + bytes; }
};

struct Placement {
    Pages pages;
    std::byte* start = nullptr;  // of a cache line within them, or null if there is no room
};

// Live and cached pages together never exceed the most that were ever live by more than 2 MB. It has no
// lock of its own.
class PagePool {
public:
    // Room for a cache line of the caller's, and then `bytes`.
    Placement place(size_t bytes);
    // Afterwards at most `limit` bytes are cached.
    void give(Pages pages, size_t limit);
    void trim(size_t limit = 0);
    size_t cached() const { return cached_; }

private:
    Pages take_cached(size_t bytes);
    Pages grow(size_t bytes);
    Pages split(Pages pages, size_t bytes);
    void keep(Pages pages);
    Pages remove(size_t index);

    std::array<Pages, 128> runs_{};  // free, the longest idle first
    size_t count_ = 0;
    size_t cached_ = 0;
    size_t live_ = 0;
    size_t peak_ = 0;
    size_t offset_ = 0;
};

}  // namespace thalweg::runtime
