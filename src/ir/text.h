// The IR's text form, which round-trips. docs/ir.md has the grammar.
//
//     function shift(n: i64, a: f64[n + 1] readonly, t: f64[n]) {
//         map i in 0..n { t[i] = a[i + 1] * 2.0 }
//     }
#pragma once

#include <string>
#include <string_view>

#include "ir/program.h"

namespace thalweg {

// Parses back to the same program, so it can stand for it as a key. Its length is linear in the
// number of statements and distinct expressions.
std::string to_text(const Program& program);

// These are for reading: they leave out locations, and the labels that no Exit names.
std::string to_brief_text(const Program& program);
std::string to_text(const Block& block);
std::string to_text(Expr expr);

// Bad input, or input beyond ir/limits.h, is a UserError at its line of `file`. Names are resolved
// and expressions typed; the other rules of the IR are left to the verifier.
Program parse_text(std::string_view text, Name file = Name("<text>"));

}  // namespace thalweg
