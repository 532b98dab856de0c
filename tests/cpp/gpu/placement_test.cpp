// Where values live, and how often arrays cross between the host and the device.
#include <fmt/format.h>

#include <algorithm>

#include "analysis/nests.h"
#include "gpu/devices.h"
#include "ir/text.h"
#include "runtime/device/device.h"
#include "support/dice.h"
#include "targets/gpu/gpu.h"
#include "targets/gpu/kernel.h"
#include "targets/gpu/placement/statements.h"

namespace thalweg::harness {
namespace {

constexpr int64_t length = 500;
constexpr int64_t array_bytes = length * sizeof(double);

Program program_with(const std::string& body, const std::string& others = "") {
    return parse(
        "function f(n: i64, steps: i64, a: f64[n], b: f64[n], c: f64[n] readonly) -> (r: f64) {\n"
        "guard n >= 8; r = 0.0\n" +
        body + "}\n" + others);
}

Scalars sizes(int64_t steps) {
    return {{"n", length}, {"steps", steps}};
}

// With this plan, short time loops are not made one kernel.
CompileOptions tiny_options() {
    return device_options({.tiny = true});
}

// What one call moves, which must also give the interpreter's results.
device::Counts traffic(const Program& program, int64_t steps,
                       const CompileOptions& options = tiny_options()) {
    const Runner runner = offloaded(program, options);
    const Inputs inputs = seeded_inputs(program, 1, sizes(steps), Values::Exact);
    const device::Counts before = device::counts();
    EXPECT_EQ(difference(run(program, interpreted(program), inputs), run(program, runner, inputs), 1e4), "");
    const device::Counts after = device::counts();
    return {after.launches - before.launches, after.uploads - before.uploads,
            after.downloads - before.downloads, after.uploaded_bytes - before.uploaded_bytes,
            after.downloaded_bytes - before.downloaded_bytes};
}

// Whole arrays copied to the device and back.
std::pair<int64_t, int64_t> arrays_moved(const device::Counts& counts) {
    return {counts.uploaded_bytes / array_bytes, counts.downloaded_bytes / array_bytes};
}

std::pair<int64_t, int64_t> moves(int64_t up, int64_t down) {
    return {up, down};
}

Translation lowered(const Program& program) {
    return translate(program, tiny_options());
}

bool has_in_loop(const Function& function, const std::function<bool(const Stmt&)>& predicate) {
    return has_statement(function.body, [&](const Stmt& stmt) {
        return gpu::is_loop(stmt) && !gpu::is_kernel(stmt) && has_statement({stmt}, predicate);
    });
}

bool is_transfer(const Stmt& stmt) {
    return gpu::is_node(stmt, "to_device") || gpu::is_node(stmt, "to_host");
}

bool remarks(const Translation& code, std::string_view part) {
    return std::ranges::any_of(
        code.remarks, [&](const Remark& remark) { return remark.message.find(part) != std::string::npos; });
}

constexpr const char* stencil = R"(
    for t in 0..steps {
        a[0] = c[t % n]
        map i in 1..n - 1 { b[i] = (a[i - 1] + a[i + 1]) * 0.5 }
        b[n - 1] = b[n - 2]
        map j in 1..n - 1 { a[j] = (b[j - 1] + b[j + 1]) * 0.5 }
    })";

TEST(Placement, TimeStepsCopyEachArrayOnceEachWay) {
    const Program program = program_with(stencil);
    const device::Counts counts = traffic(program, 9);
    EXPECT_EQ(counts.uploads, 2);
    EXPECT_EQ(counts.downloads, 2);
    const Translation code = lowered(program);
    EXPECT_FALSE(has_in_loop(code.lowered.functions[0], is_transfer));
    EXPECT_TRUE(remarks(code, "a is copied to the device"));
    EXPECT_FALSE(remarks(code, "waits"));
}

TEST(Placement, CanCopyAroundEachLaunchInstead) {
    gpu::Plan plan = tiny_plan("opencl");
    plan.keeps_data = false;
    register_target(gpu::make_target("placement-copying", plan));
    const device::Counts counts =
        traffic(program_with(stencil), 5, {.target = "placement-copying", .verify = true});
    EXPECT_GE(counts.uploads, counts.launches);
    EXPECT_GE(counts.downloads, counts.launches);
}

TEST(Placement, ValuesThatOnlyKernelsUseMakeNobodyWait) {
    const Program program = program_with(R"(
        declare last: f64
        last = 1.0
        for t in 0..steps {
            declare total: f64
            total = 1.0
            map i in 0..n { total += a[i] * a[i] }
            let alpha = last / total
            let pivot = a[t % n]
            if pivot > 0.0 { b[1] = pivot } else { b[2] = alpha }
            map j in 0..n { a[j] = a[j] * alpha + pivot }
            last = total
        }
        r = last)");
    const device::Counts counts = traffic(program, 6);
    EXPECT_EQ(counts.uploads, 2);
    EXPECT_EQ(counts.downloads, 3);
    const auto allocates_cell = [](const Stmt& stmt) {
        return stmt.as<Declare>() != nullptr && bound_container(stmt)->space == Space::Heap &&
               bound_container(stmt)->shape.empty();
    };
    EXPECT_FALSE(has_in_loop(lowered(program).lowered.functions[0], allocates_cell));
}

TEST(Placement, NeighbouringStatementsShareALaunch) {
    const Program program = program_with(R"(
        map i in 0..n { a[i] = a[i] + 1.0 }
        for t in 0..steps {
            let x = a[0]
            let k = t % 4
            a[k] = a[k + 1]
            a[k + 1] = x
            map j in 0..n { b[j] = b[j] + a[j] }
        })");
    EXPECT_EQ(traffic(program, 5).launches, 1 + (2 * 5));
}

TEST(Placement, TheHostFetchesOnlyTheElementsThatItNeeds) {
    const Program program = program_with(R"(
        map i in 0..n { a[i] = 5.0 }
        while a[3] > 0.0 {
            let count = i64(a[2]) + 2
            check a[1] < 9.0 else ValueError("too large")
            map j in 0..count { b[j] = b[j] + 1.0 }
            map k in 0..n { a[k] = a[k] - 1.0 }
        })");
    EXPECT_EQ(arrays_moved(traffic(program, 1)), moves(1, 2));
    EXPECT_TRUE(remarks(lowered(program), "for the device to read a value, perhaps at each step"));
}

TEST(Placement, AParameterThatIsOverwrittenIsNotUploaded) {
    EXPECT_EQ(arrays_moved(traffic(program_with("map i in 0..n { b[i] = c[i] }"), 1)), moves(1, 1));
    for (const char* body :
         {"map i in 1..n { b[i] = c[i] }", "map i in 0..n { b[i] = b[i] + c[i] }",
          "map i in 0..n { if c[i] > 0.0 { b[i] = c[i] } }", "map i in 0..n step 2 { b[i] = c[i] }"})
        EXPECT_EQ(arrays_moved(traffic(program_with(body), 1)), moves(2, 1)) << body;
}

Program product_with(const std::string& finish) {
    return parse(R"(function f(n: i64, d: i64, c: f64[n, n], a: f64[n, d] readonly, b: f64[d, n] readonly) {
        declare t: f64[n, n]
        library matmul(t, a, b)
        )" + finish +
                 "}");
}

