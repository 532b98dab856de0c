// Hand-written kernels: how they are printed, and that they run right.
#include <fmt/format.h>

#include "gpu/devices.h"
#include "ir/error.h"
#include "targets/plugin.h"

namespace thalweg::harness {
namespace {

std::string kernels_of(const Program& program, const std::string& vendor = "cuda") {
    return translate(program, device_options({vendor})).device_source;
}

size_t occurrences(const std::string& text, const std::string& part) {
    size_t count = 0;
    for (size_t at = text.find(part); at != std::string::npos; at = text.find(part, at + 1)) count++;
    return count;
}

// A kernel of 8 threads on rows of a and b, with two shared arrays and one of each thread's own.
Program on_rows(const std::string& body) {
    return parse(fmt::format(R"(function f(n: i64, m: i64, a: i64[n, 8] readonly, b: i64[n, 8]) {{
        kernel: map(grid) g in 0..n {{
            declare s: shared i64[8]
            declare z: shared i64[8]
            declare own: stack i64[8]
            {}
        }}
    }})",
                             body));
}

struct Synchronised {
    size_t barriers;
    const char* body;
};

TEST(GpuKernels, HaveTheBarriersThatTheyNeed) {
    const std::vector<Synchronised> cases{
        {0,
         "map(block) t in 0..8 { own[t] = a[g, 7 - t] }; map(block) u in 0..8 { b[g, u] = own[u] + a[g, 0] "
         "}"},
        {1,
         "map(block) t in 0..8 { s[t] = a[g, t] }; map(block) u in 0..8 { z[u] = a[g, 0] }; "
         "map(block) v in 0..8 { b[g, v] = s[7 - v] + z[(v + 1) % 8] }"},
        // Through main memory.
        {2,
         "map(block) t in 0..8 { b[g, t] = a[g, t] }; map(block) u in 0..8 { own[u] = b[g, 7 - u] }; "
         "map(block) v in 0..8 { b[g, v] = own[v] }"},
        // What every thread reads must not change under the slowest.
        {2,
         "map(block) t in 0..8 { s[t] = a[g, t] }; let x = s[3]; map(block) u in 0..8 { s[u] = x; b[g, u] = "
         "x }"},
        {2,
         "map(block) w in 0..8 { own[w] = 0 }; for k in 0..m { map(block) t in 0..8 { s[t] = a[g, t] * k }; "
         "map(block) u in 0..8 { own[u] = own[u] + s[7 - u] } }; map(block) v in 0..8 { b[g, v] = own[v] }"},
        {3,
         "map(block) t in 0..8 { s[t] = a[g, t] & 3 }; "
         "while s[0] < 5 { map(block) u in 0..8 { s[u] = s[u] + 1 } }; map(block) v in 0..8 { b[g, v] = s[7 "
         "- v] }"},
        {2,
         "map(block) w in 0..8 { s[w] = 1 }; if g % 2 == 0 { map(block) t in 0..8 { s[7 - t] = a[g, t] } }; "
         "map(block) v in 0..8 { b[g, v] = s[v] }"},
        // The write is still pending where the exit leads.
        {3,
         "out: do { map(block) t in 0..8 { s[t] = a[g, t] }; if g % 2 == 0 { exit out }; "
         "map(block) u in 0..8 { z[u] = s[7 - u] }; let x = z[0] }; map(block) v in 0..8 { b[g, v] = s[(v + "
         "3) % 8] }"},
        // Updates commute.
        {2,
         "map(block) w in 0..8 { s[w] = 0 }; for k in 0..m { map(block) t in 0..8 { s[a[g, t] & 7] += k } }; "
         "map(block) v in 0..8 { b[g, v] = s[v] }"},
    };
    for (const auto& [barriers, body] : cases) {
        const Program program = on_rows(body);
        EXPECT_EQ(occurrences(kernels_of(program), "__syncthreads"), barriers) << body;
        EXPECT_TRUE(offloads_right(program, {{{"n", 3}, {"m", 3}}, {{"n", 2}, {"m", 0}}}, {.count = 1},
                                   usual_plans()))
            << body;
    }
}

