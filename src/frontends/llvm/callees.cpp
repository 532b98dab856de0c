// LLVM's own inliner would fold constants and join blocks, and so round otherwise than the call does.
#include "frontends/llvm/callees.h"

#include <llvm/Analysis/CFG.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/Module.h>
#include <llvm/Transforms/Utils/Cloning.h>
#include <llvm/Transforms/Utils/Local.h>
#include <llvm/Transforms/Utils/ModuleUtils.h>

#include "frontends/llvm/kernels.h"
#include "frontends/llvm/marks.h"
#include "frontends/llvm/scratch.h"
#include "ir/error.h"

namespace thalweg::c {
namespace {

using llvm::BasicBlock;
using llvm::Instruction;
using llvm::Value;

constexpr int deepest_call = 4;
constexpr const char* kept_suffix = ".thalweg.body";
constexpr const char* block_mark = "thalweg.block";

const llvm::Function* body_of(const llvm::Function* function) {
    const llvm::Function* const kept =
        function->getParent()->getFunction(function->getName().str() + kept_suffix);
    return kept != nullptr ? kept : function;
}

// Those that run if nothing throws or aborts.
llvm::SetVector<const BasicBlock*> usual_blocks(const llvm::Function& function) {
    llvm::SetVector<const BasicBlock*> blocks;
    blocks.insert(&function.getEntryBlock());
    for (size_t i = 0; i < blocks.size(); i++) {
        for (const BasicBlock* next : successors(blocks[i])) {
            if (!next->isEHPad() && !is_dead_end(next)) blocks.insert(next);
        }
    }
    return blocks;
}

// A quick look for what could never be lifted. It adds up the instructions in `size`.
bool may_be_lifted(const llvm::Function& callee, const llvm::Function& host, int depth, size_t& size) {
    const auto is_alike = [&](const char* name) {
        return callee.getFnAttribute(name) == host.getFnAttribute(name);
    };
    const llvm::Function& body = *body_of(&callee);
    if (body.isDeclaration() || callee.isInterposable() || callee.isVarArg() || depth == deepest_call ||
        callee.hasFnAttribute(llvm::Attribute::NoInline) || exemption_of(callee) != nullptr ||
        is_left_alone(callee) || !is_alike("target-features") || !is_alike("target-cpu") ||
        is_dead_end(&body.getEntryBlock()))
        return false;
    for (const BasicBlock* block : usual_blocks(body)) {
        for (const Instruction& made : *block) {
            if (++size > most_instructions || made.isAtomic() || made.isVolatile()) return false;
            const auto* call = llvm::dyn_cast<llvm::CallBase>(&made);
            if (call == nullptr || llvm::isa<llvm::IntrinsicInst>(call) || manages_scratch(*call)) continue;
            const llvm::Function* const inner = call->getCalledFunction();
            const bool may_be_math =
                inner != nullptr && body_of(inner)->isDeclaration() && call->doesNotThrow() &&
                llvm::any_of(call->args(),
                             [](const Value* argument) { return argument->getType()->isFloatingPointTy(); });
            if (inner == nullptr || (!may_be_math && !may_be_lifted(*inner, host, depth + 1, size)))
                return false;
        }
    }
    return true;
}

bool can_inline(const llvm::CallBase& call, const llvm::Function& host) {
    size_t size = 0;
    return call.getCalledFunction() != nullptr && !call.isNoInline() &&
           may_be_lifted(*call.getCalledFunction(), host, 0, size);
}

// Before it is split for the first time.
void mark_block(BasicBlock& block) {
    llvm::MDNode* const mark = llvm::MDNode::getDistinct(block.getContext(), {});
    for (Instruction& made : block) {
        if (!made.hasMetadata(block_mark)) made.setMetadata(block_mark, mark);
    }
}

// Of a struct that is put together, perhaps on several ways to `place`.
Value* member_of(Value* whole, unsigned position, Instruction& place, int depth = 0) {
    if (Value* const inserted = llvm::FindInsertedValue(whole, position)) return inserted;
    auto* const joined = llvm::dyn_cast<llvm::PHINode>(whole);
    if (joined == nullptr || depth == deepest_call || !llvm::all_of(joined->blocks(), [&](BasicBlock* from) {
            return llvm::count(joined->blocks(), from) == 1;
        }))
        return llvm::IRBuilder<>(&place).CreateExtractValue(whole, position);
    llvm::PHINode* const member =
        llvm::PHINode::Create(whole->getType()->getStructElementType(position), 2, "", joined->getIterator());
    for (BasicBlock* from : joined->blocks())
        member->addIncoming(
            member_of(joined->getIncomingValueForBlock(from), position, *from->getTerminator(), depth + 1),
            from);
    return member;
}

// Erases what put it together, if nothing uses it any more.
void drop_struct(Value* whole) {
    if (!llvm::isa<llvm::InsertValueInst, llvm::PHINode>(whole) || !whole->getType()->isStructTy() ||
        !whole->use_empty())
        return;
    auto* const made = llvm::cast<Instruction>(whole);
    const std::vector<llvm::WeakVH> parts(made->value_op_begin(), made->value_op_end());
    made->eraseFromParent();
    for (const llvm::WeakVH& part : parts) {
        if (part != nullptr) drop_struct(part);
    }
}

class Inliner {
public:
    Inliner(Outline& outline, llvm::CallInst& call, const llvm::Function& host)
        : outline_(outline), call_(call), host_(host), callee_(*body_of(call.getCalledFunction())) {}

