#include "ir/error.h"
#include "runtime/memory.h"
#include "support/harness.h"

namespace thalweg::harness {
namespace {

using Numbers = std::vector<double>;

// The InternalError that running `body` ends in, or "".
std::string violation(const std::string& body) {
    const Program program =
        parse("function f(n: i64, a: f64[n], b: f64[n] readonly) -> (r: f64) { r = 0\n" + body + "}");
    try {
        run(program, {{"n", 4}});
    } catch (const InternalError& error) {
        return error.what();
    }
    return "";
}

TEST(Interpreter, TaskletReadsEverythingBeforeItWrites) {
    const Program program = parse("function f(a: i64[3]) { a[0], a[a[0]] = a[2], a[0] }");
    EXPECT_EQ(run(program, {}, {{"a", {1, 5, 2}}}).array("a"), (Numbers{2, 1, 2}));
}

TEST(Interpreter, LoopsStepAndMayBeEmpty) {
    const Program program = parse(R"(function f(n: i64) -> (sum: i64, turns: i64) {
        sum, turns = 0, 0
        for i in 1..n step 3 { sum += i }
        for j in 9223372036854775800..9223372036854775807 step 5 { turns += 1 }
    })");
    EXPECT_EQ(run(program, {{"n", 8}}).integer("sum"), 1 + 4 + 7);
    EXPECT_EQ(run(program, {{"n", -2}}).integer("sum"), 0);
    EXPECT_EQ(run(program).integer("turns"), 2);
}

TEST(Interpreter, ExitLeavesTheInnermostLoopOrSequenceWithItsLabel) {
    const Program program = parse(R"(function f() -> (r: i64) {
        r = 0
        out: for i in 0..3 {
            out: do { out: if true { exit out }; r += 100 }
            r += 1
            if i == 1 { exit out }
        }
    })");
    EXPECT_EQ(run(program).integer("r"), 2);
}

TEST(Interpreter, MaskedLanesTouchNothingAndReadZero) {
    const Program program = parse(R"(function f(a: f64[3], b: f64[4]) -> (r: f64) {
        let lanes = ramp(0, 1, 4)
        b[lanes] = a[lanes if lanes < 3] + 1.0
        a[lanes + 1 if lanes < 2] = b[lanes]
        r = extract(slice(b[lanes], 1, 2), 1)
    })");
    const Outcome outcome = run(program, {}, {{"a", {1, 2, 3}}});
    EXPECT_EQ(outcome.array("b"), (Numbers{2, 3, 4, 1}));
    EXPECT_EQ(outcome.array("a"), (Numbers{1, 2, 3}));
    EXPECT_EQ(outcome.real("r"), 4);
}

TEST(Interpreter, LanesWriteAndUpdateInOrder) {
    const Program program = parse(R"(function f(a: i64[2]) {
        a[0; 4] = ramp(10, 1, 4)
        a[1; 4] += ramp(1, 1, 4)
    })");
    EXPECT_EQ(run(program, {}, {{"a", {0, 100}}}).array("a"), (Numbers{13, 110}));
}

TEST(Interpreter, ViewsReachReversedElementsAndComplexParts) {
    const Program program = parse(R"(function f(a: f64[3]) {
        declare z: c128[3]
        map i in 0..3 { z[i] = complex(0.0, a[i]) }
        view parts: f64[3] strides [-2] of z at 5
        map j in 0..3 { a[j] = parts[j] }
    })");
    EXPECT_EQ(run(program, {}, {{"a", {1, 2, 3}}}).array("a"), (Numbers{3, 2, 1}));
}

TEST(Interpreter, SlotCarriesAGrowingArrayAndNothingLeaks) {
    const Program program = parse(R"(function f(n: i64) -> (s: slot i64, s_size: i64) {
        s_size = 0
        for i in 0..n {
            let size = s_size
            view old: i64[size] of s
            declare grown: i64[size + 1]
            hold s = grown
            map j in 0..size { grown[j] = old[j] * 2 }
            grown[size], s_size = 1, size + 1
            check i < 5 else ValueError("too long")
        }
    })");
    const size_t before = runtime::live_blocks();
    EXPECT_EQ(run(program, {{"n", 4}}).slot("s"), (Numbers{8, 4, 2, 1}));
    EXPECT_EQ(run(program, {{"n", 0}}).slot("s"), Numbers{});
    EXPECT_EQ(run(program, {{"n", 9}}).error, "ValueError");
    EXPECT_EQ(runtime::live_blocks(), before);
}

