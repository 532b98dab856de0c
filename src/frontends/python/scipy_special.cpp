// `scipy.special`. Its ufuncs run their own loops, except where a formula, which fuses and vectorises, is as
// good.
#include <algorithm>
#include <map>
#include <numbers>

#include "array/elementwise.h"
#include "array/formulas.h"
#include "array/reduce.h"
#include "array/ufuncs.h"
#include "array/views.h"
#include "frontends/python/foreign.h"
#include "frontends/python/join.h"
#include "frontends/python/math_functions.h"
#include "frontends/python/operators.h"

namespace thalweg::python {
namespace {

using namespace formulas;
using Call = const Invocation&;

constexpr double infinity = __builtin_inf();

Expr logistic(const Exprs& x) {
    return like(x[0], 1) / (like(x[0], 1) + apply(Op::Exp, {-x[0]}));
}

Expr log_logistic(const Exprs& x) {
    const Expr tail = apply(Op::Log1p, {apply(Op::Exp, {-apply(Op::Abs, x)})});
    return select(lt(x[0], like(tail, 0)), x[0] - tail, -tail);
}

// log1p of the larger odds less one is accurate everywhere, once a tiny probability has been scaled up.
Expr log_odds(const Exprs& x) {
    const Expr one = like(x[0], 1);
    const Expr smaller = min(x[0], one - x[0]);
    const Expr is_tiny = lt(apply(Op::Abs, {smaller}), like(one, 0x1p-100));
    const Expr divisor = select(eq(smaller, like(one, 0)), like(one, 0),
                                select(is_tiny, smaller * like(one, 0x1p50), smaller));
    const Expr size = apply(Op::Log1p, {apply(Op::Abs, {x[0] + x[0] - one}) / divisor}) +
                      select(is_tiny, like(one, 50 * std::numbers::ln2), like(one, 0));
    return select(lt(smaller, like(one, 0)), like(one, __builtin_nan("")),
                  apply(Op::CopySign, {size, x[0] - like(one, 0.5)}));
}

template <Op Logarithm>
Expr weighted_logarithm(const Exprs& x) {
    const Expr zero = like(x[0], 0);
    return select(eq(x[0], zero) & ~is_nan(x[1]), zero, x[0] * apply(Logarithm, {x[1]}));
}

Expr entropy(const Exprs& x) {
    const Expr zero = like(x[0], 0);
    return select(lt(x[0], zero), like(zero, -infinity),
                  select(eq(x[0], zero), zero, -x[0] * apply(Op::Log, x)));
}

Expr huber_loss(const Exprs& x) {
    const Expr half = like(x[0], 0.5);
    const Expr size = apply(Op::Abs, {x[1]});
    return select(lt(x[0], like(half, 0)), like(half, infinity),
                  select(le(size, x[0]), half * x[1] * x[1], x[0] * (size - (half * x[0]))));
}

Expr normal_distribution(const Exprs& x) {
    return like(x[0], 0.5) * apply(Op::Erfc, {-x[0] * like(x[0], std::numbers::sqrt2 / 2)});
}

template <Op Operation>
Expr plainly(const Exprs& x) {
    return apply(Operation, x);
}

struct Special {
    enum class Precision : uint8_t {
        Own,
        Double,  // as SciPy computes float32 too
        // Likewise, but in float64 SciPy's own error is over 4 ulp, so only its loop agrees with it.
        Rough,
    };

