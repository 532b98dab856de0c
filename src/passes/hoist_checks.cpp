// Tests once, at a loop's entry, that the Checks in it cannot fail, with the plain loop behind.
//
//     for i in first..last {              if 0 <= first & last <= n {
//         check 0 <= i & i < n     =>         for i in first..last { b[i] = a[i] }
//         b[i] = a[i]                     } else {
//     }                                       the loop as it was
//                                         }
//
// A loop with no Check can be vectorised, and can be a map even if it writes an argument. The same test
// rules out negative subscripts that would wrap. Copies cost compile time, so a loop is copied only if
// that frees an innermost loop or makes a map, and the plain copy is never copied again.
#include <algorithm>

#include "analysis/bounds.h"
#include "analysis/dependences.h"
#include "analysis/nests.h"
#include "ir/builder.h"
#include "passes/passes.h"

namespace thalweg {
namespace {

constexpr size_t max_copied_statements = 300;
constexpr size_t max_conditions = 32;
constexpr int max_nested_guards = 2;

// Removes from one loop what a condition on the variables around it can rule out.
class Stripper {
public:
    Stripper(Surroundings& surroundings, const Stmt& loop)
        : surroundings_(surroundings), effects_(effects_of(loop)) {}

    Exprs conditions;
    bool frees_innermost = false;

    Stmt strip(const Stmt& stmt) {
        const bool was_innermost = is_innermost_;
        return surroundings_.descend(stmt, [&](const Block& block) {
            if (stmt.as<Loop>() || stmt.as<While>()) is_innermost_ = !has_loop(block);
            Block result = surroundings_.scan(block, [&](const Stmt& inner) { return strip_one(inner); });
            is_innermost_ = was_innermost;
            return result;
        });
    }

private:
    Block strip_one(const Stmt& original) {
        if (original.as<Declare>()) return {original};
        const Stmt stmt = map_exprs(original, [&](Expr expr) { return without_wrapping(expr); });
        const auto* check = stmt.as<Check>();
        if (check == nullptr) return {strip(stmt)};
        if (!ensure(check->condition)) return {stmt};
        surroundings_.facts.assume(check->condition);
        return {};
    }

    // select(i < 0, i + n, i) is how a subscript counts from the end.
    Expr without_wrapping(Expr expr) {
        return transform(expr, [&](Expr part) {
            if (part.is(Op::Cast) && part.type() == Scalar::I64) return without_narrowing(part);
            if (!part.is(Op::Select) || part.type() != Scalar::I64) return part;
            const bool is_first = part.operand(0) == le(0, part.operand(1));
            const Expr plain = part.operand(is_first ? 1 : 2);
            const bool wraps = (is_first || part.operand(0) == lt(plain, 0)) &&
                               !part.operand(is_first ? 2 : 1).is(ExprKind::Constant);
            return wraps && ensure(le(0, plain)) ? plain : part;
        });
    }

    // NumPy computes c - w[i] in the type of w. While the result fits that type, it is the exact difference.
    Expr without_narrowing(Expr widened) {
        const Expr narrow = widened.operand(0);
        const Scalar type = narrow.scalar();
        if ((!narrow.is(Op::Add) && !narrow.is(Op::Sub)) || size_of(type) == size_of(Scalar::I64) ||
            !is_integer(type))
            return widened;
        Exprs exact = narrow->operands;
        const auto is_index = [](Expr part) {
            return part.is(Op::Cast) && part.operand(0).type() == Scalar::I64;
        };
        if (std::ranges::none_of(exact, is_index)) return widened;
        for (Expr& part : exact) {
            if (!is_index(part) && contains(part, [&](Expr name) { return effects_.locals.contains(name); }))
                return widened;
            part = is_index(part) ? part.operand(0) : cast(Scalar::I64, part);
        }
        const Expr result = apply(narrow->op, exact);
        const int64_t count = int64_t{1} << (8 * size_of(type));
        const int64_t lowest = is_signed(type) ? -count / 2 : 0;
        return ensure(le(lowest, result) & lt(result, lowest + count)) ? result : widened;
    }

    bool ensure(Expr condition) {
        if (condition->loads) return false;
        const Facts& facts = surroundings_.facts;
        if (condition.is(Op::And) && facts.proves(condition.operand(0))) return ensure(condition.operand(1));
        const Expr guard =
            facts.proves(condition) ? boolean(true) : facts.sufficient(condition, [&](Expr variable) {
                return !effects_.locals.contains(variable);
            });
        if (!guard || facts.proves(~guard)) return false;
        if (!is_true(guard) && std::ranges::find(conditions, guard) == conditions.end()) {
            if (conditions.size() == max_conditions) return false;
            conditions.push_back(guard);
        }
        frees_innermost = frees_innermost || is_innermost_;
        return true;
    }

