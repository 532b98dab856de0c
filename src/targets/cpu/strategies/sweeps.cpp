// Rows that are independent, but whose own loops cannot use vectors: recurrences, sums that keep their
// order, and walks down columns.
//
//     for k { map i { p[i, k] = f(p[i, k - 1]) } }; for k { map i { x[i, k] = g(p[i, k]) } }
//
// join_sweeps makes this one map over i, privatise_scratch gives each row its own p, and run_rows_together
// puts the rows of a strip in the lanes of a few vectors.
#include <algorithm>

#include "analysis/bounds.h"
#include "analysis/coverage.h"
#include "analysis/linear.h"
#include "schedule/diagonals.h"
#include "targets/cpu/strategies/recurrences.h"
#include "targets/maps.h"

namespace thalweg::cpu {
namespace {

using schedule::Draft;
using schedule::need;

constexpr size_t most_joined = 16;
constexpr size_t most_copied = 120;
// Nests that only start a sweep may come before it.
constexpr ptrdiff_t most_before_sweep = 4;
// An integer recurrence below this cost runs no slower than its rows can be transposed.
constexpr int cheap_chain = 8;

using Band = std::vector<Loop>;

// The loops around a straight body, with only Lets between them. Empty if the statement is no such nest.
Band band_of(const Stmt& stmt) {
    Band band;
    for (const auto* loop = stmt.as<Loop>(); loop != nullptr && loop->level <= Level::Map;) {
        band.push_back(*loop);
        if (schedule::is_straight(loop->body)) return band;
        const auto is_let = [](const Stmt& part) { return part.as<Let>() != nullptr; };
        if (!std::all_of(loop->body.begin(), loop->body.end() - 1, is_let)) break;
        loop = loop->body.back().as<Loop>();
    }
    return {};
}

bool is_sweep(const Band& band) {
    if (band.size() < 2 || band[0].is_map() ||
        !std::all_of(band.begin() + 1, band.end(), std::mem_fn(&Loop::is_map)))
        return false;
    return std::ranges::any_of(effects_of(band.back().body).memlets, [&](const Memlet& memlet) {
        return memlet.element && contains(memlet.element, band[0].index);
    });
}

// The ways to order a nest so that maps over the same ranges as `rows` come first, and at most one loop
// after.
std::vector<Exprs> orders_for(const Band& band, const Band& rows) {
    std::vector<Exprs> orders;
    const auto matches = [](const Loop& own, const Loop& row) {
        return own.is_map() && own.begin == row.begin && own.end == row.end;
    };
    for (size_t last = band.size() + 1; last-- > 0;) {
        Band front = band;
        if (last < band.size()) front.erase(front.begin() + static_cast<ptrdiff_t>(last));
        if (!std::ranges::equal(front, rows, matches)) continue;
        if (last < band.size()) front.push_back(band[last]);
        orders.emplace_back();
        for (const Loop& loop : front) orders.back().push_back(loop.index);
    }
    return orders;
}

// Brings the nest's rows outermost, and joins them to the rows of `group` unless they are the same.
void join(Draft& draft, const Band& band, const Exprs& order, const Exprs& group) {
    if (!std::ranges::equal(band, order, {}, &Loop::index)) {
        Exprs arguments = order;
        arguments.insert(arguments.begin(), band[0].index);
        draft.apply("reorder", arguments);
    }
    for (size_t depth = 0; depth < group.size(); depth++) {
        if (group[depth] != order[depth]) draft.apply("fuse", {group[depth], order[depth]});
        const Stmt rows = draft.find(group[depth]);
        need(rows.as<Loop>()->is_map(), "its rows meet");
        need(!std::ranges::any_of(effects_of(rows).memlets, is_reduction), "its rows share a sum");
    }
}

// The loops of the nests that follow each other from the statement at hand.
std::vector<Band> nests_from(const schedule::Site& site) {
    std::vector<Band> nests;
    for (size_t i = site.position; i < site.block.size() && nests.size() < most_joined; i++) {
        if (site.block[i].as<Let>() != nullptr || site.block[i].as<Declare>() != nullptr) continue;
        Band band = band_of(site.block[i]);
        if (band.empty()) break;
        nests.push_back(std::move(band));
    }
    return nests;
}

// The innermost loops in which every iteration writes the array before reading it.
bool find_owners(const Block& block, Name array, Surroundings& around, Block& owners) {
    bool all = true;
    around.scan(block, [&](const Stmt& stmt) {
        if (!all || stmt.as<Release>() != nullptr || !effects_of(stmt).free.contains(array))
            return Block{stmt};
        for_each_mention(stmt, [&](Name name) { all = all && name != array; });
        around.descend(stmt, [&](const Block& inner) {
            Block deeper;
            if (find_owners(inner, array, around, deeper)) {
                owners.insert(owners.end(), deeper.begin(), deeper.end());
            } else if (stmt.as<Loop>() != nullptr && writes_before_reading(inner, array, around.facts)) {
                owners.push_back(stmt);
            } else {
                all = false;
            }
            return inner;
        });
        return Block{stmt};
    });
    return all;
}

bool has_serial_loop(const Block& block) {
    return has_statement(
        block, [](const Stmt& stmt) { return stmt.as<Loop>() != nullptr && !stmt.as<Loop>()->is_map(); });
}

// Returns the loops that read the array, each of which now has its own.
Exprs privatise(Draft& draft, Expr array) {
    Block owners;
    draft.inspect(array, [&](const schedule::Site& site) {
        need(site.around.aliases.container(array->name).space == Space::Heap &&
                 site.around.aliases.is_private(array->name),
             "it is not a private array");
        const Block later(site.block.begin() + static_cast<ptrdiff_t>(site.position) + 1, site.block.end());
        need(has_serial_loop(later) && find_owners(later, array->name, site.around, owners),
             "it is not scratch");
    });
    Exprs arguments{array};
    Exprs readers;
    for (const Stmt& owner : owners) {
        const Loop& loop = *owner.as<Loop>();
        arguments.push_back(loop.index);
        const auto reads = [&](const Memlet& use) {
            return use.container == array->name && use.access == Access::Read;
        };
        if (std::ranges::none_of(effects_of(owner).memlets, reads)) continue;
        need(
            loop.level <= Level::Map && has_loop(loop.body) && (!loop.is_map() || has_serial_loop(loop.body)),
            "nothing is gained");
        readers.push_back(loop.index);
    }
    need(!readers.empty(), "it is never read");
    draft.apply("privatise", arguments);
    return readers;
}

Expr scratch_bytes_of(const Container& array) {
    return array.space == Space::Register ? Expr(0) : product(array.shape) * size_of(array.type.scalar);
}

void find_forward_loops(const Block& block, Surroundings& around, std::unordered_set<Expr>& found) {
    around.scan(block, [&](const Stmt& stmt) {
        if (is_forward_loop(stmt, around)) found.insert(stmt.as<Loop>()->index);
        return Block{around.descend(stmt, [&](const Block& inner) {
            if (has_serial_loop(inner)) find_forward_loops(inner, around, found);
            return inner;
        })};
    });
}

// How the innermost loops of a map would fare with the map's index in the lanes.
class Survey {
public:
    int lanes;
    Band transposed;  // the loops that walk along rows, and need tiles turned for them
    Band ragged;      // the loops whose end moves with the rows
    Band along_rows;  // the maps that are better off innermost
    Expr scratch_bytes = 0;
    bool walks_columns = false;

