#include "bindings/dispatcher.h"

#include <algorithm>

#include "bindings/generators.h"
#include "bindings/outputs.h"
#include "bindings/quick_call.h"
#include "bindings/signals.h"
#include "bindings/survey.h"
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

nb::object report(nb::handle method, const Refusal& refusal, bool must_raise,
                  const CallArguments& arguments) {
    return method(string(refusal.message), string(refusal.location.file.text()), refusal.location.line,
                  refusal.is_unsupported, must_raise, arguments.tuple(), arguments.keywords());
}

struct {
    PyObject* variable = nullptr;
    PyObject* quiet = nullptr;  // its last value that was found to ask for nothing
} error_state;

[[gnu::noinline]] bool asks_for_reports(nb::object state) {
    if (nb::cast<bool>(nb::module_::import_("thalweg._errors").attr("reports_float_errors")())) return true;
    Py_XSETREF(error_state.quiet, state.release().ptr());
    return false;
}

// Compiled code does not look for floating-point errors, so it cannot raise or report them.
inline bool must_report_float_errors() {
    PyObject* current = nullptr;
    if (PyContextVar_Get(error_state.variable, nullptr, &current) < 0) throw nb::python_error();
    nb::object state = nb::steal(current);
    return current != error_state.quiet && asks_for_reports(std::move(state));
}

// What a signal's handler raises meanwhile is thrown.
int run_watched(const Executable& executable, DeviceCall* devices, thalweg_cell* cells,
                thalweg_error& error) {
    // The first poll releases the GIL, and comes after some microseconds.
    error.fuel = runtime::full_fuel / 32;
    // A call for the device may compile its version for the host.
    SignalWatch watch(devices == nullptr);
    int status = THALWEG_FAILED;
    try {
        status = devices != nullptr ? devices->run(executable, cells, error) : executable.run(cells, error);
    } catch (const runtime::Interrupted&) {
        status = THALWEG_FAILED;
    }
    watch.finish();
    return status;
}

// Keeps a version from being dropped.
class Use {
public:
    explicit Use(const Version& version) : version_(version) { version.users++; }
    Use(const Use&) = delete;
    Use& operator=(const Use&) = delete;
    ~Use() { version_.users--; }

private:
    const Version& version_;
};

// The cells of a call's results, whose slots it releases. A call that does not finish leaves them empty.
class Results {
public:
    Results(const Version& version, thalweg_cell* first) : cells(first), slots_(version.slots) {
        for (const size_t slot : slots_) first[slot].reference = {};
    }
    Results(const Results&) = delete;
    Results& operator=(const Results&) = delete;
    ~Results() {
        for (const size_t slot : slots_) {
            if (void* const owner = cells[slot].reference.owner) runtime::release(owner);
        }
    }

    const thalweg_cell* cells;

private:
    const std::vector<size_t>& slots_;
};

}  // namespace

void watch_error_state(nb::handle variable) {
    error_state.variable = variable.inc_ref().ptr();
}

Dispatcher::Dispatcher(nb::object function, Settings settings)
    : function_(std::move(function)),
      settings_(std::move(settings)),
      vendor_(find_target(settings_.options.target).vendor) {
    settings_.options.interruptible = true;
}

nb::object Dispatcher::call(nb::handle self, const CallArguments& arguments) {
    if (PyObject* stand_in = shortcuts.empty() ? nullptr : shortcuts.find(arguments.all(), arguments.names))
        return hand_over(arguments, stand_in);
    if (nb::object result = call_quickly(self, arguments); result.is_valid()) return result;
    return call_in_general(self, arguments);
}

[[gnu::always_inline]] inline nb::object Dispatcher::call_quickly(nb::handle self,
                                                                  const CallArguments& arguments) const {
    if (quick_ == nullptr) return {};
    const Version& version = *quick_;
    const Use use(version);
    const QuickCall& quick = *version.quick;
    QuickCall::Frame frame;  // NOLINT(cppcoreguidelines-pro-type-member-init)
    const std::span arrays(frame.arrays.data(), quick.array_count());
    if (must_report_float_errors() || !quick.fill(arguments, frame) || !version.has_fixed_sources() ||
        (!version.apart.empty() && !version.accepts_memory_of(arrays)))
        return {};
    const Results results(version, &frame.cells[quick.first_result()]);
    thalweg_error error;
    error.fuel = runtime::full_fuel;
    const int status = version.has_loops
                           ? run_watched(*version.executable, nullptr, frame.cells.data(), error)
                           : version.executable->run(frame.cells.data(), error);
    if (status == THALWEG_DONE) return build_output(version.result, results.cells, arrays);
    if (status == THALWEG_DECLINED) return {};
    return fail(version, Request(self, arguments, nullptr), error);
}

[[gnu::noinline]] nb::object Dispatcher::call_in_general(nb::handle self, const CallArguments& arguments) {
    if (!vendor_.empty()) return call_with_device(self, arguments);
    Request request(self, arguments, nullptr);
    return dispatch(request);
}

nb::object Dispatcher::call_with_device(nb::handle self, const CallArguments& arguments) {
    if (!has_found_device_) {
        const nb::gil_scoped_release unlocked;
        device::require_device(vendor_);
    }
    has_found_device_ = true;
    DeviceCall devices(vendor_);
    Request request(self, arguments, &devices);
    return dispatch(request);
}

nb::object Dispatcher::refuse(const Request& request, Refusal refusal, const char* method) const {
    // Their libraries do not follow NumPy's rules.
    if (request.has_device_arrays())
        refusal.message += "; a call with device arrays cannot run under CPython";
    return report(request.self.attr(method), refusal, settings_.strict || request.has_device_arrays(),
                  request.arguments);
}

