#include "targets/cpu/alignment.h"

#include <algorithm>

#include "targets/maps.h"

namespace thalweg::cpu {

Expr busiest_element(const Loop& map, const Effects& effects, const Lowering& lowering) {
    if (lowering.machine.vector_bytes < lowering.machine.cache_line_bytes) return {};
    const Aliases& aliases = lowering.around.aliases;
    std::unordered_map<Name, std::unordered_set<Expr>> reads;
    std::unordered_map<Expr, int> weights;  // by array and last subscript
    bool is_stencil = false;
    Expr busiest;
    int most = 0;
    for (const Memlet& memlet : effects.memlets) {
        const Expr element = memlet.element;
        if (!element || element->operands.empty() || effects.bound.contains(memlet.container) ||
            stride_along(element, aliases.container(memlet.container), map.index) != Expr(1)) {
            continue;
        }
        const Expr first = substitute(element, {{map.index, map.begin}});
        const auto is_fixed = [&](Expr subscript) { return is_invariant(subscript, effects); };
        if (element->mask || !std::ranges::all_of(first->operands, is_fixed)) continue;
        std::unordered_set<Expr>& known = reads[aliases.base(memlet.container)];
        if (!memlet.writes() && !known.insert(element).second) continue;
        is_stencil = is_stencil || known.size() > 1;
        int& weight = weights[load(memlet.container, element.type(), {element->operands.back()})];
        weight += memlet.writes() ? 2 : 1;
        if (weight > most) most = weight, busiest = element;
    }
    // Fewer are not worth the extra vector at the start.
    constexpr int fewest = 3;
    return is_stencil && most >= fewest ? busiest : Expr();
}

Expr outgrow_cache_together(const Effects& effects, const Lowering& lowering) {
    const Aliases& aliases = lowering.around.aliases;
    std::unordered_set<Name> seen;
    Expr bytes = 0;
    for (const Memlet& memlet : effects.memlets) {
        const Name base = aliases.base(memlet.container);
        if (!aliases.may_be_parameter(base) || aliases.is_through_slot(base) || !seen.insert(base).second)
            continue;
        const Container& array = aliases.container(base);
        bytes = bytes + (product(array.shape) * size_of(array.type.scalar));
    }
    return lt(lowering.machine.cache_bytes[2] * 3 / 2, bytes);
}

}  // namespace thalweg::cpu
