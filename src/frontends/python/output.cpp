#include "frontends/python/output.h"

namespace thalweg::python {
namespace {

// An i64 whose first bytes are the number's.
Expr as_detail(Expr value) {
    if (!is_float(value.scalar())) return cast(Scalar::I64, value);
    const int size = size_of(value.scalar());
    const Scalar narrow = size == 2 ? Scalar::I16 : Scalar::I32;
    return cast(Scalar::I64, apply(Op::Bitcast, {value}, size == 8 ? Scalar::I64 : narrow));
}

}  // namespace

std::optional<Output> constant_output(const Value& value) {
    if (const auto* text = value.as<std::string>()) return Output{.kind = Output::Kind::Text, .text = *text};
    if (const auto* dtype = value.as<Dtype>(); dtype != nullptr && dtype->form == Dtype::Form::Descriptor) {
        return Output{.kind = Output::Kind::Dtype, .type = dtype->type};
    }
    return value.is<None>() ? std::optional(Output{}) : std::nullopt;
}

Expr position_of_case(const Choice& choice) {
    Expr position = 0;
    for (int64_t i = 1; i < std::ssize(choice.cases); i++)
        position = select(choice.conditions[i], i, position);
    return position;
}

Output detail_output(Context& context, const Value& value, Exprs& details) {
    Output output;
    const auto* number = value.as<Number>();
    if (const auto* tuple = value.as<Tuple>()) {
        output.kind = tuple->is_list ? Output::Kind::List : Output::Kind::Tuple;
        for (const Value& item : tuple->items) output.items.push_back(detail_output(context, item, details));
    } else if (number != nullptr && !is_complex(number->type()) && details.size() < Check::max_details) {
        output = {Output::Kind::Number, details.size(), number->type(), number->weak};
        details.push_back(as_detail(number->value));
    } else if (const auto* choice = value.as<Choice>()) {
        output = detail_output(context, python_number(position_of_case(*choice)), details);
        output.kind = Output::Kind::Choice;
        for (const Value& each : choice->cases) output.items.push_back(detail_output(context, each, details));
    } else if (const std::optional<Output> fixed = constant_output(value)) {
        output = *fixed;
    } else {
        context.unsupported(describe(value) + " in an exception's message");
    }
    return output;
}

}  // namespace thalweg::python
