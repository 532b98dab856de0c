#include "frontends/python/operators.h"

#include <algorithm>

#include "array/elementwise.h"
#include "array/products.h"
#include "array/ufuncs.h"
#include "frontends/python/arithmetic.h"
#include "frontends/python/big_integers.h"
#include "frontends/python/conversions.h"
#include "frontends/python/join.h"
#include "frontends/python/lists.h"
#include "frontends/python/records.h"

namespace thalweg::python {
namespace {

bool is_numpy(const Value& value) {
    return value.is<Array>() || (value.is<Number>() && !value.as<Number>()->weak);
}

Expr are_equal(Translator& translator, const Value& left, const Value& right) {
    return truth(translator, binary_operator(translator, "equal", left, right));
}

Expr are_equal_tuples(Translator& translator, const Tuple& left, const Tuple& right) {
    Expr same = boolean(left.is_list == right.is_list && left.items.size() == right.items.size());
    for (size_t i = 0; i < left.items.size() && !is_false(same); i++) {
        // Python first asks whether they are one object, which matters for arrays and NaNs.
        const auto is_plain = [](const Value& x) {
            return !x.is<Array>() && !(x.is<Number>() && kind_of(x.as<Number>()->type()) > 1);
        };
        if (!is_plain(left.items[i]) && !is_plain(right.items[i]))
            translator.unsupported("a comparison of tuples of floats or arrays");
        same = same & are_equal(translator, left.items[i], right.items[i]);
    }
    return same;
}

Expr are_equal_objects(Translator& translator, const Value& left, const Value& right) {
    if (left.is<Tuple>() && right.is<Tuple>())
        return are_equal_tuples(translator, *left.as<Tuple>(), *right.as<Tuple>());
    const auto is_descriptor = [](const Value& x) {
        return x.is<Dtype>() && x.as<Dtype>()->form == Dtype::Form::Descriptor;
    };
    if (is_descriptor(left) || is_descriptor(right)) {
        return boolean(to_dtype(translator, left).value_or(Scalar::F64) ==
                       to_dtype(translator, right).value_or(Scalar::F64));
    }
    const auto is_plain = [](const Value& x) {
        return x.is<None>() || x.is<std::string>() || x.is<Dtype>() || x.is<Tuple>() ||
               (x.is<Number>() && x.as<Number>()->weak);
    };
    if (!is_plain(left) || !is_plain(right))
        translator.unsupported("a comparison of " + describe(left) + " with " + describe(right));
    return boolean(left == right);
}

Value on_tuple(Translator& translator, std::string_view name, const Tuple& tuple, const Value& other) {
    constexpr int64_t max_repeats = 256;
    Tuple result{{}, tuple.is_list};
    const auto append = [&](const Tuple& more) {
        result.items.insert(result.items.end(), more.items.begin(), more.items.end());
    };
    if (name == "add" && other.is<Tuple>() && other.as<Tuple>()->is_list == tuple.is_list) {
        append(tuple);
        append(*other.as<Tuple>());
        return result;
    }
    const int64_t count = name == "multiply" && other.is<Number>()
                              ? to_constant(translator, other, "a sequence's length")
                              : max_repeats + 1;
    if (count * std::ssize(tuple.items) > max_repeats || count > max_repeats)
        translator.unsupported("this operator on " + describe(tuple));
    for (int64_t i = 0; i < count; i++) append(tuple);
    return result;
}

Value on_objects(Translator& translator, std::string_view name, const Value& left, const Value& right) {
    if (name == "equal") return python_number(are_equal_objects(translator, left, right));
    if (name == "not_equal") return python_number(~are_equal_objects(translator, left, right));
    if (const auto* tuple = left.as<Tuple>()) return on_tuple(translator, name, *tuple, right);
    if (const auto* tuple = right.as<Tuple>()) return on_tuple(translator, name, *tuple, left);
    const auto is_inert = [](const Value& x) { return x.is<None>() || x.is<Number>(); };
    if (!is_inert(left) || !is_inert(right))
        translator.unsupported("an operator on " + describe(left) + " and " + describe(right));
    translator.fail("TypeError", "unsupported operand type(s) for " + std::string(name) + ": 'NoneType'");
}

// An array's ** operator has short cuts that np.power does not.
std::optional<Value> power_short_cut(Translator& translator, const Array& base, const Number& exponent) {
    if (!exponent.weak || (base.type() != Scalar::Bool && !is_complex(base.type()))) return std::nullopt;
    const auto when = [&](Expr value, std::string_view name) {
        return conditional(
            translator, translator.choose(eq(exponent.value, value), boolean(true), boolean(false)),
            [&]() -> Value { return apply_ufunc(translator, name, {base}, translator.fused_complex); },
            [&]() -> Value {
                return apply_ufunc(translator, "power", {base, exponent}, translator.fused_complex);
            });
    };
    if (exponent.type() == Scalar::I64) return when(2, "square");
    if (exponent.type() == Scalar::F64 && is_complex(base.type()))
        return when(number(Scalar::F64, 0.5), "sqrt");
    return std::nullopt;
}

// A big integer as the number that stands for it beside its partner; anything else as it is.
Value beside(Translator& translator, std::string_view name, const Value& value, const Value& partner) {
    const auto* big = value.as<BigInteger>();
    if (big == nullptr) return value;
    if (!partner.is<Number>() && !partner.is<Array>()) leave_64_bits(translator);
    const Scalar type = type_of(to_operand(translator, partner));
    // Python compares exactly, so there the float must be the integer itself.
    const auto rounded = static_cast<double>(big->value);
    const bool is_exact = rounded < 0x1p126 && static_cast<__int128>(rounded) == big->value;
    const bool is_comparison = name != "matmul" && find_ufunc(name)->rule == Ufunc::Rule::Comparison;
    if (!is_numpy(partner) && is_comparison && !is_exact) leave_64_bits(translator);
    const bool meets_in_float = is_numpy(partner) ? name == "divide" : is_comparison;
    return big_integer_as(translator, *big, meets_in_float ? Scalar::F64 : type);
}

Value on_cases(Translator& translator, std::string_view name, const Value& left, const Value& right) {
    if (is_field(left)) return on_cases(translator, name, with_plain_fields(translator, left), right);
    if (is_field(right)) return on_cases(translator, name, left, with_plain_fields(translator, right));
    if (const auto folded = fold_big_integers(translator, name, left, right)) return *folded;
    if (left.is<BigInteger>() || right.is<BigInteger>()) {
        return on_cases(translator, name, beside(translator, name, left, right),
                        beside(translator, name, right, left));
    }
    const auto* a = left.as<Number>();
    const auto* b = right.as<Number>();
    const bool has_array = left.is<Array>() || right.is<Array>();
    if (name == "matmul") {
        if (!has_array) translator.fail("TypeError", "unsupported operand type(s) for @");
        const Array first = to_array(translator, left);
        const Array second = to_array(translator, right);
        return collapse(translator, matmul(translator, first, second, promote(first.type(), second.type())));
    }
    // np.float64 is a subclass of float, so Python's complex takes it as one.
    if (a != nullptr && b != nullptr && a->weak &&
        (b->weak || (a->type() == Scalar::C128 && b->type() == Scalar::F64))) {
        return python_binary(translator, name, *a, *b);
    }
    const bool is_numeric = has_array || (a != nullptr && b != nullptr) ||
                            ((is_numpy(left) || is_numpy(right)) && name != "multiply");
    const bool is_none = left.is<None>() || right.is<None>();
    if (is_none && has_array && name != "equal" && name != "not_equal") {
        translator.fail("TypeError", "unsupported operand type(s) for " + std::string(name) + ": 'NoneType'");
    }
    if (!is_numeric || (is_none && !has_array)) return on_objects(translator, name, left, right);
    if (name == "power" && left.is<Array>() && b != nullptr) {
        if (const auto result = power_short_cut(translator, *left.as<Array>(), *b)) return *result;
    }
    const Operands operands{to_operand(translator, left), to_operand(translator, right)};
    return apply_ufunc(translator, name, operands, has_array && translator.fused_complex);
}

// Beside an array, a number of varying type usually meets it in one type whichever it is. Then one
// loop serves all the cases.
Value merged_beside(Translator& translator, const Value& value, const Value& partner) {
    const auto* choice = value.as<Choice>();
    if (choice == nullptr || !partner.is<Array>()) return value;
    const auto meets_in = [&](const Value& each) {
        return each.is<Number>() ? common_type({*each.as<Number>(), *partner.as<Array>()}) : Scalar::Bool;
    };
    const Scalar type = meets_in(choice->cases[0]);
    if (!is_float(type) ||
        !std::ranges::all_of(choice->cases, [&](const Value& each) { return meets_in(each) == type; }))
        return value;
    return for_each_case(translator, {value},
                         [&](const Values& x) { return Number{x[0].as<Number>()->as(type)}; });
}

Value for_each_pair(Translator& translator, const Value& left, const Value& right,
                    const std::function<Value(const Value&, const Value&)>& use) {
    const Values pair{merged_beside(translator, left, right), merged_beside(translator, right, left)};
    return for_each_case(translator, pair, [&](const Values& x) { return use(x[0], x[1]); });
}

}  // namespace

Value unary_operator(Translator& translator, std::string_view name, const Value& value) {
    return for_each_case(translator, {value}, [&](const Values& x) -> Value {
        if (is_field(x[0])) return unary_operator(translator, name, with_plain_fields(translator, x[0]));
        if (const auto* array = x[0].as<Array>())
            return apply_ufunc(translator, name, {*array}, translator.fused_complex);
        const Number number = to_number(translator, x[0]);
        return number.weak ? python_unary(translator, name, number)
                           : Value(apply_ufunc(translator, name, {number}));
    });
}

Value binary_operator(Translator& translator, std::string_view name, const Value& left, const Value& right) {
    return for_each_pair(translator, left, right,
                         [&](const Value& a, const Value& b) { return on_cases(translator, name, a, b); });
}

Value in_place_operator(Translator& translator, std::string_view name, const Value& left,
                        const Value& right) {
    return for_each_pair(translator, left, right, [&](const Value& a, const Value& b) {
        if (a.is<Tuple>() && a.as<Tuple>()->is_list) translator.unsupported("a change to a list");
        if (is_field(a)) return update_field(translator, name, a, b);
        const auto* target = a.as<Array>();
        if (target == nullptr) return on_cases(translator, name, a, b);
        if (name == "matmul") translator.unsupported("@=");
        prepare_write(translator, *target);
        return for_each_case(translator, {on_cases(translator, name, a, b)}, [&](const Values& result) {
            store_result(translator, name, to_operand(translator, result[0]), *target);
            return a;
        });
    });
}

Expr is_same_object(Translator& translator, const Value& left, const Value& right) {
    const auto is_bool = [](const Value& x) {
        return x.is<Number>() && x.as<Number>()->weak && x.as<Number>()->type() == Scalar::Bool;
    };
    if (is_bool(left) && is_bool(right)) return eq(left.as<Number>()->value, right.as<Number>()->value);
    const auto is_singleton = [&](const Value& x) {
        return x.is<None>() || x.is<Ellipsis>() || is_bool(x) ||
               (x.is<Dtype>() && x.as<Dtype>()->form <= Dtype::Form::NumpyClass);
    };
    if (!is_singleton(left) && !is_singleton(right))
        translator.unsupported("'is' on " + describe(left) + " and " + describe(right));
    return boolean(left == right);
}

Expr is_member(Translator& translator, const Value& item, const Value& sequence) {
    if (sequence.is<Choice>()) {
        const auto in_case = [&](const Values& x) {
            return python_number(is_member(translator, item, x[0]));
        };
        return truth(translator, for_each_case(translator, {sequence}, in_case));
    }
    if (is_grown(sequence) ||
        (sequence.is<Array>() && sequence.as<Array>()->rank() == 1 && item.is<Number>())) {
        const auto step = [&](const Value& so_far, const Value& each) {
            const Expr is_equal = is_grown(sequence) ? are_equal(translator, Tuple{{item}}, Tuple{{each}})
                                                     : are_equal(translator, each, item);
            return python_number(truth(translator, so_far) | is_equal);
        };
        return truth(translator, fold_items(translator, items_of(translator, sequence), 0,
                                            python_number(boolean(false)), step));
    }
    if (!sequence.is<Tuple>()) translator.unsupported("'in' on " + describe(sequence));
    Expr found = boolean(false);
    for (const Value& each : sequence.as<Tuple>()->items) {
        found = found | are_equal(translator, Tuple{{item}}, Tuple{{each}});
    }
    return found;
}

}  // namespace thalweg::python
