// Each way in which a nest of maps becomes kernels, at sizes that choose each of its versions.
#include "analysis/nests.h"
#include "gpu/devices.h"
#include "ir/text.h"
#include "schedule/random_nests.h"
#include "support/random_program.h"
#include "targets/gpu/kernel.h"

namespace thalweg::harness {
namespace {

// For even numbers without warps, and for odd ones with.
Program lowered(const Program& program, uint64_t which, bool optimise) {
    return translate(program, device_options({which % 2 == 0 ? "opencl" : "cuda", true}, optimise)).lowered;
}

const std::vector<Scalars>& shapes() {
    static const std::vector<Scalars> all{
        {{"n", 0}, {"m", 3}}, {{"n", 3}, {"m", 0}},  {{"n", 1}, {"m", 1}},   {{"n", 75}, {"m", 1}},
        {{"n", 9}, {"m", 7}}, {{"n", 5}, {"m", 70}}, {{"n", 1}, {"m", 300}}, {{"n", 290}, {"m", 2}}};
    return all;
}

bool has_threads(const Stmt& stmt) {
    return gpu::is_kernel(stmt) && gpu::threads_of(*stmt.as<Loop>()) > 1;
}

std::string check(const std::string& body, bool is_offloaded = true) {
    const Program program = parse(
        "combiner best(v: f64, p: i64)(w: f64, q: i64) { $c = w > v | w == v & q < p; result select($c, w, "
        "v), "
        "select($c, q, p); identity -inf, 9223372036854775807 }\n"
        "function f(n: i64, m: i64, a: f64[n, m], c: f64[n, m], x: f64[m], y: f64[n], k: i64[n, m], h: "
        "i64[7]) "
        "-> (s: f64, p: i64) { s = 0.0; p = 0\n" +
        body + "}");
    Offloading how{.launches = is_offloaded};
    std::erase_if(how.on, [](const Device& device) { return !device.tiny; });
    EXPECT_TRUE(offloads_right(program, shapes(), {.count = 1}, how)) << body;
    const Program result = lowered(program, 1, false);
    EXPECT_EQ(has_statement(result.functions[0].body, has_threads), is_offloaded);
    return to_text(result);
}

bool says(const std::string& text, std::string_view part) {
    return text.find(part) != std::string::npos;
}

TEST(GpuMaps, FlattensPerfectNests) {
    check("map i in 0..n { map j in 0..m { c[i, j] = a[i, j] * 2.0 } }");
    check("map j in 1..m step 3 { let v = x[j]; map i in 0..n { c[i, j] = a[i, j - 1] + v } }");
    check("map i in 0..min(n, m) { map j in 0..i + 1 { c[i, j] = a[j, i] } }");
}

TEST(GpuMaps, DoesNotRepeatALoadThatTheInnerMapOverwrites) {
    check("if 0 < m { map i in 0..n { let v = c[i, 0]; map j in 0..m { c[i, j] = c[i, j] + v } } }");
}

TEST(GpuMaps, ReducesWithoutAtomics) {
    EXPECT_TRUE(says(check("map i in 0..n { map j in 0..m { s += a[i, j] } }"), "shuffle_down"));
    check("s = -inf; map i in 0..n { map j in 0..m { s, p best= a[i, j], i * m + j } }");
    EXPECT_FALSE(says(check("map i in 0..n { map j in 0..m { y[i] += a[i, j] } }"), "y[i] +="));
    EXPECT_FALSE(says(check("map i in 0..n { map j in 0..m { x[j] += a[i, j] } }"), "x[j] +="));
    check("map i in 0..n { map j in 0..min(i, m) { y[i] += a[i, j] } }");
    check("map i in 0..n { map j in 0..m { if a[i, j] > 0.0 { x[j] max= c[i, j] } } }");
}

TEST(GpuMaps, ReducesTuplesWhosePartsHaveOtherSubscripts) {
    const Program program = parse(
        "combiner span(a: f64, b: f64)(c: f64, d: f64) { result min(a, c), max(b, d); identity inf, -inf }\n"
        "function f(n: i64, m: i64, a: f64[n, m], low: f64[m], high: f64[2, m]) {"
        "map i in 0..n { map j in 0..m { low[j], high[1, j] span= a[i, j], a[i, j] } } }");
    const Program result = lowered(program, 0, false);
    EXPECT_TRUE(says(to_text(result), "let pieces"));
    EXPECT_TRUE(
        agree(program, interpreted(result, {.detect_races = true}), {.scalars = {{"n", 70}, {"m", 2}}}));
}

TEST(GpuMaps, ChecksAheadOfALoopThatWritesAnArgument) {
    const Program program =
        parse(R"(function f(n: i64, top: i64, k: i64[n] readonly, x: f64[9] readonly, y: f64[n]) {
        for i in 0..n {
            let at = k[i]
            check at < top else IndexError("index {}", at)
            y[i] = x[at % 9] } })");
    EXPECT_TRUE(offloads_right(program, {{{"n", 40}, {"top", 1000}}, {{"n", 40}, {"top", 3}}, {{"n", 0}}},
                               {.count = 3}, {.on = {{"opencl", true}}, .optimise = true}));
    EXPECT_TRUE(says(translate(program, device_options({}, true)).schedule, "check_ahead"));
}

TEST(GpuMaps, CountsInSharedBins) {
    EXPECT_TRUE(says(check("map i in 0..n { map j in 0..m { h[k[i, j] % 7] += 1 } }"), "shared i64[7]"));
    check("map i in 0..n { map j in 0..m { x[k[i, j] % m] += a[i, j] } }");
    check("map i in 0..n { map j in 0..m { if i + j < m { x[i + j] += a[i, j] } } }");
}

TEST(GpuMaps, KeepsAnUpdateThatCannotBeAtomicOnTheHost) {
    check("map j in 0..m { if 0 < n { c[0, j % 2], k[0, j % 2] best= x[j], j } }", false);
}

TEST(GpuMaps, FusesTheStagesOfARow) {
    const std::string text = check(R"(map i in 0..n {
        declare top: f64; top = -inf
        map j in 0..m { top max= a[i, j] }
        let peak = top
        declare e: f64[m]; declare sum: f64; sum = 0.0
        map j2 in 0..m { e[j2] = a[i, j2] - peak; sum += e[j2] }
        y[i] = sum
        s += sum
        map j3 in 0..m { c[i, j3] = e[m - 1 - j3] + sum } })");
    EXPECT_TRUE(says(text, "shared f64[64]"));
}

