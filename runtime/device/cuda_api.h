// The parts of CUDA and ROCm that are used, declared here so that building needs no SDK. The two differ by
// name alone, and `none` marks what one lacks. A test compares all this with the real headers.
#pragma once

#include <cstddef>
#include <type_traits>

namespace thalweg::device::cuda {

// An object of a library's, or an address on the device.
using Handle = void*;

// CUDA_MEMCPY2D
struct RowsCopy {
    struct Side {
        size_t column = 0;
        size_t row = 0;
        int memory = 0;
        const void* host = nullptr;
        Handle device = nullptr;
        Handle array = nullptr;
        size_t pitch = 0;
    };

    Side from, to;
    size_t width = 0;
    size_t count = 0;
};

// X(member, CUDA's symbol, ROCm's symbol, type)
#define THALWEG_DRIVER_FUNCTIONS(X)                                                                     \
    X(initialise, cuInit, hipInit, int(unsigned))                                                       \
    X(version, cuDriverGetVersion, hipDriverGetVersion, int(int*))                                      \
    X(get_error_text, cuGetErrorString, none, int(int, const char**))                                   \
    X(error_text, none, hipGetErrorString, const char*(int))                                            \
    X(device_count, cuDeviceGetCount, hipGetDeviceCount, int(int*))                                     \
    X(device, cuDeviceGet, hipDeviceGet, int(int*, int))                                                \
    X(device_name, cuDeviceGetName, hipDeviceGetName, int(char*, int, int))                             \
    X(device_memory, cuDeviceTotalMem_v2, hipDeviceTotalMem, int(size_t*, int))                         \
    X(attribute, cuDeviceGetAttribute, hipDeviceGetAttribute, int(int*, int, int))                      \
    X(primary_context, cuDevicePrimaryCtxRetain, hipDevicePrimaryCtxRetain, int(Handle*, int))          \
    X(push_context, cuCtxPushCurrent_v2, hipCtxPushCurrent, int(Handle))                                \
    X(pop_context, cuCtxPopCurrent_v2, hipCtxPopCurrent, int(Handle*))                                  \
    X(synchronise_device, cuCtxSynchronize, hipDeviceSynchronize, int())                                \
    X(create_stream, cuStreamCreate, hipStreamCreateWithFlags, int(Handle*, unsigned))                  \
    X(synchronise, cuStreamSynchronize, hipStreamSynchronize, int(Handle))                              \
    X(create_event, cuEventCreate, hipEventCreateWithFlags, int(Handle*, unsigned))                     \
    X(record_event, cuEventRecord, hipEventRecord, int(Handle, Handle))                                 \
    X(wait_for_event, cuStreamWaitEvent, hipStreamWaitEvent, int(Handle, Handle, unsigned))             \
    X(destroy_event, cuEventDestroy_v2, hipEventDestroy, int(Handle))                                   \
    X(allocate, cuMemAlloc_v2, hipMalloc, int(Handle*, size_t))                                         \
    X(release, cuMemFree_v2, hipFree, int(Handle))                                                      \
    X(allocate_pinned, cuMemHostAlloc, hipHostMalloc, int(void**, size_t, unsigned))                    \
    X(release_pinned, cuMemFreeHost, hipHostFree, int(void*))                                           \
    X(upload, cuMemcpyHtoDAsync_v2, hipMemcpyHtoDAsync, int(Handle, const void*, size_t, Handle))       \
    X(download, cuMemcpyDtoHAsync_v2, hipMemcpyDtoHAsync, int(void*, Handle, size_t, Handle))           \
    X(copy_rows, cuMemcpy2DAsync_v2, none, int(const RowsCopy*, Handle))                                \
    X(load_module, cuModuleLoadData, hipModuleLoadData, int(Handle*, const void*))                      \
    X(unload_module, cuModuleUnload, hipModuleUnload, int(Handle))                                      \
    X(find_kernel, cuModuleGetFunction, hipModuleGetFunction, int(Handle*, Handle, const char*))        \
    X(launch, cuLaunchKernel, hipModuleLaunchKernel,                                                    \
      int(Handle, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, Handle, void**, \
          void**))

#define THALWEG_COMPILER_FUNCTIONS(X)                                                     \
    X(version, nvrtcVersion, hiprtcVersion, int(int*, int*))                              \
    X(error_text, nvrtcGetErrorString, hiprtcGetErrorString, const char*(int))            \
    X(architecture_count, nvrtcGetNumSupportedArchs, none, int(int*))                     \
    X(architectures, nvrtcGetSupportedArchs, none, int(int*))                             \
    X(create, nvrtcCreateProgram, hiprtcCreateProgram,                                    \
      int(Handle*, const char*, const char*, int, const char**, const char**))            \
    X(destroy, nvrtcDestroyProgram, hiprtcDestroyProgram, int(Handle*))                   \
    X(compile, nvrtcCompileProgram, hiprtcCompileProgram, int(Handle, int, const char**)) \
    X(log_size, nvrtcGetProgramLogSize, hiprtcGetProgramLogSize, int(Handle, size_t*))    \
    X(log, nvrtcGetProgramLog, hiprtcGetProgramLog, int(Handle, char*))                   \
    X(binary_size, nvrtcGetCUBINSize, hiprtcGetCodeSize, int(Handle, size_t*))            \
    X(binary, nvrtcGetCUBIN, hiprtcGetCode, int(Handle, char*))                           \
    X(assembly_size, nvrtcGetPTXSize, none, int(Handle, size_t*))                         \
    X(assembly, nvrtcGetPTX, none, int(Handle, char*))

using Gemm = int(Handle, int, int, int, int, int, const void*, Handle, int, Handle, int, const void*, Handle,
                 int);
using BatchedGemm = int(Handle, int, int, int, int, int, const void*, Handle, int, long long, Handle, int,
                        long long, const void*, Handle, int, long long, int);

#define THALWEG_BLAS_FUNCTIONS(X)                                                    \
    X(create, cublasCreate_v2, rocblas_create_handle, int(Handle*))                  \
    X(set_stream, cublasSetStream_v2, rocblas_set_stream, int(Handle, Handle))       \
    X(sgemm, cublasSgemm_v2, rocblas_sgemm, Gemm)                                    \
    X(dgemm, cublasDgemm_v2, rocblas_dgemm, Gemm)                                    \
    X(cgemm, cublasCgemm_v2, rocblas_cgemm, Gemm)                                    \
    X(zgemm, cublasZgemm_v2, rocblas_zgemm, Gemm)                                    \
    X(sgemms, cublasSgemmStridedBatched, rocblas_sgemm_strided_batched, BatchedGemm) \
    X(dgemms, cublasDgemmStridedBatched, rocblas_dgemm_strided_batched, BatchedGemm) \
    X(cgemms, cublasCgemmStridedBatched, rocblas_cgemm_strided_batched, BatchedGemm) \
    X(zgemms, cublasZgemmStridedBatched, rocblas_zgemm_strided_batched, BatchedGemm)

// X(member, CUDA's name, its value, ROCm's name, its value)
#define THALWEG_DRIVER_CONSTANTS(X)                                                                          \
    X(no_room, CUDA_ERROR_OUT_OF_MEMORY, 2, hipErrorOutOfMemory, 2)                                          \
    X(no_device, CUDA_ERROR_NO_DEVICE, 100, hipErrorNoDevice, 100)                                           \
    X(untimed_event, CU_EVENT_DISABLE_TIMING, 2, hipEventDisableTiming, 2)                                   \
    X(most_blocks, CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X, 5, hipDeviceAttributeMaxGridDimX, 29)                 \
    X(major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 75, hipDeviceAttributeComputeCapabilityMajor, 23) \
    X(minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 76, hipDeviceAttributeComputeCapabilityMinor, 61)

// CUmemorytype
constexpr int host_memory = 1;
constexpr int device_memory = 2;

}  // namespace thalweg::device::cuda
