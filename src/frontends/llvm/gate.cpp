#include "frontends/llvm/gate.h"

#include <llvm/Analysis/LoopInfo.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/DebugInfo.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/MDBuilder.h>
#include <llvm/IR/Module.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>
#include <llvm/Transforms/Utils/Cloning.h>
#include <llvm/Transforms/Utils/SSAUpdater.h>

#include "frontends/llvm/evaluator.h"
#include "frontends/llvm/kernels.h"
#include "frontends/llvm/marks.h"
#include "frontends/loops/overheads.h"
#include "ir/error.h"
#include "runtime/guest/guest.h"

namespace thalweg::c {
namespace {

using llvm::BasicBlock;
using llvm::Value;

void decline_unless(const Outline& outline, Value* condition, llvm::Instruction& before) {
    BasicBlock* const first = before.getParent();
    BasicBlock* const rest = first->splitBasicBlock(&before);
    first->getTerminator()->eraseFromParent();
    // Only short calls can feel the gate, so registers and layout should suit those.
    llvm::IRBuilder<>(first).CreateCondBr(condition, rest, outline.declined(),
                                          llvm::MDBuilder(first->getContext()).createUnlikelyBranchWeights());
}

// Has the value computed by `place`, if it is only arithmetic on what is known there.
bool raise(Value* value, llvm::Instruction& place, const llvm::DominatorTree& dominators) {
    auto* const made = llvm::dyn_cast<llvm::Instruction>(value);
    if (made == nullptr || dominators.dominates(made, &place)) return true;
    if (made->mayReadOrWriteMemory() || !llvm::isSafeToSpeculativelyExecute(made) ||
        !llvm::all_of(made->operands(), [&](Value* operand) { return raise(operand, place, dominators); })) {
        return false;
    }
    made->moveBefore(place.getIterator());
    return true;
}

// Timing must not decide between two ways that may round differently.
bool is_raced(const Replacement& replacement) {
    return replacement.least_work > 0 && replacement.lifting.lifted.is_exact;
}

Value* lap_in(llvm::IRBuilder<>& b, const Replacement& replacement, Value* room) {
    return at(b, room, replacement.lifting.outputs.size() * output_bytes);
}

// Spares small calls the probes that come before their sizes are known.
void test_likely_work(const Replacement& replacement) {
    constexpr int64_t likely_size = 64;
    const Lifting& lifting = replacement.lifting;
    llvm::Instruction& probe = *replacement.outline.doubtful[0];
    const llvm::DominatorTree dominators(*probe.getFunction());
    llvm::IRBuilder<> b(&probe);
    Evaluator evaluate(b);
    for (size_t i = 0; i < lifting.scalars.size(); i++) {
        const Expr name = lifting.lifted.function.scalars[i];
        if (!contains(lifting.lifted.work, name)) continue;
        const bool is_known = raise(lifting.scalars[i], probe, dominators);
        evaluate.define(name, widened(b, is_known ? b.CreateFreeze(lifting.scalars[i])
                                                  : llvm::ConstantInt::get(lifting.scalars[i]->getType(),
                                                                           likely_size, false, true)));
    }
    decline_unless(replacement.outline, evaluate(le(replacement.least_work, lifting.lifted.work)), probe);
}

// It comes before the probes if it can, as they are system calls.
void test_work(const Replacement& replacement, llvm::Instruction& call) {
    const Outline& outline = replacement.outline;
    const Lifting& lifting = replacement.lifting;
    const Expr is_enough = le(replacement.least_work, lifting.lifted.work);
    const Expr pays_for_probes =
        le(work_for_probes(lifting.lifted, std::ssize(outline.doubtful)), lifting.lifted.work);
    const llvm::DominatorTree dominators(*outline.function);
    llvm::Instruction* place = outline.doubtful.empty() ? &call : outline.doubtful[0];
    std::vector<std::pair<Expr, Value*>> sizes;
    for (size_t i = 0; i < lifting.scalars.size(); i++) {
        if (!contains(pays_for_probes, lifting.lifted.function.scalars[i]) &&
            !contains(is_enough, lifting.lifted.function.scalars[i]))
            continue;
        sizes.emplace_back(lifting.lifted.function.scalars[i], lifting.scalars[i]);
        if (!raise(lifting.scalars[i], *place, dominators)) place = &call;
    }
    if (place == &call && !outline.doubtful.empty()) test_likely_work(replacement);
    llvm::IRBuilder<> b(place);
    Evaluator evaluate(b);
    for (const auto& [name, size] : sizes) evaluate.define(name, widened(b, b.CreateFreeze(size)));
    Value* const work = evaluate(lifting.lifted.work);
    decline_unless(outline, evaluate(is_enough), *place);
    b.SetInsertPoint(place);
    decline_unless(outline, evaluate(pays_for_probes), *place);
    decline_unless(outline, pays_to_start(work, *place), *place);
    if (!is_raced(replacement)) return;
    b.SetInsertPoint(place);
    // Sizes are alike if they have as many bits.
    Value* kind = b.getInt64(1);
    for (const Expr length : lengths_of(lifting.lifted)) {
        Value* const zeros = b.CreateBinaryIntrinsic(llvm::Intrinsic::ctlz, evaluate(length), b.getFalse());
        kind = b.CreateAdd(b.CreateMul(kind, b.getInt64(67)), zeros);
    }
    llvm::Function& gate = *outline.function;
    llvm::Type* const type = llvm::ArrayType::get(b.getInt64Ty(), THALWEG_RACE_BYTES / sizeof(int64_t));
    Value* const races =
        new llvm::GlobalVariable(*gate.getParent(), type, false, llvm::GlobalValue::InternalLinkage,
                                 llvm::Constant::getNullValue(type), "thalweg.races");
    Value* const lap = lap_in(b, replacement, gate.getArg(gate.arg_size() - 1));
    decline_unless(outline, call_runtime(b, "thalweg_guest_start", b.getInt32Ty(), {races, kind, work, lap}),
                   *place);
}

// Turns positions into what they stand for, and stores the cells.
void finish_swaps(llvm::IRBuilder<>& b, const Outline& outline, Value* room) {
    for (size_t i = 0; i < outline.outputs.size() + outline.cells.size(); i++) {
        Value* const place = at(b, room, i * output_bytes);
        if (const std::vector<Value*> values = outline.choices.lookup(i); !values.empty()) {
            Value* const position = b.CreateLoad(b.getInt64Ty(), place);
            Value* chosen = values[0];
            for (size_t k = 1; k < values.size(); k++)
                chosen = b.CreateSelect(b.CreateICmpEQ(position, b.getInt64(k)), values[k], chosen);
            b.CreateStore(chosen, place);
        }
        if (i < outline.outputs.size()) continue;
        const Outline::Cell& cell = outline.cells[i - outline.outputs.size()];
        b.CreateAlignedStore(b.CreateLoad(cell.type, place), cell.address, llvm::Align(1));
    }
}

// Puts the test of the work and the call of the entry in place of the outline's loops.
void make_gate(Replacement& replacement, llvm::Function& host, const Machine& machine) {
    const Outline& outline = replacement.outline;
    const Lifting& lifting = replacement.lifting;
    llvm::Function& gate = *outline.function;
    outline.prologue_end->getTerminator()->eraseFromParent();
    llvm::IRBuilder<> b(outline.prologue_end);
    b.SetCurrentDebugLocation({});

    std::vector<Value*> arguments = lifting.scalars;
    arguments.insert(arguments.end(), lifting.roots.begin(), lifting.roots.end());
    for (llvm::LoadInst* load : outline.hoisted) arguments.push_back(load->getPointerOperand());
    for (const Outline::Cell& cell : outline.cells) arguments.push_back(cell.address);
    // They may be poison where the loops would not have used them.
    for (Value*& argument : arguments) argument = b.CreateFreeze(argument);
    Value* const room = gate.getArg(gate.arg_size() - 1);
    arguments.push_back(room);

    llvm::CallInst* const call = b.CreateCall(write_entry(replacement, host, arguments, machine), arguments);
    continue_if(b, call, outline.declined());
    for (size_t i = 0; i < lifting.outputs.size(); i++) {
        const auto& [invariant, result] = lifting.outputs[i];
        if (invariant == nullptr) continue;
        Value* const place = at(b, room, i * output_bytes);
        b.CreateStore(result ? b.CreatePtrAdd(invariant, b.CreateLoad(b.getInt64Ty(), place)) : invariant,
                      place);
    }
    finish_swaps(b, outline, room);
    b.CreateRet(b.getTrue());
    llvm::EliminateUnreachableBlocks(gate);
    if (replacement.least_work > 0) test_work(replacement, *call);
    for (llvm::LoadInst* load : outline.doubtful) {
        b.SetInsertPoint(load);
        decline_unless(outline,
                       call_runtime(b, "thalweg_guest_can_read", b.getInt32Ty(),
                                    b.CreateFreeze(load->getPointerOperand())),
                       *load);
    }
    if (replacement.device_code) {
        b.SetInsertPoint(gate.getEntryBlock().getFirstNonPHIOrDbgOrAlloca());
        call_runtime(b, "thalweg_guest_note_offloaded_region", b.getVoidTy(), {});
    }
    llvm::stripDebugInfo(gate);
}

struct Detour {
    llvm::CallInst* call;
    BasicBlock* done;
    std::vector<Value*> outputs;
};

Detour add_detour(const Replacement& replacement, llvm::Function& host) {
    const Region& region = replacement.region;
    const Outline& outline = replacement.outline;
    llvm::IRBuilder<> b(&*host.getEntryBlock().getFirstInsertionPt());
    Value* room = llvm::ConstantPointerNull::get(b.getPtrTy());
    const size_t count =
        replacement.lifting.outputs.size() + (is_raced(replacement) ? sizeof(thalweg_lap) / output_bytes : 0);
    if (count > 0) room = b.CreateAlloca(llvm::ArrayType::get(b.getInt64Ty(), count));
    if (is_raced(replacement)) {
        b.SetInsertPoint(host.getEntryBlock().getFirstNonPHIOrDbgOrAlloca());
        b.CreateStore(llvm::ConstantPointerNull::get(b.getPtrTy()), lap_in(b, replacement, room));
    }

    BasicBlock* const as_written = region.entry->splitBasicBlock(region.entry->getTerminator());
    region.entry->getTerminator()->eraseFromParent();
    b.SetInsertPoint(region.entry);
    b.SetCurrentDebugLocation(region.loops[0]->getStartLoc());
    std::vector<Value*> arguments = outline.inputs;
    arguments.push_back(room);
    Detour detour{b.CreateCall(outline.function.get(), arguments),
                  BasicBlock::Create(b.getContext(), "", &host)};
    b.CreateCondBr(detour.call, detour.done, as_written);
    b.SetInsertPoint(detour.done);
    for (size_t i = 0; i < outline.outputs.size(); i++) {
        llvm::Instruction* const output = outline.outputs[i];
        detour.outputs.push_back(b.CreateLoad(output->getType(), at(b, room, i * output_bytes)));
        if (output->getParent() == region.exit)
            llvm::cast<llvm::PHINode>(output)->addIncoming(detour.outputs.back(), detour.done);
    }
    b.CreateBr(region.exit);
    return detour;
}

void finish_lap(const Replacement& replacement, const Detour& detour) {
    const BasicBlock::iterator first = replacement.region.exit->getFirstInsertionPt();
    llvm::IRBuilder<> b(&*first);
    b.SetCurrentDebugLocation(detour.call->getDebugLoc());
    Value* const lap = lap_in(b, replacement, detour.call->getArgOperand(detour.call->arg_size() - 1));
    Value* const is_timed = b.CreateIsNotNull(b.CreateLoad(b.getPtrTy(), lap));
    b.SetInsertPoint(llvm::SplitBlockAndInsertIfThen(
        is_timed, first, false, llvm::MDBuilder(b.getContext()).createUnlikelyBranchWeights()));
    call_runtime(b, "thalweg_guest_finish", b.getVoidTy(), lap);
}

// Uses after the region now have two sources.
void merge_outputs(const Replacement& replacement, const Detour& detour) {
    for (size_t i = 0; i < detour.outputs.size(); i++) {
        llvm::Instruction* const output = replacement.outline.outputs[i];
        if (output->getParent() == replacement.region.exit) continue;
        llvm::SSAUpdater updater;
        updater.Initialize(output->getType(), "");
        updater.AddAvailableValue(output->getParent(), output);
        updater.AddAvailableValue(detour.done, detour.outputs[i]);
        for (llvm::Use& use : llvm::make_early_inc_range(output->uses())) {
            if (!replacement.region.blocks.contains(
                    llvm::cast<llvm::Instruction>(use.getUser())->getParent()))
                updater.RewriteUseAfterInsertions(use);
        }
        updater.UpdateDebugValues(output);
    }
}

}  // namespace

void install(std::vector<Replacement>& replacements, llvm::Function& host, const Machine& machine) {
    for (Replacement& replacement : replacements) make_gate(replacement, host, machine);
    // One region's outputs may be the next one's inputs, so all calls must exist before uses are rewritten.
    std::vector<Detour> detours;
    for (const Replacement& replacement : replacements) {
        for (llvm::Loop* loop : replacement.region.loops) leave_alone(*loop);
        detours.push_back(add_detour(replacement, host));
    }
    for (size_t i = 0; i < detours.size(); i++) merge_outputs(replacements[i], detours[i]);
    for (size_t i = 0; i < detours.size(); i++) {
        if (is_raced(replacements[i])) finish_lap(replacements[i], detours[i]);
    }
    for (const Detour& detour : detours) {
        llvm::InlineFunctionInfo unused;
        require(llvm::InlineFunction(*detour.call, unused).isSuccess(), "a gate could not be inlined");
    }
}

}  // namespace thalweg::c
