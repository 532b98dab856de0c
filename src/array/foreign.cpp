#include "array/foreign.h"

#include "array/elementwise.h"
#include "array/views.h"
#include "library/foreign.h"

namespace thalweg::array {
namespace {

Array converted(Context& context, const Operand& operand, Scalar type) {
    if (const auto* number = std::get_if<Number>(&operand))
        return as_array(context, Number{adopt(context, *number, type)});
    const auto& array = std::get<Array>(operand);
    return array.type() == type ? array : copy(context, array, type, array.order);
}

// The first element of each item, which has the batch's shape and layout.
Array batch_of(Array array, size_t core_rank) {
    for (size_t i = 0; i < core_rank; i++) array = pick(array, array.rank() - 1, 0);
    return array;
}

void match_core(Context& context, const InnerLoop& loop, size_t position, const Array& input,
                std::map<int, Expr>& sizes) {
    const std::vector<int>& core = loop.core[position];
    const std::string subject = loop.name + ": Input operand " + std::to_string(position);
    if (input.shape.size() < core.size())
        context.fail("ValueError", subject + " does not have enough dimensions");
    for (size_t i = 0; i < core.size(); i++) {
        const Expr extent = input.shape[input.shape.size() - core.size() + i];
        const Expr known = sizes.try_emplace(core[i], extent).first->second;
        context.check(eq(extent, known), "ValueError",
                      subject + " has a mismatch in a core dimension (size {} is different from {})",
                      {extent, known});
    }
}

}  // namespace

Expr run_loop(Context& context, const InnerLoop& loop, const std::vector<Array>& inputs,
              const std::vector<Array>& outputs, Expr cost) {
    std::vector<Array> operands = outputs;
    if (loop.reports_invalid) operands.insert(operands.begin(), allocate(context, Scalar::Bool, {}));
    if (operands.size() > max_foreign_written)
        context.unsupported(loop.name + ", which has too many outputs");
    Library node{foreign_loop_node(operands.size()), {loop.address, context.let(cost, "cost")}, {}};
    operands.insert(operands.end(), inputs.begin(), inputs.end());
    for (const Array& operand : operands) node.containers.push_back(as_container(context, operand).name);
    context.emit(node);
    return loop.reports_invalid ? context.let(operands[0]({}), "invalid") : Expr();
}

LoopResults apply_loop(Context& context, const InnerLoop& loop, const Operands& inputs, Expr cost) {
    std::map<int, Expr> sizes = loop.sizes;
    std::vector<Array> arrays;
    std::vector<Exprs> batches;
    for (size_t i = 0; i < loop.inputs; i++) {
        const Array& input = arrays.emplace_back(converted(context, inputs[i], loop.types[i]));
        match_core(context, loop, i, input, sizes);
        batches.emplace_back(input.shape.begin(), input.shape.end() - std::ssize(loop.core[i]));
    }
    const Exprs batch = broadcast_shapes(context, batches);
    std::vector<Array> layouts;
    for (size_t i = 0; i < loop.inputs; i++) {
        Exprs shape = batch;
        shape.insert(shape.end(), arrays[i].shape.begin() + std::ssize(batches[i]), arrays[i].shape.end());
        arrays[i] = stretch(context, arrays[i], shape);
        layouts.push_back(batch_of(arrays[i], loop.core[i].size()));
    }
    LoopResults results;
    for (size_t i = loop.inputs; i < loop.types.size(); i++) {
        Exprs shape = batch;
        Order order = common_order(layouts, static_cast<int>(batch.size()));
        for (const int size : loop.core[i]) {
            if (!sizes.contains(size))
                context.unsupported(loop.name + ", whose inputs do not give its result's shape");
            order.push_back(static_cast<int>(shape.size()));
            shape.push_back(sizes.at(size));
        }
        results.outputs.push_back(allocate(context, loop.types[i], shape, order));
    }
    results.invalid = run_loop(context, loop, arrays, results.outputs, cost);
    return results;
}

Expr call_foreign(Context& context, const ForeignCall& call) {
    using Placed = std::pair<Name, int64_t>;
    std::vector<Placed> written;
    std::vector<Placed> read;
    Exprs scalars;
    Expr result;
    if (call.result) {
        result = allocate(context, *call.result, {})({});
        written.emplace_back(result->name, place_of_result);
    }
    if (call.state) written.emplace_back(call.state->memory.name, place_of_state);
    for (int64_t place = 0; place < std::ssize(call.arguments); place++) {
        const auto* pointer = std::get_if<Pointer>(&call.arguments[place]);
        if (pointer == nullptr) {
            scalars.push_back(std::get<Expr>(call.arguments[place]));
            continue;
        }
        if (pointer->is_written) prepare_write(context, pointer->array);
        (pointer->is_written ? written : read)
            .emplace_back(as_container(context, pointer->array).name, place);
    }
    Library node{foreign_call_node(written.size()), {call.address}, {}};
    written.insert(written.end(), read.begin(), read.end());
    for (const auto& [container, place] : written) {
        node.containers.push_back(container);
        node.arguments.emplace_back(place);
    }
    node.arguments.insert(node.arguments.end(), scalars.begin(), scalars.end());
    context.emit(node);
    return result ? context.let(result) : result;
}

}  // namespace thalweg::array
