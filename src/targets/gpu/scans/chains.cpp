#include "targets/gpu/scans/chains.h"

#include <algorithm>
#include <limits>

#include "analysis/bounds.h"
#include "analysis/linear.h"
#include "passes/reductions.h"
#include "schedule/diagonals.h"
#include "targets/cpu/passes.h"
#include "targets/gpu/scans/straight.h"
#include "targets/maps.h"

namespace thalweg::gpu {
namespace {

using Names = std::unordered_set<Name>;

constexpr size_t most_statements = 100;
// A cursor moves at most this far in an iteration.
constexpr int64_t longest_advance = 1024;

Block without_checks(const Block& block) {
    return rewrite(block,
                   [](const Stmt& stmt) { return stmt.as<Check>() != nullptr ? Block{} : Block{stmt}; });
}

// Extremes of floats depend on the order, through NaNs and the sign of zero, but a scan keeps the order.
std::optional<Combiner> float_extreme(Expr total, Expr next) {
    const bool is_select = next.is(Op::Select) && next.operand(0).is(Op::Lt) && next.operand(2) == total;
    if (!is_float(total.scalar()) || (!is_select && !next.is(Op::Min) && !next.is(Op::Max)))
        return std::nullopt;
    const Exprs& compared = is_select ? next.operand(0)->operands : next->operands;
    const Expr term = compared[compared[0] == total ? 1 : 0];
    if (std::ranges::count(compared, total) != 1 || contains(term, total) ||
        (is_select && next.operand(1) != term))
        return std::nullopt;
    const Op op = !is_select ? next->op : compared[0] == total ? Op::Max : Op::Min;
    Combiner combiner = *combiner_of(op, total.scalar());
    combiner.result = {substitute(next, {{total, combiner.left[0]}, {term, combiner.right[0]}})};
    combiner.commutes = false;
    return combiner;
}

bool keeps_or_replaces(Expr total, Expr next, int depth = 0) {
    constexpr int deepest = 8;
    if (next == total || !contains(next, total)) return true;
    return next.is(Op::Select) && depth < deepest && !contains(next.operand(0), total) &&
           keeps_or_replaces(total, next.operand(1), depth + 1) &&
           keeps_or_replaces(total, next.operand(2), depth + 1);
}

Combiner latest_of(Scalar type) {
    const Exprs left{variable(Name("left"), type), variable(Name("left_is_set"), Scalar::Bool)};
    const Exprs right{variable(Name("right"), type), variable(Name("right_is_set"), Scalar::Bool)};
    return {Name("latest"),
            left,
            right,
            {select(right[1], right[0], left[0]), left[1] | right[1]},
            {cast(type, 0), boolean(false)},
            false};
}

// How far a subscript lies after the cursor, which is not negative and far from wrapping.
std::optional<int64_t> offset_from(Expr cursor, Expr subscript, Lowering& lowering) {
    const Expr wide = variable(lowering.names.fresh("cursor"));
    const std::function<Expr(Expr)> widen = [&](Expr part) {
        if (part == cursor) return wide;
        const auto step = part.is(Op::Add) ? as_integer(part.operand(1)) : std::nullopt;
        return step && *step >= 0 && *step <= longest_advance / 16 && part->depth < 16
                   ? widen(part.operand(0)) + *step
                   : cast(Scalar::I64, part);
    };
    const auto is_narrow = [&](Expr part) {
        return part.is(Op::Cast) && part.type() == Scalar::I64 && part.operand(0).type() == cursor.type();
    };
    subscript = cursor.type() == Scalar::I64 ? substitute(subscript, {{cursor, wide}})
                                             : transform(subscript, [&](Expr part) {
                                                   return is_narrow(part) ? widen(part.operand(0)) : part;
                                               });
    Facts& facts = lowering.around.facts;
    const Facts::Scope scope(facts);
    facts.enter_loop(wide, 0, max_extent);
    return as_integer(Linear::of(facts.simplify(subscript) - wide).expr());
}

class Finder {
public:
    Finder(Lowering& lowering, bool fastmath)
        : lowering_(lowering), around_(lowering.around), fastmath_(fastmath) {}

    Chain chain;

