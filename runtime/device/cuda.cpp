// CUDA's driver, and HIP, which copies it.
#include <array>

#include "runtime/device/cuda_blas.h"
#include "runtime/device/cuda_compiler.h"

namespace thalweg::device::cuda {
namespace {

THALWEG_DEFINE_API(THALWEG_DRIVER_FUNCTIONS);

struct Driver {
    explicit Driver(Family row) : family(std::move(row)), api(family, family.driver) {}

    void check(int status, std::string_view action, std::string_view subject = {}) const {
        if (status == 0) return;
        const char* text = api.error_text != nullptr ? api.error_text(status) : nullptr;
        if (api.get_error_text != nullptr) api.get_error_text(status, &text);
        throw Error(family.title + " could not " + std::string(action) + std::string(subject) + ": " +
                        (text != nullptr ? text : "unknown") + " (error " + std::to_string(status) + ")",
                    status == family.no_room());
    }

    // Calls a function of the driver in the device's context, and leaves the thread's own as it was.
    template <class Function, class... Arguments>
    int call(Function function, Arguments... arguments) const {
        if (const int status = api.push_context(context); status != 0) return status;
        const auto pop = [](const Api* functions) {
            Handle unused = nullptr;
            functions->pop_context(&unused);
        };
        const std::unique_ptr<const Api, decltype(pop)> pushed(&api);
        return function(arguments...);
    }

    Family family;
    Api api;
    Handle context = nullptr;
    Handle stream = nullptr;
};

class Module final : public Kernels {
public:
    Module(const Driver& driver, const std::string& binary) : driver_(driver) {
        driver.check(driver.call(driver.api.load_module, &module_, binary.c_str()), "load the kernels");
    }
    Module(const Module&) = delete;
    Module& operator=(const Module&) = delete;

    // Its kernels may still be queued.
    ~Module() override {
        driver_.call(driver_.api.synchronise, driver_.stream);
        driver_.call(driver_.api.unload_module, module_);
    }

    void find_kernel(const char* name) {
        Handle function = nullptr;
        driver_.check(driver_.call(driver_.api.find_kernel, &function, module_, name), "find the kernel ",
                      name);
        kernels_.push_back({name, function});
    }

    void launch(int number, long long blocks, int threads, std::span<const Argument> arguments) override {
        std::vector<Handle> arrays(arguments.size());
        std::vector<void*> values(arguments.size());
        for (size_t i = 0; i < arguments.size(); i++) {
            arrays[i] = pointer_to(arguments[i].array);
            values[i] = arguments[i].size > 0 ? const_cast<void*>(arguments[i].data) : &arrays[i];
        }
        const auto& [name, function] = kernels_[number];
        driver_.check(driver_.call(driver_.api.launch, function, blocks, 1, 1, threads, 1, 1, 0,
                                   driver_.stream, values.data(), nullptr),
                      "launch ", name);
    }

private:
    struct Kernel {
        std::string name;
        Handle function;
    };

    const Driver& driver_;
    Handle module_ = nullptr;
    std::vector<Kernel> kernels_;
};

class Cuda final : public Backend {
public:
    explicit Cuda(Family family) : driver_(std::move(family)) {
        choose();
        driver_.check(api_.version(&version_), "give its version");
        drop_newer_toolkits();
        compiler_.emplace(family_);
        capability_ = (attribute(family_.major()) * 10) + attribute(family_.minor());
        architecture_ = compiler_->architecture_for(capability_);

        // Other libraries use the primary context too, so their addresses are good here. The stream keeps its
        // order with the default one, where they work unless they are told otherwise.
        driver_.check(api_.primary_context(&driver_.context, device_), "open the device");
        driver_.check(driver_.call(api_.create_stream, &driver_.stream, 0), "make a stream");
        blas_.emplace(family_, driver_.stream);

        driver_.check(api_.device_memory(&traits_.memory_bytes, device_), "describe the device");
        traits_.stream = driver_.stream;
        traits_.most_blocks = attribute(family_.most_blocks());
        traits_.most_threads = family_.most_threads;
        traits_.copies_rows = api_.copy_rows != nullptr;
        traits_.pins_memory = true;
    }

    std::string describe() override {
        return name_ + (architecture_.empty() ? "" : " as " + architecture_) + ", " +
               std::to_string(traits_.memory_bytes >> 20) + " MiB; driver " + std::to_string(version_) +
               "; " + compiler_->describe() + "; " + blas_->describe();
    }

    void* allocate(size_t bytes) override {
        Handle memory = nullptr;
        const int status = driver_.call(api_.allocate, &memory, bytes);
        if (status == family_.no_room()) return nullptr;
        driver_.check(status, "allocate memory");
        return memory;
    }

    // Queued kernels may use the memory, and the driver does not promise to wait for them.
    void release(void* handle) noexcept override {
        driver_.call(api_.synchronise, driver_.stream);
        driver_.call(api_.release, handle);
    }

    void* allocate_pinned(size_t bytes) override {
        void* memory = nullptr;
        return driver_.call(api_.allocate_pinned, &memory, bytes, 0) == 0 ? memory : nullptr;
    }

    void release_pinned(void* memory) noexcept override { driver_.call(api_.release_pinned, memory); }

