// Views, copies, and joining.
#include <algorithm>

#include "array/views.h"
#include "frontends/aten/call.h"

namespace thalweg::aten {
namespace {

// Every result is converted and reshaped, which is all that these need.
Array same_elements(const Call& call) {
    return call.tensor("self");
}

Array permute(const Call& call) {
    const Array& self = call.tensor("self");
    array::Order axes;
    for (const Expr axis : call.numbers("dims")) axes.push_back(call.position(axis, self.rank()));
    return self.rank() == 0 ? self : transpose(self, axes);
}

Array expand(const Call& call) {
    return stretch(call.context, call.fitted(call.tensor("self"), call.result().shape), call.result().shape);
}

// An index that may count from the end.
Expr from_start(const Call& call, Expr index, Expr extent) {
    return call.context.facts.simplify(select(lt(index, 0), index + extent, index));
}

Array part_of(const Call& call, const Array& array, int axis, Expr start, Expr count, Expr step = 1) {
    call.context.expect(le(0, start) & lt(start + ((count - 1) * step), array.shape[axis]));
    return narrow(array, axis, start, count, step);
}

Array sliced(const Call& call, const Array& array, const Exprs& shape) {
    const int axis = call.axis(array.rank());
    const Expr start =
        call.has("start") ? max(from_start(call, call.number("start"), array.shape[axis]), 0) : 0;
    const Expr step = shape[axis] == Expr(1) ? 1 : call.number("step");
    return part_of(call, array, axis, call.context.facts.simplify(start), shape[axis], step);
}

Array select_one(const Call& call) {
    const Array& self = call.tensor("self");
    const int axis = call.axis(self.rank());
    return pick(part_of(call, self, axis, from_start(call, call.number("index"), self.shape[axis]), 1), axis,
                0);
}

Arrays split(const Call& call) {
    const Array& self = call.tensor("self");
    const int axis = call.axis(self.rank());
    Arrays parts;
    Expr start = 0;
    for (const Expr size : call.numbers("split_sizes")) {
        parts.push_back(part_of(call, self, axis, start, size));
        start = start + size;
    }
    return parts;
}

Array diagonal(const Call& call) {
    const Array& self = call.tensor("self");
    return array::diagonal(call.context, self, call.integer("offset"), call.axis(self.rank(), "dim1"),
                           call.axis(self.rank(), "dim2"));
}

Array flip(const Call& call) {
    Array self = with_rank(call.tensor("self"), 1);
    for (const Expr axis : call.numbers("dims")) self = array::flip(self, call.position(axis, self.rank()));
    return self;
}

Array repeat(const Call& call) {
    const Exprs repeats = call.numbers("repeats");
    Array self = with_rank(call.tensor("self"), std::ssize(repeats));
    Exprs shape;
    for (int axis = 0; axis < std::ssize(repeats); axis++) {
        shape.insert(shape.end(), {repeats[axis], self.shape[2 * axis]});
        self = insert_axis(self, 2 * axis);
    }
    return stretch(call.context, self, shape);
}

Array concatenate(const Call& call) {
    const TensorType& result = call.result();
    const int axis = call.axis(static_cast<int>(result.shape.size()));
    Arrays parts;
    for (const std::optional<Array>& part : call.tensors("tensors")) {
        if (!part || std::ranges::count(part->shape, Expr(0)) > 0) continue;
        Exprs shape = result.shape;
        shape[axis] = part->shape[axis];
        parts.push_back(call.converted(call.fitted(*part, shape), result.type));
    }
    if (parts.size() == 1) return parts[0];
    // If the parts all have another fastest axis than PyTorch expects, the result keeps it.
    const bool follows = std::ranges::all_of(parts, [&](const Array& part) {
        return part.order.back() == parts[0].order.back() && part.varies_along(part.order.back());
    });
    const bool is_like = parts[0].order.back() == result.order.back();
    const Array joined = allocate(call.context, result.type, result.shape,
                                  follows && !is_like ? parts[0].order : result.order);
    Expr start = 0;
    for (const Array& part : parts) {
        assign(call.context, part_of(call, joined, axis, start, part.shape[axis]), part);
        start = start + part.shape[axis];
    }
    return joined;
}

// A negative width crops.
Array pad(const Call& call) {
    Array self = call.tensor("self");
    const Array result = allocate(call.context, self.type(), call.result().shape, self.order);
    call.expect_to_fit("value", self.type());
    fill(call.context, result, convert(self.type(), call.number("value")));
    const Exprs widths = call.numbers("pad");
    Array inside = result;
    for (size_t pair = 0; 2 * pair < widths.size(); pair++) {
        const int axis = self.rank() - 1 - static_cast<int>(pair);
        const Facts& facts = call.context.facts;
        const Expr before = widths[2 * pair];
        const Expr count = facts.simplify(self.shape[axis] + min(before, 0) + min(widths[(2 * pair) + 1], 0));
        call.context.expect(le(1, count));
        self = part_of(call, self, axis, facts.simplify(max(-before, 0)), count);
        inside = part_of(call, inside, axis, facts.simplify(max(before, 0)), count);
    }
    assign(call.context, inside, self);
    return result;
}

Array replace_slice(const Call& call) {
    const Array& self = call.tensor("self");
    const Array result = copy(call.context, self);
    const Array place = sliced(call, result, call.tensor("src").shape);
    assign(call.context, place, call.converted(call.fitted(call.tensor("src"), place.shape), self.type()));
    return result;
}

}  // namespace

Operators layout_operators() {
    return {
        {"view squeeze.dims unsqueeze alias clone _to_copy lift_fresh_copy", same_elements},
        {"permute", permute},
        {"expand", expand},
        {"slice.Tensor",
         [](const Call& call) { return sliced(call, call.tensor("self"), call.result().shape); }},
        {"select.int", select_one},
        {"split_with_sizes", split},
        {"diagonal", diagonal},
        {"flip", flip},
        {"repeat", repeat},
        {"cat", concatenate},
        {"constant_pad_nd", pad},
        {"slice_scatter", replace_slice},
    };
}

}  // namespace thalweg::aten
