// Every operation on every type, on all pairs of awkward values.
#include <cmath>
#include <limits>

#include "ir/builder.h"
#include "targets/platforms.h"

namespace thalweg::harness {
namespace {

constexpr int scalar_count = static_cast<int>(Scalar::C128) + 1;

std::vector<Constant> awkward_values(Scalar type) {
    constexpr double infinity = std::numeric_limits<double>::infinity();
    const double nan = std::numeric_limits<double>::quiet_NaN();
    std::vector<Constant> values;
    if (type <= Scalar::U64) {
        const int64_t bits = 8 * size_of(type);
        const auto top = static_cast<int64_t>(uint64_t{1} << (bits - 1));
        for (const int64_t value :
             std::initializer_list<int64_t>{0, 1, -1, 2, 3, -7, 8, bits - 1, bits, 100, -100, top, ~top,
                                            top + 1, 0x5a5a5a5a5a5a5a5b, (int64_t{1} << 53) + 1}) {
            values.push_back(Constant::of_integer(type, value));
        }
    } else if (is_complex(type)) {
        for (const double real : {0.0, -1.5, 0.25, infinity}) {
            for (const double imag : {-0.0, 2.0, -0.75, nan})
                values.push_back(Constant::of_complex(type, real, imag));
        }
    } else {
        for (const double value :
             {0.0,      -0.0,        1.0,        -1.0,    0.5,  2.5,    -3.5,    0.1,  300.7, -129.0, 65519.9,
              65520.0,  1 + 0x1p-11, 1 + 0x3p-8, 0x3p-25, 3e9,  0x1p63, -0x1p63, 1e19, 1e300, 1e-40,  5e-324,
              infinity, -infinity,   nan,        -nan,    1e-5, 20.0,   -745.0,  88.8, 0.999, 1e22}) {
            values.push_back(Constant::of_real(type, value));
        }
    }
    return values;
}

// A program that applies operations to arrays a, b and c of one type, each into an array of its own.
class Exercise {
public:
    // With several lanes, the last vector is cut short by a mask.
    Exercise(Scalar type, int lanes)
        : values_(awkward_values(type)), count_(std::ssize(values_) * std::ssize(values_) - 1) {
        position_ = lanes == 1 ? index_ : apply(Op::Ramp, {index_, 1}, {Scalar::I64, lanes});
        if (lanes > 1) mask_ = lt(position_, broadcast(count_, lanes));
        for (const char* name : {"a", "b", "c"}) operands_.push_back(array(name, type));
    }

    void add_operations(bool elementary) {
        const Type type = operands_[0].type();
        for (int number = 0; number < static_cast<int>(Op::Broadcast); number++) {
            const OpInfo& row = info(static_cast<Op>(number));
            if (row.elementary != elementary && (row.op != Op::Pow || !is_integer(type.scalar))) continue;
            Exprs x(operands_.begin(), operands_.begin() + row.arity);
            if (row.op == Op::Select) x[0] = cast(Scalar::Bool, x[0]);
            for (int to = 0; to < (row.yields == Yields::Given ? scalar_count : 1); to++) {
                add(row.op, x, {static_cast<Scalar>(to), type.lanes});
            }
            // Compilers have been known to fold these, and lose or invent the sign of a zero.
            if (row.op == Op::Sub) {
                const Expr wide = cast(Scalar::F64, x[0]);
                for (const Expr right : {wide, apply(Op::Abs, {wide})})
                    add(Op::Sub, {integer(wide.type(), 0), right}, {});
            }
            if (row.op == Op::Cast && type.scalar > Scalar::U64) {
                add(Op::Cast, {cast(Scalar::I64, x[0])}, type);
                add(Op::Cast, {cast(Scalar::I32, x[0])}, type);
            }
            // Constant divisors and counts take other paths.
            const bool special =
                (row.op >= Op::FloorDiv && row.op <= Op::Rem) || row.op == Op::Shl || row.op == Op::Shr;
            if (!special || !is_integer(type.scalar)) continue;
            for (const int64_t right : {-1, 4, 7, 64}) add(row.op, {x[0], integer(type, right)}, {});
        }
    }

    std::string difference_on(const Platform& platform, double tolerance) {
        function_.body = {
            Stmt({Loop{index_, 0, count_, b_.finish(), Level::Serial, position_.type().lanes}})};
        const Program program{{function_}};
        Inputs inputs = seeded_inputs(program, 1);
        for (size_t operand = 0; operand < 3; operand++) {
            const ArrayLayout& layout = inputs.arrays[operand];
            const std::vector<size_t> positions = layout.positions();
            for (size_t i = 0; i < positions.size(); i++) {
                const std::array picks{i, i / values_.size(), i + (i / values_.size())};
                values_[picks[operand] % values_.size()].write(&inputs.buffers[layout.buffer][positions[i]]);
            }
        }
        return difference(run(program, interpreted(program), inputs),
                          run(program, native(program, platform), inputs), tolerance);
    }

private:
    Expr array(const std::string& name, Scalar type) {
        const Container container{Name(name), type, {count_}, {1}};
        function_.arrays.push_back({container, true, static_cast<int>(function_.arrays.size())});
        return load(container.name, {type, position_.type().lanes}, {position_}, mask_);
    }

    void add(Op op, const Exprs& operands, Type given) {
        std::vector<Type> types;
        for (const Expr operand : operands) types.push_back(operand.type());
        if (!result_type(op, types, given)) return;
        Expr value = apply(op, operands, given);
        // The interpreter does not keep the bits of a narrow NaN.
        if (op == Op::Bitcast && is_float(types[0].scalar)) {
            const Expr wide = cast(Scalar::F64, operands[0]);
            value = select(eq(wide, wide), value, integer(value.type(), 0));
        }
        const std::string hint = std::string(info(op).name) + "_" + std::string(to_string(value.scalar()));
        b_.store(array(hint + "_" + std::to_string(function_.arrays.size()), value.scalar()), value);
    }

    std::vector<Constant> values_;
    int64_t count_;
    Function function_{Name("exercise")};
    NameSource names_;
    Builder b_{names_};
    Expr index_ = variable(Name("i"));
    Expr position_;
    Expr mask_;
    Exprs operands_;
};

// Types take turns with the platforms, unless THALWEG_TEST_SEEDS asks for more rounds.
void exercise(bool vectors, bool elementary) {
    for (const uint64_t round : seeds(1)) {
        for (int number = elementary ? static_cast<int>(Scalar::F32) : 0; number < scalar_count; number++) {
            const auto type = static_cast<Scalar>(number);
            const Platform& platform = platforms()[(number + round + 1) % platforms().size()];
            const int most = machine_with(platform.instructions).vector_bytes / size_of(real_part(type));
            for (int lanes = vectors ? most : 1; lanes >= (vectors ? 2 : 1);
                 lanes /= number % 2 == 0 ? 4 : 8) {
                Exercise program(type, lanes);
                program.add_operations(elementary);
                EXPECT_EQ(program.difference_on(platform, elementary ? 4 : 0), "")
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
