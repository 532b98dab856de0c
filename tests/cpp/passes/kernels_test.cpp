#include <fmt/format.h>

#include <algorithm>
#include <random>

#include "analysis/nests.h"
#include "driver/kernels.h"
#include "ir/text.h"
#include "passes/cut_kernels.h"
#include "support/harness.h"

namespace thalweg {
namespace {

using namespace harness;

// The interpreter takes no guards in a callee.
Program callable(Program program) {
    for (size_t i = 1; i < program.functions.size(); i++) program.functions[i].guards.clear();
    return program;
}

size_t calls_in(const Program& program) {
    return std::ranges::count_if(program.functions[0].body, [](const Stmt& stmt) { return stmt.as<Call>(); });
}

Program layers(int count) {
    std::string text =
        "function f(n: i64, t0: f64[n, 4] readonly, w: f64[9, 4, 4] readonly, out: f64[n, 4]) {\nguard n >= "
        "1\n";
    for (int layer = 1; layer <= count; layer++) {
        text += fmt::format(R"(declare p{0}: f64[n, 4]; view w{0}: f64[4, 4] of w at {2}
            library matmul(p{0}, t{1}, w{0})
            declare unused{0}: f64[n]; map u{0} in 0..n {{ unused{0}[u{0}] = p{0}[u{0}, 0] }}
            declare t{0}: f64[n, 4]
            map i{0} in 0..n {{ map j{0} in 0..4 {{ t{0}[i{0}, j{0}] = min(p{0}[i{0}, j{0}], 1.0) }} }}
            )",
                            layer, layer - 1, 16 * layer);
    }
    return parse(text + fmt::format("library matmul(out, t{0}, w{0}) }}", count));
}

TEST(Kernels, EqualLayersShareOne) {
    const Program whole = layers(3);
    const Program cut = cut_kernels(whole.functions[0]);
    EXPECT_EQ(calls_in(cut), 4U);
    EXPECT_EQ(cut.functions.size(), 3U);
    EXPECT_EQ(to_text(cut.functions[0].body).find("unused"), std::string::npos);
    EXPECT_TRUE(agree(whole, callable(cut), {.scalars = {{"n", 5}}}));
    EXPECT_TRUE(agree(whole, compiled(compile_kernels(cut, {.verify = true})), {.scalars = {{"n", 5}}}));
}

TEST(Kernels, WhatReliesOnACheckStaysBehindIt) {
    const Program whole = parse(R"(function f(at: i64[1] readonly, a: f64[4] readonly, out: f64[4]) {
        declare p: i64[1]; do { p[0] = at[0] }
        let k = p[0]
        check 0 <= k & k < 4 else IndexError("outside")
        map i in 0..4 { out[i] = a[at[0]] }
    })");
    EXPECT_TRUE(agree(whole, callable(cut_kernels(whole.functions[0])), {.count = 20}));
}

// Each statement makes an array from earlier ones, or overwrites a parameter that others read.
Program random_chain(uint64_t seed) {
    std::mt19937_64 random(seed);
    std::string text = "function f(t0: f64[4], t1: f64[4] readonly, t2: f64[4]) {\n";
    for (uint64_t made = 3, count = 5 + (random() % 200); made < count; made++) {
        const auto earlier = [&] { return random() % 4 == 0 ? random() % made : made - 1 - (random() % 3); };
        const uint64_t first = earlier();
        const uint64_t second = earlier();
        const std::string work = fmt::format(
            "map i{0} in 0..4 {{ t{0}[i{0}] = t{1}[3 - i{0}] - t{2}[i{0}] }}", made, first, second);
        const bool starts = random() % (2 + (seed % 4 * 30)) == 0;
        text += fmt::format("declare t{}: f64[4]\n{}\n", made, starts ? "do { " + work + " }" : work);
        if (random() % 12 == 0 || made + 1 == count)
            text += fmt::format("map j{0} in 0..4 {{ t{1}[j{0}] = t{0}[j{0}] }}\n", made, random() % 2 * 2);
    }
    return parse(text + "}");
}

TEST(Kernels, RandomChainsKeepTheirResults) {
    for (const uint64_t seed : seeds(60)) {
        const Program whole = random_chain(seed);
        EXPECT_TRUE(agree(whole, cut_kernels(whole.functions[0]), {.count = 1})) << "seed " << seed;
    }
}

}  // namespace
}  // namespace thalweg
