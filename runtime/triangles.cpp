#include "runtime/triangles.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <complex>
#include <cstring>
#include <memory>

#include "runtime/blas.h"
#include "runtime/long_products.h"
#include "runtime/memory.h"

namespace thalweg::runtime {
namespace {

using Complex = std::complex<double>;

// Below this many multiplications, calling BLAS takes longer than the loops.
constexpr long long least_blas_work = 256;
// Triangles up to this size are solved by substitution alone.
constexpr long long small_triangle = 64;

constexpr int conjugate_transposed = 113;
constexpr int conjugate_as_stored = 114;
constexpr int upper_half = 121;

struct Routines {
    void* library = nullptr;
    void* gemm = nullptr;
    void* herk = nullptr;
    void* getrf = nullptr;
};

template <class T>
const Routines& routines() {
    constexpr bool is_real = std::is_floating_point_v<T>;
    static thread_local Routines known;
    if (void* library = blas_library(); library != known.library) {
        known = {library, blas_symbol(library, is_real ? "cblas_dgemm" : "cblas_zgemm"),
                 blas_symbol(library, is_real ? "cblas_dsyrk" : "cblas_zherk"),
                 blas_symbol(library, is_real ? "dgetrf_" : "zgetrf_")};
    }
    return known;
}

template <class T>
int order_of(const Matrix<T>& matrix, bool conjugate) {
    if (!conjugate || std::is_floating_point_v<T>) return matrix.order();
    return matrix.by_rows() ? conjugate_as_stored : conjugate_transposed;
}

// Without the care for infinities that std::complex takes, and BLAS does not.
double times(double a, double b) {
    return a * b;
}
Complex times(Complex a, Complex b) {
    return {(a.real() * b.real()) - (a.imag() * b.imag()), (a.real() * b.imag()) + (a.imag() * b.real())};
}

template <class T>
double magnitude(T value) {
    return std::abs(std::real(value)) + std::abs(std::imag(value));
}

// A lower triangle with reciprocals on its diagonal, and a strip of right-hand sides, both dense.
template <class T>
struct Strip {
    static constexpr long long doubles = 32;
    static constexpr long long width = doubles * sizeof(double) / sizeof(T);
    static constexpr long long parts = doubles / width;

