// How C spells legal loads from memory and stores to it (see legalise.h).
#pragma once

#include <string>

#include "codegen/prelude.h"
#include "ir/expr.h"

namespace thalweg::codegen {

// Lane l lies at pointer[base + l * step], or at pointer[offsets[l]]. What is absent is empty.
struct Access {
    Type type;
    std::string pointer;
    std::string base;
    std::string step;
    std::string offsets;
    std::string mask;
    int64_t constant_step = 0;  // 0 if it is not constant
};

std::string spell_load(Prelude& prelude, const Access& access);
// A statement.
std::string spell_store(Prelude& prelude, const Access& access, const std::string& value);

}  // namespace thalweg::codegen
