#include "bindings/dispatcher.h"

#include <algorithm>

#include "bindings/outputs.h"
#include "reference/interpreter.h"
#include "runtime/memory.h"
#include "targets/plugin.h"

namespace thalweg::bindings {
namespace {

// After this many versions for one set of types have declined, a plain one is made, with no guards
// but those that the program's structure needs.
constexpr int max_speculations = 5;
constexpr size_t max_versions = 128;

nb::str string(const std::string& text) {
    return nb::str(text.data(), text.size());
}

void report(nb::handle self, const Refusal& refusal, bool must_raise) {
    self.attr("_refuse")(string(refusal.message), string(refusal.location.file.text()), refusal.location.line,
                         refusal.is_unsupported, must_raise);
}

struct {
    PyObject* variable = nullptr;
    PyObject* quiet = nullptr;  // its last value that was found to ask for nothing
} error_state;

// Compiled code does not look for floating-point errors, so it cannot raise or report them.
bool must_report_float_errors() {
    PyObject* current = nullptr;
    if (PyContextVar_Get(error_state.variable, nullptr, &current) < 0) throw nb::python_error();
    nb::object state = nb::steal(current);
    if (current == error_state.quiet) return false;
    if (nb::cast<bool>(nb::module_::import_("thalweg._errors").attr("reports_float_errors")())) return true;
    Py_XSETREF(error_state.quiet, state.release().ptr());
    return false;
}

int run_unlocked(const Executable& executable, thalweg_cell* cells, thalweg_error& error) {
    PyThreadState* state = PyEval_SaveThread();
    const int status = executable.run(cells, error);
    PyEval_RestoreThread(state);
    return status;
}

// Releases the slots among a call's results.
struct Results {
    const std::vector<Container>& containers;
    const thalweg_cell* cells;

    ~Results() {
        for (size_t i = 0; i < containers.size(); i++) {
            if (containers[i].space == Space::Slot) runtime::release(cells[i].reference.owner);
        }
    }
};

}  // namespace

void watch_error_state(nb::handle variable) {
    error_state.variable = variable.inc_ref().ptr();
}

Dispatcher::Dispatcher(nb::object function, Settings settings)
    : function_(std::move(function)),
      settings_(std::move(settings)),
      vendor_(find_target(settings_.options.target).vendor) {}

nb::object Dispatcher::call(nb::handle self, PyObject* arguments, PyObject* keywords) {
    if (vendor_.empty()) {
        Request request(self, arguments, keywords, nullptr);
        return dispatch(request);
    }
    if (!has_found_device_) {
        const nb::gil_scoped_release unlocked;
        device::require_device(vendor_);
    }
    has_found_device_ = true;
    DeviceCall devices(vendor_);
    Request request(self, arguments, keywords, &devices);
    return dispatch(request);
}

void Dispatcher::refuse(const Request& request, Refusal refusal) const {
    // Their libraries do not follow NumPy's rules.
    if (request.has_device_arrays())
        refusal.message += "; a call with device arrays cannot run under CPython";
    report(request.self, refusal, settings_.strict || request.has_device_arrays());
}

nb::object Dispatcher::dispatch(Request& request) {
    if (must_report_float_errors()) {
        const Location start = location_of(function_);
        refuse(
            request,
            {UserError("cannot compile a call under an np.errstate that does more than warn", start).what(),
             start});
        return interpret(request);
    }
    int declined = 0;
    // Other threads may add and drop versions while one runs.
    for (size_t i = 0; i < versions_.size(); i++) {
        if (!versions_[i]->has_arguments_of(request.description)) continue;
        const std::shared_ptr<const Version> version = versions_[i];
        if (!version->has_sources_of(request.description)) continue;
        if (nb::object result = run(*version, request); result.is_valid()) return result;
        declined++;
    }
    for (const bool speculate : {declined < max_speculations, false}) {
        const std::shared_ptr<Version> version =
            translate_version(function_, request.description, settings_, speculate);
        compile_version(*version, settings_);
        if (version->refusal) refuse(request, *version->refusal);
        if (versions_.size() == max_versions) versions_.erase(versions_.begin());
        versions_.push_back(version);
        if (version->refusal) return interpret(request);
        if (nb::object result = run(*version, request); result.is_valid()) return result;
    }
    throw InternalError("a function declined the call that it was compiled for");
}

nb::object Dispatcher::run(const Version& version, Request& request) const {
    Description& description = request.description;
    if (!version.accepts_memory_of(description)) return {};
    const std::vector<Container>& results = version.program.functions[0].results;
    std::pmr::vector<thalweg_cell>& cells = description.scalars;
    for (PyArrayObject* array : description.arrays) cells.push_back({.data = PyArray_DATA(array)});
    const size_t first_result = cells.size();
    cells.resize(first_result + results.size());
    thalweg_error error;
    if (version.refusal) {
        if (thalweg::interpret(version.program, cells.data(), error) == THALWEG_DECLINED) return {};
        if (request.has_device_arrays()) refuse(request, *version.refusal);
        return interpret(request);
    }
    const int status = request.devices != nullptr
                           ? request.devices->run(*version.executable, cells.data(), error)
                           : run_unlocked(*version.executable, cells.data(), error);
    if (status == THALWEG_DECLINED) return {};
    if (status == THALWEG_FAILED) return fail(version, request, error);
    const Results held{results, cells.data() + first_result};
    return build_output(version.result, held.cells, description.arrays,
                        request.has_device_arrays() ? request.devices : nullptr);
}

nb::object Dispatcher::fail(const Version& version, const Request& request,
                            const thalweg_error& error) const {
    const std::string kind = error.kind;
    const Location location{Name(error.file), static_cast<int>(error.line)};
    nb::object exception;
    if (kind.starts_with("raise ")) {
        const python::Raise& raised = version.raises.at(std::stoul(kind.substr(kind.find(' '))));
        std::array<thalweg_cell, Check::max_details> cells{};
        for (size_t i = 0; i < cells.size(); i++) cells[i].integer = error.details[i];
        exception = version.kept[raised.exception_class](*build_output(raised.arguments, cells.data(), {}));
    } else if (kind == python::unrepresentable && !version.writes_inputs && !settings_.strict &&
               !request.has_device_arrays()) {
        // Nothing has happened that anyone can see, so CPython can start afresh.
        refuse(request, {UserError(error_message(error), location).what(), location});
        return interpret(request);
    } else {
        exception = nb::module_::import_("thalweg._errors")
                        .attr("make_error")(string(kind), string(error_message(error)));
    }
    request.self.attr("_raise")(exception, string(location.file.text()), location.line);
    throw InternalError("an error was not raised");
}

nb::object Dispatcher::interpret(const Request& request) const {
    PyObject* result = PyObject_Call(function_.ptr(), request.arguments, request.keywords);
    if (result == nullptr) throw nb::python_error();
    return nb::steal(result);
}

Program Dispatcher::program_for(nb::handle self, PyObject* arguments, PyObject* keywords) const {
    DeviceCall devices(vendor_);
    Description description(arguments, keywords, vendor_.empty() ? nullptr : &devices);
    const std::shared_ptr<Version> version = translate_version(function_, description, settings_, true);
    if (version->refusal) report(self, *version->refusal, true);
    return version->program;
}

int Dispatcher::traverse(visitproc visit, void* arg) const {
    Py_VISIT(function_.ptr());
    for (const auto& version : versions_) Py_VISIT(version->kept.ptr());
    return 0;
}

void Dispatcher::clear() {
    const auto dropped = std::move(versions_);
    versions_.clear();
    function_ = nb::none();
}

}  // namespace thalweg::bindings
