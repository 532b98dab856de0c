// NVRTC and hipRTC.
#pragma once

#include "runtime/device/cuda_family.h"
#include "runtime/device/device.h"

namespace thalweg::device::cuda {

class Compiler {
public:
    explicit Compiler(const Family& family) : family_(family), api_(family, family.compiler) {}

    // Its name and version.
    std::string describe() const;
    // What to compile for, given a compute capability such as 90: the device itself, or else PTX that its
    // driver can finish. Empty if the compiler asks the current device.
    std::string architecture_for(int capability) const;
    // All that a binary depends on besides its source.
    std::string identity(const std::string& architecture, bool fastmath) const;
    Compiled compile(const char* source, const std::string& architecture, bool fastmath, bool reports) const;

private:
    THALWEG_DEFINE_API(THALWEG_COMPILER_FUNCTIONS);

    std::pair<int, int> version() const;
    std::vector<std::string> options(const std::string& architecture, bool fastmath, bool reports) const;
    void check(int status, const std::string& log = {}) const;

    const Family& family_;
    Api api_;
};

}  // namespace thalweg::device::cuda
