// Device arrays to and from other libraries, through DLPack.
#pragma once

#include <span>

#include "bindings/device_array.h"
#include "bindings/dlpack.h"

namespace thalweg::bindings {

// A stream as DLPack numbers it.
using Stream = intptr_t;

dlpack::Device device_of(const std::string& vendor);
// Whether memory is known by its address, as opposed to a handle and an offset.
bool has_addresses(const std::string& vendor);

// The memory of an object that has __dlpack__, with its library's work on it ordered before the work that is
// queued from now on. Nothing if it is not such an object or is on the host. Another device is an error.
std::optional<DeviceArray> borrow(nb::handle object, const std::string& vendor);
// DeviceArray.__dlpack__
nb::object lend(const DeviceArray& array, std::optional<Stream> stream,
                std::optional<std::pair<int, int>> max_version, std::optional<std::pair<int, int>> to,
                std::optional<bool> copy);

// A library gives memory back once it has queued its last work on it, so the memory is held until our stream
// is behind that work. This counts the loans that have ended.
uint64_t ended_loans();
// Frees the memory of the first `count` of those. Our stream has since been made to wait for `awaited`.
void reclaim_loans(const std::string& vendor, uint64_t count, std::span<const Stream> awaited = {});

}  // namespace thalweg::bindings
