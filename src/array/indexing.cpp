#include "array/indexing.h"

#include <algorithm>

#include "array/elementwise.h"
#include "array/reduce.h"

namespace thalweg::array {
namespace {

// An array that picks positions along one axis.
struct Picker {
    Array positions;
    int axis = 0;         // of the view that the other indices leave
    int source_axis = 0;  // of the array as it was subscripted, for messages
    bool from_mask = false;
};

// What is left once positions, slices and new axes have been applied.
struct Selection {
    Array view;
    std::vector<Picker> pickers;
    Exprs picked_shape;  // of the pickers, broadcast together
    int place = 0;       // where those axes go in the result
    bool is_unique = false;

    bool is_picked(int axis) const {
        return std::ranges::find(pickers, axis, &Picker::axis) != pickers.end();
    }

    Exprs shape() const {
        Exprs result;
        for (int axis = 0; axis < view.rank(); axis++) {
            if (!is_picked(axis)) result.push_back(view.shape[axis]);
        }
        result.insert(result.begin() + place, picked_shape.begin(), picked_shape.end());
        return result;
    }

    // The picked axes are slowest, then come the others as they lie in the view.
    Order order() const {
        const int count = static_cast<int>(picked_shape.size());
        Order result = row_major(count);
        for (int& axis : result) axis += place;
        for (const int axis : view.order) {
            const int kept = axis - static_cast<int>(std::ranges::count_if(
                                        pickers, [&](const Picker& p) { return p.axis < axis; }));
            if (!is_picked(axis)) result.push_back(kept < place ? kept : kept + count);
        }
        return result;
    }

