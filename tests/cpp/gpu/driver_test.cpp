// How the driver and the host code of an offloaded program meet the device runtime.
#include "gpu/devices.h"
#include "ir/error.h"
#include "runtime/memory.h"
#include "targets/gpu/gpu.h"
#include "targets/platforms.h"
#include "targets/variable.h"

namespace thalweg::harness {
namespace {

Program doubling() {
    return parse("function f(n: i64, a: f64[n]) { map i in 0..n { a[i] = a[i] * 2.0 } }");
}

TEST(GpuDriver, LeavesSmallWorkToTheHost) {
    const Program program = doubling();
    const Variable unforced("THALWEG_OFFLOAD", "");
    const int64_t launches = device::counts().launches;
    EXPECT_TRUE(agree(program, native(program, usual_platform(), device_options()), {.scalars = {{"n", 5}}}));
    EXPECT_EQ(device::counts().launches, launches);
}

TEST(GpuDriver, TranslatesWithoutADeviceButDoesNotCompile) {
    Target target = gpu::make_target("nowhere", gpu::plan_for("rocm"));
    target.vendor = "nobody";
    register_target(target);
    const Translation code = translate(doubling(), {.target = "nowhere"});
    EXPECT_NE(code.device_source.find("void kernel0("), std::string::npos);
    EXPECT_NE(code.source.find("void kernel0("), std::string::npos);
    EXPECT_THROW(compile(doubling(), {.target = "nowhere"}), device::Error);
}

TEST(GpuDriver, TakesArraysThatAreOnTheDevice) {
    const toolchain::TemporaryFolder folder;
    const Variable cache("THALWEG_CACHE_DIR", folder.path("cache"));
    std::array<double, 3> values{1, 2, 3};
    std::array<double, 3> scratch{};
    const auto memory = device::allocate("opencl", sizeof values);
    device::upload("opencl", *memory, 0, values.data(), sizeof values);
    std::array<thalweg_cell, 2> cells{{{.integer = 3}, {.data = scratch.data()}}};
    Residents residents{{{scratch.data(), sizeof scratch, memory}}};
    thalweg_error error{};

    ASSERT_EQ(compile(doubling(), {.target = "opencl"})->run_resident(cells.data(), error, residents),
              THALWEG_DONE);
    device::download("opencl", values.data(), *memory, 0, sizeof values);
    EXPECT_EQ(values, (std::array<double, 3>{2, 4, 6}));

    ASSERT_EQ(compile(doubling(), {})->run_resident(cells.data(), error, residents), THALWEG_FAILED);
    EXPECT_STREQ(error.kind, "TypeError");
}

TEST(GpuDriver, ADispatcherFailsAtItsStatementsLine) {
    Target target = find_target("opencl");
    target.name = "opencl-failing";
    target.lowering = [](const Target& /*self*/, const Machine& /*machine*/) { return std::vector<Pass>(); };
    target.dispatchers[Name("nonzero")] = [](const codegen::Site& /*site*/) {
        return codegen::Dispatch{.code = R"(error->kind = "DeviceError", error->message = "no";)",
                                 .fails = "1"};
    };
    register_target(target);
    const Program program = parse(R"(function f(mask: bool[1]) {
        declare found: i64[1]
        library nonzero(mask, found) @"user.py":7
    })");
    const size_t blocks = runtime::live_blocks();
    const Outcome outcome = run(program, offloaded(program, {.target = target.name, .optimise = false}),
                                seeded_inputs(program, 1));
    EXPECT_EQ(outcome.error + " " + outcome.message + " " + to_string(outcome.location),
              "DeviceError no user.py:7");
    EXPECT_EQ(runtime::live_blocks(), blocks);
}

}  // namespace
}  // namespace thalweg::harness
