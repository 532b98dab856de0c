#include <algorithm>
#include <array>
#include <ctime>

#include "runtime/guest/guest.h"
#include "runtime/race.h"

namespace thalweg::runtime {
namespace {

using Races = std::array<Race, 8>;
static_assert(sizeof(Races) <= THALWEG_RACE_BYTES);

// The coarse clock takes a fifth of the time to read.
int64_t nanoseconds(clockid_t clock) {
    timespec now{};
    clock_gettime(clock, &now);
    return (now.tv_sec * 1'000'000'000LL) + now.tv_nsec;
}

}  // namespace
}  // namespace thalweg::runtime

int thalweg_guest_start(void* races, unsigned long long sizes, unsigned long long work,
                        thalweg_lap* lap) noexcept {
    using namespace thalweg::runtime;
    using Turn = Race::Turn;
    Races& all = *static_cast<Races*>(races);
    auto* const own = std::ranges::find_if(all, [&](const Race& race) { return race.suits(sizes); });
    Race& race = own != all.end() ? *own : all[((sizes * 0x9e3779b97f4a7c15U) >> 32) % all.size()];
    const Turn turn = race.next(sizes, work, nanoseconds(CLOCK_MONOTONIC_COARSE));
    if (turn == Turn::TimedKernel || turn == Turn::TimedLoops)
        *lap = {&race, nanoseconds(CLOCK_MONOTONIC), work, static_cast<long long>(turn)};
    return turn == Turn::Kernel || turn == Turn::TimedKernel ? 1 : 0;
}

void thalweg_guest_finish(thalweg_lap* lap) noexcept {
    using namespace thalweg::runtime;
    const int64_t now = nanoseconds(CLOCK_MONOTONIC);
    static_cast<Race*>(lap->race)->record(static_cast<Race::Turn>(lap->turn), lap->work, now - lap->start,
                                          now);
    lap->race = nullptr;
}
