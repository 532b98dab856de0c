#include <fmt/format.h>

#include "passes/optimised.h"

namespace thalweg {
namespace {

using namespace harness;

TEST(Producers, AChainBecomesOneLoop) {
    const auto result = optimise(R"(function f(n: i64, a: f64[n + 2], b: f64[n + 2]) {
        guard n >= 0
        declare t: f64[n]; map i in 0..n @1 { t[i] = a[i] + a[i + 2] }
        declare u: f64[n]; map j in 0..n @2 { u[j] = t[j] * 0.5 }
        map k in 0..n { b[k + 1] = u[k] @3 }
    })");
    EXPECT_EQ(result.outline(), "map");
    EXPECT_TRUE(result.remarked("fused into the loop at line 3"));
}

TEST(Producers, AnUpdateInPlaceNeedsNoTemporary) {
    EXPECT_EQ(optimise(R"(function f(n: i64, a: f64[n], b: f64[n]) {
        declare t: f64[n]; map i in 0..n { t[i] = a[i] + b[i] }
        map k in 0..n { a[k] = t[k] }
    })")
                  .outline(),
              "map");
}

TEST(Producers, OverlapKeepsOneTemporary) {
    const auto shifted = optimise(R"(function f(n: i64, a: f64[n + 2]) {
        guard n >= 0
        declare t: f64[n]; map i in 0..n { t[i] = a[i] }
        map k in 0..n { a[k + 2] = t[k] }
    })");
    EXPECT_EQ(shifted.outline(), "heap1 map map");
    EXPECT_TRUE(shifted.remarked("may overwrite a"));
    EXPECT_EQ(optimise(R"(function f(n: i64, m: f64[n, n]) {
        declare t: f64[n, n]; map i in 0..n { map j in 0..n { t[i, j] = m[i, j] + m[j, i] } }
        map k in 0..n { map l in 0..n { m[k, l] = t[k, l] } }
    })")
                  .outline(),
              "heap2 map{map} map{map}");
    EXPECT_EQ(optimise(R"(function f(n: i64, a: f64[n], b: f64[n] alias 0) {
        declare t: f64[n]; map i in 0..n { t[i] = a[i] * 2 }
        map k in 0..n { b[k] = t[k] }
    })")
                  .outline(),
              "heap1 map map");
}

TEST(Producers, SeveralOverwrittenOperandsShareOneTemporary) {
    EXPECT_EQ(optimise(R"(function f(n: i64, a: f64[n + 2]) {
        guard n >= 0
        declare t: f64[n]; map i in 0..n { t[i] = a[i] * 3 }
        declare u: f64[n]; map j in 0..n { u[j] = a[j + 2] * 5 }
        declare v: f64[n]; map k in 0..n { v[k] = t[k] + u[k] }
        map l in 0..n { a[l + 1] = v[l] }
    })")
                  .outline(),
              "heap1 map map");
}

TEST(Producers, DisjointPartsOfOneArrayFuse) {
    EXPECT_EQ(optimise(R"(function f(n: i64, a: f64[n, n]) {
        for k in 0..n {
            let m = n - k - 1
            declare t: f64[m, m]
            map i in 0..m { map j in 0..m { t[i, j] = a[k + 1 + i, k + 1 + j] - a[k + 1 + i, k] * a[k, k + 1 + j] } }
            map p in 0..m { map q in 0..m { a[k + 1 + p, k + 1 + q] = t[p, q] } }
        }
    })")
                  .outline(),
              "for{map{map}}");
}

TEST(Producers, AnOverwrittenRowAndColumnAreCopiedInsteadOfTheMatrix) {
    EXPECT_EQ(optimise(R"(function f(n: i64, a: i32[n, n]) {
        for k in 0..n {
            declare t: i32[n, n]; map i in 0..n { map j in 0..n { t[i, j] = min(a[i, j], a[i, k] + a[k, j]) } }
            map p in 0..n { map q in 0..n { a[p, q] = t[p, q] } }
        }
    })")
                  .outline(),
              "if{heap1 heap1 for{map map map{map}}}");
}

TEST(Producers, CostlyWorkIsNotRepeatedAcrossABroadcast) {
    const auto result = optimise(R"(function f(n: i64, m: i64, x: f64[m], b: f64[n, m]) {
        declare t: f64[m]; map i in 0..m { t[i] = exp(x[i]) }
        map p in 0..n { map q in 0..m { b[p, q] = b[p, q] * t[q] } }
    })");
    EXPECT_EQ(result.outline(), "heap1 map map{map}");
    EXPECT_TRUE(result.remarked("read many times"));
}