    Surroundings& surroundings_;
    Effects effects_;
    bool is_innermost_ = false;
};

size_t count_checks(const Stmt& stmt) {
    size_t count = 0;
    walk({stmt}, [&](const Stmt& inner) { count += inner.as<Check>() != nullptr ? 1 : 0; });
    return count;
}

// Reads before the loop the integers that it would read again and again, such as an item's weight, so that
// conditions on them can be tested there.
Block with_early_reads(const Stmt& loop, Surroundings& surroundings) {
    const Effects effects = effects_of(loop);
    const auto is_early = [&](Expr value) {
        if (!value.is(ExprKind::Load) || !is_integer(value.scalar()) || value.type().lanes > 1 ||
            value->mask || value->operands.empty() || loads_of(value).size() > 1 ||
            contains(value, [&](Expr part) { return effects.bound.contains(part->name); }))
            return false;
        return !surroundings.disturbs(effects, value->name) &&
               is_in_bounds(value, surroundings.aliases.container(value->name), surroundings.facts);
    };
    Block result;
    ExprMap variables;  // of each value
    ExprMap repeats;
    const Block rest = rewrite({loop}, [&](const Stmt& stmt) {
        const auto* let = stmt.as<Let>();
        if (let == nullptr || !is_early(let->value)) return Block{stmt};
        const auto [first, is_new] = variables.emplace(let->value, let->variable);
        if (is_new) result.push_back(stmt);
        if (!is_new) repeats.emplace(let->variable, first->second);
        return Block{};
    });
    result.push_back(substitute(rest, repeats)[0]);
    return result;
}

// That the integers read from data which the loop's Checks use are far from overflow.
Expr are_moderate(const Stmt& loop, const Facts& facts) {
    const Effects effects = effects_of(loop);
    Exprs seen;
    Expr all = boolean(true);
    const auto add = [&](Expr part) {
        if (!part.is(ExprKind::Variable) || part.type() != Scalar::I64 || effects.locals.contains(part) ||
            std::ranges::count(seen, part) > 0)
            return;
        seen.push_back(part);
        if (!is_modest(part, facts)) all = all & le(-max_extent, part) & le(part, max_extent);
    };
    walk({loop}, [&](const Stmt& stmt) {
        if (stmt.as<Check>() != nullptr || stmt.as<Loop>() != nullptr)
            for_each_expr(stmt, [&](Expr expr) { visit(expr, add); });
    });
    return all;
}

class Hoister {
public:
    Hoister(const Function& function, PassContext& context)
        : surroundings_(function), context_(context), names_(function) {}

    Block block(const Block& input, int guards) {
        return surroundings_.scan(input, [&](const Stmt& stmt) {
            if (!has<Check>({stmt})) return Block{stmt};
            if ((!stmt.as<Loop>() && !stmt.as<While>()) || guards >= max_nested_guards)
                return Block{descend(stmt, guards)};
            std::optional<Block> guarded = guard_with_early_reads(stmt, guards);
            if (!guarded) guarded = guard(stmt, guards);
            return guarded ? *guarded : Block{descend(stmt, guards)};
        });
    }

private:
    // A second copy of an innermost loop hides its nest from the scheduler, so it must remove every Check.
    std::optional<Block> guard_with_early_reads(const Stmt& stmt, int guards) {
        Block result = with_early_reads(stmt, surroundings_);
        const Stmt loop = result.back();
        result.pop_back();
        if (result.empty()) return std::nullopt;
        const Facts::Scope scope(surroundings_.facts);
        for (const Stmt& read : result) surroundings_.facts.learn(read);
        const size_t remarks = context_.remarks.size();
        const std::optional<Block> guarded = guard(loop, guards);
        const auto* branch = guarded ? guarded->back().as<Branch>() : nullptr;
        if (!guarded || (branch != nullptr && has<Check>(branch->then))) {
            context_.remarks.resize(remarks);
            return std::nullopt;
        }
        result.insert(result.end(), guarded->begin(), guarded->end());
        return result;
    }
    Stmt descend(const Stmt& stmt, int guards) {
        return surroundings_.descend(stmt, [&](const Block& inner) { return block(inner, guards); });
    }

    std::optional<Block> guard(const Stmt& loop, int guards) {
        if (count_statements({loop}) > max_copied_statements) return std::nullopt;
        Stripper stripper(surroundings_, loop);
        Stmt fast = stripper.strip(loop);
        if (const Expr moderate = are_moderate(loop, surroundings_.facts);
            !is_true(moderate) && has<Check>({fast})) {
            const Facts::Scope scope(surroundings_.facts);
            surroundings_.facts.assume(moderate);
            Stripper bolder(surroundings_, loop);
            if (const Stmt faster = bolder.strip(loop); count_checks(faster) < count_checks(fast)) {
                fast = faster;
                stripper.frees_innermost = bolder.frees_innermost;
                stripper.conditions = bolder.conditions;
                stripper.conditions.insert(stripper.conditions.begin(), moderate);
            }
        }
        if (fast == loop) return std::nullopt;
        if (stripper.conditions.empty()) return Block{descend(fast, guards)};
        if (!stripper.frees_innermost && (!loop.as<Loop>() || why_not_map(fast, surroundings_)))
            return std::nullopt;

        Expr all = boolean(true);
        for (const Expr condition : stripper.conditions) all = all & condition;
        context_.remark(loop->location,
                        "checks are made once before this loop, with a plain copy of it in case they fail");
        const Facts::Scope scope(surroundings_.facts);
        surroundings_.facts.assume(all);
        Builder b(names_, loop->location);
        b.emit(Branch{all, {descend(fast, guards + 1)}, clone({loop}, names_), {}});
        return b.finish();
    }

    Surroundings surroundings_;
    PassContext& context_;
    NameSource names_;
};

}  // namespace

Function hoist_checks(const Function& function, PassContext& context) {
    Function result = function;
    result.body = Hoister(function, context).block(function.body, 0);
    return result;
}

}  // namespace thalweg
