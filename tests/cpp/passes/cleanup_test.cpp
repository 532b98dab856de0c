#include <fmt/format.h>

#include "passes/optimised.h"

namespace thalweg {
namespace {

using namespace harness;

bool has(const Optimised& result, std::string_view part) {
    return result.text().find(part) != std::string::npos;
}

TEST(Inline, CallsGoAndRecursionStays) {
    const auto result = optimise(R"(
        function f(n: i64, a: f64[n]) -> (r: i64) { call scale(a; n, 2.0); call scale(a; n, 3.0); call sum(; n) -> r }
        function scale(n: i64, factor: f64, a: f64[n]) { map i in 0..n { a[i] = a[i] * factor } }
        function sum(n: i64) -> (r: i64) { r = 0; if n > 0 { call sum(; n - 1) -> r; r = r + n } })");
    EXPECT_EQ(result.outline(), "map call");
    EXPECT_EQ(result.program.functions.size(), 2);
    EXPECT_TRUE(result.remarked("recursive"));
}

TEST(GuardBroadcasts, TheUsualCaseStepsByOne) {
    const auto result = optimise(R"(function f(n: i64, m: i64, a: f64[n + 1], b: f64[n]) {
        map i in 0..n { b[i] = a[i * i64(m != 1)] }
    })",
                                 {"guard-broadcasts"});
    EXPECT_TRUE(has(result, "b[i] = a[i]"));
    EXPECT_TRUE(result.remarked("tested for broadcasting"));
}

TEST(Simplify, DecidedControlFlowGoes) {
    EXPECT_EQ(optimise(R"(function f(n: i64, a: f64[n]) {
        guard n >= 1
        for once in 0..1 { a[once] = 1 }
        for never in n..1 { a[0] = 2 }
        for i in 0..n { check i < n else IndexError("i"); if i >= 0 { a[i] = a[i] + 1 } else { a[0] = 0 } }
    })",
                       {"simplify"})
                  .outline(),
              "for");
}

TEST(Simplify, OnlyExactDivisionsBecomeMultiplications) {
    const auto result = optimise("function f(x: f64) -> (r: f64, s: f64) { r = x / 4.0; s = x / 3.0 }",
                                 {"simplify"}, {.values = Values::Rough});
    EXPECT_TRUE(has(result, "x * 0.25"));
    EXPECT_TRUE(has(result, "x / 3"));
}

TEST(Simplify, ContinueBecomesAnElseArm) {
    EXPECT_EQ(optimise(R"(function f(n: i64, a: f64[n], b: f64[n]) {
        for i in 0..n { next: do { if a[i] < 0.0 { exit next }; b[i] = a[i]; exit next } }
    })")
                  .outline(),
              "map{if}");
}

TEST(Simplify, ABranchBecomesASelectUnlessItGuardsALoad) {
    EXPECT_EQ(optimise("function f(x: f64) -> (r: f64, s: f64) { r = 1; s = 2; if x > 0.0 { r = s; s = x } }")
                  .outline(),
              "");
    EXPECT_EQ(
        optimise("function f(n: i64, a: f64[n]) -> (r: f64) { r = 1; if n > 2 { r = a[2] } }").outline(),
        "if");
}

TEST(Simplify, AnExtentCarriedAroundALoopIsKnown) {
    EXPECT_EQ(optimise(R"(function f(n: i64, a: f64[n]) {
        declare size: i64; size = n
        for t in 0..3 {
            let m = size
            check m == n else ValueError("shape")
            map i in 0..m { a[i] = a[i] * 2 }
            size = m
        }
    })")
                  .outline(),
              "for{map}");
}

TEST(ForwardLets, NotPastAWriteToWhatTheyRead) {
    const auto result = optimise(R"(function f(a: f64[2], b: f64[2] alias 0) -> (r: f64, s: f64) {
        let x = a[0]; r = x + 1
        let y = a[1]; b[0] = 5; s = y
    })",
                                 {"forward-lets", "remove-dead-code"});
    EXPECT_FALSE(has(result, "let x"));
    EXPECT_TRUE(has(result, "let y"));
}

TEST(DeadCode, ValuesThatOnlyFeedEachOtherGoButChecksStay) {
    EXPECT_EQ(optimise(R"(function f(n: i64, a: f64[n, n]) {
        declare x: i64; declare y: i64; x = 0; y = 1
        declare t: f64[n, n]; declare kept: slot f64
        search: for i in 0..n { x = y + i; y = x; library matmul(t, a, a); hold kept = t; if x > 9 { exit search } }
        check n < 4 else ValueError("large")
    })",
                       {"remove-dead-code"})
                  .outline(),
              "check");
}

