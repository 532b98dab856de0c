// The function that makes a region's remaining tests, and runs its kernel.
#pragma once

#include "driver/driver.h"
#include "frontends/llvm/lift.h"

namespace thalweg::c {

struct Replacement {
    Region region;
    Outline outline;
    Lifting lifting;
    // At least one of these is there. The device's is tried first.
    std::optional<Translation> device_code;
    std::optional<Translation> code;
    int64_t least_work = 0;
    std::string why_not_offloaded;  // if a device was asked for
};

constexpr uint64_t output_bytes = 8;

// It takes the scalars, the roots, the addresses that were read ahead, those of the cells, and room for the
// outputs. It returns whether the kernel ran.
llvm::Function* write_entry(const Replacement& replacement, llvm::Function& host,
                            llvm::ArrayRef<llvm::Value*> arguments, const Machine& machine);

}  // namespace thalweg::c
