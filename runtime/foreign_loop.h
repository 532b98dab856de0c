// Runs another library's inner loop, which has the form of NumPy's, over a batch of any shape.
#pragma once

#include <cstddef>
#include <vector>

#include "runtime/abi.h"

namespace thalweg::runtime {

constexpr size_t max_loop_operands = 16;
// Of all the operands together.
constexpr size_t max_core_axes = 32;

// The cost of an item is in cycles, or is one of these.
constexpr int cost_of_serial_loop = 0;
// Found by timing a few items. Where the batch is cut then varies, so this is for loops over single numbers.
constexpr int cost_unknown = -1;

struct ForeignLoop;

// The operands are the outputs, and then the inputs. Each has the axes of the batch, and then its core axes.
// Returns THALWEG_DONE or THALWEG_FAILED.
int run_foreign_loop(const ForeignLoop* loop, const thalweg_array* operands, long long cost,
                     thalweg_error* error) noexcept;

struct ForeignLoop {
    // First, which is where generated code looks.
    decltype(&run_foreign_loop) run = run_foreign_loop;

    struct Operand {
        long long item_size = 0;
        std::vector<int> core;  // for each core axis, which of the loop's sizes it has
    };

    // The inputs, and then the outputs, as the inner loop takes them.
    std::vector<Operand> operands;
    size_t inputs = 0;
    // There is a bool before the outputs, which is set to whether an item raised the invalid flag.
    bool reports_invalid = false;
    // Handles sizes[0] items, whose core sizes follow. `steps` has the bytes from item to item of each
    // operand, and then those along each core axis. It may be called from any thread.
    int (*inner)(const ForeignLoop& loop, char** data, const std::ptrdiff_t* sizes,
                 const std::ptrdiff_t* steps, bool may_thread, thalweg_error* error) = nullptr;
};

}  // namespace thalweg::runtime
