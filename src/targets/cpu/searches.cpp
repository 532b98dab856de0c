// Finds on vectors the iteration that wins a running best, and then runs only that one:
//
//     for i { if f(i) < best { best = f(i); arg = i } }    =>    map i { top, at argmin= f(i), i }
//                                                                if f(at) < best { best = f(at); arg = at }
//
// A search that keeps only a position, as in `if a[i] < a[arg]`, first gets a register for `a[arg]`.
// Short loops stay scalar, and so do loops inside a map, which has the lanes.
#include "targets/cpu/searches.h"

#include <algorithm>
#include <utility>

#include "analysis/dependences.h"
#include "ir/position_combiner.h"
#include "targets/maps.h"

namespace thalweg::cpu {
namespace {

constexpr size_t most_statements = 96;
constexpr int deepest_value = 96;
constexpr size_t most_comparisons = 8;
// Fewer do not pay for merging the lanes and running the winner again.
constexpr int fewest_vectors = 4;
// Cheaper iterations gain less from vectors than gathering their operands costs.
constexpr int worth_gathering = 20;
constexpr int cheap_key = 8;

bool is_plain(const Tasklet* store) {
    return store != nullptr && !store->combiner && store->targets.size() == 1 && !store->targets[0]->mask &&
           store->targets[0].type().lanes == 1;
}

Expr assuming(Expr value, const ExprMap& known) {
    return transform(substitute(value, known), [](Expr part) {
        return part.is(Op::Select) && part.operand(1) == part.operand(2) ? part.operand(1) : part;
    });
}

Expr without_masks(Expr value) {
    return transform(value, [](Expr part) {
        return part.is(ExprKind::Load) ? load(part->name, part.type(), part->operands) : part;
    });
}

// for i { check ok(r); r = select(a[i] < a[r], i, r) }
// =>  check ok(r); held = a[r]; for i { held, r = select(a[i] < held, a[i], held), select(a[i] < held, i, r)
// }
std::optional<Block> hold_leader(Lowering& lowering, const Stmt& stmt) {
    Loop loop = *stmt.as<Loop>();
    const auto* store = loop.body.back().as<Tasklet>();
    if (!is_plain(store) || store->targets[0].type() != Scalar::I64 ||
        lowering.around.aliases.container(store->targets[0]->name).space != Space::Register)
        return std::nullopt;
    const Expr position = store->targets[0];
    ExprMap lets;
    Block checks;
    for (const Stmt& part : Block(loop.body.begin(), loop.body.end() - 1)) {
        if (const auto* let = part.as<Let>()) {
            const Expr value = substitute(let->value, lets);
            if (value->depth > deepest_value) return std::nullopt;
            lets[let->variable] = value;
        } else if (part.as<Check>() != nullptr) {
            checks.push_back(substitute({part}, lets)[0]);
        } else {
            return std::nullopt;
        }
    }
    const Expr update = substitute(store->values[0], lets);
    if (!update.is(Op::Select) || update.operand(2) != position || update.operand(1)->loads)
        return std::nullopt;

    Facts& facts = lowering.around.facts;
    const Facts::Scope scope(facts);
    facts.enter_loop(loop.index, loop.begin, loop.end);
    const ExprMap moved{{position, update.operand(1)}};
    const auto varies = [&](Expr value) {
        return contains(value, loop.index) || substitute(value, {{position, 0}})->loads;
    };
    bool fits = true;
    for (const Stmt& check : checks) {
        for_each_expr(check, [&](Expr value) { fits = fits && !varies(value); });
        fits = fits && facts.proves(facts.simplify(substitute(check.as<Check>()->condition, moved)));
    }
    Exprs leaders;
    Exprs others;
    for (const Expr element : loads_of(update.operand(0))) {
        fits = fits && !element->mask && element.type().lanes == 1;
        if (element == position) continue;
        (contains(element, position) ? leaders : others).push_back(element);
    }
    if (!fits || leaders.empty()) return std::nullopt;
    Exprs challengers;
    for (const Expr leader : leaders) {
        const auto plainly = [&](Expr element) { return canonical_load(facts.simplify(element)); };
        const auto found = std::ranges::find(others, plainly(substitute(leader, moved)), plainly);
        if (found == others.end() || std::ranges::any_of(leader->operands, varies)) return std::nullopt;
        challengers.push_back(*found);
    }

    Builder b(lowering.names, stmt->location);
    b.branch(lt(loop.begin, loop.end), [&] {
        const ExprMap first{{position, b.let(position, "first")}};
        b.append(substitute(checks, first));
        ExprMap held;
        for (const Expr leader : leaders) {
            held[leader] = b.declare_register(leader.type(), "held");
            b.store(held[leader], substitute(leader, first));
        }
        loop.body = b.collect([&] {
            const Expr improves = b.let(substitute(update.operand(0), held), "improves");
            for (size_t i = 0; i < leaders.size(); i++)
                b.store(held[leaders[i]], select(improves, challengers[i], held[leaders[i]]));
            b.store(position, select(improves, update.operand(1), position));
        });
        b.append({stmt.with(loop)});
    });
    return b.finish();
}

// The combiner of argmin or argmax for keys that are never NaN, which has half the comparisons.
std::shared_ptr<const Combiner> ordered_position_combiner(Op op, Scalar type) {
    Combiner combiner = *position_combiner(op, type);
    const Exprs& old = combiner.left;
    const Exprs& next = combiner.right;
    const Expr is_better = op == Op::Min ? lt(next[0], old[0]) : lt(old[0], next[0]);
    const Expr replaces = is_better | (eq(next[0], old[0]) & lt(next[1], old[1]));
    combiner.name = Name("ordered_" + combiner.name.text());
    combiner.result = {select(is_better, next[0], old[0]), select(replaces, next[1], old[1])};
    return std::make_shared<const Combiner>(combiner);
}

// What an iteration offers. It is taken if every condition has its value, and the key beats the best.
struct Offer {
    Op op;
    Expr key;
    bool wins_ties;
    std::vector<std::pair<Expr, bool>> conditions;
    Expr presumed = boolean(true);  // of the places before the loop
};

class Search {
public:
    Search(Lowering& lowering, const Stmt& stmt)
        : lowering_(lowering),
          stmt_(stmt),
          loop_(*stmt.as<Loop>()),
          effects_(effects_of(stmt)),
          unknown_(variable(Name("?"), Scalar::Bool)) {}

