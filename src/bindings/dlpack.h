// The binary layout of DLPack 1.0, and of the older tensor that has no version.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "ir/type.h"

namespace thalweg::bindings::dlpack {

enum DeviceType : int32_t {  // NOLINT(performance-enum-size): the size is DLPack's
    cpu = 1,
    cuda = 2,
    cuda_host = 3,
    opencl = 4,
    rocm = 10,
    rocm_host = 11,
    cuda_managed = 13,
};

struct Device {
    int32_t type = 0;
    int32_t number = 0;
};

enum class Code : uint8_t { Int = 0, Unsigned = 1, Float = 2, BrainFloat = 4, Complex = 5, Bool = 6 };

struct DataType {
    Code code = Code::Int;
    uint8_t bits = 0;
    uint16_t lanes = 1;

    bool operator==(const DataType&) const = default;
};

inline DataType data_type_of(Scalar type) {
    const auto bits = static_cast<uint8_t>(8 * size_of(type));
    if (type == Scalar::Bool) return {Code::Bool, bits};
    if (is_complex(type)) return {Code::Complex, bits};
    if (is_float(type)) return {type == Scalar::BF16 ? Code::BrainFloat : Code::Float, bits};
    return {is_signed(type) ? Code::Int : Code::Unsigned, bits};
}

struct Tensor {
    void* data = nullptr;  // an address, or OpenCL's cl_mem
    Device device;
    int32_t rank = 0;
    DataType type;
    int64_t* shape = nullptr;
    int64_t* strides = nullptr;  // in elements; null for C's order
    uint64_t byte_offset = 0;
};

// A consumer renames the capsule to `used_name`, and must then call the deleter.
struct Unversioned {
    static constexpr const char* name = "dltensor";
    static constexpr const char* used_name = "used_dltensor";

    Tensor tensor;
    void* context = nullptr;
    void (*deleter)(Unversioned*) = nullptr;
};

struct Versioned {
    static constexpr const char* name = "dltensor_versioned";
    static constexpr const char* used_name = "used_dltensor_versioned";
    static constexpr uint64_t read_only = 1;
    static constexpr uint64_t is_copy = 2;

    uint32_t major = 1;
    uint32_t minor = 0;
    void* context = nullptr;
    void (*deleter)(Versioned*) = nullptr;
    uint64_t flags = 0;
    Tensor tensor;
};

// The functions that an array's class offers in a capsule, as `__dlpack_c_exchange_api__`.
struct Exchange {
    static constexpr const char* name = "dlpack_exchange_api";

    uint32_t major;
    uint32_t minor;
    const Exchange* older;
    std::array<void*, 3> unused;
    // Describes the array while it lives, and returns 0; or sets Python's error.
    int (*describe)(void* array, Tensor* description);
};

static_assert(sizeof(Tensor) == 48 && sizeof(Unversioned) == 64 && offsetof(Versioned, tensor) == 32);

}  // namespace thalweg::bindings::dlpack
