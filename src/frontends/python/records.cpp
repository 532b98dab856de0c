#include "frontends/python/records.h"

#include <algorithm>

#include "array/elementwise.h"
#include "array/reshape.h"
#include "frontends/python/conversions.h"
#include "frontends/python/join.h"
#include "ir/complex.h"

namespace thalweg::python {
namespace {

using Form = Records::Form;
using Field = RecordType::Field;

// By Form.
constexpr std::array<std::string_view, 4> form_names{"a structured array", "a recarray", "a record",
                                                     "a field of a structured array"};

Scalar unsigned_of(int size) {
    return size == 1 ? Scalar::U8 : size == 2 ? Scalar::U16 : size == 4 ? Scalar::U32 : Scalar::U64;
}

Expr as_bits_of(Scalar type, Expr value) {
    if (value.scalar() == type) return value;
    return is_integer(type) && is_integer(value.scalar()) ? cast(type, value)
                                                          : apply(Op::Bitcast, {value}, type);
}

// Every target is little-endian.
Expr join_words(Scalar type, const Exprs& words) {
    if (type == Scalar::Bool) return ne(words[0], integer(words[0].type(), 0));
    if (is_complex(type)) {
        const auto middle = words.begin() + (std::ssize(words) / 2);
        return make_complex(join_words(real_part(type), {words.begin(), middle}),
                            join_words(real_part(type), {middle, words.end()}));
    }
    if (words.size() == 1) return as_bits_of(type, words[0]);
    const Scalar whole = unsigned_of(size_of(type));
    const int size = size_of(words[0].scalar());
    Expr bits = cast(whole, as_bits_of(unsigned_of(size), words[0]));
    for (int64_t i = 1; i < std::ssize(words); i++) {
        const Expr word = cast(whole, as_bits_of(unsigned_of(size), words[i]));
        bits = bits | apply(Op::Shl, {word, integer(whole, 8 * size * i)});
    }
    return as_bits_of(type, bits);
}

Expr word_of(Expr number, Scalar word, int64_t position) {
    const Scalar type = number.scalar();
    const int64_t count = size_of(type) / size_of(word);
    if (type == Scalar::Bool) return cast(word, number);
    if (is_complex(type))
        return word_of(position < count / 2 ? real(number) : imag(number), word, position % (count / 2));
    if (count == 1) return as_bits_of(word, number);
    const Scalar whole = unsigned_of(size_of(type));
    const Expr moved =
        apply(Op::Shr, {as_bits_of(whole, number), integer(whole, position * 8 * size_of(word))});
    return as_bits_of(word, cast(unsigned_of(size_of(word)), moved));
}

Expr number_at(const Records& field, Exprs indices) {
    Exprs words;
    indices.emplace_back();
    for (int64_t i = 0; i < *as_integer(field.width()); i++) {
        indices.back() = i;
        words.push_back(field.words(indices));
    }
    return join_words(field.type.as<Dtype>()->type, words);
}

Value element_of(Translator& translator, const Records& records) {
    if (records.form != Form::Field) return Records{Form::Scalar, records.words, records.type};
    return Number{translator.let(number_at(records, {}))};
}

// With an axis for each of a subarray's, before that of the words.
Array words_of(Translator& translator, const Records& records, const Field& field) {
    const int64_t word = size_of(records.words.type());
    int64_t count = field.size / word;
    for (const int64_t extent : field.shape) count *= extent;
    Array run = narrow(records.words, records.rank(), field.offset / word, count);
    if (field.shape.empty()) return run;
    if (field.shape.size() == 1 && field.size == word) return insert_axis(run, run.rank());
    Exprs inner(field.shape.begin(), field.shape.end());
    inner.emplace_back(field.size / word);
    Exprs shape = records.shape();
    Exprs strides = run.strides();
    strides.pop_back();
    std::ranges::copy(inner, std::back_inserter(shape));
    std::ranges::copy(dense_strides(inner), std::back_inserter(strides));
    Array result = restride(translator, run, shape, strides);
    std::ranges::copy_if(run.order, result.order.begin(), [&](int axis) { return axis < records.rank(); });
    return result;
}

// A scalar's numbers can be assigned to through this, as they cannot through field_of().
Value field_as_array(Translator& translator, const Records& records, const Field& field) {
    if (field.type.is<None>()) translator.unsupported("the field '" + field.name + "', which is not numeric");
    const Array words = words_of(translator, records, field);
    const auto* number = field.type.as<Dtype>();
    if (number == nullptr)
        return Records{records.form == Form::Recarray ? Form::Recarray : Form::Array, words, field.type};
    if (number->type == words.type()) return pick(words, words.rank() - 1, 0);
    return Records{Form::Field, words, field.type};
}

// Nothing if the key picks elements.
std::optional<Field> field_for(Translator& translator, const Records& records, const Value& key) {
    if (records.form == Form::Field || (records.form != Form::Scalar && !key.is<std::string>())) return {};
    const std::vector<Field> fields = record_type_of(translator, records).fields;
    if (const auto* name = key.as<std::string>()) {
        const auto found = std::ranges::find(fields, *name, &Field::name);
        if (found == fields.end()) translator.fail("ValueError", "no field of name " + *name);
        return *found;
    }
    const Expr position = key.is<Number>() ? try_index(translator, key) : Expr();
    if (!position) translator.unsupported(describe(key) + " as a subscript of a record");
    return fields.at(translator.constant_of(checked_position(translator, position, std::ssize(fields), 0),
                                            "the position of a field"));
}

// The first word of each record, which is shaped as the records are.
Array outline_of(const Records& records) {
    return pick(records.words, records.rank(), 0);
}

Indices keeping_words(Indices indices) {
    if (std::ranges::find(indices, Index(Ellipsis{})) == indices.end()) indices.emplace_back(Ellipsis{});
    indices.emplace_back(Slice{});
    return indices;
}

void set_numbers(Translator& translator, const Records& field, const Value& key, const Value& value) {
    const Scalar type = field.type.as<Dtype>()->type;
    const Scalar word = field.words.type();
    std::function<Value(int64_t)> part;
    if (const auto* number = value.as<Number>()) {
        part = [word, whole = translator.let(to_element(translator, *number, type))](int64_t position) {
            return Number{word_of(whole, word, position)};
        };
    } else {
        const Array given = value.is<Array>() ? *value.as<Array>() : to_array(translator, value, type);
        const Array source = allocate(translator, type, given.shape, given.order);
        assign(translator, source, given);
        part = [&translator, word, source](int64_t position) {
            return map(translator, {source}, [&](const Exprs& x) { return word_of(x[0], word, position); });
        };
    }
    for (int64_t i = 0; i < *as_integer(field.width()); i++)
        set_item(translator, pick(field.words, field.rank(), i), key, part(i));
}

// A key that stays as it is while the fields are written, and that leaves out the axes of a subarray.
Value key_for_fields(Translator& translator, const Value& key, size_t inner_axes) {
    Values parts = key.is<Tuple>() && !key.as<Tuple>()->is_list ? key.as<Tuple>()->items : Values{key};
    if (inner_axes > 0 && std::ranges::none_of(parts, &Value::is<Ellipsis>)) parts.emplace_back(Ellipsis{});
    parts.insert(parts.end(), inner_axes, Slice{});
    for (Value& part : parts) {
        if (const auto* array = part.as<Array>()) part = copy(translator, *array);
    }
    return Tuple{parts};
}

// NumPy matches fields by their positions, and casts each.
void set_from_records(Translator& translator, const Records& target, const Value& key, Records source) {
    const RecordType to = record_type_of(translator, target);
    const RecordType from = record_type_of(translator, source);
    const bool is_same = target.type == source.type && target.words.type() == source.words.type();
    if (is_same && !to.has_gaps) {
        const Indices indices = to_indices(translator, outline_of(target), key);
        assign_subscript(translator, target.words, keeping_words(indices), source.words);
        return;
    }
    if (to.fields.size() != from.fields.size())
        translator.fail("TypeError", "Cannot cast between structures with different numbers of fields");
    source.words = copy(translator, source.words);
    const Value steady = key_for_fields(translator, key, 0);
    for (size_t i = 0; i < to.fields.size(); i++) {
        const Field& field = to.fields[i];
        if (field.shape != from.fields[i].shape)
            translator.unsupported("a cast between fields of different shapes");
        if (is_same && field.type.is<None>()) {
            set_item(translator, words_of(translator, target, field),
                     key_for_fields(translator, steady, field.shape.size() + 1),
                     words_of(translator, source, field));
        } else {
            set_item(translator, field_as_array(translator, target, field),
                     key_for_fields(translator, steady, field.shape.size()),
                     field_as_array(translator, source, from.fields[i]));
        }
    }
}

// A tuple has a value for each field, and a number goes into all of them.
void set_from_values(Translator& translator, const Records& target, const Value& key, const Value& value) {
    const std::vector<Field> fields = record_type_of(translator, target).fields;
    const auto* tuple = value.as<Tuple>();
    if (!value.is<Number>() && (tuple == nullptr || tuple->is_list))
        translator.unsupported("storing " + describe(value) + " in a structured array");
    if (tuple != nullptr && tuple->items.size() != fields.size())
        translator.fail("ValueError", "could not assign tuple of length {} to structure with {} fields.",
                        {std::ssize(tuple->items), std::ssize(fields)});
    const bool is_one = is_element(outline_of(target), to_indices(translator, outline_of(target), key));
    // NumPy fills one record, and then copies it to each place.
    Records one{Form::Array, {}, target.type};
    one.words = is_one ? as_records(translator, get_records_item(translator, target, key))->words
                       : allocate(translator, target.words.type(), {target.width()});
    for (size_t i = 0; i < fields.size(); i++)
        set_records_item(translator, one, fields[i].name, tuple != nullptr ? tuple->items[i] : value);
    if (!is_one) set_from_records(translator, target, key, one);
}

void set_case(Translator& translator, const Records& records, const Value& key, const Value& value) {
    if (const std::optional<Field> field = field_for(translator, records, key)) {
        const Value place = field_as_array(translator, records, *field);
        const bool is_one = records.rank() == 0 && field->shape.empty();
        // `a[name] += x` ends by storing the field in itself.
        if (place != value || records.words.writability != Writability::Writable)
            set_item(translator, place, is_one ? Value(Tuple{}) : Value(Ellipsis{}), value);
    } else if (records.form == Form::Field) {
        set_numbers(translator, records, key, with_plain_fields(translator, value));
    } else if (const auto source = as_records(translator, value); source && source->form != Form::Field) {
        set_from_records(translator, records, key, *source);
    } else {
        set_from_values(translator, records, key, value);
    }
}

}  // namespace

Records::operator Value() const {
    return Builtin{std::string(form_names[static_cast<size_t>(form)]), {words, type}};
}

bool is_records(const Value& value) {
    return value.is<Builtin>() &&
           std::ranges::find(form_names, value.as<Builtin>()->name) != form_names.end();
}

bool is_field(const Value& value) {
    return value.is<Builtin>() && value.as<Builtin>()->name == form_names.back();
}

std::optional<Records> as_records(Translator& translator, const Value& value) {
    if (!is_records(value)) return {};
    const Builtin& builtin = *value.as<Builtin>();
    if (!builtin.bound[0].is<Array>() || builtin.bound[1].is<Choice>())
        translator.unsupported("a variable that holds structured arrays of different types");
    const auto form = static_cast<Form>(std::ranges::find(form_names, builtin.name) - form_names.begin());
    Records records{form, *builtin.bound[0].as<Array>(), builtin.bound[1]};
    if (!as_integer(records.width())) {
        // A join has carried it in a register.
        const int64_t size = form == Form::Field ? size_of(records.type.as<Dtype>()->type)
                                                 : record_type_of(translator, records).size;
        records.words.shape.back() = size / size_of(records.words.type());
    }
    return records;
}

RecordType record_type_of(Translator& translator, const Records& records) {
    return translator.host.record_type(translator, records.type).value();
}

Value records_parameter(Translator& translator, std::string_view hint, const ArrayType& type, Form form,
                        const Value& dtype, const std::function<int64_t()>& example) {
    const RecordType record = translator.host.record_type(translator, dtype).value();
    const Expr width = record.size / size_of(type.type);
    Array words = *array_parameter(translator, hint, type, example).as<Array>();
    words.order.push_back(words.rank());
    words.subscripts.push_back({0, 1, words.rank()});
    words.shape.push_back(width);
    Container& memory = words.memory;
    for (Expr& stride : memory.strides) stride = stride * width;
    memory.shape.push_back(width);
    memory.strides.emplace_back(1);
    if (type.layout == ArrayType::Layout::Dense) memory.strides = dense_strides(memory.shape, words.order);
    translator.function.arrays.back().container = memory;
    return Records{form, words, record.dtype};
}

void describe_output(Translator& translator, const Records& records, Output& output) {
    output.object = translator.host.address_of(translator, records.type);
    output.text = records.form == Form::Recarray ? "recarray" : records.form == Form::Scalar ? "void" : "";
}

Array read_numbers(Translator& translator, const Records& field) {
    Order order = order_like(field.words);
    std::erase(order, field.rank());
    return generate(translator, field.shape(), order, [&](const Exprs& at) { return number_at(field, at); });
}

Value with_plain_fields(Translator& translator, const Value& value) {
    if (const auto* tuple = value.as<Tuple>()) {
        Tuple result = *tuple;
        for (Value& item : result.items) item = with_plain_fields(translator, item);
        return result;
    }
    if (!is_field(value)) return value;
    const std::optional<Records> field = as_records(translator, value);
    Array numbers = read_numbers(translator, *field);
    const bool is_read_only = field->words.writability == Writability::ReadOnly;
    numbers.writability = is_read_only ? Writability::ReadOnly : Writability::SelfOverlapping;
    return numbers;
}

Array copy_words(Translator& translator, const Array& words, Order order) {
    std::erase(order, words.rank() - 1);
    order.push_back(words.rank() - 1);
    return copy(translator, words, words.type(), order);
}

Value field_of(Translator& translator, const Records& records, const Field& field) {
    const Value array = field_as_array(translator, records, field);
    return records.form == Form::Scalar && field.shape.empty() ? get_item(translator, array, Tuple{}) : array;
}

Value get_records_item(Translator& translator, const Records& records, const Value& key) {
    if (const std::optional<Field> field = field_for(translator, records, key))
        return field_of(translator, records, *field);
    const Indices indices = to_indices(translator, outline_of(records), key);
    Records result = records.over(subscript(translator, records.words, keeping_words(indices)));
    if (is_element(outline_of(records), indices)) return element_of(translator, result);
    if (!is_advanced(indices)) return result;
    if (records.form == Form::Field) return read_numbers(translator, result);
    if (result.words.order.back() != result.rank())
        result.words = copy_words(translator, result.words, result.words.order);
    return result;
}

void set_records_item(Translator& translator, const Records& records, const Value& key, const Value& value) {
    for_each_case(translator, {value}, [&](const Values& x) {
        set_case(translator, records, key, x[0]);
        return Value();
    });
}

Items items_of_records(Translator& translator, const Records& records) {
    if (records.form == Form::Scalar) {
        const std::vector<Field> fields = record_type_of(translator, records).fields;
        const auto at = [&translator, records, fields](Expr position) {
            return field_of(translator, records, fields.at(*as_integer(position)));
        };
        return {std::ssize(fields), at, true};
    }
    if (records.rank() == 0) translator.fail("TypeError", "iteration over a 0-d array");
    return {records.words.shape[0], [&translator, records](Expr position) -> Value {
                const Records row = records.over(pick(records.words, 0, position));
                return row.rank() == 0 ? element_of(translator, row) : Value(row);
            }};
}

}  // namespace thalweg::python