TEST(Placement, AParameterThatAProductFillsIsNotUploaded) {
    for (const auto& [finish, is_filled] :
         {std::pair("map i in 0..n { map j in 0..n { c[i, j] = t[i, j] } }", true),
          {"map i in 0..n { map j in 0..n { c[i, j] = t[i, j] + c[i, j] } }", false},
          {"map i in 0..n { map j in 0..i + 1 { c[i, j] = t[i, j] } }", false}}) {
        const Program program = product_with(finish);
        const Runner runner = offloaded(program, tiny_options());
        // Tiles and shared depths, each without layers and with them.
        for (const auto& [n, d] : {std::pair(40, 9), {8, 400}, {3, 4}, {2, 900}}) {
            const Inputs inputs = seeded_inputs(program, 1, {{"n", n}, {"d", d}}, Values::Exact);
            const int64_t before = device::counts().uploaded_bytes;
            EXPECT_EQ(
                difference(run(program, interpreted(program), inputs), run(program, runner, inputs), 1e4),
                "");
            EXPECT_EQ(device::counts().uploaded_bytes - before, 8 * n * ((2 * d) + (is_filled ? 0 : n)))
                << finish << n;
        }
    }
}

TEST(Placement, RemarksAgreeAndNameOnlyParameters) {
    const Translation code = lowered(program_with(R"(
        declare own: f64[n]
        map i in 0..n { b[i] = c[i] }
        map j in 0..n { own[j] = b[n - 1 - j] }
        for k in 1..n { a[k] = sqrt(a[k - 1] + own[k]) })"));
    EXPECT_TRUE(remarks(code, "b is overwritten on the device"));
    EXPECT_TRUE(remarks(code, "the host waits for the device to copy back all of an array"));
    for (const char* part : {"b is copied", " own", "each step"}) EXPECT_FALSE(remarks(code, part)) << part;
}

TEST(Placement, AnArrayThatALoopUsesOnlyOnTheHostStaysThere) {
    const Program program = program_with(
        R"(
        map i in 0..n { b[i] = abs(c[i]) }
        for t in 0..steps {
            map j in 0..n { a[j] = a[j] + 1.0 }
            call smooth(b; n)
            b[0] = a[1]
        })",
        "function smooth(m: i64, x: f64[m]) { for k in 1..m { x[k] = (x[k - 1] + x[k]) * 0.5 } }");
    EXPECT_EQ(arrays_moved(traffic(program, 4)), moves(2, 2));
}

