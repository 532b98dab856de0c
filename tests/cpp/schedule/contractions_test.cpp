// The interpreter runs these, so it also sees races, and reads outside an array that only fill idle lanes.
#include <fmt/format.h>

#include <algorithm>

#include "analysis/nests.h"
#include "ir/error.h"
#include "ir/text.h"
#include "passes/passes.h"
#include "schedule/random_contractions.h"
#include "support/dice.h"
#include "support/harness.h"
#include "targets/cpu/strategies/strategies.h"
#include "targets/plugin.h"

namespace thalweg::harness {
namespace {

using fmt::format;
using std::string;
using Strings = std::vector<string>;

// Tiles of 2 rows by 6 columns, in blocks of a few.
Machine toy_machine(int threads, int cache_bytes = 128) {
    Machine machine{.vector_registers = 12,
                    .fma = true,
                    .thread_cycles = 1,
                    .threads = threads,
                    .vector_units = 1,
                    .arithmetic_latency = 2};
    machine.cache_bytes = {cache_bytes, 4 * cache_bytes, 16 * cache_bytes};
    return machine;
}

Program contracted(const Program& program, const Machine& machine, string& steps) {
    PassContext context;
    const auto strategy = [&](schedule::Draft& draft) { cpu::contractions(draft, machine); };
    Program result = schedule::apply_strategies(program, {strategy}, context);
    steps = context.schedule;
    return result;
}

// The primitives that the strategy uses, once the result has agreed.
string steps_for(const string& body, const string& type = "i64") {
    const Program program = program_with(body, type);
    string steps;
    const Program result = contracted(program, toy_machine(3), steps);
    for (const Scalars& scalars :
         {sizes(9, 13, 7), sizes(3, 7, 30), sizes(5, 0, 5), sizes(5, 5, 0), sizes(2, 2, 2)})
        EXPECT_TRUE(agree(program, result, {.count = 1, .scalars = scalars})) << body;
    Strings names;
    const schedule::Schedule schedule = schedule::parse(steps);
    for (const schedule::Step& step : schedule.at(0).steps) names.push_back(step.primitive.text());
    return format("{}", fmt::join(names, " "));
}

string refusal_of(const string& body, const string& step = "contract(i, 2, 2, 2, 4, 2, 2, 1, 0, 1, 0)") {
    try {
        schedule::replay(program_with(body),
                         schedule::parse("thalweg schedule 1\nfunction f {\n" + step + "\n}"));
    } catch (const UserError& error) {
        const string message = error.what();
        return message.substr(message.find("refused: ") + 9);
    }
    return "";
}

const string views = R"(view left: f64[n, d] strides [size, 1] of a
                        view right: f64[d, m] strides [size, 1] of b
                        )";

TEST(Contractions, AreFoundInAnyLoopOrder) {
    Strings loops{"for i in 0..n", "for j in 0..m", "for k in 0..d"};
    for (bool more = true; more; more = std::ranges::next_permutation(loops).found) {
        EXPECT_EQ(steps_for(format("{} {{ c[i, j] = c[i, j] * 0.3 + a[i, k] * 0.1 * b[k, j] }} }} }}",
                                   fmt::join(loops, " { ")),
                            "f64"),
                  "contract");
    }
}

// Tiles of 4 rows by 3 vectors of 4 lanes. By the block's depth and width, the columns are packed, or stream
// from near or from afar.
TEST(Contractions, CoverEveryEdge) {
    for (const char* step : {"c[i, j] = c[i, j] * 3 + a[i, k] * b[k, j]", "c[i, j] += a[i, k] * b[k, j]"}) {
        const Program program =
            program_with(format("for i in 0..n {{ for j in 0..m {{ for k in 0..d {{ {} }} }} }}", step));
        for (const char* blocks : {"2, 3, 2, 1", "2, 6, 9, 3", "8, 12, 9, 1"}) {
            const Program result = schedule::replay(
                program,
                schedule::parse(format(
                    "thalweg schedule 1\nfunction f {{\ncontract(i, 4, 4, 3, {}, 0, 1, 0)\n}}", blocks)));
            for (int m = 1; m <= 30; m++) {
                const int n = 1 + (m * 7 % 19);
                EXPECT_TRUE(agree(program, result, {.count = 1, .scalars = sizes(n, m, 5)}))
                    << step << " in " << blocks << ": " << n << " by " << m;
            }
        }
    }
}

// Constant sizes leave out the code for edges, and operands that lie along the depth are turned in squares.
TEST(Contractions, CoverConstantSizesAndTurnedColumns) {
    for (const char* column : {"b[j, k]", "b[k, j]", "i64(i8(b[j, k]))"}) {
        for (const int m : {3, 4, 7, 8, 12, 13, 16, 20, 27, 28}) {
            const int n = 2 + (m * 5 % 12);
            const int d = 5 + (m % 9);
            const Program program = program_with(format(
                "map i in 0..{} {{ map j in 0..{} {{ map k in 0..{} {{ c[i, j] += a[i, k] * {} }} }} }}", n,
                m, d, column));
            for (const char* blocks : {"8, 3, 2, 1", "6, 6, 9, 3", "16, 12, 9, 8"}) {
                const auto steps = format(
                    "thalweg schedule 1\nfunction f {{\ncontract(i, 4, 4, 3, {}, 0, 1, 0)\n}}", blocks);
                EXPECT_TRUE(agree(program, schedule::replay(program, schedule::parse(steps)),
                                  {.count = 1, .scalars = sizes(n, m, d)}))
                    << column << " in " << blocks << ": " << n << " by " << m;
            }
        }
    }
}

TEST(Contractions, MayBeRagged) {
    for (const char* loops :
         {"for i in 0..n { for j in 0..i + 1 { for k in 0..d",
          "for i in 0..n { for j in i + 1..m { for k in 0..d",
          "for i in 0..n { for j in 0..m { for k in i..d", "for i in 0..n { for j in 0..m { for k in 0..j",
          "for k in 0..d { for i in 0..k { for j in 0..m"}) {
        EXPECT_EQ(steps_for(format("{} {{ c[i, j] = c[i, j] * 3 + a[i, k] * b[k, j] }} }} }}", loops)),
                  "contract")
            << loops;
    }
}

TEST(Contractions, TakeInTheTemporariesAroundAProduct) {
    const string body = views + R"(
        declare scaled: f64[n, d]
        map i in 0..n { map k in 0..d { scaled[i, k] = left[i, k] * 2.0 } }
        declare t: f64[n, m]
        library matmul(t, scaled, right)
        map u in 0..n { map v in 0..m { c[u, v] = max(t[u, v] + c[u, v], 0.0) } })";
    EXPECT_EQ(steps_for(body, "f64"), "contract");
    PassContext context;
    const Pass scheduling = scheduling_pass(find_target("openmp"), toy_machine(1));
    const string text =
        to_text(run_passes(program_with(body, "f64"), optimisation_pipeline({scheduling}), context));
    EXPECT_EQ(text.find("declare scaled"), string::npos);
    EXPECT_EQ(text.find("declare t:"), string::npos);
}

