#include "runtime/guest/spans.h"

#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdint>

namespace thalweg::runtime {
namespace {

// No system has smaller pages.
constexpr uintptr_t page = 4096;
constexpr int populate_read = 22;  // MADV_POPULATE_READ, which is new in Linux 5.14

uintptr_t number(const void* address) {
    return reinterpret_cast<uintptr_t>(address);
}

void* address_of_page(uintptr_t index) {
    return reinterpret_cast<void*>(index * page);  // NOLINT(performance-no-int-to-ptr)
}

bool is_empty(const thalweg_span& span) {
    return number(span.begin) >= number(span.end);
}

// The pages from `first` up to `end`.
bool are_readable(uintptr_t first, uintptr_t end) {
    constexpr uintptr_t few = 4;
    constexpr uintptr_t most_one_by_one = 256;
    // Probing maps the pages, so a vast and sparse array would cost page tables.
    constexpr uintptr_t most = (uintptr_t{4} << 30) / page;
    if (first >= end) return true;
    const uintptr_t count = end - first;
    if (count > most) return false;
    if (count > few && madvise(address_of_page(first), count * page, populate_read) == 0) return true;
    if (count > most_one_by_one) return false;
    while (first < end && is_readable(address_of_page(first))) first++;
    return first == end;
}

bool is_readable(const thalweg_span& span) {
    if (is_empty(span)) return true;
    const uintptr_t first = number(span.begin) / page;
    const uintptr_t end = ((number(span.end) - 1) / page) + 1;
    if (number(span.known_begin) >= number(span.known_end)) return are_readable(first, end);
    return are_readable(first, std::min(end, number(span.known_begin) / page)) &&
           are_readable(std::max(first, ((number(span.known_end) - 1) / page) + 1), end);
}

}  // namespace

bool clash(Spans spans) {
    for (const thalweg_span& written : spans) {
        if (written.written == 0 || is_empty(written)) continue;
        for (const thalweg_span& other : spans) {
            if (other.group != written.group && number(other.begin) < number(written.end) &&
                number(written.begin) < number(other.end) && !is_empty(other))
                return true;
        }
    }
    return false;
}

// Linux reads the new signal mask before it finds that there is no such way to set one.
bool is_readable(const void* address) {
    constexpr int no_such_way = -1;
    constexpr size_t mask_bytes = 8;
    return address != nullptr &&
           syscall(SYS_rt_sigprocmask, no_such_way, address, nullptr, mask_bytes) != 0 && errno == EINVAL;
}

bool are_readable(Spans spans) {
    return std::ranges::all_of(spans, [](const thalweg_span& span) { return is_readable(span); });
}

size_t bytes_in(Spans spans) {
    size_t bytes = 0;
    for (const thalweg_span& span : spans)
        bytes += is_empty(span) ? 0 : number(span.end) - number(span.begin);
    return bytes;
}

}  // namespace thalweg::runtime
