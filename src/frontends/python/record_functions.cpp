// The attributes of structured arrays, and the functions that make or take them.
#include <algorithm>

#include "array/elementwise.h"
#include "array/reshape.h"
#include "frontends/python/functions.h"
#include "frontends/python/join.h"
#include "frontends/python/operators.h"
#include "frontends/python/records.h"

namespace thalweg::python {
namespace {

using Form = Records::Form;
using Result = std::optional<Value>;

bool is_among(std::string_view name, std::initializer_list<std::string_view> names) {
    return std::ranges::find(names, name) != names.end();
}

bool holds(const Value& value, const std::function<bool(const Value&)>& test) {
    const Values* parts = value.is<Tuple>()      ? &value.as<Tuple>()->items
                          : value.is<Choice>()   ? &value.as<Choice>()->cases
                          : value.is<Builtin>()  ? &value.as<Builtin>()->bound
                          : value.is<Iterator>() ? &value.as<Iterator>()->sources
                                                 : nullptr;
    return test(value) || (parts != nullptr &&
                           std::ranges::any_of(*parts, [&](const Value& part) { return holds(part, test); }));
}

std::optional<RecordType::Field> attribute_field(Translator& translator, const Records& records,
                                                 const std::string& name) {
    if (records.form != Form::Recarray && records.form != Form::Scalar) return {};
    for (const RecordType::Field& field : record_type_of(translator, records).fields) {
        if (field.name == name && field.is_attribute) return field;
    }
    return {};
}

Result attribute_of_dtype(const RecordType& type, const std::string& name) {
    if (name == "itemsize") return python_number(type.size);
    if (name != "names") return {};
    Tuple names;
    for (const RecordType::Field& field : type.fields) names.items.emplace_back(field.name);
    return names;
}

// A call's arguments, if they are exactly these parameters, of which the last may be left out.
std::optional<Values> bind(const Arguments& arguments, std::initializer_list<std::string_view> parameters) {
    if (arguments.positional.size() > parameters.size()) return {};
    Values values = arguments.positional;
    values.resize(parameters.size());
    for (const auto& [keyword, value] : arguments.keywords) {
        const auto position = std::ranges::find(parameters, keyword) - parameters.begin();
        if (position == std::ssize(parameters) || position < std::ssize(arguments.positional)) return {};
        values[position] = value;
    }
    return values;
}

// Even unset records are cleared, so that their gaps are.
Records new_records(Translator& translator, const RecordType& type, Exprs shape, Order order = {}) {
    shape.emplace_back(type.size / size_of(type.word));
    if (order.empty()) order = row_major(static_cast<int>(shape.size()));
    return {Form::Array,
            generate(translator, shape, order, [&](const Exprs&) { return integer(type.word, 0); }),
            type.dtype};
}

// np.zeros and its kin, and np.array of a list of tuples.
Result create(Translator& translator, const std::string& name, const Arguments& arguments) {
    const bool is_like = name.ends_with("_like");
    const auto given = bind(arguments, {is_like ? "a" : name == "numpy.array" ? "object" : "shape", "dtype"});
    if (!given) return {};
    const Value& first = (*given)[0];
    const std::optional<Records> model = is_like ? as_records(translator, first) : std::nullopt;
    const Value& dtype = (*given)[1].is<None>() && model ? model->type : (*given)[1];
    const std::optional<RecordType> type = translator.host.record_type(translator, dtype);
    if (!type || (is_like && !model && !first.is<Array>())) return {};
    Records made;
    if (name == "numpy.array") {
        const auto* list = first.as<Tuple>();
        if (list == nullptr || !list->is_list) return {};
        made = new_records(translator, *type, {std::ssize(list->items)});
        for (int64_t i = 0; i < std::ssize(list->items); i++)
            set_records_item(translator, made, python_number(i), list->items[i]);
    } else if (is_like) {
        const Array outline = model ? pick(model->words, model->rank(), 0) : *first.as<Array>();
        if (model && model->form == Form::Recarray && type->dtype != *model->type.as<Object>()) return {};
        Order order = order_like(outline);
        order.push_back(outline.rank());
        made = new_records(translator, *type, outline.shape, order);
        if (model && model->form == Form::Recarray) made.form = Form::Recarray;
    } else {
        made = new_records(translator, *type, to_shape(translator, first));
    }
    if (name.starts_with("numpy.ones")) set_records_item(translator, made, Ellipsis{}, python_number(1));
    return made;
}

Result join_records(Translator& translator, const Arguments& arguments) {
    const auto given = bind(arguments, {"arrays"});
    const Tuple* all = given ? (*given)[0].as<Tuple>() : nullptr;
    std::optional<Records> first;
    std::vector<Array> parts;
    for (const Value& each : all != nullptr ? all->items : Values{}) {
        const std::optional<Records> part = as_records(translator, each);
        if (!first) first = part;
        if (!part || part->form != Form::Array || part->rank() != 1 || part->type != first->type ||
            part->words.type() != first->words.type())
            return {};
        parts.push_back(part->words);
    }
    // NumPy would close the gaps.
    if (!first || record_type_of(translator, *first).has_gaps) return {};
    Array words = concatenate(translator, parts, 0, parts[0].type());
    if (words.order.back() != 1) words = copy_words(translator, words, {0});
    return first->over(words);
}

// The functions that do not look inside the elements.
Result rearrange(Translator& translator, const std::string& name, const Records& records,
                 const Values& rest) {
    const bool is_method = name.starts_with("ndarray.");
    const std::string stem = name.substr(name.find('.') + 1);
    if (name == "ndarray.fill" && rest.size() == 1 && rest[0].is<Number>() && records.form != Form::Scalar) {
        set_records_item(translator, records, Ellipsis{}, rest[0]);
        return None{};
    }
    if (rest.empty() && is_among(name, {"numpy.shape", "numpy.ndim", "numpy.size"}))
        return records_attribute(translator, records, stem);
    if (name == "ndarray.copy" && rest.empty() && records.form != Form::Field)
        return records.over(copy_words(translator, records.words, row_major(records.rank())));
    if (records.form == Form::Scalar || (records.form == Form::Recarray && !is_method)) return {};
    if (rest.empty() && is_among(name, {"numpy.asarray", "numpy.asanyarray"})) return records;
    if (stem == "transpose" && rest.empty()) return records_attribute(translator, records, "T");
    if (stem == "reshape" && !rest.empty() && (is_method || rest.size() == 1)) {
        Exprs shape = to_integers(translator, rest.size() == 1 ? rest[0] : Tuple{rest});
        shape.push_back(records.width());
        return records.over(reshape(translator, records.words, shape));
    }
    if (records.form == Form::Field || !rest.empty()) return {};
    if (is_among(name, {"numpy.copy", "numpy.array"}))
        return records.over(copy_words(translator, records.words, order_like(records.words)));
    if (stem != "ravel" && stem != "flatten") return {};
    const Order rows = row_major(records.words.rank());
    const auto is_whole = stem == "ravel" ? translator.decide(is_dense(records.words, rows)) : false;
    if (!is_whole) return {};
    const Array words = *is_whole ? records.words : copy_words(translator, records.words, rows);
    return records.over(reshape(translator, words, {product(records.shape()), records.width()}));
}

// Runs the function on copies of the fields among its arguments, of which it may keep no view.
Value call_on_copies(Translator& translator, const std::string& name, Arguments arguments) {
    std::vector<Name> copies;
    const auto note_copy = [&](const Value& part) {
        const auto* array = part.as<Array>();
        if (array != nullptr && array->writability != Writability::Writable &&
            translator.is_temporary(array->memory.name))
            copies.push_back(array->memory.name);
        return false;
    };
    const auto open = [&](Value& value) {
        if (!holds(value, is_records)) return;
        value = with_plain_fields(translator, value);
        if (holds(value, is_records)) translator.unsupported(name + " on a structured array");
        holds(value, note_copy);
    };
    std::ranges::for_each(arguments.positional, open);
    for (auto& keyword : arguments.keywords) open(keyword.second);
    Value result = call_builtin(translator, Builtin{name, {}}, arguments);
    const auto is_view = [&](const Value& part) {
        const auto overlaps = [&](Name copy) {
            return translator.may_overlap(copy, part.as<Array>()->memory.name);
        };
        return part.is<Array>() && part.as<Array>()->writability != Writability::Writable &&
               std::ranges::any_of(copies, overlaps);
    };
    if (!holds(result, is_view)) return result;
    // NumPy copies too, as the other fields lie between the numbers.
    if (is_among(name, {"numpy.ascontiguousarray", "numpy.ravel", "ndarray.ravel"}) && result.is<Array>() &&
        translator.insist(ne(result.as<Array>()->size(), 1)))
        return copy(translator, *result.as<Array>());
    translator.unsupported("a view, by " + name + ", of a field of a structured array");
}

Result call_case(Translator& translator, const std::string& name, const Arguments& arguments,
                 bool has_records) {
    if (is_among(name, {"numpy.zeros", "numpy.empty", "numpy.ones", "numpy.zeros_like", "numpy.empty_like",
                        "numpy.ones_like", "numpy.array"})) {
        if (Result made = create(translator, name, arguments)) return made;
    }
    if (!has_records) return {};
    if (name == "numpy.concatenate") {
        if (Result joined = join_records(translator, arguments)) return joined;
    }
    const Values& given = arguments.positional;
    const std::optional<Records> first = given.empty() ? std::nullopt : as_records(translator, given[0]);
    if (first && arguments.keywords.empty()) {
        if (name == "builtins.len" && given.size() == 1)
            return python_number(items_of_records(translator, *first).count);
        if (Result result = rearrange(translator, name, *first, {given.begin() + 1, given.end()}))
            return result;
    }
    return call_on_copies(translator, name, arguments);
}

}  // namespace

Result records_attribute(Translator& translator, const Value& object, const std::string& name) {
    if (object.is<Object>() && object.as<Object>()->kind == Object::Kind::Other) {
        const std::optional<RecordType> type = translator.host.record_type(translator, object);
        return type ? attribute_of_dtype(*type, name) : std::nullopt;
    }
    const std::optional<Records> records = as_records(translator, object);
    if (!records) return {};
    if (const auto field = attribute_field(translator, *records, name))
        return field_of(translator, *records, *field);
    const Expr size = translator.index(product(records->shape()));
    const Expr item = records->width() * size_of(records->words.type());
    if (name == "shape") return tuple_of(records->shape());
    if (name == "ndim") return python_number(records->rank());
    if (name == "size") return python_number(size);
    if (name == "itemsize") return python_number(item);
    if (name == "nbytes") return python_number(translator.index(size * item));
    if (name == "dtype") return records->type;
    if (name == "T") {
        Order axes = column_major(records->rank());
        axes.push_back(records->rank());
        return records->over(transpose(records->words, axes));
    }
    const auto* number = records->type.as<Dtype>();
    if (number != nullptr && is_complex(number->type) && (name == "real" || name == "imag")) {
        const int64_t half = size_of(number->type) / 2;
        return field_of(translator, *records,
                        {name, name == "real" ? 0 : half, half, {}, Dtype{real_part(number->type)}});
    }
    if (is_defined("ndarray." + name)) return Builtin{"ndarray." + name, {object}};
    return {};
}

bool set_records_attribute(Translator& translator, const Value& object, const std::string& name,
                           const Value& value) {
    const std::optional<Records> records = as_records(translator, object);
    if (!records || !attribute_field(translator, *records, name)) return false;
    set_records_item(translator, *records, name, value);
    return true;
}

Result call_with_records(Translator& translator, const Builtin& callee, const Arguments& arguments) {
    if (is_records(callee)) translator.unsupported("a call of " + callee.name);
    const std::string& name = callee.name;
    // The other builtins only iterate over their arguments, or keep them.
    const bool is_numeric = name.starts_with("numpy.") || name.starts_with("ndarray.") ||
                            name.starts_with("scipy.") ||
                            is_among(name, {"builtins.len", "builtins.abs", "builtins.isinstance"});
    if (!is_numeric) return {};
    Values all = callee.bound;
    all.insert(all.end(), arguments.positional.begin(), arguments.positional.end());
    const auto positional = std::ssize(all);
    for (const auto& keyword : arguments.keywords) all.push_back(keyword.second);
    const auto run = [&](const Values& values) {
        Arguments chosen{{values.begin(), values.begin() + positional}, arguments.keywords};
        for (size_t i = 0; i < chosen.keywords.size(); i++)
            chosen.keywords[i].second = values[positional + i];
        const bool has_records = holds(Tuple{values}, is_records);
        return std::pair(call_case(translator, name, chosen, has_records), chosen);
    };
    const auto may_matter = [](const Value& part) {
        return is_records(part) || part.is<Object>() || part.is<std::string>();
    };
    if (!holds(Tuple{all}, may_matter)) return {};
    if (!holds(Tuple{all}, &Value::is<Choice>)) return run(all).first;
    if (!holds(Tuple{all}, is_records) && !is_among(name, {"numpy.zeros", "numpy.empty"})) return {};
    const auto is_open = [](const Value& each) { return each.is<Choice>(); };
    if (std::ranges::none_of(all, is_open)) return run(all).first;
    return for_each_case(translator, all, [&](const Values& values) {
        const auto [result, chosen] = run(values);
        return result ? *result : call_builtin(translator, Builtin{name, {}}, chosen);
    });
}

Value update_field(Translator& translator, std::string_view name, const Value& left, const Value& right) {
    const std::optional<Records> field = as_records(translator, left);
    prepare_write(translator, field->words);
    set_records_item(translator, *field, Ellipsis{},
                     in_place_operator(translator, name, read_numbers(translator, *field), right));
    return left;
}

}  // namespace thalweg::python
