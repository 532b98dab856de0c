// Hands the runtime a fill of a whole new array with zeros:
//
//     declare t[n, m]; map i { map j { t[i, j] = 0.0 } }    =>    declare t[n, m]; library clear(t)
//
// The runtime leaves alone the pages that the system has yet to supply, which come zeroed. So they are not
// written twice, and those that the program never touches take no memory. Fills inside loops, which reuse
// their pages, and those that are known to be small stay maps.
#include <algorithm>

#include "targets/cpu/passes.h"
#include "targets/maps.h"

namespace thalweg::cpu {

Block clear_arrays(Lowering& lowering, const Block& body) {
    const Aliases& aliases = lowering.around.aliases;
    const Facts& facts = lowering.around.facts;
    return lowering.rewrite(body, [&](const Stmt& stmt) {
        if (lowering.around.loops || plain_map(stmt) == nullptr) return Block{stmt};
        const auto nest = Elementwise::of(stmt);
        if (!nest || nest->value != integer(nest->value.type(), 0)) return Block{stmt};
        const Container& array = aliases.container(nest->target->name);
        const bool is_declared = array.space == Space::Heap && aliases.base(array.name) == array.name &&
                                 !aliases.is_through_slot(array.name) &&
                                 !aliases.may_be_parameter(array.name);
        if (!is_declared || !nest->covers(nest->target, array, facts) ||
            facts.range(product(array.shape)).high < lowering.machine.cache_bytes[1])
            return Block{stmt};
        return Block{stmt.with(Library{Name("clear"), {}, {array.name}})};
    });
}

}  // namespace thalweg::cpu
