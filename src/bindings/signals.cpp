#include "bindings/signals.h"

#include <pthread.h>

#include <atomic>
#include <utility>

namespace thalweg::bindings {
namespace {

// The only one on which Python runs handlers.
constinit std::atomic<pthread_t> main_thread{};

void note_main_thread() {
    main_thread = pthread_self();
}

}  // namespace

void find_main_thread() {
    // Another thread may be importing the module, but pending calls run on the main one.
    Py_AddPendingCall(
        [](void* /*unused*/) {
            note_main_thread();
            return 0;
        },
        nullptr);
    pthread_atfork(nullptr, nullptr, note_main_thread);
}

bool SignalWatch::turns_long() noexcept {
    if (releases_gil_) released_ = PyEval_SaveThread();
    return pthread_equal(main_thread, pthread_self()) != 0;
}

bool SignalWatch::wants_to_stop() noexcept {
    const PyGILState_STATE state = PyGILState_Ensure();
    const bool has_raised = PyErr_CheckSignals() != 0;
    if (has_raised) PyErr_Fetch(&type_, &value_, &traceback_);
    PyGILState_Release(state);
    return has_raised;
}

void SignalWatch::finish_long_job() {
    if (released_ != nullptr) PyEval_RestoreThread(std::exchange(released_, nullptr));
    if (!has_stopped()) return;
    PyErr_Restore(std::exchange(type_, nullptr), std::exchange(value_, nullptr),
                  std::exchange(traceback_, nullptr));
    throw nanobind::python_error();
}

}  // namespace thalweg::bindings
