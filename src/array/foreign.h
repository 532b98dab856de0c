// Calls of other libraries' code: inner loops in the form of NumPy's, and plain C functions.
#pragma once

#include <map>

#include "array/number.h"
#include "runtime/foreign_loop.h"

namespace thalweg::array {

// A ufunc's loop for certain types. The lists have its inputs, and then its outputs.
struct InnerLoop {
    std::string name;
    Expr address;  // of a runtime::ForeignLoop
    size_t inputs = 0;
    std::vector<Scalar> types;
    // For each core axis, the number of its size: (m,n),(n)->(m) is {{0, 1}, {1}, {0}}.
    std::vector<std::vector<int>> core;
    // Sizes that the signature fixes. The caller adds those that only outputs have.
    std::map<int, Expr> sizes;
    bool reports_invalid = false;
};

struct LoopResults {
    std::vector<Array> outputs;
    Expr invalid;  // whether the invalid flag was raised, if the loop reports it
};

// New arrays, laid out as NumPy's would be. The inputs are cast and broadcast; ValueError is raised if their
// shapes do not suit. `cost` is that of one item: see runtime/foreign_loop.h.
LoopResults apply_loop(Context& context, const InnerLoop& loop, const Operands& inputs,
                       Expr cost = runtime::cost_unknown);
// The same on operands that have the loop's types and one batch shape, with any strides. The outputs are
// views of new arrays. Returns LoopResults::invalid.
Expr run_loop(Context& context, const InnerLoop& loop, const std::vector<Array>& inputs,
              const std::vector<Array>& outputs, Expr cost);

// The address of an array's first element. The function may reach only that array's elements through it.
struct Pointer {
    Array array;
    bool is_written = false;
};

struct ForeignCall {
    Expr address;
    // An Expr has the parameter's type; an i64 serves for the address of something outside the program.
    std::vector<std::variant<Expr, Pointer>> arguments;
    std::optional<Scalar> result;
    // An array parameter that stands for whatever else the function reads or changes. Calls with one such
    // state keep their order and are never dropped. Without it, the function must be pure and thread-safe.
    std::optional<Array> state;
};

// What the function returns, if anything.
Expr call_foreign(Context& context, const ForeignCall& call);

}  // namespace thalweg::array
