#include <set>

#include "ir/text.h"
#include "passes/near_misses.h"
#include "passes/pass.h"
#include "support/dice.h"
#include "support/harness.h"
#include "support/random_program.h"

namespace thalweg {
namespace {

using namespace harness;

Trials trials_for(uint64_t seed) {
    return {.count = 3, .values = seed % 2 == 0 ? Values::Exact : Values::Rough, .first_seed = seed};
}

::testing::AssertionResult keeps_meaning(const Program& program, const std::vector<Pass>& passes,
                                         uint64_t seed) {
    PassContext context{.verify = true};
    try {
        return agree(program, run_passes(program, passes, context), trials_for(seed));
    } catch (const std::exception& error) {
        return ::testing::AssertionFailure() << error.what();
    }
}

// The first pass of the pipeline that changes what the program does, with its input.
std::string culprit(Program program, uint64_t seed) {
    PassContext context;
    for (const Pass& pass : optimisation_pipeline()) {
        const auto kept = keeps_meaning(program, {pass}, seed);
        if (!kept) return pass.name + " on\n" + to_brief_text(program) + kept.message();
        program = pass.run(program, context);
    }
    return "no single pass";
}

void forget_active_passes(Program program, std::set<std::string>& idle) {
    PassContext context;
    for (const Pass& pass : optimisation_pipeline()) {
        Program next = pass.run(program, context);
        if (idle.contains(pass.name) && to_text(next) != to_text(program)) idle.erase(pass.name);
        program = std::move(next);
    }
}

TEST(RandomPrograms, KeepTheirMeaningThroughThePipeline) {
    for (const uint64_t seed : seeds(150)) {
        const Program program = random_program(seed);
        EXPECT_TRUE(static_cast<bool>(keeps_meaning(program, optimisation_pipeline(), seed)))
            << "seed " << seed << ": " << culprit(program, seed);
    }
}

// Also fails if some pass has gone untested, for want of a program that it changes.
TEST(RandomPrograms, KeepTheirMeaningWhenPatternsNearlyMatch) {
    std::set<std::string> idle = {"share-values",     "guard-overlaps",      "coalesce-registers",
                                  "pin-small-arrays", "fuse-filters",        "write-in-place",
                                  "trim-fills",       "unroll-accumulations"};
    for (const uint64_t seed : seeds(400)) {
        const Program program = parse(near_miss_program(seed));
        EXPECT_TRUE(static_cast<bool>(keeps_meaning(program, optimisation_pipeline(), seed)))
            << "seed " << seed << ": " << culprit(program, seed);
        if (!idle.empty()) forget_active_passes(program, idle);
    }
    EXPECT_EQ(idle, std::set<std::string>());
}

TEST(RandomPrograms, KeepTheirMeaningThroughEachPassAlone) {
    for (const uint64_t seed : seeds(12)) {
        const Program program = random_program(seed);
        for (const Pass& pass : optimisation_passes()) {
            EXPECT_TRUE(keeps_meaning(program, {pass}, seed)) << "seed " << seed << ": " << pass.name;
        }
    }
}

// No pass may count on those before it, nor be upset by what a later one leaves.
TEST(RandomPrograms, KeepTheirMeaningThroughPassesInAnyOrder) {
    const std::vector<Pass> all = optimisation_passes();
    for (const uint64_t seed : seeds(60)) {
        Dice dice(seed);
        Program program =
            seed % 4 == 0 ? random_program(seed, {.statements = 3}) : parse(near_miss_program(seed));
        for (int step = 0; step < 12; step++) {
            const Pass pass = dice.pick(all);
            const auto kept = keeps_meaning(program, {pass}, seed);
            EXPECT_TRUE(kept) << "seed " << seed << ": " << pass.name << " on\n" << to_brief_text(program);
            if (!kept) break;
            PassContext context;
            program = pass.run(program, context);
        }
    }
}

}  // namespace
}  // namespace thalweg
