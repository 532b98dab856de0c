#include "passes/reductions.h"

#include <algorithm>
#include <cmath>

#include "analysis/effects.h"
#include "ir/builder.h"
#include "library/nodes.h"

namespace thalweg {
namespace {

constexpr int max_depth = 16;

// A value written as `target op operand`, where the target is absent from the operand.
struct Contribution {
    Op op;
    Expr operand;
    bool keeps_target_on_tie = false;  // it was a comparison and a Select, which also skips a NaN operand
    bool is_loose = false;  // it was another such Select, which differs from both on NaNs and zeros
};

Expr identity(Op op, Scalar type) {
    return combiner_of(op, type)->identity[0];
}

// select(target < x, x, target) and its kin.
std::optional<Contribution> as_extreme(Expr value, Expr target) {
    const Expr test = value.operand(0);
    const bool takes_if_true = value.operand(2) == target;
    const Expr other = value.operand(takes_if_true ? 1 : 2);
    if ((!test.is(Op::Lt) && !test.is(Op::Le)) || contains(other, target)) return std::nullopt;
    if (!takes_if_true && value.operand(1) != target) return std::nullopt;
    const bool is_loose = is_float(target.scalar()) && (!takes_if_true || !test.is(Op::Lt));
    const bool rises = test->operands == Exprs{target, other};
    if (!rises && test->operands != Exprs{other, target}) return std::nullopt;
    return Contribution{rises == takes_if_true ? Op::Max : Op::Min, other, !is_loose, is_loose};
}

// C's fmax(a, b) is select(a < b | a != a, b, a), and fmin is alike. Either operand may be the target.
std::optional<Contribution> as_extreme_number(Expr value, Expr target) {
    if (!value.is(Op::Select) || !value.operand(0).is(Op::Or)) return std::nullopt;
    const Expr a = value.operand(2);
    const Expr b = value.operand(1);
    const Expr other = a == target ? b : a;
    if ((a != target && b != target) || contains(other, target)) return std::nullopt;
    for (const Op op : {Op::Max, Op::Min}) {
        if (std::ranges::is_permutation(value.operand(0)->operands,
                                        Exprs{op == Op::Max ? lt(a, b) : lt(b, a), ne(a, a)}))
            return Contribution{op, other, true};
    }
    return std::nullopt;
}

std::optional<Contribution> contribution(Expr value, Expr target, int depth = 0);

// An arm that is the target itself contributes the identity.
std::optional<Contribution> conditional(Expr value, Expr target, int depth) {
    if (contains(value.operand(0), target)) return as_extreme(value, target);
    const auto then = contribution(value.operand(1), target, depth + 1);
    const auto otherwise = contribution(value.operand(2), target, depth + 1);
    if ((!then && value.operand(1) != target) || (!otherwise && value.operand(2) != target))
        return std::nullopt;
    Contribution both = then ? *then : *otherwise;
    if (otherwise && (otherwise->op != both.op || otherwise->keeps_target_on_tie != both.keeps_target_on_tie))
        return std::nullopt;
    both.is_loose = both.is_loose || (otherwise && otherwise->is_loose);
    const Expr nothing = identity(both.op, target.scalar());
    both.operand =
        select(value.operand(0), then ? then->operand : nothing, otherwise ? otherwise->operand : nothing);
    return both;
}

std::optional<Contribution> contribution(Expr value, Expr target, int depth) {
    if (!value.is(ExprKind::Apply) || depth == max_depth) return std::nullopt;
    if (value.is(Op::Select)) return conditional(value, target, depth);
    if (value.is(Op::Fma))
        return contribution(value.operand(0) * value.operand(1) + value.operand(2), target, depth);
    const Op op = value.is(Op::Sub) ? Op::Add : value->op;
    const auto combiners = {Op::Add, Op::Mul, Op::Min, Op::Max, Op::And, Op::Or, Op::Xor};
    if (std::ranges::find(combiners, op) == combiners.end()) return std::nullopt;
    const size_t side = value.is(Op::Sub) || contains(value.operand(0), target) ? 0 : 1;
    const Expr operand = value.is(Op::Sub) ? -value.operand(1) : value.operand(1 - side);
    if (contains(operand, target)) return std::nullopt;
    if (value.operand(side) == target) return Contribution{op, operand};
    const auto inner = contribution(value.operand(side), target, depth + 1);
    if (!inner || inner->op != op || inner->keeps_target_on_tie) return std::nullopt;
    return Contribution{op, apply(op, {inner->operand, operand}), false, inner->is_loose};
}

// What an update by the operation's combiner must be given.
Expr term_of(const Contribution& found) {
    const Expr x = found.operand;
    return found.keeps_target_on_tie && is_float(x.scalar())
               ? select(eq(x, x), x, identity(found.op, x.scalar()))
               : x;
}

bool is_product_of_data(Expr term) {
    return term.is(Op::Mul) && term.operand(0)->loads && term.operand(1)->loads;
}

bool is_sum_of_products(Expr term) {
    return (term.is(Op::Add) || term.is(Op::Sub)) && std::ranges::all_of(term->operands, is_product_of_data);
}

// (a * b) * c  =>  (a * c) * b, for a factor c without loads, which a kernel then applies once to each a
Expr with_scale_inside(Expr term) {
    if (term.is(Op::Neg)) return -with_scale_inside(term.operand(0));
    if (!term.is(Op::Mul)) return term;
    const size_t side = term.operand(0)->loads ? 0 : 1;
    const Expr inner = term.operand(side);
    const Expr scale = term.operand(1 - side);
    const auto scaled = [&](Expr both) { return (both.operand(0) * scale) * both.operand(1); };
    if (scale->loads) return term;
    if (is_sum_of_products(inner)) return map_operands(inner, scaled);
    return is_product_of_data(inner) ? scaled(inner) : term;
}

// The source is one chain, so the sum need not be pairwise.
Tasklet float_sum(Expr target, Expr term, bool fastmath) {
    if (fastmath) term = with_scale_inside(term);
    const bool is_loose = fastmath && is_sum_of_products(term);
    return {{target}, {term}, is_loose ? loose_sum(target.scalar()) : product_sum(target.scalar())};
}

// Whether it is -1, 0 or 1.
bool is_unit(Expr value, int depth = 0) {
    if (value.is(Op::Select))
        return depth < max_depth / 2 && is_unit(value.operand(1), depth + 1) &&
               is_unit(value.operand(2), depth + 1);
    if (value.is(Op::Cast)) return value.operand(0).scalar() == Scalar::Bool;
    return value.is(ExprKind::Constant) &&
           (value->constant.real == 0 || std::fabs(value->constant.real) == 1);
}

using Replace = std::function<std::optional<Tasklet>(Expr target, Expr value)>;

// The loop with each plain store to the container replaced, if each can be and there is one.
std::optional<Stmt> replace_stores(const Stmt& loop, Name container, const Replace& replace) {
    bool any = false;
    bool all = true;
    const Block result = rewrite({loop}, [&](const Stmt& stmt) {
        const auto* tasklet = stmt.as<Tasklet>();
        if (tasklet == nullptr || tasklet->combiner || tasklet->targets.size() != 1) return Block{stmt};
        const Expr target = tasklet->targets[0];
        if (target->name != container) return Block{stmt};
        const auto update =
            target->mask || target.type().lanes > 1 ? std::nullopt : replace(target, tasklet->values[0]);
        (update ? any : all) = update.has_value();
        return Block{update ? stmt.with(*update) : stmt};
    });
    return any && all ? std::optional(result[0]) : std::nullopt;
}

// The one statement of a Branch that has no other arm, or null.
const Stmt* sole_statement(const Stmt& stmt) {
    const auto* branch = stmt.as<Branch>();
    const bool is_plain = branch != nullptr && branch->otherwise.empty() && branch->disjoint.empty();
    return is_plain && branch->then.size() == 1 ? branch->then.data() : nullptr;
}

// declare v; v = false; if a { v = b }; if v { s }  =>  if a { if b { s } }, which is what `a and b` meant
Block nest_conditions(Block block) {
    constexpr size_t length = 4;
    for (size_t i = 0; i + length <= block.size(); i++) {
        const auto* declare = block[i].as<Declare>();
        const auto* clear = block[i + 1].as<Tasklet>();
        const Stmt* set = sole_statement(block[i + 2]);
        const Stmt* guarded = sole_statement(block[i + 3]);
        if (declare == nullptr || declare->container.space != Space::Register || clear == nullptr ||
            set == nullptr || guarded == nullptr)
            continue;
        const Expr flag = declare->container();
        const auto* second = set->as<Tasklet>();
        if (clear->targets != Exprs{flag} || clear->combiner || !is_false(clear->values[0]) ||
            second == nullptr || second->targets != Exprs{flag} || second->combiner ||
            block[i + 3].as<Branch>()->condition != flag)
            continue;
        Block nested(block.begin(), block.begin() + static_cast<ptrdiff_t>(i));
        const Stmt inner = block[i + 3].with(Branch{second->values[0], {*guarded}});
        nested.push_back(block[i + 2].with(Branch{block[i + 2].as<Branch>()->condition, {inner}}));
        nested.insert(nested.end(), block.begin() + static_cast<ptrdiff_t>(i + length), block.end());
        if (!effects_of(nested).free.contains(flag->name)) block = nested;
    }
    return block;
}

// if t < x { t = x }  =>  t = select(t < x, x, t), for an element of the container that the condition reads
Stmt without_conditional_stores(const Stmt& loop, Name container) {
    const auto as_select = [&](const Stmt& stmt) {
        const auto* store = sole_statement(stmt) != nullptr ? sole_statement(stmt)->as<Tasklet>() : nullptr;
        if (store == nullptr || store->combiner || store->targets.size() != 1 ||
            store->targets[0]->name != container)
            return Block{stmt};
        const Expr condition = stmt.as<Branch>()->condition;
        const Expr target = store->targets[0];
        const bool compares =
            (condition.is(Op::Lt) || condition.is(Op::Le)) &&
            std::ranges::is_permutation(condition->operands, Exprs{target, store->values[0]});
        return Block{compares ? stmt.with(Tasklet{{target}, {select(condition, store->values[0], target)}})
                              : stmt};
    };
    return rewrite(rewrite({loop}, [](const Stmt& stmt) { return Block{map_blocks(stmt, nest_conditions)}; }),
                   as_select)[0];
}

// Declares and sets a register ahead of the loop.
Expr add_accumulator(Bracketed& work, NameSource& names, Name name, Expr start) {
    Builder b(names, work.loop->location);
    const Container accumulator{name, start.type(), {}, {}, Space::Register};
    b.emit(Declare{accumulator});
    b.store(accumulator(), start);
    std::ranges::copy(b.finish(), std::back_inserter(work.before));
    return accumulator();
}

void add_epilogue(Bracketed& work, NameSource& names, Expr target, Expr value) {
    Builder b(names, work.loop->location);
    b.store(target, value);
    // What was recognised earlier may need this register's final value.
    work.after.insert(work.after.begin(), b.finish()[0]);
}

// tag = f(tag, best < x); best = select(best < x, x, best), where f gives a constant that then stays
struct Tagged {
    Stmt stmt;
    Expr tag;
    Expr best;
    bool rises;
    Expr if_improved;
    Expr otherwise;  // over the tag; applying it twice is the same as once
};

std::optional<Tagged> as_tagged(const Stmt& first, const Stmt& second) {
    const auto is_plain = [](const Tasklet* store) {
        return store != nullptr && !store->combiner && store->targets.size() == 1 &&
               store->targets[0]->operands.empty() && !store->targets[0]->mask &&
               store->targets[0].type().lanes == 1 && store->values[0].is(Op::Select);
    };
    if (!is_plain(first.as<Tasklet>()) || !is_plain(second.as<Tasklet>())) return std::nullopt;
    const Expr tag = first.as<Tasklet>()->targets[0];
    const Expr best = second.as<Tasklet>()->targets[0];
    const Expr update = second.as<Tasklet>()->values[0];
    const Expr improves = update.operand(0);
    const auto extreme = as_extreme(update, best);
    if (tag.type() != Scalar::I64 || !extreme || extreme->is_loose || !improves.is(Op::Lt) ||
        update.operand(2) != best)
        return std::nullopt;
    const auto when = [&](bool holds, Expr old) {
        return substitute(first.as<Tasklet>()->values[0], {{improves, boolean(holds)}, {tag, old}});
    };
    const Expr otherwise = when(false, tag);
    const auto stays = [&](Expr value) {
        return value.is(ExprKind::Constant) && when(false, value) == value;
    };
    const bool is_settled = otherwise == tag || (otherwise.is(Op::Select) && stays(otherwise.operand(1)) &&
                                                 stays(otherwise.operand(2)));
    const auto is_other = [&](Expr part) {
        return part != tag && (part.is(ExprKind::Load) || part.is(ExprKind::Variable));
    };
    if (!is_settled || !stays(when(true, tag)) || contains(otherwise, is_other)) return std::nullopt;
    return Tagged{first, tag, best, extreme->op == Op::Max, when(true, tag), otherwise};
}

ExprMap lets_in(const Stmt& loop) {
    ExprMap lets;
    walk({loop}, [&](const Stmt& stmt) {
        if (const auto* let = stmt.as<Let>()) lets.emplace(let->variable, let->value);
    });
    return lets;
}

// Whether the value is anything but -0.0, given the definitions of variables.
bool lacks_negative_zero(Expr value, const ExprMap& lets, const std::unordered_set<Expr>& known,
                         int depth = 0) {
    if (known.contains(value)) return true;
    if (value.is(ExprKind::Constant)) return value != number(value.type(), -0.0);
    const auto lacks = [&](Expr part) {
        return depth < max_depth / 2 && lacks_negative_zero(part, lets, known, depth + 1);
    };
    if (const auto let = lets.find(value); let != lets.end()) return lacks(let->second);
    if (!value.is(ExprKind::Apply)) return false;
    switch (value->op) {
        case Op::Abs:
        case Op::Exp:
        case Op::Hypot: return true;
        case Op::Mul: return value.operand(0) == value.operand(1);
        case Op::Cast: return value.operand(0).scalar() <= Scalar::U64;
        case Op::Sub:
        case Op::Sqrt: return lacks(value.operand(0));
        case Op::Add: return lacks(value.operand(0)) || lacks(value.operand(1));
        case Op::Min:
        case Op::Max: return lacks(value.operand(0)) && lacks(value.operand(1));
        case Op::Select: return lacks(value.operand(1)) && lacks(value.operand(2));
        default: return false;
    }
}

}  // namespace

bool Reductions::keeps_count(const Stmt& stmt) {
    const auto* tasklet = stmt.as<Tasklet>();
    if (tasklet == nullptr || tasklet->combiner || tasklet->targets.size() != 1) return false;
    const auto step = contribution(tasklet->values[0], tasklet->targets[0]);
    return is_unit(step && step->op == Op::Add ? step->operand : tasklet->values[0]);
}

std::optional<Bracketed> Reductions::recognise(const Bracketed& work, const Container& container) {
    if (auto simpler = without_tag(work, container)) return simpler;
    if (auto updates = as_updates(work, container)) return updates;
    if (container.space != Space::Register || container.type.lanes > 1) return std::nullopt;
    auto result = as_flag(work, container);
    if (!result && is_float(container.type.scalar)) result = as_float_extreme(work, container);
    if (!result && is_float(container.type.scalar)) result = as_extreme_of_numbers(work, container);
    // The register is set only after the loop, so nothing inside may look at it.
    return result && !effects_of(result->loop).free.contains(container.name) ? result : std::nullopt;
}

std::optional<Bracketed> Reductions::as_updates(const Bracketed& work, const Container& container) const {
    const Scalar type = container.type.scalar;
    // An update writes its element even where the branch would not have.
    const Stmt plain = aliases_.may_be_parameter(container.name)
                           ? work.loop
                           : without_conditional_stores(work.loop, container.name);
    const auto loop =
        replace_stores(plain, container.name, [&](Expr target, Expr value) -> std::optional<Tasklet> {
            const auto found = contribution(value, target);
            if (!found) return std::nullopt;
            const bool only_counts = found->op == Op::Add && counts.contains(container.name);
            if (type > Scalar::U64 && !fastmath_ && !only_counts) return std::nullopt;
            if (found->op == Op::Add && type > Scalar::U64)
                return float_sum(target, found->operand, fastmath_);
            return Tasklet{{target}, {term_of(*found)}, combiner_of(found->op, type)};
        });
    if (!loop) return std::nullopt;
    return Bracketed{work.before, *loop, work.after};
}

// `best = 0` and then `best = max(best, x)` give `best` a type that says whether it ever improved, which its
// first and last values show just as well. `container` is either of the two registers.
std::optional<Bracketed> Reductions::without_tag(const Bracketed& work, const Container& container) {
    std::optional<Tagged> found;
    walk({work.loop}, [&](const Stmt& stmt) {
        for_each_block(stmt, [&](const Block& block) {
            for (size_t i = 0; i + 1 < block.size() && !found; i++) {
                found = as_tagged(block[i], block[i + 1]);
                if (found && found->tag != container() && found->best != container()) found.reset();
            }
        });
    });
    if (!found) return std::nullopt;
    const Effects effects = effects_of(work.loop);
    const auto is_sole_register = [&](Expr place) {
        const auto writes_it = [&](const Memlet& memlet) {
            return memlet.writes() && memlet.container == place->name;
        };
        return std::ranges::count_if(effects.memlets, writes_it) == 1 &&
               aliases_.container(place->name).space == Space::Register;
    };
    if (!is_sole_register(found->tag) || !is_sole_register(found->best) || effects.may_leave())
        return std::nullopt;

    Bracketed result = work;
    const Expr first = add_accumulator(result, names_, names_.fresh("first"), found->best);
    const Expr ran = add_accumulator(result, names_, names_.fresh("ran"), boolean(false));
    result.loop = rewrite({work.loop}, [&](const Stmt& stmt) {
        return Block{stmt == found->stmt
                         ? stmt.with(Tasklet{{ran}, {boolean(true)}, combiner_of(Op::Or, Scalar::Bool)})
                         : stmt};
    })[0];
    if (effects_of(result.loop).free.contains(found->tag->name)) return std::nullopt;
    const Expr improved = found->rises ? lt(first, found->best) : lt(found->best, first);
    add_epilogue(result, names_, found->tag,
                 select(improved, found->if_improved, select(ran, found->otherwise, found->tag)));
    return result;
}

// Storing one invariant value, such as a type tag or `found = True`, comes down to whether it happened.
std::optional<Bracketed> Reductions::as_flag(const Bracketed& work, const Container& container) {
    const Effects effects = effects_of(work.loop);
    const Name name = names_.fresh("stored");
    Expr stored;
    const auto loop =
        replace_stores(work.loop, container.name, [&](Expr target, Expr value) -> std::optional<Tasklet> {
            Expr happens = boolean(true);
            while (value.is(Op::Select) && (value.operand(1) == target || value.operand(2) == target)) {
                const bool if_true = value.operand(2) == target;
                happens = happens & (if_true ? value.operand(0) : ~value.operand(0));
                value = value.operand(if_true ? 1 : 2);
            }
            const bool varies =
                value->loads || contains(value, [&](Expr part) { return effects.locals.contains(part); });
            if (varies || (stored && stored != value)) return std::nullopt;
            stored = value;
            return Tasklet{{load(name, Scalar::Bool)}, {happens}, combiner_of(Op::Or, Scalar::Bool)};
        });
    if (!loop) return std::nullopt;
    Bracketed result{work.before, *loop, work.after};
    const Expr flag = add_accumulator(result, names_, name, boolean(false));
    add_epilogue(result, names_, container(), select(flag, stored, container()));
    return result;
}

// Which of two equal floats wins shows only for zeros of opposite signs. If no operand is -0.0, their
// extreme is the same in any order, and it meets the register's first value once, after the loop.
std::optional<Bracketed> Reductions::as_float_extreme(const Bracketed& work, const Container& container) {
    const Scalar type = container.type.scalar;
    const ExprMap lets = lets_in(work.loop);
    const Name name = names_.fresh(container.name.text());
    std::optional<Contribution> kind;
    const auto loop =
        replace_stores(work.loop, container.name, [&](Expr target, Expr value) -> std::optional<Tasklet> {
            const auto found = contribution(value, target);
            if (!found || found->is_loose || (found->op != Op::Min && found->op != Op::Max))
                return std::nullopt;
            // Min and Max keep their second operand on a tie, so the register must be the first.
            if (!found->keeps_target_on_tie && (!value.is(found->op) || value.operand(0) != target))
                return std::nullopt;
            if (kind && (kind->op != found->op || kind->keeps_target_on_tie != found->keeps_target_on_tie))
                return std::nullopt;
            if (!lacks_negative_zero(found->operand, lets, without_negative_zero_)) return std::nullopt;
            kind = found;
            return Tasklet{{load(name, type)}, {term_of(*found)}, combiner_of(found->op, type)};
        });
    if (!loop) return std::nullopt;
    Bracketed result{work.before, *loop, work.after};
    const Expr extreme = add_accumulator(result, names_, name, identity(kind->op, type));
    without_negative_zero_.insert(extreme);
    const Expr first = container();
    const Expr improves = kind->op == Op::Max ? lt(first, extreme) : lt(extreme, first);
    add_epilogue(
        result, names_, first,
        kind->keeps_target_on_tie ? select(improves, extreme, first) : apply(kind->op, {first, extreme}));
    return result;
}

// The same for fmin and fmax, where even a first value that is NaN gives way, if any operand is a number.
std::optional<Bracketed> Reductions::as_extreme_of_numbers(const Bracketed& work,
                                                           const Container& container) {
    const Scalar type = container.type.scalar;
    const Expr first = container();
    const ExprMap lets = lets_in(work.loop);
    Block stores;
    walk({work.loop}, [&](const Stmt& stmt) {
        if (stmt.as<Tasklet>() != nullptr && stmt.as<Tasklet>()->targets == Exprs{first})
            stores.push_back(stmt);
    });
    if (stores.size() != 1 || stores[0].as<Tasklet>()->combiner) return std::nullopt;
    const Expr value = stores[0].as<Tasklet>()->values[0];
    const auto found = as_extreme_number(value, first);
    if (!found || !lacks_negative_zero(found->operand, lets, without_negative_zero_)) return std::nullopt;
    Bracketed result = work;
    const Expr extreme =
        add_accumulator(result, names_, names_.fresh(container.name.text()), identity(found->op, type));
    const Expr has_number = add_accumulator(result, names_, names_.fresh("seen"), boolean(false));
    result.loop = rewrite({work.loop}, [&](const Stmt& stmt) {
        if (stmt != stores[0]) return Block{stmt};
        return Block{
            stmt.with(Tasklet{{extreme}, {term_of(*found)}, combiner_of(found->op, type)}),
            stmt.with(Tasklet{
                {has_number}, {eq(found->operand, found->operand)}, combiner_of(Op::Or, Scalar::Bool)})};
    })[0];
    without_negative_zero_.insert(extreme);
    add_epilogue(result, names_, first,
                 select(has_number, substitute(value, {{found->operand, extreme}}), first));
    return result;
}

}  // namespace thalweg
