#include "runtime/pages.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>

namespace thalweg::runtime {
namespace {

constexpr size_t huge_page_bytes = size_t{2} << 20;
constexpr size_t slack = size_t{2} << 20;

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

}  // namespace

// Arrays that start at the same place in a page compete for the same cache sets, and loads from one
// stall behind stores to another. So successive blocks start about a quarter of that period apart.
Placement PagePool::place(size_t bytes) {
    constexpr size_t period = 4096;
    if (bytes > PTRDIFF_MAX / 2) return {};
    const size_t whole = ((bytes + period - 1) | (getpagesize() - 1)) + 1;
    Pages pages = take_cached(whole);
    if (pages.start == nullptr) pages = grow(whole);
    if (pages.start == nullptr) return {};
    live_ += pages.bytes;
    peak_ = std::max(peak_, live_);
    offset_ = (offset_ + (17 * line_bytes)) % period;
    return {pages, pages.start + offset_};
}

void PagePool::give(Pages pages, size_t limit) {
    live_ -= pages.bytes;
    if (pages.bytes > limit) {
        unmap(pages);
        return;
    }
    while (cached_ + pages.bytes > limit || count_ == runs_.size()) unmap(remove(0));
    keep(pages);
}

void PagePool::trim(size_t limit) {
    while (cached_ > limit) unmap(remove(0));
    peak_ = live_ + cached_;
}

Pages PagePool::take_cached(size_t bytes) {
    size_t best = count_;
    for (size_t index = 0; index < count_; ++index) {
        const size_t size = runs_[index].bytes;
        if (size >= bytes && (best == count_ || size <= runs_[best].bytes)) best = index;
    }
    return best == count_ ? Pages{} : split(remove(best), bytes);
}

// The cached runs are all too short. Trading them for one run of their total size lets a
// program that repeats settle on a layout in which everything fits.
Pages PagePool::grow(size_t bytes) {
    if (live_ + cached_ + bytes <= std::max(peak_, live_ + bytes) + slack) {
        if (const Pages pages = map(bytes); pages.start != nullptr) return pages;
    }
    const size_t total = std::max(bytes, cached_);
    while (count_ > 0) unmap(remove(count_ - 1));
    const Pages pages = map(total);
    return pages.start != nullptr ? split(pages, bytes) : map(bytes);
}

Pages PagePool::split(Pages pages, size_t bytes) {
    if (pages.bytes > bytes) keep({pages.start + bytes, pages.bytes - bytes});
    return {pages.start, bytes};
}

void PagePool::keep(Pages pages) {
    for (size_t index = count_; index-- > 0;) {
        if (runs_[index].end() != pages.start && runs_[index].start != pages.end()) continue;
        const Pages neighbour = remove(index);
        pages = {std::min(pages.start, neighbour.start), pages.bytes + neighbour.bytes};
    }
    runs_[count_++] = pages;
    cached_ += pages.bytes;
}

Pages PagePool::remove(size_t index) {
    const Pages pages = runs_[index];
    std::shift_left(runs_.begin() + index, runs_.begin() + count_--, 1);
    cached_ -= pages.bytes;
    return pages;
}

}  // namespace thalweg::runtime
