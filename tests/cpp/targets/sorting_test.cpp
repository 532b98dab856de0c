// sort, select_ranks and argsort: the runtime against the nodes' own loops.
#include <fmt/core.h>

#include "targets/platforms.h"

namespace thalweg::harness {
namespace {

TEST(Sorting, TheRuntimeAgreesWithThePlainLoops) {
    for (const char* type : {"u16", "u64"}) {
        const Program program = parse(fmt::format(
            R"(function f(m: i64, n: i64, a: {0}[m, n], b: {0}[m, n], positions: i64[m, n], ranks: i64[1]) {{
            ranks[0] = 0
            library argsort(positions, a)
            library sort(a)
            library select_ranks(b, ranks)
            library sort(b)
        }})",
            type));
        const Runner runner = native(program);
        for (const Scalars& size :
             std::vector<Scalars>{{{"m", 2}, {"n", 0}}, {{"m", 33}, {"n", 7}}, {{"m", 1}, {"n", 70}}})
            EXPECT_TRUE(agree(program, runner, {.count = 1, .scalars = size}));
    }
}

}  // namespace
}  // namespace thalweg::harness