TEST(Producers, OnlyCheapWorkIsRepeatedForAStencil) {
    const auto stencil = [](std::string_view value) {
        return optimise(fmt::format(R"(function f(n: i64, a: f64[n + 1], b: f64[n]) {{
            declare t: f64[n + 1]; map i in 0..n + 1 {{ t[i] = {} }}
            map k in 0..n {{ b[k] = t[k + 1] - t[k] }}
        }})",
                                    value))
            .outline();
    };
    EXPECT_EQ(stencil("a[i] * a[i] + 1"), "map");
    EXPECT_EQ(stencil("exp(a[i])"), "heap1 map map");
}

TEST(Producers, ACopyGoesOnlyWhileItsSourceIsUnchanged) {
    const auto copy = [](std::string_view between) {
        return optimise(fmt::format(R"(function f(n: i64, p: f64[n + 1], q: f64[n]) {{
            declare old: f64[n + 1]; map i in 0..n + 1 {{ old[i] = p[i] }}
            {}
            map k in 0..n {{ q[k] = old[k] + old[k + 1] }}
        }})",
                                    between))
            .outline();
    };
    EXPECT_EQ(copy(""), "map");
    EXPECT_EQ(copy("p[0] = 7"), "heap1 map map");
}

TEST(Producers, ATemporaryThatIsOverwrittenFusesVersionByVersion) {
    EXPECT_EQ(optimise(R"(function f(n: i64, a: f64[n]) -> (r: f64) {
        declare x: f64[n]; map i in 0..n { x[i] = a[i] * 2 }
        declare t: f64[n]; map j in 0..n { t[j] = x[j] + a[j] }
        map k in 0..n { x[k] = t[k] }
        r = 0; map l in 0..n { r += x[l] }
    })")
                  .outline(),
              "map");
}

TEST(Producers, ASumOfProductsKeepsTwoArraysAlive) {
    std::string text =
        "function f(n: i64, a: f64[n, n], b: f64[n, n]) { guard n >= 1; declare s0: f64[n, n]; library "
        "matmul(s0, a, a)\n";
    for (int k = 1; k <= 3; k++) {
        text += fmt::format(R"(declare p{0}: f64[n, n]; library matmul(p{0}, a, b); declare s{0}: f64[n, n]
            a[0, 0] = {0}
            map i{0} in 0..n {{ map j{0} in 0..n {{ s{0}[i{0}, j{0}] = s{1}[i{0}, j{0}] + p{0}[i{0}, j{0}] }} }}
        )",
                            k, k - 1);
    }
    EXPECT_EQ(optimise(text + "map i in 0..n { map j in 0..n { b[i, j] = s3[i, j] } } }").outline(),
              "heap2 matmul heap2 matmul map{map} matmul map{map} matmul map{map}");
}

TEST(Producers, ALongChainFusesInPieces) {
    std::string text = "function f(n: i64, t0: i64[n], b: i64[n]) {\n";
    for (int k = 1; k <= 2000; k++) {
        text += fmt::format(
            "declare t{0}: i64[n]; map i{0} in 0..n {{ t{0}[i{0}] = t{1}[i{0}] ^ t0[i{0}] >> {2} }}\n", k,
            k - 1, k % 5);
    }
    EXPECT_EQ(optimise(text + "map k in 0..n { b[k] = t2000[k] } }", {}, {.count = 1}).outline(), "map");
}

TEST(Producers, FusionSeesThroughAReshapeThatSplitsAxes) {
    const auto reshaped = [](std::string_view view, std::string_view element) {
        return optimise(fmt::format(R"(function f(n: i64, a: f64[n, 6], b: f64[n]) {{
            declare t: f64[n, 6]; map i in 0..n {{ map j in 0..6 {{ t[i, j] = a[i, j] * f64(j) }} }}
            view v: f64[{}] of t
            map k in 0..n {{ b[k] = v[{}] }}
        }})",
                                    view, element))
            .outline();
    };
    EXPECT_EQ(reshaped("n, 2, 3", "k, 1, 2"), "map");
    EXPECT_EQ(reshaped("n * 6", "k"), "heap2 map{map} map");
}

TEST(Producers, AMapAlongMergedAxesIsSplit) {
    EXPECT_EQ(optimise(R"(function f(n: i64, m: i64, a: f64[m, n], b: f64[n * m]) {
        declare t: f64[n, m]; map i in 0..n { map j in 0..m { t[i, j] = a[j, i] } }
        view v: f64[n * m] of t
        declare u: f64[n * m]; map k in 0..n * m { u[k] = v[k] * f64(k) }
        map l in 0..n * m { b[l] = u[l] + v[l] }
    })")
                  .outline(),
              "map{map}");
}

