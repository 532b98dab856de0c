// Keeps the best element so far in a register, where a search keeps only its position:
//
//     if (a[j] > a[best]) best = j;    =>    if (a[j] > top) { best = j; top = a[j]; }
//
// The search is then a plain maximum, and no subscript comes from data. Loops that write are left alone.
#include <llvm/Analysis/AssumptionCache.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/Analysis/ScalarEvolutionExpressions.h>
#include <llvm/Analysis/TargetLibraryInfo.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/PatternMatch.h>

#include <llvm/Transforms/Utils/ScalarEvolutionExpander.h>

#include "frontends/llvm/reshape.h"

namespace thalweg::c {
namespace {

using llvm::BasicBlock;
using llvm::Instruction;
using llvm::LoadInst;
using llvm::PHINode;
using llvm::SCEV;
using llvm::Value;

bool writes(const BasicBlock* block) {
    return llvm::any_of(*block, [](const Instruction& made) { return made.mayWriteToMemory(); });
}

// Whether the only way to `later` is from `earlier`, with nothing written in between.
bool follows_quietly(const Instruction* later, const Instruction* earlier) {
    while (later != earlier) {
        if (later->mayWriteToMemory()) return false;
        const BasicBlock* const before = later->getParent()->getSinglePredecessor();
        if (later->getPrevNode() == nullptr && before == nullptr) return false;
        later = later->getPrevNode() != nullptr ? later->getPrevNode() : before->getTerminator();
    }
    return true;
}

// With all that is computed from it, if that is only arithmetic.
void erase_if_unused(PHINode& phi) {
    llvm::SmallSetVector<Instruction*, 8> reached;
    reached.insert(&phi);
    for (size_t i = 0; i < reached.size(); i++) {
        if (!llvm::isa<PHINode, llvm::SelectInst, llvm::CastInst, llvm::BinaryOperator,
                       llvm::GetElementPtrInst>(reached[i]))
            return;
        for (llvm::User* user : reached[i]->users()) reached.insert(llvm::cast<Instruction>(user));
    }
    for (Instruction* made : reached) made->dropAllReferences();
    for (Instruction* made : reached) made->eraseFromParent();
}

class Search {
public:
    Search(const Survey& survey, const llvm::Loop& loop, PHINode& position, llvm::SelectInst& choice)
        : survey_(survey),
          loop_(loop),
          position_(position),
          choice_(choice),
          keeps_if_(choice.getTrueValue() == &position),
          functions_(position.getModule()->getTargetTriple()),
          library_(functions_),
          assumptions_(*position.getFunction()),
          evolution_(*position.getFunction(), library_, assumptions_, survey.dominators,
                     const_cast<llvm::LoopInfo&>(survey.loops)) {}

    bool run() {
        for (BasicBlock* block : survey_.blocks) {
            for (Instruction& made : *block) {
                auto* const load = llvm::dyn_cast<LoadInst>(&made);
                if (load == nullptr || !load->isSimple() || load->getType()->isPointerTy()) continue;
                const bool is_inside = loop_.contains(load);
                if (!is_inside && !follows_quietly(load, loop_.getLoopLatch()->getTerminator())) continue;
                PHINode* const leader =
                    leader_for(*load, is_inside ? static_cast<Value*>(&position_) : &choice_);
                if (leader == nullptr) continue;
                load->replaceAllUsesWith(is_inside ? leader
                                                   : leader->getIncomingValueForBlock(loop_.getLoopLatch()));
                load->eraseFromParent();
                erase_if_unused(position_);
                return true;
            }
        }
        return false;
    }

private:
    const SCEV* address_of(LoadInst& load) { return evolution_.getSCEV(load.getPointerOperand()); }

