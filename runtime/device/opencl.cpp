// OpenCL, through the loader of installed drivers.
#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <mutex>

#include "runtime/device/backend.h"
#include "runtime/device/library.h"
#include "runtime/device/opencl_api.h"

namespace thalweg::device {
namespace {

using namespace opencl;

// Tools such as Oclgrind preload a library that stands in for the loader.
std::string loader_file() {
    Dl_info present{};
    const void* const function = dlsym(RTLD_DEFAULT, "clGetPlatformIDs");
    const bool is_loaded = function != nullptr && dladdr(function, &present) != 0;
    return is_loaded ? present.dli_fname : "libOpenCL.so.1";
}

struct Api {
#define THALWEG_DECLARE(member, symbol, ...) std::add_pointer_t<__VA_ARGS__> member = nullptr;
    THALWEG_OPENCL_FUNCTIONS(THALWEG_DECLARE)

    Api() {
        const Library library({.title = "OpenCL's loader",
                               .files = {loader_file()},
                               .remedy = "install ocl-icd-libopencl1 and a driver, such as pocl-opencl-icd"});
#define THALWEG_BIND(member, symbol, ...) library.bind(member, #symbol);
        THALWEG_OPENCL_FUNCTIONS(THALWEG_BIND)
    }
};

// Many drivers find room for a buffer only when it is first used.
void check(int status, const char* action) {
    if (status == 0) return;
    const bool no_room = status == no_room_on_device || status == no_room_on_host;
    const char* const reason = no_room                    ? ": out of memory"
                               : status == bad_block_size ? ": the device's blocks are too small for it"
                                                          : "";
    throw Error(
        std::string("OpenCL could not ") + action + reason + " (error " + std::to_string(status) + ")",
        no_room);
}

template <class Query, class... Subject>
std::string text_of(Query query, Subject... subject) {
    size_t size = 0;
    query(subject..., 0, nullptr, &size);
    std::string text(size, '\0');
    query(subject..., size, text.data(), nullptr);
    text.resize(std::strlen(text.c_str()));
    return text;
}

template <class Query, class... Subject>
std::vector<Handle> list_of(Query query, Subject... subject) {
    unsigned count = 0;
    if (query(subject..., 0, nullptr, &count) != 0) return {};
    std::vector<Handle> handles(count);
    if (count > 0) check(query(subject..., count, handles.data(), nullptr), "list its devices");
    return handles;
}

using Owned = std::unique_ptr<void, int (*)(Handle)>;

// One thread uses it at a time. A kernel holds its arguments until it is queued, and not every driver's queue
// is safe from several threads.
struct Queue {
    Handle handle = nullptr;
    std::mutex mutex;
};

class Program final : public Kernels {
public:
    Program(const Api& api, Queue& queue, Owned program, const thalweg_module& module)
        : api_(api), queue_(queue), program_(std::move(program)) {
        for (const thalweg_kernel& kernel : std::span(module.kernels, module.kernel_count)) {
            int status = 0;
            kernels_.emplace_back(api.create_kernel(program_.get(), kernel.name, &status),
                                  api.release_kernel);
            check(status, (std::string("find the kernel ") + kernel.name).c_str());
        }
    }

    void launch(int number, long long blocks, int threads, std::span<const Argument> arguments) override {
        const std::scoped_lock lock(queue_.mutex);
        Handle kernel = kernels_[number].get();
        unsigned position = 0;
        const auto pass = [&](size_t size, const void* value) {
            check(api_.set_argument(kernel, position++, size, value), "pass an argument to a kernel");
        };
        for (const Argument& argument : arguments) {
            if (argument.size > 0) {
                pass(argument.size, argument.data);
                continue;
            }
            const int64_t offset = argument.array.offset;
            pass(sizeof(Handle), &argument.array.handle);
            pass(sizeof offset, &offset);
        }
        const size_t block = threads;
        const size_t grid = blocks * block;
        check(api_.launch(queue_.handle, kernel, 1, nullptr, &grid, &block, 0, nullptr, nullptr),
              "launch a kernel");
    }

private:
    const Api& api_;
    Queue& queue_;
    Owned program_;
    std::vector<Owned> kernels_;
};

class OpenCl final : public Backend {
public:
    OpenCl() {
        choose();
        int status = 0;
        context_ = api_.create_context(nullptr, 1, &device_, nullptr, nullptr, &status);
        check(status, "open its device");
        queue_.handle = api_.create_queue(context_, device_, 0, &status);
        check(status, "make a queue");
        traits_.stream = queue_.handle;
        traits_.memory_bytes = number_of(device_, device_memory);
        // Some drivers count threads in 32 bits.
        traits_.most_blocks = traits_.most_threads = INT32_MAX;
        traits_.copies_rows = true;
        traits_.checks_bounds = platform_ == "Oclgrind";
    }

    std::string describe() override {
        return text_of(api_.device_info, device_, device_name) + ", " +
               std::to_string(traits_.memory_bytes >> 20) + " MiB, through " + platform_ + " " +
               text_of(api_.device_info, device_, driver_version);
    }

    void* allocate(size_t bytes) override {
        const std::scoped_lock lock(queue_.mutex);
        int status = 0;
        Handle buffer = api_.create_buffer(context_, read_and_write, bytes, nullptr, &status);
        for (const long long lack : {no_room_on_device, no_resources, no_room_on_host, bad_buffer_size}) {
            if (status == lack) return nullptr;
        }
        check(status, "allocate memory");
        return buffer;
    }

