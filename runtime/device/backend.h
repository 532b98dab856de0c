// What a vendor's libraries do for the rest of the runtime. Work is queued in order on one stream. Failures
// are thrown as Error, and everything is safe from any thread.
#pragma once

#include <span>

#include "runtime/device/device.h"

namespace thalweg::device {

// A byte of the device's memory, or none if the handle is null.
struct Address {
    void* handle = nullptr;
    size_t offset = 0;
};

// Runs of `width` bytes, which lie `pitch` apart on the device and end to end on the host.
struct Rows {
    size_t width = 0;
    size_t count = 1;
    size_t pitch = 0;

    size_t bytes() const { return width * count; }
};

// A scalar, or an array if the size is 0.
struct Argument {
    const void* data = nullptr;
    size_t size = 0;
    Address array;
};

// c = a @ b for each batch, as BLAS has it: matrices are stored by columns, and distances count elements.
struct Product {
    struct Operand {
        Address first;
        bool is_transposed = false;
        int leading = 0;
        long long batch_stride = 0;
    };

    char kind = 'd';
    int rows = 0;
    int columns = 0;
    int depth = 0;
    int batches = 1;
    Operand c, a, b;
};

// The kernels of a module, on the device.
class Kernels {
public:
    virtual ~Kernels() = default;
    virtual void launch(int kernel, long long blocks, int threads, std::span<const Argument> arguments) = 0;
};

class Backend {
public:
    struct Traits {
        int number = 0;
        void* stream = nullptr;
        size_t memory_bytes = 0;
        long long most_blocks = 0;   // in one launch
        long long most_threads = 0;  // likewise
        bool copies_rows = false;    // more than one at a time
        bool pins_memory = false;
        // It reports accesses outside an allocation, which spare bytes would hide.
        bool checks_bounds = false;
    };

    virtual ~Backend() = default;
    const Traits& traits() const { return traits_; }
    virtual std::string describe() = 0;

    // Null if there is no room.
    virtual void* allocate(size_t bytes) = 0;
    virtual void release(void* handle) noexcept = 0;
    // Host memory that the device reaches directly.
    virtual void* allocate_pinned(size_t /*bytes*/) { return nullptr; }
    virtual void release_pinned(void* /*memory*/) noexcept {}

    // The host's memory is in use until the next synchronise().
    virtual void upload(Address to, const void* from, const Rows& rows) = 0;
    virtual void download(void* to, Address from, const Rows& rows) = 0;
    virtual void synchronise() = 0;
    virtual void synchronise_device() { synchronise(); }
    virtual void make_wait(void* /*other_stream*/) { synchronise(); }

    // All that a binary depends on besides its source. Empty if binaries are not worth keeping.
    virtual std::string compiler_identity(bool fastmath) = 0;
    // Also gives what load() takes, unless `binary` is null.
    virtual std::unique_ptr<Kernels> compile(const thalweg_module& module, std::string* binary) = 0;
    virtual std::unique_ptr<Kernels> load(const thalweg_module& module, const std::string& binary) = 0;

    // False if there is no BLAS.
    virtual bool multiply(const Product& /*product*/) { return false; }

protected:
    Traits traits_;
};

// Each throws an Error that says what is missing.
std::unique_ptr<Backend> open_cuda();
std::unique_ptr<Backend> open_rocm();
std::unique_ptr<Backend> open_opencl();

// The position of the device that THALWEG_DEVICE gives by number or by part of its name, or else `usual`.
size_t choose_device(const std::vector<std::string>& names, size_t usual);

}  // namespace thalweg::device
