// Replaces the reads of a register that only ever holds one value.
//
//     size = n                            size = n
//     loop t {                            loop t {
//         let m = size            =>          let m = n
//         size = m                            size = m
//     }                                   }
//
// Arrays carried around a loop keep their extents and strides in such registers, and nothing can be
// proved about a register. simplify forwards values too, but not around a loop. A type tag holds one of a
// few constants, and a select that maps each of them to itself is the tag.

#include <algorithm>
#include <set>

#include "analysis/effects.h"
#include "ir/rewrite.h"
#include "passes/passes.h"

namespace thalweg {
namespace {

constexpr int max_tag_expression = 64;
constexpr size_t max_tag_values = 16;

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

// The constants that a tree of Selects may give, unless it has other leaves.
bool collect_leaves(Expr value, std::set<int64_t>& leaves) {
    if (value->size > max_tag_expression) return false;
    if (value.is(Op::Select))
        return collect_leaves(value.operand(1), leaves) && collect_leaves(value.operand(2), leaves);
    const auto leaf = as_integer(value);
    if (leaf) leaves.insert(*leaf);
    return leaf.has_value();
}

Block copy_tags(const Block& body) {
    std::unordered_map<Name, std::set<int64_t>> tags;
    std::unordered_set<Name> others;
    std::unordered_map<Expr, Name> copies;
    walk(body, [&](const Stmt& stmt) {
        const auto* declare = stmt.as<Declare>();
        if (declare != nullptr && declare->container.space == Space::Register)
            tags.try_emplace(declare->container.name);
        const auto* let = stmt.as<Let>();
        if (let != nullptr && let->value.is(ExprKind::Load) && !let->value->mask)
            copies.emplace(let->variable, let->value->name);
        for (const Name name : named_containers(stmt)) others.insert(name);
        const auto* tasklet = stmt.as<Tasklet>();
        for (size_t i = 0; tasklet != nullptr && i < tasklet->targets.size(); i++) {
            const auto tag = tags.find(tasklet->targets[i]->name);
            if (tag != tags.end() && (tasklet->combiner || !collect_leaves(tasklet->values[i], tag->second)))
                others.insert(tag->first);
        }
    });
    const auto as_tag = [&](Expr value) {
        if (!value.is(Op::Select) || value.type() != Scalar::I64 || value->size > max_tag_expression ||
            !value.operand(0).is(Op::Eq))
            return value;
        const Expr read = value.operand(0).operand(0);
        const auto copy = copies.find(read);
        if (copy == copies.end() || read.type() != Scalar::I64 || !tags.contains(copy->second) ||
            others.contains(copy->second))
            return value;
        const std::set<int64_t>& held = tags.at(copy->second);
        const auto is_kept = [&](int64_t each) { return substitute(value, {{read, each}}) == Expr(each); };
        return held.size() <= max_tag_values && std::ranges::all_of(held, is_kept) ? read : value;
    };
    return rewrite(
        body, [&](const Stmt& stmt) { return Block{stmt.as<Tasklet>() ? map_reads(stmt, as_tag) : stmt}; });
}

}  // namespace

Function propagate_registers(const Function& function, PassContext& /*context*/) {
    const ExprMap known = Propagation(function).values();
    Function result = function;
    result.body = copy_tags(function.body);
    if (known.empty()) return result;
    result.body = rewrite(result.body, [&](const Stmt& stmt) {
        return Block{map_reads(stmt, [&](Expr expr) { return substitute(expr, known); })};
    });
    return result;
}

}  // namespace thalweg
