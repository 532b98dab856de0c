// Small programs, what lowering says about them, and that the result is right at awkward sizes.
#include <cmath>

#include "ir/text.h"
#include "runtime/threads.h"
#include "targets/platforms.h"

namespace thalweg::harness {
namespace {

const std::vector<Scalars> lengths{{{"n", 0}},  {{"n", 1}},  {{"n", 7}},
                                   {{"n", 16}}, {{"n", 65}}, {{"n", 333}}};
const std::vector<Scalars> shapes{{{"n", 0}, {"m", 5}},  {{"n", 3}, {"m", 0}},   {{"n", 1}, {"m", 70}},
                                  {{"n", 2}, {"m", 99}}, {{"n", 203}, {"m", 3}}, {{"n", 41}, {"m", 19}}};

// The remarks for a machine with 32-byte vectors, on any host.
std::string remarks(const Program& program, const std::string& target = "openmp") {
    std::string all;
    const CompileOptions options{target, true, false, machine_with(InstructionSet::Avx2)};
    for (const Remark& remark : translate(program, options).remarks)
        all += std::to_string(remark.location.line) + ": " + remark.message + "\n";
    return all;
}

// Successive programs take turns with the platforms.
void expect_lowering(std::string_view text, const std::vector<std::string>& said,
                     const std::vector<Scalars>& sizes, Trials trials = {.count = 1}) {
    const Program program = parse(text);
    for (const std::string& remark : said)
        EXPECT_PRED_FORMAT2(::testing::IsSubstring, remark, remarks(program));
    EXPECT_TRUE(compiles_right(program, usual_platform(), sizes, trials));
    EXPECT_TRUE(compiles_right(program, platforms()[text.size() % platforms().size()], sizes, trials));
}

TEST(Vectors, TheWidestTypeSetsTheLanes) {
    expect_lowering(R"(function f(n: i64, a: u8[n], b: f32[n], c: f64[n], p: bool[n]) {
        map i in 0..n { a[i] = a[i] + 3 }
        map j in 0..n { b[j] = b[j] * f32(a[j]) }
        map k in 0..n { p[k] = p[k] & c[k] < f64(b[k]) }
    })",
                    {"2: vectorised, 32 lanes", "3: vectorised, 8 lanes", "4: vectorised, 4 lanes"}, lengths);
}

TEST(Stores, AreForwardedOnlyUntilTheirMemoryMayChange) {
    expect_lowering(R"(function f(n: i64, a: f64[n], b: f64[n], c: f64[n]) {
        view same: f64[n] of a
        map i in 0..n {
            a[i] = a[i] * 2.0
            a[i] = a[i] + b[i]
            c[i] = same[i]
            a[i] = a[i] - 1.0
            if b[i] < 0.0 { same[i] = 5.0; c[i] = c[i] + a[i] }
            b[i] = a[i]
        }
    })",
                    {"vectorised"}, lengths);
}

TEST(Vectors, BranchesBecomeMasks) {
    expect_lowering(R"(function f(n: i64, a: f64[n], b: f64[n], empty: f64[0]) -> (count: i64) {
        count = 0
        map i in 0..n {
            declare r: f64
            r = 1.0
            if a[i] < 0.0 { r = a[i] * 2.0; count += 1 } else if i + 1 < n { r = b[i + 1] }
            if a[i] > 1e9 { r = empty[n] }
            a[i] = r
        }
    })",
                    {"3: vectorised"}, lengths);
}

TEST(Vectors, ReversedStridedAndGatheredAccess) {
    expect_lowering(R"(function f(n: i64, a: f32[n], b: f32[2 * n], p: i64[n], z: c64[n], w: c128[n]) {
        map i in 0..n { a[n - 1 - i] = a[n - 1 - i] + f32(i) }
        map j in 0..n { b[2 * j] = sqrt(abs(a[j])) / 3.0 }
        map k in 0..n { a[k] = sqrt(abs(b[p[k] % n])) / 3.0 }
        map l in 0..n { z[l] = complex(imag(z[l]) * a[l], real(z[l])) }
        map m in 0..n { w[n - 1 - m] = complex(sqrt(abs(imag(w[n - 1 - m]))) / 3.0, f64(real(z[m])) / 7.0) }
    })",
                    {"2: vectorised", "3: vectorised", "4: vectorised", "5: vectorised", "6: vectorised"},
                    lengths);
}

