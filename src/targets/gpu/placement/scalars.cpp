// The runtime moves whole buffers, so the host must not touch single elements of arrays that live on the
// device, nor wait for a value that only kernels use. Such statements become kernels of one thread:
//
//     let x = a[k, k]                   declare x: f64
//     kernel { ... x ... }       =>     kernel { x = a[k, k] }
//                                       kernel { let x2 = x; ... x2 ... }
//
// A statement whose result the host wants stays there, and kernels fetch and store its elements. Loop nests
// without a launch, and library nodes, are left alone: they run on the host's copies.

#include <algorithm>

#include "analysis/nests.h"
#include "runtime/abi.h"
#include "runtime/device/offload.h"
#include "targets/gpu/exact_math.h"
#include "targets/gpu/kernel.h"
#include "targets/gpu/placement/memories.h"
#include "targets/gpu/placement/statements.h"
#include "targets/gpu/placement/steps.h"

namespace thalweg::gpu {
namespace {

using Families = std::unordered_set<Family>;

// The variables and containers to which the statement gives values, at any depth, and which outlive it.
std::vector<Name> products_of(const Stmt& stmt) {
    if (const auto* let = stmt.as<Let>()) return {let->variable->name};
    std::vector<Name> names;
    for (const Memlet& memlet : effects_of(stmt).memlets) {
        if (memlet.writes()) names.push_back(memlet.container);
    }
    return names;
}

class Mover {
public:
    // `access` has what launches do to each family beyond what `memories` knows, and grows.
    Mover(const Function& function, const Plan& plan, Memories& memories, std::map<Family, int>& access)
        : function_(function),
          plan_(plan),
          memories_(memories),
          access_(access),
          names_(function),
          b_(names_) {
        memories.enter(function.name);
    }

    Block run() {
        for (const Container& result : function_.results) want(result.name, 0);
        do {
            wants_more_ = false;
            find_wanted(function_.body, 0);
        } while (wants_more_);
        return place(function_.body);
    }

private:
    // Whether one thread could run it.
    bool is_movable(const Stmt& stmt) const {
        const auto is_foreign = [](const Stmt& inner) {
            if (const auto* declare = inner.as<Declare>()) return declare->container.space != Space::Register;
            if (const auto* branch = inner.as<Branch>()) return !branch->disjoint.empty();
            return !inner.as<Tasklet>() && !inner.as<Let>() && !inner.as<Sequence>() && !inner.as<Exit>();
        };
        const auto needs_host = [&](Expr part) {
            return part.type().lanes > 1 || (function_.exactmath && is_elementary(part));
        };
        if (stmt.as<Declare>() != nullptr || has_statement({stmt}, is_foreign)) return false;
        return !has_expr({stmt}, needs_host) && effects_of(stmt).exits.empty();
    }

    bool is_host_nest(const Stmt& stmt) const {
        return (is_loop(stmt) || stmt.as<Library>() || stmt.as<Call>()) && !memories_.launches(stmt);
    }

    void want(Name name, int depth) {
        const auto [found, is_new] = wanted_.try_emplace(memories_.family(name), depth);
        wants_more_ = wants_more_ || is_new || found->second < depth;
        found->second = std::max(found->second, depth);
    }

    // Whether the host reads it as often as a statement inside this many loops runs.
    bool is_wanted(Name name, int depth) {
        const auto found = wanted_.find(memories_.family(name));
        return found != wanted_.end() && found->second >= depth;
    }

    void find_wanted(const Block& block, int depth) {
        const auto want_here = [&](Name name) { want(name, depth); };
        const auto is_wanted_here = [&](Name name) { return is_wanted(name, depth); };
        for (size_t i = block.size(); i-- > 0;) {
            const Stmt& stmt = block[i];
            if (is_host_nest(stmt)) {
                for_each_mention_within(stmt, want_here);
                continue;
            }
            if (is_movable(stmt) && std::ranges::none_of(products_of(stmt), is_wanted_here)) continue;
            const int inner_depth = is_loop(stmt) && !is_kernel(stmt) ? depth + 1 : depth;
            map_reads(stmt, [&](Expr expr) {
                visit(expr, [&](Expr part) {
                    if (part->name) want(part->name, stmt.as<While>() != nullptr ? inner_depth : depth);
                });
                return expr;
            });
            if (!is_kernel(stmt))
                for_each_block(stmt, [&](const Block& inner) { find_wanted(inner, inner_depth); });
        }
    }

    int device_access(Name name) {
        const Family family = memories_.family(name);
        const auto found = access_.find(family);
        if (at_home_.contains(family)) return 0;
        return memories_.device_access(family) | (found != access_.end() ? found->second : 0);
    }

