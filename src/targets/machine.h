// What lowering needs to know about a processor.
#pragma once

#include <array>
#include <cstdint>
#include <set>
#include <string>

namespace thalweg {

class Expr;
struct Function;

enum class InstructionSet : uint8_t { Generic, Neon, Sse2, Avx2, Avx512 };

// The figures to plan for. With few, a nest's outer loop is seldom too short for them.
constexpr int few_threads = 4;
constexpr int many_threads = 64;

struct Machine {
    InstructionSet instructions = InstructionSet::Generic;
    int vector_bytes = 16;
    int vector_registers = 16;
    int smallest_masked_element = 0;  // in bytes; 0 if no load or store takes a mask
    bool fma = false;
    int64_t cache_line_bytes = 64;
    std::array<int64_t, 3> cache_bytes{32 << 10, 512 << 10, 8 << 20};  // for data, nearest first
    // The vector functions that libmvec has, such as "_ZGVdN4v_exp".
    std::set<std::string> vector_math;
    // Waking the threads pays for work that takes about this many cycles on one.
    int64_t thread_cycles = 12000;
    // Roughly how many threads to plan for, which decides what versions of a nest are worth making. Sizes
    // come from threads_on(). With 1, nothing is arranged for threads.
    int threads = 1;
    // Vector additions or multiplications that start in one cycle, and the cycles until a result is ready.
    int vector_units = 2;
    int arithmetic_latency = 4;
    // Elementary functions must be the C library's scalar ones. machine_for() sets it.
    bool exactmath = false;
    // Whether the C compiler is a Clang that may be left to vectorise some maps.
    bool compiler_vectorises = false;
};

// THALWEG_INSTRUCTIONS may name an older instruction set to keep to.
const Machine& host_machine();
// The host, limited to these instructions. Vector math is kept where the host has it.
Machine machine_with(InstructionSet instructions);
// What the function may use of the machine.
Machine machine_for(const Function& function, Machine machine);
// The threads that generated code has when it runs: thread_count(), or 1 if none are planned for.
Expr threads_on(const Machine& machine);
// libmvec's name for the function of `arity` vectors of this size, or "" if the machine has no such vectors.
std::string vector_symbol(const Machine& machine, const std::string& function, int arity, int element_bytes,
                          int lanes);
// Every field, so that it can be part of a cache key.
std::string to_string(const Machine& machine);

}  // namespace thalweg
