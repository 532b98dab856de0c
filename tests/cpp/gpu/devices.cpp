#include "gpu/devices.h"

#include <algorithm>
#include <cstdlib>
#include <regex>

#include "runtime/memory.h"
#include "runtime/simulator.h"
#include "targets/gpu/gpu.h"
#include "targets/platforms.h"
#include "targets/variable.h"
#include "toolchain/compiler.h"

namespace thalweg::harness {
namespace {

using ::testing::AssertionFailure;
using ::testing::AssertionResult;
using ::testing::AssertionSuccess;

AssertionResult runs_right(const Program& program, const std::vector<Scalars>& sizes, const Trials& trials,
                           const CompileOptions& options) {
    const Runner reference = interpreted(program);
    const Runner lowered = interpreted(translate(program, options).lowered);
    const Runner runner = offloaded(program, options);
    for (size_t trial = 0; trial < sizes.size() * trials.count; trial++) {
        const Inputs inputs =
            seeded_inputs(program, trials.first_seed + trial, sizes[trial / trials.count], trials.values);
        const Outcome expected = run(program, reference, inputs);
        for (const Runner* candidate : {&lowered, &runner}) {
            const Outcome actual = run(program, *candidate, inputs);
            if (trials.may_decline && actual.status == THALWEG_DECLINED) continue;
            const std::string problem = difference(expected, actual, trials.tolerance);
            if (problem.empty()) continue;
            return AssertionFailure()
                   << problem << (candidate == &lowered ? "\nlowered and interpreted" : "\nrun") << ", on "
                   << describe(program, inputs);
        }
    }
    return AssertionSuccess();
}

// Clang's own list of the device libraries is for a later ROCm than Debian's.
void build_hip(const std::string& source) {
    const toolchain::TemporaryFolder folder;
    toolchain::write_file(folder.path("kernels.hip"), source);
    std::vector<std::string> words = toolchain::find_compiler(
                                         "clang-22 -x hip --offload-arch=gfx90a --offload-device-only "
                                         "--no-gpu-bundle-output -nogpuinc -nogpulib -O2 -w -c")
                                         .words;
    const std::string libraries =
        toolchain::environment("THALWEG_TEST_ROCM_BITCODE", "/usr/lib/x86_64-linux-gnu/amdgcn/bitcode");
    for (const char* name :
         {"ocml", "oclc_daz_opt_off", "oclc_unsafe_math_off", "oclc_finite_only_off",
          "oclc_correctly_rounded_sqrt_on", "oclc_isa_version_90a", "oclc_wavefrontsize64_on"})
        words.insert(words.end(),
                     {"-Xclang", "-mlink-builtin-bitcode", "-Xclang", libraries + "/" + name + ".bc"});
    words.push_back(folder.path("kernels.hip"));
    toolchain::make(folder.path("kernels.o"), words);
}

}  // namespace

std::ostream& operator<<(std::ostream& out, const Device& device) {
    return out << device.vendor << (device.tiny ? "-tiny" : "");
}

gpu::Plan tiny_plan(const std::string& vendor) {
    gpu::Plan plan = gpu::plan_for(vendor);
    plan.warp = std::min(plan.warp, 4);
    plan.small_block = 4;
    plan.block = 8;
    plan.large_block = 16;
    plan.filling_blocks = 3;
    plan.launch_operations = 64;
    return plan;
}

bool is_under_oclgrind() {
    return !toolchain::environment("OCLGRIND_DATA_RACES").empty();
}

const std::vector<Device>& devices() {
    static const std::vector<Device> all = [] {
        std::vector<Device> found{{"opencl", false}, {"opencl", true}};
        if (is_under_oclgrind()) return found;
        open_device_or_simulator("cuda");
        found.insert(found.end(), {{"cuda", false}, {"cuda", true}});
        return found;
    }();
    return all;
}

CompileOptions device_options(const Device& device, bool optimise) {
    const std::string name = device.vendor + (device.tiny ? "-tiny" : "");
    if (std::ranges::count(registered_targets(), name) == 0)
        register_target(gpu::make_target(name, tiny_plan(device.vendor)));
    return {.target = name, .verify = true, .optimise = optimise};
}

Runner offloaded(const Program& program, const CompileOptions& options) {
    return [runner = native(program, usual_platform(), options)](thalweg_cell* cells, thalweg_error& error) {
        const Variable always("THALWEG_OFFLOAD", "always");
        return runner(cells, error);
    };
}

Offloading usual_plans() {
    Offloading how;
    std::erase_if(how.on, [](const Device& device) { return device.tiny; });
    return how;
}

AssertionResult offloads_right(const Program& program, const std::vector<Scalars>& sizes,
                               const Trials& trials, const Offloading& how) {
    for (const Device& device : how.on) {
        const size_t blocks = runtime::live_blocks();
        const device::Counts before = device::counts();
        AssertionResult result = runs_right(program, sizes, trials, device_options(device, how.optimise));
        if (!result) return result << ", for " << device;
        if (runtime::live_blocks() != blocks || device::counts().live_bytes != before.live_bytes)
            return AssertionFailure() << "memory leaked, for " << device;
        if (how.launches && device::counts().launches == before.launches)
            return AssertionFailure() << "nothing was launched, for " << device;
    }
    return AssertionSuccess();
}

AssertionResult builds_for_gpus(const Program& program, bool optimise, bool in_registers) {
    if (is_under_oclgrind()) return AssertionSuccess() << "the process that started this one sees to it";
    const std::string cuda = translate(program, device_options({"cuda"}, optimise)).device_source;
    const bool fastmath = std::ranges::all_of(program.functions, &Function::fastmath);
    try {
        for (const char* architecture : {"sm_80", "sm_90"}) {
            const std::string log = device::compile_for("cuda", architecture, cuda, fastmath).log;
            if (log.find("bytes spill stores") == std::string::npos)
                return AssertionFailure() << "ptxas reported on no kernel:\n" << log;
            if (in_registers && std::regex_search(log, std::regex("[1-9][0-9]* bytes (spill|stack frame)")))
                return AssertionFailure()
                       << "a kernel's data leaves the registers of " << architecture << ":\n"
                       << log;
        }
        build_hip(translate(program, device_options({"rocm"}, optimise)).device_source);
    } catch (const std::runtime_error& error) {
        return AssertionFailure() << error.what();
    }
    return AssertionSuccess();
}

}  // namespace thalweg::harness