TEST(Interpreter, FailedCheckKeepsEarlierWritesOnly) {
    const Program program = parse(R"(function f(a: f64[3]) {
        for i in 0..3 {
            check i < 2 else IndexError("{} of {}", i, 3)
            a[i] = 7
        }
    })");
    const Outcome outcome = run(program, {}, {{"a", {0, 0, 0}}});
    EXPECT_EQ(outcome.status, THALWEG_FAILED);
    EXPECT_EQ(outcome.error, "IndexError");
    EXPECT_EQ(outcome.message, "2 of 3");
    EXPECT_EQ(outcome.location.line, 3);
    EXPECT_EQ(outcome.array("a"), (Numbers{7, 7, 0}));
}

TEST(Interpreter, GuardDeclinesBeforeAnythingHappens) {
    const Program program = parse("function f(n: i64, a: f64[1]) { guard n > 1; a[0] = 5 }");
    const Outcome outcome = run(program, {{"n", 1}}, {{"a", {2}}});
    EXPECT_EQ(outcome.status, THALWEG_DECLINED);
    EXPECT_EQ(outcome.array("a"), Numbers{2});
}

TEST(Interpreter, DisjointComparesAddressRanges) {
    const Program program = parse(R"(function f(at: i64, size: i64, a: f64[8]) -> (apart: bool) {
        view low: f64[4] strides [-1] of a at 3
        view high: f64[size] of a at at
        if true disjoint(low, high) { apart = true } else { apart = false }
    })");
    EXPECT_EQ(run(program, {{"at", 4}, {"size", 4}}).integer("apart"), 1);
    EXPECT_EQ(run(program, {{"at", 3}, {"size", 4}}).integer("apart"), 0);
    EXPECT_EQ(run(program, {{"at", 1}, {"size", 0}}).integer("apart"), 1);
}

TEST(Interpreter, RecursesUpToALimit) {
    const Program program = parse(R"(function f(n: i64, a: i64[1]) -> (r: i64) {
        r = 1
        if n != 0 { call f(a; n - 1) -> r; r *= n; a[0] += 1 }
    })");
    const Outcome outcome = run(program, {{"n", 10}}, {{"a", {0}}});
    EXPECT_EQ(outcome.integer("r"), 3628800);
    EXPECT_EQ(outcome.array("a"), Numbers{10});
    EXPECT_EQ(run(program, {{"n", -1}}).error, "RecursionError");
}

TEST(Interpreter, CalleeReturnsMemoryInASlot) {
    const Program program = parse(R"(
        function f() -> (s: slot f64) { call make(; 2.5) -> s }
        function make(x: f64) -> (out: slot f64) { declare t: f64[1]; t[0] = x; hold out = t })");
    EXPECT_EQ(run(program).slot("s"), Numbers{2.5});
}

TEST(Interpreter, HugeDeclarationRaisesMemoryError) {
    const Program program = parse("function f(n: i64) { declare t: f64[n, n, n] }");
    EXPECT_EQ(run(program, {{"n", 0x1p40}}).error, "MemoryError");
}

TEST(Interpreter, RunsLibraryNodesThroughTheirExpansions) {
    const Program program = parse(R"(function f(a: f64[2, 2], c: f64[2, 2], mask: bool[4], p: i64[2]) {
        library matmul(c, a, a)
        library nonzero(mask, p)
    })");
    const Outcome outcome = run(program, {}, {{"a", {1, 2, 3, 4}}, {"mask", {0, 1, 0, 1}}});
    EXPECT_EQ(outcome.array("c"), (Numbers{7, 10, 15, 22}));
    EXPECT_EQ(outcome.array("p"), (Numbers{1, 3}));
}

TEST(Interpreter, FreshMemoryIsPoisoned) {
    const Program program = parse("function f() -> (r: i64) { declare t: i16[1]; r = i64(t[0]) }");
    EXPECT_EQ(run(program).integer("r"), 0x7b7b);
}

TEST(Interpreter, SharedSubexpressionsAreEvaluatedOnce) {
    std::string text = "function f(x: i64) -> (r: i64) { $0 = x\n";
    for (int i = 0; i < 60; i++) {
        text += "$" + std::to_string(i + 1) + " = $" + std::to_string(i) + " + $" + std::to_string(i) + "\n";
    }
    EXPECT_EQ(run(parse(text + "r = $60 }"), {{"x", 3}}).integer("r"), int64_t{3} << 60);
}

