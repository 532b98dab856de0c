// A call that is translated but not run, with the values of its parameters.
#pragma once

#include "bindings/version.h"

namespace thalweg::bindings {

struct Example {
    // `self` is a compiled function.
    Example(nb::handle self, const nb::tuple& arguments, const nb::dict& keywords, bool speculate);

    std::shared_ptr<Version> version;
    CompileOptions options;
    std::vector<Constant> scalars;  // none after a refusal
    nb::list arrays;
    nb::list objects;                // that Output::Kind::Input refers to
    Description::Mark of_arguments;  // what the arguments gave; globals and the like gave the rest
};

// Raises thalweg.UnsupportedError, with the place as its `file` and `line`.
[[noreturn]] void raise_unsupported(const std::string& message, Location where);

}  // namespace thalweg::bindings
