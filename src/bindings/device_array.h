// An array in a device's memory: thalweg.DeviceArray, and any other library's while a call borrows it.
#pragma once

#include "bindings/numpy.h"
#include "runtime/device/device.h"

namespace thalweg::bindings {

struct DeviceArray {
    std::string vendor;
    std::shared_ptr<const device::Memory> memory;  // covers every element
    int64_t offset = 0;                            // of the first element, in bytes
    Scalar type = Scalar::F64;
    std::vector<npy_intp> shape;
    std::vector<npy_intp> strides;  // in bytes
    bool is_writable = true;
    bool is_borrowed = false;  // the memory is another library's

    // Offsets from the first element: of the lowest, and of the end of the highest. Both 0 if it has none.
    std::pair<int64_t, int64_t> reach() const;
    // A NumPy array of this layout whose first element is at `data`.
    nb::object laid_over(void* data) const;
    nb::object to_numpy() const;
};

// The layout of a NumPy array, with no memory yet.
DeviceArray layout_of(PyArrayObject* array, const std::string& vendor);
DeviceArray to_device(PyArrayObject* array, const std::string& vendor);

// Sets the Python exception for it: MemoryError or thalweg.DeviceError.
void set_python_error(const device::Error& error);

}  // namespace thalweg::bindings
