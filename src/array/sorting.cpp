// The library nodes sort unsigned keys alone. Elements become keys in the copy that every sort needs,
// where the conversion fuses with whatever computes them.
#include "array/sorting.h"

#include <algorithm>
#include <limits>

#include "array/elementwise.h"
#include "array/formulas.h"
#include "array/number.h"
#include "array/reshape.h"
#include "array/views.h"

namespace thalweg::array {
namespace {

using formulas::like;

constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

bool is_floating(Scalar type) {
    return kind_of(type) > 1;
}

Scalar key_type(Scalar type) {
    if (size_of(type) == 8) return Scalar::U64;
    return size_of(type) == 4 ? Scalar::U32 : Scalar::U16;
}

Expr top_bit(Scalar key) {
    return integer(key, static_cast<int64_t>(uint64_t{1} << (8 * size_of(key) - 1)));
}

// Negative NaNs would come first. Taking away their number wraps them around to the end.
Expr negative_nans(Scalar key) {
    return integer(key, (int64_t{1} << (key == Scalar::U64 ? 52 : 23)) - 1);
}

Expr to_key(Expr element) {
    const Scalar type = element.scalar();
    const Scalar key = key_type(type);
    if (type == Scalar::Bool || is_unsigned(type)) return cast(key, element);
    if (!is_floating(type)) return apply(Op::Xor, {cast(key, element), top_bit(key)});
    const Expr bits = apply(Op::Bitcast, {element}, key);
    return select(lt(bits, top_bit(key)), bits | top_bit(key), ~bits) - negative_nans(key);
}

// Elements that compare equal get one key, and so do all NaNs.
Expr to_shared_key(Expr element) {
    if (!is_floating(element.scalar())) return to_key(element);
    const Expr zero = like(element, 0);
    return select(ne(element, element), integer(key_type(element.scalar()), -1),
                  select(eq(element, zero), to_key(zero), to_key(element)));
}

Expr from_key(Expr value, Scalar type) {
    const Scalar key = value.scalar();
    if (type == Scalar::Bool || is_unsigned(type)) return cast(type, value);
    if (!is_floating(type)) return cast(type, apply(Op::Xor, {value, top_bit(key)}));
    const Expr bits = value + negative_nans(key);
    return apply(Op::Bitcast, {select(lt(bits, top_bit(key)), ~bits, bits & ~top_bit(key))}, type);
}

Axes only(int axis, int rank) {
    Axes axes(rank, false);
    axes[axis] = true;
    return axes;
}

Exprs kept(const Exprs& all, const Axes& axes) {
    Exprs result;
    for (size_t axis = 0; axis < all.size(); axis++) {
        if (!axes[axis]) result.push_back(all[axis]);
    }
    return result;
}

// One dense row of keys for each index of the kept axes.
struct Rows {
    Array keys;  // with the source's shape
    Exprs outer;
    Expr length;
    Name matrix;
};

Name matrix_of(Context& context, const Array& dense, const Exprs& outer, Expr length) {
    const Exprs shape{context.index(product(outer)), length};
    const Container view{context.names.fresh("rows"), dense.type(), shape, {length, 1}, Space::Heap};
    context.emit(View{view, dense.memory.name, 0});
    return view.name;
}

Rows rows_of(Context& context, const Array& array, const Axes& axes, Expr (*key)(Expr)) {
    Order order = row_major(array.rank());
    std::ranges::stable_partition(order, [&](int axis) { return !axes[axis]; });
    Rows rows{generate(context, array.shape, order, [&](const Exprs& at) { return key(array(at)); }),
              kept(array.shape, axes), context.index(reduced_count(array, axes))};
    rows.matrix = matrix_of(context, rows.keys, rows.outer, rows.length);
    return rows;
}

// The elements of rows by their rank, once those ranks are in place.
class Ranked {
public:
    // `wanted` gives a vector of the ranks that will be read, from the length of a row.
    Ranked(Context& context, const Array& array, const Axes& axes, bool skips_nan,
           const std::function<Array(Expr)>& wanted)
        : type_(array.type()) {
        if (skips_nan && is_floating(type_)) {
            const Array counted =
                map(context, {array}, [](const Exprs& x) { return cast(Scalar::I64, eq(x[0], x[0])); });
            counts_ = fold(context, counted, axes, Op::Add, Scalar::I64);
        }
        const Rows rows = rows_of(context, array, axes, to_key);
        if (counts_) {
            context.emit(Library{Name("sort"), {}, {rows.matrix}});
        } else {
            context.emit(Library{Name("select_ranks"), {}, {rows.matrix, wanted(rows.length).memory.name}});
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
        if (!is_floating(type_)) return result;
        const Expr last = element(row, max(count(row) - 1, 0));
        return select(ne(last, last), cast(result.scalar(), last), result);
    }

private:
    Scalar type_;
    Array keys_;
    std::optional<Array> counts_;
};

// Where a fraction falls among `count` sorted elements.
struct Between {
    Expr below;
    Expr above;
    Expr weight;

