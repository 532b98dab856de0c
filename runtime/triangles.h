// What factorisations are made of. Each runs on the calling thread, for double or std::complex<double>
// of any strides, through OpenBLAS where that is loaded and pays.
#pragma once

#include <type_traits>

#include "runtime/matrix.h"

namespace thalweg::runtime {

// Which half of a square matrix is meant, and how it is read.
struct Triangle {
    bool upper = false;
    bool unit = false;  // ones stand in for the diagonal
    bool conjugate = false;
};

template <class T>
struct Kernels {
    using Block = Matrix<T>;

    // c -= a @ b, where either factor may be conjugated.
    static void subtract_product(const Block& c, const Block& a, const Block& b, bool conjugate_a = false,
                                 bool conjugate_b = false);
    // c -= a @ a.conj().T, in the lower half of c alone.
    static void subtract_square(const Block& c, const Block& a);
    // Replaces x by the solution of triangle @ solution = x.
    static void substitute(const Block& matrix, Triangle triangle, const Block& x);
    // The LU factorisation of a panel that is no wider than `widest_panel`, nor than it is tall. Row i
    // was swapped with row swaps[i].
    static void eliminate(const Block& panel, int* swaps);

    static constexpr long long widest_panel = 256;
};

template <class T>
T conjugate_if(bool wanted, T value) {
    if constexpr (!std::is_floating_point_v<T>) {
        if (wanted) value.imag(-value.imag());
    }
    return value;
}

}  // namespace thalweg::runtime