    void run() {
        BasicBlock* const before = call_.getParent();
        mark_block(*before);
        BasicBlock* const after = before->splitBasicBlock(&call_);
        pass_arguments(*before->getTerminator());
        const llvm::SetVector<const BasicBlock*> blocks = usual_blocks(callee_);
        for (const BasicBlock* block : blocks)
            copies_[block] = llvm::CloneBasicBlock(block, copies_, "", outline_.function.get());
        before->getTerminator()->setSuccessor(0, copy_of(callee_.getEntryBlock()));
        take_results(*after);
        for (const BasicBlock* block : blocks) {
            BasicBlock& copy = *copy_of(*block);
            close_dead_ends(copy, host_, [&](const BasicBlock* next) { return !blocks.contains(next); });
            for (llvm::PHINode& phi : copy.phis())
                phi.removeIncomingValueIf(
                    [&](unsigned i) { return !blocks.contains(phi.getIncomingBlock(i)); }, false);
        }
        for (const BasicBlock* block : blocks) adapt(*copy_of(*block));
        for (const BasicBlock* block : blocks) give_results(*copy_of(*block), *after);
        for (llvm::AllocaInst* variable : variables_) add_variable(*variable, *before, call_);
        call_.eraseFromParent();
    }

private:
    BasicBlock* copy_of(const BasicBlock& block) { return llvm::cast<BasicBlock>(copies_[&block]); }

    void pass_arguments(Instruction& place) {
        llvm::IRBuilder<> b(&place);
        b.SetCurrentDebugLocation(call_.getDebugLoc());
        for (const llvm::Argument& parameter : callee_.args()) {
            Value* argument = call_.getArgOperand(parameter.getArgNo());
            // The callee is compiled without knowing that it is a constant or a product.
            if (argument->getType()->isFloatingPointTy())
                argument = b.CreateArithmeticFence(argument, argument->getType());
            if (llvm::Type* const type = parameter.getParamByValType()) {
                llvm::AllocaInst* const own = variables_.emplace_back(b.CreateAlloca(type));
                b.CreateLifetimeStart(own);
                b.CreateMemCpy(own, own->getAlign(), argument, parameter.getParamAlign(),
                               callee_.getDataLayout().getTypeAllocSize(type));
                llvm::IRBuilder<>(&call_).CreateLifetimeEnd(own);
                argument = own;
            }
            copies_[&parameter] = argument;
        }
    }

