#include <algorithm>

#include "ir/complex.h"
#include "support/random_values.h"
#include "support/random_writer.h"

namespace thalweg::harness {
namespace {

// The largest value and the first position that has it.
std::shared_ptr<const Combiner> argmax_combiner(Scalar type) {
    const Exprs left{variable(Name("best"), type), variable(Name("where"))};
    const Exprs right{variable(Name("value"), type), variable(Name("position"))};
    const Expr wins = lt(left[0], right[0]) | (eq(left[0], right[0]) & lt(right[1], left[1]));
    return std::make_shared<Combiner>(
        Combiner{Name("argmax"),
                 left,
                 right,
                 {select(wins, right[0], left[0]), select(wins, right[1], left[1])},
                 {combiner_of(Op::Max, type)->identity[0], std::numeric_limits<int64_t>::max()}});
}

Op reduction_op(Dice& dice, Scalar type) {
    if (type == Scalar::Bool) return dice.pick({Op::And, Op::Or, Op::Xor});
    if (is_complex(type) || dice.percent(50)) return Op::Add;
    if (is_float(type)) return dice.pick({Op::Min, Op::Max});
    return dice.pick({Op::Min, Op::Max, Op::Mul, Op::And, Op::Or, Op::Xor});
}

// A value whose reduction by `op` does not depend on the order.
Expr orderless(Op op, Expr value) {
    if (op == Op::Add) return tame(value);
    return is_float(value.scalar()) ? value + number(value.scalar(), 0) : value;
}

Expr without_negative_zero(Expr value) {
    const Scalar type = value.scalar();
    if (is_complex(type)) return partwise(Op::Add, value, number(type, 0));
    return is_float(type) ? value + number(type, 0) : value;
}

template <class T>
std::vector<T> at_axes(const std::vector<T>& items, const std::vector<int>& axes) {
    std::vector<T> chosen;
    for (const int axis : axes) chosen.push_back(items[axis]);
    return chosen;
}

std::vector<int> some_axes(Dice& dice, size_t rank) {
    std::vector<int> axes = dice.permutation(rank);
    axes.resize(rank == 0 ? 0 : dice.between(0, static_cast<int>(rank) - 1));
    std::ranges::sort(axes);
    return axes;
}

}  // namespace

Shape RandomWriter::any_shape() {
    Shape shape = scope_.recent_array(dice_).shape;
    if (dice_.percent(50)) {
        for (Extent& extent : shape) extent = scope_.part_of(dice_, extent);
    }
    if (dice_.percent(12)) shape = at_axes(shape, dice_.permutation(shape.size()));
    if (dice_.percent(12) && shape.size() < 2) {
        const Shape& other = scope_.recent_array(dice_).shape;
        if (!other.empty()) shape.push_back(other[0]);
    }
    while (std::ssize(shape) + scope_.degree > 3) shape.erase(shape.begin());
    return shape;
}

void RandomWriter::maps(const Shape& shape, const IndexedBody& body, const std::vector<int>& order) {
    const auto innermost = [&](const Exprs& indices) {
        scoped([&] {
            for (size_t axis = 0; axis < shape.size(); axis++)
                scope_.indices.push_back({indices[axis], shape[axis]});
            body(indices);
        });
    };
    b_.location.line++;
    b_.maps(sizes_of(shape), innermost, order);
}

RandomArray RandomWriter::temporary(Scalar type, const Shape& shape,
                                    const std::function<Expr(const Exprs&)>& element) {
    const std::vector<int> order = dice_.percent(15) ? dice_.permutation(shape.size()) : std::vector<int>();
    const Container container = b_.declare(type, sizes_of(shape), order);
    maps(shape, [&](const Exprs& indices) { b_.store(container(indices), element(indices)); }, order);
    return {container, shape, true, true};
}

RandomArray RandomWriter::random_temporary(Scalar type, const Shape& shape) {
    return temporary(type, shape, [&](const Exprs& /*indices*/) {
        if (dice_.percent(4)) check();
        return value(type);
    });
}

const RandomArray& RandomWriter::writable_array(bool parameter) {
    while (true) {
        const RandomArray& array =
            parameter ? scope_.arrays[dice_.bits() % function_.arrays.size()] : scope_.recent_array(dice_);
        if (array.writable) return array;
    }
}

Container RandomWriter::view(const Container& root, Exprs shape, Exprs strides, Expr offset) {
    Container container{names_.fresh("view"), root.type, std::move(shape), std::move(strides)};
    b_.emit(View{container, root.name, offset});
    return container;
}

void RandomWriter::array_statement() {
    const int roll = dice_.between(0, 99);
    if (roll < 36) return elementwise();
    if (roll < 60) return assign_slice(RandomArray(writable_array(dice_.percent(60))));
    if (roll < 76) return reduce();
    if (roll < 80) return reduce_to_position();
    if (roll < 83) return histogram();
    if (roll < 89) return take_view();
    if (roll < 92) return assign_masked();
    if (roll < 96 && scope_.degree == 0) return multiply_matrices();
    select_by_mask();
}

void RandomWriter::elementwise() {
    const Shape shape = any_shape();
    for (int count = dice_.between(1, 3); count > 0; count--) {
        scope_.arrays.push_back(random_temporary(any_type(), shape));
    }
}

// target[...] = value and its augmented form, both through a temporary.
void RandomWriter::assign_slice(const RandomArray& target) {
    const Scalar type = target.container.type.scalar;
    Shape shape;
    Exprs subscripts;
    Exprs stand_ins;
    for (const Extent& axis : target.shape) {
        const bool fixed = dice_.percent(scope_.degree > 0 ? 50 : 8);
        const Expr subscript = fixed ? scope_.subscript(dice_, axis) : Expr();
        if (subscript) {
            subscripts.push_back(subscript->loads ? b_.let(subscript) : subscript);
            continue;
        }
        shape.push_back(scope_.part_of(dice_, axis));
        stand_ins.push_back(variable(names_.fresh("axis")));
        subscripts.push_back(along(dice_, {stand_ins.back(), shape.back()}, axis));
    }
    if (std::ssize(shape) + scope_.degree > 3) return;
    const auto place = [&](const Exprs& indices) {
        ExprMap replacements;
        for (size_t axis = 0; axis < indices.size(); axis++) replacements[stand_ins[axis]] = indices[axis];
        return substitute(target.container(subscripts), replacements);
    };
    const bool augmented = (Domain::of(type) & info(Op::Add).domain) != 0 && dice_.percent(40);
    const RandomArray computed = temporary(type, shape, [&](const Exprs& indices) {
        if (dice_.percent(4)) check();
        return augmented ? place(indices) + value(type) : value(type);
    });
    maps(shape, [&](const Exprs& indices) { b_.store(place(indices), computed.container(indices)); });
    if (dice_.percent(10)) scope_.arrays.push_back(computed);
}

void RandomWriter::assign_masked() {
    const RandomArray target = writable_array(false);
    if (std::ssize(target.shape) + scope_.degree > 3) return;
    const RandomArray mask = random_temporary(Scalar::Bool, target.shape);
    const Expr filler = b_.let(value(target.container.type.scalar, 1));
    maps(target.shape, [&](const Exprs& indices) {
        b_.branch(mask.container(indices), [&] { b_.store(target.container(indices), filler); });
    });
}

void RandomWriter::reduce() {
    const Scalar type = computing_type();
    const Op op = reduction_op(dice_, type);
    Combiner combiner = *combiner_of(op, type);
    combiner.pairwise = combiner.pairwise && dice_.percent(60);
    const Shape shape = any_shape();
    const std::vector<int> kept = some_axes(dice_, shape.size());
    const auto operand = [&](const Exprs& /*indices*/) {
        return orderless(op, value(type, dice_.between(0, 2)));
    };
    const Container stored = dice_.percent(50) ? temporary(type, shape, operand).container : Container{};

    const Expr start = dice_.percent(60) ? combiner.identity[0] : integer(type, dice_.between(0, 2));
    RandomArray total;
    if (kept.empty() && dice_.percent(85)) {
        total.container = {b_.declare_register(type, "total")->name, type, {}, {}, Space::Register};
        b_.store(total.container(), start);
    } else {
        total = temporary(type, at_axes(shape, kept), [&](const Exprs& /*indices*/) { return start; });
    }
    const auto accumulate = [&](const Exprs& indices) {
        b_.update(total.container(at_axes(indices, kept)), stored.name ? stored(indices) : operand(indices),
                  std::make_shared<Combiner>(combiner));
    };
    maps(shape, accumulate, dice_.percent(20) ? dice_.permutation(shape.size()) : std::vector<int>());
    if (total.container.space == Space::Register) {
        scope_.scalars.push_back(b_.let(total.container()));
    } else {
        scope_.arrays.push_back(total);
    }
}

void RandomWriter::reduce_to_position() {
    const Scalar type = dice_.pick({Scalar::F64, Scalar::F32, Scalar::I32, Scalar::U8});
    const auto combiner = argmax_combiner(type);
    const Shape shape = any_shape();
    const std::vector<int> kept = some_axes(dice_, shape.size());
    std::vector<Container> totals;
    std::vector<RandomArray> arrays;
    for (const Expr start : combiner->identity) {
        if (kept.empty()) {
            totals.push_back(
                {b_.declare_register(start.type())->name, start.type(), {}, {}, Space::Register});
            b_.store(totals.back()(), start);
        } else {
            arrays.push_back(
                temporary(start.scalar(), at_axes(shape, kept), [&](const Exprs&) { return start; }));
            totals.push_back(arrays.back().container);
        }
    }
    maps(shape, [&](const Exprs& indices) {
        Expr position = 0;
        for (int axis = 0; axis < std::ssize(shape); axis++) {
            if (std::ranges::count(kept, axis) == 0) position = (position * shape[axis].size) + indices[axis];
        }
        const Exprs subscripts = at_axes(indices, kept);
        b_.emit(Tasklet{
            {totals[0](subscripts), totals[1](subscripts)}, {tame(value(type, 1)), position}, combiner});
    });
    if (kept.empty()) scope_.scalars.push_back(b_.let(totals[1]()));
    scope_.arrays.insert(scope_.arrays.end(), arrays.begin(), arrays.end());
}

void RandomWriter::histogram() {
    const Scalar type = computing_type();
    const Op op = reduction_op(dice_, type);
    const int count = dice_.between(1, 5);
    const RandomArray bins =
        temporary(type, {Extent::of(count, count)}, [&](const Exprs&) { return integer(type, 0); });
    maps(any_shape(), [&](const Exprs& /*indices*/) {
        const Expr bin = value(Scalar::I64, dice_.between(0, 1)) % count;
        b_.update(bins.container({bin}), orderless(op, value(type, 1)), combiner_of(op, type));
    });
    scope_.arrays.push_back(bins);
}

// Flattened, or else transposed, trimmed and reversed, perhaps of one part of complex numbers.
void RandomWriter::take_view() {
    const RandomArray root = scope_.recent_array(dice_);
    if (root.declared && root.shape.size() == 2 && scope_.degree == 0 && dice_.percent(30)) {
        // Only read whole, because a loop over its length would be quadratic.
        const Container flat = view(root.container, {product(root.container.shape)}, {1});
        scope_.arrays.push_back(
            temporary(flat.type.scalar, {root.shape[1], root.shape[0]},
                      [&](const Exprs& at) { return flat({(at[0] * root.shape[0].size) + at[1]}); }));
        return;
    }
    const bool parts = is_complex(root.container.type.scalar) && dice_.percent(50);
    RandomArray viewed{{names_.fresh("view"), root.container.type}, {}, root.writable};
    if (parts) viewed.container.type = real_part(root.container.type.scalar);
    Expr offset = parts ? dice_.between(0, 1) : 0;
    for (const int axis : dice_.permutation(root.shape.size())) {
        const Extent extent = scope_.part_of(dice_, root.shape[axis]);
        const Expr stride = root.container.strides[axis] * (parts ? 2 : 1);
        const bool reversed = dice_.percent(25);
        const Expr last = max(root.shape[axis].size - 1, 0);
        offset = offset + (stride * (reversed ? last : root.shape[axis].size - extent.size));
        viewed.shape.push_back(extent);
        viewed.container.shape.push_back(extent.size);
        viewed.container.strides.push_back(reversed ? -stride : stride);
    }
    b_.emit(View{viewed.container, root.container.name, offset});
    scope_.arrays.push_back(viewed);
}

void RandomWriter::multiply_matrices() {
    const Scalar type = computing_type();
    Shape axes;
    while (axes.size() < 3) {
        const Shape shape = any_shape();
        axes.push_back(shape.empty() ? Extent::of(2, 2) : dice_.pick(shape));
    }
    const auto operand = [&](const Exprs& /*indices*/) { return tame(value(type, dice_.between(0, 1))); };
    const Container left = temporary(type, {axes[0], axes[1]}, operand).container;
    const Container stored = temporary(type, {axes[2], axes[1]}, operand).container;
    const Container right = view(stored, at_axes(stored.shape, {1, 0}), at_axes(stored.strides, {1, 0}));
    const Shape shape{axes[0], axes[2]};
    const int batch = dice_.percent(25) ? 2 : 1;
    const Container all = b_.declare(type, {batch, axes[0].size, axes[2].size}, {0, 1, 2});
    const auto multiply = [&](Expr which) {
        const Container one =
            view(all, sizes_of(shape), at_axes(all.strides, {1, 2}), which * all.strides[0]);
        b_.emit(Library{Name("matmul"), {}, {one.name, left.name, right.name}});
    };
    batch == 1 ? multiply(0) : b_.map(batch, multiply);
    // The sign of a sum of zeros depends on where it starts.
    scope_.arrays.push_back(temporary(type, shape, [&](const Exprs& indices) {
        return without_negative_zero(all({batch - 1, indices[0], indices[1]}));
    }));
}

// target[mask] = f(target[mask])
void RandomWriter::select_by_mask() {
    const RandomArray target = writable_array(false);
    if (target.shape.empty() || std::ssize(target.shape) + scope_.degree > 3) return;
    const Container mask = random_temporary(Scalar::Bool, target.shape).container;
    const Expr counter = b_.declare_register(Scalar::I64, "count");
    b_.store(counter, 0);
    maps(target.shape, [&](const Exprs& indices) {
        b_.update(counter, cast(Scalar::I64, mask(indices)), combiner_of(Op::Add, Scalar::I64));
    });
    const Shape chosen{Extent::of(b_.let(counter, "count"))};
    Library nonzero{Name("nonzero"), {}, {mask.name}};
    for (size_t axis = 0; axis < target.shape.size(); axis++) {
        nonzero.containers.push_back(b_.declare(Scalar::I64, sizes_of(chosen), {}, "p").name);
    }
    b_.emit(nonzero);
    const auto place = [&](const Exprs& position) {
        Exprs subscripts;
        for (size_t i = 1; i < nonzero.containers.size(); i++) {
            subscripts.push_back(load(nonzero.containers[i], Scalar::I64, position));
        }
        return target.container(subscripts);
    };
    const Scalar type = target.container.type.scalar;
    scoped([&] {
        scope_.arrays.push_back(temporary(type, chosen, place));
        const Container changed = random_temporary(type, chosen).container;
        maps(chosen, [&](const Exprs& position) { b_.store(place(position), changed(position)); });
    });
    scope_.scalars.push_back(chosen[0].size);
}

}  // namespace thalweg::harness
