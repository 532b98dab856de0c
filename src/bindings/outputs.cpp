#include "bindings/outputs.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "bindings/device_call.h"
#include "bindings/records.h"
#include "runtime/memory.h"

namespace thalweg::bindings {
namespace {

using python::Output;

// NumPy's allocator interface over the runtime's pool. A result then owns its data like any other
// array, and gives it back to the pool, so that the next call takes no page faults.
PyObject* pool_handler() {
    static PyDataMem_Handler handler{"thalweg",
                                     1,
                                     {nullptr, [](void*, size_t size) { return runtime::allocate(size); },
                                      [](void*, size_t count, size_t size) {
                                          void* memory = runtime::allocate(count * size);
                                          return memory != nullptr ? std::memset(memory, 0, count * size)
                                                                   : nullptr;
                                      },
                                      [](void*, void* old, size_t size) {
                                          void* memory = runtime::allocate(size);
                                          if (memory == nullptr || old == nullptr) return memory;
                                          std::memcpy(memory, old, std::min(size, runtime::size_of(old)));
                                          runtime::release(old);
                                          return memory;
                                      },
                                      [](void*, void* memory, size_t) { runtime::release(memory); }}};
    static PyObject* const capsule = PyCapsule_New(&handler, "mem_handler", nullptr);
    return capsule;
}

// A new reference, without NumPy's search.
PyArray_Descr* kept_descriptor(Scalar type) {
    static constinit std::array<PyArray_Descr*, type_numbers.size()> known{};
    PyArray_Descr*& descriptor = known[static_cast<size_t>(type)];
    if (descriptor == nullptr) descriptor = descriptor_of(type);
    Py_INCREF(descriptor);
    return descriptor;
}

// An array that compiled code has left in a slot.
struct Found {
    PyArray_Descr* descriptor;  // owned, until an array is made
    PyTypeObject* type = &PyArray_Type;
    int rank;
    npy_intp size = 1;
    std::array<npy_intp, python::max_rank> shape;
    std::array<npy_intp, python::max_rank> strides;

    // Clearing the lists would take a third of a short call.
    // NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init)
    Found(const Output& output, const thalweg_cell* cells)
        : descriptor(kept_descriptor(output.type)), rank(output.rank) {
        const npy_intp unit = PyDataType_ELSIZE(descriptor);
        if (output.object != nullptr) take_records(output);
        for (int axis = 0; axis < rank; axis++) {
            shape[axis] = cells[1 + axis].integer;
            strides[axis] = cells[1 + output.rank + axis].integer * unit;
            size *= shape[axis];
        }
    }

    [[gnu::noinline]] void take_records(const Output& output) {
        auto* const dtype = static_cast<PyArray_Descr*>(output.object);
        Py_DECREF(descriptor);
        // The caller may rename its fields.
        descriptor = PyDataType_HASFIELDS(dtype) ? PyArray_DescrNew(dtype)
                                                 : reinterpret_cast<PyArray_Descr*>(Py_NewRef(dtype));
        if (descriptor == nullptr) throw nb::python_error();
        rank--;
        if (output.text == "recarray") type = recarray_type();
    }

