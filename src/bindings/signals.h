// Python's side of a long job: other threads get the GIL, and the handlers of signals get to run.
#pragma once

#include <nanobind/nanobind.h>

#include "runtime/interrupts.h"

namespace thalweg::bindings {

// Once, when the module is loaded.
void find_main_thread();

class SignalWatch final : public runtime::Watch {
public:
    // With `releases_gil`, the GIL is released once the job proves not to be short, since releasing it costs
    // more than the shortest jobs do. Otherwise that is the job's business.
    explicit SignalWatch(bool releases_gil) : releases_gil_(releases_gil) {}

    // Must follow the job. Takes the GIL back, and throws what a handler raised.
    void finish() {
        if (released_ != nullptr || has_stopped()) finish_long_job();
    }

private:
    bool turns_long() noexcept override;
    bool wants_to_stop() noexcept override;
    void finish_long_job();

    bool releases_gil_;
    PyThreadState* released_ = nullptr;
    // What a handler raised, as PyErr_Fetch() gives it.
    PyObject* type_ = nullptr;
    PyObject* value_ = nullptr;
    PyObject* traceback_ = nullptr;
};

// Runs a step that may compile, and lets a signal end it.
template <class Step>
auto interruptibly(const Step& step) {
    SignalWatch watch(false);
    try {
        return step();
    } catch (const runtime::Interrupted&) {
        watch.finish();
        throw;
    }
}

}  // namespace thalweg::bindings
