#include "runtime/device/vendors.h"

#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <system_error>
#include <thread>

#include "runtime/store/files.h"

namespace thalweg::device {
namespace {

struct Vendor {
    std::string_view name;
    std::unique_ptr<Backend> (*open)();
    std::mutex mutex;
    std::atomic<int> opener = 0;  // the process that is opening the device, or has
    std::atomic<Device*> device = nullptr;
};

constinit std::array<Vendor, 3> all_vendors{
    {{"cuda", open_cuda}, {"rocm", open_rocm}, {"opencl", open_opencl}}};

// Differs from that of every ancestor, and costs no system call.
constinit std::atomic<int> this_process = 1;
[[maybe_unused]] const int fork_handler = pthread_atfork(nullptr, nullptr, [] { this_process++; });

constinit Counts totals;

Error fork_error(std::string_view vendor) {
    return Error("the " + std::string(vendor) +
                 " device cannot be used after a fork, because the parent has used it; start the process "
                 "afresh, as multiprocessing's \"spawn\" does");
}

// A driver's threads must not be at work while its library is torn down.
void finish_work() {
    for (const Vendor& vendor : all_vendors) {
        const Device* const device = vendor.device;
        try {
            if (device != nullptr) device->backend().synchronise();
        } catch (const Error&) {  // NOLINT(bugprone-empty-catch): nobody is left to tell
        }
    }
}

// The exiting thread's own variables are destroyed by now, and a driver may need its.
void finish_work_at_exit() {
    try {
        std::thread(finish_work).join();
    } catch (const std::system_error&) {
        finish_work();
    }
}

Device& open_device(Vendor& vendor) {
    if (const int opener = vendor.opener; opener != 0 && opener != this_process)
        throw fork_error(vendor.name);
    const std::scoped_lock lock(vendor.mutex);
    if (vendor.device != nullptr) return *vendor.device;
    vendor.opener = this_process.load();
    try {
        vendor.device = new Device(vendor.name, vendor.open());
    } catch (...) {
        vendor.opener = 0;
        throw;
    }
    std::atexit(finish_work_at_exit);
    return *vendor.device;
}

size_t staging_limit() {
    return std::min(size_t{8} << 30, static_cast<size_t>(sysconf(_SC_PHYS_PAGES)) / 8 * getpagesize());
}

void check_range(const Memory& memory, size_t offset, size_t bytes) {
    if (offset > memory.bytes || bytes > memory.bytes - offset)
        throw Error("a copy reaches past the end of the device's array");
}

}  // namespace

Device::Device(std::string_view vendor, std::unique_ptr<Backend> backend)
    : vendor_(vendor),
      backend_(std::move(backend)),
      process_(this_process),
      memory_(
          [this](size_t bytes) {
              void* const handle = backend_->allocate(bytes);
              if (handle != nullptr) tally(&Counts::allocations);
              return handle;
          },
          [this](void* handle) { backend_->release(handle); },
          backend_->traits().checks_bounds ? 0 : backend_->traits().memory_bytes / 4),
      pinned_([this](size_t bytes) { return backend_->allocate_pinned(bytes); },
              [this](void* memory) { backend_->release_pinned(memory); }, staging_limit()),
      pageable_([](size_t bytes) { return std::malloc(bytes); }, [](void* memory) { std::free(memory); },
                staging_limit()) {}

bool Device::is_inherited() const {
    return process_ != this_process;
}

Backend& Device::backend() const {
    if (is_inherited()) throw fork_error(vendor_);
    return *backend_;
}

std::shared_ptr<const Memory> Device::allocate(size_t bytes) {
    const size_t capacity = backend().traits().memory_bytes;
    // Atomics on small elements work on the word around them.
    const Memory block = bytes > capacity ? Memory() : memory_.take(std::max((bytes + 3) / 4 * 4, size_t{4}));
    if (block.handle == nullptr) {
        throw Error("the " + std::string(vendor_) + " device has no room for " + std::to_string(bytes) +
                        " more bytes; it has " + std::to_string(capacity >> 20) + " MiB in all",
                    true);
    }
    tally(&Counts::live_bytes, block.bytes);
    return {new Memory{block.handle, bytes}, [this, block](const Memory* memory) {
                delete memory;
                tally(&Counts::live_bytes, -static_cast<int64_t>(block.bytes));
                if (!is_inherited()) memory_.give(block);
            }};
}

std::shared_ptr<char> Device::staging(size_t bytes) {
    for (Pool* pool : {&pinned_, &pageable_}) {
        const Memory block = pool->take(bytes);
        if (block.handle != nullptr)
            return {static_cast<char*>(block.handle), [pool, block](char* /*memory*/) { pool->give(block); }};
    }
    throw Error("the host has no room to stage a copy of " + std::to_string(bytes) + " bytes", true);
}

void Device::trim() {
    if (is_inherited()) return;
    for (Pool* pool : {&memory_, &pinned_, &pageable_}) pool->empty();
}

Device& device_of(std::string_view name) {
    const auto vendor = std::ranges::find(all_vendors, name, &Vendor::name);
    if (vendor == all_vendors.end()) throw Error("there is no vendor of devices called " + std::string(name));
    Device* const device = vendor->device;
    return device != nullptr ? *device : open_device(*vendor);
}

size_t choose_device(const std::vector<std::string>& names, size_t usual) {
    const std::string wish = store::environment("THALWEG_DEVICE");
    if (wish.empty()) return usual;
    std::string choices;
    for (size_t i = 0; i < names.size(); i++) {
        if (wish == std::to_string(i)) return i;
        choices += (i > 0 ? ", " : "") + std::to_string(i) + " (" + names[i] + ")";
    }
    const bool is_number = wish.find_first_not_of("0123456789") == std::string::npos;
    for (size_t i = 0; i < names.size() && !is_number; i++) {
        if (names[i].find(wish) != std::string::npos) return i;
    }
    throw Error("THALWEG_DEVICE=" + wish + " names none of the devices: " + choices);
}

void tally(int64_t Counts::* total, int64_t amount) {
    std::atomic_ref(totals.*total).fetch_add(amount, std::memory_order_relaxed);
}

Counts counts() {
    Counts now;
    for (const auto total :
         {&Counts::launches, &Counts::uploads, &Counts::downloads, &Counts::uploaded_bytes,
          &Counts::downloaded_bytes, &Counts::allocations, &Counts::live_bytes, &Counts::compilations})
        now.*total = std::atomic_ref(totals.*total).load(std::memory_order_relaxed);
    return now;
}

std::vector<std::string> vendors() {
    std::vector<std::string> names;
    for (const Vendor& vendor : all_vendors) names.emplace_back(vendor.name);
    return names;
}

std::string describe(std::string_view vendor) {
    try {
        return "on: " + device_of(vendor).backend().describe();
    } catch (const Error& error) {
        return std::string("off: ") + error.what();
    }
}

void require_device(std::string_view vendor) {
    device_of(vendor).backend();
}

std::shared_ptr<const Memory> allocate(std::string_view vendor, size_t bytes) {
    return device_of(vendor).allocate(bytes);
}

void trim() {
    for (const Vendor& vendor : all_vendors) {
        if (Device* const device = vendor.device) device->trim();
    }
}

void upload(std::string_view vendor, const Memory& to, size_t offset, const void* from, size_t bytes) {
    Device& device = device_of(vendor);
    device.backend();
    check_range(to, offset, bytes);
    if (bytes > 0) upload_bytes(device, {to.handle, offset}, from, bytes);
}

void upload_bytes(Device& device, Address to, const void* from, size_t bytes) {
    Backend& backend = device.backend();
    backend.upload(to, from, {bytes});
    backend.synchronise();
    tally(&Counts::uploads);
    tally(&Counts::uploaded_bytes, bytes);
}

void download(std::string_view vendor, void* to, const Memory& from, size_t offset, size_t bytes) {
    Device& device = device_of(vendor);
    device.backend();
    check_range(from, offset, bytes);
    if (bytes > 0) download_bytes(device, to, {from.handle, offset}, bytes);
}

void download_bytes(Device& device, void* to, Address from, size_t bytes) {
    Backend& backend = device.backend();
    backend.download(to, from, {bytes});
    backend.synchronise();
    tally(&Counts::downloads);
    tally(&Counts::downloaded_bytes, bytes);
}

void* stream(std::string_view vendor) {
    return device_of(vendor).backend().traits().stream;
}

int device_number(std::string_view vendor) {
    return device_of(vendor).backend().traits().number;
}

void synchronise(std::string_view vendor) {
    device_of(vendor).backend().synchronise();
}

void synchronise_device(std::string_view vendor) {
    device_of(vendor).backend().synchronise_device();
}

void make_wait(std::string_view vendor, void* other_stream) {
    device_of(vendor).backend().make_wait(other_stream);
}

}  // namespace thalweg::device
