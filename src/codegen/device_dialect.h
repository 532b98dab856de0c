// How one vendor's language for kernels differs from the others', beyond what a Dialect says.
#pragma once

#include <array>
#include <functional>
#include <string>
#include <vector>

#include "ir/program.h"

namespace thalweg::codegen {

// An update that the device does atomically in one step. Its statement has the pointer p and the value a.
struct NativeAtomic {
    Op op;
    Scalar type;  // a signed integer borrows the unsigned one's, unless the operation is Min or Max
    std::string statement;
    std::string condition;  // on a, if it is not right for every value
};

// Expressions on a pointer p to a word.
struct WordAtomics {
    std::string load;
    std::string swap;  // stores `wanted` if it finds `seen`, and gives what it found
};

struct DeviceDialect {
    std::string vendor;  // its name in runtime/device
    // How many threads a block has if the statement is a kernel (see targets/gpu/kernel.h), and otherwise 0.
    std::function<int(const Stmt&)> threads_of;

    std::string preamble;
    std::string exact_preamble;                    // follows unless all is fastmath
    std::string (*kernel)(int threads) = nullptr;  // what precedes a kernel's name
    std::string block;                             // the number of this block in its launch
    std::string thread;                            // and of this thread in its block
    std::string barrier;                           // a statement, which also fences main and shared memory
    std::string before_barriers;                   // precedes `kernel` if it has_barrier()
    // If set, each Block loop of a kernel with barriers becomes a function, whose type this precedes.
    std::string step;

    // What precedes the type of a pointer into each memory, and of an array in shared memory.
    std::string main_pointer;
    std::string shared_pointer;
    std::string shared_array;
    // Whether an array arrives as a buffer and an offset in bytes.
    bool takes_offsets = false;
    int argument_bytes = 4096;  // the most that a kernel takes

    // The names of libm's function {} for f32 and for f64.
    std::array<std::string, 2> math;
    std::string math_linkage;  // what precedes their declarations, if they need any
    // Those that may be over 4 ulp off in f32, and so are computed in f64.
    std::vector<Op> widened;
    std::string high_product;  // the upper half of the product of the i64 a and b

    std::vector<NativeAtomic> atomics;
    std::array<WordAtomics, 2> words;  // of 32 and of 64 bits

    std::string qualifier(Space space) const {
        if (space == Space::Stack) return "";
        return space == Space::Shared ? shared_pointer : main_pointer;
    }
};

}  // namespace thalweg::codegen
