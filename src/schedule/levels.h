// The primitives that place a map on a GPU. Other targets run it as a plain map.
#pragma once

#include "schedule/primitives.h"

namespace thalweg::schedule {

Edit bind_grid, bind_block, bind_warp;

}  // namespace thalweg::schedule
