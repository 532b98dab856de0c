// Prints a lowered program as one source of the C family.
#pragma once

#include <string>
#include <vector>

#include "codegen/dialect.h"
#include "codegen/dispatcher.h"
#include "ir/program.h"

namespace thalweg::codegen {

// The exported function, a thalweg_entry.
constexpr const char* entry_symbol = "thalweg_main";
// What a host that offloads exports besides, a thalweg_module.
constexpr const char* module_symbol = "thalweg_device_code";

// The file that #line names for code that comes from no statement.
constexpr const char* unlocated_file = "<generated>";

struct Code {
    std::string source;
    // The same code as several sources that can be compiled at once; none if it is short.
    std::vector<std::string> parts;
    std::vector<std::string> snippets;
    std::vector<std::string> compile_flags;
    std::vector<std::string> link_flags;
    std::vector<DispatchedNode> dispatched;
    std::string device_source;  // the kernels, which `source` holds as a string
};

// Every library node that is left must have a dispatcher. A loop at Level::Thread hands its
// iterations to the runtime's threads as they are, so they must not update a common place. If the
// dialect has one for kernels, those are launched. Every other loop runs in order. Channels are a UserError.
Code print(const Program& program, const Dialect& dialect, const Dispatchers& dispatchers);

}  // namespace thalweg::codegen
