// The interpreter runs most of these, so it also sees races, and reads past an edge that only fill a tile.
#include "targets/gpu/products/products.h"

#include <fmt/format.h>

#include <algorithm>

#include "analysis/nests.h"
#include "gpu/devices.h"
#include "ir/text.h"
#include "library/nodes.h"
#include "passes/passes.h"
#include "runtime/device/device.h"
#include "schedule/random_contractions.h"
#include "support/dice.h"
#include "targets/gpu/exact_math.h"
#include "targets/gpu/gpu.h"
#include "targets/gpu/kernel.h"
#include "targets/gpu/nodes.h"

namespace thalweg::harness {
namespace {

using fmt::format;
using std::string;

// Four threads have a tile of at most 16 by 8, and any work is worth a launch.
gpu::Plan toy_plan() {
    return {.vendor = "opencl",
            .small_block = 4,
            .block = 8,
            .large_block = 8,
            .filling_blocks = 16,
            .launch_operations = 1};
}

gpu::Plan with_instructions(gpu::Plan plan) {
    plan.has_async_copies = plan.has_tensor_cores = true;
    return plan;
}

gpu::Plan with_blas(gpu::Plan plan) {
    plan.has_blas = true;
    return plan;
}

struct Formed {
    Program program;
    string remarks;

    bool says(const string& words) const { return remarks.find(words) != string::npos; }
    bool has(const string& words) const { return to_text(program).find(words) != string::npos; }
};

Formed formed(const Program& program, const gpu::Plan& plan, bool optimises = true) {
    gpu::register_nodes();
    const Pass gather{"gather", [&](const Program& given, PassContext& context) {
                          const auto strategy = [&](schedule::Draft& draft) {
                              gpu::gather_products(draft, plan);
                          };
                          return schedule::apply_strategies(given, {strategy}, context);
                      }};
    std::vector<Pass> passes = optimises ? optimisation_pipeline({gather}) : std::vector<Pass>();
    passes.push_back(gpu::form_products(plan));
    passes.push_back(on_functions("transposes", host_machine(), [&](Lowering& lowering, const Block& body) {
        return gpu::form_transposes(lowering, plan, body);
    }));
    PassContext context{.verify = true};
    Formed result{run_passes(program, passes, context)};
    for (const Remark& remark : context.remarks) result.remarks += remark.message + "\n";
    return result;
}

enum class Version : uint8_t { Tiles, Dots, Maps };

Version version_of(const Stmt& map) {
    if (!gpu::is_kernel(map)) return Version::Maps;
    return bound_container(map.as<Loop>()->body[0])->name.text().starts_with("parts") ? Version::Dots
                                                                                      : Version::Tiles;
}

// Puts a failure in the place of each outermost map of that kind.
Program without(Program program, Version version) {
    const std::function<Block(const Block&)> change = [&](Block block) {
        for (Stmt& stmt : block) {
            const bool is_map = stmt.as<Loop>() != nullptr && stmt.as<Loop>()->is_map();
            if (!is_map) stmt = map_blocks(stmt, change);
            if (is_map && version_of(stmt) == version)
                stmt = stmt.with(Check{boolean(false), Name("Taken"), ""});
        }
        return block;
    };
    program.functions[0].body = change(program.functions[0].body);
    return program;
}

bool takes(const Program& program, Version version, const Scalars& scalars) {
    return run(without(program, version), scalars).error == "Taken";
}

// The interpreter's own device_matmul always declines.
Program with_working_blas(Program program) {
    Function& function = program.functions[0];
    NameSource names(function);
    const auto containers = containers_of(function);
    function.body = rewrite(function.body, [&](const Stmt& stmt) {
        const auto* node = stmt.as<Library>();
        if (node == nullptr || node->node != Name("device_matmul")) return Block{stmt};
        Builder b(names);
        const Container& result = containers.at(node->containers[1]);
        const Container& left = containers.at(node->containers[2]);
        b.maps(result.shape, [&](const Exprs& at) {
            b.store(result(at), integer(result.type, 0));
            b.map(left.shape.back(), [&](Expr k) {
                Exprs of_left = at;
                Exprs of_right = at;
                of_left.back() = of_right[at.size() - 2] = k;
                b.update(result(at),
                         product_term(left(of_left), containers.at(node->containers[3])(of_right)),
                         product_sum(result.type.scalar));
            });
        });
        b.store(containers.at(node->containers[0])(), boolean(true));
        return b.finish();
    });
    return program;
}

// Whether the result agrees, and takes tiles to do so.
::testing::AssertionResult tiles_agree(const Program& program, const Formed& result, const Scalars& scalars,
                                       Values values = Values::Exact) {
    if (!takes(result.program, Version::Tiles, scalars))
        return ::testing::AssertionFailure() << "no tiles run\n" << result.remarks;
    return agree(program, result.program, {.count = 1, .scalars = scalars, .values = values});
}

// With operands whose rows, or whose columns, lie in order.
string product_of(const string& type, const string& finish, bool turns_left = false,
                  bool turns_right = false) {
    return format(R"(view left: {0}[n, d] strides [{1}] of a
                     view right: {0}[d, m] strides [{2}] of b
                     declare t: {0}[n, m]
                     library matmul(t, left, right)
                     map u in 0..n {{ map v in 0..m {{ c[u, v] = {3} }} }})",
                  type, turns_left ? "1, size" : "size, 1", turns_right ? "1, size" : "size, 1", finish);
}

string nest_of(const string& step) {
    return format("for i in 0..n {{ for j in 0..m {{ for k in 0..d {{ {} }} }} }}", step);
}

Program narrow_product(const string& type, bool turns_left, bool turns_right) {
    return program_with(
        format(R"(
        declare left: f32[n, d] strides [{1}]
        map i in 0..n {{ map k in 0..d {{ left[i, k] = f32(a[{2}]) }} }}
        declare right: f32[d, m] strides [{3}]
        map p in 0..d {{ map j in 0..m {{ right[p, j] = f32(b[{4}]) }} }}
        declare t: f32[n, m]
        library matmul(t, left, right)
        map u in 0..n {{ map v in 0..m {{ c[u, v] = {0}(t[u, v] + f32(e[0, v])) }} }})",
               type, "d, 1", turns_left ? "k, i" : "i, k", "m, 1", turns_right ? "j, p" : "p, j"),
        type);
}

