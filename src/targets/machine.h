// What lowering needs to know about a processor.
#pragma once

#include <array>
#include <cstdint>
#include <set>
#include <string>

namespace thalweg {

enum class InstructionSet : uint8_t { Generic, Neon, Sse2, Avx2, Avx512 };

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
    // How many threads to plan for. Generated code is right with any number.
    int threads = 1;
    // Vector additions or multiplications that start in one cycle, and the cycles until a result is ready.
    int vector_units = 2;
    int arithmetic_latency = 4;
};

// THALWEG_INSTRUCTIONS may name an older instruction set to keep to.
const Machine& host_machine();
// The host, limited to these instructions. Vector math is kept where the host has it.
Machine machine_with(InstructionSet instructions);
// libmvec's name for the function of `arity` vectors of this size, or "" if the machine has no such vectors.
std::string vector_symbol(const Machine& machine, const std::string& function, int arity, int element_bytes,
                          int lanes);
// Every field, so that it can be part of a cache key.
std::string to_string(const Machine& machine);

}  // namespace thalweg
