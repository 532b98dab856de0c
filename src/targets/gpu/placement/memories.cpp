#include "targets/gpu/placement/memories.h"

#include <algorithm>

#include "analysis/effects.h"
#include "analysis/nests.h"
#include "library/library.h"
#include "runtime/abi.h"
#include "runtime/device/offload.h"
#include "targets/gpu/kernel.h"
#include "targets/gpu/placement/statements.h"

namespace thalweg::gpu {
namespace {

int access_of(bool writes) {
    return writes ? THALWEG_READS | THALWEG_WRITES : THALWEG_READS;
}

void add_use(std::vector<Use>& uses, const Use& use) {
    const auto found = std::ranges::find(uses, use.container, &Use::container);
    if (found == uses.end()) return uses.push_back(use);
    found->access |= use.access;
}

// The containers whose elements the statement itself touches, and whether it writes them.
void for_each_access(const Stmt& stmt, const std::function<void(Name, bool)>& visitor) {
    for_each_expr(stmt, [&](Expr expr) {
        for (const Expr element : loads_of(expr)) visitor(element->name, false);
    });
    if (const auto* tasklet = stmt.as<Tasklet>()) {
        for (const Expr target : tasklet->targets) visitor(target->name, true);
    }
    if (const auto* node = stmt.as<Library>(); node != nullptr && !is_node(stmt, "overwrites")) {
        for (size_t i = 0; i < node->containers.size(); i++)
            visitor(node->containers[i], find_library_node(node->node)->writes(i));
    }
}

bool has_gaps(const Container& array) {
    std::vector<int> columns_first(array.shape.size());
    for (size_t i = 0; i < columns_first.size(); i++)
        columns_first[i] = static_cast<int>(columns_first.size() - 1 - i);
    return array.strides != dense_strides(array.shape) &&
           array.strides != dense_strides(array.shape, columns_first);
}

}  // namespace

bool Usage::is_contested() const {
    return host != 0 && device != 0 && ((host | device) & THALWEG_WRITES) != 0;
}

Memories::Memories(const Program& program) : entry_(program.functions[0].name) {
    for (const Function& function : program.functions)
        functions_[function.name].containers = containers_of(function);
    for (const Function& function : program.functions) join_names(function, program);
    summarise(program);
}

void Memories::join_interleaved(const Program& program) {
    const std::vector<ArrayParameter>& arrays = program.functions[0].arrays;
    if (std::ranges::none_of(arrays, has_gaps, &ArrayParameter::container)) return;
    enter(entry_);
    for (const ArrayParameter& array : arrays)
        join(family(array.container.name), family(arrays[0].container.name));
    summarise(program);
}

void Memories::join_names(const Function& function, const Program& program) {
    enter(function.name);
    std::unordered_map<int, Name> groups;
    for (const ArrayParameter& array : function.arrays) {
        const Name name = array.container.name;
        join(family(name), family(groups.try_emplace(array.alias_group, name).first->second));
    }
    walk(function.body, [&](const Stmt& stmt) {
        if (const auto* view = stmt.as<View>()) {
            current_->roots[view->container.name] = view->root;
            join(family(view->container.name), family(view->root));
        }
        if (const auto* hold = stmt.as<Hold>()) join(family(hold->source), family(hold->slot));
        const auto* call = stmt.as<Call>();
        if (call == nullptr) return;
        const Function& callee = *std::ranges::find(program.functions, call->function, &Function::name);
        Scope& inner = functions_.at(callee.name);
        for (size_t i = 0; i < callee.arrays.size(); i++)
            join(family(call->containers[i]), family_in(inner, callee.arrays[i].container.name));
        for (size_t i = 0; i < callee.results.size(); i++) {
            if (callee.results[i].space == Space::Slot)
                join(family(call->results[i]), family_in(inner, callee.results[i].name));
        }
    });
}

void Memories::summarise(const Program& program) {
    for (const Function& function : program.functions) {
        enter(function.name);
        current_->usages.clear();
        for (const auto& [name, container] : current_->containers) {
            if (!is_small(container) && !root(name)) large_.insert(family(name));
        }
    }
    enter(entry_);
    for (const ArrayParameter& array : program.functions[0].arrays)
        exposed_.insert(family(array.container.name));
    for (const Container& result : program.functions[0].results) {
        if (result.space == Space::Slot) exposed_.insert(family(result.name));
    }
    for (bool grows = true; grows;) {
        grows = false;
        for (const Function& function : program.functions) {
            enter(function.name);
            Usages all = usages(function.body);
            const bool any =
                std::ranges::any_of(function.body, [&](const Stmt& stmt) { return launches(stmt); });
            grows = grows || all != current_->usages || any != current_->launches;
            current_->usages = std::move(all);
            current_->launches = any;
        }
        grows = grows && program.functions.size() > 1;
    }
}

Family Memories::family_in(Scope& scope, Name name) {
    const auto [found, is_new] = scope.members.try_emplace(name, parents_.size());
    if (is_new) parents_.push_back(found->second);
    Family family = found->second;
    while (parents_[family] != family) family = parents_[family] = parents_[parents_[family]];
    return family;
}

Family Memories::family(Name name) {
    return family_in(*current_, name);
}

const Container* Memories::container(Name name) const {
    const auto found = current_->containers.find(name);
    return found != current_->containers.end() ? &found->second : nullptr;
}

bool Memories::is_register(Name name) const {
    return container(name) == nullptr || container(name)->space == Space::Register;
}

Name Memories::root(Name name) const {
    const auto found = current_->roots.find(name);
    return found != current_->roots.end() ? found->second : Name();
}

std::vector<Use> Memories::kernel_uses(const Stmt& kernel) const {
    std::vector<Use> all;
    std::unordered_set<Name> inner;
    walk({kernel}, [&](const Stmt& stmt) {
        if (const Container* bound = bound_container(stmt)) inner.insert(bound->name);
        for_each_access(stmt, [&](Name name, bool writes) {
            while (inner.contains(name)) name = root(name);
            if (name && (writes || !is_register(name))) add_use(all, {name, Side::Device, access_of(writes)});
        });
    });
    return all;
}

std::vector<Use> Memories::uses(const Stmt& stmt) const {
    if (is_kernel(stmt)) return kernel_uses(stmt);
    std::vector<Use> all;
    for_each_access(stmt, [&](Name name, bool writes) {
        const bool on_device = is_launch(stmt) && name != stmt.as<Library>()->containers[0];
        add_use(all, {name, on_device ? Side::Device : Side::Host, access_of(writes)});
    });
    return all;
}

void Memories::add_usages(const Block& block, Usages& usages) {
    for (const Stmt& stmt : block) {
        for (const Use& use : uses(stmt)) {
            Usage& usage = usages[family(use.container)];
            (use.side == Side::Host ? usage.host : usage.device) |= use.access;
        }
        if (const auto* call = stmt.as<Call>()) {
            for (const auto& [member, usage] : functions_.at(call->function).usages) {
                usages[member].host |= usage.host;
                usages[member].device |= usage.device;
            }
        }
        if (!is_kernel(stmt)) for_each_block(stmt, [&](const Block& inner) { add_usages(inner, usages); });
    }
}

Usages Memories::usages(const Block& block) {
    Usages all;
    add_usages(block, all);
    return all;
}

bool Memories::launches(const Stmt& stmt) const {
    return has_statement({stmt}, [&](const Stmt& inner) {
        return is_launch(inner) || (inner.as<Call>() != nullptr && launches(inner.as<Call>()->function));
    });
}

int Memories::device_access(Family family) const {
    int access = 0;
    for (const auto& [name, scope] : functions_) {
        if (const auto found = scope.usages.find(family); found != scope.usages.end())
            access |= found->second.device;
    }
    return access;
}

}  // namespace thalweg::gpu
