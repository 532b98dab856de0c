// The auto-scheduler for GPUs, and the primitives that only it and its users need.
#include "gpu/devices.h"
#include "gpu/lowered.h"
#include "schedule/random_nests.h"
#include "schedule/replayed.h"
#include "support/random_program.h"
#include "targets/platforms.h"

namespace thalweg::harness {
namespace {

constexpr Frame frame{"n: i64", "n", "n >= 1"};

const std::vector<Scalars>& sizes() {
    static const std::vector<Scalars> all{{{"n", 1}}, {{"n", 2}}, {{"n", 13}}};
    return all;
}

// Rough values show any change in the order of an element's operations.
::testing::AssertionResult is_told(std::string_view body, std::string_view remark,
                                   Values values = Values::Rough) {
    const std::string remarks =
        interpret_lowered(frame.around(body), sizes(), {.count = 1, .values = values}, true);
    return remarks.find(remark) != std::string::npos ? ::testing::AssertionSuccess()
                                                     : ::testing::AssertionFailure() << remarks;
}

constexpr std::string_view forward =
    "for i in 0..n { for k in 0..i { x[i] = x[i] - a[i, k] * x[k] }; x[i] = x[i] / a[i, i] }";
constexpr std::string_view cholesky = R"(for i in 0..n {
    for j in 0..i { for k in 0..j { a[i, j] = a[i, j] - a[i, k] * a[j, k] }; a[i, j] = a[i, j] / a[j, j] }
    for l in 0..i { a[i, i] = a[i, i] - a[i, l] * a[i, l] }
    a[i, i] = sqrt(abs(a[i, i]))
})";
constexpr std::string_view sweeps = R"(for t in 0..n // 4 { for i in 1..n - 1 { for j in 1..n - 1 {
    a[i, j] = (a[i - 1, j + 1] + a[i, j - 1] + a[i + 1, j + 1] + a[i + 1, j - 1]) * 0.25
} } })";

TEST(GpuStrategies, GiveEachLineAThread) {
    EXPECT_TRUE(
        is_told("for k in 1..n { map i in 0..n { a[k, i] = a[k - 1, i] * b[k, i] } }", "its own line"));
    EXPECT_FALSE(
        is_told("for k in 1..n { map i in 1..n { a[k, i] = a[k - 1, i - 1] * b[k, i] } }", "its own line"));
}

TEST(GpuStrategies, PartSumsAlongDifferentAxes) {
    EXPECT_TRUE(is_told(
        "for i in 0..n { for j in 0..n { y[j] = y[j] + a[i, j] * z[i]; x[i] = x[i] + a[i, j] * z[j] } }",
        "parted into nests"));
    EXPECT_TRUE(
        is_told("map i in 0..n { declare s: f64; s = 0.0; map j in 0..n { s += a[i, j] * x[j] }\n"
                "map k in 0..n { y[k] += a[i, k] * s } }",
                "parted into kernels", Values::Exact));
    EXPECT_TRUE(
        is_told("map j in 0..n { declare s: f64; s = 0.0; map i in 0..n { s += a[i, j] }\n"
                "map k in 0..n { b[k, j] = a[k, j] - s } }",
                "with few columns", Values::Exact));
}

TEST(GpuStrategies, RunTrianglesByColumns) {
    EXPECT_TRUE(is_told(forward, "a column at a time"));
    EXPECT_TRUE(is_told(cholesky, "a column at a time"));
    EXPECT_TRUE(is_told(
        "for i in 0..n { declare w: f64; w = y[i]; for k in 0..i { w = w - a[i, k] * x[k] }; x[i] = w }",
        "a column at a time"));
    EXPECT_FALSE(is_told("for i in 0..n { for k in 0..i { x[i] = x[i] - a[i, k] * x[i - 1 - k] } }",
                         "a column at a time"));
}

TEST(GpuStrategies, RunTablesAlongDiagonals) {
    const auto runs = [](std::string_view body) {
        return is_told(body, "run along diagonals") && !is_told(body, "not run along diagonals");
    };
    EXPECT_TRUE(runs(sweeps));
    EXPECT_TRUE(
        runs("for r in 0..n { let i = n - 1 - r; for j in i + 1..n { for k in i..j {\n"
             "a[i, j] = a[i, j] + a[i, k] * a[k + 1, j] } } }"));
}

TEST(GpuStrategies, RunIndependentWorkAheadOfAChain) {
    EXPECT_TRUE(
        is_told("for p in 0..n * 3 { declare v: f64; v = f64(p); for t in 0..n { v = v * x[t] + 1.0 }\n"
                "y[0] = y[0] + v }",
                "runs ahead"));
}

