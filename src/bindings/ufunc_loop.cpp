#include "bindings/ufunc_loop.h"

#define NO_IMPORT_UFUNC
#include <numpy/ufuncobject.h>

#include <map>

#include "bindings/host.h"

namespace thalweg::bindings {
namespace {

// A loop reports an error by taking the GIL and leaving an exception in its thread's state. A thread of the
// team has none, and the one that the loop made for itself would vanish with the exception.
class ThreadState {
public:
    ThreadState(PyInterpreterState* interpreter, bool is_needed) : state_(PyGILState_GetThisThreadState()) {
        if (state_ == nullptr && is_needed) state_ = own_ = PyThreadState_New(interpreter);
    }
    ThreadState(const ThreadState&) = delete;
    ThreadState& operator=(const ThreadState&) = delete;
    ~ThreadState() {
        if (own_ == nullptr) return;
        // Only a state that has been used needs the GIL to be cleared.
        if (!was_used_ && own_->dict == nullptr && own_->context == nullptr) {
            PyThreadState_Delete(own_);
            return;
        }
        PyEval_RestoreThread(own_);
        PyThreadState_Clear(own_);
        PyThreadState_DeleteCurrent();
    }

    // No other thread writes to this field, so it is read without the GIL.
    bool has_exception() const {
#if PY_VERSION_HEX >= 0x030C0000
        return state_ != nullptr && state_->current_exception != nullptr;
#else
        return state_ != nullptr && state_->curexc_type != nullptr;
#endif
    }

    // Hands the exception to `thalweg._foreign`, which gives it back for the number in the error's message.
    void take_exception(thalweg_error& error) {
        const nb::gil_scoped_acquire locked;
        was_used_ = true;
        error = {"RuntimeError", "a ufunc's loop failed", "", 0};
        if (PyErr_Occurred() == nullptr) return;
        try {
            const nb::python_error raised;
            const nb::object number = nb::module_::import_("thalweg._foreign").attr("park")(raised.value());
            error = {"Parked", "{}", "", 0, {nb::cast<long long>(number)}};
        } catch (const std::exception&) {
            error = {"MemoryError", "", "", 0};
        }
    }

private:
    PyThreadState* state_;
    PyThreadState* own_ = nullptr;
    bool was_used_ = false;
};

}  // namespace

int UfuncLoop::call(const ForeignLoop& loop, char** data, const npy_intp* sizes, const npy_intp* steps,
                    bool /*may_thread*/, thalweg_error* error) {
    const auto& self = static_cast<const UfuncLoop&>(loop);
    const CallInfo& info = self.info_;
    // A state costs more than one number does.
    ThreadState state(self.interpreter_, !self.is_quiet_ || sizes[0] > 1);
    if (info.strided_loop(info.context, data, sizes, steps, info.auxdata) >= 0 && !state.has_exception())
        return THALWEG_DONE;
    state.take_exception(*error);
    return THALWEG_FAILED;
}

bool UfuncLoop::describe(nb::handle resolved) {
    const nb::object object = resolved.attr("ufunc");
    const auto& ufunc = *reinterpret_cast<const PyUFuncObject*>(object.ptr());
    const nb::object capsule = resolved.attr("call_info");
    constexpr const char* layout = "numpy_1.24_ufunc_call_info";
    if (PyCapsule_IsValid(capsule.ptr(), layout) == 0) return false;
    info_ = *static_cast<const CallInfo*>(PyCapsule_GetPointer(capsule.ptr(), layout));
    // Threads share the auxiliary data, which only for a loop of the ufunc's table is known not to change.
    if (info_.requires_pyapi != 0 ||
        (info_.auxdata != nullptr && !nb::cast<bool>(resolved.attr("is_in_table"))))
        return false;
    description = {.name = text_of(object.attr("__name__")), .inputs = static_cast<size_t>(ufunc.nin)};
    size_t core_axes = 0;
    for (int i = 0; i < ufunc.nargs; i++) {
        const nb::object dtype = resolved.attr("dtypes")[i];
        const std::optional<Scalar> type = scalar_of(reinterpret_cast<PyArray_Descr*>(dtype.ptr()));
        if (!type) return false;
        std::vector<int> core;
        if (ufunc.core_enabled != 0) {
            const int* first = ufunc.core_dim_ixs + ufunc.core_offsets[i];
            core.assign(first, first + ufunc.core_num_dims[i]);
        }
        for (const int size : core) {
            if ((ufunc.core_dim_flags[size] & UFUNC_CORE_DIM_CAN_IGNORE) != 0) return false;
            if (ufunc.core_dim_sizes[size] >= 0) description.sizes[size] = Expr(ufunc.core_dim_sizes[size]);
        }
        core_axes += core.size();
        operands.push_back({size_of(*type), core});
        description.types.push_back(*type);
        description.core.push_back(core);
    }
    inputs = description.inputs;
    inner = call;
    interpreter_ = PyInterpreterState_Get();
    is_quiet_ = core_axes == 0 && nb::cast<bool>(resolved.attr("is_quiet"));
    return operands.size() <= runtime::max_loop_operands && core_axes <= runtime::max_core_axes;
}

const UfuncLoop* UfuncLoop::find(nb::handle resolved, bool reports_invalid) {
    // Never destroyed, since another thread may be in a loop when the process ends. The GIL guards it.
    static auto& loops = *new std::map<std::pair<PyObject*, bool>, UfuncLoop>;
    const std::pair key(resolved.ptr(), reports_invalid);
    if (const auto known = loops.find(key); known != loops.end()) return &known->second;
    UfuncLoop loop;
    if (!loop.describe(resolved)) return nullptr;
    loop.reports_invalid = loop.description.reports_invalid = reports_invalid;
    resolved.inc_ref();
    return &loops.emplace(key, std::move(loop)).first->second;
}

}  // namespace thalweg::bindings
