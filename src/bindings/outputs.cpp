#include "bindings/outputs.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "bindings/device_call.h"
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

void attach_to_pool(PyArrayObject* array, void* owner, bool is_view) {
    runtime::retain(owner);
    const bool is_whole =
        PyArray_DATA(array) == owner && static_cast<size_t>(PyArray_NBYTES(array)) == runtime::size_of(owner);
    if (is_whole && !is_view) {
        reinterpret_cast<PyArrayObject_fields*>(array)->mem_handler = Py_NewRef(pool_handler());
        PyArray_ENABLEFLAGS(array, NPY_ARRAY_OWNDATA);
        return;
    }
    PyArray_SetBaseObject(
        array, nb::capsule(owner, [](void* memory) noexcept { runtime::release(memory); }).release().ptr());
}

bool is_same_array(PyArrayObject* a, PyArrayObject* b) {
    bool same = PyArray_DATA(a) == PyArray_DATA(b) && PyArray_SAMESHAPE(a, b) &&
                PyArray_EquivArrTypes(a, b) && PyArray_ISWRITEABLE(a) == PyArray_ISWRITEABLE(b);
    for (int axis = 0; same && axis < PyArray_NDIM(a); axis++) {
        same = PyArray_STRIDE(a, axis) == PyArray_STRIDE(b, axis) || PyArray_DIM(a, axis) == 1 ||
               PyArray_SIZE(a) == 0;
    }
    return same;
}

nb::object build_array(const Output& output, const thalweg_cell* cells,
                       std::span<PyArrayObject* const> inputs) {
    const thalweg_reference reference = cells[0].reference;
    std::array<npy_intp, python::max_rank> shape{};
    std::array<npy_intp, python::max_rank> strides{};
    for (int axis = 0; axis < output.rank; axis++) {
        shape[axis] = cells[1 + axis].integer;
        strides[axis] = cells[1 + output.rank + axis].integer * size_of(output.type);
    }
    nb::object result = checked(PyArray_NewFromDescr(&PyArray_Type, descriptor_of(output.type), output.rank,
                                                     shape.data(), strides.data(), reference.data,
                                                     output.writable ? NPY_ARRAY_WRITEABLE : 0, nullptr));
    auto* array = reinterpret_cast<PyArrayObject*>(result.ptr());
    if (reference.owner != nullptr) {
        attach_to_pool(array, reference.owner, output.is_view);
        return result;
    }
    for (PyArrayObject* input : inputs) {
        if (!output.is_view && is_same_array(input, array))
            return nb::borrow(reinterpret_cast<PyObject*>(input));
    }
    // An empty view meets no input, and needs no memory kept alive.
    const auto base =
        std::ranges::find_if(inputs, [&](PyArrayObject* input) { return Span(input).meets(Span(array)); });
    if (base != inputs.end()) PyArray_SetBaseObject(array, Py_NewRef(*base));
    return result;
}

nb::object build_number(const Output& output, const thalweg_cell& cell) {
    if (!output.weak) {
        thalweg_cell copy = cell;
        const nb::object descriptor = checked(reinterpret_cast<PyObject*>(descriptor_of(output.type)));
        return checked(
            PyArray_Scalar(copy.bytes, reinterpret_cast<PyArray_Descr*>(descriptor.ptr()), nullptr));
    }
    const Constant value = Constant::read(output.type, cell.bytes);
    if (output.type == Scalar::Bool) return checked(PyBool_FromLong(value.integer));
    if (output.type == Scalar::I64) return checked(PyLong_FromLongLong(value.integer));
    return checked(output.type == Scalar::F64 ? PyFloat_FromDouble(value.real)
                                              : PyComplex_FromDoubles(value.real, value.imag));
}

struct OutputBuilder {
    const thalweg_cell* cells;
    std::span<PyArrayObject* const> inputs;
    DeviceCall* devices;
    std::vector<std::pair<size_t, nb::handle>> arrays;  // by cell
    bool needs_values = false;                          // on the host

    nb::object array(const Output& output) {
        nb::object built = build_array(output, cells + output.cell, inputs);
        if (devices != nullptr && needs_values) {
            devices->fetch(as_array(built));
        } else if (devices != nullptr) {
            const bool is_part =
                cells[output.cell].reference.owner == nullptr && PyArray_SIZE(as_array(built)) > 0;
            built = devices->result(built, is_part || std::ranges::count(inputs, as_array(built)) > 0);
        }
        arrays.emplace_back(output.cell, built);
        return built;
    }

    nb::list items(const Output& output) {
        nb::list built;
        for (const Output& item : output.items) built.append(build(item));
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
                    std::ranges::find(arrays, output.cell, &std::pair<size_t, nb::handle>::first)->second);
            case Output::Kind::Tuple: return nb::tuple(items(output));
            case Output::Kind::List: return items(output);
            case Output::Kind::Choice: return build(output.items[cells[output.cell].integer]);
            case Output::Kind::Text: return text();
            case Output::Kind::Dtype: return checked(reinterpret_cast<PyObject*>(descriptor_of(output.type)));
            case Output::Kind::Formatted: return text().attr("format")(items(output)[0]);
            case Output::Kind::Interpolated: return text().attr("__mod__")(items(output)[0]);
            case Output::Kind::GrownList: {
                const bool before = std::exchange(needs_values, true);
                const nb::list members = items(output);
                needs_values = before;
                return nb::module_::import_("thalweg._objects").attr("make_list")(text(), *members);
            }
            case Output::Kind::Joined: return nb::str("").attr("join")(items(output));
        }
        return nb::none();
    }
};

}  // namespace

nb::object build_output(const Output& output, const thalweg_cell* cells,
                        std::span<PyArrayObject* const> inputs, DeviceCall* devices) {
    // The commonest result needs no list of arrays.
    if (output.kind == Output::Kind::Array && devices == nullptr)
        return build_array(output, cells + output.cell, inputs);
    return OutputBuilder{cells, inputs, devices, {}}.build(output);
}

}  // namespace thalweg::bindings
