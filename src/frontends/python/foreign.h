// Code of other libraries that compiled code can call. The host passes its addresses on every call.
#pragma once

#include <bit>

#include "array/foreign.h"
#include "frontends/python/translator.h"
#include "runtime/fourier.h"

namespace thalweg::python {

// What NumPy chooses a ufunc's loop by.
struct LoopRequest {
    std::vector<Dtype> inputs;  // a PythonClass is a Python number
    // The types that the outputs must have, as with `dtype=` or `signature=`. Empty if they are free.
    std::vector<Scalar> outputs;
    bool reports_invalid = false;
};

class ForeignHost {
public:
    virtual ~ForeignHost() = default;

    struct Arity {
        size_t inputs;
        size_t outputs;
    };
    // A ufunc is named as its Builtin is, or by its place in NumPy, as "numpy.linalg._umath_linalg.inv" is.
    virtual std::optional<Arity> arity(const std::string& ufunc) = 0;
    // Raises TypeError where NumPy would. A loop that needs the GIL, or has types that we lack, is
    // unsupported.
    virtual InnerLoop loop(Translator& translator, const std::string& ufunc, const LoopRequest& request) = 0;
    // A runtime::FourierLoop on NumPy's loops, in f32 or f64.
    virtual InnerLoop fourier_loop(Translator& translator, runtime::Transform transform, Scalar real) = 0;
    // Whether scipy.special.errstate asks for nothing when the call starts.
    virtual Expr ignores_special_errors(Translator& translator) = 0;
    // Of something that lasts as long as the process, and has this name alone.
    virtual Expr address(Translator& translator, const std::string& name, const void* target) = 0;
    // The address of a C function that an extension module, such as "numpy.random._generator", exports or
    // links.
    virtual Expr symbol(Translator& translator, const std::string& module, const std::string& name) = 0;
    // The ForeignCall::state that stands for everything outside the program.
    virtual Array outside_state(Translator& translator) = 0;
};

// Of one of the runtime's own functions.
template <class Function>
Expr address_of(Translator& translator, const std::string& name, Function* function) {
    return translator.host.foreign().address(translator, name, reinterpret_cast<const void*>(function));
}

// What stands for the loop of one of SciPy's ufuncs, if anything does.
std::optional<Operand> special_formula(Translator& translator, const std::string& name, const InnerLoop& loop,
                                       const Operands& inputs);
// The loop that NumPy would choose for these operands.
InnerLoop loop_for(Translator& translator, const std::string& ufunc, const Operands& inputs,
                   const std::vector<Scalar>& outputs = {}, bool reports_invalid = false);
// Calls a ufunc or gufunc through its own loop. If the name is no ufunc's, the call is unsupported.
Value call_foreign_ufunc(Translator& translator, const std::string& name, const Arguments& arguments);

}  // namespace thalweg::python