    std::optional<Block> run() {
        if (!find_places() || !follow(loop_.body, boolean(true), true)) return std::nullopt;
        size_t tried = 0;
        for (const Expr best : places_) {
            if (!values_.contains(best) || is_half(best.scalar()) || is_complex(best.scalar()) ||
                best.scalar() == Scalar::Bool)
                continue;
            Exprs comparisons;
            visit(values_.at(best), [&](Expr part) {
                if ((part.is(Op::Lt) || part.is(Op::Le)) && std::ranges::count(part->operands, best) == 1)
                    comparisons.push_back(part);
            });
            for (const Expr comparison : comparisons) {
                if (++tried > most_comparisons) return std::nullopt;
                if (const auto offer = offer_for(best, comparison)) return build(*offer);
            }
        }
        return std::nullopt;
    }

private:
    // The loop must write only fixed elements, and reach each of them in one way alone.
    bool find_places() {
        Surroundings& around = lowering_.around;
        if (effects_.may_fail && around.writes_parameter(effects_)) return false;
        for (const Memlet& write : effects_.memlets) {
            if (!write.writes() || std::ranges::count(places_, write.element) > 0) continue;
            const auto is_fixed = [&](Expr subscript) {
                return !subscript->loads && is_invariant(subscript, effects_);
            };
            const auto meets = [&](const Memlet& other) {
                return other.element != write.element &&
                       around.aliases.may_overlap(write.container, other.container) &&
                       conflict({write, effects_.locals}, {other, effects_.locals}, around) != Conflict::None;
            };
            if (!write.element || !std::ranges::all_of(write.element->operands, is_fixed) ||
                std::ranges::any_of(effects_.memlets, meets))
                return false;
            places_.push_back(write.element);
        }
        return !places_.empty();
    }

    bool is_carried(Expr value) const {
        return contains(value,
                        [&](Expr part) { return part == unknown_ || std::ranges::count(places_, part) > 0; });
    }

    // The value in terms of the state before the iteration. Memory is read only where `path` holds.
    Expr evaluate(Expr value, Expr path) {
        return transform(value, [&](Expr part) {
            if (part.is(ExprKind::Load)) part = canonical_load(part);
            if (const auto found = values_.find(part); found != values_.end()) return found->second;
            if (!part.is(ExprKind::Load) || std::ranges::count(places_, part) > 0) return part;
            is_understood_ = is_understood_ && !part->mask && !effects_.bound.contains(part->name);
            if (part->operands.empty() || is_true(path)) return part;
            return load(part->name, part.type(), part->operands, is_carried(path) ? unknown_ : path);
        });
    }

