// Computes a value where branches join, where LLVM has worked it out on each way there.
//
//     if (i == 0) { ...; next = 1; } else { ...; next = i + 1; }    =>    if (i == 0) ... else ...; next = i
//     + 1
//
// Only then is `i` seen to be a counter.
#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/Analysis/InstructionSimplify.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/PatternMatch.h>

#include "frontends/llvm/outline.h"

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

}  // namespace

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
