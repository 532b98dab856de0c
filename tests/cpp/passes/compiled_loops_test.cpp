// Loops as a C compiler leaves them: behind guards, and with elements copied into registers.
#include <fmt/format.h>

#include "passes/optimised.h"
#include "support/dice.h"

namespace thalweg {
namespace {

using namespace harness;

const std::vector<std::string> undoing{"simplify", "reload-registers", "remove-dead-code", "unguard-loops",
                                       "remove-dead-code"};

Optimised undone(std::string_view body, uint64_t seed = 1) {
    return optimise(fmt::format(R"(function f(n: i64, a: i64[n + 3, n + 3], y: i64[n + 3]) {{
        guard n >= 0; guard n < 1000
        for i in 0..n {{ {} }}
    }})",
                                body),
                    undoing, {.count = 5, .first_seed = seed});
}

bool has_register(const Optimised& result) {
    return result.text().find("declare") != std::string::npos;
}

TEST(ReloadRegisters, ASumThatIsStoredInEachIteration) {
    const auto sum = [](std::string_view first, std::string_view last) {
        return undone(fmt::format(R"(declare r: i64; let s = {}; r = s
            for k in 0..i {{ let t = r; let v = t * 3 + a[i, k]; y[i] = v; r = v; {} }})",
                                  first, last));
    };
    EXPECT_FALSE(has_register(sum("y[i]", "")));
    EXPECT_FALSE(has_register(sum("y[i]", "y[k] = 1")));
    EXPECT_TRUE(has_register(sum("y[i + 1]", "")));
    EXPECT_TRUE(has_register(sum("y[i]", "y[k + 2] = 1")));
}

TEST(ReloadRegisters, TheNeighboursOfAStencil) {
    EXPECT_FALSE(has_register(undone(R"(declare left: i64; declare middle: i64
        let l0 = a[i, 0]; let m0 = a[i, 1]; left = l0; middle = m0
        for j in 1..n { let l = left; let m = middle; let next = a[i, j + 1]
                        y[j] = l + m * next; left = m; middle = next })")));
}

TEST(ReloadRegisters, AStoreReturnsToALoopBehindAGuard) {
    const auto result = undone(R"(if 0 < i { declare r: i64; let s = y[i]; r = s
        for k in 0..i { let t = r; let v = t * 3 + a[i, k]; r = v }
        let last = r; y[i] = last })");
    EXPECT_EQ(result.outline(), "for{for}");
    EXPECT_FALSE(has_register(result));
}

TEST(ReloadRegisters, AStoreDoesNotPassAReadOfItsElement) {
    EXPECT_TRUE(has_register(undone(R"(declare old: i64; old = 0
        if 0 < i { declare r: i64; let s = y[i]; r = s
            for k in 0..i { let t = r; let v = t * 3 + a[i, k]; r = v }
            let last = r; old = y[i]; y[i] = last }
        a[i, n] = old)")));
}

TEST(UnguardLoops, OnlyWhereTheEmptyCaseIsTheSame) {
    const auto guarded = [](std::string_view empty) {
        return undone(fmt::format(R"(a[i, n] = 1
            if i == 0 {{ {} }} else {{ declare r: i64; r = 7; for k in 0..i {{ r = r * 3 + y[k] }}; y[i] = r + a[i, i] }})",
                                  empty))
            .outline();
    };
    EXPECT_EQ(guarded("y[0] = a[0, 0] + 7"), "for{for}");
    EXPECT_NE(guarded("y[0] = a[0, 0] + 8"), "for{for}");
    EXPECT_NE(guarded("y[0] = a[0, 1] + 7"), "for{for}");
    EXPECT_NE(guarded(""), "for{for}");
}

TEST(UnguardLoops, NoElementIsReadThatMayNotExist) {
    const auto hoisting = [](std::string_view element) {
        return undone(fmt::format("y[i] = 2; if 0 < i {{ let t = {}; for k in 0..i {{ a[i, k] = t }} }}",
                                  element))
            .outline();
    };
    EXPECT_EQ(hoisting("y[i]"), "for{for}");
    EXPECT_EQ(hoisting("y[i - 1]"), "for{if{for}}");
}

TEST(UnguardLoops, AGuardAroundAWholeBodyNarrowsTheLoop) {
    const auto result = undone("if i != 0 { for k in 0..n { a[i, k] = a[i - 1, k] } }");
    EXPECT_EQ(result.outline(), "for{for}");
    EXPECT_NE(result.text().find("in 1..n"), std::string::npos);
}

// A guarded sum with its copies, each part of which is now and then not quite what it should be.
std::string near_miss(Dice& dice) {
    const auto element = [&](std::string_view index) {
        const std::string near =
            fmt::format("{} + {}", dice.pick<std::string_view>({"i", index, "0"}), dice.between(0, 1));
        return dice.percent(50) ? fmt::format("y[{}]", near)
                                : fmt::format("a[{}, {}]", dice.pick<std::string_view>({"i", index}), near);
    };
    const std::string home = element("i");
    const auto mostly = [&](const std::string& usual, std::string_view index) {
        return dice.percent(85) ? usual : element(index);
    };
    const auto stray = [&](std::string_view index) {
        return dice.percent(15) ? fmt::format("{} = {} + 1;", element(index), element(index)) : "";
    };
    const bool stores_inside = dice.percent(60);
    const std::string loop = fmt::format(
        "declare r: i64; let s = {}; {} r = s; for k in 0..i {{ let t = r; {} let v = t * 3 + {}; {} r = v; "
        "{} }};"
        "let last = r; {} {} out = last",
        mostly(home, "i"), stray("i"), stray("k"), element("k"),
        stores_inside ? mostly(home, "k") + " = v;" : "", stray("k"), stray("i"),
        stores_inside ? "" : mostly(home, "i") + " = last;");
    return fmt::format(
        "declare out: i64; if i {} {{ {} }} else {{ {} let e = {}; out = e }}; {} let o = out; {} = o * 5",
        dice.pick({"> 0", "> 0", "!= 0", "> 1"}), loop, stray("i"), mostly(home, "i"), stray("i"),
        element("i"));
}

TEST(CompiledLoops, KeepTheirMeaningWhenPatternsNearlyMatch) {
    int unguarded = 0;
    int tried = 0;
    for (const uint64_t seed : seeds(200)) {
        Dice dice(seed);
        const std::string body = near_miss(dice);
        SCOPED_TRACE(body);
        unguarded += undone(body, seed).outline() == "for{for}" ? 1 : 0;
        tried++;
    }
    EXPECT_GT(unguarded * 10, tried);
}

}  // namespace
}  // namespace thalweg