    const char* name;
    int arity;
    Expr (*formula)(const Exprs&);
    Precision precision;
};

constexpr std::array specials{
    Special{"scipy.special.expit", 1, logistic, Special::Precision::Own},
    Special{"scipy.special.log_expit", 1, log_logistic, Special::Precision::Own},
    Special{"scipy.special.logit", 1, log_odds, Special::Precision::Own},
    Special{"scipy.special.xlogy", 2, weighted_logarithm<Op::Log>, Special::Precision::Own},
    Special{"scipy.special.xlog1py", 2, weighted_logarithm<Op::Log1p>, Special::Precision::Own},
    Special{"scipy.special.log1p", 1, plainly<Op::Log1p>, Special::Precision::Own},
    Special{"scipy.special.entr", 1, entropy, Special::Precision::Own},
    Special{"scipy.special.huber", 2, huber_loss, Special::Precision::Double},
    Special{"scipy.special.erf", 1, plainly<Op::Erf>, Special::Precision::Own},
    Special{"scipy.special.erfc", 1, plainly<Op::Erfc>, Special::Precision::Rough},
    Special{"scipy.special.ndtr", 1, normal_distribution, Special::Precision::Rough},
};

Value as_ufunc(Call call) {
    Arguments arguments{call["arguments"].as<Tuple>()->items, {}};
    for (const auto& [keyword, value] : call.given) {
        if (keyword != "arguments") arguments.keywords.emplace_back(keyword, value);
    }
    return call_foreign_ufunc(call.translator, std::string(call.name), arguments);
}

Operand special(Call call, const std::string& name, const Values& arguments) {
    return to_operand(call.translator,
                      call_foreign_ufunc(call.translator, "scipy.special." + name, {arguments, {}}));
}

Operand whole(int value) {
    return Number{value, true};
}

Value comb_or_perm(Call call) {
    Translator& translator = call.translator;
    const bool is_ordered = call.name.ends_with("perm");
    const bool repeats = call.flag("repetition");
    if (call.flag("exact")) {
        const Expr k = call.index("k");
        const Expr things = call.index("N");
        if (repeats && !translator.insist(le(-max_extent, min(things, k)) & le(max(things, k), max_extent)))
            translator.unsupported("scipy.special.comb with repetition here");
        const Expr n = repeats ? things + k - 1 : things;
        const Expr is_valid = le(0, n) & le(0, k);
        const Expr ways =
            count_choices(translator, select(is_valid, n, 0), select(is_valid, k, 1), is_ordered);
        return python_number(select(boolean(repeats) & eq(k, 0) & le(0, things), 1, ways));
    }
    const Operand n = call.array("N");
    const Operand k = call.array("k");
    const auto both = [&](const Operand& a, const Operand& b) { return call.ufunc("logical_and", {a, b}); };
    const Operand has_things = call.ufunc("greater_equal", {n, whole(0)});
    const Operand is_plain =
        repeats ? call.ufunc("logical_not", {both(has_things, call.ufunc("equal", {k, whole(0)}))})
                : both(has_things,
                       both(call.ufunc("less_equal", {k, n}), call.ufunc("greater_equal", {k, whole(0)})));
    Operand top = n;
    if (repeats) top = call.ufunc("subtract", {call.ufunc("add", {n, k}), whole(1)});
    if (is_ordered) top = call.ufunc("add", {call.ufunc("subtract", {n, k}), whole(1)});
    const Operand ways = special(call, is_ordered ? "poch" : "binom", {top, k});
    if (std::holds_alternative<Number>(ways) && type_of(ways) != Scalar::F64)
        translator.unsupported(std::string(call.name) + " of narrow numbers");
    return map_as(translator, {ways, is_plain}, {type_of(ways), Scalar::Bool},
                  [&](const Exprs& x) { return select(x[1], x[0], like(x[0], repeats ? 1 : 0)); });
}

Value factorial(Call call) {
    Translator& translator = call.translator;
    const Operand n = call.operand("n");
    const auto* array = std::get_if<Array>(&n);
    const bool is_exact = call.flag("exact");
    // Otherwise the result's type depends on the values.
    const bool is_plain = array != nullptr ? !is_exact && translator.insist(lt(0, array->size()))
                          : is_exact       ? is_integer(type_of(n))
                                           : size_of(type_of(n)) == 8;
    if (!is_plain || type_of(n) == Scalar::Bool || is_complex(type_of(n)))
        translator.unsupported("scipy.special.factorial of this type");
    if (is_exact)
        return python_number(select(lt(call.index("n"), 0), 0, whole_factorial(translator, call.index("n"))));
    const Operand value = special(call, "gamma", {call.ufunc("add", {n, whole(1)})});
    const Operand result = map_as(translator, {n, value}, {Scalar::F64, Scalar::F64}, [](const Exprs& x) {
        return select(lt(x[0], like(x[0], 0)), like(x[0], 0), x[1]);
    });
    if (array == nullptr) return result;
    return copy(translator, as_array(translator, result), Scalar::F64, row_major(array->rank()));
}

Operand along(Call call, const char* reduction, const Operand& values) {
    const Arguments arguments{{values, call["axis"]}, {{"keepdims", python_number(boolean(true))}}};
    return to_operand(call.translator, call_builtin(call.translator, Builtin{reduction, {}}, arguments));
}

Value softmax(Call call) {
    const Array x = call.array("x");
    const bool is_logarithm = call.name.ends_with("log_softmax");
    Operand top = along(call, "numpy.max", x);
    if (is_logarithm) {
        top = map_as(call.translator, {top}, {x.type()}, [](const Exprs& v) {
            return is_integer(v[0].scalar())
                       ? v[0]
                       : select(is_finite(cast(promote(v[0].scalar(), Scalar::F32), v[0])), v[0],
                                like(v[0], 0));
        });
    }
    const Operand lowered = call.ufunc("subtract", {x, top});
    const Operand weights = call.ufunc("exp", {lowered});
    const Operand total = along(call, "numpy.sum", weights);
    return is_logarithm ? call.ufunc("subtract", {lowered, call.ufunc("log", {total})})
                        : call.ufunc("divide", {weights, total});
}

// The terms of logsumexp, with their weights if they have any.
struct Terms {
    Array logarithms;
    std::optional<Array> weights;

