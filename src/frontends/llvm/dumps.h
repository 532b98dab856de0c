// The files that -thalweg-dump-sdfg and -thalweg-save-temps ask for.
#pragma once

#include <stdexcept>
#include <string_view>

#include "driver/driver.h"
#include "frontends/llvm/options.h"

namespace thalweg::c {

// A file could not be written. That is no reason to leave a loop alone, but an error.
struct DumpError : std::runtime_error {
    using runtime_error::runtime_error;
};

// The first is apart so that it can come before the optimiser.
void dump_lifted(const Options& options, std::string_view function, const Program& lifted);
void dump_translation(const Options& options, std::string_view function, const Program& lifted,
                      const Translation& code);
void dump_offloaded(const Options& options, std::string_view function, const Program& lifted,
                    const Translation& code);

}  // namespace thalweg::c
