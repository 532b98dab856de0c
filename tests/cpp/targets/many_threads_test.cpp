// How work is handed out on a machine with 64 threads.
#include <fmt/format.h>

#include "ir/builder.h"
#include "passes/passes.h"
#include "runtime/threads.h"
#include "targets/platforms.h"

namespace thalweg::harness {
namespace {

constexpr int threads = 64;

CompileOptions large_machine() {
    Machine machine = machine_with(usual_platform().instructions);
    machine.threads = threads;
    machine.cache_bytes = {32 << 10, 1 << 20, 256 << 20};
    return {"openmp", true, true, machine};
}

Program on_grids(std::string_view body) {
    return parse(fmt::format(R"(function f(c: i64, n: i64, m: i64, a: f64[c, n, m], b: f64[c, n, m]) {{
        guard (1 <= c) & (4 <= n) & (4 <= m)
        {}
    }})",
                             body));
}

struct Handout {
    int64_t regions;
    int64_t most_chunks;
};

// Runs the lowered code with a tally in place of each threaded loop, and so without touching any array.
Handout handout(const Program& program, int64_t c, int64_t n, int64_t m, bool optimise = true) {
    CompileOptions options = large_machine();
    options.optimise = optimise;
    Function function = translate(program, options).lowered.functions[0];
    const Container regions{Name("regions"), Scalar::I64, {}, {}, Space::Register};
    const Container most{Name("most"), Scalar::I64, {}, {}, Space::Register};
    function.results = {regions, most};
    function.body = rewrite(substitute(function.body, {{thread_count(), threads}}), [&](const Stmt& stmt) {
        const auto* loop = stmt.as<Loop>();
        if (loop == nullptr || loop->level != Level::Thread) return Block{stmt};
        return Block{
            stmt.with(Tasklet{{regions(), most()}, {regions() + 1, max(most(), loop->end - loop->begin)}})};
    });
    const Stmt first = function.body[0];
    function.body.insert(function.body.begin(), first.with(Tasklet{{regions(), most()}, {0, 0}}));
    for (const ArrayParameter& array : std::exchange(function.arrays, {}))
        function.body.insert(function.body.begin(), first.with(Declare{array.container}));
    PassContext context;
    const Outcome outcome =
        run(Program{{remove_dead_code(function, context)}}, {{"c", c}, {"n", n}, {"m", m}});
    return {outcome.integer("regions"), outcome.integer("most")};
}

void expect_right_on_64_threads(const Program& program, int64_t c, int64_t n, int64_t m) {
    CompileOptions options = large_machine();
    options.machine->thread_cycles = 1;
    const auto usual = static_cast<int>(runtime::thread_count());
    runtime::set_thread_count(threads);
    EXPECT_TRUE(agree(program, native(program, usual_platform(), options),
                      {.count = 1, .scalars = {{"c", c}, {"n", n}, {"m", m}}}));
    runtime::set_thread_count(usual);
}

TEST(ManyThreads, APerfectNestIsCutWhereItIsLong) {
    const Program program =
        on_grids("map k in 0..c { map i in 1..n { map j in 1..m { b[k, i, j] = a[k, i, j] * 2.0 } } }");
    EXPECT_GE(handout(program, 3, 2000, 2000).most_chunks, 60);
    EXPECT_GE(handout(program, 1, 4, 4000000).most_chunks, 60);
    EXPECT_EQ(handout(program, 2, 30, 30).most_chunks, 1);
    // No chunk has less than about a microsecond of work.
    const int64_t some = handout(program, 1, 500, 500).most_chunks;
    EXPECT_GT(some, 1);
    EXPECT_LE(some, 500 * 500 / 10000);
}

TEST(ManyThreads, AShortOuterMapLeavesThemToTheMapsInside) {
    const Program program = on_grids(R"(map k in 0..c {
        declare top: f64; top = 0.0
        map i in 0..n { map j in 0..m { top max= a[k, i, j] } }
        let scale = top
        map p in 0..n { map q in 0..m { b[k, p, q] = a[k, p, q] - scale } }
    })");
    const Handout few = handout(program, 3, 2000, 2000);
    EXPECT_GE(few.most_chunks, 60);
    EXPECT_EQ(few.regions, 6);
    const Handout many = handout(program, 6400, 50, 50);
    EXPECT_GE(many.most_chunks, 60);
    EXPECT_EQ(many.regions, 1);
    expect_right_on_64_threads(program, 2, 70, 9);
}

