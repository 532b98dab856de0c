// What the one GPU lowering needs to know about a vendor's devices.
#pragma once

#include <cstdint>
#include <string>

namespace thalweg::gpu {

struct Plan {
    std::string vendor;  // "cuda", "rocm" or "opencl"

    // Threads that can exchange registers. With 1, they meet in shared memory alone.
    int warp = 1;
    // Threads in a block: for short rows, as a rule, and where one block does all. Each is a power of two.
    int small_block = 32;
    int block = 256;
    int large_block = 256;
    int64_t shared_bytes =
        31 << 10;  // that a block may declare; drivers take some of the 32 KiB that all have

    // This many blocks of the usual size fill a large device.
    int64_t filling_blocks = 1024;
    // One block does this many operations in the time that a launch takes.
    int64_t launch_operations = 64 << 10;

    // Otherwise each launch has its arrays copied to the device before it, and back after it.
    bool keeps_data = true;

    bool has_blas = false;
    bool has_async_copies = false;  // from main to shared memory
    bool has_tensor_cores = false;
};

// An unknown vendor is an InternalError.
Plan plan_for(const std::string& vendor);

}  // namespace thalweg::gpu