    bool run(const Stmt& stmt, const std::function<bool(Name)>& is_live) {
        const Facts::Scope scope(around_.facts);
        if (count_statements({stmt}) > most_statements || !take_apart(stmt)) return false;
        if (chain.rows.empty()) copy_registers(is_live);
        for (const Stmt& part : chain.before) {
            if (const auto* declare = part.as<Declare>()) around_.aliases.declare(declare->container);
        }
        chain.loop.body = forward_stores(chain.loop.body, around_, lowering_.names);
        if (has<Check>(chain.loop.body)) chain.checked = chain.loop.body;
        effects_ = effects_of(chain.loop.body);
        chain.loop.body = without_checks(chain.loop.body);
        for (const Stmt& part : chain.before) {
            const Container* own = bound_container(part);
            if (own != nullptr && effects_.writes(own->name)) chain.registers.push_back((*own)());
        }
        return may_repeat_start() && find_stages() &&
               may_run_ahead(checks_as_updates(chain.checked, fails_)) && is_map_given_totals();
    }

private:
    bool take_apart(const Stmt& stmt) {
        const Effects whole = effects_of(stmt);
        const auto is_box = [&](const Loop& loop) {
            return is_invariant(loop.begin, whole) && is_invariant(loop.end, whole);
        };
        Block body{stmt};
        while (body.size() == 1 && plain_map(body[0]) != nullptr) {
            const Loop map = with_unit_step(*plain_map(body[0]), lowering_.names);
            if (!is_box(map)) return false;
            around_.facts.enter_loop(map.index, map.begin, map.end);
            chain.rows.push_back(map);
            body = map.body;
        }
        const auto found =
            std::ranges::find_if(body, [](const Stmt& part) { return part.as<Loop>() != nullptr; });
        if (found == body.end()) return false;
        const Loop& loop = *found->as<Loop>();
        chain.before.assign(body.begin(), found);
        chain.after.assign(found + 1, body.end());
        if (loop.is_map() || !is_box(loop) || (whole.may_fail && !chain.rows.empty()) ||
            !schedule::is_straight(chain.before) || !schedule::is_straight(chain.after) ||
            !schedule::is_straight(without_checks(loop.body)) || uses_single_cells(body))
            return false;
        const Block carried =
            cpu::carry_elements(lowering_, {found->with(with_unit_step(loop, lowering_.names))});
        chain.before.insert(chain.before.end(), carried.begin(), carried.end() - 1);
        chain.loop = *carried.back().as<Loop>();
        return true;
    }

    // Memory with no axes, which would pass for a register.
    bool uses_single_cells(const Block& body) const {
        return std::ranges::any_of(effects_of(body).memlets, [&](const Memlet& memlet) {
            const Container& container = around_.aliases.container(memlet.container);
            return memlet.writes() && container.shape.empty() && container.space != Space::Register;
        });
    }

    void copy_registers(const std::function<bool(Name)>& is_live) {
        const Effects effects = effects_of(chain.loop.body);
        Builder before(lowering_.names);
        Builder after(lowering_.names);
        Names seen = effects_of(chain.before).bound;
        for (const Memlet& memlet : effects.memlets) {
            const Expr place = memlet.element;
            if (is_reduction(memlet) || !place->operands.empty() || !effects.writes(place->name) ||
                !seen.insert(place->name).second)
                continue;
            const Expr copy = before.declare_register(place.type(), source_name(place->name));
            before.store(copy, place);
            if (is_live(place->name)) after.store(place, copy);
            chain.loop.body = substitute(chain.loop.body, {{place, copy}});
            originals_[copy] = place;
        }
        std::ranges::copy(before.finish(), std::back_inserter(chain.before));
        chain.after = after.finish();
    }

    // Every thread runs `before` for its registers, so what it reads must stay as it is.
    bool may_repeat_start() {
        Block both = chain.before;
        both.emplace_back(StmtNode{chain.loop});
        const Effects effects = effects_of(both);
        const size_t last = count_statements(chain.before);
        return std::ranges::none_of(effects.memlets, [&](const Memlet& read) {
            const auto spoils = [&](const Memlet& write) {
                return write.ordinal >= read.ordinal &&
                       conflict({read, effects.locals}, {write, effects.locals}, around_) != Conflict::None;
            };
            return !read.writes() && read.ordinal <= last && std::ranges::any_of(effects.memlets, spoils);
        });
    }

