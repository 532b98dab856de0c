// The callable behind @thalweg.native: it finds or makes the version for a call, and runs it.
#pragma once

#include "bindings/device_call.h"
#include "bindings/stand_in.h"

namespace thalweg::bindings {

// Names the context variable in which NumPy keeps what np.seterr() sets.
void watch_error_state(nb::handle variable);

class Dispatcher {
public:
    Dispatcher(nb::object function, Settings settings);

    // `self` is the Python object, whose methods word the errors and warnings.
    nb::object call(nb::handle self, const CallArguments& arguments);
    // The IR for such a call. A refusal is raised.
    Program program_for(nb::handle self, PyObject* arguments, PyObject* keywords) const;
    // The translation for such a call, which is neither compiled nor kept.
    std::shared_ptr<Version> version_for(PyObject* arguments, PyObject* keywords) const;
    const Settings& settings() const { return settings_; }
    const CompileOptions& options() const { return settings_.options; }
    size_t version_count() const { return versions_.size(); }

    // For the cycle collector: a function's globals usually refer to its dispatcher.
    int traverse(visitproc visit, void* arg) const;
    void clear();

    Shortcuts shortcuts;
    // Python looks for this in the object.
    vectorcallfunc entry = nullptr;

private:
    struct Request {
        nb::handle self;
        CallArguments arguments;
        DeviceCall* devices;  // null unless the target has a device
        Description description;

        // GCC would clear the description's whole buffer if this were an aggregate.
        Request(nb::handle callee, const CallArguments& given, DeviceCall* device_call)
            : self(callee), arguments(given), devices(device_call), description(given, device_call) {}

        bool has_device_arrays() const { return devices != nullptr && devices->has_arrays(); }
    };

    // Null if the call is not one for `quick_`.
    nb::object call_quickly(nb::handle self, const CallArguments& arguments) const;
    nb::object call_in_general(nb::handle self, const CallArguments& arguments);
    nb::object call_with_device(nb::handle self, const CallArguments& arguments);
    void keep(std::shared_ptr<const Version> version);
    nb::object dispatch(Request& request);
    nb::object run_new_version(Request& request, bool speculate);
    // What takes the call instead of compiled code, from the Python method of that name, which warns, or
    // raises if nothing may. "_stand_in" is asked once for a version, and "_refuse" for a single call.
    nb::object refuse(const Request& request, Refusal refusal, const char* method = "_refuse") const;
    // Null if the version declines.
    nb::object run(const Version& version, Request& request) const;
    nb::object fail(const Version& version, const Request& request, const thalweg_error& error) const;
    static nb::object hand_over(const CallArguments& arguments, nb::handle stand_in);

    nb::object function_;
    Settings settings_;
    std::string vendor_;
    bool has_found_device_ = false;
    std::vector<std::shared_ptr<const Version>> versions_;  // oldest first
    const Version* quick_ = nullptr;  // the last to run that has a QuickCall, unless an older one declined
};

}  // namespace thalweg::bindings
