// Decides most comparisons of a complex number's magnitude from its square, with no root and no division:
//
//     r = abs(z) < h    =>    s = re * re + im * im; r = s < h * h
//                             if s is close to h * h, or a NaN { r = abs(z) < h }
//
// The margin is far wider than the rounding of either form, so the answer is the same.
#include <cmath>
#include <limits>

#include "ir/complex.h"
#include "targets/cpu/passes.h"
#include "targets/maps.h"

namespace thalweg::cpu {
namespace {

// The two parts whose magnitude this is, or none.
Exprs parts_of(Expr magnitude) {
    if (magnitude.is(Op::Hypot)) return magnitude->operands;
    if (!magnitude.is(Op::Select) || !magnitude.operand(2).is(Op::Mul)) return {};
    const Expr larger = magnitude.operand(2).operand(1);
    if (!larger.is(Op::Max) || !larger.operand(0).is(Op::Abs) || !larger.operand(1).is(Op::Abs)) return {};
    Exprs parts{larger.operand(0).operand(0), larger.operand(1).operand(0)};
    return is_float(larger.scalar()) && magnitude == scaled_magnitude(parts[0], parts[1]) ? parts : Exprs();
}

Expr screened(Builder& b, Expr test) {
    if ((!test.is(Op::Lt) && !test.is(Op::Le)) || test.type().lanes > 1) return test;
    const size_t side = parts_of(test.operand(0)).empty() ? 1 : 0;
    const Exprs parts = parts_of(test.operand(side));
    const Expr limit = test.operand(1 - side);
    if (parts.empty() || limit->loads) return test;
    const Type type = limit.type();
    const bool single = type == Scalar::F32;
    const auto power = [&](int exponent) { return number(type, std::ldexp(1.0, exponent)); };
    // Within this range, a square that overflows or underflows is on the right side of the limit's.
    const Expr is_tame = lt(power(single ? -50 : -400), limit) & lt(limit, power(single ? 50 : 400));
    const Expr bound = select(is_tame, limit * limit, number(type, std::numeric_limits<double>::quiet_NaN()));
    const Expr margin = bound * power(single ? -17 : -44);
    const Expr square = b.let((parts[0] * parts[0]) + (parts[1] * parts[1]), "square");
    const Expr inside = b.let(lt(square, bound - margin), "inside");
    const Expr outside = b.let(lt(bound + margin, square), "outside");
    const Expr answer = b.declare_register(Scalar::Bool, "answer");
    b.store(answer, side == 0 ? inside : outside);
    b.branch(~(inside | outside), [&] { b.store(answer, test); });
    return b.let(answer, "answer");
}

}  // namespace

Block screen_magnitudes(Lowering& lowering, const Block& body) {
    if (lowering.machine.exactmath) return body;
    return rewrite(body, [&](const Stmt& stmt) {
        if (!stmt.as<Let>() && !stmt.as<Tasklet>() && !stmt.as<Branch>()) return Block{stmt};
        Builder b(lowering.names, stmt->location);
        const auto screen = [&](Expr part) { return screened(b, part); };
        b.append({map_reads(stmt, [&](Expr expr) { return transform(expr, screen); })});
        return b.finish();
    });
}

}  // namespace thalweg::cpu
