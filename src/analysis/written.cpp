#include "analysis/written.h"

#include <unordered_set>

#include "analysis/aliases.h"
#include "ir/rewrite.h"
#include "library/library.h"

namespace thalweg {

std::vector<bool> written_arrays(const Function& function,
                                 const std::function<bool(const Call&, size_t)>& callee_writes) {
    Function apart = function;
    for (size_t i = 0; i < apart.arrays.size(); i++) apart.arrays[i].alias_group = static_cast<int>(i);
    const Aliases aliases(apart);
    std::unordered_set<Name> written;
    const auto note = [&](Name container) {
        for (const Name origin : aliases.origins(container)) written.insert(origin);
    };
    walk(function.body, [&](const Stmt& stmt) {
        const auto* node = stmt.as<Library>();
        for (size_t i = 0; node != nullptr && i < node->containers.size(); i++) {
            if (find_library_node(node->node)->writes(i)) note(node->containers[i]);
        }
        const auto* call = stmt.as<Call>();
        for (size_t i = 0; call != nullptr && i < call->containers.size(); i++) {
            if (callee_writes(*call, i)) note(call->containers[i]);
        }
        const auto* tasklet = stmt.as<Tasklet>();
        for (const Expr target : tasklet != nullptr ? tasklet->targets : Exprs{}) note(target->name);
    });
    std::vector<bool> result;
    for (const ArrayParameter& array : function.arrays)
        result.push_back(written.contains(array.container.name));
    return result;
}

}  // namespace thalweg