TEST(Producers, AReshapeOfEqualSizeMayHalveAxes) {
    EXPECT_EQ(optimise(R"(function f(n: i64, m: i64, a: f64[n, m], b: f64[n // 2, m // 2]) {
        check n // 2 * 2 * (m // 2 * 2) == n * m else ValueError("size")
        declare t: f64[n, m]; map i in 0..n { map j in 0..m { t[i, j] = a[i, j] * 3 } }
        view v: f64[n // 2, 2, m // 2, 2] of t
        map k in 0..n // 2 { map l in 0..m // 2 { b[k, l] = v[k, 1, l, 0] } }
    })",
                       {}, {.count = 30})
                  .outline(),
              "check map{map}");
}

TEST(TrimFills, OnlyTheBorderIsFilledUnlessTheInsideIsRead) {
    const auto stencil = [](std::string_view value) {
        return optimise(fmt::format(R"(function f(n: i64, m: i64, a: f64[n, m]) -> (s: slot f64) {{
            guard n >= 2; guard m >= 3
            declare t: f64[n, m]; map i in 0..n {{ map j in 0..m {{ t[i, j] = a[i, j] }} }}
            map k in 0..n - 2 {{ map l in 0..m - 3 {{ t[k + 1, l + 1] = {} }} }}
            hold s = t
        }})",
                                    value))
            .outline();
    };
    EXPECT_EQ(stencil("a[k, l] * 2"), "heap2 map map map{map map}");
    EXPECT_EQ(stencil("t[k + 1, l + 1] * 2"), "heap2 map{map} map{map}");
}

constexpr std::string_view product = R"(function f(n: i64, a: f64[n, n], b: f64[n, n], c: f64[n, n]) {{
    declare t: f64[n, n]; library matmul(t, a, b)
    {}
    map i in 0..n {{ map j in 0..n {{ {}[i, j] = t[i, j] }} }}
}})";

TEST(WriteInPlace, AProductGoesStraightToItsDestination) {
    EXPECT_EQ(optimise(fmt::format(product, "", "c")).outline(), "matmul");
}

TEST(WriteInPlace, NotOverAnOperandNorAheadOfAnError) {
    EXPECT_EQ(optimise(fmt::format(product, "", "a")).outline(), "heap2 matmul map{map}");
    EXPECT_EQ(optimise(fmt::format(product, R"(check n < 3 else ValueError("large"))", "c")).outline(),
              "heap2 matmul check map{map}");
}

TEST(Siblings, SoftmaxIsOneLoopOverRowsWithARowBuffer) {
    EXPECT_EQ(optimise(R"(function f(n: i64, m: i64, x: f64[n, m], y: f64[n, m]) {
        declare top: f64[n]; map a in 0..n { top[a] = -inf }
        map b in 0..n { map c in 0..m { top[b] max= x[b, c] } }
        declare e: f64[n, m]; map d in 0..n { map g in 0..m { e[d, g] = exp(x[d, g] - top[d]) } }
        declare sum: f64[n]; map h in 0..n { sum[h] = 0 }
        map i in 0..n { map j in 0..m { sum[i] += e[i, j] } }
        map k in 0..n { map l in 0..m { y[k, l] = e[k, l] / sum[k] } }
    })")
                  .outline(),
              "map{map heap1 map map}");
}

TEST(Siblings, ReductionsOverTheSameDataShareAPass) {
    EXPECT_EQ(optimise(R"(function f(n: i64, x: f64[n]) -> (r: f64) {
        declare low: f64; low = inf; map i in 0..n { low min= x[i] }
        let l = low
        declare high: f64; high = -inf; map j in 0..n { high max= x[j] }
        r = high - l
    })")
                  .outline(),
              "map");
}

TEST(Siblings, AMatrixIsReadOnceForTwoProducts) {
    EXPECT_EQ(optimise(R"(function f(n: i64, m: i64, a: f64[n, m], x: f64[m], y: f64[m]) {
        declare t: f64[n]; map b in 0..n { t[b] = 0 }
        map i in 0..n { map j in 0..m { t[i] += a[i, j] * x[j] } }
        declare u: f64[m]; map c in 0..m { u[c] = 0 }
        map k in 0..n { map l in 0..m { u[l] += t[k] * a[k, l] } }
        map d in 0..m { y[d] = u[d] }
    })")
                  .outline(),
              "map map{map map}");
}

