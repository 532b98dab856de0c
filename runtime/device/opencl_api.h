// The part of OpenCL 1.2 that is used, declared here so that building needs no SDK. A test compares it with
// the real headers.
#pragma once

#include <cstddef>
#include <cstdint>

namespace thalweg::device::opencl {

using Handle = void*;
using Sizes = const size_t*;

// X(member, symbol, type)
#define THALWEG_OPENCL_FUNCTIONS(X)                                                                          \
    X(platforms, clGetPlatformIDs, int(unsigned, Handle*, unsigned*))                                        \
    X(platform_info, clGetPlatformInfo, int(Handle, unsigned, size_t, void*, size_t*))                       \
    X(devices, clGetDeviceIDs, int(Handle, uint64_t, unsigned, Handle*, unsigned*))                          \
    X(device_info, clGetDeviceInfo, int(Handle, unsigned, size_t, void*, size_t*))                           \
    X(create_context, clCreateContext, Handle(const intptr_t*, unsigned, const Handle*, void*, void*, int*)) \
    X(create_queue, clCreateCommandQueue, Handle(Handle, Handle, uint64_t, int*))                            \
    X(create_buffer, clCreateBuffer, Handle(Handle, uint64_t, size_t, void*, int*))                          \
    X(release_buffer, clReleaseMemObject, int(Handle))                                                       \
    X(write, clEnqueueWriteBuffer,                                                                           \
      int(Handle, Handle, unsigned, size_t, size_t, const void*, unsigned, const Handle*, Handle*))          \
    X(read, clEnqueueReadBuffer,                                                                             \
      int(Handle, Handle, unsigned, size_t, size_t, void*, unsigned, const Handle*, Handle*))                \
    X(write_rows, clEnqueueWriteBufferRect,                                                                  \
      int(Handle, Handle, unsigned, Sizes, Sizes, Sizes, size_t, size_t, size_t, size_t, const void*,        \
          unsigned, const Handle*, Handle*))                                                                 \
    X(read_rows, clEnqueueReadBufferRect,                                                                    \
      int(Handle, Handle, unsigned, Sizes, Sizes, Sizes, size_t, size_t, size_t, size_t, void*, unsigned,    \
          const Handle*, Handle*))                                                                           \
    X(finish, clFinish, int(Handle))                                                                         \
    X(from_source, clCreateProgramWithSource, Handle(Handle, unsigned, const char**, Sizes, int*))           \
    X(from_binary, clCreateProgramWithBinary,                                                                \
      Handle(Handle, unsigned, const Handle*, Sizes, const char**, int*, int*))                              \
    X(build, clBuildProgram, int(Handle, unsigned, const Handle*, const char*, void*, void*))                \
    X(build_info, clGetProgramBuildInfo, int(Handle, Handle, unsigned, size_t, void*, size_t*))              \
    X(program_info, clGetProgramInfo, int(Handle, unsigned, size_t, void*, size_t*))                         \
    X(release_program, clReleaseProgram, int(Handle))                                                        \
    X(create_kernel, clCreateKernel, Handle(Handle, const char*, int*))                                      \
    X(release_kernel, clReleaseKernel, int(Handle))                                                          \
    X(set_argument, clSetKernelArg, int(Handle, unsigned, size_t, const void*))                              \
    X(launch, clEnqueueNDRangeKernel,                                                                        \
      int(Handle, Handle, unsigned, Sizes, Sizes, Sizes, unsigned, const Handle*, Handle*))

// X(constant, name in the headers, value)
#define THALWEG_OPENCL_CONSTANTS(X)                            \
    X(no_room_on_device, CL_MEM_OBJECT_ALLOCATION_FAILURE, -4) \
    X(no_resources, CL_OUT_OF_RESOURCES, -5)                   \
    X(no_room_on_host, CL_OUT_OF_HOST_MEMORY, -6)              \
    X(bad_block_size, CL_INVALID_WORK_GROUP_SIZE, -54)         \
    X(bad_buffer_size, CL_INVALID_BUFFER_SIZE, -61)            \
    X(platform_name, CL_PLATFORM_NAME, 0x902)                  \
    X(gpu_type, CL_DEVICE_TYPE_GPU, 4)                         \
    X(any_type, CL_DEVICE_TYPE_ALL, 0xFFFFFFFF)                \
    X(device_type, CL_DEVICE_TYPE, 0x1000)                     \
    X(device_memory, CL_DEVICE_GLOBAL_MEM_SIZE, 0x101F)        \
    X(device_name, CL_DEVICE_NAME, 0x102B)                     \
    X(driver_version, CL_DRIVER_VERSION, 0x102D)               \
    X(device_version, CL_DEVICE_VERSION, 0x102F)               \
    X(extensions, CL_DEVICE_EXTENSIONS, 0x1030)                \
    X(read_and_write, CL_MEM_READ_WRITE, 1)                    \
    X(binary_sizes, CL_PROGRAM_BINARY_SIZES, 0x1165)           \
    X(binaries, CL_PROGRAM_BINARIES, 0x1166)                   \
    X(build_log, CL_PROGRAM_BUILD_LOG, 0x1183)

// NOLINTNEXTLINE(bugprone-macro-parentheses): the name is being declared
#define THALWEG_DECLARE(constant, name, value) constexpr long long constant = (value);
THALWEG_OPENCL_CONSTANTS(THALWEG_DECLARE)
#undef THALWEG_DECLARE

}  // namespace thalweg::device::opencl
