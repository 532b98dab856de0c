#include "frontends/python/value.h"

namespace thalweg::python {

bool Tuple::operator==(const Tuple&) const = default;
bool Builtin::operator==(const Builtin&) const = default;
bool Iterator::operator==(const Iterator&) const = default;
bool Choice::operator==(const Choice&) const = default;

Value::Value() = default;
Value::Value(const Operand& operand)
    : Value(std::visit([](const auto& each) { return Value(each); }, operand)) {}
Value::Value(const Value& other) = default;
Value::Value(Value&& other) noexcept = default;
Value& Value::operator=(const Value& other) = default;
Value& Value::operator=(Value&& other) noexcept = default;
Value::~Value() = default;

bool Value::operator==(const Value& other) const {
    return static_cast<const variant&>(*this) == static_cast<const variant&>(other);
}

Value python_number(Expr value) {
    return Number{value, true};
}

Value tuple_of(const Exprs& integers) {
    Tuple tuple;
    for (const Expr each : integers) tuple.items.push_back(python_number(each));
    return tuple;
}

std::string describe(const Value& value) {
    using Text = std::string;
    return std::visit(
        Overloaded{
            [](None) -> Text { return "None"; }, [](Unbound) -> Text { return "an unset variable"; },
            [](const Number& number) { return "a number of type " + dtype_name(number.type()); },
            [](const Array& array) { return "an array of " + dtype_name(array.type()); },
            [](const Tuple& tuple) -> Text { return tuple.is_list ? "a list" : "a tuple"; },
            [](const BigInteger&) -> Text { return "an integer beyond 64 bits"; },
            [](const Range&) -> Text { return "a range"; }, [](const Slice&) -> Text { return "a slice"; },
            [](Ellipsis) -> Text { return "an ellipsis"; }, [](const Text&) -> Text { return "a string"; },
            [](Dtype) -> Text { return "a type"; }, [](const Builtin& builtin) { return builtin.name; },
            [](const Object& object) { return object.description; },
            [](const Iterator&) -> Text { return "an iterator"; },
            [](const Choice&) -> Text { return "a value whose type varies"; }},
        static_cast<const Value::variant&>(value));
}

}  // namespace thalweg::python
