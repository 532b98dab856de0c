#include "passes/pass.h"

namespace thalweg {

std::vector<Pass> optimisation_pipeline() {
    return {};
}

std::vector<Pass> optimisation_passes() {
    return {};
}

}  // namespace thalweg
