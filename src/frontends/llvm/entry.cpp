#include "frontends/llvm/entry.h"

#include <llvm/Analysis/LoopInfo.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/DebugInfo.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>
#include <llvm/Transforms/Utils/Cloning.h>

#include <llvm/Transforms/Utils/SSAUpdater.h>

#include <cstddef>

#include "frontends/llvm/kernels.h"
#include "frontends/llvm/marks.h"
#include "frontends/llvm/scan.h"
#include "ir/error.h"
#include "passes/row_tables.h"
#include "runtime/guest/guest.h"

namespace thalweg::c {
namespace {

using llvm::BasicBlock;
using llvm::Value;

constexpr uint64_t output_bytes = 8;

// Emits fixed expressions, and notes whether any of them overflows.
class Evaluator {
public:
    explicit Evaluator(llvm::IRBuilder<>& builder) : b_(builder), overflows_(builder.getFalse()) {}

    void define(Expr name, Value* value) { known_[name] = value; }
    Value* overflows() const { return overflows_; }

    Value* operator()(Expr root) {
        visit(root, [&](Expr part) {
            if (!known_.contains(part)) define(part, evaluate(part));
        });
        return known_.at(root);
    }

private:
    llvm::Type* type_of(Expr expr) {
        return b_.getIntNTy(expr.scalar() == Scalar::Bool ? 1 : 8 * size_of(expr.scalar()));
    }

    Value* checked(llvm::Intrinsic::ID id, Value* a, Value* b) {
        Value* const both = b_.CreateBinaryIntrinsic(id, a, b);
        overflows_ = b_.CreateOr(overflows_, b_.CreateExtractValue(both, 1));
        return b_.CreateExtractValue(both, 0);
    }

    // A divisor may be known to be positive only under a branch. Any other counts as an overflow.
    Value* divide(Op op, Value* a, Value* b) {
        overflows_ = b_.CreateOr(overflows_, b_.CreateICmpSLT(b, b_.getInt64(1)));
        Value* const divisor = b_.CreateBinaryIntrinsic(llvm::Intrinsic::smax, b, b_.getInt64(1));
        Value* const rest = b_.CreateSRem(a, divisor);
        Value* const is_negative = b_.CreateICmpSLT(rest, b_.getInt64(0));
        if (op == Op::Mod) return b_.CreateSelect(is_negative, b_.CreateAdd(rest, divisor), rest);
        return b_.CreateSub(b_.CreateSDiv(a, divisor), b_.CreateZExt(is_negative, a->getType()));
    }

    Value* evaluate(Expr expr) {
        if (expr.is(ExprKind::Constant))
            return llvm::ConstantInt::get(type_of(expr), expr->constant.integer, is_signed(expr.scalar()));
        require(expr.is(ExprKind::Apply), "an entry's expression is not fixed");
        Value* const a = known_.at(expr.operand(0));
        Value* const b = known_.at(expr->operands.back());
        const bool has_sign = is_signed(expr.operand(0).scalar());
        switch (expr->op) {
            case Op::Add: return checked(llvm::Intrinsic::sadd_with_overflow, a, b);
            case Op::Sub: return checked(llvm::Intrinsic::ssub_with_overflow, a, b);
            case Op::Mul: return checked(llvm::Intrinsic::smul_with_overflow, a, b);
            case Op::Neg: return checked(llvm::Intrinsic::ssub_with_overflow, b_.getInt64(0), a);
            case Op::Abs: return (*this)(max(expr.operand(0), -expr.operand(0)));
            case Op::FloorDiv:
            case Op::Mod: return divide(expr->op, a, b);
            case Op::Min: return b_.CreateBinaryIntrinsic(llvm::Intrinsic::smin, a, b);
            case Op::Max: return b_.CreateBinaryIntrinsic(llvm::Intrinsic::smax, a, b);
            case Op::Eq: return b_.CreateICmpEQ(a, b);
            case Op::Ne: return b_.CreateICmpNE(a, b);
            case Op::Lt: return has_sign ? b_.CreateICmpSLT(a, b) : b_.CreateICmpULT(a, b);
            case Op::Le: return has_sign ? b_.CreateICmpSLE(a, b) : b_.CreateICmpULE(a, b);
            case Op::And: return b_.CreateAnd(a, b);
            case Op::Or: return b_.CreateOr(a, b);
            case Op::Xor: return b_.CreateXor(a, b);
            case Op::Not: return b_.CreateNot(a);
            case Op::Select: return b_.CreateSelect(a, known_.at(expr.operand(1)), b);
            case Op::Cast:
                return expr.scalar() == Scalar::Bool ? b_.CreateIsNotNull(a)
                                                     : b_.CreateIntCast(a, type_of(expr), has_sign);
            default: throw InternalError("an entry cannot evaluate " + std::string(info(expr->op).name));
        }
    }

