// Computes a value where branches join, where LLVM has worked it out on each way there.
//
//     if (i == 0) next = 1; else next = i + 1;    =>    next = i + 1;
//     for (i = 0, j = last; ...; j = i++)         =>    j = i == 0 ? last : i - 1
//
// Only then are they seen to be counters.
#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/Analysis/InstructionSimplify.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/PatternMatch.h>

#include "frontends/llvm/reshape.h"

namespace thalweg::c {
namespace {

using llvm::Instruction;

// Whether the phi's operand is what `made` gives on that way. A test for zero must lie on it, if any.
bool is_case_of(Instruction& made, const llvm::Use& incoming, const llvm::DominatorTree& dominators) {
    using namespace llvm::PatternMatch;
    const auto* other = llvm::dyn_cast<Instruction>(incoming.get());
    if (other != nullptr && other->isIdenticalTo(&made)) return true;
    for (llvm::Value* operand : made.operands()) {
        if (llvm::isa<llvm::Constant>(operand) || !operand->getType()->isIntegerTy()) continue;
        llvm::Constant* const zero = llvm::Constant::getNullValue(operand->getType());
        if (llvm::simplifyWithOpReplaced(&made, operand, zero, made.getDataLayout(), true) != incoming.get())
            continue;
        for (llvm::User* test : operand->users()) {
            llvm::CmpPredicate predicate;
            if (!match(test, m_ICmp(predicate, m_Value(), m_Zero())) ||
                !llvm::ICmpInst::isEquality(predicate))
                continue;
            const auto leads_here = [&](const llvm::User* user) {
                const auto* branch = llvm::dyn_cast<llvm::BranchInst>(user);
                const unsigned if_zero = predicate == llvm::CmpInst::ICMP_EQ ? 0 : 1;
                return branch != nullptr &&
                       dominators.dominates({branch->getParent(), branch->getSuccessor(if_zero)}, incoming);
            };
            if (llvm::any_of(test->users(), leads_here)) return true;
        }
    }
    return false;
}

Instruction* formula_of(llvm::PHINode& phi, const llvm::DominatorTree& dominators) {
    const auto is_known_here = [&](const llvm::Value* operand) {
        const auto* made = llvm::dyn_cast<Instruction>(operand);
        return made == nullptr || dominators.properlyDominates(made->getParent(), phi.getParent());
    };
    for (llvm::Value* value : phi.incoming_values()) {
        auto* const made = llvm::dyn_cast<Instruction>(value);
        if (llvm::isa_and_present<llvm::BinaryOperator, llvm::CastInst, llvm::GetElementPtrInst>(made) &&
            llvm::isSafeToSpeculativelyExecute(made) && llvm::all_of(made->operands(), is_known_here) &&
            llvm::all_of(phi.incoming_values(),
                         [&](const llvm::Use& each) { return is_case_of(*made, each, dominators); })) {
            return made;
        }
    }
    return nullptr;
}

// What a phi is in terms of how many iterations are `done`, if it trails a counter or flips; else null.
llvm::Value* closed_form(const llvm::PHINode& phi, const llvm::Loop& loop, llvm::IRBuilder<>& b,
                         const std::function<llvm::Value*()>& done) {
    using namespace llvm::PatternMatch;
    llvm::Value* const next = phi.getIncomingValueForBlock(loop.getLoopLatch());
    llvm::Value* const first = entering_value(phi, loop);
    if (phi.getType()->isIntegerTy(1) && llvm::isa<llvm::ConstantInt>(first) &&
        match(next, m_Not(m_Specific(&phi))))
        return b.CreateICmpNE(b.CreateURem(done(), b.getInt64(2)), b.CreateZExt(first, b.getInt64Ty()));
    auto* const cast = llvm::dyn_cast<llvm::TruncInst>(next);
    auto* const counter = llvm::dyn_cast<llvm::PHINode>(cast != nullptr ? cast->getOperand(0) : next);
    if (counter == nullptr || counter == &phi || counter->getParent() != loop.getHeader()) return nullptr;
    llvm::Value* const stepped = counter->getIncomingValueForBlock(loop.getLoopLatch());
    llvm::Value* step = nullptr;
    const bool walks = match(stepped, m_PtrAdd(m_Specific(counter), m_Value(step)));
    if ((!walks && !match(stepped, m_c_Add(m_Specific(counter), m_Value(step)))) ||
        !loop.isLoopInvariant(step))
        return nullptr;
    llvm::Value* const before = walks ? b.CreatePtrAdd(counter, b.CreateNeg(step))
                                      : b.CreateTrunc(b.CreateSub(counter, step), phi.getType());
    llvm::Value* const start = entering_value(*counter, loop);
    const llvm::Value* const behind =
        walks ? nullptr : llvm::simplifySubInst(start, step, false, false, {phi.getDataLayout()});
    const bool starts_behind = match(start, m_PtrAdd(m_Specific(first), m_Specific(step))) ||
                               behind == first ||
                               (behind != nullptr && match(behind, m_Zero()) && match(first, m_Zero()));
    return starts_behind ? before : b.CreateSelect(b.CreateIsNull(done()), first, before);
}

}  // namespace

bool close_lagging_counters(const Survey& survey) {
    for (const llvm::Loop* loop : survey.loops.getLoopsInPreorder()) {
        if (loop->getLoopLatch() == nullptr || loop->getLoopPredecessor() == nullptr) continue;
        llvm::IRBuilder<> b(loop->getHeader(), loop->getHeader()->getFirstNonPHIIt());
        for (llvm::PHINode& phi : loop->getHeader()->phis()) {
            llvm::Value* const same =
                survey.shaping.contains(&phi)
                    ? closed_form(phi, *loop, b, [&] { return count_iterations(*loop); })
                    : nullptr;
            if (same == nullptr) continue;
            phi.replaceAllUsesWith(same);
            phi.eraseFromParent();
            return true;
        }
    }
    return false;
}

// LLVM computes an address again near each use, which hides that two loads read one table's entry.
void share_addresses(Outline& outline) {
    const llvm::DominatorTree dominators(*outline.function);
    for (llvm::BasicBlock* block : llvm::ReversePostOrderTraversal<llvm::BasicBlock*>(outline.body)) {
        for (Instruction& step : llvm::make_early_inc_range(*block)) {
            llvm::Value* const index = llvm::isa<llvm::GetElementPtrInst>(step)
                                           ? step.getOperand(step.getNumOperands() - 1)
                                           : nullptr;
            if (!llvm::isa_and_present<Instruction>(index)) continue;
            const auto same = llvm::find_if(index->users(), [&](const llvm::User* user) {
                const auto* other = llvm::cast<Instruction>(user);
                return other != &step && other->isIdenticalToWhenDefined(&step) &&
                       dominators.dominates(other, &step);
            });
            if (same == index->user_end()) continue;
            auto* const earlier = llvm::cast<Instruction>(*same);
            earlier->andIRFlags(&step);
            step.replaceAllUsesWith(earlier);
            step.eraseFromParent();
        }
    }
}

// The entry tests that the loops do not write their tables.
bool reload_merged_pointers(const Survey& survey) {
    const auto source_of = [&](const llvm::Value* value) {
        const auto* load = llvm::dyn_cast<llvm::LoadInst>(value);
        const bool is_entry =
            load != nullptr && load->isSimple() && !survey.outline.is_invariant(load->getPointerOperand());
        return is_entry ? place_of(survey.outline, load->getPointerOperand())
                        : std::pair<const llvm::Value*, int64_t>();
    };
    bool changed = false;
    for (llvm::BasicBlock* block : survey.blocks) {
        for (llvm::PHINode& phi : llvm::make_early_inc_range(block->phis())) {
            const auto [table, offset] = source_of(phi.getIncomingValue(0));
            if (table == nullptr || !phi.getType()->isPointerTy() || phi.hasConstantValue() != nullptr ||
                block == survey.outline.finish || survey.loops.isLoopHeader(block) ||
                !survey.dominators.dominates(table, &phi) ||
                !llvm::all_equal(llvm::map_range(phi.incoming_values(), source_of)))
                continue;
            llvm::IRBuilder<> b(block, block->getFirstNonPHIIt());
            llvm::Value* const entry = b.CreatePtrAdd(const_cast<llvm::Value*>(table), b.getInt64(offset));
            phi.replaceAllUsesWith(b.CreateAlignedLoad(phi.getType(), entry,
                                                       llvm::getLoadStoreAlignment(phi.getIncomingValue(0))));
            phi.eraseFromParent();
            changed = true;
        }
    }
    return changed;
}

void recompute_merged_values(Outline& outline) {
    const llvm::DominatorTree dominators(*outline.function);
    for (llvm::BasicBlock* block : llvm::ReversePostOrderTraversal<llvm::BasicBlock*>(outline.body)) {
        for (llvm::PHINode& phi : llvm::make_early_inc_range(block->phis())) {
            const bool may_be_index = phi.getType()->isIntOrPtrTy() && phi.getNumIncomingValues() > 1;
            const Instruction* const formula =
                may_be_index && block != outline.finish ? formula_of(phi, dominators) : nullptr;
            if (formula == nullptr) continue;
            Instruction* const again = formula->clone();
            // Adding to zero cannot wrap.
            if (again->getOpcode() != Instruction::Add) again->dropPoisonGeneratingFlags();
            again->insertBefore(block->getFirstInsertionPt());
            phi.replaceAllUsesWith(again);
            phi.eraseFromParent();
        }
    }
}

}  // namespace thalweg::c
