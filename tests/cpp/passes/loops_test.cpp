#include <fmt/format.h>

#include "passes/optimised.h"

namespace thalweg {
namespace {

using namespace harness;

Optimised loop_of(std::string_view body, std::string_view options = "", Values values = Values::Rough) {
    return optimise(
        fmt::format(R"(function f(n: i64, a: f64[n + 1], b: f64[n + 1], k: i64[n]) -> (r: f64, c: i64) {} {{
        r = a[0]; c = 0
        all: for i in 0..n {{ {} }}
    }})",
                    options, body),
        {}, {.count = 24, .values = values});
}

TEST(LoopsToMaps, IndependentIterations) {
    EXPECT_EQ(loop_of("let x = a[i + 1]; b[i] = x * 2").outline(), "map");
    const auto carried = loop_of("a[i + 1] = a[i] * 2");
    EXPECT_EQ(carried.outline(), "for");
    EXPECT_TRUE(carried.remarked("not parallel: an iteration reads a"));
}

TEST(LoopsToMaps, ExactReductions) {
    EXPECT_EQ(loop_of("let t = c; let x = k[i]; let u = t - x; c = u").outline(), "map");
    EXPECT_EQ(loop_of("let t = c; let x = k[i]; if t < x { c = x }").outline(), "map");
    EXPECT_EQ(loop_of("if a[i] > 0.0 { let t = c; c = t + k[i] }").outline(), "map{if}");
    EXPECT_EQ(loop_of("if a[i] > 0.0 { c = 7 }").outline(), "map");
    EXPECT_EQ(loop_of("c = c * 2 + k[i]").outline(), "for");
    EXPECT_EQ(loop_of("c = c + k[i]; k[i] = c").outline(), "for");
    EXPECT_EQ(loop_of("if a[i] > 0.0 { c = i }").outline(), "for");
}

TEST(LoopsToMaps, ATotalThatLeavesABranchInAnotherRegister) {
    const auto counting = [](std::string_view also) {
        return loop_of(fmt::format(R"(declare next: i64
            if a[i] > 0.0 {{ next = c + k[i]; b[i] = 1.0; {} }} else {{ next = c }}
            c = next)",
                                   also))
            .outline();
    };
    EXPECT_EQ(counting(""), "map{if}");
    EXPECT_EQ(counting("k[i] = c"), "for{if}");
}

TEST(LoopsToMaps, ACounterNeedsNoOverflowCheck) {
    const auto counting = [](std::string_view step) {
        return loop_of(fmt::format(R"(let x = {}; let t = c
            if a[i] > 0.0 {{ check ~add_overflows(t, x) else OverflowError("large"); c = t + x }})",
                                   step))
            .outline();
    };
    EXPECT_EQ(counting("1"), "map");
    EXPECT_EQ(counting("k[i]"), "for{if{check}}");
}

TEST(LoopsToMaps, FloatSumsKeepTheirOrderUnlessFastmath) {
    EXPECT_EQ(loop_of("r = r + a[i]").outline(), "for");
    EXPECT_EQ(loop_of("r = fma(a[i], b[i], r)").outline(), "for");
    for (const char* sum :
         {"r + a[i]", "a[i] * b[i] + r", "fma(a[i], b[i], r)", "fma(-a[i], b[i], fma(a[i], a[i], r))"})
        EXPECT_EQ(loop_of(fmt::format("r = {}", sum), "fastmath", Values::Exact).outline(), "map") << sum;
    EXPECT_EQ(loop_of("r = fma(r, 0.5, a[i])", "fastmath", Values::Exact).outline(), "for");
}

TEST(LoopsToMaps, AnyFormOfAnExtremeUnderFastmath) {
    for (const char* update : {"r = select(r > b[i], r, b[i])", "r = select(b[i] <= r, b[i], r)",
                               "r = max(b[i], r)", "a[0] = select(a[0] > b[i], a[0], b[i])"}) {
        EXPECT_EQ(loop_of(update).outline(), "for") << update;
        EXPECT_EQ(loop_of(update, "fastmath", Values::Exact).outline(), "map") << update;
    }
}

TEST(LoopsToMaps, AConditionalStoreToAParameterStaysOne) {
    EXPECT_EQ(loop_of("let x = i64(a[i]); if k[0] < x { k[0] = x }", "", Values::Exact).outline(), "for{if}");
}

TEST(LoopsToMaps, FloatExtremesOnlyWhereTheSignOfZeroCannotShow) {
    EXPECT_EQ(loop_of("let x = abs(b[i]); let t = r; if t < x { r = x }").outline(), "map");
    EXPECT_EQ(loop_of("r = min(r, b[i] * b[i])").outline(), "map");
    EXPECT_EQ(loop_of("let x = b[i]; let t = r; if t < x { r = x }").outline(), "for");
}

TEST(LoopsToMaps, ErrorsAndExitsKeepTheirOrder) {
    const std::string check = R"(check k[i] != 3 else ValueError("three"); )";
    EXPECT_EQ(loop_of(check + "b[i] = 1").outline(), "for{check}");
    EXPECT_EQ(loop_of(check + "c = c + k[i]").outline(), "map{check}");
    EXPECT_EQ(loop_of("if k[i] == 3 { exit all }; b[i] = 1").outline(), "for{if{exit}}");
}

