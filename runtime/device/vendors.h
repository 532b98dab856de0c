// The one device of each vendor that a process uses.
#pragma once

#include <atomic>

#include "runtime/device/backend.h"
#include "runtime/device/pool.h"

namespace thalweg::device {

// Lives as long as the process.
class Device {
public:
    Device(std::string_view vendor, std::unique_ptr<Backend> backend);

    std::string_view vendor() const { return vendor_; }
    // Drivers do not survive a fork: their threads are gone, and their locks may be held.
    bool is_inherited() const;
    // Throws in that case.
    Backend& backend() const;

    // All work is in one stream, so a block may be given out again while kernels that use it are queued.
    std::shared_ptr<const Memory> allocate(size_t bytes);
    // Host memory to copy through, which is pinned if it can be.
    std::shared_ptr<char> staging(size_t bytes);
    void trim();

private:
    std::string_view vendor_;
    std::unique_ptr<Backend> backend_;
    int process_;
    Pool memory_;
    Pool pinned_;
    Pool pageable_;
};

// Opens it on first use. Throws an Error that says what is missing.
Device& device_of(std::string_view vendor);

// Adds to one of the totals of counts().
void tally(int64_t Counts::* total, int64_t amount = 1);

// Both wait for earlier work on the device, and for the copy.
void upload_bytes(Device& device, Address to, const void* from, size_t bytes);
void download_bytes(Device& device, void* to, Address from, size_t bytes);

}  // namespace thalweg::device
