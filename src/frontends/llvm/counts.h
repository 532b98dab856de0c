// The lengths of loops, where they are known when the loops start.
#pragma once

#include "frontends/llvm/context.h"

namespace thalweg::c {

struct Count {
    Expr begin;
    Expr end;
    bool ends_at_latch = false;  // so that the latch's own test is needless
};

std::optional<Count> count_of(Context& context, const llvm::Loop& loop);

// The loops that stand for a counted one. There are several if it takes its index apart:
//
//     for (p = 0; p < w * h; p++) f(p % w, p / w);    =>    for y in 0..h { for x in 0..w { f(x, y) } }
struct Counters {
    std::vector<Domain::Counter> nest;  // the outermost first
    Expr done;                          // how many iterations are over
    std::vector<llvm::Instruction*> divisions;
};

Counters counters_for(Context& context, const llvm::Loop& loop, const Count& count);

}  // namespace thalweg::c
