// The inputs of a call, flattened: tokens that pick the compiled version, and the values it is given.
// This runs on every call, so it allocates nothing for ordinary ones and runs no Python code.
#pragma once

#include <span>
#include <vector>

#include "bindings/arguments.h"
#include "bindings/small_vector.h"
#include "frontends/python/entry.h"
#include "runtime/abi.h"

namespace thalweg::bindings {

class DeviceCall;

struct Token {
    enum class Kind : uint8_t {
        Missing,
        PythonNumber,
        NumpyNumber,
        Array,
        Records,   // of the dtype `object`, in the Records::Form `count`
        Tuple,     // followed by `count` items
        List,      // likewise
        Builtin,   // followed by a tuple of its name and what is bound to it
        Keyword,   // named by `object`, and followed by its value
        Identity,  // the very `object`: None, a string, a function, a module, a type
        Instance,  // of the type `object`
    };

    Kind kind = Kind::Missing;
    uint8_t count = 0;
    python::ArrayType type;  // of a number too
    PyObject* object = nullptr;

    bool operator==(const Token&) const = default;
};

// A place that a function reads besides its arguments.
struct Source {
    // From Inherited on, see parts.cpp.
    enum class Kind : uint8_t {
        Item,
        Cell,
        Code,
        Default,
        KeywordDefault,
        SpecialErrors,
        Inherited,
        Part,
        RecursionLimit
    };

    Kind kind = Kind::Item;
    PyObject* owner = nullptr;  // a dict, a cell or a function
    PyObject* key = nullptr;
    int from_end = 0;  // or how many bases to skip, or a position in Description::objects
    python::Part part = python::Part::Attribute;

    // Borrowed, or null.
    PyObject* read() const;
    bool operator==(const Source&) const = default;
};

// A source that gave nothing, or an object that is known by its identity, and must do so again.
class FixedSource {
public:
    FixedSource(const Source& source, PyObject* object) : source_(source), object_(object) {}

    bool holds() const {
        if (source_.kind == Source::Kind::Code) return PyFunction_GET_CODE(source_.owner) == object_;
        // Stepping to an entry of a dict takes a third of the time of looking it up.
        Py_ssize_t position = position_;
        PyObject* key = nullptr;
        PyObject* value = nullptr;
        return (position >= 0 && PyDict_Next(source_.owner, &position, &key, &value) != 0 &&
                key == source_.key && value == object_) ||
               holds_elsewhere();
    }
    bool operator==(const FixedSource& other) const {
        return source_ == other.source_ && object_ == other.object_;
    }

private:
    bool holds_elsewhere() const;

    Source source_;
    PyObject* object_;
    mutable Py_ssize_t position_ = -1;  // of an Item, when it was last seen
    mutable int searches_ = 0;
};

// Whether it is np.memmap, whose views are of the same type.
bool is_mapped_type(PyTypeObject* type);
void find_array_types();

class Description {
public:
    struct Mark {
        size_t tokens = 0;
        size_t scalars = 0;
        size_t arrays = 0;
        size_t objects = 0;
    };

    // With `devices`, which may run Python code, a device array is described by its stand-in.
    Description(const CallArguments& arguments, DeviceCall* devices);
    Description(const Description&) = delete;
    Description& operator=(const Description&) = delete;
    ~Description();

    SmallVector<Token, 32> tokens;
    SmallVector<thalweg_cell, 96> scalars;
    SmallVector<PyArrayObject*, 16> arrays;  // owned, as another thread may rebind a global
    SmallVector<PyObject*, 8> objects;       // owned: each List and Instance, once
    Mark after_arguments;
    std::vector<size_t> source_starts;  // the first token of each add_source()

    // For a translation, and for a call that is only compared with one.
    void add_source(const Source& source);
    void describe_source(const Source& source);
    Mark mark() const { return {tokens.size(), scalars.size(), arrays.size(), objects.size()}; }
    void rewind(const Mark& to);

private:
    explicit Description(DeviceCall* devices) : devices_(devices) {}
    void add(PyObject* object, int depth = 0);
    void add_part(const Source& source);
    // Puts the object's position in the last token's `type.order`, so that tokens tell which are the same.
    void note_object(PyObject* object);
    bool add_array(PyArrayObject* array);
    bool add_records(PyObject* object);
    bool add_elements(PyArrayObject* array, Scalar element);
    bool add_number(PyObject* object);

    DeviceCall* devices_;
};

// Whether it can be called but is made anew too often to be known by its identity, as a partial is.
bool is_callable_instance(PyObject* object);

// Offsets from an array's first element: of its lowest, and of the end of its highest. Both 0 if it has none.
inline std::pair<npy_intp, npy_intp> reach_of(std::span<const npy_intp> shape, const npy_intp* strides,
                                              npy_intp item) {
    npy_intp low = 0;
    npy_intp high = item;
    for (size_t axis = 0; axis < shape.size(); axis++) {
        if (shape[axis] == 0) return {0, 0};
        const npy_intp reach = strides[axis] * (shape[axis] - 1);
        (reach < 0 ? low : high) += reach;
    }
    return {low, high};
}

// The bytes from an array's lowest element to the end of its highest; empty if it has none.
struct Span {
    const char* begin = nullptr;
    const char* end = nullptr;

    explicit Span(PyArrayObject* array);
    bool meets(const Span& other) const { return begin < other.end && other.begin < end; }
};

}  // namespace thalweg::bindings
