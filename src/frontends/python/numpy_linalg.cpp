// np.linalg.
#include "array/linear_algebra.h"
#include "frontends/python/functions.h"

namespace thalweg::python {
namespace {

using Call = const Invocation&;

Value solve_systems(Call call) {
    const Array matrices = call.array("a");
    return solve(call.translator, matrices, call.array("b"));
}

Value sign_and_logarithm(Call call) {
    const auto [sign, logarithm] = log_determinant(call.translator, call.array("a"));
    return Builtin{named_tuple, {collapse(call.translator, sign), collapse(call.translator, logarithm)}};
}

}  // namespace

Definitions numpy_linalg() {
    return {
        {"numpy.linalg.cholesky", "a * upper?",
         [](Call call) { return cholesky(call.translator, call.array("a"), call.flag("upper")); }},
        {"numpy.linalg.solve", "a b", solve_systems},
        {"numpy.linalg.inv", "a", [](Call call) { return invert(call.translator, call.array("a")); }},
        {"numpy.linalg.det", "a",
         [](Call call) { return collapse(call.translator, determinant(call.translator, call.array("a"))); }},
        {"numpy.linalg.slogdet", "a", sign_and_logarithm},
    };
}

}  // namespace thalweg::python
