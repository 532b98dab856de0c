// The IR as JSON, for other tools. It round-trips, and docs/ir.md has the layout.
#pragma once

#include <string>
#include <string_view>

#include "ir/program.h"

namespace thalweg {

// Each distinct expression is stored once, in a table.
std::string to_json_text(const Program& program);

// Damaged input, or input beyond ir/limits.h, is a UserError that names `file` and the place in it.
// Expressions are typed; the other rules of the IR are left to the verifier.
Program parse_json(std::string_view text, Name file = Name("<json>"));

}  // namespace thalweg
