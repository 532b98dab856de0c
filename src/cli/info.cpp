#include <fmt/format.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>

#include "cli/commands.h"
#include "driver/driver.h"
#include "ir/error.h"
#include "plugins/loader.h"
#include "runtime/device/device.h"
#include "runtime/threads.h"
#include "targets/machine.h"
#include "toolchain/compiler.h"

namespace thalweg::cli {
namespace {

std::string describe_compiler(const std::string& command) {
    try {
        return fmt::format("{}", fmt::join(toolchain::find_compiler(command).words, " "));
    } catch (const UserError& error) {
        return fmt::format("missing: {}", error.what());
    }
}

const char* name_of(InstructionSet instructions) {
    switch (instructions) {
        case InstructionSet::Neon: return "NEON";
        case InstructionSet::Sse2: return "SSE2";
        case InstructionSet::Avx2: return "AVX2";
        case InstructionSet::Avx512: return "AVX-512";
        case InstructionSet::Generic: break;
    }
    return "generic";
}

std::string describe_vectors(const Machine& machine) {
    return fmt::format("{}, {} registers of {} bytes, {} masks, {} fused multiply-add",
                       name_of(machine.instructions), machine.vector_registers, machine.vector_bytes,
                       machine.smallest_masked_element > 0 ? "with" : "no", machine.fma ? "with" : "no");
}

std::string describe_vector_math(const Machine& machine) {
    if (machine.vector_math.empty()) return "off: it needs glibc's libmvec with functions for this processor";
    return fmt::format("on: {} functions from libmvec", machine.vector_math.size());
}

std::string describe_c_front_end() {
#ifdef THALWEG_CLANG
    if (access(THALWEG_CLANG, X_OK) != 0) return "off: " THALWEG_CLANG " is gone; `make build` installs it";
    return "on: thalweg-cc, thalweg-c++ and thalweg-ld, over " THALWEG_CLANG;
#else
    return "off: install llvm-22-dev, clang-22 and lld-22 and build from source, as `make build` does";
#endif
}

// In a process of its own, because some drivers abort when they meet another's copy of LLVM.
std::string describe_device(const std::string& vendor) {
    std::array<int, 2> ends{};
    if (pipe(ends.data()) != 0) return device::describe(vendor);
    const toolchain::Descriptor reader(ends[0]);
    const pid_t child = fork();
    if (child == 0)
        _exit(toolchain::write_all(toolchain::Descriptor(ends[1]), device::describe(vendor)) ? 0 : 1);
    close(ends[1]);
    if (child < 0) return device::describe(vendor);
    const std::string text = toolchain::read_all(reader).value_or("");
    waitpid(child, nullptr, 0);
    return text.empty() ? "off: its driver crashed" : text;
}

}  // namespace

std::string describe_installation() {
    const toolchain::Settings settings = toolchain::settings_from_environment();
    const Machine& machine = host_machine();
    std::string text;
    const auto row = [&](const char* title, const std::string& value) {
        text += fmt::format("{:<13}{}\n", title, value);
    };
    row("version", THALWEG_VERSION);
    row("targets", fmt::format("{} (default: {})", fmt::join(target_names(), ", "), CompileOptions().target));
    row("interface", plugin_interface());
    for (const Plugin& plugin : loaded_plugins())
        row("plugin", fmt::format("{} {}, from {}", plugin.name, plugin.version, plugin.path));
    row("C and C++", describe_c_front_end());
    row("C compiler", describe_compiler(settings.compiler));
    row("cache", settings.cache_folder.empty()
                     ? "off: set THALWEG_CACHE_DIR"
                     : fmt::format("{} (up to {} MiB)", settings.cache_folder, settings.cache_limit >> 20));
    row("threads", fmt::format("{} (OMP_NUM_THREADS sets this)", runtime::thread_count()));
    row("vectors", describe_vectors(machine));
    row("data cache", fmt::format("{} KiB at level 1, in lines of {} bytes", machine.cache_bytes[0] >> 10,
                                  machine.cache_line_bytes));
    row("vector math", describe_vector_math(machine));
    row("BLAS",
        "the Python package loads scipy-openblas32; it serves linalg, and products that a schedule leaves "
        "alone");
    for (const std::string& vendor : device::vendors()) row(vendor.c_str(), describe_device(vendor));
    return text;
}

}  // namespace thalweg::cli
