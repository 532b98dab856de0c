// How long a map will take, as an expression to evaluate just before it runs.
#pragma once

#include "analysis/aliases.h"
#include "targets/machine.h"

namespace thalweg::cpu {

struct Work {
    Expr amount;
    bool uneven = false;  // whether iterations differ, by their index or by their data
};

// The unit of Work::amount is a fraction of a cycle, since a vector shares one among its lanes.
int64_t work_per_cycle(const Machine& machine);
Work estimate_work(const Stmt& map, const Machine& machine, const Aliases& aliases);

}  // namespace thalweg::cpu
