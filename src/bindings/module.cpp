// The extension module thalweg._core.
#define THALWEG_IMPORTS_NUMPY

#include <nanobind/nanobind.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "bindings/aten.h"
#include "bindings/blocks.h"
#include "bindings/calls.h"
#include "bindings/devices.h"
#include "bindings/dispatcher.h"
#include "bindings/export.h"
#include "bindings/generators.h"
#include "bindings/signals.h"
#include "bindings/survey.h"
#include "frontends/python/functions.h"
#include "ir/error.h"
#include "ir/text.h"
#include "plugins/loader.h"
#include "runtime/blas.h"
#include "runtime/memory.h"
#include "runtime/threads.h"

namespace thalweg::bindings {
namespace {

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
    const Translation translation = interruptibly([&] {
        return translate(program_for(self, arguments, keywords), nb::cast<const Dispatcher&>(self).options());
    });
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
    find_main_thread();
    find_array_types();
    // Functions that are alive at exit are no leak.
    nb::set_leak_warnings(false);
    static const std::array<PyType_Slot, 4> slots{{{Py_tp_call, reinterpret_cast<void*>(call_slot)},
                                                   {Py_tp_traverse, reinterpret_cast<void*>(traverse_slot)},
                                                   {Py_tp_clear, reinterpret_cast<void*>(clear_slot)},
                                                   {0, nullptr}}};
    const auto initialise = [](Dispatcher* self, nb::object function, const std::string& target, bool strict,
                               bool fastmath, bool fused_complex, bool verify) {
        new (self) Dispatcher(std::move(function), {{target, verify}, strict, fastmath, fused_complex});
        enable_vectorcall(*self);
    };
    nb::class_<Dispatcher>(module, "Dispatcher", nb::type_slots(slots.data()))
        .def("__init__", initialise)
        .def("_translate", translate_call)
        .def("_ir", [](nb::handle self, const nb::tuple& arguments,
                       const nb::dict& keywords) { return to_text(program_for(self, arguments, keywords)); })
        .def("_version_count", &Dispatcher::version_count);
    define_aten(module);
    define_aten_export(module);
    define_block_calls(module);
    define_block_plans(module);
    define_export(module);
    define_devices(module);
    define_partial_compilation(module);
    module.def("defined_functions", python::defined_functions);
    module.def("target_names", target_names);
    module.def("load_plugin", load_plugin_at);
    module.def("cmake_folder", [] { return decoded(cmake_folder()); });
    module.def("set_blas_library", [](const nb::bytes& path) { runtime::set_blas_library(path.c_str()); });
    module.def("live_blocks", [] { return runtime::live_blocks(); });
    module.def("thread_count", [] { return runtime::thread_count(); });
    module.def("thread_limit", [] { return runtime::thread_limit(); });
    module.def("set_thread_limit", [](int count) { runtime::set_thread_limit(count); });
    module.attr("version") = THALWEG_VERSION;
}

}  // namespace
}  // namespace thalweg::bindings

NB_MODULE(_core, module) {
    thalweg::bindings::define(module);
    thalweg::bindings::find_generators();
}
