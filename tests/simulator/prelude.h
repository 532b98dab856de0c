// CUDA's language and built-in functions, for the host's C++ compiler. One thread runs at a time, so atomics
// are plain. __CUDA_ARCH__ is not defined.
#pragma once

#include "kernel.h"

#define THALWEG_SIMULATOR 1

#define __global__
#define __device__
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __shared__ static __attribute__((section("shared_memory")))

#define threadIdx (simulator::processor->thread)
#define blockIdx (simulator::processor->block)
#define blockDim (simulator::processor->block_size)
#define gridDim (simulator::processor->grid_size)

extern "C" {
__attribute__((weak, visibility("hidden"))) extern char __start_shared_memory[], __stop_shared_memory[];

#define UNARY(name)      \
    double name(double); \
    float name##f(float);
#define BINARY(name)             \
    double name(double, double); \
    float name##f(float, float);
// clang-format off
UNARY(sin) UNARY(cos) UNARY(tan) UNARY(asin) UNARY(acos) UNARY(atan) UNARY(sinh) UNARY(cosh) UNARY(tanh)
UNARY(asinh) UNARY(acosh) UNARY(atanh) UNARY(exp) UNARY(exp2) UNARY(exp10) UNARY(expm1) UNARY(log) UNARY(log2)
UNARY(log10) UNARY(log1p) UNARY(sqrt) UNARY(cbrt) UNARY(erf) UNARY(erfc) UNARY(lgamma) UNARY(tgamma)
UNARY(floor) UNARY(ceil) UNARY(trunc) UNARY(rint) UNARY(round) UNARY(nearbyint) UNARY(fabs)
BINARY(atan2) BINARY(pow) BINARY(fmod) BINARY(hypot) BINARY(copysign) BINARY(fmin) BINARY(fmax)
BINARY(nextafter) BINARY(remainder)
double fma(double, double, double);
// clang-format on
float fmaf(float, float, float);
double ldexp(double, int);
float ldexpf(float, int);
#undef UNARY
#undef BINARY
}

namespace simulator {

static Processor* processor;

template <class T>
struct Same {
    using Type = T;
};

template <class T>
T value_at(const void* bytes) {
    T value;
    __builtin_memcpy(&value, bytes, sizeof value);
    return value;
}

static inline unsigned lane() {
    return processor->thread.x % warp_size;
}

// The value that another lane of the warp passes here.
template <class T>
T of_lane(T value, unsigned other) {
    static_assert(sizeof value <= sizeof(Offer));
    return value_at<T>(processor->exchange(&value, sizeof value)[other].bytes);
}

template <class T>
T replace(T* place, T value) {
    const T old = *place;
    *place = value;
    return old;
}

template <class T>
constexpr bool is_pointer = false;
template <class T>
constexpr bool is_pointer<T*> = true;

template <auto function>
struct Entry;

template <class... Types, void (*function)(Types...)>
struct Entry<function> {
    static constexpr Parameter parameters[] = {{sizeof(Types), is_pointer<Types>}..., {0, false}};

    // Shared memory starts out as NaNs.
    static void prepare(Processor* given) {
        processor = given;
        for (volatile char* byte = __start_shared_memory; byte != __stop_shared_memory; byte++) *byte = -1;
    }

    static void run(void* const* arguments) {
        struct Call {
            explicit Call(Types... values) { function(values...); }
        };
        // Braces evaluate from left to right.
        Call{value_at<Types>(*arguments++)...};
    }
};

template <auto function>
constexpr Kernel describe(unsigned thread_limit) {
    return {thread_limit, Entry<function>::parameters, Entry<function>::prepare, Entry<function>::run};
}

}  // namespace simulator

static inline void __syncthreads() {
    simulator::processor->synchronise_block();
}

static inline void __syncwarp(unsigned /*mask*/ = ~0U) {
    simulator::of_lane(0, 0);
}

template <class T>
T __shfl_sync(unsigned /*mask*/, T value, int source, int width = simulator::warp_size) {
    return simulator::of_lane(value, (simulator::lane() / width * width) + (source % width));
}

template <class T>
T __shfl_down_sync(unsigned /*mask*/, T value, unsigned distance, int width = simulator::warp_size) {
    const unsigned lane = simulator::lane();
    return simulator::of_lane(value, (lane % width) + distance < width ? lane + distance : lane);
}

static inline long long __mul64hi(long long a, long long b) {
    return static_cast<__int128>(a) * b >> 64;
}

#define ATOMIC(name, result)                                    \
    template <class T>                                          \
    T atomic##name(T* p, typename simulator::Same<T>::Type a) { \
        return simulator::replace<T>(p, result);                \
    }
ATOMIC(Add, *p + a)
ATOMIC(Min, a < *p ? a : *p)
ATOMIC(Max, a > *p ? a : *p)
ATOMIC(And, *p& a)
ATOMIC(Or, *p | a)
ATOMIC(Xor, *p ^ a)
#undef ATOMIC

// In main memory, the device flushes subnormal numbers to zero.
static inline float atomicAdd(float* p, float a) {
    const auto flushed = [](float x) { return fabsf(x) < 0x1p-126F ? copysignf(0, x) : x; };
    return simulator::replace(p, flushed(flushed(*p) + flushed(a)));
}

template <class T>
T atomicCAS(T* p, typename simulator::Same<T>::Type seen, typename simulator::Same<T>::Type wanted) {
    return simulator::replace(p, *p == seen ? wanted : *p);
}