    Between(Expr fraction, Expr count) {
        const Expr last = max(count - 1, 0);
        const Expr place = cast(Scalar::F64, last) * fraction;
        below = max(min(cast(Scalar::I64, place), last), 0);
        above = min(below + 1, last);
        weight = place - cast(Scalar::F64, below);
    }
};

}  // namespace

Array sort(Context& context, const Array& array, int axis, bool stable) {
    if (stable && is_floating(array.type())) {
        const Array positions = argsort(context, array, axis);
        return generate(context, array.shape, order_like(array), [&](Exprs at) {
            at[axis] = positions(at);
            return array(at);
        });
    }
    const Rows rows = rows_of(context, array, only(axis, array.rank()), to_key);
    context.emit(Library{Name("sort"), {}, {rows.matrix}});
    return generate(context, array.shape, order_like(array),
                    [&](const Exprs& at) { return from_key(rows.keys(at), array.type()); });
}

Array argsort(Context& context, const Array& array, int axis) {
    const Rows rows = rows_of(context, array, only(axis, array.rank()), to_shared_key);
    const Array positions = allocate(context, Scalar::I64, array.shape, rows.keys.order);
    const Name matrix = matrix_of(context, positions, rows.outer, rows.length);
    context.emit(Library{Name("argsort"), {}, {matrix, rows.matrix}});
    const Order order = row_major(array.rank());
    return positions.order == order ? positions : copy(context, positions, Scalar::I64, order);
}

Array median(Context& context, const Array& array, const Axes& axes, bool skips_nan) {
    const Scalar type = is_floating(array.type()) ? array.type() : Scalar::F64;
    const Ranked ranked(context, array, axes, skips_nan, [&](Expr length) {
        return generate(context, {is_floating(array.type()) ? 3 : 2}, {}, [&](const Exprs& at) {
            return select(eq(at[0], 2), length - 1, (length - 1 + at[0]) / 2);
        });
    });
    // Over several axes NumPy's layout follows a reshape, which mostly copies in row-major order.
    Order order;
    for (const int axis : std::ranges::count(axes, true) == 1 ? order_like(array) : Order{}) {
        if (!axes[axis])
            order.push_back(static_cast<int>(std::count(axes.begin(), axes.begin() + axis, false)));
    }
    const Array result = allocate(context, type, kept(array.shape, axes), order);
    const Expr has_elements = lt(0, reduced_count(array, axes));
    const Expr is_filled = context.choose(has_elements, boolean(true), boolean(false));
    const auto middle = [&](const Exprs& row) {
        const Expr count = ranked.count(row);
        const Expr low = cast(type, ranked.element(row, max(count - 1, 0) / 2));
        const Expr high = cast(type, ranked.element(row, count / 2));
        // NumPy's mean starts from 0.0, which takes the sign off a zero.
        const Expr sum = high + like(high, 0);
        const Expr mean = select(eq(count % 2, 1), sum, (low + sum) / like(low, 2));
        context.b.store(result(row), ranked.unless_nan(row, mean));
    };
    const auto missing = [&](const Exprs& row) { context.b.store(result(row), number(type, not_a_number)); };
    context.b.branch(
        is_filled, [&] { context.b.maps(result.shape, middle, result.order); },
        [&] { context.b.maps(result.shape, missing, result.order); });
    return result;
}

Array quantiles(Context& context, const Array& array, const Axes& axes, const Array& fractions, Scalar type,
                bool skips_nan) {
    context.check(lt(0, reduced_count(array, axes)), "IndexError",
                  "index -1 is out of bounds for axis 0 with size 0");
    const Ranked ranked(context, array, axes, skips_nan, [&](Expr length) {
        const Array flat = ravel(context, fractions);
        const Expr count = flat.shape[0];
        const Array ranks = allocate(context, Scalar::I64, {context.index(count * 2 + 1)});
        context.b.loop(0, count, [&](Expr i) {
            const Between place(flat({i}), length);
            context.b.store(ranks({i}), place.below);
            context.b.store(ranks({count + i}), place.above);
        });
        context.b.store(ranks({count * 2}), length - 1);
        return ranks;
    });
    Exprs shape = kept(array.shape, axes);
    shape.insert(shape.begin(), fractions.shape.begin(), fractions.shape.end());
    return generate(context, shape, {}, [&](const Exprs& at) {
        const Exprs row(at.begin() + fractions.rank(), at.end());
        const Between place(fractions({at.begin(), at.begin() + fractions.rank()}), ranked.count(row));
        const Expr low = ranked.element(row, place.below);
        const Expr high = ranked.element(row, place.above);
        const Expr step = cast(type, high - low);
        const Expr upward = cast(type, low) + step * cast(type, place.weight);
        const Expr downward = cast(type, high) - step * cast(type, like(place.weight, 1) - place.weight);
        return ranked.unless_nan(row, select(lt(place.weight, like(place.weight, 0.5)), upward, downward));
    });
}

Array starts_of_runs(Context& context, const Array& sorted) {
    const Array starts = allocate(context, Scalar::Bool, sorted.shape);
    Builder& b = context.b;
    b.map(min(sorted.shape[0], 1), [&](Expr i) { b.store(starts({i}), boolean(true)); });
    b.map(context.index(max(sorted.shape[0] - 1, 0)), [&](Expr i) {
        const Expr before = sorted({i});
        b.store(starts({i + 1}), ne(before, sorted({i + 1})) & eq(before, before));
    });
    return starts;
}

}  // namespace thalweg::array
