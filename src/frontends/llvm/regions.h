// The parts of a function that can be replaced as a whole.
#pragma once

#include <llvm/ADT/SetVector.h>

#include <optional>
#include <vector>

#include "ir/name.h"

namespace llvm {
class BasicBlock;
class DILocation;
class DominatorTree;
class Loop;
class LoopInfo;
}  // namespace llvm

namespace thalweg::c {

// Some loops of one depth and the code between them. Control comes in at the terminator of `entry`, which
// is part of the region, and goes out to `exit` or to a dead end.
struct Region {
    llvm::BasicBlock* entry = nullptr;
    llvm::BasicBlock* exit = nullptr;
    llvm::SetVector<llvm::BasicBlock*> blocks;
    std::vector<llvm::Loop*> loops;
};

constexpr int longest_chain_of_blocks = 6;

// Whether control soon comes to an abort or a throw, whichever way it goes.
bool is_dead_end(const llvm::BasicBlock* block, int steps = longest_chain_of_blocks);
// The blocks to which control goes on from the loop, leaving out dead ends.
llvm::SmallSetVector<llvm::BasicBlock*, 2> ways_on(const llvm::Loop& loop);
// Throws UserError if the loop has more than one way on, unless `may_end_early` and they soon meet.
Region region_of(llvm::Loop& loop, const llvm::LoopInfo& loops, bool may_end_early);
// The region of both, if nothing but straight code and branches lies between them.
std::optional<Region> join(const Region& first, const Region& second, const llvm::DominatorTree& dominators,
                           const llvm::LoopInfo& loops);

// The user's line. For inlined code, it is that of the call, as seen from the function that `viewpoint` is
// in.
Location location_of(const llvm::DILocation* place, const llvm::DILocation* viewpoint = nullptr);
Location location_of(const llvm::Loop& loop);

}  // namespace thalweg::c
