#include "passes/pass.h"

#include <set>
#include <tuple>

#include "ir/error.h"
#include "reference/verifier.h"
#include "runtime/interrupts.h"

namespace thalweg {

Program run_passes(Program program, const std::vector<Pass>& passes, PassContext& context) {
    for (const Pass& pass : passes) {
        runtime::checkpoint();
        program = pass.run(program, context);
        if (!context.verify) continue;
        try {
            verify(program);
        } catch (const UserError& error) {
            throw InternalError("the pass '" + pass.name + "' broke the program: " + error.what());
        }
    }
    // Passes run more than once, and loops are copied.
    std::set<std::tuple<Name, int, std::string>> seen;
    std::erase_if(context.remarks, [&](const Remark& remark) {
        return !seen.emplace(remark.location.file, remark.location.line, remark.message).second;
    });
    return program;
}

}  // namespace thalweg
