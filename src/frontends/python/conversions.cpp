#include "frontends/python/conversions.h"

#include <algorithm>

#include "array/elementwise.h"
#include "array/formulas.h"
#include "array/ranges.h"
#include "frontends/python/big_integers.h"
#include "frontends/python/join.h"
#include "frontends/python/lists.h"
#include "frontends/python/records.h"

namespace thalweg::python {
namespace {

Expr truth_of_case(Translator& translator, const Value& value) {
    if (const auto* number = value.as<Number>()) return number->as(Scalar::Bool);
    if (const auto* tuple = value.as<Tuple>()) return boolean(!tuple->items.empty());
    if (is_grown(value)) return lt(0, items_of_list(translator, value).count);
    if (const auto* text = value.as<std::string>()) return boolean(!text->empty());
    if (const auto* array = value.as<Array>()) {
        translator.check(eq(array->size(), 1), "ValueError",
                         "The truth value of an array with {} elements is ambiguous. Use a.any() or a.all()",
                         {array->size()});
        return translator.let(cast(Scalar::Bool, (*array)(Exprs(array->rank(), 0))));
    }
    if (!value.is<None>()) translator.unsupported("the truth of " + describe(value));
    return boolean(false);
}

// Raises as int() does, and as `error` for a finite value that leaves 64 bits.
Expr truncate_float(Translator& translator, Expr value, const char* error) {
    const Expr x = translator.let(cast(Scalar::F64, value));
    translator.check(~formulas::is_nan(x), "ValueError", "cannot convert float NaN to integer");
    translator.check(le(formulas::like(x, -0x1p63), x) & lt(x, formulas::like(x, 0x1p63)), error,
                     "the integer does not fit in 64 bits");
    return cast(Scalar::I64, x);
}

// The numbers and arrays in nested sequences, each with its position.
struct Nest {
    Exprs shape;
    std::vector<std::pair<Exprs, Operand>> leaves;
    std::optional<size_t> rank;

    void agree(Translator& translator, size_t depth, const Exprs& extents, bool is_last) {
        const char* message =
            "setting an array element with a sequence. The requested array has an inhomogeneous shape";
        const size_t reach = depth + extents.size();
        if (rank && (is_last ? reach != *rank : reach > *rank)) translator.fail("ValueError", message);
        if (is_last) rank = reach;
        for (size_t i = 0; i < extents.size(); i++) {
            if (depth + i == shape.size()) shape.push_back(extents[i]);
            translator.check(eq(shape[depth + i], extents[i]), "ValueError", message);
        }
    }