TEST(DeadCode, AWriteThroughASlotReachesItsArray) {
    EXPECT_EQ(optimise(R"(function f(n: i64) -> (r: f64) {
        declare t: f64[n]; declare s: slot f64; hold s = t
        view v: f64[n] of s; map i in 0..n { v[i] = 2 }
        r = 0; map j in 0..n { r += t[j] }
    })",
                       {"remove-dead-code"})
                  .outline(),
              "heap1 map map");
}

TEST(Buffers, MemoryIsReleasedOrReusedAfterItsLastUse) {
    EXPECT_EQ(optimise(R"(function f(n: i64, a: f64[n, n], b: f64[n, n]) {
        declare t: f64[n, n]; declare u: f64[n, n]; declare v: f64[n, n]; declare w: f64[n]; declare small: f64[4]
        library matmul(t, a, a); library matmul(u, t, a); library matmul(v, u, a); library matmul(b, v, a)
        map i in 0..n { w[i] = b[i, i] }
        small[0] = 1; map j in 0..n { a[j, j] = w[j] + small[0] }
    })",
                       {"reuse-buffers"})
                  .outline(),
              "stack heap2 matmul heap2 matmul matmul matmul release release heap1 map map");
}

TEST(Buffers, AnElementwiseResultOverwritesItsDyingOperand) {
    const auto biased = [](std::string_view element) {
        return optimise(fmt::format(R"(function f(n: i64, a: f64[n, n]) -> (s: slot f64) {{
            declare before: slot f64
            for step in 0..2 {{
                declare t: f64[n, n]; library matmul(t, a, a)
                declare u: f64[n, n]; map i in 0..n {{ map j in 0..n {{ u[i, j] = {} + f64(step) }} }}
                hold s = before; hold before = u
            }}
        }})",
                                    element),
                        {"reuse-buffers"})
            .outline();
    };
    EXPECT_EQ(biased("t[i, j]"), "for{heap2 matmul map{map}}");
    EXPECT_EQ(biased("t[j, i]"), "for{heap2 matmul heap2 map{map}}");
}

TEST(Buffers, AResultOfAnotherTypeOverwritesAnOperandOfItsSize) {
    const auto converted = [](std::string_view type, std::string_view element) {
        return optimise(fmt::format(R"(function f(n: i64, a: i64[n], b: f64[n]) -> (s: slot f64) {{
            declare t: i64[n]; map i in 0..n {{ t[i] = a[i] % 100 }}
            view v: i64[n] of t
            declare u: {0}[n]; map j in 0..n {{ u[j] = {0}({1}) }}
            map k in 0..n {{ b[k] = f64(u[n - 1 - k]) }}
            declare w: f64[n + 1]; map l in 0..n + 1 {{ w[l] = 1 }}
            hold s = w
        }})",
                                    type, element),
                        {"reuse-buffers"})
            .outline();
    };
    EXPECT_EQ(converted("f64", "t[j]"), "heap1 map map map release heap1 map");
    const std::string apart = "heap1 map heap1 map map release release heap1 map";
    EXPECT_EQ(converted("f32", "t[j]"), apart);
    EXPECT_EQ(converted("f64", "t[j] + v[n - 1 - j]"), apart);
}

TEST(Buffers, ASmallStateIsNotAllocatedInEachStep) {
    const auto integrator = [](std::string_view extra) {
        return optimise(fmt::format(R"(function f(n: i64, a: f64[3]) -> (s: slot f64, other: slot f64) {{
            hold s = a
            for step in 0..n {{
                view old: f64[3] of s
                declare new: f64[3]; map i in 0..3 {{ new[i] = old[i] + old[2 - i] * 0.5 }}
                {}
                hold s = new
            }}
        }})",
                                    extra),
                        {}, {.count = 20})
            .outline();
    };
    EXPECT_EQ(integrator(""), "stack map for{stack map map} release if{heap1 map}");
    for (const char* extra : {"hold other = old", "hold other = new", "a[0] = 1"}) {
        EXPECT_EQ(integrator(extra), "for{heap1 map}");
    }
}

TEST(Buffers, OnlyMemoryThatIsNotHeldLeavesALoop) {
    const std::string start = R"(function f(n: i64, a: f64[n]) -> (s: slot f64) {
        for step in 0..3 {
            declare t: f64[n]; map i in 0..n { t[i] = a[n - 1 - i] }
            map j in 0..n { a[j] = t[j] + 1 }
    )";
    EXPECT_EQ(optimise(start + "} }", {"reuse-buffers"}).outline(), "heap1 for{map map}");
    EXPECT_EQ(optimise(start + "hold s = t } }", {"reuse-buffers"}).outline(), "for{heap1 map map}");
}

}  // namespace
}  // namespace thalweg
