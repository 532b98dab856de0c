// Reads an element from memory where a register only carries a copy of it.
//
//     r = a[i]                                    r = a[i]
//     for k { let v = r + b[k]            =>      for k { let v = a[i] + b[k]
//             a[i] = v; r = v }                           a[i] = v; r = v }
//
// The register then goes as dead code. C compilers make such copies of sums, and of the neighbours of a
// stencil, and each would look like a chain through the loop. Lowering puts back the ones that pay.
// A store that was moved out of a loop behind a test moves back in, so that the test can go too.
#include <algorithm>

#include "analysis/bounds.h"
#include "analysis/dependences.h"
#include "analysis/nests.h"
#include "ir/builder.h"
#include "passes/passes.h"

namespace thalweg {
namespace {

constexpr size_t most_copies = 128;
constexpr int longest_shift = 8;
// Statements to look at, since each loop's body is gone through a few times.
constexpr int most_visits = 200'000;

// A variable, constant or register that has the value of an element.
struct Copy {
    Expr holder;
    Expr element;
    bool is_carried = false;  // whether it came around a loop or out of a branch

    bool operator==(const Copy&) const = default;
};

struct Known {
    std::vector<Copy> copies;
    ExprMap registers;  // the variable or constant that each holds

    void add(const Copy& copy) {
        if (copies.size() == most_copies) copies.erase(copies.begin());
        copies.push_back(copy);
    }
    void share(Expr from, Expr to) {
        for (const Copy& copy : std::vector(copies)) {
            if (copy.holder == from) add({to, copy.element});
        }
    }
};

class Reloader {
public:
    explicit Reloader(const Function& function)
        : around_(function), facts_(around_.facts), names_(function) {}

    Block block(Block input, Known& known, bool is_arm = false) {
        const Facts::Scope scope(facts_);
        const bool is_outermost = around_.loops == nullptr;
        for (size_t position = 0; position < input.size(); position++) {
            if (is_arm && input[position].as<Loop>() != nullptr) return_store(input, position, known);
            if (is_outermost && input[position].as<Loop>() != nullptr)
                reload_after_first(input, position, known);
            input[position] = statement(input[position], known);
            facts_.learn(input[position]);
        }
        return input;
    }

private:
    bool is_register(Expr value) const {
        return value.is(ExprKind::Load) && around_.aliases.container(value->name).space == Space::Register;
    }

    bool reads_memory(Expr value) const {
        return contains(value, [&](Expr part) { return part.is(ExprKind::Load) && !is_register(part); });
    }

    bool is_element(Expr value) const {
        return value.is(ExprKind::Load) && !is_register(value) && !value->mask && value.type().lanes == 1 &&
               std::ranges::none_of(value->operands, [](Expr subscript) { return subscript->loads; });
    }

    bool are_same(Expr a, Expr b) const {
        return a->name == b->name && std::ranges::equal(a->operands, b->operands,
                                                        [&](Expr x, Expr y) { return facts_.equal(x, y); });
    }

    bool holds(const Known& known, Expr holder, Expr element) const {
        return std::ranges::any_of(known.copies, [&](const Copy& copy) {
            return copy.holder == holder && are_same(copy.element, element);
        });
    }

    bool may_meet(Expr a, Expr b) const {
        if (a->name != b->name) return around_.aliases.may_overlap(a->name, b->name);
        return std::ranges::equal(a->operands, b->operands,
                                  [&](Expr x, Expr y) { return !facts_.proves(ne(x, y)); });
    }

    // Whether the effects may write the element, or with `or_read` touch it at all.
    bool reaches(const Stmt& stmt, const Effects& effects, Expr element, bool or_read) {
        const Stmt use = or_read ? stmt.with(Tasklet{{element}, {element}})
                                 : stmt.with(Let{variable(Name("copy"), element.type()), element});
        return why_not_commute(effects_of(use), effects, around_).has_value();
    }

    void forget_disturbed(const Stmt& stmt, Known& known) {
        if (known.copies.empty() && known.registers.empty()) return;
        const Effects effects = effects_of(stmt);
        std::erase_if(known.registers, [&](const auto& entry) { return effects.writes(entry.first->name); });
        std::erase_if(known.copies, [&](const Copy& copy) {
            return (is_register(copy.holder) && effects.writes(copy.holder->name)) ||
                   (around_.disturbs(effects, copy.element->name) &&
                    reaches(stmt, effects, copy.element, false));
        });
    }

