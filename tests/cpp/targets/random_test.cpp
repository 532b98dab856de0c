#include "support/random_program.h"
#include "targets/emulator.h"
#include "targets/platforms.h"

namespace thalweg::harness {
namespace {

TEST(CompiledRandomPrograms, AgreeWithTheInterpreter) {
    for (const uint64_t seed : seeds(96)) {
        // The optimiser leaves other shapes of loop than the front ends do.
        PassContext context;
        const Program program = run_passes(
            random_program(seed), seed / 2 % 2 == 0 ? optimisation_pipeline() : std::vector<Pass>(), context);
        const Trials trials{
            .count = 1, .values = seed % 2 == 0 ? Values::Exact : Values::Rough, .first_seed = seed};
        // Long enough in one axis to fill several vectors and leave a tail.
        const std::vector<Scalars> sizes{{},
                                         {},
                                         {{"n", 37}, {"m", 3}, {"k", 2}},
                                         {{"n", 3}, {"m", 35}, {"k", 4}},
                                         {{"n", 5}, {"m", 2}, {"k", 19}}};
        // Half go to the platform that most users have.
        const Platform& platform =
            seed / 4 % 2 == 0 ? usual_platform() : platforms()[seed / 8 % platforms().size()];
        SCOPED_TRACE("seed " + std::to_string(seed));
        EXPECT_NO_THROW(EXPECT_TRUE(compiles_right(program, platform, sizes, trials)));
    }
}

TEST(CompiledRandomPrograms, AgreeOnEmulatedNeon) {
    for (const uint64_t seed : seeds(16)) {
        PassContext context;
        const Program program = random_program(seed);
        EXPECT_TRUE(agrees_on_neon(program, run_passes(program, optimisation_pipeline(), context),
                                   {{{"n", 37}, {"m", 3}, {"k", 2}}, {{"n", 3}, {"m", 19}, {"k", 5}}}))
            << "seed " << seed;
    }
}

}  // namespace
}  // namespace thalweg::harness
