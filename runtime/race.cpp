#include "runtime/race.h"

#include <algorithm>

namespace thalweg::runtime {
namespace {

// A program that makes only a few calls should not pay for a race.
constexpr int fewest_kernel_calls = 16;
// What scalar code takes for a unit of work, times how much longer the kernel must have run.
constexpr float patience = 0.25F * 4;
// The loops' first turn may find the data in other cores' caches, so they get two unless they are far behind.
constexpr float far_behind = 3;
constexpr float clearly_ahead = 0.95F;
// A choice stands for this many times what its race lost.
constexpr float rest_per_loss = 100;
constexpr float shortest_rest = 50e6;

float lesser(float known, float rate) {
    return known == 0 ? rate : std::min(known, rate);
}

}  // namespace

void Race::start() {
    spent_.set(0);
    kernel_rate_.set(0);
    loops_rate_.set(0);
    kernel_calls_.set(0);
}

Race::Turn Race::next(uint64_t sizes, uint64_t work, int64_t now) {
    if (sizes_ != sizes) {
        sizes_.set(sizes);
        settled_until_.set(0);
        start();
    }
    if (now < settled_until_) return prefers_loops_ ? Turn::Loops : Turn::Kernel;
    const bool is_due = kernel_calls_ >= fewest_kernel_calls &&
                        static_cast<float>(spent_) >= patience * static_cast<float>(work);
    return is_due ? Turn::TimedLoops : Turn::TimedKernel;
}

void Race::record(Turn turn, uint64_t work, int64_t took, int64_t now) {
    const float rate = static_cast<float>(std::max<int64_t>(took, 1)) / static_cast<float>(work);
    if (turn == Turn::TimedKernel) {
        kernel_rate_.set(lesser(kernel_rate_, rate));
        kernel_calls_.set(std::min(kernel_calls_ + 1, 1 << 30));
        spent_.set(spent_ + took);
        return;
    }
    const bool is_first = loops_rate_ == 0;
    const float kernel = kernel_rate_;
    const float loops = lesser(loops_rate_, rate);
    loops_rate_.set(loops);
    if (is_first && loops < far_behind * kernel) return;
    prefers_loops_.set(loops < clearly_ahead * kernel);
    const auto lost = static_cast<float>(prefers_loops_ ? spent_ : 2 * took);
    settled_until_.set(now + static_cast<int64_t>(std::max(rest_per_loss * lost, shortest_rest)));
    start();
}

}  // namespace thalweg::runtime
