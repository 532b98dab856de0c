#include "tests/simulator/fibres.h"

#include <sys/mman.h>
#include <ucontext.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>
#include <vector>

namespace simulator {
namespace {

constexpr size_t stack_bytes = size_t{1} << 20;

using Place = std::array<void*, 5>;

struct Barrier {
    unsigned arrived = 0;
    unsigned round = 0;
};

struct Copy {
    void* to;
    const void* from;
    unsigned size;
    unsigned from_size;
    unsigned group;
};

struct Fibre {
    char* stack = nullptr;
    Place place{};
    bool has_started = false;
    bool is_done = false;
    const Barrier* barrier = nullptr;  // that it waits at, for `round` to end
    unsigned round = 0;
    std::vector<Copy> copies;
    unsigned groups = 0;
};

struct Warp {
    Barrier barrier;
    // A thread may make its next offer before the others have read this one.
    std::array<std::array<Offer, warp_size>, 2> offers;
};

struct Grid {
    Processor processor{};
    const Kernel* kernel = nullptr;
    void* const* arguments = nullptr;
    Place scheduler{};
    Barrier barrier;
    std::array<Fibre, most_threads> fibres;
    std::array<Warp, most_threads / warp_size> warps;
};

// Never destroyed, as work may be finished at exit.
Grid& grid = *new Grid;

Fibre& current() {
    return grid.fibres[grid.processor.thread.x];
}

// Unlike swapcontext, these make no system call. The two must be in different functions.
[[gnu::noinline, noreturn]] void jump(Place& to) {
    __builtin_longjmp(to.data(), 1);
}

[[gnu::noinline]] void transfer(Place& from, Place& to) {
    if (__builtin_setjmp(from.data()) == 0) jump(to);
}

void run_threads() {
    while (true) {
        grid.kernel->run(grid.arguments);
        current().is_done = true;
        transfer(current().place, grid.scheduler);
    }
}

[[gnu::noinline]] void start(Fibre& fibre) {
    if (fibre.stack == nullptr) {
        void* const pages = mmap(nullptr, stack_bytes, PROT_READ | PROT_WRITE,
                                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
        if (pages == MAP_FAILED) std::abort();
        fibre.stack = static_cast<char*>(pages);
    }
    fibre.has_started = true;
    static ucontext_t context;
    getcontext(&context);
    context.uc_stack = {.ss_sp = fibre.stack, .ss_size = stack_bytes};
    makecontext(&context, run_threads, 0);
    if (__builtin_setjmp(grid.scheduler.data()) == 0) setcontext(&context);
}

void wait_at(Barrier& barrier, unsigned expected) {
    Fibre& fibre = current();
    fibre.barrier = &barrier;
    fibre.round = barrier.round;
    if (++barrier.arrived == expected) barrier = {0, barrier.round + 1};
    transfer(fibre.place, grid.scheduler);
}

void synchronise_block() {
    wait_at(grid.barrier, grid.processor.block_size.x);
}

const Offer* exchange(const void* value, unsigned size) {
    const unsigned thread = grid.processor.thread.x;
    Warp& warp = grid.warps[thread / warp_size];
    auto& offers = warp.offers[warp.barrier.round % 2];
    std::memcpy(offers[thread % warp_size].bytes, value, size);
    // A block's last warp may be short.
    wait_at(warp.barrier,
            std::min(warp_size, grid.processor.block_size.x - (thread / warp_size * warp_size)));
    return offers.data();
}

void copy_async(void* to, const void* from, unsigned size, unsigned from_size) {
    if (reinterpret_cast<size_t>(to) % size != 0 || reinterpret_cast<size_t>(from) % size != 0)
        __builtin_trap();
    std::memset(to, -1, size);
    current().copies.push_back({to, from, size, from_size, current().groups});
}

void commit_copies() {
    current().groups++;
}

void wait_for_copies(unsigned groups_left) {
    std::erase_if(current().copies, [&](const Copy& copy) {
        if (copy.group + groups_left >= current().groups) return false;
        std::memset(copy.to, 0, copy.size);
        std::memcpy(copy.to, copy.from, copy.from_size);
        return true;
    });
}

bool can_run(const Fibre& fibre) {
    return !fibre.is_done && (fibre.barrier == nullptr || fibre.barrier->round != fibre.round);
}

// Each warp runs as far as it can before the next starts, so that a missing barrier shows.
bool run_warp(unsigned first, unsigned count, bool backward) {
    for (bool has_moved = false;; has_moved = true) {
        bool is_stuck = true;
        for (unsigned i = 0; i < count; i++) {
            grid.processor.thread.x = first + (backward ? count - 1 - i : i);
            Fibre& fibre = current();
            if (!can_run(fibre)) continue;
            is_stuck = false;
            fibre.barrier = nullptr;
            fibre.has_started ? transfer(grid.scheduler, fibre.place) : start(fibre);
        }
        if (is_stuck) return has_moved;
    }
}

bool run_block(unsigned threads, bool backward) {
    for (unsigned i = 0; i < threads; i++) {
        grid.fibres[i].is_done = false;
        grid.fibres[i].copies.clear();
    }
    const unsigned warps = (threads + warp_size - 1) / warp_size;
    for (bool has_moved = true; has_moved;) {
        has_moved = false;
        for (unsigned i = 0; i < warps; i++) {
            const unsigned first = warp_size * (backward ? warps - 1 - i : i);
            has_moved |= run_warp(first, std::min(warp_size, threads - first), backward);
        }
    }
    return std::all_of(grid.fibres.begin(), grid.fibres.begin() + threads,
                       [](const Fibre& fibre) { return fibre.is_done; });
}

}  // namespace

bool run_grid(const Kernel& kernel, unsigned blocks, unsigned threads, void* const* arguments) {
    grid.processor = {.block_size = {threads, 1, 1},
                      .grid_size = {blocks, 1, 1},
                      .synchronise_block = synchronise_block,
                      .exchange = exchange,
                      .copy_async = copy_async,
                      .commit_copies = commit_copies,
                      .wait_for_copies = wait_for_copies};
    grid.kernel = &kernel;
    grid.arguments = arguments;
    kernel.prepare(&grid.processor);
    // Nothing may depend on the order of blocks, or of threads.
    for (unsigned block = blocks; block-- > 0;) {
        grid.processor.block.x = block;
        if (!run_block(threads, block % 2 == 0)) return false;
    }
    return true;
}

}  // namespace simulator
