// The library nodes sort unsigned keys alone. Real elements become keys in the copy that every sort needs,
// where the conversion fuses with whatever computes them.
#pragma once

#include "array/reduce.h"

namespace thalweg::array {

Expr to_key(Expr element);
// Elements that compare equal get one key, and so do all NaNs.
Expr to_shared_key(Expr element);
Expr from_key(Expr value, Scalar type);

// One dense row of keys for each index of the kept axes.
struct Rows {
    Array keys;  // with the source's shape
    Exprs outer;
    Expr length;
    Name matrix;
};

Rows rows_of(Context& context, const Array& array, const Axes& axes, Expr (*key)(Expr));
// A view of dense rows for a library node.
Name matrix_of(Context& context, const Array& dense, const Exprs& outer, Expr length);

}  // namespace thalweg::array
