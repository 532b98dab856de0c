// The subcommands of `thalweg`, apart from the reading of their options.
#pragma once

#include <string>
#include <vector>

namespace thalweg::cli {

struct OptOptions {
    std::string file;  // "-" is standard input
    std::vector<std::string> passes;
    std::string target;
    std::string emit = "ir";
    bool remarks = false;
    std::string schedule;  // a file of steps to take in place of the auto-scheduler's
};

// Each returns what goes to the output.
std::string opt(const OptOptions& options);
std::string list_passes(const std::string& target);
std::string describe_installation();

}  // namespace thalweg::cli
