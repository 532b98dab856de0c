// Functions and lambdas inside a function. Each call is translated in place, and reads the variables of the
// frame around it as they are then. One that outlives that frame takes their last values with it.
#include <algorithm>
#include <ranges>

#include "frontends/python/frame.h"

namespace thalweg::python {
namespace {

bool is_literal(const Node& node) {
    return node.kind == "Constant" || node.kind == "None" ||
           (node.kind == "UnaryOp" && is_literal(node["operand"]));
}

// The name under which a default is captured. No variable has it.
std::string name_of_default(std::string_view field, size_t position) {
    return std::string(field) + " " + std::to_string(position);
}

Value closure_value(Translator& translator, const Closure& closure, const Values& captured) {
    std::vector<Closure>& closures = translator.world->closures;
    const size_t id = std::ranges::find(closures, closure) - closures.begin();
    if (id == closures.size()) closures.push_back(closure);
    const Node& node = *closure.definition;
    Object function{Object::Kind::Closure, id, (node.has("name") ? node["name"].text : "<lambda>") + "()"};
    if (captured.empty()) return function;
    Builtin value{closure_name, {function}};
    value.bound.insert(value.bound.end(), captured.begin(), captured.end());
    return value;
}

}  // namespace

Frame::Frame(Translator& translator, const Closure& closure, const Object& function, const Values& captured)
    : translator_(translator),
      function_(function),
      owner_(closure.owner),
      outer_(closure.frame),
      definition_(*closure.definition),
      file_(closure.file),
      live_(live_variables(definition_)),
      names_at_entry_(translator.names) {
    for (size_t i = 0; i < captured.size(); i++) captured_[closure.captured[i]] = captured[i];
}

Frame::~Frame() {
    for (Closure& closure : translator_.world->closures) {
        if (closure.frame == this) closure.is_lost = true;
    }
}

Value Frame::make_closure(const Node& node) {
    const Values decorators = evaluate_list(node.list("decorator_list"));
    Closure closure{&node, this, owner_, file_};
    Values captured;
    for (const char* field : {"defaults", "kw_defaults"}) {
        for (size_t i = 0; node.has("args") && i < node["args"].list(field).size(); i++) {
            if (is_literal(node["args"].list(field)[i])) continue;
            closure.captured.push_back(name_of_default(field, i));
            captured.push_back(named(translator_, evaluate(node["args"].list(field)[i]), "default"));
        }
    }
    has_closures_ = has_closures_ || !is_comprehension(node);
    Value result = closure_value(translator_, closure, captured);
    for (const Value& decorator : decorators | std::views::reverse)
        result = call(translator_, decorator, {{result}, {}});
    return result;
}

Value Frame::detached(const Value& value, std::vector<size_t>& open) {
    const Values* bound = members_of(value, closure_name);
    const auto* function = (bound != nullptr ? (*bound)[0] : value).as<Object>();
    if (function == nullptr || function->kind != Object::Kind::Closure)
        return map_parts(value, [&](const Value& part) { return detached(part, open); });
    Closure closure = translator_.world->closures[function->id];
    // One that refers to itself is lost.
    if (std::ranges::count(open, function->id) > 0) return value;
    const Pushed entry(open, function->id);
    Values captured = bound != nullptr ? Values(bound->begin() + 1, bound->end()) : Values{};
    if (closure.frame == this && !closure.is_lost) {
        closure.frame = outer_;
        for (const std::string& name : mentioned_variables(*closure.definition)) {
            if (std::ranges::count(closure.captured, name) > 0 ||
                (!locals_.contains(name) && !captured_.contains(name)))
                continue;
            closure.captured.push_back(name);
            captured.push_back(cells_.contains(name)    ? Value(cells_.at(name))
                               : locals_.contains(name) ? values_of({name})[0]
                                                        : captured_.at(name));
        }
    }
    for (Value& each : captured) each = detached(each, open);
    return closure_value(translator_, closure, captured);
}

Value Frame::on_return(const Value& result) {
    if (!has_closures_) return result;
    std::vector<size_t> open;
    for (const auto& [id, held] : Heap(translator_.world->heap)) {
        Fields fields = *held;
        for (auto& entry : fields) entry.second = detached(entry.second, open);
        if (fields != *held) set_fields(translator_, handle_of(translator_, id), fields);
    }
    return detached(result, open);
}

std::optional<Value> Frame::default_of(const std::string& name, int from_end) {
    if (function_.kind == Object::Kind::Function)
        return translator_.host.default_of(translator_, function_, name, from_end);
    const char* field = from_end >= 0 ? "defaults" : "kw_defaults";
    const std::vector<Node>& defaults = definition_["args"].list(field);
    if (from_end >= std::ssize(defaults)) return std::nullopt;
    const size_t position = from_end >= 0 ? defaults.size() - 1 - from_end : -1 - from_end;
    if (!is_literal(defaults[position])) return captured_.at(name_of_default(field, position));
    return defaults[position].kind == "None" ? std::nullopt : std::optional(evaluate(defaults[position]));
}

}  // namespace thalweg::python
