#include "gpu/lowered.h"

#include "gpu/devices.h"
#include "ir/text.h"
#include "targets/plugin.h"

namespace thalweg::harness {

std::string interpret_lowered(const Program& program, const std::vector<Scalars>& sizes, const Trials& trials,
                              bool optimise) {
    const Target& target = find_target(device_options({.tiny = true}).target);
    PassContext context{.verify = true};
    const Program scheduled =
        optimise
            ? run_passes(program, optimisation_pipeline({scheduling_pass(target, host_machine())}), context)
            : program;
    const Program lowered = run_passes(scheduled, target.lowering(target, host_machine()), context);
    Trials own = trials;
    for (const Scalars& scalars : sizes) {
        own.scalars = scalars;
        own.first_seed++;
        EXPECT_TRUE(agree(program, lowered, own)) << to_text(program) << context.schedule;
    }
    std::string remarks;
    for (const Remark& remark : context.remarks) remarks += remark.message + "\n";
    return remarks;
}

}  // namespace thalweg::harness
