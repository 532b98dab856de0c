// np.roots, np.polyfit and their kin, whose coefficients start at the highest power.
#include "array/bins.h"
#include "array/formulas.h"
#include "array/linear_algebra.h"
#include "array/reduce.h"
#include "array/reshape.h"
#include "frontends/python/decompositions.h"
#include "frontends/python/join.h"
#include "frontends/python/linalg.h"
#include "frontends/python/operators.h"

namespace thalweg::python {
namespace {

using Call = const Invocation&;
using formulas::like;

// Each derivative or integral is translated by itself.
constexpr int64_t max_order = 64;

Array on_arrays(Call call, std::string_view ufunc, const Operands& operands) {
    return as_array(call.translator, call.ufunc(ufunc, operands));
}

// `array + 0.0`.
Array floating(Call call, const Array& array) {
    if (is_half(array.type())) call.translator.unsupported(std::string(call.name) + " of float16");
    return as_type(call.translator, array, linalg_type(call.translator, array));
}

Array rest_of(Translator& translator, const Array& vector, Expr skipped) {
    return narrow(vector, 0, skipped, translator.index(vector.size() - skipped));
}

Value roots(Call call) {
    Translator& translator = call.translator;
    const Array given = floating(call, coefficients_of(call, call["p"]));
    const Expr leading = count_until(translator, given, is_nonzero);
    const Expr trailing = count_until(translator, flip(given, 0), is_nonzero);
    const Expr degree = translator.let(given.size() - leading - trailing - 1, "degree");
    const auto of_companion = [&] {
        const Array head = narrow(given, 0, leading, 1);
        const Array tail = narrow(given, 0, leading + 1, degree);
        const Array first_row = on_arrays(call, "divide", {call.ufunc("negative", {tail}), head});
        const Array companion = generate(translator, {degree, degree}, {}, [&](const Exprs& at) {
            return select(eq(at[0], 0), first_row({at[1]}), cast(given.type(), eq(at[0], at[1] + 1)));
        });
        return real_if_possible(
            translator, companion, eigensystem(translator, companion, false),
            [&](const Eigensystem& each) { return with_zeros(translator, each.values, 0, trailing); });
    };
    return conditional(translator, lt(0, degree), of_companion, [&] {
        return call.numpy("zeros", {python_number(select(eq(degree, 0), trailing, 0))});
    });
}

// Whether each root is there as often as its conjugate.
Expr pair_up(Translator& translator, const Array& zeros) {
    const auto surplus = [&](const Exprs& at) {
        const auto is = [&](Expr value) {
            return cast(Scalar::I64, formulas::extended(Op::Eq, {zeros({at[1]}), value}));
        };
        return Exprs{is(zeros({at[0]})) - is(formulas::conjugate(zeros({at[0]})))};
    };
    const Array surpluses = reduce(translator, {zeros.size(), zeros.size()}, row_major(2), {false, true},
                                   {combiner_of(Op::Add, Scalar::I64), {}, surplus})[0];
    return ~holds_anywhere(translator, zeros.shape, [&](const Exprs& at) {
        return ne(surpluses(at), 0) | formulas::is_nan(zeros(at));
    });
}

Value with_roots(Translator& translator, const Array& zeros) {
    const Scalar type = zeros.type();
    Array product = generate(translator, {translator.index(zeros.size() + 1)}, {},
                             [&](const Exprs& at) { return cast(type, eq(at[0], 0)); });
    Builder& b = translator.b;
    b.loop(0, zeros.size(), [&](Expr step) {
        const Expr zero = b.let(zeros({step}));
        const Container terms = b.declare(type, {step + 1});
        b.map(step + 1, [&](Expr k) { b.store(terms({k}), formulas::multiply(product({k}), zero, false)); });
        b.map(step + 1, [&](Expr k) {
            b.store(product({k + 1}), formulas::extended(Op::Sub, {product({k + 1}), terms({k})}));
        });
    });
    if (!is_complex(type)) return product;
    return conditional(
        translator, pair_up(translator, zeros),
        [&] { return copy(translator, product, real_part(type), {0}); }, [&] { return product; });
}

Value from_roots(Call call) {
    Translator& translator = call.translator;
    const Array given = call.array("seq_of_zeros");
    if (given.rank() > 1) {
        const Expr is_square = given.rank() == 2 ? eq(given.shape[0], given.shape[1]) : boolean(false);
        translator.check(is_square & lt(0, given.shape[0]), "ValueError",
                         "input must be 1d or non-empty square 2d array.");
        return for_each_case(translator, {call.numpy("linalg.eigvals", {given})}, [&](const Values& zeros) {
            return with_roots(translator, *zeros[0].as<Array>());
        });
    }
    const Array zeros = floating(call, coefficients_of(call, given));
    return conditional(
        translator, lt(0, zeros.size()), [&] { return with_roots(translator, zeros); },
        [] { return python_number(number(Scalar::F64, 1)); });
}

Value add_or_subtract(Call call) {
    Translator& translator = call.translator;
    const std::array terms{coefficients_of(call, call["a1"]), coefficients_of(call, call["a2"])};
    const Expr length =
        translator.choose(lt(terms[0].size(), terms[1].size()), terms[1].size(), terms[0].size());
    Operands padded;
    for (const Array& each : terms) {
        const Array longer = with_zeros(translator, each, translator.index(length - each.size()), 0);
        padded.emplace_back(narrow(longer, 0, 0, translator.index(length)));
    }
    return call.ufunc(call.name.ends_with("add") ? "add" : "subtract", padded);
}

// Leading zeros are dropped, but one coefficient is always left.
Value multiply(Call call) {
    Translator& translator = call.translator;
    Values factors;
    for (const char* parameter : {"a1", "a2"}) {
        Array factor = coefficients_of(call, call[parameter]);
        if (!translator.assume(lt(0, factor.size())))
            factor = with_zeros(translator, factor, translator.index(max(1 - factor.size(), 0)), 0);
        const Expr leading = min(count_until(translator, factor, is_nonzero), factor.size() - 1);
        factors.emplace_back(rest_of(translator, factor, translator.let(leading)));
    }
    return call.numpy("convolve", factors);
}

Value divide(Call call) {
    Translator& translator = call.translator;
    const Array dividend = floating(call, coefficients_of(call, call["u"]));
    const Array divisor = floating(call, coefficients_of(call, call["v"]));
    translator.check(lt(0, dividend.size()) & lt(0, divisor.size()), "IndexError",
                     "a polynomial has no coefficients");
    const Scalar type = promote(dividend.type(), divisor.type());
    const Expr scale = translator.let(cast(type, formulas::divide(integer(divisor.type(), 1), divisor({0}))));
    const Expr steps = translator.index(dividend.size() - divisor.size() + 1);
    const Array quotient = generate(translator, {translator.index(max(steps, 1))}, {},
                                    [&](const Exprs&) { return integer(type, 0); });
    const Array rest = copy(translator, dividend, type, {0});
    Builder& b = translator.b;
    b.loop(0, steps, [&](Expr step) {
        const Expr share = b.let(formulas::multiply(scale, rest({step}), false));
        b.store(quotient({step}), share);
        b.map(divisor.size(), [&](Expr k) {
            const Expr term = formulas::multiply(share, cast(type, divisor({k})), translator.fused_complex);
            b.store(rest({step + k}), formulas::extended(Op::Sub, {rest({step + k}), term}));
        });
    });
    const Expr negligible = count_until(translator, rest, [](Expr x) {
        const Expr size = formulas::absolute(x, false);
        return ~le(size, like(size, 1e-8));
    });
    return Tuple{{quotient, rest_of(translator, rest, translator.let(min(negligible, rest.size() - 1)))}};
}

Array descending(Translator& translator, Expr count) {
    return generate(translator, {count}, {}, [&](const Exprs& at) { return count - at[0]; });
}

Array vector_for_calculus(Call call) {
    if (call.constant("m", 1) < 0) call.translator.fail("ValueError", "the order must not be negative");
    const Array coefficients = call.array("p");
    if (coefficients.rank() != 1 || call.constant("m", 1) > max_order)
        call.translator.unsupported(std::string(call.name) + " of this order or shape");
    return coefficients;
}

Value differentiate(Call call) {
    Translator& translator = call.translator;
    Array result = vector_for_calculus(call);
    for (int64_t round = call.constant("m", 1); round > 0; round--) {
        const Array head = slice(translator, result, 0, {{}, -1, {}});
        result = on_arrays(call, "multiply", {head, descending(translator, head.size())});
    }
    return result;
}

Value integrate(Call call) {
    Translator& translator = call.translator;
    Array result = vector_for_calculus(call);
    const int64_t order = call.constant("m", 1);
    const Array constants =
        coefficients_of(call, call.has("k") ? call["k"] : python_number(number(Scalar::F64, 0)));
    translator.check(eq(constants.size(), 1) | le(order, constants.size()), "ValueError",
                     "k must be a scalar or a rank-1 array of length 1 or >m.");
    for (int64_t round = 0; round < order; round++) {
        const Array head = on_arrays(call, "divide", {result, descending(translator, result.size())});
        const Array last = narrow(constants, 0, translator.index(min(round, constants.size() - 1)), 1);
        result = concatenate(translator, {head, last}, 0, promote(head.type(), last.type()));
    }
    return result;
}

// The powers of each point from the highest down, times its weight.
Array weighted_powers(Translator& translator, const Array& points, Expr terms,
                      const std::optional<Array>& weights) {
    const Array powers = allocate(translator, points.type(), {points.size(), terms}, column_major(2));
    Builder& b = translator.b;
    b.map(points.size(), [&](Expr i) {
        const Expr power = b.declare_register(points.type(), "power");
        b.store(power, integer(points.type(), 1));
        b.loop(0, terms, [&](Expr k) {
            const Expr value =
                weights ? formulas::multiply(power, cast(points.type(), (*weights)({i})), false) : power;
            b.store(powers({i, terms - 1 - k}), value);
            b.store(power, formulas::multiply(power, points({i}), false));
        });
    });
    return powers;
}

Value covariance_of_fit(Call call, const Array& powers, const Array& scales, const LeastSquares& fit) {
    Translator& translator = call.translator;
    const Array inverse =
        invert(translator, to_array(translator, call.numpy("dot", {swap_last_axes(powers), powers})));
    Array result =
        on_arrays(call, "divide", {inverse, call.ufunc("multiply", {insert_axis(scales, 1), scales})});
    if (fit.solution.rank() == 2) result = insert_axis(result, 2);
    if (call["cov"] == std::string("unscaled")) return result;
    const Expr freedom = powers.shape[0] - powers.shape[1];
    translator.check(lt(0, freedom), "ValueError",
                     "the number of data points must exceed order to scale the covariance matrix");
    return call.ufunc("multiply", {result, call.ufunc("divide", {fit.residuals, Number{freedom, true}})});
}

Value fit_by_singular_values(Call call, const Array& x, Array y, Expr terms) {
    Translator& translator = call.translator;
    std::optional<Array> weights;
    if (call.has("w")) {
        weights = floating(call, call.real_array("w"));
        translator.check(weights->rank() == 1 ? eq(weights->size(), x.size()) : boolean(false), "TypeError",
                         "expected w and y to have the same length");
        y = as_type(translator,
                    on_arrays(call, "multiply", {y, y.rank() == 2 ? insert_axis(*weights, 1) : *weights}),
                    y.type());
    }
    const Array raw =
        weighted_powers(translator, as_type(translator, x, promote(x.type(), Scalar::F64)), terms, weights);
    const Array squares = on_arrays(call, "multiply", {raw, raw});
    const Array scales =
        on_arrays(call, "sqrt", {fold(translator, squares, {true, false}, Op::Add, raw.type())});
    const Array powers = on_arrays(call, "divide", {raw, scales});
    const Scalar real = real_part(x.type());
    const Number cutoff = call.has("rcond") ? call.number("rcond")
                                            : Number{cast(real, x.size()) * number(real, epsilon_of(real))};
    const LeastSquares fit = least_squares(translator, powers, y, cutoff.as(Scalar::F64));
    const Array result =
        on_arrays(call, "divide", {fit.solution, y.rank() == 2 ? insert_axis(scales, 1) : scales});
    if (call.flag("full"))
        return Tuple{{result, fit.residuals, Number{fit.rank}, fit.singular_values, cutoff}};
    // So that CPython gives the RankWarning.
    if (translator.may_fall_back)
        translator.check(eq(cast(Scalar::I64, fit.rank), terms), unrepresentable,
                         "np.polyfit is poorly conditioned");
    return call.flag("cov") ? Tuple{{result, covariance_of_fit(call, powers, scales, fit)}} : Value(result);
}

// Modified Gram-Schmidt on the powers of x and then on y, which is as stable as a QR factorisation and much
// faster. Also tells whether the powers were far from dependent.
std::pair<Array, Expr> fit_by_projections(Call call, const Array& x, const Array& y, int64_t terms) {
    Translator& translator = call.translator;
    const auto dot = [&](const Array& a, const Array& b) {
        return to_number(translator, call.numpy("sum", {call.ufunc("multiply", {a, b})})).value;
    };
    std::vector<Array> columns{
        generate(translator, x.shape, {}, [](const Exprs&) { return number(Scalar::F64, 1); })};
    while (std::ssize(columns) < terms) columns.push_back(on_arrays(call, "multiply", {columns.back(), x}));
    Exprs sizes;
    for (const Array& column : columns) sizes.push_back(dot(column, column));
    columns.push_back(y);
    std::vector<Exprs> shares(terms, Exprs(terms + 1));
    Expr is_sound = boolean(true);
    for (int64_t i = 0; i < terms; i++) {
        const Expr size = dot(columns[i], columns[i]);
        is_sound = is_sound & lt(sizes[i] * number(Scalar::F64, 1e-12), size);
        for (int64_t j = i + 1; j <= terms; j++) {
            shares[i][j] = translator.let(dot(columns[i], columns[j]) / size);
            columns[j] = generate(translator, x.shape, {}, [&](const Exprs& at) {
                return columns[j](at) - shares[i][j] * columns[i](at);
            });
        }
    }
    Tuple coefficients;
    for (int64_t i = terms; i-- > 0;) {
        for (int64_t j = i + 1; j < terms; j++)
            shares[i][terms] = translator.let(shares[i][terms] - shares[i][j] * shares[j][terms]);
        coefficients.items.push_back(python_number(shares[i][terms]));
    }
    return {to_array(translator, coefficients), is_sound & formulas::is_finite(shares[0][terms])};
}

Value fit(Call call) {
    constexpr int64_t most_projections = 9;
    Translator& translator = call.translator;
    const Array x = floating(call, call.array("x"));
    const Array y = floating(call, call.array("y"));
    const Expr terms = translator.index(call.index("deg") + 1);
    translator.check(lt(0, terms), "ValueError", "expected deg >= 0");
    if (x.rank() != 1 || y.rank() < 1 || y.rank() > 2)
        translator.fail("TypeError", "expected a 1D vector for x, and a 1D or 2D array for y");
    translator.check(lt(0, x.size()) & eq(x.size(), y.shape[0]), "TypeError",
                     "expected x and y to have the same length, which is not zero");
    const auto in_general = [&] { return fit_by_singular_values(call, x, y, terms); };
    const bool is_plain =
        call.given.size() == 3 && y.rank() == 1 && x.type() == Scalar::F64 && y.type() == Scalar::F64;
    if (!is_plain || !translator.insist(le(terms, most_projections))) return in_general();
    for (int64_t count = 1; count <= most_projections; count++) {
        if (!translator.insist(eq(terms, count))) continue;
        const auto [result, is_sound] = fit_by_projections(call, x, narrow(y, 0, 0, x.size()), count);
        return conditional(translator, is_sound, [&] { return result; }, in_general);
    }
    return in_general();
}

}  // namespace

Array coefficients_of(Call call, const Value& value) {
    const Array array = to_array(call.translator, value);
    if (array.rank() > 1 || is_half(array.type()))
        call.translator.unsupported(std::string(call.name) + " of float16, or of several axes");
    return array.rank() == 0 ? insert_axis(array, 0) : array;
}

Expr count_until(Translator& translator, const Array& vector, const std::function<Expr(Expr)>& condition) {
    Builder& b = translator.b;
    const Expr count = b.declare_register(Scalar::I64, "count");
    const Name label = translator.names.fresh("search");
    b.store(count, vector.size());
    const Block search = b.collect([&] {
        b.loop(0, vector.size(), [&](Expr i) {
            b.branch(condition(vector({i})), [&] {
                b.store(count, i);
                b.emit(Exit{label});
            });
        });
    });
    b.emit(Sequence{search}, label);
    return translator.let(min(max(count, 0), vector.size()), "count");
}

Expr is_nonzero(Expr x) {
    return cast(Scalar::Bool, x);
}

Array with_zeros(Translator& translator, const Array& vector, Expr before, Expr after) {
    const auto zeros = [&](Expr count) {
        return generate(translator, {count}, {}, [&](const Exprs&) { return integer(vector.type(), 0); });
    };
    return concatenate(translator, {zeros(before), vector, zeros(after)}, 0, vector.type());
}

Definitions numpy_polynomials() {
    return {
        {"numpy.roots", "p", roots},
        {"numpy.poly", "seq_of_zeros", from_roots},
        {"numpy.polyadd numpy.polysub", "a1 a2", add_or_subtract},
        {"numpy.polymul", "a1 a2", multiply},
        {"numpy.polydiv", "u v", divide},
        {"numpy.polyder", "p m?", differentiate},
        {"numpy.polyint", "p m? k?", integrate},
        {"numpy.polyfit", "x y deg rcond? full? w? cov?", fit},
    };
}

}  // namespace thalweg::python