TEST(GpuMaps, ReducesSegmentsInsideABlock) {
    check("for t in 0..2 { map i in 0..n { map j in 0..m { y[i] += a[i, j] } } }");
    check("for t in 0..2 { map i in 0..n { map j in 0..m { x[j] += a[i, j] } } }");
    check(R"(map i in 0..n {
        declare t: f64[3]
        map l in 0..3 { t[l] = 0.0 }
        map j in 0..m { map l2 in 0..3 { t[l2] += a[i, j] * f64(l2) } }
        y[i] = t[1] - t[2] })");
}

TEST(GpuMaps, SharesARegisterThatOneThreadWrites) {
    check(R"(map i in 0..n {
        declare r: f64; r = 0.0
        for j in 0..m { r = r + a[i, j]; c[i, j] = r }
        map j2 in 0..m { a[i, j2] = r }
        map j3 in 0..m { if j3 == 2 { r = x[j3] } }
        y[i] = r })");
}

TEST(GpuMaps, MovesAViewWithItsRoot) {
    check(R"(map i in 0..n {
        declare t: f64[2, 3]
        map j in 0..2 { view row: f64[3] of t at j * 3; map l in 0..3 { row[l] = f64(i + j * l) } }
        map j2 in 0..m { c[i, j2] = t[j2 % 2, j2 % 3] } })");
}

