// Turns "for each bin, look at all the data" into "for each datum, look at the bins that it may be in":
//
//     map c { map i { if g[i] == c { s[c] += x[i] } } }
//         =>  map i { let c = g[i]; if c is in range { ... } }
//
//     map c { map i { if low[c] <= r[i] & r[i] < high[c] { ... } } }
//         =>  map i { let cell = r[i] on an even grid; for c in first[cell]..last[cell] { ... } }
//
// The body keeps its test, so the candidates need only include every bin that passes. The grid's table is
// made when the code runs. If the bins turn out not to be in order, or to overlap much, the old loops run.
#include <algorithm>
#include <limits>

#include "analysis/bounds.h"
#include "analysis/idling.h"
#include "analysis/linear.h"
#include "analysis/nests.h"
#include "schedule/primitives.h"

namespace thalweg::schedule {
namespace {

constexpr int64_t most_bins = 1 << 20;
constexpr int64_t most_cells_per_bin = 64;

// An iteration does nothing unless low <= key <= high. The key is the datum's, and the others the bin's.
struct Bounds {
    Expr key;
    Expr low;
    Expr high;
};

class Binner {
public:
    explicit Binner(Site& site)
        : site_(site),
          facts_(site.around.facts),
          bins_(site.loop()),
          data_(Nest::of(only_loop_in(site.stmt(), site.around))),
          effects_(effects_of(site.stmt())),
          b_(site.names, site.stmt()->location) {
        need(bins_.is_map(), "it is not a map");
        need_regular(bins_, facts_);
        need_reorderable(site.stmt());
        for (const Stmt& loop : data_.loops) {
            need_reorderable(loop);
            for_each_expr(loop, [&](Expr bound) {
                need(!contains(bound, bins_.index), "the data differ between bins");
            });
        }
        find_bounds();
    }

    Exprs run(int64_t cells_per_bin, Expr most_candidates) {
        Exprs results;
        if (bounds_.low == bounds_.high && bounds_.key.type() == Scalar::I64 && !bounds_.low->loads &&
            slope(bounds_.low, bins_.index) == Expr(1)) {
            emit_direct();
        } else {
            const Block plain = site_.copy({site_.stmt()});
            const Expr done = b_.declare_register(Scalar::Bool, "binned");
            b_.store(done, boolean(false));
            const Expr count = b_.let(bins_.end - bins_.begin, "bins");
            b_.branch(le(2, count) & le(count, most_bins),
                      [&] { emit_with_table(count * cells_per_bin, most_candidates, done); });
            b_.branch(~done, [&] { b_.append(plain); });
            results.push_back(name_of(plain[0]));
        }
        site_.replace(b_.finish());
        return results;
    }

private:
    // Whether it varies with these loops alone, and can be evaluated for any of their iterations at any time.
    bool is_function_of(Expr expr, const Block& loops) const {
        const Facts::Scope scope(facts_);
        std::unordered_set<Expr> indices;
        for (const Stmt& stmt : loops) {
            const Loop& loop = *stmt.as<Loop>();
            facts_.enter_loop(loop.index, loop.begin, loop.end);
            indices.insert(loop.index);
        }
        const auto is_foreign = [&](Expr part) {
            if (!part.is(ExprKind::Load)) return !indices.contains(part) && effects_.locals.contains(part);
            return effects_.bound.contains(part->name) || site_.around.disturbs(effects_, part->name) ||
                   !is_in_bounds(part, site_.around.aliases.container(part->name), facts_);
        };
        return contains(expr, [&](Expr part) { return indices.contains(part); }) &&
               !contains(expr, is_foreign);
    }

    void find_bounds() {
        std::vector<Bounds> found;
        for (const Expr test : conditions_for_work(data_.body)) {
            if (!test.is(Op::Lt) && !test.is(Op::Le) && !test.is(Op::Eq)) continue;
            const size_t side = is_function_of(test.operand(0), data_.loops) ? 0 : 1;
            const Expr key = test.operand(side);
            const Expr edge = test.operand(1 - side);
            if (key.scalar() == Scalar::Bool || !is_function_of(key, data_.loops) ||
                !is_function_of(edge, {site_.stmt()}))
                continue;
            const auto known = std::ranges::find(found, key, &Bounds::key);
            Bounds& bounds = known != found.end() ? *known : found.emplace_back(Bounds{key});
            if (test.is(Op::Eq) || side == 1) bounds.low = edge;
            if (test.is(Op::Eq) || side == 0) bounds.high = edge;
        }
        const auto both =
            std::ranges::find_if(found, [](const Bounds& bounds) { return bounds.low && bounds.high; });
        need(both != found.end(), "no test confines each datum to a few bins");
        bounds_ = *both;
    }

