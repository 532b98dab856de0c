// The strategies for passes over memory, on the shapes that they look for.
#include <fmt/format.h>

#include "ir/error.h"
#include "ir/text.h"
#include "schedule/random_passes.h"
#include "schedule/replayed.h"
#include "targets/platforms.h"
#include "targets/plugin.h"

namespace thalweg::harness {
namespace {

Program scheduled(const Program& program, const Pass& scheduling, std::string& steps) {
    PassContext context{.verify = true};
    Program result = run_passes(program, optimisation_pipeline({scheduling}), context);
    steps += context.schedule;
    return result;
}

Pass automatic(InstructionSet instructions) {
    Machine machine = machine_with(instructions);
    machine.threads = 2;
    machine.cache_bytes = {512, 512, 256};
    return scheduling_pass(find_target("openmp"), machine);
}

constexpr Frame frame{"n: i64, m: i64, k: i64", "70",
                      "0 <= n & n <= 66 & 0 <= m & m <= 66 & 0 <= k & k <= 66"};

TEST(RandomPasses, KeepTheirMeaningAndUseEveryPrimitive) {
    std::string steps;
    for (const uint64_t seed : seeds(90)) {
        Dice dice(seed);
        int count = 0;
        const auto type = dice.pick<std::string>({"f64", "f32", "i64", "i32"});
        const std::string body = random_pass(dice, type, count);
        SCOPED_TRACE("seed " + std::to_string(seed) + "\n" + body);
        const Program program = frame.of(type).around(body);
        const auto at_random = [&](schedule::Draft& draft) {
            for (int tries = 0; tries < 3 && draft.stmt().as<Loop>() != nullptr; tries++)
                draft.attempt("", [&] { random_pass_step(draft, dice, schedule::name_of(draft.stmt())); });
        };
        const Pass random{"schedule", [&](const Program& input, PassContext& context) {
                              return schedule::apply_strategies(input, {at_random}, context);
                          }};
        const Program result =
            scheduled(program, seed % 3 == 0 ? random : automatic(InstructionSet::Sse2), steps);
        const std::vector<Scalars> sizes{{{"n", 19}, {"m", 41}, {"k", 5}}, {{"n", 2}, {"m", 9}, {"k", 0}}};
        for (const Scalars& scalars : sizes)
            EXPECT_TRUE(agree(program, result, {.count = 1, .scalars = scalars, .first_seed = seed}));
        if (seed % 8 == 1) {
            EXPECT_TRUE(
                agree(program, native(result), {.count = 1, .scalars = sizes[0], .first_seed = seed}));
        }
    }
    for (const char* name :
         {"update_in_place(", "keep_in_registers(", "stop_when_settled(", "isolate(", "compensate(", " bin("})
        EXPECT_PRED_FORMAT2(::testing::IsSubstring, name, steps);
}

TEST(Bins, MakeNoChainOfAPairwiseSum) {
    const auto steps = steps_of("bin(g, 4, 4)");
    const auto sums = [](std::string_view loops) {
        return frame.around(
            fmt::format("map g in 0..n {{ {} {{ if x[i] == y[g] {{ b[g, j] += a[j, i] }} }} }} }}", loops));
    };
    EXPECT_NO_THROW(schedule::replay(sums("map i in 0..m { map j in 0..k"), steps));
    EXPECT_THROW(schedule::replay(sums("map j in 0..k { map i in 0..m"), steps), UserError);
}

TEST(Settling, ReadsNothingThatAMapAccumulates) {
    const auto steps = steps_of("stop_when_settled(j)");
    const auto search = [](std::string_view outer) {
        return frame.around(
            fmt::format("declare found: bool; found = false; {} i in 0..n {{ for j in 0..m "
                        "{{ found |= a[i, j] < 0.0 }} }}; x[0] = select(found, 1.0, 0.0)",
                        outer));
    };
    EXPECT_TRUE(agree(search("for"), schedule::replay(search("for"), steps),
                      {.count = 1, .scalars = {{"n", 5}, {"m", 7}, {"k", 0}}}));
    EXPECT_THROW(schedule::replay(search("map"), steps), UserError);
}

TEST(Rows, AreJammedAsFarAsRegistersAndThreadsAllow) {
    const Program program = frame.around(R"(
        map i in 0..n { map j in 0..m { y[i] += a[i, j] * x[j]; z[j] += a[i, j] * b[0, i] } })");
    const Program single =
        frame.around("map i in 0..n { map j in 0..m { y[i] += a[i, j] * x[j]; z[j] += a[i, j] } }");
    std::string wide;
    std::string narrow;
    const Program result = scheduled(single, automatic(InstructionSet::Avx512), wide);
    scheduled(program, automatic(InstructionSet::Avx2), narrow);
    EXPECT_PRED_FORMAT2(::testing::IsSubstring, "unroll_and_jam(i, 8, thread_count() * 8)", wide);
    EXPECT_PRED_FORMAT2(::testing::IsSubstring, "unroll_and_jam(i, 4, thread_count() * 4)", narrow);
    EXPECT_PRED_FORMAT2(::testing::IsSubstring, "library prefetch(a",
                        to_text(translate(result, eager_options()).lowered));
    EXPECT_TRUE(compiles_right(result, usual_platform(), {{{"n", 15}, {"m", 9}}, {{"n", 43}, {"m", 37}}},
                               {.count = 1}));
}

}  // namespace
}  // namespace thalweg::harness