    Survey(const Loop& map, Surroundings& around, const Machine& machine)
        : lanes(lanes_for(map.body, machine)), map_(map), around_(around), effects_(effects_of(map.body)) {
        walk(map.body, [&](const Stmt& stmt) {
            if (const auto* loop = stmt.as<Loop>()) indices_.insert(loop->index);
        });
        std::unordered_set<Expr> like_maps;
        find_forward_loops(map.body, around, like_maps);
        walk(map.body, [&](const Stmt& stmt) {
            if (const auto* loop = stmt.as<Loop>()) {
                add(like_maps.contains(loop->index) ? with_range(*loop, loop->begin, loop->end, Level::Map)
                                                    : *loop);
            }
            const auto* declare = stmt.as<Declare>();
            if (declare != nullptr && declare->container.space != Space::Register) {
                is_possible_ = is_possible_ && !varies(product(declare->container.shape));
                scratch_bytes = scratch_bytes + scratch_bytes_of(declare->container);
            }
            is_possible_ = is_possible_ && stmt.as<While>() == nullptr;
        });
    }

    // A map further in is the better one, unless this one's neighbours lie side by side.
    bool pays() const {
        return is_possible_ && gain_ > 0 && (!has_inner_rows_ || (transposed.empty() && fills_vectors_));
    }

private:
    bool varies(Expr expr) const { return contains(expr, map_.index) || is_indirect(expr); }

    bool is_indirect(Expr expr) const {
        return expr->loads || contains(expr, [&](Expr part) {
                   return effects_.locals.contains(part) && !indices_.contains(part);
               });
    }