TEST(Siblings, AMapWaitsForAReductionThatItReads) {
    const auto result = optimise(R"(function f(n: i64, x: f64[n]) {
        declare sum: f64; sum = 0; map i in 0..n @1 { sum += x[i] }
        map j in 0..n @2 { x[j] = x[j] - sum }
    })");
    EXPECT_EQ(result.outline(), "map map");
    EXPECT_TRUE(result.remarked("not fused with the loop at line 1"));
}

constexpr std::string_view masked = R"(function f(n: i64, m: i64, z: f64[n, m], keep: bool[n, m]) {{
    declare total: i64; total = 0; map i in 0..n {{ map j in 0..m {{ total += i64(keep[i, j]) }} }}
    let count = total
    declare p: i64[count]; declare q: i64[count]; library nonzero(keep, p, q)
    {}
    declare t: f64[count]; map k in 0..count {{ t[k] = z[p[k], q[k]] * {} }}
    map l in 0..count {{ z[p[l], q[l]] = t[l] }}
}})";

TEST(Filters, BooleanIndexingIsOneMaskedLoop) {
    EXPECT_EQ(optimise(fmt::format(masked, "", "2")).outline(), "map{map{if}}");
}

TEST(Filters, TheVectorsStayIfTheMaskChangesOrPositionsMatter) {
    const std::string clear = "map a in 0..n { map b in 0..m { keep[a, b] = false } }";
    EXPECT_EQ(optimise(fmt::format(masked, clear, "2")).outline(),
              "map{map} heap1 heap1 nonzero map{map} map");
    EXPECT_EQ(optimise(fmt::format(masked, "", "f64(k)")).outline(), "map{map} heap1 heap1 nonzero map");
}

TEST(Filters, AMaskThatIsComputedTwiceIsOneMask) {
    std::string selections;
    for (const char* side : {"a", "b"}) {
        selections += fmt::format(R"(
            declare {0}_mask: bool[n]; map {0}_i in 0..n {{ {0}_mask[{0}_i] = x[{0}_i] > 0.0 }}
            declare {0}_total: i64; {0}_total = 0; map {0}_j in 0..n {{ {0}_total += i64({0}_mask[{0}_j]) }}
            let {0}_count = {0}_total
            declare {0}: i64[{0}_count]; library nonzero({0}_mask, {0}))",
                                  side);
    }
    EXPECT_EQ(optimise("function f(n: i64, x: f64[n]) {" + selections + R"(
        declare t: f64[a_count]; map k in 0..a_count { t[k] = x[a[k]] * 2 }
        check a_count == b_count | a_count == 1 else ValueError("shape")
        map l in 0..b_count { x[b[l]] = t[l * i64(a_count != 1)] }
    })")
                  .outline(),
              "map{if}");
}

TEST(ShareValues, NotAcrossAWriteToAnOperandOrToTheFirstResult) {
    const auto sums = [](std::string_view between) {
        return optimise(fmt::format(R"(function f(n: i64, x: f64[n], y: f64[n] alias 0) -> (r: f64) {{
            guard n >= 1
            declare a: f64; a = 0; map i in 0..n {{ a += x[i] }}
            {}
            declare b: f64; b = 0; map j in 0..n {{ b += x[j] }}
            r = a * b
        }})",
                                    between),
                        {"share-values", "remove-dead-code"})
            .outline();
    };
    EXPECT_EQ(sums(""), "map");
    EXPECT_EQ(sums("y[0] = 9"), "map map");
    EXPECT_EQ(sums("a = a + 1"), "map map");
}

TEST(OpenProducts, AProductWithAColumnAbsorbsItsOperand) {
    EXPECT_EQ(optimise(R"(function f(n: i64, a: f64[n, n], x: f64[n, 1], y: f64[n, 1]) {
        declare t: f64[n, n]; map i in 0..n { map j in 0..n { t[i, j] = a[i, j] * 2 } }
        library matmul(y, t, x)
    })")
                  .outline(),
              "map{map}");
}

TEST(Overlaps, SwappedBuffersFuseBehindATest) {
    EXPECT_EQ(optimise(R"(function f(n: i64, a: f64[n + 2], b: f64[n + 2]) {
        guard n >= 0
        declare first: slot f64; declare second: slot f64; hold first = a; hold second = b
        for step in 0..3 {
            view old: f64[n + 2] of first; view new: f64[n + 2] of second
            declare t: f64[n]; map i in 0..n { t[i] = old[i] + old[i + 2] }
            map j in 0..n { new[j + 1] = t[j] }
            hold first = new; hold second = old
        }
    })")
                  .outline(),
              "for{if{map}{heap1 map map}}");
}

}  // namespace
}  // namespace thalweg
