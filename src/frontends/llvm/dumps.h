// The files that -thalweg-dump-sdfg and -thalweg-save-temps ask for.
#pragma once

#include <string_view>

#include "driver/driver.h"
#include "frontends/llvm/options.h"

namespace thalweg::c {

// Each throws UserError if it cannot write. The first is apart so that it can come before the optimiser.
void dump_lifted(const Options& options, std::string_view function, const Program& lifted);
void dump_translation(const Options& options, std::string_view function, const Program& lifted,
                      const Translation& code);

}  // namespace thalweg::c
