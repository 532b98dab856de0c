#include "array/flat.h"

#include "array/elementwise.h"
#include "array/reshape.h"
#include "array/views.h"

namespace thalweg::array {
namespace {

// One axis, and safe to read while the target is written.
Array vector_beside(Context& context, const Array& array, const Array& target) {
    const bool may_change = context.may_overlap(array.memory.name, target.memory.name);
    const Array safe = may_change ? copy(context, array, array.type(), row_major(array.rank())) : array;
    return safe.rank() == 1 ? safe : ravel(context, safe);
}

}  // namespace

Exprs unravel(Expr position, const Exprs& shape) {
    Exprs indices(shape.size());
    for (size_t axis = shape.size(); axis-- > 0;) {
        indices[axis] = axis == 0 ? position : position % shape[axis];
        position = position / shape[axis];
    }
    return indices;
}

Elements flat_elements(Context& context, const Array& array) {
    const bool is_line = array.rank() > 1 && context.assume(is_dense(array, row_major(array.rank())));
    const Array source = is_line ? restride(context, array, {context.index(array.size())}, {1}) : array;
    return [source](Expr position) { return source(unravel(position, source.shape)); };
}

Elements cycled(Context& context, const Array& vector, Expr count) {
    const Expr length = vector.shape[0];
    if (length == Expr(1)) return [vector](Expr) { return vector({0}); };
    const bool is_enough = context.assume(le(count, length));
    return [=](Expr position) { return vector({is_enough ? position : position % length}); };
}

void assign_cyclically(Context& context, const Array& target, const Array& vector) {
    prepare_write(context, target);
    const Array values = vector_beside(context, vector, target);
    const Expr length = values.shape[0];
    const Expr count = context.index(context.choose(lt(0, length), target.shape[0], 0));
    Builder& b = context.b;
    const auto store = [&](Expr to, Expr from) {
        b.store(target({to}), cast(target.type(), values({from})));
    };
    if (length == Expr(1) || context.assume(le(count, length))) {
        b.map(count, [&](Expr i) { store(i, length == Expr(1) ? 0 : i); });
        return;
    }
    const Expr rounds = context.let(count / max(length, 1), "rounds");
    b.maps({rounds, length}, [&](const Exprs& at) { store(at[0] * length + at[1], at[1]); });
    b.map(context.let(count - rounds * length), [&](Expr i) { store(rounds * length + i, i); });
}

void put_flat(Context& context, const Array& target, const Array& positions, const Array& values) {
    prepare_write(context, target);
    const Array where = vector_beside(context, positions, target);
    const Array what = vector_beside(context, values, target);
    const Expr count = context.index(context.choose(lt(0, what.size()), where.size(), 0));
    const Elements place = flat_elements(context, target);
    const Elements value = cycled(context, what, count);
    const Expr turn = variable(context.names.fresh("i"));
    const Context::Arm body = context.collect([&] {
        context.facts.enter_loop(turn, 0, count);
        const Expr given = context.let(cast(Scalar::I64, where({turn})));
        context.b.store(place(checked_position(context, given, target.size(), 0)),
                        cast(target.type(), value(turn)));
    });
    context.emit(Loop{turn, 0, count, body.block});
}

}  // namespace thalweg::array
