// How one member of the C family differs from the others. The printer has no other knowledge of
// a target.
#pragma once

#include <array>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "ir/op.h"

namespace thalweg::codegen {

class Prelude;
struct DeviceDialect;

// A vector operation for which an instruction set may have something better than portable C. Its
// operands are called a, b and c. A masked access has a pointer p, a mask m and the value a to store. A
// Permute gives the lanes that c names, of a and b laid end to end.
struct Intrinsic {
    enum class Kind : uint8_t { Apply, MaskedLoad, MaskedStore, Any, Permute };

    Kind kind;
    Op op;  // of an Apply
    Type result;
    Type operand;
};

struct Dialect {
    // What each real Scalar is in memory. Complex numbers are pairs of these.
    std::array<std::string, static_cast<size_t>(Scalar::F64) + 1> types{"unsigned char",
                                                                        "signed char",
                                                                        "short",
                                                                        "int",
                                                                        "long long",
                                                                        "unsigned char",
                                                                        "unsigned short",
                                                                        "unsigned",
                                                                        "unsigned long long",
                                                                        "unsigned short",
                                                                        "unsigned short",
                                                                        "float",
                                                                        "double"};
    std::string boolean = "_Bool";  // a value's type
    std::string inlined = "static inline __attribute__((always_inline))";
    std::string outlined = "static __attribute__((noinline))";
    std::string exported = "__attribute__((visibility(\"default\")))";
    std::string unaliased = "__restrict";
    // The line before a loop at Level::Vector, which lowering has left to the C compiler.
    std::string vector_pragma;
    std::string math_prefix = "__builtin_";
    // Elementary functions are plain calls of the C library, of which the compiler must know nothing. The
    // printer sets this for a program that has an exactmath function.
    bool calls_math = false;

    // Whether each line of a statement follows a #line that gives the statement's location.
    bool line_directives = false;

    // A vector of bools is a vector of integers, 0 or -1, that fills this many bytes where it can.
    int vector_bytes = 16;
    // Whether it is the bits of an integer instead, up to 64 lanes. Comparisons and selects are then
    // intrinsics.
    bool bit_masks = false;
    // Statements that do the operation and return, or "". The portable code follows them, so they
    // may stand inside an #if.
    std::function<std::string(Prelude&, const Intrinsic&)> intrinsic;

    // The printed code relies on wrapping integers, and on reading memory as more than one type. GCC 12
    // needs two more things. It may rewrite an address to have the base 0, take that for a null
    // dereference, and drop the calls of the function. And under -fno-trapping-math it would turn
    // (double)(long)-0.3 into -0.0.
    std::vector<std::string> compile_flags{"-fwrapv", "-fno-strict-aliasing", "-fno-math-errno",
                                           "-fno-delete-null-pointer-checks"};
    std::vector<std::string> exact_flags{"-ffp-contract=off"};
    std::vector<std::string> fastmath_flags{"-ffp-contract=fast"};
    std::vector<std::string> exactmath_flags{"-fno-builtin"};

    // Of a host that offloads: the dialect of its kernels, in which `device` is set.
    std::shared_ptr<const Dialect> kernels;
    std::shared_ptr<const DeviceDialect> device;
};

}  // namespace thalweg::codegen
