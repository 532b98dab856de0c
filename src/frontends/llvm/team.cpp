// The plugin runs no generated code, so it has a team of one in place of OpenMP's. Merely loading libgomp
// would make the compiler obey variables meant for the user's programs: OMP_PROC_BIND would put every job of
// a parallel build on one core.
#include "runtime/team.h"

namespace thalweg::runtime {

int team_size() noexcept {
    return 1;
}

void run_team(Share share, void* job) noexcept {
    share(job, 0, 1);
}

}  // namespace thalweg::runtime
