// A module on its device.
#pragma once

#include "runtime/device/vendors.h"

namespace thalweg::device {

// Keeps no reference to the module.
class Code {
public:
    Code(const thalweg_module& module, const std::string& cache_folder);
    Code(const Code&) = delete;
    Code& operator=(const Code&) = delete;
    ~Code();

    Device& device() const { return device_; }
    // In as many launches as it takes. The first of `arguments` is set here.
    void launch(int kernel, long long blocks, std::span<Argument> arguments) const;

private:
    Device& device_;
    std::vector<int> threads_;
    std::unique_ptr<Kernels> kernels_;
};

}  // namespace thalweg::device
