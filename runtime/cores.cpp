#include "runtime/cores.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstdlib>
#include <cstring>

namespace thalweg::runtime {
namespace {

// The start of a file, or "". The C library's own calls would let the thread be cancelled.
template <size_t Size>
std::array<char, Size> start_of(const char* path) {
    std::array<char, Size> text{};
    const long file = syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
    if (file < 0) return text;
    syscall(SYS_read, file, text.data(), Size - 1);
    syscall(SYS_close, file);
    return text;
}

// Moves past the digits, and gives 0 if there are none.
long read_number(const char*& text) {
    long value = 0;
    while (*text == ' ') text++;
    for (; *text >= '0' && *text <= '9'; text++)
        value = std::min((10 * value) + (*text - '0'), long{INT_MAX});
    return value;
}

long cores_for(const char* quota, const char* period) {
    const long time = read_number(quota);
    const long whole = read_number(period != nullptr ? period : quota);
    return time > 0 && whole > 0 ? (time + whole - 1) / whole : INT_MAX;
}

// Under version 2 of control groups, the least that the process's group and those above it allow.
long unified_quota() {
    constexpr std::array root = std::to_array("/sys/fs/cgroup");
    constexpr std::array file = std::to_array("/cpu.max");
    const auto groups = start_of<512>("/proc/self/cgroup");
    const char* const line = std::strstr(groups.data(), "0::/");
    if (line == nullptr) return INT_MAX;
    const char* const group = line + 3;
    std::array<char, root.size() + groups.size() + file.size()> path{};
    char* const below_root = std::copy_n(root.data(), root.size() - 1, path.data());
    char* end = std::copy_n(group, std::strcspn(group, "\n"), below_root);
    if (end[-1] == '/') end--;
    for (long cores = INT_MAX;;) {
        std::ranges::copy(file, end);
        cores = std::min(cores, cores_for(start_of<64>(path.data()).data(), nullptr));
        if (end == below_root) return cores;
        while (*--end != '/') {
        }
    }
}

// Under version 1, as a container sees its own group.
long legacy_quota() {
    return cores_for(start_of<64>("/sys/fs/cgroup/cpu/cpu.cfs_quota_us").data(),
                     start_of<64>("/sys/fs/cgroup/cpu/cpu.cfs_period_us").data());
}

}  // namespace

int cores_in_quota() {
    return static_cast<int>(std::min(unified_quota(), legacy_quota()));
}

int usable_cores() {
    cpu_set_t allowed;
    const long cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed)
                                                                           : sysconf(_SC_NPROCESSORS_ONLN);
    // Reading the quota takes as long as starting two threads, and one too many does little harm.
    return static_cast<int>(cores <= 2 ? std::max(cores, 1L) : std::min<long>(cores, cores_in_quota()));
}

int requested_threads() {
    const char* text = std::getenv("OMP_NUM_THREADS");
    return text != nullptr ? static_cast<int>(read_number(text)) : 0;
}

}  // namespace thalweg::runtime
