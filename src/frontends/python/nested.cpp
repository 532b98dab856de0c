// Functions, lambdas and comprehensions inside a function. Each call is translated in place, and reads
// the variables of the frame around it as they are then.
#include <algorithm>

#include "analysis/effects.h"
#include "frontends/python/frame.h"

namespace thalweg::python {
namespace {

bool is_literal(const Node& node) {
    return node.kind == "Constant" || node.kind == "None" ||
           (node.kind == "UnaryOp" && is_literal(node["operand"]));
}

// Those that use each item at once and keep none, so that a sequence of any length need not be built.
bool streams_items(const Value& callee) {
    static const std::set<std::string> names{"builtins.sum",  "builtins.min", "builtins.max", "numpy.array",
                                             "numpy.asarray", "numpy.stack",  "numpy.sum",    "numpy.mean",
                                             "numpy.min",     "numpy.max",    "numpy.argmin", "numpy.argmax"};
    return callee.is<Builtin>() && names.contains(callee.as<Builtin>()->name);
}

}  // namespace

bool is_comprehension(const Node& node) {
    return node.kind == "ListComp" || node.kind == "GeneratorExp";
}

Frame::Frame(Translator& translator, const Closure& closure, const Object& function)
    : translator_(translator),
      function_(function),
      outer_(closure.frame),
      definition_(*closure.definition),
      file_(outer_->file_),
      locals_(assigned_variables(is_comprehension(definition_) ? definition_["generators"]["target"]
                                                               : definition_)),
      live_(live_variables(definition_)),
      names_at_entry_(translator.names) {}

Frame::~Frame() {
    for (Closure& closure : translator_.closures) {
        if (closure.frame == this) closure.frame = nullptr;
    }
}

Value Frame::make_closure(const Node& node) {
    if (node.has("decorator_list")) translator_.unsupported("a nested function with a decorator");
    for (const char* field : {"defaults", "kw_defaults"}) {
        if (node.has("args") && !std::ranges::all_of(node["args"].list(field), is_literal))
            translator_.unsupported("a nested function with a default that is not a literal");
    }
    std::vector<Closure>& closures = translator_.closures;
    const auto is_this = [&](const Closure& each) { return each.definition == &node && each.frame == this; };
    const size_t id = std::ranges::find_if(closures, is_this) - closures.begin();
    if (id == closures.size()) closures.push_back({&node, this});
    return Object{Object::Kind::Closure, id, (node.has("name") ? node["name"].text : "<lambda>") + "()"};
}

std::optional<Value> Frame::default_of(const std::string& name, int from_end) {
    if (outer_ == nullptr) return translator_.host.default_of(translator_, function_, name, from_end);
    const Node& parameters = definition_["args"];
    const std::vector<Node>& defaults = parameters.list("defaults");
    if (from_end >= std::ssize(defaults)) return std::nullopt;
    const Node& usual = from_end >= 0 ? defaults[defaults.size() - 1 - from_end]
                                      : parameters.list("kw_defaults")[-1 - from_end];
    return usual.kind == "None" ? std::nullopt : std::optional(evaluate(usual));
}

Value Frame::evaluate_comprehension(const Node& node, const Value& consumer) {
    const Node& loop = node["generators"];
    if (node.list("generators").size() > 1 || loop.has("ifs") || is_true(loop["is_async"].number))
        translator_.unsupported("a comprehension with 'if' or several loops");
    const bool is_streamed =
        streams_items(consumer) &&
        (node.kind == "ListComp" || consumer.as<Builtin>()->name.starts_with("builtins."));
    if (!is_streamed && node.kind != "ListComp" && !(consumer == Builtin{"builtins.tuple", {}}))
        translator_.unsupported("a generator expression here");
    const Value source = evaluate(loop["iter"]);
    if (source.is<Choice>()) translator_.unsupported("a comprehension over a value whose type varies");
    const Value closure = make_closure(node);
    if (is_streamed && !source.is<Tuple>()) return Iterator{Iterator::Kind::Mapped, {source, closure}};
    Tuple list{{}, true};
    const Items items = items_of(translator_, source);
    const int64_t count = translator_.constant_of(items.count, "a list of a length");
    if (count > max_unrolled) translator_.unsupported("a list of more than 256 items");
    for (int64_t i = 0; i < count; i++) list.items.push_back(call(translator_, closure, {{items.at(i)}, {}}));
    return list;
}

Value call_without_writes(Translator& translator, const Value& callee, const Value& argument) {
    Value result;
    const Context::Arm arm = translator.collect([&] { result = call(translator, callee, {{argument}, {}}); });
    const auto is_array_write = [](const Memlet& memlet) { return memlet.writes(); };
    if (std::ranges::any_of(effects_of(arm.block).memlets, is_array_write))
        translator.unsupported("a comprehension that changes an array");
    translator.splice(arm.block);
    if (!arm.falls_through) throw Unreachable();
    return result;
}

}  // namespace thalweg::python
