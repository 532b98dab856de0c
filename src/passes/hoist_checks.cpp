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
            if (!part.is(Op::Select) || part.type() != Scalar::I64) return part;
            const bool is_first = part.operand(0) == le(0, part.operand(1));
            const Expr plain = part.operand(is_first ? 1 : 2);
            const bool wraps = (is_first || part.operand(0) == lt(plain, 0)) &&
                               !part.operand(is_first ? 2 : 1).is(ExprKind::Constant);
            return wraps && ensure(le(0, plain)) ? plain : part;
        });
    }

    bool ensure(Expr condition) {
        if (condition->loads) return false;
        const Facts& facts = surroundings_.facts;
        const Expr guard =
            facts.sufficient(condition, [&](Expr variable) { return !effects_.locals.contains(variable); });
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

class Hoister {
public:
    Hoister(const Function& function, PassContext& context)
        : surroundings_(function), context_(context), names_(function) {}

    Block block(const Block& input, int guards) {
        return surroundings_.scan(input, [&](const Stmt& stmt) {
            if (!has<Check>({stmt})) return Block{stmt};
            const auto guarded = (stmt.as<Loop>() || stmt.as<While>()) && guards < max_nested_guards
                                     ? guard(stmt, guards)
                                     : std::nullopt;
            return guarded ? *guarded : Block{descend(stmt, guards)};
        });
    }

private:
    Stmt descend(const Stmt& stmt, int guards) {
        return surroundings_.descend(stmt, [&](const Block& inner) { return block(inner, guards); });
    }

    std::optional<Block> guard(const Stmt& loop, int guards) {
        if (count_statements({loop}) > max_copied_statements) return std::nullopt;
        Stripper stripper(surroundings_, loop);
        const Stmt fast = stripper.strip(loop);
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
