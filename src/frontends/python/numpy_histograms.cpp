// NumPy's histograms.
#include <cmath>
#include <numbers>

#include "array/bins.h"
#include "array/formulas.h"
#include "array/ranges.h"
#include "array/reshape.h"
#include "frontends/python/join.h"
#include "frontends/python/operators.h"
#include "frontends/python/shared_arguments.h"
#include "frontends/python/subscripts.h"

namespace thalweg::python {
namespace {

using Call = const Invocation&;
using formulas::like;

Ends ends_of(Call call, const Value& range) {
    if (range.is<None>()) return std::nullopt;
    std::vector<Number> ends;
    for (const Value& end : unpack(call.translator, range, 2)) {
        const Scalar type = ends.emplace_back(to_number(call.translator, end)).type();
        if (!is_integer(type) && type != Scalar::F32 && type != Scalar::F64)
            call.translator.unsupported(std::string(call.name) + " with a range of " + dtype_name(type));
    }
    return std::pair(ends[0], ends[1]);
}

// The width of a bin by a named rule, for a sample that is not empty. It has the type that NumPy's has.
class WidthRules {
public:
    WidthRules(Call call, Array sample)
        : call_(call),
          sample_(std::move(sample)),
          n_(call.translator.let(cast(Scalar::F64, sample_.size()))) {
        const auto [low, high] = extremes(call.translator, sample_);
        span_ = is_float(sample_.type())
                    ? high - low
                    : cast(Scalar::F64, cast(Scalar::U64, high) - cast(Scalar::U64, low));
    }

    Expr chosen() const {
        switch (choice_of(call_, "bins", {"sqrt", "sturges", "rice", "scott", "doane", "fd", "auto"})) {
            case 0: return square_root();
            case 1: return sturges();
            case 2: return span_ / cast(span_.scalar(), like(n_, 2) * power(n_, 1.0 / 3));
            case 3: return scott();
            case 4: return doane();
            case 5: return freedman_diaconis();
            default: return min(max(freedman_diaconis(), square_root() / like(n_, 2)), sturges());
        }
    }

private:
    static Expr power(Expr x, double exponent) { return apply(Op::Pow, {x, like(x, exponent)}); }
    Expr statistic(const char* name, const Value& of) const {
        return to_number(call_.translator, call_.numpy(name, {of})).value;
    }

    Expr square_root() const { return cast(Scalar::F64, span_) / apply(Op::Sqrt, {n_}); }
    Expr sturges() const { return cast(Scalar::F64, span_) / (apply(Op::Log2, {n_}) + like(n_, 1)); }

    Expr scott() const {
        const Expr deviation = statistic("std", sample_);
        return cast(deviation.scalar(), power(like(n_, 24 * std::sqrt(std::numbers::pi)) / n_, 1.0 / 3)) *
               deviation;
    }

    Expr doane() const {
        const Expr deviation = statistic("std", sample_);
        const Expr centre = statistic("mean", sample_);
        const Expr skew = statistic("mean", map(call_.translator, {sample_}, [&](const Exprs& x) {
                                        const Expr score = (cast(centre.scalar(), x[0]) - centre) / deviation;
                                        return score * score * score;
                                    }));
        const Expr one = like(n_, 1);
        const Expr error =
            apply(Op::Sqrt, {like(n_, 6) * (n_ - like(n_, 2)) / ((n_ + one) * (n_ + like(n_, 3)))});
        const Expr extra = apply(Op::Log2, {one + cast(Scalar::F64, apply(Op::Abs, {skew})) / error});
        return select(lt(like(n_, 2), n_) & lt(like(deviation, 0), deviation),
                      cast(Scalar::F64, span_) / (one + apply(Op::Log2, {n_}) + extra), like(n_, 0));
    }

    Expr freedman_diaconis() const {
        const Array quartiles =
            to_array(call_.translator, call_.numpy("percentile", {sample_, tuple_of({75, 25})}));
        return like(n_, 2) * call_.translator.let(quartiles({0}) - quartiles({1})) * power(n_, -1.0 / 3);
    }

