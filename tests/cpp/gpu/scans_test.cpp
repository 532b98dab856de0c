// Running totals, filters, sorts and factorisations on the device.
#include <fmt/format.h>

#include "gpu/devices.h"
#include "gpu/lowered.h"
#include "support/dice.h"

namespace thalweg::harness {
namespace {

// A tile of the tiny plan has 56 terms or 64 keys.
const std::vector<Scalars>& lengths() {
    static const std::vector<Scalars> all{{{"n", 0}}, {{"n", 1}}, {{"n", 56}}, {{"n", 57}}, {{"n", 401}}};
    return all;
}

const std::vector<Scalars>& shapes() {
    static const std::vector<Scalars> all{
        {{"n", 0}, {"m", 9}},  {{"n", 2}, {"m", 0}},   {{"n", 3}, {"m", 1}},
        {{"n", 19}, {"m", 7}}, {{"n", 5}, {"m", 27}},  {{"n", 4}, {"m", 64}},
        {{"n", 2}, {"m", 65}}, {{"n", 1}, {"m", 261}}, {{"n", 61}, {"m", 2}}};
    return all;
}

Program over_vectors(std::string_view body, std::string_view type = "i64", std::string_view flags = "") {
    return parse(
        fmt::format("function f(n: i64, x: {0}[n], a: {0}[n], c: {0}[2 * n + 3]) -> (s: {0}, t: {0}, k: i64) "
                    "{1} {{ s = x[0 if 0 < n]; t = {0}(0); k = 0\n{2} }}",
                    type, flags, body));
}

Program over_rows(std::string_view body) {
    return parse(
        fmt::format("function f(n: i64, m: i64, x: i64[n, m], a: i64[n, m], y: i64[n]) {{ {} }}", body));
}

bool is_scanned(const Program& program, const std::vector<Scalars>& sizes = lengths(),
                const Trials& trials = {.count = 1}) {
    return interpret_lowered(program, sizes, trials).find("from a parallel scan") != std::string::npos;
}

TEST(GpuScans, RunTotalsInRegistersAndInMemory) {
    for (const char* body : {
             "for i in 0..n { s = s + x[i]; a[i] = s }",
             "for i in 0..n { a[i] = s; t = 1; s = s - x[i] * 3 }",
             "for i in 0..n { s += x[n - 1 - i]; a[n - 1 - i] = s }",
             "for i in 1..n step 3 { s = s ^ x[i]; t = max(t, x[i]); x[i] = s + t }",
             "for i in 0..n { if i + 1 < n { s = s * x[i + 1] }; a[i] = s }",
             "for i in 1..n { a[i] = a[i - 1] + x[i] }",
             "for i in 1..n { a[i] = min(a[i], a[i - 1]); c[i] = a[i] * 2 }",
             "for i in 0..n { s = max(s, x[i]); t = max(t, s - x[i]); a[i] = t }",
             "for i in 0..n { s = s + x[i]; k += s }",
             "for i in 0..n { if x[i] % 37 == 1 { s = a[i] & 1 }; c[i] = s }",
             "for i in 0..n { if x[i] != s { a[k] = x[i]; k = k + 1 }; s = x[i] }",
         })
        EXPECT_TRUE(is_scanned(over_vectors(body), lengths(), {.count = 1, .values = Values::Rough})) << body;
}

TEST(GpuScans, LeaveOtherChainsAlone) {
    for (const char* body : {
             "for i in 0..n { s = s * 3 + x[i]; a[i] = s }",
             "for i in 0..n { s = s + t; t = t + s + x[i]; a[i] = s }",
             "for i in 1..n { s = s + a[i - 1] * a[i - 1]; a[i] = s + x[i] }",
             "for i in 0..n { s = s + x[i]; a[0] = s }",
             "for i in 0..n { if x[i] > 0 { a[i] = 5 }; s = s + a[i]; c[i] = s }",
             "for i in 0..n { a[k] = x[i]; k = k + i64(x[i] > 0) }",
             "for i in 0..n { if x[i] > 0 { c[k] = 1; c[k + 1] = x[i]; k = k + 1 } }",
             "for i in 0..n { if x[i] > 0 { x[k] = x[i]; k = k + 1 } }",
             "for i in 0..n { if x[i] > 0 { a[k] = x[i] }; if x[i] > 1 { k = k + 1 } }",
             "for i in 0..n { check i < 50 & i + k < n else E(\"\"); s = s + x[i + k]; a[i] = s }",
         })
        EXPECT_FALSE(is_scanned(over_vectors(body))) << body;
}

TEST(GpuScans, KeepTheBitsOfFloats) {
    const Trials rough{.count = 3, .values = Values::Rough};
    for (const char* next : {"max(s, x[i])", "min(x[i], s)", "select(s < x[i], x[i], s)",
                             "select(x[i] < s, x[i], s)", "select(x[i] < 0.5, s, x[i])"}) {
        const std::string body = fmt::format("for i in 0..n {{ s = {}; a[i] = s }}", next);
        EXPECT_TRUE(is_scanned(over_vectors(body, "f64"), lengths(), rough)) << body;
    }
    const char* sum = "for i in 0..n { s = s + x[i]; a[i] = s }";
    EXPECT_NE(interpret_lowered(over_vectors(sum, "f64"), lengths(), rough).find("without fastmath"),
              std::string::npos);
    EXPECT_TRUE(is_scanned(over_vectors(sum, "f64", "fastmath")));
}

TEST(GpuScans, AppendAtACursor) {
    for (const char* body : {
             "for i in 0..n { if x[i] > 0 { a[k] = x[i]; k = k + 1 } }",
             "for i in 0..n { if x[i] > 0 { c[k] = i; c[k + 1] = x[i]; k = k + 2 } else { a[i] = k } }",
             "declare j: i32; j = i32(1); for i in 0..n { if x[i] < 0 { j = j + i32(1); c[i64(j)] = x[i] } "
             "}; k = i64(j)",
             "k = -1; for i in 0..n { if x[i] > 0 { k = k + 1; a[k] = x[i] } }",
             "for i in 0..n { if x[i] > 0 { let v = k; check v < n & v < 40 else IndexError(\"{}\", v)\n"
             "a[select(0 <= v, v, v + n)] = x[i]; k = v + 1 } }",
         })
        EXPECT_TRUE(is_scanned(over_vectors(body))) << body;
}

TEST(GpuScans, RunOneForEachRow) {
    for (const char* body : {
             "map i in 0..n { declare s: i64; s = y[i]; for j in 0..m { s = s + x[i, j]; a[i, j] = s } }",
             "map i in 0..n { declare s: i64; s = i; for j in 0..m { a[i, j] = s; s = s | x[i, j] }; y[i] = "
             "s }",
             "guard m > 0; map i in 0..n { a[i, 0] = y[i]; for j in 1..m { a[i, j] = a[i, j - 1] + x[i, j] } "
             "}",
             "map j in 0..m { declare s: i64; s = 0; for i in 0..n { s = s + x[i, j]; a[i, j] = s } }",
         }) {
        std::vector<Scalars> sizes = shapes();
        std::erase_if(sizes, [&](const Scalars& size) { return body[0] == 'g' && size.at("m") == 0; });
        EXPECT_TRUE(is_scanned(over_rows(body), sizes)) << body;
    }
    EXPECT_FALSE(is_scanned(over_rows("map i in 0..n { declare s: i64; s = a[i, 0 if 0 < m]; for j in 0..m { "
                                      "s = s + x[i, j]; a[i, j] = s } }"),
                            shapes()));
}

TEST(GpuScans, AgreeOnRandomChains) {
    const std::vector<std::string> statements{"s = s + x[i]",
                                              "s = max(s, a[i])",
                                              "t = t ^ s",
                                              "t = x[i - 1]",
                                              "t = t + i",
                                              "a[i] = s",
                                              "a[i] = t + k",
                                              "a[i] = a[i - 1] + x[i]",
                                              "x[i] = t",
                                              "k = k + 1",
                                              "c[k] = s",
                                              "c[k + 1] = i",
                                              "s = s + c[k]",
                                              "t += a[i]",
                                              "c[k] = i; k = k + 1",
                                              "check s < 99 else E(\"{}\", i)"};
    const std::vector<std::string> conditions{"x[i] > 0", "a[i] < 1", "i % 3 == 0", "s < x[i]"};
    int scanned = 0;
    for (const uint64_t seed : seeds(150)) {
        Dice dice(seed);
        std::string body;
        int advances = 0;
        for (auto count = dice.between(2, 4); count > 0; count--) {
            const std::string statement = dice.pick(statements);
            if (statement.ends_with("k + 1") && ++advances > 2) continue;
            body += dice.percent(33) ? fmt::format("if {} {{ {} }}\n", dice.pick(conditions), statement)
                                     : statement + "\n";
        }
        scanned += is_scanned(over_vectors("for i in 1..n {\n" + body + "}"), {{{"n", 131}}}) ? 1 : 0;
    }
    EXPECT_GT(scanned, 10);
}

Program nonzero() {
    return parse(R"(function f(n: i64, m: i64, mask: bool[n, m], out: i64[n * m]) {
        declare count: i64; count = 0
        for i in 0..n { for j in 0..m { count += i64(mask[i, j]) } }
        let k = min(count, n * m)
        declare p: i64[k]; declare q: i64[k]
        library nonzero(mask, p, q)
        map e in 0..k { out[e] = p[e] * 1000 + q[e] }
    })");
}

TEST(GpuScans, FindTheTrueElementsOfAMask) {
    EXPECT_NE(interpret_lowered(nonzero(), shapes()).find("by a parallel scan"), std::string::npos);
}

TEST(GpuScatters, LetTheLastStoreWin) {
    const auto is_parallel = [](const Program& program, const std::vector<Scalars>& sizes) {
        return interpret_lowered(program, sizes).find("the last store") != std::string::npos;
    };
    EXPECT_TRUE(is_parallel(over_vectors("for i in 0..n { a[(x[i] * i) % n] = i }"), lengths()));
    EXPECT_TRUE(is_parallel(
        over_vectors("for i in 2..n { let p = x[i] % n; if x[i - 1] > 0 { a[p] = c[i] } }"), lengths()));
    EXPECT_TRUE(
        is_parallel(over_rows("for i in 0..n { map j in 0..m { a[y[i] % n, j] = x[i, j] } }"), shapes()));
    EXPECT_FALSE(is_parallel(over_vectors("for i in 0..n { a[x[i] % n] = a[i] + 1 }"), lengths()));
    EXPECT_FALSE(is_parallel(over_vectors("for i in 0..n { a[x[i] % n] = s; s = s * 3 }"), lengths()));
}

Program sorting(std::string_view type) {
    return parse(
        fmt::format("function f(n: i64, m: i64, keys: {}[n, m], order: i64[n, m]) {{\n"
                    "library argsort(order, keys); library sort(keys) }}",
                    type));
}

TEST(GpuSorts, SortShortAndLongRowsStably) {
    // Small values have many ties, and rough ones reach the ends of the range.
    EXPECT_NE(interpret_lowered(sorting("u16"), shapes()).find("sorted on the device"), std::string::npos);
    interpret_lowered(sorting("u64"), {{{"n", 2}, {"m", 150}}}, {.count = 1, .values = Values::Rough});
}

TEST(GpuSorts, SortInsideAMap) {
    const Program program = parse(R"(function f(n: i64, m: i64, keys: u32[n, m], order: i64[n, m]) {
        map i in 0..n {
            declare own: u32[1, m]; view row: i64[1, m] of order at i * m
            map j in 0..m { own[0, j] = keys[i, j] }
            library argsort(row, own); library sort(own)
            map k in 0..m { keys[i, k] = own[0, k] }
        }
    })");
    const std::string remarks = interpret_lowered(program, shapes());
    EXPECT_NE(remarks.find("in one kernel"), std::string::npos) << remarks;
}

