#include <fmt/format.h>

#include <map>

#include "analysis/nests.h"
#include "ir/text.h"
#include "passes/optimised.h"
#include "schedule/draft.h"
#include "schedule/random_stencils.h"
#include "support/dice.h"
#include "targets/platforms.h"
#include "targets/plugin.h"

namespace thalweg::harness {
namespace {

using ::testing::IsNotSubstring;
using ::testing::IsSubstring;

Pass automatic(int threads, std::array<int64_t, 3> caches = {512, 4096, 16384}) {
    Machine machine = machine_with(usual_platform().instructions);
    machine.thread_cycles = 1;
    machine.threads = threads;
    machine.cache_bytes = caches;
    return scheduling_pass(find_target("openmp"), machine);
}

Optimised scheduled(const Program& program, const Pass& scheduling, std::string* steps = nullptr) {
    PassContext context{.verify = true};
    Program result = run_passes(program, optimisation_pipeline({scheduling}), context);
    if (steps != nullptr) *steps = context.schedule;
    return {result, context.remarks};
}

// The primitives with sizes that no strategy would choose.
Pass with_any_sizes(uint64_t seed) {
    const auto strategy = [dice = std::make_shared<Dice>(seed)](schedule::Draft& draft) {
        const auto size = [&] { return Expr(dice->pick({-1, 1, 2, 2, 3, 3, 5, 8, 1000})); };
        const Expr name = schedule::name_of(draft.stmt());
        draft.attempt("", [&] {
            const Expr loop = has<Hold>({draft.stmt()}) ? draft.apply("unroll_swaps", {name})[0] : name;
            draft.attempt("", [&] { draft.apply("tile_in_time", {loop, size(), size(), size()}); });
            schedule::need(schedule::name_of(draft.stmt()) != name, "nothing has changed");
        });
        const Block block = draft.site().block;
        for (size_t last = block.size();
             last-- > draft.site().position && draft.stmt().as<Declare>() != nullptr;) {
            if (block[last].as<Loop>() == nullptr || dice->percent(20)) continue;
            Exprs arguments{name, schedule::name_of(block[last]), size()};
            if (dice->percent(70)) arguments.emplace_back(dice->between(1, 3));
            if (draft.attempt("", [&] { draft.apply("slide", arguments); })) return;
        }
    };
    return {"schedule", [strategy](const Program& program, PassContext& context) {
                return schedule::apply_strategies(program, {strategy}, context);
            }};
}

Trials on_grid(int64_t rows, int64_t columns, int64_t steps, uint64_t seed = 1) {
    return {.count = 1, .scalars = {{"n", rows}, {"m", columns}, {"k", steps}}, .first_seed = seed};
}

TEST(RandomStencils, AgreeAtAnySizeOfTile) {
    std::map<std::string, int> uses{
        {"unroll_swaps(", 0}, {"tile_in_time(", 0}, {"slide(", 0}, {"cut(", 0}, {"check_ahead(", 0}};
    for (const uint64_t seed : seeds(120)) {
        const std::string text = random_stencil(seed);
        SCOPED_TRACE(fmt::format("seed {}\n{}", seed, text));
        const Program program = parse(text);
        Dice dice(~seed);
        std::string steps;
        const Pass scheduling = dice.percent(50) ? with_any_sizes(seed) : automatic(dice.pick({1, 2, 5, 64}));
        const Program result = scheduled(program, scheduling, &steps).program;
        for (auto& [primitive, count] : uses) count += steps.find(primitive) != std::string::npos ? 1 : 0;
        // The interpreter also finds races between bands.
        ASSERT_TRUE(agree(program, result, on_grid(dice.between(4, 12), 4, dice.between(-1, 4), seed)))
            << steps;
        ASSERT_TRUE(agree(program, result, on_grid(dice.between(20, 60), 5, dice.between(2, 7), seed)))
            << steps;
        if (seed % 12 == 0) {
            ASSERT_TRUE(
                agree(program, native(result), on_grid(dice.between(30, 50), dice.between(17, 36), 3, seed)))
                << steps;
        }
    }
    for (const auto& [primitive, count] : uses) EXPECT_GT(count, 0) << primitive;
}

std::string on_grids(std::string_view body) {
    return fmt::format(R"(function f(n: i64, m: i64, k: i64, a: f64[n, m], b: f64[n, m]) -> (total: f64) {{
        guard (4 <= n) & (4 <= m) & (0 <= k) & (k <= 1000)
        total = 0.0
        {}
    }})",
                       body);
}

