#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "bindings/devices.h"
#include "bindings/exchange.h"
#include "targets/plugin.h"

namespace thalweg::bindings {
namespace {

using namespace nb::literals;

nb::tuple tuple_of(const std::vector<npy_intp>& numbers) {
    return nb::tuple(nb::cast(numbers));
}

nb::object dtype_of(const DeviceArray& array) {
    return checked(reinterpret_cast<PyObject*>(descriptor_of(array.type)));
}

// Whether it starts its memory, and is dense in C's order.
bool is_whole(const DeviceArray& array) {
    char never_read = 0;
    return array.offset == 0 && PyArray_IS_C_CONTIGUOUS(as_array(array.laid_over(&never_read)));
}

nb::str describe(const DeviceArray& array) {
    return nb::str("<thalweg.DeviceArray {} {} on {}>")
        .format(dtype_of(array), tuple_of(array.shape), array.vendor);
}

void define_array(nb::module_& module) {
    nb::class_<DeviceArray> type(
        module, "DeviceArray", nb::is_final(),
        "An array in a device's memory, from thalweg.to_device() or a compiled function.");
    type.def_prop_ro("shape", [](const DeviceArray& array) { return tuple_of(array.shape); })
        .def_prop_ro("strides", [](const DeviceArray& array) { return tuple_of(array.strides); })
        .def_prop_ro("dtype", dtype_of)
        .def_ro("vendor", &DeviceArray::vendor)
        .def_prop_ro("_is_whole", is_whole)
        .def("numpy", &DeviceArray::to_numpy, "A copy on the host.")
        .def("__repr__", describe)
        .def("__array__",
             [](const DeviceArray&, const nb::args&, const nb::kwargs&) {
                 throw nb::type_error("a DeviceArray is not copied to the host unasked; call its .numpy()");
             })
        .def("__dlpack__", lend, nb::kw_only(), "stream"_a = nb::none(), "max_version"_a = nb::none(),
             "dl_device"_a = nb::none(), "copy"_a = nb::none())
        .def("__dlpack_device__", [](const DeviceArray& array) {
            const dlpack::Device place = device_of(array.vendor);
            return std::pair(place.type, place.number);
        });
    type.attr("__module__") = "thalweg";
}

DeviceArray upload(nb::handle array, const std::string& vendor) {
    if (!PyArray_CheckExact(array.ptr())) throw nb::type_error("a subclass of ndarray cannot go to a device");
    reclaim_loans(vendor, ended_loans());
    return to_device(as_array(array), vendor);
}

void synchronise(const std::string& vendor) {
    const nb::gil_scoped_release unlocked;
    reclaim_loans(vendor, ended_loans());
    device::synchronise(vendor);
}

nb::tuple counts() {
    const device::Counts now = device::counts();
    return nb::make_tuple(now.launches, now.uploads, now.downloads, now.uploaded_bytes, now.downloaded_bytes,
                          now.allocations, now.live_bytes);
}

}  // namespace

void define_devices(nb::module_& module) {
    nb::register_exception_translator([](const std::exception_ptr& thrown, void* /*payload*/) {
        try {
            std::rethrow_exception(thrown);
        } catch (const device::Error& error) {
            set_python_error(error);
        }
    });
    define_array(module);
    module.def("vendor_of", [](const std::string& target) { return find_target(target).vendor; });
    module.def("add_library_folder", [](const nb::bytes& path) { device::add_library_folder(path.c_str()); });
    module.def("to_device", upload);
    module.def("synchronise", synchronise);
    module.def("device_counts", counts);
}

}  // namespace thalweg::bindings