    // Emits the loops over the data around `visit`, which is given their body. No loop adds pairwise then.
    void over_data(const std::function<void(const Block&)>& visit) {
        b_.append(with_compensation(site_, {}, [&](const Loop& bins) {
            Nest data = Nest::of(only_loop_in(site_.stmt().with(bins), site_.around));
            data.body = b_.collect([&] { visit(data.body); });
            return data.build();
        }));
    }

    void emit_direct() {
        b_.branch(lt(bins_.begin, bins_.end), [&] {
            over_data([&](const Block& body) {
                const Expr bin = b_.let(bounds_.key - substitute(bounds_.low, {{bins_.index, 0}}), "bin");
                b_.branch(le(bins_.begin, bin) & lt(bin, bins_.end),
                          [&] { b_.append(substitute(body, {{bins_.index, bin}})); });
            });
        });
    }

    Expr edge_at(Expr edge, Expr bin) const { return substitute(edge, {{bins_.index, bin}}); }

    // The grid runs between the inner edges, as the outer ones may be infinite. Its cell never falls as the
    // value rises, which is all that the table relies on.
    void emit_with_table(Expr cells, Expr most_candidates, Expr done) {
        const Expr zero = number(Scalar::F64, 0);
        const Expr origin = b_.let(cast(Scalar::F64, edge_at(bounds_.high, bins_.begin)), "origin");
        const Expr top = b_.let(cast(Scalar::F64, cells), "top");
        const Expr scale =
            b_.let(top / (cast(Scalar::F64, edge_at(bounds_.low, bins_.end - 1)) - origin), "scale");
        const auto cell_of = [&](Expr value) {
            Expr place = ((cast(Scalar::F64, value) - origin) * scale) + number(Scalar::F64, 1);
            place = select(lt(zero, place), place, zero);
            place = select(lt(place, top + number(Scalar::F64, 2)), place, top + number(Scalar::F64, 2));
            return b_.let(cast(Scalar::I64, place), "cell");
        };
        const Container table = b_.declare(Scalar::I32, {cells + 4, 2}, {}, "candidates");
        const Expr usable = b_.declare_register(Scalar::Bool, "usable");
        b_.store(usable,
                 lt(zero, scale) & lt(scale, number(Scalar::F64, std::numeric_limits<double>::infinity())));
        b_.loop(bins_.begin + 1, bins_.end, [&](Expr bin) {
            for (const Expr edge : {bounds_.low, bounds_.high})
                b_.store(usable, usable & le(edge_at(edge, bin - 1), edge_at(edge, bin)));
        });
        const Expr spread = fill_table(table, cell_of);
        b_.branch(usable & le(spread / table.shape[0], most_candidates - 1), [&] {
            over_data([&](const Block& body) {
                const Expr cell = cell_of(bounds_.key);
                const Expr first = b_.let(bins_.begin + cast(Scalar::I64, table({cell, 0})), "first");
                const Expr last = b_.let(bins_.begin + cast(Scalar::I64, table({cell, 1})), "last");
                b_.append({site_.stmt().with(Loop{bins_.index, first, last, body})});
            });
            b_.store(done, boolean(true));
        });
    }

    // For each cell, how many bins end before it, and how many begin by its end. Returns the sum of the
    // differences.
    Expr fill_table(const Container& table, const std::function<Expr(Expr)>& cell_of) {
        b_.maps(table.shape, [&](const Exprs& at) { b_.store(table(at), integer(Scalar::I32, 0)); });
        b_.loop(bins_.begin, bins_.end, [&](Expr bin) {
            const Expr ended = table({cell_of(edge_at(bounds_.high, bin)) + 1, 0});
            const Expr begun = table({cell_of(edge_at(bounds_.low, bin)), 1});
            for (const Expr count : {ended, begun}) b_.store(count, count + integer(Scalar::I32, 1));
        });
        const Expr spread = b_.declare_register(Scalar::I64, "spread");
        b_.store(spread, 0);
        b_.loop(1, table.shape[0], [&](Expr cell) {
            for (const int side : {0, 1})
                b_.store(table({cell, side}), table({cell, side}) + table({cell - 1, side}));
            b_.store(spread, spread + cast(Scalar::I64, table({cell, 1}) - table({cell, 0})));
        });
        return spread;
    }

    Site& site_;
    Facts& facts_;
    Loop bins_;
    Nest data_;
    Effects effects_;
    Builder b_;
    Bounds bounds_;
};

}  // namespace

// bin(c, cells for each bin, most candidates that a cell may have on average) -> the plain copy, if there is
// one
Exprs bin(Site& site, const Exprs& arguments) {
    const int64_t cells = constant_between(arguments[0], 1, most_cells_per_bin, "the number of cells");
    need_modest(arguments[1], site.around.facts, "the number of candidates");
    return Binner(site).run(cells, arguments[1]);
}

}  // namespace thalweg::schedule
