// Factorisations and triangular solves, in which row i has sums over what the rows before it computed.
// A strip of rows takes all the terms from earlier strips at once.
#include <algorithm>
#include <cmath>

#include "analysis/linear.h"
#include "targets/cpu/strategies/algebra.h"
#include "targets/cpu/strategies/recurrences.h"
#include "targets/maps.h"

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

// How far the numbers of a row and of the pivot's row are ahead of their loops' indices.
struct RowOffsets {
    Expr row;
    Expr pivot;
};

// Nothing unless the rows write a matrix along its last axis, and the loop reads the pivot's row of it.
std::optional<RowOffsets> row_offsets(const Loop& pivots, const Loop& rows) {
    const std::vector<Memlet> all = effects_of(pivots.body).memlets;
    for (const Memlet& write : effects_of(rows.body).memlets) {
        if (!write.writes() || !write.element || write.element->operands.size() != 2 || !write.enclosure ||
            slope(write.element.operand(0), rows.index) != Expr(1))
            continue;
        for (const Memlet& read : all) {
            if (read.container != write.container || !read.element) continue;
            const Expr pivot = Linear::of(read.element.operand(0) - pivots.index).expr();
            if (as_integer(pivot))
                return RowOffsets{Linear::of(write.element.operand(0) - rows.index).expr(), pivot};
        }
    }
    return std::nullopt;
}

// In an elimination, what lies below a block of pivots and to its right is a product.
void contract_trailing_part(Draft& draft, Expr pivots, Expr rows, const Machine& machine) {
    const auto loop = [&](Expr index) { return *draft.find(index).as<Loop>(); };
    const Block body = loop(rows).body;
    const auto columns = std::ranges::find_if(body, plain_map);
    need(columns != body.end() && contains(columns->as<Loop>()->begin, pivots), "its rows do not shrink");
    const Expr corner = substitute(columns->as<Loop>()->begin, {{pivots, loop(pivots).end}});
    draft.apply("cut", {name_of(*columns), corner});
    const auto part = [&](Expr outer, Expr last) {
        for (;;) {
            const Block inside = loop(outer).body;
            const auto count = std::ranges::find(inside, last, name_of) - inside.begin() + 1;
            if (!expand_shared(draft, outer, count)) return draft.apply("distribute", {outer, count})[0];
        }
    };
    part(rows, name_of(*columns));
    const Expr product = part(pivots, rows);
    draft.apply("interchange", {pivots, rows});
    need(loop(rows).is_map(), "its rows meet");
    draft.settle(rows);
    need(schedule_contraction(draft, product, machine), "it is no product");
}

// Joins to the rows what the step does for each of them beforehand, such as copying the pivot's column, and
// keeps for each pivot what it has for all rows. Returns the loop over the rows.
Expr gather_row_work(Draft& draft, const Loop& pivots, const Loop& rows) {
    const Effects inside = effects_of(rows.body);
    Expr joined = rows.index;
    for (auto stmt = pivots.body.rbegin() + 1; stmt != pivots.body.rend(); ++stmt) {
        const Loop* map = plain_map(*stmt);
        if (map == nullptr || map->begin != rows.begin || map->end != rows.end) continue;
        const auto fuse = [&] {
            draft.apply("fuse", {map->index, joined});
            need(draft.find(map->index).as<Loop>()->is_map(), "its rows meet");
        };
        if (draft.attempt("", fuse)) joined = map->index;
    }
    for (const Stmt& stmt : pivots.body) {
        if (stmt.as<Declare>() == nullptr || !inside.free.contains(name_of(stmt)->name)) continue;
        if (!draft.attempt("", [&] { draft.apply("privatise", {name_of(stmt), joined}); }))
            draft.apply("expand", {pivots.index, name_of(stmt)});
    }
    need(name_of(draft.find(pivots.index).as<Loop>()->body.back()) == joined, "something follows the rows");
    return joined;
}

void bring_sums_inside(Draft& draft, const Loop& rows) {
    for (const Stmt& part : rows.body) {
        if (const Loop* columns = exchanged_columns(part, rows.index))
            draft.apply("interchange", {name_of(part), columns->index});
    }
}

// Narrow shares stay in the cache, but each copies the triangle's rows for itself.
void share_right_hand_sides(Draft& draft, Expr rows, int64_t lanes, const Machine& machine) {
    const Block body = draft.find(rows).as<Loop>()->body;
    need(std::ranges::all_of(body, plain_map), "it does more than run along the rows");
    const Expr columns = name_of(body[0]);
    for (size_t i = 1; i < body.size(); i++) draft.apply("fuse", {columns, name_of(body[i])});
    const Loop all = *draft.find(columns).as<Loop>();
    need(all.is_map() && !contains(all.begin, rows) && !contains(all.end, rows), "its columns vary");
    const Expr each = (max(trip_count(all) - 1, 0) / (lanes * threads_on(machine))) + 1;
    const Expr size = draft.around().facts.simplify(min(max(each, 4), 16) * lanes);
    // They are divided while outermost, where the analysis can see that they are independent.
    draft.apply("interchange", {rows, columns});
    const Expr shares = draft.apply("split", {columns, size})[0];
    draft.apply("interchange", {columns, rows});
    draft.apply(machine.threads > 1 && !draft.around().is_in_map() ? "parallelise" : "map", {shares});
    draft.settle(shares);
}

