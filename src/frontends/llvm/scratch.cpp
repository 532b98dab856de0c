#include "frontends/llvm/scratch.h"

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/PatternMatch.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>
#include <llvm/Transforms/Utils/Local.h>

namespace thalweg::c {
namespace {

using llvm::BasicBlock;
using llvm::Value;

constexpr uint64_t largest_request = 1 << 30;  // in bytes

bool calls(const llvm::Value& value, std::initializer_list<llvm::StringRef> names) {
    const auto* call = llvm::dyn_cast<llvm::CallBase>(&value);
    const llvm::Function* const callee = call != nullptr ? call->getCalledFunction() : nullptr;
    return callee != nullptr && callee->isDeclaration() && !call->isNoBuiltin() &&
           llvm::is_contained(names, callee->getName());
}

bool allocates(const Value& value) {
    return calls(value, {"_Znwm", "_Znam", "malloc", "calloc"});
}

bool frees(const Value& value) {
    return calls(value, {"_ZdlPv", "_ZdlPvm", "_ZdaPv", "_ZdaPvm", "free"});
}

// An empty vector allocates nothing. The entry can test that it is not empty.
void require_allocation(llvm::CallInst& allocation, const llvm::Function& host) {
    const auto is_or_null = [](const llvm::User* user) {
        return llvm::isa<llvm::PHINode>(user) &&
               llvm::any_of(user->operands(), llvm::IsaPred<llvm::ConstantPointerNull>);
    };
    if (llvm::none_of(allocation.users(), is_or_null)) return;
    BasicBlock* way = allocation.getParent();
    BasicBlock* choice = way->getSinglePredecessor();
    while (choice != nullptr && choice->getSingleSuccessor() != nullptr)
        choice = (way = choice)->getSinglePredecessor();
    if (choice == nullptr || choice->getTerminator()->getNumSuccessors() != 2) return;
    for (BasicBlock* other : successors(choice)) {
        if (other != way) other->removePredecessor(choice, true);
    }
    close_dead_ends(*choice, host, [&](const BasicBlock* next) { return next != way; });
    llvm::EliminateUnreachableBlocks(*allocation.getFunction(), nullptr, true);
}

// Settles the phis and the tests for null that stand between it and its uses.
void simplify_uses(llvm::CallInst& allocation) {
    using namespace llvm::PatternMatch;
    for (bool has_changed = true; std::exchange(has_changed, false);) {
        for (llvm::User* user : allocation.users()) {
            llvm::CmpPredicate test;
            const auto* phi = llvm::dyn_cast<llvm::PHINode>(user);
            Value* same = phi != nullptr ? phi->hasConstantValue() : nullptr;
            if (match(user, m_ICmp(test, m_Value(), m_Zero())) && llvm::ICmpInst::isEquality(test))
                same = llvm::ConstantInt::getBool(user->getType(), test == llvm::CmpInst::ICMP_NE);
            if (same == nullptr) continue;
            user->replaceAllUsesWith(same);
            llvm::cast<llvm::Instruction>(user)->eraseFromParent();
            has_changed = true;
            break;
        }
    }
}

// Whether it may follow an index. The uses of such scratch have to bound it.
bool may_count(const Value* value, int depth = 0) {
    constexpr int deepest = 8;
    const auto* made = llvm::dyn_cast<llvm::Instruction>(value);
    if (made == nullptr) return false;
    return llvm::isa<llvm::PHINode>(made) || depth == deepest ||
           llvm::any_of(made->operand_values(),
                        [&](const Value* part) { return may_count(part, depth + 1); });
}

// A request that might fail, as new[] does for a negative count, is left to the loops as written.
void require_modest_size(llvm::CallInst& allocation) {
    llvm::IRBuilder<> b(&allocation);
    for (Value* factor : allocation.args()) {
        if (may_count(factor)) continue;
        Value* const fits =
            b.CreateICmpULT(factor, llvm::ConstantInt::get(factor->getType(), largest_request));
        if (fits != b.getTrue()) require_condition(fits, allocation);
    }
}

// A callee may compare its pointers. So each scratch stands at an address of its own, far from all memory.
Value* stand_in(Outline& outline, llvm::Type* type, uint64_t number) {
    constexpr uint64_t nowhere = uint64_t{0x4080} << 48;
    llvm::IRBuilder<> b(&*outline.function->getEntryBlock().begin());
    return b.CreateFreeze(b.CreateIntToPtr(b.getInt64(nowhere + (number << 40)), type));
}

void replace(llvm::CallInst& allocation, Value* variable) {
    require_modest_size(allocation);
    const auto mark = [&](llvm::Intrinsic::ID id, llvm::Instruction& place) {
        llvm::IRBuilder<>(&place).CreateIntrinsic(id, {variable->getType()}, {variable});
    };
    mark(llvm::Intrinsic::lifetime_start, allocation);
    if (calls(allocation, {"calloc"})) {
        llvm::IRBuilder<> b(&allocation);
        b.CreateMemSet(variable, b.getInt8(0),
                       b.CreateMul(allocation.getArgOperand(0), allocation.getArgOperand(1)), llvm::Align(8));
    }
    for (llvm::User* user : llvm::make_early_inc_range(allocation.users())) {
        if (!frees(*user)) continue;
        auto& release = llvm::cast<llvm::Instruction>(*user);
        mark(llvm::Intrinsic::lifetime_end, release);
        release.eraseFromParent();
    }
    allocation.replaceAllUsesWith(variable);
    allocation.eraseFromParent();
}

}  // namespace

bool manages_scratch(const llvm::CallBase& call) {
    return allocates(call) || frees(call);
}

void replace_scratch(Outline& outline) {
    std::vector<llvm::WeakVH> allocations;
    for (llvm::Instruction& made : llvm::instructions(*outline.function)) {
        if (allocates(made)) allocations.emplace_back(&made);
    }
    for (const auto [number, each] : llvm::enumerate(allocations)) {
        auto* const allocation = llvm::dyn_cast_or_null<llvm::CallInst>(&*each);
        if (allocation == nullptr) continue;
        require_allocation(*allocation, *outline.function);
        simplify_uses(*allocation);
        if (llvm::any_of(allocation->users(), [](const llvm::User* user) { return frees(*user); }))
            replace(*allocation, stand_in(outline, allocation->getType(), number));
    }
    if (allocations.empty()) return;
    for (BasicBlock& block : *outline.function) llvm::ConstantFoldTerminator(&block);
}

}  // namespace thalweg::c
