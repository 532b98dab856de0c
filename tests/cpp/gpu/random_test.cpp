#include "gpu/devices.h"
#include "support/random_program.h"

namespace thalweg::harness {
namespace {

TEST(GpuRandomPrograms, AgreeWithTheInterpreter) {
    const int64_t launches = device::counts().launches;
    for (const uint64_t seed : seeds(12)) {
        const Trials trials{
            .count = 1, .values = seed % 2 == 0 ? Values::Exact : Values::Rough, .first_seed = seed};
        const std::vector<Scalars> sizes{{},
                                         {{"n", 37}, {"m", 3}, {"k", 2}},
                                         {{"n", 3}, {"m", 35}, {"k", 4}},
                                         {{"n", 5}, {"m", 2}, {"k", 19}}};
        const Offloading how{
            .on = {devices()[seed / 2 % devices().size()]}, .optimise = seed % 3 != 0, .launches = false};
        SCOPED_TRACE("seed " + std::to_string(seed));
        EXPECT_NO_THROW(EXPECT_TRUE(offloads_right(random_program(seed), sizes, trials, how)));
    }
    EXPECT_GT(device::counts().launches, launches);
}

TEST(GpuRandomPrograms, BuildForEveryVendor) {
    for (const uint64_t seed : seeds(2))
        EXPECT_TRUE(builds_for_gpus(random_program(seed), true, false)) << "seed " << seed;
}

}  // namespace
}  // namespace thalweg::harness
