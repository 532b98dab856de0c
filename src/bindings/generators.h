// np.random's objects as the inputs of a call. A generator is passed as an array over its bit generator's
// bitgen_t, so two that share one overlap, and a draw is a write to an input.
#pragma once

#include <span>

#include "bindings/numpy.h"
#include "bindings/small_vector.h"

namespace thalweg::bindings {

// Imports np.random. Call it once, before the others.
void find_generators();

// For a Generator, a RandomState, or one of their methods or makers: a tuple of the name of its Builtin and
// what is bound to that. Otherwise nothing. See frontends/python/random_generators.cpp.
nb::object generator_parts(PyObject* object);

// Holds the locks of the generators among a call's arrays, as NumPy does while it draws.
class GeneratorLocks {
public:
    explicit GeneratorLocks(std::span<PyArrayObject* const> arrays) {
        for (PyArrayObject* array : arrays) {
            if (PyArray_BASE(array) != nullptr && PyTuple_CheckExact(PyArray_BASE(array)))
                note(PyArray_BASE(array));
        }
        if (!bases_.empty()) acquire();
    }
    GeneratorLocks(const GeneratorLocks&) = delete;
    GeneratorLocks& operator=(const GeneratorLocks&) = delete;
    ~GeneratorLocks() {
        if (!bases_.empty()) release(bases_.size());
    }

private:
    void note(PyObject* base);
    void acquire();
    void release(size_t count) noexcept;

    SmallVector<PyObject*, 4> bases_;  // of one array for each lock
};

}  // namespace thalweg::bindings
