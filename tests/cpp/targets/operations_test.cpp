// Every operation on every type, on all pairs of awkward values.
#include "targets/exercise.h"
#include "targets/platforms.h"

namespace thalweg::harness {
namespace {

// Types take turns with the platforms, unless THALWEG_TEST_SEEDS asks for more rounds.
void exercise(bool vectors, bool elementary) {
    for (const uint64_t round : seeds(1)) {
        for (int number = elementary ? static_cast<int>(Scalar::F32) : 0; number < scalar_count; number++) {
            const auto type = static_cast<Scalar>(number);
            const Platform& platform = platforms()[(number + round + 1) % platforms().size()];
            const int most = machine_with(platform.instructions).vector_bytes / size_of(real_part(type));
            for (int lanes = vectors ? most : 1; lanes >= (vectors ? 2 : 1);
                 lanes /= number % 2 == 0 ? 4 : 8) {
                Exercise operations(awkward_values(type), lanes);
                operations.add_operations(elementary);
                const Program program = operations.program(Level::Serial);
                const Inputs inputs = operations.inputs(program);
                EXPECT_EQ(difference(run(program, interpreted(program), inputs),
                                     run(program, native(program, platform), inputs), elementary ? 4 : 0),
                          "")
                    << to_string(Type(type, lanes)) << ", " << platform;
            }
        }
    }
}

TEST(CompiledOperations, AreExactOnScalars) {
    exercise(false, false);
}

TEST(CompiledOperations, AreExactOnVectors) {
    exercise(true, false);
}

// One large lane sends a whole vector of divisions down the slow path, so here they grow slowly.
TEST(CompiledOperations, DivisionIsExactAtEverySize) {
    const Program program = parse(R"(function f(n: i64, q: i64[n], r: i64[n], x: f64[n], y: f32[n]) {
        map i in 0..n {
            let noise = (i + 1) * 6364136223846793005
            let a = noise >> (i // 64 % 64)
            let b = noise * noise * 1442695040888963407 >> (63 - i // 8 % 8 * 8)
            q[i], r[i] = a // b, (a // b * b + i % 3 - 1) % b
        }
        map j in 0..n {
            let unit = f64(j % 61 - 30) / 10.0
            x[j], y[j] = rem(f64(q[j]) * unit, unit), rem(f32(q[j]), f32(unit))
        }
    })");
    for (const Platform& platform : platforms()) {
        EXPECT_TRUE(agree(program, native(program, platform), {.count = 1, .scalars = {{"n", 4096}}}))
            << platform;
    }
}

TEST(CompiledOperations, ElementaryFunctionsAreCloseOnScalars) {
    exercise(false, true);
}

TEST(CompiledOperations, ElementaryFunctionsAreCloseOnVectors) {
    exercise(true, true);
}

}  // namespace
}  // namespace thalweg::harness
