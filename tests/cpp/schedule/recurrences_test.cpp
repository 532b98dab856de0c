#include <fmt/format.h>

#include "ir/error.h"
#include "ir/text.h"
#include "passes/optimised.h"
#include "schedule/replayed.h"
#include "schedule/schedule.h"
#include "targets/platforms.h"

namespace thalweg::harness {
namespace {

constexpr Frame frame{"n: i64", "n + 2", "0 <= n & n <= 100000"};

std::string outcome(std::string_view body, std::string_view steps) {
    return replayed(frame.around(body), steps, {{{"n", 0}}, {{"n", 1}}, {{"n", 4}}, {{"n", 9}}, {{"n", 14}}});
}

#define EXPECT_REFUSED(body, steps, reason) \
    EXPECT_PRED_FORMAT2(::testing::IsSubstring, reason, outcome(body, steps))

TEST(Privatise, NeedsEachElementWrittenBeforeItIsRead) {
    const auto rows = [](int first, std::string_view later) {
        return fmt::format(
            "declare t: f64[n + 2]\nfor i in 0..n {{ t[{}] = x[i]\n"
            "for j in 1..n {{ t[j] = t[j - 1] * 0.5 + a[i, j] }}\nfor k in 0..n {{ b[i, k] = t[n - 1 - k] }} "
            "}}\n{}",
            first, later);
    };
    EXPECT_EQ(outcome(rows(0, ""), "privatise(t, i)\nmap(i)\nsplit(i, 4)\nspread(i)"), "");
    EXPECT_REFUSED(rows(1, ""), "privatise(t, i)", "that it has not written");
    EXPECT_REFUSED(rows(0, "y[0] = t[0]"), "privatise(t, i)", "used outside");
}

TEST(Wavefront, NeedsALagThatPassesTheNeighbourAboveAndToTheRight) {
    const char* const table =
        "for i in 0..n { for j in 0..n { a[i + 1, j + 1] = (a[i + 1, j] + a[i, j + 2]) * 0.5 } }";
    EXPECT_REFUSED(table, "split(i, 4)\nwavefront(i, i, 1, 3)", "where another may write it");
    EXPECT_EQ(outcome(table, "split(i, 4)\nwavefront(i, i, 2, 3)"), "");
    EXPECT_EQ(outcome(table, "wavefront(i, i, 2, 3, 2)"), "");
    EXPECT_REFUSED(table, "wavefront(i, i, 2, 3)", "split them first");
}

TEST(RollDiagonally, NeedsEveryCellWrittenAndTheEdgeCopied) {
    const auto rows = [](std::string_view guard, int first) {
        return fmt::format(
            "for i in 0..n {{ x[0] = a[0, i]\nfor j in 1..n + 1 {{ if {} {{ x[j] = (x[j - 1] + y[j] - y[j - "
            "1]) * 0.5 }} }}\n"
            "for k in {}..n + 1 {{ y[k] = x[k] }} }}",
            guard, first);
    };
    const char* const steps = "prune(i)\nroll_diagonally(i, 4)";
    EXPECT_EQ(outcome(rows("0 < j", 0), steps), "");
    EXPECT_REFUSED(rows("a[i, j] > 0", 0), steps, "an older row's value");
    EXPECT_REFUSED(rows("0 < j", 1), steps, "from the row before");
}

TEST(StartSums, TakesOnlyTermsThatAreFinal) {
    const auto lower = [](int ahead) {
        return fmt::format(
            "for i in 0..n {{ for j in i..n {{ for k in 0..i {{ a[i, j] = a[i, j] - a[i, k] * a[k + {}, j] * "
            "0.001 }} }} }}",
            ahead);
    };
    const char* const steps = "split(i, 4) -> io\nstart_sums(i, k, io * 4, 2, 2, 3)";
    EXPECT_EQ(outcome(lower(0), steps), "");
    EXPECT_REFUSED(lower(1), steps, "before a sum reads it");
}

TEST(CheckFirst, IsRefusedWhereAnArgumentIsWrittenFirst) {
    EXPECT_REFUSED("for i in 0..n { check y[i] > 0 else ValueError(\"y\")\nx[i] = 1 }", "check_first(i)",
                   "writes an argument");
}

TEST(Tabulate, NeedsALoopThatIsLinearInItsBits) {
    const auto shifts = [](int tested) {
        return fmt::format(
            "declare r: i32; r = i32(n) + 99\nfor i in 0..n {{ for j in 0..3 {{ r = select((r & {}) != 0, (r "
            ">> 1) ^ 40961, r >> 1) }} }}\n"
            "x[0] = f64(r)",
            tested);
    };
    EXPECT_EQ(outcome(shifts(1), "tabulate_bits(i, 4)"), "");
    EXPECT_REFUSED(shifts(3), "tabulate_bits(i, 4)", "not linear");
}

TEST(Channels, TheirStateIsLaidOutForVectors) {
    const Program bank =
        parse(R"(function f(n: i64, m: i64, k: i64, x: f32[n, m], s: f32[m, k, 2], gain: f32[m, k] readonly) {
        for t in 0..n { for c in 0..m {
            declare y: f32; y = x[t, c]
            for b in 0..k { y = y * gain[c, b] + s[c, b, 0]; s[c, b, 0] = y * s[c, b, 1] }
            x[t, c] = y
        } }
    })");
    CompileOptions options = eager_options();
    options.optimise = true;
    EXPECT_PRED_FORMAT2(::testing::IsSubstring, "buffer(", translate(bank, options).schedule);
    const Runner compiled = native(bank, usual_platform(), options);
    for (const auto& [n, m, k] : {std::array{40, 2, 0}, {3, 9, 2}, {32, 31, 3}})
        EXPECT_TRUE(agree(bank, compiled, {.count = 1, .scalars = {{"n", n}, {"m", m}, {"k", k}}}));
}

TEST(Transposition, IsRightForEachWidthDirectionAndSlant) {
    size_t turn = 0;
    for (const char* type : {"f64", "f32", "i16"}) {
        const Program program = frame.of(type).around(
            "map i in 0..n { map j in 1..n + 1 { a[j, i] = b[n - i, j] } }\n"
            "map p in 0..n { map q in p..n + 2 { b[p, n + 1 - q] = a[q, p] } }");
        for (const Platform& platform : {usual_platform(), platforms()[turn++ * 3 % platforms().size()]})
            EXPECT_TRUE(
                compiles_right(program, platform, {{{"n", 3}}, {{"n", 16}}, {{"n", 43}}}, {.count = 1}))
                << type;
    }
}

TEST(Extremes, AConditionalStoreOfAnIntegerIsAReduction) {
    const auto longest = [](std::string_view stored) {
        return optimise(fmt::format(R"(function f(n: i64, a: i64[n], d: i64[n]) -> (r: i64) {{
            declare best: i64[n + 1]; map e in 0..n + 1 {{ best[e] = 0 }}
            for j in 0..n {{ declare v: bool; v = false; if 0 < a[j] {{ v = best[0] < d[j] }}; if v {{ best[0] = {} }} }}
            r = best[0] + best[n]
        }})",
                                    stored))
            .outline();
    };
    EXPECT_EQ(longest("d[j]"), "heap1 map map{if}");
    EXPECT_EQ(longest("a[j]"), "heap1 map for{if if}");
}

TEST(Extremes, ATypeTagFollowsFromTheFirstAndLastValues) {
    const auto tagged = [](int otherwise) {
        return optimise(fmt::format(
                            R"(function f(n: i64, first: i64, old: i64, a: i64[n]) -> (tag: i64, best: i64) {{
            best = first; tag = old
            for j in 0..n {{ tag = select(best < a[j], 1, select(tag == 0, {}, 1)); best = select(best < a[j], a[j], best) }}
        }})",
                            otherwise),
                        {}, {.count = 24})
            .outline();
    };
    EXPECT_EQ(tagged(0), "map");
    EXPECT_EQ(tagged(2), "for");
}

}  // namespace
}  // namespace thalweg::harness
