#include "frontends/llvm/outline.h"

#include <llvm/Analysis/CFG.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/PatternMatch.h>
#include <llvm/Transforms/Utils/Cloning.h>
#include <llvm/Transforms/Utils/Local.h>

#include <bit>
#include <utility>

#include "frontends/llvm/callees.h"
#include "ir/error.h"

namespace thalweg::c {
namespace {

using llvm::BasicBlock;
using llvm::Instruction;
using llvm::Value;

constexpr int deepest_trace = 8;

// Whether seeing how the value was made relates it to others: n - 1 to n, or a row to its matrix.
bool is_worth_tracing(const Instruction& made) {
    using namespace llvm::PatternMatch;
    if (!made.getType()->isIntOrPtrTy()) return false;
    // Addresses are too large to pass for sizes.
    if (llvm::any_of(made.operands(), llvm::IsaPred<llvm::PtrToIntInst>)) return false;
    switch (made.getOpcode()) {
        case Instruction::Add:
        case Instruction::Sub:
        case Instruction::Mul:
        case Instruction::SExt:
        case Instruction::ZExt:
        case Instruction::Freeze:
        case Instruction::PtrToInt:
        case Instruction::Trunc:
        case Instruction::ICmp:
        case Instruction::GetElementPtr: return true;
        case Instruction::Shl: return llvm::isa<llvm::ConstantInt>(made.getOperand(1));
        case Instruction::Call: return match(&made, m_MaxOrMin(m_Value(), m_ConstantInt()));
        default:
            return made.getType()->isIntegerTy(1)
                       ? match(&made, m_CombineOr(m_LogicalOp(), m_Not(m_Value())))
                       : match(&made, m_CombineOr(m_DisjointOr(m_Value(), m_Value()), m_Not(m_Value()))) ||
                             match(&made, m_And(m_Value(), m_LowBitMask()));
    }
}

struct Scaled {
    Value* value = nullptr;
    uint64_t addend = 0;
    uint64_t shift = 0;
};

// If it is the low 32 bits of `value + addend`, shifted left, but LLVM has moved the mask outermost.
std::optional<Scaled> as_scaled(const Instruction& made) {
    using namespace llvm::PatternMatch;
    Scaled found;
    uint64_t mask = 0;
    const auto shifted = m_Shl(m_Value(found.value), m_ConstantInt(found.shift));
    if (!made.getType()->isIntegerTy(64) ||
        !match(&made, m_And(m_CombineOr(shifted, m_Add(shifted, m_ConstantInt(found.addend))),
                            m_ConstantInt(mask))) ||
        found.shift >= 32 || mask != uint64_t{UINT32_MAX} << found.shift ||
        std::cmp_less(std::countr_zero(found.addend), found.shift))
        return std::nullopt;
    found.addend >>= found.shift;
    return found;
}

// The analyses follow only masks of low bits.
void mask_before_scaling(BasicBlock& block) {
    for (Instruction& made : llvm::make_early_inc_range(block)) {
        const std::optional<Scaled> scaled = as_scaled(made);
        if (!scaled) continue;
        llvm::IRBuilder<> b(&made);
        Value* const low = b.CreateAnd(b.CreateAdd(scaled->value, b.getInt64(scaled->addend)), UINT32_MAX);
        made.replaceAllUsesWith(b.CreateShl(low, scaled->shift, "", true, true));
        made.eraseFromParent();
    }
}

// As of the int that atoi returns, to a length in elements and to one in bytes.
bool is_widening(const Instruction& made) {
    using namespace llvm::PatternMatch;
    if (as_scaled(made)) return true;
    return made.getType()->isIntegerTy(64) &&
           match(&made, m_AShr(m_Shl(m_Value(), m_SpecificInt(32)), m_ConstantInt()));
}

class Copier {
public:
    Copier(const Region& region, const llvm::DenseSet<const BasicBlock*>& replaced, bool traces_shifts)
        : region_(region),
          replaced_(replaced),
          traces_shifts_(traces_shifts),
          context_(region.entry->getContext()) {}

