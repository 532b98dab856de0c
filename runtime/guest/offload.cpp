// The way from a C program to libthalweg-device.so.
#include <dlfcn.h>

#include <atomic>
#include <cstdlib>
#include <cstring>

#include "runtime/device/entry.h"
#include "runtime/guest/guest.h"
#include "runtime/guest/messages.h"
#include "runtime/guest/processor.h"
#include "runtime/guest/stack.h"

namespace thalweg::runtime {
namespace {

using Run = decltype(&thalweg_device_run);

constexpr const char* library_name = "libthalweg-device.so";
// Drivers compile on the caller's stack.
constexpr long long driver_stack_bytes = 1 << 20;

constinit std::atomic<Run> found = nullptr;

Run find_run(const thalweg_launcher& launcher) {
    if (found.load() != nullptr) return found;
    // A driver's threads may outlive the library that started them.
    constexpr int mode = RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE;
    void* library = launcher.open(launcher.library_path, mode);
    if (library == nullptr) library = launcher.open(library_name, mode);
    if (library != nullptr) found = reinterpret_cast<Run>(launcher.find(library, "thalweg_device_run"));
    return found;
}

void say_once(const thalweg_launcher& launcher, const char* reason, const char* detail = "") {
    static constinit std::atomic<bool> has_said = false;
    if (has_said.exchange(true)) return;
    say({"thalweg: loops run on the host instead of ", launcher.module->vendor, ": ", reason, detail, "\n"});
}

// Once it is loaded, the device's runtime prints its own.
void print_zero_counts() {
    if (found.load() == nullptr) say({"thalweg: 0 launches, 0 uploads of 0 bytes, 0 downloads of 0 bytes\n"});
}

}  // namespace
}  // namespace thalweg::runtime

void thalweg_guest_note_offloaded_region() noexcept {
    static constinit std::atomic<bool> is_noted = false;
    if (is_noted.load(std::memory_order_relaxed) || is_noted.exchange(true)) return;
    const char* const setting = std::getenv("THALWEG_COUNTS");
    if (setting != nullptr && std::strcmp(setting, "1") == 0)
        std::atexit(thalweg::runtime::print_zero_counts);
}

int thalweg_guest_offload(thalweg_launcher* launcher, const thalweg_runtime* host, thalweg_cell* cells,
                          thalweg_error* error) noexcept {
    using namespace thalweg::runtime;
    const std::atomic_ref<int> has_failed(launcher->has_failed);
    const uint64_t mode = float_mode();
    // Devices keep denormals, and drivers call malloc.
    if (has_failed != 0 || (flushes_denormals(mode) && launcher->module->fastmath == 0) ||
        stack_left() < driver_stack_bytes || is_in_signal_handler())
        return THALWEG_DECLINED;
    const Run run = find_run(*launcher);
    const int status =
        run != nullptr ? run(launcher->module, launcher->entry, host, cells, error) : THALWEG_UNAVAILABLE;
    set_float_state(mode, float_flags());
    if (status == THALWEG_STAYS) return THALWEG_DECLINED;
    if (status != THALWEG_UNAVAILABLE) return status;
    if (run == nullptr) {
        say_once(*launcher, launcher->library_path,
                 " cannot be loaded, and the library is not in LD_LIBRARY_PATH");
    } else {
        say_once(*launcher, error->message);
    }
    // A smaller call may still find room.
    has_failed = run == nullptr || std::strcmp(error->kind, "MemoryError") != 0 ? 1 : 0;
    return THALWEG_DECLINED;
}
