// Updates that many threads make of one element, for every type and kind of combiner.
#include <fmt/format.h>

#include "gpu/devices.h"

namespace thalweg::harness {
namespace {

// Each update goes to three neighbouring bins, in main memory directly and by way of shared memory.
Program histograms(const std::string& type, const std::vector<std::string>& updates,
                   const std::string& prefix = "") {
    std::string steps;
    for (size_t i = 0; i < updates.size(); i++) {
        steps += fmt::format(R"(
            declare s{0}: shared {1}[3]
            map(block) t{0} in 0..8 {{ if t{0} < 3 {{ s{0}[t{0}] = a[g, t{0}] }} }}
            map(block) u{0} in 0..8 {{ s{0}[k[g, u{0}] % 3] {2} a[g, u{0}] }}
            map(block) v{0} in 0..8 {{ h{0}[v{0} % 3 if v{0} < 3] {2} s{0}[v{0} % 3] }})",
                             i, type, updates[i]);
    }
    std::string bins;
    for (size_t i = 0; i < updates.size(); i++) bins += fmt::format(", h{}: {}[3]", i, type);
    return parse(
        fmt::format("{0} function f(n: i64, k: i64[n, 8] readonly, a: {1}[n, 8] readonly{2}) {{"
                    "kernel: map(grid) g in 0..n {{ {3} }} }}",
                    prefix, type, bins, steps));
}

void expect_right(const Program& program, Values values, bool builds, int blocks = 9) {
    EXPECT_TRUE(offloads_right(program, {{{"n", blocks}}}, {.count = 4, .values = values}, usual_plans()));
    if (builds) {
        EXPECT_TRUE(builds_for_gpus(program));
    }
}

TEST(GpuAtomics, CombineIntegersAndBools) {
    for (const std::string type : {"i8", "u16", "i32", "u32", "i64", "u64"}) {
        SCOPED_TRACE(type);
        expect_right(histograms(type, {"+=", "*=", "min=", "max=", "&=", "|=", "^="}), Values::Rough,
                     type != "u16");
    }
    expect_right(histograms("bool", {"&=", "|=", "^="}), Values::Exact, false);
}

TEST(GpuAtomics, SumFloatsAndComplexNumbers) {
    for (const auto& [real, complex] : {std::pair("f32", "c64"), std::pair("f64", "c128")}) {
        SCOPED_TRACE(real);
        expect_right(histograms(real, {"+="}), Values::Exact, true);
        const std::string sum = fmt::format(
            "combiner sum(x: {0})(y: {0}) {{ result complex(real(x) + real(y), imag(x) + imag(y)); "
            "identity complex({1}(-0.0), {1}(-0.0)) }}\n",
            complex, real);
        expect_right(histograms(complex, {"sum="}, sum), Values::Exact, false);
    }
}

TEST(GpuAtomics, LetNaNsWin) {
    for (const char* type : {"f32", "f64"}) {
        const Program program = histograms(type, {"min=", "max="});
        Inputs inputs = seeded_inputs(program, 1, {{"n", 2}});
        inputs.set_array("k", {0, 1, 2, 0, 1, 2, 0, 1, 2, 0, 1, 2, 0, 1, 2, 0});
        inputs.set_array("a", {1, 2, 3, NAN, -5, 6, 7, 8, 9, -INFINITY, 11, 12, 13, 14, 15, 16});
        inputs.set_array("h0", {4, 4, NAN});
        for (const Device& device : usual_plans().on) {
            EXPECT_EQ(difference(run(program, interpreted(program), inputs),
                                 run(program, offloaded(program, device_options(device)), inputs)),
                      "")
                << type << ", " << device;
        }
    }
}

TEST(GpuAtomics, KeepSubnormalSums) {
    const Program program = histograms("f32", {"+="});
    Inputs inputs = seeded_inputs(program, 1, {{"n", 2}});
    inputs.set_array("a", std::vector<double>(16, 0x1p-140));
    inputs.set_array("h0", {0, 0, 0});
    for (const Device& device : usual_plans().on) {
        EXPECT_EQ(run(program, offloaded(program, device_options(device)), inputs).array("h0"),
                  run(program, interpreted(program), inputs).array("h0"))
            << device;
    }
}

TEST(GpuAtomics, TakeAnyCombiner) {
    expect_right(
        histograms(
            "u8", {"saturating="},
            "combiner saturating(x: u8)(y: u8) { result u8(min(i32(x) + i32(y), 255)); identity u8(0) }\n"),
        Values::Rough, false, 1);
    expect_right(
        histograms(
            "f16", {"larger="},
            "combiner larger(x: f16)(y: f16) { result select(f32(x) < f32(y), y, x); identity f16(-inf) }\n"),
        Values::Exact, true);
    expect_right(
        histograms(
            "c64", {"corner="},
            "combiner corner(x: c64)(y: c64) { result complex(max(real(x), real(y)), min(imag(x), imag(y)));"
            "identity complex(f32(-inf), f32(inf)) }\n"),
        Values::Exact, true);
}

}  // namespace
}  // namespace thalweg::harness
