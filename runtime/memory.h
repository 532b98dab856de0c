// Reference-counted memory for arrays. Freed blocks are kept for reuse, so that a repeated call
// takes no page faults. Safe from any thread.
#pragma once

#include <cstddef>

namespace thalweg::runtime {

// Aligned to 64 bytes, with one reference; null if there is no room. Zero bytes is a valid size.
void* allocate(size_t bytes) noexcept;
// Both ignore null.
void retain(void* memory) noexcept;
void release(void* memory) noexcept;
// The size that was asked for.
size_t size_of(const void* memory) noexcept;

}  // namespace thalweg::runtime
