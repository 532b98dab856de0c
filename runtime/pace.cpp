#include "runtime/pace.h"

#include <utility>

namespace thalweg::runtime {
namespace {

// Loops that start further apart have time enough to move their data.
constexpr double longest_gap = 200e-6;
// A program that makes only a few calls should not pay for a trial.
constexpr double lead_in = 2e-3;
// The data move, and workers wake, before a turn's loops are counted.
constexpr double warm_up = 150e-6;
constexpr double turn = 450e-6;
constexpr int fewest_loops = 8;
// The program may change its pace by itself, so going alone must win clearly, and several times.
constexpr double clearly_ahead = 1.1;
constexpr int wins_needed = 3;
constexpr double rest = 0.1;

}  // namespace

void Pace::start_turn(bool is_alone, double now) {
    is_alone_ = is_alone;
    counted_from_ = now + warm_up;
    loops_ = 0;
}

void Pace::end_turn(double rate, double now) {
    if (!is_alone_) {
        team_rate_ = rate;
        start_turn(true, now);
        return;
    }
    wins_ = rate > clearly_ahead * team_rate_ ? wins_ + 1 : 0;
    if (wins_ == 0 || wins_ >= wins_needed) settled_until_ = now + rest;
    start_turn(wins_ >= wins_needed, now);
}

bool Pace::goes_alone(double now) {
    const double last = std::exchange(last_loop_, now);
    if (now - last > longest_gap) {
        // What was found may hold again, but the loops that come now are not known to be short.
        if (std::exchange(is_alone_, false)) settled_until_ = 0;
        start_turn(false, now + (wins_ >= wins_needed ? 0 : lead_in));
        return false;
    }
    if (now < settled_until_) return is_alone_;
    if (last < settled_until_) start_turn(false, now);
    if (now < counted_from_) return is_alone_;
    if (loops_++ == 0) counted_from_ = now;
    if (loops_ > fewest_loops && now - counted_from_ >= turn)
        end_turn((loops_ - 1) / (now - counted_from_), now);
    return is_alone_;
}

}  // namespace thalweg::runtime