Optimised checked(std::string_view body, std::string* steps = nullptr) {
    const Program program = parse(on_grids(body));
    Optimised result = scheduled(program, automatic(2), steps);
    for (const int64_t count : {0, 1, 4}) EXPECT_TRUE(agree(program, result.program, on_grid(21, 6, count)));
    return result;
}

std::string refusal(std::string_view body, std::string_view step) {
    try {
        schedule::replay(parse(on_grids(body)),
                         schedule::parse(fmt::format("thalweg schedule 1\nfunction f {{ {} }}", step)));
    } catch (const std::exception& error) {
        return error.what();
    }
    return "";
}

TEST(TimeTiles, AnUpdateInPlaceIsNotCopiedAndIsTiled) {
    const Optimised result = checked(R"(for t in 0..k {
        declare old: f64[n, m]; map i in 0..n { map j in 0..m { old[i, j] = a[i, j] } }
        for p in 1..n - 1 { for q in 1..m - 1 { a[p, q] = old[p - 1, q] - old[p + 1, q + 1] } }
        map r in 0..m { a[0, r] = a[n - 2, r] }
    })");
    EXPECT_TRUE(result.remarked("a takes turns with a second array"));
    EXPECT_TRUE(result.remarked("tiled across its steps"));
    EXPECT_PRED_FORMAT2(IsNotSubstring, "old", result.text());
    EXPECT_PRED_FORMAT2(IsSubstring, "map(thread)", result.text());
}

TEST(TimeTiles, ASecondArrayIsNotCopiedBackUnlessItIsNeededLater) {
    const auto takes_turns = [](std::string_view rows, std::string_view after, int row = 0) {
        return checked(
                   fmt::format(
                       R"(declare next: f64[n, m]; map i in 0..n {{ map j in 0..m {{ next[i, j] = b[i, j] }} }}
            for t in 0..k {{
                map p in 1..n - 1 {{ map q in 0..m {{ next[p, q] = a[p - 1, q] - a[p + 1, q] }} }}
                next[{2}, 1] = next[{2}, 1] + next[1, 1]
                map r in {0} {{ map s in 0..m {{ a[r, s] = next[r, s] }} }}
            }}
            {1})",
                       rows, after, row))
            .remarked("takes turns");
    };
    EXPECT_TRUE(takes_turns("0..n", ""));
    // The second array's own border would be written to the argument's.
    EXPECT_FALSE(takes_turns("1..n - 1", ""));
    EXPECT_TRUE(takes_turns("1..n - 1", "", 2));
    EXPECT_FALSE(takes_turns("0..n - 1", ""));
    EXPECT_FALSE(takes_turns("0..n", "total = next[2, 2]"));
}

TEST(TimeTiles, AnErrorFindsTheArgumentUpToDate) {
    const Optimised result = checked(R"(for t in 0..k {
        declare old: f64[n, m]; map i in 0..n { map j in 0..m { old[i, j] = a[i, j] } }
        map p in 1..n - 1 { map q in 0..m { a[p, q] = old[p - 1, q] - old[p + 1, q] } }
        check a[1, 1] == 12345.0 else ValueError("no")
    })");
    EXPECT_FALSE(result.remarked("takes turns"));
}

TEST(TimeTiles, ASourceWithChecksAndAProbeComeAlong) {
    const Program program = parse(R"(function f(n: i64, k: i64, e: f64[n], h: f64[n], probe: f64[k]) {
        guard 4 <= n
        for t in 0..k {
            map i in 0..n - 1 { h[i] = h[i] + e[i + 1] - e[i] }
            check t != 5 else ZeroDivisionError("at {}", t)
            map j in 1..n { e[j] = e[j] + h[j] - h[j - 1] }
            e[n // 2] = e[n // 2] + f64(t)
            probe[t] = e[2]
        }
    })");
    const Optimised result = scheduled(program, automatic(5));
    EXPECT_TRUE(result.remarked("tiled across its steps"));
    for (const int64_t steps : {4, 9})
        EXPECT_TRUE(agree(program, result.program, {.count = 1, .scalars = {{"n", 90}, {"k", steps}}}));
}

