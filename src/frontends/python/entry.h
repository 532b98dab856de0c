// The edge of a compiled call: how arguments become parameters, and results leave.
#pragma once

#include "frontends/python/translator.h"

namespace thalweg::python {

constexpr int max_rank = 16;

// What one version of a function fixes about an array argument. Its extents are free.
struct ArrayType {
    enum class Layout : uint8_t {
        Dense,       // no gaps, in `order`
        UnitStride,  // no gaps along the fastest axis
        Strided,
    };

    uint64_t order = 0;      // four bits for each axis, the slowest lowest
    uint16_t broadcast = 0;  // a bit for each axis of stride 0
    uint8_t rank = 0;
    Scalar type = Scalar::F64;
    Layout layout = Layout::Dense;
    Writability writability = Writability::Writable;

    int axis_at(int depth) const { return static_cast<int>(order >> (4 * depth)) & 15; }
    bool is_broadcast(int axis) const { return ((broadcast >> axis) & 1) != 0; }
    // Whether the caller passes this axis's stride, after all the extents.
    bool passes_stride(int axis) const {
        return layout != Layout::Dense && !is_broadcast(axis) &&
               (layout == Layout::Strided || axis != axis_at(rank - 1));
    }
    bool operator==(const ArrayType&) const = default;
};

Value number_parameter(Translator& translator, std::string_view hint, const Constant& example, bool weak);
// `example` gives the next extent or stride of the example call.
Value array_parameter(Translator& translator, std::string_view hint, const ArrayType& type,
                      const std::function<int64_t()>& example);

struct Entry {
    Function function;
    std::vector<Function> callees;  // those that recurse
    Output result;                  // its cells count from the function's first result
    std::vector<Output> raises;     // see Translator
    std::vector<bool> is_written;   // for each array parameter
};

// Throws Unsupported. The arrays are left in one alias group, for the caller to tell apart.
Entry translate_call(Translator& translator, const Value& function, const Arguments& arguments);

}  // namespace thalweg::python
