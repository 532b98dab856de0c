// Factorisations and triangular solves, in which row i has sums over what the rows before it computed.
// A strip of rows takes all the terms from earlier strips at once.
#include <algorithm>

#include "analysis/linear.h"
#include "targets/cpu/maps.h"
#include "targets/cpu/strategies/recurrences.h"

namespace thalweg::cpu {
namespace {

using schedule::Draft;
using schedule::name_of;
using schedule::need;

// The loop if it does nothing but accumulate into one place.
const Loop* as_sum(const Stmt& stmt) {
    const auto* loop = stmt.as<Loop>();
    const auto* step = loop != nullptr && loop->body.size() == 1 ? loop->body[0].as<Tasklet>() : nullptr;
    return step != nullptr && step->targets.size() == 1 && !contains(step->targets[0], loop->index) ? loop
                                                                                                    : nullptr;
}

// The first sum in the block that grows by a term with each step of one of the indices.
const Loop* growing_sum(const Block& block, const Exprs& indices) {
    for (const Stmt& stmt : block) {
        const Loop* sum = as_sum(stmt);
        const auto grows = [&](Expr index) { return slope(sum->end - sum->begin, index) == Expr(1); };
        if (sum != nullptr && std::ranges::any_of(indices, grows)) return sum;
    }
    return nullptr;
}

const Loop* sum_in(const Stmt& columns, Expr row) {
    const auto* loop = columns.as<Loop>();
    return loop != nullptr ? growing_sum(loop->body, {row, loop->index}) : nullptr;
}

// for k in 0..i { map j { a[i, j] = ... } }, whose loops the optimiser has exchanged
const Loop* exchanged_columns(const Stmt& stmt, Expr row) {
    const Nest nest = Nest::of(stmt);
    if (nest.loops.size() != 2 || !nest.loop(1).is_map() || nest.loop(0).end != row) return nullptr;
    Loop sum = nest.loop(0);
    sum.body = nest.body;
    return as_sum(stmt.with(sum)) != nullptr ? nest.loops[1].as<Loop>() : nullptr;
}

class Factoriser {
public:
    Factoriser(Draft& draft, int lanes, const Machine& machine)
        : draft_(draft), lanes_(lanes), columns_(machine.vector_registers / 4) {}

    // The sums of a tile take half of the registers.
    static constexpr int vectors = 2;

    void run(Expr rows) {
        const Expr strips = draft_.apply("split", {rows, lanes_ * vectors, loop(rows).end})[0];
        const Expr first = loop(rows).begin;
        const Stmt front = loop(rows).body[0];
        if (sum_in(front, rows) != nullptr && !front.as<Loop>()->is_map()) {
            draft_.apply("cut", {name_of(front), first});
            const Expr later = draft_.apply("distribute", {rows, 1})[0];
            solve_together(rows, name_of(front));
            rows = later;
        }
        for (const Stmt& columns : loop(rows).body) {
            const Loop* sum = sum_in(columns, rows);
            if (sum == nullptr) continue;
            draft_.apply("start_sums", {rows, sum->index, first, lanes_, vectors, columns_});
            if (columns.as<Loop>()->is_map() &&
                scatter_penalty(effects_of(sum->body), name_of(columns), draft_.around()) == 0)
                draft_.apply("vectorise", {name_of(columns)});
        }
        draft_.settle(strips);
    }

private:
    Loop loop(Expr index) const { return *draft_.find(index).as<Loop>(); }

    // Left of the strip its rows are independent, and share the lanes.
    void solve_together(Expr rows, Expr columns) {
        draft_.apply("map", {rows});
        const std::vector<Memlet> memlets = effects_of(draft_.find(rows)).memlets;
        const auto write = std::ranges::find_if(memlets, &Memlet::writes);
        need(write != memlets.end(), "it writes nothing");
        if (write->element &&
            stride_along(write->element, draft_.around().aliases.container(write->container), rows) !=
                Expr(1))
            draft_.apply("turn_rows", {rows, variable(write->container)});
        const Stmt whole = draft_.find(columns);
        const Loop* sum = sum_in(whole, rows);
        need(sum != nullptr, "its sums do not grow");
        draft_.apply("interchange", {rows, draft_.apply("split", {columns, columns_})[0]});
        draft_.apply("start_sums", {rows, sum->index, loop(columns).begin, lanes_, vectors, columns_});
        draft_.apply("vectorise", {rows});
    }

