// Statements other than loops.
#include <algorithm>

#include "array/reshape.h"
#include "frontends/python/conversions.h"
#include "frontends/python/frame.h"
#include "frontends/python/objects.h"
#include "frontends/python/protocols.h"
#include "frontends/python/shared_lists.h"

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
        // A generator that is unpacked at once is as good as a tuple.
        const bool unpacks = node["value"].kind == "GeneratorExp" && node.list("targets").size() == 1 &&
                             node["targets"].has("elts");
        const Value value = unpacks ? evaluate_comprehension(node["value"], Builtin{"builtins.tuple", {}})
                                    : evaluate(node["value"]);
        for (const Node& target : node.list(kind == "Assign" ? "targets" : "target")) {
            const bool is_shape = target.kind == "Attribute" && target["attr"].text == "shape" &&
                                  target["value"].kind == "Name" &&
                                  !read(target["value"]["id"].text).is<Object>();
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
        jump(*on_return_, {on_return(evaluate_or_none(node, "value"))});
    } else if (kind == "Assert") {
        run_assert(node);
    } else if (kind == "Raise") {
        run_raise(node);
    } else if (kind == "Delete") {
        for (const Node& target : node.list("targets")) run_delete(target);
    } else if (kind == "Try") {
        run_try(node);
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
    } else if (target.kind == "Attribute") {
        const Value object = evaluate(target["value"]);
        visit(target);
        write_attribute(translator_, object, target["attr"].text, boxed(translator_, value));
    } else {
        translator_.unsupported("an assignment to " + describe_syntax(target));
    }
}

void Frame::run_delete(const Node& target) {
    if (target.has("elts")) {
        for (const Node& each : target.list("elts")) run_delete(each);
    } else if (target.kind == "Name") {
        read(target["id"].text);
        write(target["id"].text, Unbound{});
    } else {
        assign_to(target, Unbound{});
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
    const auto is_in_object = [&](const auto& entry) {
        return std::ranges::any_of(
            *entry.second, [&](const auto& each) { return may_hold(translator_, each.second, *array); });
    };
    if (!locals_.contains(name) || std::ranges::any_of(translator_.world->heap, is_in_object) ||
        names_at_entry_.has_issued(memory) || !translator_.is_traced(memory) ||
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
    const Value tuple = for_each_type(translator_, all_items(translator_, value),
                                      [&](const Value& each) { return as_tuple({each}); });
    for (int64_t i = 0; i < std::ssize(targets); i++)
        assign_to(i == star ? targets[i]["value"] : targets[i], tuple.as<Tuple>()->items[i]);
}

void Frame::store_item(const Node& target, const Value& object, const Value& key, const Value& value) {
    const std::string* name = changed_variable(target);
    if (name == nullptr || !lists_.contains(*name) || !holds_any(object, is_bare_list) || key.is<Slice>()) {
        write_item(translator_, object, key, boxed(translator_, value));
        return;
    }
    const Value list = read(*name);
    const auto edited = keeps_lists_plain(value)
                            ? after_plain_method(translator_, list, "__setitem__", {key, value})
                            : std::nullopt;
    write(*name, edited ? edited->first : with_item(translator_, list, key, value));
}

// Whether a list of known length stays one. In a loop, numbers are better off in one that can grow.
bool Frame::keeps_lists_plain(const Value& item) const {
    if (loops_.empty()) return true;
    translator_.world->could_be_literal = true;
    return rolled_loops_ == 0 &&
           (translator_.world->lessons.is_literal || !holds_any(item, &Value::is<Number>));
}

Value Frame::run_list_method(const Node& node, const std::string& name) {
    const std::string& method = node["func"]["attr"].text;
    read(name);  // an unset variable raises before the arguments are evaluated
    const bool extends = method == "extend";
    Values arguments = extends && is_comprehension(node["args"])
                           ? Values{evaluate_comprehension(node["args"], Builtin{"list.extend", {}})}
                           : evaluate_list(node.list("args"));
    if (extends) arguments[0] = all_items(translator_, arguments[0]);
    const Value list = read(name);
    visit(node);
    if (keeps_lists_plain(arguments.empty() ? python_number(0) : arguments.back())) {
        if (const auto edited = after_plain_method(translator_, list, method, arguments)) {
            write(name, edited->first);
            return edited->second;
        }
    }
    const Value held = narrowed(translator_, variables_.at(name));
    if (method != "append") {
        const auto [after, result] = method == "pop"
                                         ? pop_parked(translator_, held, arguments, slots_of(name))
                                         : after_method(translator_, list, method, arguments);
        write(name, after);
        return result;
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
        return operate_in_place(translator_, operator_name(node["op"]), old, operand);
    };
    if (target.kind == "Name") {
        assign_to(target, updated(evaluate(target)));
        return;
    }
    const Value object = evaluate(target["value"]);
    if (target.kind == "Attribute") {
        const std::string& name = target["attr"].text;
        const Value old = read_attribute(translator_, object, name);
        const Value now = updated(old);
        write_attribute(translator_, object, name, now);
        return;
    }
    const Value key = evaluate(target["slice"]);
    store_item(target, object, key, updated(read_item(translator_, object, key)));
}

void Frame::run_if(const Node& node) {
    run_either(
        node, test(translator_, evaluate(node["test"])), [&] { run_block(node.list("body")); },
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
        join.rewind();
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

}  // namespace thalweg::python
