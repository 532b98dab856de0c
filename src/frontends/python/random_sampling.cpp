// Shuffles, samples of populations, and the distributions of vectors.
#include <cmath>

#include "array/bins.h"
#include "array/formulas.h"
#include "array/linear_algebra.h"
#include "array/reshape.h"
#include "frontends/python/decompositions.h"
#include "frontends/python/join.h"
#include "frontends/python/linalg.h"
#include "frontends/python/random.h"

namespace thalweg::python {
namespace {

using Call = const Invocation&;
using formulas::like;

Expr real_number(double value) {
    return number(Scalar::F64, value);
}

// Fisher and Yates's shuffle. Partners are drawn a block ahead, so that the swaps' cache misses overlap.
void shuffle_along(const Stream& stream, const Array& array, int axis) {
    constexpr int64_t block = 256;
    Translator& translator = stream.translator;
    Builder& b = translator.b;
    prepare_write(translator, array);
    const Expr swaps = translator.index(max(array.shape[axis] - 1, 0));
    const Array partners = allocate(translator, Scalar::I64, {block});
    for_each_in_order(translator, {translator.index((swaps + block - 1) / block)}, [&](const Exprs& outer) {
        const Expr top = swaps - outer[0] * block;
        const Expr count = translator.let(min(top, block), "count");
        for_each_in_order(translator, {count}, [&](const Exprs& at) {
            b.store(partners(at), stream.call("random_interval", {top - at[0]}, Scalar::I64));
        });
        b.loop(0, count, [&](Expr k) {
            const Array own = pick(array, axis, top - k);
            const Array other = pick(array, axis, b.let(partners({k})));
            b.maps(
                own.shape,
                [&](const Exprs& at) { b.emit(Tasklet{{own(at), other(at)}, {other(at), own(at)}}); },
                own.order);
        });
    });
}

Array permutation_of(const Stream& stream, Expr count, Scalar type = Scalar::I64) {
    const Array positions =
        generate(stream.translator, {count}, {}, [&](const Exprs& at) { return cast(type, at[0]); });
    shuffle_along(stream, positions, 0);
    return positions;
}

Value shuffle(Call call) {
    Translator& translator = call.translator;
    const auto* array = call["x"].as<Array>();
    if (array == nullptr || array->rank() == 0) translator.unsupported("shuffling " + describe(call["x"]));
    prepare_write(translator, *array);
    const int axis = call.axis(array->rank());
    const Expr has_elements = array->rank() == 1 ? boolean(true) : lt(0, array->size());
    return conditional(
        translator, has_elements,
        [&] {
            shuffle_along(Stream(call), *array, axis);
            return None{};
        },
        [] { return None{}; });
}

Value permutation(Call call) {
    Translator& translator = call.translator;
    const Stream stream(call);
    if (const auto* count = call["x"].as<Number>()) {
        if (!is_integer(count->type()) || count->type() == Scalar::U64)
            translator.unsupported("a permutation of a number of type " + dtype_name(count->type()));
        return permutation_of(stream, to_shape(translator, python_number(max(count->as(Scalar::I64), 0)))[0]);
    }
    const Array array = call.array("x");
    if (array.rank() == 0) translator.unsupported("a permutation of an array with no axes");
    const int axis = call.axis(array.rank());
    if (array.rank() == 1) {
        Array result = copy(translator, array);
        shuffle_along(stream, result, 0);
        return result;
    }
    Indices indices(axis, Slice{});
    indices.emplace_back(permutation_of(stream, array.shape[axis]));
    return subscript(translator, array, indices);
}

// Each line along the axis by itself.
Value permute_slices(Call call) {
    Translator& translator = call.translator;
    const Stream stream(call);
    const Array source = call.array("x");
    if (source.rank() == 0) translator.unsupported("permuting an array with no axes");
    Array result = copy(translator, source, source.type(), order_like(source));
    if (!call.has("axis")) {
        shuffle_along(stream, ravel(translator, transpose(result, result.order)), 0);
        if (result.order != row_major(result.rank()) && result.order != column_major(result.rank()))
            translator.unsupported("permuting an array whose axes are in this order");
        return result;
    }
    const int axis = call.axis(source.rank());
    Exprs others = result.shape;
    others.erase(others.begin() + axis);
    for_each_in_order(translator, others, [&](const Exprs& at) {
        Array line = result;
        for (int i = 0; i < std::ssize(at); i++) line = pick(line, i < axis ? 0 : 1, at[i]);
        // NumPy draws a partner for the first element too, but that takes no bits.
        shuffle_along(stream, line, 0);
    });
    return result;
}

// Kahan's.
Expr compensated_sum(Translator& translator, const Array& vector) {
    Builder& b = translator.b;
    const Expr sum = b.declare_register(Scalar::F64, "sum");
    const Expr lost = b.declare_register(Scalar::F64, "lost");
    b.emit(Tasklet{{sum, lost}, {real_number(0), real_number(0)}});
    b.loop(0, vector.size(), [&](Expr i) {
        const Expr term = vector({i}) - lost;
        b.emit(Tasklet{{sum, lost}, {sum + term, sum + term - sum - term}});
    });
    return translator.let(sum);
}

// A new vector of f64.
Array real_vector(Call call, std::string_view parameter) {
    const Array given = call.array(parameter);
    if (given.rank() != 1 || is_complex(given.type()))
        call.translator.unsupported(std::string(call.name) + " with anything but a real vector for '" +
                                    std::string(parameter) + "'");
    return copy(call.translator, given, Scalar::F64, {0});
}

Array probabilities_of(Call call, Expr population) {
    Translator& translator = call.translator;
    const Array weights = real_vector(call, "p");
    const Scalar given = call["p"].is<Array>() ? call["p"].as<Array>()->type() : Scalar::F64;
    const double tolerance = is_half(given) ? 0x1p-5 : given == Scalar::F32 ? std::sqrt(0x1p-23F) : 0x1p-26;
    translator.check(eq(weights.size(), population), "ValueError", "a and p must have same size");
    translator.check(~any_element(translator, weights, [](Expr x) { return ~le(like(x, 0), x); }),
                     "ValueError", "Probabilities are not non-negative");
    const Expr excess = apply(Op::Abs, {compensated_sum(translator, weights) - real_number(1)});
    translator.check(le(excess, real_number(tolerance)), "ValueError", "Probabilities do not sum to 1");
    return weights;
}

Array weighted_positions(Call call, const Array& weights, const Exprs& shape) {
    Translator& translator = call.translator;
    const Array totals = to_array(translator, call.numpy("cumsum", {weights}));
    const Number whole{translator.let(totals({totals.size() - 1}))};
    const Array shares = std::get<Array>(call.ufunc("divide", {totals, whole}));
    return search_sorted(translator, shares, uniform_numbers(Stream(call), shape), true);
}

Array distinct_positions(Call call, Expr population, const std::optional<Array>& weights,
                         const Exprs& shape) {
    Translator& translator = call.translator;
    const Stream stream(call);
    const Expr count = translator.index(product(shape));
    translator.check(le(count, population), "ValueError",
                     "Cannot take a larger sample than population when replace is False");
    if (!weights && stream.is_legacy())
        return copy(translator,
                    reshape(translator, narrow(permutation_of(stream, population), 0, 0, count), shape));
    const Array sample = allocate(translator, Scalar::I64, shape);
    std::vector<Stream::Argument> arguments{Pointer{sample, true}, count, population};
    if (weights) {
        translator.check(le(count, to_index(translator, call.numpy("count_nonzero", {*weights}))),
                         "ValueError", "Fewer non-zero entries in p than size");
        arguments.emplace_back(Pointer{*weights});
    } else {
        arguments.insert(arguments.end(),
                         {boolean(call.flag("shuffle", true)), stream.address_of("random_bounded_uint64")});
    }
    translator.check(
        stream.call(weights ? "thalweg_sample_by_weight" : "thalweg_sample_evenly", arguments, Scalar::Bool),
        "MemoryError", "no room for the sample");
    return sample;
}

Value choice(Call call) {
    Translator& translator = call.translator;
    const Stream stream(call);
    const bool is_count = call["a"].is<Number>();
    const Array source = is_count ? Array{} : call.array("a");
    if (!is_count && source.rank() == 0) translator.unsupported("a choice from an array with no axes");
    if (stream.is_legacy() && source.rank() > 1) translator.fail("ValueError", "a must be 1-dimensional");
    const int64_t given_axis = is_count ? 0 : call.constant("axis");
    if (!is_count && (given_axis < -source.rank() || given_axis >= source.rank()))
        translator.fail("IndexError", "tuple index out of range");
    const int axis = is_count ? 0 : call.axis(source.rank());
    const Expr population = is_count ? call.index("a") : source.shape[axis];
    const Exprs shape = call.has("size") ? to_shape(translator, call["size"]) : Exprs{};
    if (call.has("size") && shape.empty()) translator.unsupported("a choice of size ()");
    translator.check(lt(0, population) | eq(product(shape), 0), "ValueError",
                     "a cannot be empty unless no samples are taken");
    const auto weights = call.has("p") ? std::optional(probabilities_of(call, population)) : std::nullopt;
    const Array positions = !call.flag("replace", true) ? distinct_positions(call, population, weights, shape)
                            : weights                   ? weighted_positions(call, *weights, shape)
                                                        : integers_below(stream, population, shape);
    if (is_count) return shape.empty() ? python_number(translator.let(positions({}))) : positions;
    if (stream.is_legacy() && shape.empty())
        return Number{translator.let(source({translator.let(positions({}))}))};
    Exprs extents = source.shape;
    extents.insert(extents.erase(extents.begin() + axis), shape.begin(), shape.end());
    return collapse(translator, generate(translator, extents, {}, [&](Exprs at) {
                        const auto first = at.begin() + axis;
                        const Expr position = positions({first, first + std::ssize(shape)});
                        at.insert(at.erase(first, first + std::ssize(shape)), position);
                        return source(at);
                    }));
}

// Zeros, with a vector of this length for each draw. `draw` fills one.
Array draw_vectors(Call call, Scalar type, Expr length, const std::function<void(const Array&)>& draw) {
    Translator& translator = call.translator;
    const Exprs draws = call.has("size") ? to_shape(translator, call["size"]) : Exprs{};
    Exprs shape = draws;
    shape.push_back(length);
    const Array result = generate(translator, shape, {}, [&](const Exprs&) { return integer(type, 0); });
    for_each_in_order(translator, draws, [&](const Exprs& at) {
        Array vector = result;
        for (const Expr index : at) vector = pick(vector, 0, index);
        draw(vector);
    });
    return result;
}

Value multinomial(Call call) {
    Translator& translator = call.translator;
    const Stream stream(call);
    const Expr trials = call.index("n");
    const Array chances = real_vector(call, "pvals");
    if (!call["n"].is<Number>() || (stream.is_legacy() && !translator.insist(lt(0, chances.size()))))
        translator.unsupported("multinomial with an array for 'n', or with no outcomes");
    const auto is_no_chance = [](Expr x) { return ~(le(like(x, 0), x) & le(x, like(x, 1))); };
    translator.check(lt(0, chances.size()) & ~any_element(translator, chances, is_no_chance), "ValueError",
                     "pvals is empty, or not in [0, 1]");
    const Expr total =
        compensated_sum(translator, narrow(chances, 0, 0, translator.index(chances.size() - 1)));
    translator.check(le(total, real_number(1 + 1e-12)), "ValueError", "sum(pvals[:-1]) > 1.0");
    translator.check(le(0, trials), "ValueError", "n < 0");
    // Before 2.5, RandomState shared Generator's function.
    const bool is_own = stream.is_legacy() && numpy_is_at_least(translator, 2, 5);
    const Pointer memory = stream.binomial_memory();
    return draw_vectors(call, Scalar::I64, chances.size(), [&](const Array& counts) {
        stream.call(is_own ? "thalweg_legacy_multinomial" : "random_multinomial",
                    {trials, Pointer{counts, true}, Pointer{chances}, chances.size(), memory});
    });
}

Array dirichlet_by_gammas(Call call, const Array& alpha) {
    Translator& translator = call.translator;
    Builder& b = translator.b;
    return draw_vectors(call, Scalar::F64, alpha.size(), [&](const Array& shares) {
        const Expr sum = b.declare_register(Scalar::F64, "sum");
        b.store(sum, real_number(0));
        for_each_in_order(translator, shares.shape, [&](const Exprs& at) {
            const Expr gamma = Stream(call).draw("standard_gamma", {translator.let(alpha(at))}, Scalar::F64);
            b.emit(Tasklet{{shares(at), sum}, {gamma, sum + gamma}});
        });
        const Expr scale = b.let(real_number(1) / sum);
        b.map(shares.size(), [&](Expr i) { b.store(shares({i}), shares({i}) * scale); });
    });
}

// Breaks a stick, since the gammas of small parameters could all be zero.
Array dirichlet_by_betas(Call call, const Array& alpha) {
    Translator& translator = call.translator;
    Builder& b = translator.b;
    const Array tails = flip(to_array(translator, call.numpy("cumsum", {flip(alpha, 0)})), 0);
    const Expr last = translator.index(alpha.size() - 1);
    return draw_vectors(call, Scalar::F64, alpha.size(), [&](const Array& shares) {
        const Expr rest = b.declare_register(Scalar::F64, "rest");
        b.store(rest, cast(Scalar::F64, is_nonzero(tails({0}))));
        for_each_in_order(translator, {last}, [&](const Exprs& at) {
            const auto cut = [&] {
                const Expr share = Stream(call).draw(
                    "beta", {translator.let(alpha(at)), translator.let(tails({at[0] + 1}))}, Scalar::F64);
                b.emit(Tasklet{{shares(at), rest}, {rest * share, rest * (real_number(1) - share)}});
            };
            b.branch(is_nonzero(tails(at)), [&] { b.append(translator.collect(cut).block); });
        });
        b.store(shares({last}), rest);
    });
}

Value dirichlet(Call call) {
    Translator& translator = call.translator;
    const bool is_legacy = Stream(call).is_legacy();
    const Array alpha = real_vector(call, "alpha");
    const auto is_invalid = [&](Expr x) { return is_legacy ? le(x, like(x, 0)) : lt(x, like(x, 0)); };
    translator.check(~any_element(translator, alpha, is_invalid), "ValueError",
                     is_legacy ? "alpha <= 0" : "alpha < 0");
    if (is_legacy) return dirichlet_by_gammas(call, alpha);
    const Expr are_small =
        lt(0, alpha.size()) & ~any_element(translator, alpha, [](Expr x) { return ~lt(x, like(x, 0.1)); });
    return conditional(
        translator, are_small, [&] { return dirichlet_by_betas(call, alpha); },
        [&] { return dirichlet_by_gammas(call, alpha); });
}

// The matrix whose product with its transpose is the covariance, as NumPy finds it.
Array covariance_factor(Call call, const Array& covariance) {
    Translator& translator = call.translator;
    const std::string method = option(call, "method", "svd");
    const std::string checking = option(call, "check_valid", "warn");
    if ((method != "svd" && method != "eigh" && method != "cholesky") ||
        (checking != "warn" && checking != "ignore"))
        translator.unsupported("multivariate_normal with this 'method' or 'check_valid'");
    if (method == "cholesky") return cholesky(translator, covariance, false);
    const auto scaled = [&](const Array& vectors, const Array& values) {
        return std::get<Array>(
            call.ufunc("multiply", {vectors, call.ufunc("sqrt", {call.ufunc("absolute", {values})})}));
    };
    if (method == "eigh") {
        const Eigensystem system = hermitian_eigensystem(translator, covariance, false, true);
        return scaled(*system.vectors, system.values);
    }
    const SingularSystem system = singular_system(translator, covariance, true);
    return scaled(Stream(call).is_legacy() ? swap_last_axes(system.right) : system.left, system.values);
}

Value multivariate_normal(Call call) {
    Translator& translator = call.translator;
    const Array mean = real_vector(call, "mean");
    const Array covariance = as_type(translator, call.real_array("cov"), Scalar::F64);
    translator.check(covariance.rank() == 2
                         ? eq(covariance.shape[0], mean.size()) & eq(covariance.shape[1], mean.size())
                         : boolean(false),
                     "ValueError", "cov must be 2 dimensional and square, and as long as mean");
    Exprs shape = call.has("size") ? to_shape(translator, call["size"]) : Exprs{};
    const Expr count = translator.index(product(shape));
    translator.check(lt(0, mean.size()), "ValueError", "mean is empty");
    const Array deviates = normal_numbers(Stream(call), {count, mean.size()});
    const Array mixed = to_array(
        translator, call.numpy("dot", {deviates, swap_last_axes(covariance_factor(call, covariance))}));
    shape.push_back(mean.size());
    return reshape(translator, std::get<Array>(call.ufunc("add", {mixed, mean})), shape);
}

}  // namespace

Definitions random_sampling() {
    return {
        of_generator("shuffle", "x axis?", shuffle),
        of_random_state("shuffle", "x", shuffle),
        of_generator("permutation", "x axis?", permutation),
        of_random_state("permutation", "x", permutation),
        of_generator("permuted", "x * axis?", permute_slices),
        of_generator("choice", "a size? replace? p? axis? shuffle?", choice),
        of_random_state("choice", "a size? replace? p?", choice),
        of_generator("multinomial", "n pvals size?", multinomial),
        of_random_state("multinomial", "n pvals size?", multinomial),
        of_generator("dirichlet", "alpha size?", dirichlet),
        of_random_state("dirichlet", "alpha size?", dirichlet),
        of_generator("multivariate_normal", "mean cov size? check_valid? tol? * method?",
                     multivariate_normal),
        of_random_state("multivariate_normal", "mean cov size? check_valid? tol?", multivariate_normal),
    };
}

}  // namespace thalweg::python