    // But for its data and whether it is writable.
    bool is_like(PyArrayObject* array) const {
        bool same =
            PyArray_NDIM(array) == rank &&
            (PyArray_DESCR(array) == descriptor || PyArray_EquivTypes(PyArray_DESCR(array), descriptor) != 0);
        for (int axis = 0; same && axis < rank; axis++) {
            same = PyArray_DIM(array, axis) == shape[axis] &&
                   (PyArray_STRIDE(array, axis) == strides[axis] || shape[axis] == 1 || size == 0);
        }
        return same;
    }
};

void attach_to_pool(PyArrayObject* array, void* owner, bool is_view, size_t bytes) {
    runtime::retain(owner);
    if (!is_view && PyArray_DATA(array) == owner && bytes == runtime::size_of(owner)) {
        reinterpret_cast<PyArrayObject_fields*>(array)->mem_handler = Py_NewRef(pool_handler());
        PyArray_ENABLEFLAGS(array, NPY_ARRAY_OWNDATA);
        return;
    }
    PyArray_SetBaseObject(
        array, nb::capsule(owner, [](void* memory) noexcept { runtime::release(memory); }).release().ptr());
}

// Its __array_finalize__ takes over the file's name, mode and mapping.
nb::object as_mapped(PyArrayObject* view, PyArrayObject* base) {
    Py_INCREF(PyArray_DESCR(view));
    nb::object mapped = checked(PyArray_NewFromDescr(
        Py_TYPE(base), PyArray_DESCR(view), PyArray_NDIM(view), PyArray_DIMS(view), PyArray_STRIDES(view),
        PyArray_DATA(view), PyArray_FLAGS(view) & NPY_ARRAY_WRITEABLE, reinterpret_cast<PyObject*>(base)));
    PyArray_SetBaseObject(as_array(mapped), Py_NewRef(base));
    return mapped;
}

nb::object build_array(const Output& output, const thalweg_cell* cells,
                       std::span<PyArrayObject* const> inputs) {
    const auto [data, owner] = cells[0].reference;
    const Found found(output, cells);
    for (PyArrayObject* input : owner == nullptr && !output.is_view ? inputs : inputs.first(0)) {
        if (PyArray_DATA(input) == data && (PyArray_ISWRITEABLE(input) != 0) == output.writable &&
            found.is_like(input)) {
            Py_DECREF(found.descriptor);
            return nb::borrow(reinterpret_cast<PyObject*>(input));
        }
    }
    nb::object result = checked(PyArray_NewFromDescr(found.type, found.descriptor, found.rank,
                                                     found.shape.data(), found.strides.data(), data,
                                                     output.writable ? NPY_ARRAY_WRITEABLE : 0, nullptr));
    PyArrayObject* const array = as_array(result);
    if (owner != nullptr) {
        attach_to_pool(array, owner, output.is_view, found.size * PyArray_ITEMSIZE(array));
        return result;
    }
    // An empty view meets no input, and needs no memory kept alive.
    if (found.size == 0) return result;
    const auto base =
        inputs.size() == 1 ? inputs.begin() : std::ranges::find_if(inputs, [&](PyArrayObject* input) {
            return Span(input).meets(Span(array));
        });
    if (base == inputs.end()) return result;
    PyArray_SetBaseObject(array, Py_NewRef(*base));
    return !PyArray_CheckExact(*base) && is_mapped_type(Py_TYPE(*base)) ? as_mapped(array, *base) : result;
}

// An np.void, which is a view as its array is.
nb::object build_record(const nb::object& array) {
    return checked(
        PyArray_Scalar(PyArray_DATA(as_array(array)), PyArray_DESCR(as_array(array)), array.ptr()));
}

nb::object build_number(const Output& output, const thalweg_cell& cell) {
    if (!output.weak) {
        thalweg_cell copy = cell;
        const nb::object descriptor = checked(reinterpret_cast<PyObject*>(kept_descriptor(output.type)));
        return checked(
            PyArray_Scalar(copy.bytes, reinterpret_cast<PyArray_Descr*>(descriptor.ptr()), nullptr));
    }
    if (output.type == Scalar::I64) return checked(PyLong_FromLongLong(cell.integer));
    if (output.type == Scalar::Bool) return checked(PyBool_FromLong(cell.bytes[0]));
    const Constant value = Constant::read(output.type, cell.bytes);
    return checked(output.type == Scalar::F64 ? PyFloat_FromDouble(value.real)
                                              : PyComplex_FromDoubles(value.real, value.imag));
}

// The usual list that grew: all of Python's floats, or all of its ints.
bool holds_plain_numbers(const Output& list) {
    if (list.text != "p" || list.items[1].kind != Output::Kind::None) return false;
    const Output& items = list.items[0];
    return items.kind == Output::Kind::Array && items.rank == 1 &&
           (items.type == Scalar::F64 || items.type == Scalar::I64);
}

nb::object build_list(Scalar type, const thalweg_cell* cells) {
    const void* const data = cells[0].reference.data;
    const Py_ssize_t count = cells[1].integer;
    const Py_ssize_t stride = cells[2].integer;
    nb::object list = checked(PyList_New(count));
    for (Py_ssize_t i = 0; i < count; i++) {
        PyObject* const item = type == Scalar::F64
                                   ? PyFloat_FromDouble(static_cast<const double*>(data)[i * stride])
                                   : PyLong_FromLongLong(static_cast<const int64_t*>(data)[i * stride]);
        if (item == nullptr) throw nb::python_error();
        PyList_SET_ITEM(list.ptr(), i, item);
    }
    return list;
}

struct OutputBuilder {
    const thalweg_cell* cells;
    std::span<PyArrayObject* const> inputs;
    DeviceCall* devices;
    std::span<PyObject* const> objects;
    std::vector<std::pair<size_t, nb::object>> arrays;  // and the results of calls, by cell
    std::vector<nb::object> wholes = {};                // the arrays that are not views
    bool needs_values = false;                          // on the host

