#include "runtime/fourier.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <memory>
#include <numbers>

#include "runtime/interrupts.h"
#include "runtime/memory.h"
#include "runtime/threads.h"

namespace thalweg::runtime {
namespace {

using Index = std::ptrdiff_t;

constexpr Index least_split_points = 4096;
constexpr Index least_factor = 16;
// The loops plan once for all the rows that they are given, so many short rows gain nothing from a split.
constexpr Index most_split_rows = 2;
constexpr Index uncached_points = Index{1} << 18;
// A tile has this many transforms at least, and otherwise about this many points.
constexpr Index least_tile_width = 16;
constexpr Index tile_points = 2048;

// std::complex would test each product for NaN.
template <class T>
struct Complex {
    T real;
    T imag;

    Complex operator*(Complex other) const {
        return {(real * other.real) - (imag * other.imag), (real * other.imag) + (imag * other.real)};
    }
    Complex conjugate() const { return {real, -imag}; }
};

template <class T>
using Buffer = std::unique_ptr<T, decltype(&release)>;

template <class T>
Buffer<T> buffer_of(Index count) {
    return {static_cast<T*>(allocate(count * sizeof(T))), release};
}

int out_of_memory(thalweg_error* error) {
    *error = {"MemoryError", "out of memory", "", 0};
    return THALWEG_FAILED;
}

// The powers of exp(2 pi i * sign / n), each the product of entries in two short tables.
class Roots {
public:
    Roots(Index n, int sign)
        : shift_(static_cast<int>(std::bit_width(static_cast<size_t>(n)) + 1) / 2),
          fine_(Index{1} << shift_),
          table_(buffer_of<Complex<double>>(fine_ + (n >> shift_) + 1)) {
        for (Index i = 0; table_ && i <= fine_ + (n >> shift_); i++) {
            const Complex<double> root = exactly(i < fine_ ? i : (i - fine_) << shift_, n);
            table_.get()[i] = sign > 0 ? root : root.conjugate();
        }
    }

    bool is_valid() const { return table_ != nullptr; }
    Complex<double> operator[](Index power) const {
        return table_.get()[power & (fine_ - 1)] * table_.get()[fine_ + (power >> shift_)];
    }

private:
    // Whole quarter turns are taken out first, so the angle's rounding error is small.
    static Complex<double> exactly(Index power, Index n) {
        const Index quarters = ((4 * power) + (n / 2)) / n;
        const double angle = std::numbers::pi / 2 *
                             (static_cast<double>((4 * power) - (quarters * n)) / static_cast<double>(n));
        Complex<double> root{std::cos(angle), std::sin(angle)};
        for (Index i = 0; i < quarters; i++) root = {-root.imag, root.real};
        return root;
    }

    int shift_;
    Index fine_;
    Buffer<Complex<double>> table_;
};

template <class T>
struct Row {
    char* data;
    Index step;  // in bytes
    Index length;

    T& operator[](Index i) const { return *reinterpret_cast<T*>(data + (i * step)); }
    T or_zero(Index i) const { return i < length ? (*this)[i] : T{}; }
};

// Transforms that are gathered in tiles, so that memory is read and written a cache line at a time.
template <class T>
struct Stage {
    const ForeignLoop* loop;
    Index count;
    Index inputs;
    Index outputs;
    T scale;
    bool threaded;

    // `get(transform, position)` gives an input, and `put(transform, position, value)` takes an output.
    template <class Out, class Get, class Put>
    int run(const Get& get, const Put& put, thalweg_error* error) const {
        const Index width = std::max(least_tile_width, tile_points / inputs / 4 * 4);
        const auto task = [&](long long tile, thalweg_error* own) {
            return run_tile<Out>(tile * width, std::min<Index>(width, count - (tile * width)), get, put, own);
        };
        const auto run_task = [](const void* context, long long tile, thalweg_error* own) {
            return (*static_cast<decltype(&task)>(context))(tile, own);
        };
        const Index tiles = (count + width - 1) / width;
        if (threaded) return parallel(run_task, &task, tiles, error);
        for (Index tile = 0; tile < tiles; tile++) {
            if (task(tile, error) != THALWEG_DONE) return THALWEG_FAILED;
        }
        return THALWEG_DONE;
    }

