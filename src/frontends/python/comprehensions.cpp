// Comprehensions and generator expressions. Each is a closure, called with one item, or with its whole source
// and what it has gathered so far: a list, a dict, a set, or for any() and all() the answer.
#include <algorithm>

#include "frontends/python/dicts.h"
#include "frontends/python/frame.h"
#include "frontends/python/protocols.h"
#include "frontends/python/shared_lists.h"

namespace thalweg::python {
namespace {

bool is_one_of(const Value& callee, const std::set<std::string>& names) {
    return callee.is<Builtin>() && names.contains(callee.as<Builtin>()->name);
}

// Those that use each item at once and keep none, so that a sequence of any length need not be built.
bool streams_items(const Value& callee, bool is_list) {
    return is_one_of(callee, {"builtins.sum", "builtins.min", "builtins.max"}) ||
           (is_list &&
            is_one_of(callee, {"numpy.array", "numpy.asarray", "numpy.stack", "numpy.sum", "numpy.mean",
                               "numpy.min", "numpy.max", "numpy.argmin", "numpy.argmax"}));
}

// Those that take all the items before they do anything else.
bool takes_all_items(const Value& callee) {
    return streams_items(callee, false) ||
           is_one_of(callee,
                     {"builtins.tuple", "builtins.list", "builtins.sorted", "builtins.set", "builtins.dict",
                      "list.extend", "dict.update", "set.update", "str.method()", "math.fsum", "math.prod"});
}

}  // namespace

bool is_comprehension(const Node& node) {
    return node.kind.ends_with("Comp") || node.kind == "GeneratorExp";
}

Value Frame::run_comprehension(const Values& arguments) {
    if (arguments.size() == 1) {
        assign_to(definition_["generators"]["target"], arguments[0]);
        return evaluate(definition_["elt"]);
    }
    if (arguments[1].is<Number>()) usual_answer_ = arguments[1].as<Number>()->value;
    return collect_loop(0, arguments[0], arguments[1]);
}

Value Frame::collect_loop(size_t level, const Value& source, const Value& gathered) {
    return for_each_type(translator_, iterable_of(translator_, source), [&](const Value& each) {
        std::vector<size_t> iterated = translator_.world->iterated;
        std::ranges::copy(iterated_objects(each), std::back_inserter(iterated));
        const Replaced held(translator_.world->iterated, iterated);
        Items items = items_of(translator_, each);
        items.is_unrolled = items.is_unrolled || is_unrolled(translator_, items.count);
        const Replaced depth(rolled_loops_, rolled_loops_ + (items.is_unrolled ? 0 : 1));
        // The item is not even read once the answer is known.
        const Items positions{items.count, python_number, items.is_unrolled};
        return fold_items(
            translator_, positions, 0, gathered, [&](const Value& so_far, const Value& position) {
                const Expr is_open =
                    usual_answer_ ? eq(so_far.as<Number>()->value, usual_answer_) : boolean(true);
                const auto step = [&] {
                    assign_to(definition_.list("generators")[level]["target"],
                              items.at(position.as<Number>()->value));
                    return collect_if(level, 0, so_far);
                };
                return conditional(translator_, is_open, step, [&] { return so_far; });
            });
    });
}

Value Frame::collect_if(size_t level, size_t first, const Value& gathered) {
    const std::vector<Node>& loops = definition_.list("generators");
    if (first < loops[level].list("ifs").size()) {
        Expr passes = test(translator_, evaluate(loops[level].list("ifs")[first]));
        if (translator_.world->lessons.is_literal)
            passes = translator_.choose(passes, boolean(true), boolean(false));
        return conditional(
            translator_, passes, [&] { return collect_if(level, first + 1, gathered); },
            [&] { return gathered; });
    }
    if (level + 1 < loops.size())
        return collect_loop(level + 1, evaluate(loops[level + 1]["iter"]), gathered);
    const NameSource earlier = translator_.names;
    const Value item = evaluate(definition_[definition_.kind == "DictComp" ? "key" : "elt"]);
    if (usual_answer_) return python_number(test(translator_, item));
    if (gathered.is<Object>()) {
        set_entry(translator_, gathered, item, evaluate_or_none(definition_, "value"));
        return gathered;
    }
    translator_.world->could_be_literal = true;
    const auto is_plain = [](const Value& each) { return each.is<Tuple>(); };
    if (rolled_loops_ == 0 && std::ranges::all_of(as_choice(gathered).cases, is_plain) &&
        (translator_.world->lessons.is_literal ||
         !std::ranges::all_of(as_choice(item).cases, &Value::is<Number>))) {
        return for_each_type(translator_, gathered, [&](const Value& list) {
            return after_plain_method(translator_, list, "append", {item})
                .value_or(std::pair<Value, Value>())
                .first;
        });
    }
    // An array is copied into the list, which is right if nothing else can refer to it.
    const auto may_be_named = [&](const Value& each) {
        const auto* array = each.as<Array>();
        return array != nullptr &&
               (!translator_.is_temporary(array->memory.name) || earlier.has_issued(array->memory.name));
    };
    if (std::ranges::any_of(as_choice(item).cases, may_be_named))
        translator_.unsupported(
            "a comprehension of any length whose items are arrays that may have other names");
    return appended(translator_, gathered, item);
}

Value Frame::evaluate_comprehension(const Node& node, const Value& consumer) {
    const Node& loop = node["generators"];
    if (is_true(loop["is_async"].number)) translator_.unsupported("an asynchronous comprehension");
    const bool is_lazy = node.kind == "GeneratorExp";
    const bool decides = is_lazy && is_one_of(consumer, {"builtins.any", "builtins.all"});
    if (is_lazy && !decides && !takes_all_items(consumer))
        translator_.unsupported("a generator expression here");
    const Value given = evaluate(loop["iter"]);
    const Value closure = make_closure(node);
    const auto gather = [&](const Value& start) { return call(translator_, closure, {{given, start}, {}}); };
    visit(node);
    if (decides)
        return Tuple{{gather(python_number(boolean(consumer.as<Builtin>()->name == "builtins.all")))}};
    if (node.kind == "DictComp" || node.kind == "SetComp")
        return gather(make_dict(translator_, node.kind == "SetComp" ? Form::Set : Form::Dict));
    const Value source = iterable_of(translator_, given);
    if (node.list("generators").size() > 1 || loop.has("ifs") || source.is<Choice>())
        return gather(Tuple{{}, true});
    const Items items = items_of(translator_, source);
    if (streams_items(consumer, !is_lazy) && !items.is_unrolled) {
        translator_.world->could_be_literal = true;
        if (!translator_.world->lessons.is_literal)
            return Iterator{Iterator::Kind::Mapped, {source, closure}};
    }
    // A list of arrays that cannot grow has a version for each length, as a last resort.
    const bool is_known = items.is_unrolled ||
                          as_integer(items.count).value_or(max_unrolled + 1) <= max_unrolled ||
                          (translator_.world->lessons.is_literal && !is_grown(source) &&
                           translator_.insist(le(items.count, max_unrolled)));
    if (!is_known || !iterated_objects(source).empty() || has_lambda(node["elt"]))
        return gather(Tuple{{}, true});
    Tuple list{{}, true};
    const int64_t count = translator_.constant_of(items.count, "a list of a length");
    for (int64_t i = 0; i < count; i++) list.items.push_back(call(translator_, closure, {{items.at(i)}, {}}));
    return list;
}

}  // namespace thalweg::python