    Stmt statement(const Stmt& stmt, Known& known) {
        if (++visits_ > most_visits) {
            known = {};
            return stmt;
        }
        if (const auto* let = stmt.as<Let>()) return stmt.with(read(*let, known));
        const auto* tasklet = stmt.as<Tasklet>();
        if (tasklet != nullptr && !tasklet->combiner && tasklet->targets.size() == 1 &&
            (is_element(tasklet->targets[0]) || is_register(tasklet->targets[0])) &&
            !tasklet->targets[0]->mask) {
            write(canonical_load(tasklet->targets[0]), tasklet->values[0], known);
            return stmt;
        }
        if (stmt.as<Branch>() != nullptr) return branch(stmt, known);
        const auto* counted = stmt.as<Loop>();
        if (counted != nullptr && !counted->is_map()) return loop(stmt, known);
        forget_disturbed(stmt, known);
        return around_.descend(stmt, [&](const Block& inner) {
            Known nothing;
            return block(inner, nothing);
        });
    }

    Let read(const Let& let, Known& known) const {
        if (is_element(let.value)) known.add({let.variable, canonical_load(let.value)});
        if (!is_register(let.value)) return let;
        const auto carried = std::ranges::find_if(
            known.copies, [&](const Copy& copy) { return copy.holder == let.value && copy.is_carried; });
        const Expr value = carried != known.copies.end() ? carried->element : let.value;
        known.share(let.value, let.variable);
        known.registers.try_emplace(let.value, let.variable);
        return {let.variable, value};
    }

    void write(Expr target, Expr value, Known& known) const {
        const bool is_plain = value.is(ExprKind::Variable) || value.is(ExprKind::Constant);
        if (is_register(target)) {
            if (target == value) return;
            std::erase_if(known.copies, [&](const Copy& copy) { return copy.holder == target; });
            known.registers.erase(target);
            known.share(value, target);
            if (is_plain) known.registers[target] = value;
            return;
        }
        std::erase_if(known.copies, [&](const Copy& copy) { return may_meet(copy.element, target); });
        if (!is_plain) return;
        known.add({value, target});
        Exprs holders;
        for (const auto& [holder, held] : known.registers) {
            if (held == value) holders.push_back(holder);
        }
        std::ranges::sort(holders, [](Expr a, Expr b) { return a->name < b->name; });
        for (const Expr holder : holders) known.add({holder, target});
    }

    // The copies in registers that mean something outside the statement.
    std::vector<Copy> lasting(const Known& known, const Effects& effects, Expr index = {}) const {
        std::vector<Copy> kept;
        const auto is_inner = [&](Expr part) {
            return part != index && part->name && effects.bound.contains(part->name);
        };
        for (const Copy& copy : known.copies) {
            if (is_register(copy.holder) && effects.writes(copy.holder->name) &&
                !contains(copy.element, is_inner))
                kept.push_back({copy.holder, copy.element, true});
        }
        return kept;
    }

    // An arm may know the element by other subscripts, as a[0] for a[i] where i == 0.
    Stmt branch(const Stmt& stmt, Known& known) {
        const Branch& choice = *stmt.as<Branch>();
        std::vector<Known> ends;
        const Stmt changed = around_.descend(stmt, [&](const Block& arm) {
            Known inside = known;
            const Block result = block(arm, inside, true);
            ends.push_back(std::move(inside));
            return result;
        });
        const Effects effects = effects_of(stmt);
        forget_disturbed(stmt, known);
        for (size_t arm = 0; arm < 2 && choice.disjoint.empty(); arm++) {
            const Expr other = arm == 0 ? ~choice.condition : choice.condition;
            const bool is_taken = facts_.proves(~other);
            const Facts::Scope scope(facts_);
            if (!is_taken) facts_.assume(other);
            for (const Copy& copy : lasting(ends[arm], effects)) {
                if (is_taken || holds(ends[1 - arm], copy.holder, copy.element)) known.add(copy);
            }
        }
        return changed;
    }

    // Goes through an iteration that is not the last, taking the copies to hold at its start. Returns those
    // that hold at its end, as the next iteration would name them.
    std::vector<Copy> iterate(const Stmt& stmt, const Effects& effects, const std::vector<Copy>& assumed) {
        const Loop& loop = *stmt.as<Loop>();
        Known inside{assumed};
        around_.descend(stmt, [&](const Block& body) {
            facts_.assume(lt(loop.index + loop.step, loop.end));
            return block(body, inside);
        });
        std::vector<Copy> next = lasting(inside, effects, loop.index);
        for (Copy& copy : next)
            copy.element = canonical_load(substitute(copy.element, {{loop.index, loop.index - loop.step}}));
        return next;
    }

