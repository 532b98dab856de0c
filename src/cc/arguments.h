// Takes Thalweg's flags out of a command line for Clang or lld, and leaves the rest as it was.
#pragma once

#include "cc/arity.h"
#include "frontends/llvm/words.h"

namespace thalweg::c {

struct Argument {
    std::string name;
    std::string value;  // the first of the words after it that belong to it
};

struct CommandLine {
    Words own_flags;
    Words passed_on;
    // What the tool will make of `passed_on`, response files included.
    std::vector<Argument> arguments;
};

CommandLine read_command_line(const Words& words, Arity arity);

}  // namespace thalweg::c
