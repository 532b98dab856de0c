// Most calls repeat the types of the one before, and these are simple: row-major arrays, Python's numbers,
// and things known by their identity. Such a call is checked against a version directly, with no Description,
// which would take longer than many of NumPy's functions do.
#pragma once

#include "bindings/version.h"

namespace thalweg::bindings {

class QuickCall {
public:
    static constexpr size_t max_cells = 96;
    static constexpr size_t max_arrays = 16;

    // What the compiled code is given, with room for its results. The caller keeps the arrays alive.
    struct Frame {
        std::array<thalweg_cell, max_cells> cells;
        std::array<PyArrayObject*, max_arrays> arrays;
    };

    // Null unless the version's calls are that simple.
    static std::unique_ptr<const QuickCall> of(const Version& version);

    size_t array_count() const { return array_count_; }
    size_t first_result() const { return scalar_count_ + array_count_; }

    // False if the inputs differ from the version's, or may.
    bool fill(const CallArguments& arguments, Frame& frame) const {
        if (arguments.positional != argument_count_ || arguments.names != nullptr) return false;
        thalweg_cell* scalar = frame.cells.data();
        size_t arrays = 0;
        for (size_t i = 0; i < argument_count_; i++) {
            PyObject* const object = arguments.values[i];
            const Input& input = inputs_[i];
            if (input.kind != Kind::Array) {
                if (!take(input, object, scalar)) return false;
                continue;
            }
            auto* const array = reinterpret_cast<PyArrayObject*>(object);
            if (!PyArray_CheckExact(object) || !fits(input, array)) return false;
            for (int axis = 0; axis < input.rank; axis++) (scalar++)->integer = PyArray_DIM(array, axis);
            frame.cells[scalar_count_ + arrays].data = PyArray_DATA(array);
            frame.arrays[arrays++] = array;
        }
        return sources_.empty() || fill_sources(scalar);
    }

private:
    enum class Kind : uint8_t { Array, Float, Integer, Bool, Identity };

    struct Input {
        Kind kind = Kind::Identity;
        int rank = 0;
        int type_number = 0;
        int flags = 0;
        PyObject* object = nullptr;
    };

    static constexpr int tested_flags = NPY_ARRAY_CARRAY;

    static std::optional<Input> input_of(const Token& token);
    static bool take(const Input& input, PyObject* object, thalweg_cell*& scalar);
    bool fill_sources(thalweg_cell* scalar) const;

    static bool fits(const Input& input, PyArrayObject* array) {
        return PyArray_NDIM(array) == input.rank && (PyArray_FLAGS(array) & tested_flags) == input.flags &&
               PyArray_TYPE(array) == input.type_number && PyArray_ISNOTSWAPPED(array);
    }

    std::vector<Input> inputs_;  // the arguments, and then the sources
    std::vector<Source> sources_;
    size_t argument_count_ = 0;
    size_t scalar_count_ = 0;
    size_t array_count_ = 0;
};

}  // namespace thalweg::bindings