    bool follow(const Block& block, Expr path, bool is_top) {
        for (const Stmt& stmt : block) {
            if (!follow(stmt, path, is_top) || !is_understood_) return false;
        }
        return true;
    }

    bool follow(const Stmt& stmt, Expr path, bool is_top) {
        if (const auto* let = stmt.as<Let>()) {
            const Expr value = evaluate(let->value, path);
            values_[let->variable] = value;
            return value->depth <= deepest_value && value.type().lanes == 1;
        }
        if (stmt.as<Check>() != nullptr) {
            bool is_free = is_top;
            checks_.push_back(map_exprs(stmt, [&](Expr value) {
                value = evaluate(value, path);
                is_free = is_free && !is_carried(value);
                return value;
            }));
            return is_free;
        }
        if (const auto* declare = stmt.as<Declare>()) {
            const Container& local = declare->container;
            if (local.space != Space::Register || local.type.lanes > 1 || is_complex(local.type.scalar))
                return false;
            values_[local()] = integer(local.type, 0);
            return true;
        }
        if (const auto* store = stmt.as<Tasklet>(); is_plain(store)) {
            const Expr target = canonical_load(
                map_operands(store->targets[0], [&](Expr subscript) { return evaluate(subscript, path); }));
            if (!values_.contains(target) && std::ranges::count(places_, target) == 0) return false;
            const Expr value = evaluate(store->values[0], path);
            values_[target] = value;
            return value->depth <= deepest_value;
        }
        const auto* branch = stmt.as<Branch>();
        return branch != nullptr && branch->disjoint.empty() && follow_arms(*branch, path);
    }

    bool follow_arms(const Branch& branch, Expr path) {
        const Expr condition = evaluate(branch.condition, path);
        for (const Expr place : places_) values_.emplace(place, place);
        const ExprMap before = values_;
        if (!follow(branch.then, path & condition, false)) return false;
        const ExprMap then = std::exchange(values_, before);
        if (!follow(branch.otherwise, path & ~condition, false)) return false;
        const ExprMap otherwise = std::exchange(values_, before);
        for (auto& [place, value] : values_) {
            value = then.at(place) == otherwise.at(place)
                        ? then.at(place)
                        : select(condition, then.at(place), otherwise.at(place));
        }
        return true;
    }

    // What a place gets from an offer that is taken, or null unless any other leaves it `old`.
    Expr outcome(Expr place, Expr old, Expr comparison, const Offer& offer) const {
        const auto when = [&](bool holds) {
            return assuming(assuming(values_.at(place), {{comparison, boolean(holds)}}), {{place, old}});
        };
        if (when(false) != old) return {};
        Expr taken = when(true);
        for (const auto& [condition, holds] : offer.conditions) {
            if (assuming(taken, {{condition, boolean(!holds)}}) != old) return {};
            taken = assuming(taken, {{condition, boolean(holds)}});
        }
        taken = without_masks(taken);
        return is_carried(taken) ? Expr() : taken;
    }

    std::optional<Offer> offer_for(Expr best, Expr comparison) const {
        const bool falls = comparison.operand(1) == best;
        Offer offer{falls ? Op::Min : Op::Max, comparison.operand(falls ? 0 : 1), comparison.is(Op::Le), {}};
        Expr stored = assuming(values_.at(best), {{comparison, boolean(true)}});
        while (stored.is(Op::Select) && (stored.operand(1) == best || stored.operand(2) == best)) {
            const bool holds = stored.operand(2) == best;
            if (is_carried(stored.operand(0))) return std::nullopt;
            offer.conditions.emplace_back(stored.operand(0), holds);
            stored = stored.operand(holds ? 1 : 2);
        }
        if (is_carried(offer.key) || outcome(best, best, comparison, offer) != without_masks(offer.key))
            return std::nullopt;
        for (const Expr place : places_) {
            if (!values_.contains(place)) return std::nullopt;
            if (outcome(place, place, comparison, offer)) continue;
            // The tag of a variable with two types is rewritten in every iteration, to what it was.
            if (place.type() != Scalar::I64 || !place->operands.empty() ||
                lowering_.around.aliases.container(place->name).space != Space::Register)
                return std::nullopt;
            const Expr tag = outcome(place, 0, comparison, offer);
            if ((tag != Expr(0) && tag != Expr(1)) || outcome(place, 1, comparison, offer) != tag)
                return std::nullopt;
            offer.presumed = offer.presumed & le(0, place) & le(place, 1);
        }
        return offer;
    }

