// Winograd's method for 3 x 3 filters with a stride of 1, which needs up to 4 times fewer multiplications.
#pragma once

#include "array/windows.h"

namespace thalweg::array {

bool suits_winograd(const Array& input, const Slides& slides, const Exprs& shape);
// As Convolution::forward(), for one group.
Array winograd_convolution(Context& context, const Array& input, const Array& filters, const Slides& slides,
                           const Exprs& shape);

}  // namespace thalweg::array
