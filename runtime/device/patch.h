// Writes scattered runs of bytes to the device, and leaves what lies between them alone.
#pragma once

#include "runtime/device/vendors.h"

namespace thalweg::device {

class Patch {
public:
    // Offsets count from `place`.
    Patch(Device& device, Address place) : device_(device), place_(place) {}

    // The bytes must stay as they are until the device has been waited for.
    void add(size_t offset, const char* bytes, size_t length);
    // Queues whatever add() has held back.
    void send();

private:
    struct Run {
        int64_t offset;
        int64_t start;  // in bytes_
    };

    Device& device_;
    Address place_;
    size_t copies_ = 0;
    std::vector<Run> runs_;
    std::vector<char> bytes_;
};

}  // namespace thalweg::device