class Factoriser {
public:
    Factoriser(Draft& draft, const Loop& rows, const Machine& machine)
        : draft_(draft),
          machine_(machine),
          lanes_(lanes_for(rows.body, machine)),
          vectors_(machine.vector_registers >= 32 &&
                           draft.around().facts.proves(le(many_rows, trip_count(rows)))
                       ? 3
                       : 2),
          columns_(machine.vector_registers / 4),
          cached_elements_(machine.cache_bytes[1] / 2 / machine.vector_bytes * lanes_) {}

    static constexpr int most_tiles = 256;
    // Taller strips read the matrix less often, but leave more to do near the diagonal.
    static constexpr int many_rows = 1024;
    // One thread does what a band of strips owes to itself, so a band is a small part of the rows.
    static constexpr int fewest_bands = 6;

    int64_t height() const { return int64_t{lanes_} * vectors_; }

    void run(Expr rows) {
        const Loop all = loop(rows);
        const Expr strips = draft_.apply("split", {rows, height(), loop(rows).end})[0];
        draft_.settle(strips);
        if (!draft_.attempt("", [&] { run_strip(solve_bands(strips, rows, all)); })) run_strip(rows);
    }

private:
    Loop loop(Expr index) const { return *draft_.find(index).as<Loop>(); }

    bool starts_with_solve(Expr rows) const {
        const Stmt front = loop(rows).body[0];
        return sum_in(front, rows) != nullptr && !front.as<Loop>()->is_map();
    }

    // Left of a band its strips are independent, and share the threads. Returns the loop over the rows that
    // has the other columns.
    Expr solve_bands(Expr strips, Expr rows, const Loop& all) {
        // Bands double the code, which few threads repay only on a large matrix.
        const bool is_large = draft_.around().facts.proves(le(many_rows, trip_count(all)));
        need(machine_.threads > (is_large ? 1 : few_threads) && !draft_.around().is_in_map() &&
                 starts_with_solve(rows),
             "threads would not help");
        // While the matrix fits one core's cache, moving it costs what another thread gains.
        const auto side = static_cast<int64_t>(std::sqrt(static_cast<double>(cached_elements_)));
        const Expr size =
            max(min(threads_on(machine_), trip_count(all) / std::max(fewest_bands * height(), side)), 1);
        const Expr bands = draft_.apply("split", {strips, draft_.around().facts.simplify(size), 0})[0];
        const Expr columns = name_of(loop(rows).body[0]);
        draft_.apply("cut", {columns, all.end + (loop(strips).begin * height())});
        draft_.apply("distribute", {rows, 1});
        const Expr later = draft_.apply("distribute", {strips, 1})[0];
        solve_together(rows, columns, strips);
        draft_.settle(bands);
        return name_of(loop(later).body[0]);
    }

    void run_strip(Expr rows) {
        const Expr first = loop(rows).begin;
        if (starts_with_solve(rows)) {
            const Expr columns = name_of(loop(rows).body[0]);
            draft_.apply("cut", {columns, first});
            const Expr later = draft_.apply("distribute", {rows, 1})[0];
            solve_together(rows, columns, {});
            rows = later;
        }
        for (const Stmt& columns : loop(rows).body) {
            if (const Loop* sum = sum_in(columns, rows)) {
                start_sums(rows, *columns.as<Loop>(), *sum, first);
            } else if (const Loop* lone = growing_sum({columns}, {rows});
                       lone != nullptr && !lone->is_map()) {
                draft_.attempt(
                    "", [&] { draft_.apply("start_sums", {rows, lone->index, first, lanes_, vectors_, 1}); });
            }
        }
    }

    void start_sums(Expr rows, const Loop& columns, const Loop& sum, Expr first) {
        const Expr tiles =
            draft_.apply("start_sums", {rows, sum.index, first, lanes_, vectors_, columns_})[0];
        if (!columns.is_map()) return;
        // The steps around run on one thread, so others help only with more than its cache holds.
        const Expr piece =
            min(max(Expr(cached_elements_) / max((first - sum.begin) * columns_, 1), 1), most_tiles);
        draft_.attempt("", [&] { draft_.apply("split", {tiles, piece}); });
        if (scatter_penalty(effects_of(sum.body), columns.index, draft_.around()) == 0)
            draft_.apply("vectorise", {columns.index});
    }

