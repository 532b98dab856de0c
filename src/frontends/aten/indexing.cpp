// Operators whose positions are data. They all come down to NumPy's subscripts.
#include "array/indexing.h"

#include <algorithm>

#include "array/ufuncs.h"
#include "frontends/aten/call.h"

namespace thalweg::aten {
namespace {

using array::Indices;

// Only `index` and `index_put` count from the end, so for the others a negative position is made too large.
Array from_start_only(const Call& call, const Array& positions, Expr extent) {
    return call.map({positions}, positions.shape, [&](const Exprs& x) {
        const Expr position = cast(Scalar::I64, x[0]);
        return select(lt(position, 0), extent, position);
    });
}

Array take_along(const Call& call, const Array& source, int axis, const Array& positions) {
    Indices indices(axis, array::Slice());
    indices.emplace_back(from_start_only(call, positions, source.shape[axis]));
    return subscript(call.context, source, indices);
}

Array select_along(const Call& call) {
    const Array self = with_rank(call.tensor("self"), 1);
    return take_along(call, self, call.axis(self.rank()), call.tensor("index"));
}

// The tensors of positions, all in the shape that they broadcast to.
Indices indices_of(const Call& call) {
    const auto given = call.tensors("indices");
    Exprs shape;
    for (const std::optional<Array>& each : given) {
        if (!each) continue;
        if (each->type() == Scalar::Bool || each->type() == Scalar::U8)
            call.context.unsupported("a mask as an index");
        if (std::ranges::count(each->shape, Expr(0)) > 0) call.context.unsupported("an empty tensor");
        shape.insert(shape.begin(), std::max<ptrdiff_t>(each->rank() - std::ssize(shape), 0), 1);
        std::transform(each->shape.rbegin(), each->shape.rend(), shape.rbegin(), shape.rbegin(),
                       [](Expr own, Expr other) { return other == Expr(1) ? own : other; });
    }
    Indices indices;
    for (const std::optional<Array>& each : given)
        indices.push_back(each ? array::Index(call.fitted(*each, shape)) : array::Slice());
    return indices;
}

// `index` along the axis, and along each other axis the element's own position.
Indices indices_along(const Call& call, const Array& source) {
    const int along = call.axis(source.rank());
    const Array positions = with_rank(call.tensor("index"), 1);
    Indices indices;
    for (int axis = 0; axis < source.rank(); axis++) {
        Exprs shape(source.shape.size(), 1);
        shape[axis] = positions.shape[axis];
        const auto own = [&](const Exprs& at) { return at[axis]; };
        indices.emplace_back(axis == along
                                 ? from_start_only(call, positions, source.shape[axis])
                                 : generate(call.context, shape, array::row_major(source.rank()), own));
    }
    return indices;
}

Array gather(const Call& call) {
    const Array self = with_rank(call.tensor("self"), 1);
    return subscript(call.context, self, indices_along(call, self));
}

// A copy of `self` with these elements replaced or added to. The checks of the positions and the writes all
// go into building one array, and so into one kernel.
Array changed(const Call& call, const Indices& indices, const Array& values, bool adds) {
    const Array self = with_rank(call.tensor("self"), 1);
    const Array result = copy(call.context, self);
    update_subscript(
        call.context, result, indices, call.converted(values, self.type()), [&](Expr old, Expr value) {
            const Scalar wide = widened(self.type());
            return adds ? array::on_elements("add", {convert(wide, old), convert(wide, value)}) : value;
        });
    return result;
}

Array scatter(const Call& call, bool adds) {
    const Array self = with_rank(call.tensor("self"), 1);
    const Exprs shape = with_rank(call.tensor("index"), 1).shape;
    call.expect_to_fit("value", self.type());
    const auto value = [&](const Exprs& /*at*/) { return convert(self.type(), call.number("value")); };
    Array values =
        call.has("src") ? with_rank(call.tensor("src"), 1) : generate(call.context, shape, self.order, value);
    for (int axis = 0; axis < values.rank(); axis++) {
        call.context.expect(le(shape[axis], values.shape[axis]));
        values = narrow(values, axis, 0, shape[axis]);
    }
    return changed(call, indices_along(call, self), values, adds);
}

}  // namespace

Operators indexing_operators() {
    return {
        {"embedding",
         [](const Call& call) { return take_along(call, call.tensor("weight"), 0, call.tensor("indices")); }},
        {"index_select", select_along},
        {"gather", gather},
        {"index.Tensor",
         [](const Call& call) { return subscript(call.context, call.tensor("self"), indices_of(call)); }},
        {"index_put",
         [](const Call& call) {
             return changed(call, indices_of(call), call.tensor("values"), call.flag("accumulate"));
         }},
        {"scatter.src scatter.value", [](const Call& call) { return scatter(call, false); }},
        {"scatter_add", [](const Call& call) { return scatter(call, true); }},
    };
}

}  // namespace thalweg::aten
