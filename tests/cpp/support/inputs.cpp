#include "support/inputs.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "ir/error.h"
#include "ir/text.h"
#include "support/dice.h"

namespace thalweg::harness {
namespace {

constexpr int64_t margin = 128;

double draw_real(Dice& dice, Values values) {
    constexpr double infinity = std::numeric_limits<double>::infinity();
    if (values == Values::Exact || dice.percent(25)) return dice.between(-32, 32) / 8.0;
    if (dice.percent(3)) return dice.pick({std::nan(""), infinity, -infinity, -0.0, 0.0, 1e-310, 1e30});
    return std::ldexp(static_cast<double>(static_cast<int64_t>(dice.bits())), -60);
}

Constant draw_value(Dice& dice, Scalar type, Values values) {
    if (type == Scalar::Bool) return Constant::of_integer(type, dice.between(0, 1));
    if (is_integer(type) && values == Values::Rough && dice.percent(10)) {
        const uint64_t sign = uint64_t{1} << ((8 * size_of(type)) - 1);
        return Constant::of_integer(
            type, static_cast<int64_t>(dice.pick({sign, sign - 1, ~uint64_t{0}, dice.bits()})));
    }
    if (is_integer(type)) return Constant::of_integer(type, dice.between(is_signed(type) ? -9 : 0, 9));
    const double real = draw_real(dice, values);
    return is_complex(type) ? Constant::of_complex(type, real, draw_real(dice, values))
                            : Constant::of_real(type, real);
}

// Later sizes stay small once the earlier ones are large, which bounds the work of a run.
int64_t draw_size(Dice& dice, const std::vector<int64_t>& earlier) {
    if (!earlier.empty() && dice.percent(15)) return dice.pick(earlier);
    const bool room = std::ranges::all_of(earlier, [](int64_t size) { return size < 15; });
    if (room && dice.percent(35)) return dice.pick({15, 16, 17, 23, 31, 32, 33, 37});
    return dice.pick({0, 1, 2, 2, 3, 3, 4, 4, 5, 5, 6, 7, 7, 8, 8, 9, 9, 11});
}

std::vector<int64_t> evaluate(const Exprs& exprs, const ExprMap& scalars) {
    std::vector<int64_t> values;
    for (const Expr expr : exprs) values.push_back(as_integer(substitute(expr, scalars)).value_or(-1));
    return values;
}

bool is_only_a_stride(const Function& function, Expr scalar) {
    bool stride = false;
    for (const ArrayParameter& array : function.arrays) {
        for (const Expr extent : array.container.shape) {
            if (contains(extent, scalar)) return false;
        }
        stride = stride || std::ranges::count(array.container.strides, scalar) > 0;
    }
    return stride;
}

// Lays the free axes around the others, in any order, with gaps and reversals.
void draw_strides(Dice& dice, const Container& container, ExprMap& scalars) {
    const auto is_free = [&](Expr stride) {
        return stride.is(ExprKind::Variable) && !scalars.contains(stride);
    };
    const std::vector<int64_t> shape = evaluate(container.shape, scalars);
    const std::vector<int64_t> fixed = evaluate(container.strides, scalars);
    int64_t reach = 1;
    for (size_t axis = 0; axis < shape.size(); axis++) {
        if (!is_free(container.strides[axis])) reach = std::max(reach, std::abs(fixed[axis]) * shape[axis]);
    }
    for (const int axis : dice.permutation(shape.size())) {
        if (!is_free(container.strides[axis])) continue;
        const int64_t stride = reach * dice.pick({1, 1, 1, 2, -1, -3});
        scalars[container.strides[axis]] = stride;
        reach = std::abs(stride) * std::max<int64_t>(shape[axis], 1);
    }
}

ExprMap draw_scalars(Dice& dice, const Function& function, const Scalars& given, Values values) {
    ExprMap scalars;
    std::vector<int64_t> sizes;
    for (const int position : dice.permutation(function.scalars.size())) {
        const Expr scalar = function.scalars[position];
        if (const auto found = given.find(scalar->name.text()); found != given.end()) {
            scalars[scalar] = number(scalar.type(), found->second);
        } else if (scalar.scalar() != Scalar::I64) {
            scalars[scalar] = constant(draw_value(dice, scalar.scalar(), values));
        } else if (!is_only_a_stride(function, scalar)) {
            sizes.push_back(draw_size(dice, sizes));
            scalars[scalar] = sizes.back();
        }
    }
    for (const ArrayParameter& array : function.arrays) draw_strides(dice, array.container, scalars);
    return scalars;
}

bool has_valid_shapes(const Function& function, const ExprMap& scalars) {
    return std::ranges::all_of(function.arrays, [&](const ArrayParameter& array) {
        return std::ranges::all_of(evaluate(array.container.shape, scalars),
                                   [](int64_t size) { return size >= 0; });
    });
}

ExprMap admissible_scalars(Dice& dice, const Function& function, const Scalars& given, Values values) {
    ExprMap scalars;
    for (int attempt = 0; attempt < 2000; attempt++) {
        scalars = draw_scalars(dice, function, given, values);
        const auto holds = [&](Expr guard) { return is_true(substitute(guard, scalars)); };
        if (has_valid_shapes(function, scalars) && std::ranges::all_of(function.guards, holds)) break;
    }
    return scalars;
}

// Puts the array in a buffer: a new one, or that of an earlier array that it may overlap.
void place(Dice& dice, Inputs& inputs, ArrayLayout& layout, const ArrayLayout* partner) {
    const int64_t size = size_of(layout.type);
    int64_t before = 0;
    int64_t after = size;
    for (size_t axis = 0; axis < layout.shape.size(); axis++) {
        const int64_t reach = std::max<int64_t>(layout.shape[axis] - 1, 0) * layout.strides[axis] * size;
        (reach < 0 ? before : after) += std::abs(reach);
    }
    layout.start = margin + before + (size * dice.between(0, 3));
    if (partner != nullptr) {
        layout.buffer = partner->buffer;
        layout.start =
            std::max(margin + before, partner->start + (size * dice.pick({0, 0, 1, -1, 2, -3, 9})));
    } else {
        layout.buffer = inputs.buffers.size();
        inputs.buffers.emplace_back();
    }
    auto& buffer = inputs.buffers[layout.buffer];
    buffer.resize(std::max<size_t>(buffer.size(), layout.start + after + margin), 0x5a);
}

}  // namespace

std::vector<size_t> ArrayLayout::positions() const {
    std::vector<size_t> all{static_cast<size_t>(start)};
    for (size_t axis = 0; axis < shape.size(); axis++) {
        std::vector<size_t> finer;
        for (const size_t position : all) {
            for (int64_t i = 0; i < shape[axis]; i++)
                finer.push_back(position + (i * strides[axis] * size_of(type)));
        }
        all = std::move(finer);
    }
    return all;
}

const ArrayLayout& Inputs::layout(std::string_view name) const {
    const auto found = std::ranges::find(arrays, Name(name), &ArrayLayout::name);
    require(found != arrays.end(), "there is no array parameter of that name");
    return *found;
}

std::vector<double> Inputs::array(std::string_view name) const {
    const ArrayLayout& array = layout(name);
    std::vector<double> values;
    for (const size_t position : array.positions()) {
        values.push_back(
            convert(Constant::read(array.type, &buffers[array.buffer][position]), Scalar::F64).real);
    }
    return values;
}

void Inputs::set_array(std::string_view name, const std::vector<double>& values) {
    const ArrayLayout& array = layout(name);
    const std::vector<size_t> positions = array.positions();
    require(positions.size() == values.size(), "the array has another number of elements");
    for (size_t i = 0; i < values.size(); i++) {
        convert({Scalar::F64, 0, values[i]}, array.type).write(&buffers[array.buffer][positions[i]]);
    }
}

Inputs seeded_inputs(const Program& program, uint64_t seed, const Scalars& given, Values values) {
    const Function& function = program.functions.at(0);
    Dice dice(seed);
    const ExprMap scalars = admissible_scalars(dice, function, given, values);
    Inputs inputs;
    for (const Expr scalar : function.scalars) inputs.scalars.push_back(scalars.at(scalar)->constant);
    for (const ArrayParameter& array : function.arrays) {
        const Container& container = array.container;
        ArrayLayout layout{container.name, container.type.scalar, evaluate(container.shape, scalars),
                           evaluate(container.strides, scalars)};
        const ArrayLayout* partner = nullptr;
        for (size_t i = 0; i < inputs.arrays.size(); i++) {
            const bool may =
                function.arrays[i].alias_group == array.alias_group && inputs.arrays[i].type == layout.type;
            if (may && dice.percent(75)) partner = &inputs.arrays[i];
        }
        place(dice, inputs, layout, partner);
        for (const size_t position : layout.positions()) {
            draw_value(dice, layout.type, values).write(&inputs.buffers[layout.buffer][position]);
        }
        inputs.arrays.push_back(std::move(layout));
    }
    return inputs;
}

std::string describe(const Program& program, const Inputs& inputs) {
    std::string text;
    for (size_t i = 0; i < inputs.scalars.size(); i++) {
        text += fmt::format("{} = {}; ", to_text(program.functions[0].scalars[i]),
                            to_text(constant(inputs.scalars[i])));
    }
    for (const ArrayLayout& array : inputs.arrays) {
        text += fmt::format("{} at byte {} of buffer {}; ", array.name.text(), array.start, array.buffer);
    }
    return text;
}

}  // namespace thalweg::harness