// A matrix with a heavy diagonal, whose rows lu() must put back in order.
Program factorising(std::string_view type) {
    return parse(
        fmt::format(R"(function f(n: i64, m: i64, a: {0}[n, n], c: {0}[n, n], x: {0}[n, m], p: i64[n]) {{
        map i in 0..n {{ c[i, i] = {0}(f64(n * 20)); a[(i + 2) % n, i] = {0}(f64(n * 20)) }}
        library cholesky(c); library lu(a, p); library lu_solve(x, a, p)
    }})",
                    type));
}

TEST(GpuFactorisations, AgreeAcrossPanels) {
    const std::vector<Scalars> sizes{
        {{"n", 0}, {"m", 2}}, {{"n", 3}, {"m", 0}}, {{"n", 8}, {"m", 1}}, {{"n", 19}, {"m", 3}}};
    for (const char* type : {"f64", "c128"})
        interpret_lowered(factorising(type), sizes, {.count = 1, .tolerance = 1000});
}

TEST(GpuFactorisations, TakeABatchInOneKernel) {
    const Program program = parse(R"(function f(n: i64, m: i64, a: f64[n, m, m], x: f64[n, m, 2]) {
        map i in 0..n {
            view own: f64[m, m] of a at i * m * m; view sides: f64[m, 2] of x at i * m * 2
            declare p: i64[m]
            library lu(own, p); library lu_solve(sides, own, p)
        }
    })");
    const std::string remarks = interpret_lowered(program, {{{"n", 11}, {"m", 1}}, {{"n", 5}, {"m", 6}}});
    EXPECT_NE(remarks.find("in one kernel"), std::string::npos) << remarks;
}

TEST(GpuScans, RunOnDevices) {
    const Offloading how{.on = {devices().front(), devices().back()}};
    const Program filter = over_vectors(
        "for i in 0..n { s = max(s, x[i]); if x[i] > 0 { a[k] = s; k = k + 1 } }\n"
        "for j in 0..n { c[i64(x[j] * 8.0) % n] = a[j] }",
        "f64");
    EXPECT_TRUE(offloads_right(filter, {{{"n", 1}}, {{"n", 4001}}}, {.count = 1}, how));
    EXPECT_TRUE(builds_for_gpus(filter));
}

TEST(GpuSorts, RunOnDevices) {
    const Offloading how{.on = {devices().back()}};
    EXPECT_TRUE(
        offloads_right(sorting("u64"), {{{"n", 33}, {"m", 5}}, {{"n", 2}, {"m", 139}}}, {.count = 1}, how));
    EXPECT_TRUE(builds_for_gpus(sorting("u32")));
}

}  // namespace
}  // namespace thalweg::harness
