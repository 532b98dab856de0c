// One loop of a ufunc, in the form that compiled code runs without the GIL.
#pragma once

#include "array/foreign.h"
#include "bindings/numpy.h"

namespace thalweg::bindings {

class UfuncLoop : public runtime::ForeignLoop {
public:
    // For a `thalweg._foreign.Resolved`. It lasts as long as the process. Null if compiled code cannot run
    // it.
    static const UfuncLoop* find(nb::handle resolved, bool reports_invalid);

    array::InnerLoop description;  // without the address

private:
    // What NumPy's capsule "numpy_1.24_ufunc_call_info" holds.
    struct CallInfo {
        PyArrayMethod_StridedLoop* strided_loop;
        PyArrayMethod_Context* context;
        NpyAuxData* auxdata;
        npy_bool requires_pyapi;
        npy_bool no_floatingpoint_errors;
    };

    bool describe(nb::handle resolved);
    static int call(const ForeignLoop& loop, char** data, const npy_intp* sizes, const npy_intp* steps,
                    bool may_thread, thalweg_error* error);

    CallInfo info_{};
    PyInterpreterState* interpreter_ = nullptr;
    bool is_quiet_ = false;
};

}  // namespace thalweg::bindings