TEST(GpuMaps, GivesEachThreadItsScratch) {
    check(R"(map i in 0..n {
        declare t: f64[i + 1]; view u: f64[1] strides [1] of t at i
        declare w: f64[m]
        for j in 0..i + 1 { t[j] = f64(j) }
        for j2 in 0..m { w[j2] = a[i, j2] }
        y[i] = u[0]
        for j3 in 0..m { c[i, j3] = w[m - 1 - j3] } })");
}

TEST(GpuMaps, RaisesTheEarliestError) {
    check(R"(map i in 0..n { map j in 0..m {
        check a[i, j] < 3.0 else ValueError("row {} and column {}", i, j)
        check k[i, j] != 2 else IndexError("at {}", j)
        s += a[i, j] } })");
    check(R"(map i in 0..n {
        declare r: f64; r = 0.0
        map j in 0..m { r += a[i, j] }
        check r < 4.0 else ValueError("row {}", i)
        s += r })");
}

TEST(GpuMaps, RunsSmallStepsInOneLaunch) {
    const std::string text = check(R"(outer: for t in 0..4 {
        map j in 1..m { x[j] = x[j] + 1.0 }
        declare r: f64; r = 0.0
        map i in 0..n { map j2 in 0..m { y[i] += a[i, j2] } }
        map i2 in 0..n { r += y[i2] }
        s = s + r
        if r > 20.0 { exit outer }
        check r > -20.0 else ValueError("step {}", t) })");
    EXPECT_TRUE(says(text, "in 0..1 "));
}

TEST(GpuMaps, SumsLongRowsInShortChains) {
    const Program program =
        parse("function f(n: i64, a: f32[n]) -> (s: f32) { s = 0.0; map i in 0..n { s += a[i] } }");
    constexpr int length = 200'000;
    Inputs inputs = seeded_inputs(program, 1, {{"n", length}});
    inputs.set_array("a", std::vector<double>(length, 0.1));
    const Runner runner = interpreted(lowered(program, 0, false), {.detect_races = false});
    EXPECT_NEAR(run(program, runner, inputs).real("s"), length * 0.1, 0.02);
}

TEST(GpuMaps, KeepRandomProgramsInTheInterpreter) {
    for (const uint64_t seed : seeds(60)) {
        const Program program = random_program(seed);
        SCOPED_TRACE("seed " + std::to_string(seed));
        Program result;
        ASSERT_NO_THROW(result = lowered(program, seed, seed / 2 % 2 == 0));
        for (const Scalars& sizes : std::vector<Scalars>{{},
                                                         {{"n", 37}, {"m", 3}, {"k", 3}},
                                                         {{"n", 3}, {"m", 70}, {"k", 3}},
                                                         {{"n", 5}, {"m", 3}, {"k", 19}}}) {
            const Inputs inputs =
                seeded_inputs(program, seed, sizes, seed % 3 == 0 ? Values::Rough : Values::Exact);
            EXPECT_EQ(difference(run(program, interpreted(program), inputs),
                                 run(program, interpreted(result), inputs)),
                      "");
        }
    }
}

TEST(GpuMaps, KeepRandomNestsInTheInterpreter) {
    for (const uint64_t seed : seeds(30)) {
        const std::string text = random_nest(seed);
        SCOPED_TRACE("seed " + std::to_string(seed) + "\n" + text);
        const Program program = parse(text);
        Program result;
        ASSERT_NO_THROW(result = lowered(program, seed, true));
        const std::vector<Scalars> sizes = boundary_sizes(seed);
        EXPECT_TRUE(
            agree(program, result, {.count = 1, .scalars = sizes[seed % sizes.size()], .first_seed = seed}));
    }
}

}  // namespace
}  // namespace thalweg::harness
