#include "runtime/device/pool.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace thalweg::device {
namespace {

// Eight sizes to each doubling, so that arrays that grow slowly find their old blocks.
size_t rounded(size_t bytes) {
    const size_t step = std::max(std::bit_floor(bytes) / 8, size_t{512});
    return (bytes + step - 1) / step * step;
}

}  // namespace

Memory Pool::take(size_t bytes) {
    {
        const std::scoped_lock lock(mutex_);
        const auto fit = idle_.lower_bound(bytes);
        if (fit != idle_.end() && fit->first <= rounded(bytes + (bytes / 4))) {
            const Memory block{fit->second, fit->first};
            idle_bytes_ -= block.bytes;
            idle_.erase(fit);
            return block;
        }
    }
    const size_t ample = idle_limit_ > 0 ? rounded(bytes) : bytes;
    if (void* handle = allocate_(ample)) return {handle, ample};
    empty();
    return {allocate_(bytes), bytes};
}

void Pool::give(const Memory& block) {
    if (block.bytes > idle_limit_) return release_(block.handle);
    std::unique_lock lock(mutex_);
    // Starting afresh lets the pool follow a program whose sizes have changed.
    if (idle_bytes_ + block.bytes > idle_limit_) {
        lock.unlock();
        empty();
        lock.lock();
    }
    idle_.emplace(block.bytes, block.handle);
    idle_bytes_ += block.bytes;
}

void Pool::empty() {
    std::unique_lock lock(mutex_);
    const auto blocks = std::exchange(idle_, {});
    idle_bytes_ = 0;
    lock.unlock();
    for (const auto& [bytes, handle] : blocks) release_(handle);
}

}  // namespace thalweg::device
