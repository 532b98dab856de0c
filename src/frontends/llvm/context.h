// What the parts of the lifter share while they translate an outline.
#pragma once

#include <llvm/Analysis/AssumptionCache.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/Analysis/ScalarEvolution.h>
#include <llvm/IR/Dominators.h>

#include "frontends/llvm/lift.h"
#include "frontends/llvm/limits.h"
#include "frontends/loops/math_errors.h"
#include "frontends/loops/turns.h"
#include "ir/builder.h"

namespace llvm {
class MemIntrinsic;
}

namespace thalweg::c {

struct Context {
    Context(Outline& lifted, const Host& user);

    Outline& outline;
    const Host& host;
    llvm::DominatorTree dominators;
    llvm::LoopInfo loops;
    llvm::AssumptionCache assumption_cache;
    llvm::ScalarEvolution evolution;

    NameSource names;
    Builder b{names};
    Assumptions assumptions;
    Lifting result;
    Memory memory;
    MathErrors math_errors;
    Limits limits;
    std::optional<Location> first_check;  // of the source's own that the entry cannot make
    bool rounds_strictly = false;         // whether some operation lacks the fast-math flags

    llvm::DenseMap<const llvm::Value*, Expr> values;
    std::unordered_map<Expr, const llvm::Instruction*> typed_places;  // the load or store of each, or null
    llvm::DenseMap<const llvm::Value*, bool> follows_indices;         // a cache
    llvm::DenseMap<const llvm::SCEV*, llvm::Value*> expanded;
    std::optional<llvm::DenseSet<const llvm::Value*>> tables;  // a cache of what pointers are loaded through

    // Where the lifter is.
    const llvm::Loop* loop = nullptr;
    const llvm::Instruction* load_or_store = nullptr;
    int open_operations = 0;  // on indices, whose operands are being lifted
    Domain domain{assumptions};
    Expr is_unreached = boolean(false);  // fixed, and worked out only if the loops have checks
    llvm::DenseMap<const llvm::Loop*, Expr> iterations;  // how many are over, for counted loops around it

    [[noreturn]] void refuse(const std::string& reason) const;
    // Narrow integers are unsigned and the others signed. Refuses a type that the IR lacks.
    Scalar type_of(const llvm::Type* type) const;
    // The value in its own type. A pointer is its address, if the outline follows pointers.
    Expr value(llvm::Value* source);
    // An invariant value as a scalar parameter, which for an integer is an i64.
    Expr scalar(llvm::Value* source);
    // Whether it is lifted where it is computed. Other pointers are lifted where they are used.
    bool has_value(const llvm::Instruction& made) const;
    // The place to read or write an element through.
    Expr access(const Address& address, Scalar type, bool writes);
    // Adds to the estimate of the work, for each iteration of the domain.
    void count(int64_t operations);
};

// The same bits, or the lowest of them, in another integer type.
Expr as_type(Scalar type, Expr value);
Scalar integer_type(unsigned bits, bool is_signed);

// indices.cpp: integers as i64 expressions of the loops' indices. Each may have the entry test that
// something does not wrap, and returns null if the value has no such form.

// Equal to the value in as many bits as that has.
Expr congruent(Context& context, const llvm::SCEV* value);
// Equal to the value, read as signed or unsigned, with no sum that wraps.
Expr exact(Context& context, const llvm::SCEV* value, bool is_signed);
const llvm::SCEV* evolution_of(Context& context, llvm::Value* value);
// Whether the integer or condition depends on indices and invariants alone, and not on data.
bool follows_indices(Context& context, llvm::Value* value);
// An index plus an offset that is read from memory, as in i + down[k], in the form that subscripts give it.
Expr moved_index(Context& context, llvm::Value* value);
Expr compare_indices(Context& context, llvm::ICmpInst& comparison);

// pointers.cpp: these refuse a pointer whose place is not known before the loops run.

Choices choices_of(Context& context, llvm::Value* pointer);
// The pointer as a number.
Expr address_value(Context& context, llvm::Value* pointer);
// Emits a branch for each, if there are several.
void for_each_choice(Context& context, const Choices& choices,
                     const std::function<void(const Address&)>& emit);
Expr read_through(Context& context, llvm::Value* pointer, Scalar type);
void write_through(Context& context, llvm::Value* pointer, Expr value);
// Whether the entry reads this for the loops, as it does pointers and the sizes that are assumed equal.
bool lift_table_load(Context& context, llvm::LoadInst& load);
// Declares a variable of the loops' own where its life starts.
void lift_lifetime(Context& context, llvm::CallInst& mark);
// bulk.cpp
void lift_bulk(Context& context, llvm::MemIntrinsic& call);

// instructions.cpp: emits anything but a phi or a terminator.
void lift_instruction(Context& context, llvm::Instruction& instruction);
// An invariant condition, in terms of sizes where it is about sizes.
Expr lift_invariant_condition(Context& context, llvm::Value* condition);
// contraction.cpp: the sum or difference with a product fused into it, or null if Clang would not do that.
Expr fused_sum(Context& context, const llvm::Instruction& sum);
// calls.cpp: returns the value, if there is one.
Expr lift_call(Context& context, llvm::CallInst& call);
// control.cpp: emits the outline's body, and then calls `finish`.
void lift_control(Context& context, const std::function<void()>& finish);

}  // namespace thalweg::c
