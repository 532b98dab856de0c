// What Clang's code generator does under -ffp-contract=fast: it fuses a product into the sum that is its only
// use, if the two are in one block.
//
// That is decided after vectorising and unrolling, which merge blocks and share equal products. Where
// those could change the outcome, it may differ between iterations, and only Clang's own code reproduces it.
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/Instructions.h>

#include "frontends/llvm/context.h"

namespace thalweg::c {
namespace {

using llvm::Instruction;
using llvm::Value;

constexpr int deepest_search = 4;

const Instruction* as_product(const Value* value) {
    const auto* made = llvm::dyn_cast<Instruction>(value);
    return made != nullptr && made->getOpcode() == Instruction::FMul ? made : nullptr;
}

// Whether a product arrives through negations, choices or an earlier iteration.
bool hides_product(const Value* value, int depth = 0) {
    const auto* made = llvm::dyn_cast<Instruction>(value);
    if (made == nullptr || depth == deepest_search ||
        !llvm::isa<llvm::PHINode, llvm::SelectInst, llvm::UnaryOperator>(made)) {
        return false;
    }
    return llvm::any_of(made->operands(), [&](const Value* part) {
        return as_product(part) || hides_product(part, depth + 1);
    });
}

// As c * a[i] does c * a[i + 1], in the next iteration.
bool may_repeat(const Value* a, const Value* b, int depth = 0) {
    const auto* first = llvm::dyn_cast<Instruction>(a);
    const auto* second = llvm::dyn_cast<Instruction>(b);
    if (a == b || first == nullptr || second == nullptr) return a == b;
    if (llvm::isa<llvm::PHINode>(a) || llvm::isa<llvm::PHINode>(b) || depth == deepest_search) return true;
    if (first->getOpcode() != second->getOpcode()) return false;
    if (llvm::isa<llvm::LoadInst>(a))
        return llvm::getUnderlyingObject(first->getOperand(0)) ==
               llvm::getUnderlyingObject(second->getOperand(0));
    return llvm::all_of(first->operands(), [&](const Value* part) {
        return llvm::any_of(second->operands(),
                            [&](const Value* other) { return may_repeat(part, other, depth + 1); });
    });
}

bool may_be_shared(const Instruction& product, const llvm::Loop& loop) {
    for (const llvm::BasicBlock* block : loop.blocks()) {
        for (const Instruction& other : *block) {
            if (&other != &product && as_product(&other) != nullptr && may_repeat(&product, &other))
                return true;
        }
    }
    return false;
}

bool is_in_doubt(Context& context, const Instruction& sum, const Value* operand) {
    const auto* input = llvm::dyn_cast<llvm::Argument>(operand);
    const Instruction* const product =
        as_product(input != nullptr ? context.outline.inputs[input->getArgNo()] : operand);
    if (product == nullptr) return hides_product(operand);
    if (product->getParent() == sum.getParent())
        return context.loop != nullptr && product->hasOneUse() && may_be_shared(*product, *context.loop);
    // A loop of unknown length keeps a product before it in another block.
    return context.loop == nullptr || (input == nullptr && context.loop->contains(product)) ||
           context.evolution.getSmallConstantTripCount(context.loop) > 0;
}

}  // namespace

Expr fused_sum(Context& context, const Instruction& sum) {
    if (!context.host.fuses || !sum.hasAllowContract() || sum.hasAllowReassoc()) return {};
    if (is_in_doubt(context, sum, sum.getOperand(0)) || is_in_doubt(context, sum, sum.getOperand(1)))
        context.refuse("Clang may fuse a product in some iterations only; -ffp-contract=on would help");
    for (const unsigned position : {0U, 1U}) {
        const Instruction* const product = as_product(sum.getOperand(position));
        if (product == nullptr || !product->hasAllowContract() || !product->hasOneUse() ||
            product->getParent() != sum.getParent()) {
            continue;
        }
        Expr factor = context.value(product->getOperand(0));
        Expr addend = context.value(sum.getOperand(1 - position));
        Expr& subtracted = position == 0 ? addend : factor;
        if (sum.getOpcode() == Instruction::FSub) subtracted = -subtracted;
        return apply(Op::Fma, {factor, context.value(product->getOperand(1)), addend});
    }
    return {};
}

}  // namespace thalweg::c
