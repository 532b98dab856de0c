// Gathers, and accesses to the fields of records, which the printer moves in several ways.
#include <fmt/format.h>

#include "ir/text.h"
#include "support/dice.h"
#include "targets/platforms.h"

namespace thalweg::harness {
namespace {

// As for a C program, on any host.
std::string source_of(const Program& program) {
    Machine machine = machine_with(InstructionSet::Avx512);
    machine.compiler_vectorises = true;
    return translate(program, {"sequential", true, false, machine}).source;
}

#define EXPECT_PRINTED(part, program) EXPECT_PRED_FORMAT2(::testing::IsSubstring, part, source_of(program))

const std::vector<Scalars> lengths{{{"n", 0}}, {{"n", 5}}, {{"n", 64}}, {{"n", 131}}};

void expect_right(const Program& program) {
    EXPECT_TRUE(compiles_right(program, usual_platform(), lengths, {.count = 1}));
}

TEST(Records, FieldsThatAreUpdatedInPlaceMoveTogether) {
    const Program program = parse(R"(function f(n: i64, p: f32[n, 3]) {
        map i in 0..n { p[i, 0] = p[i, 0] * 2.0; p[i, 1] = p[i, 1] - 1.0; p[i, 2] = p[i, 2] * 4.0 }
    })");
    EXPECT_PRINTED("load_fields_0_1_2_of_3_f32x16", program);
    EXPECT_PRINTED("store_fields_0_1_2_of_3_f32x16", program);
    expect_right(program);
}

TEST(Records, AnAccessDoesNotPassOneThatItMeets) {
    expect_right(parse(R"(function f(n: i64, p: f64[n, 2], q: f64[n]) {
        view flat: f64[2 * n] of p
        map(vector) i in 0..n { q[i] = p[i, 0]; flat[2 * i + 1] = q[i] + 1.0; q[i] = q[i] + p[i, 1] }
        map(vector) j in 0..n { p[j, 0] = q[j]; q[j] = flat[2 * j] * 2.0; p[j, 1] = q[j] }
        map(vector) k in 0..n {
            declare at: i32; at = i32(k)
            q[k] = p[i64(at), 0]
            at = i32(n - 1 - k)
            q[k] = q[k] - p[i64(at), 1]
        }
    })"));
}

TEST(Gathers, NeighboursShareOneAndSubscriptsKeepTheLanesOfFloats) {
    const Program program =
        parse(R"(function f(n: i64, t: f32[n + 300] readonly, k: u8[n] readonly, x: f32[n]) {
        map i in 0..n {
            let at = i64(k[i]) + n // 2
            if at + 1 < n + 100 { x[i] = sqrt(abs(t[at] * x[i] + t[at + 1])) }
        }
    })");
    EXPECT_PRINTED("load_fields_0_1_of_indexed_masked_f32x16", program);
    expect_right(program);
}

// One map over random fields of random records.
std::string random_map(Dice& dice, int number, const std::string& type) {
    const int step = dice.percent(50) ? dice.between(2, 5) : dice.between(6, 17);
    const int first = dice.between(0, step - 1);
    const bool is_whole = dice.between(0, 2) == 0;
    const auto fields = [&](const std::function<std::string(int)>& use) {
        std::string text;
        for (int field = 0; field < step; field++) {
            if (is_whole || field == first || dice.between(0, 1) == 0) text += use(field);
        }
        return text;
    };
    const std::string i = fmt::format("i{}", number);
    const std::array<std::string, 5> rows{i, "n - 1 - " + i, "i64(k[" + i + "]) % n",
                                          "i64(k[" + i + "] & 3) % n", i + " // 3"};
    const std::string& row = rows.at(dice.between(0, 4));
    const std::string stride =
        dice.between(0, 2) == 0 ? fmt::format("{} + n % 2", step) : std::to_string(step);
    const std::string body =
        fields([&](int field) {
            return fmt::format("r{0} = r{0} + r{0} + from{0}[{1}, {2}]; ", number, row, field);
        }) +
        fields([&](int field) {
            return fmt::format("to{0}[{1}, {2}] = r{0} + {3}({2}); ", number, i, field, type);
        });
    return fmt::format(R"(view from{0}: {1}[n, {2}] strides [{3}, 1] of a
        view to{0}: {1}[n, {2}] strides [{3}, 1] of b at {0} * n * 18
        map(vector) {4} in 0..n {{ declare r{0}: {1}; r{0} = {1}(0); if {5} {{ {6} }} }}
        )",
                       number, type, step, stride, i,
                       dice.between(0, 1) == 0 ? "true" : "k[" + i + "] % 3 != 0", body);
}

TEST(CompiledRandomRecords, AgreeWithTheInterpreter) {
    constexpr std::array types{"f32", "f64", "u8", "i16", "i32"};
    for (const uint64_t seed : seeds(10)) {
        Dice dice(seed);
        const std::string type = types.at(seed % types.size());
        std::string text = fmt::format(
            "function f(n: i64, a: {0}[n * 18] readonly, b: {0}[n * 54], k: u8[n] readonly) {{\n", type);
        for (int number = 0; number < 3; number++) text += random_map(dice, number, type);
        const Platform& platform =
            seed % 2 == 0 ? usual_platform() : platforms()[seed / 2 % platforms().size()];
        EXPECT_TRUE(compiles_right(parse(text + "}"), platform, lengths, {.count = 1})) << platform << "\n"
                                                                                        << text;
    }
}

}  // namespace
}  // namespace thalweg::harness