    // Only the run shows that two variables have come to hold one array.
    nb::object first_like(const nb::object& made) {
        PyArrayObject* const own = as_array(made);
        const auto is_same = [&](const nb::object& earlier) {
            PyArrayObject* const other = as_array(earlier);
            return PyArray_DATA(other) == PyArray_DATA(own) && PyArray_DESCR(other) == PyArray_DESCR(own) &&
                   PyArray_ISWRITEABLE(other) == PyArray_ISWRITEABLE(own) && PyArray_SAMESHAPE(other, own) &&
                   PyArray_CompareLists(PyArray_STRIDES(other), PyArray_STRIDES(own), PyArray_NDIM(own)) != 0;
        };
        const auto found = std::ranges::find_if(wholes, is_same);
        return found != wholes.end() ? *found : wholes.emplace_back(made);
    }

    nb::object array(const Output& output) {
        nb::object built = build_array(output, cells + output.cell, inputs);
        if (!output.is_view && devices == nullptr) built = first_like(built);
        if (devices != nullptr && (needs_values || output.object != nullptr)) {
            devices->fetch(as_array(built));
        } else if (devices != nullptr) {
            const bool is_part =
                cells[output.cell].reference.owner == nullptr && PyArray_SIZE(as_array(built)) > 0;
            built = devices->result(built, is_part || std::ranges::count(inputs, as_array(built)) > 0);
        }
        if (output.text == "void") built = build_record(built);
        arrays.emplace_back(output.cell, built);
        return built;
    }

    nb::list items(const Output& output) {
        nb::list built;
        for (const Output& item : output.items) built.append(build(item));
        return built;
    }

    nb::object tuple(const Output& output) {
        nb::object built = checked(PyTuple_New(std::ssize(output.items)));
        for (Py_ssize_t i = 0; i < std::ssize(output.items); i++)
            PyTuple_SET_ITEM(built.ptr(), i, build(output.items[i]).release().ptr());
        return built;
    }

    nb::object build(const Output& output) {
        const auto text = [&] { return nb::str(output.text.data(), output.text.size()); };
        switch (output.kind) {
            case Output::Kind::None: break;
            case Output::Kind::Number: return build_number(output, cells[output.cell]);
            case Output::Kind::Array: return array(output);
            case Output::Kind::Repeated:
                return nb::borrow(
                    std::ranges::find(arrays, output.cell, &std::pair<size_t, nb::object>::first)->second);
            case Output::Kind::Tuple: return tuple(output);
            case Output::Kind::List: return items(output);
            case Output::Kind::Choice: return build(output.items[cells[output.cell].integer]);
            case Output::Kind::Text: return text();
            case Output::Kind::Dtype: return checked(reinterpret_cast<PyObject*>(descriptor_of(output.type)));
            case Output::Kind::GrownList: {
                if (devices == nullptr && holds_plain_numbers(output))
                    return build_list(output.items[0].type, cells + output.items[0].cell);
                const bool before = std::exchange(needs_values, true);
                const nb::list members = items(output);
                needs_values = before;
                return nb::module_::import_("thalweg._objects").attr("make_list")(text(), *members);
            }
            case Output::Kind::Constant: return nb::borrow(static_cast<PyObject*>(output.object));
            case Output::Kind::Input: return nb::borrow(objects[output.cell]);
            case Output::Kind::Call: {
                const nb::list parts = items(output);
                PyObject** first = PySequence_Fast_ITEMS(parts.ptr());
                nb::object result =
                    checked(PyObject_Vectorcall(*first, first + 1, parts.size() - 1, nullptr));
                return arrays.emplace_back(output.cell, std::move(result)).second;
            }
        }
        return nb::none();
    }
};

}  // namespace

nb::object build_output(const Output& output, const thalweg_cell* cells,
                        std::span<PyArrayObject* const> inputs, DeviceCall* devices,
                        std::span<PyObject* const> objects) {
    // The commonest results need no list of arrays.
    if (output.kind == Output::Kind::Array && devices == nullptr && output.text.empty())
        return build_array(output, cells + output.cell, inputs);
    if (output.kind == Output::Kind::Number) return build_number(output, cells[output.cell]);
    return OutputBuilder{cells, inputs, devices, objects, {}}.build(output);
}

}  // namespace thalweg::bindings