    template <class Out, class Get, class Put>
    int run_tile(Index first, Index width, const Get get, const Put put, thalweg_error* error) const {
        if (is_interrupted()) return poll(error);
        using In = decltype(get(0, 0));
        const Buffer<In> from = buffer_of<In>(width * inputs);
        const Buffer<Out> to = buffer_of<Out>(width * outputs);
        if (!from || !to) return out_of_memory(error);
        for (Index i = 0; i < inputs; i++) {
            for (Index j = 0; j < width; j++) from.get()[(i * width) + j] = get(first + j, i);
        }
        T factor = scale;
        std::array data{reinterpret_cast<char*>(from.get()), reinterpret_cast<char*>(&factor),
                        reinterpret_cast<char*>(to.get())};
        const std::array sizes{width, inputs, outputs};
        const std::array steps{Index{sizeof(In)}, Index{0}, Index{sizeof(Out)}, width * Index{sizeof(In)},
                               width * Index{sizeof(Out)}};
        if (loop->inner(*loop, data.data(), sizes.data(), steps.data(), false, error) != THALWEG_DONE)
            return THALWEG_FAILED;
        for (Index i = 0; i < outputs; i++) {
            for (Index j = 0; j < width; j++) put(first + j, i, to.get()[(i * width) + j]);
        }
        return THALWEG_DONE;
    }
};

// One transform of a * b points. A spectrum's index is i + a * j, and a signal's is i * b + j.
template <class T>
struct Split {
    using C = Complex<T>;

    const FourierLoop& loop;
    Index a;
    Index b;
    T scale;
    bool threaded;

    int run(Row<char> in, Row<char> out, thalweg_error* error) const {
        const Row<C> spectrum{out.data, out.step, out.length};
        const FourierLoops& loops = loop.loops;
        if (loop.transform == Transform::FromReal)
            return from_real({in.data, in.step, in.length}, spectrum, error);
        const Row<C> source{in.data, in.step, in.length};
        if (loop.transform == Transform::ToReal)
            return to_real(source, {out.data, out.step, out.length}, error);
        const ForeignLoop* both = loop.transform == Transform::Forward ? loops.forward : loops.backward;
        return in_stages<C>(
            {both, b, a, a, 1, threaded},
            [source, b = b](Index j, Index i) { return source.or_zero((i * b) + j); },
            {both, a, b, b, scale, threaded},
            [spectrum, a = a](Index i, Index j, C value) { spectrum[i + (a * j)] = value; }, error);
    }

    // Half of the first stage's results are conjugates of the others, and so are half of the second's.
    int from_real(Row<T> in, Row<C> out, thalweg_error* error) const {
        const Index half = (a / 2) + 1;
        const Index n = a * b;
        const auto put = [out, n, a = a](Index i, Index j, C value) {
            const Index k = i + (a * j);
            if (2 * k <= n) {
                out[k] = value;
            } else if (i > 0 && 2 * i < a) {
                out[n - k] = value.conjugate();
            }
        };
        const int status = in_stages<C>(
            {a % 2 == 0 ? loop.loops.from_even : loop.loops.from_odd, b, a, half, 1, threaded},
            [in, b = b](Index j, Index i) { return in.or_zero((i * b) + j); },
            {loop.loops.forward, half, b, b, scale, threaded}, put, error);
        out[0].imag = 0;
        if (n % 2 == 0) out[n / 2].imag = 0;
        return status;
    }

    int to_real(Row<C> in, Row<T> out, thalweg_error* error) const {
        const Index half = (a / 2) + 1;
        const auto get = [in, n = a * b, a = a](Index i, Index j) {
            const Index k = i + (a * j);
            if (k == 0 || 2 * k == n) return C{in.or_zero(k).real, 0};
            return 2 * k < n ? in.or_zero(k) : in.or_zero(n - k).conjugate();
        };
        return in_stages<T>(
            {loop.loops.backward, half, b, b, 1, threaded}, get,
            {loop.loops.to_real, b, half, a, scale, threaded},
            [out, b = b](Index j, Index i, T value) { out[(i * b) + j] = value; }, error);
    }

