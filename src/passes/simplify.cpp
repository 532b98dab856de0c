// Folds what is known into every expression, and removes the control flow that this decides.
//
//     r = n                               map i in 0..n {
//     let m = r                               b[i] = a[i] * 0.5
//     map i in 0..m {             =>      }
//         check i < n
//         b[i] = a[i] / 2.0
//     }
//
// Front ends emit the general case of everything, and the other passes match only plain forms. Lets
// and stores that end up unread are left for remove_dead_code.
#include <algorithm>
#include <cmath>
#include <utility>

#include "analysis/linear.h"
#include "analysis/nests.h"
#include "analysis/surroundings.h"
#include "ir/builder.h"
#include "passes/control_flow.h"
#include "passes/passes.h"

namespace thalweg {
namespace {

// What is known of registers is copied at each loop and branch.
constexpr size_t max_known_registers = 128;

// Both x / 2^k and x * 2^-k are the exact result, rounded once.
Expr multiply_for_division(Expr expr) {
    if (!expr.is(Op::Div) || !expr.operand(1).is(ExprKind::Constant)) return expr;
    const double divisor = expr.operand(1)->constant.real;
    int exponent = 0;
    if (std::abs(std::frexp(divisor, &exponent)) != 0.5 || std::abs(exponent) > 100) return expr;
    return expr.operand(0) * number(expr.type(), 1 / divisor);
}

bool is_atomic(Expr expr) {
    return expr.is(ExprKind::Constant) || expr.is(ExprKind::Variable);
}

// Small sums are written out at each use, so that equal bounds and subscripts look equal.
bool is_small_sum(Expr expr) {
    if (expr.type() != Scalar::I64 || expr->loads) return false;
    const Linear linear = Linear::of(expr);
    return linear.terms.size() <= 3 &&
           std::ranges::all_of(linear.terms, [](const Linear::Term& term) { return is_atomic(term.atom); });
}

class Simplifier {
public:
    explicit Simplifier(const Function& function)
        : surroundings_(function), facts_(surroundings_.facts), names_(function) {
        walk(function.body, [&](const Stmt& stmt) {
            if (const auto* release = stmt.as<Release>()) released_.insert(release->container);
        });
    }

    Block block(const Block& input) {
        const Facts::Scope scope(facts_);
        Block output;
        append(input, output);
        return output;
    }

private:
    // What each register is known to hold: a variable or a constant.
    using Registers = std::unordered_map<Name, Expr>;

    void append(const Block& input, Block& output) {
        for (const Stmt& stmt : input) {
            if (diverges(output)) return;
            if (registers_.size() > max_known_registers) registers_.clear();
            std::visit([&](const auto& content) { this->add(content, stmt, output); }, stmt->content);
        }
    }

    bool is_register(Expr element) const {
        return element.is(ExprKind::Load) && element->operands.empty() && !element->mask &&
               surroundings_.aliases.container(element->name).space == Space::Register;
    }

    Name resolve(Name container) const {
        const auto found = same_containers_.find(container);
        return found == same_containers_.end() ? container : found->second;
    }

    Expr value(Expr expr) const {
        if (expr.is(ExprKind::Constant)) return expr;
        return facts_.simplify(transform(expr, [&](Expr part) {
            if (part.is(ExprKind::Variable)) {
                const auto found = variables_.find(part);
                return found == variables_.end() ? part : found->second;
            }
            if (!part.is(ExprKind::Load)) return without_broadcast(multiply_for_division(part));
            const auto found = registers_.find(part->name);
            return found == registers_.end() || part->mask ? redirect(part) : found->second;
        }));
    }

    // i * (n != 1) is the subscript of an axis that may be broadcast. If i < n, it is i either way.
    Expr without_broadcast(Expr expr) const {
        for (size_t side = 0; side < 2 && expr.is(Op::Mul) && expr.type() == Scalar::I64; side++) {
            const Expr step = facts_.open(expr.operand(side));
            const Expr index = expr.operand(1 - side);
            if (!step.is(Op::Cast) || !step.operand(0).is(Op::Ne) || step.operand(0).operand(1) != Expr(1))
                continue;
            if (facts_.proves(le(0, index) & lt(index, step.operand(0).operand(0)))) return index;
        }
        return expr;
    }

