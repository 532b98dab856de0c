// The functions of `math` on sequences.
#include "array/elementwise.h"
#include "array/formulas.h"
#include "frontends/python/foreign.h"
#include "frontends/python/join.h"
#include "frontends/python/math_functions.h"
#include "frontends/python/operators.h"
#include "frontends/python/subscripts.h"
#include "runtime/python_math.h"

namespace thalweg::python {
namespace {

using formulas::like;
using Call = const Invocation&;
using Element = std::function<Expr(Expr)>;

// A longer sum of squares could be over 4 ulp off.
constexpr int64_t most_plain_squares = 8;

Expr float_at(Translator& translator, const Items& items, Expr position) {
    const auto convert = [&](const Values& x) { return python_number(to_float(translator, x[0])); };
    return to_float(translator, for_each_case(translator, {items.at(position)}, convert));
}

// A new vector of floats, with as many as there are items.
Array vector_of(Translator& translator, const Items& items, const Element& element) {
    const Array vector = allocate(translator, Scalar::F64, {items.count});
    const Items positions{items.count, python_number, items.is_unrolled};
    fold_items(translator, positions, 0, None{}, [&](const Value& /*none*/, const Value& position) {
        const Expr i = position.as<Number>()->value;
        translator.b.store(vector({i}), element(i));
        return Value();
    });
    return vector;
}

Value exact_sum(Call call) {
    Translator& translator = call.translator;
    const Items items = items_of(translator, call["seq"]);
    const auto* array = call["seq"].as<Array>();
    const Array terms =
        array != nullptr && array->rank() == 1 && array->type() == Scalar::F64
            ? *array
            : vector_of(translator, items, [&](Expr i) { return float_at(translator, items, i); });
    const Array fault = allocate(translator, Scalar::U8, {});
    const Expr sum =
        call_foreign(translator, {address_of(translator, "exact_sum", runtime::exact_sum),
                                  {Pointer{terms}, terms.shape[0], terms.strides()[0], Pointer{fault, true}},
                                  Scalar::F64});
    const Expr found = translator.let(cast(Scalar::I64, fault({})));
    translator.check(ne(found, static_cast<int>(runtime::SumFault::Overflow)), "OverflowError",
                     "intermediate overflow in fsum");
    translator.check(ne(found, static_cast<int>(runtime::SumFault::OppositeInfinities)), "ValueError",
                     "-inf + inf in fsum");
    return python_number(sum);
}

// Scaling by a power of two is exact, and keeps the squares in range.
Expr short_length(Translator& translator, const Exprs& parts) {
    Expr largest = number(Scalar::F64, 0);
    Expr has_infinity = boolean(false);
    for (const Expr part : parts) {
        largest = max(largest, apply(Op::Abs, {part}));
        has_infinity = has_infinity | formulas::is_infinite(part);
    }
    const auto scale = [&](double of_large) {
        return select(
            lt(like(largest, 0x1p300), largest), like(largest, of_large),
            select(lt(largest, like(largest, 0x1p-300)), like(largest, 1 / of_large), like(largest, 1)));
    };
    Expr sum = like(largest, 0);
    for (const Expr part : parts) sum = sum + ((part * scale(0x1p-600)) * (part * scale(0x1p-600)));
    return translator.let(
        select(has_infinity, like(sum, __builtin_inf()), apply(Op::Sqrt, {sum}) * scale(0x1p600)));
}

Value length_of(Translator& translator, const Items& items, const Element& element) {
    if (const auto count = as_integer(translator.facts.simplify(items.count));
        count && *count <= most_plain_squares) {
        Exprs parts;
        for (int64_t i = 0; i < *count; i++) parts.push_back(translator.let(element(i)));
        return python_number(*count == 2 ? apply(Op::Hypot, parts) : short_length(translator, parts));
    }
    const Array parts = vector_of(translator, items, element);
    return python_number(
        call_foreign(translator, {address_of(translator, "length", runtime::euclidean_length),
                                  {Pointer{parts}, parts.shape[0], Expr(1)},
                                  Scalar::F64}));
}

Value hypotenuse(Call call) {
    const Items items = items_of(call.translator, call["coordinates"]);
    return length_of(call.translator, items, [&](Expr i) { return float_at(call.translator, items, i); });
}

// Two sequences of one length, which are walked as the first of the pair says.
std::pair<Items, Items> paired_items(Call call, const char* complaint) {
    Items p = items_of(call.translator, call["p"]);
    const Items q = items_of(call.translator, call["q"]);
    call.translator.check(eq(p.count, q.count), "ValueError", complaint);
    if (q.is_unrolled) p.count = q.count;
    p.is_unrolled = p.is_unrolled || q.is_unrolled;
    return {p, q};
}

Value distance(Call call) {
    const auto points = paired_items(call, "both points must have the same number of dimensions");
    return length_of(call.translator, points.first, [&](Expr i) {
        const Expr from = float_at(call.translator, points.first, i);
        return from - float_at(call.translator, points.second, i);
    });
}

Value product_of(Call call) {
    return fold_items(
        call.translator, items_of(call.translator, call["iterable"]), 0,
        call.given.contains("start") ? call["start"] : python_number(1),
        [&](const Value& a, const Value& b) { return binary_operator(call.translator, "multiply", a, b); });
}

// The rounded sum, and what rounding took from it.
std::pair<Expr, Expr> two_sum(Expr a, Expr b) {
    const Expr sum = a + b;
    const Expr part = sum - a;
    return {sum, (a - (sum - part)) + (b - part)};
}

// Adds x * y to a number that is held in three floats, largest first.
Exprs add_product(const Exprs& total, Expr x, Expr y) {
    const auto [high, carried] = two_sum(total[0], x * y);
    const auto [low, lost] = two_sum(total[1], apply(Op::Fma, {x, y, -(x * y)}));
    const auto [middle, rest] = two_sum(low, carried);
    return {high, middle, total[2] + lost + rest};
}

// CPython keeps extra precision for products of its own floats, and for no others.
Value sum_of_products(Call call) {
    Translator& translator = call.translator;
    const auto vectors = paired_items(call, "Inputs are not the same length");
    Exprs precise;
    for (int i = 0; i < 3; i++) precise.push_back(translator.b.declare_register(Scalar::F64, "total"));
    translator.emit(Tasklet{precise, Exprs(3, number(Scalar::F64, 0))});
    std::optional<bool> is_precise;
    const auto multiply = [&](const Values& x) {
        const auto is_own = [](const Value& v) { return v.is<Number>() && v.as<Number>()->weak; };
        const Value term = binary_operator(translator, "multiply", x[0], x[1]);
        const bool is_float = is_own(x[0]) && is_own(x[1]) && term.as<Number>()->type() == Scalar::F64;
        if (is_precise.value_or(is_float) != is_float) translator.unsupported("math.sumprod of mixed types");
        is_precise = is_float;
        if (is_float)
            translator.emit(Tasklet{
                precise, add_product(precise, to_float(translator, x[0]), to_float(translator, x[1]))});
        return term;
    };
    const Items positions{vectors.first.count, python_number, vectors.first.is_unrolled};
    Value plain =
        fold_items(translator, positions, 0, python_number(0), [&](const Value& sum, const Value& at) {
            const Expr i = at.as<Number>()->value;
            const Values pair{vectors.first.at(i), vectors.second.at(i)};
            return binary_operator(translator, "add", sum, for_each_case(translator, pair, multiply));
        });
    if (is_precise != true) return plain;
    const auto [high, low] = two_sum(precise[1], precise[0]);
    const Expr rounded = translator.let(precise[2] + low + high);
    return conditional(
        translator, lt(0, positions.count) & formulas::is_finite(rounded),
        [&] { return python_number(rounded); }, [&] { return plain; });
}

}  // namespace

Definitions math_sums() {
    return {
        {"math.fsum", "seq", exact_sum},          {"math.hypot", "*coordinates", hypotenuse},
        {"math.dist", "p q", distance},           {"math.prod", "iterable * start?", product_of},
        {"math.sumprod", "p q", sum_of_products},
    };
}

}  // namespace thalweg::python
