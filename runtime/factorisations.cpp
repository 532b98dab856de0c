// Both factorisations look one panel ahead: the first piece of each update goes on to factorise the
// next panel while the other threads finish, so that this serial work is hidden.
#include "runtime/factorisations.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <complex>
#include <cstring>

#include "runtime/interrupts.h"
#include "runtime/threads.h"
#include "runtime/triangles.h"

namespace thalweg::runtime {
namespace {

using Complex = std::complex<double>;

// Real multiplications that make a thread worth waking.
constexpr double work_per_thread = 1 << 17;
// Pieces start at a multiple of this, so that they share no cache line or vector.
constexpr long long grain = 16;

template <class T>
long long threads_for(bool threaded, long long rows, long long columns, long long depth) {
    const double work = static_cast<double>(rows * columns) * static_cast<double>(depth) *
                        (std::is_floating_point_v<T> ? 1 : 4);
    if (!threaded || work < 2 * work_per_thread) return 1;
    return std::llround(std::min(work / work_per_thread, static_cast<double>(thread_count())));
}

template <class Body>
void share(long long pieces, long long threads, const Body& body) {
    if (threads == 1) {
        for (long long piece = 0; piece < pieces; piece++) body(piece);
        return;
    }
    const thalweg_task task = [](const void* context, long long piece, thalweg_error* /*error*/) -> int {
        (*static_cast<const Body*>(context))(piece);
        return THALWEG_DONE;
    };
    parallel(task, &body, pieces, nullptr);
}

// The position that lies this fraction of the way from `begin` to `end`.
long long boundary(long long begin, long long end, double fraction) {
    const long long grains = std::llround(static_cast<double>(end - begin) * fraction / grain);
    return fraction >= 1 ? end : std::min(begin + (grains * grain), end);
}

double ratio(long long part, long long whole) {
    return static_cast<double>(part) / static_cast<double>(whole);
}

// Where the pieces of an update start. Each round of pieces takes half of what is left, and the last
// all of it, so that the threads end together although the look-ahead holds one up.
struct Tapering {
    long long threads;
    long long rounds = threads == 1 ? 1 : 3;

    long long pieces() const { return threads * rounds; }
    double start(long long piece) const {
        const long long round = std::min(piece / threads, rounds - 1);
        const double left = std::ldexp(1, -static_cast<int>(round));
        return 1 - left +
               (ratio(piece - (round * threads), threads) * (round == rounds - 1 ? left : left / 2));
    }
};

template <class T>
Matrix<T> block_of(const Matrix<T>& a, long long top, long long bottom, long long left, long long right) {
    return a.some_rows(top, bottom).some_columns(left, right);
}

// Wide panels make efficient products, and narrow ones leave more to share.
long long panel_width(long long size, long long widest) {
    return std::clamp(size / 8 / grain * grain, 2 * grain, widest);
}

template <class T>
void cholesky_plainly(const Matrix<T> a) {
    for (long long j = 0; j < a.rows; j++) {
        double root = 0;
        for (long long i = j; i < a.rows; i++) {
            T rest = a.at(i, j);
            for (long long k = 0; k < j; k++) rest -= a.at(i, k) * conjugate_if(true, a.at(j, k));
            if (i == j) root = std::real(rest) <= 0 ? 0 : std::sqrt(std::real(rest));
            a.at(i, j) = i == j ? T(root) : rest / root;
        }
    }
}

template <class T>
void cholesky_in_blocks(const Matrix<T>& a, bool threaded) {
    const long long size = a.rows;
    if (size <= 2 * grain) {
        cholesky_plainly(a);
        return;
    }
    const long long width = panel_width(size, Kernels<T>::widest_panel);
    cholesky_in_blocks(block_of(a, 0, width, 0, width), false);
    for (long long done = width; done < size; done += width) {
        if (size * size >= least_interruptible && is_interrupted()) return;
        const Matrix<T> panel = a.some_columns(done - width, done);
        const long long threads = threads_for<T>(threaded, size - done, (size - done) / 2, width);
        share(threads, threads, [&](long long piece) {
            const Matrix<T> band = panel.some_rows(boundary(done, size, ratio(piece, threads)),
                                                   boundary(done, size, ratio(piece + 1, threads)));
            Kernels<T>::substitute(panel.some_rows(done - width, done), {.conjugate = true},
                                   band.transpose());
        });
        const auto update = [&](long long top, long long bottom) {
            const Matrix<T> band = panel.some_rows(top, bottom);
            Kernels<T>::subtract_product(block_of(a, top, bottom, done, top), band,
                                         panel.some_rows(done, top).transpose(), false, true);
            Kernels<T>::subtract_square(block_of(a, top, bottom, top, bottom), band);
        };
        const long long next = std::min(done + width, size);
        const Tapering tapering{threads};
        // A triangle's area grows as the square of its side.
        const auto start = [&](long long piece) {
            return std::max(boundary(done, size, std::sqrt(tapering.start(piece))), next);
        };
        share(1 + tapering.pieces(), threads, [&](long long piece) {
            update(piece == 0 ? done : start(piece - 1), start(piece));
            if (piece == 0) cholesky_in_blocks(block_of(a, done, next, done, next), false);
        });
    }
}

template <class T>
void swap_rows(T* first, T* second, long long count) {
    constexpr long long line = 64 / sizeof(T);
    long long done = 0;
    for (std::array<T, line> saved; done + line <= count; done += line) {
        std::memcpy(saved.data(), first + done, sizeof saved);
        std::memcpy(first + done, second + done, sizeof saved);
        std::memcpy(second + done, saved.data(), sizeof saved);
    }
    std::swap_ranges(first + done, first + count, second + done);
}

struct Pivots {
    const thalweg_array& vector;

