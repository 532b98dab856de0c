// What C needs of the optimiser: the library's own math, no writes but the source's, and any number of
// threads.
#include <fmt/format.h>
#include <sys/mman.h>
#include <unistd.h>

#include "ir/text.h"
#include "targets/platforms.h"

namespace thalweg::harness {
namespace {

std::string remarks_of(const Translation& translation) {
    std::string all;
    for (const Remark& remark : translation.remarks)
        all += fmt::format("{}: {}\n", remark.location.line, remark.message);
    return all;
}

TEST(ExactMath, GivesTheBitsOfTheCLibrary) {
    const Program program =
        parse(R"(function f(n: i64, x: f64[n] readonly, y: f64[8, n], s: f32[n]) exactmath {
        map i in 0..n { y[0, i] = pow(x[i], 0.5); y[1, i] = pow(x[i], 2.0); y[2, i] = pow(2.0, x[i]) }
        map j in 0..n { y[3, j] = sin(x[j]); y[4, j] = cos(x[j]); s[j] = f32(log(f64(s[j]))) }
        map(vector) k in 0..n { y[5, k] = exp(x[k]); y[6, k] = tanh(x[k]); y[7, k] = hypot(x[k], 3.0) }
    })");
    EXPECT_PRED_FORMAT2(::testing::IsSubstring, "2: threaded",
                        remarks_of(translate(program, eager_options())));
    for (const Platform& platform : platforms()) {
        if (platform.instructions != usual_platform().instructions && platform.compiler != "gcc") continue;
        EXPECT_TRUE(
            compiles_right(program, platform, {{{"n", 1001}}}, {.count = 1, .values = Values::Rough}));
    }
}

TEST(ExactMath, LeavesVectorsToLoopsWithOtherWork) {
    const Program program = parse(R"(function f(n: i64, x: f64[n] readonly, y: f64[n]) exactmath {
        map i in 0..n { y[i] = exp(x[i]) }
        map j in 0..n { let v = x[j]; y[j] = exp(-v) / sqrt(1.0 + v * v) + sqrt(v) / (2.0 + v) }
    })");
    const std::string said = remarks_of(translate(program, eager_options({"", InstructionSet::Avx2})));
    EXPECT_PRED_FORMAT2(::testing::IsSubstring, "2: not vectorised", said);
    EXPECT_PRED_FORMAT2(::testing::IsSubstring, "3: vectorised", said);
    EXPECT_TRUE(
        compiles_right(program, usual_platform(), {{{"n", 77}}}, {.count = 2, .values = Values::Rough}));
}

TEST(ExactMath, KeepsThePayloadOfAConstantNaN) {
    const Program program = parse("function f(a: f64[1]) { a[0] = nan(0xfff8000000000123) }");
    uint64_t bits = 0;
    thalweg_cell cell{.data = &bits};
    thalweg_error error{};
    native(program)(&cell, error);
    EXPECT_EQ(bits, 0xfff8000000000123);
}

