// Prints the statements of one function.
#pragma once

#include <string>
#include <unordered_map>

#include "codegen/printer.h"
#include "codegen/writer.h"

namespace thalweg::codegen {

// What the functions of one source share.
struct Unit {
    const Dispatchers& dispatchers;
    Prelude prelude;
    Identifiers identifiers;
    std::unordered_map<Name, std::string> function_names;
    std::string definitions;
    Code code;
    int tasks = 0;
};

// Adds to unit.definitions, and returns the function's head. It takes the runtime, the error, the
// depth of calls, the scalars, each array with its owner, and a pointer to each result.
std::string print_function(Unit& unit, const Function& function);

}  // namespace thalweg::codegen
