#include "runtime/race.h"

#include <gtest/gtest.h>

namespace thalweg::runtime {
namespace {

// Calls of one region, on a clock that moves only by what they are said to take.
struct Calls {
    Race race;
    int64_t now = 1;

    // The time that they take in all, over that of the better way alone.
    double overhead(int count, int64_t kernel, int64_t loops, uint64_t sizes = 1) {
        constexpr uint64_t work = 100'000;
        const int64_t start = now;
        for (int i = 0; i < count; i++) {
            const Race::Turn turn = race.next(sizes, work, now);
            const int64_t took =
                turn == Race::Turn::Kernel || turn == Race::Turn::TimedKernel ? kernel : loops;
            now += took;
            if (turn == Race::Turn::TimedKernel || turn == Race::Turn::TimedLoops)
                race.record(turn, work, took, now);
        }
        return static_cast<double>(now - start) / static_cast<double>(count * std::min(kernel, loops));
    }
};

TEST(Race, TheQuickerWayTakesNearlyAllTheCalls) {
    for (const int64_t kernel : {500, 3'000, 20'000, 60'000}) {
        for (const int64_t loops : {400, 4'000, 25'000, 200'000})
            EXPECT_LT(Calls().overhead(1'000'000, kernel, loops), 1.03) << kernel << " against " << loops;
    }
}

TEST(Race, AFewCallsAllGoToTheKernel) {
    EXPECT_EQ(Calls().overhead(16, 50'000, 5'000'000), 1);
}

TEST(Race, AChoiceIsMadeAgainWhenTheDataOrTheSizesChange) {
    Calls calls;
    calls.overhead(1000, 50'000, 1000);
    EXPECT_LT(calls.overhead(1'000'000, 10'000, 50'000), 1.03);
    calls.overhead(10'000, 50'000, 1000);
    EXPECT_EQ(calls.overhead(10, 10'000, 50'000, 2), 1);
}

}  // namespace
}  // namespace thalweg::runtime