    Outline copy() {
        result_.originals.insert_range(region_.blocks);
        find_outputs();
        find_inputs();
        const std::vector<llvm::LoadInst*> earlier = find_earlier_loads();
        const std::vector<llvm::LoadInst*> loaded = find_loaded_inputs();
        make_function();
        for (const Instruction* made : traced_) {
            Instruction* const copy = made->clone();
            copy->insertInto(result_.prologue_end, result_.prologue_end->end());
            copies_[made] = copy;
        }
        llvm::IRBuilder<>(result_.prologue_end).CreateBr(result_.body);
        region_.entry->getTerminator()->clone()->insertInto(result_.body, result_.body->end());
        for (const BasicBlock* block : region_.blocks)
            copies_[block] = llvm::CloneBasicBlock(block, copies_, "", result_.function.get());
        const auto is_dead = [&](BasicBlock* next) {
            return next != region_.exit && !region_.blocks.contains(next);
        };
        for (BasicBlock* block : region_.blocks)
            close_dead_ends(*llvm::cast<BasicBlock>(copies_[block]), *region_.entry->getParent(), is_dead);
        remap();
        if (traces_shifts_) mask_before_scaling(*result_.prologue_end);
        hold_outputs();
        const auto noted = [&](llvm::LoadInst* load) {
            return Outline::EarlierLoad{copy_of(load), copy_of(load->getPointerOperand()), is_recent(*load)};
        };
        for (llvm::LoadInst* load : earlier) result_.earlier_loads.push_back(noted(load));
        for (llvm::LoadInst* load : loaded) {
            const Outline::EarlierLoad note = noted(load);
            if (load->getType()->isPointerTy()) result_.origins.push_back(note);
            if (note.is_recent && !llvm::is_contained(earlier, load)) result_.earlier_loads.push_back(note);
        }
        drop_freezes(result_);
        return std::move(result_);
    }

private:
    bool is_inside(const Value* value) const {
        const auto* instruction = llvm::dyn_cast<Instruction>(value);
        return instruction != nullptr &&
               region_.blocks.contains(const_cast<BasicBlock*>(instruction->getParent()));
    }
    bool leads_inside(BasicBlock* block) const {
        return block == region_.entry || region_.blocks.contains(block);
    }

    // A use counts if the exit leads to it. Uses in dead ends keep their values from the loops as written.
    void find_outputs() {
        for (llvm::PHINode& phi : region_.exit->phis()) result_.outputs.push_back(&phi);
        const llvm::SmallPtrSet<BasicBlock*, 1> again{region_.entry};
        const auto is_later = [&](const llvm::Use& use) {
            const auto* phi = llvm::dyn_cast<llvm::PHINode>(use.getUser());
            BasicBlock* const from = phi != nullptr ? phi->getIncomingBlock(use)
                                                    : llvm::cast<Instruction>(use.getUser())->getParent();
            if (phi != nullptr ? leads_inside(from) : is_inside(use.getUser())) return false;
            return from == region_.exit || llvm::isPotentiallyReachable(region_.exit, from, &again);
        };
        for (BasicBlock* block : region_.blocks) {
            for (Instruction& instruction : *block) {
                if (llvm::any_of(instruction.uses(), is_later)) result_.outputs.push_back(&instruction);
            }
        }
    }

    void find_inputs() {
        for (Value* operand : region_.entry->getTerminator()->operands()) take(operand, 0);
        for (BasicBlock* block : region_.blocks) {
            for (Instruction& instruction : *block) {
                for (Value* operand : instruction.operands()) take(operand, 0);
            }
        }
        for (llvm::PHINode& phi : region_.exit->phis()) {
            for (const llvm::Use& use : phi.incoming_values()) {
                if (leads_inside(phi.getIncomingBlock(use))) take(use.get(), 0);
            }
        }
    }

    // Those that lead to the first values of phis. Their addresses become inputs too.
    std::vector<llvm::LoadInst*> find_earlier_loads() {
        constexpr size_t most = 32;
        llvm::SetVector<Value*> sources;
        for (BasicBlock* block : region_.blocks) {
            for (llvm::PHINode& phi : block->phis()) sources.insert_range(phi.incoming_values());
        }
        std::vector<llvm::LoadInst*> found;
        for (size_t i = 0; i < sources.size() && found.size() < most; i++) {
            auto* const made = llvm::dyn_cast<Instruction>(sources[i]);
            if (made == nullptr || is_inside(made) || !made->getType()->isIntOrPtrTy() ||
                replaced_.contains(made->getParent()))
                continue;
            if (llvm::is_contained(traced_, made)) sources.insert_range(made->operand_values());
            auto* const load = llvm::dyn_cast<llvm::LoadInst>(made);
            if (load == nullptr || !load->isSimple() ||
                llvm::isa<llvm::FreezeInst>(load->getPointerOperand()))
                continue;
            take(load->getPointerOperand(), 0);
            sources.insert(load->getPointerOperand());
            found.push_back(load);
        }
        return found;
    }

