// What a file of benchmark kernels needs: data, a timer, and a main() that runs the kernels it is asked for.
//
// A kernel sets up its data, calls timed() on its work, and gives its results to keep(). The program prints
// "name seconds digest sum" for each.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <functional>
#include <initializer_list>
#include <string_view>
#include <vector>

namespace bench {

struct Outcome {
    double seconds = 0;
    uint64_t digest = 0;
    double sum = 0;
};

inline Outcome outcome;
inline uint64_t state = 1;

// Hides a size from the compiler, as reading it from a file would.
template <class T>
T unknown(T value) {
    const volatile T hidden = value;
    return hidden;
}

inline double uniform(double low = 0, double high = 1) {
    state = (state * 6364136223846793005U) + 1442695040888963407U;
    return low + ((high - low) * static_cast<double>(state >> 11) * 0x1p-53);
}

template <class T>
std::vector<T> noise(size_t count, double low = 0, double high = 1) {
    std::vector<T> values(count);
    for (T& value : values) value = static_cast<T>(uniform(low, high));
    return values;
}

// The median of five runs. Each goes on from the data that the last one left.
[[gnu::noinline]] inline void timed(const std::function<void()>& work) {
    std::vector<double> times(5);
    for (double& time : times) {
        const auto start = std::chrono::steady_clock::now();
        work();
        time = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    }
    std::sort(times.begin(), times.end());
    outcome.seconds = times[times.size() / 2];
}

template <class T>
void keep(const std::vector<T>& values) {
    for (const T& value : values) {
        if constexpr (std::is_arithmetic_v<T>) {
            uint64_t bits = 0;
            std::memcpy(&bits, &value, sizeof value);
            outcome.digest = (outcome.digest * 1000003) ^ bits;
            outcome.sum += value < 0 ? -static_cast<double>(value) : static_cast<double>(value);
        } else {
            keep(value);
        }
    }
}

struct Kernel {
    const char* name;
    void (*run)();
};

inline int run(int count, char** words, std::initializer_list<Kernel> kernels) {
    for (const Kernel& kernel : kernels) {
        if (count > 1 && std::find(words + 1, words + count, std::string_view(kernel.name)) == words + count)
            continue;
        outcome = {};
        state = 1;
        kernel.run();
        std::printf("%s %.9f %016llx %.17g\n", kernel.name, outcome.seconds,
                    static_cast<unsigned long long>(outcome.digest), outcome.sum);
    }
    return 0;
}

}  // namespace bench
