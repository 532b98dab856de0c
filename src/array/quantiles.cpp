#include "array/quantiles.h"

#include <algorithm>
#include <limits>

#include "array/formulas.h"
#include "array/reshape.h"
#include "array/sort_keys.h"
#include "array/ufuncs.h"

namespace thalweg::array {
namespace {

using formulas::like;

constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

// The elements of rows by their rank, once those ranks are in place.
class Ranked {
public:
    // `wanted` gives a vector of the ranks that will be read, from the length of a row.
    Ranked(Context& context, const Array& array, const Axes& axes, bool skips_nan,
           const std::function<Array(Expr)>& wanted)
        : type_(array.type()) {
        if (skips_nan && is_float(type_)) {
            counts_ = count_chosen(context, array, axes,
                                   [&](const Exprs& at) { return ~on_elements("isnan", {array(at)}); });
        }
        const Rows rows = rows_of(context, array, axes, to_key);
        if (counts_ && !rows.outer.empty()) {
            context.emit(Library{Name("sort"), {}, {rows.matrix}});
        } else {
            const Expr length = counts_ ? context.let(max((*counts_)({}), 1), "count") : rows.length;
            context.emit(Library{Name("select_ranks"), {}, {rows.matrix, wanted(length).memory.name}});
        }
        Exprs shape = rows.outer;
        shape.push_back(rows.length);
        keys_ = restride(context, rows.keys, shape, dense_strides(shape));
    }

    Expr count(const Exprs& row) const { return counts_ ? (*counts_)(row) : keys_.shape.back(); }

    Expr element(Exprs row, Expr rank) const {
        row.push_back(rank);
        return from_key(keys_(row), type_);
    }

    // The result, unless the last element that counts is NaN. That rank must be among the wanted.
    Expr unless_nan(const Exprs& row, Expr result) const {
        if (!is_float(type_)) return result;
        const Expr last = element(row, max(count(row) - 1, 0));
        return select(on_elements("isnan", {last}), cast(result.scalar(), last), result);
    }

private:
    Scalar type_;
    Array keys_;
    std::optional<Array> counts_;
};

Expr floor(Expr x) {
    return apply(Op::Floor, {x});
}

// The rank, which need not be whole or in range, of a fraction of `n` elements.
Expr rank_of(Quantile method, Expr fraction, Expr n) {
    const Expr one = like(n, 1);
    const Expr spread = (n - one) * fraction;
    const Expr share = n * fraction - one;
    const auto plotted = [&](double alpha, double beta) {
        return n * fraction + (like(n, alpha) + fraction * like(n, 1 - alpha - beta)) - one;
    };
    switch (method) {
        case Quantile::Linear: return spread;
        case Quantile::AveragedInvertedCdf: return share;
        case Quantile::InterpolatedInvertedCdf: return plotted(0, 1);
        case Quantile::Hazen: return plotted(0.5, 0.5);
        case Quantile::Weibull: return plotted(0, 0);
        case Quantile::MedianUnbiased: return plotted(1 / 3.0, 1 / 3.0);
        case Quantile::NormalUnbiased: return plotted(3 / 8.0, 3 / 8.0);
        case Quantile::Midpoint: return like(n, 0.5) * (floor(spread) + apply(Op::Ceil, {spread}));
        case Quantile::Lower: return floor(spread);
        case Quantile::Higher: return apply(Op::Ceil, {spread});
        case Quantile::Nearest: return apply(Op::Rint, {spread});
        case Quantile::InvertedCdf: return apply(Op::Ceil, {share});
        case Quantile::ClosestObservation: break;
    }
    const Expr place = share - like(n, 0.5);
    const Expr is_odd = eq(place, floor(place)) & eq(cast(Scalar::I64, place) & 1, 1);
    return select(is_odd, place, floor(place) + one);
}

// Where a fraction falls among `count` sorted elements.
struct Between {
    Expr below;
    Expr above;
    Expr weight;