const char* const convolution = R"(
    function f(n: i64, h: i64, d: i64, m: i64, x: f64[n, h + 2, h + 2, d], w: f64[3, 3, d, m], y: f64[n, h, h, m]) {
        guard (0 <= h) & (h <= 1000)
        map s in 0..n { map i in 0..h { map j in 0..h { map o in 0..m {
            declare total: f64
            total = 0.0
            map p in 0..3 { map q in 0..3 { map k in 0..d { total += x[s, i + p, j + q, k] * w[p, q, k, o] } } }
            y[s, i, j, o] = max(total, 0.0)
        } } } }
    })";

const char* const batches = R"(
    function f(s: i64, n: i64, m: i64, d: i64, a: f64[s, 2, n, d], b: f64[d, m], c: f64[s, 2, n, m]) {
        map i in 0..s { map j in 0..2 {
            view one: f64[n, m] of c at (2 * i + j) * n * m
            view left: f64[n, d] of a at (2 * i + j) * n * d
            library matmul(one, left, b)
        } }
    })";

TEST(GpuProducts, ReadOperandsThatLieEitherWay) {
    for (const int turns : {0, 1, 2, 3}) {
        const Program program =
            program_with(product_of("f32", "max(t[u, v] + e[0, v], 0.0)", turns % 2 == 1, turns > 1), "f32");
        const Formed result = formed(program, toy_plan());
        EXPECT_TRUE(result.says("with the work around it")) << result.remarks;
        EXPECT_FALSE(result.has("declare t:"));
        EXPECT_TRUE(tiles_agree(program, result, sizes(17, 9, 19))) << turns;
    }
}

TEST(GpuProducts, TakeEveryTypeAndSemiring) {
    for (const char* type : {"bool", "i8", "i64", "c64", "c128"}) {
        const Program program = program_with(product_of(type, "t[u, v]"), type);
        EXPECT_TRUE(tiles_agree(program, formed(program, toy_plan()), sizes(9, 10, 17))) << type;
    }
    const Program program = program_with(nest_of("c[i, j] min= a[i, k] + b[j, k]"), "f32");
    EXPECT_TRUE(tiles_agree(program, formed(program, toy_plan()), sizes(7, 11, 21)));
}

