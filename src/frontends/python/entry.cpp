#include "frontends/python/entry.h"

#include <algorithm>

#include "analysis/aliases.h"
#include "analysis/effects.h"
#include "array/reshape.h"
#include "frontends/python/big_integers.h"
#include "frontends/python/frame.h"
#include "frontends/python/lists.h"

namespace thalweg::python {
namespace {

Container add_result(Translator& translator, Scalar type, Space space) {
    return translator.function.results.emplace_back(
        Container{translator.names.fresh("result"), type, {}, {}, space});
}

void put(Translator& translator, Expr value) {
    translator.b.store(add_result(translator, value.scalar(), Space::Register)(), value);
}

// `returned` has the arrays that are in results already, each with its cell.
Output emit_result(Translator& translator, const Value& value,
                   std::vector<std::pair<Value, size_t>>& returned) {
    for (const auto& [earlier, cell] : returned) {
        if (earlier == value) return {Output::Kind::Repeated, cell};
    }
    if (value.is<BigInteger>()) leave_64_bits(translator);
    Output output;
    output.cell = translator.function.results.size();
    if (const auto* number = value.as<Number>()) {
        output = {Output::Kind::Number, output.cell, number->type(), number->weak};
        put(translator, number->value);
    } else if (const auto* array = value.as<Array>()) {
        output = {Output::Kind::Array, output.cell,
                  array->type(),       false,
                  array->rank(),       array->writability != Writability::ReadOnly,
                  array->is_view};
        if (array->rank() > max_rank) translator.unsupported("a result with more than 16 axes");
        if (!array->is_view) returned.emplace_back(value, output.cell);
        const Name slot = add_result(translator, array->type(), Space::Slot).name;
        translator.emit(Hold{slot, as_container(translator, *array).name});
        for (const Expr extent : array->shape) put(translator, extent);
        for (const Expr stride : array->strides()) put(translator, stride);
    } else if (const auto* tuple = value.as<Tuple>()) {
        output.kind = tuple->is_list ? Output::Kind::List : Output::Kind::Tuple;
        for (const Value& item : tuple->items)
            output.items.push_back(emit_result(translator, item, returned));
    } else if (const Values columns = columns_of(value); !columns.empty()) {
        output = {.kind = Output::Kind::GrownList, .text = "t"};
        for (const Value& column : columns) output.items.push_back(emit_result(translator, column, returned));
    } else if (const auto list = as_grown_list(value)) {
        output.kind = Output::Kind::GrownList;
        output.items = {emit_result(translator, list->items, returned),
                        emit_result(translator, list->kinds ? Value(*list->kinds) : Value(), returned)};
        for (const Dtype& type : list->types) {
            output.items.push_back({.kind = Output::Kind::Dtype, .type = type.type});
            output.text += type.form == Dtype::Form::PythonClass ? 'p' : 'n';
        }
    } else if (const auto* choice = value.as<Choice>()) {
        output.kind = Output::Kind::Choice;
        put(translator, position_of_case(*choice));
        for (size_t i = 0; i < choice->cases.size(); i++) {
            auto in_case = returned;
            const Block stores = translator
                                     .collect([&] {
                                         output.items.emplace_back();
                                         output.items.back() =
                                             emit_result(translator, choice->cases[i], in_case);
                                     })
                                     .block;
            translator.emit(Branch{choice->conditions[i], stores, {}, {}});
        }
    } else if (const std::optional<Output> fixed = constant_output(value)) {
        output = *fixed;
    } else {
        translator.unsupported(describe(value) + " as a result");
    }
    return output;
}

std::vector<bool> written_parameters(const Function& function) {
    Function apart = function;
    for (size_t i = 0; i < apart.arrays.size(); i++) apart.arrays[i].alias_group = static_cast<int>(i);
    const Aliases aliases(apart);
    std::unordered_set<Name> written;
    walk(function.body, [&](const Stmt& stmt) {
        // The library nodes that this front end emits write only to fresh arrays.
        const auto* tasklet = stmt.as<Tasklet>();
        for (const Expr target : tasklet != nullptr ? tasklet->targets : Exprs{}) {
            for (const Name origin : aliases.origins(target->name)) written.insert(origin);
        }
    });
    std::vector<bool> result;
    for (const ArrayParameter& array : function.arrays)
        result.push_back(written.contains(array.container.name));
    return result;
}

}  // namespace

Value number_parameter(Translator& translator, std::string_view hint, const Constant& example, bool weak) {
    const Expr scalar = translator.add_scalar(hint, example);
    // Most integer arguments are sizes, and sums of those are known not to wrap only if they are bounded.
    if (example.type == Scalar::I64) translator.assume(le(-max_extent, scalar) & le(scalar, max_extent));
    return Number{scalar, weak};
}

Value array_parameter(Translator& translator, std::string_view hint, const ArrayType& type,
                      const std::function<int64_t()>& example) {
    const auto next = [&](const char* role) {
        return translator.add_scalar(std::string(hint) + role, {Scalar::I64, example()});
    };
    Array array{{translator.names.fresh(hint), type.type, {}, {}, Space::Heap}, {}, {}, {}, type.writability};
    for (int axis = 0; axis < type.rank; axis++) {
        array.shape.push_back(next("Extent"));
        array.order.push_back(type.axis_at(axis));
    }
    const Exprs dense = dense_strides(array.shape, array.order);
    for (int axis = 0; axis < type.rank; axis++) {
        if (type.is_broadcast(axis)) continue;
        array.memory.shape.push_back(array.shape[axis]);
        array.memory.strides.push_back(type.passes_stride(axis) ? next("Stride") : dense[axis]);
        array.subscripts.push_back({0, 1, axis});
    }
    translator.add_array(array.memory, type.writability == Writability::Writable);
    // The container does not vouch for the extents that it leaves out.
    for (const Expr extent : array.shape) translator.insist(le(0, extent) & le(extent, max_extent));
    return array;
}

Entry translate_call(Translator& translator, const Value& function, const Arguments& arguments) {
    Entry entry;
    std::vector<std::pair<Value, size_t>> returned;
    const Block body = translator
                           .collect([&] {
                               entry.result =
                                   emit_result(translator, call(translator, function, arguments), returned);
                           })
                           .block;
    entry.function = translator.function;
    entry.function.body = rewrite(body, [&](const Stmt& stmt) {
        const auto patch = translator.patches.find(stmt->label);
        return patch != translator.patches.end() ? patch->second : Block{stmt};
    });
    entry.function.body = rename(entry.function.body, translator.renamed);
    entry.function = settle_reshapes(entry.function);
    entry.raises = translator.raises;
    entry.is_written = written_parameters(entry.function);
    return entry;
}

}  // namespace thalweg::python