    Draft& draft_;
    int lanes_;
    int columns_;
};

}  // namespace

void block_factorisations(Draft& draft, const Machine& machine) {
    const Stmt stmt = draft.stmt();
    const auto* rows = stmt.as<Loop>();
    if (rows == nullptr || rows->is_map()) return;
    const auto has_sums = [&](const Stmt& part) {
        return sum_in(part, rows->index) != nullptr &&
               contains(part.as<Loop>()->end - part.as<Loop>()->begin, rows->index);
    };
    if (std::ranges::none_of(rows->body, has_sums)) return;
    const int lanes = lanes_for(rows->body, machine);
    const Expr worth =
        draft.around().facts.simplify(lt(lanes * Factoriser::vectors, rows->end - rows->begin));
    if (is_false(worth)) return;
    draft.attempt("blocked as a factorisation", [&] {
        if (!is_true(worth)) draft.settle(draft.apply("specialise", {rows->index, worth})[0]);
        for (const Stmt& part : rows->body) {
            if (const Loop* columns = exchanged_columns(part, rows->index))
                draft.apply("interchange", {name_of(part), columns->index});
        }
        Factoriser(draft, lanes, machine).run(rows->index);
    });
}

void block_solves(Draft& draft, const Machine& machine) {
    const Stmt stmt = draft.stmt();
    const auto* rows = stmt.as<Loop>();
    const Loop* sum = rows != nullptr && !rows->is_map() ? growing_sum(rows->body, {rows->index}) : nullptr;
    if (sum == nullptr) return;
    const std::vector<Memlet> memlets = effects_of(sum->body).memlets;
    const auto is_matrix = [&](const Memlet& memlet) {
        return memlet.element && memlet.element->operands.size() > 1;
    };
    // Each thread takes a few groups of rows, and what the strip owes to itself is a few vectors a row.
    const int64_t strip = std::max(lanes_for(sum->body, machine) * 8, std::min(machine.threads * 16, 512));
    if (std::ranges::none_of(memlets, is_matrix) ||
        draft.around().facts.range(rows->end - rows->begin).high < 2 * strip)
        return;
    // Backward, a subscript is like n - i + k. Its terms from earlier rows are the last.
    const bool is_backward = std::ranges::none_of(memlets, [&](const Memlet& memlet) {
        return memlet.element && contains(memlet.element, sum->index) &&
               !contains(memlet.element, rows->index);
    });
    if (is_backward && !sum->is_map()) return;
    const auto position = std::ranges::find(rows->body, sum->index, name_of) - rows->body.begin();
    draft.attempt("solved for a strip of rows at once", [&] {
        draft.apply("split", {rows->index, strip});
        const Expr first = draft.find(rows->index).as<Loop>()->begin;
        if (is_backward) draft.apply("shift", {sum->index, -rows->index});
        const Expr edge = is_backward ? sum->begin - first : substitute(sum->end, {{rows->index, first}});
        draft.apply(is_backward ? "cut_reversed" : "cut", {sum->index, Linear::of(edge).expr()});
        Block front(rows->body.begin(), rows->body.begin() + position);
        for (const Stmt& part : front) {
            if (part.as<Declare>() != nullptr) draft.apply("expand", {rows->index, name_of(part)});
        }
        std::erase_if(front, [](const Stmt& part) { return part.as<Declare>() != nullptr; });
        draft.settle(draft.apply("distribute", {rows->index, std::ssize(front) + 1})[0]);
        draft.apply("map", {rows->index});
    });
}

}  // namespace thalweg::cpu
