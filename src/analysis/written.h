// Which of a function's array parameters it may write to.
#pragma once

#include <functional>

#include "ir/program.h"

namespace thalweg {

// One answer for each parameter. `callee_writes` gives it for a position among a call's containers.
std::vector<bool> written_arrays(const Function& function,
                                 const std::function<bool(const Call&, size_t)>& callee_writes);

}  // namespace thalweg
