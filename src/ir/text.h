// The IR's text form, which round-trips.
#pragma once

#include <string>
#include <string_view>

#include "ir/program.h"

namespace thalweg {

std::string to_text(Expr expr);
std::string to_text(const Block& block);
std::string to_text(const Program& program);

// Bad input is a UserError at its line of `file`.
Program parse_text(std::string_view text, Name file = Name("<text>"));

}  // namespace thalweg
