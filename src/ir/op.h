// The operations of the expression language. Every one is total: none traps, so any of them may
// be evaluated early or in a lane that is switched off.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "ir/type.h"

namespace thalweg {

enum class Op : uint8_t {
    // Integers wrap. Floats round once per operation, as IEEE 754 says.
    Add,
    Sub,
    Mul,
    Neg,
    Abs,
    Div,       // floats
    FloorDiv,  // integers, toward minus infinity; by zero gives 0
    Mod,       // integers, with the divisor's sign; by zero gives 0
    Quot,      // integers, toward zero; by zero gives 0
    Rem,       // with the dividend's sign: C's % (by zero gives 0) and fmod
    Ratio,     // the exact quotient of two i64, rounded once to f64
    Min,       // a < b || a != a ? a : b, so a NaN wins
    Max,       // a > b || a != a ? a : b
    Fma,
    And,
    Or,
    Xor,
    Not,  // bools and integers
    Shl,
    Shr,  // a count outside [0, bits) shifts everything out; Shr keeps the sign
    Eq,
    Ne,
    Lt,
    Le,
    AddOverflows,
    SubOverflows,
    MulOverflows,  // whether the i64 operation wraps
    Select,        // evaluates both sides; the condition has their lanes
    // To bool: whether nonzero. Float to integer: truncates to 64 bits, then wraps; the value is
    // unspecified when that does not fit. Complex to real: drops the imaginary part.
    Cast,
    ToI32,    // a float, truncated; the least i32 if that does not fit
    Bitcast,  // between integers and floats of one size
    Complex,
    Real,
    Imag,
    Sqrt,
    Floor,
    Ceil,
    Trunc,
    Rint,
    CopySign,
    NextAfter,
    Pow,  // on integers it wraps, and a negative exponent gives 0
    Exp,
    Exp2,
    Expm1,
    Log,
    Log2,
    Log10,
    Log1p,
    Cbrt,
    Hypot,
    Sin,
    Cos,
    Tan,
    Asin,
    Acos,
    Atan,
    Atan2,
    Sinh,
    Cosh,
    Tanh,
    Asinh,
    Acosh,
    Atanh,
    Erf,
    Erfc,
    Broadcast,  // (scalar) in every lane
    Ramp,       // (base, step): base + step * lane, on i64
    Extract,    // (vector, constant i64): that lane
    Slice,      // (vector, constant i64): as many lanes as the result has, from that one on
    Splice,     // (a, b, constant i64): the lanes of a from that one on, and then the first of b
    // (a, b, constant i64 k): groups of |k| lanes from a and b in turn; their even groups if k > 0, and
    // else their odd ones. It is one stage of a transposition.
    Zip,
};

constexpr int op_count = static_cast<int>(Op::Zip) + 1;

// The element types that an operation takes, as a bit set.
struct Domain {
    static constexpr unsigned bools = 1;
    static constexpr unsigned integers = 2;
    static constexpr unsigned halves = 4;
    static constexpr unsigned floats = 8;
    static constexpr unsigned complexes = 16;

    static unsigned of(Scalar type);
};

// How the result's type follows from the operands'.
enum class Yields : uint8_t { Same, Bool, I32, F64, Complex, Part, Selected, Lane, Given };

struct OpInfo {
    Op op;
    std::string_view name;  // in the text form, and in libm when `elementary`
    int arity;
    unsigned domain;
    Yields yields;
    int cost;         // rough cycles for one scalar or one vector
    bool elementary;  // a libm function, whose last bits may differ between implementations
    Constant (*evaluate)(const Constant* operands, Scalar result);  // one lane; null if it moves lanes
};

const OpInfo& info(Op op);
std::optional<Op> parse_op(std::string_view name);
// For a lane of a Splice or Zip with this constant, its position among the lanes of a followed by b's.
int64_t source_lane(Op op, int lanes, int64_t constant, int lane);

// The type of the result, or nothing if the operands do not suit. `given` is the requested type of
// an operation that yields Given.
std::optional<Type> result_type(Op op, std::span<const Type> operands, Type given = {});

}  // namespace thalweg
