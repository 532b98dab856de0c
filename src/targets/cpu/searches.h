// The lowering passes for loops that keep a running best.
#pragma once

#include "targets/cpu/passes.h"

namespace thalweg::cpu {

Block hold_leaders(Lowering& lowering, const Block& body);
Block find_winners(Lowering& lowering, const Block& body);

}  // namespace thalweg::cpu