TEST(GpuKernels, TakeEveryKindOfArgument) {
    const Program program =
        parse(R"(function f(n: i64, flag: bool, z: c128, w: c64, h: f16, small: i8, x: f32,
                                                a: c128[n], b: c64[n], c: f16[n], d: bool[n], e: i8[n]) {
        declare r: f32
        r = x * 2.0
        kernel: map(grid) g in 0..(n + 3) // 4 {
            map(block) t in 0..4 {
                let i = g * 4 + t
                a[i if i < n], b[i if i < n] = select(flag, z, a[i + 1 - 1 if i < n]), w
                if i < n { c[i], d[i], e[i] = f16(f32(h) + r), ~flag & d[i], small * e[i] }
            }
        }
    })");
    EXPECT_TRUE(offloads_right(program, {{{"n", 7}}, {{"n", 0}}}, {.count = 4}, usual_plans()));
    EXPECT_TRUE(builds_for_gpus(program));
}

TEST(GpuKernels, RunViewsLoopsAndExits) {
    const Program program = parse(R"(function f(n: i64, a: f64[n, 8], z: c128[n, 4]) {
        kernel: map(grid) g in 0..n {
            declare s: shared f64[8]
            declare own: stack f64[4, 2, 2]
            view row: f64[8] strides [-1] of a at g * 8 + 7
            view flat: stack f64[4, 4] of own at 0
            map(block) t in 0..4 {
                view bits: u64[8] of a at g * 8
                view parts: f64[8] of z at g * 8
                view half: stack f64[2] of own at t * 4 + 2
                view pair: shared f64[2] of s at t * 2
                for i in 0..4 { flat[t, i] = parts[t * 2 + i % 2] }
                a[g, t] = 1.5
                bits[t] = bits[t] + 1
                pair[0], pair[1] = a[g, t], half[1]
            }
            map(block) u in 0..4 {
                declare count: i64
                count = 0
                search: for j in u..9223372036854775807 step 4611686018427387904 {
                    count = count + 1
                    while count < 20 { count = count * 3; if count == 9 * u { exit search } }
                }
                row[u] = s[7 - u] + own[u, 0, 1] + f64(count)
            }
        }
    })");
    EXPECT_TRUE(offloads_right(program, {{{"n", 3}}}, {.count = 2}, usual_plans()));
    EXPECT_TRUE(builds_for_gpus(program));
}

TEST(GpuKernels, KeepSmallArraysInRegisters) {
    const Program program = parse(R"(function f(n: i64, a: f64[n, 64] readonly, b: f64[32, 64]) {
        kernel: map(grid) g in 0..1 {
            declare own: stack f64[32, 64]
            map(block) t in 0..32 { for i in 0..64 { own[t, i] = b[t, i] } }
            for k in 0..n {
                map(block) u in 0..32 { for j in 0..64 { let at = 63 - j; own[u, at] = own[u, at] / a[k, j] } }
            }
            map(block) v in 0..32 { for l in 0..64 { b[v, l] = own[v, l] } }
        }
    })");
    EXPECT_EQ(occurrences(kernels_of(program), "#pragma unroll"), 3);
    EXPECT_TRUE(builds_for_gpus(program));
    EXPECT_FALSE(builds_for_gpus(parse(R"(function f(a: i64[64]) {
        kernel: map(grid) g in 0..1 {
            declare own: stack i64[1, 64]
            map(block) t in 0..1 { for i in 0..64 { own[t, i] = a[i] }; a[0] = own[t, a[1] & 63] }
        }
    })")));
}

TEST(GpuKernels, SayWhichArraysAreReadOnlyOrUnaliased) {
    const std::string source =
        kernels_of(parse(R"(function f(a: f64[4], b: f64[4] alias 1, c: f64[4] alias 1, d: f64[4]) {
        kernel: map(grid) g in 0..1 { map(block) t in 0..512 { if t < 4 { b[t], d[t] = a[t], c[t] } } }
    })"));
    for (const char* part : {"__launch_bounds__(512, 1)", " const f64* __restrict__ a_", ", f64* b_",
                             " const f64* c_", ", f64* __restrict__ d_"})
        EXPECT_NE(source.find(part), std::string::npos) << part << " is not in\n" << source;
}