    // What carries the element that `load` reads at the subscript, or null.
    PHINode* leader_for(LoadInst& load, Value* subscript) {
        const auto at = [&](Value* other) {
            llvm::ValueToSCEVMapTy change{{subscript, evolution_.getSCEV(other)}};
            return llvm::SCEVParameterRewriter::rewrite(address_of(load), evolution_, change);
        };
        const SCEV* const start = at(entering_value(position_, loop_));
        if (start == address_of(load) || !evolution_.isLoopInvariant(start, &loop_)) return nullptr;
        const auto reads = [&](Value* value, const SCEV* address) {
            auto* const other = llvm::dyn_cast<LoadInst>(value);
            return other != nullptr && other->getType() == load.getType() && address_of(*other) == address;
        };
        const SCEV* const present = at(choice_.getOperand(keeps_if_ ? 2 : 1));
        const auto rival =
            llvm::find_if(*loop_.getHeader(), [&](Instruction& made) { return reads(&made, present); });
        if (rival == loop_.getHeader()->end()) return nullptr;
        Instruction* const before = loop_.getLoopPredecessor()->getTerminator();
        for (PHINode& phi : loop_.getHeader()->phis()) {
            Value* const first = entering_value(phi, loop_);
            if (!reads(first, start) || survey_.outline.is_invariant(first) ||
                !follows_quietly(before, llvm::cast<Instruction>(first)))
                continue;
            return is_leader(phi, &*rival) ? &phi : new_leader(first, &*rival);
        }
        // The first iteration would read it.
        llvm::SCEVExpander expander(evolution_, "first", false);
        if (load.getParent() != loop_.getHeader() || loop_.getLoopPreheader() == nullptr ||
            !expander.isSafeToExpandAt(start, before) ||
            llvm::any_of(*load.getParent(), [](const Instruction& made) { return required_condition(made); }))
            return nullptr;
        Value* const address = expander.expandCodeFor(start, start->getType(), before);
        return new_leader(
            llvm::IRBuilder<>(before).CreateAlignedLoad(load.getType(), address, load.getAlign()), &*rival);
    }

    bool is_leader(PHINode& phi, Value* rival) const {
        using namespace llvm::PatternMatch;
        Value* const next = phi.getIncomingValueForBlock(loop_.getLoopLatch());
        if (match(next, m_Select(m_Specific(choice_.getCondition()), m_Specific(keeps_if_ ? &phi : rival),
                                 m_Specific(keeps_if_ ? rival : &phi))))
            return true;
        const auto* extreme = llvm::dyn_cast<llvm::MinMaxIntrinsic>(next);
        llvm::CmpPredicate test;
        return extreme != nullptr && !keeps_if_ &&
               match(next, m_c_MaxOrMin(m_Specific(rival), m_Specific(&phi))) &&
               match(choice_.getCondition(), m_c_ICmp(test, m_Specific(rival), m_Specific(&phi))) &&
               llvm::CmpInst::getStrictPredicate(test) == extreme->getPredicate();
    }

    PHINode* new_leader(Value* first, Value* rival) const {
        PHINode* const leader = llvm::IRBuilder<>(&position_).CreatePHI(first->getType(), 2);
        llvm::IRBuilder<> b(loop_.getLoopLatch()->getTerminator());
        leader->addIncoming(first, loop_.getLoopPredecessor());
        leader->addIncoming(
            b.CreateSelect(choice_.getCondition(), keeps_if_ ? leader : rival, keeps_if_ ? rival : leader),
            loop_.getLoopLatch());
        return leader;
    }

    const Survey& survey_;
    const llvm::Loop& loop_;
    PHINode& position_;
    llvm::SelectInst& choice_;
    bool keeps_if_;  // the condition under which the position stays
    llvm::TargetLibraryInfoImpl functions_;
    llvm::TargetLibraryInfo library_;
    llvm::AssumptionCache assumptions_;
    llvm::ScalarEvolution evolution_;
};

}  // namespace

bool carry_leaders(const Survey& survey) {
    for (const llvm::Loop* loop : survey.loops.getLoopsInPreorder()) {
        if (loop->getLoopLatch() == nullptr || loop->getLoopPredecessor() == nullptr ||
            loop->getHeader()->phis().empty() || llvm::any_of(loop->blocks(), writes))
            continue;
        for (PHINode& phi : loop->getHeader()->phis()) {
            auto* const choice =
                llvm::dyn_cast<llvm::SelectInst>(phi.getIncomingValueForBlock(loop->getLoopLatch()));
            if (choice != nullptr && survey.shaping.contains(&phi) && phi.getType()->isIntOrPtrTy() &&
                phi.getNumIncomingValues() == 2 &&
                (choice->getTrueValue() == &phi) != (choice->getFalseValue() == &phi) &&
                Search(survey, *loop, phi, *choice).run())
                return true;
        }
    }
    return false;
}

}  // namespace thalweg::c
