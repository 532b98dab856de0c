#include "targets/gpu/plan.h"

#include "ir/error.h"

namespace thalweg::gpu {

Plan plan_for(const std::string& vendor) {
    if (vendor == "cuda") {
        return {.vendor = vendor,
                .warp = 32,
                .large_block = 512,
                .shared_bytes = 48 << 10,
                .has_blas = true,
                .has_async_copies = true,
                .has_tensor_cores = true};
    }
    // Wavefronts have 32 or 64 threads, so groups of 32 can exchange registers on every device.
    if (vendor == "rocm") {
        return {.vendor = vendor,
                .warp = 32,
                .small_block = 64,
                .large_block = 512,
                .shared_bytes = 64 << 10,
                .has_blas = true};
    }
    require(vendor == "opencl", "there is no such vendor");
    return {.vendor = vendor};
}

}  // namespace thalweg::gpu
