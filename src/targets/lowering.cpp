#include "targets/lowering.h"

namespace thalweg {

Block Lowering::rewrite(const Block& block, const std::function<Block(const Stmt&)>& change) {
    return around.scan(block, [&](const Stmt& stmt) {
        return change(around.descend(stmt, [&](const Block& inner) { return rewrite(inner, change); }));
    });
}

Pass on_functions(std::string name, const Machine& machine,
                  std::function<Block(Lowering&, const Block&)> change) {
    return {std::move(name), [machine, change = std::move(change)](Program program, PassContext& context) {
                for (Function& function : program.functions) {
                    const Machine usable = machine_for(function, machine);
                    Lowering lowering{usable, context, NameSource(function), Surroundings(function)};
                    function.body = change(lowering, function.body);
                }
                return program;
            }};
}

}  // namespace thalweg
