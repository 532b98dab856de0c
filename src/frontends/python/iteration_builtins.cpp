// sorted, map and filter, and what compiles of itertools, functools and operator.
#include "frontends/python/calls.h"
#include "frontends/python/protocols.h"
#include "frontends/python/shared_lists.h"

namespace thalweg::python {
namespace {

using Call = const Invocation&;

Value make_product(Call call) {
    Translator& translator = call.translator;
    Tuple sources;
    Expr count = 1;
    for (int64_t i = 0; i < call.constant("repeat", 1); i++) {
        for (const Value& each : call["rest"].as<Tuple>()->items) {
            // It takes all the items before it gives any.
            const Value source = each.is<Range>() || each.is<Tuple>() ? each : listed(translator, each);
            if (source.is<Choice>()) translator.unsupported("itertools.product of " + describe(each));
            const Expr length = items_of(translator, source).count;
            translator.check(~apply(Op::MulOverflows, {count, length}), unrepresentable,
                             "a product is too long");
            count = translator.index(count * length);
            sources.items.push_back(source);
        }
    }
    return mapped(Range{0, count, 1}, "itertools.product()", {sources});
}

Value item_of_product(Call call) {
    Translator& translator = call.translator;
    Values items = call["sources"].as<Tuple>()->items;
    Expr rest = call.index("position");
    for (size_t i = items.size(); i-- > 0;) {
        const Items source = items_of(translator, items[i]);
        const Expr count = max(source.count, 1);
        const Expr position = translator.index(i > 0 ? rest % count : rest);
        items[i] = source.is_unrolled ? get_item(translator, items[i], python_number(position))
                                      : source.at(position);
        rest = translator.index(rest / count);
    }
    return Tuple{items};
}

Value reduce(Call call) {
    Translator& translator = call.translator;
    return for_each_type(translator, listed(translator, call["iterable"]), [&](const Value& list) {
        const Items items = items_of(translator, list);
        const bool has_start = call.given.contains("initial");
        if (!has_start)
            translator.check(lt(0, items.count), "TypeError",
                             "reduce() of empty iterable with no initial value");
        return fold_items(translator, items, has_start ? 0 : 1, has_start ? call["initial"] : items.at(0),
                          [&](const Value& so_far, const Value& item) {
                              return python::call(translator, call["function"], {{so_far, item}, {}});
                          });
    });
}

Value apply_operator(Call call) {
    static const std::map<std::string_view, std::string_view> ufuncs{
        {"add", "add"},        {"sub", "subtract"},     {"mul", "multiply"},     {"truediv", "divide"},
        {"pow", "power"},      {"mod", "remainder"},    {"matmul", "matmul"},    {"floordiv", "floor_divide"},
        {"eq", "equal"},       {"ne", "not_equal"},     {"lt", "less"},          {"le", "less_equal"},
        {"gt", "greater"},     {"ge", "greater_equal"}, {"and_", "bitwise_and"}, {"or_", "bitwise_or"},
        {"xor", "bitwise_xor"}};
    return operate(call.translator, ufuncs.at(call.name.substr(call.name.find('.') + 1)), call["a"],
                   call["b"]);
}

}  // namespace

Definitions iteration_builtins() {
    return {
        {"builtins.sorted", "iterable * key? reverse?",
         [](Call call) {
             return sorted(call.translator, call["iterable"], call["key"], call.flag("reverse"));
         }},
        {"builtins.map", "function *rest",
         [](Call call) {
             const Iterator rows{Iterator::Kind::Zip, call["rest"].as<Tuple>()->items};
             return mapped(rows, "map()", {call["function"]});
         }},
        {"map()", "function row",
         [](Call call) {
             return python::call(call.translator, call["function"], {call["row"].as<Tuple>()->items, {}});
         }},
        // See all_items().
        {"builtins.filter", "function iterable",
         [](Call call) { return mapped(call["iterable"], "filter()", {call["function"]}); }},
        {"filter()", "function item",
         [](Call call) -> Value {
             call.translator.unsupported("a loop over filter(); make a list of it first");
         }},
        {"itertools.product", "*rest repeat?", make_product},
        {"itertools.product()", "sources position", item_of_product},
        {"functools.reduce", "function iterable initial?", reduce},
        {"operator.add operator.sub operator.mul operator.truediv operator.floordiv operator.mod "
         "operator.pow "
         "operator.matmul operator.eq operator.ne operator.lt operator.le operator.gt operator.ge "
         "operator.and_ "
         "operator.or_ operator.xor",
         "a b", apply_operator},
        {"operator.neg", "a", [](Call call) { return operate(call.translator, "negative", call["a"]); }},
        {"operator.index", "a",
         [](Call call) { return python_number(to_index(call.translator, call["a"])); }},
        {"operator.itemgetter", "key",
         [](Call call) { return Builtin{"operator.itemgetter()", {call["key"]}}; }},
        {"operator.itemgetter()", "key x",
         [](Call call) { return read_item(call.translator, call["x"], call["key"]); }},
    };
}

}  // namespace thalweg::python
