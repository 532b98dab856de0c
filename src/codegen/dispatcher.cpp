#include "codegen/dispatcher.h"

#include <fmt/format.h>

namespace thalweg::codegen {

std::string spell_arrays(const Site& site, size_t first) {
    std::vector<std::string> items;
    for (size_t i = first; i < site.operands.size(); i++) {
        const Operand& operand = site.operands[i];
        items.push_back(operand.shape.empty()
                            ? fmt::format("{{{}}}", operand.data.text)
                            : fmt::format("{{{}, {}, (const long long[]){{{}}}, (const long long[]){{{}}}}}",
                                          operand.data.text, operand.shape.size(),
                                          fmt::join(operand.shape, ", "), fmt::join(operand.strides, ", ")));
    }
    return fmt::format("(const thalweg_array[]){{{}}}", fmt::join(items, ", "));
}

char blas_letter(Scalar type) {
    switch (type) {
        case Scalar::F32: return 's';
        case Scalar::F64: return 'd';
        case Scalar::C64: return 'c';
        case Scalar::C128: return 'z';
        default: return 0;
    }
}

}  // namespace thalweg::codegen