    void upload(Address to, const void* from, const Rows& rows) override {
        driver_.check(rows.count == 1
                          ? driver_.call(api_.upload, pointer_to(to), from, rows.width, driver_.stream)
                          : copy_rows(on_host(from, rows), on_device(to, rows), rows),
                      "copy to the device");
    }

    void download(void* to, Address from, const Rows& rows) override {
        driver_.check(rows.count == 1
                          ? driver_.call(api_.download, to, pointer_to(from), rows.width, driver_.stream)
                          : copy_rows(on_device(from, rows), on_host(to, rows), rows),
                      "copy from the device");
    }

    void synchronise() override {
        driver_.check(driver_.call(api_.synchronise, driver_.stream), "finish its work");
    }

    void synchronise_device() override {
        driver_.check(driver_.call(api_.synchronise_device), "finish its work");
    }

    void make_wait(void* other_stream) override {
        if (other_stream == driver_.stream) return;
        Handle event = nullptr;
        driver_.check(driver_.call(api_.create_event, &event, family_.untimed_event()), "make an event");
        int status = driver_.call(api_.record_event, event, driver_.stream);
        if (status == 0) status = driver_.call(api_.wait_for_event, other_stream, event, 0);
        driver_.call(api_.destroy_event, event);
        driver_.check(status, "make another stream wait");
    }

    std::string compiler_identity(bool fastmath) override {
        return name_ + " " + std::to_string(capability_) + " " + compiler_->identity(architecture_, fastmath);
    }

    std::unique_ptr<Kernels> compile(const thalweg_module& module, std::string* binary) override {
        Compiled compiled;
        const auto run_compiler = [&] {
            compiled = compiler_->compile(module.source, architecture_, module.fastmath != 0, false);
            return 0;
        };
        driver_.check(driver_.call(run_compiler), "compile the kernels");
        if (binary != nullptr) *binary = compiled.binary;
        return load(module, compiled.binary);
    }

    std::unique_ptr<Kernels> load(const thalweg_module& module, const std::string& binary) override {
        auto loaded = std::make_unique<Module>(driver_, binary);
        for (const thalweg_kernel& kernel : std::span(module.kernels, module.kernel_count))
            loaded->find_kernel(kernel.name);
        return loaded;
    }

    bool multiply(const Product& product) override {
        bool is_done = false;
        const auto run_blas = [&] {
            is_done = blas_->multiply(product);
            return 0;
        };
        driver_.check(driver_.call(run_blas), "multiply matrices");
        return is_done;
    }

private:
    void choose() {
        const int started = api_.initialise(0);
        int count = 0;
        const int counted = api_.device_count(&count);
        // HIP starts with another error when there is no device.
        if (started == family_.no_device() || counted == family_.no_device() || (counted == 0 && count == 0))
            throw Error(family_.driver.title + " is installed, but finds no GPU");
        driver_.check(started, "start");
        driver_.check(counted, "count its devices");
        std::vector<int> devices(count);
        std::vector<std::string> names;
        for (int i = 0; i < count; i++) {
            std::array<char, 256> name{};
            driver_.check(api_.device(&devices[i], i), "find a device");
            driver_.check(api_.device_name(name.data(), name.size() - 1, devices[i]), "name a device");
            names.emplace_back(name.data());
        }
        traits_.number = choose_device(names, 0);
        device_ = devices[traits_.number];
        name_ = names[traits_.number];
    }

    // The driver could not run their code.
    void drop_newer_toolkits() {
        if (family_.version_divisor == 0) return;
        const int newest = version_ / family_.version_divisor;
        for (Library::Search* search : {&driver_.family.compiler, &driver_.family.blas}) {
            std::erase_if(search->files, [&](const std::string& file) {
                return std::stoi(file.substr(file.rfind('.') + 1)) > newest;
            });
            if (search->files.empty()) {
                throw Error(family_.driver.title + " is for " + family_.title + " " + std::to_string(newest) +
                            ", which is too old; update it");
            }
        }
    }

    int attribute(int which) const {
        int value = 0;
        driver_.check(api_.attribute(&value, which, device_), "describe the device");
        return value;
    }

    static RowsCopy::Side on_host(const void* memory, const Rows& rows) {
        return {.memory = host_memory, .host = memory, .pitch = rows.width};
    }

    static RowsCopy::Side on_device(Address address, const Rows& rows) {
        return {.memory = device_memory, .device = pointer_to(address), .pitch = rows.pitch};
    }

    int copy_rows(const RowsCopy::Side& from, const RowsCopy::Side& to, const Rows& rows) const {
        const RowsCopy copy{from, to, rows.width, rows.count};
        return driver_.call(api_.copy_rows, &copy, driver_.stream);
    }

    Driver driver_;
    const Api& api_ = driver_.api;
    const Family& family_ = driver_.family;
    int device_ = 0;
    int version_ = 0;
    int capability_ = 0;
    std::string name_;
    std::string architecture_;
    std::optional<Compiler> compiler_;
    std::optional<Blas> blas_;
};

}  // namespace
}  // namespace thalweg::device::cuda

namespace thalweg::device {

std::unique_ptr<Backend> open_cuda() {
    return std::make_unique<cuda::Cuda>(cuda::cuda_family());
}

std::unique_ptr<Backend> open_rocm() {
    return std::make_unique<cuda::Cuda>(cuda::rocm_family());
}

}  // namespace thalweg::device
