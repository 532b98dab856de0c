#include "frontends/llvm/entry.h"

#include <llvm/IR/Module.h>

#include <cstddef>

#include "frontends/llvm/evaluator.h"
#include "frontends/llvm/kernels.h"
#include "frontends/llvm/scan.h"
#include "frontends/loops/gain.h"
#include "ir/error.h"
#include "passes/row_tables.h"
#include "runtime/guest/guest.h"

namespace thalweg::c {
namespace {

using llvm::BasicBlock;
using llvm::Value;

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

        for (size_t i = 0; i < function.scalars.size(); i++)
            evaluate_.define(function.scalars[i], widened(b_, entry_->getArg(i)));
        if (lifted_.errno_address) define_address(lifted_.errno_address, error_number);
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

        run_kernels(machine, declined);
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

    void run_kernels(const Machine& machine, BasicBlock* declined) {
        const auto run = [&](const Translation& code) {
            return run_kernel(b_, host_, machine, code, cells_, spans_, span_count_);
        };
        if (!replacement_.device_code) return continue_if(b_, run(*replacement_.code), declined);
        BasicBlock* const done = BasicBlock::Create(b_.getContext(), "", entry_);
        BasicBlock* const on_host =
            replacement_.code ? BasicBlock::Create(b_.getContext(), "", entry_) : declined;
        if (replacement_.least_work > 0)
            continue_if(b_, evaluate_(le(work_for_device, lifted_.work)), on_host);
        b_.CreateCondBr(run(*replacement_.device_code), done, on_host);
        if (replacement_.code) {
            b_.SetInsertPoint(on_host);
            b_.CreateCondBr(run(*replacement_.code), done, declined);
        }
        b_.SetInsertPoint(done);
    }

    Value* room(size_t bytes) {
        llvm::IRBuilder<> b(&entry_->getEntryBlock(), entry_->getEntryBlock().begin());
        llvm::AllocaInst* const made = b.CreateAlloca(llvm::ArrayType::get(b_.getInt8Ty(), bytes));
        made->setAlignment(llvm::Align(alignof(thalweg_cell)));
        return made;
    }

    Value* root_at(size_t position) const {
        return position == lifted_.origin ? cells_
                                          : entry_->getArg(lifted_.function.scalars.size() + position);
    }

    void define_address(Expr scalar, Value* pointer) {
        evaluate_.define(scalar, b_.CreatePtrToInt(pointer, b_.getInt64Ty()));
    }

    Value* next_cell() { return at(b_, cells_, cell_count_++ * sizeof(thalweg_cell)); }

    void pass_scalars(BasicBlock* declined) {
        const Exprs& scalars = lifted_.function.scalars;
        for (const auto& [position, scalar] : lifted_.addresses) define_address(scalar, root_at(position));
        for (const Scan& each : lifted_.scans) {
            Value* const root = root_at(each.root);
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
            Value* const root = root_at(placement.root);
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
        b_.CreateStore(root_at(root), at(b_, rows, offsetof(thalweg_rows, root)));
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

}  // namespace

llvm::Function* write_entry(const Replacement& replacement, llvm::Function& host,
                            llvm::ArrayRef<llvm::Value*> arguments, const Machine& machine) {
    return EntryWriter(replacement, host).write(arguments, machine);
}

}  // namespace thalweg::c
