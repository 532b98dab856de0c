#include "bindings/device_array.h"

#include "bindings/description.h"

namespace thalweg::bindings {
namespace {

bool is_contiguous(PyArrayObject* array) {
    return PyArray_IS_C_CONTIGUOUS(array) || PyArray_IS_F_CONTIGUOUS(array);
}

// The array itself if it has no gaps, and otherwise a copy that has none.
nb::object without_gaps(PyArrayObject* array) {
    if (is_contiguous(array)) return nb::borrow(reinterpret_cast<PyObject*>(array));
    return checked(PyArray_NewCopy(array, NPY_KEEPORDER));
}

}  // namespace

std::pair<int64_t, int64_t> DeviceArray::reach() const {
    return reach_of(shape, strides.data(), size_of(type));
}

nb::object DeviceArray::laid_over(void* data) const {
    return checked(PyArray_NewFromDescr(&PyArray_Type, descriptor_of(type), static_cast<int>(shape.size()),
                                        shape.data(), strides.data(), data,
                                        is_writable ? NPY_ARRAY_WRITEABLE : 0, nullptr));
}

nb::object DeviceArray::to_numpy() const {
    const auto [low, high] = reach();
    const npy_intp bytes = high - low;
    nb::object buffer = checked(PyArray_SimpleNew(1, &bytes, NPY_UINT8));
    char* start = PyArray_BYTES(as_array(buffer));
    if (bytes > 0) {
        const nb::gil_scoped_release unlocked;
        device::download(vendor, start, *memory, offset + low, bytes);
    }
    const nb::object view = laid_over(start - low);
    PyArray_ENABLEFLAGS(as_array(view), NPY_ARRAY_WRITEABLE);
    PyArray_SetBaseObject(as_array(view), buffer.release().ptr());
    return without_gaps(as_array(view));
}

DeviceArray layout_of(PyArrayObject* array, const std::string& vendor) {
    const std::optional<Scalar> type = scalar_of(PyArray_DESCR(array));
    const int rank = PyArray_NDIM(array);
    if (!type || rank > python::max_rank)
        throw nb::type_error("a device array must be numeric, in native byte order, and of at most 16 axes");
    return {.vendor = vendor,
            .type = *type,
            .shape = {PyArray_DIMS(array), PyArray_DIMS(array) + rank},
            .strides = {PyArray_STRIDES(array), PyArray_STRIDES(array) + rank},
            .is_writable = PyArray_ISWRITEABLE(array) != 0};
}

DeviceArray to_device(PyArrayObject* array, const std::string& vendor) {
    const nb::object dense = without_gaps(array);
    DeviceArray result = layout_of(as_array(dense), vendor);
    result.is_writable = true;
    const size_t bytes = result.reach().second;
    const void* data = PyArray_DATA(as_array(dense));
    const nb::gil_scoped_release unlocked;
    result.memory = device::allocate(vendor, bytes);
    if (bytes > 0) device::upload(vendor, *result.memory, 0, data, bytes);
    return result;
}

void set_python_error(const device::Error& error) {
    if (error.is_out_of_memory) {
        PyErr_SetString(PyExc_MemoryError, error.what());
        return;
    }
    PyErr_SetString(nb::module_::import_("thalweg._errors").attr("DeviceError").ptr(), error.what());
}

}  // namespace thalweg::bindings
