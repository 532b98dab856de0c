// The functions of `math` on integers.
#include "frontends/python/foreign.h"
#include "frontends/python/math_functions.h"
#include "frontends/python/operators.h"
#include "runtime/python_math.h"

namespace thalweg::python {
namespace {

using Call = const Invocation&;

Expr magnitude(Translator& translator, Expr value) {
    return to_index(translator, unary_operator(translator, "absolute", python_number(value)));
}

Expr common_divisor(Translator& translator, Expr first, Expr second) {
    Builder& b = translator.b;
    const Exprs pair{b.declare_register(Scalar::I64, "a"), b.declare_register(Scalar::I64, "b")};
    b.emit(Tasklet{pair, {first, second}});
    b.emit(While{ne(pair[1], 0), b.collect([&] { b.emit(Tasklet{pair, {pair[1], pair[0] % pair[1]}}); })});
    return magnitude(translator, translator.let(pair[0]));
}

Expr common_multiple(Translator& translator, Expr first, Expr second) {
    // The divisor is 0 only if both are, and then so is the quotient.
    const Expr quotient = translator.let(first / common_divisor(translator, first, second));
    const Value product =
        binary_operator(translator, "multiply", python_number(quotient), python_number(second));
    return magnitude(translator, to_index(translator, product));
}

Value fold_integers(Call call, Expr of_none, Expr (*step)(Translator&, Expr, Expr)) {
    const Exprs given = to_integers(call.translator, call["integers"]);
    if (given.size() < 2)
        return python_number(given.empty() ? of_none : magnitude(call.translator, given[0]));
    Expr result = given[0];
    for (size_t i = 1; i < given.size(); i++) result = step(call.translator, result, given[i]);
    return python_number(result);
}

Value factorial(Call call) {
    const Expr n = call.index("n");
    call.translator.check(le(0, n), "ValueError", "factorial() not defined for negative values");
    return python_number(whole_factorial(call.translator, n));
}

Value choices(Call call) {
    const bool is_ordered = call.name == "math.perm";
    if (is_ordered && !call.has("k")) return factorial(call);
    const Expr n = call.index("n");
    const Expr k = call.index("k");
    call.translator.check(le(0, n), "ValueError", "n must be a non-negative integer");
    call.translator.check(le(0, k), "ValueError", "k must be a non-negative integer");
    return python_number(count_choices(call.translator, n, k, is_ordered));
}

// The float root is off by at most one.
Value whole_root(Call call) {
    const Expr x = call.index("n");
    call.translator.check(le(0, x), "ValueError", "isqrt() argument must be nonnegative");
    const Expr root = cast(Scalar::I64, apply(Op::Sqrt, {cast(Scalar::F64, x)}));
    return python_number(call.translator.let(select(lt(x, root * root), root - 1, root)));
}

}  // namespace

Expr whole_factorial(Translator& translator, Expr n) {
    constexpr int64_t largest = 20;
    translator.check(le(n, largest), unrepresentable, "a Python integer left 64 bits");
    Expr result = 1;
    for (int64_t i = 2; i <= largest; i++) result = result * select(le(i, n), i, 1);
    return translator.let(result);
}

Expr count_choices(Translator& translator, Expr n, Expr k, bool is_ordered) {
    const Expr address = is_ordered ? address_of(translator, "permutations", runtime::permutations)
                                    : address_of(translator, "combinations", runtime::combinations);
    const Expr ways = call_foreign(translator, {address, {n, k}, Scalar::I64});
    translator.check(le(0, ways), unrepresentable, "a Python integer left 64 bits");
    return ways;
}

Definitions math_integers() {
    return {
        {"math.gcd", "*integers", [](Call call) { return fold_integers(call, 0, common_divisor); }},
        {"math.lcm", "*integers", [](Call call) { return fold_integers(call, 1, common_multiple); }},
        {"math.isqrt", "n", whole_root},
        {"math.factorial", "n", factorial},
        {"math.comb", "n k", choices},
        {"math.perm", "n k?", choices},
    };
}

}  // namespace thalweg::python
