// Arguments for a program's entry function, drawn from a seed or given by the test.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "ir/program.h"

namespace thalweg::harness {

// Where an array argument lies in its buffer.
struct ArrayLayout {
    Name name;
    Scalar type = Scalar::F64;
    std::vector<int64_t> shape;
    std::vector<int64_t> strides;
    size_t buffer = 0;
    int64_t start = 0;  // the byte of the first element

    // The byte at which each element begins, in row-major order.
    std::vector<size_t> positions() const;
};

// A value: copies do not share memory. Every buffer has a margin that shows stray writes.
struct Inputs {
    std::vector<Constant> scalars;
    std::vector<ArrayLayout> arrays;
    std::vector<std::vector<unsigned char>> buffers;

    const ArrayLayout& layout(std::string_view name) const;
    // The elements of an array in row-major order, converted from or to its type.
    std::vector<double> array(std::string_view name) const;
    void set_array(std::string_view name, const std::vector<double>& values);
};

enum class Values : uint8_t {
    Exact,  // small integers, and floats in eighths, so that sums are exact in any order
    Rough,  // also whole significands, NaN, infinities, -0.0 and the ends of integer ranges
};

using Scalars = std::map<std::string, double>;

// Scalars that are not `given` are drawn until the guards hold, if they can: i64 ones as small
// sizes, or as strides where they are nothing else. Arrays of one type in one alias group overlap
// for most seeds.
Inputs seeded_inputs(const Program& program, uint64_t seed, const Scalars& given = {},
                     Values values = Values::Exact);

// The scalars and layouts, for a failure message.
std::string describe(const Program& program, const Inputs& inputs);

}  // namespace thalweg::harness
