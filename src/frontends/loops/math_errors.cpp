#include "frontends/loops/math_errors.h"

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <limits>
#include <numbers>

#include "frontends/loops/deferral.h"

namespace thalweg::c {
namespace {

struct Failure {
    Expr domain = boolean(false);
    Expr range = boolean(false);
};

// Whether |x| to the power of y, both f32, is below the least subnormal f32. The logarithm is written out,
// to ten digits, since a second call would double the cost.
Expr is_power_tiny(Expr x, Expr y) {
    const auto real = [](double value) { return number(Scalar::F64, value); };
    const auto word = [](int64_t value) { return integer(Scalar::I32, value); };
    constexpr int fraction_bits = 23;
    constexpr int root_of_half = 0x3f3504f3;
    // Scaling makes a subnormal number normal, and splitting leaves a fraction near 1.
    const Expr size = apply(Op::Abs, {x});
    const Expr is_small = lt(size, number(Scalar::F32, 1));
    const Expr bits =
        apply(Op::Bitcast, {select(is_small, size * number(Scalar::F32, 0x1p32), size)}, Scalar::I32);
    const Expr exponent = apply(Op::Shr, {bits - word(root_of_half), word(fraction_bits)});
    const Expr fraction =
        cast(Scalar::F64,
             apply(Op::Bitcast, {bits - apply(Op::Shl, {exponent, word(fraction_bits)})}, Scalar::F32));
    const Expr ratio = (fraction - real(1)) / (fraction + real(1));
    Expr series = real(0);
    for (int power = 11; power > 0; power -= 2)
        series = series * (ratio * ratio) + real(2 * std::numbers::log2e / power);
    const Expr logarithm = cast(Scalar::F64, exponent - select(is_small, word(32), word(0))) + series * ratio;
    return lt(cast(Scalar::F64, y) * logarithm, real(-149));
}

// When glibc sets errno.
Failure failure_of(Op op, const Exprs& arguments, Expr result) {
    const Expr x = arguments[0];
    const Expr y = arguments.back();
    const auto real = [&](double value) { return number(x.type(), value); };
    const auto size = [](Expr value) { return apply(Op::Abs, {value}); };
    const Expr infinity = real(std::numeric_limits<double>::infinity());
    const Expr are_finite = lt(size(x), infinity) & lt(size(y), infinity);
    const Expr overflows = eq(size(result), infinity) & are_finite;
    const Expr underflows = eq(result, real(0)) & are_finite;
    const Expr is_invalid = ne(result, result) & eq(x, x) & eq(y, y);
    const Expr never = boolean(false);
    // The float functions also report a result that rounds up to the least subnormal number.
    const auto below = [&](double limit) {
        return x.scalar() == Scalar::F32 ? lt(x, real(limit)) & are_finite : never;
    };
    switch (op) {
        case Op::Sqrt: return {lt(x, real(0))};
        case Op::Log:
        case Op::Log2:
        case Op::Log10: return {lt(x, real(0)), eq(x, real(0))};
        case Op::Log1p: return {lt(x, real(-1)), eq(x, real(-1))};
        case Op::Exp: return {never, overflows | underflows | below(-0x1.9d1d9ep6)};
        case Op::Exp2: return {never, overflows | underflows | below(-149)};
        case Op::Expm1:
        case Op::Hypot:
        case Op::Sinh:
        case Op::Cosh: return {never, overflows};
        case Op::Erfc: return {never, underflows};
        case Op::Atan2: return {never, underflows & ne(x, real(0))};
        case Op::Pow: {
            const Expr rounds_up =
                x.scalar() == Scalar::F32 ? eq(size(result), real(0x1p-149)) & is_power_tiny(x, y) : never;
            return {is_invalid, overflows | (underflows & ne(x, real(0))) | rounds_up};
        }
        case Op::Atanh: return {lt(real(1), size(x)), eq(size(x), real(1))};
        case Op::Sin:
        case Op::Cos:
        case Op::Tan: return {eq(size(x), infinity)};
        case Op::Asin:
        case Op::Acos:
        case Op::Acosh:
        case Op::Rem: return {is_invalid};
        default: return {};
    }
}

}  // namespace

void MathErrors::note(Builder& b, const Domain& domain, Op op, const Exprs& arguments, Expr result) {
    const Failure failure = failure_of(op, arguments, result);
    if (is_false(failure.domain) && is_false(failure.range)) return;
    calls_.push_back({b.names.fresh("call"), failure.domain, failure.range, domain, b.location});
    b.emit(Sequence{}, calls_.back().label);
}

// Each is a number whose digits are, in turn, a place in a block and an iteration of the loop there. Empty if
// a loop has no bound.
Exprs MathErrors::positions(Assumptions& assumptions) const {
    Exprs radices;
    for (const Call& call : calls_) {
        const std::vector<Domain::Counter>& loops = call.domain.loops();
        radices.resize(std::max(radices.size(), loops.size()), 1);
        for (size_t depth = 0; depth < loops.size(); depth++) {
            const Domain::Counter& loop = loops[depth];
            const Expr trips = loop.index ? call.domain.bound(loop.end - loop.begin, End::High) : Expr();
            if (!trips) return {};
            radices[depth] = assumptions.facts.simplify(max(radices[depth], trips));
        }
    }
    const int64_t places = std::ssize(calls_);
    Expr largest = 2 * places;
    for (const Expr radix : radices) largest = largest * radix * places;
    const double constant_part =
        std::pow(static_cast<double>(places), static_cast<double>(radices.size() + 1));
    if (constant_part > 0x1p30 || !assumptions.assume(le(largest, int64_t{1} << 62))) return {};
    Exprs all;
    for (int64_t ordinal = 0; ordinal < places; ordinal++) {
        const std::vector<Domain::Counter>& loops = calls_[ordinal].domain.loops();
        Expr position = 0;
        for (size_t depth = 0; depth < radices.size(); depth++) {
            const bool is_inside = depth < loops.size();
            // A loop's place is that of its first call.
            const auto shares_loop = [&](const Call& other) {
                return depth < other.domain.loops().size() &&
                       other.domain.loops()[depth].index == loops[depth].index;
            };
            const int64_t place =
                is_inside ? std::ranges::find_if(calls_, shares_loop) - calls_.begin() : ordinal;
            position = (position * places + place) * radices[depth] +
                       (is_inside ? loops[depth].index - loops[depth].begin : Expr(0));
        }
        all.push_back(position * places + ordinal);
    }
    return all;
}

void MathErrors::finish(Lifted& lifted, Assumptions& assumptions, NameSource& names) const {
    if (calls_.empty()) return;
    const auto can_be = [&](Expr Call::* kind) {
        return std::ranges::any_of(calls_, [&](const Call& call) { return !is_false(call.*kind); });
    };
    const bool has_domain = can_be(&Call::is_outside_domain);
    const bool has_both = has_domain && can_be(&Call::is_outside_range);
    const Exprs position = has_both ? positions(assumptions) : Exprs();
    const bool is_ordered = !position.empty();
    const Container noted{
        names.fresh("math_error"), is_ordered ? Scalar::I64 : Scalar::Bool, {}, {}, Space::Register};

    Function& function = lifted.function;
    Builder b(names, function.location);
    b.store(noted(), is_ordered ? Expr(-1) : boolean(false));
    b.append(rewrite(function.body, [&](const Stmt& stmt) {
        const auto call = std::ranges::find(calls_, stmt->label, &Call::label);
        if (call == calls_.end()) return Block{stmt};
        const Expr fails = call->is_outside_domain | call->is_outside_range;
        const auto note = [&](Expr failed) {
            return stmt.with(Tasklet{{noted()}, {failed}, combiner_of(Op::Or, Scalar::Bool)});
        };
        if (!has_both) return Block{note(fails)};
        if (!is_ordered)
            return Block{stmt.with(start_again_unless(~call->is_outside_domain)),
                         note(call->is_outside_range)};
        const Expr code = position[call - calls_.begin()] * 2 + cast(Scalar::I64, call->is_outside_domain);
        return Block{
            stmt.with(Tasklet{{noted()}, {select(fails, code, -1)}, combiner_of(Op::Max, Scalar::I64)})};
    }));
    function.body = b.finish();
    function.results.push_back(noted);
    lifted.error_number = is_ordered ? select(lt(noted(), 0), 0, select(eq(noted() % 2, 1), EDOM, ERANGE))
                                     : select(noted(), has_domain && !has_both ? EDOM : ERANGE, 0);
}

}  // namespace thalweg::c
