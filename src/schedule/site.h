// What a primitive is given: a place in a program, what is known there, and the means to refuse.
#pragma once

#include <functional>

#include "analysis/dependences.h"
#include "ir/builder.h"

namespace thalweg::schedule {

// Thrown by a primitive that would change the program's meaning, or that does not fit the code.
struct Refusal {
    std::string reason;  // in the user's terms
};

void need(bool condition, const std::string& reason);
void need_no(const std::optional<Obstacle>& obstacle);

// A statement in its block. A primitive may change that one and those after it, but none before.
struct Site {
    Block& block;
    size_t position;
    Surroundings& around;  // just before the statement
    NameSource& names;
    std::vector<Stmt> enclosing;  // the statements around the block, outermost first

    Stmt stmt() const { return block[position]; }
    // Refuses if the statement is none.
    Loop loop() const;

    // Runs `edit` at the statement that `name` stands for, here or further on at any depth.
    void at(Expr name, const std::function<void(Site&)>& edit) const;
    // Puts `replacement` in the place of `count` statements. A container that it declares in another
    // shape must have a new name.
    void replace(const Block& replacement, size_t count = 1);
    // A clone in which library nodes have new labels too.
    Block copy(const Block& original) const;
};

// The name by which steps know a loop, a declaration or a library node; null for other statements.
Expr name_of(const Stmt& stmt);
// Gives each library node a label of its own.
Block label_library_nodes(const Block& block, NameSource& names);

// These refuse an argument, or a loop, that is not as they say.
int64_t constant_between(Expr argument, int64_t low, int64_t high, std::string_view what);
// An i64 without loads that is far from overflow.
void need_modest(Expr expr, const Facts& facts, std::string_view what);
// A step of 1 between modest bounds.
void need_regular(const Loop& loop, const Facts& facts);
// Run in order, it would not make a long chain of a sum that must be added pairwise.
void need_short_sums(const Stmt& loop, const Facts& facts);
// It cannot fail, leave early or use a channel, so that only memory orders its iterations.
void need_reorderable(const Stmt& loop);

}  // namespace thalweg::schedule
