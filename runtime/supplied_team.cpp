#include "runtime/supplied_team.h"

#include "runtime/threads.h"

namespace thalweg::runtime {
namespace {

constinit Team supplied{[]() noexcept { return 1; }, [](int /*count*/) noexcept {},
                        [](Share share, void* job) noexcept { share(job, 0, 1); }};

}  // namespace

void supply_team(const Team& team) noexcept {
    supplied = team;
}

int team_size() noexcept {
    return supplied.size();
}

void set_thread_count(int count) noexcept {
    supplied.resize(count);
}

void run_team(Share share, void* job) noexcept {
    supplied.run(share, job);
}

}  // namespace thalweg::runtime
