// Highway's vectorised quicksort does the sorting. This file divides the work among threads, skips the
// parts that hold no wanted rank, and packs keys with their positions. Nothing needs a second array.
#include "runtime/sorting.h"

#include <hwy/contrib/sort/vqsort.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <limits>
#include <numeric>
#include <span>
#include <vector>

#include "runtime/interrupts.h"
#include "runtime/networks.h"
#include "runtime/threads.h"
#include "runtime/vector_keys.h"

namespace thalweg::runtime {
namespace {

// Fewer keys than this are not worth a thread's start.
constexpr long long least_shared = 8192;
// Fewer than this are sorted faster than they are split.
constexpr long long least_split = 1024;
// Each thread needs this many keys for a shared split to repay its swaps.
constexpr long long least_shared_move = 1 << 17;
// With more ranks than this, few parts could be skipped.
constexpr long long most_ranks = 32;
constexpr long long tasks_per_thread = 4;
// Highway cannot be stopped, and takes about half a second for this many keys.
constexpr long long longest_sort = 1 << 26;
// Likewise for a split on vectors.
constexpr long long longest_move = 1 << 29;
// Interrupts are looked for after about this many keys.
constexpr long long keys_per_look = 1 << 20;
// Enough rows to fill the lanes of a vector of positions.
constexpr long long rows_packed_together = 8;

template <class Key>
void sort_keys(Key* keys, long long count) {
    if constexpr (sizeof(Key) >= 4) {
        if (count <= few_keys<Key> && has_vector_keys()) {
            sort_few(keys, count);
            return;
        }
    }
    thread_local const hwy::Sorter sorter;
    if (sort_short_rows(keys, 1, count, 0) == 0) sorter(keys, count, hwy::SortAscending());
}

template <class Body>
void share(long long count, const Body& body) {
    const thalweg_task task = [](const void* context, long long i, thalweg_error* /*error*/) -> int {
        (*static_cast<const Body*>(context))(i);
        return THALWEG_DONE;
    };
    thalweg_error unused;
    parallel(task, &body, count, &unused);
}

// Some rows, or some positions in a row that hold the right keys in any order.
struct Part {
    long long begin = 0;
    long long end = 0;