    // Where a register holds the previous row's element in all iterations but the first, they read it again:
    //     for i { v = r; ...; r = start[i + 1] }    =>    first = r; for i { v = i == 0 ? first : start[i];
    //     ... }
    void reload_after_first(Block& input, size_t& position, const Known& known) {
        const Stmt stmt = input[position];
        Loop loop = *stmt.as<Loop>();
        if (loop.is_map() || !has_loop(loop.body)) return;
        Builder before(names_, stmt->location);
        Builder inside(names_, stmt->location);
        const Effects effects = effects_of(stmt);
        std::unordered_set<Expr> done;
        for (const Copy& copy : iterate(stmt, effects, {})) {
            if (!contains(copy.element, loop.index) || around_.disturbs(effects, copy.element->name) ||
                holds(known, copy.holder, substitute(copy.element, {{loop.index, loop.begin}})) ||
                !done.insert(copy.holder).second)
                continue;
            const Expr is_later = lt(loop.begin, loop.index);
            const Expr again =
                load(copy.element->name, copy.element.type(), copy.element->operands, is_later);
            inside.store(copy.holder, select(is_later, again, before.let(copy.holder, "first")));
        }
        if (done.empty()) return;
        inside.append(loop.body);
        loop.body = inside.finish();
        input[position] = stmt.with(loop);
        const Block firsts = before.finish();
        input.insert(input.begin() + static_cast<ptrdiff_t>(position), firsts.begin(), firsts.end());
        position += firsts.size();
    }

    Stmt loop(const Stmt& stmt, Known& known) {
        const Loop& loop = *stmt.as<Loop>();
        const Effects effects = effects_of(stmt);
        const auto holds_at_first = [&](const Copy& copy) {
            return holds(known, copy.holder, substitute(copy.element, {{loop.index, loop.begin}}));
        };
        // A register that is handed another's value is found only once that one is.
        std::vector<Copy> assumed;
        for (int round = 0; !known.copies.empty(); round++) {
            std::vector<Copy> found = iterate(stmt, effects, assumed);
            const auto is_in = [](const std::vector<Copy>& all, const Copy& copy) {
                return std::ranges::find(all, copy) != all.end();
            };
            std::erase_if(found, [&](const Copy& copy) {
                return !holds_at_first(copy) || (round >= longest_shift && !is_in(assumed, copy));
            });
            const auto within = [&](const std::vector<Copy>& some, const std::vector<Copy>& all) {
                return std::ranges::all_of(some, [&](const Copy& copy) { return is_in(all, copy); });
            };
            if (within(found, assumed) && within(assumed, found)) break;
            assumed = std::move(found);
        }
        Known inside{assumed};
        const Stmt changed = around_.descend(stmt, [&](const Block& body) { return block(body, inside); });
        forget_disturbed(stmt, known);
        for (const Copy& copy : assumed) {
            const bool lasts =
                !contains(copy.element, loop.index) && holds(inside, copy.holder, copy.element);
            if (lasts && !leaves(loop.body, stmt->label)) known.add(copy);
        }
        return changed;
    }

    // for { ... r = v }; let x = r; a[i] = x    =>    for { ... r = v; a[i] = v }; let x = r
    void return_store(Block& input, size_t position, const Known& known) {
        const Stmt stmt = input[position];
        Loop loop = *stmt.as<Loop>();
        const Effects effects = effects_of(stmt);
        if (loop.is_map() || effects.may_leave() || leaves(loop.body, stmt->label) ||
            !facts_.proves(lt(loop.begin, loop.end))) {
            return;
        }
        ExprMap sources;
        for (size_t later = position + 1; later < input.size(); later++) {
            const auto* let = input[later].as<Let>();
            if (let != nullptr && is_register(let->value)) sources[let->variable] = let->value;
            if (let != nullptr && (is_register(let->value) || !let->value->loads)) continue;
            const auto* store = input[later].as<Tasklet>();
            if (store == nullptr || store->combiner || store->targets.size() != 1) return;
            const Expr element = store->targets[0];
            if (is_register(element) && !effects.writes(element->name) && !reads_memory(store->values[0]))
                continue;
            const auto source = sources.find(store->values[0]);
            if (source == sources.end() || !is_element(element)) return;
            const auto copy = std::ranges::find_if(known.copies, [&](const Copy& each) {
                return each.holder == source->second && each.element == canonical_load(element);
            });
            const auto last = std::ranges::find_if(
                loop.body.rbegin(), loop.body.rend(),
                [&](const Stmt& each) { return effects_of(each).writes(source->second->name); });
            const auto* update = last != loop.body.rend() ? last->as<Tasklet>() : nullptr;
            if (copy == known.copies.end() || update == nullptr || update->combiner ||
                update->targets.size() != 1 || update->values[0]->loads ||
                reaches(stmt, effects_of(input[position]), element, true)) {
                return;
            }
            loop.body.push_back(input[later].with(Tasklet{{copy->element}, update->values}));
            input[position] = stmt.with(loop);
            input.erase(input.begin() + static_cast<ptrdiff_t>(later--));
        }
    }

    Surroundings around_;
    Facts& facts_;
    NameSource names_;
    int visits_ = 0;
};

}  // namespace

Function reload_registers(const Function& function, PassContext& /*context*/) {
    const auto declares_register = [](const Stmt& stmt) {
        return stmt.as<Declare>() != nullptr && bound_container(stmt)->space == Space::Register;
    };
    if (!has_statement(function.body, declares_register)) return function;
    Function result = function;
    Known nothing;
    result.body = Reloader(function).block(function.body, nothing);
    return result;
}

}  // namespace thalweg