    llvm::IRBuilder<>& b_;
    Value* overflows_;
    std::unordered_map<Expr, Value*> known_;
};

// Narrow integers are unsigned in the IR.
Value* widened(llvm::IRBuilder<>& b, Value* value) {
    if (!value->getType()->isIntegerTy() || value->getType()->isIntegerTy(1)) return value;
    return b.CreateIntCast(value, b.getInt64Ty(), value->getType()->getIntegerBitWidth() >= 32);
}

Value* at(llvm::IRBuilder<>& b, Value* pointer, uint64_t bytes) {
    return b.CreateConstGEP1_64(b.getInt8Ty(), pointer, bytes);
}

// Goes on in a new block if the condition holds.
void continue_if(llvm::IRBuilder<>& b, Value* condition, BasicBlock* otherwise) {
    BasicBlock* const next = BasicBlock::Create(b.getContext(), "", otherwise->getParent());
    b.CreateCondBr(condition, next, otherwise);
    b.SetInsertPoint(next);
}

// The function that makes the remaining tests and runs the kernel. It takes the scalars, the roots, the
// addresses that were read ahead, those of the cells, and room for the results.
class EntryWriter {
public:
    EntryWriter(const Replacement& replacement, llvm::Function& host)
        : replacement_(replacement),
          lifted_(replacement.lifting.lifted),
          host_(host),
          b_(host.getContext()) {}

    llvm::Function* write(llvm::ArrayRef<Value*> arguments, const Machine& machine) {
        declare(arguments);
        BasicBlock* const start = BasicBlock::Create(b_.getContext(), "", entry_);
        BasicBlock* const declined = BasicBlock::Create(b_.getContext(), "", entry_);
        llvm::IRBuilder<>(declined).CreateRet(b_.getFalse());
        b_.SetInsertPoint(start);
        const Function& function = lifted_.function;
        const Outline& outline = replacement_.outline;
        const size_t watched = outline.hoisted.size() + outline.cells.size();
        // Each array may have a table.
        cells_ = room((function.scalars.size() + (2 * function.arrays.size()) + function.results.size()) *
                      sizeof(thalweg_cell));
        spans_ =
            room((function.arrays.size() + lifted_.table_tests.size() + watched + 1) * sizeof(thalweg_span));
        Value* const error_number =
            b_.CreateCall(host_.getParent()->getOrInsertFunction("__errno_location", b_.getPtrTy()));

        pass_scalars(declined);
        Value* holds = pass_arrays();
        for (const TableTest& test : lifted_.table_tests) {
            Value* const rows = add_tables(test.root, test.levels, static_cast<int>(test.entry), false);
            b_.CreateStore(evaluate_(test.expected), at(b_, rows, offsetof(thalweg_rows, expected)));
        }
        for (size_t i = 0; i < watched; i++) {
            const bool is_cell = i >= outline.hoisted.size();
            llvm::Type* const type =
                is_cell ? outline.cells[i - outline.hoisted.size()].type : outline.hoisted[i]->getType();
            watch(entry_->getArg(function.scalars.size() + replacement_.lifting.roots.size() + i),
                  host_.getDataLayout().getTypeStoreSize(type), is_cell);
        }
        watch(error_number, sizeof(int), true);
        for (const Expr test : lifted_.tests) holds = b_.CreateAnd(holds, evaluate_(test));
        continue_if(b_, b_.CreateAnd(holds, b_.CreateNot(evaluate_.overflows())), declined);
        continue_if(b_, run_kernel(b_, host_, machine, replacement_.code, cells_, spans_, span_count_),
                    declined);
        take_results(error_number);
        b_.CreateRet(b_.getTrue());
        return entry_;
    }

private:
    void declare(llvm::ArrayRef<Value*> arguments) {
        std::vector<llvm::Type*> types;
        for (const Value* argument : arguments) types.push_back(argument->getType());
        entry_ = llvm::Function::createWithDefaultAttr(llvm::FunctionType::get(b_.getInt1Ty(), types, false),
                                                       llvm::GlobalValue::InternalLinkage, 0,
                                                       host_.getName() + ".thalweg.entry", host_.getParent());
        for (const char* kept : {"target-cpu", "target-features", "tune-cpu"}) {
            if (host_.hasFnAttribute(kept)) entry_->addFnAttr(host_.getFnAttribute(kept));
        }
        entry_->addFnAttr(llvm::Attribute::NoInline);
        entry_->addFnAttr(llvm::Attribute::NoUnwind);
        entry_->addFnAttr(generated_attribute);
    }

