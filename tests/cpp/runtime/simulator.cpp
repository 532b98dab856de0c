#include "runtime/simulator.h"

#include "runtime/device/device.h"
#include "targets/variable.h"

namespace thalweg::harness {

std::string simulator_folder(const std::string& vendor) {
    return THALWEG_SIMULATOR_DIR "/" + vendor;
}

bool open_device_or_simulator(const std::string& vendor) {
    if (vendor != "opencl" && device::describe(vendor).starts_with("off")) {
        const Variable path("THALWEG_DRIVER_PATH", simulator_folder(vendor));
        device::describe(vendor);  // which loads BLAS too
    }
    device::require_device(vendor);
    return device::describe(vendor).starts_with("on: Simulator");
}

}  // namespace thalweg::harness