TEST(Placement, DataStaysOnTheDeviceAcrossCallsAndSlots) {
    const Program program = program_with(R"(
        declare s: slot f64
        hold s = a
        for t in 0..steps {
            view now: f64[n] of s at 0
            call next(now; n) -> s
            call descend(b; n, 3) -> r
        }
        view last: f64[n] of s at 0
        map i in 0..n { b[i] = b[i] + last[i] })",
                                         R"(
        function next(m: i64, x: f64[m] readonly) -> (made: slot f64) {
            declare y: f64[m]
            map i in 0..m { y[i] = x[m - 1 - i] + 1.0 }
            y[0] = x[1]
            hold made = y
        }
        function descend(m: i64, depth: i64, x: f64[m]) -> (first: f64) {
            map i in 0..m { x[i] = x[i] * 0.5 }
            first = x[0]
            if depth > 0 { call descend(x; m, depth - 1) -> first }
        })");
    EXPECT_EQ(arrays_moved(traffic(program, 3)), moves(2, 1));
    const auto moves_x = [](const Stmt& stmt) {
        return is_transfer(stmt) && named_containers(stmt)[0] == Name("x");
    };
    EXPECT_FALSE(has_statement(lowered(program).lowered.functions[2].body, moves_x));
}

TEST(Placement, StackArraysAndARecursiveEntry) {
    const Program program = parse(R"(
        function f(n: i64, depth: i64, a: f64[n]) -> (r: f64) {
            declare w: stack f64[2]
            for k in 0..2 { w[k] = f64(k + depth) }
            r = 0.0
            if depth > 0 { call f(a; n, depth - 1) -> r }
            map i in 0..n { a[i] = a[i] + w[i % 2]; r += a[i] }
        })");
    EXPECT_TRUE(offloads_right(program, {{{"n", 40}, {"depth", 2}}}, {.count = 1}, {.on = {Device()}}));
}

TEST(Placement, ExactMathStaysOnTheHost) {
    const Program program = parse(R"(
        function f(n: i64, steps: i64, a: f64[n]) exactmath {
            for t in 0..steps {
                map i in 0..n { a[i] = a[i] * 0.5 }
                a[0] = sin(a[1])
            }
        })");
    EXPECT_EQ(arrays_moved(traffic(program, 3)), moves(1, 1));
}

// The three numbers of `pays`.
std::vector<double> payoff(const Program& program) {
    const Stmt node = lowered(program).lowered.functions[0].body.at(0);
    EXPECT_TRUE(gpu::is_node(node, "pays"));
    std::vector<double> numbers;
    for (const Expr argument : node.as<Library>()->arguments) {
        const Expr value = substitute(argument, {{variable(Name("n")), 1000}, {variable(Name("steps")), 7}});
        numbers.push_back(static_cast<double>(as_integer(cast(Scalar::I64, value)).value_or(-1)));
    }
    return numbers;
}

std::vector<double> payoff(const std::string& body) {
    return payoff(program_with(body));
}

