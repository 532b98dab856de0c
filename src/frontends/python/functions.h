// The functions of Python, `math` and NumPy that compile, each one row of a table.
#pragma once

#include "frontends/python/conversions.h"

namespace thalweg::python {

// One call's arguments by parameter name. None of them is or holds a Choice.
struct Invocation {
    Translator& translator;
    std::string_view name;
    std::map<std::string, Value, std::less<>> given;

    // None if it was left out.
    const Value& operator[](std::string_view parameter) const;
    bool has(std::string_view parameter) const { return !(*this)[parameter].is<None>(); }

    Array array(std::string_view parameter) const { return to_array(translator, (*this)[parameter]); }
    // Complex numbers and 16-bit floats are unsupported.
    Array real_array(std::string_view parameter) const;
    Operand operand(std::string_view parameter) const { return to_operand(translator, (*this)[parameter]); }
    Number number(std::string_view parameter) const;
    std::optional<Scalar> dtype() const { return to_dtype(translator, (*this)["dtype"]); }
    Expr index(std::string_view parameter, Expr usual = {}) const;
    // These must be the same on every call of one version.
    int64_t constant(std::string_view parameter, int64_t usual = 0) const;
    bool flag(std::string_view parameter, bool usual = false) const;
    int axis(int rank, std::string_view parameter = "axis", int64_t usual = 0) const;
    // One axis or several. Raises ValueError on a repeat.
    std::vector<int> axes(int rank, std::string_view parameter = "axis") const;

    // The result, or else the `out` argument once it holds the result, which must have its very shape and
    // type.
    Value deliver_exactly(const Value& result) const;

    // For definitions that are written with others, such as "add" and "sum".
    Operand ufunc(std::string_view function, const Operands& operands) const;
    Value numpy(const std::string& function, const Values& arguments) const;
};

struct Definition {
    // Such as "numpy.sum". Several names are separated by spaces; "ndarray.sum" is the method.
    std::string names;
    // Such as "a axis? *rest". A "?" marks an optional one, "*name" gathers the other positional
    // arguments in a tuple, and after it or a bare "*" come those given by keyword only. An argument
    // that is not listed makes the call unsupported.
    std::string parameters;
    std::function<Value(const Invocation&)> body;
};

using Definitions = std::vector<Definition>;

Definitions python_builtins();
Definitions math_functions();
Definitions fourier_transforms();
Definitions scipy_special();
Definitions numpy_creation();
Definitions numpy_ranges();
Definitions numpy_matrices();
Definitions numpy_types();
Definitions numpy_shapes();
Definitions numpy_joining();
Definitions numpy_positions();
Definitions numpy_elementwise();
Definitions numpy_ufuncs();
Definitions numpy_reductions();
Definitions numpy_sets();
Definitions numpy_histograms();
Definitions numpy_calculus();
Definitions numpy_statistics();
Definitions numpy_signals();
Definitions numpy_editing();
Definitions numpy_selection();
Definitions numpy_linalg();
Definitions numpy_random();
Definitions numpy_recipes();
Definitions numpy_sorting();

// The parameters of each function, by its name.
std::map<std::string, std::string> defined_functions();
bool is_defined(const std::string& name);
// The callee is a Builtin or a Dtype; anything else is unsupported.
Value call_builtin(Translator& translator, const Value& callee, const Arguments& arguments);
// For definitions that are written with others.
Value call_builtin(Translator& translator, const std::string& name, const Values& arguments);
Value get_attribute(Translator& translator, const Value& object, const std::string& name);

}  // namespace thalweg::python
