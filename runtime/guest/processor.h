// What differs between processors. <fenv.h> is of no use here, since it needs libm.
#pragma once

#include <cstdint>

#if defined(__x86_64__)
#include <sys/platform/x86.h>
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

// Rounding to nearest, with no traps.
inline bool is_usual(uint64_t mode) {
    return (mode & 0x7f80) == 0x1f80;
}

inline bool flushes_denormals(uint64_t mode) {
    return (mode & 0x8040) != 0;
}

inline void relax() {
    __builtin_ia32_pause();
}

// The C library has already asked the processor, which in a virtual machine takes microseconds.
inline bool has_avx2() {
    return CPU_FEATURE_ACTIVE(AVX2) && CPU_FEATURE_ACTIVE(FMA) && CPU_FEATURE_ACTIVE(BMI2);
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

inline bool is_usual(uint64_t mode) {
    return (mode & 0xc09f00) == 0;
}

inline bool flushes_denormals(uint64_t mode) {
    return (mode & 0x1080001) != 0;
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