    Value* room(size_t bytes) {
        llvm::IRBuilder<> b(&entry_->getEntryBlock(), entry_->getEntryBlock().begin());
        llvm::AllocaInst* const made = b.CreateAlloca(llvm::ArrayType::get(b_.getInt8Ty(), bytes));
        made->setAlignment(llvm::Align(alignof(thalweg_cell)));
        return made;
    }

    Value* next_cell() { return at(b_, cells_, cell_count_++ * sizeof(thalweg_cell)); }

    void pass_scalars(BasicBlock* declined) {
        const Exprs& scalars = lifted_.function.scalars;
        for (size_t i = 0; i < scalars.size(); i++)
            evaluate_.define(scalars[i], widened(b_, entry_->getArg(i)));
        for (const Scan& each : lifted_.scans) {
            Value* const root = entry_->getArg(scalars.size() + each.root);
            Value* const first = b_.CreatePtrAdd(root, evaluate_(each.first));
            const Extremes found =
                scan(b_, first, b_.CreatePtrAdd(root, evaluate_(each.last)), each.step, each.bytes, declined);
            evaluate_.define(each.least, found.least);
            evaluate_.define(each.greatest, found.greatest);
        }
        for (const Expr scalar : scalars) {
            Value* const value = evaluate_(scalar);
            b_.CreateStore(scalar.scalar() == Scalar::Bool ? b_.CreateZExt(value, b_.getInt8Ty()) : value,
                           next_cell());
        }
    }

    // Returns whether they are aligned.
    Value* pass_arrays() {
        Value* are_aligned = b_.getTrue();
        size_t next_table = cell_count_ + lifted_.placements.size();
        for (size_t i = 0; i < lifted_.placements.size(); i++) {
            const Placement& placement = lifted_.placements[i];
            const ArrayParameter& array = lifted_.function.arrays[i];
            if (!placement.levels.empty()) {
                pass_rows(placement, array,
                          has_scattered_rows(array.container)
                              ? at(b_, cells_, next_table++ * sizeof(thalweg_cell))
                              : nullptr);
                continue;
            }
            Value* const root = entry_->getArg(lifted_.function.scalars.size() + placement.root);
            const auto address = [&](Expr bytes) { return b_.CreatePtrAdd(root, evaluate_(bytes)); };
            Value* const first = address(placement.begin);
            b_.CreateStore(first, next_cell());
            add_span(
                {first, address(placement.end), address(placement.known_begin), address(placement.known_end)},
                array.writable, placement.group);
            Value* const odd = b_.CreateAnd(b_.CreatePtrToInt(first, b_.getInt64Ty()),
                                            size_of(array.container.type.scalar) - 1);
            are_aligned = b_.CreateAnd(are_aligned, b_.CreateIsNull(odd));
        }
        cell_count_ = next_table;
        return are_aligned;
    }