    // A small struct comes back as a phi for each member.
    void take_results(BasicBlock& after) {
        for (llvm::User* user : llvm::make_early_inc_range(call_.users())) {
            auto* const member = llvm::dyn_cast<llvm::ExtractValueInst>(user);
            if (member == nullptr || member->getNumIndices() != 1) continue;
            results_.emplace_back(llvm::PHINode::Create(member->getType(), 1, "", after.begin()),
                                  member->getIndices()[0]);
            member->replaceAllUsesWith(results_.back().first);
            member->eraseFromParent();
        }
        if (call_.use_empty()) return;
        results_.emplace_back(llvm::PHINode::Create(call_.getType(), 1, "", after.begin()), std::nullopt);
        call_.replaceAllUsesWith(results_.back().first);
    }

    void adapt(BasicBlock& block) {
        for (Instruction& made : block) {
            made.dropDbgRecords();
            llvm::RemapInstruction(&made, copies_,
                                   llvm::RF_NoModuleLevelChanges | llvm::RF_IgnoreMissingLocals);
            auto* const variable = llvm::dyn_cast<llvm::AllocaInst>(&made);
            if (variable != nullptr && llvm::isa<llvm::Constant>(variable->getArraySize()) &&
                &block == copy_of(callee_.getEntryBlock()))
                variables_.push_back(variable);
        }
    }

    void give_results(BasicBlock& block, BasicBlock& after) const {
        auto* const last = llvm::dyn_cast<llvm::ReturnInst>(block.getTerminator());
        if (last == nullptr) return;
        llvm::IRBuilder<> b(last);
        Value* const whole = last->getReturnValue();
        for (const auto& [result, position] : results_) {
            Value* const value = position ? member_of(whole, *position, *last) : whole;
            result->addIncoming(value->getType()->isFloatingPointTy()
                                    ? b.CreateArithmeticFence(value, value->getType())
                                    : value,
                                &block);
        }
        b.CreateBr(&after);
        last->eraseFromParent();
        if (whole != nullptr && whole->getType()->isStructTy()) drop_struct(whole);
    }

    // It stands in the prologue, as the user's own variables do, and lives no longer than the call.
    void add_variable(llvm::AllocaInst& variable, BasicBlock& before, Instruction& end) const {
        variable.moveBefore(outline_.function->getEntryBlock().begin());
        if (llvm::any_of(variable.users(), llvm::IsaPred<llvm::LifetimeIntrinsic>)) return;
        llvm::IRBuilder<>(before.getTerminator()).CreateLifetimeStart(&variable);
        llvm::IRBuilder<>(&end).CreateLifetimeEnd(&variable);
    }

