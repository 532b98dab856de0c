#include "targets/machine.h"

#include <dlfcn.h>
#include <fmt/format.h>
#include <unistd.h>

#include <cstdlib>
#include <fstream>

#include "ir/error.h"
#include "ir/program.h"
#include "runtime/threads.h"

namespace thalweg {
namespace {

InstructionSet host_instructions() {
#if defined(__x86_64__)
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma") ||
        !__builtin_cpu_supports("bmi2")) {
        return InstructionSet::Sse2;
    }
    const bool avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") &&
                        __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq");
    return avx512 ? InstructionSet::Avx512 : InstructionSet::Avx2;
#elif defined(__aarch64__)
    return InstructionSet::Neon;
#else
    return InstructionSet::Generic;
#endif
}

InstructionSet wanted_instructions() {
    const InstructionSet host = host_instructions();
    const char* setting = std::getenv("THALWEG_INSTRUCTIONS");
    const std::string_view name = setting != nullptr ? setting : "";
    if (name.empty()) return host;
    if (name == "generic") return InstructionSet::Generic;
    if (name == "sse2" && host >= InstructionSet::Sse2) return InstructionSet::Sse2;
    if (name == "avx2" && host >= InstructionSet::Avx2) return InstructionSet::Avx2;
    throw UserError("THALWEG_INSTRUCTIONS must be avx2, sse2 or generic, and one that this processor has");
}

// Linux gives the cache that a core can use. On AMD's processors, glibc gives the whole socket's.
void find_last_cache(Machine& machine) {
    int64_t kibibytes = 0;
    if (std::ifstream("/sys/devices/system/cpu/cpu0/cache/index3/size") >> kibibytes && kibibytes > 0)
        machine.cache_bytes[2] = kibibytes << 10;
}

void find_caches([[maybe_unused]] Machine& machine) {
#ifdef _SC_LEVEL1_DCACHE_SIZE
    if (const long bytes = sysconf(_SC_LEVEL1_DCACHE_LINESIZE); bytes > 0) machine.cache_line_bytes = bytes;
    constexpr std::array levels{_SC_LEVEL1_DCACHE_SIZE, _SC_LEVEL2_CACHE_SIZE, _SC_LEVEL3_CACHE_SIZE};
    for (size_t i = 0; i < levels.size(); i++) {
        if (const long bytes = sysconf(levels[i]); bytes > 0) machine.cache_bytes[i] = bytes;
    }
#endif
}

void find_vector_math(Machine& machine) {
    static void* const library = dlopen("libmvec.so.1", RTLD_LAZY | RTLD_LOCAL);
    if (library == nullptr) return;
    for (int op = 0; op < op_count; op++) {
        const OpInfo& row = info(static_cast<Op>(op));
        for (int bytes = 16; row.elementary && bytes <= machine.vector_bytes; bytes *= 2) {
            for (const int element : {4, 8}) {
                const std::string symbol =
                    vector_symbol(machine, std::string(row.name), row.arity, element, bytes / element);
                if (!symbol.empty() && dlsym(library, symbol.c_str()) != nullptr)
                    machine.vector_math.insert(symbol);
            }
        }
    }
}

}  // namespace

Machine machine_with(InstructionSet instructions) {
    Machine machine;
    switch (instructions) {
        case InstructionSet::Avx512: machine = {instructions, 64, 32, 1, true}; break;
        case InstructionSet::Avx2: machine = {instructions, 32, 16, 4, true}; break;
        case InstructionSet::Neon: machine = {instructions, 16, 32, 0, true}; break;
        case InstructionSet::Sse2:
        case InstructionSet::Generic: machine = {instructions, 16, 16, 0, false}; break;
    }
    machine.threads = runtime::thread_count() <= few_threads ? few_threads : many_threads;
    find_caches(machine);
    find_last_cache(machine);
    find_vector_math(machine);
    return machine;
}

const Machine& host_machine() {
    static const Machine machine = machine_with(wanted_instructions());
    return machine;
}

Machine machine_for(const Function& function, Machine machine) {
    machine.exactmath = machine.exactmath || function.exactmath;
    if (machine.exactmath) machine.vector_math.clear();
    return machine;
}

Expr threads_on(const Machine& machine) {
    return machine.threads == 1 ? Expr(1) : thread_count();
}

std::string vector_symbol(const Machine& machine, const std::string& function, int arity, int element_bytes,
                          int lanes) {
    const int bytes = element_bytes * lanes;
    if (machine.instructions == InstructionSet::Generic || bytes < 16 || bytes > machine.vector_bytes)
        return "";
    char level = bytes == 16 ? 'b' : bytes == 32 ? 'd' : 'e';
    if (machine.instructions == InstructionSet::Neon) level = 'n';
    return fmt::format("_ZGV{}N{}{}_{}{}", level, lanes, std::string(arity, 'v'), function,
                       element_bytes == 4 ? "f" : "");
}

std::string to_string(const Machine& machine) {
    return fmt::format("{} {} {} {} {} {} {} {} {} {} {} {} {} {}", static_cast<int>(machine.instructions),
                       machine.vector_bytes, machine.vector_registers, machine.smallest_masked_element,
                       machine.fma, machine.cache_line_bytes, fmt::join(machine.cache_bytes, " "),
                       machine.thread_cycles, machine.threads, machine.vector_units,
                       machine.arithmetic_latency, machine.exactmath, machine.compiler_vectorises,
                       fmt::join(machine.vector_math, " "));
}

}  // namespace thalweg
