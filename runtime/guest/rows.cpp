#include "runtime/guest/rows.h"

#include <algorithm>
#include <cstdint>
#include <cstring>

#include "runtime/memory.h"

namespace thalweg::runtime {
namespace {

constexpr size_t most_rows = size_t{1} << 26;
constexpr uintptr_t page = 4096;
constexpr uintptr_t word = sizeof(uintptr_t);

// Stretches of memory of one length.
struct List {
    uintptr_t* starts;
    size_t count;
    uintptr_t bytes;
    bool is_written;
    bool is_plain;  // a span with no table, which clash() compares with the others of its kind
};

uintptr_t number(const void* address) {
    return reinterpret_cast<uintptr_t>(address);
}

char* address(uintptr_t number) {
    return reinterpret_cast<char*>(number);  // NOLINT(performance-no-int-to-ptr)
}

template <class T>
T read(uintptr_t place) {
    T value;
    std::memcpy(&value, address(place), sizeof value);
    return value;
}

// Just over the limit if there are more.
size_t count_rows(const thalweg_rows& rows) {
    size_t count = 1;
    for (const thalweg_level& level : std::span(rows.levels, rows.depth))
        count = std::min(count * std::min<size_t>(level.count, most_rows + 1), most_rows + 1);
    return count;
}

bool can_read(uintptr_t begin, uintptr_t end, uintptr_t known_begin = 0, uintptr_t known_end = 0) {
    if (begin >= end) return false;
    const thalweg_span span{address(begin), address(end), address(known_begin), address(known_end)};
    return (known_begin <= begin && end <= known_end) || are_readable({&span, 1});
}

// Adds the tables of each level to one list, and the rows to the next.
class Walk {
public:
    Walk(const thalweg_rows& rows, List* lists) : rows_(rows), lists_(lists) {}

    bool run() { return table(0, number(rows_.root), true) && read_doubtful(); }

private:
    bool table(long long depth, uintptr_t pointer, bool is_known) {
        const thalweg_level& level = rows_.levels[depth];
        const bool is_last = depth + 1 == rows_.depth;
        const uintptr_t entry_bytes = !is_last                           ? word
                                      : rows_.use == THALWEG_SAME_INT    ? sizeof(int32_t)
                                      : rows_.use == THALWEG_SAME_LENGTH ? 2 * word
                                                                         : word;
        const auto entry = [&](long long position) {
            return pointer + level.begin + (position * level.step);
        };
        const bool has_known = is_known && level.known_begin < level.known_end;
        List& list = lists_[depth];
        list.starts[list.count++] = entry(0);
        list.bytes = entry(level.count - 1) + entry_bytes - entry(0);
        if (!can_read(entry(0), entry(0) + list.bytes, entry(level.known_begin),
                      has_known ? entry(level.known_end - 1) + entry_bytes : 0))
            return false;
        for (long long i = 0; i < level.count; i++) {
            const bool is_reached = is_known && level.known_begin <= i && i < level.known_end;
            if (!(is_last ? last(entry(i), is_reached)
                          : table(depth + 1, read<uintptr_t>(entry(i)), is_reached)))
                return false;
        }
        return true;
    }

    bool last(uintptr_t entry, bool is_known) {
        switch (rows_.use) {
            case THALWEG_SAME_INT: return read<int32_t>(entry) == static_cast<int32_t>(rows_.expected);
            case THALWEG_SAME_WORD: return read<int64_t>(entry) == rows_.expected;
            case THALWEG_SAME_LENGTH:
                return read<uintptr_t>(entry + word) - read<uintptr_t>(entry) ==
                       static_cast<uintptr_t>(rows_.expected);
            default: return row(read<uintptr_t>(entry), is_known);
        }
    }

    bool row(uintptr_t pointer, bool is_known) {
        const uintptr_t begin = pointer + rows_.begin;
        const uintptr_t end = pointer + rows_.end;
        List& list = lists_[rows_.depth];
        list.starts[list.count++] = begin;
        list.bytes = end - begin;
        if (begin >= end || (begin & (rows_.element_bytes - 1)) != 0) return false;
        if (is_known && rows_.known_begin < rows_.known_end)
            return can_read(begin, end, pointer + rows_.known_begin, pointer + rows_.known_end);
        // One system call serves rows with no whole page between them.
        if (doubtful_end_ == 0 || begin >= doubtful_end_ + page || end + page <= doubtful_begin_) {
            if (!read_doubtful()) return false;
            doubtful_begin_ = begin;
            doubtful_end_ = end;
        }
        doubtful_begin_ = std::min(doubtful_begin_, begin);
        doubtful_end_ = std::max(doubtful_end_, end);
        return true;
    }

    bool read_doubtful() const { return doubtful_end_ == 0 || can_read(doubtful_begin_, doubtful_end_); }

