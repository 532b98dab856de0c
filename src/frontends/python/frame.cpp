#include "frontends/python/frame.h"

#include <algorithm>

#include "frontends/python/functions.h"

namespace thalweg::python {
namespace {

// Helpers are translated in place at each call, so a short program can stand for a huge one.
constexpr int max_steps = 200'000;
constexpr size_t max_call_depth = 32;

std::vector<std::string> names_of(const Node& parameters, std::initializer_list<std::string_view> fields) {
    std::vector<std::string> names;
    for (const std::string_view field : fields) {
        for (const Node& parameter : parameters.list(field)) names.push_back(parameter["arg"].text);
    }
    return names;
}

// Gives computed numbers a name, so that each is worked out once and expressions stay shallow.
Value named(Translator& translator, const Value& value, const std::string& hint) {
    for (const Value& each : as_choice(value).cases) {
        if (each.is<Iterator>()) translator.unsupported("an iterator that is kept");
    }
    Value result = value;
    const auto name = [&](Expr& expr) {
        const bool is_index = expr.type() == Scalar::I64 && !expr.is(Op::Cast);
        expr = is_index ? translator.index(expr) : translator.let(expr, hint);
    };
    if (auto* number = std::get_if<Number>(&result); number != nullptr && number->casts.empty())
        name(number->value);
    if (const auto* array = result.as<Array>();
        array != nullptr && translator.is_temporary(array->memory.name)) {
        translator.renamed.try_emplace(array->memory.name, translator.names.fresh(hint));
    }
    if (auto* tuple = std::get_if<Tuple>(&result)) {
        for (Value& item : tuple->items) item = named(translator, item, hint);
    }
    return result;
}

}  // namespace

Value call(Translator& translator, const Value& callee, const Arguments& arguments) {
    return for_each_case(translator, {callee}, [&](const Values& x) {
        const auto* object = x[0].as<Object>();
        if (object == nullptr || object->kind > Object::Kind::Closure)
            return call_builtin(translator, x[0], arguments);
        std::vector<Object>& stack = translator.call_stack;
        if (std::ranges::find(stack, *object) != stack.end()) translator.unsupported("recursion");
        if (stack.size() >= max_call_depth) translator.unsupported("calls nested more than 32 deep");
        const Pushed entry(stack, *object);
        const Location caller = translator.b.location;
        const bool is_closure = object->kind == Object::Kind::Closure;
        if (is_closure && translator.closures[object->id].frame == nullptr)
            translator.unsupported("a nested function that outlives the one around it");
        Value result = is_closure ? Frame(translator, translator.closures[object->id], *object).run(arguments)
                                  : Frame(translator, *object).run(arguments);
        translator.b.location = caller;
        return result;
    });
}

Frame::Frame(Translator& translator, const Object& function)
    : translator_(translator),
      function_(function),
      definition_(translator.host.source(translator, function).definition),
      file_(translator.host.source(translator, function).file),
      locals_(assigned_variables(definition_)),
      live_(live_variables(definition_)),
      names_at_entry_(translator.names) {}

Value Frame::run(const Arguments& arguments) {
    const Node& definition = definition_;
    if (is_comprehension(definition)) {
        // It is called with one item, or with its whole source and a list to add to.
        if (arguments.positional.size() == 2)
            return collect_loop(0, arguments.positional[0], arguments.positional[1]);
        assign_to(definition["generators"]["target"], arguments.positional[0]);
        return evaluate(definition["elt"]);
    }
    bind(arguments);
    for (const auto& [name, statement] : outer_variables(definition)) {
        if (!locals_.contains(name) && (outer_ == nullptr || statement->kind != "Global")) continue;
        visit(*statement);
        if (!locals_.contains(name)) translator_.unsupported("'global' in a nested function");
        translator_.unsupported("an assignment to '" + name + "', which is not local");
    }
    if (definition.kind == "Lambda") return evaluate(definition["body"]);
    lists_ = changeable_lists(definition, live_);
    parking_ = resized_variables(definition);
    std::erase_if(parking_, [&](const std::string& name) { return !lists_.contains(name); });
    if (!parking_.empty()) {
        slots_label_ = translator_.names.fresh("lists");
        translator_.b.emit(Sequence{}, slots_label_);
        translator_.patches[slots_label_] = {};
    }
    Join join(translator_, {"result"});
    const Target on_return{translator_.names.fresh("return"), &join, {}};
    on_return_ = &on_return;
    return labelled(on_return.label, join, [&] {
        for (const Node& statement : definition.list("body")) {
            if (statement.kind == "Return") {
                visit(statement);
                join.arrive({evaluate_or_none(statement, "value")});
                return;
            }
            run_statement(statement);
        }
        join.arrive({None{}});
    })[0];
}

void Frame::bind(const Arguments& arguments) {
    const Node& parameters = definition_["args"];
    const std::vector<std::string> positional = names_of(parameters, {"posonlyargs", "args"});
    const std::vector<std::string> nameable = names_of(parameters, {"args", "kwonlyargs"});
    const auto mismatch = [&](const std::string& problem) {
        translator_.fail("TypeError", function_.description + " " + problem);
    };
    if (parameters.has("kwarg")) translator_.unsupported("a function that takes **keywords");
    Tuple rest;
    for (size_t i = 0; i < arguments.positional.size(); i++) {
        if (i < positional.size()) write(positional[i], arguments.positional[i]);
        if (i >= positional.size()) rest.items.push_back(arguments.positional[i]);
    }
    if (parameters.has("vararg")) write(parameters["vararg"]["arg"].text, rest);
    if (!parameters.has("vararg") && !rest.items.empty()) mismatch("was given too many positional arguments");
    for (const auto& [name, value] : arguments.keywords) {
        if (std::ranges::find(nameable, name) == nameable.end())
            mismatch("got an unexpected keyword argument '" + name + "'");
        if (variables_.contains(name)) mismatch("got multiple values for argument '" + name + "'");
        write(name, value);
    }
    int from_end = static_cast<int>(positional.size());
    for (const std::string& name : names_of(parameters, {"posonlyargs", "args", "kwonlyargs"})) {
        from_end--;
        if (variables_.contains(name)) continue;
        const std::optional<Value> usual = default_of(name, from_end);
        if (!usual) mismatch("is missing the required argument '" + name + "'");
        write(name, *usual);
    }
    for (const auto& entry : variables_) locals_.insert(entry.first);
}

Value Frame::read(const std::string& name) {
    if (!locals_.contains(name)) {
        if (outer_ != nullptr) return outer_->read(name);
        const std::optional<Value> outer = translator_.host.outer_variable(translator_, function_, name);
        if (!outer) translator_.fail("NameError", "name '" + name + "' is not defined");
        return *outer;
    }
    Value value = values_of({name})[0];
    if (parking_.contains(name)) value = unparked(translator_, value, {slots_of(name).container});
    if (!value.is<Choice>() && !value.is<Unbound>()) return value;
    const Choice choice = as_choice(value);
    for (size_t i = 0; i < choice.cases.size(); i++) {
        if (!choice.cases[i].is<Unbound>()) continue;
        translator_.check(
            ~choice.conditions[i], "UnboundLocalError",
            "cannot access local variable '" + name + "' where it is not associated with a value");
    }
    return narrowed(translator_, value);
}

void Frame::write(const std::string& name, const Value& value) {
    variables_[name] = named(
        translator_, parking_.contains(name) ? parked(translator_, value, slots_of(name)) : value, name);
}

Slots Frame::slots_of(const std::string& name) {
    const auto container = [this, name](const std::string& key, Scalar type, Expr extent) {
        const auto [found, is_new] = slots_.try_emplace(name + " " + key);
        Container& slot = found->second;
        if (!is_new) return slot;
        const Name fresh = translator_.names.fresh(name);
        slot = extent ? Container{fresh, type, {extent}, {1}} : Container{fresh, type, {}, {}, Space::Slot};
        Builder& b = translator_.b;
        translator_.patches[slots_label_] = b.collect([&] {
            b.append(translator_.patches[slots_label_]);
            b.emit(Declare{slot});
        });
        return slot;
    };
    const auto is_it = [&](const Node& node) { return node.kind == "Name" && node["id"].text == name; };
    const auto hands_it_over = [&](const auto& entry) {
        const Node& node = *entry.first;
        return node.kind == "Assign" &&
               (is_it(node["value"]) || std::ranges::any_of(node["value"].list("elts"), is_it));
    };
    return {container, !loops_.empty() && std::ranges::none_of(live_, hands_it_over)};
}

void Frame::visit(const Node& node) {
    translator_.b.location = {file_, node.line};
    if (++translator_.steps > max_steps)
        translator_.unsupported(
            "a function of more than 200,000 operations, counting its helpers at each call");
}

Variables Frame::changed_lists(const Node& node) const {
    Variables names = lists_.empty() ? Variables{} : changed_variables(node);
    std::erase_if(names, [&](const std::string& name) { return !lists_.contains(name); });
    return names;
}

Variables Frame::carried_past(const Node& node) const {
    Variables carried = assigned_variables(node);
    carried.merge(changed_lists(node));
    std::erase_if(carried, [&](const std::string& name) { return !live_.at(&node).contains(name); });
    return carried;
}

Values Frame::values_of(const Variables& names) const {
    Values values;
    for (const std::string& name : names) {
        const auto found = variables_.find(name);
        values.push_back(found == variables_.end() ? Value(Unbound{}) : found->second);
    }
    return values;
}

// The variables as they were before `node`, but for those that it assigns: the live ones get
// `values`, and the dead ones go.
void Frame::continue_with(const Environment& before, const Node& node, const Variables& names,
                          const Values& values) {
    variables_ = before;
    for (const std::string& name : assigned_variables(node)) variables_.erase(name);
    for (const std::string& name : changed_lists(node)) variables_.erase(name);
    auto value = values.begin();
    for (const std::string& name : names) variables_[name] = *value++;
}

// Runs `body`, which arrives at `join` at its end or by an Exit to `label`.
Values Frame::labelled(Name label, Join& join, const Builder::Body& body) {
    const Context::Arm arm = translator_.collect(body);
    if (join.arrivals() > (arm.falls_through ? 1 : 0))
        return join.after([&] { translator_.emit(Sequence{arm.block}, label); });
    translator_.splice(arm.block);
    if (!arm.falls_through) throw Unreachable();
    return join.values_of(0);
}

}  // namespace thalweg::python
