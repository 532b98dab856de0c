// Finds out whether a run of short loops is quicker without the team.
//
// Threads may finish each loop sooner and still lose, if the next loop, or the code in between, must fetch
// the data back from their caches. Only the pace of the whole program shows that. So loops that follow each
// other closely run with and without the team in turns, and the loops that start in a given time are counted.
#pragma once

namespace thalweg::runtime {

class Pace {
public:
    // Whether the loop that starts now should run on the calling thread. Times are in seconds.
    bool goes_alone(double now);

private:
    void start_turn(bool is_alone, double now);
    void end_turn(double rate, double now);

    double last_loop_ = 0;
    double settled_until_ = 0;
    double counted_from_ = 0;
    double team_rate_ = 0;  // loops in a second, during its last turn
    int loops_ = 0;
    int wins_ = 0;  // of going alone, in a row
    bool is_alone_ = false;
};

}  // namespace thalweg::runtime
