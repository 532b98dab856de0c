#include "array/sorting.h"

#include "array/bins.h"
#include "array/formulas.h"
#include "array/sort_keys.h"
#include "array/ufuncs.h"
#include "array/views.h"
#include "ir/complex.h"

namespace thalweg::array {
namespace {

Axes only(int axis, int rank) {
    Axes axes(rank, false);
    axes[axis] = true;
    return axes;
}

Array along(Context& context, const Array& array, const Array& positions, int axis, const Order& order) {
    return generate(context, array.shape, order, [&](Exprs at) {
        at[axis] = positions(at);
        return array(at);
    });
}

// By the real parts alone, unless that leaves a pair out of order. A NaN comes after every number.
Array argsort_complex(Context& context, const Array& array, int axis) {
    const auto key = [&](Expr (*part)(Expr)) {
        return map(context, {array}, [&](const Exprs& x) { return part(x[0]); });
    };
    const Array positions = argsort(context, key(real), axis);
    Exprs pairs = array.shape;
    pairs[axis] = context.index(max(pairs[axis] - 1, 0));
    const Expr is_open = holds_anywhere(context, pairs, [&](const Exprs& at) {
        const auto element = [&](int offset) {
            Exprs place = at;
            place[axis] = at[axis] + offset;
            place[axis] = positions(place);
            return array(place);
        };
        return ~formulas::extended(Op::Lt, {element(0), element(1)});
    });
    const auto nan_class = [](Expr x) {
        const Expr has_real = cast(Scalar::U8, formulas::is_nan(real(x)));
        return has_real + has_real + cast(Scalar::U8, formulas::is_nan(imag(x)));
    };
    const auto settle = [&] {
        assign(context, positions, lexsort(context, {key(imag), key(real), key(nan_class)}, axis));
    };
    const Block settled = context.collect(settle).block;
    context.b.branch(is_open, [&] { context.b.append(settled); });
    return positions;
}

Array from_keys(Context& context, const Rows& rows, const Array& source) {
    return generate(context, source.shape, order_like(source),
                    [&](const Exprs& at) { return from_key(rows.keys(at), source.type()); });
}

Array in_row_major(Context& context, const Array& positions) {
    const Order order = row_major(positions.rank());
    return positions.order == order ? positions : copy(context, positions, Scalar::I64, order);
}

// Deals out the positions of one line: those of keys below the pivot, then those at it, then the rest.
void deal_positions(Context& context, const Array& positions, const Array& line, Expr pivot) {
    Expr start = 0;
    for (const int group : {0, 1, 2}) {
        const Array belongs = map(context, {line}, [&](const Exprs& x) {
            const Expr key = to_key(x[0]);
            return Exprs{lt(key, pivot), eq(key, pivot), lt(pivot, key)}[group];
        });
        const Expr count =
            context.let(count_chosen(context, belongs, {true}, std::cref(belongs))({}), "count");
        const Container places = as_container(context, narrow(positions, 0, start, count));
        context.emit(Library{Name("nonzero"), {}, {belongs.memory.name, places.name}});
        start = start + count;
    }
}

}  // namespace

Array sort(Context& context, const Array& array, int axis, bool stable) {
    if ((stable && is_float(array.type())) || is_complex(array.type()))
        return along(context, array, argsort(context, array, axis), axis, order_like(array));
    const Rows rows = rows_of(context, array, only(axis, array.rank()), to_key);
    context.emit(Library{Name("sort"), {}, {rows.matrix}});
    return from_keys(context, rows, array);
}

Array argsort(Context& context, const Array& array, int axis) {
    if (is_complex(array.type())) return argsort_complex(context, array, axis);
    const Rows rows = rows_of(context, array, only(axis, array.rank()), to_shared_key);
    const Array positions = allocate(context, Scalar::I64, array.shape, rows.keys.order);
    const Name matrix = matrix_of(context, positions, rows.outer, rows.length);
    context.emit(Library{Name("argsort"), {}, {matrix, rows.matrix}});
    return in_row_major(context, positions);
}

Array sort_again(Context& context, const Array& positions, const Array& key, int axis) {
    const Array moves = argsort(context, along(context, key, positions, axis, {}), axis);
    return along(context, positions, moves, axis, {});
}

Array lexsort(Context& context, const std::vector<Array>& keys, int axis) {
    Array positions = argsort(context, keys[0], axis);
    for (size_t i = 1; i < keys.size(); i++) positions = sort_again(context, positions, keys[i], axis);
    return positions;
}

Array partition(Context& context, const Array& array, int axis, const Array& ranks) {
    if (is_complex(array.type())) return sort(context, array, axis, false);
    const Rows rows = rows_of(context, array, only(axis, array.rank()), to_key);
    context.emit(Library{Name("select_ranks"), {}, {rows.matrix, copy(context, ranks).memory.name}});
    return from_keys(context, rows, array);
}

Array argpartition(Context& context, const Array& array, int axis, const Array& ranks) {
    if (is_complex(array.type()) || ranks.shape[0] != Expr(1)) return argsort(context, array, axis);
    const Rows chosen = rows_of(context, array, only(axis, array.rank()), to_key);
    context.emit(Library{Name("select_ranks"), {}, {chosen.matrix, copy(context, ranks).memory.name}});
    const Expr rank = context.let(ranks({0}), "rank");
    const Array positions = allocate(context, Scalar::I64, array.shape);
    const auto deal = [&](const Exprs& row) {
        const auto line_of = [&](Array whole) {
            for (int other = 0; other < std::ssize(row); other++)
                whole = pick(whole, other < axis ? 0 : 1, row[other]);
            return whole;
        };
        const auto deal_line = [&] {
            deal_positions(context, line_of(positions), line_of(array),
                           context.let(line_of(chosen.keys)({rank}), "pivot"));
        };
        context.b.append(context.collect(deal_line).block);
    };
    context.b.branch(context.choose(lt(0, chosen.length), boolean(true), boolean(false)),
                     [&] { context.b.maps(chosen.outer, deal); });
    return positions;
}

Array starts_of_runs(Context& context, const Array& sorted, bool equal_nan) {
    const Array starts = allocate(context, Scalar::Bool, sorted.shape);
    Builder& b = context.b;
    b.map(min(sorted.shape[0], 1), [&](Expr i) { b.store(starts({i}), boolean(true)); });
    b.map(context.index(max(sorted.shape[0] - 1, 0)), [&](Expr i) {
        const Expr before = sorted({i});
        const Expr differs = on_elements("not_equal", {before, sorted({i + 1})});
        b.store(starts({i + 1}), equal_nan ? differs & ~on_elements("isnan", {before}) : differs);
    });
    return starts;
}

}  // namespace thalweg::array
