// A copy of a region in a function of its own, which can be rearranged and assumed things of while the
// user's function stays as it is. If the region is taken over, the copy's prologue becomes its gate.
//
//     prologue:  what the loops take from outside, loads that they repeat, and tests of assumptions,
//                each of which may decline
//     body:      the region
//     finish:    holds the values that are used afterwards
#pragma once

#include <llvm/ADT/DenseSet.h>
#include <llvm/IR/Function.h>
#include <llvm/IR/Instructions.h>
#include <llvm/IR/ValueHandle.h>

#include <functional>
#include <memory>
#include <vector>

#include "frontends/llvm/regions.h"

namespace thalweg::c {

constexpr size_t most_instructions = 3000;

struct Outline {
    struct Erase {
        void operator()(llvm::Function* function) const { function->eraseFromParent(); }
    };
    struct Assumed {
        llvm::Value* condition;
        bool holds;
    };

    struct EarlierLoad {
        llvm::Value* value;
        llvm::Value* address;
        bool is_recent = false;  // whether nothing that is likely to change it comes before the region
    };

    // A load that gives `value` wherever it runs, or the start of a vector of that many bytes.
    struct Uniform {
        llvm::WeakVH load;
        llvm::Value* value;
        bool is_length;
    };
    // A pointer that was loaded from a member of a struct.
    struct Field {
        llvm::WeakTrackingVH value;
        bool is_vector_start;
    };
    // A place whose value the loops keep in a register. That is an output after the others, and is stored.
    struct Cell {
        llvm::Value* address;
        llvm::Type* type;
    };

    // Takes the inputs and a pointer to room for the outputs, 8 bytes each. Returns whether it did the work.
    std::unique_ptr<llvm::Function, Erase> function;
    llvm::BasicBlock* prologue_end = nullptr;

    llvm::BasicBlock* body = nullptr;
    llvm::BasicBlock* finish = nullptr;  // has one `freeze` for each output
    llvm::DenseSet<const llvm::BasicBlock*> prologue;

    // In the user's function. An output is an instruction of the region, or a phi of its exit.
    llvm::DenseSet<const llvm::BasicBlock*> originals;
    std::vector<llvm::Value*> inputs;
    std::vector<llvm::Instruction*> outputs;

    // Inputs that the loops start with and may then read again, in case a store has changed them.
    std::vector<EarlierLoad> earlier_loads;
    std::vector<EarlierLoad> origins;  // of the inputs that may be rows of a table
    std::vector<Assumed> assumed;
    std::vector<llvm::LoadInst*> hoisted;   // the loops must not write what these read
    std::vector<llvm::LoadInst*> doubtful;  // those of them whose memory may not exist, and needs a probe

    // Whether pointers that the loops load or choose are values like any other, rather than rows of a table.
    bool follows_pointers = false;
    bool has_called_loops = false;  // from a function that Clang did not inline

    std::vector<Field> fields;
    std::vector<Uniform> uniform;
    std::vector<Cell> cells;
    // For outputs that are positions in a list of invariants, that list.
    llvm::DenseMap<size_t, std::vector<llvm::Value*>> choices;

    // Declines, at the end of the prologue, unless the condition has this value.
    void test(llvm::Value* condition, bool holds);
    // Moves it to the end of the prologue, or replaces it by one like it there, which it returns.
    llvm::Value* adopt(llvm::Instruction& instruction) const;
    // Where an invariant pointer was loaded from, or null.
    llvm::Value* origin_of(llvm::Value* pointer) const;
    // A new block that returns false.
    llvm::BasicBlock* declined() const;
    bool is_invariant(const llvm::Value* value) const {
        const auto* instruction = llvm::dyn_cast<llvm::Instruction>(value);
        return instruction == nullptr || prologue.contains(instruction->getParent());
    }
};

// Integer and address arithmetic before the region is copied too, unless it is in `replaced` blocks. A way
// out to a dead end becomes a call of llvm.expect on the condition for staying.
// With `traces_shifts`, so are the shifts and masks by which LLVM widens and scales a narrowed integer.
Outline outline(const Region& region, const llvm::DenseSet<const llvm::BasicBlock*>& replaced,
                bool traces_shifts);

// Moves what is invariant to the prologue, and assumes that loops are not skipped for their sizes.
void settle_invariants(Outline& outline);

// Leaves no loop with loads or arithmetic after its last test.
void end_loops_with_tests(Outline& outline);
// Leaves no phi that is one operation on the same values, whichever way control came.
void recompute_merged_values(Outline& outline);

// The IR has no poison, and these would hide their operands from the analyses.
void drop_freezes(Outline& outline);
// Takes away the block's ways to dead ends. Throws UserError if the entry could not rule one out.
void close_dead_ends(llvm::BasicBlock& block, const llvm::Function& host,
                     const std::function<bool(llvm::BasicBlock*)>& is_dead);
// Makes an instruction that stands for a way out to a dead end, which is taken unless the condition holds.
void require_condition(llvm::Value* condition, llvm::Instruction& before);
// The condition, if the instruction stands for a way out to a dead end.
llvm::Value* required_condition(const llvm::Instruction& instruction);

}  // namespace thalweg::c