    alignas(64) std::array<std::array<double, doubles>, small_triangle> rows;
    std::array<std::array<double, small_triangle * parts>, small_triangle> triangle;
    long long size;
};

using Two = double __attribute__((vector_size(16)));
using Four = double __attribute__((vector_size(32)));
using Eight = double __attribute__((vector_size(64)));

// Multiplies the complex numbers in a vector by i.
template <class Vector>
[[gnu::always_inline]] inline void turn(Vector& v) {
    if constexpr (sizeof v == sizeof(Eight)) {
        v = __builtin_shufflevector(-v, v, 1, 8, 3, 10, 5, 12, 7, 14);
    } else if constexpr (sizeof v == sizeof(Four)) {
        v = __builtin_shufflevector(-v, v, 1, 4, 3, 6);
    } else {
        v = __builtin_shufflevector(-v, v, 1, 2);
    }
}

// OpenBLAS substitutes in scalar code, which takes longer than all the products around it.
template <class Vector, class T>
[[gnu::always_inline]] inline void solve_strip(Strip<T>& strip) {
    constexpr int held = 4;
    constexpr long long parts = Strip<T>::parts;
    for (long long first = 0; first < Strip<T>::doubles; first += held * sizeof(Vector) / sizeof(double)) {
        const auto row = [&](long long i) { return reinterpret_cast<Vector*>(&strip.rows[i][first]); };
        for (long long i = 0; i < strip.size; i++) {
            const double* factors = strip.triangle[i].data();
            std::array<Vector, held> by_real{};
            std::array<Vector, held> by_imaginary{};
            for (long long k = 0; k < i; k++) {
#pragma GCC unroll 4
                for (int v = 0; v < held; v++) {
                    by_real[v] += row(k)[v] * factors[k * parts];
                    if constexpr (parts == 2) by_imaginary[v] += row(k)[v] * factors[(k * parts) + 1];
                }
            }
#pragma GCC unroll 4
            for (int v = 0; v < held; v++) {
                Vector rest = row(i)[v] - by_real[v];
                if constexpr (parts == 2) {
                    turn(by_imaginary[v]);
                    rest -= by_imaginary[v];
                }
                row(i)[v] = rest * factors[i * parts];
                if constexpr (parts == 2) {
                    turn(rest);
                    row(i)[v] += rest * factors[(i * parts) + 1];
                }
            }
        }
    }
}

#ifdef __x86_64__
template <class T>
[[gnu::target("avx512f")]] void solve_strip_avx512(Strip<T>& strip) {
    solve_strip<Eight>(strip);
}

template <class T>
[[gnu::target("avx,fma")]] void solve_strip_avx(Strip<T>& strip) {
    solve_strip<Four>(strip);
}
#endif

template <class T>
void solve_with_widest_vectors(Strip<T>& strip) {
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx512f")) return solve_strip_avx512(strip);
    if (__builtin_cpu_supports("fma")) return solve_strip_avx(strip);
#endif
    solve_strip<Two>(strip);
}

template <class T>
void copy_rows(const Matrix<T> to, const Matrix<T> from) {
    for (long long i = 0; i < to.rows; i++) {
        if (to.column_stride == 1 && from.column_stride == 1) {
            std::copy_n(&from.at(i, 0), to.columns, &to.at(i, 0));
            continue;
        }
        for (long long j = 0; j < to.columns; j++) to.at(i, j) = from.at(i, j);
    }
}

template <class T>
void substitute_in_strips(const Matrix<T> lower, Triangle triangle, const Matrix<T> x) {
    Strip<T> strip;  // only what is used is filled
    strip.size = x.rows;
    for (long long i = 0; i < x.rows; i++) {
        T* factors = reinterpret_cast<T*>(strip.triangle[i].data());
        for (long long k = 0; k <= i; k++) factors[k] = conjugate_if(triangle.conjugate, lower.at(i, k));
        factors[i] = triangle.unit ? T(1) : T(1) / factors[i];
    }
    for (long long left = 0; left < x.columns; left += Strip<T>::width) {
        const Matrix<T> part = x.some_columns(left, std::min(left + Strip<T>::width, x.columns));
        const Matrix<T> held{reinterpret_cast<T*>(strip.rows.data()), x.rows, part.columns, Strip<T>::width,
                             1};
        if (part.columns < Strip<T>::width) std::memset(strip.rows.data(), 0, x.rows * sizeof strip.rows[0]);
        copy_rows(held, part);
        solve_with_widest_vectors(strip);
        copy_rows(part, held);
    }
}

template <class T>
void substitute_plainly(const Matrix<T> lower, Triangle triangle, const Matrix<T> x) {
    for (long long i = 0; i < x.rows; i++) {
        for (long long j = 0; j < x.columns; j++) {
            T rest = x.at(i, j);
            for (long long k = 0; k < i; k++)
                rest -= times(conjugate_if(triangle.conjugate, lower.at(i, k)), x.at(k, j));
            x.at(i, j) = triangle.unit ? rest : rest / conjugate_if(triangle.conjugate, lower.at(i, i));
        }
    }
}

template <class T>
Matrix<T> upside_down(const Matrix<T>& matrix) {
    return {&matrix.at(matrix.rows - 1, 0), matrix.rows, matrix.columns, -matrix.row_stride,
            matrix.column_stride};
}

// Returns the smallest pivot's magnitude.
template <class T>
double eliminate_plainly(const Matrix<T> a, int* swaps) {
    double smallest = HUGE_VAL;
    for (long long k = 0; k < a.columns; k++) {
        long long best = k;
        for (long long i = k + 1; i < a.rows; i++) {
            if (magnitude(a.at(best, k)) < magnitude(a.at(i, k))) best = i;
        }
        swaps[k] = static_cast<int>(best);
        for (long long j = 0; j < a.columns; j++) std::swap(a.at(k, j), a.at(best, j));
        const T pivot = a.at(k, k);
        smallest = std::min(smallest, magnitude(pivot));
        if (pivot == T(0)) continue;
        for (long long i = k + 1; i < a.rows; i++) {
            const T factor = a.at(i, k) /= pivot;
            for (long long j = k + 1; j < a.columns; j++) a.at(i, j) -= times(factor, a.at(k, j));
        }
    }
    return smallest;
}

// Whether a matrix counts as singular hangs on rounding, so one that is near that is left as it was, for
// the routine that NumPy calls.
template <class T>
bool eliminate_tiny(const Matrix<T>& a, int* swaps) {
    constexpr long long tiny = 8;
    constexpr double doubtful = 1e-10;
    if (a.rows > tiny) return false;
    std::array<double, tiny * tiny * Strip<T>::parts> memory;
    const Matrix<T> trial{reinterpret_cast<T*>(memory.data()), a.rows, a.columns, tiny, 1};
    double total = 0;
    for (long long j = 0; j < a.columns; j++) {
        for (long long i = 0; i < a.rows; i++) total += magnitude(trial.at(i, j) = a.at(i, j));
    }
    const bool is_clear = eliminate_plainly(trial, swaps) > total * doubtful;
    if (is_clear) copy_rows(a, trial);
    return is_clear;
}

}  // namespace

template <class T>
void Kernels<T>::subtract_product(const Block& c, const Block& a, const Block& b, bool conjugate_a,
                                  bool conjugate_b) {
    if (is_long_product<T>(c.rows, c.columns, a.columns)) {
        halve_product(c, a, b, [&](const Block& z, const Block& x, const Block& y, bool /*adds*/) {
            subtract_product(z, x, y, conjugate_a, conjugate_b);
        });
        return;
    }
    const bool pays = c.rows * c.columns * a.columns >= least_blas_work;
    void* gemm = pays && c.suits_blas() && a.suits_blas() && b.suits_blas() ? routines<T>().gemm : nullptr;
    if (gemm == nullptr) {
        for (long long i = 0; i < c.rows; i++) {
            for (long long k = 0; k < a.columns; k++) {
                const T left = conjugate_if(conjugate_a, a.at(i, k));
                for (long long j = 0; j < c.columns; j++)
                    c.at(i, j) -= times(left, conjugate_if(conjugate_b, b.at(k, j)));
            }
        }
    } else if (!c.by_rows()) {
        subtract_product(c.transpose(), b.transpose(), a.transpose(), conjugate_b, conjugate_a);
    } else {
        const auto call = [&]<class Factor>(Factor minus, Factor plus) {
            using Gemm = void(int, int, int, int, int, int, Factor, T*, int, T*, int, Factor, T*, int);
            reinterpret_cast<Gemm*>(gemm)(row_major, order_of(a, conjugate_a), order_of(b, conjugate_b),
                                          c.rows, c.columns, a.columns, minus, a.data, a.leading(), b.data,
                                          b.leading(), plus, c.data, c.leading());
        };
        static constexpr std::array<T, 2> signs{T(-1), T(1)};
        if constexpr (std::is_floating_point_v<T>) {
            call(signs[0], signs[1]);
        } else {
            call(&signs.front(), &signs.back());
        }
    }
}

template <class T>
void Kernels<T>::subtract_square(const Block& c, const Block& a) {
    const bool suits = c.suits_blas() && a.suits_blas() && c.by_rows() == a.by_rows();
    void* herk = suits && c.rows * c.rows * a.columns >= least_blas_work ? routines<T>().herk : nullptr;
    if (herk == nullptr) {
        for (long long i = 0; i < c.rows; i++) {
            subtract_product(c.some_rows(i, i + 1).some_columns(0, i + 1), a.some_rows(i, i + 1),
                             a.some_rows(0, i + 1).transpose(), false, true);
        }
        return;
    }
    using Herk = void(int, int, int, int, int, double, T*, int, double, T*, int);
    reinterpret_cast<Herk*>(herk)(row_major, c.by_rows() ? lower : upper_half, order_of(a, !a.by_rows()),
                                  c.rows, a.columns, -1, a.data, a.leading(), 1, c.data, c.leading());
}

template <class T>
void Kernels<T>::substitute(const Block& matrix, Triangle triangle, const Block& x) {
    const long long size = x.rows;
    if (size == 0 || x.columns == 0) return;
    if (size <= small_triangle) {
        // From its far corner, an upper triangle is a lower one.
        const Block half = triangle.upper ? upside_down(upside_down(matrix).transpose()).transpose() : matrix;
        const bool is_wide = x.columns > 2 && size * x.columns > Strip<T>::doubles;
        (is_wide ? substitute_in_strips<T> : substitute_plainly<T>)(half, triangle,
                                                                    triangle.upper ? upside_down(x) : x);
        return;
    }
    if (size > widest_panel && is_interrupted()) return;
    const long long middle = (size + 15) / 16 * 8;
    std::array<std::pair<long long, long long>, 2> halves{{{0, middle}, {middle, size}}};
    if (triangle.upper) std::swap(halves[0], halves[1]);
    const auto rows = [&](const Block& of, int half) {
        return of.some_rows(halves[half].first, halves[half].second);
    };
    const auto block = [&](int down, int across) {
        return rows(rows(matrix, down).transpose(), across).transpose();
    };
    substitute(block(0, 0), triangle, rows(x, 0));
    subtract_product(rows(x, 1), block(1, 0), rows(x, 0), triangle.conjugate);
    substitute(block(1, 1), triangle, rows(x, 1));
}

template <class T>
void Kernels<T>::eliminate(const Block& panel, int* swaps) {
    if (eliminate_tiny(panel, swaps)) return;
    void* getrf = panel.rows < largest_int / 2 ? routines<T>().getrf : nullptr;
    // LAPACK takes columns. An odd number of cache lines apart, they do not compete for the cache.
    const long long pitch = ((panel.rows + 7) / 8 | 1) * 8;
    const std::unique_ptr<void, decltype(&release)> memory(
        getrf != nullptr ? allocate(pitch * panel.columns * sizeof(T)) : nullptr, &release);
    if (!memory) {
        eliminate_plainly(panel, swaps);
        return;
    }
    const Block columns{static_cast<T*>(memory.get()), panel.rows, panel.columns, 1, pitch};
    copy_rows(columns, panel);
    const std::array<int, 3> sizes{static_cast<int>(panel.rows), static_cast<int>(panel.columns),
                                   static_cast<int>(pitch)};
    int status = 0;
    using Getrf = void(const int*, const int*, T*, const int*, int*, int*);
    reinterpret_cast<Getrf*>(getrf)(sizes.data(), &sizes[1], columns.data, &sizes[2], swaps, &status);
    copy_rows(panel, columns);
    for (long long k = 0; k < panel.columns; k++) swaps[k]--;
}

template struct Kernels<double>;
template struct Kernels<Complex>;

}  // namespace thalweg::runtime
