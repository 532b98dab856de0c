// Running offloaded programs. Vendors go by their target's name: "cuda", "rocm" or "opencl". Their libraries
// are loaded on first use. Nothing here depends on the compiler, and all of it is safe from any thread.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/abi.h"
#include "runtime/device/offload.h"

namespace thalweg::device {

// There is no device, it has no room, or its driver or compiler failed.
struct Error : std::runtime_error {
    explicit Error(const std::string& message, bool no_room = false)
        : std::runtime_error(message), is_out_of_memory(no_room) {}

    bool is_out_of_memory;
};

std::vector<std::string> vendors();
// One line on the device and libraries that were found, or on what is missing and how to get it.
std::string describe(std::string_view vendor);
// Throws an Error that says what is missing, unless there is a device to run on.
void require_device(std::string_view vendor);

// Vendors' libraries are looked for here, before the loader's path and the usual places of their toolkits.
void add_library_folder(const std::string& folder);

// Memory on the device, which goes back to its pool, or to whoever lent it, with the last reference.
struct Memory {
    void* handle = nullptr;  // an address, or OpenCL's cl_mem
    size_t bytes = 0;
};

std::shared_ptr<const Memory> allocate(std::string_view vendor, size_t bytes);
// Gives the pools' idle memory back to the drivers.
void trim();
// Both wait for earlier work on the device, and for the copy.
void upload(std::string_view vendor, const Memory& to, size_t offset, const void* from, size_t bytes);
void download(std::string_view vendor, void* to, const Memory& from, size_t offset, size_t bytes);

// All work goes to one stream of each vendor's. These give its handle and its device's number, wait for it,
// and make another stream wait for what it holds now.
void* stream(std::string_view vendor);
int device_number(std::string_view vendor);
void synchronise(std::string_view vendor);
void make_wait(std::string_view vendor, void* other_stream);
// Waits for the streams of other libraries too.
void synchronise_device(std::string_view vendor);

// Host addresses that stand for data on the device. The host memory is scratch.
struct Resident {
    void* host = nullptr;
    size_t bytes = 0;
    std::shared_ptr<const Memory> memory;
    size_t offset = 0;
};

// A module that has been compiled for the device and loaded. Binaries are kept in `cache_folder`, if any.
class Code;
std::shared_ptr<const Code> load(const thalweg_module& module, const std::string& cache_folder);

// Compiles with NVRTC or hipRTC as load() would, but for an architecture such as "sm_90", and with no device.
// NVRTC's log has ptxas's report on registers and spills. Throws an Error with the log if that fails.
struct Compiled {
    std::string binary;
    std::string log;
};
Compiled compile_for(std::string_view vendor, const std::string& architecture, const std::string& source,
                     bool fastmath = false);

struct Call {
    const Code& code;
    const thalweg_runtime& host;
    // Parameters that lie in one of these are on the device already, and are current there when the call
    // ends. With any, the device always pays, and the call does not wait for it.
    std::vector<Resident> arguments;
    // If there are such arguments, this receives each allocation that outlives the call, in place of a copy.
    std::vector<Resident> results;
    // The caller has another way to do the work. A failure of the device or of memory that comes before any
    // parameter has changed on the host then leaves them so, and gives THALWEG_UNAVAILABLE.
    bool can_start_again = false;
};

// Runs the entry, and then brings back the parameters that it wrote and the memory that it returns.
// Parameters come back after THALWEG_FAILED too. Only elements that changed are written. The device's own
// failures are errors of the kinds "MemoryError" and "DeviceError". THALWEG_OFFLOAD=always rules out
// THALWEG_STAYS.
int run(Call& call, thalweg_entry entry, thalweg_cell* cells, thalweg_error& error);

// Totals for the process.
struct Counts {
    int64_t launches = 0;  // products in BLAS among them
    int64_t uploads = 0;
    int64_t downloads = 0;
    int64_t uploaded_bytes = 0;
    int64_t downloaded_bytes = 0;
    int64_t allocations = 0;   // those that the pool could not serve
    int64_t live_bytes = 0;    // on devices, outside the pools
    int64_t compilations = 0;  // of modules that were not in the cache
};
Counts counts();

}  // namespace thalweg::device