    // Returns the thalweg_rows, which is otherwise zero.
    Value* add_tables(size_t root, const std::vector<TableLevel>& levels, int use, bool is_written) {
        static_assert(static_cast<int>(Entry::Int) == THALWEG_SAME_INT &&
                      static_cast<int>(Entry::Word) == THALWEG_SAME_WORD &&
                      static_cast<int>(Entry::Length) == THALWEG_SAME_LENGTH);
        Value* const rows = room(sizeof(thalweg_rows) + (levels.size() * sizeof(thalweg_level)));
        b_.CreateMemSet(rows, b_.getInt8(0), sizeof(thalweg_rows), llvm::Align(alignof(thalweg_rows)));
        b_.CreateStore(entry_->getArg(lifted_.function.scalars.size() + root),
                       at(b_, rows, offsetof(thalweg_rows, root)));
        b_.CreateStore(at(b_, rows, sizeof(thalweg_rows)), at(b_, rows, offsetof(thalweg_rows, levels)));
        fill(rows, {{offsetof(thalweg_rows, depth), std::ssize(levels)}, {offsetof(thalweg_rows, use), use}});
        for (size_t i = 0; i < levels.size(); i++) {
            fill(at(b_, rows, sizeof(thalweg_rows) + (i * sizeof(thalweg_level))),
                 {{offsetof(thalweg_level, begin), levels[i].begin},
                  {offsetof(thalweg_level, step), levels[i].step},
                  {offsetof(thalweg_level, count), levels[i].count},
                  {offsetof(thalweg_level, known_begin), levels[i].known_begin},
                  {offsetof(thalweg_level, known_end), levels[i].known_end}});
        }
        Value* const none = llvm::ConstantPointerNull::get(b_.getPtrTy());
        add_span({none, none, none, none}, is_written, 0, rows);
        return rows;
    }

    void pass_rows(const Placement& placement, const ArrayParameter& array, Value* table_cell) {
        Value* const rows = add_tables(placement.root, placement.levels, THALWEG_ROW, array.writable);
        fill(rows, {{offsetof(thalweg_rows, begin), placement.begin},
                    {offsetof(thalweg_rows, end), placement.end},
                    {offsetof(thalweg_rows, known_begin), placement.known_begin},
                    {offsetof(thalweg_rows, known_end), placement.known_end},
                    {offsetof(thalweg_rows, element_bytes), size_of(array.container.type.scalar)}});
        b_.CreateStore(next_cell(), at(b_, rows, offsetof(thalweg_rows, data)));
        if (table_cell != nullptr) b_.CreateStore(table_cell, at(b_, rows, offsetof(thalweg_rows, offsets)));
    }

    void fill(Value* record, std::initializer_list<std::pair<size_t, Expr>> fields) {
        for (const auto& [offset, value] : fields) b_.CreateStore(evaluate_(value), at(b_, record, offset));
    }

    void watch(Value* address, uint64_t bytes, bool is_written) {
        Value* const end = at(b_, address, bytes);
        // The groups of arrays count up from 0.
        add_span({address, end, address, end}, is_written, SIZE_MAX - span_count_);
    }

    void add_span(const std::array<Value*, 4>& ends, bool is_written, size_t group, Value* rows = nullptr) {
        Value* const span = at(b_, spans_, span_count_++ * sizeof(thalweg_span));
        b_.CreateStore(ends[0], at(b_, span, offsetof(thalweg_span, begin)));
        b_.CreateStore(ends[1], at(b_, span, offsetof(thalweg_span, end)));
        b_.CreateStore(ends[2], at(b_, span, offsetof(thalweg_span, known_begin)));
        b_.CreateStore(ends[3], at(b_, span, offsetof(thalweg_span, known_end)));
        b_.CreateStore(b_.getInt64(is_written ? 1 : 0), at(b_, span, offsetof(thalweg_span, written)));
        b_.CreateStore(b_.getInt64(group), at(b_, span, offsetof(thalweg_span, group)));
        b_.CreateStore(rows != nullptr ? rows : llvm::ConstantPointerNull::get(b_.getPtrTy()),
                       at(b_, span, offsetof(thalweg_span, rows)));
    }