    template <class Out, class Get, class Put>
    int in_stages(const Stage<T>& first, const Get& get, const Stage<T>& second, const Put& put,
                  thalweg_error* error) const {
        const bool is_forward = loop.transform == Transform::Forward || loop.transform == Transform::FromReal;
        const Roots roots(a * b, is_forward ? -1 : 1);
        // Rows whose length is a power of two would collide in the cache.
        const Index pitch = ((first.count + 7) / 8 | 1) * 8;
        const Buffer<C> memory = buffer_of<C>(second.count * pitch);
        if (!memory || !roots.is_valid()) return out_of_memory(error);
        C* middle = memory.get();
        const auto turn = [middle, pitch, &roots](Index column, Index row, C value) {
            const Complex<double> turned = Complex<double>{value.real, value.imag} * roots[row * column];
            middle[(row * pitch) + column] = {static_cast<T>(turned.real), static_cast<T>(turned.imag)};
        };
        if (first.template run<C>(get, turn, error) != THALWEG_DONE) return THALWEG_FAILED;
        return second.template run<Out>(
            [middle, pitch](Index row, Index column) { return middle[(row * pitch) + column]; }, put, error);
    }
};

bool has_large_prime(Index points) {
    for (const Index prime : {2, 3, 5, 7, 11}) {
        while (points % prime == 0) points /= prime;
    }
    return points > 1;
}

// The largest factor up to the square root, or 0 if a split would not pay.
Index factor_to_split(Index points, Index rows) {
    if (points < (rows <= most_split_rows ? least_split_points : uncached_points)) return 0;
    // Each tile makes its own plan, which for such a prime costs more than a short transform gains.
    if (points < 8 * least_split_points && has_large_prime(points)) return 0;
    for (auto factor = static_cast<Index>(std::sqrt(points)); factor >= least_factor; factor--) {
        if (points % factor == 0) return factor;
    }
    return 0;
}

int run_whole(const FourierLoop& loop, char** data, Index rows, const Index* sizes, const Index* steps,
              thalweg_error* error) {
    const FourierLoops& loops = loop.loops;
    const bool is_even = *reinterpret_cast<const Index*>(data[2]) % 2 == 0;
    const std::array choices{loops.forward, loops.backward, is_even ? loops.from_even : loops.from_odd,
                             loops.to_real};
    const ForeignLoop& chosen = *choices[static_cast<size_t>(loop.transform)];
    std::array operands{data[0], data[1], data[3]};
    const std::array lengths{rows, sizes[1], sizes[2]};
    const std::array strides{steps[0], steps[1], steps[3], steps[4], steps[5]};
    return chosen.inner(chosen, operands.data(), lengths.data(), strides.data(), false, error);
}

template <class T>
int run_rows(const ForeignLoop& base, char** data, const Index* sizes, const Index* steps, bool threaded,
             thalweg_error* error) {
    const auto& loop = static_cast<const FourierLoop&>(base);
    const Index points = *reinterpret_cast<const Index*>(data[2]);
    const Index factor = factor_to_split(points, sizes[0]);
    if (factor == 0) return run_whole(loop, data, sizes[0], sizes, steps, error);
    const Split<T> split{loop, factor, points / factor, *reinterpret_cast<const T*>(data[1]), threaded};
    for (Index row = 0; row < sizes[0]; row++) {
        std::array one{data[0] + (row * steps[0]), data[1], data[2], data[3] + (row * steps[3])};
        if (split.run({one[0], steps[4], sizes[1]}, {one[3], steps[5], sizes[2]}, error) != THALWEG_DONE)
            return THALWEG_FAILED;
        // The first result is the sum of all inputs. Which results an infinity spoils depends on the method.
        const T* sum = reinterpret_cast<const T*>(one[3]);
        const bool is_finite =
            std::isfinite(sum[0]) && (loop.transform == Transform::ToReal || std::isfinite(sum[1]));
        if (!is_finite && run_whole(loop, one.data(), 1, sizes, steps, error) != THALWEG_DONE)
            return THALWEG_FAILED;
    }
    return THALWEG_DONE;
}

}  // namespace

FourierLoop::FourierLoop(Transform kind, bool is_single, const FourierLoops& parts)
    : transform(kind), loops(parts) {
    const long long real = is_single ? sizeof(float) : sizeof(double);
    operands = {{kind == Transform::FromReal ? real : 2 * real, {0}},
                {real, {}},
                {sizeof(Index), {}},
                {kind == Transform::ToReal ? real : 2 * real, {1}}};
    inputs = 3;
    inner = is_single ? run_rows<float> : run_rows<double>;
}

}  // namespace thalweg::runtime
