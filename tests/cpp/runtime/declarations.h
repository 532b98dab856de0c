// Comparing a function's type, as the runtime declares it, with that in a vendor's header.
#pragma once

#include <string>
#include <type_traits>

namespace thalweg::harness {

// How a value is passed: as a word of some size, whether that is an address or an integer.
template <class T>
std::string passing() {
    static_assert(std::is_pointer_v<T> || std::is_integral_v<T> || std::is_enum_v<T>);
    return std::to_string(sizeof(T)) + " ";
}

template <class Result, class... Parameters>
std::string passing(Result (*)(Parameters...)) {
    return (passing<Result>() + ... + passing<Parameters>());
}

// Stands for a function that a vendor lacks.
void none();

#define THALWEG_EXPECT_DECLARED(symbol, ...)                                                 \
    [](auto* real) {                                                                         \
        if constexpr (!std::is_same_v<decltype(real), void (*)()>) {                         \
            EXPECT_EQ(passing(real), passing(std::add_pointer_t<__VA_ARGS__>())) << #symbol; \
        }                                                                                    \
    }(decltype (&symbol)());

}  // namespace thalweg::harness