    long long& operator[](long long i) const {
        return static_cast<long long*>(vector.data)[i * vector.strides[0]];
    }

    // Makes the swaps of the rows from `begin` to `end`, in the order that suits the memory.
    template <class T>
    void apply(const Matrix<T> x, long long begin, long long end) const {
        if (x.column_stride == 1) {
            for (long long i = begin; i < end; i++) {
                if ((*this)[i] != i) swap_rows(&x.at(i, 0), &x.at((*this)[i], 0), x.columns);
            }
            return;
        }
        for (long long j = 0; j < x.columns; j++) {
            for (long long i = begin; i < end; i++) std::swap(x.at(i, j), x.at((*this)[i], j));
        }
    }
};

template <class T>
void lu_in_blocks(const Matrix<T>& a, Pivots pivots, bool threaded) {
    constexpr long long one_panel = 64;
    const long long size = a.rows;
    const long long width = size <= one_panel ? size : panel_width(size, Kernels<T>::widest_panel / 2);
    const auto eliminate = [&](long long begin, long long end) {
        std::array<int, Kernels<T>::widest_panel> swaps;
        Kernels<T>::eliminate(block_of(a, begin, size, begin, end), swaps.data());
        for (long long i = begin; i < end; i++) pivots[i] = begin + swaps[i - begin];
    };
    eliminate(0, width);
    if (width == size) return;
    for (long long done = width; done < size; done += width) {
        if (size * size >= least_interruptible && is_interrupted()) return;
        const Matrix<T> panel = a.some_columns(done - width, done);
        const long long next = std::min(done + width, size);
        const Tapering tapering{threads_for<T>(threaded, size - done, size - next, width)};
        const auto start = [&](long long piece) { return boundary(next, size, tapering.start(piece)); };
        share(1 + tapering.pieces(), tapering.threads, [&](long long piece) {
            const Matrix<T> columns = a.some_columns(piece == 0 ? done : start(piece - 1), start(piece));
            const Matrix<T> top = columns.some_rows(done - width, done);
            pivots.apply(columns, done - width, done);
            Kernels<T>::substitute(panel.some_rows(done - width, done), {.unit = true}, top);
            Kernels<T>::subtract_product(columns.some_rows(done, size), panel.some_rows(done, size), top);
            if (piece == 0) eliminate(done, next);
        });
    }
    share((size - 1) / width, threads_for<T>(threaded, size, size, grain), [&](long long piece) {
        pivots.apply(a.some_columns(piece * width, (piece + 1) * width), (piece + 1) * width, size);
    });
}

template <class T>
void solve_in_pieces(const thalweg_array* operands, bool threaded) {
    const auto x = Matrix<T>::of(operands[0]);
    const auto factors = Matrix<T>::of(operands[1]);
    const long long threads =
        std::min(threads_for<T>(threaded, x.rows, x.columns, x.rows), (x.columns + grain - 1) / grain);
    share(threads, threads, [&](long long piece) {
        const Matrix<T> part = threads == 1
                                   ? x
                                   : x.some_columns(boundary(0, x.columns, ratio(piece, threads)),
                                                    boundary(0, x.columns, ratio(piece + 1, threads)));
        Pivots{operands[2]}.apply(part, 0, x.rows);
        Kernels<T>::substitute(factors, {.unit = true}, part);
        Kernels<T>::substitute(factors, {.upper = true}, part);
    });
}

}  // namespace

void cholesky(int is_complex, const thalweg_array* operands, int threaded) noexcept {
    if (is_complex != 0) {
        cholesky_in_blocks(Matrix<Complex>::of(operands[0]), threaded != 0);
    } else {
        cholesky_in_blocks(Matrix<double>::of(operands[0]), threaded != 0);
    }
}

void lu(int is_complex, const thalweg_array* operands, int threaded) noexcept {
    if (operands[0].shape[0] == 0) return;
    if (is_complex != 0) {
        lu_in_blocks(Matrix<Complex>::of(operands[0]), {operands[1]}, threaded != 0);
    } else {
        lu_in_blocks(Matrix<double>::of(operands[0]), {operands[1]}, threaded != 0);
    }
}

void lu_solve(int is_complex, const thalweg_array* operands, int threaded) noexcept {
    if (operands[0].shape[0] == 0 || operands[0].shape[1] == 0) return;
    (is_complex != 0 ? solve_in_pieces<Complex> : solve_in_pieces<double>)(operands, threaded != 0);
}

}  // namespace thalweg::runtime