    Expr operator()(Exprs indices) const {
        const auto first = indices.begin() + place;
        const Exprs picked(first, first + std::ssize(picked_shape));
        indices.erase(first, first + std::ssize(picked_shape));
        for (const Picker& picker : pickers) {
            Expr position = cast(Scalar::I64, picker.positions(picked));
            const bool may_count_back = !picker.from_mask && size_of(picker.positions.type()) == 8;
            if (may_count_back || (!picker.from_mask && is_signed(picker.positions.type()))) {
                position = select(lt(position, 0), position + view.shape[picker.axis], position);
            }
            indices.insert(indices.begin() + picker.axis, position);
        }
        return view(indices);
    }
};

bool is_mask(const Index& index) {
    const auto* array = std::get_if<Array>(&index);
    return array != nullptr && array->type() == Scalar::Bool;
}

int axes_consumed(const Index& index) {
    if (std::holds_alternative<NewAxis>(index) || std::holds_alternative<Ellipsis>(index)) return 0;
    return is_mask(index) ? std::get<Array>(index).rank() : 1;
}

int axes_left(Context& context, const Array& array, const Indices& indices) {
    int consumed = 0;
    int ellipses = 0;
    for (const Index& index : indices) {
        consumed += axes_consumed(index);
        ellipses += std::holds_alternative<Ellipsis>(index) ? 1 : 0;
    }
    if (ellipses > 1) context.fail("IndexError", "an index can only have a single ellipsis ('...')");
    if (consumed > array.rank()) {
        context.fail("IndexError", "too many indices for array: array is {}-dimensional, but {} were indexed",
                     {array.rank(), consumed});
    }
    return array.rank() - consumed;
}

void check_mask(Context& context, const Array& mask, const Array& view, int axis, int source_axis) {
    if (mask.rank() == 0) context.unsupported("a single bool as an index");
    for (int i = 0; i < mask.rank(); i++) {
        const Expr extent = view.shape[axis + i];
        if (context.assume(eq(mask.shape[i], extent))) continue;
        // NumPy lets an empty axis of a mask match any.
        context.check(
            eq(mask.shape[i], extent) | eq(mask.shape[i], 0), "IndexError",
            "boolean index did not match indexed array along axis {}; size of axis is {} but size of "
            "corresponding boolean axis is {}",
            {source_axis + i, extent, mask.shape[i]});
    }
}

void add_pickers(Context& context, Selection& selection, const Array& index, int axis, int source_axis) {
    if (index.type() != Scalar::Bool) {
        if (!is_integer(index.type()))
            context.fail("IndexError", "arrays used as indices must be of integer (or boolean) type");
        selection.pickers.push_back({index, axis, source_axis, false});
        return;
    }
    check_mask(context, index, selection.view, axis, source_axis);
    for (const Array& positions : nonzero(context, index))
        selection.pickers.push_back({positions, axis++, source_axis++, true});
}

// Beside an index array, single positions count as index arrays too. If these all stand together,
// their axes take their place in the result; otherwise they go first.
bool stand_together(const Indices& indices) {
    const auto picks = [](const Index& index) {
        return std::holds_alternative<Array>(index) || std::holds_alternative<Expr>(index);
    };
    const auto after = std::find_if_not(std::ranges::find_if(indices, picks), indices.end(), picks);
    return std::none_of(after, indices.end(), picks);
}

Selection apply_indices(Context& context, const Array& array, const Indices& indices) {
    const int skipped = axes_left(context, array, indices);
    Selection selection{array, {}, {}};
    Array& view = selection.view;
    view.is_view = true;
    int axis = 0;
    int source_axis = 0;
    for (const Index& index : indices) {
        std::visit(Overloaded{[&](Expr position) {
                                  view = pick(
                                      view, axis,
                                      checked_position(context, position, view.shape[axis], source_axis));
                              },
                              [&](const Slice& bounds) { view = slice(context, view, axis++, bounds); },
                              [&](NewAxis) { view = insert_axis(view, axis++); },
                              [&](Ellipsis) {
                                  axis += skipped;
                                  source_axis += skipped;
                              },
                              [&](const Array& picker) {
                                  add_pickers(context, selection, picker, axis, source_axis);
                                  axis += axes_consumed(index);
                              }},
                   index);
        source_axis += axes_consumed(index);
    }
    if (!selection.pickers.empty() && stand_together(indices)) selection.place = selection.pickers[0].axis;
    selection.is_unique =
        !selection.pickers.empty() &&
        std::ranges::count_if(indices,
                              [](const Index& index) { return std::holds_alternative<Array>(index); }) == 1 &&
        selection.pickers[0].from_mask;
    return selection;
}

std::shared_ptr<const Combiner> span_combiner() {
    const Exprs left{variable(Name("low")), variable(Name("high"))};
    const Exprs right{variable(Name("next_low")), variable(Name("next_high"))};
    return std::make_shared<const Combiner>(Combiner{
        Name("span"),
        left,
        right,
        {min(left[0], right[0]), max(left[1], right[1])},
        {combiner_of(Op::Min, Scalar::I64)->identity[0], combiner_of(Op::Max, Scalar::I64)->identity[0]}});
}

// One pass over the positions and one check, so that the gather itself cannot fail.
void check_positions(Context& context, const Selection& selection, const Picker& picker) {
    const Expr extent = selection.view.shape[picker.axis];
    const auto twice = [&](const Exprs& indices) {
        return Exprs(2, cast(Scalar::I64, picker.positions(indices)));
    };
    const Exprs span = reduce_all(context, picker.positions, {span_combiner(), {}, twice});
    context.check((le(-extent, span[0]) & lt(span[1], extent)) | eq(product(selection.picked_shape), 0),
                  "IndexError", "index {} is out of bounds for axis {} with size {}",
                  {select(lt(span[1], extent), span[0], span[1]), picker.source_axis, extent});
}

void broadcast_pickers(Context& context, Selection& selection) {
    std::vector<Exprs> shapes;
    shapes.reserve(selection.pickers.size());
    for (const Picker& picker : selection.pickers) shapes.push_back(picker.positions.shape);
    selection.picked_shape = broadcast_shapes(context, shapes, "IndexError");
}

void prepare_pickers(Context& context, Selection& selection) {
    for (Picker& picker : selection.pickers) {
        if (!picker.from_mask) check_positions(context, selection, picker);
        picker.positions = stretch(context, picker.positions, selection.picked_shape);
    }
}

// Puts the formulas of computed masks in place of their loads, to some depth.
Expr open_masks(const Context& context, Expr expr, int depth) {
    return transform(expr, [&](Expr part) {
        const auto known = context.masks.formulas.find(part->name);
        if (depth == 0 || known == context.masks.formulas.end()) return part;
        const auto& [element, formula] = known->second;
        ExprMap indices;
        for (size_t axis = 0; axis < part->operands.size(); axis++)
            indices[element.operand(axis)] = part.operand(axis);
        return open_masks(context, substitute(formula, indices), depth - 1);
    });
}

// `a[mask] = value` needs no positions.
void fill_where(Context& context, const Array& array, const Array& index, const Array& source) {
    check_mask(context, index, array, 0, 0);
    const Expr value = context.let(cast(array.type(), source({})));
    const Array mask =
        context.may_overlap(index.memory.name, array.memory.name) ? copy(context, index) : index;
    const auto store = [&](const Exprs& indices) {
        context.b.branch(mask(Exprs(indices.begin(), indices.begin() + mask.rank())),
                         [&] { context.b.store(array(indices), value); });
    };
    Exprs shape = array.shape;
    std::ranges::copy(mask.shape, shape.begin());
    context.b.maps(shape, store, array.order);
}

using Change = std::function<Expr(Expr, Expr)>;

void scatter(Context& context, Selection selection, const Array& source, const Change& change) {
    const Array& array = selection.view;
    prepare_write(context, array);
    for (Picker& picker : selection.pickers) {
        if (context.may_overlap(picker.positions.memory.name, array.memory.name) && !picker.from_mask) {
            picker.positions = copy(context, picker.positions);
        }
    }
    broadcast_pickers(context, selection);
    const Array values = assignable(context, source, array, selection.shape());
    prepare_pickers(context, selection);
    const Exprs shape = selection.shape();
    const Order order = selection.order();
    Exprs indices(shape.size());
    const std::function<void(size_t)> nest = [&](size_t depth) {
        if (depth == shape.size()) {
            const Expr place = selection(indices);
            context.b.store(place, cast(array.type(), change(place, values(indices))));
            return;
        }
        const bool may_repeat = depth < selection.picked_shape.size() && !selection.is_unique;
        const auto body = [&](Expr index) {
            indices[order[depth]] = index;
            nest(depth + 1);
        };
        context.b.loop(0, shape[order[depth]], body, may_repeat ? Level::Serial : Level::Map);
    };
    nest(0);
}

}  // namespace

bool is_advanced(const Indices& indices) {
    return std::ranges::any_of(indices,
                               [](const Index& index) { return std::holds_alternative<Array>(index); });
}

bool is_element(const Array& array, const Indices& indices) {
    const auto is_position = [](const Index& index) { return std::holds_alternative<Expr>(index); };
    return std::ssize(indices) == array.rank() && std::ranges::all_of(indices, is_position);
}

Array subscript(Context& context, const Array& array, const Indices& indices) {
    Selection selection = apply_indices(context, array, indices);
    if (selection.pickers.empty()) return selection.view;
    broadcast_pickers(context, selection);
    prepare_pickers(context, selection);
    return generate(context, selection.shape(), selection.order(), std::cref(selection));
}

void assign_subscript(Context& context, const Array& array, const Indices& indices, const Array& source) {
    if (array.writability != Writability::Writable) prepare_write(context, array);
    const bool is_one_mask = indices.size() == 1 && is_mask(indices[0]);
    if (is_one_mask && source.rank() == 0) {
        axes_left(context, array, indices);
        prepare_write(context, array);
        fill_where(context, array, std::get<Array>(indices[0]), source);
        return;
    }
    Selection selection = apply_indices(context, array, indices);
    if (selection.pickers.empty()) {
        assign(context, selection.view, source);
        return;
    }
    if (is_one_mask && source.rank() > 1 && axes_consumed(indices[0]) == array.rank()) {
        context.fail("TypeError",
                     "NumPy boolean array indexing assignment requires a 0 or 1-dimensional input");
    }
    scatter(context, selection, source, [](Expr, Expr value) { return value; });
}

void update_subscript(Context& context, const Array& array, const Indices& indices, const Array& source,
                      const Change& change) {
    scatter(context, apply_indices(context, array, indices), source, change);
}

std::vector<Array> nonzero(Context& context, const Array& mask) {
    // The element at an index of unbound variables, and the shape, identify the view.
    Exprs key;
    for (int axis = 0; axis < mask.rank(); axis++)
        key.push_back(variable(Name("axis" + std::to_string(axis))));
    key = {open_masks(context, mask(key), 4)};
    key.insert(key.end(), mask.shape.begin(), mask.shape.end());
    auto known =
        std::ranges::find_if(context.masks.selections, [&](const auto& entry) { return entry.first == key; });
    if (known == context.masks.selections.end()) {
        const auto one = [&](const Exprs& indices) { return Exprs{cast(Scalar::I64, mask(indices))}; };
        const Expr count = reduce_all(context, mask, {combiner_of(Op::Add, Scalar::I64), {}, one})[0];
        std::vector<Container> vectors;
        std::vector<Name> operands{as_container(context, mask).name};
        for (int axis = 0; axis < mask.rank(); axis++) {
            vectors.push_back(allocate(context, Scalar::I64, {count}).memory);
            operands.push_back(vectors.back().name);
        }
        context.emit(Library{Name("nonzero"), {}, operands});
        known = context.masks.selections.emplace(context.masks.selections.end(), key, vectors);
    }
    std::vector<Array> positions;
    for (const Container& vector : known->second) positions.push_back(Array::of(vector));
    return positions;
}

}  // namespace thalweg::array
