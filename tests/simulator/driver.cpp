// CUDA's driver, as strict as its manual allows. There is one context, which is the machine.
#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdio>
#include <cstring>
#include <memory>
#include <string>
#include <vector>

#include "tests/simulator/fibres.h"
#include "tests/simulator/image.h"
#include "tests/simulator/machine.h"

namespace simulator {
namespace {

using thalweg::device::cuda::RowsCopy;

constexpr size_t alignment = 256;
// Less than a real device's, so that tests reach it.
constexpr unsigned most_blocks = 65535;

constinit thread_local int pushed_contexts = 0;

struct Event {
    Stream* stream = nullptr;
    size_t end = 0;
};

size_t capacity() {
    return setting("MEMORY", 2LL << 30);
}

size_t round_up(size_t bytes, size_t step) {
    return (bytes + step - 1) / step * step;
}

// A block ends just before a page that faults.
size_t pages_for(size_t bytes) {
    return round_up(bytes, getpagesize());
}

int copy(const RowsCopy& rows, Handle handle) {
    return on_stream(handle, [&](Stream& stream) -> int {
        Machine& device = machine();
        struct Side {
            char* start;
            size_t pitch;
            bool is_pageable;
        };
        std::vector<Side> sides;
        for (const RowsCopy::Side& side : {rows.from, rows.to}) {
            const bool is_host = side.memory == 1;
            auto* const start = static_cast<char*>(is_host ? const_cast<void*>(side.host) : side.device);
            const size_t bytes = ((rows.count - 1) * side.pitch) + rows.width;
            if (side.pitch < rows.width || device.memory.hold(start, bytes) == is_host)
                return misuse(invalid_value, "a copy is not within the memory that it names");
            sides.push_back({start, side.pitch, is_host && !device.pinned.hold(start, bytes)});
        }
        device.queue(stream, [from = sides[0], to = sides[1], rows] {
            for (size_t row = 0; row < rows.count; row++)
                std::memcpy(to.start + (row * to.pitch), from.start + (row * from.pitch), rows.width);
        });
        if (sides[0].is_pageable || sides[1].is_pageable) stream.run_until(stream.end());
        return device.fault;
    });
}

RowsCopy::Side on_host(const void* memory, size_t bytes) {
    return {.memory = 1, .host = memory, .pitch = bytes};
}

RowsCopy::Side on_device(Handle memory, size_t bytes) {
    return {.memory = 2, .device = memory, .pitch = bytes};
}

int launch(const Kernel& kernel, unsigned blocks, unsigned threads, void** arguments, Stream& stream) {
    if (blocks == 0 || blocks > most_blocks || threads == 0 || threads > kernel.thread_limit)
        return misuse(invalid_value, "a launch has too many or too few blocks or threads");
    std::vector<std::string> values;
    for (const Parameter* parameter = kernel.parameters; parameter->size > 0; parameter++) {
        const void* const value = *arguments++;
        values.emplace_back(static_cast<const char*>(value), parameter->size);
        const void* const array = parameter->is_pointer ? *static_cast<void* const*>(value) : nullptr;
        if (array != nullptr && !machine().memory.hold(array, 0))
            return misuse(invalid_value, "a kernel is given an address that is not the device's");
    }
    machine().queue(stream, [=, &kernel]() mutable {
        std::vector<void*> places;
        for (std::string& value : values) places.push_back(value.data());
        if (!run_grid(kernel, blocks, threads, places.data()))
            machine().fault =
                misuse(launch_failed, "some threads of a block wait for others that never come");
    });
    return success;
}

}  // namespace

int in_context(const std::function<int()>& action) {
    const std::scoped_lock lock(machine().mutex);
    if (pushed_contexts == 0) return misuse(invalid_context, "the thread has no context");
    return machine().fault != success ? machine().fault : action();
}

extern "C" {

int cuInit(unsigned /*flags*/) {
    machine().is_initialised = setting("DEVICES", 1) > 0;
    return machine().is_initialised ? success : no_device;
}

int cuDriverGetVersion(int* version) {
    *version = setting("DRIVER", 13000);
    return success;
}

const char* hipGetErrorString(int status) {
    return status == out_of_memory ? "out of memory" : status == launch_failed ? "launch failure" : "misuse";
}

int cuGetErrorString(int status, const char** text) {
    *text = hipGetErrorString(status);
    return success;
}

int cuDeviceGetCount(int* count) {
    *count = setting("DEVICES", 1);
    return machine().is_initialised ? success : not_initialised;
}

int cuDeviceGet(int* device, int number) {
    *device = number;
    return success;
}

int cuDeviceGetName(char* name, int size, int device) {
    std::snprintf(name, size, "Simulator %c", 'A' + device);
    return success;
}

int cuDeviceTotalMem_v2(size_t* bytes, int /*device*/) {
    *bytes = capacity();
    return success;
}

// Each has CUDA's number and then ROCm's.
int cuDeviceGetAttribute(int* value, int attribute, int /*device*/) {
    const int capability = setting("CAPABILITY", 90);
    switch (attribute) {
        case 5:
        case 29: *value = most_blocks; return success;
        case 75:
        case 23: *value = capability / 10; return success;
        case 76:
        case 61: *value = capability % 10; return success;
        default: return misuse(invalid_value, "that attribute is not simulated");
    }
}

int cuDevicePrimaryCtxRetain(Handle* context, int /*device*/) {
    *context = &machine();
    return machine().is_initialised ? success : not_initialised;
}

int cuCtxPushCurrent_v2(Handle context) {
    if (context != &machine()) return misuse(invalid_context, "there is no such context");
    pushed_contexts++;
    return success;
}

int cuCtxPopCurrent_v2(Handle* context) {
    if (pushed_contexts == 0) return misuse(invalid_context, "the thread has no context");
    pushed_contexts--;
    *context = &machine();
    return success;
}

int cuCtxSynchronize() {
    return in_context([] {
        machine().finish();
        return machine().fault;
    });
}

int cuStreamCreate(Handle* stream, unsigned flags) {
    return in_context([&] {
        *stream = &machine().streams.emplace_back(Stream{.follows_default = (flags & 1) == 0});
        return success;
    });
}

int cuStreamSynchronize(Handle handle) {
    return on_stream(handle, [](Stream& stream) {
        machine().queue(stream, [] {});
        stream.run_until(stream.end());
        return machine().fault;
    });
}

int cuEventCreate(Handle* event, unsigned /*flags*/) {
    return in_context([&] {
        *event = new Event;
        return success;
    });
}

int cuEventRecord(Handle event, Handle handle) {
    return on_stream(handle, [&](Stream& stream) {
        machine().queue(stream, [] {});
        *static_cast<Event*>(event) = {&stream, stream.end()};
        return success;
    });
}

int cuStreamWaitEvent(Handle handle, Handle event, unsigned /*flags*/) {
    return on_stream(handle, [recorded = *static_cast<Event*>(event)](Stream& stream) {
        if (recorded.stream != nullptr)
            machine().queue(stream, [=] { recorded.stream->run_until(recorded.end); });
        return success;
    });
}

int cuEventDestroy_v2(Handle event) {
    delete static_cast<Event*>(event);
    return success;
}

// Fresh memory is full of NaNs.
int cuMemAlloc_v2(Handle* memory, size_t bytes) {
    return in_context([&] {
        if (bytes == 0) return misuse(invalid_value, "an allocation has no bytes");
        size_t used = 0;
        for (const auto& [start, size] : machine().memory.sizes) used += size;
        if (used + bytes > capacity()) return out_of_memory;
        const size_t size = pages_for(bytes);
        void* const pages =
            mmap(nullptr, size + getpagesize(), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (pages == MAP_FAILED || mprotect(pages, size, PROT_READ | PROT_WRITE) != 0) return out_of_memory;
        char* const start =
            static_cast<char*>(std::memset(pages, -1, size)) + size - round_up(bytes, alignment);
        machine().memory.sizes[start] = bytes;
        *memory = start;
        return success;
    });
}

int cuMemFree_v2(Handle memory) {
    return in_context([&] {
        const auto block = machine().memory.sizes.extract(static_cast<char*>(memory));
        if (!block) return misuse(invalid_value, "that memory was not allocated");
        machine().finish();
        const size_t size = pages_for(block.mapped());
        munmap(static_cast<char*>(memory) + round_up(block.mapped(), alignment) - size, size + getpagesize());
        return success;
    });
}

int cuMemHostAlloc(void** memory, size_t bytes, unsigned /*flags*/) {
    return in_context([&] {
        if (static_cast<long long>(bytes) > setting("PINNED", 1LL << 40)) return out_of_memory;
        char* const start = new char[bytes];
        machine().pinned.sizes[start] = bytes;
        *memory = start;
        return success;
    });
}

int cuMemFreeHost(void* memory) {
    return in_context([&] {
        if (machine().pinned.sizes.erase(static_cast<char*>(memory)) == 0)
            return misuse(invalid_value, "that memory was not pinned");
        delete[] static_cast<char*>(memory);
        return success;
    });
}

int cuMemcpyHtoDAsync_v2(Handle to, const void* from, size_t bytes, Handle stream) {
    return copy({on_host(from, bytes), on_device(to, bytes), bytes, 1}, stream);
}

int cuMemcpyDtoHAsync_v2(void* to, Handle from, size_t bytes, Handle stream) {
    return copy({on_device(from, bytes), on_host(to, bytes), bytes, 1}, stream);
}

int cuMemcpyDtoDAsync_v2(Handle to, Handle from, size_t bytes, Handle stream) {
    return copy({on_device(from, bytes), on_device(to, bytes), bytes, 1}, stream);
}

int cuMemcpy2DAsync_v2(const RowsCopy* rows, Handle stream) {
    return copy(*rows, stream);
}

int cuModuleLoadData(Handle* module, const void* image) {
    return in_context([&] {
        *module = load_image(static_cast<const char*>(image));
        return *module != nullptr ? success : invalid_image;
    });
}

// A kernel that is still queued will crash.
int cuModuleUnload(Handle module) {
    return in_context([&] { return dlclose(module) == 0 ? success : invalid_handle; });
}

int cuModuleGetFunction(Handle* function, Handle module, const char* name) {
    return in_context([&] {
        *function = dlsym(module, (std::string("simulated_") + name).c_str());
        return *function != nullptr ? success : not_found;
    });
}

int cuLaunchKernel(Handle function, unsigned blocks, unsigned blocks_y, unsigned blocks_z, unsigned threads,
                   unsigned threads_y, unsigned threads_z, unsigned shared_bytes, Handle handle,
                   void** arguments, void** extra) {
    if (blocks_y * blocks_z * threads_y * threads_z != 1 || shared_bytes != 0 || extra != nullptr)
        return misuse(invalid_value, "such a launch is not simulated");
    return on_stream(handle, [&](Stream& stream) {
        return launch(*static_cast<const Kernel*>(function), blocks, threads, arguments, stream);
    });
}

}  // extern "C"

THALWEG_DRIVER_FUNCTIONS(SIMULATOR_EXPORT)

}  // namespace simulator
