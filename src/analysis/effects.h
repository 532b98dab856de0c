// What running some statements does, as the code around them sees it.
#pragma once

#include <memory>
#include <unordered_set>
#include <vector>

#include "ir/program.h"

namespace thalweg {

// A Loop, While or arm of a Branch around a memlet, within the statements that were examined.
struct Enclosure {
    Expr index;  // of a Loop, with its bounds and step
    Expr begin;
    Expr end;
    int64_t step = 1;
    bool is_map = false;
    Expr condition;  // holds in the arm of a Branch
    std::shared_ptr<const Enclosure> outer;

    bool is_while() const { return !index && !condition; }
};

// A View or Hold refers to its source: it reads a slot, but no element of memory.
enum class Access : uint8_t { Refer, Read, Write, Update };

struct Memlet {
    Name container;
    Access access = Access::Read;
    // The Load that is read or written, its subscripts in canonical form with the inner integer Lets
    // opened. Null when any part may be touched, as by a library node or through an inner view.
    Expr element;
    std::shared_ptr<const Enclosure> enclosure;  // the innermost
    Stmt stmt;
    size_t ordinal = 0;  // of that statement, since one Stmt may stand in several places

    bool writes() const { return access >= Access::Write; }
};

struct Effects {
    // In program order, without those on containers that the statements declare and end themselves.
    // A Release writes its container.
    std::vector<Memlet> memlets;
    std::unordered_set<Expr> locals;  // variables that the statements bind
    std::unordered_set<Name> bound;   // the names of those, and of the containers that they bind
    std::unordered_set<Name> free;    // the other variables and containers that they mention
    std::vector<Name> exits;          // labels around them that they may leave
    bool may_fail = false;            // by a Check or a Call; running out of memory does not count
    bool communicates = false;

    // Whether control may not reach the next statement.
    bool may_leave() const { return may_fail || !exits.empty(); }
    bool writes(Name container) const;
    void append(const Effects& later);
};

Effects effects_of(const Stmt& stmt);
Effects effects_of(const Block& block);
// Whether the value is fixed before the statements with these effects run.
bool is_invariant(Expr expr, const Effects& effects);

// Every variable and container that the statement itself mentions, leaving out its blocks and what
// it binds. A name may come more than once.
void for_each_mention(const Stmt& stmt, const std::function<void(Name)>& visitor);
// The same at any depth.
void for_each_mention_within(const Stmt& stmt, const std::function<void(Name)>& visitor);
// Whether an Exit in the block leaves the statement around it that has this label.
bool leaves(const Block& block, Name label);

// Like map_exprs, but of a Tasklet's targets it changes only the subscripts and masks.
Stmt map_reads(const Stmt& stmt, const std::function<Expr(Expr)>& change);
// The distinct loads of an expression, inner ones first.
Exprs loads_of(Expr expr);
// A load with its scalar subscripts in canonical linear form.
Expr canonical_load(Expr element);

}  // namespace thalweg
