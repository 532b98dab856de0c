#include "array/bins.h"

#include "array/formulas.h"
#include "array/ranges.h"
#include "array/reduce.h"
#include "array/ufuncs.h"
#include "array/views.h"
#include "library/nodes.h"

namespace thalweg::array {
namespace {

using formulas::like;

Expr sorts_before(Expr a, Expr b) {
    return formulas::extended(Op::Lt, {a, b}) | (formulas::is_nan(b) & ~formulas::is_nan(a));
}

// Emits the search for a value, and gives its place.
using Search = std::function<Expr(Expr)>;

// The answer is found a bit at a time, so every value takes the same steps and none branches.
Search search_between(Builder& b, const Array& sorted, Expr low, Expr high, bool after_equals) {
    const Expr counted = b.declare_register(Scalar::I64, "bits");
    b.store(counted, 0);
    b.emit(While{lt(0, apply(Op::Shr, {high - low, counted})),
                 b.collect([&] { b.store(counted, counted + 1); })});
    const Expr bits = b.let(counted, "bits");
    return [&b, sorted, low, high, bits, after_equals](Expr sought) {
        const Expr value = b.let(sought);
        const Expr found = b.declare_register(Scalar::I64, "found");
        b.store(found, low);
        b.loop(0, bits, [&](Expr bit) {
            const Expr next = b.let(min(found + apply(Op::Shl, {1, bits - 1 - bit}), high), "next");
            const Expr element = sorted({next - 1});
            b.store(found, select(after_equals ? ~sorts_before(value, element) : sorts_before(element, value),
                                  next, found));
        });
        return b.let(found, "found");
    };
}

Expr compare(Context& context, std::string_view name, const Number& a, const Number& b) {
    return std::get<Number>(apply_ufunc(context, name, {a, b})).value;
}

Spacing spacing_between(Context& context, const Number& first, const Number& last, Expr count) {
    const Expr is_point = context.let(compare(context, "equal", first, last));
    const auto widened = [&](const Number& end, double by) {
        const Expr value = end.as(is_float(end.type()) ? end.type() : Scalar::F64);
        return Number{context.let(select(is_point, value + like(value, by), value)), end.weak};
    };
    Spacing spacing{widened(first, -0.5), widened(last, 0.5), {}, count};
    Expr width = spacing.high.as(spacing.type()) - spacing.low.as(spacing.type());
    if (kind_of(first.type()) < 2 && kind_of(last.type()) < 2)
        width = select(is_point, width, cast(Scalar::F64, last.as(Scalar::U64) - first.as(Scalar::U64)));
    spacing.width = context.let(width, "width");
    return spacing;
}

std::pair<Number, Number> own_range(Context& context, const Array& values) {
    const auto [low, high] = extremes(context, values);
    const Expr is_empty = context.choose(lt(0, values.size()), boolean(false), boolean(true));
    return {{context.let(select(is_empty, like(low, 0), low))},
            {context.let(select(is_empty, like(high, 1), high))}};
}

std::pair<Number, Number> ends_of(Context& context, const Array& values, const Ends& range) {
    const auto [first, last] = range ? *range : own_range(context, values);
    if (range) {
        context.check(~compare(context, "greater", first, last), "ValueError",
                      "max must be larger than min in range parameter.");
    }
    context.check(context.let(formulas::is_finite(first.value) & formulas::is_finite(last.value)),
                  "ValueError", "the range of the histogram is not finite");
    return {first, last};
}

// As NumPy does it: an estimate, which the edges on either side then correct.
Array equal_bins_of(Context& context, const Array& values, const Spacing& spacing, Scalar edge_type) {
    const Scalar type = spacing.type();
    const Expr low = context.let(spacing.low.as(type));
    const Expr step = context.let((spacing.high.as(type) - low) / cast(type, spacing.count), "step");
    const Expr last = context.let(cast(type, spacing.count - 1));
    const Scalar wide = promote(edge_type, type);
    const Expr count = context.let(cast(wide, spacing.count));
    // Computing an edge again is quicker than gathering it.
    const auto edge = [&](Expr bin) { return cast(edge_type, bin * step + low); };
    return map(context, {values}, [&](const Exprs& elements) {
        const Expr x = cast(edge_type, elements[0]);
        const Expr share = cast(wide, x - cast(edge_type, low)) / cast(wide, spacing.width);
        const Expr guess = cast(type, apply(Op::Floor, {share * count}));
        const Expr one = like(guess, 1);
        Expr bin = select(lt(guess, last), guess, last);
        bin = select(lt(x, edge(bin)), bin - one, select(le(edge(bin + one), x), bin + one, bin));
        return min(max(cast(Scalar::I64, bin), 0), spacing.count - 1);
    });
}

// Positions from `count` on are dropped.
Array totals_of(Context& context, const Array& positions, const std::optional<Array>& weights, Expr count) {
    const Scalar type = weights ? weights->type() : Scalar::I64;
    const Scalar wide = kind_of(type) > 1 ? promote(type, Scalar::F64) : Scalar::I64;
    const Array sums = sum_by_position(context, positions, context.index(count + 1), wide,
                                       [&](const Exprs& at) { return weights ? (*weights)(at) : Expr(1); });
    return copy(context, narrow(sums, 0, 0, count), type, {0});
}

// Each of the 256 values once, weighted by how often it occurs.
std::pair<Array, Array> tally_bytes(Context& context, const Array& values) {
    constexpr int64_t count = 256;
    const Array positions =
        map(context, {values}, [](const Exprs& x) { return cast(Scalar::I64, cast(Scalar::U8, x[0])); });
    return {generate(context, {count}, {}, [&](const Exprs& at) { return cast(values.type(), at[0]); }),
            sum_by_position(context, positions, count, Scalar::I64, [](const Exprs&) { return Expr(1); })};
}

// `positions` where low <= value <= high, and otherwise `outside`.
Array within(Context& context, const Array& positions, const Array& values, const Number& low,
             const Number& high, Expr outside) {
    const Array above = std::get<Array>(apply_ufunc(context, "greater_equal", {values, low}));
    const Array below = std::get<Array>(apply_ufunc(context, "less_equal", {values, high}));
    return map(context, {positions, above, below},
               [&](const Exprs& x) { return select(x[1] & x[2], x[0], outside); });
}

void check_pairs(Context& context, const Array& edges, Op wrong, const std::string& message) {
    const Expr pairs = context.index(max(edges.shape[0] - 1, 0));
    const auto is_wrong = [&](const Exprs& at) {
        return formulas::extended(wrong, {edges({at[0] + 1}), edges(at)});
    };
    context.check(~holds_anywhere(context, {pairs}, is_wrong), "ValueError", message);
}

}  // namespace

std::pair<Expr, Expr> extremes(Context& context, const Array& array) {
    const auto extreme = [&](Op op) {
        const auto element = [&](const Exprs& at) { return Exprs{array(at)}; };
        return reduce_all(context, array, {combiner_of(op, array.type()), {}, element})[0];
    };
    return {extreme(Op::Min), extreme(Op::Max)};
}

Expr holds_anywhere(Context& context, const Exprs& shape, const Formula& condition) {
    const Array domain = Array::of({{}, Scalar::Bool, shape});
    const auto element = [&](const Exprs& at) { return Exprs{condition(at)}; };
    return reduce_all(context, domain, {combiner_of(Op::Or, Scalar::Bool), {}, element})[0];
}

// Each block of values is searched for only between the places of its least and greatest, which takes few
// steps or none when the values are themselves in order.
Array search_sorted(Context& context, const Array& sorted, const Array& values, bool after_equals) {
    constexpr int64_t block = 256;
    Builder& b = context.b;
    const Search whole = search_between(b, sorted, 0, sorted.shape[0], after_equals);
    Array result = allocate(context, Scalar::I64, values.shape);
    if (values.rank() == 0) {
        b.store(result({}), whole(values({})));
        return result;
    }
    const Expr length = values.shape.back();
    Exprs blocks = values.shape;
    blocks.back() = context.index((length + (block - 1)) / block);
    b.maps(blocks, [&](const Exprs& which) {
        const Expr start = which.back() * block;
        const Expr count = b.let(min(length - start, block), "count");
        const auto part_of = [&](Array array) {
            for (size_t axis = 0; axis + 1 < which.size(); axis++) array = pick(array, 0, which[axis]);
            return narrow(array, 0, start, count);
        };
        const Array part = part_of(values);
        const auto [least, greatest] = extremes(context, part);
        const Expr low = b.let(select(formulas::is_nan(least), 0, whole(least)), "low");
        const Search near = search_between(b, sorted, low, whole(greatest), after_equals);
        b.map(count, [&](Expr i) { b.store(part_of(result)({i}), near(part({i}))); });
    });
    return result;
}

Array sum_by_position(Context& context, const Array& positions, Expr count, Scalar type,
                      const Formula& weight) {
    Array sums = generate(context, {count}, {}, [&](const Exprs&) { return integer(type, 0); });
    const auto add = [&](const Exprs& at) {
        context.b.update(sums({positions(at)}), cast(type, weight(at)), product_sum(type));
    };
    context.b.maps(positions.shape, add, positions.order);
    return sums;
}

Spacing spacing_of(Context& context, const Array& values, Expr count, const Ends& range) {
    const auto [first, last] = ends_of(context, values, range);
    return spacing_between(context, first, last, count);
}

Histogram histogram(Context& context, const Array& values, const std::optional<Array>& weights, Expr count,
                    const Ends& range) {
    context.check(le(1, count), "ValueError", "`bins` must be positive, when an integer");
    context.check(lt(count, max_extent), "MemoryError", "Unable to allocate {} bins", {count});
    const auto [first, last] = ends_of(context, values, range);
    const Spacing spacing = spacing_between(context, first, last, count);
    const Scalar type = common_type({spacing.low, spacing.high, values});
    const Scalar narrowest = common_type({first, last, values});
    if (is_float(narrowest) && narrowest != type)
        context.unsupported("np.histogram with a range of this type");
    Array edges = linspace(context, spacing.low, spacing.high, context.index(count + 1), true, type);
    if (!range && type != Scalar::F64 && !context.facts.proves(lt(0, values.size()))) {
        // With no values the ends are Python's 0 and 1, whose steps are taken in f64.
        const Array unit = linspace(context, {0, true}, {1, true}, edges.shape[0], true, type);
        edges = map(context, {edges, unit},
                    [&](const Exprs& x) { return select(lt(0, values.size()), x[0], x[1]); });
    }
    check_pairs(context, edges, Op::Le, "Too many bins for data range.");

    Array sample = values;
    std::optional<Array> amounts = weights;
    const bool is_tallied = !weights && size_of(values.type()) == 1;
    if (is_tallied) std::tie(sample, amounts) = tally_bytes(context, values);
    Array positions = equal_bins_of(context, sample, spacing, type);
    if (range) {
        // Integers are compared exactly, unless they were moved apart.
        const bool are_exact = context.assume(~compare(context, "equal", first, last));
        positions = within(context, positions, sample, are_exact ? first : spacing.low,
                           are_exact ? last : spacing.high, count);
    }
    return {totals_of(context, positions, amounts, count), edges};
}

Histogram histogram(Context& context, const Array& values, const std::optional<Array>& weights,
                    const Array& edges) {
    check_pairs(context, edges, Op::Lt, "`bins` must increase monotonically, when an array");
    if (!weights && size_of(values.type()) == 1) {
        const auto [sample, amounts] = tally_bytes(context, values);
        return histogram(context, sample, amounts, edges);
    }
    const Expr count = context.index(max(edges.shape[0] - 1, 0));
    if (!context.insist(lt(0, edges.shape[0])))
        context.unsupported("np.histogram with edges that may be none");
    const Scalar type = promote(values.type(), edges.type());
    const Array sample = copy(context, values, type, values.order);
    const Array bounds = copy(context, edges, type, {0});
    const Expr last = context.let(bounds({count}));
    // The last bin has both its edges.
    const Array positions =
        map(context, {search_sorted(context, bounds, sample, true), sample}, [&](const Exprs& x) {
            const Expr bin = select(eq(x[1], last), count, x[0]) - 1;
            return select(lt(bin, 0), count, bin);
        });
    return {totals_of(context, positions, weights, count), edges};
}

}  // namespace thalweg::array
