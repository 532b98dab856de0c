// Running the targets `cuda` and `rocm` on tests/simulator.
#pragma once

#include <string>

namespace thalweg::harness {

// The value of THALWEG_DRIVER_PATH that selects it. As ROCm, it runs only sources that are CUDA too.
std::string simulator_folder(const std::string& vendor);

// Opens the vendor's real device, or else the simulator, for the rest of the process. Says whether it is the
// simulator.
bool open_device_or_simulator(const std::string& vendor);

}  // namespace thalweg::harness
