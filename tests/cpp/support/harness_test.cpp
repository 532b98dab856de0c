#include "support/harness.h"

#include "ir/rewrite.h"
#include "ir/text.h"
#include "support/random_program.h"

namespace thalweg::harness {
namespace {

bool bodies_agree(const std::string& first, const std::string& second, const Trials& trials = {}) {
    const std::string head = "function f(n: i64, a: f64[n], b: f64[n] alias 0) -> (r: f64, s: slot f64) { ";
    return static_cast<bool>(agree(parse(head + first + "}"), parse_text(head + second + "}"), trials));
}

TEST(Harness, SeesEveryKindOfDifference) {
    EXPECT_TRUE(bodies_agree("r = 1", "r = 0.5; r += 0.5"));
    EXPECT_FALSE(bodies_agree("r = 0.0", "r = -0.0"));
    EXPECT_FALSE(bodies_agree("r = 1", "r = 1; map i in 0..n { a[i] = 3 }"));
    EXPECT_FALSE(bodies_agree("r = 1", "r = 1; hold s = a"));
    EXPECT_FALSE(bodies_agree("r = 1; declare t: f64[1]; t[0] = 1; hold s = t", "r = 1"));
    EXPECT_FALSE(bodies_agree("r = 1", "guard n > 4; r = 1"));
    EXPECT_FALSE(bodies_agree("check false else E(\"{}\", 1)", "check false else E(\"{}\", 2)"));
    EXPECT_FALSE(bodies_agree("check false else E(\"\")", "\ncheck false else E(\"\")"));
    EXPECT_FALSE(bodies_agree("r = 1", "r = 1; exit nowhere"));
    EXPECT_FALSE(bodies_agree("r = 1", "map i in 0..2 { r = 1 }"));
}

TEST(Harness, SeesAWriteBesideAnArray) {
    const Program program = parse("function f(a: f64[2]) {}");
    EXPECT_FALSE(agree(program, [](thalweg_cell* cells, thalweg_error& /*error*/) {
        static_cast<double*>(cells[0].data)[2] = 0;
        return THALWEG_DONE;
    }));
}

TEST(Harness, SeesAnElementWrittenWithItsOldValue) {
    const std::string some = "r = 1; for i in 0..n { if a[i] < 0.0 { a[i] = 0 } }";
    const std::string all = "r = 1; for i in 0..n { a[i] = select(a[i] < 0.0, 0.0, a[i]) }";
    EXPECT_FALSE(bodies_agree(some, all));
    EXPECT_TRUE(bodies_agree(all, some));
}

TEST(Harness, AllowsWhatTheTrialsAllow) {
    EXPECT_TRUE(bodies_agree("r = nan", "r = -nan"));
    EXPECT_TRUE(bodies_agree("r = 1", "r = 1.0000000000000002", {.tolerance = 1}));
    EXPECT_FALSE(bodies_agree("r = 1", "r = 1.000000000000001", {.tolerance = 1}));
    EXPECT_TRUE(bodies_agree("r = 1", "guard n > 4; r = 1", {.may_decline = true}));
    EXPECT_FALSE(bodies_agree("r = 1", "guard false; r = 1", {.may_decline = true}));
}

TEST(Harness, OverlapsArraysOfOneAliasGroup) {
    EXPECT_FALSE(
        bodies_agree("r = 0; declare t: f64[n]; map i in 0..n { t[i] = b[i] }; map j in 0..n { a[j] = t[j] }",
                     "r = 0; for i in 0..n { a[i] = b[i] }", {.count = 20}));
}

TEST(RandomProgram, RepeatsForASeed) {
    EXPECT_EQ(to_text(random_program(5)), to_text(random_program(5)));
    EXPECT_NE(to_text(random_program(5)), to_text(random_program(6)));
}

// Turns every map around, which must not matter unless a check fails in one.
Program with_reversed_maps(Program program) {
    for (Function& function : program.functions) {
        function.body = rewrite(function.body, [](const Stmt& stmt) {
            const auto* map = stmt.as<Loop>();
            bool checks = false;
            walk({stmt}, [&](const Stmt& inner) { checks = checks || inner.as<Check>() != nullptr; });
            if (map == nullptr || !map->is_map() || checks) return Block{stmt};
            Loop reversed = *map;
            reversed.body = substitute(map->body, {{map->index, map->end - 1 - map->index}});
            return Block{stmt.with(reversed)};
        });
    }
    return program;
}

TEST(RandomProgram, HasOneOutcomeWhateverTheOrderOfMapsAndThePoison) {
    for (const uint64_t seed : seeds(60)) {
        const Program program = random_program(seed);
        const Values values = seed % 2 == 0 ? Values::Exact : Values::Rough;
        ASSERT_TRUE(
            agree(program, with_reversed_maps(program), {.count = 2, .values = values, .first_seed = seed}))
            << "program " << seed;
    }
}

TEST(RandomProgram, MostlyFinishesAndChangesItsArguments) {
    int changed = 0;
    int failed = 0;
    for (uint64_t seed = 0; seed < 200; seed++) {
        const Program program = random_program(seed);
        const Inputs inputs = seeded_inputs(program, seed);
        const Outcome outcome = run(program, interpreted(program), inputs);
        changed += static_cast<int>(outcome.memory.buffers != inputs.buffers);
        failed += static_cast<int>(outcome.status == THALWEG_FAILED);
    }
    EXPECT_GT(changed, 140);
    EXPECT_GT(failed, 2);
    EXPECT_LT(failed, 40);
}

}  // namespace
}  // namespace thalweg::harness