    void take_results(Value* error_number) {
        const std::vector<Container>& results = lifted_.function.results;
        Value* const room = entry_->getArg(entry_->arg_size() - 1);
        std::vector<Value*> values;
        for (const Container& result : results) {
            Value* const bits = b_.CreateLoad(b_.getIntNTy(8 * size_of(result.type.scalar)), next_cell());
            values.push_back(bits);
            evaluate_.define(result(), result.type == Scalar::Bool ? b_.CreateIsNotNull(bits) : bits);
        }
        const std::vector<Lifting::Output>& outputs = replacement_.lifting.outputs;
        for (size_t i = 0; i < outputs.size(); i++) {
            if (const auto result = outputs[i].result)
                b_.CreateStore(values[*result], at(b_, room, i * output_bytes));
        }
        if (!lifted_.error_number) return;
        Value* const code = b_.CreateTrunc(evaluate_(lifted_.error_number), b_.getInt32Ty());
        Value* const before = b_.CreateLoad(b_.getInt32Ty(), error_number);
        b_.CreateStore(b_.CreateSelect(b_.CreateIsNull(code), before, code), error_number);
    }

    const Replacement& replacement_;
    const Lifted& lifted_;
    llvm::Function& host_;
    llvm::IRBuilder<> b_;
    Evaluator evaluate_{b_};
    llvm::Function* entry_ = nullptr;
    Value* cells_ = nullptr;
    Value* spans_ = nullptr;
    size_t cell_count_ = 0;
    int span_count_ = 0;
};

void decline_unless(const Outline& outline, Value* condition, llvm::Instruction& before) {
    BasicBlock* const first = before.getParent();
    BasicBlock* const rest = first->splitBasicBlock(&before);
    first->getTerminator()->eraseFromParent();
    llvm::IRBuilder<>(first).CreateCondBr(condition, rest, outline.declined());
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

// It comes before the probes if it can, as they are system calls.
void test_work(const Replacement& replacement, llvm::Instruction& call) {
    const Outline& outline = replacement.outline;
    const Lifting& lifting = replacement.lifting;
    const Expr is_enough = le(replacement.least_work, lifting.lifted.work);
    const llvm::DominatorTree dominators(*outline.function);
    llvm::Instruction* place = outline.doubtful.empty() ? &call : outline.doubtful[0];
    std::vector<std::pair<Expr, Value*>> sizes;
    for (size_t i = 0; i < lifting.scalars.size(); i++) {
        if (!contains(lifting.lifted.work, lifting.lifted.function.scalars[i])) continue;
        sizes.emplace_back(lifting.lifted.function.scalars[i], lifting.scalars[i]);
        if (!raise(lifting.scalars[i], *place, dominators)) place = &call;
    }
    llvm::IRBuilder<> b(place);
    Evaluator evaluate(b);
    for (const auto& [name, size] : sizes) evaluate.define(name, widened(b, b.CreateFreeze(size)));
    Value* const work = evaluate(lifting.lifted.work);
    decline_unless(outline, evaluate(is_enough), *place);
    decline_unless(outline, pays_to_start(work, *place), *place);
if (!is_raced(replacement)) return;
b.SetInsertPoint(place);
// Sizes are alike if they have as many bits.
Value* kind = b.getInt64(0);
for (const auto& [name, size] : sizes) {
Value* const zeros = b.CreateBinaryIntrinsic(llvm::Intrinsic::ctlz, b.CreateZExt(evaluate(name), b.getInt64Ty()), b.getFalse());
kind = b.CreateAdd(b.CreateMul(kind, b.getInt64(67)), zeros);
}
llvm::Function& gate = *outline.function;
llvm::Type* const type = llvm::ArrayType::get(b.getInt64Ty(), THALWEG_RACE_BYTES / sizeof(int64_t));
Value* const races = new llvm::GlobalVariable(*gate.getParent(), type, false, llvm::GlobalValue::InternalLinkage, llvm::Constant::getNullValue(type), "thalweg.races");
Value* const lap = lap_in(b, replacement, gate.getArg(gate.arg_size() - 1));
decline_unless(outline, call_runtime(b, "thalweg_guest_start", b.getInt32Ty(), {races, kind, work, lap}), *place);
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

    llvm::CallInst* const call =
        b.CreateCall(EntryWriter(replacement, host).write(arguments, machine), arguments);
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
        decline_unless(outline, call_runtime(b, "thalweg_guest_can_read", b.getInt32Ty(), b.CreateFreeze(load->getPointerOperand())), *load);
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
    const size_t count = replacement.lifting.outputs.size() + (is_raced(replacement) ? sizeof(thalweg_lap) / output_bytes : 0);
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
b.SetInsertPoint(llvm::SplitBlockAndInsertIfThen(is_timed, first, false));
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
