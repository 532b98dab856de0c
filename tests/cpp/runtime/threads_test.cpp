#include "runtime/threads.h"

#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <thread>

namespace thalweg::runtime {
namespace {

// Whether every one of `count` iterations runs once, and none could start a team of its own.
bool runs_each_once(long long count) {
    struct Tally {
        mutable std::array<std::atomic<long long>, 100> runs{};
    } tally;
    const thalweg_task task = [](const void* context, long long i, thalweg_error* /*error*/) -> int {
        static_cast<const Tally*>(context)->runs[i] += thread_count();
        return THALWEG_DONE;
    };
    bool right = parallel(task, &tally, count, nullptr) == THALWEG_DONE;
    for (long long i = 0; i < std::ssize(tally.runs); i++)
        right = right && tally.runs[i] == (i < count ? 1 : 0);
    return right;
}

class RuntimeThreads : public ::testing::Test {
protected:
    void SetUp() override { set_thread_count(3); }
    void TearDown() override { set_thread_count(usual_); }

private:
    int usual_ = static_cast<int>(thread_count());
};

TEST_F(RuntimeThreads, EachIterationRunsOnce) {
    for (const long long count : {0, 2, 3, 4, 100}) EXPECT_TRUE(runs_each_once(count)) << count;
}

TEST_F(RuntimeThreads, TheLowestFailureWins) {
    const thalweg_task task = [](const void* /*context*/, long long i, thalweg_error* error) -> int {
        error->line = i;
        return i >= 17 ? THALWEG_FAILED : THALWEG_DONE;
    };
    for (int repeat = 0; repeat < 50; repeat++) {
        thalweg_error error{};
        EXPECT_EQ(parallel(task, nullptr, 64, &error), THALWEG_FAILED);
        EXPECT_EQ(error.line, 17);
    }
}

// So many threads lose time on most machines, and then the caller runs some of these loops alone.
TEST_F(RuntimeThreads, MoreThreadsThanCores) {
    set_thread_count(48);
    for (int repeat = 0; repeat < 300; repeat++) ASSERT_TRUE(runs_each_once(60));
}

TEST_F(RuntimeThreads, SeveralCallersAtOnce) {
    const auto call = [] {
        set_thread_count(2);
        for (int repeat = 0; repeat < 20; repeat++) EXPECT_TRUE(runs_each_once(50));
    };
    const std::array callers{std::jthread(call), std::jthread(call), std::jthread(call)};
}

TEST_F(RuntimeThreads, AChildOfForkGetsThreadsOfItsOwn) {
    ASSERT_TRUE(runs_each_once(10));
    const pid_t child = fork();
    if (child == 0) {
        alarm(60);  // a hang ends as a failure
        _exit(runs_each_once(10) ? 0 : 1);
    }
    int status = -1;
    ASSERT_EQ(waitpid(child, &status, 0), child);
    EXPECT_EQ(status, 0);
    EXPECT_TRUE(runs_each_once(10));
}

}  // namespace
}  // namespace thalweg::runtime