TEST(Vectors, TupleCombinersKeepTheFirstOfEqualValues) {
    expect_lowering(R"(combiner argmax(best: f64, where: i64)(value: f64, index: i64) {
        $wins = value > best | value == best & index < where
        result select($wins, value, best), select($wins, index, where)
        identity -inf, 9223372036854775807
    }
    function f(n: i64, m: i64, a: f64[n, m], top: f64[m], row: i64[m]) -> (peak: f64, position: i64) {
        peak, position = -inf, 0
        map i in 0..n { map j in 0..m { peak, position argmax= a[i, j], i * m + j } }
        map k in 0..n { map l in 0..m { top[l], row[l] argmax= a[k, l], k } }
    })",
                    {"8: vectorised", "8: threaded", "9: vectorised", "9: threaded"}, shapes);
}

TEST(Vectors, AnInnerLoopOfFixedLengthRunsOnVectors) {
    expect_lowering(R"(function f(n: i64, a: f64[n], c: f64[4]) {
        map i in 0..n {
            declare r: f64
            r = 0.0
            for k in 0..4 { r = r * a[i] + c[k] }
            a[i] = r
        }
    })",
                    {"2: vectorised", "5: not vectorised or threaded"}, lengths);
}

TEST(Vectors, WhatCannotGainStaysScalar) {
    expect_lowering(R"(function f(n: i64, a: i64[n], b: i64[n], counts: i64[7]) {
        map i in 0..n { counts[a[i] % 7] += 1 }
        map j in 0..n { a[j] = i64(u64(a[j]) // u64(b[j])) }
        map k in 0..2 { counts[k] = counts[k] * 2 }
    })",
                    {"2: threaded", "3: not vectorised: its lanes", "4: not vectorised: it is too short",
                     "4: not threaded: it has too little work"},
                    lengths);
}

TEST(Vectors, LanesLeaveALoopOneByOne) {
    expect_lowering(R"(function f(n: i64, a: f64[n] readonly, steps: i64[n]) {
        map i in 0..n {
            declare x: f64; declare count: i64
            x, count = a[i], 0
            while x * x < 1e6 & count < 40 { x = x * x - 0.75; count = count + 1 }
            steps[i] = count
        }
    })",
                    {"2: vectorised, 4 lanes, 2 vectors in flight"}, lengths);
}

TEST(Vectors, TheFirstLaneToFailIsRaisedThoughAnotherFailsSooner) {
    expect_lowering(R"(function f(n: i64, a: f64[n] readonly) -> (s: f64) {
        s = 0.0
        map i in 0..n {
            check i != 6 else IndexError("first check at {}", i)
            s max= a[select(i == 6, n, i)] * sqrt(f64(i))
            check i != 5 | n < 20 else ValueError("second check at {} of {}", i, n)
        }
    })",
                    {"3: vectorised"}, lengths);
}

TEST(Vectors, AHistogramsBinsAreComputedInVectors) {
    expect_lowering(R"(function f(n: i64, a: f64[n] readonly, counts: i64[8], sums: f64[8]) {
        map i in 0..n {
            let bin = i64(floor(a[i] / 3.0)) & 7
            counts[bin] += 1
            if a[i] > 0.0 { sums[bin] += a[i] }
        }
    })",
                    {"2: vectorised", "2: threaded"}, lengths);
}

TEST(Vectors, AWideSumLeavesNarrowElementsTheirLanes) {
    expect_lowering(R"(function f(n: i64, a: f32[n], b: u8[n]) -> (s: f64, c: i64, bright: i64) {
        s, c, bright = 0.0, 0, 0
        map i in 0..n { if a[i] > 0.0 { s += f64(a[i]) }; c += i64(a[i] < 1.0) }
        map j in 0..n { bright += i64(b[j] > 3) }
    })",
                    {"3: vectorised, 8 lanes", "4: vectorised, 16 lanes"},
                    {{{"n", 0}}, {{"n", 37}}, {{"n", 16411}}});
}

TEST(Vectors, LargeOutputsAreStreamed) {
    const Program program = parse(R"(function f(n: i64, m: i64, a: f32[n, m], b: f32[n, m], c: f32[n, m]) {
        map i in 0..n { map j in 0..m { b[i, j] = a[i, j] + f32(i); c[i, j] = a[i, j] * 2.0 } }
        map k in 0..n { map l in 0..m { a[k, l] = a[k, l] + f32(k) } }
    })");
    for (const Platform& platform : platforms()) {
        if (platform.instructions < InstructionSet::Avx2) continue;
        CompileOptions options = eager_options(platform);
        options.machine->cache_bytes[2] = 2048;
        const Program lowered = translate(program, options).lowered;
        const std::string text = to_text(lowered);
        EXPECT_PRED_FORMAT2(::testing::IsSubstring, "library stream(b", text);
        EXPECT_PRED_FORMAT2(::testing::IsNotSubstring, "library stream(a", text);
        const Runner runner = native(program, platform, options);
        for (const int m : {5, 128, 149}) {
            const Trials trials{.count = 1, .scalars = {{"n", 5}, {"m", m}}};
            EXPECT_TRUE(agree(program, lowered, trials));
            EXPECT_TRUE(agree(program, runner, trials)) << platform;
        }
    }
}

