#include "runtime/foreign_loop.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cfenv>
#include <chrono>
#include <cmath>

#include "runtime/interrupts.h"
#include "runtime/threads.h"

namespace thalweg::runtime {
namespace {

constexpr size_t max_axes = 64;
// In cycles: the least that is worth a team, and the most that one chunk should take.
constexpr double least_shared_work = 30e3;
constexpr double most_chunk_work = 50e6;
constexpr double cycles_per_nanosecond = 3;
// Items differ in cost, so each thread gets several chunks.
constexpr long long chunks_per_thread = 4;
// A batch of unknown cost is timed on this share of its items.
constexpr long long timed_share = 16;
constexpr long long most_timed_items = 1024;
constexpr long long least_timed_batch = 256;

using Steps = std::array<std::ptrdiff_t, max_loop_operands>;

// The items of a call, numbered in the order of the first output's memory.
class Batch {
public:
    // Its arrays are filled only as far as they are used, since a call on one number must be cheap.
    // NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init)
    Batch(const ForeignLoop& loop, const thalweg_array* outputs_first, bool may_thread)
        : loop_(loop), may_thread_(may_thread), count_(loop.operands.size()) {
        size_t step = count_;
        for (size_t i = 0; i < count_; i++) {
            const auto& [item_size, core] = loop.operands[i];
            arrays_[i] = &outputs_first[i < loop.inputs ? i + count_ - loop.inputs : i - loop.inputs];
            long long axis = arrays_[i]->rank - std::ssize(core);
            for (const int size : core) {
                sizes_[1 + size] = arrays_[i]->shape[axis];
                size_count_ = std::max<size_t>(size_count_, 2 + size);
                steps_[step++] = arrays_[i]->strides[axis++] * item_size;
            }
        }
        find_axes();
        for (size_t i = 0; i < count_; i++) steps_[i] = rank_ > 0 ? axes_[0].steps[i] : 0;
    }

    long long items() const { return items_; }
    bool was_invalid() const { return invalid_; }

    int run(long long begin, long long end, thalweg_error* error) const {
        std::array<std::ptrdiff_t, 1 + max_core_axes> sizes;
        std::copy_n(sizes_.begin() + 1, size_count_ - 1, sizes.begin() + 1);
        for (long long next = begin; next < end; next += sizes[0]) {
            std::array<char*, max_loop_operands> data;
            for (size_t i = 0; i < count_; i++) data[i] = static_cast<char*>(arrays_[i]->data);
            long long rest = next;
            for (size_t axis = 0; axis < rank_ && rest > 0; rest /= axes_[axis++].extent) {
                for (size_t i = 0; i < count_; i++)
                    data[i] += rest % axes_[axis].extent * axes_[axis].steps[i];
            }
            sizes[0] =
                rank_ > 1 ? std::min(end - next, axes_[0].extent - (next % axes_[0].extent)) : end - next;
            if (loop_.reports_invalid) std::feclearexcept(FE_INVALID);
            if (loop_.inner(loop_, data.data(), sizes.data(), steps_.data(), may_thread_, error) !=
                THALWEG_DONE)
                return THALWEG_FAILED;
            if (loop_.reports_invalid && std::fetestexcept(FE_INVALID) != 0) invalid_ = true;
        }
        return THALWEG_DONE;
    }

private:
    struct Axis {
        long long extent;
        Steps steps;
    };

    // Fastest first, with neighbours merged where every operand allows.
    void find_axes() {
        const thalweg_array& output = *arrays_[loop_.inputs];
        const long long rank = output.rank - std::ssize(loop_.operands[loop_.inputs].core);
        if (rank == 0) return;
        std::array<int, max_axes> order;
        for (int axis = 0; axis < rank; axis++) order[axis] = axis;
        std::sort(order.begin(), order.begin() + rank,
                  [&](int a, int b) { return std::abs(output.strides[a]) < std::abs(output.strides[b]); });
        for (int depth = 0; depth < rank; depth++) {
            Axis& axis = axes_[rank_];
            axis.extent = output.shape[order[depth]];
            items_ *= axis.extent;
            if (axis.extent == 1) continue;
            bool merges = rank_ > 0;
            for (size_t i = 0; i < count_; i++) {
                axis.steps[i] = arrays_[i]->strides[order[depth]] * loop_.operands[i].item_size;
                merges = merges && axis.steps[i] == axes_[rank_ - 1].steps[i] * axes_[rank_ - 1].extent;
            }
            if (merges) {
                axes_[rank_ - 1].extent *= axis.extent;
            } else {
                rank_++;
            }
        }
    }

    const ForeignLoop& loop_;
    bool may_thread_;
    size_t count_;
    size_t size_count_ = 1;
    size_t rank_ = 0;
    long long items_ = 1;
    mutable std::atomic<bool> invalid_ = false;
    std::array<const thalweg_array*, max_loop_operands> arrays_;
    std::array<std::ptrdiff_t, 1 + max_core_axes> sizes_;
    std::array<std::ptrdiff_t, max_loop_operands + max_core_axes> steps_;
    std::array<Axis, max_axes> axes_;
};

struct Chunks {
    const Batch& batch;
    long long first;
    long long size;
};

int run_chunk(const void* context, long long chunk, thalweg_error* error) {
    const auto& [batch, first, size] = *static_cast<const Chunks*>(context);
    if (is_interrupted()) return poll(error);
    const long long begin = first + (chunk * size);
    return batch.run(begin, std::min(begin + size, batch.items()), error);
}

int share(const Batch& batch, long long first, double cost, thalweg_error* error) {
    const long long items = batch.items() - first;
    const double work = cost * static_cast<double>(items);
    if (work < least_shared_work) return batch.run(first, batch.items(), error);
    const long long threads = thread_count();
    const long long even =
        threads == 1 ? 1 : std::min(threads * chunks_per_thread, std::llround(work / least_shared_work) + 1);
    const long long wanted =
        std::max(even, std::llround(std::min(work / most_chunk_work, static_cast<double>(items))));
    // Loops that work on several items at once do best with an even number.
    const long long size = (items + wanted - 1) / wanted;
    const Chunks chunks{batch, first, size < chunks_per_thread ? size : (size + 3) / 4 * 4};
    return parallel(run_chunk, &chunks, (items + chunks.size - 1) / chunks.size, error);
}

int time_and_share(const Batch& batch, thalweg_error* error) {
    if (batch.items() < least_timed_batch) return batch.run(0, batch.items(), error);
    const long long timed = std::min(batch.items() / timed_share, most_timed_items);
    const auto start = std::chrono::steady_clock::now();
    if (batch.run(0, timed, error) != THALWEG_DONE) return THALWEG_FAILED;
    const std::chrono::duration<double, std::nano> taken = std::chrono::steady_clock::now() - start;
    return share(batch, timed, taken.count() * cycles_per_nanosecond / static_cast<double>(timed), error);
}

}  // namespace

int run_foreign_loop(const ForeignLoop* loop, const thalweg_array* operands, long long cost,
                     thalweg_error* error) noexcept {
    const Batch batch(*loop, operands + (loop->reports_invalid ? 1 : 0), cost != cost_of_serial_loop);
    const int status = cost == cost_unknown ? time_and_share(batch, error)
                                            : share(batch, 0, static_cast<double>(cost), error);
    if (loop->reports_invalid) *static_cast<bool*>(operands->data) = batch.was_invalid();
    return status;
}

}  // namespace thalweg::runtime
