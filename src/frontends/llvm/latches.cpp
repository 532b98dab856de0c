// Ends each loop with its test again, where LLVM has put work for the next iteration after that.
//
//     do { ...; if (++i == n) break;        =>    do { ...; if (++i != n) x = a[i];
//          x = a[i]; } while (true)                    } while (i != n)
#include <llvm/Analysis/AssumptionCache.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/Analysis/TargetTransformInfo.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/Transforms/Utils/LoopRotationUtils.h>
#include <llvm/Transforms/Utils/LoopUtils.h>

#include "frontends/llvm/reshape.h"

namespace thalweg::c {
namespace {

using llvm::BasicBlock;
using llvm::Instruction;

void end_with_test(const llvm::Loop& loop, BasicBlock& latch, llvm::BranchInst& test) {
    const auto is_in_latch = [&](const llvm::Value* value) {
        return llvm::isa<Instruction>(value) && llvm::cast<Instruction>(value)->getParent() == &latch;
    };
    for (Instruction& instruction : llvm::make_early_inc_range(latch)) {
        if (!instruction.mayReadOrWriteMemory() && llvm::isSafeToSpeculativelyExecute(&instruction) &&
            llvm::none_of(instruction.operands(), is_in_latch)) {
            instruction.moveBefore(test.getIterator());
        }
    }
    BasicBlock* const header = loop.getHeader();
    BasicBlock* const exiting = test.getParent();
    const unsigned way_out = test.getSuccessor(0) == &latch ? 1 : 0;
    BasicBlock* const last = BasicBlock::Create(latch.getContext(), "", latch.getParent());
    llvm::IRBuilder<> builder(last);
    for (llvm::PHINode& carried : header->phis()) {
        llvm::Value* const next = carried.getIncomingValueForBlock(&latch);
        if (!is_in_latch(next)) continue;
        llvm::PHINode* const if_needed = builder.CreatePHI(next->getType(), 2);
        if_needed->addIncoming(next, &latch);
        if_needed->addIncoming(llvm::PoisonValue::get(next->getType()), exiting);
        carried.setIncomingValueForBlock(&latch, if_needed);
    }
    Instruction* const again = builder.Insert(test.clone());
    again->setSuccessor(1 - way_out, header);
    again->setMetadata(llvm::LLVMContext::MD_loop, loop.getLoopID());
    header->replacePhiUsesWith(&latch, last);
    test.getSuccessor(way_out)->replacePhiUsesWith(exiting, last);
    latch.getTerminator()->setSuccessor(0, last);
    test.setSuccessor(way_out, last);
    if (latch.size() == 1) test.setCondition(builder.getInt1(way_out == 1));
}

// Whether its only test comes first, with little before it. Floating point must stay in its block.
bool tests_first(const llvm::Loop& loop) {
    const auto is_light = [](const Instruction& made) {
        return !made.mayHaveSideEffects() &&
               (llvm::isa<llvm::PHINode>(made) || !llvm::isa<llvm::FPMathOperator, llvm::CallInst>(made));
    };
    return !loop.isInnermost() && loop.getExitingBlock() == loop.getHeader() &&
           llvm::all_of(*loop.getHeader(), is_light);
}

}  // namespace

// LLVM leaves such a loop where the guard of an inner one has become its test, as for `j = i + 1; j != end`.
void rotate_loops(Outline& outline) {
    constexpr unsigned most_copied_instructions = 16;
    llvm::DominatorTree dominators(*outline.function);
    llvm::LoopInfo loops(dominators);
    const llvm::DataLayout& layout = outline.function->getDataLayout();
    const llvm::TargetTransformInfo costs(layout);
    llvm::AssumptionCache assumptions(*outline.function);
    for (llvm::Loop* loop : loops.getLoopsInPreorder()) {
        if (!tests_first(*loop) || !loop->isLoopSimplifyForm()) continue;
        llvm::formLCSSARecursively(*loop->getOutermostLoop(), dominators, &loops, nullptr);
        llvm::LoopRotation(loop, &loops, &costs, &assumptions, &dominators, nullptr, nullptr, {layout}, true,
                           most_copied_instructions, true);
    }
}

void end_loops_with_tests(Outline& outline) {
    for (bool changed = true; std::exchange(changed, false);) {
        const llvm::DominatorTree dominators(*outline.function);
        const llvm::LoopInfo loops(dominators);
        for (const llvm::Loop* loop : loops.getLoopsInPreorder()) {
            BasicBlock* const latch = loop->getLoopLatch();
            BasicBlock* const before = latch != nullptr ? latch->getSinglePredecessor() : nullptr;
            auto* const test =
                before != nullptr ? llvm::dyn_cast<llvm::BranchInst>(before->getTerminator()) : nullptr;
            if (test == nullptr || latch->getSingleSuccessor() == nullptr ||
                loops.getLoopFor(before) != loop || !loop->isLoopExiting(before) || !latch->phis().empty() ||
                llvm::any_of(*latch, [](const Instruction& each) { return each.mayHaveSideEffects(); })) {
                continue;
            }
            end_with_test(*loop, *latch, *test);
            changed = true;
            break;
        }
    }
}

}  // namespace thalweg::c
