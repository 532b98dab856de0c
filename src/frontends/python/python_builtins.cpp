// Python's built-in functions.
#include <algorithm>

#include "array/formulas.h"
#include "frontends/python/big_integers.h"
#include "frontends/python/calls.h"
#include "frontends/python/dicts.h"
#include "frontends/python/failures.h"
#include "frontends/python/join.h"
#include "frontends/python/lists.h"
#include "frontends/python/objects.h"
#include "frontends/python/operators.h"
#include "frontends/python/protocols.h"
#include "frontends/python/shared_lists.h"
#include "frontends/python/strings.h"
#include "frontends/python/subscripts.h"
#include "ir/complex.h"

namespace thalweg::python {
namespace {

const Values& rest(const Invocation& call) {
    return call["rest"].as<Tuple>()->items;
}

Number real_number(const Invocation& call) {
    const Number number = call.has("x") || call.given.contains("x") ? call.number("x") : Number{0, true};
    if (number.weak && is_complex(number.type()))
        call.translator.fail("TypeError", "a real number is required, not 'complex'");
    return number;
}

Value make_float(const Invocation& call) {
    if (const auto* big = call["x"].as<BigInteger>())
        return big_integer_as(call.translator, *big, Scalar::F64);
    const auto* text = call["x"].as<std::string>();
    const std::optional<double> written =
        text != nullptr ? call.translator.host.float_named(*text) : std::nullopt;
    return python_number(written ? number(Scalar::F64, *written) : real_number(call).as(Scalar::F64));
}

Value make_int(const Invocation& call) {
    if (call["x"].is<std::string>())
        return call.translator.host.ask(call.translator, "apply",
                                        {Dtype{Scalar::I64, Dtype::Form::PythonClass}, call["x"]});
    return python_number(to_python_int(call.translator, real_number(call)));
}

Value make_range(const Invocation& call) {
    const Expr first = call.index("first");
    if (!call.given.contains("stop")) return Range{0, first, 1};
    const Range range{first, call.index("stop"), call.given.contains("step") ? call.index("step") : 1};
    call.translator.check(ne(range.step, 0), "ValueError", "range() arg 3 must not be zero");
    return range;
}

// The first of the items that no later one beats, whatever its type.
Value extreme_of(Translator& translator, const Items& items, bool is_min) {
    return fold_items(translator, items, 1, items.at(0), [&](const Value& best, const Value& next) -> Value {
        const auto* a = best.as<Number>();
        const auto* b = next.as<Number>();
        if (a != nullptr && b != nullptr && a->weak == b->weak && a->type() == b->type() &&
            is_integer(a->type())) {
            return Number{apply(is_min ? Op::Min : Op::Max, {a->value, b->value}), a->weak};
        }
        const Expr beats = truth(translator, operate(translator, is_min ? "less" : "greater", next, best));
        return conditional(translator, beats, [&] { return next; }, [&] { return best; });
    });
}

Value extreme_by_key(const Invocation& call, const Items& items) {
    Translator& translator = call.translator;
    const auto keyed = [&](const Value& item) -> Value {
        return Tuple{{python::call(translator, call["key"], {{item}, {}}), item}};
    };
    const auto key_of = [](const Value& pair) { return pair.as<Tuple>()->items[0]; };
    const auto step = [&](const Value& best, const Value& item) {
        Value next = keyed(item);
        const Value beats =
            operate(translator, call.name == "builtins.min" ? "less" : "greater", key_of(next), key_of(best));
        return conditional(translator, test(translator, beats), [&] { return next; }, [&] { return best; });
    };
    return fold_items(translator, items, 1, keyed(items.at(0)), step).as<Tuple>()->items[1];
}

Value extreme(const Invocation& call) {
    Translator& translator = call.translator;
    const bool is_min = call.name == "builtins.min";
    if (rest(call).empty()) translator.fail("TypeError", "expected at least 1 argument, got 0");
    const Items items = items_of(translator, rest(call).size() == 1 ? rest(call)[0] : call["rest"]);
    const auto search = [&] {
        if (as_integer(items.count) == 0) throw Unreachable();
        return call.has("key") ? extreme_by_key(call, items) : extreme_of(translator, items, is_min);
    };
    if (call.given.contains("default") && rest(call).size() == 1)
        return conditional(translator, lt(0, items.count), search, [&] { return call["default"]; });
    translator.check(lt(0, items.count), "ValueError", "the iterable argument is empty");
    return search();
}

Value any_or_all(const Invocation& call) {
    Translator& translator = call.translator;
    const bool is_all = call.name == "builtins.all";
    const Items items = items_of(translator, call["x"]);
    const auto step = [&](const Value& so_far, const Value& position) {
        const Expr is_open = is_all ? truth(translator, so_far) : ~truth(translator, so_far);
        const auto next = [&] {
            return python_number(test(translator, items.at(position.as<Number>()->value)));
        };
        return conditional(translator, is_open, next, [&] { return so_far; });
    };
    return fold_items(translator, {items.count, python_number, items.is_unrolled}, 0,
                      python_number(boolean(is_all)), step);
}

Value make_complex_number(const Invocation& call) {
    const auto part_of = [&](std::string_view name) {
        const Number number = call.has(name) ? call.number(name) : Number{0, true};
        if (is_complex(number.type()))
            call.translator.unsupported("complex() of two arguments that are not real");
        return number.as(Scalar::F64);
    };
    if (call.has("real") && !call.has("imag")) return python_number(call.number("real").as(Scalar::C128));
    return python_number(make_complex(part_of("real"), part_of("imag")));
}

Value round_number(const Invocation& call) {
    Number number = real_number(call);
    if (call.has("ndigits")) {
        if (number.weak) call.translator.unsupported("round() of a Python number to some digits");
        return call_builtin(call.translator, "numpy.round", {number, call["ndigits"]});
    }
    if (is_complex(number.type())) call.translator.unsupported("round() of a complex number");
    if (is_float(number.type())) number = {apply(Op::Rint, {number.as(Scalar::F64)}), true};
    return python_number(to_python_int(call.translator, number));
}

Value total(const Invocation& call) {
    const Value start = call.has("start") ? call["start"] : python_number(0);
    return fold_items(call.translator, items_of(call.translator, call["x"]), 0, start,
                      [&](const Value& sum, const Value& item) {
                          const auto* number = item.as<Number>();
                          if (call.translator.host.compensates_sums() && number != nullptr && number->weak &&
                              kind_of(number->type()) > 1)
                              call.translator.unsupported("sum() of Python floats");
                          return operate(call.translator, "add", sum, item);
                      });
}

Value make_sequence(const Invocation& call) {
    const bool is_list = call.name == "builtins.list";
    if (!call.given.contains("x")) return Tuple{{}, is_list};
    return is_list ? listed(call.translator, call["x"]) : Tuple{unpack(call.translator, call["x"])};
}

Value divide_with_remainder(const Invocation& call) {
    return Tuple{{binary_operator(call.translator, "floor_divide", call["x"], call["y"]),
                  binary_operator(call.translator, "remainder", call["x"], call["y"])}};
}

Value make_slice_object(const Invocation& call) {
    if (!call.given.contains("stop")) return make_slice(call.translator, {None{}, call["first"], None{}});
    return make_slice(call.translator, {call["first"], call["stop"], call["step"]});
}

Value make_zip(const Invocation& call) {
    const Values sources = rest(call);
    // CPython would raise only once the shortest has ended.
    for (size_t i = 1; i < sources.size() && call.flag("strict"); i++) {
        const Expr first = items_of(call.translator, sources[0]).count;
        if (!call.translator.insist(eq(first, items_of(call.translator, sources[i]).count)))
            call.translator.unsupported("a strict zip() of lengths that may differ");
    }
    return Iterator{Iterator::Kind::Zip, sources};
}

}  // namespace

Definitions python_builtins() {
    using Call = const Invocation&;
    Definitions all{
        {"builtins.range", "first stop? step?", make_range},
        {"builtins.slice", "first stop? step?", make_slice_object},
        {"builtins.len", "x", [](Call call) { return length_of(call.translator, call["x"]); }},
        {"builtins.min builtins.max", "*rest key? default?", extreme},
        {"builtins.any builtins.all", "x", any_or_all},
        {"builtins.sum", "x start?", total},
        {"builtins.abs", "x", [](Call call) { return operate(call.translator, "absolute", call["x"]); }},
        {"builtins.pow", "base exp",
         [](Call call) { return binary_operator(call.translator, "power", call["base"], call["exp"]); }},
        {"builtins.divmod", "x y", divide_with_remainder},
        {"builtins.round", "x ndigits?", round_number},
        {"builtins.bool", "x?", [](Call call) { return python_number(test(call.translator, call["x"])); }},
        {"builtins.int", "x?", make_int},
        {"builtins.float", "x?", make_float},
        {"builtins.complex", "real? imag?", make_complex_number},
        {"builtins.tuple builtins.list", "x?", make_sequence},
        {"builtins.zip", "*rest strict?", make_zip},
        {"builtins.reversed", "x", [](Call call) { return Iterator{Iterator::Kind::Reversed, {call["x"]}}; }},
        {"builtins.enumerate", "iterable start?",
         [](Call call) {
             return Iterator{Iterator::Kind::Enumerate,
                             {call["iterable"], python_number(call.index("start", 0))}};
         }},
    };
    for (const auto part : {object_builtins, iteration_builtins, list_methods, dict_methods, string_functions,
                            warning_functions})
        std::ranges::move(part(), std::back_inserter(all));
    return all;
}

}  // namespace thalweg::python
