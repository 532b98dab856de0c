// Which maps the C compiler's vectoriser does better than Thalweg's.
//
// LLVM turns interleaved fields and channels into shuffles, and works on pixels at their own width, with
// instructions for averages and saturation. Thalweg's lanes would move the former one by one, and widen the
// latter as C does.
#pragma once

#include "targets/cpu/accumulators.h"

namespace thalweg::cpu {

// `effects` and `accumulators` are those of the innermost map `loop`.
bool suits_compiler(const Loop& loop, const Effects& effects, const std::vector<Accumulator>& accumulators,
                    const Aliases& aliases);

}  // namespace thalweg::cpu
