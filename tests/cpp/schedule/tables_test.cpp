#include <fmt/format.h>

#include "ir/text.h"
#include "passes/passes.h"
#include "schedule/random_tables.h"
#include "schedule/replayed.h"
#include "targets/platforms.h"
#include "targets/plugin.h"

namespace thalweg::harness {
namespace {

constexpr Frame frame{
    "n: i64, m: i64, k: i64, size: i64", "size",
    "0 <= n & n <= size - 4 & size <= 100000 & 0 <= m & m <= size - 4 & 0 <= k & k <= size - 4", "i32"};

Scalars sizes(int64_t n, int64_t m, int64_t k) {
    return {{"n", n}, {"m", m}, {"k", k}, {"size", std::max({n, m, k}) + 4}};
}

std::string outcome(std::string_view body, std::string_view steps) {
    return replayed(frame.around(body), steps,
                    {sizes(0, 9, 5), sizes(1, 9, 5), sizes(4, 9, 5), sizes(13, 9, 5)});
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

TEST(TilePivots, RefusesAnOperandThatItsCellMayHaveJustWritten) {
    const auto paths = [](std::string_view cell) {
        return fmt::format("for p in 0..n {{ for i in 0..n {{ for j in 0..n {{ {} }} }} }}", cell);
    };
    const char* const step = "tile_pivots(p, 4, 2, 3, 2)";
    EXPECT_EQ(outcome(paths("b[i, j] = b[i, p] + a[p, j]; a[i, j] = a[i, p] - a[p, j] + 1"), step), "");
    EXPECT_REFUSED(paths("a[i, j] = a[i, p] - a[p, j] + 1; b[i, j] = b[i, p] + a[p, j]"), step, "again");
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

TEST(StoreLater, NeedsToKnowWhereItStoresWithoutTheData) {
    const auto sweep = [](std::string_view condition) {
        return fmt::format("map j in 0..n {{ if {} {{ x[j + 1] = y[j] + y[j + 2] }} }}", condition);
    };
    EXPECT_EQ(outcome(sweep("j % 2 == 0"), "split(j, 4)\nstore_later(j)"), "");
    EXPECT_REFUSED(sweep("x[j + 1] < 0"), "split(j, 4)\nstore_later(j)", "depends on data");
}

TEST(RollDiagonally, SeesRowsThatTakeTurnsInPairs) {
    const auto rows = [](int weight) {
        return fmt::format(
            "for i in 0..(n + 1) // 2 {{ x[0] = a[0, i * 2]\n"
            "for j in 1..m {{ x[j] = min(x[j - 1], y[j]) + y[j - 1] * 3 + b[i * 2, j] }}\n"
            "if i * 2 + 1 < n {{ y[0] = a[0, i * 2 + 1]\n"
            "for p in 1..m {{ y[p] = min(y[p - 1], x[p]) + x[p - 1] * {} + b[i * 2 + 1, p] }} }} }}",
            weight);
    };
    EXPECT_EQ(outcome(rows(3), "roll_diagonally(i, 4)"), "");
    EXPECT_REFUSED(rows(5), "roll_diagonally(i, 4)", "from the row before");
}

TEST(RollDiagonally, LetsARowHandAValueToTheNext) {
    const auto rows = [](std::string_view handed) {
        return fmt::format(
            "declare r: i32; r = 7\nfor i in 0..n {{ let v = y[i]; x[0] = v; declare d: i32; d = r\n"
            "for j in 1..m {{ let u = x[j]; x[j] = min(u, x[j - 1]) + d * 3; d = u }}\nr = {} }}\nc[0, 0] = "
            "r",
            handed);
    };
    EXPECT_EQ(outcome(rows("v"), "roll_diagonally(i, 4)"), "");
    EXPECT_REFUSED(rows("d"), "roll_diagonally(i, 4)", "from the row before");
}

TEST(ComputeOnce, NeedsTheSameValuesInEveryIterationAndNoneReplaced) {
    const auto rows = [](std::string_view added, std::string_view later) {
        return fmt::format(
            "map i in 0..n {{ declare t: i32[size]; t[0] = 5\n"
            "for j in 0..m {{ let v = t[j] * 3 + {}; t[j + 1] = v; a[i, j] = v - b[i, j] }}\n"
            "{}\nc[i, 0] = t[m] }}",
            added, later);
    };
    EXPECT_EQ(outcome(rows("x[j]", ""), "compute_once(i, t)"), "");
    EXPECT_REFUSED(rows("x[i]", ""), "compute_once(i, t)", "differ between iterations");
    EXPECT_REFUSED(rows("x[j]", "t[1] = 0"), "compute_once(i, t)", "set twice");
}

TEST(AbsorbFirst, LetsAPeeledColumnJoinAWavefront) {
    const auto rows = [](std::string_view added) {
        return fmt::format(
            "for i in 0..n {{ let v = a[i, 1]; a[i + 1, 0] = v * 3\n"
            "for j in 1..m {{ a[i + 1, j] = a[i + 1, j - 1] - a[i, j + 1] + {} }} }}",
            added);
    };
    EXPECT_EQ(outcome(rows("1"), "absorb_first(i)\nwavefront(i, i, 2, 4, 4) -> buffer"), "");
    EXPECT_REFUSED(rows("v"), "absorb_first(i)", "defined before it");
}

TEST(Wavefront, TakesOnePlaneOfAVolume) {
    EXPECT_EQ(
        outcome("declare v: i32[3, size, size]\n"
                "map p in 0..3 { map q in 0..size { map r in 0..size { v[p, q, r] = b[q, r] + i32(p) } } }\n"
                "for i in 0..n { for j in 0..m { v[1, i + 1, j + 1] = v[1, i + 1, j] + v[1, i, j + 1] - v[0, "
                "i, j] } }\n"
                "map s in 0..size { map t in 0..size { a[s, t] = v[1, s, t] } }",
                "wavefront(i, i, 1, 4, 4) -> own, below"),
        "");
}

TEST(Extremes, OfNumbersSkipNaNsInAnyOrder) {
    for (const char* step : {"r = select(r < v | r != r, v, r)", "r = select(r < v | v != v, r, v)"}) {
        const Program program =
            parse(fmt::format("function f(n: i64, first: f64, a: f64[n]) -> (r: f64) {{ r = sqrt(first)\n"
                              "for j in 0..n {{ let v = abs(sqrt(a[j])); {} }} }}",
                              step));
        PassContext context{.verify = true};
        const Program result = run_passes(program, optimisation_pipeline(), context);
        EXPECT_NE(to_text(result).find("map j"), std::string::npos) << step;
        EXPECT_TRUE(agree(program, result, {.count = 24}));
        EXPECT_TRUE(agree(program, result, {.count = 24, .scalars = {{"n", 1}}}));
    }
}

// Returns the steps.
std::string check_table(uint64_t seed) {
    Dice dice(seed);
    const auto type = dice.pick<std::string>({"f64", "f32", "i64", "i32", "i32"});
    int count = 0;
    const std::string text = random_table(dice, type, count);
    SCOPED_TRACE("seed " + std::to_string(seed) + "\n" + text);
    const Program program = frame.of(type).around(text);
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
         {"tile_pivots", "tile_intervals", "fill_by_lengths", "pipeline_sweeps", "privatise_until_last"})
        EXPECT_NE(all.find(name), std::string::npos) << name;
}

}  // namespace
}  // namespace thalweg::harness