TEST(GpuProducts, KeepTheOrderAndRoundingOfOrderedSums) {
    const gpu::Plan plan = with_blas(with_instructions(toy_plan()));
    for (const char* step :
         {"c[i, j] = c[i, j] + 0.1 * a[i, k] * b[k, j]", "c[i, j] = fma(a[k, i], b[j, k], c[i, j])"}) {
        const Program program = program_with(nest_of(step), "f64");
        const Formed result = formed(program, plan);
        EXPECT_FALSE(result.says("tensor") || result.says("BLAS")) << result.remarks;
        EXPECT_TRUE(result.has("copy_async"));
        EXPECT_TRUE(tiles_agree(program, result, sizes(17, 9, 35), Values::Rough)) << step;
    }
}

TEST(GpuProducts, LeaveExactFunctionsToTheHost) {
    const auto exact = [](const string& body) {
        Program program = program_with(body, "f64");
        program.functions[0].exactmath = true;
        return program;
    };
    const auto calls_in_kernel = [](const Program& program) {
        return has_statement(formed(program, toy_plan()).program.functions[0].body, [](const Stmt& stmt) {
            return gpu::is_kernel(stmt) && has_expr({stmt}, gpu::is_elementary);
        });
    };
    const Program finished = exact(R"(for i in 0..n { for j in 0..m {
        c[i, j] = e[i, j]
        for k in 0..d { c[i, j] += a[i, k] * b[k, j] }
        e[i, j] = tanh(c[i, j]) } })");
    EXPECT_TRUE(tiles_agree(finished, formed(finished, toy_plan()), sizes(9, 10, 11)));
    for (Program program : {finished, exact(nest_of("c[i, j] = c[i, j] + exp(a[i, k]) * b[k, j]")),
                            exact("map i in 0..n { map j in 0..m { c[i, j] = sin(a[j, i]) } }")}) {
        EXPECT_FALSE(calls_in_kernel(program));
        program.functions[0].exactmath = false;
        EXPECT_TRUE(calls_in_kernel(program));
    }
}

TEST(GpuProducts, MayBeRagged) {
    for (const char* loops :
         {"for i in 0..n { for j in 0..i + 1 { for k in 0..d",
          "for i in 0..n { for j in i + 1..m { for k in 0..d",
          "for i in 0..n { for j in 0..m { for k in i..d", "for i in 0..n { for j in 0..m { for k in 0..j"}) {
        const Program program =
            program_with(format("{} {{ c[i, j] = c[i, j] * 3 + a[i, k] * b[k, j] }} }} }}", loops));
        EXPECT_TRUE(tiles_agree(program, formed(program, toy_plan()), sizes(18, 19, 35))) << loops;
    }
}

TEST(GpuProducts, MayOverwriteAnOperand) {
    const Program program = parse(R"(function f(n: i64, m: i64, a: i64[n, n], b: i64[n, m]) {
        for i in 0..n { for j in 0..m { for k in i + 1..n { b[i, j] = b[i, j] + a[k, i] * b[k, j] } } } })");
    EXPECT_TRUE(tiles_agree(program, formed(program, toy_plan()), {{"n", 19}, {"m", 9}}));
}

TEST(GpuProducts, CutALongDepthIntoLayers) {
    const Program program = parse(R"(function f(n: i64, d: i64, a: f32[d, n], c: f32[n, n]) {
        view turned: f32[n, d] strides [1, n] of a
        library matmul(c, turned, a) })");
    const Formed result = formed(program, toy_plan());
    const Scalars scalars{{"n", 6}, {"d", 401}};
    EXPECT_TRUE(tiles_agree(program, result, scalars));
    EXPECT_TRUE(takes(result.program, Version::Maps, scalars));
}

// In one chain of f32, each of these terms would be rounded away.
TEST(GpuProducts, SumLongDepthsInBlocks) {
    const Program program =
        parse("function f(d: i64, a: f32[5, d], b: f32[d, 5], c: f32[5, 5]) { library matmul(c, a, b) }");
    gpu::Plan plan = toy_plan();
    plan.filling_blocks = 1;
    constexpr size_t depth = 256;
    std::vector<double> left(5 * depth, 1);
    left[0] = 1 << 25;
    const Outcome outcome = run(formed(program, plan).program, {{"d", depth}},
                                {{"a", left}, {"b", std::vector<double>(5 * depth, 1)}});
    EXPECT_EQ(outcome.array("c")[0], (1 << 25) + 128);
}

