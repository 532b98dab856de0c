#include "ir/position_combiner.h"

#include <limits>

#include "ir/builder.h"

namespace thalweg {

Expr beats(Op op, Expr a, Expr b) {
    return (op == Op::Min ? lt(a, b) : lt(b, a)) | (ne(a, a) & eq(b, b));
}

std::shared_ptr<const Combiner> position_combiner(Op op, Scalar type) {
    const Expr best = variable(Name("best"), type);
    const Expr best_at = variable(Name("best_at"));
    const Expr value = variable(Name("value"), type);
    const Expr value_at = variable(Name("value_at"));
    const Expr replaces = beats(op, value, best) | (~beats(op, best, value) & lt(value_at, best_at));
    return std::make_shared<const Combiner>(
        Combiner{Name("arg" + combiner_of(op, type)->name.text()),
                 {best, best_at},
                 {value, value_at},
                 {select(replaces, value, best), select(replaces, value_at, best_at)},
                 {combiner_of(op, type)->identity[0], std::numeric_limits<int64_t>::max()}});
}

}  // namespace thalweg
