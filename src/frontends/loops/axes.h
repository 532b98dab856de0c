// Recovers the axes of an array from flat offsets:
//
//     a[(i + 1) * n + j - 1]    =>    a[i + 1, j - 1], with the strides n and 1
//
// Any choice gives the same addresses. A choice for an array that is written also needs each row to end
// before the next begins, which the entry tests.
#pragma once

#include <optional>

#include "frontends/loops/domain.h"

namespace thalweg::c {

struct Offset {
    Expr elements;
    const Domain* domain;
};

// A box around the accesses. All but the subscripts are fixed.
struct Axes {
    Expr origin;  // the offset of its first element
    Exprs shape;
    Exprs strides;
    std::vector<Exprs> subscripts;  // for each access
    Expr rows_are_apart;

    // How many elements lie from its first to its last.
    Expr reach() const;
};

// Nothing if an offset has no bounds. Unless it `is_tight`, the box may start a little before the accesses.
std::optional<Axes> recover_axes(const std::vector<Offset>& offsets, bool is_written,
                                 Assumptions& assumptions, bool is_tight = false);

}  // namespace thalweg::c
