// A call of a function that is under way already.
//
// With arguments of other types it is translated in place, like any call. With the same types it becomes a
// function of the IR, whose result's type is found by translating its body until that type stops changing.
// Whatever that body uses from around it, such as globals, is passed along as further parameters.
#pragma once

#include "frontends/python/heap.h"

namespace thalweg::python {

Value call_again(Translator& translator, const Value& callee, const Arguments& arguments);

// Gives the callees, and the calls of them, their further parameters, and drops those that nothing calls.
void close_callees(Function& entry, std::vector<Function>& callees);
// For each array parameter, whether the function or one of the callees may write to it.
std::vector<bool> written_parameters(const Function& function, const std::vector<Function>& callees);

}  // namespace thalweg::python
