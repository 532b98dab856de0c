// The library node for what the accelerator can do:
//
//     library abacus_formula(y, x; 1, a, -4, 0, -2)     means     map i in 0..n { y[i] = x[i] * a + y[i] }
//
// The containers are the rods, all of one length. The arguments are the steps: an f64 is a number, and an i64
// a code.
#include "parts.h"

namespace abacus {
namespace {

std::optional<Op> operation_of(Expr step) {
    for (const auto& [op, code] : codes) {
        if (step == Expr(code)) return op;
    }
    return std::nullopt;
}

std::string verify(const LibraryOperands& operands) {
    const auto rods = std::ssize(operands.containers);
    if (rods == 0 || rods > ABACUS_RODS) return "it takes from 1 to 8 vectors";
    for (const Container& rod : operands.containers) {
        if (rod.type != Scalar::F64 || rod.shape.size() != 1) return "its operands must be vectors of f64";
    }
    if (operands.arguments.size() > ABACUS_MOST_STEPS) return "the formula is too long";
    int depth = 0;
    for (const Expr step : operands.arguments) {
        const int64_t rod = as_integer(step).value_or(-1);
        const bool pushes = step.type() == Scalar::F64 || (rod >= 0 && rod < rods);
        if (!pushes && !(operation_of(step) && depth >= 2)) return "a step is not valid";
        depth += pushes ? 1 : -1;
    }
    return depth == 1 ? "" : "the formula must leave one value";
}

// This is the node's meaning. The interpreter and all other targets use it.
void expand(Builder& b, const LibraryOperands& operands) {
    const Container& result = operands.containers[0];
    b.map(result.shape[0], [&](Expr i) {
        Exprs stack;
        for (const Expr step : operands.arguments) {
            if (const std::optional<Op> op = operation_of(step)) {
                const Expr right = stack.back();
                stack.pop_back();
                stack.back() = apply(*op, {stack.back(), right});
            } else {
                stack.push_back(step.type() == Scalar::F64 ? step
                                                           : operands.containers[*as_integer(step)]({i}));
            }
        }
        b.store(result({i}), stack[0]);
    });
}

}  // namespace

LibraryNode formula_node() {
    return {formula_name, verify, [](size_t position) { return position == 0; }, expand};
}

}  // namespace abacus