    Expr weight(const Exprs& at) const { return weights ? (*weights)(at) : number(logarithms.type(), 1); }
    Expr logarithm(const Exprs& at) const {
        return select(eq(weight(at), like(weight(at), 0)), like(weight(at), -infinity), logarithms(at));
    }
};

Terms terms_of(Call call) {
    Translator& translator = call.translator;
    Operands given{call.operand("a")};
    if (call.has("b")) given.push_back(call.operand("b"));
    if (!std::ranges::all_of(given, [](const Operand& x) { return is_weak(x) || kind_of(type_of(x)) > 1; }) &&
        kind_of(common_type(given)) > 1 && common_type(given) != Scalar::F64)
        translator.unsupported("scipy.special.logsumexp of these types");
    const Scalar type = kind_of(common_type(given)) > 1 ? common_type(given) : Scalar::F64;
    if (is_complex(type) || is_half(type))
        translator.unsupported("scipy.special.logsumexp of " + dtype_name(type));
    std::vector<Array> arrays;
    std::vector<Exprs> shapes{{1}};
    for (const Operand& operand : given)
        shapes.push_back(arrays.emplace_back(to_array(translator, operand, type)).shape);
    const Exprs shape = broadcast_shapes(translator, shapes);
    Terms terms{stretch(translator, arrays[0], shape), {}};
    if (arrays.size() > 1) terms.weights = stretch(translator, arrays[1], shape);
    return terms;
}

// The largest terms are kept apart from the others, whose share then goes through log1p. Where that is not
// finite, the plain formula decides.
Value log_sum_exp(Call call) {
    Translator& translator = call.translator;
    const Terms terms = terms_of(call);
    const Array& a = terms.logarithms;
    const Scalar type = a.type();
    Axes axes(a.rank(), !call.has("axis"));
    for (const int axis : call.has("axis") ? call.axes(a.rank()) : std::vector<int>{}) axes[axis] = true;
    // Some releases of SciPy fail there.
    if (std::ranges::count(axes, true) > 1 && translator.decide(eq(a.size(), 0)) == true)
        translator.unsupported("scipy.special.logsumexp over several axes of an empty array");
    const auto total = [&](const Formula& term) {
        return fold(translator, generate(translator, a.shape, a.order, term), axes, Op::Add, type);
    };
    const Array top = reduce(
        translator, a.shape, a.order, axes,
        {combiner_of(Op::Max, type), {}, [&](const Exprs& at) { return Exprs{terms.logarithm(at)}; }})[0];
    const Array tops = stretch(translator, restore_axes(top, axes), a.shape);
    const Expr zero = number(type, 0);
    const auto is_top = [&](const Exprs& at) { return eq(terms.logarithm(at), tops(at)); };
    const Array peak = total([&](const Exprs& at) { return select(is_top(at), terms.weight(at), zero); });
    const Array rest = total([&](const Exprs& at) {
        return select(is_top(at), zero, terms.weight(at) * apply(Op::Exp, {terms.logarithm(at) - tops(at)}));
    });
    const Array plain =
        terms.weights ? total([&](const Exprs& at) { return terms.weight(at) * apply(Op::Exp, {a(at)}); })
                      : map(translator, {top}, plainly<Op::Exp>);
    const bool has_sign = call.flag("return_sign");
    Tuple results;
    for (size_t which = 0; which < (has_sign ? 2 : 1); which++) {
        const Array result = map(translator, {top, peak, rest, plain}, [&](const Exprs& x) {
            const Expr share = select(eq(x[2], zero), zero, x[2] / x[1]);
            const Expr direction = sign(share + like(zero, 1)) * sign(x[1]);
            const Expr size =
                apply(Op::Log1p, {select(lt(share, like(zero, -1)), -share - like(zero, 2), share)}) +
                apply(Op::Log, {apply(Op::Abs, {x[1]})}) + x[0];
            const Expr is_good = is_finite(size) & (boolean(has_sign) | le(zero, direction));
            if (which == 1)
                return select(is_good, direction, select(eq(a.size(), 0), like(zero, -1), sign(x[3])));
            return select(is_good, size, apply(Op::Log, {has_sign ? apply(Op::Abs, {x[3]}) : x[3]}));
        });
        results.items.emplace_back(
            collapse(translator, call.flag("keepdims") ? restore_axes(result, axes) : result));
    }
    return has_sign ? results : results.items[0];
}

}  // namespace

std::optional<Operand> special_formula(Translator& translator, const std::string& name, const InnerLoop& loop,
                                       const Operands& inputs) {
    const auto* const row = std::ranges::find(specials, name, &Special::name);
    const Scalar type = loop.types.back();
    if (row == specials.end() || !is_float(type) || std::ranges::count(loop.types, type) != row->arity + 1 ||
        (row->precision == Special::Precision::Rough && type == Scalar::F64 && !translator.function.fastmath))
        return std::nullopt;
    const Scalar working = row->precision == Special::Precision::Own ? type : Scalar::F64;
    return map_as(translator, inputs, std::vector(inputs.size(), type), [&](Exprs x) {
        for (Expr& each : x) each = cast(working, each);
        return cast(type, row->formula(x));
    });
}

Definitions scipy_special() {
    Definitions table{
        {"scipy.special.comb", "N k * exact? repetition?", comb_or_perm},
        {"scipy.special.perm", "N k exact?", comb_or_perm},
        {"scipy.special.factorial", "n exact?", factorial},
        {"scipy.special.softmax scipy.special.log_softmax", "x axis?", softmax},
        {"scipy.special.logsumexp", "a axis? b? keepdims? return_sign?", log_sum_exp},
        {"scipy.special.softplus", "x",
         [](Call call) { return call.ufunc("logaddexp", {whole(0), call.operand("x")}); }},
    };
    for (const Special& row : specials)
        table.push_back({row.name, "*arguments out? dtype? where?", as_ufunc});
    return table;
}

}  // namespace thalweg::python
