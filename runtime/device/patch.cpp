// A copy costs microseconds however short it is. So after the first few, short runs go over together, and a
// kernel puts them in their places.
#include "runtime/device/patch.h"

#include <array>
#include <map>

#include "runtime/device/code.h"

namespace thalweg::device {
namespace {

constexpr size_t most_short_copies = 1024;
constexpr size_t short_bytes = 1024;
constexpr size_t most_held_runs = size_t{1} << 20;
constexpr thalweg_kernel kernel{"patch", 64};

constexpr const char* cuda_head = R"(typedef long long i64;
extern "C" __global__ void patch(i64 first, char* to, const i64* runs, const char* bytes, i64 count) {
    const i64 run = (first + blockIdx.x) * 64 + threadIdx.x;
)";

constexpr const char* opencl_head = R"(typedef long i64;
__kernel void patch(i64 first, __global char* to, i64 to_offset, __global const i64* runs, i64 runs_offset,
                    __global const char* bytes, i64 bytes_offset, i64 count) {
    const i64 run = (first + get_group_id(0)) * 64 + get_local_id(0);
    to += to_offset, runs += runs_offset / 8, bytes += bytes_offset;
)";

constexpr const char* body = R"(    if (run >= count) return;
    const i64 start = runs[2 * run + 1], end = runs[2 * run + 3];
    for (i64 i = start; i < end; i++) to[runs[2 * run] + i - start] = bytes[i];
}
)";

const Code& code_for(const Device& device) {
    static auto* const codes = new std::map<const Device*, Code>;
    static constinit std::mutex mutex;
    const std::string vendor(device.vendor());
    const std::string source = std::string(vendor == "opencl" ? opencl_head : cuda_head) + body;
    const thalweg_module module{vendor.c_str(), source.c_str(), 0, 1, &kernel};
    const std::scoped_lock lock(mutex);
    return codes->try_emplace(&device, module, "").first->second;
}

}  // namespace

void Patch::add(size_t offset, const char* bytes, size_t length) {
    if (length > short_bytes || copies_++ < most_short_copies) {
        device_.backend().upload({place_.handle, place_.offset + offset}, bytes, {length});
        return;
    }
    runs_.push_back({static_cast<int64_t>(offset), std::ssize(bytes_)});
    bytes_.insert(bytes_.end(), bytes, bytes + length);
    if (runs_.size() == most_held_runs) send();
}

void Patch::send() {
    if (runs_.empty()) return;
    const int64_t count = std::ssize(runs_);
    runs_.push_back({0, std::ssize(bytes_)});
    const size_t table_bytes = runs_.size() * sizeof(Run);
    const std::shared_ptr<const Memory> memory = device_.allocate(table_bytes + bytes_.size());
    const Address table{memory->handle, 0};
    const Address contents{memory->handle, table_bytes};
    Backend& backend = device_.backend();
    backend.upload(table, runs_.data(), {table_bytes});
    backend.upload(contents, bytes_.data(), {bytes_.size()});
    backend.synchronise();
    std::array<Argument, 5> arguments{
        {{}, {.array = place_}, {.array = table}, {.array = contents}, {&count, sizeof count}}};
    code_for(device_).launch(0, (count + kernel.threads - 1) / kernel.threads, arguments);
    runs_.clear();
    bytes_.clear();
}

}  // namespace thalweg::device
