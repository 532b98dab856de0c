// Statements other than loops.
#include <algorithm>

#include "array/reshape.h"
#include "frontends/python/conversions.h"
#include "frontends/python/frame.h"
#include "frontends/python/lists.h"
#include "frontends/python/operators.h"

namespace thalweg::python {

namespace {

// Values carry no identity, but an object is the same Array wherever it has not been through a slot.
bool may_hold(const Translator& translator, const Value& value, const Array& array) {
    if (const auto* other = value.as<Array>()) {
        return *other == array || (other->type() == array.type() && other->rank() == array.rank() &&
                                   !translator.is_traced(other->memory.name));
    }
    Values parts;
    if (const auto* tuple = value.as<Tuple>()) parts = tuple->items;
    if (const auto* choice = value.as<Choice>()) parts = choice->cases;
    if (const auto* method = value.as<Builtin>()) parts = method->bound;
    return std::ranges::any_of(parts, [&](const Value& part) { return may_hold(translator, part, array); });
}

}  // namespace

void Frame::run_block(const std::vector<Node>& statements) {
    for (const Node& statement : statements) run_statement(statement);
}

void Frame::run_statement(const Node& node) {
    visit(node);
    const std::string& kind = node.kind;
    if (kind == "Assign" || (kind == "AnnAssign" && node.has("value"))) {
        const Value value = evaluate(node["value"]);
        for (const Node& target : node.list(kind == "Assign" ? "targets" : "target")) {
            const bool is_shape = target.kind == "Attribute" && target["attr"].text == "shape";
            is_shape ? assign_shape(node, target, value) : assign_to(target, value);
        }
    } else if (kind == "FunctionDef") {
        write(node["name"].text, make_closure(node));
    } else if (kind == "AugAssign") {
        run_augmented_assignment(node);

    } else if (kind == "Expr") {
        evaluate(node["value"]);
    } else if (kind == "If") {
        run_if(node);
    } else if (kind == "For" || kind == "While") {
        run_loop_statement(node);
    } else if (kind == "Break" || kind == "Continue") {
        const Target target = kind == "Break" ? loops_.back().on_break : loops_.back().on_continue;
        jump(target, values_of(target.carried));
    } else if (kind == "Return") {
        jump(*on_return_, {evaluate_or_none(node, "value")});
    } else if (kind == "Assert") {
        run_assert(node);
    } else if (kind == "Raise") {
        run_raise(node);
    } else if (kind == "Delete") {
        for (const Node& target : node.list("targets")) {
            if (target.kind != "Name") translator_.unsupported("'del' of anything but a variable");
            variables_.erase(target["id"].text);
        }
    } else if (kind == "With") {
        run_with(node);
    } else if (kind != "Pass" && kind != "AnnAssign" && kind != "Global" && kind != "Nonlocal") {
        translator_.unsupported(describe_syntax(node));
    }
}

void Frame::assign_to(const Node& target, const Value& value) {
    if (target.kind == "Name") {
        write(target["id"].text, value);
    } else if (target.kind == "Tuple" || target.kind == "List") {
        assign_to_each(target.list("elts"), value);
    } else if (target.kind == "Subscript") {
        const Value object = evaluate(target["value"]);
        const Value key = evaluate(target["slice"]);
        visit(target);
        store_item(target, object, key, value);
    } else {
        translator_.unsupported("an assignment to " + describe_syntax(target));
    }
}

// This changes an object, which is the same as assigning to a variable where nothing else refers to it.
void Frame::assign_shape(const Node& statement, const Node& target, const Value& shape) {
    const auto is_statement = [&](const Node& each) { return &each == &statement; };
    if (target["value"].kind != "Name" || std::ranges::none_of(definition_.list("body"), is_statement))
        translator_.unsupported("an assignment to .shape inside a loop or a branch, or not on a variable");
    const std::string& name = target["value"]["id"].text;
    const Value object = read(name);
    const auto* array = object.as<Array>();
    if (array == nullptr) translator_.unsupported("an assignment to the shape of " + describe(object));
    const Name memory = array->memory.name;
    const auto is_alias = [&](const auto& variable) {
        return variable.first != name && may_hold(translator_, variable.second, *array);
    };
    const auto is_passed = [&](const ArrayParameter& each) { return each.container.name == memory; };
    if (!locals_.contains(name) || names_at_entry_.has_issued(memory) || !translator_.is_traced(memory) ||
        std::ranges::any_of(translator_.function.arrays, is_passed) ||
        std::ranges::any_of(variables_, is_alias))
        translator_.unsupported("an assignment to the shape of an array that may have another name");
    if (!translator_.insist(is_dense(*array, row_major(array->rank()))))
        translator_.unsupported("an assignment to the shape of an array that is not dense");
    Array reshaped = reshape(translator_, *array, to_integers(translator_, shape));
    reshaped.is_view = array->is_view;
    write(name, reshaped);
}

void Frame::assign_to_each(const std::vector<Node>& targets, const Value& value) {
    const auto star = std::ranges::find(targets, "Starred", &Node::kind) - targets.begin();
    const auto as_tuple = [&](const Values& x) {
        if (star == std::ssize(targets)) return Tuple{unpack(translator_, x[0], std::ssize(targets))};
        Values items = unpack(translator_, x[0]);
        const auto surplus = std::ssize(items) - (std::ssize(targets) - 1);
        if (surplus < 0) translator_.fail("ValueError", "not enough values to unpack");
        const auto first = items.begin() + star;
        const Tuple rest{Values(first, first + surplus), true};
        items.insert(items.erase(first, first + surplus), rest);
        return Tuple{items};
    };
    const Value tuple =
        value.is<Choice>() ? for_each_case(translator_, {value}, as_tuple) : as_tuple({value});
    for (int64_t i = 0; i < std::ssize(targets); i++)
        assign_to(i == star ? targets[i]["value"] : targets[i], tuple.as<Tuple>()->items[i]);
}

void Frame::store_item(const Node& target, const Value& object, const Value& key, const Value& value) {
    const std::string* name = changed_variable(target);
    if (name == nullptr || !lists_.contains(*name) || object.is<Array>()) {
        set_item(translator_, object, key, value);
        return;
    }
    Value list = read(*name);
    auto* plain = std::get_if<Tuple>(&list);
    const Expr given =
        plain != nullptr && plain->is_list && loops_.empty() ? try_index(translator_, key) : Expr();
    if (!given || !as_integer(given)) {
        write(*name, with_item(translator_, list, key, value));
        return;
    }
    const Expr position = checked_position(translator_, given, std::ssize(plain->items), 0);
    plain->items.at(*as_integer(position)) = value;
    write(*name, list);
}

Value Frame::run_list_method(const Node& node, const std::string& name) {
    const std::string& method = node["func"]["attr"].text;
    if (!lists_.contains(name))
        translator_.unsupported(method + "() on '" + name + "', which may have another name");
    read(name);  // an unset variable raises before the arguments are evaluated
    const Values arguments = evaluate_list(node.list("args"));
    Value list = read(name);
    visit(node);
    const Value held = narrowed(translator_, variables_.at(name));
    if (method != "append") {
        const auto [after, result] = method == "pop"
                                         ? pop_parked(translator_, held, arguments, slots_of(name))
                                         : after_method(translator_, list, method, arguments);
        write(name, after);
        return result;
    }
    if (loops_.empty() && list.is<Tuple>()) {
        std::get<Tuple>(list).items.push_back(arguments[0]);
        write(name, list);
        return None{};
    }
    if (!lists_.at(name) && std::ranges::any_of(as_choice(arguments[0]).cases, &Value::is<Array>))
        translator_.unsupported(
            "an append in a loop of an array that may have another name; append a .copy()");
    write(name, append_parked(translator_, held, arguments[0], slots_of(name)));
    return None{};
}

void Frame::run_augmented_assignment(const Node& node) {
    const Node& target = node["target"];
    const auto updated = [&](const Value& old) {
        const Value operand = evaluate(node["value"]);
        visit(node);
        return in_place_operator(translator_, operator_name(node["op"]), old, operand);
    };
    if (target.kind != "Subscript") {
        assign_to(target, updated(evaluate(target)));
        return;
    }
    const Value object = evaluate(target["value"]);
    const Value key = evaluate(target["slice"]);
    store_item(target, object, key, updated(get_item(translator_, object, key)));
}

void Frame::run_if(const Node& node) {
    run_either(
        node, truth(translator_, evaluate(node["test"])), [&] { run_block(node.list("body")); },
        [&] { run_block(node.list("orelse")); });
}

// Runs one of two bodies, which assign only what `node` does.
void Frame::run_either(const Node& node, Expr condition, const Builder::Body& then,
                       const Builder::Body& otherwise) {
    // Whether two sizes are equal is a relation like those that broadcasting assumes. The arms often make
    // arrays of different shapes, which would otherwise be unknown from here on.
    const auto is_size = [&](Expr part) {
        return part.type() == Scalar::I64 && std::ranges::count(translator_.function.scalars, part) > 0;
    };
    if ((condition.is(Op::Eq) || condition.is(Op::Ne)) && std::ranges::all_of(condition->operands, is_size))
        condition = translator_.choose(condition, boolean(true), boolean(false));
    for (const bool taken : {true, false}) {
        if (!translator_.facts.proves(taken ? condition : ~condition)) continue;
        (taken ? then : otherwise)();
        return;
    }
    const Environment before = variables_;
    const Variables carried = carried_past(node);
    Join join(translator_, carried);
    const auto arm = [&](const Builder::Body& body, Expr when) -> Context::Arm {
        variables_ = before;
        const auto run = [&] {
            body();
            join.arrive(values_of(carried));
        };
        try {
            return translator_.collect(run, when);
        } catch (const Unsupported&) {
            // Code that these arguments never reach, as under `if verbose:`, need not compile.
            if (translator_.insist(~when)) return {{}, false};
            translator_.insist(when);  // so that the refusal does not catch calls that go the other way
            throw;
        }
    };
    const Context::Arm first = arm(then, condition);
    const Context::Arm second = arm(otherwise, ~condition);
    visit(node);
    continue_with(before, node, carried, join.after_branch(condition, first, second));
}

// Compiled code never reports floating-point errors, so a block that only quietens them is just a block.
void Frame::run_with(const Node& node) {
    for (const Node& item : node.list("items")) {
        const Value manager = evaluate(item["context_expr"]);
        if (!(manager == Builtin{"numpy.errstate()", {}}) || item.has("optional_vars"))
            translator_.unsupported("'with' on " + describe(manager));
    }
    run_block(node.list("body"));
}

void Frame::run_assert(const Node& node) {
    const Expr condition = truth(translator_, evaluate(node["test"]));
    conditional(
        translator_, condition, [] { return Value(); },
        [&]() -> Value { raise(translator_.host.assertion_error(), node.list("msg")); });
}

void Frame::run_raise(const Node& node) {
    if (!node.has("exc") || node.has("cause")) translator_.unsupported("this form of 'raise'");
    const Node& exception = node["exc"];
    const bool is_call = exception.kind == "Call" && !exception.has("keywords");
    const Value type = evaluate(is_call ? exception["func"] : exception);
    if (!type.is<Object>() || type.as<Object>()->kind != Object::Kind::ExceptionClass)
        translator_.unsupported("raising " + describe(type));
    raise(*type.as<Object>(), exception.list("args"));
}

void Frame::raise(const Object& exception_class, const std::vector<Node>& arguments) {
    const Location statement = translator_.b.location;
    Raise raised{exception_class.id, {Output::Kind::Tuple}};
    Exprs details;
    for (const Node& argument : arguments)
        raised.arguments.items.push_back(describe_message(argument, details));
    translator_.raises.push_back(raised);
    translator_.b.location = statement;
    std::string placeholders;
    for (size_t i = 0; i < details.size(); i++) placeholders += "{} ";
    translator_.fail("raise " + std::to_string(translator_.raises.size() - 1), placeholders, details);
}

Output Frame::describe_message(const Node& node, Exprs& details) {
    Output output;
    if (node.kind == "JoinedStr") {
        output.kind = Output::Kind::Joined;
        for (const Node& piece : node.list("values"))
            output.items.push_back(describe_message(piece, details));
        return output;
    }
    const bool is_template =
        node.kind == "BinOp" && node["left"].kind == "Constant" && node["left"]["value"].kind == "str";
    if (is_template && node["op"].kind == "Mod") {
        return {.kind = Output::Kind::Interpolated,
                .text = node["left"]["value"].text,
                .items = {describe_message(node["right"], details)}};
    }
    if (node.kind != "FormattedValue") return detail_output(translator_, evaluate(node), details);
    output.kind = Output::Kind::Formatted;
    output.items.push_back(describe_message(node["value"], details));
    const int64_t conversion = *as_integer(node["conversion"].number);
    output.text = conversion < 0 ? "{:" : "{!" + std::string(1, static_cast<char>(conversion)) + ":";
    for (const Node& piece :
         node.has("format_spec") ? node["format_spec"].list("values") : node.list("format_spec")) {
        if (piece.kind != "Constant") translator_.unsupported("a computed format");
        output.text += piece["value"].text;
    }
    output.text += "}";
    return output;
}

}  // namespace thalweg::python
