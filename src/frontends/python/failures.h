// Exceptions on their way out, and warnings.
//
// The IR cannot catch a failed Check. So where one could be caught, or where objects must first be written
// back, it becomes a branch, and the handlers are translated inside that branch.
#pragma once

#include "frontends/python/functions.h"
#include "frontends/python/heap.h"

namespace thalweg::python {

// Offers it to each handler, and then ends the call.
[[noreturn]] void propagate(Translator& translator, const Failure& failure);
// `raise exception`, of a class or an instance. `cause` is Unbound without `from`.
[[noreturn]] void raise_exception(Translator& translator, const Value& exception,
                                  const Value& cause = Unbound{});
// Emits what stands for the check, unless it can stay as it is.
bool divert(Translator& translator, const Check& check);

// What `except ... as` binds.
Value exception_of(Translator& translator, const Failure& failure);
Value class_of_exception(Translator& translator, const Value& exception);
// `bases` may be a tuple.
bool is_subclass(Translator& translator, const Value& type, const Value& bases);
// Runs `body`, in which raising this built-in exception is unsupported.
Value without_raising(Translator& translator, const std::string& error, const Producer& body);

Definitions warning_functions();

}  // namespace thalweg::python
