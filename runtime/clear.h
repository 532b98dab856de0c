// Fills memory with zeros, without touching pages that the system has yet to supply.
#pragma once

namespace thalweg::runtime {

// See thalweg_runtime::clear.
void clear(void* memory, long long bytes, int threaded) noexcept;

}  // namespace thalweg::runtime
