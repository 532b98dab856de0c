// Which variables are the only name of their list, so that a change to it is an assignment to them.
#pragma once

#include "frontends/python/liveness.h"

namespace thalweg::python {

// The variable of a call such as `name.append(item)` or `name.pop()`, or of a target `name[key]`; or null.
const std::string* changed_variable(const Node& node);
// Those anywhere inside.
Variables changed_variables(const Node& node);
// Likewise, but only by a method.
Variables resized_variables(const Node& node);

// Whether a list may change inside a `try`, whose handlers could not tell how far it had come.
bool changes_lists_in_try(const Node& node);

// Whether the expression, if it gives an array, gives one that has no other name.
bool is_new_array(const Node& node);

// Whether the call has the name of a builtin that is taken to give its argument no other name.
bool is_trusted_with_lists(const Node& call);

// The variables that start as a new list, and get no other name before their last change. Each
// comes with whether its items, if they are arrays, are new ones that have no name either.
std::map<std::string, bool> changeable_lists(const Node& function,
                                             const std::unordered_map<const Node*, Variables>& live);

}  // namespace thalweg::python
