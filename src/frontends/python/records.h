// Arrays of a structured dtype.
//
// Such an array is an Array of words with one more axis, which runs through a record. So slicing, indexing
// and copying need nothing new, the analyses tell fields apart by a constant subscript, and no access is ever
// unaligned, however the record is packed. A field of the words' own type is a plain Array. Any other stays
// a run of words, from which each number is put together when it is read.
#pragma once

#include "frontends/python/entry.h"
#include "frontends/python/subscripts.h"

namespace thalweg::python {

struct Records {
    enum class Form : uint8_t {
        Array,
        Recarray,
        Scalar,  // np.void or np.record, which is a view of its array
        Field,   // an array of numbers
    };

    Form form = Form::Array;
    Array words;  // its last axis is constant in length, and the fastest
    Value type;   // a Dtype for a Field, and else a RecordType's Object

    int rank() const { return words.rank() - 1; }
    Exprs shape() const { return {words.shape.begin(), words.shape.end() - 1}; }
    Expr width() const { return words.shape.back(); }
    // The same kind of thing over other words.
    Records over(const Array& others) const { return {form, others, type}; }
    // As a value it is a Builtin, so that joins carry it by its members.
    operator Value() const;  // NOLINT(google-explicit-constructor)
};

bool is_records(const Value& value);
bool is_field(const Value& value);
std::optional<Records> as_records(Translator& translator, const Value& value);
RecordType record_type_of(Translator& translator, const Records& records);

// As array_parameter(). `type` describes the records' own axes, and has the type of their words.
Value records_parameter(Translator& translator, std::string_view hint, const ArrayType& type,
                        Records::Form form, const Value& dtype, const std::function<int64_t()>& example);
// Turns the Output of the records' words into their own.
void describe_output(Translator& translator, const Records& records, Output& output);

// A new array of a Field's numbers.
Array read_numbers(Translator& translator, const Records& field);
// A value in which each Field, also inside tuples, is such an array. A write to one is unsupported.
Value with_plain_fields(Translator& translator, const Value& value);
// A new array whose words are in this order, which is that of the records' axes.
Array copy_words(Translator& translator, const Array& words, Order order);

Value field_of(Translator& translator, const Records& records, const RecordType::Field& field);
Value get_records_item(Translator& translator, const Records& records, const Value& key);
void set_records_item(Translator& translator, const Records& records, const Value& key, const Value& value);
Items items_of_records(Translator& translator, const Records& records);

// These give nothing unless records, or a structured dtype, take part. They are in record_functions.cpp.
std::optional<Value> records_attribute(Translator& translator, const Value& object, const std::string& name);
// Returns whether it was a field.
bool set_records_attribute(Translator& translator, const Value& object, const std::string& name,
                           const Value& value);
std::optional<Value> call_with_records(Translator& translator, const Builtin& callee,
                                       const Arguments& arguments);

// `left op= right`, for a Field.
Value update_field(Translator& translator, std::string_view name, const Value& left, const Value& right);

}  // namespace thalweg::python
