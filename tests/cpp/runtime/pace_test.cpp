#include "runtime/pace.h"

#include <gtest/gtest.h>

#include <algorithm>

namespace thalweg::runtime {
namespace {

// Loops on a clock that moves only by what they are said to take, in microseconds.
struct Loops {
    Pace pace;
    double now = 1;

    // The time that they take in all, over that of the better way.
    double overhead(int count, double with_team, double alone) {
        const double start = now;
        for (int i = 0; i < count; i++) now += 1e-6 * (pace.goes_alone(now) ? alone : with_team);
        return (now - start) / (1e-6 * count * std::min(with_team, alone));
    }
};

TEST(Pace, TheQuickerWayTakesNearlyAllTheLoops) {
    for (const double with_team : {2, 10, 40}) {
        for (const double factor : {0.3, 0.7, 1.5, 4.0})
            EXPECT_LT(Loops().overhead(500'000, with_team, with_team * factor), 1.03)
                << with_team << " " << factor;
    }
}

TEST(Pace, FollowsAChangeOfWinner) {
    Loops loops;
    loops.overhead(100'000, 10, 5);
    EXPECT_LT(loops.overhead(1'000'000, 10, 20), 1.03);
    EXPECT_LT(loops.overhead(1'000'000, 10, 5), 1.03);
}

TEST(Pace, LongOrFewLoopsKeepTheTeam) {
    EXPECT_NEAR(Loops().overhead(1'000, 500, 1'000), 1, 1e-6);
    EXPECT_NEAR(Loops().overhead(100, 10, 100), 1, 1e-6);
    Loops loops;
    loops.overhead(100'000, 10, 5);
    // Only the first long one is taken for a short one.
    EXPECT_LT(loops.overhead(100, 1'000, 2'000), 1.011);
}

}  // namespace
}  // namespace thalweg::runtime
