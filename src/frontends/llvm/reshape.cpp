// What the steps that reshape an outline share.
#include "frontends/llvm/reshape.h"

#include <llvm/Analysis/InstructionSimplify.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/IRBuilder.h>

namespace thalweg::c {

using llvm::BasicBlock;
using llvm::Instruction;
using llvm::PHINode;
using llvm::Value;

std::pair<const Value*, int64_t> place_of(const Outline& outline, const Value* address) {
    int64_t offset = 0;
    const Value* const base =
        llvm::GetPointerBaseWithConstantOffset(address, offset, outline.function->getDataLayout());
    return {base, offset};
}

Value* entering_value(const PHINode& phi, const llvm::Loop& loop) {
    const BasicBlock* const before = loop.getLoopPredecessor();
    return before != nullptr ? phi.getIncomingValueForBlock(before) : nullptr;
}

std::vector<Value*> invariants_in(const Outline& outline, Value* value,
                                  const std::function<bool(const llvm::Use&)>& ignored) {
    llvm::SmallSetVector<Value*, 8> sources;
    sources.insert(value);
    std::vector<Value*> found;
    for (size_t i = 0; i < sources.size(); i++) {
        if (outline.is_invariant(sources[i])) {
            found.push_back(sources[i]);
            continue;
        }
        auto* const phi = llvm::dyn_cast<PHINode>(sources[i]);
        if (phi == nullptr) return {};
        for (const llvm::Use& use : phi->incoming_values()) {
            if (!ignored || !ignored(use)) sources.insert(use.get());
        }
    }
    return found;
}

PHINode* count_iterations(const llvm::Loop& loop) {
    llvm::IRBuilder<> b(loop.getHeader(), loop.getHeader()->getFirstNonPHIIt());
    PHINode* const steps = b.CreatePHI(b.getInt64Ty(), 2);
    Value* const next = b.CreateNSWAdd(steps, b.getInt64(1));
    for (BasicBlock* from : predecessors(loop.getHeader()))
        steps->addIncoming(loop.contains(from) ? next : b.getInt64(0), from);
    return steps;
}

Value* add_to_prologue(const Outline& outline, Instruction* made) {
    made->insertBefore(outline.prologue_end->getTerminator()->getIterator());
    Value* const simple = llvm::simplifyInstruction(made, {outline.function->getDataLayout()});
    if (simple == nullptr) return outline.adopt(*made);
    made->eraseFromParent();
    return simple;
}

Value* distance(const Outline& outline, Value* begin, Value* end) {
    llvm::Type* const word = llvm::Type::getInt64Ty(begin->getContext());
    Value* const high = add_to_prologue(outline, new llvm::PtrToIntInst(end, word));
    Value* const low = add_to_prologue(outline, new llvm::PtrToIntInst(begin, word));
    return add_to_prologue(outline, llvm::BinaryOperator::CreateSub(high, low));
}

void erase_with_conversions(Instruction& instruction) {
    const llvm::SmallSetVector<Value*, 4> operands(instruction.value_op_begin(), instruction.value_op_end());
    instruction.eraseFromParent();
    for (Value* operand : operands) {
        auto* const cast = llvm::dyn_cast<llvm::PtrToIntInst>(operand);
        if (cast != nullptr && cast->use_empty()) cast->eraseFromParent();
    }
}

}  // namespace thalweg::c
