// Functions, lambdas and comprehensions inside a function. Each call is translated in place, and reads
// the variables of the frame around it as they are then.
#include <algorithm>

#include "analysis/effects.h"
#include "frontends/python/conversions.h"
#include "frontends/python/frame.h"
#include "frontends/python/lists.h"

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
      locals_(assigned_variables(definition_)),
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

Value Frame::collect_loop(size_t level, const Value& source, const Value& list) {
    return for_each_case(translator_, {source}, [&](const Values& x) {
        return fold_items(translator_, items_of(translator_, x[0]), 0, list,
                          [&](const Value& so_far, const Value& item) {
                              assign_to(definition_.list("generators")[level]["target"], item);
                              return collect_if(level, 0, so_far);
                          });
    });
}

Value Frame::collect_if(size_t level, size_t test, const Value& list) {
    const std::vector<Node>& loops = definition_.list("generators");
    if (test < loops[level].list("ifs").size()) {
        return conditional(
            translator_, truth(translator_, evaluate(loops[level].list("ifs")[test])),
            [&] { return collect_if(level, test + 1, list); }, [&] { return list; });
    }
    if (level + 1 < loops.size()) return collect_loop(level + 1, evaluate(loops[level + 1]["iter"]), list);
    const Value item = evaluate(definition_["elt"]);
    if (std::ranges::any_of(as_choice(item).cases, &Value::is<Array>))
        translator_.unsupported("a comprehension of arrays with 'if', several loops or a length that varies");
    return appended(translator_, list, item);
}

Value Frame::evaluate_comprehension(const Node& node, const Value& consumer) {
    const Node& loop = node["generators"];
    if (is_true(loop["is_async"].number)) translator_.unsupported("an asynchronous comprehension");
    const bool is_streamed =
        streams_items(consumer) &&
        (node.kind == "ListComp" || consumer.as<Builtin>()->name.starts_with("builtins."));
    if (!is_streamed && node.kind != "ListComp" && !(consumer == Builtin{"builtins.tuple", {}}))
        translator_.unsupported("a generator expression here");
    const Value source = evaluate(loop["iter"]);
    const Value closure = make_closure(node);
    if (node.list("generators").size() > 1 || loop.has("ifs") || source.is<Choice>() ||
        (is_grown(source) && !is_streamed))
        return call(translator_, closure, {{source, Tuple{{}, true}}, {}});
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
