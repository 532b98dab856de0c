// Control flow, memory and errors in compiled code.
#include <algorithm>

#include "runtime/memory.h"
#include "support/random_program.h"
#include "support/samples.h"
#include "targets/platforms.h"
#include "toolchain/compiler.h"

namespace thalweg::harness {
namespace {

Outcome run_native(const Program& program, const Scalars& scalars) {
    return run(program, native(program), seeded_inputs(program, 1, scalars));
}

TEST(CompiledStatements, MemoryIsReleasedOnEveryWayOut) {
    const Program program = parse(R"(function f(n: i64, a: f64[8]) -> (kept: slot f64, kept_size: i64) {
        hold kept = a
        kept_size = 8
        outer: for i in 0..n {
            let size = kept_size
            view old: f64[size] of kept
            declare t: f64[size + 1]
            declare scratch: f64[i]
            t[size] = f64(i)
            hold kept = t
            kept_size = size + 1
            for j in 0..size { t[j] = old[j] + 1.0 }
            release scratch
            inner: do {
                declare u: f64[3]
                if i == 1 { exit inner }
                if i == 2 & n == 4 { exit outer }
                check i < 5 else IndexError("{} of {}", i, n)
            }
        }
    })");
    EXPECT_TRUE(compiles_right(program, usual_platform(), {{{"n", 0}}, {{"n", 3}}, {{"n", 4}}, {{"n", 9}}}));
}

TEST(CompiledStatements, ReferencesThatLingerInALoopAreReleasedAfterIt) {
    const Program program = parse(R"(function f(n: i64, a: i64[n]) -> (kept: slot i64, last: slot i64) {
        turns: for i in 0..n {
            declare fresh: slot i64
            if a[i] % 3 == 0 { declare t: i64[1]; t[0] = i; hold fresh = t; hold kept = fresh }
            hold last = fresh
            if i == 7 { exit turns }
            check a[i] % 11 != 5 else ValueError("five")
        }
    })");
    EXPECT_TRUE(compiles_right(program, usual_platform(), {{{"n", 4}}, {{"n", 20}}}, {.count = 8}));
}

TEST(CompiledStatements, CallsPassMemoryBothWays) {
    const Program program = parse(R"(function f(n: i64) -> (kept: slot i64, total: i64) {
        declare t: i64[2]
        t[0], t[1] = 1, 2
        call g(t; n) -> kept, total
    }
    function g(n: i64, a: i64[2]) -> (out: slot i64, sum: i64) {
        check n != 7 else ValueError("seven")
        hold out = a
        sum = 0
        if n > 0 {
            declare b: i64[2]
            b[0], b[1] = a[1], a[0] + a[1]
            call g(b; n - 1) -> out, sum
            sum += a[0]
        }
    })");
    EXPECT_TRUE(compiles_right(program, usual_platform(), {{{"n", 0}}, {{"n", 5}}, {{"n", 10}}}));
}

TEST(CompiledStatements, EndlessRecursionIsAnError) {
    const size_t blocks = runtime::live_blocks();
    const Outcome outcome =
        run_native(parse("function f(n: i64) { declare t: f64[4]; call f(; n + 1) }"), {{"n", 0}});
    EXPECT_EQ(outcome.error, "RecursionError");
    EXPECT_EQ(runtime::live_blocks(), blocks);
}

TEST(CompiledStatements, ASizeThatOverflowsIsAMemoryError) {
    const Program program = parse("function f(n: i64, m: i64) { declare t: f64[n, n, m] }");
    EXPECT_EQ(run_native(program, {{"n", 0x1p32}, {"m", 1}}).error, "MemoryError");
    EXPECT_EQ(run_native(program, {{"n", 0x1p32}, {"m", 0}}).status, THALWEG_DONE);
}

TEST(CompiledStatements, AFalseGuardDeclines) {
    const Program program = parse("function f(n: i64) { guard n >= 2 }");
    EXPECT_EQ(run_native(program, {{"n", 1}}).status, THALWEG_DECLINED);
    EXPECT_EQ(run_native(program, {{"n", 2}}).status, THALWEG_DONE);
}

TEST(CompiledStatements, StepsDoNotWrapAround) {
    EXPECT_TRUE(compiles_right(parse(R"(function f() -> (s: i64) {
        s = 0
        for i in -9223372036854775807..9223372036854775807 step 6148914691236517205 { s += 1 }
        map j in -9223372036854775807..9223372036854775807 step 6148914691236517205 { s += j }
    })")));
}

TEST(CompiledStatements, OverlapIsTestedByAddress) {
    const Program program =
        parse(R"(function f(n: i64, s: i64, a: f64[n] strides [s], b: f64[n] alias 0) -> (apart: bool) {
        apart = false
        if true disjoint(a, b) { apart = true }
    })");
    EXPECT_TRUE(compiles_right(program, usual_platform(), {{}}, {.count = 40}));
}

