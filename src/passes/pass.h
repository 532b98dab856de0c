// What every pass is given, and how a list of them is run.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "ir/program.h"

namespace thalweg {

// A line of .explain(): what was done to the source at `location`, or why not.
struct Remark {
    Location location;
    std::string message;  // such as "fused into the loop at line 7" or "not threaded: ..."

    bool operator==(const Remark&) const = default;
};

struct PassContext {
    std::vector<Remark> remarks;
    std::string schedule;  // the text of the one that was applied
    bool verify = false;   // run the verifier after each pass

    void remark(Location location, std::string message) { remarks.push_back({location, std::move(message)}); }
};

struct Pass {
    std::string name;
    std::function<Program(const Program&, PassContext&)> run;
};

// With context.verify, a broken program is an InternalError that names the pass.
Program run_passes(Program program, const std::vector<Pass>& passes, PassContext& context);

// The target-independent pipeline, with `scheduling` at its place in it.
std::vector<Pass> optimisation_pipeline(const std::vector<Pass>& scheduling = {});
// Each of its passes once.
std::vector<Pass> optimisation_passes();

}  // namespace thalweg