TEST(GpuProducts, ComputeConvolutionsAndBatches) {
    for (const gpu::Plan& plan : {toy_plan(), with_blas(toy_plan())}) {
        const Program program = parse(convolution);
        const Formed result = formed(program, plan);
        EXPECT_FALSE(result.says("BLAS"));
        EXPECT_TRUE(tiles_agree(program, result, {{"n", 2}, {"h", 3}, {"d", 2}, {"m", 5}}));
    }
    const Program program = parse(batches);
    EXPECT_TRUE(tiles_agree(program, formed(program, toy_plan()), {{"s", 2}, {"n", 5}, {"m", 9}, {"d", 9}}));
}

TEST(GpuProducts, ShareTheSumsOfSmallAndNarrowOnes) {
    gpu::Plan plan = toy_plan();
    plan.filling_blocks = 64;
    for (const bool turns : {false, true}) {
        const Program program = program_with(product_of("f64", "t[u, v] + c[u, v]", turns, turns), "f64");
        const Program result = formed(program, plan).program;
        for (const Scalars& scalars : {sizes(1, 21, 13), sizes(21, 1, 23), sizes(2, 1, 530), sizes(1, 3, 515),
                                       sizes(9, 9, 2), sizes(9, 9, 0)}) {
            EXPECT_TRUE(takes(result, Version::Dots, scalars));
            EXPECT_EQ(takes(result, Version::Maps, scalars), scalars.at("d") > 100) << "layers";
            EXPECT_TRUE(agree(program, result, {.count = 1, .scalars = scalars}));
        }
        EXPECT_TRUE(agree(program, result, {.count = 1, .scalars = sizes(0, 9, 9)}));
    }
}

TEST(GpuProducts, MakeFewKernels) {
    const Program program = program_with(product_of("f64", "t[u, v] + c[u, v]"), "f64");
    const Target& target = find_target("cuda");
    PassContext context;
    int kernels = 0;
    walk(run_passes(program, target.lowering(target, host_machine()), context).functions[0].body,
         [&](const Stmt& stmt) { kernels += gpu::is_kernel(stmt) ? 1 : 0; });
    EXPECT_EQ(kernels, 4);
}

TEST(GpuProducts, CallBlas) {
    const auto by_blas = [](const Program& program, const Scalars& scalars, const string& remark) {
        const Formed result = formed(program, with_blas(toy_plan()));
        EXPECT_TRUE(result.says(remark)) << result.remarks;
        EXPECT_TRUE(takes(result.program, Version::Tiles, scalars));
        return agree(program, without(with_working_blas(result.program), Version::Tiles),
                     {.count = 1, .scalars = scalars});
    };
    EXPECT_TRUE(by_blas(parse(batches), {{"s", 2}, {"n", 5}, {"m", 6}, {"d", 9}}, "unless it is small"));
    EXPECT_TRUE(by_blas(program_with(product_of("c64", "t[u, v]", true), "c64"), sizes(5, 6, 9),
                        "unless it is small"));
    const Program loops = parse(R"(
        combiner sum(total: f64)(term: f64) { result total + term; identity -0.0 }
        function f(n: i64, m: i64, d: i64, a: f64[n, d + 1], b: f64[m, d + 1], c: f64[n, m]) {
            guard (0 <= d) & (d <= 1000)
            map i in 1..n { map j in 0..m { map k in 1..d + 1 { c[i, j] sum= 0.5 * a[i, k] * b[j, k - 1] } } } })");
    EXPECT_TRUE(by_blas(loops, {{"n", 6}, {"m", 32}, {"d", 384}}, "if it is deep"));
}

