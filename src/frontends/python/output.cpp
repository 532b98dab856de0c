#include "frontends/python/output.h"

#include "frontends/python/protocols.h"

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

std::optional<Output> composite_output(Translator& translator, const Value& value,
                                       const std::function<Output(const Value&)>& of_part) {
    const auto made_of = [&](Output::Kind kind, const Values& parts) {
        Output output{kind, SIZE_MAX};
        for (const Value& part : parts) output.items.push_back(of_part(part));
        return output;
    };
    if (value.is<None>()) return Output{};
    if (const auto* text = value.as<std::string>()) return Output{.kind = Output::Kind::Text, .text = *text};
    if (const auto* dtype = value.as<Dtype>(); dtype != nullptr && dtype->form == Dtype::Form::Descriptor)
        return Output{.kind = Output::Kind::Dtype, .type = dtype->type};
    if (const auto* tuple = value.as<Tuple>()) {
        if (!tuple->named_class)
            return made_of(tuple->is_list ? Output::Kind::List : Output::Kind::Tuple, tuple->items);
        return made_of(Output::Kind::Call,
                       {result_helper(translator, "new_tuple"),
                        Object{Object::Kind::Class, *tuple->named_class}, Tuple{tuple->items}});
    }
    if (const auto* bounds = value.as<Slice>()) {
        const auto bound = [](Expr each) { return each ? python_number(each) : Value(); };
        return made_of(Output::Kind::Call, {library_object(translator, "builtins", "slice"),
                                            bound(bounds->start), bound(bounds->stop), bound(bounds->step)});
    }
    for (const char* name : {string_name, exception_name, deferred_name}) {
        if (const Values* parts = members_of(value, name)) {
            Output made = made_of(Output::Kind::Call, *parts);
            made.is_string = members_of(value, string_name) != nullptr;
            return made;
        }
    }
    const Value constant = value.is<Unbound>() ? result_helper(translator, "MISSING") : value;
    if (!is_constant(constant) || constant.is<Number>()) return std::nullopt;
    return Output{.kind = Output::Kind::Constant, .object = translator.host.address_of(translator, constant)};
}

Expr position_of_case(const Choice& choice) {
    Expr position = 0;
    for (int64_t i = 1; i < std::ssize(choice.cases); i++)
        position = select(choice.conditions[i], i, position);
    return position;
}

std::optional<Output> detail_output(Translator& translator, const Value& value, Exprs& details) {
    bool fits = true;
    const std::function<Output(const Value&)> describe_part = [&](const Value& part) -> Output {
        const auto* number = part.as<Number>();
        if (number != nullptr && !is_complex(number->type()) && details.size() < Check::max_details) {
            details.push_back(as_detail(number->value));
            return {Output::Kind::Number, details.size() - 1, number->type(), number->weak};
        }
        if (const auto* choice = part.as<Choice>()) {
            Output output = describe_part(python_number(position_of_case(*choice)));
            output.kind = Output::Kind::Choice;
            for (const Value& each : choice->cases) output.items.push_back(describe_part(each));
            return output;
        }
        const std::optional<Output> whole = composite_output(translator, part, describe_part);
        fits = fits && whole;
        return whole.value_or(Output{});
    };
    const Output output = describe_part(value);
    return fits ? std::optional(output) : std::nullopt;
}

}  // namespace thalweg::python
