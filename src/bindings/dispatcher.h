// The callable behind @thalweg.native: it finds or makes the version for a call, and runs it.
#pragma once

#include "bindings/device_call.h"
#include "bindings/version.h"

namespace thalweg::bindings {

// Names the context variable in which NumPy keeps what np.seterr() sets.
void watch_error_state(nb::handle variable);

class Dispatcher {
public:
    Dispatcher(nb::object function, Settings settings);

    // `self` is the Python object, whose methods word the errors and warnings.
    nb::object call(nb::handle self, PyObject* arguments, PyObject* keywords);
    // The IR for such a call. A refusal is raised.
    Program program_for(nb::handle self, PyObject* arguments, PyObject* keywords) const;
    const CompileOptions& options() const { return settings_.options; }
    size_t version_count() const { return versions_.size(); }

    // For the cycle collector: a function's globals usually refer to its dispatcher.
    int traverse(visitproc visit, void* arg) const;
    void clear();

private:
    struct Request {
        nb::handle self;
        PyObject* arguments;
        PyObject* keywords;
        DeviceCall* devices;  // null unless the target has a device
        Description description;

        // GCC would clear the description's whole buffer if this were an aggregate.
        Request(nb::handle callee, PyObject* positional, PyObject* named, DeviceCall* device_call)
            : self(callee),
              arguments(positional),
              keywords(named),
              devices(device_call),
              description(positional, named, device_call) {}

        bool has_device_arrays() const { return devices != nullptr && devices->has_arrays(); }
    };

    nb::object dispatch(Request& request);
    // Warns that CPython runs the call, or raises if it may not.
    void refuse(const Request& request, Refusal refusal) const;
    // Null if the version declines.
    nb::object run(const Version& version, Request& request) const;
    nb::object fail(const Version& version, const Request& request, const thalweg_error& error) const;
    nb::object interpret(const Request& request) const;

    nb::object function_;
    Settings settings_;
    std::string vendor_;
    bool has_found_device_ = false;
    std::vector<std::shared_ptr<const Version>> versions_;  // oldest first
};

}  // namespace thalweg::bindings
