// Kernels reach only the heap. A register that one writes becomes a cell, an array with no axes, and a stack
// array that one uses moves to the heap too:
//
//     for t in 0..n {                      declare total: f64[]
//         declare total: f64        =>     for t in 0..n {
//         kernel { total = ... }               kernel { total = ... }
//     }                                    }
//
// Small arrays that kernels use are declared before the loops around them, so a step allocates nothing.

#include <algorithm>

#include "analysis/aliases.h"
#include "targets/gpu/kernel.h"
#include "targets/gpu/placement/memories.h"
#include "targets/gpu/placement/statements.h"
#include "targets/gpu/placement/steps.h"

namespace thalweg::gpu {
namespace {

class Cells {
public:
    Cells(Function& function, Memories& memories)
        : function_(function), memories_(memories), aliases_(function), names_(function) {
        memories.enter(function.name);
    }

    void run() {
        function_.body = rewrite_host(function_.body, [&](const Stmt& stmt) { return on_heap(stmt); });
        function_.body = lift_declarations(function_.body);
        for (ArrayParameter& array : function_.arrays) {
            if (is_on_device(array.container.name)) array.container.space = Space::Heap;
        }
        for (const Container& result : function_.results) {
            if (is_cell(result.name)) return_from_cell(result);
        }
    }

private:
    bool is_on_device(Name name) { return memories_.device_access(memories_.family(name)) != 0; }
    bool is_cell(Name name) { return memories_.is_register(name) && is_on_device(name); }

    bool must_move(const Container& container) {
        return (container.space == Space::Register || container.space == Space::Stack) &&
               is_on_device(container.name);
    }

    Block on_heap(const Stmt& stmt) {
        if (is_kernel(stmt)) return without_cell_updates(stmt);
        if (stmt.as<Call>() != nullptr) return receive_in_registers(stmt);
        if (bound_container(stmt) == nullptr || !must_move(*bound_container(stmt))) return {stmt};
        Container container = *bound_container(stmt);
        container.space = Space::Heap;
        const auto* view = stmt.as<View>();
        return {view != nullptr ? stmt.with(View{container, view->root, view->offset})
                                : stmt.with(Declare{container})};
    }

    // An update of a register was plain, but one of memory would be atomic.
    Block without_cell_updates(const Stmt& kernel) {
        return rewrite({kernel}, [&](const Stmt& stmt) {
            const auto* tasklet = stmt.as<Tasklet>();
            if (tasklet == nullptr || !tasklet->combiner || !is_cell(tasklet->targets[0]->name))
                return Block{stmt};
            return Block{stmt.with(without_update(*tasklet))};
        });
    }

    Block receive_in_registers(const Stmt& stmt) {
        Builder b(names_, stmt->location);
        Call call = *stmt.as<Call>();
        Tasklet copies;
        for (Name& result : call.results) {
            if (!is_cell(result)) continue;
            copies.targets.push_back((*memories_.container(result))());
            copies.values.push_back(b.declare_register(copies.targets.back().type(), result.text()));
            result = copies.values.back()->name;
        }
        if (copies.targets.empty()) return {stmt};
        b.append({stmt.with(call)});
        b.emit(copies);
        return b.finish();
    }

    void return_from_cell(const Container& result) {
        Builder b(names_, function_.location);
        const Container cell = b.declare(result.type.scalar, {}, {}, result.name.text());
        b.append(rename(function_.body, {{result.name, cell.name}}));
        b.store(result(), cell());
        function_.body = b.finish();
    }

    bool may_lift(const Container& container) {
        const auto is_constant = [](Expr size) { return size.is(ExprKind::Constant); };
        return container.space == Space::Heap && is_small(container) &&
               std::ranges::all_of(container.shape, is_constant) && is_on_device(container.name) &&
               !aliases_.is_held(container.name);
    }

    Block lift_from(const Stmt& loop) {
        Block lifted;
        std::unordered_set<Name> names;
        const Block rest = rewrite_host({loop}, [&](const Stmt& stmt) {
            if (const auto* release = stmt.as<Release>();
                release != nullptr && names.contains(release->container))
                return Block{};
            if (stmt.as<Declare>() == nullptr || !may_lift(stmt.as<Declare>()->container)) return Block{stmt};
            names.insert(stmt.as<Declare>()->container.name);
            lifted.push_back(stmt);
            return Block{};
        });
        lifted.push_back(rest[0]);
        return lifted;
    }

    Block lift_declarations(const Block& block) {
        Block result;
        for (const Stmt& stmt : block) {
            if (is_kernel(stmt) || !memories_.launches(stmt)) {
                result.push_back(stmt);
            } else if (is_loop(stmt)) {
                std::ranges::move(lift_from(stmt), std::back_inserter(result));
            } else {
                result.push_back(
                    map_blocks(stmt, [&](const Block& inner) { return lift_declarations(inner); }));
            }
        }
        return result;
    }

    Function& function_;
    Memories& memories_;
    Aliases aliases_;
    NameSource names_;
};

}  // namespace

Program make_cells(Program program) {
    Memories memories(program);
    for (Function& function : program.functions) Cells(function, memories).run();
    return program;
}

}  // namespace thalweg::gpu