    bool is_large(Name name) { return memories_.is_large(memories_.family(name)); }

    bool is_device_value(Expr part) {
        return part.is(ExprKind::Load) && (device_access(part->name) & THALWEG_WRITES) != 0;
    }

    bool depends_on_device(Expr expr) {
        return contains(expr, [&](Expr part) { return moved_.contains(part) || is_device_value(part); });
    }

    bool may_write_on_device(Name name) {
        if (device_access(name) != 0) return true;
        // Once is not worth the journey of a whole array.
        return !at_home_.contains(memories_.family(name)) && !is_wanted(name, depth_) &&
               (depth_ > 0 || !is_large(name));
    }

    bool should_move(const Stmt& stmt) {
        bool depends = false;
        map_reads(stmt, [&](Expr expr) {
            depends = depends || depends_on_device(expr);
            return expr;
        });
        if (const auto* sequence = stmt.as<Sequence>();
            sequence != nullptr && leaves(sequence->body, stmt->label))
            depends =
                has_expr({stmt}, [&](Expr part) { return moved_.contains(part) || is_device_value(part); });
        if (!depends || !is_movable(stmt)) return false;
        const bool is_simple = stmt.as<Tasklet>() != nullptr || stmt.as<Let>() != nullptr;
        const auto stays = [&](Expr part) {
            return part.is(ExprKind::Load) && at_home_.contains(memories_.family(part->name)) &&
                   (!is_simple || depends_on_device(part));
        };
        return !has_expr({stmt}, stays) &&
               std::ranges::all_of(products_of(stmt), [&](Name name) { return may_write_on_device(name); });
    }

    void launch(const Block& statements) {
        const Block plain = rewrite(statements, [](const Stmt& stmt) {
            return Block{stmt.as<Tasklet>() != nullptr ? stmt.with(without_update(*stmt.as<Tasklet>()))
                                                       : stmt};
        });
        const Block kernel = b_.collect([&] {
            emit_kernel(b_, plan_, 1, 1,
                        [&](Team& team) { team.each([&](Expr /*thread*/) { b_.append(plain); }); });
        });
        for (const Use& use : memories_.uses(kernel[0])) {
            if (memories_.container(use.container) != nullptr)
                access_[memories_.family(use.container)] |= use.access;
        }
        b_.append(kernel);
    }

    // Reads on the host the elements that no launch writes, so that they reach the kernel by value.
    Expr for_device(Expr expr) {
        return transform(expr, [&](Expr part) {
            if (const auto found = moved_.find(part); found != moved_.end()) return found->second;
            if (!part.is(ExprKind::Load) || memories_.is_register(part->name) ||
                device_access(part->name) != 0)
                return part;
            const auto is_on_device = [&](Expr inner) {
                return cells_.contains(inner) || is_device_value(inner);
            };
            return contains(part, is_on_device) ? part : b_.let(part, "element");
        });
    }

    void move(const Stmt& stmt) {
        const auto operand = [&](Expr expr) { return for_device(expr); };
        if (const auto* let = stmt.as<Let>()) {
            const Expr value = for_device(let->value);
            const Expr cell = b_.declare_register(value.type(), let->variable->name.text());
            launch({stmt.with(Tasklet{{cell}, {value}})});
            moved_[let->variable] = cell;
            cells_.insert(cell);
        } else {
            launch(stmt.as<Tasklet>() != nullptr ? Block{map_reads(stmt, operand)}
                                                 : substitute({stmt}, moved_));
        }
    }

    // Has kernels fetch the elements of large arrays that launches write.
    Expr for_host(Expr expr) {
        return transform(expr, [&](Expr part) {
            if (const auto found = moved_.find(part); found != moved_.end()) return found->second;
            if (!is_device_value(part) || !is_large(part->name) || part.type().lanes > 1) return part;
            const Expr element = map_operands(part, [&](Expr operand) { return b_.let(operand); });
            const Expr cell = b_.declare_register(part.type(), part->name.text());
            launch(b_.collect([&] { b_.store(cell, element); }));
            return cell;
        });
    }

    // The host computes the values, and kernels store those that belong on the device.
    void keep_tasklet(const Stmt& stmt) {
        const auto is_on_device = [&](Expr target) {
            return device_access(target->name) != 0 && target.type().lanes == 1;
        };
        const Tasklet& original = *stmt.as<Tasklet>();
        if (std::ranges::none_of(original.targets, is_on_device))
            return b_.append({map_reads(stmt, [&](Expr expr) { return for_host(expr); })});
        const Stmt named =
            map_reads(stmt.with(without_update(original)), [&](Expr expr) { return b_.let(for_host(expr)); });
        const Tasklet& tasklet = *named.as<Tasklet>();
        for (size_t i = 0; i < tasklet.targets.size(); i++) {
            const Block store{stmt.with(Tasklet{{tasklet.targets[i]}, {tasklet.values[i]}})};
            is_on_device(tasklet.targets[i]) ? launch(store) : b_.append(store);
        }
    }

