#include <fmt/format.h>

#include "ir/error.h"
#include "ir/text.h"
#include "passes/passes.h"
#include "schedule/random_tables.h"
#include "targets/platforms.h"
#include "targets/plugin.h"

namespace thalweg::harness {
namespace {

Program program_of(std::string_view body, std::string_view type = "i32") {
    return parse(
        fmt::format("function f(n: i64, m: i64, k: i64, size: i64, a: {1}[size, size], b: {1}[size, size], "
                    "c: {1}[size, size], x: {1}[size], y: {1}[size]) {{\n"
                    "guard (0 <= n) & (n <= size - 4) & (size <= 100000)\nguard (0 <= m) & (m <= size - 4)\n"
                    "guard (0 <= k) & (k <= size - 4)\n{0}\n}}",
                    body, type));
}

Scalars sizes(int64_t n, int64_t m, int64_t k) {
    return {{"n", n}, {"m", m}, {"k", k}, {"size", std::max({n, m, k}) + 4}};
}

// "" if the step is accepted and keeps the program's meaning, and otherwise why not.
std::string outcome(std::string_view body, std::string_view step) {
    const Program before = program_of(body);
    try {
        const Program after = schedule::replay(
            before, schedule::parse(fmt::format("thalweg schedule 1\nfunction f {{\n{}\n}}", step)));
        for (const int n : {0, 1, 4, 13}) {
            const auto same = agree(before, after, {.count = 1, .scalars = sizes(n, 9, 5)});
            if (!same) return same.message();
        }
    } catch (const UserError& error) {
        return error.what();
    }
    return "";
}

#define EXPECT_REFUSED(body, step, reason) \
    EXPECT_PRED_FORMAT2(::testing::IsSubstring, reason, outcome(body, step))

TEST(TilePivots, IsExactWhenAPivotsOwnRowChanges) {
    const auto paths = [](std::string_view through) {
        return fmt::format(
            "for p in 0..n {{ for i in 0..n {{ for j in 0..n {{ a[i, j] = min(a[i, j], {}) }} }} }}",
            through);
    };
    const char* const step = "tile_pivots(p, 4, 2, 3, 2)";
    EXPECT_EQ(outcome(paths("a[i, p] + a[p, j] - 7"), step), "");
    EXPECT_REFUSED(paths("a[i, p] + a[p, j] + a[j, i]"), step, "more than the pivot's row and column");
}

TEST(TileIntervals, NeedsATotalThatIsTheSameInAnyOrder) {
    const auto table = [](std::string_view step) {
        return fmt::format(
            "for d in 1..n {{ for i in 0..n - d {{ for p in i..i + d {{ a[i, i + d] {} a[i, p] + "
            "a[p + 1, i + d] }} }} }}",
            step);
    };
    EXPECT_EQ(outcome(table("max="), "tile_intervals(d, 4, 2, 2, 2)"), "");
    EXPECT_REFUSED(table("= 3 * a[i, i + d] +"), "tile_intervals(d, 4, 2, 2, 2)", "order of the splits");
    EXPECT_EQ(outcome(table("= 3 * a[i, i + d] +"), "fill_by_lengths(d)"), "");
    EXPECT_REFUSED(table("= a[i + 1, i + d + 1] +"), "fill_by_lengths(d)", "shorter intervals");
}

TEST(PipelineSweeps, WritesOnlyTheCellsThatTheSweepsDo) {
    const auto sweeps = [](std::string_view read) {
        return fmt::format(
            "for t in 0..k {{ for i in 0..n {{ for j in 0..m {{ if b[i, j] < 1 {{ a[i + 1, j + 1] = "
            "a[i + 1, j] + 3 * a[i, j + 3] - {} }} }} }} }}",
            read);
    };
    EXPECT_EQ(outcome(sweeps("a[i + 2, j]"), "pipeline_sweeps(t, 2, 2, 3, 4)"), "");
    EXPECT_REFUSED(sweeps("a[j, i]"), "pipeline_sweeps(t, 2, 2, 3, 4)", "not used as neighbours");
}

TEST(DivertScratch, NeedsTheLastIterationToWriteWhatTheOthersDo) {
    const auto rows = [](std::string_view length) {
        return fmt::format(
            "for i in 0..n {{ y[0] = x[i]\nfor j in 0..{} {{ y[j + 1] = y[j] + b[i, j]\n"
            "a[i, j] = y[j + 1] }} }}",
            length);
    };
    EXPECT_EQ(outcome(rows("m"), "divert_scratch(i, y) -> t\nprivatise(t, i)\nmap(i)"), "");
    EXPECT_REFUSED(rows("n - i"), "divert_scratch(i, y)", "the same elements");
}

// Returns the steps.
std::string check_table(uint64_t seed) {
    Dice dice(seed);
    const auto type = dice.pick<std::string>({"f64", "f32", "i64", "i32", "i32"});
    int count = 0;
    const std::string text = random_table(dice, type, count);
    SCOPED_TRACE("seed " + std::to_string(seed) + "\n" + text);
    const Program program = program_of(text, type);
    const Platform& platform = seed % 3 != 0 ? usual_platform() : platforms()[seed / 3 % platforms().size()];
    Machine machine = machine_with(platform.instructions);
    machine.thread_cycles = 1;
    machine.threads = seed % 5 == 0 ? 1 : many_threads;
    machine.cache_bytes = {512 << (seed % 7), 4096, 16384};
    const auto at_random = [&](const Program& input, PassContext& context) {
        const auto step = [&](schedule::Draft& draft) {
            if (draft.stmt().as<Loop>() == nullptr) return;
            draft.attempt("", [&] { random_table_step(draft, dice, schedule::name_of(draft.stmt())); });
        };
        return schedule::apply_strategies(input, {step}, context);
    };
    const bool is_automatic = seed % 2 == 0;
    const Pass scheduling =
        is_automatic ? scheduling_pass(find_target("openmp"), machine) : Pass{"schedule", at_random};
    PassContext context{.verify = true};
    const Program result = run_passes(program, optimisation_pipeline({scheduling}), context);
    const auto trials = [&](int most) {
        const int n = dice.between(most / 2, most);
        const int m = dice.between(most / 2, most);
        return Trials{.count = 1, .scalars = sizes(n, m, dice.between(3, 7)), .first_seed = seed};
    };
    for (const int most : {2, 20}) EXPECT_TRUE(agree(program, result, trials(most))) << context.schedule;
    if (is_automatic) {
        EXPECT_TRUE(agree(program, native(result, platform), trials(70))) << platform << context.schedule;
    }
    return context.schedule;
}

TEST(RandomTables, AgreeUnderRandomAndAutomaticSchedules) {
    std::string all;
    for (const uint64_t seed : seeds(36)) EXPECT_NO_THROW(all += check_table(seed)) << "seed " << seed;
    for (const char* name :
         {"tile_pivots", "tile_intervals", "fill_by_lengths", "pipeline_sweeps", "divert_scratch"})
        EXPECT_NE(all.find(name), std::string::npos) << name;
}

}  // namespace
}  // namespace thalweg::harness
