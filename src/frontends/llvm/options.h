// Thalweg's own flags, which the drivers check and hand to the plugin.
#pragma once

#include <string>
#include <string_view>

#include "frontends/llvm/words.h"

namespace thalweg::c {

struct Options {
    std::string target = "openmp";
    bool optimise = true;    // false: lifted loops are only lowered
    bool always = false;     // take over every loop that can be lifted, at any size, whether it gains or not
    bool noop = false;       // take over none
    bool keeps_data = true;  // on a device, from one launch to the next
    Words blacklist;         // patterns for the names of functions to leave alone
    Words compile_flags;     // for the generated C
    bool save_source = false;
    bool dump_ir = false;
    std::string folder = ".";  // for those two
    bool help = false;
    Words plugins;  // paths
};

// The environment variable in which the drivers hand on the flags, as one text.
constexpr const char* flags_variable = "THALWEG_FLAGS";

// Of the built-in ones.
bool is_device_target(std::string_view name);

// Whether it starts with -thalweg- or -docc-.
bool is_own_flag(std::string_view word);
// Throws std::invalid_argument for a flag that is unknown, malformed or not supported.
Options parse_options(const Words& flags);
std::string describe_options();

bool is_blacklisted(const Options& options, const Words& names_of_function);

// What the driver that started this process was given.
const Words& given_flags();
const Options& options();

}  // namespace thalweg::c