TEST(GpuKernels, ArePrintedOnceIfOnlyTheirNamesDiffer) {
    const Program program = parse(R"(function f(n: i64, a: i64[n, 4], b: i64[n, 4]) {
        kernel: map(grid) g in 0..n { map(block) t in 0..4 { a[g, t] = b[g, t] - a[g, t] } }
        kernel: map(grid) h in 0..n { map(block) u in 0..4 { b[h, u] = a[h, u] - b[h, u] } }
        kernel: map(grid) i in 0..n { map(block) v in 0..4 { b[i, v] = b[i, v] - a[i, v] } }
    })");
    EXPECT_EQ(occurrences(kernels_of(program), "__global__"), 2);
    EXPECT_TRUE(offloads_right(program, {{{"n", 3}}}, {.count = 1}, usual_plans()));
}

Program sum_of_arrays(int count) {
    std::string parameters;
    std::string additions;
    for (int i = 0; i < count; i++) {
        parameters += fmt::format(", a{}: i64[2] readonly", i);
        additions += fmt::format("b[t] = b[t] * 3 + a{}[t]\n", i);
    }
    return parse(fmt::format(
        "function f(b: i64[2]{}) {{ kernel: map(grid) g in 0..1 {{ map(block) t in 0..2 {{ {} }} }} }}",
        parameters, additions));
}

TEST(GpuKernels, TakeManyArgumentsOrRefuseThem) {
    EXPECT_TRUE(offloads_right(sum_of_arrays(60), {{}}, {.count = 1}, usual_plans()));
    EXPECT_THROW(kernels_of(sum_of_arrays(300), "opencl"), UserError);
}

TEST(GpuKernels, RefuseToPromiseTheBitsOfLibm) {
    EXPECT_THROW(kernels_of(parse(R"(function f(a: f64[4]) exactmath {
        kernel: map(grid) g in 0..1 { map(block) t in 0..4 { a[t] = exp(a[t]) } }
    })")),
                 UserError);
}

TEST(GpuKernels, FuseOnlyWhereTheyMay) {
    const auto fusions = [](const char* mode, const char* statement) {
        const Program program = parse(fmt::format(R"(
            combiner dot_f64(left: f64)(right: f64) {{ result left + right; identity -0.0 }}
            function f(a: f64[4]) {} {{ kernel: map(grid) g in 0..1 {{ map(block) t in 0..4 {{
                declare sum: f64
                sum = 1.0; {}; a[t] = sum
            }} }} }})",
                                                  mode, statement));
        const std::string assembly =
            device::compile_for("cuda", "compute_80", kernels_of(program), program.functions[0].fastmath)
                .binary;
        return occurrences(assembly, "fma.rn.f64");
    };
    EXPECT_EQ(fusions("", "sum = sum + a[t] * a[t]"), 0);
    EXPECT_EQ(fusions("fastmath", "sum = sum + a[t] * a[t]"), 1);
    EXPECT_EQ(fusions("", "sum dot_f64= a[t] * a[t]"), 1);
}

TEST(GpuKernels, ShuffleEveryType) {
    std::string parameters = "n: i64";
    std::string body;
    for (int number = 0; number <= static_cast<int>(Scalar::C128); number++) {
        parameters += fmt::format(", a{}: {}[n, 64]", number, to_string(static_cast<Scalar>(number)));
        body +=
            fmt::format(R"(declare x{0}: stack {1}[64]; declare y{0}: stack {1}[64]
            map(block) t{0} in 0..64 {{ x{0}[t{0}] = a{0}[g, t{0}] }}
            library shuffle_down(y{0}, x{0}; {2}, {3})
            map(block) u{0} in 0..64 {{ a{0}[g, u{0}] = y{0}[u{0}] }}
        )",
                        number, to_string(static_cast<Scalar>(number)), 1 + (number % 5), 8 << (number % 3));
    }
    find_target("cuda");
    const Program program =
        parse(fmt::format("function f({}) {{ kernel: map(grid) g in 0..n {{ {} }} }}", parameters, body));
    Offloading how = usual_plans();
    std::erase_if(how.on, [](const Device& device) { return device.vendor == "opencl"; });
    EXPECT_TRUE(offloads_right(program, {{{"n", 2}}}, {.count = 1}, how));
    EXPECT_TRUE(builds_for_gpus(program));
}

}  // namespace
}  // namespace thalweg::harness