    // A fetch for the condition has to be inside the loop.
    void keep_while(const Stmt& stmt, const While& loop) {
        Expr condition;
        const Block fetches = b_.collect([&] { condition = for_host(loop.condition); });
        const Block body = place(loop.body);
        b_.append({fetches.empty() ? stmt.with(While{condition, body})
                                   : with_test_inside(stmt, fetches, condition, body, names_)});
    }

    // Bounds in a kernel have no loads, so it starts by naming what the cells hold.
    void keep_kernel(const Stmt& stmt) {
        Loop kernel = *stmt.as<Loop>();
        ExprMap copies;
        Block body = b_.collect([&] {
            has_expr(kernel.body, [&](Expr part) {
                if (moved_.contains(part) && !copies.contains(part))
                    copies[part] = b_.let(moved_.at(part), part->name.text());
                return false;
            });
        });
        if (copies.empty()) return b_.append({stmt});
        std::ranges::move(substitute(kernel.body, copies), std::back_inserter(body));
        kernel.body = std::move(body);
        b_.append({stmt.with(std::move(kernel))});
    }

    // What host nests and launches in the block use, apart from the statements that are being placed.
    void add_bulk_uses(const Block& block, Families& host, Families& device) {
        for (const Stmt& stmt : block) {
            if (!is_host_nest(stmt) && !is_launch(stmt) && stmt.as<Call>() == nullptr) {
                for_each_block(stmt, [&](const Block& inner) { add_bulk_uses(inner, host, device); });
                continue;
            }
            for (const auto& [family, usage] : memories_.usages({stmt})) {
                if (usage.device != 0) device.insert(family);
                if (is_host_nest(stmt)) host.insert(family);
            }
        }
    }

    // An array that only host nests use in this loop stays on the host throughout it.
    void keep_loop(const Stmt& stmt) {
        const Families outside = at_home_;
        Families device;
        for_each_block(stmt, [&](const Block& body) { add_bulk_uses(body, at_home_, device); });
        std::erase_if(at_home_, [&](Family family) { return device.contains(family); });
        depth_++;
        if (const auto* loop = stmt.as<While>()) {
            keep_while(stmt, *loop);
        } else {
            b_.append({map_blocks(stmt, [&](const Block& body) { return place(body); })});
        }
        depth_--;
        at_home_ = outside;
    }

    void place(const Stmt& stmt) {
        b_.location = stmt->location;
        if (is_kernel(stmt)) return keep_kernel(stmt);
        if (is_loop(stmt)) return is_host_nest(stmt) ? b_.append({stmt}) : keep_loop(stmt);
        const auto* tasklet = stmt.as<Tasklet>();
        const Stmt plain = tasklet != nullptr ? stmt.with(without_update(*tasklet)) : stmt;
        if (should_move(plain)) return move(plain);
        if (tasklet != nullptr) return keep_tasklet(stmt);
        const Stmt fetched = map_exprs(stmt, [&](Expr expr) { return for_host(expr); });
        b_.append({map_blocks(fetched, [&](const Block& inner) { return place(inner); })});
    }

    Block place(const Block& block) {
        return b_.collect([&] {
            for (const Stmt& stmt : block) place(stmt);
        });
    }

    const Function& function_;
    const Plan& plan_;
    Memories& memories_;
    std::map<Family, int>& access_;
    NameSource names_;
    Builder b_;

    std::unordered_map<Family, int> wanted_;  // with the most loops around a statement that wants it
    bool wants_more_ = false;
    ExprMap moved_;  // variables, and the registers that kernels set in their stead
    std::unordered_set<Expr> cells_;
    Families at_home_;
    int depth_ = 0;
};

}  // namespace

// A new kernel may put on the device what an earlier statement uses, so this goes on until none does.
Program move_scalar_statements(Program program, const Plan& plan) {
    Memories memories(program);
    std::map<Family, int> access;
    while (true) {
        const std::map<Family, int> known = access;
        Program moved = program;
        for (Function& function : moved.functions) {
            if (memories.launches(function.name))
                function.body = Mover(function, plan, memories, access).run();
        }
        if (access == known) return moved;
    }
}

}  // namespace thalweg::gpu
