#include "runtime/blas.h"

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>
#include <complex>
#include <deque>
#include <memory>
#include <mutex>
#include <string_view>

#include "runtime/forks.h"
#include "runtime/long_products.h"
#include "runtime/memory.h"
#include "runtime/threads.h"

namespace thalweg::runtime {
namespace {

constexpr std::string_view kinds = "sdcz";
// Multiplications that make a thread worth waking.
constexpr double work_per_thread = 1 << 17;

// One entry for each of `kinds`.
struct Routines {
    void* library = nullptr;
    std::array<void*, 4> gemm{};
    std::array<void*, 4> syrk{};
};

class Loader {
public:
    void set_path(std::string path) {
        const std::scoped_lock lock(mutex_);
        path_ = std::move(path);
        current_ = nullptr;
    }

    const Routines& routines() {
        if (const Routines* known = current_) return *known;
        const ForksDeferred deferred;
        const std::scoped_lock lock(mutex_);
        if (current_ == nullptr) current_ = &loaded_.emplace_back(load());
        return *current_;
    }

private:
    Routines load() const {
        void* library = path_.empty() ? nullptr : dlopen(path_.c_str(), RTLD_LAZY | RTLD_LOCAL);
        if (library == nullptr) return {};
        const auto find = [&](const std::string& name) { return blas_symbol(library, name); };
        // Two pools that both spin would fight over the cores, so OpenBLAS gets none.
        void* set_threads = find("openblas_set_num_threads");
        if (set_threads == nullptr) return {};
        reinterpret_cast<void (*)(int)>(set_threads)(1);
        if (void* stop_pool = find("blas_thread_shutdown_")) reinterpret_cast<int (*)()>(stop_pool)();
        Routines routines{library};
        for (size_t i = 0; i < kinds.size(); i++) {
            routines.gemm[i] = find(std::string("cblas_") + kinds[i] + "gemm");
            routines.syrk[i] = find(std::string("cblas_") + kinds[i] + "syrk");
        }
        return routines;
    }

    std::mutex mutex_;
    std::string path_;
    std::deque<Routines> loaded_;  // never dropped, since a product may be running
    std::atomic<const Routines*> current_ = nullptr;
};

Loader& loader() {
    static auto* const instance = new Loader;
    return *instance;
}

// In tiles, since either side may run across the other's rows.
template <class T>
void copy(const Matrix<T>& to, const Matrix<T>& from) {
    constexpr long long tile = 32;
    for (long long top = 0; top < to.rows; top += tile) {
        for (long long left = 0; left < to.columns; left += tile) {
            for (long long i = top; i < std::min(top + tile, to.rows); i++) {
                for (long long j = left; j < std::min(left + tile, to.columns); j++)
                    to.at(i, j) = from.at(i, j);
            }
        }
    }
}

// The matrix itself if BLAS can take it, or else dense memory of its shape, null without room.
template <class T>
struct Staged {
    Matrix<T> matrix;
    std::unique_ptr<void, decltype(&release)> memory{nullptr, &release};

    Staged(const Matrix<T>& original, bool read) : matrix(original) {
        if (original.suits_blas()) return;
        size_t bytes = 0;
        if (!__builtin_mul_overflow(original.rows * original.columns, sizeof(T), &bytes)) {
            memory.reset(allocate(bytes));
        }
        matrix = {static_cast<T*>(memory.get()), original.rows, original.columns, original.columns, 1};
        if (memory && read) copy(matrix, original);
    }
};

// c = a @ b in `pieces` parts, where c is stored by rows.
template <class T>
struct Product {
    Matrix<T> c;
    Matrix<T> a;
    Matrix<T> b;
    void* gemm;
    void* syrk;
    long long pieces = 1;

    // CBLAS takes real factors by value and complex ones by address.
    using Factor = std::conditional_t<std::is_floating_point_v<T>, T, const T*>;
    static Factor factor(bool one) {
        static constexpr std::array<T, 2> values{T(0), T(1)};
        if constexpr (std::is_floating_point_v<T>) {
            return values[one ? 1 : 0];
        } else {
            return &values[one ? 1 : 0];
        }
    }

    void general(const Matrix<T>& result, const Matrix<T>& left, const Matrix<T>& right,
                 bool adds = false) const {
        if (is_long_product<T>(result.rows, result.columns, left.columns)) {
            halve_product(result, left, right,
                          [&](const auto& z, const auto& x, const auto& y, bool is_rest) {
                              general(z, x, y, adds || is_rest);
                          });
            return;
        }
        using Gemm = void(int, int, int, int, int, int, Factor, T*, int, T*, int, Factor, T*, int);
        reinterpret_cast<Gemm*>(gemm)(row_major, left.order(), right.order(), result.rows, result.columns,
                                      left.columns, factor(true), left.data, left.leading(), right.data,
                                      right.leading(), factor(adds), result.data, result.leading());
    }

