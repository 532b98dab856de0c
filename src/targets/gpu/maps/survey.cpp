#include "targets/gpu/maps/survey.h"

#include <algorithm>

#include "analysis/dependences.h"
#include "analysis/linear.h"
#include "targets/gpu/kernel.h"
#include "targets/maps.h"

namespace thalweg::gpu {
namespace {

// A bound from ranges alone is often far too large, so only a small one is used.
constexpr int64_t highest_plain_bound = 4096;

Expr innermost_index(const Surroundings& around) {
    return around.loops ? around.loops->index : Expr();
}

Exprs targets_of(const Memlet& update, const Effects& effects) {
    Exprs targets;
    for (const Memlet& memlet : effects.memlets) {
        if (memlet.ordinal != update.ordinal || memlet.access != Access::Update) continue;
        if (!memlet.element) return {};
        targets.push_back(memlet.element);
    }
    return targets;
}

bool is_shared(const Memlet& update, const Effects& effects, Expr index, Surroundings& around) {
    Memlet write = update;
    write.access = Access::Write;
    return std::ranges::any_of(effects.memlets, [&](const Memlet& other) {
        return is_reduction(other) && conflict({write, effects.locals}, {other, effects.locals}, around,
                                               {{index, index}}) != Conflict::None;
    });
}

bool can_wait(const Stmt& update, const Effects& effects, Surroundings& around) {
    return std::ranges::all_of(effects.memlets, [&](const Memlet& mine) {
        if (mine.stmt != update || mine.access != Access::Update) return true;
        return std::ranges::all_of(effects.memlets, [&](const Memlet& other) {
            return (other.stmt == update && other.access == Access::Update) ||
                   conflict({mine, effects.locals}, {other, effects.locals}, around) == Conflict::None;
        });
    });
}

}  // namespace

const SharedUpdate* LoopSurvey::find(const Stmt& update) const {
    const auto found = std::ranges::find(shared, update, &SharedUpdate::update);
    return found == shared.end() ? nullptr : &*found;
}

std::vector<Reduction> LoopSurvey::fixed() const {
    std::vector<Reduction> all;
    for (const SharedUpdate& update : shared) {
        if (update.is_fixed) all.push_back({update.update, update.targets});
    }
    return all;
}

Survey::Survey(const Block& body, Surroundings& around) : aliases(around.aliases) {
    add(body, around);
}

void Survey::add(const Block& block, Surroundings& around) {
    around.scan(block, [&](const Stmt& stmt) {
        if (is_kernel(stmt)) return Block{stmt};
        if (stmt.as<Loop>() != nullptr) add_loop(stmt, around);
        if (stmt == block.back() && stmt.as<Loop>() != nullptr && around.is_in_map()) add_lets(block, around);
        if (const auto* declare = stmt.as<Declare>()) {
            std::vector<Extent>& shape = shapes_[declare->container.name];
            for (const Expr extent : declare->container.shape) {
                const Expr opened = around.facts.open(extent);
                shape.push_back({is_modest(opened, around.facts) ? opened : Expr(),
                                 around.facts.range(extent).high, innermost_index(around)});
            }
        }
        around.descend(stmt, [&](const Block& inner) {
            add(inner, around);
            return inner;
        });
        return Block{stmt};
    });
}

void Survey::add_loop(const Stmt& stmt, Surroundings& around) {
    const Loop& loop = *stmt.as<Loop>();
    LoopSurvey& found = loops_[loop.index];
    found.range = {around.facts.open(loop.begin), around.facts.open(loop.end)};
    found.is_modest = is_modest(found.range.begin, around.facts) && is_modest(found.range.end, around.facts);
    found.outer = innermost_index(around);
    if (!loop.is_map()) return;
    const Effects effects = effects_of(stmt);
    const auto stays = [&](Expr target) {
        return std::ranges::all_of(target->operands, [&](Expr part) { return is_invariant(part, effects); });
    };
    for (const Memlet& memlet : effects.memlets) {
        if (!is_reduction(memlet) || found.find(memlet.stmt) != nullptr ||
            !is_shared(memlet, effects, loop.index, around))
            continue;
        SharedUpdate update{{memlet.stmt, targets_of(memlet, effects)}};
        update.can_wait = !update.targets.empty() && can_wait(memlet.stmt, effects, around);
        update.is_fixed = update.can_wait && std::ranges::all_of(update.targets, stays);
        found.shared.push_back(std::move(update));
    }
}

void Survey::add_lets(const Block& block, Surroundings& around) {
    std::optional<Effects> last;
    for (const Stmt& stmt : block) {
        const auto* let = stmt.as<Let>();
        if (let == nullptr || !let->value->loads) continue;
        if (!last) last = effects_of(block.back());
        if (why_not_commute(effects_of(stmt), *last, around)) unrepeatable_.insert(let->variable);
    }
}

Expr Survey::bound(Expr value, Expr innermost, const Effects& effects) const {
    for (Expr index = innermost; value && index && effects.locals.contains(index); index = of(index).outer) {
        if (!contains(value, index)) continue;
        value = of(index).is_modest ? greatest(value, index, of(index).range) : Expr();
    }
    return value && is_invariant(value, effects) ? max(value, 0) : Expr();
}

Expr Survey::most_iterations(Expr index, const Effects& effects) const {
    const LoopSurvey& loop = of(index);
    const Expr length = Linear::of(loop.range.end - loop.range.begin).expr();
    return loop.is_modest ? bound(length, loop.outer, effects) : Expr();
}

Expr Survey::most_elements(const Container& declared, const Effects& effects) const {
    Expr elements = 1;
    for (size_t axis = 0; axis < declared.shape.size(); axis++) {
        const Extent& extent = shapes_.at(declared.name)[axis];
        Expr most = is_invariant(declared.shape[axis], effects) ? max(declared.shape[axis], 0)
                                                                : bound(extent.opened, extent.loop, effects);
        if (extent.highest <= highest_plain_bound) {
            const Expr highest = std::max<int64_t>(extent.highest, 0);
            most = most ? min(most, highest) : highest;
        }
        if (!most) return {};
        elements = elements * most;
    }
    return elements;
}

}  // namespace thalweg::gpu
