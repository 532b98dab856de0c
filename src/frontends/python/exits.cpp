#include "frontends/python/exits.h"

#include <algorithm>

#include "frontends/python/big_integers.h"
#include "frontends/python/dicts.h"
#include "frontends/python/entry.h"
#include "frontends/python/records.h"
#include "frontends/python/shared_lists.h"

namespace thalweg::python {
namespace {

// Objects have no cell of their own, so they are numbered beyond any.
constexpr size_t first_object_cell = size_t{1} << 32;

Value deferred(Translator& translator, const std::string& helper, Values arguments) {
    arguments.insert(arguments.begin(), result_helper(translator, helper));
    return Builtin{deferred_name, arguments};
}

// The last of the values, once they have all been made.
Value last_of(Translator& translator, const Values& values) {
    return Builtin{deferred_name, {result_helper(translator, "last"), Tuple{values}}};
}

Value new_dict(Translator& translator, const Object& dict) {
    const auto [keys, values] = entries_of(translator, dict);
    if (has_form(translator, dict, Form::Dict)) return deferred(translator, "make_dict", {keys, values});
    // CPython's order depends on all that was ever in it, but it is not a part of its value.
    return deferred(translator, "make_set",
                    {keys, instance_of(translator, dict)->is_table ? Value() : values});
}

}  // namespace

// Only one way out is taken, so they share the results.
size_t Exits::take_cells(const std::vector<std::pair<Scalar, Space>>& types) {
    std::vector<Container>& results = translator_.function.results;
    const auto suits = [&](size_t first) {
        for (size_t i = 0; i < types.size(); i++) {
            if (taken_[first + i] ||
                std::pair(results[first + i].type.scalar, results[first + i].space) != types[i])
                return false;
        }
        return true;
    };
    size_t first = 0;
    while (first + types.size() <= results.size() && !suits(first)) first++;
    if (first + types.size() > results.size()) {
        first = results.size();
        for (const auto& [type, space] : types)
            results.push_back({translator_.names.fresh("result"), type, {}, {}, space});
    }
    taken_.resize(results.size());
    for (size_t i = 0; i < types.size(); i++) taken_[first + i] = true;
    return first;
}

size_t Exits::put(Expr value) {
    const size_t cell = take_cells({{value.scalar(), Space::Register}});
    translator_.b.store(translator_.function.results[cell](), value);
    return cell;
}

Output Exits::emit_array(const Array& array) {
    if (array.rank() > max_rank) translator_.unsupported("a result with more than 16 axes");
    std::vector<std::pair<Scalar, Space>> types(1 + 2 * array.rank(), {Scalar::I64, Space::Register});
    types[0] = {array.type(), Space::Slot};
    const size_t cell = take_cells(types);
    auto next = translator_.function.results.begin() + cell;
    translator_.emit(Hold{(next++)->name, as_container(translator_, array).name});
    for (const Exprs& exprs : {array.shape, array.strides()}) {
        for (const Expr each : exprs) translator_.b.store((*next++)(), each);
    }
    return {Output::Kind::Array, cell,
            array.type(),        false,
            array.rank(),        array.writability != Writability::ReadOnly,
            array.is_view};
}

Output Exits::emit_choice(const Choice& choice, const Returned& returned) {
    Output output{Output::Kind::Choice, put(position_of_case(choice))};
    for (size_t i = 0; i < choice.cases.size(); i++) {
        Returned in_case = returned;
        Output& item = output.items.emplace_back();
        const Block stores = translator_.collect([&] { item = emit(choice.cases[i], in_case); }).block;
        translator_.emit(Branch{choice.conditions[i], stores, {}, {}});
    }
    return output;
}

Output Exits::emit_instance(const Object& object, Returned& returned) {
    const Instance instance = *instance_of(translator_, object);
    if (instance.input) return {Output::Kind::Input, *instance.input};
    if (std::ranges::count(open_, object.id) > 0) translator_.unsupported("a result that refers to itself");
    const Pushed open(open_, object.id);
    Value made;
    if (instance.form == Form::Object) {
        Values arguments{instance.type};
        for (const auto& [name, value] : Fields(fields_in(translator_.world->heap, object.id)))
            arguments.insert(arguments.end(), {name, value});
        made = deferred(translator_, "make_object", arguments);
    } else {
        made = instance.form == Form::List ? last_of(translator_, {contents(translator_, object)})
                                           : new_dict(translator_, object);
    }
    Output output = emit(made, returned);
    output.cell = returned.emplace_back(object, first_object_cell + object.id).second;
    return output;
}

Output Exits::emit(const Value& value, Returned& returned) {
    for (const auto& [earlier, cell] : returned) {
        if (earlier == value) return {Output::Kind::Repeated, cell};
    }
    if (value.is<BigInteger>()) leave_64_bits(translator_);
    if (const auto* number = value.as<Number>())
        return {Output::Kind::Number, put(number->value), number->type(), number->weak};
    if (const auto* array = value.as<Array>()) {
        const Output output = emit_array(*array);
        if (!array->is_view) returned.emplace_back(value, output.cell);
        return output;
    }
    if (const auto records = as_records(translator_, value)) {
        Output output = emit(records->words, returned);
        describe_output(translator_, *records, output);
        return output;
    }
    if (const auto* choice = value.as<Choice>()) return emit_choice(*choice, returned);
    if (instance_of(translator_, value) != nullptr) return emit_instance(*value.as<Object>(), returned);
    Output output{Output::Kind::GrownList};
    if (const Values columns = columns_of(value); !columns.empty()) {
        output.text = "t";
        for (const Value& column : columns) output.items.push_back(emit(column, returned));
        return output;
    }
    if (const auto list = as_grown_list(value)) {
        output.items = {emit(list->items, returned),
                        emit(list->kinds ? Value(*list->kinds) : Value(), returned)};
        for (const Dtype& type : list->types) {
            output.items.push_back({.kind = Output::Kind::Dtype, .type = type.type});
            output.text += type.form == Dtype::Form::PythonClass ? 'p' : 'n';
        }
        return output;
    }
    const auto whole =
        composite_output(translator_, value, [&](const Value& part) { return emit(part, returned); });
    if (!whole) translator_.unsupported(describe(value) + " as a result");
    return *whole;
}

// The calls that write back what has changed, and give the warnings.
Values Exits::changes() {
    Values calls;
    for (const auto& [id, fields] : Heap(translator_.world->heap)) {
        const Instance instance = translator_.world->instances[id];
        const Object object = handle_of(translator_, id);
        if (id != translator_.world->warnings && !instance.is_given()) continue;
        if (instance.form == Form::List) {
            const char* helper = instance.is_only_appended_to ? "extend_list" : "refill_list";
            calls.push_back(
                deferred(translator_, helper, {object, list_field(translator_, object, "items")}));
        } else if (instance.form == Form::Dict || instance.form == Form::Set) {
            if (instance.is_changed)
                calls.push_back(deferred(translator_, "refill", {object, new_dict(translator_, object)}));
        } else {
            for (const auto& [name, held] : *fields) {
                const Value value = narrowed(translator_, held);
                const char* helper = instance.form == Form::Scope  ? "set_variable"
                                     : instance.form == Form::Cell ? "warn"
                                     : is_true(is_bound(value))    ? "set_attribute"
                                                                   : "set_or_delete_attribute";
                calls.push_back(deferred(translator_, helper,
                                         {instance.input                 ? object
                                          : instance.form == Form::Scope ? Value(instance.type)
                                                                         : Value(),
                                          name, value}));
            }
        }
    }
    // A warning may raise, which must not lose the changes.
    std::ranges::stable_partition(calls,
                                  [](const Value& call) { return !call.as<Builtin>()->bound[1].is<None>(); });
    return calls;
}

void Exits::leave(const Value& result, bool is_last) {
    taken_.assign(translator_.function.results.size(), false);
    if (!is_last && !label_) {
        label_ = translator_.names.fresh("exit");
        which_ = take_cells({{Scalar::I64, Space::Register}});
    }
    if (label_) {
        taken_[which_] = true;
        translator_.b.store(translator_.function.results[which_](), std::ssize(outputs_));
    }
    const size_t position = outputs_.size();
    outputs_.emplace_back();
    Values all = changes();
    all.push_back(result);
    Returned returned;
    const Output made = emit(all.size() == 1 ? result : last_of(translator_, all), returned);
    outputs_[position] = made;
    if (!is_last) translator_.emit(Exit{label_});
}

Output Exits::output() const {
    if (!label_) return outputs_.empty() ? Output{} : outputs_[0];
    return {.kind = Output::Kind::Choice, .cell = which_, .items = outputs_};
}

}  // namespace thalweg::python
