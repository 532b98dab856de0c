// What the simulator and the kernels that it has compiled know of each other. It includes nothing, so that
// they compile quickly.
#pragma once

namespace simulator {

constexpr unsigned warp_size = 32;
constexpr unsigned most_threads = 1024;

struct Index {
    unsigned x = 0;
    unsigned y = 0;
    unsigned z = 0;
};

// What one thread shows to the rest of its warp.
struct alignas(16) Offer {
    unsigned char bytes[64];
};

struct Processor {
    Index thread, block, block_size, grid_size;
    void (*synchronise_block)();
    // Waits for the whole warp, and gives its offers by lane. They are good until the thread's next exchange.
    const Offer* (*exchange)(const void* value, unsigned size);
    // A copy lands only when its thread waits for its group.
    void (*copy_async)(void* to, const void* from, unsigned size, unsigned from_size);
    void (*commit_copies)();
    void (*wait_for_copies)(unsigned groups_left);
};

struct Parameter {
    unsigned size;
    bool is_pointer;
};

// Exported as simulated_<name>.
struct Kernel {
    unsigned thread_limit;
    const Parameter* parameters;  // up to one of size 0
    void (*prepare)(Processor* processor);
    void (*run)(void* const* arguments);
};

}  // namespace simulator
