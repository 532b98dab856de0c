// Moves the value of a Let into the statement that uses it, so that a tasklet is one whole expression.
//
//     let t = r
//     let x = a[i]                =>      r = r + a[i]
//     let u = t + x
//     r = u
//
// Reductions are recognised in this form. A value never moves into a loop or past a write to what it
// reads, and subscripts, bounds, shapes and Checks keep their variables, which Facts can reason about.
#include <utility>

#include "analysis/surroundings.h"
#include "ir/rewrite.h"
#include "passes/passes.h"

namespace thalweg {
namespace {

constexpr int max_forwarded_depth = 64;
// Bounds the work at each write, in a block with very many Lets.
constexpr size_t max_pending = 64;

class Forwarder {
public:
    explicit Forwarder(const Function& function) : surroundings_(function) {
        walk(function.body, [&](const Stmt& stmt) { count_uses(stmt); });
    }

    Block block(const Block& input, ExprMap pending) {
        Block output;
        for (const Stmt& original : input) {
            Stmt stmt = original;
            if (takes_values(stmt) && !pending.empty()) stmt = receive(stmt, pending);
            stmt = map_blocks(stmt, [&](const Block& inner) {
                const bool runs_once = stmt.as<Branch>() || stmt.as<Sequence>();
                return block(inner, runs_once ? pending : ExprMap());
            });
            if (const auto* let = stmt.as<Let>()) {
                if (is_forwardable(*let) && pending.size() < max_pending)
                    pending.emplace(let->variable, let->value);
            } else if (!pending.empty()) {
                forget_disturbed(effects_of(stmt), pending);
            }
            output.push_back(stmt);
        }
        return output;
    }

private:
    struct Uses {
        int statements = 0;
        bool is_pinned = false;
        const Stmt* last = nullptr;
    };

    static bool takes_values(const Stmt& stmt) {
        return stmt.as<Tasklet>() || stmt.as<Let>() || stmt.as<Branch>();
    }

    void count_uses(const Stmt& stmt) {
        const auto pin = [&](Expr part) {
            if (part.is(ExprKind::Variable)) uses_[part].is_pinned = true;
        };
        for_each_expr(stmt, [&](Expr expr) {
            visit(expr, [&](Expr part) {
                if (part.is(ExprKind::Load)) {
                    for (const Expr subscript : part->operands) visit(subscript, pin);
                }
                if (!part.is(ExprKind::Variable)) return;
                Uses& uses = uses_[part];
                if (std::exchange(uses.last, &stmt) != &stmt) uses.statements++;
                if (!takes_values(stmt)) pin(part);
            });
        });
    }

    bool is_register(Expr value) const {
        return value.is(ExprKind::Load) &&
               surroundings_.aliases.container(value->name).space == Space::Register;
    }

    bool is_forwardable(const Let& let) {
        const Uses& uses = uses_[let.variable];
        if (uses.is_pinned || let.value->depth > max_forwarded_depth) return false;
        return uses.statements == 1 || is_register(let.value);
    }

    Stmt receive(const Stmt& stmt, ExprMap& pending) {
        // Facts knows a pinned integer by its definition, as long as that has no loads.
        const auto* let = stmt.as<Let>();
        if (let != nullptr && uses_[let->variable].is_pinned && is_integer(let->value.scalar()) &&
            !let->value->loads) {
            return stmt;
        }
        const Stmt changed = map_reads(stmt, [&](Expr expr) { return substitute(expr, pending); });
        for_each_expr(stmt, [&](Expr expr) {
            visit(expr, [&](Expr part) {
                if (part.is(ExprKind::Variable) && uses_[part].statements == 1) pending.erase(part);
            });
        });
        return changed;
    }

    void forget_disturbed(const Effects& effects, ExprMap& pending) const {
        std::erase_if(pending, [&](const auto& entry) {
            return entry.second->loads && contains(entry.second, [&](Expr part) {
                       return part.is(ExprKind::Load) && surroundings_.disturbs(effects, part->name);
                   });
        });
    }

    Surroundings surroundings_;
    std::unordered_map<Expr, Uses> uses_;
};

}  // namespace

Function forward_lets(const Function& function, PassContext& /*context*/) {
    Function result = function;
    result.body = Forwarder(function).block(function.body, {});
    return result;
}

}  // namespace thalweg