    Between(Quantile method, Expr fraction, Expr count) {
        const Expr last = max(count - 1, 0);
        const Expr place = rank_of(method, fraction, cast(Scalar::F64, last + 1));
        const Expr whole = cast(Scalar::I64, floor(place));
        below = max(min(whole, last), 0);
        above = method >= Quantile::Lower ? below : max(min(whole + 1, last), 0);
        weight = place - floor(place);
        if (method == Quantile::AveragedInvertedCdf)
            weight = select(eq(weight, like(weight, 0)), like(weight, 0.5), like(weight, 1));
    }
};

// From the nearer end, so that both ends are exact.
Expr blend(Expr low, Expr high, Expr weight, Scalar type) {
    const Expr step = cast(type, on_elements("subtract", {high, low}));
    const auto from = [&](const char* direction, Expr end, Expr share) {
        return on_elements(direction, {cast(type, end), on_elements("multiply", {step, cast(type, share)})});
    };
    return select(lt(weight, like(weight, 0.5)), from("add", low, weight),
                  from("subtract", high, like(weight, 1) - weight));
}

}  // namespace

Array median(Context& context, const Array& array, const Axes& axes, bool skips_nan) {
    const Scalar type = is_float(array.type()) ? array.type() : Scalar::F64;
    const Scalar wide = promote(type, Scalar::F32);
    const Ranked ranked(context, array, axes, skips_nan, [&](Expr length) {
        return generate(context, {is_float(array.type()) ? 3 : 2}, {}, [&](const Exprs& at) {
            return select(eq(at[0], 2), length - 1, (length - 1 + at[0]) / 2);
        });
    });
    // Over several axes NumPy's layout follows a reshape, which mostly copies in row-major order.
    const Order order = std::ranges::count(axes, true) == 1 ? kept_order(order_like(array), axes) : Order{};
    const Array result = allocate(context, type, kept(array.shape, axes), order);
    const Expr has_elements = lt(0, reduced_count(array, axes));
    const Expr is_filled = context.choose(has_elements, boolean(true), boolean(false));
    const auto middle = [&](const Exprs& row) {
        const Expr count = ranked.count(row);
        const Expr low = cast(wide, ranked.element(row, max(count - 1, 0) / 2));
        const Expr high = cast(wide, ranked.element(row, count / 2));
        // NumPy's mean starts from 0.0, which takes the sign off a zero.
        const Expr sum = high + like(high, 0);
        const Expr mean = select(eq(count % 2, 1), sum, (low + sum) / like(low, 2));
        context.b.store(result(row), ranked.unless_nan(row, cast(type, mean)));
    };
    const auto missing = [&](const Exprs& row) { context.b.store(result(row), number(type, not_a_number)); };
    context.b.branch(
        is_filled, [&] { context.b.maps(result.shape, middle, result.order); },
        [&] { context.b.maps(result.shape, missing, result.order); });
    return result;
}

Array quantiles(Context& context, const Array& array, const Axes& axes, const Array& fractions,
                Quantile method, Scalar type, bool skips_nan) {
    context.check(lt(0, reduced_count(array, axes)), "IndexError",
                  "index -1 is out of bounds for axis 0 with size 0");
    const Ranked ranked(context, array, axes, skips_nan, [&](Expr length) {
        const Array flat = ravel(context, fractions);
        const Expr count = flat.shape[0];
        const Array ranks = allocate(context, Scalar::I64, {context.index(count * 2 + 1)});
        context.b.loop(0, count, [&](Expr i) {
            const Between place(method, flat({i}), length);
            context.b.store(ranks({i}), place.below);
            context.b.store(ranks({count + i}), place.above);
        });
        context.b.store(ranks({count * 2}), length - 1);
        return ranks;
    });
    Exprs shape = kept(array.shape, axes);
    shape.insert(shape.begin(), fractions.shape.begin(), fractions.shape.end());
    // Where it skips NaN, NumPy finishes one row before the next.
    Order order = row_major(static_cast<int>(shape.size()));
    if (skips_nan) std::ranges::rotate(order, order.begin() + fractions.rank());
    return generate(context, shape, order, [&](const Exprs& at) {
        const Exprs row(at.begin() + fractions.rank(), at.end());
        const Between place(method, fractions({at.begin(), at.begin() + fractions.rank()}),
                            ranked.count(row));
        const Expr low = ranked.element(row, place.below);
        if (method >= Quantile::Lower) return ranked.unless_nan(row, low);
        return ranked.unless_nan(row, blend(low, ranked.element(row, place.above), place.weight, type));
    });
}

}  // namespace thalweg::array