    Call call_;
    Array sample_;
    Expr n_;
    Expr span_;
};

Expr estimate_bins(Call call, const Array& values, const Ends& range) {
    Translator& translator = call.translator;
    if (call.has("weights"))
        translator.fail("TypeError",
                        "Automated estimation of the number of bins is not supported for weighted data");
    const Spacing spacing = spacing_of(translator, values, 1, range);
    Array sample = values;
    if (range) {
        const Operand is_inside =
            call.ufunc("bitwise_and", {call.ufunc("greater_equal", {values, spacing.low}),
                                       call.ufunc("less_equal", {values, spacing.high})});
        sample = subscript(translator, values, {std::get<Array>(is_inside)});
    }
    const auto estimate = [&] {
        const Expr width = translator.let(WidthRules(call, sample).chosen(), "width");
        const Expr least = like(width, is_integer(values.type()) ? 1 : 0);
        const Operand count = call.ufunc("divide", {Number{spacing.width}, Number{max(width, least)}});
        const Expr whole = apply(Op::Ceil, {std::get<Number>(count).as(Scalar::F64)});
        return python_number(
            to_python_int(translator, Number{select(cast(Scalar::Bool, width), whole, like(whole, 1))}));
    };
    const Expr has_values = translator.choose(lt(0, sample.size()), boolean(true), boolean(false));
    return to_index(translator,
                    conditional(translator, has_values, estimate, [] { return python_number(1); }));
}

Histogram histogram_of(Call call) {
    Translator& translator = call.translator;
    const auto with_axis = [](const Array& array) {
        return array.rank() == 0 ? insert_axis(array, 0) : array;
    };
    Array values = call.real_array("a");
    if (values.type() == Scalar::Bool) values = to_array(translator, values, Scalar::U8);
    std::optional<Array> weights;
    if (call.has("weights")) {
        translator.check(have_one_shape(values, weights.emplace(call.array("weights"))), "ValueError",
                         "weights should have the same shape as a.");
        weights = with_axis(*weights);
    }
    values = with_axis(values);
    const bool is_named = call["bins"].is<std::string>();
    if (is_named || !call.given.contains("bins") || call["bins"].is<Number>()) {
        const Ends range = ends_of(call, call["range"]);
        const Expr count = is_named ? estimate_bins(call, values, range) : call.index("bins", 10);
        return histogram(translator, values, weights, count, range);
    }
    const Array edges = call.real_array("bins");
    if (edges.rank() == 0 || edges.type() == Scalar::Bool)
        translator.unsupported("np.histogram with these bins");
    if (edges.rank() > 1) translator.fail("ValueError", "`bins` must be 1d, when an array");
    return histogram(translator, values, weights, edges);
}

Value make_histogram(Call call) {
    const auto [totals, edges] = histogram_of(call);
    if (!call.flag("density")) return Tuple{{totals, edges}};
    const Array widths = to_array(call.translator, call.numpy("diff", {edges}), Scalar::F64);
    const Operand total = to_operand(call.translator, call.numpy("sum", {totals}));
    return Tuple{{call.ufunc("divide", {call.ufunc("divide", {totals, widths}), total}), edges}};
}

Value count_values(Call call) {
    Translator& translator = call.translator;
    const Array given = call.array("x");
    if (kind_of(given.type()) > 1 || given.type() == Scalar::U64)
        translator.unsupported("np.bincount of " + dtype_name(given.type()));
    if (given.rank() != 1) translator.fail("ValueError", "np.bincount takes an array with one axis");
    const Expr least = to_shape(translator, python_number(call.index("minlength", 0)))[0];
    const Array narrow = given.type() == Scalar::Bool ? to_array(translator, given, Scalar::U8) : given;
    const auto [low, high] = extremes(translator, narrow);
    translator.check(le(formulas::like(low, 0), low), "ValueError",
                     "'list' argument must have no negative elements");
    const Expr highest = translator.let(select(lt(0, given.size()), cast(Scalar::I64, high), -1), "highest");
    translator.check(lt(highest, max_extent), "MemoryError", "Unable to allocate a count for {}", {highest});
    const Expr count = translator.let(max(highest + 1, least), "count");
    const Array positions = to_array(translator, narrow, Scalar::I64);
    const auto counts = [&] {
        return sum_by_position(translator, positions, count, Scalar::I64,
                               [](const Exprs&) { return Expr(1); });
    };
    if (!call.has("weights")) return counts();
    const Array weights = call.real_array("weights");
    const auto totals = [&] {
        translator.check(have_one_shape(given, weights), "ValueError",
                         "The weights and list don't have the same length.");
        return sum_by_position(translator, positions, count, Scalar::F64, std::cref(weights));
    };
    // With no values NumPy ignores the weights, and its result is of integers.
    const Expr has_values = translator.choose(lt(0, given.size()), boolean(true), boolean(false));
    return conditional(translator, has_values, totals, counts);
}

Array edges_along(Call call, const Array& values, const Value& bins, const Value& range) {
    Translator& translator = call.translator;
    if (bins.is<Number>()) {
        const Expr count = to_index(translator, bins);
        translator.check(lt(0, count), "ValueError", "`bins` must be positive, when an integer");
        translator.check(lt(count, max_extent), "MemoryError", "Unable to allocate {} bins", {count});
        // With no values the edges would be f64.
        if (range.is<None>() && values.type() == Scalar::F32 && !translator.insist(lt(0, values.size())))
            translator.unsupported(std::string(call.name) + " of float32 that may be empty");
        const Spacing spacing = spacing_of(translator, values, count, ends_of(call, range));
        return linspace(translator, spacing.low, spacing.high, translator.index(count + 1), true, {});
    }
    const Array edges = to_array(translator, bins);
    if (edges.rank() != 1 ||
        (!is_integer(edges.type()) && edges.type() != Scalar::F32 && edges.type() != Scalar::F64) ||
        !translator.insist(lt(1, edges.shape[0])))
        translator.unsupported(std::string(call.name) + " with these bins");
    const auto falls = [&](const Exprs& at) { return lt(edges({at[0] + 1}), edges(at)); };
    translator.check(~holds_anywhere(translator, {edges.shape[0] - 1}, falls), "ValueError",
                     "`bins` must be monotonically increasing");
    return edges;
}

// Each value's bin, or a negative number if it has none. The last edge belongs to the bin before it.
Array bins_along(Translator& translator, const Array& values, const Array& edges) {
    const Scalar type = promote(values.type(), edges.type());
    const Array sample = to_array(translator, values, type);
    const Array bounds = to_array(translator, edges, type);
    const Expr count = edges.shape[0] - 1;
    const Expr last = translator.let(bounds({count}));
    return map(translator, {search_sorted(translator, bounds, sample, true), sample}, [&](const Exprs& x) {
        return select(eq(x[1], last), count, select(lt(count, x[0]), 0, x[0])) - 1;
    });
}

Array joint_counts(Call call, const std::vector<Array>& columns, const std::vector<Array>& edges) {
    Translator& translator = call.translator;
    std::vector<Array> places;
    Exprs shape;
    Expr room = literal(1).value;
    for (size_t axis = 0; axis < columns.size(); axis++) {
        places.push_back(bins_along(translator, columns[axis], edges[axis]));
        room = room * cast(Scalar::F64, shape.emplace_back(translator.index(edges[axis].shape[0] - 1)));
    }
    translator.check(lt(room, literal(max_extent).value), "MemoryError", "Unable to allocate the histogram");
    const Expr size = translator.let(product(shape), "size");
    const Exprs strides = dense_strides(shape);
    const auto position_of = [&](const Exprs& bins) {
        Expr position = 0;
        for (size_t axis = 0; axis < bins.size(); axis++) position = position + bins[axis] * strides[axis];
        return position;
    };
    // Outliers go to one more bin at the end.
    const Array positions = map(translator, places, [&](const Exprs& bins) {
        Expr lowest = 0;
        for (const Expr bin : bins) lowest = min(lowest, bin);
        return select(lt(lowest, 0), size, position_of(bins));
    });
    Formula weight = [](const Exprs&) { return Expr(1); };
    if (call.has("weights")) {
        const Array weights = call.real_array("weights");
        translator.check(have_one_shape(weights, positions), "ValueError",
                         "The weights and list don't have the same length.");
        weight = weights;
    }
    const Array sums = sum_by_position(translator, positions, translator.index(size + 1),
                                       call.has("weights") ? Scalar::F64 : Scalar::I64, weight);
    // NumPy's result is a view, which leaves out bins for outliers all around.
    Exprs outer = shape;
    for (Expr& extent : outer) extent = translator.index(extent + 2);
    Array counts = allocate(translator, Scalar::F64, outer);
    for (int axis = 0; axis < counts.rank(); axis++) counts = narrow(counts, axis, 1, shape[axis]);
    assign(translator, counts,
           generate(translator, shape, {}, [&](const Exprs& at) { return sums({position_of(at)}); }));
    return counts;
}

// The counts, and then the edges of each axis.
Values joint_histogram(Call call, const Array& sample, const Value& bins) {
    Translator& translator = call.translator;
    if (sample.rank() != 2 || sample.type() == Scalar::Bool || is_half(sample.type()) ||
        is_complex(sample.type()))
        translator.unsupported(std::string(call.name) + " of this shape or dtype");
    const int64_t rank = translator.constant_of(sample.shape[1], "a number of variables");
    if (rank < 1 || rank > 16) translator.unsupported(std::string(call.name) + " of this many variables");
    const Values each = bins.is<Number>() ? Values(rank, bins) : unpack(translator, bins, rank);
    const Values ranges = call.has("range") ? unpack(translator, call["range"], rank) : Values(rank);
    std::vector<Array> columns;
    std::vector<Array> edges;
    for (int64_t axis = 0; axis < rank; axis++)
        edges.push_back(
            edges_along(call, columns.emplace_back(pick(sample, 1, axis)), each[axis], ranges[axis]));
    Operand counts = joint_counts(call, columns, edges);
    if (call.flag("density")) {
        const Operand total = to_operand(translator, call.numpy("sum", {counts}));
        for (int64_t axis = 0; axis < rank; axis++) {
            Array widths = to_array(translator, call.numpy("diff", {edges[axis]}));
            while (widths.rank() < rank - axis) widths = insert_axis(widths, 1);
            counts = call.ufunc("divide", {counts, widths});
        }
        counts = call.ufunc("divide", {counts, total});
    }
    Values results(edges.begin(), edges.end());
    results.insert(results.begin(), counts);
    return results;
}

Value bins_of(Call call) {
    return call.given.contains("bins") ? call["bins"] : python_number(10);
}

Value histogram_of_pairs(Call call) {
    Translator& translator = call.translator;
    Value bins = bins_of(call);
    if (!bins.is<Number>() &&
        translator.constant_of(le(items_of(translator, bins).count, 2), "a number of bins") == 0)
        bins = Tuple{{bins, bins}};
    const Array rows = to_array(translator, Tuple{{call["x"], call["y"]}});
    return Tuple{joint_histogram(call, transpose(rows, column_major(rows.rank())), bins)};
}

// An array has a row for each point, but a sequence one for each variable.
Value histogram_of_points(Call call) {
    Array sample = call.array("sample");
    if (sample.rank() == 1) {
        sample = insert_axis(sample, 1);
    } else if (!call["sample"].is<Array>()) {
        sample = transpose(sample, column_major(sample.rank()));
    }
    const Values results = joint_histogram(call, sample, bins_of(call));
    return Tuple{{results[0], Tuple{{results.begin() + 1, results.end()}, true}}};
}

}  // namespace

Definitions numpy_histograms() {
    return {
        {"numpy.histogram", "a bins? range? density? weights?", make_histogram},
        {"numpy.histogram_bin_edges", "a bins? range? weights?",
         [](Call call) { return histogram_of(call).edges; }},
        {"numpy.histogram2d", "x y bins? range? density? weights?", histogram_of_pairs},
        {"numpy.histogramdd", "sample bins? range? density? weights?", histogram_of_points},
        {"numpy.bincount", "x weights? minlength?", count_values},
    };
}

}  // namespace thalweg::python
