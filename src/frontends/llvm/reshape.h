// Rewrites of an outline that leave its memory in a form that can be lifted. None changes a result.
#pragma once

#include <llvm/ADT/SmallPtrSet.h>

#include "frontends/llvm/outline.h"

namespace llvm {
class ScalarEvolution;
}

namespace thalweg::c {

// What is known of an outline until its blocks change.
struct Survey {
    Outline& outline;
    llvm::DominatorTree& dominators;
    const llvm::LoopInfo& loops;
    const std::vector<llvm::BasicBlock*>& blocks;  // of the body, each after those that dominate it
    const llvm::SmallPtrSetImpl<const llvm::Value*>&
        shaping;  // what addresses and the ends of loops come from
    const llvm::SmallPtrSetImpl<const llvm::Value*>& ending;  // what the ends of loops come from
    // Whether the loops as written surely run it, in the first iteration of each loop around it.
    std::function<bool(const llvm::Instruction&)> runs_first;
};

// A pointer and a constant number of bytes from it.
std::pair<const llvm::Value*, int64_t> place_of(const Outline& outline, const llvm::Value* address);
// The value that a header's phi has when its loop starts, or null if there are several.
llvm::Value* entering_value(const llvm::PHINode& phi, const llvm::Loop& loop);

// The invariants that a value is one of, by way of phis and not of `ignored` operands. None if it may be
// anything else.
std::vector<llvm::Value*> invariants_in(const Outline& outline, llvm::Value* value,
                                        const std::function<bool(const llvm::Use&)>& ignored = {});
// A new counter of the iterations that are over.
llvm::PHINode* count_iterations(const llvm::Loop& loop);
// Puts a new instruction at the end of the prologue. Returns it, or a value that is known to be the same.
llvm::Value* add_to_prologue(const Outline& outline, llvm::Instruction* made);
// In bytes, between two invariant pointers.
llvm::Value* distance(const Outline& outline, llvm::Value* begin, llvm::Value* end);
// Erases an unused instruction, with the conversions of pointers that only it used, which could not be
// lifted.
void erase_with_conversions(llvm::Instruction& instruction);

// A value that goes through some invariants, one in each iteration of a loop.
struct Turns {
    llvm::Value* turn = nullptr;  // the position of the present one
    std::vector<llvm::Value*> values;
};

// swaps.cpp
std::optional<Turns> turns_of(const Outline& outline, llvm::Value* value);
// These return whether they changed something.
bool keep_swapped_in_registers(const Survey& survey);
bool number_turns(const Survey& survey);
// Makes each output that is one of several invariants the position of that one.
void number_choices(Outline& outline);

// sizes.cpp
bool assume_equal_sizes(const Survey& survey);
// `read_again` has the invariants that have replaced loads in the loops.
bool assume_unchanged(const Survey& survey, llvm::SmallPtrSetImpl<const llvm::Value*>& read_again);
// Of the inputs that were loaded from one place, keeps one. Two would seem to be arrays that overlap.
void assume_equal_inputs(Outline& outline);

// offsets.cpp and leaders.cpp
bool turn_pointers_into_offsets(const Survey& survey);
bool carry_leaders(const Survey& survey);

// latches.cpp
void rotate_loops(Outline& outline);
// merged.cpp
void share_addresses(Outline& outline);
bool reload_merged_pointers(const Survey& survey);
bool close_lagging_counters(const Survey& survey);

// pieces.cpp
void split_wide_values(Outline& outline);
bool separate_joined_accesses(const Survey& survey);
void close_counters(Outline& outline, const llvm::LoopInfo& loops, llvm::ScalarEvolution& evolution);

}  // namespace thalweg::c
