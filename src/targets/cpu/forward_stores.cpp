// Uses the value that an iteration of an innermost map has just stored, instead of loading it again:
//
//     map i { a[i] = a[i] * 2.0               map i { let v = a[i] * 2.0
//             a[i] = a[i] + b[i] }      =>            a[i] = v + b[i] }
//
// Fusing updates in place leaves such pairs. The C compiler cannot see through vector or masked stores, and
// a load of what a masked store wrote waits until that reaches the cache. Stores under a condition stay.
#include <algorithm>

#include "targets/cpu/passes.h"
#include "targets/maps.h"

namespace thalweg::cpu {
namespace {

// The element, if the statement is a plain store whose place depends on no memory.
Expr stored_element(const Stmt& stmt) {
    const auto* tasklet = stmt.as<Tasklet>();
    if (tasklet == nullptr || tasklet->targets.size() != 1 || tasklet->combiner) return {};
    const Expr element = tasklet->targets[0];
    const bool is_plain = !element->operands.empty() && !element->mask && element.type().lanes == 1;
    return is_plain && loads_of(element).size() == 1 ? element : Expr();
}

// Gives the statements after `position` the value stored there. Returns whether the store is still needed.
bool forward(Block& body, size_t position, Expr value, const Aliases& aliases) {
    const Expr element = stored_element(body[position]);
    bool is_observed = false;
    for (size_t later = position + 1; later < body.size(); later++) {
        const auto touches = [&](bool by_writing) {
            return std::ranges::any_of(effects_of(body[later]).memlets, [&](const Memlet& memlet) {
                const bool counts = by_writing ? memlet.writes() : memlet.access != Access::Write;
                return counts && aliases.may_overlap(memlet.container, element->name);
            });
        };
        const bool changes = touches(true);
        // A tasklet reads before it writes.
        if (changes && body[later].as<Tasklet>() == nullptr) return true;
        body[later] = rewrite({body[later]}, [&](const Stmt& stmt) {
            return Block{map_reads(stmt, [&](Expr expr) { return substitute(expr, {{element, value}}); })};
        })[0];
        is_observed = is_observed || touches(false) || effects_of(body[later]).may_leave();
        if (changes) return is_observed || stored_element(body[later]) != element;
    }
    return true;
}

}  // namespace

Block forward_stores(Lowering& lowering, const Block& body) {
    constexpr size_t most_statements = 64;
    return lowering.rewrite(body, [&](const Stmt& stmt) {
        const auto* map = stmt.as<Loop>();
        if (map == nullptr || !map->is_map() || map->body.size() < 2 || has_loop(map->body) ||
            count_statements(map->body) > most_statements)
            return Block{stmt};
        Loop loop = *map;
        Block result;
        for (size_t position = 0; position < loop.body.size(); position++) {
            const Stmt store = loop.body[position];
            const Expr element = stored_element(store);
            const Block before = loop.body;
            const Expr value = element ? variable(lowering.names.fresh("stored"), element.type()) : Expr();
            const bool is_needed = !element || forward(loop.body, position, value, lowering.around.aliases);
            if (loop.body == before) {
                result.push_back(store);
                continue;
            }
            result.push_back(store.with(Let{value, store.as<Tasklet>()->values[0]}));
            if (is_needed) result.push_back(store.with(Tasklet{{element}, {value}}));
        }
        loop.body = result;
        return Block{stmt.with(loop)};
    });
}

}  // namespace thalweg::cpu