TEST(Interpreter, ReportsBrokenRulesAtTheirLine) {
    const std::vector<std::pair<const char*, const char*>> cases{
        {"a[n] = 1", "<text>:2: 'a' has shape [4], so [4] is out of bounds"},
        {"r = select(n > 9, a[-1], 0.0)", "out of bounds"},
        {"view v: f64[n] of a at 1; r = v[3]", "reaches outside"},
        {"declare t: f64[1]; view v: f64[1] of t; release t; r = v[0]", "dead memory"},
        {"declare s: slot f64; view v: f64[1] of s; r = v[0]", "empty slot"},
        {"declare s: slot f64; hold s = b; view v: f64[1] of s; v[0] = 1", "read-only"},
        {"declare t: f64[n - 5]", "extent of -1"},
        {"declare t: f64[n] strides [2]", "not dense"},
        {"call g(a; n - 1) } function g(m: i64, c: f64[m]) {", "another shape"},
    };
    for (const auto& [body, complaint] : cases) {
        const std::string found = violation(body);
        EXPECT_NE(found.find(complaint), std::string::npos) << body << found;
    }
}

TEST(Interpreter, FindsMapsThatAreNotMaps) {
    for (const char* body : {
             "map i in 1..n { a[i] = a[i - 1] }",
             "map i in 1..n { a[i - 1] = a[i] }",
             "map i in 0..n { r = b[i] }",
             "map i in 0..n { r += b[i]; a[i] = r }",
             "map i in 0..n { r += b[i]; r *= b[i] }",
             "map i in 0..n { if i == 0 { r += 1 } else { r max= 1 } }",
             "map i in 0..n { map j in 0..n { a[j] = b[i] } }",
             "view v: f64[n] strides [-1] of a at n - 1; map i in 0..n { a[i] = v[i] }",
             "declare s: slot f64; map i in 0..n { declare t: f64[1]; hold s = t }",
             "map i in 0..n { call g(a; n) } } function g(m: i64, c: f64[m]) { c[0] = 1",
         }) {
        EXPECT_NE(violation(body).find("race"), std::string::npos) << body;
    }
}

TEST(Interpreter, AcceptsTrueMaps) {
    for (const char* body : {
             "map i in 0..n { a[i] = a[i] + b[0] }",
             "map i in 0..n { r += b[i]; r += 1 }",
             "map i in 0..n { a[i % 2] max= b[i] }",
             "map i in 0..n { declare t: f64; t = 0; map j in 0..n { t += b[j] }; a[i] = t }",
             "for k in 0..2 { map i in 0..n { a[(i + k) % n] = b[i] } }",
         }) {
        EXPECT_EQ(violation(body), "") << body;
    }
}

TEST(Interpreter, OrderedCombinerMayNotSpanAMap) {
    const Program program = parse(R"(combiner last(a: i64)(b: i64) ordered { result b identity 0 }
        function f() -> (r: i64) { r = 0; map i in 0..2 { r last= i } })");
    EXPECT_THROW(run(program), InternalError);
    const Runner unwatched = interpreted(program, {.detect_races = false});
    EXPECT_EQ(run(program, unwatched, seeded_inputs(program, 1)).integer("r"), 1);
}

TEST(Interpreter, ProcessesPassTheSameTokensAtAnyCapacity) {
    for (const std::string capacity : {"0", "1", "3"}) {
        const Program program = parse(R"(function f(out: i64[4]) {
            fork (raw: i64 capacity )" +
                                      capacity + R"(, squares: i64 capacity 1) {
                process {
                    declare y: i64; declare got: bool
                    for k in 0..4 { receive squares -> y, got; out[k] = y }
                }
                process { fork () { process { for i in 1..50 { send raw, i } } } }
                process {
                    declare x: i64; declare more: bool
                    all: while true { receive raw -> x, more; if ~more { exit all }; send squares, x * x }
                }
            }
        })");
        EXPECT_EQ(run(program).array("out"), (Numbers{1, 4, 9, 16}));
    }
}

TEST(Interpreter, ReportsDeadlock) {
    const Outcome outcome = run(parse(R"(function f() {
        fork (there: i64, back: i64) {
            process { declare x: i64; declare a: bool; receive back -> x, a; send there, x }
            process { declare y: i64; declare b: bool; receive there -> y, b; send back, y }
        }
    })"));
    EXPECT_EQ(outcome.error, "DeadlockError");
    EXPECT_EQ(outcome.location.line, 2);
}

TEST(Interpreter, ErrorInOneProcessStopsTheOthers) {
    const Outcome outcome = run(parse(R"(function f() {
        fork (c: i64) {
            process { while true { send c, 7 } }
            process { declare x: i64; declare got: bool; receive c -> x, got; check x < 7 else E("{}", x) }
        }
    })"));
    EXPECT_EQ(outcome.message, "7");
    EXPECT_EQ(outcome.location.line, 4);
}

}  // namespace
}  // namespace thalweg::harness
