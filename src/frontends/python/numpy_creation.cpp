// NumPy's functions that make or convert arrays.
#include <set>

#include "array/elementwise.h"
#include "array/flat.h"
#include "array/reshape.h"
#include "frontends/python/array_arguments.h"
#include "frontends/python/lists.h"

namespace thalweg::python {
namespace {

using Call = const Invocation&;

Array filled(Call call, Scalar type, const Exprs& shape, const Order& order) {
    Translator& translator = call.translator;
    const Array result = allocate(translator, type, shape, order);
    if (call.name.starts_with("numpy.zeros")) fill(translator, result, 0);
    if (call.name.starts_with("numpy.ones")) fill(translator, result, 1);
    if (!call.name.starts_with("numpy.full")) return result;
    const Operand value = call.operand("fill_value");
    if (const auto* number = std::get_if<Number>(&value)) {
        fill(translator, result, adopt(translator, *number, type));
    } else {
        assign(translator, result, std::get<Array>(value));
    }
    return result;
}

Value make_new(Call call) {
    const Exprs shape = to_shape(call.translator, call["shape"]);
    const Scalar usual =
        call.name == "numpy.full" && !call.has("dtype") ? type_of(call.operand("fill_value")) : Scalar::F64;
    return filled(call, call.dtype().value_or(usual), shape, order_of(call, std::ssize(shape), 'C'));
}

Value make_like(Call call) {
    const Array model = call.array("a");
    const Exprs shape = call.has("shape") ? to_shape(call.translator, call["shape"]) : model.shape;
    return filled(call, call.dtype().value_or(model.type()), shape,
                  order_of(call, std::ssize(shape), 'K', &model));
}

// Whether the array may stand as it is where this order is asked for.
bool suits_order(Call call, const Array& array, char letter) {
    if (letter == 'K' || (letter == 'A' && !call.name.ends_with("astype"))) return true;
    Expr suits = boolean(false);
    if (letter != 'F') suits = suits | is_dense(array, row_major(array.rank()));
    if (letter != 'C') suits = suits | is_dense(array, column_major(array.rank()));
    return call.translator.constant_of(suits, std::string(call.name) + " of a layout") != 0;
}

enum class Copy : uint8_t { Always, IfNeeded, Never };

Array converted(Call call, const Value& value, Copy copying, char usual_order) {
    Translator& translator = call.translator;
    const bool is_new = !value.is<Array>();
    Array source = is_new ? to_array(translator, value, call.dtype()) : *value.as<Array>();
    const Scalar type = call.dtype().value_or(source.type());
    const bool is_kept = (is_new || copying != Copy::Always) && type == source.type() &&
                         suits_order(call, source, order_letter(call, usual_order));
    if (copying == Copy::Never && (is_new || !is_kept))
        translator.fail("ValueError", "Unable to avoid copy while creating an array as requested.");
    return is_kept ? source
                   : copy(translator, source, type, order_of(call, source.rank(), usual_order, &source));
}

Value make_array(Call call) {
    Copy copying = call.name == "numpy.array" && !call.given.contains("copy") ? Copy::Always : Copy::IfNeeded;
    if (call.has("copy")) copying = call.flag("copy") ? Copy::Always : Copy::Never;
    return with_rank(converted(call, call["a"], copying, 'K'), call.constant("ndmin"));
}

Value make_cast(Call call) {
    if (!call.has("dtype")) call.translator.unsupported("astype() with no dtype");
    check_cast(call, call.array("a").type(), *call.dtype(), "unsafe");
    const Array result =
        converted(call, call.array("a"), call.flag("copy", true) ? Copy::Always : Copy::IfNeeded, 'K');
    return call["a"].is<Number>() ? Value(collapse(call.translator, result)) : Value(result);
}

Value make_copy(Call call) {
    return converted(call, call["a"], Copy::Always, call.name == "numpy.copy" ? 'K' : 'C');
}

Value make_dense(Call call) {
    return with_rank(
        converted(call, call["a"], Copy::IfNeeded, call.name == "numpy.asfortranarray" ? 'F' : 'C'), 1);
}

Value make_finite(Call call) {
    Array result = converted(call, call["a"], Copy::IfNeeded, 'K');
    if (kind_of(result.type()) > 1) {
        call.translator.check(truth(call.translator, call.numpy("all", {call.ufunc("isfinite", {result})})),
                              "ValueError", "array must not contain infs or NaNs");
    }
    return result;
}

Value with_requirements(Call call) {
    // Every array here is aligned, and of NumPy's own class.
    const std::map<std::string, char> letters{{"C", 'C'},
                                              {"C_CONTIGUOUS", 'C'},
                                              {"CONTIGUOUS", 'C'},
                                              {"F", 'F'},
                                              {"F_CONTIGUOUS", 'F'},
                                              {"FORTRAN", 'F'},
                                              {"W", 'W'},
                                              {"WRITEABLE", 'W'},
                                              {"A", 'A'},
                                              {"ALIGNED", 'A'},
                                              {"E", 'A'},
                                              {"ENSUREARRAY", 'A'}};
    Values words = call.has("requirements") ? items_or_self(call["requirements"]) : Values{};
    if (const auto* text = call["requirements"].as<std::string>()) {
        words.clear();
        for (const char letter : *text) words.emplace_back(std::string(1, letter));
    }
    std::set<char> wanted;
    for (const Value& word : words) {
        const auto known = word.is<std::string>() ? letters.find(*word.as<std::string>()) : letters.end();
        if (known == letters.end()) call.translator.unsupported("np.require with these requirements");
        wanted.insert(known->second);
    }
    if (wanted.contains('C') && wanted.contains('F'))
        call.translator.fail("ValueError", "Cannot specify both C and F order");
    const char order = wanted.contains('C') ? 'C' : wanted.contains('F') ? 'F' : words.empty() ? 'K' : 'A';
    Array result = converted(call, call["a"], Copy::IfNeeded, order);
    if (!wanted.contains('W') || result.writability == Writability::Writable) return result;
    if (result.writability != Writability::ReadOnly)
        call.translator.unsupported("np.require of an array whose elements share memory");
    return converted(call, result, Copy::Always, order);
}

Value from_items(Call call) {
    Translator& translator = call.translator;
    if (!call.has("dtype")) translator.unsupported("np.fromiter with no dtype");
    Items items = items_of(translator, call["iter"]);
    const Expr wanted = call.index("count", -1);
    translator.check(le(wanted, items.count), "ValueError",
                     "iterator too short: Expected {} but iterator had only {} items.",
                     {wanted, items.count});
    items.count = translator.index(translator.choose(lt(wanted, 0), items.count, wanted));
    return vector_of_items(translator, items, *call.dtype());
}

// np.float32(x) and its kin.
Value make_scalar(Call call) {
    const Scalar type = *call.dtype();
    if (call["value"].is<BigInteger>())
        return collapse(call.translator, to_array(call.translator, call["value"], type));
    const Operand value = call.given.contains("value") ? call.operand("value") : Number{0, true};
    const auto* number = std::get_if<Number>(&value);
    if (number == nullptr) return collapse(call.translator, to_array(call.translator, call["value"], type));
    return Number{number->weak ? to_element(call.translator, *number, type) : number->as(type)};
}

Value quiet_errors(Call call) {
    for (const auto& [kind, mode] : call.given) {
        const bool is_quiet = mode.is<None>() || mode == std::string("ignore") || mode == std::string("warn");
        if (!is_quiet) call.translator.unsupported("np.errstate that does more than warn");
    }
    return Builtin{"numpy.errstate()", {}};
}

Value fill_in_place(Call call) {
    const Array target = call.array("a");
    prepare_write(call.translator, target);
    fill(call.translator, target, to_element(call.translator, call.number("value"), target.type()));
    return None{};
}

Value python_item(Call call) {
    Translator& translator = call.translator;
    const Array source = call.array("a");
    const Values& rest = rest_of(call);
    const Exprs given = to_integers(translator, rest.size() == 1 ? rest[0] : call["rest"]);
    Exprs at(source.rank(), 0);
    if (given.empty()) {
        translator.check(eq(source.size(), 1), "ValueError",
                         "can only convert an array of size 1 to a Python scalar");
    } else if (given.size() == at.size()) {
        for (int axis = 0; axis < source.rank(); axis++)
            at[axis] = checked_position(translator, given[axis], source.shape[axis], axis);
    } else if (given.size() == 1) {
        at = unravel(checked_position(translator, given[0], source.size(), 0), source.shape);
    } else {
        translator.fail("ValueError", "incorrect number of indices for array");
    }
    return to_python_number(translator, Number{translator.let(source(at))});
}

Value python_list(Call call) {
    Translator& translator = call.translator;
    const Array source = call.array("a");
    if (source.rank() == 0) return to_python_number(translator, call.number("a"));
    if (source.rank() > 1 || source.type() == Scalar::U64)
        translator.unsupported("tolist() of several axes, or of uint64");
    const Value zero = to_python_number(translator, Number{integer(source.type(), 0)});
    Value list = repeated(translator, *zero.as<Number>(), source.shape[0]);
    assign(translator, as_grown_list(list)->items, source);
    return list;
}

}  // namespace

Definitions numpy_creation() {
    return {
        {"numpy.empty numpy.zeros numpy.ones", "shape dtype? order?", make_new},
        {"numpy.ndarray", "shape dtype? * order?", make_new},
        {"numpy.full", "shape fill_value dtype? order?", make_new},
        {"numpy.empty_like numpy.zeros_like numpy.ones_like", "a dtype? order? subok? shape?", make_like},
        {"numpy.full_like", "a fill_value dtype? order? subok? shape?", make_like},
        {"numpy.array", "a dtype? * copy? order? subok? ndmin?", make_array},
        {"numpy.asarray numpy.asanyarray", "a dtype? order? * copy?", make_array},
        {"numpy.astype", "a dtype * copy?", make_cast},
        {"ndarray.astype", "a dtype order? casting? subok? copy?", make_cast},
        {"numpy.copy", "a order? subok?", make_copy},
        {"ndarray.copy", "a order?", make_copy},
        {"numpy.ascontiguousarray numpy.asfortranarray", "a dtype?", make_dense},
        {"numpy.asarray_chkfinite", "a dtype? order?", make_finite},
        {"numpy.require", "a dtype? requirements?", with_requirements},
        {"numpy.fromiter", "iter dtype count?", from_items},
        {"numpy.generic()", "dtype value?", make_scalar},
        {"number.astype", "value dtype", make_scalar},
        {"number.copy", "a", [](Call call) { return call["a"]; }},
        {"numpy.errstate", "* all? divide? over? under? invalid?", quiet_errors},
        {"ndarray.fill", "a value", fill_in_place},
        {"ndarray.item number.item", "a *rest", python_item},
        {"ndarray.tolist number.tolist", "a", python_list},
    };
}

}  // namespace thalweg::python