    // Whether a part of the body may run for every iteration before the rest of it has for any.
    bool may_run_ahead(const Block& part) {
        const Facts::Scope scope(around_.facts);
        around_.facts.enter_loop(chain.loop.index, chain.loop.begin, chain.loop.end);
        const auto is_fresh = [&](const Memlet& read) {
            return std::ranges::none_of(effects_.memlets, [&](const Memlet& write) {
                return write.ordinal < read.ordinal &&
                       conflict({read, effects_.locals}, {write, effects_.locals}, around_) != Conflict::None;
            });
        };
        return std::ranges::all_of(effects_of(part).memlets, [&](const Memlet& own) {
            if (own.element->operands.empty()) return true;
            // A check might have ended the loop before this load.
            if (!chain.checked.empty() &&
                !is_in_bounds(own.element, around_.aliases.container(own.container), around_.facts))
                return false;
            return std::ranges::all_of(effects_.memlets, [&](const Memlet& use) {
                return use.writes() || use.element != own.element || is_fresh(use);
            });
        });
    }

    std::optional<Combiner> combiner_for(Expr total, Expr next) {
        if (auto extreme = float_extreme(total, next)) return extreme;
        if (!is_complex(total.scalar()) && !is_half(total.scalar()) && keeps_or_replaces(total, next))
            return latest_of(total.scalar());
        Loop step = chain.loop;
        step.body = {Stmt(StmtNode{Tasklet{{total}, {next}}})};
        Reductions reductions(lowering_.names, around_.aliases, fastmath_);
        const auto found =
            reductions.recognise({{}, Stmt(StmtNode{step}), {}}, around_.aliases.container(total->name));
        if (!found || !found->before.empty() || !found->after.empty()) return std::nullopt;
        const auto* update = found->loop.as<Loop>()->body[0].as<Tasklet>();
        if (update == nullptr || !update->combiner || update->targets != Exprs{total}) return std::nullopt;
        return *update->combiner;
    }

    std::optional<Chain::Total> as_total(Expr place, const Exprs& unknown) {
        Names needed{place->name};
        const Block part = slice(chain.loop.body, needed);
        const Trace trace = Trace::of(part);
        const auto is_needed = [&](Expr other) { return other != place && needed.contains(other->name); };
        const auto follows_total = [&](Expr load) { return load != place && contains(load, place); };
        if (std::ranges::any_of(unknown, is_needed) || std::ranges::any_of(trace.loads, follows_total) ||
            !may_run_ahead(part))
            return std::nullopt;
        const auto combiner = combiner_for(place, trace.value(place));
        return combiner ? std::optional(Chain::Total{place, *combiner}) : std::nullopt;
    }

    bool find_stages() {
        Names needed;
        for (const Expr place : chain.registers) needed.insert(place->name);
        const Names own = effects_of(chain.before).bound;
        const auto is_outer = [&](Name name) {
            return !own.contains(name) && !effects_.bound.contains(name);
        };
        slice(chain.loop.body, needed, is_outer);
        Names for_checks{fails_->name};
        slice(checks_as_updates(chain.checked, fails_), for_checks);
        needed.merge(for_checks);
        Exprs unknown = chain.registers;
        std::erase_if(unknown, [&](Expr place) { return !needed.contains(place->name); });
        while (!unknown.empty()) {
            std::vector<Chain::Total> stage;
            for (const Expr place : unknown) {
                if (auto total = as_total(place, unknown)) stage.push_back(std::move(*total));
            }
            if (stage.empty()) return false;
            for (const Chain::Total& total : stage) std::erase(unknown, total.place);
            chain.stages.push_back(std::move(stage));
        }
        return !chain.stages.empty();
    }

