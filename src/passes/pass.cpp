#include "passes/pass.h"

#include "ir/error.h"
#include "reference/verifier.h"

namespace thalweg {

Program run_passes(Program program, const std::vector<Pass>& passes, PassContext& context) {
    for (const Pass& pass : passes) {
        program = pass.run(program, context);
        if (!context.verify) continue;
        try {
            verify(program);
        } catch (const UserError& error) {
            throw InternalError("the pass '" + pass.name + "' broke the program: " + error.what());
        }
    }
    return program;
}

}  // namespace thalweg
