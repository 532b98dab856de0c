#include <fmt/format.h>

#include "analysis/nests.h"
#include "ir/text.h"
#include "passes/passes.h"
#include "schedule/random_algebra.h"
#include "schedule/replayed.h"
#include "targets/platforms.h"
#include "targets/plugin.h"

namespace thalweg::harness {
namespace {

constexpr Frame frame{"n: i64, m: i64, k: i64, size: i64", "size",
                      "0 <= n & n < size & size <= 100000 & 0 <= m & m < size & 0 <= k & k < size"};

Scalars sizes(int64_t n, int64_t m) {
    return {{"n", n}, {"m", m}, {"k", 6}, {"size", std::max<int64_t>({n, m, 6}) + 2}};
}

std::string outcome(std::string_view body, std::string_view steps) {
    return replayed(frame.around(body), steps, {sizes(0, 3), sizes(3, 0), sizes(1, 1), sizes(9, 37)});
}

// Returns the steps, which must keep the meaning. The caches are small enough for the sizes to fill them.
std::string scheduled(const Program& program, const Platform& platform,
                      const std::vector<Scalars>& all_sizes) {
    Machine machine = machine_with(platform.instructions);
    machine.thread_cycles = 8;
    machine.threads = many_threads;
    machine.cache_bytes = {1024, 8192, 65536};
    PassContext context{.verify = true};
    const Program result = run_passes(
        program, optimisation_pipeline({scheduling_pass(find_target("openmp"), machine)}), context);
    const Runner compiled = native(result, platform);
    EXPECT_TRUE(agree(program, result, {.count = 1, .scalars = all_sizes[0]})) << context.schedule;
    for (const Scalars& scalars : all_sizes)
        EXPECT_TRUE(agree(program, compiled, {.count = 1, .scalars = scalars})) << context.schedule;
    return context.schedule;
}

#define EXPECT_HAS(text, part) EXPECT_PRED_FORMAT2(::testing::IsSubstring, part, text)

std::string both_ways(std::string_view column) {
    return fmt::format(
        "for i in 0..n {{ for j in 0..m {{ y[i] = y[i] + a[i, j] * x[j]\nz[j] = {} + a[i, j] * x[i] }} }}",
        column);
}

TEST(SumRows, KeepsTheOrderAlongRowsAndDownColumns) {
    EXPECT_EQ(outcome(both_ways("z[j]"), "sum_rows(i, 4, 2, 8)"), "");
    EXPECT_HAS(outcome(both_ways("z[j + 1]"), "sum_rows(i, 4, 2, 8)"), "meet in z");
    EXPECT_HAS(outcome(both_ways("y[i]"), "sum_rows(i, 4, 2, 8)"), "not complete");
    EXPECT_HAS(outcome(both_ways("b[j, i]"), "sum_rows(i, 4, 2, 8)"), "does not lie along");
}

TEST(Stagger, NeedsNothingFromThePartToTheRight) {
    EXPECT_EQ(outcome(both_ways("z[j]"), "stagger(i, 1, 2, 3)"), "");
    EXPECT_HAS(outcome(both_ways("z[j + 1]"), "stagger(i, 1, 2, 3)"), "where another may write it");
}

TEST(Stagger, NeedsNothingFromALaterRowOfAnEarlierLoop) {
    const auto passes = [](int ahead) {
        return fmt::format(
            "for i in 0..n {{ for j in 0..m {{ y[i] = y[i] + a[i, j] }} }}\n"
            "for p in 0..n {{ for q in 0..m {{ z[q] = z[q] + a[p, q] * y[p + {}] }} }}",
            ahead);
    };
    EXPECT_EQ(outcome(passes(0), "stagger(i, 2, 2, 3)"), "");
    EXPECT_HAS(outcome(passes(1), "stagger(i, 2, 2, 3)"), "where another may write it");
}

TEST(Rotate, HandsValuesToTheNextTurn) {
    EXPECT_EQ(outcome("for i in 0..n { let v = x[i] + y[0]\nx[i] = 0\ny[0] = v * 0.5 }", "rotate(i, 2)"), "");
    EXPECT_HAS(outcome("for i in 0..n { declare t: f64[1]\nt[0] = x[i]\ny[i] = t[0] }", "rotate(i, 2)"),
               "both parts use t");
}

TEST(PrivatiseUntilLast, NeedsEveryIterationToWriteTheSameElements) {
    const auto rows = [](std::string_view end, int read) {
        return fmt::format(
            "for i in 0..n {{ for j in 0..{0} {{ z[j] = a[i, j] }}\nfor q in 0..{0} {{ b[i, q] = z[q + {1}] "
            "}} }}",
            end, read);
    };
    const char* const steps = "privatise_until_last(i, i, z)\nmap(i)";
    EXPECT_EQ(outcome(rows("m", 0), steps), "");
    EXPECT_HAS(outcome(rows("n - i", 0), steps), "different elements");
    EXPECT_HAS(outcome(rows("m", 1), steps), "that it has not written");
}

TEST(OrderedSums, ReadAMatrixOnceForTwoProducts) {
    const char* const products =
        "for i in 0..n { for j in 0..m { y[i] = y[i] + a[i, j] * x[j] } }\n"
        "for q in 0..m { for p in 0..n { z[q] = z[q] + a[p, q] * y[p] } }";
    for (const char* type : {"f64", "f32"}) {
        const std::string steps = scheduled(frame.of(type).around(products), usual_platform(),
                                            {sizes(53, 70), sizes(3, 40), sizes(40, 3)});
        for (const char* step : {"fuse(", "stagger(", "sum_rows("}) EXPECT_HAS(steps, step);
    }
}

TEST(Panels, JoinAnUpdateToTheNextSum) {
    const Program program = frame.around(R"(for p in 0..n {
        for i in 0..m { b[i, p] = a[i, p] * 0.001 }
        for j in p + 1..n {
            c[p, j] = 0
            for u in 0..m { c[p, j] = c[p, j] + b[u, p] * a[u, j] }
            for v in 0..m { a[v, j] = a[v, j] - b[v, p] * c[p, j] }
        }
    })");
    const std::string steps =
        scheduled(program, usual_platform(), {sizes(70, 5), sizes(101, 9), sizes(40, 0)});
    for (const char* step : {"buffer(", "rotate(", "fuse(", "parallelise("}) EXPECT_HAS(steps, step);
}

TEST(Factorisations, ShareTheStripsOfABand) {
    const Program program = frame.around(R"(for i in 0..n {
        for j in 0..i { for p in 0..j { a[i, j] = a[i, j] - a[i, p] * a[j, p] * 0.0001 } }
        for q in 0..i { a[i, i] = a[i, i] - a[i, q] * a[i, q] }
    })");
    EXPECT_HAS(scheduled(program, {usual_platform().compiler, InstructionSet::Generic},
                         {sizes(53, 0), sizes(99, 0)}),
               "parallelise(");
}

