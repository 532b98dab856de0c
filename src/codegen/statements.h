// Prints the statements of one function.
#pragma once

#include <string>
#include <unordered_map>

#include "codegen/printer.h"
#include "codegen/writer.h"

namespace thalweg::codegen {

// The body of a threaded loop, as a function.
struct Task {
    std::string context;  // the definition of the struct that it gets
    std::string head;     // without its linkage
    std::string body;
};

class Module;

// What the functions of one source share.
struct Unit {
    const Dispatchers& dispatchers;
    Prelude prelude;
    Identifiers identifiers;
    std::unordered_map<Name, std::string> function_names;
    std::string definitions;
    Code code;
    int tasks = 0;
    std::vector<Task> outlined;
    bool has_globals = false;  // of a dispatcher, which may be defined only once
    Module* module = nullptr;  // of a host that offloads, and of its kernels
};

// Adds to unit.definitions and unit.outlined, and returns the function's head. It takes the runtime, the
// error, the depth of calls, the scalars, each array with its owner, and a pointer to each result.
std::string print_function(Unit& unit, const Function& function);
// The statements alone of a kernel's function (see outline.h). They capture from `parameters`.
Writer print_kernel(Unit& unit, const Function& function, Writer& parameters);

}  // namespace thalweg::codegen