TEST(LoopsToMaps, ScratchThatEachIterationOverwritesIsItsOwn) {
    EXPECT_EQ(optimise(R"(function f(n: i64, a: f64[n, n]) {
        declare row: f64[n]; map z in 0..n { row[z] = 0 }
        for i in 0..n {
            map j in 0..n { row[j] = a[i, j] }
            map l in 0..n { a[i, l] = row[n - 1 - l] }
        }
    })")
                  .outline(),
              "map{heap1 map map}");
}

TEST(LoopsToMaps, ASumAndItsTypeTagPassThroughANest) {
    EXPECT_EQ(optimise(R"(function f(n: i64, a: i64[n, n]) -> (sum: i64, kind: i64) {
        declare tag: i64; declare total: i64; tag = 0; total = 0
        for i in 0..n {
            let t = tag; let before = total
            declare own_tag: i64; declare own: i64; own_tag = select(t == 0, 0, 1); own = before
            for j in 0..n { let x = own; own_tag = 1; own = x + a[i, j] }
            let u = own_tag; let after = own
            tag = select(u == 0, 0, 1); total = after
        }
        sum = total; kind = tag
    })")
                  .outline(),
              "map{map}");
}

TEST(CoalesceRegisters, NotIfTheOriginalIsReadOrTheCopyBackIsSkipped) {
    const auto keeps_copy = [](std::string_view between) {
        return optimise(fmt::format(R"(function f(n: i64) -> (r: i64) {{
            r = 1
            all: do {{ declare own: i64; own = r; own = own + n; {}; r = own }}
        }})",
                                    between),
                        {"coalesce-registers"})
                   .text()
                   .find("own") != std::string::npos;
    };
    EXPECT_FALSE(keeps_copy("own = own * 2"));
    EXPECT_TRUE(keeps_copy("own = own * r"));
    EXPECT_TRUE(keeps_copy("if n > 2 { exit all }"));
}

TEST(Unroll, AConvolutionInSlicesIsOnePassButATimeLoopStays) {
    const auto steps = [](std::string_view value) {
        return optimise(fmt::format(R"(function f(n: i64, w: f64[3], a: f64[n + 2], b: f64[n]) {{
            for k in 0..3 {{
                let weight = w[k]
                declare t: f64[n]; map i in 0..n {{ t[i] = {} }}
                map j in 0..n {{ b[j] = t[j] }}
            }}
        }})",
                                    value),
                        {}, {.values = Values::Rough})
            .outline();
    };
    EXPECT_EQ(steps("b[i] + weight * a[i + k]"), "map");
    EXPECT_EQ(steps("b[i] + b[n - 1 - i]"), "heap1 for{map map}");
}

TEST(Interchange, TheUnitStrideGoesInnermost) {
    EXPECT_EQ(optimise(R"(function f(n: i64, a: f64[n, n], b: f64[n, n], c: f64[n, n]) {
        for i in 0..n { for j in 0..n { for k in 0..n { c[i, j] = c[i, j] + a[i, k] * b[k, j] } } }
    })",
                       {}, {.values = Values::Rough})
                  .outline(),
              "map{for{map}}");
}

TEST(Interchange, NotPastALoopWhoseBoundsUseTheIndex) {
    EXPECT_EQ(optimise(R"(function f(n: i64, b: f64[n, n], c: f64[n]) {
        for j in 0..n { for k in 0..j { c[j] = c[j] + b[k, j] } }
    })")
                  .outline(),
              "map{for}");
}

TEST(HoistChecks, BoundsReadFromDataAreTestedOnce) {
    const auto result = optimise(R"(function f(n: i64, ends: i64[2], a: f64[n]) {
        let first = ends[0]; let last = ends[1]
        for i in first..last {
            check i >= -n & i < n else IndexError("index {}", i)
            let j = select(i < 0, i + n, i)
            a[j] = a[j] + 1
        }
    })",
                                 {}, {.count = 60});
    EXPECT_EQ(result.outline(), "if{map}{for{check}}");
}

TEST(HoistChecks, ATimeLoopIsNotCopiedForOneCheckAStep) {
    EXPECT_EQ(optimise(R"(function f(n: i64, m: i64, source: f64[m], a: f64[n]) {
        for t in 0..n {
            check t < m else IndexError("index {}", t)
            map i in 0..n { a[i] = a[i] * source[t] }
        }
    })")
                  .outline(),
              "for{check map}");
}

TEST(HoistInvariants, ALoadIsMadeEarlyOnlyIfTheLoopRuns) {
    const auto result = optimise(R"(function f(n: i64, a: f64[n], b: f64[n]) {
        map i in 0..n { b[i] = b[i] / sqrt(a[0]) }
    })",
                                 {}, {.scalars = {{"n", 0}}});
    EXPECT_LT(result.text().find("sqrt"), result.text().find("map"));
}

TEST(HoistInvariants, NotPastAWriteOrACheck) {
    for (const char* body :
         {"a[i] = sqrt(a[0])", R"(check m < n & m >= 0 else IndexError("m"); b[i] = sqrt(a[m]))"}) {
        const auto result = optimise(
            fmt::format("function f(n: i64, m: i64, a: f64[n], b: f64[n]) {{ for i in 0..n {{ {} }} }}",
                        body),
            {"hoist-invariants"});
        EXPECT_GT(result.text().find("sqrt"), result.text().find("for"));
    }
}

}  // namespace
}  // namespace thalweg
