// Calls of foreign code: the verifier, the interpreter and compiled code.
#include <bit>
#include <cstring>

#include "runtime/foreign_loop.h"
#include "targets/platforms.h"

namespace thalweg::harness {
namespace {

// An address has fewer bits than a double holds.
template <class T>
double address_of(T* target) {
    return static_cast<double>(std::bit_cast<int64_t>(target));
}

float mixed(int8_t small, const double* from, float scale, double* to, int64_t last, double shift) {
    to[last] = from[last] + shift;
    return scale * static_cast<float>(small);
}

std::vector<int64_t> noted;

void note(int64_t value) {
    noted.push_back(value);
}

// (n)->(): the last element of a row, which fails if that is 99.
int last_of_row(const runtime::ForeignLoop& /*loop*/, char** data, const std::ptrdiff_t* sizes,
                const std::ptrdiff_t* steps, bool /*may_thread*/, thalweg_error* error) {
    for (std::ptrdiff_t i = 0; i < sizes[0]; i++) {
        double value = 0;
        std::memcpy(&value, data[0] + (i * steps[0]) + ((sizes[1] - 1) * steps[2]), sizeof value);
        std::memcpy(data[1] + (i * steps[1]), &value, sizeof value);
        if (value != 99) continue;
        *error = {"ValueError", "ninety-nine", "", 0};
        return THALWEG_FAILED;
    }
    return THALWEG_DONE;
}

TEST(Foreign, CallPassesScalarsAndPointersInTheirPlaces) {
    const Program program = parse(R"(function f(code: i64, a: f64[2] readonly, b: f64[2], r: f32[]) {
        library foreign_call_2(r, b, a; code, -2, 3, 1, i8(-3), f32(0.5), 1, 10.0)
    })");
    const Scalars scalars{{"code", address_of(mixed)}};
    const Outcome outcome = run(program, scalars, {{"a", {1, 2}}, {"b", {0, 0}}});
    EXPECT_EQ(outcome.array("b"), (std::vector<double>{0, 12}));
    EXPECT_EQ(outcome.array("r"), std::vector{-1.5});
    EXPECT_TRUE(compiles_right(program, usual_platform(), {scalars}));
}

TEST(Foreign, CallsWithStateAreKeptAndInOrder) {
    const Program program = parse(R"(function f(code: i64, n: i64, state: i64[]) {
        library foreign_call_1(state; code, -1, 0)
        for i in 0..n { library foreign_call_1(state; code, -1, i) }
        library foreign_call_1(state; code, -1, 0)
    })");
    CompileOptions options = eager_options();
    options.optimise = true;
    noted.clear();
    run(program, native(program, usual_platform(), options),
        seeded_inputs(program, 1, {{"code", address_of(note)}, {"n", 4}}));
    EXPECT_EQ(noted, (std::vector<int64_t>{0, 0, 1, 2, 3, 0}));
}

TEST(Foreign, LoopCoversItsBatchAndMayFail) {
    const runtime::ForeignLoop loop{.operands = {{8, {0}}, {8, {}}}, .inputs = 1, .inner = last_of_row};
    const Program program =
        parse(R"(function f(code: i64, a: f64[2, 3, 2] readonly, b: f64[2, 3] strides [1, 2]) {
        library foreign_loop_1(b, a; code, 100000)
    })");
    const Scalars scalars{{"code", address_of(&loop)}};
    EXPECT_EQ(run(program, scalars, {{"a", {0, 1, 0, 2, 0, 3, 0, 4, 0, 5, 0, 6}}}).array("b"),
              (std::vector<double>{1, 2, 3, 4, 5, 6}));
    EXPECT_EQ(run(program, scalars, {{"a", std::vector<double>(12, 99)}}).message, "ninety-nine");
    EXPECT_TRUE(compiles_right(program, usual_platform(), {scalars}));
}

TEST(Foreign, VerifierRefusesWhatCannotBeCalled) {
    for (const char* node : {"foreign_call_1(a; code)", "foreign_call_1(a; code, code)",
                             "foreign_call_1(a; code, -2)", "foreign_call_1(a; code, 1)",
                             "foreign_call_1(a, b; code, 0, 0)", "foreign_call_1(a; code, 0, f16(1.0))",
                             "foreign_loop_2(a; code, 0)", "foreign_loop_1(a, b; code)"}) {
        EXPECT_ANY_THROW(
            parse(std::string("function f(code: i64, a: f64[2], b: f64[2]) { library ") + node + " }"))
            << node;
    }
}

}  // namespace
}  // namespace thalweg::harness
