#pragma once

#include "ir/expr.h"

namespace thalweg::gpu {

// A device has its own versions of these functions, so under `exactmath` they stay on the host.
inline bool is_elementary(Expr part) {
    return part.is(ExprKind::Apply) && info(part->op).elementary;
}

}  // namespace thalweg::gpu
