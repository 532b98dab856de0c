// Replaces the reads of a register that only ever holds one value.
//
//     size = n                            size = n
//     loop t {                            loop t {
//         let m = size            =>          let m = n
//         size = m                            size = m
//     }                                   }
//
// Arrays carried around a loop keep their extents and strides in such registers, and nothing can be
// proved about a register. simplify forwards values too, but not around a loop.

#include "analysis/effects.h"
#include "ir/rewrite.h"
#include "passes/passes.h"

namespace thalweg {
namespace {

class Propagation {
public:
    explicit Propagation(const Function& function) {
        for (const Container& result : function.results) declare(result);
        walk(function.body, [&](const Stmt& stmt) { scan(stmt); });
        while (!arrivals_.empty()) {
            const auto [name, value] = arrivals_.back();
            arrivals_.pop_back();
            receive(registers_.at(name), value);
        }
    }

    ExprMap values() const {
        ExprMap known;
        for (const auto& [name, held] : registers_) {
            if (held.value) known.emplace(load(name, held.value.type()), held.value);
        }
        return known;
    }

private:
    // Goes from no value to one, and from there to varying.
    struct Register {
        size_t position = 0;
        Expr value;
        bool varies = false;
        std::vector<Name> receivers;
    };

    void declare(const Container& container) {
        if (container.space == Space::Register) registers_[container.name].position = positions_.size();
    }

    void scan(const Stmt& stmt) {
        if (const auto* declared = stmt.as<Declare>()) declare(declared->container);
        if (const auto* loop = stmt.as<Loop>()) positions_.emplace(loop->index, positions_.size());
        if (const auto* let = stmt.as<Let>()) {
            positions_.emplace(let->variable, positions_.size());
            if (const Name source = copied_register(let->value)) copies_.emplace(let->variable, source);
        }
        for (const Name name : named_containers(stmt)) {
            if (registers_.contains(name)) arrivals_.emplace_back(name, Expr());
        }
        const auto* tasklet = stmt.as<Tasklet>();
        for (size_t i = 0; tasklet != nullptr && i < tasklet->targets.size(); i++) {
            const Name target = tasklet->targets[i]->name;
            if (!registers_.contains(target)) continue;
            const Expr value = tasklet->combiner ? Expr() : tasklet->values[i];
            if (const Name source = value ? copied_register(value) : Name()) {
                registers_.at(source).receivers.push_back(target);
            } else {
                arrivals_.emplace_back(target, value);
            }
        }
    }

    Name copied_register(Expr value) const {
        if (const auto found = copies_.find(value); found != copies_.end()) return found->second;
        return value.is(ExprKind::Load) && !value->mask && registers_.contains(value->name) ? value->name
                                                                                            : Name();
    }

    // A null value stands for any.
    void receive(Register& held, Expr value) {
        if (held.varies || (value && held.value == value)) return;
        // What is bound after the register may change during its life.
        const auto is_later = [&](Expr part) {
            const auto found = positions_.find(part);
            return found != positions_.end() && found->second >= held.position;
        };
        held.varies = !value || held.value || value->loads || contains(value, is_later);
        held.value = held.varies ? Expr() : value;
        for (const Name receiver : held.receivers) arrivals_.emplace_back(receiver, held.value);
    }

    std::unordered_map<Name, Register> registers_;
    std::unordered_map<Expr, size_t> positions_;  // of the variables that the body binds
    std::unordered_map<Expr, Name> copies_;       // variables read straight from a register
    std::vector<std::pair<Name, Expr>> arrivals_;
};

}  // namespace

Function propagate_registers(const Function& function, PassContext& /*context*/) {
    const ExprMap known = Propagation(function).values();
    if (known.empty()) return function;
    Function result = function;
    result.body = rewrite(function.body, [&](const Stmt& stmt) {
        return Block{map_reads(stmt, [&](Expr expr) { return substitute(expr, known); })};
    });
    return result;
}

}  // namespace thalweg
