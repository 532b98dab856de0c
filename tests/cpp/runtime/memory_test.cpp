#include "runtime/memory.h"

#include <gtest/gtest.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <random>
#include <set>
#include <thread>
#include <utility>
#include <vector>

#include "runtime/clear.h"

namespace thalweg::runtime {
namespace {

constexpr size_t megabyte = size_t{1} << 20;

void* filled(size_t bytes, int value = 1) {
    return std::memset(allocate(bytes), value, bytes);
}

long faults() {
    rusage usage{};
    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_minflt;
}

// Allocates and frees at random, and reports whether every block kept its contents.
bool churn(unsigned seed, int rounds) {
    std::mt19937 random(seed);
    std::vector<void*> blocks(24);
    bool intact = true;
    for (int round = 0; round < rounds; ++round) {
        const size_t index = random() % blocks.size();
        if (const auto* bytes = static_cast<const char*>(blocks[index])) {
            const size_t size = size_of(bytes);
            intact &= bytes[0] == static_cast<char>(index) && std::memcmp(bytes, bytes + 1, size - 1) == 0;
        }
        release(blocks[index]);
        const size_t scale = size_t{1} << (random() % 21);
        blocks[index] = filled(1 + (random() % scale), static_cast<int>(index));
    }
    std::ranges::for_each(blocks, release);
    return intact;
}

TEST(Memory, ClearingWritesOnlyThePagesThatExist) {
    constexpr size_t bytes = (128 * megabyte) + 5;
    trim();
    auto* memory = static_cast<char*>(allocate(bytes));
    const std::vector<size_t> marks{0, 5000, 9 * megabyte, bytes / 2, bytes - 2};
    for (const size_t mark : marks) memory[mark] = 1;
    memory[bytes - 1] = 2;
    const long before = faults();
    clear(memory, bytes - 1, 0);
    EXPECT_LT(faults() - before, 32);
    for (const size_t mark : marks) EXPECT_EQ(std::exchange(memory[mark], 1), 0) << mark;
    clear(memory, bytes - 1, 1);
    for (const size_t mark : marks) EXPECT_EQ(memory[mark], 0) << mark;
    EXPECT_EQ(memory[bytes - 1], 2);
    release(memory);
    trim();
}

TEST(Memory, BlocksAreAlignedAndKnowTheirSize) {
    for (size_t power = 1; power <= 4 * megabyte; power *= 2) {
        for (const size_t bytes : {power - 1, power, power + 1, power + (power / 4) + 1}) {
            void* const block = filled(bytes);
            EXPECT_EQ(reinterpret_cast<uintptr_t>(block) % 64, 0U);
            EXPECT_EQ(size_of(block), bytes);
            release(block);
        }
    }
}

TEST(Memory, ABlockLivesUntilItsLastReference) {
    const size_t before = live_blocks();
    void* const block = allocate(100);
    retain(block);
    release(block);
    EXPECT_EQ(live_blocks(), before + 1);
    release(block);
    retain(nullptr);
    release(nullptr);
    EXPECT_EQ(live_blocks(), before);
}

TEST(Memory, AnImpossibleSizeGivesNull) {
    EXPECT_EQ(allocate(SIZE_MAX), nullptr);
    EXPECT_EQ(allocate(size_t{1} << 60), nullptr);
}

TEST(Memory, ARepeatedCallTakesNoPageFaults) {
    const auto call = [] {
        void* const first = filled(6 * megabyte);
        void* const second = filled(4 * megabyte);
        release(filled(50000));
        release(first);
        release(second);
        release(filled(9 * megabyte));
    };
    trim();
    for (int round = 0; round < 20; ++round) call();
    const long before = faults();
    for (int round = 0; round < 40; ++round) call();
    EXPECT_LT(faults() - before, 40);
}

TEST(Memory, CachedPagesGoBackBeforeThePoolGrows) {
    trim();
    for (size_t bytes = megabyte; bytes < 40 * megabyte; bytes += 3 * megabyte) {
        void* const block = allocate(bytes);
        EXPECT_LE(cached_bytes(), 2 * megabyte);
        release(block);
    }
    EXPECT_GT(cached_bytes(), 30 * megabyte);
    trim();
    EXPECT_EQ(cached_bytes(), 0U);
}

TEST(Memory, WhatIsKeptIsBounded) {
    for (const auto& [bytes, bound] :
         {std::pair{size_t{100000}, 3 * megabyte}, {6 * megabyte, 1024 * megabyte}}) {
        trim();
        std::vector<void*> blocks(200);
        for (void*& block : blocks) block = allocate(bytes);
        std::ranges::for_each(blocks, release);
        EXPECT_LE(cached_bytes(), bound);
    }
    trim();
}

TEST(Memory, LargeBlocksStartAtDifferentPlacesInAPage) {
    std::vector<void*> blocks(8);
    std::set<uintptr_t> offsets;
    for (void*& block : blocks) {
        block = allocate(megabyte);
        offsets.insert(reinterpret_cast<uintptr_t>(block) % 4096);
    }
    EXPECT_EQ(offsets.size(), blocks.size());
    std::ranges::for_each(blocks, release);
}

TEST(Memory, ThreadsNeverShareABlock) {
    const size_t before = live_blocks();
    {
        std::vector<std::jthread> threads;
        for (unsigned seed = 0; seed < 4; ++seed) {
            threads.emplace_back([seed, handed_over = allocate(10)] {
                release(handed_over);
                EXPECT_TRUE(churn(seed, 2000));
            });
        }
    }
    EXPECT_EQ(live_blocks(), before);
}

TEST(Memory, AChildCanAllocateWhateverOtherThreadsWereDoing) {
    const std::jthread busy([](const std::stop_token& stop) {
        while (!stop.stop_requested()) release(allocate(megabyte));
    });
    for (int round = 0; round < 20; ++round) {
        const pid_t child = fork();
        if (child == 0) {
            alarm(20);
            _exit(allocate(megabyte) != nullptr ? 0 : 1);
        }
        int status = -1;
        waitpid(child, &status, 0);
        ASSERT_EQ(status, 0);
    }
}

#ifdef __SANITIZE_ADDRESS__
TEST(MemoryDeathTest, AddressSanitizerSeesOverrunsAndUseAfterRelease) {
    GTEST_FLAG_SET(death_test_style, "threadsafe");
    for (const size_t bytes : {size_t{72}, megabyte + 8}) {
        void* const block = allocate(bytes);
        EXPECT_DEATH(static_cast<volatile char*>(block)[bytes] = 1, "AddressSanitizer");
        release(block);
        EXPECT_DEATH(static_cast<volatile char*>(block)[0] = 1, "AddressSanitizer");
    }
}
#endif

}  // namespace
}  // namespace thalweg::runtime
