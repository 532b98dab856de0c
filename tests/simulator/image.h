// What stands for a cubin: a line with a size, and then a shared object of that size.
#pragma once

#include <string>

namespace simulator {

// Compiles CUDA with the host's compiler. Empty if that fails.
std::string make_image(const std::string& source, std::string& log);
// A handle of the loader's, or null.
void* load_image(const char* image);

}  // namespace simulator
