// A dispatcher prints a library node in its own way, in place of the node's expansion.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "library/library.h"

namespace thalweg::codegen {

// A C expression and its type.
struct Value {
    std::string text;
    Type type;
    std::string c_type;
};

struct Operand {
    Value data;  // points to the first element; the types are the element's
    std::vector<std::string> shape;
    std::vector<std::string> strides;
    bool output = false;
};

// One use of a node, as C sees it. On the host, `runtime` and `error` are in scope too. In a kernel, memory
// that has a row for each thread appears as the thread's own row.
struct Site {
    std::vector<Value> arguments;
    std::vector<Operand> operands;
    LibraryOperands ir;
    std::string thread;  // its number in the block; empty on the host
};

// The operands from `first` on, as a C array of thalweg_array.
std::string spell_arrays(const Site& site, size_t first = 0);
// BLAS's letter for the type, or 0.
char blas_letter(Scalar type);

// What a profiler should know about the code for one node.
struct Instrumentation {
    std::string implementation;           // such as "OpenBLAS"
    std::map<std::string, Expr> metrics;  // such as "flops", over the variables in scope there
};

// A global, snippet or flag that several uses ask for is included once.
struct Dispatch {
    std::string code;                   // statements, which get a scope of their own
    std::vector<std::string> globals;   // declarations for the top of the same source
    std::vector<std::string> snippets;  // whole sources, compiled apart and linked in
    std::vector<std::string> link_flags;
    Instrumentation instrumentation;
    // On the host, a condition that is tested after `code`. If it holds, the program fails at the node's
    // line, with the kind and message that are in `error`.
    std::string fails;
};

using Dispatcher = std::function<Dispatch(const Site&)>;
using Dispatchers = std::map<Name, Dispatcher>;

struct DispatchedNode {
    Name node;
    Location location;
    Instrumentation instrumentation;
};

}  // namespace thalweg::codegen