TEST(CompiledStatements, VectorUpdatesCombineEachLaneInTurn) {
    EXPECT_TRUE(compiles_right(parse(R"(function f(p: i64[8], counts: i64[3]) {
        let where = p[ramp(0, 1, 8)]
        counts[where % broadcast(3, 8) if where != broadcast(0, 8)] += where
    })")));
}

TEST(CompiledStatements, NamesAndMessagesStayText) {
    const Program program = parse(
        R"(function `*/ int`(`int`: i64, runtime: i64, `a b`: f64[2], a_b: f64[2], `__x86_64_`: i64[1]) {
        let t1 = `int` + runtime
        `a b`[0] = a_b[1]
        `__x86_64_`[0] = t1
        check t1 != t1 else `Odd"Error`("\"); ??/ %n \\ вне\n{}", t1) @"*/ \"dir\\\n.py":7
    })");
    EXPECT_TRUE(compiles_right(program));
    EXPECT_EQ(run_native(program, {{"int", 1}, {"runtime", 2}}).message, "\"); ?\?/ %n \\ вне\n3");
}

TEST(CompiledStatements, ChannelsAreRefused) {
    const Program program = parse(
        "function f() { fork (c: i64) { process { send c, 1 } process {\n"
        "declare t: i64; declare more: bool; receive c -> t, more } } }");
    EXPECT_TRUE(refuses([&] { translate(program, eager_options()); }, "cannot be compiled yet"));
}

TEST(GeneratedSource, SharedSubexpressionsArePrintedOnce) {
    std::string text = "function f(x: i64) -> (r: i64) {\n$v0 = x\n";
    for (int i = 1; i <= 60; i++) {
        const std::string previous = "$v" + std::to_string(i - 1);
        text += "$v" + std::to_string(i) + " = " + previous + " * " + previous + " ^ 5\n";
    }
    const Program program = parse(text + "r = $v60 }");
    EXPECT_LT(translate(program, eager_options()).source.size(), 10000);
    EXPECT_TRUE(compiles_right(program));
}

TEST(GeneratedSource, HasNoIncludesAndNoUnusedHelpers) {
    const std::string source =
        translate(parse("function f(n: i64, a: f64[n]) { map i in 0..n { a[i] = 0.0 } }"), {}).source;
    for (const char* absent : {"#include", "thalweg_ratio", "f32"})
        EXPECT_PRED_FORMAT2(::testing::IsNotSubstring, absent, source);
}

// Generated code needs no headers, so Clang can compile it for another processor, though not link it.
TEST(GeneratedSource, CompilesForAArch64) {
    const auto clang = std::ranges::find(platforms(), "clang", &Platform::compiler);
    if (clang == platforms().end()) GTEST_SKIP() << "Clang is not installed";
    const toolchain::Compiler compiler = toolchain::find_compiler("clang --target=aarch64-linux-gnu -c");
    for (const uint64_t seed : seeds(8)) {
        const Translation code =
            translate(random_program(seed), eager_options({"clang", InstructionSet::Neon}));
        EXPECT_NO_THROW(
            toolchain::build(compiler, {{code.source}, code.compile_flags}, toolchain::TemporaryFolder()))
            << seed;
    }
}

// Without the right flags, GCC 12 finds that this loop's function does nothing.
TEST(GeneratedSource, AddressesThatMoveBothWaysSurviveTheCompiler) {
    const Program program = parse(R"(function f(n: i64, a: f64[n], t: f64[n]) {
        let half = n // 2
        map i in 0..half { t[i] = a[i * 2 + 1] + (a[n - 1 - (i * 2 + 1)] - a[i * 2] * a[i * 2 + 1]) }
    })");
    for (const Platform& platform : platforms())
        EXPECT_TRUE(compiles_right(program, platform, {{{"n", 37}}}, {.count = 1}));
}

TEST(GeneratedSource, ZerosKeepTheirSigns) {
    const Program program = parse(
        R"(function f(n: i64, k: i32, x: f64, a: f64[n], b: i32[n]) -> (p: f64, q: f64, r: f64, s: f32) {
        let zero = 0.0
        p, q, r, s = zero - f64(k), 0.0 - abs(x * 0.0), f64(i64(x)), f32(0.0) - f32(k)
        map i in 0..n { a[i] = 0.0 - f64(b[i]) }
    })");
    for (const Platform& platform : platforms()) {
        EXPECT_TRUE(compiles_right(program, platform, {{{"n", 99}, {"k", 0}, {"x", -0.3}}}, {.count = 1}));
    }
}

TEST(GeneratedSource, ProductsAreNotFusedIntoSums) {
    const Program program = parse(
        "function f(n: i64, a: f64[n], b: f64[n]) { map i in 0..n { a[i] = a[i] / 7.0 * b[i] + 0.1 } }");
    for (const Platform& platform : platforms())
        EXPECT_TRUE(compiles_right(program, platform, {{{"n", 99}}}, {.count = 1, .values = Values::Rough}));
}

}  // namespace
}  // namespace thalweg::harness