TEST(Factorisations, AreBlockedWhenOnlyTheShapeBoundsTheirSize) {
    const Program program = parse(R"(function f(n: i64, a: f64[n, n]) { for i in 1..n {
        for j in 0..i { for p in 0..j { a[i, j] = a[i, j] - a[i, p] * a[j, p] * 0.0001 } }
        for q in 0..i { a[i, i] = a[i, i] - a[i, q] * a[i, q] }
    } })");
    EXPECT_HAS(scheduled(program, usual_platform(), {{{"n", 53}}}), "start_sums(");
}

TEST(Products, AreFoundBehindTheCallersScratchAndAFirstRow) {
    const Program scratch = frame.around(R"(for i in 0..n {
        for j in 0..m { z[j] = 0
                        for p in 0..m { z[j] = z[j] + a[i, p] * b[p, j] } }
        for q in 0..m { a[i, q] = z[q] }
    })");
    const Program special = frame.around(R"(for i in 0..n {
        if i == 0 { for q in 0..m { c[0, q] = 1 } }
        else { for j in 0..m { for p in 0..i { c[i, j] = c[i, j] + a[i, p] * b[p, j] } } }
    })");
    for (const Program& program : {scratch, special})
        EXPECT_HAS(scheduled(program, usual_platform(), {sizes(19, 26), sizes(0, 5), sizes(1, 5)}),
                   "contract(");
}

TEST(Products, AreFoundInAnEliminationAndInsideTiles) {
    const Program elimination = frame.around(R"(for p in 1..n { for i in p..n {
        let f = a[i, p - 1] * 0.001
        for j in p - 1..n { a[i, j] = a[i, j] - f * a[p - 1, j] }
    } })");
    const Program tiled = frame.of("i32").around(
        R"(for t in 0..(m + 7) // 8 { for i in 0..n { for p in t * 8..min(t * 8 + 8, m) {
        for j in 0..m { c[i, j] += a[i, p] * b[p, j] }
    } } })");
    for (const Program& program : {elimination, tiled})
        EXPECT_HAS(scheduled(program, usual_platform(), {sizes(39, 26), sizes(70, 9)}), "contract(");
}

TEST(Products, TakeEachProductOfAScaledSumInOneStepUnderFastMath) {
    Program program = frame.around(R"(for i in 0..n { for j in 0..m { for p in 0..m {
        c[i, j] = c[i, j] + (a[i, p] * b[j, p] + b[i, p] * a[j, p]) * 2
    } } })");
    const auto optimised = [&] {
        PassContext context{.verify = true};
        const Pass scheduling = scheduling_pass(find_target("openmp"), machine_with(InstructionSet::Avx2));
        return run_passes(program, optimisation_pipeline({scheduling}), context);
    };
    const auto fuses_twice = [](const Stmt& stmt) {
        const auto* step = stmt.as<Tasklet>();
        return step != nullptr && step->values[0].is(Op::Fma) && step->values[0].operand(2).is(Op::Fma);
    };
    EXPECT_FALSE(has_statement(optimised().functions[0].body, fuses_twice));
    program.functions[0].fastmath = true;
    EXPECT_TRUE(has_statement(optimised().functions[0].body, fuses_twice));
}

TEST(Substitutions, ShareTheRightHandSides) {
    const Program program = frame.around(R"(for i in 0..n {
        for p in 0..i { for j in 0..m { b[i, j] = b[i, j] - a[i, p] * b[p, j] * 0.001 } }
        for q in 0..m { b[i, q] = b[i, q] * 0.5 }
    })");
    const std::string steps =
        scheduled(program, usual_platform(), {sizes(50, 37), sizes(77, 3), sizes(30, 0)});
    for (const char* step : {"parallelise(", "start_sums("}) EXPECT_HAS(steps, step);
}

// The other random nests are long along one axis only.
TEST(RandomAlgebra, AgreesUnderTheAutoScheduler) {
    for (const uint64_t seed : seeds(10)) {
        Dice dice(seed);
        int count = 0;
        const auto type = dice.pick<std::string>({"f64", "f64", "f32", "i32"});
        const std::string body = random_algebra(dice, type, count);
        SCOPED_TRACE(fmt::format("seed {}\n{}", seed, body));
        const auto large = [&] { return sizes(dice.between(33, 75), dice.between(32, 50)); };
        scheduled(frame.of(type).around(body), platforms()[seed % platforms().size()],
                  {sizes(dice.between(33, 37), dice.between(32, 35)), large(), large(), sizes(70, 0)});
    }
}

}  // namespace
}  // namespace thalweg::harness
