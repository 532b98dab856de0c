// The user's C compiler.
#pragma once

#include <string>
#include <vector>

#include "toolchain/files.h"
#include "toolchain/toolchain.h"

namespace thalweg::toolchain {

struct Compiler {
    std::vector<std::string> words;  // the program's path, then its first arguments
    std::string identity;            // changes when the compiler does
};

// Splits at blanks, and honours quotes and backslashes as a shell does. Nothing is expanded.
std::vector<std::string> split_words(const std::string& command);

// Looks at the compiler's files but does not run it. Throws UserError if it is not there.
Compiler find_compiler(const std::string& command);

// Runs a compiler's command with `-o output`, and returns `output`. Throws UserError with what it printed.
std::string make(const std::string& output, std::vector<std::string> words);

// Calls `action` for each number below `count`, on up to 8 threads.
void at_once(size_t count, const std::function<void(size_t)>& action);

// Returns the path of the shared object, in `folder`. Throws UserError with the compiler's output.
std::string build(const Compiler& compiler, const Recipe& recipe, const TemporaryFolder& folder);

}  // namespace thalweg::toolchain