nb::object Dispatcher::dispatch(Request& request) {
    if (must_report_float_errors()) {
        const Location start = location_of(function_);
        const UserError error("cannot compile a call under an np.errstate that does more than warn", start);
        return hand_over(request.arguments, refuse(request, {error.what(), start}));
    }
    int declined = 0;
    // Other threads may add and drop versions while one runs.
    for (size_t i = 0; i < versions_.size(); i++) {
        if (!versions_[i]->has_arguments_of(request.description)) continue;
        const Version& version = *versions_[i];
        const Use use(version);
        if (!version.has_sources_of(request.description)) continue;
        if (nb::object result = run(version, request); result.is_valid()) {
            // Which version takes a call must not depend on the calls before it.
            if (version.quick && declined == 0 && request.devices == nullptr) quick_ = &version;
            return result;
        }
        declined++;
    }
    return run_new_version(request, declined < max_speculations);
}

nb::object Dispatcher::run_new_version(Request& request, bool speculate) {
    for (const bool speculates : {speculate, false}) {
        const std::shared_ptr<Version> version =
            translate_version(function_, request.description, settings_, speculates);
        if (!request.has_device_arrays()) screen_version(request.self, *version, settings_);
        compile_version(*version, settings_);
        if (version->refusal) {
            const nb::object stand_in = refuse(request, *version->refusal, "_stand_in");
            version->kept.append(stand_in);
            version->stand_in = stand_in;
        }
        keep(version);
        if (version->refusal) return hand_over(request.arguments, version->stand_in);
        if (nb::object result = run(*version, request); result.is_valid()) return result;
    }
    throw InternalError("a function declined the call that it was compiled for");
}

void Dispatcher::keep(std::shared_ptr<const Version> version) {
    if (std::ranges::any_of(versions_, [&](const auto& other) { return other->is_twin_of(*version); }))
        return;
    versions_.push_back(std::move(version));
    if (versions_.size() <= max_versions) return;
    const auto oldest = std::ranges::find(versions_, 0, &Version::users);
    // Its end may run Python code.
    const std::shared_ptr<const Version> dropped = std::move(*oldest);
    versions_.erase(oldest);
    quick_ = nullptr;
}

nb::object Dispatcher::run(const Version& version, Request& request) const {
    Description& description = request.description;
    if (!version.accepts_memory_of(description.arrays)) return {};
    auto& cells = description.scalars;
    for (PyArrayObject* array : description.arrays) cells.extend(1)->data = PyArray_DATA(array);
    const size_t first_result = cells.size();
    cells.extend(version.program.functions[0].results.size());
    thalweg_error error;
    if (version.refusal) {
        if (!is_refused_too(version, cells.data())) return {};
        if (request.has_device_arrays()) refuse(request, *version.refusal);
        return hand_over(request.arguments, version.stand_in);
    }
    const Results held(version, cells.data() + first_result);
    std::optional<GeneratorLocks> locks(description.arrays);
    const int status = run_watched(*version.executable, request.devices, cells.data(), error);
    locks.reset();
    if (status == THALWEG_DECLINED) return {};
    if (status == THALWEG_FAILED) return fail(version, request, error);
    return build_output(version.result, held.cells, description.arrays,
                        request.has_device_arrays() ? request.devices : nullptr, description.objects);
}

nb::object Dispatcher::fail(const Version& version, const Request& request,
                            const thalweg_error& error) const {
    const std::string kind = error.kind;
    const Location location{Name(error.file), static_cast<int>(error.line)};
    nb::object exception;
    if (kind.starts_with("raise ")) {
        const python::Output& raised = version.raises.at(std::stoul(kind.substr(kind.find(' '))));
        std::array<thalweg_cell, Check::max_details> cells{};
        for (size_t i = 0; i < cells.size(); i++) cells[i].integer = error.details[i];
        exception = build_output(raised, cells.data(), {});
    } else if (kind == python::unrepresentable && !version.writes_inputs && !settings_.strict &&
               !request.has_device_arrays()) {
        // Nothing has happened that anyone can see, so CPython can start afresh.
        return hand_over(request.arguments,
                         refuse(request, {UserError(error_message(error), location).what(), location}));
    } else {
        exception = nb::module_::import_("thalweg._errors")
                        .attr("make_error")(string(kind), string(error_message(error)));
    }
    request.self.attr("_raise")(exception, string(location.file.text()), location.line);
    throw InternalError("an error was not raised");
}

nb::object Dispatcher::hand_over(const CallArguments& arguments, nb::handle stand_in) {
    return checked(
        PyObject_Vectorcall(stand_in.ptr(), arguments.values, arguments.positional, arguments.names));
}

std::shared_ptr<Version> Dispatcher::version_for(PyObject* arguments, PyObject* keywords) const {
    DeviceCall devices(vendor_);
    const FlatArguments flat(arguments, keywords);
    Description description(flat.view(), vendor_.empty() ? nullptr : &devices);
    return translate_version(function_, description, settings_, true);
}

Program Dispatcher::program_for(nb::handle self, PyObject* arguments, PyObject* keywords) const {
    const std::shared_ptr<Version> version = version_for(arguments, keywords);
    if (version->refusal)
        report(self.attr("_refuse"), *version->refusal, true, FlatArguments(arguments, keywords).view());
    return version->program;
}

int Dispatcher::traverse(visitproc visit, void* arg) const {
    Py_VISIT(function_.ptr());
    for (const auto& version : versions_) Py_VISIT(version->kept.ptr());
    return shortcuts.traverse(visit, arg);
}

void Dispatcher::clear() {
    const auto dropped = std::move(versions_);
    versions_.clear();
    quick_ = nullptr;
    shortcuts.clear();
    function_ = nb::none();
}

}  // namespace thalweg::bindings
