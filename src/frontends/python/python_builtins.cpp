// Python's built-in functions.
#include <algorithm>

#include "array/formulas.h"
#include "frontends/python/big_integers.h"
#include "frontends/python/functions.h"
#include "frontends/python/join.h"
#include "frontends/python/lists.h"
#include "frontends/python/operators.h"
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

Value make_range(const Invocation& call) {
    const Expr first = call.index("first");
    if (!call.given.contains("stop")) return Range{0, first, 1};
    const Range range{first, call.index("stop"), call.given.contains("step") ? call.index("step") : 1};
    call.translator.check(ne(range.step, 0), "ValueError", "range() arg 3 must not be zero");
    return range;
}

Value length(const Invocation& call) {
    if (call["x"].is<Iterator>()) call.translator.fail("TypeError", "an iterator has no len()");
    return python_number(items_of(call.translator, call["x"]).count);
}

// The first of the operands that no later one beats, whatever its type.
Value extreme(const Invocation& call) {
    Translator& translator = call.translator;
    const bool is_min = call.name == "builtins.min";
    if (rest(call).empty()) translator.fail("TypeError", "expected at least 1 argument, got 0");
    const Items items = items_of(translator, rest(call).size() == 1 ? rest(call)[0] : call["rest"]);
    translator.check(lt(0, items.count), "ValueError", "the iterable argument is empty");
    return fold_items(translator, items, 1, items.at(0), [&](const Value& best, const Value& next) -> Value {
        const auto* a = best.as<Number>();
        const auto* b = next.as<Number>();
        if (a != nullptr && b != nullptr && a->weak == b->weak && a->type() == b->type() &&
            is_integer(a->type())) {
            return Number{apply(is_min ? Op::Min : Op::Max, {a->value, b->value}), a->weak};
        }
        const Expr beats =
            truth(translator, binary_operator(translator, is_min ? "less" : "greater", next, best));
        return conditional(translator, beats, [&] { return next; }, [&] { return best; });
    });
}

Value any_or_all(const Invocation& call) {
    Translator& translator = call.translator;
    const bool is_all = call.name == "builtins.all";
    return fold_items(translator, items_of(translator, call["x"]), 0, python_number(boolean(is_all)),
                      [&](const Value& so_far, const Value& next) {
                          const Expr is_open =
                              is_all ? truth(translator, so_far) : ~truth(translator, so_far);
                          return conditional(
                              translator, is_open, [&] { return python_number(truth(translator, next)); },
                              [&] { return so_far; });
                      });
}

bool is_instance(Translator& translator, const Value& value, const Value& type) {
    const auto* number = value.as<Number>();
    const bool is_numpy = number != nullptr && !number->weak;
    if (const auto* several = type.as<Tuple>(); several != nullptr && !several->is_list) {
        return std::ranges::any_of(several->items,
                                   [&](const Value& each) { return is_instance(translator, value, each); });
    }
    const bool is_known = number != nullptr || value.is<Array>() || value.is<Tuple>() || value.is<None>() ||
                          value.is<std::string>();
    const auto* dtype = type.as<Dtype>();
    if (is_known && dtype != nullptr && dtype->form == Dtype::Form::NumpyClass)
        return is_numpy && number->type() == dtype->type;
    if (is_known && dtype != nullptr && dtype->form == Dtype::Form::PythonClass) {
        // bool derives from int, np.float64 from float, and np.complex128 from complex.
        if (number == nullptr || (is_numpy && kind_of(dtype->type) < 2)) return false;
        return number->type() == dtype->type ||
               (number->type() == Scalar::Bool && dtype->type == Scalar::I64);
    }
    const std::map<std::string, bool> answers{
        {"numpy.ndarray", value.is<Array>()},
        {"numpy.generic", is_numpy},
        {"numpy.number", is_numpy && kind_of(number->type()) > 0},
        {"numpy.integer", is_numpy && kind_of(number->type()) == 1},
        {"numpy.floating", is_numpy && kind_of(number->type()) == 2},
        {"builtins.tuple", value.is<Tuple>() && !value.as<Tuple>()->is_list},
        {"builtins.list", value.is<Tuple>() && value.as<Tuple>()->is_list},
        {"builtins.str", value.is<std::string>()}};
    if (!is_known || !type.is<Builtin>() || !answers.contains(describe(type))) {
        translator.unsupported("isinstance() of " + describe(value) + " and " + describe(type));
    }
    return answers.at(describe(type));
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
                          return binary_operator(call.translator, "add", sum, item);
                      });
}

Value make_sequence(const Invocation& call) {
    if (const auto list = as_grown_list(call["x"]);
        call.name == "builtins.list" && is_grown(call["x"]) && (!list || !list->types.empty()))
        return get_list_item(call.translator, call["x"], Slice{});
    return Tuple{call.has("x") ? unpack(call.translator, call["x"]) : Values{}, call.name == "builtins.list"};
}

Value divide_with_remainder(const Invocation& call) {
    return Tuple{{binary_operator(call.translator, "floor_divide", call["x"], call["y"]),
                  binary_operator(call.translator, "remainder", call["x"], call["y"])}};
}

Value make_slice_object(const Invocation& call) {
    if (!call.given.contains("stop")) return make_slice(call.translator, {None{}, call["first"], None{}});
    return make_slice(call.translator, {call["first"], call["stop"], call["step"]});
}

}  // namespace

Definitions python_builtins() {
    using Call = const Invocation&;
    return {
        {"builtins.range", "first stop? step?", make_range},
        {"builtins.slice", "first stop? step?", make_slice_object},
        {"builtins.len", "x", length},
        {"builtins.min builtins.max", "*rest", extreme},
        {"builtins.any builtins.all", "x", any_or_all},
        {"builtins.isinstance", "x type",
         [](Call call) {
             return python_number(boolean(is_instance(call.translator, call["x"], call["type"])));
         }},
        {"builtins.sum", "x start?", total},
        {"builtins.abs", "x",
         [](Call call) { return unary_operator(call.translator, "absolute", call["x"]); }},
        {"builtins.pow", "base exp",
         [](Call call) { return binary_operator(call.translator, "power", call["base"], call["exp"]); }},
        {"builtins.divmod", "x y", divide_with_remainder},
        {"builtins.round", "x ndigits?", round_number},
        {"builtins.bool", "x?", [](Call call) { return python_number(truth(call.translator, call["x"])); }},
        {"builtins.int", "x?",
         [](Call call) { return python_number(to_python_int(call.translator, real_number(call))); }},
        {"builtins.float", "x?", make_float},
        {"builtins.complex", "real? imag?", make_complex_number},
        {"builtins.tuple builtins.list", "x?", make_sequence},
        {"builtins.zip", "*rest", [](Call call) { return Iterator{Iterator::Kind::Zip, rest(call)}; }},
        {"builtins.reversed", "x", [](Call call) { return Iterator{Iterator::Kind::Reversed, {call["x"]}}; }},
        {"builtins.enumerate", "iterable start?",
         [](Call call) {
             return Iterator{Iterator::Kind::Enumerate,
                             {call["iterable"], python_number(call.index("start", 0))}};
         }},
    };
}

}  // namespace thalweg::python
