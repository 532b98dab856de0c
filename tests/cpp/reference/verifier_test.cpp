#include "reference/verifier.h"

#include "ir/text.h"
#include "support/samples.h"

namespace thalweg::harness {
namespace {

Program around(const std::string& body) {
    return parse_text(
        "function f(n: i64, a: f64[n], b: f64[n] readonly, m: f64[n, n]) -> (r: f64, s: slot f64) {\n" +
        body + R"(}
        function g(k: i64, x: f64[k], y: f64[k] readonly) -> (out: f64) {}
        function guarded() { guard false })");
}

void expect_refused(const std::vector<std::pair<std::string, std::string>>& cases) {
    for (const auto& [body, complaint] : cases) {
        const Program program = around(body);
        EXPECT_TRUE(refuses([&] { verify(program); }, complaint)) << body;
        EXPECT_TRUE(refuses([&] { verify(program); }, "<text>:2: ")) << body;
    }
}

TEST(Verifier, ChecksNamesAndScopes) {
    expect_refused({
        {"do { let v = 1.0 }; r = v", "'v' is not in scope"},
        {"do { let v = 1.0; r = v * r }; r = v * r", "'v' is not in scope"},
        {"for i in 0..n {}; a[i] = 0", "'i' is not in scope"},
        {"for i in 0..n {}; for i in 0..n {}", "'i' is bound twice"},
        {"declare n: f64", "'n' is bound twice"},
        {"let `` = 1", "a name is empty"},
        {"declare t: f64[1]; r = t[0]; release t; r = t[0]", "'t' is not in scope"},
        {"declare t: f64[1]; do { release t }", "outside the block"},
        {"declare t: f64[]; let v = 1.0; r = t * v; release t; r = t * v", "'t' is not in scope"},
        {"release a", "outside the block"},
        {"hold s = n", "not a container"},
    });
}

TEST(Verifier, ChecksTypesRanksAndLanes) {
    expect_refused({
        {"r = n", "the value is i64, not f64"},
        {"r = m[0]", "2 axes but is given 1"},
        {"r = a[r]", "not an i64"},
        {"r = a[0 if n]", "mask"},
        {"r = extract(a[ramp(0, 1, 4) if n > 0], 0)", "mask"},
        {"r = extract(a[0; 4], 4)", "constant position"},
        {"r = extract(a[0; 4], n)", "constant position"},
        {"r = extract(r[; 4], 0)", "type that is not its own"},
        {"r, a[0] = 1", "one value for each target"},
        {"if n {}", "the condition is i64"},
        {"while n {}", "the condition is i64"},
        {"for i in 0..i64(r) {}", "has a load"},
        {"declare t: f64[i64(r)]", "has a load"},
        {"declare t: f64[n] strides []", "one stride for each axis"},
        {"declare t: f64x4[n]", "has lanes"},
        {"check true else E(\"{}\")", "one detail for each"},
        {"check true else E(\"{}\", r)", "detail is f64"},
        {"check true else E(\"" + repeated("{}", 9) + "\"" + repeated(", n", 9) + ")", "too many details"},
    });
}

TEST(Verifier, ChecksSpacesAndWrites) {
    expect_refused({
        {"b[0] = 1", "'b' is read-only"},
        {"view v: f64[n] of b; view w: f64[n] of v; w[0] += 1", "'w' is read-only"},
        {"r = s", "reached only through a view"},
        {"view v: f64[] of r", "nothing views"},
        {"view v: f32[n] of a", "neither the type"},
        {"declare t: stack f64[n]", "must be constant"},
        {"declare t: stack f64[2]; view v: f64[2] of t", "space of its root"},
        {"declare t: stack f64[2]; hold s = t", "not on the heap"},
        {"declare t: f32[2]; hold s = t", "type of the slot"},
        {"hold a = b", "not a slot"},
        {"if true disjoint(a, r) {}", "memory is needed"},
    });
}

TEST(Verifier, ChecksControl) {
    expect_refused({
        {"exit out", "labels no enclosing"},
        {"out: if true { exit out }", "labels no enclosing"},
        {"out: do { map i in 0..n { exit out } }", "leaves a map"},
        {"out: map i in 0..n { exit out }", "leaves a map"},
        {"out: do { fork () { process { exit out } } }", "leaves a map or a process"},
        {"map i in 0..n { a[i] = 0; map j in 0..n { check j < 3 else E(\"\") } }",
         "writes the parameter 'a'"},
    });
}

TEST(Verifier, ChecksCallsAndLibraryNodes) {
    expect_refused({
        {"call h()", "not a function"},
        {"call guarded()", "has guards"},
        {"call g(a; n) -> r", "1 scalars, 2 arrays and 1 results"},
        {"call g(a, b; r) -> r", "an argument is f64"},
        {"call g(m, b; n) -> r", "type and rank"},
        {"call g(b, a; n) -> r", "'b' is read-only"},
        {"call g(a, a; n) -> r", "two alias groups"},
        {"call g(a, b; n) -> s", "must be a register of f64"},
        {"library frob(a)", "not a library node"},
        {"library matmul(m, a, b)", "matmul: "},
        {"library matmul(m, m, m)", "another of its operands"},
    });
}

TEST(Verifier, ChecksProcesses) {
    expect_refused({
        {"fork () { process { a[0] = 1 } process { view v: f64[] of a; r = v } }",
         "'a' is written by one process"},
        {"fork () { process { r = a[0] } process { fork () { process { a[0] = 1 } } } }",
         "'a' is written by one"},
        {"fork (c: i64) { process { send c, 1 } process { send c, 2 } }", "two senders"},
        {"fork (c: f64) { process { send c, n } }", "the token is i64"},
        {"fork (c: f64) { process { declare ok: bool; send c, r; receive c -> r, ok } }", "both its ends"},
        {"fork (c: f64) { process { receive c -> r, r } }", "register of bool"},
        {"fork (c: i64) { process { map i in 0..n { send c, i } } }", "inside a map"},
        {"map i in 0..n { fork () {} }", "inside a map"},
        {"send n, 1", "not a channel"},
    });
}

TEST(Verifier, ChecksSignaturesAndCombiners) {
    const std::string user = " function f() -> (r: i64) { r c= 1 }";
    const std::vector<std::pair<std::string, std::string>> cases{
        {"function f() {} function f() {}", "defined twice"},
        {"function f() -> (t: f64[2]) {}", "register or a slot"},
        {"function f(v: f64x4) {}", "vector argument"},
        {"function f(a: i64[1]) { guard a[0] > 0 }", "'a' is not in scope"},
        {"combiner c(a: i64)(b: i64) { result a + b }" + user, "needs an identity"},
        {"combiner c(a: i64)(b: i64) { result a + b identity a }" + user, "not constant"},
        {"combiner c(a: i64)(b: i64) { result a < b identity 0 }" + user, "result is bool"},
        {"combiner c(a: i64)(b: i64, d: i64) { result a identity 0 }" + user, "different lengths"},
        {"combiner c(a: f64)(b: f64) { result a identity 0 }" + user, "takes other types"},
    };
    for (const auto& [text, complaint] : cases) {
        const Program program = parse_text(text);
        EXPECT_TRUE(refuses([&] { verify(program); }, complaint));
    }
    EXPECT_TRUE(refuses([] { verify({}); }, "no function"));
}

TEST(Verifier, AcceptsWhatTheRulesAllow) {
    for (const char* body : {
             "map i in 0..n { out: for j in 0..n { exit out } }",
             "declare t: f64[n]; map i in 0..n { check i < 3 else E(\"\"); t[i] = 0 }; map j in 0..n { a[j] "
             "= t[j] }",
             "fork () { process { r = b[0] } process { a[0] = b[0] } }",
             "call g(a, b; n) -> r; call f(a, b, m; n) -> r, s",
         }) {
        EXPECT_NO_THROW(verify(around(body))) << body;
    }
}

}  // namespace
}  // namespace thalweg::harness