TEST(GpuProducts, LeaveAMapAroundLargeOnesToTheHost) {
    const Program program = parse(R"(function f(n: i64, a: i32[n, n], c: i32[2, n, n]) {
        map s in 0..2 {
            declare t: i32[n, n]
            library matmul(t, a, a)
            map i in 0..n { map j in 0..n { c[s, i, j] = t[i, j] + i32(s) } }
        } })");
    const Formed result = formed(program, toy_plan());
    EXPECT_TRUE(tiles_agree(program, result, {{"n", 9}}));
    EXPECT_TRUE(agree(program, without(result.program, Version::Tiles), {.count = 1, .scalars = {{"n", 3}}}));
}

TEST(GpuProducts, UseTensorCoresWhereNoPrecisionIsLost) {
    const gpu::Plan plan = with_instructions(toy_plan());
    for (const bool turns : {false, true}) {
        const Program wide = program_with(product_of("f64", "t[u, v] - c[u, v]", turns, turns), "f64");
        EXPECT_TRUE(formed(wide, plan).says("f64 tensor-core"));
        EXPECT_TRUE(tiles_agree(wide, formed(wide, plan), sizes(turns ? 33 : 19, 21, turns ? 9 : 17)));
        const string type = turns ? "bf16" : "f16";
        const Program narrow = narrow_product(type, turns, turns);
        EXPECT_TRUE(formed(narrow, plan).says(" " + type + " tensor-core"));
        EXPECT_TRUE(tiles_agree(narrow, formed(narrow, plan), sizes(19, 21, 27)));
    }
    Program single = program_with(product_of("f32", "t[u, v] - c[u, v]"), "f32");
    EXPECT_FALSE(formed(single, plan).says("tensor"));
    single.functions[0].fastmath = true;
    EXPECT_TRUE(formed(single, plan).says("tf32 tensor-core"));
    EXPECT_TRUE(tiles_agree(single, formed(single, plan), sizes(19, 21, 13)));
}

TEST(GpuProducts, AreWrongWithoutTheWaitForTheirCopies) {
    const Program program = program_with(product_of("i32", "t[u, v]"), "i32");
    Program result = formed(program, with_instructions(toy_plan())).program;
    const Trials trials{.count = 1, .scalars = sizes(5, 5, 9)};
    EXPECT_TRUE(agree(program, result, trials));
    result.functions[0].body = rewrite(result.functions[0].body, [](const Stmt& stmt) {
        return stmt.as<Library>() && stmt.as<Library>()->node == Name("wait_for_copies") ? Block()
                                                                                         : Block{stmt};
    });
    EXPECT_FALSE(agree(program, result, trials));
}

TEST(GpuTransposes, GoThroughSharedMemory) {
    for (const char* body : {"map i in 0..n { map j in 0..m { c[i, j] = a[j, i] * b[i, j] + e[j, i] } }",
                             "map j in 0..m { map i in 0..n { c[i, j] = c[i, j] + a[j, i] } }"}) {
        const Program program = program_with(body);
        const Formed result = formed(program, toy_plan());
        EXPECT_TRUE(tiles_agree(program, result, sizes(7, 10, 0))) << body;
        EXPECT_TRUE(agree(program, without(result.program, Version::Tiles),
                          {.count = 1, .scalars = sizes(1, 10, 0)}));
    }
    const Program stack = parse(R"(function f(s: i64, n: i64, a: f32[s, n, 5], c: f32[5, s, n]) {
        map k in 0..5 { map i in 0..s { map j in 0..n { c[k, i, j] = a[i, j, k] } } } })");
    EXPECT_TRUE(tiles_agree(stack, formed(stack, toy_plan()), {{"s", 3}, {"n", 6}}));
    EXPECT_FALSE(
        formed(program_with("map i in 0..n { map j in 0..m { c[i, j] = a[i, j] + b[0, i] } }"), toy_plan())
            .says("transposed"));
}

const Program& dense_layer() {
    static const Program program = program_with(product_of("f64", "max(t[u, v] + e[0, v], 0.0)"), "f64");
    return program;
}

