#include "analysis/dependences.h"

#include <fmt/format.h>

#include "support/harness.h"

namespace thalweg {
namespace {

using namespace harness;

Function function_of(std::string_view body) {
    return parse(fmt::format("function f(n: i64, m: i64, a: f64[n, m], b: f64[n, m], c: f64[n, m] alias 1, "
                             "v: f64[n * m], p: i64[n]) -> (r: f64) {{ {} }}",
                             body))
        .functions[0];
}

// Why the last statement is not a map, or "".
std::string obstacle(std::string_view body) {
    const Function function = function_of(body);
    Surroundings surroundings(function);
    return why_not_map(function.body.back(), surroundings).value_or(Obstacle()).reason;
}

bool may_swap(std::string_view body) {
    const Function function = function_of(body);
    Surroundings surroundings(function);
    return !why_not_swap(effects_of(function.body[0]), effects_of(function.body[1]), surroundings);
}

TEST(Dependences, SubscriptsThatNeverMeet) {
    EXPECT_EQ(obstacle("for i in 0..n { v[i] = v[i] + 1 }"), "");
    EXPECT_EQ(obstacle("for i in 0..n { v[2 * i] = v[4 * i + 1] }"), "");
    EXPECT_EQ(obstacle("for i in 0..n { v[i + n] = v[i] }"), "");
    EXPECT_EQ(obstacle("for i in 0..n { for j in 0..m { v[i * m + j] = 1 } }"), "");
    EXPECT_EQ(obstacle("for i in 0..n { v[i + m * m] = v[i + m * m] * 2 }"), "");
}

TEST(Dependences, SubscriptsThatWrapAround) {
    EXPECT_EQ(obstacle("for i in 0..n { v[(i + 3) % n] = f64(i) }"), "");
    EXPECT_EQ(obstacle("for i in 0..n { v[select(i + 1 == n, 0, i + 1)] = f64(i) }"), "");
    EXPECT_EQ(obstacle("for i in 0..n { v[select(0 < i, i - 1, n - 1)] = f64(i) }"), "");
    EXPECT_NE(obstacle("for i in 0..n { v[select(i + 1 == n, 1, i + 1)] = f64(i) }"), "");
    EXPECT_NE(obstacle("for i in 0..n { v[select(i + 2 < n, i + 1, 0)] = f64(i) }"), "");
    EXPECT_NE(obstacle("for i in 0..n + 1 { v[(i + 3) % n] = f64(i) }"), "");
    EXPECT_NE(obstacle("for i in 0..n { v[2 * i % n] = f64(i) }"), "");
    EXPECT_NE(obstacle("for i in 0..n { v[(i + 1) % n] = v[i % n] }"), "");
}

TEST(Dependences, CasesForTheIntegerSolver) {
    EXPECT_EQ(obstacle("for i in 0..n { for j in 0..i { a[i, j] = a[j, i] } }"), "");
    EXPECT_EQ(obstacle("for i in 0..n { v[3 * i] = v[6 * i + 1] }"), "");
    EXPECT_EQ(obstacle("for i in 0..n step 2 { v[i] = v[i + 1] }"), "");
    EXPECT_EQ(obstacle("for i in 0..n { if i % 2 == 0 { v[i] = v[i + 1] } }"), "");
    EXPECT_EQ(obstacle("for i in 0..n // 2 { let t = v[i]; v[i] = v[n - 1 - i]; v[n - 1 - i] = t }"), "");
}

TEST(Dependences, SubscriptsThatMayMeet) {
    const std::string reads = "an iteration reads v where another may write it";
    EXPECT_EQ(obstacle("for i in 0..n { v[i] = v[i + 1] }"), reads);
    EXPECT_EQ(obstacle("for i in 0..n { v[i] = v[i + m] }"), reads);
    EXPECT_EQ(obstacle("for i in 0..n { v[i] = v[n - 1 - i] }"), reads);
    EXPECT_NE(obstacle("for i in 0..n { v[i * m] = f64(i) }"), "");
    EXPECT_NE(obstacle("for i in 0..n { v[i // 2] = f64(i) }"), "");
    EXPECT_NE(obstacle("for i in 0..n { let k = p[i]; v[i + k] = 1 }"), "");
    EXPECT_NE(obstacle("for i in 0..n { for j in 0..m + 1 { v[i * m + j] = 1 } }"), "");
    EXPECT_NE(obstacle("for i in 0..n { for j in 0..n { a[i, j] = a[j, i] } }"), "");
    EXPECT_NE(obstacle("for i in 0..n { view row: f64[2] of v at i; row[0] = row[1] }"), "");
}

TEST(Dependences, UpdatesCommuteOnlyThroughOneCombiner) {
    EXPECT_EQ(obstacle("for i in 0..n { v[p[i]] += 1; v[0] += 2 }"), "");
    EXPECT_NE(obstacle("for i in 0..n { r += v[i]; r max= v[i] }"), "");
}

TEST(Dependences, OrdersAskAboutInterchange) {
    const auto may_interchange = [](std::string_view read) {
        const Function function =
            function_of(fmt::format("for i in 1..n {{ for j in 1..m - 1 {{ a[i, j] = {} }} }}", read));
        Surroundings surroundings(function);
        const Loop& outer = *function.body[0].as<Loop>();
        const Expr i = outer.index;
        const Expr j = outer.body[0].as<Loop>()->index;
        const Effects effects = effects_of(function.body[0]);
        return !why_not_commute(effects, effects, surroundings,
                                {{i, i, Relation::Less}, {j, j, Relation::Greater}});
    };
    EXPECT_TRUE(may_interchange("a[i - 1, j - 1] + a[i, j - 1]"));
    EXPECT_FALSE(may_interchange("a[i - 1, j + 1]"));
}

TEST(Dependences, ErrorsKeepTheirPlaceAmongWritesToArguments) {
    const std::string check = R"(check n > 2 else ValueError("small"))";
    EXPECT_TRUE(may_swap("r = 1; " + check));
    EXPECT_FALSE(may_swap("v[0] = 1; " + check));
    EXPECT_FALSE(may_swap(check + "; r = v[2]"));
    EXPECT_FALSE(may_swap("let x = v[0]; r = x"));
}

TEST(Aliases, ASlotWithVeryManyOriginsMayBeAnyOfThem) {
    std::string body =
        "declare own: f64[n]; view part: f64[1] of own; declare s: slot f64; declare next: slot f64\n";
    for (int k = 0; k < 50; k++) body += fmt::format("declare t{0}: f64[n]; hold s = t{0}\n", k);
    const Aliases aliases(function_of(body + "hold next = s; view any: f64[n] of next"));
    for (int k = 0; k < 50; k++) EXPECT_TRUE(aliases.may_overlap(Name("any"), Name(fmt::format("t{}", k))));
    EXPECT_FALSE(aliases.may_overlap(Name("any"), Name("part")));
}

TEST(Aliases, GroupsViewsAndSlots) {
    Aliases aliases(function_of(R"(
        declare s: slot f64; declare early: f64[n]; declare own: f64[n]; hold s = early; hold s = a
        for t in 0..n { view old: f64[n] of s; declare new: f64[n]; view part: f64[1] of new; hold s = part })"));
    const auto overlap = [&](const char* x, const char* y) { return aliases.may_overlap(Name(x), Name(y)); };
    EXPECT_TRUE(overlap("b", "c"));
    EXPECT_FALSE(overlap("a", "b"));
    EXPECT_TRUE(overlap("old", "early"));
    EXPECT_TRUE(overlap("old", "a"));
    EXPECT_TRUE(overlap("part", "new"));
    EXPECT_FALSE(overlap("old", "own"));
    EXPECT_FALSE(overlap("old", "part"));
    EXPECT_TRUE(aliases.may_be_parameter(Name("old")));
    aliases.disjoint.emplace_back(Name("c"), Name("b"));
    EXPECT_FALSE(overlap("b", "c"));
}

}  // namespace
}  // namespace thalweg
