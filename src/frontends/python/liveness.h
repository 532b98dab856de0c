// Which variables must cross each join. Carrying a dead one would not just be waste: it would tie
// the iterations of a loop together.
#pragma once

#include <map>
#include <set>
#include <unordered_map>

#include "frontends/python/syntax.h"

namespace thalweg::python {

using Variables = std::set<std::string>;

// The names that are stored to anywhere inside. Except of a whole function, an append counts too.
Variables assigned_variables(const Node& node);

// The names that a `global` or `nonlocal` statement lists, each with that statement.
std::map<std::string, const Node*> outer_variables(const Node& function);

// The variable of a statement `name.append(item)`, or null.
const std::string* appended_variable(const Node& statement);
// The variables that start as a list in brackets, and get no other name before their last append. Each
// comes with whether its items, if they are arrays, are new ones that have no name either.
std::map<std::string, bool> appendable_lists(const Node& function);

// For each If, those that may be read after it; for each loop, those that may be read from the
// start of an iteration or after the loop.
std::unordered_map<const Node*, Variables> live_variables(const Node& function);

}  // namespace thalweg::python
