// The inputs of a call, flattened: tokens that pick the compiled version, and the values it is given.
// This runs on every call, so it allocates nothing for ordinary ones and runs no Python code.
#pragma once

#include <memory_resource>
#include <span>
#include <vector>

#include "bindings/numpy.h"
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
        Tuple,     // followed by `count` items
        List,      // likewise
        Keyword,   // named by `object`, and followed by its value
        Identity,  // the very `object`: None, a string, a function, a module, a type
        Instance,  // of the type `object`, which compiled code cannot use
    };

    Kind kind = Kind::Missing;
    uint8_t count = 0;
    python::ArrayType type;  // of a number too
    PyObject* object = nullptr;

    bool operator==(const Token&) const = default;
};

// A place that a function reads besides its arguments.
struct Source {
    enum class Kind : uint8_t { Item, Cell, Code, Default, KeywordDefault };

    Kind kind = Kind::Item;
    PyObject* owner = nullptr;  // a dict, a cell or a function
    PyObject* key = nullptr;
    int from_end = 0;

    // Borrowed, or null.
    PyObject* read() const;
    bool operator==(const Source&) const = default;
};

class Description {
    std::array<std::byte, 8192> buffer_;
    std::pmr::monotonic_buffer_resource memory_{buffer_.data(), buffer_.size()};

public:
    struct Mark {
        size_t tokens = 0;
        size_t scalars = 0;
        size_t arrays = 0;
    };

    // With `devices`, which may run Python code, a device array is described by its stand-in.
    Description(PyObject* arguments, PyObject* keywords, DeviceCall* devices);
    Description(const Description&) = delete;
    Description& operator=(const Description&) = delete;
    ~Description();

    std::pmr::vector<Token> tokens{&memory_};
    std::pmr::vector<thalweg_cell> scalars{&memory_};
    std::pmr::vector<PyArrayObject*> arrays{&memory_};  // owned, as another thread may rebind a global
    Mark after_arguments;

    void add_source(const Source& source);
    Mark mark() const { return {tokens.size(), scalars.size(), arrays.size()}; }
    void rewind(const Mark& to);

private:
    explicit Description(DeviceCall* devices) : devices_(devices) {}
    void add(PyObject* object, int depth = 0);
    bool add_array(PyArrayObject* array);
    bool add_number(PyObject* object);
    void add_items(PyObject* sequence, Token::Kind kind, int depth);

    DeviceCall* devices_;
};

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