    Outline& outline_;
    llvm::CallInst& call_;
    const llvm::Function& host_;
    const llvm::Function& callee_;
    llvm::ValueToValueMapTy copies_;
    std::vector<llvm::AllocaInst*> variables_;
    std::vector<std::pair<llvm::PHINode*, std::optional<unsigned>>> results_;
};

llvm::Function* copy_body(llvm::Function& function) {
    llvm::ValueToValueMapTy copies;
    llvm::Function* const kept = llvm::CloneFunction(&function, copies);
    kept->setName(function.getName() + kept_suffix);
    kept->setLinkage(llvm::GlobalValue::PrivateLinkage);
    kept->removeFnAttr(llvm::Attribute::AlwaysInline);
    kept->addFnAttr(llvm::Attribute::NoInline);
    kept->addFnAttr(generated_attribute);
    return kept;
}

bool is_kept_body(const llvm::Constant* value) {
    const auto* function = llvm::dyn_cast<llvm::Function>(value);
    return function != nullptr && function->hasFnAttribute(generated_attribute) &&
           function->getName().ends_with(kept_suffix);
}

}  // namespace

const char* exemption_of(const llvm::Function& function) {
    using llvm::Attribute;
    for (const auto kind :
         {Attribute::SanitizeAddress, Attribute::SanitizeHWAddress, Attribute::SanitizeThread,
          Attribute::SanitizeMemory, Attribute::SanitizeMemTag, Attribute::SanitizeType}) {
        if (function.hasFnAttribute(kind)) return "a sanitizer must see its accesses";
    }
    if (function.hasOptSize()) return "its function is optimised for size";
    if (function.hasFnAttribute(Attribute::StrictFP))
        return "its function observes the floating-point environment";
    return nullptr;
}

bool is_replaceable(const llvm::CallBase& call, const llvm::Function& host) {
    return manages_scratch(call) || can_inline(call, host);
}

void inline_calls(Outline& outline, const llvm::Function& host) {
    for (;;) {
        const auto all = llvm::instructions(*outline.function);
        const auto call = llvm::find_if(all, [&](const Instruction& made) {
            return llvm::isa<llvm::CallInst>(made) && can_inline(llvm::cast<llvm::CallInst>(made), host);
        });
        if (call == all.end()) return drop_freezes(outline);
        const Location location = location_of(call->getDebugLoc().get());
        llvm::SmallVector<std::pair<const BasicBlock*, const BasicBlock*>> repeats;
        llvm::FindFunctionBackedges(*body_of(llvm::cast<llvm::CallInst>(*call).getCalledFunction()), repeats);
        outline.has_called_loops = outline.has_called_loops || !repeats.empty();
        Inliner(outline, llvm::cast<llvm::CallInst>(*call), host).run();
        if (outline.function->getInstructionCount() > most_instructions)
            throw UserError("it is too large", location);
    }
}

bool share_block(const Instruction& a, const Instruction& b) {
    const llvm::MDNode* const mark = a.getMetadata(block_mark);
    return a.getParent() == b.getParent() || (mark != nullptr && mark == b.getMetadata(block_mark));
}

void keep_body(llvm::Function& function) {
    const auto may_inline_it = [&](const llvm::User* user) {
        const auto* call = llvm::dyn_cast<llvm::CallBase>(user);
        return call != nullptr && call->getCalledFunction() == &function;
    };
    size_t size = 0;
    if (!function.hasName() || body_of(&function) != &function ||
        llvm::none_of(function.users(), may_inline_it) || !may_be_lifted(function, function, 0, size))
        return;
    copy_body(function)->addFnAttr(llvm::Attribute::OptimizeNone);
}

// The copies are simplified as the functions are in their own files. They come last in the module, so their
// callers are lifted before they are vectorised.
bool keep_imported_bodies(llvm::Module& module) {
    constexpr unsigned usual_import_limit = 100;
    std::vector<llvm::Function*> imported;
    for (llvm::Function& function : module) {
        if (function.hasAvailableExternallyLinkage() && function.hasMetadata("thinlto_src_module"))
            imported.push_back(&function);
    }
    std::vector<llvm::GlobalValue*> copies;
    for (llvm::Function* function : imported) {
        size_t size = 0;
        if (may_be_lifted(*function, *function, 0, size)) copies.push_back(copy_body(*function));
    }
    if (!copies.empty()) llvm::appendToCompilerUsed(module, copies);
    // Clang would not have imported these, so they must not be inlined.
    for (llvm::Function* function : imported) {
        if (function->getInstructionCount() > usual_import_limit &&
            !function->hasFnAttribute(llvm::Attribute::AlwaysInline) &&
            module.getProfileSummary(false) == nullptr)
            function->deleteBody();
    }
    return !imported.empty();
}

bool drop_kept_bodies(llvm::Module& module) {
    if (llvm::none_of(module, [](const llvm::Function& function) { return is_kept_body(&function); }))
        return false;
    llvm::removeFromUsedLists(module, is_kept_body);
    for (llvm::Function& function : llvm::make_early_inc_range(module)) {
        if (!is_kept_body(&function)) continue;
        function.removeDeadConstantUsers();
        function.eraseFromParent();
    }
    return true;
}

}  // namespace thalweg::c
