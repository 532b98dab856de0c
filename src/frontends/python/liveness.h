// Which variables must cross each join. Carrying a dead one would not just be waste: it would tie
// the iterations of a loop together.
#pragma once

#include <map>
#include <set>
#include <unordered_map>

#include "frontends/python/syntax.h"

namespace thalweg::python {

using Variables = std::set<std::string>;

// The names that are stored to anywhere inside.
Variables assigned_variables(const Node& node);

bool has_lambda(const Node& node);
// The names that are read or stored to, even in nested functions.
Variables mentioned_variables(const Node& node);
// The variables that the walk over the statements cannot follow: those that nested code, `try`, or a `:=`
// on only some of an expression's paths assigns. They are kept in objects instead.
Variables cell_variables(const Node& function);

// The names that a `global` or `nonlocal` statement lists, each with that statement.
std::map<std::string, const Node*> outer_variables(const Node& function);

// For each If, and each assignment of variables to variables, those that may be read after it; for each
// loop, those that may be read from the start of an iteration or after the loop.
std::unordered_map<const Node*, Variables> live_variables(const Node& function);

}  // namespace thalweg::python
