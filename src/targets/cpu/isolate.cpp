// Gives a function of its own to each loop over tiles that fill the vector registers:
//
//     for v { declare 24 vectors; for k { ... } }    =>    thread once { for v { ... } }
//
// The printer outlines the body of a threaded loop, and calls it directly when there is one iteration. Left
// in a long function, the innermost loop spills, since GCC keeps values from around it in the few spare
// registers.
#include <algorithm>

#include "targets/cpu/passes.h"
#include "targets/maps.h"

namespace thalweg::cpu {

Block isolate_tiles(Lowering& lowering, const Block& body) {
    const auto declares_vector = [](const Stmt& stmt) {
        return stmt.as<Declare>() != nullptr && bound_container(stmt)->type.lanes > 1;
    };
    const auto is_loop = [](const Stmt& stmt) { return stmt.as<Loop>() != nullptr; };
    return rewrite(body, [&](const Stmt& stmt) {
        const auto* loop = stmt.as<Loop>();
        if (loop == nullptr || loop->is_map() || std::ranges::none_of(loop->body, is_loop) ||
            2 * std::ranges::count_if(loop->body, declares_vector) <= lowering.machine.vector_registers)
            return Block{stmt};
        const Effects effects = effects_of(stmt);
        const auto sets_variable = [&](const Memlet& memlet) {
            return memlet.writes() &&
                   lowering.around.aliases.container(memlet.container).space <= Space::Slot;
        };
        if (effects.may_leave() || std::ranges::any_of(effects.memlets, sets_variable)) return Block{stmt};
        Builder b(lowering.names, stmt->location);
        b.loop(0, 1, [&](Expr /*once*/) { b.append({stmt}); }, Level::Thread);
        return b.finish();
    });
}

}  // namespace thalweg::cpu
