#include "targets/plugin.h"

#include <algorithm>

#include "ir/error.h"
#include "schedule/draft.h"

namespace thalweg {
namespace {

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

Program apply_strategies(const Program& program, const Target& target, const Machine& machine,
                         std::vector<schedule::Strategy> own, PassContext& context) {
    std::vector<schedule::Strategy> all;
    for (const TargetStrategy& strategy : target.strategies)
        all.emplace_back([&](schedule::Draft& draft) { strategy(draft, machine); });
    std::ranges::move(own, std::back_inserter(all));
    return schedule::apply_strategies(program, all, context);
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
                if (target.scheduler) return target.scheduler(program, target, machine, context);
                return target.strategies.empty() ? program
                                                 : apply_strategies(program, target, machine, {}, context);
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