    bool is_near(const Memlet& memlet, Expr index) const {
        const Expr stride = stride_along(memlet.element, around_.aliases.container(memlet.container), index);
        return stride && std::abs(as_integer(stride).value_or(2)) <= 1;
    }

    void add(const Loop& loop) {
        is_possible_ = is_possible_ && loop.level <= Level::Map;
        has_inner_rows_ = has_inner_rows_ || (loop.is_map() && has_loop(loop.body));
        if (has_loop(loop.body)) {
            is_possible_ = is_possible_ && !contains(loop.begin - loop.end, map_.index);
            return;
        }
        const bool is_ragged =
            !loop.is_map() &&
            (slope(loop.end, map_.index) == Expr(1) || slope(loop.end, map_.index) == Expr(-1)) &&
            is_invariant(loop.end, effects_) &&
            std::ranges::count(map_.body, loop.index, schedule::name_of) > 0;
        if (is_ragged) ragged.push_back(loop);
        int along = 0;   // memlets that skip through memory as the loop runs
        int across = 0;  // and as the map does
        bool reduces = std::ranges::any_of(effects_of(loop.body).memlets, is_reduction);
        for (const Memlet& memlet : effects_.memlets) {
            const Enclosure* inner = memlet.enclosure.get();
            while (inner != nullptr && !inner->index) inner = inner->outer.get();
            if (inner == nullptr || inner->index != loop.index) continue;
            if (!memlet.element || varies(inner->begin) || (varies(inner->end) && !is_ragged) ||
                std::ranges::any_of(memlet.element->operands, [&](Expr part) { return is_indirect(part); })) {
                is_possible_ = false;
                return;
            }
            along += is_near(memlet, loop.index) ? 0 : 1;
            fills_vectors_ =
                fills_vectors_ || (contains(memlet.element, map_.index) && is_near(memlet, map_.index));
            if (is_near(memlet, map_.index) || !contains(memlet.element, loop.index)) continue;
            across++;
            is_possible_ = is_possible_ && is_near(memlet, loop.index);
        }
        const bool is_short = around_.facts.range(loop.end - loop.begin).high < lanes;
        walks_columns = walks_columns || along > 0;
        if (across == 0) {
            gain_ += along > 0 || !loop.is_map() || is_short ? 1 : 0;
        } else if (!loop.is_map() && !is_short) {
            gain_ += is_costly(loop.body) ? 1 : 0;
            transposed.push_back(loop);
        } else if (loop.is_map() && !reduces) {
            (along == 0 && !uses_scratch(loop) ? along_rows : transposed).push_back(loop);
        } else {
            is_possible_ = false;
        }
    }

    bool uses_scratch(const Loop& loop) const {
        return std::ranges::any_of(effects_of(loop.body).memlets, [&](const Memlet& memlet) {
            return effects_.bound.contains(memlet.container) && memlet.element &&
                   !memlet.element->operands.empty();
        });
    }

    static bool is_costly(const Block& body) {
        return total_cost(body) >= cheap_chain ||
               std::ranges::any_of(effects_of(body).memlets, [](const Memlet& memlet) {
                   return memlet.writes() && memlet.element && is_float(memlet.element.scalar());
               });
    }

