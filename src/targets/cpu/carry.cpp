// Keeps in a register the element that one iteration of a loop stores and the next one loads, which
// takes the trip through memory out of a recurrence:
//
//     for j in 1..n { a[j] = a[j] + a[j - 1] }    =>    last = a[0] if 1 < n
//                                                       for j in 1..n { a[j] = a[j] + last; last = a[j] }
//
// It leaves alone a loop that may end early, or that writes the same memory anywhere else.
#include <algorithm>

#include "analysis/linear.h"
#include "targets/cpu/passes.h"
#include "targets/maps.h"

namespace thalweg::cpu {
namespace {

bool is_certain(const Memlet& memlet) {
    return memlet.element && !memlet.element->mask && memlet.element.type().lanes == 1 && !memlet.enclosure;
}

// Whether each iteration writes an element of its own there, and nothing else in that memory.
bool is_sole_write(const Memlet& write, const Loop& loop, const Effects& effects, const Aliases& aliases) {
    if (!write.writes() || !is_certain(write)) return false;
    const Exprs& subscripts = write.element->operands;
    const auto advances = [&](Expr subscript) {
        const Expr step = slope(subscript, loop.index);
        return step && as_integer(step).value_or(0) != 0;
    };
    const auto agrees = [&](const Memlet& other) {
        return !other.writes() || other.element == write.element ||
               !aliases.may_overlap(write.container, other.container);
    };
    return std::ranges::all_of(subscripts,
                               [&](Expr subscript) { return is_invariant(subscript, effects); }) &&
           std::ranges::any_of(subscripts, advances) && std::ranges::all_of(effects.memlets, agrees);
}

}  // namespace

Block carry_elements(Lowering& lowering, const Block& body) {
    return lowering.rewrite(body, [&](const Stmt& stmt) {
        const auto* loop = stmt.as<Loop>();
        if (loop == nullptr || loop->is_map() || has_loop(loop->body)) return Block{stmt};
        const Effects effects = effects_of(loop->body);
        bool straight = !effects.may_leave();
        walk(loop->body, [&](const Stmt& part) { straight = straight && part.as<Exit>() == nullptr; });
        if (!straight) return Block{stmt};
        Builder b(lowering.names, stmt->location);
        const auto at = [&](Expr element, Expr index) {
            return canonical_load(substitute(element, {{loop->index, index}}));
        };
        ExprMap carried;
        Tasklet keep;
        for (const Memlet& write : effects.memlets) {
            if (!is_sole_write(write, *loop, effects, lowering.around.aliases)) continue;
            const Expr previous = at(write.element, loop->index - loop->step);
            const auto reads_it = [&](const Memlet& read) {
                return read.element == previous && is_certain(read);
            };
            if (carried.contains(previous) || std::ranges::none_of(effects.memlets, reads_it)) continue;
            const Expr last = carried[previous] = b.declare_register(previous.type(), "last");
            b.store(last, load(previous->name, previous.type(), at(previous, loop->begin)->operands,
                               lt(loop->begin, loop->end)));
            keep.targets.push_back(last);
            keep.values.push_back(write.element);
        }
        if (carried.empty()) return Block{stmt};
        // In one form, the C compiler sees that the element kept is the one just stored.
        const auto replace = [&](Expr part) {
            if (!part.is(ExprKind::Load)) return part;
            const auto found = carried.find(canonical_load(part));
            return found != carried.end() ? found->second : canonical_load(part);
        };
        Loop changed = *loop;
        changed.body = b.collect([&] {
            b.append(rewrite(loop->body, [&](const Stmt& part) {
                return Block{map_exprs(part, [&](Expr expr) { return transform(expr, replace); })};
            }));
            b.emit(keep);
        });
        b.append({stmt.with(std::move(changed))});
        return b.finish();
    });
}

}  // namespace thalweg::cpu