    Expr redirect(Expr element) const {
        const Name name = resolve(element->name);
        return name == element->name ? element : load(name, element.type(), element->operands, element->mask);
    }

    Stmt with_values(const Stmt& stmt) const {
        const Stmt changed = map_exprs(stmt, [&](Expr expr) { return value(expr); });
        std::unordered_map<Name, Name> renamed;
        for (const Name name : named_containers(stmt)) {
            if (resolve(name) != name) renamed.emplace(name, resolve(name));
        }
        return renamed.empty() ? changed : rename({changed}, renamed)[0];
    }

    void emit(const Stmt& stmt, Block& output) {
        facts_.learn(stmt);
        output.push_back(stmt);
    }

    void forget_writes(const Stmt& stmt) {
        if (registers_.empty()) return;
        walk({stmt}, [&](const Stmt& inner) {
            for (const Name name : named_containers(inner)) registers_.erase(name);
            if (const auto* tasklet = inner.as<Tasklet>()) {
                for (const Expr target : tasklet->targets) registers_.erase(target->name);
            }
        });
    }

    // Simplifies the blocks of a statement that may run them many times or only in part.
    Stmt descend(const Stmt& stmt) {
        const Registers before = registers_;
        return surroundings_.descend(stmt, [&](const Block& inner) {
            Block simplified = block(inner);
            registers_ = before;
            return simplified;
        });
    }

    template <class Other>
    void add(const Other& /*content*/, const Stmt& stmt, Block& output) {
        const Stmt changed = with_values(stmt);
        forget_writes(stmt);
        emit(descend(changed), output);
    }

    void add(const Let& let, const Stmt& stmt, Block& output) {
        const Expr result = value(let.value);
        if (is_atomic(result) || is_small_sum(result)) {
            variables_[let.variable] = result;
            return;
        }
        if (is_register(result)) registers_[result->name] = let.variable;
        emit(result == let.value ? stmt : stmt.with(Let{let.variable, result}), output);
    }

    void add(const Tasklet& original, const Stmt& stmt, Block& output) {
        Tasklet tasklet = original;
        for (Expr& stored : tasklet.values) stored = value(stored);
        for (Expr& target : tasklet.targets) {
            target = redirect(map_operands(target, [&](Expr operand) { return value(operand); }));
        }
        if (!tasklet.combiner && tasklet.targets.size() == 1) {
            const auto held = registers_.find(tasklet.targets[0]->name);
            if (tasklet.values[0] == (held == registers_.end() ? tasklet.targets[0] : held->second)) return;
            if (is_register(tasklet.targets[0]) && is_register(tasklet.values[0])) {
                const Expr copy = variable(names_.fresh("v"), tasklet.values[0].type());
                append({stmt.with(Let{copy, tasklet.values[0]})}, output);
                tasklet.values[0] = copy;
            }
        }
        for (size_t i = 0; i < tasklet.targets.size(); i++) {
            const Expr stored = tasklet.values[i];
            registers_.erase(tasklet.targets[i]->name);
            if (!tasklet.combiner && is_register(tasklet.targets[i]) &&
                (is_atomic(stored) || is_small_sum(stored))) {
                registers_[tasklet.targets[i]->name] = stored;
            }
        }
        const bool is_same = tasklet.targets == original.targets && tasklet.values == original.values;
        output.push_back(is_same ? stmt : stmt.with(tasklet));
    }

    void add(const Declare& declare, const Stmt& stmt, Block& output) {
        Container container = declare.container;
        for (Expr& extent : container.shape) extent = value(extent);
        // Simplified apart, the strides might no longer be seen to be products of the extents.
        container.strides = dense_strides(container.shape, dense_order(declare.container));
        emit(container == declare.container ? stmt : stmt.with(Declare{container}), output);
    }

    // A view that changes nothing is its root.
    void add(const View& /*view*/, const Stmt& stmt, Block& output) {
        const Stmt changed = with_values(stmt);
        const View& view = *changed.as<View>();
        const Container& root = surroundings_.aliases.container(view.root);
        const auto equal = [&](Expr a, Expr b) { return facts_.equal(a, value(b)); };
        if (root.space != Space::Slot && root.type == view.container.type && view.offset == Expr(0) &&
            !released_.contains(view.root) && !released_.contains(view.container.name) &&
            std::ranges::equal(view.container.shape, root.shape, equal) &&
            std::ranges::equal(view.container.strides, root.strides, equal)) {
            same_containers_.emplace(view.container.name, view.root);
        } else {
            emit(changed, output);
        }
    }

