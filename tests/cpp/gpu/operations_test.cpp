// Every operation on every type, on devices.
#include <fmt/format.h>

#include <cmath>

#include "gpu/devices.h"
#include "ir/text.h"
#include "targets/exercise.h"

namespace thalweg::harness {
namespace {

TEST(GpuOperations, AreExact) {
    for (int number = 0; number < scalar_count; number++) {
        const auto type = static_cast<Scalar>(number);
        Exercise operations(awkward_values(type));
        operations.add_operations(false);
        const Program program = operations.program(Level::Map);
        const Inputs inputs = operations.inputs(program);
        const Outcome expected = run(program, interpreted(program), inputs);
        for (const Device& device : usual_plans().on) {
            const int64_t launches = device::counts().launches;
            // The only inexact one here is the root of a complex number.
            EXPECT_EQ(difference(expected, run(program, offloaded(program, device_options(device)), inputs),
                                 is_complex(type) ? 2 : 0),
                      "")
                << to_string(type) << ", " << device;
            EXPECT_GT(device::counts().launches, launches);
        }
        if (number % 4 == 0 || type == Scalar::F32) {
            EXPECT_TRUE(builds_for_gpus(program, false, false)) << to_string(type);
        }
    }
}

// A compiler that takes overflow to be impossible would fold these.
TEST(GpuOperations, SignedIntegersWrap) {
    const Program program = parse(R"(function f(n: i64, a: i64[n], b: i32[n], c: u16[n], out: bool[n, 6]) {
        map i in 0..n {
            out[i, 0], out[i, 1], out[i, 2] = a[i] < a[i] + 1, b[i] - 1 < b[i], quot(b[i] * 2, i32(2)) == b[i]
            out[i, 3], out[i, 4], out[i, 5] = abs(a[i]) < 0, -b[i] == b[i], i32(c[i] * c[i]) < 0
        }
    })");
    EXPECT_TRUE(
        offloads_right(program, {{{"n", 300}}}, {.count = 1, .values = Values::Rough}, usual_plans()));
}

// Within `ulps` of `scale`. The sign of a zero or an infinity counts unless `signless`.
bool is_close(double expected, double actual, double scale, double ulps, Scalar type, bool signless) {
    if (std::isnan(expected) || std::isnan(actual)) return std::isnan(expected) && std::isnan(actual);
    if (expected == 0 && actual == 0) return signless || std::signbit(expected) == std::signbit(actual);
    if (std::isinf(expected)) return signless ? std::isinf(actual) : expected == actual;
    const bool single = real_part(type) == Scalar::F32;
    const double ulp =
        std::max(std::abs(scale) * (single ? 0x1p-23 : 0x1p-52), single ? 0x1p-149 : 0x1p-1074);
    return std::abs(expected - actual) <= ulps * ulp;
}

// C99 leaves open the sign of a part beside a NaN.
bool is_close(const Constant& expected, const Constant& actual, double ulps, double least_scale) {
    const auto part = [&](double Constant::* own, double Constant::* other) {
        return is_close(expected.*own, actual.*own, std::max(std::abs(expected.*own), least_scale), ulps,
                        expected.type, std::isnan(expected.*other));
    };
    return part(&Constant::real, &Constant::imag) && part(&Constant::imag, &Constant::real);
}

Constant element(const Inputs& memory, size_t array, size_t position) {
    const ArrayLayout& layout = memory.arrays[array];
    return Constant::read(layout.type,
                          &memory.buffers[layout.buffer][layout.start + (position * size_of(layout.type))]);
}

// The first few results from the array `first` on that are not close, or "".
std::string strays(const Inputs& expected, const Inputs& actual, size_t first, double ulps,
                   bool by_magnitude) {
    std::string text;
    for (size_t array = first; array < expected.arrays.size(); array++) {
        for (int64_t i = 0, found = 0; i < expected.arrays[array].shape[0] && found < 4; i++) {
            const Constant wanted = element(expected, array, i);
            const double magnitude = std::hypot(wanted.real, wanted.imag);
            if (is_close(wanted, element(actual, array, i), ulps,
                         by_magnitude && std::isfinite(magnitude) ? magnitude : 0))
                continue;
            found++;
            text += fmt::format("{} of {} and {} is {}, not {}\n", expected.arrays[array].name.text(),
                                to_text(constant(element(expected, 0, i))),
                                to_text(constant(element(expected, 1, i))),
                                to_text(constant(element(actual, array, i))), to_text(constant(wanted)));
        }
    }
    return text;
}

void expect_close(const Program& program, const Inputs& inputs, size_t first, double ulps,
                  bool by_magnitude = false) {
    const Outcome expected = run(program, interpreted(program), inputs);
    for (const Device& device : usual_plans().on) {
        const Outcome actual = run(program, offloaded(program, device_options(device)), inputs);
        EXPECT_EQ(strays(expected.memory, actual.memory, first, ulps, by_magnitude), "") << device;
    }
}

TEST(GpuOperations, ElementaryFunctionsAreClose) {
    for (const Scalar type : {Scalar::F32, Scalar::F64}) {
        Exercise operations(awkward_values(type));
        operations.add_operations(true);
        const Program program = operations.program(Level::Map);
        expect_close(program, operations.inputs(program), 3, 4);
        EXPECT_TRUE(builds_for_gpus(program, false, false));
    }
}

// All pairs of the parts in a, and again in b in another order.
Inputs complex_inputs(const Program& program, const std::vector<double>& magnitudes) {
    std::vector<double> parts{std::nan("")};
    for (const double magnitude : magnitudes) parts.insert(parts.end(), {magnitude, -magnitude});
    const size_t count = parts.size() * parts.size();
    Inputs inputs = seeded_inputs(program, 1, {{"n", count}});
    for (size_t operand = 0; operand < 2; operand++) {
        const ArrayLayout& layout = inputs.arrays[operand];
        const std::vector<size_t> positions = layout.positions();
        for (size_t i = 0; i < count; i++) {
            const size_t pick = operand == 0 ? i : i * 47 % count;
            Constant::of_complex(layout.type, parts[pick / parts.size()], parts[pick % parts.size()])
                .write(&inputs.buffers[layout.buffer][positions[i]]);
        }
    }
    return inputs;
}

Program complex_program(const char* type, const std::vector<std::string>& functions) {
    std::string parameters;
    std::string body;
    for (const std::string& function : functions) {
        parameters += fmt::format(", {}s: {}[n]", function, type);
        body += fmt::format("{0}s[i] = {0}(a[i]{1})\n", function, function == "pow" ? ", b[i]" : "");
    }
    return parse(fmt::format("function f(n: i64, a: {0}[n], b: {0}[n]{1}) {{ map i in 0..n {{ {2} }} }}",
                             type, parameters, body));
}

TEST(GpuOperations, ComplexFunctionsAreCloseInEachPart) {
    for (const char* type : {"c128", "c64"}) {
        const Program program =
            complex_program(type, {"sqrt", "exp", "log", "log10", "sin", "cos", "tan", "asin", "acos", "atan",
                                   "sinh", "cosh", "tanh", "asinh", "acosh", "atanh"});
        expect_close(program, complex_inputs(program, {0,    1e-310, 1e-160,   1e-20,   1e-8,     0.1,
                                                       0.6,  0.8,    0.999999, 1,       1.000001, 1.5707963,
                                                       3,    25,     400,      710.2,   1440,     1e10,
                                                       1e25, 1e200,  1.7e308,  INFINITY}),
                     2, 4);
        if (type == std::string("c128")) {
            EXPECT_TRUE(builds_for_gpus(program, false, false));
        }
    }
}

// The exponential magnifies the logarithm's rounding, in libm too.
TEST(GpuOperations, ComplexPowersAreClose) {
    const Program program = complex_program("c128", {"pow"});
    expect_close(program, complex_inputs(program, {0, 0.1, 0.5, 0.75, 1, 1.5, 2, 3, INFINITY}), 2, 16, true);
}

}  // namespace
}  // namespace thalweg::harness
