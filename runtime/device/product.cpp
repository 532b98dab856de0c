#include "runtime/device/product.h"

#include "runtime/matrix.h"

namespace thalweg::device {
namespace {

using Matrix = runtime::Matrix<char>;

// 0 for a letter that BLAS does not have.
size_t element_size(char kind) {
    return kind == 's' ? 4 : kind == 'd' || kind == 'c' ? 8 : kind == 'z' ? 16 : 0;
}

}  // namespace

std::optional<Product> product_of(char kind, const thalweg_array* operands,
                                  const std::array<Address, 3>& places) {
    const long long batch_axes = operands[0].rank - 2;
    const long long batches = batch_axes > 0 ? operands[0].shape[0] : 1;
    const size_t size = element_size(kind);
    if (size == 0 || batches > runtime::largest_int) return std::nullopt;

    std::array<Matrix, 3> matrices{};
    std::array<Product::Operand, 3> parts;
    bool by_rows = false;
    for (size_t i = 0; i < parts.size(); i++) {
        const thalweg_array& array = operands[i];
        const Matrix matrix = Matrix::of({nullptr, 2, array.shape + batch_axes, array.strides + batch_axes});
        const long long batch_stride = batches > 1 ? array.strides[0] : 0;
        const uintptr_t address = reinterpret_cast<uintptr_t>(places[i].handle) + places[i].offset;
        // Not every BLAS clears the result of a sum of no terms.
        if (matrix.rows == 0 || matrix.columns == 0) return std::nullopt;
        if (matrix.rows > runtime::largest_int || matrix.columns > runtime::largest_int) return std::nullopt;
        if (!matrix.suits_blas() || batch_stride < 0 || address % size != 0) return std::nullopt;
        // BLAS sees a matrix that is stored by rows as its transpose. Then it is asked for c.T = b.T @ a.T.
        if (i == 0) by_rows = matrix.by_rows();
        matrices[i] = by_rows ? matrix : matrix.transpose();
        parts[i] = {places[i], !matrices[i].by_rows(), matrices[i].leading(), batch_stride};
    }
    return Product{.kind = kind,
                   .rows = static_cast<int>(matrices[0].columns),
                   .columns = static_cast<int>(matrices[0].rows),
                   .depth = static_cast<int>(operands[1].shape[batch_axes + 1]),
                   .batches = static_cast<int>(batches),
                   .c = parts[0],
                   .a = parts[by_rows ? 2 : 1],
                   .b = parts[by_rows ? 1 : 2]};
}

}  // namespace thalweg::device