    void add(const Check& /*check*/, const Stmt& stmt, Block& output) {
        const Stmt changed = with_values(stmt);
        if (!is_true(changed.as<Check>()->condition)) emit(changed, output);
    }

    void add(const Loop& /*loop*/, const Stmt& stmt, Block& output) {
        const Stmt changed = with_values(stmt);
        const Loop& loop = *changed.as<Loop>();
        if (facts_.proves(le(loop.end, loop.begin))) return;
        if (facts_.proves(lt(loop.begin, loop.end) & le(loop.end, loop.begin + loop.step))) {
            Block body = {stmt.with(Let{loop.index, loop.begin})};
            body.insert(body.end(), loop.body.begin(), loop.body.end());
            add(Sequence{body}, stmt.with(Sequence{body}), output);
            return;
        }
        forget_writes(stmt);
        const Stmt result = descend(changed);
        if (!result.as<Loop>()->body.empty()) output.push_back(result);
    }

    void add(const While& /*loop*/, const Stmt& stmt, Block& output) {
        if (is_false(with_values(stmt).as<While>()->condition)) return;
        forget_writes(stmt);
        output.push_back(descend(with_values(stmt)));
    }

    void add(const Sequence& sequence, const Stmt& stmt, Block& output) {
        const Block body = structure_exits(sequence.body, stmt->label);
        if (!leaves(body, stmt->label)) {
            append(body, output);
            return;
        }
        const Stmt result = descend(stmt.with(Sequence{body}));
        forget_writes(stmt);
        const Block inner = structure_exits(result.as<Sequence>()->body, stmt->label);
        if (leaves(inner, stmt->label)) {
            output.push_back(stmt.with(Sequence{inner}));
        } else {
            for (const Stmt& part : inner) emit(part, output);
        }
    }

    void add(const Branch& original, const Stmt& stmt, Block& output) {
        const Stmt changed = with_values(stmt);
        const Expr condition = changed.as<Branch>()->condition;
        if (is_false(condition) || (is_true(condition) && original.disjoint.empty())) {
            append(is_true(condition) ? original.then : original.otherwise, output);
            return;
        }
        const Registers before = registers_;
        std::vector<Registers> after;
        const Stmt result = surroundings_.descend(changed, [&](const Block& arm) {
            Block simplified = block(arm);
            after.push_back(std::exchange(registers_, before));
            return simplified;
        });
        const Branch& branch = *result.as<Branch>();
        merge(after[0], after[1], branch);
        if (branch.then.empty() && branch.otherwise.empty()) return;
        if (const auto selects = branch_as_selects(result, surroundings_.aliases, names_)) {
            registers_ = before;
            append(*selects, output);
            return;
        }
        output.push_back(result);
        if (branch.disjoint.empty() && diverges(branch.then)) facts_.assume(~condition);
        if (diverges(branch.otherwise)) facts_.assume(condition);
    }

    // Keeps what both arms agree on, or what was known before and the only arm that goes on has kept.
    void merge(const Registers& then, const Registers& otherwise, const Branch& branch) {
        const Registers& first = diverges(branch.then) ? registers_ : then;
        const Registers& second = diverges(branch.otherwise) ? registers_ : otherwise;
        Registers merged;
        for (const auto& [name, held] : first) {
            const auto found = second.find(name);
            if (found != second.end() && found->second == held) merged.emplace(name, held);
        }
        registers_ = std::move(merged);
    }

    Surroundings surroundings_;
    Facts& facts_;
    NameSource names_;
    ExprMap variables_;  // whose Lets are gone
    std::unordered_map<Name, Name> same_containers_;
    Registers registers_;
    std::unordered_set<Name> released_;
};

}  // namespace

Function simplify(const Function& function, PassContext& /*context*/) {
    Function result = function;
    result.body = Simplifier(function).block(function.body);
    return result;
}

}  // namespace thalweg