    // Whether the stores go to the places that the cursor passes in their iteration, and so to no other's.
    bool appends(const std::vector<Trace::Store>& stores, Expr cursor, const Trace& trace) {
        if (!is_integer(cursor.scalar()) || size_of(cursor.scalar()) < 4 || !originals_.contains(cursor))
            return false;
        const Expr advance = substitute(trace.value(cursor), {{cursor, integer(cursor.type(), 0)}});
        const Interval range = around_.facts.range(advance);
        const Exprs& first = stores[0].element->operands;
        const auto axis =
            std::ranges::find_if(first, [&](Expr subscript) { return contains(subscript, cursor); });
        if (range.low < 0 || range.high > longest_advance || axis == first.end()) return false;
        int64_t lowest = longest_advance;
        int64_t overshoot = std::numeric_limits<int64_t>::min();
        for (const Trace::Store& store : stores) {
            const auto offset = offset_from(cursor, store.element.operand(axis - first.begin()), lowering_);
            if (!offset || std::abs(*offset) > longest_advance ||
                store.stmt.as<Tasklet>()->targets.size() > 1)
                return false;
            const Expr own = substitute(substitute(trace.value(cursor), store.conditions),
                                        {{cursor, integer(cursor.type(), 0)}});
            lowest = std::min(lowest, *offset);
            overshoot = std::max(overshoot, *offset - std::max<int64_t>(around_.facts.range(own).low, 0));
        }
        if (overshoot >= lowest) return false;
        const Expr start = cast(Scalar::I64, originals_.at(cursor));
        const int64_t limit =
            size_of(cursor.scalar()) == 4 ? std::numeric_limits<int32_t>::max() : max_extent;
        const Expr room = limit - longest_advance - ((chain.loop.end - chain.loop.begin) * range.high);
        chain.condition = chain.condition & le(0, start) & lt(start, room);
        return true;
    }

    bool is_appended_to(Name array, const Trace& trace) {
        const auto is_other_use = [&](const Memlet& memlet) {
            return around_.aliases.may_overlap(memlet.container, array) &&
                   (memlet.container != array || memlet.access != Access::Write);
        };
        if (std::ranges::any_of(effects_.memlets, is_other_use)) return false;
        std::vector<Trace::Store> stores = trace.stores;
        std::erase_if(stores, [&](const Trace::Store& store) { return store.element->name != array; });
        for (const auto& stage : chain.stages) {
            for (const auto& [place, combiner] : stage) {
                if (combiner.result[0].is(Op::Add) && appends(stores, place, trace)) return true;
            }
        }
        return false;
    }

    bool is_map_given_totals() {
        const Trace trace = Trace::of(chain.loop.body);
        Names seen;
        Names appended;
        for (const Trace::Store& store : trace.stores) {
            const Name array = store.element->name;
            if (seen.insert(array).second && is_appended_to(array, trace)) appended.insert(array);
        }
        Loop rest = chain.loop;
        rest.body = rewrite(chain.checked.empty() ? rest.body : chain.checked, [&](const Stmt& stmt) {
            const auto* store = stmt.as<Tasklet>();
            const auto* check = stmt.as<Check>();
            if (check == nullptr && (store == nullptr || !appended.contains(store->targets[0]->name)))
                return Block{stmt};
            // What it reads still counts.
            Builder b(lowering_.names);
            map_reads(stmt, [&](Expr read) { return b.let(read); });
            return b.finish();
        });
        for (const Expr place : chain.registers)
            rest.body.insert(rest.body.begin(),
                             Stmt(StmtNode{Declare{around_.aliases.container(place->name)}}));
        return !why_not_map(Stmt(StmtNode{rest}), around_);
    }

    Lowering& lowering_;
    Surroundings& around_;
    bool fastmath_;
    Expr fails_ = load(lowering_.names.fresh("fails"), Scalar::Bool);
    Effects effects_;    // of the body, with its checks
    ExprMap originals_;  // of the registers that were copied
};

}  // namespace

Block checks_as_updates(const Block& body, Expr fails) {
    const Block all = rewrite(body, [&](const Stmt& stmt) {
        const auto* check = stmt.as<Check>();
        return Block{check != nullptr
                         ? stmt.with(Tasklet{{fails}, {~check->condition}, combiner_of(Op::Or, Scalar::Bool)})
                         : stmt};
    });
    Names needed{fails->name};
    return slice(all, needed);
}

std::optional<Chain> find_chain(const Stmt& stmt, Lowering& lowering, bool fastmath,
                                const std::function<bool(Name)>& is_live) {
    Finder finder(lowering, fastmath);
    return finder.run(stmt, is_live) ? std::optional(std::move(finder.chain)) : std::nullopt;
}

}  // namespace thalweg::gpu
