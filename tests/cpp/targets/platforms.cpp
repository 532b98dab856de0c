#include "targets/platforms.h"

#include "ir/error.h"
#include "runtime/memory.h"
#include "runtime/threads.h"
#include "targets/variable.h"
#include "toolchain/compiler.h"

namespace thalweg::harness {
namespace {

std::vector<Platform> find_platforms() {
    const InstructionSet host = host_machine().instructions;
    std::vector<Platform> found;
    for (const InstructionSet instructions :
         {InstructionSet::Avx512, InstructionSet::Avx2, InstructionSet::Sse2, InstructionSet::Neon,
          InstructionSet::Generic}) {
        if (instructions > host || (instructions == InstructionSet::Neon && host != instructions)) continue;
        for (const char* compiler : {"gcc", "clang", "clang-22"}) {
            try {
                toolchain::find_compiler(compiler);
                found.push_back({compiler, instructions});
            } catch (const UserError&) {
                continue;
            }
        }
    }
    return found;
}

}  // namespace

std::ostream& operator<<(std::ostream& out, const Platform& platform) {
    constexpr std::array names{"generic", "NEON", "SSE2", "AVX2", "AVX-512"};
    return out << platform.compiler << " for " << names[static_cast<size_t>(platform.instructions)];
}

const std::vector<Platform>& platforms() {
    static const std::vector<Platform> all = find_platforms();
    return all;
}

const Platform& usual_platform() {
    return platforms().at(0);
}

CompileOptions eager_options(const Platform& platform) {
    Machine machine = machine_with(platform.instructions);
    machine.thread_cycles = 1;
    return {.verify = true, .optimise = false, .machine = machine};
}

Runner native(const Program& program, const Platform& platform, const CompileOptions& options) {
    static const toolchain::TemporaryFolder folder;
    const Variable cache("THALWEG_CACHE_DIR", folder.path("cache"));
    const Variable compiler("CC", platform.compiler);
    return compiled(compile(program, options));
}

Runner native(const Program& program, const Platform& platform) {
    return native(program, platform, eager_options(platform));
}

::testing::AssertionResult compiles_right(const Program& program, const Platform& platform,
                                          const std::vector<Scalars>& sizes, Trials trials) {
    const Runner reference = interpreted(program);
    const Runner lowered = interpreted(translate(program, eager_options(platform)).lowered);
    const Runner runner = native(program, platform);
    const size_t blocks = runtime::live_blocks();
    const auto usual_threads = static_cast<int>(runtime::thread_count());
    for (size_t trial = 0; trial < sizes.size() * trials.count; trial++) {
        const Inputs inputs =
            seeded_inputs(program, trials.first_seed + trial, sizes[trial / trials.count], trials.values);
        const Outcome expected = run(program, reference, inputs);
        for (const int threads : {0, 1, 2, 5}) {
            runtime::set_thread_count(std::max(threads, 1));
            const std::string problem =
                difference(expected, run(program, threads == 0 ? lowered : runner, inputs), trials.tolerance);
            runtime::set_thread_count(usual_threads);
            if (problem.empty()) continue;
            return ::testing::AssertionFailure()
                   << problem << "\nwith " << platform << ", "
                   << (threads == 0 ? "lowered and interpreted" : std::to_string(threads) + " threads")
                   << ", on " << describe(program, inputs);
        }
    }
    if (runtime::live_blocks() != blocks)
        return ::testing::AssertionFailure() << "memory leaked, with " << platform;
    return ::testing::AssertionSuccess();
}

}  // namespace thalweg::harness
