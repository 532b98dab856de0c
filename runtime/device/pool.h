// Blocks of memory that are kept for reuse, because drivers are slow to allocate and wait to free.
#pragma once

#include <functional>
#include <map>
#include <mutex>

#include "runtime/device/device.h"

namespace thalweg::device {

class Pool {
public:
    // `allocate` gives null if there is no room. With a limit of 0, blocks have just the size asked for.
    Pool(std::function<void*(size_t)> allocate, std::function<void(void*)> release, size_t idle_limit)
        : allocate_(std::move(allocate)), release_(std::move(release)), idle_limit_(idle_limit) {}

    // At least this many bytes. The handle is null if there is no room even once the pool is empty.
    Memory take(size_t bytes);
    void give(const Memory& block);
    void empty();

private:
    std::function<void*(size_t)> allocate_;
    std::function<void(void*)> release_;
    size_t idle_limit_;

    std::mutex mutex_;
    std::multimap<size_t, void*> idle_;
    size_t idle_bytes_ = 0;
};

}  // namespace thalweg::device