    void release(void* handle) noexcept override {
        const std::scoped_lock lock(queue_.mutex);
        api_.release_buffer(handle);
    }

    void upload(Address to, const void* from, const Rows& rows) override {
        check(copy(api_.write, api_.write_rows, to, from, rows), "copy to the device");
    }

    void download(void* to, Address from, const Rows& rows) override {
        check(copy(api_.read, api_.read_rows, from, to, rows), "copy from the device");
    }

    void synchronise() override {
        const std::scoped_lock lock(queue_.mutex);
        check(api_.finish(queue_.handle), "finish its work");
    }

    std::string compiler_identity(bool fastmath) override {
        // PoCL has a cache of its own, and compiles only the kernels that run unless it is asked for a
        // binary.
        if (platform_ == "Portable Computing Language") return "";
        return describe() + text_of(api_.device_info, device_, device_version) + options(fastmath);
    }

    std::unique_ptr<Kernels> compile(const thalweg_module& module, std::string* binary) override {
        int status = 0;
        const char* source = module.source;
        Owned program(api_.from_source(context_, 1, &source, nullptr, &status), api_.release_program);
        check(status, "read a program");
        build(program.get(), module);
        if (binary != nullptr) *binary = binary_of(program.get());
        return std::make_unique<Program>(api_, queue_, std::move(program), module);
    }

    std::unique_ptr<Kernels> load(const thalweg_module& module, const std::string& binary) override {
        int status = 0;
        const size_t size = binary.size();
        const char* bytes = binary.data();
        Owned program(api_.from_binary(context_, 1, &device_, &size, &bytes, nullptr, &status),
                      api_.release_program);
        check(status, "load a program");
        build(program.get(), module);
        return std::make_unique<Program>(api_, queue_, std::move(program), module);
    }

private:
    uint64_t number_of(Handle device, unsigned property) const {
        uint64_t value = 0;
        check(api_.device_info(device, property, sizeof value, &value, nullptr), "describe a device");
        return value;
    }

    void choose() {
        std::vector<Handle> devices;
        std::vector<std::string> platforms;
        std::vector<std::string> names;
        for (Handle platform : list_of(api_.platforms)) {
            for (Handle device : list_of(api_.devices, platform, any_type)) {
                devices.push_back(device);
                platforms.push_back(text_of(api_.platform_info, platform, platform_name));
                names.push_back(text_of(api_.device_info, device, device_name));
            }
        }
        if (devices.empty()) {
            throw Error("OpenCL has no device; install your GPU's driver, or pocl-opencl-icd to use the CPU");
        }
        // Many integrated GPUs lack f64, which all modules use, and they are often listed first.
        const auto has_doubles = [&](Handle device) {
            return text_of(api_.device_info, device, extensions).find("cl_khr_fp64") != std::string::npos;
        };
        const auto best = std::ranges::max_element(devices, {}, [&](Handle device) {
            return std::pair(has_doubles(device), (number_of(device, device_type) & gpu_type) != 0);
        });
        traits_.number = choose_device(names, best - devices.begin());
        device_ = devices[traits_.number];
        if (!has_doubles(device_)) {
            throw Error("OpenCL's device " + names[traits_.number] +
                        " has no 64-bit floats (cl_khr_fp64), which Thalweg needs");
        }
        platform_ = platforms[traits_.number];
    }

    template <class Plain, class ByRows, class Host>
    int copy(Plain plain, ByRows by_rows, Address place, Host* host, const Rows& rows) {
        constexpr unsigned wait = 1;
        const std::scoped_lock lock(queue_.mutex);
        Handle queue = queue_.handle;
        if (rows.count == 1)
            return plain(queue, place.handle, wait, place.offset, rows.width, host, 0, nullptr, nullptr);
        const std::array<size_t, 3> corner{place.offset % rows.pitch, place.offset / rows.pitch, 0};
        const std::array<size_t, 3> origin{};
        const std::array<size_t, 3> shape{rows.width, rows.count, 1};
        return by_rows(queue, place.handle, wait, corner.data(), origin.data(), shape.data(), rows.pitch, 0,
                       rows.width, 0, host, 0, nullptr, nullptr);
    }

    // The source itself says whether products and sums may be fused.
    static const char* options(bool fastmath) {
        return fastmath ? "-w -cl-mad-enable" : "-w -cl-fp32-correctly-rounded-divide-sqrt";
    }

    void build(Handle program, const thalweg_module& module) const {
        const int status = api_.build(program, 1, &device_, options(module.fastmath != 0), nullptr, nullptr);
        if (status == 0) return;
        throw Error("OpenCL could not compile the kernels (error " + std::to_string(status) + "):\n" +
                    text_of(api_.build_info, program, device_, build_log));
    }

    // Empty if the driver has none to give.
    std::string binary_of(Handle program) const {
        size_t size = 0;
        api_.program_info(program, binary_sizes, sizeof size, &size, nullptr);
        std::string binary(size, '\0');
        char* bytes = binary.data();
        const int status =
            api_.program_info(program, binaries, sizeof bytes, static_cast<void*>(&bytes), nullptr);
        return status == 0 ? binary : "";
    }

    Api api_;
    std::string platform_;
    Handle device_ = nullptr;
    Handle context_ = nullptr;
    Queue queue_;
};

}  // namespace

std::unique_ptr<Backend> open_opencl() {
    return std::make_unique<OpenCl>();
}

}  // namespace thalweg::device