    // Whether nothing that is likely to change the value comes between its load and the region.
    bool is_recent(const llvm::LoadInst& load) const {
        constexpr size_t most_blocks = 64;
        const auto may_change = [&](const Instruction& made) {
            const auto* store = llvm::dyn_cast<llvm::StoreInst>(&made);
            return store != nullptr
                       ? store->getValueOperand()->getType()->isPointerTy() ||
                             store->getPointerOperand() == load.getPointerOperand()
                       : llvm::isa<llvm::CallBase>(made) && !llvm::isa<llvm::IntrinsicInst>(made) &&
                             !llvm::cast<llvm::CallBase>(made).onlyReadsMemory() &&
                             !made.getType()->isFloatingPointTy();
        };
        llvm::SmallSetVector<const BasicBlock*, 8> between;
        between.insert(region_.entry);
        for (size_t i = 0; i < between.size(); i++) {
            const bool is_first = between[i] == load.getParent();
            if (i == most_blocks || std::any_of(is_first ? load.getIterator() : between[i]->begin(),
                                                between[i]->end(), may_change))
                return false;
            if (!is_first) between.insert_range(predecessors(between[i]));
        }
        return true;
    }

    // The pointers and sizes among the inputs that came from memory. Their addresses become inputs too.
    std::vector<llvm::LoadInst*> find_loaded_inputs() {
        constexpr size_t most = 48;
        std::vector<llvm::LoadInst*> found;
        for (size_t i = 0; i < result_.inputs.size() && found.size() < most; i++) {
            auto* const load = llvm::dyn_cast<llvm::LoadInst>(result_.inputs[i]);
            if (load == nullptr || !load->getType()->isIntOrPtrTy() || !load->isSimple() ||
                replaced_.contains(load->getParent()) ||
                llvm::isa<llvm::FreezeInst>(load->getPointerOperand()) ||
                is_inside(load->getPointerOperand()))
                continue;
            take(load->getPointerOperand(), 0);
            found.push_back(load);
        }
        return found;
    }

    void take(Value* value, int depth) {
        if (!llvm::isa<Instruction, llvm::Argument>(value) || is_inside(value) ||
            !taken_.insert(value).second)
            return;
        auto* const made = llvm::dyn_cast<Instruction>(value);
        if (made == nullptr || depth == deepest_trace || replaced_.contains(made->getParent()) ||
            !(is_worth_tracing(*made) || (traces_shifts_ && is_widening(*made)))) {
            if (value->getType()->isTokenTy()) throw UserError("it is part of a coroutine or a handler");
            result_.inputs.push_back(value);
            return;
        }
        for (Value* operand : made->operands()) take(operand, depth + 1);
        traced_.push_back(made);
    }

    void make_function() {
        std::vector<llvm::Type*> types;
        for (const Value* input : result_.inputs) types.push_back(input->getType());
        types.push_back(llvm::PointerType::getUnqual(context_));
        llvm::Function& host = *region_.entry->getParent();
        llvm::Function* const function =
            llvm::Function::Create(llvm::FunctionType::get(llvm::Type::getInt1Ty(context_), types, false),
                                   llvm::GlobalValue::InternalLinkage, "thalweg.gate", host.getParent());
        result_.function.reset(function);
        if (host.mustProgress()) function->setMustProgress();
        for (size_t i = 0; i < result_.inputs.size(); i++) {
            const Value& input = *result_.inputs[i];
            copies_[&input] = function->getArg(i);
            if (!input.getType()->isPointerTy()) continue;
            bool may_be_null = false;
            bool may_be_freed = false;
            const uint64_t bytes =
                input.getPointerDereferenceableBytes(host.getDataLayout(), may_be_null, may_be_freed);
            if (bytes > 0 && !may_be_null) function->addDereferenceableParamAttr(i, bytes);
        }
        for (BasicBlock** block : {&result_.prologue_end, &result_.body, &result_.finish})
            *block = BasicBlock::Create(context_, "", function);
        result_.prologue.insert(result_.prologue_end);

        copies_[region_.entry] = result_.body;
        copies_[region_.exit] = result_.finish;
    }

    void remap() {
        for (BasicBlock& block : *result_.function) {
            for (Instruction& instruction : block) {
                instruction.dropDbgRecords();
                llvm::RemapInstruction(&instruction, copies_,
                                       llvm::RF_NoModuleLevelChanges | llvm::RF_IgnoreMissingLocals);
            }
        }
    }

    Value* copy_of(Value* value) { return llvm::isa<llvm::Constant>(value) ? value : &*copies_[value]; }

    void hold_outputs() {
        llvm::IRBuilder<> builder(result_.finish);
        std::vector<Value*> values;
        for (Instruction* output : result_.outputs) {
            if (is_inside(output)) {
                values.push_back(copy_of(output));
                continue;
            }
            const auto* original = llvm::cast<llvm::PHINode>(output);
            llvm::PHINode* const phi = builder.CreatePHI(output->getType(), 2);
            for (const llvm::Use& use : original->incoming_values()) {
                BasicBlock* const from = original->getIncomingBlock(use);
                if (leads_inside(from))
                    phi->addIncoming(copy_of(use.get()), llvm::cast<BasicBlock>(copies_[from]));
            }
            values.push_back(phi);
        }
        for (Value* value : values) builder.CreateFreeze(value);
        builder.CreateRet(builder.getTrue());
    }

