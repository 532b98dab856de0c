// Clears away what hides a product or a factorisation in C: a first row that the compiler has made a special
// case, and scratch memory that belongs to the caller.
#include <algorithm>

#include "targets/cpu/strategies/algebra.h"
#include "targets/maps.h"

namespace thalweg::cpu {
namespace {

using schedule::Draft;
using schedule::name_of;

bool has_nest(const Block& block) {
    return has_statement(block,
                         [](const Stmt& stmt) { return stmt.as<Loop>() && has_loop(stmt.as<Loop>()->body); });
}

// The arrays that the loop writes, and that it reaches at subscripts without any of the indices.
Exprs scratch_in(const Loop& loop, const Exprs& indices, const Aliases& aliases) {
    const Effects effects = effects_of(loop.body);
    Exprs arrays;
    for (const Memlet& write : effects.memlets) {
        const auto moves = [&](Expr index) { return contains(write.element, index); };
        if (write.access != Access::Write || !write.element || write.element->operands.empty() ||
            effects.bound.contains(write.container) || !aliases.may_be_parameter(write.container) ||
            std::ranges::any_of(indices, moves) || std::ranges::count(arrays, variable(write.container)) > 0)
            continue;
        arrays.push_back(variable(write.container));
    }
    return arrays;
}

}  // namespace

// for i { if i == 0 { ... } else { a nest } }  =>  the first row; for i from 1 { the nest }
void peel_first_rows(Draft& draft, const Machine& /*machine*/) {
    const Stmt stmt = draft.stmt();
    const auto* rows = stmt.as<Loop>();
    if (rows == nullptr) return;
    Facts& facts = draft.around().facts;
    const auto is_special_case = [&](const Stmt& part) {
        const auto* branch = part.as<Branch>();
        if (branch == nullptr || !contains(branch->condition, rows->index) || !has_nest({part})) return false;
        const Facts::Scope scope(facts);
        facts.enter_loop(rows->index, rows->begin + 1, rows->end);
        const Expr later = facts.simplify(branch->condition);
        return later.is(ExprKind::Constant) && has_nest(is_true(later) ? branch->then : branch->otherwise);
    };
    if (std::ranges::none_of(rows->body, is_special_case)) return;
    draft.attempt("", [&] {
        draft.apply("prune", {draft.apply("cut", {rows->index, rows->begin + 1})[0]});
        draft.apply("prune", {rows->index});
        draft.settle(rows->index);
    });
}

// Loops that share nothing but scratch arrays of the caller's become maps.
void privatise_parameters(Draft& draft, const Machine& /*machine*/) {
    Exprs indices;
    Block body;
    for (const Stmt& stmt : Nest::of(draft.stmt()).loops) {
        if (stmt.as<Loop>()->is_map()) break;
        indices.push_back(name_of(stmt));
        body = stmt.as<Loop>()->body;
    }
    if (indices.empty() || !has_loop(body)) return;
    Exprs arguments = scratch_in(*draft.find(indices.back()).as<Loop>(), indices, draft.around().aliases);
    if (arguments.empty()) return;
    arguments.insert(arguments.begin(), {indices[0], indices.back()});
    const Location location = draft.stmt()->location;
    const auto steps = [&] {
        draft.apply("privatise_until_last", arguments);
        for (const Expr index : indices) draft.apply("map", {index});
    };
    if (draft.attempt("", steps)) draft.remark(location, "each iteration has scratch memory of its own");
}

}  // namespace thalweg::cpu