TEST(Contractions, LeaveOutWhatOverwritesAnOperand) {
    EXPECT_EQ(steps_for(views + R"(
        declare scaled: f64[n, d]
        map i in 0..n { map k in 0..d { scaled[i, k] = e[i, k] * 2.0 } }
        e[0, 0] = 7.0
        declare t: f64[n, m]
        library matmul(t, scaled, right)
        map u in 0..n { map v in 0..m { b[u, v] = t[u, v] } })",
                        "f64"),
              "contract");
}

TEST(Contractions, AreTakenOutOfNestsThatDoMore) {
    const string sum = "declare s: i64; s = 0; for k in 0..d { s = s + a[i, k] * b[j, k] }\n";
    EXPECT_EQ(steps_for("map i in 0..n { for j in 0..m { " + sum + "c[i, 0] = max(c[i, 0], s) } }"),
              "precompute contract vectorise");
    EXPECT_EQ(steps_for("for i in 0..n { for j in 0..m { " + sum + R"(
                  declare norm: i64; norm = 0; for p in 0..d { norm = norm + b[j, p] * b[j, p] }
                  c[i, j] = s - norm } })"),
              "tabulate contract");
    EXPECT_EQ(steps_for(R"(for i in 0..n {
        declare row: i64[d]
        for p in 0..d { row[p] = a[i, p] * a[i, 0] }
        for k in 0..d { for j in 0..m { c[i, j] = c[i, j] + row[k] * b[k, j] } } })"),
              "split expand contract");
    EXPECT_EQ(steps_for("for i in 0..n { for j in 0..m { for k in i + 1..n { b[i, j] = b[i, j] + a[k, i] * "
                        "b[k, j] } } }"),
              "precompute contract");
}

TEST(Contractions, LeaveUpdatesThatAMapAroundThemShares) {
    const string product =
        "for i in 0..n { for j in 0..m { for k in 0..d { c[i, j] += a[i, k] * b[k, j] } } }";
    EXPECT_EQ(steps_for("map t in 0..3 { if e[t, 0] != 1 { " + product + " } }"), "");
    EXPECT_EQ(steps_for("for t in 0..3 { if e[t, 0] != 1 { " + product + " } }"), "contract");
    EXPECT_EQ(steps_for(R"(map t in 0..3 { if e[t, 0] != 1 {
        declare own: i64[n, m]
        view left: i64[n, d] strides [size, 1] of a
        view right: i64[d, m] strides [size, 1] of b
        library matmul(own, left, right)
        map u in 0..n { map v in 0..m { c[u, v] += own[u, v] } } } })"),
              "contract");
}

