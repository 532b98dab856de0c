// The buffers of one call, and what offload.h lets its host code do with them. Failures are thrown.
#pragma once

#include <chrono>
#include <map>

#include "runtime/device/buffer.h"
#include "runtime/device/code.h"

namespace thalweg::device {

class Session {
public:
    explicit Session(Call& call) : call_(call), device_(call.code.device()) {}

    // These follow the host's own functions, which the caller calls.
    void note_allocation(const Span& span);
    void note_references(void* owner, int change);

    void attach(const thalweg_array& array, size_t element_size);
    void to_device(const thalweg_array& array, size_t element_size, int access);
    void to_host(const thalweg_array& array, size_t element_size, int access);
    void element_to_host(const thalweg_array& array, size_t element_size, int access, long long offset);
    void launch(int kernel, long long blocks, std::span<const thalweg_argument> arguments);
    bool multiply(char kind, const thalweg_array* operands);

    // Puts the parameters where the caller has them, and then the allocations that are left.
    void finish();
    // Gives up the program's references to those.
    void release_allocations();
    // Whether the host's memory of any may differ from what it was at the start.
    bool has_changed_parameters() const { return has_changed_parameters_; }

private:
    Buffer* find(const void* address);
    Address locate(const void* address);
    void note_work(const void* address);
    void limit_queue();

    Call& call_;
    Device& device_;
    std::map<const char*, Buffer> buffers_;  // by their start
    std::vector<Argument> arguments_;
    // The launches since the device was last waited for, when they began, and how many there may be.
    long long queued_ = 0;
    std::chrono::steady_clock::time_point queued_from_;
    long long longest_queue_ = 64;
    bool has_queued_work_ = false;
    bool has_changed_parameters_ = false;
};

}  // namespace thalweg::device