    // Rows of a @ a.T up to the diagonal, which are then mirrored: half the work, and exactly symmetric.
    void symmetric(long long begin, long long end) const {
        using Syrk = void(int, int, int, int, int, Factor, T*, int, Factor, T*, int);
        constexpr long long least_depth = 1024;
        if (is_long_product<T>(end - begin, (end - begin) / 2, std::min(a.columns, least_depth))) {
            const long long middle = begin + ((end - begin) / 64 * 32);
            symmetric(begin, middle);
            if (!is_interrupted()) symmetric(middle, end);
            return;
        }
        const Matrix<T> band = a.some_rows(begin, end);
        const Matrix<T> result = c.some_rows(begin, end);
        if (begin > 0) general(result.some_columns(0, begin), band, b.some_columns(0, begin));
        long long depth = band.columns;
        while (depth > least_depth && is_long_product<T>(band.rows, band.rows / 2, depth))
            depth = (depth + 1) / 2;
        for (long long done = 0; done < band.columns; done += depth) {
            if (depth < band.columns && is_interrupted()) return;
            const Matrix<T> part = band.some_columns(done, std::min(done + depth, band.columns));
            reinterpret_cast<Syrk*>(syrk)(row_major, lower, part.order(), part.rows, part.columns,
                                          factor(true), part.data, part.leading(), factor(done > 0),
                                          &c.at(begin, begin), c.leading());
        }
        constexpr long long strip = 16;
        for (long long top = begin; top < end; top += strip) {
            const long long bottom = std::min(top + strip, end);
            for (long long j = 0; j < bottom; j++) {
                for (long long i = std::max(top, j + 1); i < bottom; i++) c.at(j, i) = c.at(i, j);
            }
        }
    }

    void run(long long piece) const {
        const bool mirrored = a == b.transpose();
        const long long extent = std::max(c.rows, c.columns);
        const auto boundary = [&](long long number) {
            const double share = static_cast<double>(number) / static_cast<double>(pieces);
            // A triangle's area grows as the square of its side. Whole cache lines go to one thread.
            const double position = static_cast<double>(extent) * (mirrored ? std::sqrt(share) : share);
            return number == pieces ? extent : std::min(std::llround(position / 8) * 8, extent);
        };
        const long long begin = boundary(piece);
        const long long end = boundary(piece + 1);
        if (begin == end) return;
        if (mirrored) {
            symmetric(begin, end);
        } else if (extent == c.rows) {
            general(c.some_rows(begin, end), a.some_rows(begin, end), b);
        } else {
            general(c.some_columns(begin, end), a, b.some_columns(begin, end));
        }
    }
};

template <class T>
bool multiply(const thalweg_array* operands, void* gemm, void* syrk, bool threaded) {
    const auto result = Matrix<T>::of(operands[0]);
    const Staged<T> c(result, false);
    const Staged<T> a(Matrix<T>::of(operands[1]), true);
    const Staged<T> b(Matrix<T>::of(operands[2]), true);
    if (c.matrix.data == nullptr || a.matrix.data == nullptr || b.matrix.data == nullptr) return false;
    Product<T> product{c.matrix, a.matrix, b.matrix, gemm, syrk};
    if (!c.matrix.by_rows()) {
        product = {c.matrix.transpose(), b.matrix.transpose(), a.matrix.transpose(), gemm, syrk};
    }
    const double worth =
        static_cast<double>(result.rows * result.columns) * a.matrix.columns / work_per_thread;
    if (threaded && worth >= 2) product.pieces = std::llround(std::min<double>(worth, thread_count()));
    const thalweg_task task = [](const void* context, long long piece, thalweg_error* /*error*/) -> int {
        static_cast<const Product<T>*>(context)->run(piece);
        return THALWEG_DONE;
    };
    parallel(task, &product, product.pieces, nullptr);
    if (c.memory) copy(result, c.matrix);
    return true;
}

}  // namespace

void set_blas_library(std::string path) {
    loader().set_path(std::move(path));
}

void* blas_library() {
    return loader().routines().library;
}

void* blas_symbol(void* library, const std::string& name) {
    if (library == nullptr) return nullptr;
    void* symbol = dlsym(library, ("scipy_" + name).c_str());
    return symbol != nullptr ? symbol : dlsym(library, name.c_str());
}

int matmul(char kind, const thalweg_array* operands, int threaded) noexcept {
    for (const long long extent : {operands[0].shape[0], operands[0].shape[1], operands[1].shape[1]}) {
        if (extent == 0 || extent > largest_int) return 0;
    }
    constexpr std::array products{multiply<float>, multiply<double>, multiply<std::complex<float>>,
                                  multiply<std::complex<double>>};
    const size_t row = kinds.find(kind);
    const Routines& routines = loader().routines();
    if (routines.gemm[row] == nullptr || routines.syrk[row] == nullptr) return 0;
    return products[row](operands, routines.gemm[row], routines.syrk[row], threaded != 0) ? 1 : 0;
}

}  // namespace thalweg::runtime