    const Loop& map_;
    const Surroundings& around_;
    Effects effects_;
    std::unordered_set<Expr> indices_;
    bool is_possible_ = true;
    bool has_inner_rows_ = false;
    bool fills_vectors_ = false;
    int gain_ = 0;
};

int64_t most_scratch_bytes(const Machine& machine) {
    return 2 * machine.cache_bytes[1];
}

// Whether the array was cut out of one that had room for all the rows at once.
bool is_cut_from_matrix(const Container& array, const Draft& draft) {
    return std::ranges::any_of(draft.steps(), [&](const schedule::Step& step) {
        return step.primitive.text() == "privatise" &&
               std::ranges::count(step.results, variable(array.name)) > 0 &&
               draft.around().aliases.container(step.arguments[0]->name).shape.size() > array.shape.size();
    });
}

// How many tall columns may be under way at once, or null if any number may. Only scratch that the source has
// once, and a strip would multiply, counts. A quarter of the columns always may.
Expr columns_at_once(const Draft& draft, const Machine& machine) {
    Expr bytes = 0;
    walk({draft.stmt()}, [&](const Stmt& stmt) {
        const auto* declare = stmt.as<Declare>();
        if (declare != nullptr && !is_cut_from_matrix(declare->container, draft))
            bytes = bytes + scratch_bytes_of(declare->container);
    });
    if (bytes == Expr(0)) return {};
    const Expr cached = Expr(most_scratch_bytes(machine) * machine.threads) / max(bytes, 1);
    return max(max(cached, trip_count(*draft.stmt().as<Loop>()) / 4), 1);
}

// A strip narrower than a vector would fetch each cache line again, and threads would write the same lines.
// So threads are given up before lanes are.
Expr narrowed(int64_t strip, Expr at_once, int lanes, const Machine& machine) {
    return min(max(at_once / (machine.threads * lanes) * lanes, min(at_once, lanes)), strip);
}

// Leaves the threads no more than `count` runs of strips, each of which goes in order.
void limit_threads(Draft& draft, Expr strips, Expr count) {
    const Expr all = trip_count(*draft.find(strips).as<Loop>());
    if (draft.around().facts.proves(le(all, count))) return;
    const Expr each = max((all - 1) / max(count, 1), 0) + 1;
    draft.settle(draft.apply("split", {strips, each})[0]);
    draft.apply("serialise", {strips});
}

// With few rows or columns there is nothing to transpose. A strip's scratch must not be vast.
Expr worth_spreading(const Loop& map, const Survey& survey, int64_t strip, const Machine& machine) {
    const Expr fits = le(survey.scratch_bytes, (most_scratch_bytes(machine) / strip) + 1024);
    if (survey.transposed.empty()) return survey.walks_columns ? boolean(true) : fits;
    const Expr worth = le(survey.lanes, map.end - map.begin) & fits;
    const Effects effects = effects_of(map.body);
    const Expr columns = survey.transposed[0].end - survey.transposed[0].begin;
    return is_invariant(columns, effects) && !contains(columns, map.index) ? worth & le(survey.lanes, columns)
                                                                           : worth;
}

}  // namespace

int lanes_for(const Block& body, const Machine& machine) {
    int widest = size_of(Scalar::I32);
    for (const Memlet& memlet : effects_of(body).memlets) {
        if (memlet.element) widest = std::max(widest, size_of(real_part(memlet.element.scalar())));
    }
    return machine.vector_bytes / widest;
}

void join_sweeps(Draft& draft, const Machine& /*machine*/) {
    if (draft.stmt().as<Loop>() == nullptr) return;
    const std::vector<Band> nests = nests_from(draft.site());
    const auto sweep = std::ranges::find_if(nests, is_sweep);
    if (sweep == nests.end() || sweep - nests.begin() > most_before_sweep) return;
    const Band rows(sweep->begin() + 1, sweep->end());
    const auto is_strided = [&](const Band& band) {
        const Effects body = effects_of(band.back().body);
        return scatter_penalty(body, band[0].index, draft.around()) <
               scatter_penalty(body, band.back().index, draft.around());
    };
    for (const Exprs& first : orders_for(nests[0], rows)) {
        const Exprs group(first.begin(), first.begin() + std::ssize(rows));
        const auto add = [&](const Band& band) {
            return std::ranges::any_of(orders_for(band, rows), [&](const Exprs& order) {
                return draft.attempt("", [&] { join(draft, band, order, group); });
            });
        };
        const auto join_all = [&] {
            join(draft, nests[0], first, group);
            const auto end = std::find_if_not(nests.begin() + 1, nests.end(), add);
            // A single sweep that streams through memory is best left so.
            need(end > sweep && (std::count_if(sweep, end, is_sweep) > 1 || is_strided(*sweep)),
                 "nothing is gained");
        };
        if (draft.attempt("", join_all)) return;
    }
}

// An argument that the rows of each step use as scratch must end as the last step leaves it. In the others,
// each row may have its own.
void divert_scratch(Draft& draft, const Machine& /*machine*/) {
    const Stmt stmt = draft.stmt();
    const auto* loop = stmt.as<Loop>();
    if (loop == nullptr || loop->is_map() || !has_serial_loop(loop->body) ||
        count_statements({stmt}) > most_copied)
        return;
    const auto is_map = [](const Stmt& owner) { return owner.as<Loop>()->is_map(); };
    const Effects effects = effects_of(stmt);
    Exprs arguments{loop->index, loop->index};
    std::unordered_set<Name> seen;
    for (const Memlet& memlet : effects.memlets) {
        const Name array = memlet.container;
        Block owners;
        if (memlet.access == Access::Read && draft.around().aliases.may_be_parameter(array) &&
            seen.insert(array).second && effects.writes(array) &&
            find_owners({stmt}, array, draft.around(), owners) && std::ranges::all_of(owners, is_map))
            arguments.push_back(variable(array));
    }
    const auto divert = [&] {
        for (const Expr array : draft.apply("privatise_until_last", arguments)) privatise(draft, array);
    };
    if (arguments.size() > 2 && draft.attempt("", divert))
        draft.remark(stmt->location, "in all steps but the last, each row has scratch memory of its own");
}

void privatise_scratch(Draft& draft, const Machine& /*machine*/) {
    const Stmt stmt = draft.stmt();
    if (stmt.as<Declare>() == nullptr || stmt.as<Declare>()->container.space != Space::Heap) return;
    draft.attempt("", [&] {
        for (const Expr reader : privatise(draft, schedule::name_of(stmt))) {
            if (draft.find(reader).as<Loop>()->is_map()) continue;
            // The loop may become a map only when its other scratch arrays are private too.
            std::unordered_set<Name> tried;
            for (const Memlet& memlet : effects_of(draft.find(reader)).memlets) {
                if (memlet.writes() && tried.insert(memlet.container).second)
                    draft.attempt("", [&] { privatise(draft, variable(memlet.container)); });
            }
            draft.apply("map", {reader});
        }
    });
}

// With constant coefficients, half of a tridiagonal solve is the same in every row.
void share_scratch(Draft& draft, const Machine& /*machine*/) {
    const Stmt stmt = draft.stmt();
    const Loop* map = plain_map(stmt);
    if (map == nullptr || !has_serial_loop(map->body) || count_statements(map->body) > most_copied) return;
    for (const Stmt& part : map->body) {
        if (part.as<Declare>() == nullptr || bound_container(part)->space != Space::Heap) continue;
        if (draft.attempt("", [&] { draft.apply("compute_once", {map->index, schedule::name_of(part)}); }))
            draft.remark(stmt->location, source_name(bound_container(part)->name) +
                                             " is the same in every row, and is computed once");
    }
}

void run_rows_together(Draft& draft, const Machine& machine) {
    const Stmt stmt = draft.stmt();
    const Loop* map = plain_map(stmt);
    if (map == nullptr || !has<Loop>(map->body)) return;
    const Survey survey(*map, draft.around(), machine);
    if (!survey.pays() || draft.around().facts.range(map->end - map->begin).high < survey.lanes) return;
    // A few vectors hide the latency of each. Columns with nothing to keep in the cache stream in longer
    // pieces.
    const bool streams =
        survey.transposed.empty() && survey.ragged.empty() && survey.scratch_bytes == Expr(0);
    const int64_t strip = survey.lanes * machine.arithmetic_latency * (streams ? 4 : 1);
    draft.attempt("run on several rows at once", [&] {
        const Expr worth = draft.around().facts.simplify(worth_spreading(*map, survey, strip, machine));
        need(!is_false(worth), "the rows are too few or too long");
        draft.only_if(map->index, worth);
        const bool may_be_tall = survey.walks_columns && survey.transposed.empty();
        const Expr at_once = may_be_tall ? columns_at_once(draft, machine) : Expr();
        const Expr size = at_once ? narrowed(strip, at_once, survey.lanes, machine) : Expr(strip);
        // Strips of columns start where the array's vectors do.
        const bool is_aligned = survey.walks_columns && as_integer(map->begin).value_or(0) > 0;
        const Expr strips =
            draft.apply("split", is_aligned ? Exprs{map->index, size, 0} : Exprs{map->index, size})[0];
        // What all the rows of a strip have is done together, and the rest row by row.
        const Loop rows = *draft.find(map->index).as<Loop>();
        for (const Loop& loop : survey.ragged)
            draft.apply("cut", {loop.index, least(loop.end, rows.index, {rows.begin, rows.end})});
        for (const Expr inner : draft.apply("spread", {map->index})) {
            const Block body = draft.find(inner).as<Loop>()->body;
            const Expr lanes = body.empty() ? Expr() : schedule::name_of(body.back());
            if (!lanes) continue;
            if (std::ranges::count(survey.transposed, inner, &Loop::index) > 0) {
                draft.apply("wavefront", {inner, lanes, 0,
                                          tile_width(strip * machine.vector_bytes / survey.lanes, machine)});
            } else if (std::ranges::count(survey.along_rows, inner, &Loop::index) > 0) {
                draft.apply("interchange", {inner, lanes});
            }
        }
        if (at_once && machine.threads > 1) limit_threads(draft, strips, at_once / size);
        draft.settle(strips);
    });
}

int64_t tile_width(int64_t step_bytes, const Machine& machine) {
    // A tile has a buffer for each of several arrays, and whole cache lines of each row.
    constexpr int64_t buffers = 16;
    constexpr int64_t round = 16;
    return std::clamp(machine.cache_bytes[1] / buffers / step_bytes / round * round, round, 8 * round);
}

}  // namespace thalweg::cpu
