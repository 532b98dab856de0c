#include "frontends/aten/call.h"

#include <algorithm>
#include <limits>

#include "array/formulas.h"
#include "array/number.h"
#include "array/views.h"

namespace thalweg::aten {
namespace {

template <class T>
const T& as(const Argument& argument, const Call& call) {
    const T* content = std::get_if<T>(&argument.content);
    if (content == nullptr) call.context.unsupported("an argument of this kind");
    return *content;
}

double largest_float(Scalar type) {
    if (is_half(type)) return type == Scalar::F16 ? 0x1.ffcp15 : 0x1.fep127;
    return type == Scalar::F32 ? std::numeric_limits<float>::max() : std::numeric_limits<double>::max();
}

}  // namespace

Expr convert(Scalar type, Expr value) {
    if (type == value.scalar()) return value;
    return cast(type, is_half(type) || is_half(value.scalar()) ? cast(Scalar::F32, value) : value);
}

const Argument& Call::argument(std::string_view name) const {
    const auto found = node.arguments.find(name);
    if (found == node.arguments.end())
        throw InternalError(node.name + " has no argument " + std::string(name));
    return found->second;
}

bool Call::has(std::string_view name) const {
    return node.arguments.contains(name) && !std::holds_alternative<std::monostate>(argument(name).content);
}

bool Call::is_tensor(std::string_view name) const {
    return has(name) && std::holds_alternative<Value>(argument(name).content);
}

const Array& Call::tensor(std::string_view name) const {
    const Array& array = values[as<Value>(argument(name), *this).number];
    if (std::ranges::count(array.shape, Expr(0)) > 0) context.unsupported("an empty tensor");
    return array;
}

Array Call::wide(std::string_view name) const {
    return converted(tensor(name), widened(tensor(name).type()));
}

std::vector<std::optional<Array>> Call::tensors(std::string_view name) const {
    std::vector<std::optional<Array>> arrays;
    for (const Argument& item : as<std::vector<Argument>>(argument(name), *this)) {
        const auto* value = std::get_if<Value>(&item.content);
        arrays.push_back(value == nullptr ? std::nullopt : std::optional(values[value->number]));
    }
    return arrays;
}

Expr Call::number(std::string_view name) const {
    return as<Expr>(argument(name), *this);
}

void Call::expect_to_fit(std::string_view name, Scalar type) const {
    if (!has(name) || is_tensor(name) || type == Scalar::Bool) return;
    const Expr given = number(name);
    const Expr real = cast(Scalar::F64, given);
    Expr fits;
    if (is_float(type)) {
        fits = le(apply(Op::Abs, {real}), thalweg::number(Scalar::F64, largest_float(type))) |
               ~array::formulas::is_finite(real);
    } else if (is_float(given.scalar())) {
        fits = lt(apply(Op::Abs, {real}), thalweg::number(Scalar::F64, 0x1p62)) &
               array::fits(cast(Scalar::I64, given), type);
    } else {
        fits = array::fits(cast(Scalar::I64, given), type);
    }
    if (is_false(fits)) context.unsupported("a number that does not fit the tensor's type");
    context.expect(fits);
}

Exprs Call::numbers(std::string_view name) const {
    if (!has(name)) return {};
    if (const auto* alone = std::get_if<Expr>(&argument(name).content)) return {*alone};
    Exprs items;
    for (const Argument& item : as<std::vector<Argument>>(argument(name), *this))
        items.push_back(as<Expr>(item, *this));
    return items;
}

const std::string& Call::text(std::string_view name) const {
    return as<std::string>(argument(name), *this);
}

int64_t Call::constant(Expr value) const {
    const std::optional<int64_t> known = as_integer(value);
    if (!known) context.unsupported("an option that varies from call to call");
    return *known;
}

int Call::position(Expr axis, int rank) const {
    return array::normalise_axis(context, constant(axis), std::max(rank, 1));
}

Array Call::fitted(const Array& array, const Exprs& shape) const {
    Array result = with_rank(array, std::ssize(shape));
    if (result.shape.size() != shape.size()) context.unsupported("a tensor with surplus axes");
    for (size_t axis = 0; axis < shape.size(); axis++) {
        if (result.shape[axis] == Expr(1)) continue;
        context.expect(eq(result.shape[axis], shape[axis]));
        result.shape[axis] = shape[axis];
    }
    return result;
}

Array Call::map(Arrays operands, const Exprs& shape, const array::Formula& formula) const {
    for (Array& operand : operands) operand = fitted(operand, shape);
    return axes.map(operands, shape, formula);
}

Array Call::converted(const Array& array, Scalar type) const {
    if (array.type() == type) return array;
    return map({array}, array.shape, [&](const Exprs& x) { return convert(type, x[0]); });
}

Array Call::reshaped(const Array& array, const Exprs& shape) const {
    context.expect(eq(array.size(), product(shape)));
    return axes.reshape(array, shape);
}

}  // namespace thalweg::aten
