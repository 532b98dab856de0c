#include "ir/op.h"

#include <gtest/gtest.h>

#include <cmath>

#include "ir/error.h"
#include "ir/text.h"
#include "support/dice.h"

namespace thalweg {
namespace {

// The parser folds constants through the table's evaluators.
Expr folded(const std::string& text) {
    return parse_text("function f() { let v = " + text + " }").functions[0].body[0].as<Let>()->value;
}

void expect_values(const std::vector<std::pair<std::string, std::string>>& cases) {
    for (const auto& [text, value] : cases) EXPECT_EQ(to_text(folded(text)), value) << text;
}

const std::string lowest = "-9223372036854775808";
const std::string highest = "9223372036854775807";

TEST(Op, EveryRowIsAtItsPosition) {
    for (int position = 0; position < op_count; position++) {
        const auto op = static_cast<Op>(position);
        EXPECT_EQ(info(op).op, op);
        EXPECT_EQ(parse_op(info(op).name), op);
        EXPECT_EQ(info(op).evaluate == nullptr, op >= Op::Broadcast);
    }
}

TEST(Op, IntegersWrapAndNeverTrap) {
    expect_values({
        {highest + " + 1", lowest},
        {"-(" + lowest + ")", lowest},
        {"abs(i8(-128))", "i8(-128)"},
        {"u8(3) - 4", "u8(255)"},
        {"u16(65535) * 65535", "u16(1)"},
        {lowest + " // -1", lowest},
        {lowest + " % -1", "0"},
        {"quot(" + lowest + ", -1)", lowest},
        {"7 // 0 + 7 % 0 + quot(7, 0) + rem(7, 0)", "0"},
        {"u64(-1) // 2", "u64(9223372036854775807)"},
        {"u64(1) < u64(-1)", "true"},
        {"pow(3, 41)", "-420491770248316829"},
        {"pow(0, 0)", "1"},
        {"pow(2, -1)", "0"},
        {"1 << 63", lowest},
        {"i32(1) << 32", "i32(0)"},
        {"1 << -1", "0"},
        {"-8 >> 64", "-1"},
        {"-8 >> -1", "-1"},
        {"u64(-1) >> 63", "u64(1)"},
        {"~u8(1)", "u8(254)"},
        {"add_overflows(" + highest + ", 1)", "true"},
        {"sub_overflows(-1, " + lowest + ")", "false"},
        {"sub_overflows(0, " + lowest + ")", "true"},
        {"mul_overflows(3037000499, 3037000499)", "false"},
        {"mul_overflows(-1, " + lowest + ")", "true"},
    });
}

TEST(Op, DivisionsKeepTheirLawsOnEveryByte) {
    for (int a = -128; a < 128; a++) {
        for (int b = -128; b < 128; b++) {
            if (b == 0) continue;
            const std::array<Constant, 2> operands{Constant{Scalar::I8, a}, Constant{Scalar::I8, b}};
            const auto value = [&](Op op) { return info(op).evaluate(operands.data(), Scalar::I8).integer; };
            const auto floor = static_cast<int>(std::floor(static_cast<double>(a) / b));
            ASSERT_EQ(value(Op::FloorDiv), static_cast<int8_t>(floor));
            ASSERT_EQ(value(Op::Mod), a - (floor * b));
            ASSERT_EQ(value(Op::Quot), static_cast<int8_t>(a / b));
            ASSERT_EQ(value(Op::Rem), a % b);
        }
    }
}

TEST(Op, FloatsRoundOnceAndKeepSpecialValues) {
    expect_values({
        {"0.1 + 0.2", "0.30000000000000004"},
        {"f32(16777216) + 1", "f32(16777216.0)"},
        {"-0.0 + -0.0", "-0.0"},
        {"1.0 / -0.0", "-inf"},
        {"fma(0.1, 10.0, -1.0)", "5.551115123125783e-17"},
        {"fma(f32(0.1), 10, -1)", "f32(1.4901161e-08)"},
        {"min(nan, 1.0)", "nan"},
        {"max(1.0, nan)", "nan"},
        {"min(0.0, -0.0)", "-0.0"},
        {"max(0.0, -0.0)", "-0.0"},
        {"nan == nan | nan <= 1.0", "false"},
        {"nan != nan", "true"},
        {"rem(-5.5, 2.0)", "-1.5"},
        {"rint(2.5) + rint(3.5)", "6.0"},
        {"ceil(-0.5)", "-0.0"},
        {"floor(-0.5) + trunc(-1.5)", "-2.0"},
        {"copysign(2.0, -0.0)", "-2.0"},
        {"nextafter(f32(1), 2)", "f32(1.0000001)"},
        {"sqrt(-0.0)", "-0.0"},
        {"sqrt(complex(-4.0, -0.0))", "complex(0.0, -2.0)"},
        {"ratio(9007199254740993, 3)", "3002399751580331.0"},
        {"ratio(" + lowest + ", -1)", "9223372036854775808.0"},
        {"ratio(0, -5)", "-0.0"},
    });
}

TEST(Op, CastsFollowTheirRules) {
    expect_values({
        {"bool(nan) & bool(complex(0.0, 1.0)) & ~bool(-0.0)", "true"},
        {"i8(-1.9)", "i8(-1)"},
        {"u8(300.5)", "u8(44)"},
        {"u64(1e19)", "u64(10000000000000000000)"},
        {"i64(u32(-1))", "4294967295"},
        {"f64(u64(-1))", "18446744073709551616.0"},
        {"i64(f32(9007199791611905))", "9007200328482816"},
        {"f64(complex(1.5, 2.0))", "1.5"},
        {"imag(c64(complex(1.0, 0.1)))", "f32(0.1)"},
        {"bitcast(f32(-2), u32)", "u32(3221225472)"},
        {"bitcast(u16(15360), f16)", "f16(1.0)"},
    });
}

TEST(Op, EachElementaryRowCallsItsOwnFunction) {
    const std::vector<std::pair<const char*, double>> cases{
        {"exp(0.5)", 1.6487213},
        {"exp2(0.5)", 1.4142136},
        {"expm1(0.5)", 0.6487213},
        {"log(0.5)", -0.6931472},
        {"log2(0.5)", -1},
        {"log10(0.5)", -0.30103},
        {"log1p(0.5)", 0.4054651},
        {"cbrt(0.5)", 0.7937005},
        {"hypot(3.0, 4.0)", 5},
        {"sin(0.5)", 0.4794255},
        {"cos(0.5)", 0.8775826},
        {"tan(0.5)", 0.5463025},
        {"asin(0.5)", 0.5235988},
        {"acos(0.5)", 1.0471976},
        {"atan(0.5)", 0.4636476},
        {"sinh(0.5)", 0.5210953},
        {"cosh(0.5)", 1.127626},
        {"tanh(0.5)", 0.4621172},
        {"asinh(0.5)", 0.4812118},
        {"acosh(1.5)", 0.9624237},
        {"atanh(0.5)", 0.5493061},
        {"erf(0.5)", 0.5204999},
        {"erfc(0.5)", 0.4795001},
        {"pow(2.0, 1.5)", 2.8284271},
        {"atan2(1.0, -2.0)", 2.677945},
        {"imag(exp(complex(0.0, 0.5)))", 0.4794255},
    };
    for (const auto& [text, value] : cases) EXPECT_NEAR(folded(text)->constant.real, value, 1e-7) << text;
}

TEST(Op, FoldingNeverChangesAValue) {
    harness::Dice dice(1);
    const auto draw = [&](Scalar type) {
        return is_float(type) ? number(type, dice.pick({0.0, -0.0, 1.0, -1.0, std::nan(""), HUGE_VAL}))
                              : integer(type, dice.pick({0, 1, -1, 2, 64}));
    };
    for (int position = 0; position < op_count; position++) {
        const auto op = static_cast<Op>(position);
        for (int trial = 0; trial < 300 && info(op).yields != Yields::Given; trial++) {
            const Scalar type = dice.pick({Scalar::Bool, Scalar::I8, Scalar::I64, Scalar::U64, Scalar::F64});
            const Expr x = variable(Name("x"), type);
            Exprs operands;
            for (int i = 0; i < info(op).arity; i++) operands.push_back(dice.percent(50) ? x : draw(type));
            if (!result_type(op, std::vector<Type>(operands.size(), type))) continue;
            const ExprMap values{{x, draw(type)}};
            const Expr symbolic = apply(op, operands);
            for (Expr& operand : operands) operand = substitute(operand, values);
            const Expr direct = apply(op, operands);
            ASSERT_EQ(substitute(symbolic, values), direct) << info(op).name << " as " << to_text(symbolic);
            if (direct.scalar() == Scalar::Bool) {
                ASSERT_EQ(substitute(~symbolic, values), ~direct);
            }
        }
    }
}

TEST(Op, RefusesOperandsThatDoNotSuit) {
    const auto half = number(Scalar::F16, 1);
    const auto z = number(Scalar::C64, 1);
    EXPECT_THROW(half + half, InternalError);
    EXPECT_THROW(z * z, InternalError);
    EXPECT_THROW(broadcast(1, 4) + 1, InternalError);
    EXPECT_THROW(apply(Op::Bitcast, {half}, Scalar::I32), InternalError);
    EXPECT_THROW(select(boolean(true), broadcast(1, 4), broadcast(2, 4)), InternalError);
}

class HalfFloat : public testing::TestWithParam<Scalar> {
protected:
    static double decode(int bits) {
        const auto stored = static_cast<uint16_t>(bits);
        return Constant::read(GetParam(), &stored).real;
    }
    static int encode(double value) {
        uint16_t stored = 0;
        Constant::of_real(GetParam(), value).write(&stored);
        return stored;
    }
};

TEST_P(HalfFloat, EveryPatternDecodesAndEveryMidpointRoundsToEven) {
    const int fraction = GetParam() == Scalar::F16 ? 10 : 7;
    const int infinity = 0x7fff >> fraction << fraction;
    // Counts up through the values, whose spacing doubles with each exponent after the first two.
    double value = 0;
    double spacing = GetParam() == Scalar::F16 ? 0x1p-24 : 0x1p-133;
    for (int bits = 0; bits < infinity; bits++, value += spacing) {
        if (bits >> fraction >= 2 && bits % (1 << fraction) == 0) spacing *= 2;
        const double middle = value + (spacing / 2);
        ASSERT_EQ(decode(bits), value);
        ASSERT_EQ(decode(bits | 0x8000), -value);
        ASSERT_EQ(encode(-value), bits | 0x8000);
        ASSERT_EQ(encode(std::nextafter(middle, 0)), bits);
        ASSERT_EQ(encode(middle), bits + (bits & 1));
        ASSERT_EQ(encode(std::nextafter(middle, HUGE_VAL)), bits + 1);
    }
    EXPECT_EQ(decode(infinity), HUGE_VAL);
    EXPECT_EQ(encode(1e300), infinity);
    EXPECT_EQ(encode(1e-300), 0);
    for (int bits = infinity + 1; bits < 0x8000; bits++)
        ASSERT_TRUE(std::isnan(decode(encode(decode(bits)))));
}

INSTANTIATE_TEST_SUITE_P(Both, HalfFloat, testing::Values(Scalar::F16, Scalar::BF16));

}  // namespace
}  // namespace thalweg