// The interpreter watches the IR. This watches the instructions for masked stores.
TEST(Writes, MaskedLanesMayLieInReadOnlyMemory) {
    const Program program = parse(R"(function f(n: i64, a: f64[n], b: u8[n]) {
        map(vector) i in 0..n { if a[i] > 0.0 { a[i] = -1.0 } }
        map(vector) j in 0..n { if b[j] > 0 { b[j] = 9 } }
    })");
    const auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
    auto* const memory = static_cast<char*>(
        mmap(nullptr, 4 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    mprotect(memory + page, page, PROT_READ);
    mprotect(memory + (3 * page), page, PROT_READ);
    double* const a = reinterpret_cast<double*>(memory + page) - 3;
    char* const b = memory + (3 * page) - 3;
    for (const Platform& platform : platforms()) {
        a[2] = b[2] = 1;
        std::array<thalweg_cell, 3> cells{{{.integer = 200}, {.data = a}, {.data = b}}};
        thalweg_error error{};
        native(program, platform)(cells.data(), error);
        EXPECT_EQ(a[2], -1) << platform;
        EXPECT_EQ(b[2], 9) << platform;
    }
    munmap(memory, 4 * page);
}

// agree() fails if the optimised program writes an element that the source leaves alone.
void expect_same_writes(std::string_view body, const char* remark) {
    const Program program =
        parse(fmt::format("function f(n: i64, k: i64, a: f64[n, n], b: f64[n, n]) {{ guard (3 <= n) & (0 <= "
                          "k) & (k <= 99)\n{} }}",
                          body));
    CompileOptions options = eager_options();
    options.optimise = true;
    const Translation translation = translate(program, options);
    EXPECT_PRED_FORMAT2(::testing::IsSubstring, remark, remarks_of(translation) + translation.schedule);
    for (const int k : {0, 3})
        EXPECT_TRUE(agree(program, translation.lowered, {.count = 1, .scalars = {{"n", 30}, {"k", k}}}));
}

TEST(Writes, TilesOfAWavefrontReturnOnlyWhatChanged) {
    expect_same_writes(
        "for i in 1..n { for j in 1..n { if b[i, j] > 0.0 { a[i, j] = a[i - 1, j] - a[i, j - 1] } } }",
        "wavefront(");
    expect_same_writes(R"(for i in 0..n - 1 { for j in 1..n - 1 {
        let e = a[i, j] * 0.5; a[i, j + 1] = a[i, j + 1] + e; a[i + 1, j - 1] = a[i + 1, j - 1] - e } })",
                       "wavefront(");
}

TEST(Writes, ElementsInRegistersReturnOnlyIfTheLoopWroteThem) {
    expect_same_writes("for t in 0..k { map i in 0..n { a[0, i] = a[0, i] * 0.5 + b[0, i] } }",
                       "keep_in_registers(");
    expect_same_writes("for t in 0..k { map i in 0..n { if a[0, i] > 0.0 { a[0, i] = a[0, i] * 0.5 } } }",
                       "keep_in_registers(");
}

TEST(Writes, AGridThatTakesTurnsKeepsItsBorder) {
    const std::string step = R"(declare old: f64[n, n]
        map p in 0..n { map q in 0..n { old[p, q] = a[p, q] } }
        map i in 1..n - 1 { map j in 1..n - 1 { a[i, j] = old[i - 1, j] - old[i + 1, j] + old[i, j + 1] } })";
    expect_same_writes("for t in 0..k { " + step + " }", "takes turns");
    expect_same_writes("for t in 0..k { " + step + "; map e in 1..n - 1 { a[0, e] = a[1, e] } }",
                       "takes turns");
}

TEST(ThreadCount, LeavesNoTraceOfTheHostInTheCode) {
    const Program program = parse(R"(function f(k: i64, n: i64, a: f64[n, n], b: f64[n, n], c: f64[n, n]) {
        guard (0 <= k) & (k <= 1000) & (3 <= n)
        for t in 0..k {
        map i in 1..n - 1 { map j in 0..n { b[i, j] = a[i - 1, j] - a[i + 1, j] } }
        map p in 1..n - 1 { map q in 0..n { a[p, q] = b[p - 1, q] - b[p + 1, q] } } }
        map u in 0..n { map v in 0..n { for w in 0..n { c[u, v] = c[u, v] + a[u, w] * b[w, v] } } }
    })");
    const auto schedule_for = [&](int threads) {
        Machine machine = host_machine();
        machine.threads = threads;
        return translate(program, {.machine = machine}).schedule;
    };
    EXPECT_PRED_FORMAT2(::testing::IsSubstring, "thread_count()", schedule_for(2));
    EXPECT_EQ(schedule_for(2), schedule_for(few_threads));
}

}  // namespace
}  // namespace thalweg::harness
