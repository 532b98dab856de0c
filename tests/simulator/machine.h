// The simulated device: its memory, and streams whose work is put off until something waits for it.
#pragma once

#include <deque>
#include <functional>
#include <list>
#include <map>
#include <mutex>

#include "runtime/device/cuda_api.h"

namespace simulator {

using thalweg::device::cuda::Handle;

// CUresult
enum Status {
    success = 0,
    invalid_value = 1,
    out_of_memory = 2,
    not_initialised = 3,
    no_device = 100,
    invalid_image = 200,
    invalid_context = 201,
    invalid_handle = 400,
    not_found = 500,
    launch_failed = 719
};

struct Stream {
    bool follows_default = true;
    std::deque<std::function<void()>> work;
    size_t finished = 0;

    size_t end() const { return finished + work.size(); }
    void run_until(size_t count);
};

struct Blocks {
    std::map<const char*, size_t> sizes;

    bool hold(const void* start, size_t bytes) const;
};

struct Machine {
    std::recursive_mutex mutex;
    bool is_initialised = false;
    Status fault = success;  // of a kernel; it stays
    Blocks memory, pinned;
    Stream default_stream;
    std::list<Stream> streams;

    // Null if there is none.
    Stream* find_stream(Handle handle);
    void queue(Stream& stream, std::function<void()> work);
    void finish();
};

Machine& machine();

// The value of THALWEG_SIMULATED_<name>.
long long setting(const char* name, long long usual);
// Says on standard error what the caller did wrong.
Status misuse(Status status, const char* what);
// Runs this under the lock, if the thread has the context and no kernel has failed.
int in_context(const std::function<int()>& action);
// Likewise, with a stream.
int on_stream(Handle handle, const std::function<int(Stream&)>& action);

// For the tables of cuda_api.h: checks a function's type, and gives it ROCm's name too.
#define SIMULATOR_EXPORT(member, in_cuda, in_rocm, ...)                                                      \
    static_assert(sizeof(#in_cuda) == sizeof("none") || std::is_same_v<decltype(in_cuda), __VA_ARGS__>);     \
    asm(".ifnc " #in_cuda ",none\n.ifnc " #in_rocm ",none\n.globl " #in_rocm "\n.set " #in_rocm "," #in_cuda \
        "\n.endif\n.endif");
void none();

}  // namespace simulator
