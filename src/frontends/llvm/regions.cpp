#include "frontends/llvm/regions.h"

#include <llvm/Analysis/LoopInfo.h>
#include <llvm/IR/DebugInfoMetadata.h>
#include <llvm/IR/Dominators.h>

#include "ir/error.h"

namespace thalweg::c {
namespace {

// Adds the blocks from the entry to the exit. Returns whether they make a region.
bool fill(Region& region, const llvm::LoopInfo& loops) {
    constexpr size_t most_blocks_between = 64;
    const llvm::Loop* const parent = region.loops[0]->getParentLoop();
    std::vector<llvm::BasicBlock*> open(llvm::succ_begin(region.entry), llvm::succ_end(region.entry));
    for (size_t between = 0; !open.empty();) {
        llvm::BasicBlock* const block = open.back();
        open.pop_back();
        if (block == region.exit || region.blocks.contains(block)) continue;
        const llvm::Loop* const loop = loops.getLoopFor(block);
        if (loop != parent) {
            if (!llvm::is_contained(region.loops, loop)) return false;
            region.blocks.insert_range(loop->blocks());
            llvm::append_range(open, ways_on(*loop));
            continue;
        }
        if (loops.isLoopHeader(block) || !llvm::isa<llvm::BranchInst>(block->getTerminator()) ||
            between++ == most_blocks_between) {
            return false;
        }
        region.blocks.insert(block);
        open.insert(open.end(), llvm::succ_begin(block), llvm::succ_end(block));
    }
    const auto is_inside = [&](llvm::BasicBlock* block) {
        return block == region.entry || region.blocks.contains(block);
    };
    return llvm::all_of(region.loops, [&](llvm::Loop* loop) { return is_inside(loop->getHeader()); }) &&
           llvm::all_of(region.blocks,
                        [&](auto* block) { return llvm::all_of(predecessors(block), is_inside); });
}

// The same, after moving the exit on to where all ways meet.
bool fill_to_meeting(Region& region, const llvm::LoopInfo& loops) {
    for (int i = 0; i < longest_chain_of_blocks && region.exit != nullptr && !loops.isLoopHeader(region.exit);
         i++) {
        region.blocks.clear();
        if (fill(region, loops)) return true;
        region.exit = region.exit->getSingleSuccessor();
    }
    return false;
}

int inlining_depth(const llvm::DILocation* place) {
    int depth = 0;
    for (; place != nullptr; place = place->getInlinedAt()) depth++;
    return depth;
}

}  // namespace

bool is_dead_end(const llvm::BasicBlock* block, int steps) {
    const llvm::Instruction* const last = block->getTerminator();
    if (llvm::isa<llvm::UnreachableInst>(last)) return true;
    if (steps == 0) return false;
    if (const auto* invoke = llvm::dyn_cast<llvm::InvokeInst>(last))
        return is_dead_end(invoke->getNormalDest(), steps - 1);
    return llvm::isa<llvm::BranchInst>(last) &&
           llvm::all_of(successors(block), [&](const auto* next) { return is_dead_end(next, steps - 1); });
}

llvm::SmallSetVector<llvm::BasicBlock*, 2> ways_on(const llvm::Loop& loop) {
    llvm::SmallVector<llvm::Loop::Edge> exits;
    loop.getExitEdges(exits);
    llvm::SmallSetVector<llvm::BasicBlock*, 2> ways;
    for (const auto& [from, to] : exits) {
        if (!to->isEHPad() && (from == loop.getLoopLatch() || !is_dead_end(to))) ways.insert(to);
    }
    return ways;
}

Region region_of(llvm::Loop& loop, const llvm::LoopInfo& loops, bool may_end_early) {
    if (!loop.isLoopSimplifyForm())
        throw UserError("it is entered or left by a computed jump", location_of(loop));
    const auto ways = ways_on(loop);
    if (ways.empty()) throw UserError("it never ends normally", location_of(loop));
    Region region{loop.getLoopPreheader(), ways[0], {loop.block_begin(), loop.block_end()}, {&loop}};
    if (ways.size() == 1) return region;
    for (llvm::BasicBlock* way : ways) {
        region.exit = way;
        if (may_end_early && fill_to_meeting(region, loops)) return region;
    }
    throw UserError("it may end early", location_of(loop));
}

std::optional<Region> join(const Region& first, const Region& second, const llvm::DominatorTree& dominators,
                           const llvm::LoopInfo& loops) {
    Region both{
        dominators.findNearestCommonDominator(first.entry, second.entry), second.exit, {}, first.loops};
    both.loops.insert(both.loops.end(), second.loops.begin(), second.loops.end());
    if (loops.getLoopFor(both.entry) != first.loops[0]->getParentLoop() ||
        !llvm::isa<llvm::BranchInst>(both.entry->getTerminator())) {
        return std::nullopt;
    }
    // The ways around the loops, for when they are empty, meet a little further on.
    return fill_to_meeting(both, loops) ? std::optional(both) : std::nullopt;
}

Location location_of(const llvm::DILocation* place, const llvm::DILocation* viewpoint) {
    if (viewpoint != nullptr) {
        for (int extra = inlining_depth(place) - inlining_depth(viewpoint); extra > 0; extra--)
            place = place->getInlinedAt();
        if (place == nullptr || place->getLine() == 0) place = viewpoint;
    }
    if (place == nullptr) return {};
    return {Name(place->getFilename()), static_cast<int>(place->getLine())};
}

Location location_of(const llvm::Loop& loop) {
    return location_of(loop.getStartLoc().get());
}

}  // namespace thalweg::c