    void add(Translator& translator, const Value& value, Exprs position) {
        const auto* tuple = value.as<Tuple>();
        if (tuple == nullptr) {
            const Operand leaf = to_operand(translator, value);
            const auto* array = std::get_if<Array>(&leaf);
            agree(translator, position.size(), array != nullptr ? array->shape : Exprs{}, true);
            leaves.emplace_back(position, leaf);
            return;
        }
        agree(translator, position.size(), {std::ssize(tuple->items)}, tuple->items.empty());
        position.emplace_back();
        for (int64_t i = 0; i < std::ssize(tuple->items); i++) {
            position.back() = i;
            add(translator, tuple->items[i], position);
        }
    }
};

Array array_of_sequence(Translator& translator, const Value& value, std::optional<Scalar> dtype) {
    Nest nest;
    nest.add(translator, value, {});
    Scalar found = nest.leaves.empty() ? Scalar::F64 : Scalar::Bool;
    for (const auto& leaf : nest.leaves) found = promote(found, type_of(leaf.second));
    const Array result = allocate(translator, dtype.value_or(found), nest.shape);
    for (const auto& [position, leaf] : nest.leaves) {
        Array place = result;
        for (const Expr index : position) place = pick(place, 0, index);
        if (const auto* number = std::get_if<Number>(&leaf)) {
            translator.b.store(place({}), to_element(translator, *number, result.type()));
        } else {
            assign(translator, place, std::get<Array>(leaf));
        }
    }
    return result;
}

}  // namespace

Expr truth(Translator& translator, const Value& value) {
    if (!value.is<Choice>()) return truth_of_case(translator, value);
    const auto of_case = [&](const Values& x) { return python_number(truth_of_case(translator, x[0])); };
    return for_each_case(translator, {value}, of_case).as<Number>()->value;
}

Expr try_index(Translator& translator, const Value& value) {
    const auto* array = value.as<Array>();
    if (!value.is<Number>() && (array == nullptr || array->rank() > 0)) return {};
    const Number number = to_number(translator, value);
    if (!is_integer(number.type()) && !(number.weak && number.type() == Scalar::Bool)) return {};
    return translator.index(to_python_int(translator, number));
}

Expr to_index(Translator& translator, const Value& value) {
    if (const Expr index = try_index(translator, value)) return index;
    if (!value.is<Number>() && !value.is<None>()) translator.unsupported(describe(value) + " as an integer");
    translator.fail("TypeError", describe(value) + " cannot be interpreted as an integer");
}

int64_t to_constant(Translator& translator, const Value& value, const std::string& what) {
    return translator.constant_of(to_index(translator, value), what);
}

bool to_flag(Translator& translator, const Value& value, const std::string& what) {
    return translator.constant_of(truth(translator, value), what) != 0;
}

Number to_number(Translator& translator, const Value& value) {
    if (const auto* number = value.as<Number>()) return *number;
    const auto* array = value.as<Array>();
    if (value.is<None>()) translator.fail("TypeError", "a number is required, not None");
    if (array == nullptr || array->rank() > 0) translator.unsupported(describe(value) + " as a number");
    return std::get<Number>(collapse(translator, *array));
}

Expr to_python_int(Translator& translator, const Number& number) {
    if (kind_of(number.type()) > 1) return truncate_float(translator, number.value, unrepresentable);
    translator.check(fits(number.value, Scalar::I64), unrepresentable, "the integer does not fit in 64 bits");
    return number.as(Scalar::I64);
}

Value to_python_number(Translator& translator, const Number& number) {
    if (is_integer(number.type())) return python_number(to_python_int(translator, number));
    return python_number(number.type() == Scalar::Bool ? number.value
                                                       : number.as(promote(number.type(), Scalar::F64)));
}

Expr to_element(Translator& translator, const Number& number, Scalar type) {
    if (number.weak && is_complex(number.type()) && !is_complex(type) && type != Scalar::Bool) {
        translator.fail("TypeError", "the argument must be a real number, not 'complex'");
    }
    // NumPy's own numbers go through int() into signed arrays, but wrap into unsigned ones.
    if (!is_integer(type) || (!number.weak && is_unsigned(type))) return number.as(type);
    const char* error = type == Scalar::U64 ? unrepresentable : "OverflowError";
    const Expr whole =
        kind_of(number.type()) > 1 ? truncate_float(translator, number.value, error) : number.value;
    translator.check(fits(whole, type), "OverflowError",
                     "Python integer {} out of bounds for " + dtype_name(type), {cast(Scalar::I64, whole)});
    return whole == number.value ? number.as(type) : cast(type, whole);
}

void store_number(Translator& translator, Expr place, const Value& number) {
    const auto convert = [&](const Values& x) {
        if (x[0].is<None>()) translator.unsupported("None as an element of an array");
        return Number{to_element(translator, to_number(translator, x[0]), place.scalar())};
    };
    translator.b.store(place, for_each_case(translator, {number}, convert).as<Number>()->value);
}

Operand to_operand(Translator& translator, const Value& value) {
    if (const auto* number = value.as<Number>()) return *number;
    return to_array(translator, value);
}

Array to_array(Translator& translator, const Value& value, std::optional<Scalar> dtype) {
    if (const Value plain = with_plain_fields(translator, value); plain != value)
        return to_array(translator, plain, dtype);
    if (const auto* array = value.as<Array>()) {
        return dtype.value_or(array->type()) == array->type()
                   ? *array
                   : copy(translator, *array, *dtype, array->order);
    }
    if (is_grown(value)) return array_of_list(translator, value, dtype);
    if (value.is<Iterator>() && value.as<Iterator>()->kind == Iterator::Kind::Mapped)
        return gather_items(translator, items_of(translator, value), dtype);
    if (const auto* range = value.as<Range>())
        return arange(translator, {range->start, true}, {range->stop, true}, {range->step, true}, dtype);
    if (const auto* number = value.as<Number>(); number != nullptr && !number->weak) {
        return as_array(translator, Number{number->as(dtype.value_or(number->type()))});
    }
    if (const auto* big = value.as<BigInteger>(); big != nullptr && dtype) {
        return as_array(translator, Number{big_integer_as(translator, *big, *dtype).as(*dtype)});
    }
    if (!value.is<Tuple>() && !value.is<Number>()) translator.unsupported(describe(value) + " as an array");
    return array_of_sequence(translator, value, dtype);
}

Values items_or_self(const Value& value) {
    return value.is<Tuple>() ? value.as<Tuple>()->items : Values{value};
}

Exprs to_integers(Translator& translator, const Value& value) {
    const bool is_listed =
        value.is<Range>() || is_grown(value) || (value.is<Array>() && value.as<Array>()->rank() > 0);
    Exprs integers;
    for (const Value& item : is_listed ? unpack(translator, value) : items_or_self(value))
        integers.push_back(to_index(translator, item));
    return integers;
}

Exprs to_shape(Translator& translator, const Value& value) {
    const Exprs shape = to_integers(translator, value);
    for (const Expr extent : shape) {
        translator.check(le(0, extent), "ValueError", "negative dimensions are not allowed");
        translator.check(le(extent, max_extent), "MemoryError",
                         "Unable to allocate an array with {} elements along one axis", {extent});
    }
    return shape;
}

std::optional<Scalar> to_dtype(Translator& translator, const Value& value) {
    if (value.is<None>()) return std::nullopt;
    if (const auto* dtype = value.as<Dtype>(); dtype != nullptr && dtype->form != Dtype::Form::Limits)
        return dtype->type;
    const auto* text = value.as<std::string>();
    const std::optional<Scalar> named = text != nullptr ? translator.host.dtype_named(*text) : std::nullopt;
    if (!named)
        translator.unsupported((text != nullptr ? "'" + *text + "'" : describe(value)) + " as a dtype");
    return named;
}

}  // namespace thalweg::python