    bool gathers(Expr value) const {
        return std::ranges::any_of(loads_of(value), [&](Expr element) {
            const Expr stride =
                stride_along(element, lowering_.around.aliases.container(element->name), loop_.index);
            return stride != Expr(0) && stride != Expr(1) && stride != Expr(-1);
        });
    }

    std::optional<Block> build(const Offer& offer) {
        // narrow-reductions does better still with a cheap key, and knows only the general combiner.
        const bool may_narrow = !offer.wins_ties && cost_of(offer.key) <= cheap_key;
        const auto combiner =
            (may_narrow ? position_combiner : ordered_position_combiner)(offer.op, offer.key.scalar());
        // A key that could never win, such as a NaN, counts as the worst. If that is the best, it is not
        // taken.
        Expr counts = is_float(offer.key.scalar()) ? eq(offer.key, offer.key) : boolean(true);
        for (const auto& [condition, holds] : offer.conditions)
            counts = counts & (holds ? condition : ~condition);
        const Expr key = select(counts, offer.key, combiner->identity[0]);
        // The combiner keeps the lowest position. For the last of equals they count down, and an iteration
        // that offers nothing stands for the first.
        const auto rank = [&](Expr index) { return offer.wins_ties ? -1 - index : index; };
        const Expr position = rank(offer.wins_ties ? select(counts, loop_.index, loop_.begin) : loop_.index);
        const int64_t fewest =
            int64_t{fewest_vectors} * lowering_.machine.vector_bytes / size_of(Scalar::I64);
        const Expr is_long =
            lowering_.around.facts.simplify(lt(loop_.begin, loop_.end) & le(fewest, loop_.end - loop_.begin));
        if (is_false(is_long) || (gathers(key) && cost_of(key) < worth_gathering)) return std::nullopt;

        lowering_.context.remark(stmt_->location,
                                 "if it is long, the best iteration is found first and run alone");
        Builder b(lowering_.names, stmt_->location);
        const auto search = [&] {
            const Exprs leader{b.declare_register(key.type(), "top"), b.declare_register(Scalar::I64, "at")};
            for (size_t i = 0; i < leader.size(); i++) b.store(leader[i], combiner->identity[i]);
            const Block scan = b.collect([&] {
                b.append(checks_);
                b.emit(Tasklet{leader, {key, position}, combiner});
            });
            b.append(
                clone({stmt_.with(Loop{loop_.index, loop_.begin, loop_.end, scan, Level::Map})}, b.names));
            b.append(
                clone(substitute(loop_.body, {{loop_.index, b.let(rank(leader[1]), "winner")}}), b.names));
        };
        b.branch(is_long & offer.presumed, search, [&] { b.append({stmt_}); });
        return b.finish();
    }

    Lowering& lowering_;
    const Stmt& stmt_;
    const Loop& loop_;
    Effects effects_;
    Expr unknown_;    // the mask of a load that is made or not according to the places
    Exprs places_;    // what the loop writes
    ExprMap values_;  // of the places, and of the iteration's own variables and registers
    Block checks_;
    bool is_understood_ = true;
};

bool may_search(const Stmt& stmt) {
    const auto* loop = stmt.as<Loop>();
    return loop != nullptr && !loop->is_map() && loop->step == 1 && !loop->body.empty() &&
           !has_loop(loop->body) && count_statements(loop->body) <= most_statements;
}

}  // namespace

Block hold_leaders(Lowering& lowering, const Block& body) {
    return lowering.rewrite(body, [&](const Stmt& stmt) {
        return may_search(stmt) ? hold_leader(lowering, stmt).value_or(Block{stmt}) : Block{stmt};
    });
}

Block find_winners(Lowering& lowering, const Block& body) {
    return lowering.rewrite(body, [&](const Stmt& stmt) {
        if (!may_search(stmt) || lowering.around.is_in_map()) return Block{stmt};
        return Search(lowering, stmt).run().value_or(Block{stmt});
    });
}

}  // namespace thalweg::cpu