TEST(Placement, EstimatesAProductByItsTermsAndCountsItsResult) {
    const std::vector<double> numbers = payoff(parse(R"(
        function f(n: i64, steps: i64, a: f64[n, steps] readonly, b: f64[steps, n] readonly) -> (r: slot f64) {
            declare c: f64[n, n]
            library matmul(c, a, b)
            hold r = c
        })"));
    EXPECT_EQ(numbers[0], 1000 * 1000 * 7 / 4);
    EXPECT_EQ(numbers[2], 8 * 1000 * (1000 + 7 + 7));
}

TEST(Placement, EstimatesWhatACallWouldDo) {
    const std::string step = "map i in 0..n { a[i] = a[i] + b[i] }";
    const std::vector<double> once = payoff(step);
    EXPECT_GE(once[0], 1000);
    EXPECT_EQ(payoff("for t in 0..steps {" + step + "}"), (std::vector<double>{7 * once[0], 7, 3 * 8000}));
    EXPECT_GE(payoff("while a[0] < 0.0 {" + step + "}")[0], 1000 * once[0]);
    EXPECT_GT(payoff("for t in 0..steps {" + step + "for k in 1..n { a[k] = sqrt(a[k - 1]) } }")[2],
              7 * 8000);
    // A scan's kernels do far more than the loop that they stand for.
    EXPECT_LT(payoff("for k in 1..n { a[k] = a[k - 1] }")[0], 10 * 1000);
    EXPECT_EQ(payoff("for t in 0..steps {" + step + "for k in 1..n { a[k] = a[k - 1] } }")[2], 3 * 8000);
    EXPECT_EQ(payoff("a[0] = a[1]")[0], 0);
}

// Statements of every kind, so that each array is wanted now on one side and now on the other.
class Mixture {
public:
    explicit Mixture(uint64_t seed) : dice_(seed) {}

    std::string block(int depth) {
        std::string text;
        for (int count = dice_.between(2, 4); count > 0; count--) text += statement(depth) + "\n";
        return text;
    }

private:
    std::string pick(const std::vector<std::string>& options) { return dice_.pick(options); }

    std::string statement(int depth) {
        static const std::vector<std::string> simple{
            "map i{k} in 0..n {{ {x}[i{k}] = {y}[i{k}] * 0.5 + {v} }}",
            "map i{k} in 0..n {{ {x}[i{k}] = c[i{k}] }}",
            "map i{k} in 0..n {{ {s} max= {y}[i{k}] }}",
            "call smooth({x}; n) -> {s}",
            "call halve({x}; n) -> {s}",
            "{x}[{p}] = {y}[1] + {v}",
            "{s} = {v} - {y}[{p}]",
            "{s} += c[{p}]",
            "{x}[{p}], {s} = {v}, {y}[2]",
            "let v{k} = {y}[{p}]; map i{k} in 0..n {{ {x}[i{k}] = {x}[i{k}] - v{k} }}",
            "let v{k} = select({y}[{p}] < 0.0, 3, 6); map i{k} in 0..v{k} {{ {x}[i{k}] = {v} }}",
            "check {y}[{p}] != 3.0 else ValueError(\"three\")",
            R"(view v{k}: f64[n] of kept at 0; declare t{k}: f64[n]; hold kept = t{k}
               map i{k} in 0..n {{ t{k}[i{k}] = v{k}[i{k}] + {y}[i{k}] }})",
            "view v{k}: f64[n] of kept at 0; {x}[{p}] = v{k}[2]; v{k}[3] = {v}",
            "view v{k}: f64[n] of kept at 0; call smooth(v{k}; n) -> {s}",
            "hold kept = {x}"};
        static const std::vector<std::string> compound{
            "for t{k} in 0..steps {{ {body} }}", "if {y}[{p}] < {v} {{ {body} }} else {{ {more} }}",
            "out{k}: do {{ {body} if {v} < {y}[{p}] {{ exit out{k} }} {more} }}",
            "declare k{k}: i64; k{k} = 0; while k{k} < 2 & {y}[{p}] != {v} {{ {body} k{k} += 1 }}"};
        const bool nests = depth > 0 && dice_.between(0, 1) == 0;
        const std::string form = pick(nests ? compound : simple);
        const std::vector<std::string> parts{pick({"a", "b", "own"}),
                                             pick({"a", "b", "c", "own"}),
                                             pick({"r", "q"}),
                                             pick({"1.0", "c[0]", "own_scalar"}),
                                             pick({"0", "4", "n - 1"}),
                                             nests ? block(depth - 1) : "",
                                             nests ? block(depth - 1) : ""};
        const bool sets_scalar = !nests && form.find("{s}") != std::string::npos;
        return fmt::format(fmt::runtime(form), fmt::arg("k", count_++), fmt::arg("x", parts[0]),
                           fmt::arg("y", parts[1]), fmt::arg("s", parts[2]), fmt::arg("v", parts[3]),
                           fmt::arg("p", parts[4]), fmt::arg("body", parts[5]), fmt::arg("more", parts[6])) +
               (sets_scalar ? "; own_scalar = " + parts[2] : "");
    }

    Dice dice_;
    int count_ = 0;
};

TEST(Placement, RandomMixturesOfHostAndDeviceWork) {
    for (const uint64_t seed : seeds(3)) {
        const Program program = program_with(
            "declare q: f64; declare own_scalar: f64; q, own_scalar = 0.0, 0.0; declare own: f64[n]\n"
            "map first in 0..n { own[first] = 1.0 }; declare kept: slot f64; hold kept = own\n" +
                Mixture(seed).block(2) + "r = r + q + own[0] + own[4]",
            R"(function smooth(m: i64, x: f64[m]) -> (last: f64) {
                   for k in 1..m { x[k] = (x[k - 1] + x[k]) * 0.5 }
                   last = x[m - 1]
               }
               function halve(m: i64, x: f64[m]) -> (last: f64) {
                   map k in 0..m { x[k] = x[k] * 0.5 }
                   last = x[m - 1]
               })");
        EXPECT_TRUE(offloads_right(program, {{{"n", 70}, {"steps", 2}}}, {.count = 3},
                                   {.on = {{.tiny = seed % 3 != 0}}}))
            << "seed " << seed << "\n"
            << to_text(program);
    }
}

}  // namespace
}  // namespace thalweg::harness
