#include "frontends/python/shared_lists.h"

#include <algorithm>
#include <ranges>

#include "array/bins.h"
#include "array/elementwise.h"
#include "array/formulas.h"
#include "array/reshape.h"
#include "array/sorting.h"
#include "frontends/python/calls.h"
#include "frontends/python/operators.h"
#include "frontends/python/protocols.h"

namespace thalweg::python {
namespace {

constexpr const char* items_key = "items";
// A list no longer than this may be a shape, or hold items of several types.
constexpr int64_t max_short = 16;

Value empty_list() {
    return Tuple{{}, true};
}

Value initial_contents(Translator& translator, const Object& list) {
    if (!instance_of(translator, list)->is_read) {
        const Value items =
            given_items(translator, *instance_of(translator, list)->input, Part::Items, "a list");
        Instance& instance = *instance_of(translator, list);
        instance.initial = {{std::string(items_key), items}};
        instance.is_read = true;
        if (std::exchange(instance.is_only_appended_to, false)) throw Restart();
    }
    return instance_of(translator, list)->initial[0].second;
}

// An integer that depends on the arguments alone. Each of its values is then a version.
std::optional<int64_t> known_index(Translator& translator, const Value& value, size_t count) {
    const Expr index = value.is<Number>() ? try_index(translator, value) : Expr();
    if (!index || as_integer(index) || std::cmp_greater(count, max_short))
        return index ? as_integer(index) : std::nullopt;
    try {
        return translator.constant_of(index, "");
    } catch (const Unsupported&) {
        return std::nullopt;
    }
}

bool has_arrays(const Value& value) {
    return std::ranges::any_of(as_choice(value).cases, &Value::is<Array>);
}

void append(Translator& translator, const Object& list, const Value& item, bool is_new) {
    const Value held = field(translator, list, std::string(items_key));
    const auto has_named_arrays = [](const Value& each) {
        return each.is<Tuple>() && std::ranges::any_of(each.as<Tuple>()->items, has_arrays);
    };
    if (has_arrays(item) && (!is_new || std::ranges::any_of(as_choice(held).cases, has_named_arrays)))
        translator.unsupported(
            "an append in a loop of an array that may have another name; append a .copy()");
    set_field(translator, list, std::string(items_key),
              append_parked(translator, held, item, slots_of(translator, list, items_key)));
}

// Stable, and in Python's order. `keys` are numbers or tuples of them.
Array sorting_order(Translator& translator, const Value& keys, bool reverses) {
    Values columns = columns_of(keys);
    if (columns.empty()) columns = {keys};
    std::optional<Array> order;
    for (const Value& column : columns | std::views::reverse) {
        const GrownList list = as_grown_list(column).value_or(GrownList{});
        if (list.types.empty() || is_complex(list.items.type()) || is_half(list.items.type()))
            translator.unsupported("sorting " + describe(keys));
        const Array& values = list.items;
        const Expr last = values.shape[0] - 1;
        if (is_float(values.type())) {
            const auto is_nan = [&](const Exprs& at) { return formulas::is_nan(values(at)); };
            translator.check(~holds_anywhere(translator, values.shape, is_nan), unrepresentable,
                             "the order of a list that holds NaN depends on CPython's algorithm");
        }
        const auto from = [&](Expr at) { return order ? (*order)({at}) : reverses ? last - at : at; };
        const Array moved =
            generate(translator, values.shape, {}, [&](const Exprs& at) { return values({from(at[0])}); });
        const Array positions = argsort(translator, moved, 0);
        order = generate(translator, values.shape, {}, [&](const Exprs& at) { return from(positions(at)); });
    }
    if (!reverses) return *order;
    return generate(translator, order->shape, {},
                    [&](const Exprs& at) { return (*order)({order->shape[0] - 1 - at[0]}); });
}

Value collected(Translator& translator, const Items& items,
                const std::function<Value(const Value&)>& change) {
    return fold_items(translator, items, 0, empty_list(), [&](const Value& so_far, const Value& item) {
        const Value added = change(item);
        if (has_arrays(added)) translator.unsupported("a list of any length whose items are views");
        return appended(translator, so_far, added);
    });
}

// Of the first item that equals it, or -1.
Value position_of(Translator& translator, const Value& list, const Value& wanted) {
    return for_each_type(translator, contents(translator, list), [&](const Value& each) {
        const Items items =
            items_of(translator, Iterator{Iterator::Kind::Enumerate, {each, python_number(0)}});
        return fold_items(
            translator, items, 0, python_number(-1), [&](const Value& so_far, const Value& pair) {
                const Expr found = so_far.as<Number>()->value;
                const Values& x = pair.as<Tuple>()->items;
                const Expr is_first = lt(found, 0) & is_among(translator, wanted, Tuple{{x[1]}});
                return python_number(translator.index(select(is_first, x[0].as<Number>()->value, found)));
            });
    });
}

Value index_of(const Invocation& call) {
    const Value position = position_of(call.translator, call["self"], call["x"]);
    call.translator.check(le(0, position.as<Number>()->value), "ValueError",
                          "the item is not in the sequence");
    return position;
}

Value count_of(const Invocation& call) {
    Translator& translator = call.translator;
    return for_each_type(translator, contents(translator, call["self"]), [&](const Value& each) {
        return fold_items(
            translator, items_of(translator, each), 0, python_number(0), [&](const Value& n, const Value& x) {
                return python_number(n.as<Number>()->value +
                                     cast(Scalar::I64, is_among(translator, call["x"], Tuple{{x}})));
            });
    });
}

Value sort_in_place(const Invocation& call) {
    Translator& translator = call.translator;
    if (is_bare_list(call["self"])) share_lists(translator, "sort() of this list");
    const Object& list = *call["self"].as<Object>();
    const Value result = sorted(translator, list, call["key"], call.flag("reverse"));
    prepare_change(translator, list, false);
    set_list_field(translator, list, items_key, result);
    return None{};
}

}  // namespace

bool is_unrolled(Translator& translator, Expr count) {
    translator.world->could_be_literal = true;
    return translator.world->lessons.is_literal && translator.insist(le(count, max_short)) &&
           known_index(translator, python_number(count), 0);
}

Value boxed(Translator& translator, const Value& value) {
    if (!translator.world->lessons.shares_lists || !holds_any(value, is_bare_list)) return value;
    const auto box = [&](const Value& part) { return boxed(translator, part); };
    Value inside = value.is<Tuple>() || value.is<Choice>() ? map_parts(value, box) : value;
    if (!is_bare_list(value)) return inside;
    Object list = make_instance(translator, {.form = Form::List, .description = "a list"});
    set_list_field(translator, list, items_key, inside);
    return list;
}

Value given_items(Translator& translator, size_t input, Part part, const std::string& what) {
    const Values given = items_or_self(translator.host.part(translator, input, part, "").value_or(Value()));
    if (given.size() == 2 && given[0].is<Array>() && given[1].is<Dtype>())
        return list_over(*given[0].as<Array>(), *given[1].as<Dtype>());
    if (given.size() != 1 || !given[0].is<Tuple>())
        translator.unsupported(what + " of more than 64 items that are not numbers of one type");
    return Tuple{given[0].as<Tuple>()->items, true};
}

void load_list(Translator& translator, const Object& list) {
    const Value items = instance_of(translator, list)->is_only_appended_to
                            ? empty_list()
                            : initial_contents(translator, list);
    begin_life(translator, list.id);
    set_list_field(translator, list, items_key,
                   translator.world->lessons.is_literal ? items : ready_to_change(translator, items));
    translator.world->could_be_literal = true;
}

Value contents(Translator& translator, const Value& value) {
    if (value.is<Choice>())
        return map_parts(value, [&](const Value& each) { return contents(translator, each); });
    if (!has_form(translator, value, Form::List)) return value;
    const Object& list = *value.as<Object>();
    if (instance_of(translator, list)->input) {
        const Value first = initial_contents(translator, list);
        if (!instance_of(translator, list)->is_changed) return first;
    }
    return list_field(translator, list, items_key);
}

Value opened(Translator& translator, const Value& value) {
    constexpr int max_depth = 32;
    const std::function<Value(const Value&, int)> open = [&](const Value& each, int depth) {
        if (depth > max_depth) translator.unsupported("lists nested more than 32 deep");
        Value inside = contents(translator, each);
        if (!inside.is<Tuple>() && !inside.is<Choice>()) return inside;
        return map_parts(inside, [&](const Value& part) { return open(part, depth + 1); });
    };
    const bool has_lists =
        holds_any(value, [&](const Value& part) { return has_form(translator, part, Form::List); });
    return has_lists ? open(value, 0) : value;
}

Value iterate_list(Translator& translator, const Value& list) {
    Value now = contents(translator, list);
    const Instance& instance = *instance_of(translator, list);
    if (instance.input && !instance.is_changed) return now;
    const auto lazily = [&](const Value& each) {
        const Expr count = items_of(translator, each).count;
        if (!each.is<Tuple>()) return mapped(Range{0, count, 1}, "list.__getitem__", {list});
        Exprs positions;
        for (int64_t i = 0; i < std::ssize(each.as<Tuple>()->items); i++) positions.emplace_back(i);
        return mapped(tuple_of(positions), "list.__getitem__", {list});
    };
    return now.is<Choice>() ? map_parts(now, lazily) : lazily(now);
}

std::optional<std::pair<Value, Value>> after_plain_method(Translator& translator, const Value& list,
                                                          const std::string& method,
                                                          const Values& arguments) {
    if (!list.is<Tuple>() || !list.as<Tuple>()->is_list) return std::nullopt;
    Values items = list.as<Tuple>()->items;
    const auto count = std::ssize(items);
    Value result;
    if (method == "append") {
        items.push_back(arguments[0]);
    } else if (method == "extend") {
        if (!arguments[0].is<Tuple>() &&
            !(translator.world->lessons.is_literal && !arguments[0].is<Choice>() &&
              is_unrolled(translator, items_of(translator, arguments[0]).count)))
            return std::nullopt;
        for (const Value& item : unpack(translator, arguments[0])) items.push_back(item);
    } else if (method == "reverse" || method == "clear") {
        method == "clear" ? items.clear() : void(std::ranges::reverse(items));
    } else {
        const auto given = arguments.empty() ? -1 : known_index(translator, arguments[0], items.size());
        if (!given) return std::nullopt;
        const int64_t position = *given < 0 ? *given + count : *given;
        if (method == "insert") {
            items.insert(items.begin() + std::clamp<int64_t>(position, 0, count), arguments[1]);
        } else if (position < 0 || position >= count) {
            translator.fail("IndexError", "list index out of range");
        } else if (method == "pop") {
            result = items[position];
            items.erase(items.begin() + position);
        } else {
            items[position] = arguments[1];
        }
    }
    return std::pair(Value(Tuple{items, true}), result);
}

Value call_list_method(Translator& translator, const Value& list, const std::string& method,
                       const Values& arguments, bool is_new) {
    if (is_bare_list(list)) share_lists(translator, method + "() on this list");
    const Object& object = *list.as<Object>();
    const Values given = method == "extend" ? Values{all_items(translator, arguments[0])} : arguments;
    const bool only_adds = method == "append" || method == "extend";
    if (!only_adds) contents(translator, list);
    Instance& instance = *instance_of(translator, list);
    if (instance.input && !instance.is_read) instance.is_only_appended_to = true;
    const bool is_outside_loops =
        translator.world->loop_start.value_or(0) <= (instance.input ? 0 : object.id) &&
        !(instance.input && translator.world->loop_start);
    prepare_change(translator, object, method != "__setitem__" && method != "reverse");
    const auto [after, result] = [&]() -> std::pair<Value, Value> {
        const Value held = field(translator, object, std::string(items_key));
        const auto is_constant_position = [&] { return given[0].is<Number>() && is_constant(given[0]); };
        if (is_outside_loops || (method == "__setitem__" && is_constant_position())) {
            if (const auto edited = after_plain_method(translator, held, method, given)) return *edited;
        }
        if (method == "append") return {Unbound{}, None{}};
        const Slots slots = slots_of(translator, object, items_key);
        if (method == "pop") return pop_parked(translator, held, given, slots);
        const Value before = unparked(translator, held, slots);
        const Value changed = method == "__setitem__" ? with_item(translator, before, given[0], given[1])
                                                      : after_method(translator, before, method, given).first;
        return {parked(translator, changed, slots, before), None{}};
    }();
    if (after.is<Unbound>()) append(translator, object, given[0], is_new);
    if (!after.is<Unbound>()) set_field(translator, object, std::string(items_key), after);
    return result;
}

Value listed(Translator& translator, const Value& source) {
    return for_each_type(translator, all_items(translator, source), [&](const Value& each) -> Value {
        if (const auto list = as_grown_list(each); is_grown(each) && (!list || !list->types.empty()))
            return is_unrolled(translator, items_of(translator, each).count)
                       ? Tuple{unpack(translator, each), true}
                       : get_list_item(translator, each, Slice{});
        const Items items = items_of(translator, each);
        const bool has_rows = is_grown(each) || (each.is<Array>() && each.as<Array>()->rank() > 1);
        if (items.is_unrolled || has_rows ||
            as_integer(items.count).value_or(max_unrolled + 1) <= max_unrolled ||
            is_unrolled(translator, items.count))
            return Tuple{unpack(translator, each), true};
        return collected(translator, items, [](const Value& item) { return item; });
    });
}

Value filtered(Translator& translator, const Value& source, const Value& predicate) {
    return for_each_type(translator, source, [&](const Value& each) {
        return fold_items(translator, items_of(translator, each), 0, empty_list(),
                          [&](const Value& so_far, const Value& x) {
                              if (has_arrays(x)) translator.unsupported("filter() of arrays");
                              const Value verdict =
                                  predicate.is<None>() ? x : call_without_writes(translator, predicate, x);
                              return conditional(
                                  translator, test(translator, verdict),
                                  [&] { return appended(translator, so_far, x); }, [&] { return so_far; });
                          });
    });
}

Value sorted(Translator& translator, const Value& source, const Value& key, bool reverses) {
    return for_each_type(translator, listed(translator, source), [&](const Value& list) -> Value {
        if (key.is<None>() && is_constant(list))
            return translator.host.ask(translator, "sort", {list, python_number(boolean(reverses))});
        const Items items = items_of(translator, list);
        const Value keys = collected(translator, items, [&](const Value& item) {
            return key.is<None>() ? item : call_without_writes(translator, key, item);
        });
        return for_each_type(translator, keys, [&](const Value& each) -> Value {
            if (each.is<Tuple>()) return empty_list();
            const Array order = sorting_order(translator, each, reverses);
            if (list.is<Tuple>() && std::ssize(list.as<Tuple>()->items) <= max_short) {
                Tuple result{{}, true};
                for (int64_t i = 0; i < std::ssize(list.as<Tuple>()->items); i++)
                    result.items.push_back(
                        get_item(translator, list, python_number(translator.let(order({i})))));
                return result;
            }
            return permuted(translator, ready_to_change(translator, list), order);
        });
    });
}

Value sequence_operator(Translator& translator, std::string_view name, const Value& left,
                        const Value& right) {
    const auto is_list = [](const Value& x) { return std::ranges::all_of(as_choice(x).cases, is_bare_list); };
    if (name == "add" && is_list(left) && is_list(right) && !(left.is<Tuple>() && right.is<Tuple>()))
        return after_method(translator, listed(translator, left), "extend", {right}).first;
    const auto* single = left.as<Tuple>();
    if (name == "multiply" && single != nullptr && single->is_list && single->items.size() == 1 &&
        single->items[0].is<Number>() && right.is<Number>()) {
        const Expr count = to_index(translator, right);
        if (as_integer(count).value_or(max_unrolled + 1) > max_unrolled && !is_unrolled(translator, count))
            return repeated(translator, *single->items[0].as<Number>(), count);
    }
    return binary_operator(translator, name, left, right);
}

Definitions list_methods() {
    using Call = const Invocation&;
    const auto edit = [](Call call) {
        Values arguments;
        for (const char* name : {"index", "x"}) {
            if (call.given.contains(name)) arguments.push_back(call[name]);
        }
        return call_list_method(call.translator, call["self"], std::string(call.name.substr(5)), arguments);
    };
    return {
        {"list.append list.extend", "self x", edit},
        {"list.insert", "self index x", edit},
        {"list.pop", "self index?", edit},
        {"list.clear list.reverse", "self", edit},
        {"list.remove", "self x",
         [](Call call) {
             call_list_method(call.translator, call["self"], "pop", {index_of(call)});
             return Value();
         }},
        {"list.sort", "self * key? reverse?", sort_in_place},
        {"list.copy", "self", [](Call call) { return listed(call.translator, call["self"]); }},
        {"list.index tuple.index", "self x", index_of},
        {"list.count tuple.count", "self x", count_of},
        {"list.__getitem__", "self index",
         [](Call call) { return read_item(call.translator, call["self"], call["index"]); }},
    };
}

}  // namespace thalweg::python
