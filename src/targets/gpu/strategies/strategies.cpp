#include "targets/gpu/strategies/strategies.h"

#include "targets/cpu/strategies/algebra.h"
#include "targets/cpu/strategies/recurrences.h"

namespace thalweg::gpu {

std::vector<schedule::Strategy> strategies(const Machine& machine, const Plan& plan) {
    // Some of the CPU's strategies only remove false dependences and special cases, which helps any target.
    const auto shared = [&](cpu::Strategy* strategy) -> schedule::Strategy {
        return [strategy, machine](schedule::Draft& draft) { strategy(draft, machine); };
    };
    [[maybe_unused]] const auto own = [&](Strategy* strategy) -> schedule::Strategy {
        return [strategy, plan](schedule::Draft& draft) { strategy(draft, plan); };
    };
    return {
        shared(cpu::peel_first_rows),
        shared(cpu::privatise_parameters),
    };
}

}  // namespace thalweg::gpu
