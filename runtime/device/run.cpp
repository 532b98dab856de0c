// The table that an offloaded entry gets, which turns its calls into those of the thread's session, and the
// ways to run an entry.
#include <atomic>
#include <cinttypes>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <tuple>
#include <utility>

#include "runtime/device/entry.h"
#include "runtime/device/session.h"
#include "runtime/store/cache.h"

namespace thalweg::device {
namespace {

// In a threaded loop of the host's there is no session: its iterations cannot use the device.
struct Context {
    const thalweg_runtime* host = nullptr;
    Session* session = nullptr;
    bool always_pays = false;
};

constinit thread_local Context context;

class Entered {
public:
    explicit Entered(const Context& inner) : outer_(std::exchange(context, inner)) {}
    Entered(const Entered&) = delete;
    Entered& operator=(const Entered&) = delete;
    ~Entered() { context = outer_; }

private:
    Context outer_;
};

// The message is good until the thread's next failure.
template <class Action>
int attempt(thalweg_error* error, const Action& action) noexcept {
    thread_local std::string message;
    try {
        action();
        return THALWEG_DONE;
    } catch (const Error& failure) {
        message = failure.what();
        *error = {failure.is_out_of_memory ? "MemoryError" : "DeviceError", message.c_str(), ""};
    } catch (const std::bad_alloc&) {
        *error = {"MemoryError", "out of memory", ""};
    }
    return THALWEG_FAILED;
}

void* allocate_array(long long element_size, long long rank, const long long* shape) noexcept {
    void* const memory = context.host->allocate(element_size, rank, shape);
    if (memory == nullptr || context.session == nullptr) return memory;
    size_t bytes = element_size;
    for (long long axis = 0; axis < rank; axis++) bytes *= shape[axis];
    thalweg_error unused;
    if (attempt(&unused, [&] { context.session->note_allocation({static_cast<char*>(memory), bytes}); }) ==
        THALWEG_DONE)
        return memory;
    context.host->release(memory);
    return nullptr;
}

void retain(void* owner) noexcept {
    if (context.session != nullptr) context.session->note_references(owner, 1);
    context.host->retain(owner);
}

void release(void* owner) noexcept {
    if (context.session != nullptr) context.session->note_references(owner, -1);
    context.host->release(owner);
}

int parallel(thalweg_task task, const void* argument, long long count, thalweg_error* error) noexcept {
    const auto iteration = [&, host = context.host](long long number, thalweg_error* own_error) {
        const Entered entered({host});
        return task(argument, number, own_error);
    };
    const thalweg_task outer = [](const void* inner, long long number, thalweg_error* own_error) {
        return (*static_cast<decltype(&iteration)>(inner))(number, own_error);
    };
    return context.host->parallel(outer, &iteration, count, error);
}

// Round figures for a device on a PCIe bus, in seconds.
int pays(double operations, double launches, double bytes) noexcept {
    constexpr double call = 30e-6;
    constexpr double launch = 5e-6;
    constexpr double byte = 1 / 10e9;  // there, and some of them back
    constexpr double device_operation = 1 / 1e12;
    constexpr double core_operation = 1 / 2e9;
    if (context.always_pays) return 1;
    const double on_device = call + (launches * launch) + (bytes * byte) + (operations * device_operation);
    return on_device < operations * core_operation / context.host->thread_count() ? 1 : 0;
}

void attach(const thalweg_array* array, long long element_size) noexcept {
    context.session->attach(*array, element_size);
}

int to_device(const thalweg_array* array, long long element_size, int access, thalweg_error* error) noexcept {
    return attempt(error, [&] { context.session->to_device(*array, element_size, access); });
}

int to_host(const thalweg_array* array, long long element_size, int access, thalweg_error* error) noexcept {
    return attempt(error, [&] { context.session->to_host(*array, element_size, access); });
}

int element_to_host(const thalweg_array* array, long long element_size, int access, long long offset,
                    thalweg_error* error) noexcept {
    return attempt(error, [&] { context.session->element_to_host(*array, element_size, access, offset); });
}

int launch(int kernel, long long blocks, const thalweg_argument* arguments, int count,
           thalweg_error* error) noexcept {
    return attempt(error, [&] { context.session->launch(kernel, blocks, std::span(arguments, count)); });
}

int matmul(char kind, const thalweg_array* operands, int* done, thalweg_error* error) noexcept {
    *done = 0;
    return attempt(error, [&] { *done = context.session->multiply(kind, operands) ? 1 : 0; });
}

thalweg_offload table_over(const thalweg_runtime& host) {
    thalweg_offload table{host, pays, attach, to_device, to_host, launch, matmul, element_to_host};
    table.host.allocate = allocate_array;
    table.host.retain = retain;
    table.host.release = release;
    table.host.parallel = parallel;
    return table;
}

bool is_offload_forced() {
    const std::string setting = store::environment("THALWEG_OFFLOAD");
    if (!setting.empty() && setting != "always")
        throw Error("THALWEG_OFFLOAD is \"" + setting + "\"; set it to \"always\" or leave it unset");
    return !setting.empty();
}

void print_counts() {
    const Counts all = counts();
    std::fprintf(stderr,
                 "thalweg: %" PRId64 " launches, %" PRId64 " uploads of %" PRId64 " bytes, %" PRId64
                 " downloads of %" PRId64 " bytes\n",
                 all.launches, all.uploads, all.uploaded_bytes, all.downloads, all.downloaded_bytes);
}

void print_counts_at_exit() {
    static constinit std::atomic<bool> is_decided = false;
    if (!is_decided.exchange(true) && store::environment("THALWEG_COUNTS") == "1") std::atexit(print_counts);
}

// Modules are known by their contents, since a library that is unloaded may leave its address to another.
const Code& code_of(const thalweg_module& module) {
    using Key = std::tuple<std::string, int, std::string>;
    static auto* const modules = new std::map<Key, std::shared_ptr<const Code>, std::less<>>;
    static constinit std::mutex mutex;
    // This fails after a fork, when the lock may be held for ever.
    require_device(module.vendor);
    const std::scoped_lock lock(mutex);
    const std::tuple<std::string_view, int, std::string_view> key(module.vendor, module.fastmath,
                                                                  module.source);
    auto entry = modules->find(key);
    if (entry == modules->end())
        entry = modules->emplace(Key(key), load(module, store::cache_folder_from_environment())).first;
    return *entry->second;
}

}  // namespace

int run(Call& call, thalweg_entry entry, thalweg_cell* cells, thalweg_error& error) {
    bool always_pays = false;
    const int readiness = attempt(&error, [&] {
        call.code.device().backend();
        always_pays = is_offload_forced() || !call.arguments.empty();
    });
    if (readiness != THALWEG_DONE) return call.can_start_again ? int{THALWEG_UNAVAILABLE} : readiness;

    Session session(call);
    const thalweg_offload table = table_over(call.host);
    const Entered entered({&call.host, &session, always_pays});
    const int status = entry(&table.host, cells, &error);
    const auto starts_again = [&] {
        const std::string_view kind = error.kind;
        return call.can_start_again && !session.has_changed_parameters() &&
               (kind == "MemoryError" || kind == "DeviceError");
    };
    if (status == THALWEG_FAILED && starts_again()) return THALWEG_UNAVAILABLE;
    // If the parameters cannot come back, that is the graver failure.
    if (attempt(&error, [&] { session.finish(); }) == THALWEG_DONE) return status;
    session.release_allocations();
    return starts_again() ? int{THALWEG_UNAVAILABLE} : THALWEG_FAILED;
}

}  // namespace thalweg::device

int thalweg_device_run(const thalweg_module* module, thalweg_entry entry, const thalweg_runtime* host,
                       thalweg_cell* cells, thalweg_error* error) {
    using namespace thalweg::device;
    const Code* code = nullptr;
    const int readiness = attempt(error, [&] {
        print_counts_at_exit();
        is_offload_forced();
        code = &code_of(*module);
    });
    if (readiness != THALWEG_DONE) return THALWEG_UNAVAILABLE;
    Call call{.code = *code, .host = *host, .can_start_again = true};
    return run(call, entry, cells, *error);
}
