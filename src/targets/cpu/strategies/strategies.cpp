#include "targets/cpu/strategies/strategies.h"

namespace thalweg::cpu {

std::vector<schedule::Strategy> strategies(const Machine& machine) {
    const std::vector<Strategy*> in_order{
        // Contractions
        contractions,

        // Stencils
        cut_borders,
        tile_time_loops,
        slide_windows,

        // Recurrences

        // Passes over memory
        jam_rows,
    };
    std::vector<schedule::Strategy> bound;
    bound.reserve(in_order.size());
    for (Strategy* strategy : in_order)
        bound.emplace_back([strategy, machine](schedule::Draft& draft) { strategy(draft, machine); });
    return bound;
}

}  // namespace thalweg::cpu