TEST(Vectors, AnElementGetsTheSameValueInTheTail) {
    const Program program =
        parse("function f(n: i64, a: f64[n]) { map i in 0..n { a[i] = sin(exp(a[i])) } }");
    for (const Platform& platform : platforms()) {
        Inputs inputs = seeded_inputs(program, 1, {{"n", 19}});
        inputs.set_array("a", std::vector<double>(19, 2.71));
        const std::vector<double> values = run(program, native(program, platform), inputs).array("a");
        EXPECT_EQ(values, std::vector<double>(19, values[0])) << platform;
        EXPECT_NEAR(values[0], std::sin(std::exp(2.71)), 1e-13) << platform;
    }
}

TEST(Accumulators, APlaceIsUntouchedIfNothingUpdatesIt) {
    expect_lowering(R"(function f(n: i64, a: f64[n], first: f64[n]) {
        map i in 0..n { first[0] += a[i] }
        map j in 0..n { if a[j] > 1e9 { first[n + 100] += a[j] } }
    })",
                    {"2: vectorised", "3: vectorised"}, lengths);
}

TEST(Accumulators, AnUpdateThatIsReadBackIsNotPutOff) {
    expect_lowering(R"(function f(n: i64, a: f64[n], s: f64[1]) {
        map i in 0..n { if i == 3 { s[0] += a[i]; a[i] = s[0] } }
    })",
                    {"2: not threaded"}, lengths);
}

TEST(Accumulators, ASearchStopsOnceItIsSettled) {
    const Program program = parse(R"(function f(n: i64, m: i64, wanted: i64) -> (found: bool, all: bool) {
        found, all = false, true
        map i in 0..n * m { found |= i % 1000003 == wanted }
        map j in 0..n { map k in 0..m { all &= (j * m + k) % 1000003 != wanted } }
    })");
    EXPECT_TRUE(compiles_right(
        program, usual_platform(),
        {{{"n", 70}, {"m", 71}, {"wanted", 4969}}, {{"n", 70}, {"m", 71}, {"wanted", 4970}}}, {.count = 1}));
    // Run to the end, this would take days.
    const Outcome outcome = run(program, native(program),
                                seeded_inputs(program, 1, {{"n", 0x1p24}, {"m", 0x1p24}, {"wanted", 9}}));
    EXPECT_EQ(outcome.integer("found"), 1);
    EXPECT_EQ(outcome.integer("all"), 0);
}

TEST(Accumulators, PairwiseSumsStayAccurate) {
    // Summed in order in f32, these are off by a few per cent.
    const Program program = parse(R"(function f(n: i64, m: i64, x: f32) -> (flat: f32, nested: f32) {
        flat, nested = 0.0, 0.0
        map i in 0..n * m { flat += x }
        map j in 0..n { map k in 0..m { nested += x } }
    })");
    const double exact = 3000001.0 * 5 * 0.1F;
    for (const Platform& platform : {platforms().front(), platforms().back()}) {
        const Outcome outcome = run(program, native(program, platform),
                                    seeded_inputs(program, 1, {{"n", 3000001}, {"m", 5}, {"x", 0.1}}));
        EXPECT_NEAR(outcome.real("flat") / exact, 1, 1e-6) << platform;
        EXPECT_NEAR(outcome.real("nested") / exact, 1, 1e-6) << platform;
    }
}

TEST(Accumulators, PairwiseSumsLoseNoBlock) {
    expect_lowering("function f(n: i64, a: f64[n]) -> (s: f64) { s = 0.5; map i in 0..n { s += a[i] } }",
                    {"1: vectorised"}, {{{"n", 2048}}, {{"n", 2049}}, {{"n", 14337}}});
}

TEST(Nests, ContiguousMapsAreJoined) {
    const char* text = R"(function f(n: i64, m: i64, a: f64[n, m, 3], b: f64[n, m, 3], c: f64[m, 3]) {
        map i in 0..n { map j in 0..m { map k in 0..3 { a[i, j, k] = a[i, j, k] + b[i, j, k] } } }
        map p in 0..n { map q in 0..m { map r in 0..3 { c[q, r] += a[p, q, r] } } }
        map u in 0..m { map v in 0..2 { c[u, v] = 1.0 } }
    })";
    expect_lowering(text, {"2: nested loops", "3: nested loops", "3: threaded"}, shapes);
    EXPECT_PRED_FORMAT2(::testing::IsNotSubstring, "4: nested loops", remarks(parse(text)));
}

