#include "ir/text.h"
#include "schedule/random_nests.h"
#include "support/random_program.h"
#include "targets/emulator.h"
#include "targets/platforms.h"
#include "targets/plugin.h"

namespace thalweg::harness {
namespace {

// The optimiser with `scheduling`, and a check that the text of the steps gives the same program again.
Program scheduled(const Program& program, const Pass& scheduling, std::string& steps) {
    PassContext context{.verify = true};
    Program result = run_passes(program, optimisation_pipeline({scheduling}), context);
    steps = context.schedule;
    const Pass replay = scheduling_pass(find_target("openmp"), host_machine(), steps);
    EXPECT_EQ(to_text(run_passes(program, optimisation_pipeline({replay}), context)), to_text(result))
        << steps;
    return result;
}

Pass random_schedule(uint64_t seed) {
    return {"schedule", [seed](const Program& program, PassContext& context) {
                return schedule::apply_strategies(program, {random_strategy(seed)}, context);
            }};
}

// Caches this small bring the boundaries of tiles within the interpreter's reach.
Pass auto_schedule(uint64_t seed, const Platform& platform) {
    Machine machine = machine_with(platform.instructions);
    machine.thread_cycles = 1;
    machine.threads = std::array{1, 2, 5, 64}[seed / 2 % 4];
    if (seed % 5 != 0) machine.cache_bytes = {512 << (seed % 2), 2048 << (seed % 3), 16384};
    return scheduling_pass(find_target("openmp"), machine);
}

void check_nest(uint64_t seed, bool is_automatic, bool only_recurrences = false) {
    const Platform& platform = seed % 3 != 0 ? usual_platform() : platforms()[seed / 3 % platforms().size()];
    const std::string text = random_nest(seed, only_recurrences);
    SCOPED_TRACE("seed " + std::to_string(seed) + "\n" + text);
    const Program program = parse(text);
    std::string steps;
    const Program result =
        scheduled(program, is_automatic ? auto_schedule(seed, platform) : random_schedule(seed), steps);
    const Runner compiled = native(result, platform);
    bool first = true;
    std::vector<Scalars> all_sizes = boundary_sizes(seed);
    // Strategies for recurrences wait until there are many rows and many columns.
    const auto around = [&](int least, int range) { return least + static_cast<int64_t>(seed * 7 % range); };
    if (only_recurrences)
        all_sizes[0] = {{"n", around(24, 19)}, {"m", around(24, 13)}, {"k", around(14, 23)}, {"size", 47}};
    for (const Scalars& sizes : all_sizes) {
        const Trials trials{.count = 1, .scalars = sizes, .first_seed = seed};
        // The interpreter also finds races, which a run might miss.
        if (std::exchange(first, false)) {
            ASSERT_TRUE(agree(program, result, trials)) << steps;
        }
        ASSERT_TRUE(agree(program, compiled, trials)) << platform << "\n" << steps;
    }
}

TEST(RandomNests, AgreeUnderRandomSchedules) {
    for (const uint64_t seed : seeds(40)) EXPECT_NO_THROW(check_nest(seed, false)) << "seed " << seed;
}

TEST(RandomNests, AgreeUnderTheAutoScheduler) {
    for (const uint64_t seed : seeds(40)) EXPECT_NO_THROW(check_nest(seed, true)) << "seed " << seed;
}

TEST(RandomRecurrences, AgreeUnderRandomAndAutomaticSchedules) {
    for (const uint64_t seed : seeds(28))
        EXPECT_NO_THROW(check_nest(seed, seed % 7 > 1, true)) << "seed " << seed;
}

TEST(RandomRecurrences, ReachEveryStrategy) {
    std::string all;
    for (uint64_t seed = 0; seed < 250; seed++) {
        PassContext context;
        run_passes(parse(random_nest(seed, true)),
                   optimisation_pipeline({auto_schedule(seed, usual_platform())}), context);
        all += context.schedule;
    }
    for (const char* name :
         {"privatise", "spread", "accumulate", "carve", "check_first", "prune", "watch_later", "wavefront",
          "start_sums", "turn_rows", "roll_diagonally", "tabulate_bits"})
        EXPECT_NE(all.find(std::string(" ") + name + "("), std::string::npos) << name;
}

TEST(RandomNests, AgreeOnEmulatedNeon) {
    const Platform neon{"", InstructionSet::Neon};
    for (const uint64_t seed : seeds(16)) {
        const Program program = parse(random_nest(seed));
        std::string steps;
        const Program result =
            scheduled(program, seed % 4 == 3 ? random_schedule(seed) : auto_schedule(seed, neon), steps);
        EXPECT_TRUE(agrees_on_neon(program, result, boundary_sizes(seed))) << "seed " << seed << "\n"
                                                                           << steps;
    }
}

// These have errors, exits, views, slots and calls, which the nests lack.
TEST(RandomPrograms, KeepTheirMeaningUnderSchedules) {
    for (const uint64_t seed : seeds(60)) {
        const Program program = random_program(seed);
        for (const Pass& scheduling : {random_schedule(seed), auto_schedule(seed, usual_platform())}) {
            std::string steps;
            EXPECT_NO_THROW(EXPECT_TRUE(agree(program, scheduled(program, scheduling, steps),
                                              {.count = 3, .first_seed = seed}))
                            << "seed " << seed << "\n"
                            << steps)
                << "seed " << seed;
        }
    }
}

TEST(RandomSchedules, UseEveryGeneralPrimitive) {
    std::string all;
    for (uint64_t seed = 0; seed < 400; seed++) {
        PassContext context;
        random_schedule(seed).run(parse(random_nest(seed)), context);
        all += context.schedule;
    }
    for (const char* name :
         {"split",   "split_exactly", "cut",       "shift",      "skew",   "specialise", "interchange",
          "reorder", "tile",          "fuse",      "distribute", "expand", "unroll",     "unroll_and_jam",
          "map",     "parallelise",   "vectorise", "pack",       "buffer", "compute_at"}) {
        EXPECT_NE(all.find(std::string(" ") + name + "("), std::string::npos) << name;
    }
}

}  // namespace
}  // namespace thalweg::harness
