#include "runtime/clear.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>

#include "runtime/threads.h"

namespace thalweg::runtime {
namespace {

constexpr long long bytes_per_thread = 128 << 10;
// From this size on, asking the system which pages exist costs little beside writing them.
constexpr long long least_to_ask = 1 << 20;

void clear_pages(char* start, size_t count, size_t page) {
    std::array<unsigned char, 1024> present;
    for (size_t done = 0; done < count; done += present.size()) {
        const size_t batch = std::min(count - done, present.size());
        char* const first = start + (done * page);
        if (mincore(first, batch * page, present.data()) != 0) present.fill(1);
        for (size_t begin = 0, end = 0; begin < batch; begin = end) {
            const int is_present = present[begin] & 1;
            while (end < batch && (present[end] & 1) == is_present) end++;
            char* const run = first + (begin * page);
            // An absent page may have been swapped out, so it is discarded.
            if (is_present != 0 || madvise(run, (end - begin) * page, MADV_DONTNEED) != 0)
                std::memset(run, 0, (end - begin) * page);
        }
    }
}

// Hands `clear_inside` the whole pages of the range, and writes the rest unless that fails.
bool clear_by_pages(char* start, long long bytes, bool (*clear_inside)(char*, size_t, size_t)) {
    const size_t page = getpagesize();
    const size_t head = -reinterpret_cast<uintptr_t>(start) % page;
    const size_t count = (bytes - head) / page;
    if (!clear_inside(start + head, count, page)) return false;
    std::memset(start, 0, head);
    std::memset(start + head + (count * page), 0, (bytes - head) % page);
    return true;
}

void clear_range(char* start, long long bytes) {
    if (bytes < least_to_ask) {
        std::memset(start, 0, bytes);
        return;
    }
    clear_by_pages(start, bytes, [](char* first, size_t count, size_t page) {
        clear_pages(first, count, page);
        return true;
    });
}

// Whether a few pages that lie evenly in the range are all absent.
bool seems_untouched(char* start, size_t count, size_t page) {
    constexpr size_t samples = 4;
    for (size_t sample = 1; sample <= samples; sample++) {
        unsigned char present = 1;
        if (mincore(start + (count * sample / (samples + 1) * page), page, &present) != 0 ||
            (present & 1) != 0)
            return false;
    }
    return true;
}

// Discards all the pages at once, if few of them exist.
bool discard(char* start, size_t count, size_t page) {
    return seems_untouched(start, count, page) && madvise(start, count * page, MADV_DONTNEED) == 0;
}

struct Job {
    char* start;
    long long bytes;
    long long share;
};

}  // namespace

void clear(void* memory, long long bytes, int threaded) noexcept {
    if (bytes >= least_to_ask && clear_by_pages(static_cast<char*>(memory), bytes, discard)) return;
    if (threaded == 0 || bytes < 2 * bytes_per_thread) {
        clear_range(static_cast<char*>(memory), bytes);
        return;
    }
    const long long pieces = std::min(bytes / bytes_per_thread, thread_count());
    const Job job{static_cast<char*>(memory), bytes, ((bytes / pieces) | 63) + 1};
    const thalweg_task task = [](const void* context, long long piece, thalweg_error* /*error*/) -> int {
        const auto& [start, all, share] = *static_cast<const Job*>(context);
        clear_range(start + (piece * share), std::min(share, all - (piece * share)));
        return THALWEG_DONE;
    };
    parallel(task, &job, pieces, nullptr);
}

}  // namespace thalweg::runtime
