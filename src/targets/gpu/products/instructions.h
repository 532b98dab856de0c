// The library nodes for NVIDIA's instructions, whose expansions say what those do. Their arrays are the
// threads' own, but for `tile` and `source`.
//
// In a Block loop:
//   copy_async(tile, values, places, source; thread, slot, place, valid, subscripts...)
//       starts to copy an element, or 0 unless it is valid, to tile[place], which is spoilt until the wait.
//       In the interpreter it travels in that slot of `values` and `places`; a device needs neither.
//   wait_for_copies(tile, values, places; thread)     ends all of the thread's copies
// Outside them:
//   mma(sums, left, right)
//       each warp adds the products of left[t, step, m, :] and right[t, step, n, :] to the piece m, n of
//       sums[t, :, :]. The last axes are PTX's fragments.
#pragma once

#include "codegen/dispatcher.h"

namespace thalweg::gpu {

constexpr size_t arguments_before_subscripts = 4;
constexpr int mma_lanes = 32;
constexpr int mma_columns = 8;

// One shape of mma.sync. Four lanes in a row are a group. Each group has one of every 8 rows of the left
// operand and of the sums, and one column of the right operand. Its lanes take turns along the depth.
struct Mma {
    Scalar operand;  // F32 is rounded to tf32
    Scalar sum;
    int octets;  // of rows
    int run;     // places of the depth that a lane has side by side
    int runs;

    int rows() const { return 8 * octets; }
    int depth() const { return 4 * run * runs; }
    int left_elements() const { return octets * run * runs; }
    int right_elements() const { return run * runs; }

    // Where the elements of a lane's fragments lie.
    Expr left_row(Expr lane, int element) const { return (lane / 4) + (8 * (element / run % octets)); }
    Expr left_place(Expr lane, int element) const { return place(lane, element / (run * octets), element); }
    Expr right_place(Expr lane, int element) const { return place(lane, element / run, element); }
    Expr place(Expr lane, int turn, int element) const {
        return ((lane % 4) * run) + ((4 * run * turn) + (element % run));
    }
};

// Null if there is none for such operands.
const Mma* mma_for(Scalar operand);

// May be called again.
void register_instructions();
codegen::Dispatchers cuda_instructions();

}  // namespace thalweg::gpu