TEST(TimeTiles, StatementsThatMoveMeetAcrossSteps) {
    const Program program = parse(R"(function f(n: i64, k: i64, a: f64[n]) {
        guard (0 <= k) & (k <= 1000) & (k + 2 <= n)
        for t in 0..k { map i in t + 1..t + 2 { a[i] = a[i] + a[i - 1] } }
    })");
    for (const int rows : {1, 3, 40}) {
        const std::string steps =
            fmt::format("thalweg schedule 1\nfunction f {{ tile_in_time(t, 3, 6, {}) }}", rows);
        EXPECT_TRUE(agree(program, schedule::replay(program, schedule::parse(steps)),
                          {.count = 1, .scalars = {{"n", 40}, {"k", 32}}}));
    }
}

TEST(TimeTiles, RefusalsGiveTheReason) {
    const auto tiled = [](std::string_view body) {
        return refusal(fmt::format("for t in 0..k {{ {} }}", body), "tile_in_time(t, 2, 4, 4)");
    };
    EXPECT_EQ(tiled("map i in 1..n { b[i, 0] = a[i - 1, 0] }; map p in 0..n { a[p, 0] = b[p, 0] }"), "");
    EXPECT_PRED_FORMAT2(IsSubstring, "a has rows that must be computed in order",
                        tiled("for i in 1..n { a[i, 0] = a[i - 1, 0] }"));
    EXPECT_PRED_FORMAT2(
        IsSubstring, "a is used at rows far apart",
        tiled("map i in 0..n { b[i, 0] = a[n - 1 - i, 0] }; map p in 0..n { a[p, 0] = b[p, 0] }"));
    EXPECT_PRED_FORMAT2(IsSubstring, "a is read between the sweeps",
                        tiled("let x = a[0, 0]; map i in 0..n { a[i, 0] = x + 1.0 }"));
    EXPECT_PRED_FORMAT2(IsSubstring, "b is shared by all rows",
                        tiled("map i in 0..n { a[i, 0] = a[i, 1] }; b[0, 0] = a[t % n, 0]"));
    EXPECT_PRED_FORMAT2(IsSubstring, "its steps add to a total",
                        tiled("map i in 0..n { a[i, 0] = 1.0; total += a[i, 1] }"));
}

constexpr std::string_view blur = R"(declare t: f64[n, m]
    map i in 0..n {{ map j in 0..m {{ t[i, j] = exp(a[i, j]) }} }}
    map p in 0..n - 2 {{ map q in 0..m {{ {}[p, q] = t[p, q] + t[p + 1, q] + t[p + 2, q] }} }})";

TEST(Windows, ATemporaryShrinksToTheRowsInUse) {
    const Optimised result = checked(fmt::format(blur, "b"));
    EXPECT_TRUE(result.remarked("sliding window"));
    EXPECT_PRED_FORMAT2(IsSubstring, "f64[3, m]", result.text());
}

TEST(Windows, BandsMayNotOverwriteWhatTheirNeighboursRead) {
    EXPECT_PRED_FORMAT2(IsSubstring, "also uses an array that is kept",
                        refusal(fmt::format(blur, "a"), "slide(t, p, 8, 1)"));
}

TEST(Windows, NeighbouringLoopsOfAStepShareAPass) {
    const Program program = parse(on_grids(R"(for t in 0..k {
        map i in 1..n - 1 { map j in 0..m { b[i, j] = a[i - 1, j] - a[i + 1, j] } }
        map p in 0..n { map q in 0..m { total max= b[p, q] } }
        a[0, 0] = total
    })"));
    const Optimised result = scheduled(program, automatic(2));
    EXPECT_TRUE(result.remarked("shares one pass"));
    EXPECT_TRUE(agree(program, result.program, on_grid(37, 5, 3)));
}