    long long size() const { return end - begin; }
};

// Moves the keys below the limit to the front, without a branch on them, and returns where they end.
template <class Key>
long long move_forward(Key* keys, Part part, Key limit) {
    if constexpr (sizeof(Key) >= 4) {
        if (part.size() >= few_keys<Key> && part.size() <= longest_move && has_vector_keys())
            return part.begin + move_below(keys + part.begin, part.size(), limit);
    }
    long long end = part.begin;
    for (long long first = part.begin; first < part.end; first += keys_per_look) {
        if (first > part.begin && is_interrupted()) break;
        const long long last = std::min(first + keys_per_look, part.end);
#pragma GCC unroll 4
        for (long long i = first; i < last; i++) {
            const Key key = keys[i];
            keys[i] = keys[end];
            keys[end] = key;
            end += static_cast<long long>(key < limit);
        }
    }
    return end;
}

// Each thread does so in a piece of its own. Then the keys on the wrong side of the boundary change places.
template <class Key>
long long move_forward(Key* keys, Part part, Key limit, long long threads) {
    if (threads == 1 || part.size() < threads * least_shared_move) return move_forward(keys, part, limit);
    const auto piece = [&](long long i) {
        return Part{part.begin + (part.size() * i / threads), part.begin + (part.size() * (i + 1) / threads)};
    };
    std::vector<long long> ends(threads);
    share(threads, [&](long long i) { ends[i] = move_forward(keys, piece(i), limit); });
    long long boundary = part.begin;
    for (long long i = 0; i < threads; i++) boundary += ends[i] - piece(i).begin;

    std::vector<std::pair<Part, long long>> swaps;  // high keys, and where as many low ones start
    Part low;
    for (long long i = 0, next = 0; i < threads; i++) {
        for (Part high{ends[i], std::min(piece(i).end, boundary)}; high.size() > 0;) {
            for (; low.size() <= 0; next++) low = {std::max(piece(next).begin, boundary), ends[next]};
            const long long count = std::min({high.size(), low.size(), least_shared_move / 2});
            swaps.push_back({{high.begin, high.begin + count}, low.begin});
            high.begin += count;
            low.begin += count;
        }
    }
    share(std::ssize(swaps), [&](long long i) {
        std::swap_ranges(keys + swaps[i].first.begin, keys + swaps[i].first.end, keys + swaps[i].second);
    });
    return boundary;
}

// Two parts, of which the first has about `fraction` of the keys. Any keys between them are in their places.
template <class Key>
std::array<Part, 2> split(Key* keys, Part part, long long threads = 1, double fraction = 0.5) {
    std::array<Key, 255> sample;
    const long long count = std::min<long long>(std::ssize(sample), (part.size() / 256) + 7);
    for (long long i = 0; i < count; i++) sample[i] = keys[part.begin + (i * (part.size() / count))];
    sort_keys(sample.data(), count);
    const auto place = static_cast<long long>(fraction * static_cast<double>(count));
    const Key pivot = sample[place];
    const long long low = move_forward(keys, part, pivot, threads);
    const bool is_common = pivot == sample[place / 2] || pivot == sample[(place + count) / 2];
    long long high = is_common ? part.end : low;
    if (is_common && pivot != std::numeric_limits<Key>::max())
        high = move_forward<Key>(keys, {low, part.end}, pivot + 1, threads);
    return {{{part.begin, low}, {high, part.end}}};
}

// `splits` bounds the depth, so that bad pivots cost no more than a sort.
template <class Key>
void sort_part(Key* keys, Part part, int splits = 16) {
    if (part.size() >= least_interruptible && is_interrupted()) return;
    if (part.size() <= longest_sort || splits == 0) {
        sort_keys(keys + part.begin, part.size());
        return;
    }
    for (const Part half : split(keys, part)) sort_part(keys, half, splits - 1);
}

template <class Key>
void sort_row(Key* keys, long long length, long long threads) {
    if (threads == 1 || length < 2 * least_shared) {
        sort_part(keys, {0, length});
        return;
    }
    std::vector<Part> parts{{0, length}};
    while (std::ssize(parts) < threads) {
        std::vector<Part> halves(2 * parts.size());
        share(std::ssize(parts), [&](long long i) {
            halves[2 * i] = parts[i];
            if (parts[i].size() >= least_shared)
                std::ranges::copy(split(keys, parts[i], parts.size() == 1 ? threads : 1), &halves[2 * i]);
        });
        parts = std::move(halves);
    }
    share(std::ssize(parts), [&](long long i) { sort_part(keys, parts[i]); });
}

// Where to split a part so that the wanted ranks are most likely left in a small one.
double fraction_for(Part part, long long first_rank, long long last_rank) {
    // Below this size the sample is too small to aim with.
    constexpr long long least_aimed = 1 << 15;
    constexpr double margin = 0.05;
    if (part.size() < least_aimed) return 0.5;
    const auto share_before = [&](long long rank) {
        return static_cast<double>(rank - part.begin) / static_cast<double>(part.size());
    };
    return std::max(std::min(0.5, share_before(last_rank) + margin), share_before(first_rank) - margin);
}

template <class Key>
void select_in(Key* keys, Part part, std::span<const long long> ranks, int splits, long long threads) {
    const auto first = std::ranges::lower_bound(ranks, part.begin);
    if (first == ranks.end() || *first >= part.end) return;
    if (part.size() >= least_interruptible && is_interrupted()) return;
    const bool has_vectors = sizeof(Key) >= 4 && has_vector_keys();
    if (*first == part.end - 1 && !has_vectors) {
        std::swap(*std::max_element(keys + part.begin, keys + part.end), keys[*first]);
    } else if (part.size() <= (has_vectors ? few_keys<Key> : least_split) || splits == 0) {
        sort_keys(keys + part.begin, part.size());
    } else {
        const long long last = *std::prev(std::ranges::lower_bound(ranks, part.end));
        for (const Part half : split(keys, part, threads, fraction_for(part, *first, last)))
            select_in(keys, half, ranks, splits - 1, threads);
    }
}

template <class Key>
void sort_rows(Key* keys, long long rows, long long length, long long stride, long long threads) {
    const bool is_alone = rows == 1 && sizeof(Key) >= 4 && has_vector_keys();
    for (long long row = is_alone ? 0 : sort_short_rows(keys, rows, length, stride); row < rows; row++)
        sort_row(keys + (row * stride), length, threads);
}

// What pack() could keep of the differences between keys.
enum class Packing : uint8_t { AllEqual, Whole, Partial };

// Puts above each position as many of its key's leading bits as fit.
template <class Key>
Packing pack(std::span<uint64_t> positions, const Key* keys, int position_bits) {
    const Key first = keys[positions[0]];
    Key lowest = first;
    Key highest = first;
    uint64_t varying = 0;
    for (const uint64_t position : positions) {
        const Key key = keys[position];
        lowest = std::min(lowest, key);
        highest = std::max(highest, key);
        varying |= static_cast<uint64_t>(key ^ first);
    }
    if (varying == 0) return Packing::AllEqual;
    const int dropped =
        std::max(position_bits - std::countl_zero(static_cast<uint64_t>(highest - lowest)), 0);
    for (uint64_t& each : positions)
        each |= static_cast<uint64_t>(keys[each] - lowest) >> dropped << position_bits;
    return dropped <= std::countr_zero(varying) ? Packing::Whole : Packing::Partial;
}

// Takes those bits away after the sort. Those that tie are sorted again by their other bits.
template <class Key>
void unpack(std::span<uint64_t> positions, const Key* keys, int position_bits, Packing packing,
            long long threads) {
    const uint64_t mask = (uint64_t{1} << position_bits) - 1;
    if (packing != Packing::Partial) {
        for (uint64_t& each : positions) each &= mask;
        return;
    }
    for (size_t begin = 0, end = 0; begin < positions.size(); begin = end) {
        const uint64_t last = positions[begin] | mask;
        for (; end < positions.size() && positions[end] <= last; end++) positions[end] &= mask;
        if (end - begin == 1) continue;
        const std::span ties = positions.subspan(begin, end - begin);
        const Packing rest = pack(ties, keys, position_bits);
        if (rest == Packing::AllEqual) continue;
        sort_row(ties.data(), std::ssize(ties), threads);
        if (std::ssize(ties) >= least_interruptible && is_interrupted()) return;
        unpack(ties, keys, position_bits, rest, threads);
    }
}

template <class Key>
void argsort_rows(const thalweg_array* operands, const Key* keys, Part rows, long long threads) {
    const long long length = operands[1].shape[1];
    const int position_bits = 64 - std::countl_zero(static_cast<uint64_t>(length));
    const auto positions = [&](long long row) {
        return std::span(static_cast<uint64_t*>(operands[0].data) + (row * operands[0].strides[0]), length);
    };
    const auto keys_of = [&](long long row) { return keys + (row * operands[1].strides[0]); };
    std::array<Packing, rows_packed_together> packings{};
    for (long long first = rows.begin; first < rows.end; first += rows_packed_together) {
        const long long count = std::min(rows_packed_together, rows.end - first);
        for (long long i = 0; i < count; i++) {
            std::iota(positions(first + i).begin(), positions(first + i).end(), uint64_t{0});
            packings[i] = pack(positions(first + i), keys_of(first + i), position_bits);
        }
        sort_rows(positions(first).data(), count, length, operands[0].strides[0], threads);
        if (length >= least_interruptible && is_interrupted()) return;
        for (long long i = 0; i < count; i++)
            unpack(positions(first + i), keys_of(first + i), position_bits, packings[i], threads);
    }
}

// Calls `body` with the matrix's first key, some of its rows, and how many threads it may use.
template <class Body>
void share_rows(int key_size, const thalweg_array& keys, bool threaded, const Body& body) {
    const long long rows = keys.shape[0];
    const long long size = rows * keys.shape[1];
    if (size == 0) return;
    const long long threads = threaded && size >= least_shared ? thread_count() : 1;
    const bool shares_rows = threads > 1 && rows >= threads;
    const long long tasks = shares_rows ? std::min(rows, threads * tasks_per_thread) : 1;
    const long long within = shares_rows ? 1 : threads;
    share(tasks, [&](long long task) {
        const Part own{rows * task / tasks, rows * (task + 1) / tasks};
        const long long batch = std::max(keys_per_look / keys.shape[1], 1LL);
        for (long long first = own.begin; first < own.end; first += batch) {
            if (first > own.begin && is_interrupted()) return;
            const Part some{first, std::min(first + batch, own.end)};
            if (key_size == 2) {
                body(static_cast<uint16_t*>(keys.data), some, within);
            } else if (key_size == 4) {
                body(static_cast<uint32_t*>(keys.data), some, within);
            } else {
                body(static_cast<uint64_t*>(keys.data), some, within);
            }
        }
    });
}

}  // namespace

void sort(int key_size, const thalweg_array* operands, int threaded) noexcept {
    const long long stride = operands[0].strides[0];
    share_rows(key_size, operands[0], threaded != 0, [&](auto* keys, Part rows, long long threads) {
        sort_rows(keys + (rows.begin * stride), rows.size(), operands[0].shape[1], stride, threads);
    });
}

void select_ranks(int key_size, const thalweg_array* operands, int threaded) noexcept {
    const long long length = operands[0].shape[1];
    const long long count = operands[1].shape[0];
    if (count > most_ranks || length < (has_vector_keys() ? least_split / 4 : least_split)) {
        sort(key_size, operands, threaded);
        return;
    }
    std::array<long long, most_ranks> room{};
    const std::span ranks(room.data(), count);
    std::copy_n(static_cast<const long long*>(operands[1].data), count, ranks.begin());
    std::ranges::sort(ranks);
    const int splits = 64 - std::countl_zero(static_cast<uint64_t>(length)) + 4;
    share_rows(key_size, operands[0], threaded != 0, [&](auto* keys, Part rows, long long threads) {
        for (long long row = rows.begin; row < rows.end; row++)
            select_in(keys + (row * operands[0].strides[0]), {0, length}, ranks, splits, threads);
    });
}

void argsort(int key_size, const thalweg_array* operands, int threaded) noexcept {
    share_rows(key_size, operands[1], threaded != 0, [&](auto* keys, Part rows, long long threads) {
        argsort_rows(operands, keys, rows, threads);
    });
}

}  // namespace thalweg::runtime
