// cuBLAS's products, with its checks on their arguments.
#include <algorithm>
#include <complex>

#include "tests/simulator/machine.h"

namespace simulator {
namespace {

using thalweg::device::cuda::BatchedGemm;
using thalweg::device::cuda::Gemm;

struct Blas {
    Handle stream = nullptr;
};

template <class T>
struct Operand {
    Handle data;
    int operation;  // 0 and 1 in cuBLAS; 111 and 112 in rocBLAS
    int rows;
    int columns;
    int leading;
    long long batch_stride;

    bool is_transposed() const { return operation == 1 || operation == 112; }

    T& at(int batch, long long row, long long column) const {
        if (is_transposed()) std::swap(row, column);
        return static_cast<T*>(data)[(batch * batch_stride) + row + (column * leading)];
    }

    bool is_valid(int batches) const {
        const size_t count = &at(batches - 1, rows - 1, columns - 1) + 1 - static_cast<T*>(data);
        return (is_transposed() || operation == 0 || operation == 111) && rows > 0 && columns > 0 &&
               leading >= (is_transposed() ? columns : rows) &&
               reinterpret_cast<size_t>(data) % sizeof(T) == 0 &&
               machine().memory.hold(data, count * sizeof(T));
    }
};

template <class T>
void multiply(const Operand<T>& c, const Operand<T>& a, const Operand<T>& b, int batch, T alpha, T beta) {
    for (int j = 0; j < c.columns; j++) {
        for (int i = 0; i < c.rows; i++) {
            T sum = 0;
            for (int k = 0; k < a.columns; k++) sum += a.at(batch, i, k) * b.at(batch, k, j);
            c.at(batch, i, j) = beta == T(0) ? alpha * sum : (alpha * sum) + (beta * c.at(batch, i, j));
        }
    }
}

template <class T>
int gemm(Handle blas, int a_operation, int b_operation, int m, int n, int k, const void* alpha, Handle a_data,
         int lda, long long a_stride, Handle b_data, int ldb, long long b_stride, const void* beta,
         Handle c_data, int ldc, long long c_stride, int batches) {
    const Operand<T> a{a_data, a_operation, m, k, lda, a_stride};
    const Operand<T> b{b_data, b_operation, k, n, ldb, b_stride};
    const Operand<T> c{c_data, 0, m, n, ldc, c_stride};
    return on_stream(static_cast<Blas*>(blas)->stream, [&](Stream& stream) {
        if (!a.is_valid(batches) || !b.is_valid(batches) || !c.is_valid(batches))
            return misuse(invalid_value, "an operand of a product is not valid");
        machine().queue(stream,
                        [=, scale = *static_cast<const T*>(alpha), kept = *static_cast<const T*>(beta)] {
                            for (int batch = 0; batch < batches; batch++)
                                multiply(c, a, b, batch, scale, kept);
                        });
        return success;
    });
}

}  // namespace

extern "C" {

int cublasCreate_v2(Handle* blas) {
    static auto* const all = new std::list<Blas>;
    return in_context([&] {
        *blas = &all->emplace_back();
        return success;
    });
}

int cublasSetStream_v2(Handle blas, Handle stream) {
    static_cast<Blas*>(blas)->stream = stream;
    return success;
}

#define DEFINE_PRODUCTS(letter, T)                                                                           \
    int cublas##letter##gemm_v2(Handle blas, int ta, int tb, int m, int n, int k, const void* alpha,         \
                                Handle a, int lda, Handle b, int ldb, const void* beta, Handle c, int ldc) { \
        return gemm<T>(blas, ta, tb, m, n, k, alpha, a, lda, 0, b, ldb, 0, beta, c, ldc, 0, 1);              \
    }                                                                                                        \
    int cublas##letter##gemmStridedBatched(Handle blas, int ta, int tb, int m, int n, int k,                 \
                                           const void* alpha, Handle a, int lda, long long sa, Handle b,     \
                                           int ldb, long long sb, const void* beta, Handle c, int ldc,       \
                                           long long sc, int batches) {                                      \
        return gemm<T>(blas, ta, tb, m, n, k, alpha, a, lda, sa, b, ldb, sb, beta, c, ldc, sc, batches);     \
    }
DEFINE_PRODUCTS(S, float)
DEFINE_PRODUCTS(D, double)
DEFINE_PRODUCTS(C, std::complex<float>)
DEFINE_PRODUCTS(Z, std::complex<double>)

}  // extern "C"

THALWEG_BLAS_FUNCTIONS(SIMULATOR_EXPORT)

}  // namespace simulator