TEST(Contractions, KeepTheirColumnsWhenTheDepthShiftsAnOperand) {
    EXPECT_EQ(
        steps_for("for i in 0..n { for k in 0..d { for j in 0..m - k { c[i, j] = c[i, j] * 3 + a[i, k] * "
                  "b[k, j + k] } } }"),
        "contract");
}

TEST(Contractions, FinishASquareResultOneWayRound) {
    for (const char* finish :
         {"declare row: i64[n]; for v in 0..n { row[v] = t[u, v] }; for w in 0..n { c[u, w] = row[u] }",
          "for v in 0..n { declare r: i64; r = t[v, u]; r = r * 2; c[u, v] = r + v }"}) {
        EXPECT_EQ(steps_for(format(R"(
            view left: i64[n, d] strides [size, 1] of a
            view right: i64[d, n] strides [size, 1] of b
            declare t: i64[n, n]
            library matmul(t, left, right)
            for u in 0..n {{ {} }})",
                                   finish)),
                  "contract");
    }
}

TEST(Contractions, RefuseWithAReason) {
    const string loops = "for i in 0..n { for j in 0..m { for k in 0..d { ";
    EXPECT_EQ(refusal_of(loops + "c[i, j] = c[i, j] + c[i, k] * b[k, j] } } }"),
              "one reads c where another may write it");
    EXPECT_EQ(refusal_of(loops + "c[i + j, 0] = c[i + j, 0] + a[i, k] * b[k, j] } } }"),
              "its iterations may accumulate in the same element");
    EXPECT_EQ(refusal_of(loops + "c[i, j] = c[i, j] + a[i, j] * b[k, j] } } }"),
              "no operand is used again for another row");
    EXPECT_EQ(refusal_of(loops + "c[i, j] = c[i, j] + a[i, k] * b[k, j]; e[i, j] = c[i, j] } } }"),
              "it takes turns with the rest of the nest");
    EXPECT_EQ(
        refusal_of(
            "for i in 0..n { for j in 0..m { for k in j..i { c[i, j] = c[i, j] + a[i, k] * b[k, j] } } }"),
        "its bounds depend on each other in too intricate a way");
    EXPECT_EQ(
        refusal_of(
            "for i in 0..n { for j in 0..m { for k in 0..i { b[i, j] = b[i, j] + a[i, k] * b[k, j] } } }",
            "precompute(i, 4)"),
        "the nest writes an operand before it reads it");
}

TEST(Contractions, GiveEachThreadAShare) {
    for (const auto& [n, m] : {std::pair(4000, 4000), {500, 500}, {100000, 10}, {16, 50000}}) {
        for (const int threads : {2, 5, 64}) {
            Machine machine = machine_with(InstructionSet::Avx2);
            machine.cache_bytes = Machine().cache_bytes;
            const Program program =
                parse(format("function f(a: f64[{0}, 500], b: f64[500, {1}], c: f64[{0}, {1}]) {{ map i in "
                             "0..{0} {{ map j in 0..{1} {{"
                             "for k in 0..500 {{ c[i, j] = c[i, j] + a[i, k] * b[k, j] }} }} }} }}",
                             n, m));
            PassContext context;
            Program result = run_passes(
                program, optimisation_pipeline({scheduling_pass(find_target("openmp"), machine)}), context);
            result.functions[0].body = substitute(result.functions[0].body, {{thread_count(), threads}});
            result.functions[0] = simplify(result.functions[0], context);
            const auto map = std::ranges::find_if(result.functions[0].body, &Stmt::as<Loop>);
            ASSERT_NE(map, result.functions[0].body.end());
            const int64_t parts = as_integer(map->as<Loop>()->end).value_or(0);
            const int64_t rounds = (parts + threads - 1) / threads;
            EXPECT_GE(parts * 100, rounds * threads * 85)
                << n << " by " << m << ": " << parts << " for " << threads;
            EXPECT_GE(rounds, 1);
        }
    }
}

TEST(RandomContractions, KeepTheirMeaning) {
    const std::vector<uint64_t> all = seeds(800);
    size_t found = 0;
    for (const uint64_t seed : all) {
        const Program program = near_contraction(seed);
        Dice dice(~seed);
        PassContext context;
        const Program given =
            dice.percent(50) ? program : Program{{loops_to_maps(program.functions[0], context)}};
        string steps;
        const Program result =
            contracted(given, toy_machine(dice.pick({1, 2, 7}), dice.pick({64, 128, 1024})), steps);
        if (steps.find('(') == string::npos) continue;
        found++;
        for (const Scalars& scalars :
             {sizes(dice.between(5, 11), dice.between(5, 15), dice.between(5, 9)),
              sizes(dice.between(0, 4), dice.between(0, 8), dice.pick({0, 1, 6, 34}))}) {
            ASSERT_TRUE(agree(program, result, {.count = 1, .scalars = scalars, .first_seed = seed}))
                << "seed " << seed << "\n"
                << steps;
        }
    }
    EXPECT_GE(found, all.size() / 4);
}

}  // namespace
}  // namespace thalweg::harness
