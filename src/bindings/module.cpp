// The extension module thalweg._core.
#define THALWEG_IMPORTS_NUMPY

#include <nanobind/nanobind.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "bindings/devices.h"
#include "bindings/dispatcher.h"
#include "ir/error.h"
#include "ir/text.h"
#include "plugins/loader.h"
#include "runtime/blas.h"
#include "runtime/memory.h"

namespace thalweg::bindings {
namespace {

// These are slots of the type itself, which spares each call nanobind's overload resolution.
PyObject* call_slot(PyObject* self, PyObject* arguments, PyObject* keywords) {
    try {
        if (!nb::inst_ready(self)) throw InternalError("the dispatcher was not initialised");
        return nb::inst_ptr<Dispatcher>(self)->call(self, arguments, keywords).release().ptr();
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
    return nullptr;
}

int traverse_slot(PyObject* self, visitproc visit, void* arg) {
    Py_VISIT(Py_TYPE(self));
    return nb::inst_ready(self) ? nb::inst_ptr<Dispatcher>(self)->traverse(visit, arg) : 0;
}

int clear_slot(PyObject* self) {
    if (nb::inst_ready(self)) nb::inst_ptr<Dispatcher>(self)->clear();
    return 0;
}

Program program_for(nb::handle self, const nb::tuple& arguments, const nb::dict& keywords) {
    return nb::cast<const Dispatcher&>(self).program_for(self, arguments.ptr(), keywords.ptr());
}

nb::tuple translate_call(nb::handle self, const nb::tuple& arguments, const nb::dict& keywords) {
    const Translation translation =
        translate(program_for(self, arguments, keywords), nb::cast<const Dispatcher&>(self).options());
    nb::list remarks;
    for (const Remark& remark : translation.remarks)
        remarks.append(nb::make_tuple(remark.location.file.text(), remark.location.line, remark.message));
    return nb::make_tuple(translation.source, remarks, translation.schedule);
}

// Paths, and whatever a plugin says, may be in any encoding.
nb::object decoded(const std::string& text) {
    return nb::steal(PyUnicode_DecodeFSDefault(text.c_str()));
}

nb::tuple load_plugin_at(const nb::bytes& path) try {
    const Plugin plugin = load_plugin({path.c_str(), path.size()});
    return nb::make_tuple(decoded(plugin.name), decoded(plugin.version), decoded(plugin.path),
                          plugin.targets);
} catch (const UserError& error) {
    PyErr_SetObject(nb::module_::import_("thalweg._plugins").attr("PluginError").ptr(),
                    decoded(error.what()).ptr());
    throw nb::python_error();
}

void define(nb::module_& module) {
    if (PyArray_ImportNumPyAPI() < 0) throw nb::python_error();
    watch_error_state(nb::module_::import_("thalweg._errors").attr("error_state_variable")());
    // Functions that are alive at exit are no leak.
    nb::set_leak_warnings(false);
    static const std::array<PyType_Slot, 4> slots{{{Py_tp_call, reinterpret_cast<void*>(call_slot)},
                                                   {Py_tp_traverse, reinterpret_cast<void*>(traverse_slot)},
                                                   {Py_tp_clear, reinterpret_cast<void*>(clear_slot)},
                                                   {0, nullptr}}};
    const auto initialise = [](Dispatcher* self, nb::object function, const std::string& target, bool strict,
                               bool fastmath, bool fused_complex, bool verify) {
        new (self) Dispatcher(std::move(function), {{target, verify}, strict, fastmath, fused_complex});
    };
    nb::class_<Dispatcher>(module, "Dispatcher", nb::type_slots(slots.data()))
        .def("__init__", initialise)
        .def("_translate", translate_call)
        .def("_ir", [](nb::handle self, const nb::tuple& arguments,
                       const nb::dict& keywords) { return to_text(program_for(self, arguments, keywords)); })
        .def("_version_count", &Dispatcher::version_count);
    define_devices(module);
    module.def("target_names", target_names);
    module.def("load_plugin", load_plugin_at);
    module.def("cmake_folder", [] { return decoded(cmake_folder()); });
    module.def("set_blas_library", [](const nb::bytes& path) { runtime::set_blas_library(path.c_str()); });
    module.def("live_blocks", [] { return runtime::live_blocks(); });
    module.attr("version") = THALWEG_VERSION;
}

}  // namespace
}  // namespace thalweg::bindings

NB_MODULE(_core, module) {
    thalweg::bindings::define(module);
}