TEST(Nests, MatrixVectorProducts) {
    expect_lowering(R"(function f(n: i64, m: i64, a: f64[n, m], x: f64[m], y: f64[n], z: f64[m]) {
        map i in 0..n { map j in 0..m { y[i] += a[i, j] * x[j] } }
        map k in 0..n { map l in 0..m { z[l] += y[k] * a[k, l] } }
    })",
                    {"2: threaded", "3: threaded"}, shapes);
}

TEST(Nests, ScratchIsAllocatedOnceForEachChunk) {
    const char* text = R"(function f(n: i64, m: i64, a: f64[n, m]) {
        map i in 0..n {
            declare row: f64[m]
            map j in 0..m { row[j] = a[i, m - 1 - j] }
            map k in 0..m { a[i, k] = row[k] }
            release row
        }
    })";
    expect_lowering(text, {"2: threaded"}, shapes);
    const std::string lowered = to_text(translate(parse(text), eager_options()).lowered.functions[0].body);
    EXPECT_LT(lowered.find("declare row"), lowered.find("for i in")) << lowered;
}

TEST(Recurrences, ThePreviousElementStaysInARegister) {
    const char* text = R"(function f(n: i64, a: f64[2, n], b: f64[n], c: f64[n] alias 1) {
        for i in 1..n { a[1, i] = a[1, i] + a[1, i - 1]; if a[0, i] < 0.0 { a[1, i] = 1.0 } }
        for j in 1..n { b[j] = b[j - 1] + 1.0; c[j] = 0.5 }
    })";
    expect_lowering(text, {}, lengths, {.count = 4});
    const std::string lowered = to_text(translate(parse(text), eager_options()).lowered.functions[0].body);
    EXPECT_PRED_FORMAT2(::testing::IsNotSubstring, "a[1, i - 1]", lowered);
    EXPECT_PRED_FORMAT2(::testing::IsSubstring, "b[j - 1]", lowered);
}

TEST(Threads, TriangularWorkAndSteps) {
    expect_lowering(R"(function f(n: i64, a: f64[n, n], y: f64[n]) {
        map i in 0..n { map j in 0..i { y[i] += a[i, j]; y[j] += a[i, j] } }
        map k in 1..n step 3 { y[k] = y[k] * 2.0 }
    })",
                    {"2: threaded", "3: threaded"}, {{{"n", 0}}, {{"n", 2}}, {{"n", 90}}});
}

TEST(Threads, TheEarliestFailureIsRaised) {
    expect_lowering(R"(function f(n: i64, a: i64[n] readonly) -> (s: i64) {
        s = 0
        map i in 0..n {
            declare t: i64[i + 1]
            check i < 40 | i % 9 != 5 else ValueError("at {}", i)
            t[i] = a[i]
            s += t[i]
        }
    })",
                    {"3: threaded", "3: not vectorised"}, lengths);
}

TEST(Threads, TheSameCountGivesTheSameBits) {
    const Program program = parse(R"(function f(n: i64) -> (s: f64) {
        s = 0.0
        map i in 0..n { map j in 0..i { s += 1.0 / f64(i + j + 1) } }
    })");
    const Runner runner = native(program);
    const Inputs inputs = seeded_inputs(program, 1, {{"n", 500}});
    const auto usual = static_cast<int>(runtime::thread_count());
    runtime::set_thread_count(5);
    const double first = run(program, runner, inputs).real("s");
    for (int repeat = 0; repeat < 20; repeat++) EXPECT_EQ(run(program, runner, inputs).real("s"), first);
    runtime::set_thread_count(usual);
}

TEST(Threads, ShortStepsAndTheSequentialTargetHaveNone) {
    const Program program = parse(R"(function f(n: i64, a: f64[n, n]) {
        for i in 0..n {
            map j in 0..i { a[i, j] = a[i, j] * 2.0 }
        }
        map k in 0..n { a[0, k] = 1.0 }
    })");
    EXPECT_PRED_FORMAT2(::testing::IsSubstring, "3: not threaded: it is a short step", remarks(program));
    EXPECT_PRED_FORMAT2(::testing::IsSubstring, "5: threaded", remarks(program));
    EXPECT_PRED_FORMAT2(::testing::IsNotSubstring, "runtime->parallel",
                        translate(program, {"sequential"}).source);
}

}  // namespace
}  // namespace thalweg::harness
