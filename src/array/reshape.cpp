#include "array/reshape.h"

#include <algorithm>

#include "analysis/aliases.h"
#include "analysis/effects.h"
#include "analysis/linear.h"
#include "analysis/nests.h"
#include "array/elementwise.h"
#include "array/views.h"

namespace thalweg::array {
namespace {

// Labels the Branch between a view and a copy where the view is the rare case.
constexpr std::string_view mostly_copy = "mostly_copy";

// total / divisor, kept free of division when the divisor is among the factors.
Expr divide_extents(Context& context, Exprs factors, const Exprs& divisors) {
    Expr rest = 1;
    for (const Expr divisor : divisors) {
        const auto same =
            std::ranges::find_if(factors, [&](Expr factor) { return context.facts.equal(factor, divisor); });
        if (same == factors.end()) rest = rest * divisor;
        if (same != factors.end()) factors.erase(same);
    }
    return context.index(product(factors) / rest);
}

Exprs resolve_shape(Context& context, const Array& array, Exprs shape) {
    Exprs details{array.size()};
    const std::string message =
        "cannot reshape array of size {} into shape " + describe_shape(shape, details);
    Exprs given;
    Expr unknowns = 0;
    Expr overflows = boolean(false);
    std::vector<Expr> is_unknown;
    for (const Expr extent : shape) {
        is_unknown.push_back(context.choose(le(0, extent), boolean(false), boolean(true)));
        unknowns = unknowns + cast(Scalar::I64, is_unknown.back());
        const Expr factor = context.index(select(is_unknown.back(), 1, extent));
        overflows = overflows | apply(Op::MulOverflows, {product(given), factor});
        given.push_back(factor);
    }
    context.check(le(unknowns, 1), "ValueError", "can only specify one unknown dimension");
    context.check(~overflows & (eq(unknowns, 0) | ne(product(given), 0)), "ValueError", message, details);
    for (size_t axis = 0; axis < shape.size(); axis++) {
        if (is_false(is_unknown[axis])) continue;
        shape[axis] =
            context.index(select(is_unknown[axis], divide_extents(context, array.shape, given), shape[axis]));
    }
    context.check(eq(product(shape), array.size()), "ValueError", message, details);
    return shape;
}

// The result, if the shapes differ only by axes of one element.
std::optional<Array> with_unit_axes(Context& context, Array array, const Exprs& shape) {
    for (int axis = array.rank() - 1; axis >= 0; axis--) {
        if (array.shape[axis] == Expr(1)) array = pick(array, axis, 0);
    }
    for (int axis = 0; axis < std::ssize(shape); axis++) {
        if (shape[axis] == Expr(1)) array = insert_axis(array, axis);
        if (axis >= array.rank() || !context.facts.equal(array.shape[axis], shape[axis])) return std::nullopt;
    }
    array.is_view = true;
    return array.shape.size() == shape.size() ? std::optional(array) : std::nullopt;
}

// A view exists if each old axis either runs on into the next or ends where a new axis does.
Expr can_view(const Array& array, const Exprs& shape) {
    const Exprs strides = array.strides();
    const Exprs weights = dense_strides(array.shape);
    Expr possible = boolean(true);
    Expr continued = 0;
    for (int axis = array.rank() - 1; axis >= 0; axis--) {
        const Expr is_single = eq(array.shape[axis], 1);
        Expr fits = is_single | eq(weights[axis], 1) | eq(strides[axis], continued);
        for (const Expr weight : dense_strides(shape)) fits = fits | eq(weight, weights[axis]);
        possible = possible & fits;
        continued = select(is_single, continued, strides[axis] * array.shape[axis]);
    }
    return possible | eq(array.size(), 0);
}

// Each new axis takes its stride from the old axis that its first step falls in.
Exprs view_strides(Context& context, const Array& array, const Exprs& shape) {
    const Exprs strides = array.strides();
    const Exprs weights = dense_strides(array.shape);
    Exprs result = dense_strides(shape);
    for (Expr& weight : result) {
        Expr stride = weight * strides[0] / weights[0];
        for (int axis = 1; axis < array.rank(); axis++) {
            stride = select(lt(weight, weights[axis - 1]), weight * strides[axis] / weights[axis], stride);
        }
        weight = context.index(stride);
    }
    return result;
}

// A view if `viewable` holds, whether that is known now or only at run time, and otherwise a copy.
Array view_or_copy(Context& context, const Array& array, const Exprs& shape, Expr viewable,
                   const std::function<Exprs()>& strides) {
    const Exprs dense = dense_strides(shape);
    const auto copied = [&] { return copy(context, array, array.type(), row_major(array.rank())); };
    if (const std::optional<bool> known = context.decide(viewable)) {
        return *known ? restride(context, array, shape, strides())
                      : restride(context, copied(), shape, dense);
    }
    const Container slot{context.names.fresh("reshaped"), array.type(), {}, {}, Space::Slot};
    context.emit(Declare{slot});
    const Expr is_view = context.let(viewable);
    const auto hold = [&](const Array& source) {
        context.emit(Hold{slot.name, as_container(context, source).name});
    };
    context.emit(Branch{is_view,
                        context.collect([&] { hold(array); }).block,
                        context.collect([&] { hold(copied()); }).block,
                        {}},
                 context.names.fresh(std::ranges::is_sorted(array.order) ? "s" : mostly_copy));
    Exprs chosen = strides();
    for (size_t axis = 0; axis < shape.size(); axis++)
        chosen[axis] = context.index(select(is_view, chosen[axis], dense[axis]));
    Array result = view_of_slot(context, slot, shape, chosen, {});
    result.is_view = true;
    if (array.writability != Writability::Writable) result.writability = Writability::SelfOverlapping;
    return result;
}

// Whether the view that block[position] binds is only read, and its memory stays as it is meanwhile.
bool is_undisturbed(const Block& block, size_t position, const Aliases& aliases) {
    const Name view = bound_container(block[position])->name;
    const auto is_alias = [&](Name name) { return aliases.base(name) == view; };
    const auto holds = [&](const Stmt& stmt) { return stmt.as<Hold>() && is_alias(stmt.as<Hold>()->source); };
    bool is_written = false;
    for (size_t later = position + 1; later < block.size(); later++) {
        bool is_used = false;
        for (const Memlet& memlet : effects_of(block[later]).memlets) {
            is_used = is_used || is_alias(memlet.container);
            is_written = is_written || (memlet.writes() && aliases.may_overlap(memlet.container, view));
        }
        if (is_used && (is_written || has_statement({block[later]}, holds))) return false;
    }
    return true;
}

bool is_mostly_copy(const Stmt& stmt) {
    return stmt.as<Branch>() != nullptr && stmt->label.text().starts_with(mostly_copy);
}

// view_or_copy() left the Let of the condition, the Branch, some Lets and the View of the slot.
Block settle(Block block, const Aliases& aliases) {
    for (size_t position = block.size(); position-- > 0;) {
        block[position] =
            map_blocks(block[position], [&](const Block& inner) { return settle(inner, aliases); });
        if (!is_mostly_copy(block[position])) continue;
        Branch branch = *block[position].as<Branch>();
        const auto* condition = block[position - 1].as<Let>();
        size_t binding = position + 1;
        while (block[binding].as<View>() == nullptr) binding++;
        if (condition == nullptr || condition->variable != branch.condition ||
            !is_undisturbed(block, binding, aliases))
            continue;
        const Name copied = branch.otherwise.back().as<Hold>()->source;
        block[binding] = block[binding].with(View{*bound_container(block[binding]), copied, 0});
        block[position - 1] = block[position - 1].with(Let{branch.condition, boolean(false)});
        block.insert(block.erase(block.begin() + position), branch.otherwise.begin(),
                     branch.otherwise.end() - 1);
    }
    return block;
}

}  // namespace

Expr have_one_shape(const Array& a, const Array& b) {
    Expr same = boolean(a.rank() == b.rank());
    for (int axis = 0; axis < a.rank() && a.rank() == b.rank(); axis++)
        same = same & eq(a.shape[axis], b.shape[axis]);
    return same;
}

Function settle_reshapes(Function function) {
    if (has_statement(function.body, is_mostly_copy))
        function.body = settle(function.body, Aliases(function));
    return function;
}

Array restride(Context& context, const Array& array, const Exprs& shape, const Exprs& strides) {
    const Container root = as_container(context, array);
    const Container view{context.names.fresh(root.name.text()), root.type, shape, strides, Space::Heap};
    context.emit(View{view, root.name, 0});
    Array result = Array::of(view);
    result.writability = array.writability;
    result.is_view = true;
    return result;
}

Array reshape(Context& context, const Array& array, Exprs shape) {
    shape = resolve_shape(context, array, std::move(shape));
    if (const std::optional<Array> simple = with_unit_axes(context, array, shape)) return *simple;
    if (context.assume(is_dense(array, row_major(array.rank()))))
        return restride(context, array, shape, dense_strides(shape));
    return view_or_copy(context, array, shape, can_view(array, shape),
                        [&] { return view_strides(context, array, shape); });
}

Array ravel(Context& context, const Array& array) {
    const Expr dense = is_dense(array, row_major(array.rank()));
    if (array.rank() == 1 && context.facts.proves(dense)) return narrow(array, 0, 0, array.shape[0]);
    return view_or_copy(context, array, {context.index(array.size())}, dense, [] { return Exprs{1}; });
}

Array concatenate(Context& context, const std::vector<Array>& parts, int64_t axis, Scalar type) {
    if (parts.empty()) context.fail("ValueError", "need at least one array to concatenate");
    const int rank = parts[0].rank();
    if (rank == 0) context.fail("ValueError", "zero-dimensional arrays cannot be concatenated");
    const int along = normalise_axis(context, axis, rank);
    Exprs shape = parts[0].shape;
    Exprs starts{0};
    for (const Array& each : parts) {
        if (each.rank() != rank)
            context.fail("ValueError", "all the input arrays must have same number of dimensions");
        for (int other = 0; other < rank; other++) {
            if (other == along) continue;
            context.check(
                eq(each.shape[other], shape[other]), "ValueError",
                "all the input array dimensions except for the concatenation axis must match exactly, "
                "but along dimension {} one has size {} and another has size {}",
                {other, shape[other], each.shape[other]});
        }
        starts.push_back(context.index(starts.back() + each.shape[along]));
    }
    shape[along] = starts.back();
    std::vector<Array> layouts;
    layouts.reserve(parts.size());
    for (const Array& each : parts) {
        // An axis of one element has no say in the order.
        const Order order = order_like(each);
        Exprs extents = each.shape;
        for (Expr& extent : extents) {
            if (!std::ranges::is_sorted(order) && context.insist(eq(extent, 1))) extent = 1;
        }
        layouts.push_back(Array::of({{}, type, extents}, order));
    }
    Array result = allocate(context, type, shape, common_order(layouts, rank));
    for (size_t i = 0; i < parts.size(); i++) {
        const Array place = narrow(result, along, starts[i], parts[i].shape[along]);
        const auto store = [&](const Exprs& indices) {
            context.b.store(place(indices), cast(type, parts[i](indices)));
        };
        context.b.maps(place.shape, store, place.order);
    }
    return result;
}

Array stack(Context& context, std::vector<Array> parts, int64_t axis, Scalar type) {
    if (parts.empty()) context.fail("ValueError", "need at least one array to stack");
    const int rank = parts[0].rank();
    for (const Array& each : parts) {
        if (each.rank() != rank) context.fail("ValueError", "all input arrays must have the same shape");
    }
    const int along = normalise_axis(context, axis, rank + 1);
    for (Array& each : parts) each = insert_axis(each, along);
    return concatenate(context, parts, along, type);
}

}  // namespace thalweg::array
