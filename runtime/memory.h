// Reference-counted memory for arrays. Freed blocks are kept for reuse, so that a repeated call
// takes no page faults. Safe from any thread.
#pragma once

#include <cstddef>

namespace thalweg::runtime {

// Aligned to 64 bytes, with one reference; null if there is no room. Zero bytes is a valid size.
void* allocate(size_t bytes) noexcept;
// See thalweg_runtime::allocate.
inline void* allocate_array(long long element_size, long long rank, const long long* shape) noexcept {
    long long bytes = element_size;
    bool fits = true;
    for (long long axis = 0; axis < rank; axis++) {
        if (shape[axis] == 0) return allocate(0);
        fits = fits && shape[axis] > 0 && !__builtin_mul_overflow(bytes, shape[axis], &bytes);
    }
    return fits ? allocate(bytes) : nullptr;
}
// Both ignore null.
void retain(void* memory) noexcept;
void release(void* memory) noexcept;
// The size that was asked for.
size_t size_of(const void* memory) noexcept;

// Blocks that still have a reference. Exact while no other thread allocates or releases.
size_t live_blocks() noexcept;
// Freed memory that is kept for reuse, by the process and by the calling thread.
size_t cached_bytes() noexcept;
// Gives that memory back to the system.
void trim() noexcept;

}  // namespace thalweg::runtime
