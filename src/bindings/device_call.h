// The device arrays of one call. Each gets a stand-in: a NumPy array of the same layout over host memory that
// is scratch. The dispatcher sees only those, and the runtime is told what they stand for.
#pragma once

#include "bindings/exchange.h"
#include "driver/driver.h"

namespace thalweg::bindings {

class DeviceCall {
public:
    explicit DeviceCall(const std::string& vendor) : vendor_(vendor), ended_loans_(ended_loans()) {}

    // Null unless the object is a device array. Meeting another array may move a stand-in's data.
    PyArrayObject* stand_in(PyObject* object);
    void keep_only(std::span<PyArrayObject* const> stand_ins);
    bool has_arrays() const { return !inputs_.empty(); }

    // Runs without the GIL. Afterwards the arrays' own libraries are behind the work that it queued.
    int run(const Executable& executable, thalweg_cell* cells, thalweg_error& error);
    // What the caller gets for an array that the call returned. One that lies in an input stays where that
    // is.
    nb::object result(nb::object array, bool is_in_input);
    // Gives such an array's host memory its values.
    void fetch(PyArrayObject* array) const;

private:
    // Device memory, from `begin` to `end` of a handle's or of the address space, and its scratch.
    struct Region {
        void* handle = nullptr;
        intptr_t begin = 0;
        intptr_t end = 0;
        std::shared_ptr<char> host;
    };

    struct Input {
        nb::object object;
        DeviceArray array;
        nb::object library;  // from _devices.py, or None
        nb::object stand_in;
        Region region;  // shared with all that it overlaps
    };

    Region region_of(const DeviceArray& array) const;
    void place(Input& input);
    std::vector<device::Resident> resident_inputs() const;
    std::optional<DeviceArray> locate(PyArrayObject* array) const;

    const std::string& vendor_;
    uint64_t ended_loans_;  // before any stream was waited for
    std::vector<Input> inputs_;
    std::vector<Stream> streams_;    // on which the inputs' libraries are working
    bool must_synchronise_ = false;  // some input's stream is unknown
    Residents residents_;
};

}  // namespace thalweg::bindings
