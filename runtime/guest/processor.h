// What differs between processors. <fenv.h> is of no use here, since it needs libm.
#pragma once

#include <atomic>
#include <cstdint>

#if defined(__x86_64__)
#include <cpuid.h>
#endif

namespace thalweg::runtime {

#if defined(__x86_64__)

// Rounding, flushing to zero and traps.
inline uint64_t float_mode() {
    return __builtin_ia32_stmxcsr() & ~0x3fU;
}

// The exceptions that have been raised.
inline uint64_t float_flags() {
    return __builtin_ia32_stmxcsr() & 0x3fU;
}

inline void set_float_state(uint64_t mode, uint64_t flags) {
    __builtin_ia32_ldmxcsr(mode | flags);
}

inline bool traps(uint64_t mode) {
    return (~mode & 0x1f80) != 0;
}

inline void relax() {
    __builtin_ia32_pause();
}

[[gnu::cold]] inline bool ask_for_avx2() {
    unsigned a = 0;
    unsigned b = 0;
    unsigned c = 0;
    unsigned d = 0;
    constexpr unsigned basic = bit_OSXSAVE | bit_AVX | bit_FMA;
    constexpr unsigned extended = bit_AVX2 | bit_BMI2;
    // In a virtual machine each question takes microseconds. A processor with XSAVE has the second leaf.
    __cpuid(1, a, b, c, d);
    if ((c & basic) != basic) return false;
    __cpuid_count(7, 0, a, b, c, d);
    if ((b & extended) != extended) return false;
    // The system must save the wide registers too.
    asm volatile("xgetbv" : "=a"(a), "=d"(d) : "c"(0));
    return (a & 6) == 6;
}

inline bool has_avx2() {
    static constinit std::atomic<int> answer = 0;
    if (answer == 0) answer = ask_for_avx2() ? 1 : -1;
    return answer > 0;
}

#elif defined(__aarch64__)

inline uint64_t float_mode() {
    return __builtin_arm_rsr64("fpcr");
}

inline uint64_t float_flags() {
    return __builtin_arm_rsr64("fpsr");
}

inline void set_float_state(uint64_t mode, uint64_t flags) {
    __builtin_arm_wsr64("fpcr", mode);
    __builtin_arm_wsr64("fpsr", flags);
}

inline bool traps(uint64_t mode) {
    return (mode & 0x9f00) != 0;
}

inline void relax() {
    __builtin_arm_yield();
}

inline bool has_avx2() {
    return false;
}

#else
#error "Thalweg compiles C for x86-64 and AArch64 only"
#endif

}  // namespace thalweg::runtime
