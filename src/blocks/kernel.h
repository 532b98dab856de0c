// One statement of a program, as a program of its own that runs any box of its iterations on windows of
// its arrays. The box and the windows are parameters, so all blocks and all sizes share it.
//
//     map i in 0..n {                               map i in first..last {
//         t[i] = u[i] + u[(i + 1) % n]      =>          t[i - a] = u[i - b] + far[i + 1 - jump - c]
//     }                                             }
#pragma once

#include <memory>
#include <unordered_set>

#include "blocks/values.h"
#include "ir/error.h"
#include "ir/program.h"

namespace thalweg::blocks {

// A program that cannot be run block by block.
class Inseparable : public UserError {
public:
    Inseparable(const std::string& what, Location where)
        : UserError("cannot split into blocks " + what, where) {}
};

// An array, or a number that was computed from arrays.
struct Operand {
    Name name;
    Scalar type = Scalar::F64;
    size_t rank = 0;
    Expr scalar;  // the variable or the register's load that stands for it, if one does
};

struct Element {
    Exprs subscripts;
    // For each axis and split loop, what the subscript grows by in an iteration; null if that varies.
    std::vector<Exprs> slopes;
    bool reads = false;
    bool writes = false;
};

// Elements of one operand that lie close together in each iteration.
struct Window {
    size_t operand = 0;
    std::vector<Element> elements;
};

struct Counter {
    Expr index;
    Expr begin;
    Expr end;
};

// The part of a subscript that changes at a few iterations of one split loop, as when it wraps around. It
// is a parameter, so no box may cross such a place.
struct Jump {
    Expr variable;
    Expr value;  // over that loop's index, the parameters and the earlier jumps
    size_t loop = 0;
};

// Operands that are touched only by updates, together, through one combiner.
struct Accumulation {
    std::vector<size_t> operands;
    std::shared_ptr<const Combiner> combiner;

    bool operator==(const Accumulation&) const = default;
};

struct Kernel {
    // Its scalars are the parameters; the jumps; each split loop's range; and for each window the origins,
    // the extents and all strides but the last, which is 1. Its arrays are the windows.
    Program program;
    Exprs parameters;
    std::vector<Jump> jumps;
    std::vector<Counter> loops;        // the outer maps, which may be split
    std::vector<Counter> inner_loops;  // outer ones first
    std::vector<Window> windows;
    std::vector<bool> is_written;  // for each operand
    std::vector<Accumulation> accumulations;
    bool may_fail = false;
    Location location;
};

// The statement may mention, besides what it binds, the operands and the variables in `known`.
Kernel make_kernel(const Stmt& stmt, const std::vector<Operand>& operands, const Known& known,
                   const Function& home);

// Accumulates one vector for each member of the combiner's tuple into another. It takes their length, the
// totals and the terms.
Program make_combining_program(const std::shared_ptr<const Combiner>& combiner);

}  // namespace thalweg::blocks
