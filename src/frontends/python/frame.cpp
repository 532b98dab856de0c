#include "frontends/python/frame.h"

#include <algorithm>

#include "frontends/python/dicts.h"
#include "frontends/python/objects.h"
#include "frontends/python/shared_lists.h"

namespace thalweg::python {
namespace {

// Helpers are translated in place at each call, so a short program can stand for a huge one.
constexpr int max_steps = 200'000;

std::vector<std::string> names_of(const Node& parameters, std::initializer_list<std::string_view> fields) {
    std::vector<std::string> names;
    for (const std::string_view field : fields) {
        for (const Node& parameter : parameters.list(field)) names.push_back(parameter["arg"].text);
    }
    return names;
}

}  // namespace

Frame::Frame(Translator& translator, const Object& function)
    : translator_(translator),
      function_(function),
      owner_(function),
      definition_(translator.host.source(translator, function).definition),
      file_(translator.host.source(translator, function).file),
      live_(live_variables(definition_)),
      names_at_entry_(translator.names) {}

Value Frame::run(const Arguments& arguments) {
    const Node& definition = definition_;
    // This comes first, so that the cells are young when it is reached.
    Join join(translator_, {"result"});
    declare_variables();
    if (is_comprehension(definition)) {
        Value result = run_comprehension(arguments.positional);
        // A lambda that leaves it sees the last item, which only one whole loop knows.
        const bool is_whole = arguments.positional.size() > 1 && definition.list("generators").size() == 1;
        return is_whole ? on_return(result) : result;
    }
    bind(arguments);
    if (definition.kind == "Lambda") return on_return(evaluate(definition["body"]));
    if (!translator_.world->lessons.shares_lists) lists_ = changeable_lists(definition, live_);
    const auto is_shared = [&](const auto& list) {
        return cells_.contains(list.first) || !locals_.contains(list.first);
    };
    if (std::ranges::any_of(lists_, is_shared) || changes_lists_in_try(definition)) lists_.clear();
    parking_ = resized_variables(definition);
    std::erase_if(parking_, [&](const std::string& name) { return !lists_.contains(name); });
    if (!parking_.empty()) {
        slots_label_ = translator_.names.fresh("lists");
        translator_.b.emit(Sequence{}, slots_label_);
        translator_.patches[slots_label_] = {};
    }
    const Target end{translator_.names.fresh("return"), &join, {}};
    on_return_ = &end;
    return labelled(end.label, join, [&] {
        for (const Node& statement : definition.list("body")) {
            if (statement.kind == "Return") {
                visit(statement);
                join.arrive({on_return(evaluate_or_none(statement, "value"))});
                return;
            }
            run_statement(statement);
        }
        join.arrive({on_return(None{})});
    })[0];
}

void Frame::declare_variables() {
    const Node& parameters = definition_.has("args") ? definition_["args"] : definition_;
    locals_ = assigned_variables(definition_);
    for (const std::string& name :
         names_of(parameters, {"posonlyargs", "args", "vararg", "kwonlyargs", "kwarg"}))
        locals_.insert(name);
    for (const auto& [name, statement] : outer_variables(definition_)) {
        locals_.erase(name);
        if (statement->kind == "Global") globals_.insert(name);
    }
    if (is_comprehension(definition_)) return;
    for (const std::string& name : cell_variables(definition_)) {
        if (!locals_.contains(name)) continue;
        cells_[name] =
            make_instance(translator_, {.form = Form::Cell, .description = "the variable '" + name + "'"});
    }
}

void Frame::bind(const Arguments& arguments) {
    const Node& parameters = definition_["args"];
    const std::vector<std::string> positional = names_of(parameters, {"posonlyargs", "args"});
    const std::vector<std::string> nameable = names_of(parameters, {"args", "kwonlyargs"});
    const auto mismatch = [&](const std::string& problem) {
        translator_.fail("TypeError", function_.description + " " + problem);
    };
    Variables given(positional.begin(),
                    positional.begin() + std::min(positional.size(), arguments.positional.size()));
    Keywords others;
    Tuple rest;
    for (size_t i = 0; i < arguments.positional.size(); i++) {
        if (i < positional.size()) write(positional[i], arguments.positional[i]);
        if (i >= positional.size()) rest.items.push_back(arguments.positional[i]);
    }
    if (parameters.has("vararg")) write(parameters["vararg"]["arg"].text, rest);
    if (!parameters.has("vararg") && !rest.items.empty()) mismatch("was given too many positional arguments");
    for (const auto& [name, value] : arguments.keywords) {
        if (std::ranges::find(nameable, name) == nameable.end()) {
            if (!parameters.has("kwarg")) mismatch("got an unexpected keyword argument '" + name + "'");
            others.emplace_back(name, value);
            continue;
        }
        if (!given.insert(name).second) mismatch("got multiple values for argument '" + name + "'");
        write(name, value);
    }
    if (parameters.has("kwarg")) {
        translator_.world->site = &parameters;
        write(parameters["kwarg"]["arg"].text, dict_of_keywords(translator_, others));
    }
    int from_end = static_cast<int>(positional.size());
    for (const std::string& name : names_of(parameters, {"posonlyargs", "args", "kwonlyargs"})) {
        from_end--;
        if (given.contains(name)) continue;
        const std::optional<Value> usual = default_of(name, from_end);
        if (!usual) mismatch("is missing the required argument '" + name + "'");
        write(name, *usual);
    }
}

std::optional<Object> Frame::cell_of(const std::string& name) const {
    if (cells_.contains(name)) return cells_.at(name);
    if (locals_.contains(name) || globals_.contains(name)) return std::nullopt;
    if (!captured_.contains(name)) return outer_ != nullptr ? outer_->cell_of(name) : std::nullopt;
    const Value& value = captured_.at(name);
    return has_form(translator_, value, Form::Cell) ? std::optional(*value.as<Object>()) : std::nullopt;
}

Value Frame::read_outer(const std::string& name) {
    if (outer_ != nullptr && !captured_.contains(name) && !globals_.contains(name)) return outer_->read(name);
    std::optional<Value> value = captured_.contains(name) && !globals_.contains(name)
                                     ? captured_.at(name)
                                     : assigned_outer_variable(translator_, owner_, name);
    if (!value) value = translator_.host.outer_variable(translator_, owner_, name);
    return or_else(translator_, value.value_or(Unbound{}),
                   [&]() -> Value { translator_.fail("NameError", "name '" + name + "' is not defined"); });
}

Value Frame::read(const std::string& name) {
    const std::optional<Object> cell = cell_of(name);
    if (!cell && !locals_.contains(name)) return read_outer(name);
    Value value = cell ? field(translator_, *cell, name) : values_of({name})[0];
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
    const Value kept = boxed(translator_, value);
    if (const std::optional<Object> cell = cell_of(name)) {
        set_field(translator_, *cell, name, kept);
    } else if (locals_.contains(name)) {
        variables_[name] = named(
            translator_, parking_.contains(name) ? parked(translator_, kept, slots_of(name)) : kept, name);
    } else if (outer_ != nullptr && !globals_.contains(name)) {
        outer_->write(name, kept);
    } else {
        write_outer_variable(translator_, owner_, name, kept);
    }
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
    translator_.world->site = &node;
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