    // Left of the strip its rows are independent, and share the lanes. So are the strips of a band, if given.
    void solve_together(Expr rows, Expr columns, Expr strips) {
        if (has<Branch>(loop(rows).body)) draft_.apply("prune", {rows});
        draft_.apply("map", {rows});
        const std::vector<Memlet> memlets = effects_of(draft_.find(rows)).memlets;
        const auto write = std::ranges::find_if(memlets, &Memlet::writes);
        need(write != memlets.end(), "it writes nothing");
        if (write->element &&
            stride_along(write->element, draft_.around().aliases.container(write->container), rows) !=
                Expr(1))
            draft_.apply("turn_rows", {rows, variable(write->container)});
        if (strips) draft_.apply("parallelise", {strips});
        const Stmt whole = draft_.find(columns);
        const Loop* sum = sum_in(whole, rows);
        need(sum != nullptr, "its sums do not grow");
        draft_.apply("interchange", {rows, draft_.apply("split", {columns, columns_})[0]});
        draft_.apply("start_sums", {rows, sum->index, loop(columns).begin, lanes_, vectors_, columns_});
        draft_.apply("vectorise", {rows});
    }

    Draft& draft_;
    const Machine& machine_;
    int lanes_;
    int vectors_;
    int columns_;
    int64_t cached_elements_;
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
    Factoriser factoriser(draft, *rows, machine);
    const Expr worth = draft.around().facts.simplify(lt(factoriser.height(), rows->end - rows->begin));
    if (is_false(worth)) return;
    draft.attempt("blocked as a factorisation", [&] {
        draft.only_if(rows->index, worth);
        bring_sums_inside(draft, *rows);
        factoriser.run(rows->index);
    });
}

// A solve with many right-hand sides. Each thread takes some of them through all the rows.
void block_substitutions(Draft& draft, const Machine& machine) {
    const Stmt stmt = draft.stmt();
    const auto* rows = stmt.as<Loop>();
    if (rows == nullptr || rows->is_map()) return;
    const auto has_sums = [&](const Stmt& part) {
        return exchanged_columns(part, rows->index) != nullptr ||
               (plain_map(part) != nullptr && growing_sum(part.as<Loop>()->body, {rows->index}) != nullptr);
    };
    if (std::ranges::none_of(rows->body, has_sums)) return;
    const int lanes = lanes_for(rows->body, machine);
    Factoriser factoriser(draft, *rows, machine);
    draft.attempt("solved for a strip of rows at once", [&] {
        const Expr worth = draft.around().facts.simplify(lt(factoriser.height(), trip_count(*rows)));
        need(!is_false(worth), "it is too small");
        draft.only_if(rows->index, worth);
        bring_sums_inside(draft, *rows);
        draft.attempt("", [&] { share_right_hand_sides(draft, rows->index, lanes, machine); });
        factoriser.run(rows->index);
    });
}

// for k { map i { row i takes from row k } }: a block of pivots is applied to its own rows, and then to each
// other row while that is in the cache.
void block_pivots(Draft& draft, const Machine& machine) {
    const Stmt stmt = draft.stmt();
    const auto* pivots = stmt.as<Loop>();
    const Loop* rows = pivots != nullptr && !pivots->is_map() && !pivots->body.empty()
                           ? plain_map(pivots->body.back())
                           : nullptr;
    if (rows == nullptr || !has_loop(rows->body)) return;
    const std::optional<RowOffsets> offsets = row_offsets(*pivots, *rows);
    if (!offsets) return;
    // The pivots' rows share the nearest cache, if they have a few hundred elements.
    const int64_t block = std::clamp<int64_t>(machine.cache_bytes[0] / (3 << 10), 4, 32);
    const Expr worth = draft.around().facts.simplify(lt(4 * block, pivots->end - pivots->begin));
    if (is_false(worth)) return;
    const auto steps = [&](bool has_product) {
        draft.only_if(pivots->index, worth);
        if (offsets->pivot != Expr(0)) draft.apply("shift", {pivots->index, offsets->pivot});
        draft.apply("split", {pivots->index, has_product ? 3 * block : block});
        const auto loop = [&](Expr index) { return *draft.find(index).as<Loop>(); };
        const Expr others = gather_row_work(draft, loop(pivots->index), loop(rows->index));
        if (offsets->row != Expr(0)) draft.apply("shift", {others, offsets->row});
        const Loop own = loop(pivots->index);
        contains(loop(others).begin, pivots->index) ? draft.apply("cut", {others, own.end})
                                                    : draft.apply("carve", {others, own.begin, own.end});
        const Expr later =
            draft.apply("distribute", {pivots->index, std::ssize(loop(pivots->index).body) - 1})[0];
        const Expr copy = name_of(loop(later).body.back());
        draft.settle(pivots->index);
        if (has_product) {
            contract_trailing_part(draft, later, copy, machine);
            return;
        }
        draft.apply("interchange", {later, copy});
        need(loop(copy).is_map(), "its rows meet");
        draft.settle(copy);
    };
    if (draft.attempt("", [&] { steps(true); })) {
        draft.remark(stmt->location, "applied for a block of pivots at once");
    } else {
        draft.attempt("applied for a block of pivots at once", [&] { steps(false); });
    }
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
    const int64_t least = int64_t{8} * lanes_for(sum->body, machine);
    const Expr strip = max(least, min(threads_on(machine) * 16, 512));
    if (std::ranges::none_of(memlets, is_matrix) ||
        draft.around().facts.range(rows->end - rows->begin).high < 2 * least)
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