TEST(ManyThreads, ChannelsThatShareCacheLinesStayTogether) {
    const Program program = on_grids(R"(map k in 0..m {
        map i in 0..c { map j in 0..n { b[i, j, k] = a[i, j, k] * 2.0 } }
        map p in 0..c { map q in 0..n { a[p, q, k] = b[c - 1 - p, q, k] } }
    })");
    EXPECT_EQ(handout(program, 100, 100, 64, false).regions, 2 * 64);
}

TEST(ManyThreads, AreGivenUpBeforeLanesWhereColumnsAreTall) {
    const Program sweeps = on_grids(R"(declare t: f64[n]
        for j in 0..m {
            t[0] = a[0, 0, j]
            for i in 1..n { t[i] = a[0, i, j] / (4 - t[i - 1]) }
            for k in 1..n { b[0, k, j] = t[n - k] + b[0, k - 1, j] }
        })");
    const int lanes = large_machine().machine->vector_bytes / size_of(Scalar::F64);
    EXPECT_EQ(handout(sweeps, 1, 8'000'000, 64).most_chunks, 16 / lanes);
    EXPECT_GE(handout(sweeps, 1, 1000, 8192).most_chunks, threads);
}

TEST(ManyThreads, ALightStepThatDataShortenStaysInOneCache) {
    const auto steps = [](std::string_view length) {
        return on_grids(fmt::format(R"(declare active: i64; active = m
            for t in 0..n {{
                let count = {}
                map j in 0..count {{ b[0, 0, j] = b[0, 0, j] * b[0, 0, j] + a[0, 0, j] * 3 - 1 }}
                active = active * 15 // 16
            }})",
                                    length));
    };
    EXPECT_GT(handout(steps("m"), 1, 4, 60'000, false).most_chunks, 1);
    EXPECT_EQ(handout(steps("min(active, m)"), 1, 4, 60'000, false).most_chunks, 1);
    EXPECT_GT(handout(steps("min(active, m)"), 1, 4, 200'000, false).most_chunks, 1);
}

TEST(ManyThreads, EachGetsABandOfATimeTile) {
    const Program program = on_grids(R"(for t in 0..c {
        map i in 1..n - 1 { map j in 0..m { b[0, i, j] = a[0, i - 1, j] - a[0, i + 1, j] } }
        map p in 1..n - 1 { map q in 0..m { a[0, p, q] = b[0, p - 1, q] - b[0, p + 1, q] } }
    })");
    const Handout large = handout(program, 100, 4096, 1024);
    EXPECT_EQ(large.most_chunks, threads);
    EXPECT_LE(large.regions, 30);
    EXPECT_EQ(handout(program, 100, 16, 16).most_chunks, 1);
    // Too few rows for bands, so the columns are shared out.
    EXPECT_GE(handout(program, 10, 8, 4000000).most_chunks, 60);
    expect_right_on_64_threads(program, 3, 270, 4);
}

TEST(ManyThreads, EachGetsABandOfAPipeline) {
    const Program program = on_grids(R"(declare t: f64[n, m]
        map i in 0..n { map j in 0..m { t[i, j] = exp(a[0, i, j]) } }
        map p in 0..n - 2 { map q in 0..m { b[0, p, q] = t[p, q] + t[p + 1, q] + t[p + 2, q] } })");
    const Handout large = handout(program, 1, 2000, 2000);
    EXPECT_GE(large.most_chunks, 60);
    EXPECT_EQ(large.regions, 1);
    EXPECT_GE(handout(program, 1, 6, 4000000).most_chunks, 60);
    EXPECT_EQ(handout(program, 1, 16, 16).most_chunks, 1);
}

}  // namespace
}  // namespace thalweg::harness
