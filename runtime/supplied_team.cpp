#include "runtime/supplied_team.h"

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <climits>
#include <thread>

#include "runtime/interrupts.h"
#include "runtime/threads.h"

namespace thalweg::runtime {
namespace {

constinit Team supplied{[]() noexcept { return 1; }, [](int /*count*/) noexcept {},
                        [](Share share, void* job) noexcept { share(job, 0, 1); }};
constinit std::atomic<int> limit = INT_MAX;

// Only the caller's thread can find out that the job should stop, so it must not go to sleep in the team's
// barrier while others are at work.
struct WatchedJob {
    Share share;
    void* job;
    Watch* watch;
    alignas(64) std::atomic<int> finished = 0;

    void wait_for(int others) {
        using namespace std::chrono_literals;
        const auto start = std::chrono::steady_clock::now();
        while (finished.load(std::memory_order_relaxed) < others) {
            const std::chrono::nanoseconds waited = std::chrono::steady_clock::now() - start;
            if (waited > 2ms) {
                watch->look();
                std::this_thread::sleep_for(std::min<std::chrono::nanoseconds>(waited / 64, 10ms));
            } else if (waited > 20us) {
                sched_yield();
            }
        }
    }

    static void run(void* shared, int member, int team) {
        WatchedJob& self = *static_cast<WatchedJob*>(shared);
        const Watch::Joined joined(self.watch);
        self.share(self.job, member, team);
        if (member > 0) {
            self.finished.fetch_add(1, std::memory_order_relaxed);
        } else {
            self.wait_for(team - 1);
        }
    }
};

}  // namespace

void supply_team(const Team& team) noexcept {
    supplied = team;
}

int team_size() noexcept {
    return std::min(supplied.size(), limit.load(std::memory_order_relaxed));
}

void set_thread_count(int count) noexcept {
    supplied.resize(count);
}

int thread_limit() noexcept {
    return limit == INT_MAX ? 0 : limit.load();
}

void set_thread_limit(int count) noexcept {
    limit = count > 0 ? count : INT_MAX;
}

void run_team(Share share, void* job) noexcept {
    Watch* const watch = Watch::current();
    if (watch == nullptr || !watch->settle()) {
        supplied.run(share, job);
        return;
    }
    WatchedJob watched{share, job, watch};
    supplied.run(WatchedJob::run, &watched);
}

}  // namespace thalweg::runtime
