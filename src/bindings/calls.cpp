#include "bindings/calls.h"

namespace thalweg::bindings {
namespace {

// From the start of any Python object that holds a Dispatcher.
constinit ptrdiff_t dispatcher_offset = 0;

// Sets Python's error for the exception in flight.
[[gnu::cold]] void translate_exception() {
    try {
        throw;
    } catch (nb::python_error& error) {
        error.restore();
    } catch (const device::Error& error) {
        set_python_error(error);
    } catch (const nb::builtin_exception& error) {
        PyErr_SetString(
            error.type() == nb::exception_type::buffer_error ? PyExc_BufferError : PyExc_TypeError,
            error.what());
    } catch (const std::bad_alloc&) {
        PyErr_NoMemory();
    } catch (const std::exception& error) {
        PyErr_SetString(PyExc_RuntimeError, error.what());
    }
}

PyObject* vectorcall(PyObject* self, PyObject* const* values, size_t count, PyObject* names) try {
    auto& dispatcher = *reinterpret_cast<Dispatcher*>(reinterpret_cast<char*>(self) + dispatcher_offset);
    return dispatcher.call(self, {values, static_cast<size_t>(PyVectorcall_NARGS(count)), names})
        .release()
        .ptr();
} catch (const std::exception&) {
    translate_exception();
    return nullptr;
}

}  // namespace

PyObject* call_slot(PyObject* self, PyObject* arguments, PyObject* keywords) try {
    if (!nb::inst_ready(self)) throw InternalError("the dispatcher was not initialised");
    return nb::inst_ptr<Dispatcher>(self)
        ->call(self, FlatArguments(arguments, keywords).view())
        .release()
        .ptr();
} catch (const std::exception&) {
    translate_exception();
    return nullptr;
}

// Before Python 3.12 a class statement does not inherit the protocol, so each subclass is given it here. An
// object that was never initialised has a null entry, and Python turns to call_slot().
void enable_vectorcall(Dispatcher& dispatcher) {
    const nb::object self = nb::find(&dispatcher);
    PyTypeObject* const type = self.is_valid() ? Py_TYPE(self.ptr()) : nullptr;
    if (type == nullptr || type->tp_call != call_slot) return;
    auto* const start = reinterpret_cast<char*>(self.ptr());
    dispatcher_offset = reinterpret_cast<char*>(&dispatcher) - start;
    dispatcher.entry = vectorcall;
    type->tp_vectorcall_offset = reinterpret_cast<char*>(&dispatcher.entry) - start;
    type->tp_flags |= Py_TPFLAGS_HAVE_VECTORCALL;
}

}  // namespace thalweg::bindings