    const Region& region_;
    const llvm::DenseSet<const BasicBlock*>& replaced_;
    bool traces_shifts_;
    llvm::LLVMContext& context_;
    Outline result_;
    llvm::DenseSet<const Value*> taken_;
    std::vector<const Instruction*> traced_;  // operands first
    llvm::ValueToValueMapTy copies_;
};

}  // namespace

llvm::BasicBlock* Outline::declined() const {
    BasicBlock* const block = BasicBlock::Create(function->getContext(), "", function.get());
    llvm::IRBuilder<>(block).CreateRet(llvm::ConstantInt::getFalse(block->getContext()));
    return block;
}

void Outline::test(Value* condition, bool holds) {
    BasicBlock* const next = BasicBlock::Create(function->getContext(), "", function.get());
    prologue_end->getTerminator()->eraseFromParent();
    llvm::IRBuilder<> builder(prologue_end);
    BasicBlock* const out = declined();
    builder.CreateCondBr(builder.CreateFreeze(condition), holds ? next : out, holds ? out : next);
    llvm::IRBuilder<>(next).CreateBr(body);
    prologue.insert(next);
    prologue_end = next;
}

Value* Outline::origin_of(Value* pointer) const {
    if (auto* load = llvm::dyn_cast<llvm::LoadInst>(pointer)) return load->getPointerOperand();
    const auto found = std::ranges::find(origins, pointer, &EarlierLoad::value);
    return found != origins.end() ? found->address : nullptr;
}

Value* Outline::adopt(Instruction& instruction) const {
    instruction.dropUBImplyingAttrsAndUnknownMetadata();
    for (Instruction& earlier : llvm::instructions(*function)) {
        if (llvm::isa<llvm::LoadInst>(instruction)) break;
        if (&earlier == &instruction || !is_invariant(&earlier) ||
            !earlier.isIdenticalToWhenDefined(&instruction))
            continue;
        earlier.andIRFlags(&instruction);
        instruction.replaceAllUsesWith(&earlier);
        instruction.eraseFromParent();
        return &earlier;
    }
    instruction.moveBefore(prologue_end->getTerminator()->getIterator());
    return &instruction;
}

Outline outline(const Region& region, const llvm::DenseSet<const llvm::BasicBlock*>& replaced,
                bool traces_shifts) {
    return Copier(region, replaced, traces_shifts).copy();
}

void drop_freezes(Outline& outline) {
    for (Instruction& instruction : llvm::make_early_inc_range(llvm::instructions(*outline.function))) {
        if (!llvm::isa<llvm::FreezeInst>(instruction) || instruction.getParent() == outline.finish) continue;
        instruction.replaceAllUsesWith(instruction.getOperand(0));
        instruction.eraseFromParent();
    }
}

void close_dead_ends(BasicBlock& block, const llvm::Function& host,
                     const std::function<bool(BasicBlock*)>& is_dead) {
    if (llvm::none_of(successors(&block), is_dead)) return;
    Instruction* const last = block.getTerminator();
    llvm::IRBuilder<> builder(last);
    auto* const invoke = llvm::dyn_cast<llvm::InvokeInst>(last);
    const auto* branch = llvm::dyn_cast<llvm::BranchInst>(last);
    if (invoke != nullptr && !is_dead(invoke->getNormalDest()) && is_replaceable(*invoke, host)) {
        invoke->replaceAllUsesWith(builder.Insert(llvm::createCallMatchingInvoke(invoke)));
        builder.CreateBr(invoke->getNormalDest());
    } else if (branch != nullptr && branch->isConditional() && !llvm::all_of(successors(&block), is_dead)) {
        const bool stays_if = is_dead(branch->getSuccessor(1));
        Value* const stays = stays_if ? branch->getCondition() : builder.CreateNot(branch->getCondition());
        require_condition(stays, *last);
        builder.CreateBr(branch->getSuccessor(stays_if ? 0 : 1));
    } else {
        throw UserError(invoke != nullptr ? "it calls a function that may throw"
                                          : "it has a switch that may end the program",
                        location_of(last->getDebugLoc().get()));
    }
    last->eraseFromParent();
}

void require_condition(Value* condition, Instruction& before) {
    llvm::IRBuilder<> b(&before);
    b.CreateIntrinsic(llvm::Intrinsic::expect, {b.getInt1Ty()}, {condition, b.getTrue()});
}

llvm::Value* required_condition(const llvm::Instruction& instruction) {
    const auto* call = llvm::dyn_cast<llvm::IntrinsicInst>(&instruction);
    const bool stands_for_exit = call != nullptr && call->getIntrinsicID() == llvm::Intrinsic::expect;
    return stands_for_exit ? call->getArgOperand(0) : nullptr;
}

}  // namespace thalweg::c
