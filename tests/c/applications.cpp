// Loops as applications write them. `applications CASE` prints a digest, and on standard error how many
// threads the process then has, which tells whether a kernel ran.
#include <algorithm>
#include <cassert>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <functional>
#include <map>
#include <stdexcept>
#include <string>
#include <vector>

namespace {

volatile int hidden_size = 700;
const int n = hidden_size;
uint64_t digest = 0;

template <class T>
std::vector<T> pattern(size_t count) {
    std::vector<T> values(count);
    uint32_t state = 7;
    for (T& value : values) value = static_cast<T>((state = state * 1664525 + 1013904223) >> 25);
    return values;
}

template <class T>
void keep(const std::vector<T>& values) {
    for (size_t i = 0; i < values.size() * sizeof(T); i++)
        digest = digest * 1000003 + reinterpret_cast<const unsigned char*>(values.data())[i];
}

// The captures of `work` are then pointers in memory, which any store of a byte may change.
[[gnu::noinline]] void repeat(const std::function<void()>& work) {
    for (int round = 0; round < 20; round++) work();
}

struct Matrix {
    size_t rows;
    size_t columns;
    std::vector<double> cells = pattern<double>(rows * columns);

    double& operator()(size_t row, size_t column) {
        assert(row < rows && column < columns);
        return cells[row * columns + column];
    }
};

void asserted_subscripts() {
    Matrix a{size_t(n), 20}, b{20, size_t(n)}, c{size_t(n), size_t(n)};
    repeat([&] {
        for (size_t i = 0; i < a.rows; i++)
            for (size_t j = 0; j < b.columns; j++)
                for (size_t k = 0; k < a.columns; k++) c(i, j) += 0.1 * a(i, k) * b(k, j);
    });
    keep(c.cells);
}

void checked_subscripts(int missing) {
    std::vector<float> x = pattern<float>(n * n - missing);
    try {
        repeat([&] {
            for (int i = 0; i < n; i++)
                for (int j = 0; j < n; j++) x.at(i * n + j) = x.at(i * n + j) * 0.5F + i;
        });
    } catch (const std::out_of_range&) {
        digest = 1;
    }
    keep(x);
}

void reloaded_sizes() {
    struct {
        int width = n;
        std::vector<uint8_t> pixels = pattern<uint8_t>(3 * n * n);
    } in, out;
    repeat([&] {
        for (int y = 0; y < in.width; y++)
            for (int x = 0; x < in.width; x++) {
                const uint8_t* p = &in.pixels[(y * in.width + x) * 3];
                out.pixels[y * out.width + x] +=
                    static_cast<uint8_t>(0.3F * p[0] + 0.6F * p[1] + 0.1F * p[2]);
            }
    });
    keep(out.pixels);
}

void pointer_under_condition(const std::vector<float>* extra, float limit) {
    std::vector<float> x = pattern<float>(n * n);
    repeat([&] {
        for (int i = 0; i < n; i++)
            for (int j = 0; j < n; j++)
                x[i * n + j] = x[i * n + j] > limit ? (*extra)[j] : x[i * n + j] * 0.99F;
    });
    keep(x);
}

void clamped_window() {
    const std::vector<uint8_t> in = pattern<uint8_t>(n * n);
    std::vector<int> out(n * n);
    const int radius = n / 350;
    repeat([&] {
        for (int y = 0; y < n; y++)
            for (int x = 0; x < n; x++)
                for (int v = -radius; v <= radius; v++)
                    for (int u = -radius; u <= radius; u++)
                        out[y * n + x] += in[std::clamp(y + v, 0, n - 1) * n + std::clamp(x + u, 0, n - 1)];
    });
    keep(out);
}

// LLVM widens the inner counter without its sign.
[[gnu::noinline]] void convolve(const float* in, const float* taps, float* out, int radius) {
    const int size = n;
    for (int y = 0; y < size; y++)
        for (int x = 0; x < size; x++) {
            float sum = 0;
            for (int u = -radius; u <= radius; u++)
                sum += taps[u + radius] * in[y * size + std::clamp(x - u, 0, size - 1)];
            out[y * size + x] = sum;
        }
}

void flipped_window() {
    const std::vector<float> in = pattern<float>(n * n);
    std::vector<float> out(n * n);
    repeat([&] { convolve(in.data(), in.data(), out.data(), n / 200); });
    keep(out);
}

// Each cell takes a value from its neighbour, or its own if that is a wall, and passes it on around a ring.
void walls_on_a_ring() {
    const std::vector<uint8_t> walls = pattern<uint8_t>(n * n);
    const std::vector<double> now = pattern<double>(n * n * 2);
    std::vector<double> next(now.size());
    repeat([&] {
        for (int y = 0; y < n; y++)
            for (int x = 0; x < n; x++) {
                const int above = (y + n - 1) % n * n + x;
                const double taken = now[walls[above] < 9 ? (y * n + x) * 2 + 1 : above * 2];
                next[((y + 1) % n * n + (x + 1) % n) * 2] = taken / 3;
                next[(y * n + x) * 2 + 1] = taken * 3;
            }
    });
    keep(next);
}

// Its 1,400 pages would take longer to probe than the loops to run.
void few_of_many_pages() {
    const std::vector<float> wanted = pattern<float>(n * 20);
    std::vector<float> table = pattern<float>(n * 2048);
    for (int pass = 0; pass < 400; pass++) {
        repeat([&] {
            for (int i = 0; i < n; i++)
                for (int j = 0; j < 20; j++)
                    if (wanted[i * 20 + j] > 100)
                        table[i * 2048 + j] = 1 / (std::abs(table[i * 2048 + j]) + 1) / wanted[j + 1];
        });
    }
    keep(table);
}

void tinted_pixels() {
    const int colours = n / 200;
    const std::vector<float> in = pattern<float>(n * n * colours);
    std::vector<uint8_t> out(in.size());
    repeat([&, colours, out = out.data(), in = in.data(), size = n] {
        for (int y = 0; y < size; y++)
            for (int x = 0; x < size; x++)
                for (int c = 0; c < colours; c++)
                    out[(y * size + x) * colours + c] =
                        in[(y * size + std::max(x - 1, 0)) * colours + c] * 0.5F + in[c];
    });
    keep(out);
}

void short_rows() {
    const int channels = n / 200;
    std::vector<float> x = pattern<float>(n * n * channels);
    const std::vector<float> gains = pattern<float>(channels);
    repeat([&] {
        for (int i = 0; i < n * n; i++)
            for (int c = 0; c < channels; c++) x[i * channels + c] = x[i * channels + c] * 0.5F + gains[c];
    });
    keep(x);
}

}  // namespace

int main(int /*count*/, char** words) {
    const std::vector<float> extra = pattern<float>(n);
    const std::map<std::string, std::function<void()>> cases{
        {"asserted_subscripts", asserted_subscripts},
        {"checked_subscripts", [] { checked_subscripts(0); }},
        {"failing_check", [] { checked_subscripts(5); }},
        {"reloaded_sizes", reloaded_sizes},
        {"pointer_under_condition", [&] { pointer_under_condition(&extra, 100); }},
        {"unused_null_pointer", [] { pointer_under_condition(nullptr, 1000); }},
        {"clamped_window", clamped_window},
        {"flipped_window", flipped_window},
        {"walls_on_a_ring", walls_on_a_ring},
        {"few_of_many_pages", few_of_many_pages},
        {"tinted_pixels", tinted_pixels},
        {"short_rows", short_rows},
    };
    cases.at(words[1])();
    std::printf("%lx\n", digest);
    const std::filesystem::directory_iterator threads("/proc/self/task");
    std::fprintf(stderr, "%td\n", std::distance(begin(threads), end(threads)));
}
