// Starts threads on one function, and waits for them. The library's team is in supplied_team.cpp, and that
// of C programs in guest/team.cpp.
#pragma once

namespace thalweg::runtime {

using Share = void (*)(void* job, int member, int team);

// How many threads a loop that started here should plan for.
int team_size() noexcept;
// Calls `share` once for each member of a team, which may be smaller than planned. Members need not run
// at the same time, so none may wait for another.
void run_team(Share share, void* job) noexcept;

}  // namespace thalweg::runtime
