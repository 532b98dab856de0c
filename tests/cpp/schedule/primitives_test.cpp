#include "schedule/primitives.h"

#include <fmt/format.h>

#include "ir/error.h"
#include "ir/text.h"
#include "passes/optimised.h"
#include "schedule/replayed.h"
#include "schedule/schedule.h"
#include "toolchain/files.h"

namespace thalweg::harness {
namespace {

constexpr Frame frame{"n: i64, m: i64", "n + 2", "0 <= n & n <= 100000"};

// The program after the steps, which must keep its meaning.
Optimised after(std::string_view body, std::string_view steps) {
    const Program before = frame.around(body);
    Optimised result{schedule::replay(before, steps_of(steps))};
    for (const int n : {0, 1, 3, 4, 5, 9}) {
        EXPECT_TRUE(agree(before, result.program, {.count = 1, .scalars = {{"n", n}, {"m", 3}}})) << steps;
    }
    return result;
}

std::string refusal(std::string_view body, std::string_view steps) {
    try {
        schedule::replay(frame.around(body), steps_of(steps));
    } catch (const UserError& error) {
        return error.what();
    }
    return "accepted";
}

#define EXPECT_REFUSED(body, steps, reason) \
    EXPECT_PRED_FORMAT2(::testing::IsSubstring, reason, refusal(body, steps))

const char* const copy = "for i in 0..n { for j in 0..n { b[i, j] = a[j, i] } }";
const char* const slanted =
    "for i in 0..n { for j in 0..n { a[i + 1, j] = a[i, j + 1] * 0.5 + a[i + 1, j + 1] } }";
const char* const checked =
    R"(for i in 0..n { for j in 0..n { check a[i, j] != 1.0 else ValueError("one"); b[i, j] = 2.0 } })";

TEST(Primitives, DivideALoopAndKeepItsExits) {
    const char* search = "out: for i in 0..n { if x[i] > 1.0 { exit out }; y[i] = x[i] }";
    EXPECT_EQ(after(search, "split(i, 4)").outline(), "for{for{if{exit}}}");
    EXPECT_EQ(after(search, "split(i, n + 1)").outline(), "for{for{if{exit}}}");
    EXPECT_EQ(after(search, "cut(i, 2)").outline(), "do{for{if{exit}} for{if{exit}}}");
    EXPECT_EQ(after(search, "split_exactly(i, 2); unroll(i)").outline(),
              "do{for{if{exit} if{exit}} for{if{exit}}}");
    EXPECT_REFUSED(search, "split(i, n)", "the size may be below 1");
    EXPECT_REFUSED("for i in 0..m { x[0] = x[0] * 0.5 }", "split(i, 4)", "near overflow");
    after("for i in 0..m { x[0] = x[0] * 0.5 }", "specialise(i, (0 <= m) & (m < 1000)); split(i, 4)");
}

TEST(Primitives, InterchangeSolvesTriangularBounds) {
    const auto result = after("for i in 0..n { for j in 0..i { b[i, j] = a[j, i] } }", "interchange(i, j)");
    EXPECT_PRED_FORMAT2(::testing::IsSubstring, "for j in 0..n - 1", result.text());
    after("for i in 0..n { for j in i..n { for k in i..j { b[i, j] = b[i, j] + a[i, k] } } }",
          "reorder(i, k, j, i)");
}

TEST(Primitives, SkewingMakesTilesAndWavefrontsLegal) {
    EXPECT_REFUSED(slanted, "interchange(i, j)", "reads a where another may write it");
    EXPECT_REFUSED(slanted, "tile(i, 2, j, 2)", "where another may write it");
    EXPECT_EQ(after(slanted, "skew(j, i, 1); tile(i, 2, j, 4)").outline(), "for{for{for{for}}}");
    EXPECT_REFUSED(slanted, "skew(j, i, 1); interchange(i, j); vectorise(i)", "an iteration");
    EXPECT_EQ(after(slanted, "skew(j, i, 2); interchange(i, j); vectorise(i)").outline(), "for{map}");
}

TEST(Primitives, ErrorsKeepTheirOrder) {
    after(checked, "split(i, 2)");
    for (const char* steps : {"interchange(i, j)", "unroll_and_jam(i, 2)", "parallelise(i)"})
        EXPECT_REFUSED(checked, steps, "may raise an error");
    EXPECT_REFUSED(checked, "buffer(i, b)", "may stop before");
}

TEST(Primitives, FusionMayNeedAShift) {
    const char* stages =
        "for i in 0..n + 1 { y[i] = x[i] * 2 }; let unused = n + 1; for k in 0..n { a[0, k] = y[k + 1] }";
    EXPECT_REFUSED(stages, "fuse(i, k)", "reads y");
    EXPECT_EQ(after(stages, "shift(k, 1); fuse(i, k)").outline(), "for{if}");
}

TEST(Primitives, DistributionMayNeedAnExpansion) {
    const char* row = "for i in 0..n { declare s: f64; s = x[i] * 2; y[i] = s + 1 }";
    EXPECT_REFUSED(row, "distribute(i, 2)", "expand it first");
    EXPECT_EQ(after(row, "expand(i, s); distribute(i, 1)").outline(), "heap1 for for");
    EXPECT_REFUSED("for i in 0..n { x[i + 1] = y[i]; y[i + 1] = x[i] }", "distribute(i, 1)", "reads y");
}

TEST(Primitives, JammingJoinsInnerLoops) {
    EXPECT_EQ(after(copy, "unroll_and_jam(i, 3)").outline(), "for{for} for{for}");
    EXPECT_REFUSED(slanted, "unroll_and_jam(i, 2)", "an iteration reads a");
}

TEST(Primitives, StagingUsesSmallArrays) {
    EXPECT_PRED_FORMAT2(::testing::IsSubstring, "stack f64[4, 2] strides [1, 4]",
                        after(copy, "tile(i, 2, j, 4) -> io, jo; pack(jo, a, 1, 0)").text());
    after(copy, "tile(i, 2, j, 4) -> io, jo; parallelise(io); buffer(jo, b)");
    after("map i in 0..n { map j in 0..n { y[j] += a[i, j] } }", "split(i, 2) -> io; buffer(io, y)");
    EXPECT_REFUSED(copy, "pack(i, b)", "buffer it instead");
    EXPECT_REFUSED("map i in 0..2 { for j in 0..n // 2 { x[2 * j + i] = 1.0 } }", "buffer(i, x)",
                   "other iterations");
}

TEST(Primitives, AProducerIsComputedWhereItIsRead) {
    const auto stages = [](std::string_view target) {
        return fmt::format(
            "declare t: f64[n + 1]; map i in 0..n + 1 {{ t[i] = x[i] * 2 }}\n"
            "for k in 0..n {{ {}[k] = t[k] + t[k + 1] }}",
            target);
    };
    EXPECT_PRED_FORMAT2(::testing::IsSubstring, "stack f64[5]",
                        after(stages("y"), "split(k, 4) -> ko; compute_at(t, ko)").text());
    EXPECT_REFUSED(stages("x"), "compute_at(t, k)", "x changes in between");
}

Program with_pairwise_sums(std::string_view body) {
    Program sums = frame.around(body);
    sums.functions[0].body = rewrite(sums.functions[0].body, [](const Stmt& stmt) {
        if (stmt.as<Tasklet>() == nullptr || !stmt.as<Tasklet>()->combiner) return Block{stmt};
        Tasklet update = *stmt.as<Tasklet>();
        Combiner pairwise = *update.combiner;
        pairwise.pairwise = true;
        update.combiner = std::make_shared<const Combiner>(pairwise);
        return Block{stmt.with(update)};
    });
    return sums;
}

TEST(Primitives, JammingKeepsALongSumInAMap) {
    const Program sums =
        with_pairwise_sums("for i in 0..n { map j in 0..n { a[i + 1, j + 1] = a[i, j]\ny[i] += b[i, j] } }");
    EXPECT_THROW(schedule::replay(sums, steps_of("unroll_and_jam(i, 2)")), UserError);
    EXPECT_NO_THROW(schedule::replay(sums, steps_of("specialise(i, n < 100); unroll_and_jam(i, 2)")));
}

TEST(Primitives, LongSumsStayPairwise) {
    const Program sums = with_pairwise_sums("map i in 0..n { map j in 0..n { y[i] += a[i, j] } }");
    EXPECT_THROW(schedule::replay(sums, steps_of("interchange(i, j)")), UserError);
    EXPECT_THROW(schedule::replay(sums, steps_of("vectorise(i)")), UserError);
    EXPECT_NO_THROW(schedule::replay(sums, steps_of("specialise(i, n < 100); interchange(i, j)")));
}

TEST(Schedules, BadStepsAreRefusedAtTheirLine) {
    EXPECT_REFUSED(copy, "split(i, 2)\nshuffle(i)",
                   "steps:4: shuffle(i) is refused: there is no such primitive");
    EXPECT_REFUSED(copy, "split(q, 2)", "there is no loop, array or library node q");
    EXPECT_REFUSED(copy, "split(i)", "at least 2 arguments");
    EXPECT_REFUSED(copy, "split(i, 0.5)", "must be an i64");
    EXPECT_REFUSED(copy, "split(i, 2) -> p, q", "it has 1 results");
    EXPECT_REFUSED(copy, "specialise(i, j < 3)", "steps:3");
    EXPECT_REFUSED(copy, "specialise(i, j < 4)", "set inside the loop");
    EXPECT_REFUSED(copy, "vectorise(i); parallelise(j)", "a loop around it is vectorised");
    EXPECT_THROW(schedule::parse("thalweg schedule 2"), UserError);
    EXPECT_THROW(schedule::parse("thalweg schedule 1\nfunction f { split(i, 2)"), UserError);
    EXPECT_THROW(schedule::replay(frame.around(copy), schedule::parse("thalweg schedule 1 function g {}")),
                 UserError);
}

TEST(Schedules, TextRoundTripsHoweverItWasSaved) {
    const std::string text =
        "thalweg schedule 1\nfunction f {\n    specialise(i, 8 < n) -> small\n    tile(i, 32, j, max(n // 4, "
        "1)) -> io, jo\n}\n";
    EXPECT_EQ(schedule::to_text(schedule::parse(text)), text);
    std::string windows = "\xef\xbb\xbf";
    for (const char letter : text) windows += letter == '\n' ? "  \r\n" : std::string(1, letter);
    EXPECT_EQ(schedule::to_text(schedule::parse(windows)), text);
}

TEST(Schedules, EveryPrimitiveIsDocumented) {
    const std::string manual = toolchain::read_file(THALWEG_TESTS_DIR "/../docs/schedules.md").value_or("");
    for (const schedule::Primitive& primitive : schedule::primitives())
        EXPECT_NE(manual.find(fmt::format("`{}(", primitive.name)), std::string::npos) << primitive.name;
}

}  // namespace
}  // namespace thalweg::harness