TEST(Windows, ShortLoopsOverOneAreUnrolledUnlessTheSumGoesOn) {
    const auto outline = [](std::string_view before, std::string_view after) {
        return optimise(fmt::format(R"(function f(n: i64, a: f64[n, n + 2], b: f64[n]) {{
            for i in 0..n {{
                declare s: f64; s = 0.0
                {} for d in 0..3 {{ s = s + a[0, i + d] }} {}
                b[i] = s
            }}
        }})",
                                    before, after),
                        {"unroll-windows", "simplify"})
            .outline();
    };
    EXPECT_EQ(outline("", ""), "for");
    EXPECT_EQ(outline("for c in 0..n {", "}"), "for{for{for}}");
}

TEST(Planes, AVolumeIsTakenInParts) {
    const Program program =
        parse(R"(function f(n: i64, m: i64, k: i64, a: f64[n + 2, m + 1, k], b: f64[n, m, k]) {
        map i in 0..n { map j in 0..m { map l in 0..k { b[i, j, l] = a[i, j, l] - a[i + 1, j + 1, l] + a[i + 2, j, l] } } }
    })");
    const Optimised result = scheduled(program, automatic(2));
    EXPECT_EQ(result.outline(), "map{map{map{map}}}");
    for (const int64_t columns : {0, 7, 27})
        EXPECT_TRUE(agree(program, result.program, on_grid(3, columns, 9)));
}

TEST(Neighbours, OnlyTheForemostRowOfAHeavyStencilIsPrefetched) {
    const Program program = parse(on_grids(R"(map i in 0..n - 2 { map j in 1..m {
        b[i, j] = b[i, j] / a[i, j] / a[i + 1, j] + sqrt(abs(a[i + 2, j])) / a[i + 1, j - 1] / 3.0
    } })"));
    size_t prefetches = 0;
    walk(translate(program, eager_options()).lowered.functions[0].body, [&](const Stmt& stmt) {
        prefetches += stmt.as<Library>() != nullptr && stmt.as<Library>()->node == Name("prefetch") ? 1 : 0;
    });
    EXPECT_EQ(prefetches, 2U);
    EXPECT_TRUE(compiles_right(program, usual_platform(), {{{"n", 5}, {"m", 30}, {"k", 0}}}, {.count = 1}));
}

TEST(Borders, TheInsideNeitherWrapsNorClamps) {
    const Optimised result = checked(R"(map i in 0..n { map j in 0..m {
        b[i, j] = a[i, (j + 1) % m] - a[i, max(j - 2, 0)] + select(j == 0, 1.0, 2.0)
    } })");
    size_t plain = 0;
    walk(result.program.functions[0].body, [&](const Stmt& stmt) {
        const auto is_test = [](Expr part) {
            return part.is(Op::Mod) || part.is(Op::Max) || part.is(Op::Select);
        };
        const auto* loop = stmt.as<Loop>();
        if (loop != nullptr && loop->begin == Expr(2) &&
            !contains(loop->body.back().as<Tasklet>()->values[0], is_test))
            plain++;
    });
    EXPECT_EQ(plain, 1U) << result.text();
}

TEST(Neighbours, OverlappingVectorsAreLoadedOnce) {
    // The second is long enough for all its vectors to be masked.
    for (const char* more : {"", " + sqrt(abs(a[j + 1])) / 3.0 / a[j] / 7.0 / a[j + 3] / 5.0"}) {
        const Program program =
            parse(fmt::format(R"(function f(n: i64, a: f64[n + 9], b: f64[n], c: f64[n + 3]) {{
            map j in 0..n {{ b[j] = a[j] - a[j + 2] * a[j + 3] + a[j + 9]{} }}
            map l in 0..n {{ c[l + 3] = c[l + 3] + a[l] * a[l + 1] }}
        }})",
                              more));
        PassContext context{.verify = true};
        const Target& target = find_target("sequential");
        const Program lowered =
            run_passes(program, target.lowering(target, machine_with(InstructionSet::Avx512)), context);
        EXPECT_PRED_FORMAT2(IsSubstring, "splice(last", to_text(lowered));
        for (const int64_t length : {0, 1, 7, 8, 9, 16, 29})
            EXPECT_TRUE(agree(program, lowered, {.count = 1, .scalars = {{"n", length}}})) << length;
        EXPECT_TRUE(compiles_right(program, usual_platform(), {{{"n", 3}}, {{"n", 45}}}, {.count = 1}));
    }
}

}  // namespace
}  // namespace thalweg::harness
