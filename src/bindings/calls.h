// How Python calls a Dispatcher: through slots of its type, which spares each call nanobind's overloads.
#pragma once

#include "bindings/dispatcher.h"

namespace thalweg::bindings {

// The type's tp_call.
PyObject* call_slot(PyObject* self, PyObject* arguments, PyObject* keywords);
// Lets Python call the dispatcher, which is being initialised, without making a tuple of the arguments.
void enable_vectorcall(Dispatcher& dispatcher);

}  // namespace thalweg::bindings