// The vendors' own tiles, with all their warps, on less work than they would take.
TEST(GpuProductsOnDevices, RunInFullSize) {
    Program single = program_with(product_of("f32", "t[u, v] - c[u, v]", true), "f32");
    single.functions[0].fastmath = true;
    for (const Device& device : devices()) {
        if (device.tiny) continue;
        gpu::Plan plan = gpu::plan_for(device.vendor);
        plan.launch_operations = 1;
        const Target target = gpu::make_target(device.vendor + "-eager-products", plan);
        register_target(target);
        CompileOptions options = device_options(device, true);
        options.target = target.name;
        for (const Program& program : {dense_layer(), single, narrow_product("f16", false, false),
                                       narrow_product("bf16", true, true)}) {
            if (!plan.has_tensor_cores && is_half(program.functions[0].arrays[0].container.type.scalar))
                continue;
            EXPECT_TRUE(formed(program, plan).says("tiles"));
            EXPECT_TRUE(
                agree(program, offloaded(program, options), {.count = 1, .scalars = sizes(67, 65, 35)}))
                << device;
        }
    }
}

TEST(GpuProductsOnDevices, RunInEveryVersion) {
    Offloading how{.optimise = true};
    std::erase_if(how.on, [](const Device& device) { return !device.tiny; });
    EXPECT_TRUE(offloads_right(dense_layer(),
                               {sizes(17, 9, 19), sizes(6, 5, 390), sizes(1, 9, 40), sizes(3, 3, 0)},
                               {.count = 1}, how));
    EXPECT_TRUE(offloads_right(program_with("for i in 0..n { for j in 0..m { for k in i..d { c[i, j] = c[i, "
                                            "j] + 0.1 * a[i, k] * b[j, k] } } }",
                                            "f32"),
                               {sizes(18, 9, 35)}, {.count = 1, .values = Values::Rough}, how));
    EXPECT_TRUE(
        offloads_right(parse(batches), {{{"s", 2}, {"n", 5}, {"m", 9}, {"d", 9}}}, {.count = 1}, how));
    EXPECT_TRUE(offloads_right(program_with("map i in 0..n { map j in 0..m { c[i, j] = a[j, i] } }"),
                               {sizes(21, 18, 0)}, {.count = 1}, how));
}

TEST(GpuProductsOnDevices, LetALoopAroundTinyOnesRunInOneLaunch) {
    const Program program = parse(R"(function f(n: i64, a: f64[n, n], b: f64[n, n]) {
        for s in 0..3 {
            declare t: f64[n, n]
            library matmul(t, a, b)
            map i in 0..n { map j in 0..n { a[i, j] = t[j, i] } }
        } })");
    const Offloading how{.on = {{"opencl", true}}, .optimise = true};
    EXPECT_TRUE(offloads_right(program, {{{"n", 2}}, {{"n", 13}}}, {.count = 1}, how));
    const Runner runner = offloaded(program, device_options({}, true));
    const auto before = device::counts().launches;
    EXPECT_TRUE(agree(program, runner, {.count = 1, .scalars = {{"n", 4}}}));
    EXPECT_EQ(device::counts().launches - before, 1);
}

TEST(GpuProductsOnDevices, StayInRegisters) {
    for (const Program& program : {dense_layer(), narrow_product("bf16", false, true), parse(convolution)})
        EXPECT_TRUE(builds_for_gpus(program, true));
}

TEST(RandomGpuProducts, KeepTheirMeaning) {
    const std::vector<uint64_t> all = seeds(150);
    size_t tiled = 0;
    for (const uint64_t seed : all) {
        const Program program = near_contraction(seed);
        Dice dice(~seed);
        gpu::Plan plan = toy_plan();
        plan.has_async_copies = dice.percent(50);
        plan.has_tensor_cores = plan.has_blas = dice.percent(30);
        plan.filling_blocks = dice.pick({1, 64});
        plan.shared_bytes = dice.pick({2048, 8192, 32768});
        const Formed result = formed(program, plan, dice.percent(50));
        if (!result.says("tiles")) continue;
        const Scalars large = sizes(dice.between(5, 19), dice.between(5, 13), dice.between(8, 19));
        tiled += takes(result.program, Version::Tiles, large) ? 1 : 0;
        for (const Scalars& scalars :
             {large, sizes(dice.between(0, 6), dice.between(0, 8), dice.pick({0, 1, 9, 70}))}) {
            ASSERT_TRUE(agree(program, with_working_blas(result.program),
                              {.count = 1, .scalars = scalars, .first_seed = seed}))
                << "seed " << seed;
        }
    }
    EXPECT_GE(tiled, all.size() / 6);
}

}  // namespace
}  // namespace thalweg::harness