TEST(GpuStrategies, KeepTheStepsOfLoopsThatBecomeMaps) {
    for (const char* body : {"for i in 0..n step 3 { for j in 0..n { a[i, j] = b[i, j] } }",
                             "for i in 0..n { for j in 0..n step 2 { a[i, j] = b[i, j] } }"})
        EXPECT_TRUE(is_told(body, "on the GPU"));
}

TEST(GpuStrategies, AgreeOnRandomNests) {
    for (const uint64_t seed : seeds(40)) {
        SCOPED_TRACE("seed " + std::to_string(seed));
        interpret_lowered(parse(random_nest(seed, seed % 2 == 0)),
                          {{{"n", 9}, {"m", 7}, {"k", 5}, {"size", 14}}}, {.count = 1, .first_seed = seed},
                          true);
    }
}

TEST(GpuStrategies, AgreeOnRandomPrograms) {
    for (const uint64_t seed : seeds(40)) {
        SCOPED_TRACE("seed " + std::to_string(seed));
        interpret_lowered(random_program(seed), {{}}, {.count = 3, .may_decline = true}, true);
    }
}

TEST(GpuStrategies, RunOnADevice) {
    const Offloading how{.on = {{"opencl", true}}, .optimise = true};
    EXPECT_TRUE(offloads_right(frame.around(cholesky), sizes(), {.count = 1}, how));
}

TEST(Expand, GivesNoNegativeExtentWhenTheLoopIsEmpty) {
    const Program program = frame.around(
        "for i in 1..n { declare t: f64[n - 2]; map j in 0..n - 2 { t[j] = a[i, j] }\n"
        "map k in 0..n - 2 { a[i, k + 1] = t[k] } }");
    EXPECT_EQ(replayed(program, "expand(i, t)", sizes()), "");
}

TEST(RunInSteps, KeepsEachElementsOrderOrIsRefused) {
    EXPECT_EQ(replayed(frame.around(forward), "run_in_steps(i, k) -> t, r\nmap(r)", sizes()), "");
    EXPECT_EQ(replayed(frame.around(cholesky), "run_in_steps(i, j, k, l)", sizes()), "");
    EXPECT_EQ(replayed(frame.around(cholesky), "run_in_steps(i, j)", sizes()), "");
    const auto refuses = [](std::string_view body) {
        return replayed(frame.around(body), "run_in_steps(i, k)", sizes()).find("is refused") !=
               std::string::npos;
    };
    EXPECT_TRUE(refuses("for i in 0..n { x[i] = y[i]; for k in 0..i { x[i] = x[i] - x[k] } }"));
    EXPECT_TRUE(refuses("for i in 0..n { for k in 0..i { x[0] = x[0] * a[i, k] + 1.0 } }"));
    EXPECT_TRUE(refuses("for i in 0..n { let v = x[i]; for k in 0..i { x[k] = v } }"));
    EXPECT_TRUE(refuses("for i in 0..n { for k in 0..i { check a[i, k] < 9.0 else E(\"\") } }"));
    EXPECT_TRUE(refuses("for i in 0..n { x[i] = 0.0 }; for k in 0..n { y[k] = 0.0 }"));
}

TEST(BindLevels, AreFollowedByGpusAndHarmlessToCpus) {
    const Program program = frame.around(
        "for i in 0..n { declare s: f64; s = 0.0; map j in 0..n { s += a[i, j] }; for k in 0..n { b[i, k] = "
        "a[i, k] - s } }");
    for (const char* steps :
         {"bind_grid(i)\nbind_block(j)\nbind_block(k)", "bind_grid(i)\nbind_warp(j)\nbind_warp(k)",
          "bind_block(i)", "split(i, 3) -> o\nbind_grid(o)\nbind_block(i)"}) {
        const Program bound = schedule::replay(program, steps_of(steps));
        const bool has_grid = std::string_view(steps).find("grid") != std::string::npos;
        const std::string remarks = interpret_lowered(bound, sizes());
        EXPECT_NE(remarks.find(has_grid ? "with a block for each" : "with a thread for each"),
                  std::string::npos)
            << steps;
        EXPECT_TRUE(agree(program, native(bound, usual_platform()), {.count = 1, .scalars = {{"n", 13}}}))
            << steps;
    }
    for (const char* steps : {"bind_warp(j)", "bind_block(i)\nbind_block(j)", "bind_block(i)\nbind_grid(j)",
                              "bind_grid(j)\nbind_block(i)"})
        EXPECT_NE(replayed(program, steps, sizes()).find("is refused"), std::string::npos) << steps;
    EXPECT_NE(replayed(frame.around(forward), "bind_grid(i)", sizes()).find("is refused"), std::string::npos);
}

}  // namespace
}  // namespace thalweg::harness
