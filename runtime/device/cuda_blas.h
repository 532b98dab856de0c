// cuBLAS and rocBLAS. The caller makes the device's context current.
#pragma once

#include <mutex>

#include "runtime/device/backend.h"
#include "runtime/device/cuda_family.h"

namespace thalweg::device::cuda {

inline Handle pointer_to(Address address) {
    return static_cast<char*>(address.handle) + address.offset;
}

// The library is large, so it is loaded only once it is needed.
class Blas {
public:
    Blas(const Family& family, Handle stream) : family_(family), stream_(stream) {}

    std::string describe();
    // False if the library is missing, or has no room to start.
    bool multiply(const Product& product);

private:
    THALWEG_DEFINE_API(THALWEG_BLAS_FUNCTIONS);

    bool load();
    bool start();

    const Family& family_;
    Handle stream_;

    std::mutex mutex_;
    std::optional<Api> api_;
    std::string lack_;
    Handle handle_ = nullptr;
};

}  // namespace thalweg::device::cuda
