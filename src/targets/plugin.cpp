#include "targets/plugin.h"

#include <fmt/format.h>

#include <map>
#include <mutex>

#include "ir/error.h"
#include "schedule/schedule.h"
#include "targets/cpu/cpu.h"
#include "targets/gpu/gpu.h"

namespace thalweg {
namespace {

struct Registry {
    std::mutex mutex;
    std::map<std::string, Target> targets;

    Registry() {
        for (Target& target : cpu::targets()) add(std::move(target));
        for (Target& target : gpu::targets()) add(std::move(target));
    }

    void add(Target target) {
        const std::string name = target.name;
        const std::scoped_lock lock(mutex);
        if (!targets.try_emplace(name, std::move(target)).second) {
            throw UserError("a target named '" + name + "' is registered already");
        }
    }
};

Registry& registry() {
    static Registry instance;
    return instance;
}

// An expansion may hold further nodes.
Block expand(const Block& block, const codegen::Dispatchers& kept,
             std::unordered_map<Name, Container>& containers, NameSource& names) {
    return rewrite(block, [&](const Stmt& stmt) {
        if (const Container* bound = bound_container(stmt)) containers.emplace(bound->name, *bound);
        const auto* node = stmt.as<Library>();
        if (node == nullptr || kept.contains(node->node)) return Block{stmt};
        const LibraryNode* definition = find_library_node(node->node);
        if (definition == nullptr)
            throw UserError("unknown library node " + node->node.text(), stmt->location);
        Builder b(names, stmt->location);
        LibraryOperands operands;
        for (const Name name : node->containers) operands.containers.push_back(containers.at(name));
        for (const Expr argument : node->arguments) operands.arguments.push_back(b.let(argument));
        definition->expand(b, operands);
        return Block{stmt.with(Sequence{expand(b.finish(), kept, containers, names)})};
    });
}

}  // namespace

void register_target(Target target) {
    registry().add(std::move(target));
}

const Target& find_target(const std::string& name) {
    {
        const std::scoped_lock lock(registry().mutex);
        if (const auto found = registry().targets.find(name); found != registry().targets.end())
            return found->second;
    }
    throw UserError(
        fmt::format("unknown target '{}'; the targets are {}", name, fmt::join(registered_targets(), ", ")));
}

std::vector<std::string> registered_targets() {
    const std::scoped_lock lock(registry().mutex);
    std::vector<std::string> names;
    for (const auto& entry : registry().targets) names.push_back(entry.first);
    return names;
}

Pass scheduling_pass(const Target& target, const Machine& machine, const std::string& text, Name file) {
    if (!text.empty()) {
        return {"schedule",
                [steps = schedule::parse(text, file)](const Program& program, PassContext& context) {
                    context.schedule = schedule::to_text(steps);
                    return schedule::replay(program, steps);
                }};
    }
    return {"schedule", [target, machine](const Program& program, PassContext& context) {
                return target.scheduler ? target.scheduler(program, target, machine, context) : program;
            }};
}

Pass expand_library_nodes(const Target& target) {
    return {"expand-library-nodes", [kept = target.dispatchers](Program program, PassContext& /*context*/) {
                for (Function& function : program.functions) {
                    NameSource names(function);
                    auto containers = containers_of(function);
                    function.body = expand(function.body, kept, containers, names);
                }
                return program;
            }};
}

}  // namespace thalweg