    const thalweg_rows& rows_;
    List* lists_;
    uintptr_t doubtful_begin_ = 0;
    uintptr_t doubtful_end_ = 0;
};

void give_to_kernel(const thalweg_rows& rows, const List& list, long long* offsets) {
    const uintptr_t lowest = *std::min_element(list.starts, list.starts + list.count);
    rows.data->data = address(lowest);
    if (rows.offsets == nullptr) return;
    rows.offsets->data = offsets;
    const int shift = __builtin_ctzll(rows.element_bytes);
    for (size_t i = 0; i < list.count; i++)
        offsets[i] = static_cast<long long>((list.starts[i] - lowest) >> shift);
}

bool is_test(const thalweg_span& span) {
    return span.rows != nullptr && span.rows->use != THALWEG_ROW;
}

// Fills lists from `next` on, with their starts from `room` on, and moves both past what it has used.
bool add_lists(const thalweg_span& span, List*& next, uintptr_t*& room) {
    if (span.rows == nullptr) {
        *room = number(span.begin);
        *next++ = {room++, span.begin < span.end ? 1U : 0U, number(span.end) - number(span.begin),
                   span.written != 0, true};
        return true;
    }
    const thalweg_rows& rows = *span.rows;
    List* const first = next;
    size_t count = 1;
    for (long long depth = 0; depth <= rows.depth; depth++) {
        *next++ = {room, 0, 0, depth == rows.depth && span.written != 0, false};
        room += count;
        if (depth < rows.depth) count *= rows.levels[depth].count;
    }
    if (!Walk(rows, first).run()) return false;
    if (rows.use == THALWEG_ROW) give_to_kernel(rows, next[-1], reinterpret_cast<long long*>(room));
    room += count;
    return true;
}

// Rows are mostly in order already. A heap takes little code and no stack.
void sort(const List& list) {
    const std::span starts(list.starts, list.count);
    if (std::ranges::is_sorted(starts)) return;
    std::ranges::reverse(starts);
    if (std::ranges::is_sorted(starts)) return;
    std::ranges::make_heap(starts);
    std::ranges::sort_heap(starts);
}

bool meets_itself(const List& list) {
    for (size_t i = 1; i < list.count; i++) {
        if (list.starts[i] - list.starts[i - 1] < list.bytes) return true;
    }
    return false;
}

bool meet(const List& a, const List& b) {
    if (a.count == 0 || b.count == 0 || a.starts[a.count - 1] + a.bytes <= b.starts[0] ||
        b.starts[b.count - 1] + b.bytes <= a.starts[0])
        return false;
    for (size_t i = 0, k = 0; i < a.count && k < b.count;) {
        if (a.starts[i] + a.bytes <= b.starts[k]) {
            i++;
        } else if (b.starts[k] + b.bytes <= a.starts[i]) {
            k++;
        } else {
            return true;
        }
    }
    return false;
}

bool any_meet(std::span<const List> lists) {
    std::ranges::for_each(lists, sort);
    for (const List& written : lists) {
        if (!written.is_written) continue;
        for (const List& other : lists) {
            if (written.is_plain && other.is_plain) continue;
            if (&other == &written ? meets_itself(written) : meet(written, other)) return true;
        }
    }
    return false;
}

}  // namespace

Rows::~Rows() {
    release(memory_);
}

bool Rows::find() {
    size_t list_count = 0;
    size_t words = 0;
    for (const thalweg_span& span : spans_) {
        const size_t rows = span.rows != nullptr ? count_rows(*span.rows) : 1;
        const size_t depth = span.rows != nullptr ? span.rows->depth : 0;
        if (rows > most_rows) return false;
        list_count += depth + 1;
        words += (depth + 2) * rows;
    }
    memory_ = allocate((list_count * sizeof(List)) + (words * word));
    if (memory_ == nullptr) return false;
    List* const lists = static_cast<List*>(memory_);
    List* next = lists;
    auto* room = reinterpret_cast<uintptr_t*>(lists + list_count);
    // What is known to be readable is so only if the tests before it hold: a plane may have fewer rows than
    // the first, or none.
    for (const bool are_tests : {true, false}) {
        for (const thalweg_span& span : spans_) {
            if (is_test(span) == are_tests && !add_lists(span, next, room)) return false;
        }
    }
    return !any_meet({lists, list_count});
}

size_t bytes_in_rows(Spans spans) {
    constexpr size_t longest_row = size_t{1} << 32;
    size_t bytes = 0;
    for (const thalweg_span& span : spans) {
        if (span.rows != nullptr)
            bytes += count_rows(*span.rows) *
                     (std::min<size_t>(span.rows->end - span.rows->begin, longest_row) + word);
    }
    return bytes;
}

}  // namespace thalweg::runtime
