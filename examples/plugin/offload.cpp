// Scheduling. The primitive says whether a loop may go to the accelerator, and the strategy whether it
// should.
//
//     map i in 0..n { y[i] = x[2 * i] * a }     =>     view rod_1: f64[n] of y at 0
//                                                      view rod_2: f64[n] strides [2] of x at 0
//                                                      library abacus_formula(rod_1, rod_2; 1, a, -4)
#include <algorithm>

#include "analysis/nests.h"
#include "ir/text.h"
#include "parts.h"
#include "passes/row_tables.h"

namespace abacus {
namespace {

using schedule::need;

// Shorter loops would not pay for their transfers.
constexpr int64_t least_length = 4096;

struct Formula {
    Expr index;
    Exprs elements;  // one for each rod
    Exprs steps;

    void add(Expr value) {
        need(steps.size() < ABACUS_MOST_STEPS && value->depth < ABACUS_MOST_STEPS, "the formula is too long");
        const bool is_load = value.is(ExprKind::Load);
        if (is_load && !value->operands.empty()) {
            const auto rod = std::ranges::find(elements, value) - elements.begin();
            if (rod == std::ssize(elements)) elements.push_back(value);
            steps.emplace_back(rod);
        } else if ((is_load || !value->loads) && !contains(value, index)) {
            steps.push_back(value);
        } else {
            need(value.is(ExprKind::Apply) && codes.contains(value->op), "Abacus has only +, -, * and /");
            add(value.operand(0));
            add(value.operand(1));
            steps.emplace_back(codes.at(value->op));
        }
    }
};

// The vector of the elements that `element` stands for as the loop runs.
Container view_of(Builder& b, Expr element, const Container& array, const Loop& loop) {
    const Expr stride = stride_along(element, array, loop.index);
    Expr offset = 0;
    for (size_t axis = 0; axis < array.shape.size(); axis++)
        offset = offset + (substitute(element.operand(axis), {{loop.index, 0}}) * array.strides[axis]);
    need(stride && !stride->loads && !offset->loads && !element->mask && !array.shape.empty() &&
             !has_scattered_rows(array),
         to_text(element) + " is not evenly spaced in memory");
    const Container view{b.names.fresh("rod"), Scalar::F64, {max(loop.end, 0)}, {stride}, array.space};
    b.emit(View{view, array.name, offset});
    return view;
}

}  // namespace

Exprs offload(schedule::Site& site, const Exprs& /*arguments*/) {
    const Loop loop = site.loop();
    const std::optional<Elementwise> store = Elementwise::of(site.stmt());
    need(loop.is_map() && store && store->loops.size() == 1, "it is not a map from 0 around one store");
    need(store->target.type() == Scalar::F64, "Abacus has only doubles");
    Formula formula{loop.index, {store->target}};
    formula.add(store->value);

    const Aliases& aliases = site.around.aliases;
    Builder b(site.names, site.stmt()->location);
    LibraryOperands operands{{}, formula.steps};
    Library node{formula_name, formula.steps};
    for (const Expr element : formula.elements) {
        need(element == store->target || !aliases.may_overlap(element->name, store->target->name),
             to_text(element) + " may overlap the result");
        operands.containers.push_back(view_of(b, element, aliases.container(element->name), loop));
        node.containers.push_back(operands.containers.back().name);
    }
    const std::string complaint = formula_node().verify(operands);
    need(complaint.empty(), complaint);
    b.emit(node);
    site.replace(b.finish());
    return {};
}

void offload_long_loops(schedule::Draft& draft, const Machine& /*machine*/) {
    const Stmt stmt = draft.stmt();
    const auto* loop = stmt.as<Loop>();
    if (loop == nullptr || has_loop(loop->body)) return;
    // If a step is refused, all are undone and the user can read why.
    draft.attempt("offloaded to Abacus", [&] {
        need(draft.around().facts.range(loop->end).high >= least_length, "it is too short");
        draft.only_if(loop->index, le(least_length, loop->end));
        draft.apply("abacus_offload", {loop->index});
    });
}

}  // namespace abacus
