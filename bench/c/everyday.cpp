// C++ kernels as applications write them. The C and C++ front end was tuned on these.
#include <array>
#include <cassert>
#include <cmath>
#include <span>

#include "kernels.h"

using bench::keep;
using bench::noise;
using bench::timed;
using bench::unknown;

template <class T>
class Grid {
public:
    Grid(size_t rows, size_t columns, double low = 0, double high = 1)
        : rows_(rows), columns_(columns), cells_(noise<T>(rows * columns, low, high)) {}

    size_t rows() const { return rows_; }
    size_t columns() const { return columns_; }
    T& operator()(size_t row, size_t column) {
        assert(row < rows_ && column < columns_);
        return cells_[(row * columns_) + column];
    }
    const T& operator()(size_t row, size_t column) const {
        assert(row < rows_ && column < columns_);
        return cells_[(row * columns_) + column];
    }
    const std::vector<T>& cells() const { return cells_; }

private:
    size_t rows_;
    size_t columns_;
    std::vector<T> cells_;
};

struct Image {
    int width;
    int height;
    std::vector<uint8_t> pixels;

    Image(int w, int h, int channels = 1)
        : width(w), height(h), pixels(noise<uint8_t>(w * h * channels, 0, 255)) {}
    uint8_t at(int x, int y) const {
        return pixels[(std::clamp(y, 0, height - 1) * width) + std::clamp(x, 0, width - 1)];
    }
};

void product() {
    const Grid<double> a(unknown(400), unknown(450));
    const Grid<double> b(a.columns(), unknown(420));
    Grid<double> c(a.rows(), b.columns());
    timed([&] {
        for (size_t i = 0; i < a.rows(); i++)
            for (size_t j = 0; j < b.columns(); j++) {
                double sum = 0;
                for (size_t k = 0; k < a.columns(); k++) sum += a(i, k) * b(k, j);
                c(i, j) = sum;
            }
    });
    keep(c.cells());
}

struct Dense {
    int inputs;
    int outputs;
    std::vector<float> weights = noise<float>(inputs * outputs, -1, 1);
    std::vector<float> bias = noise<float>(outputs);

    void forward(std::span<const float> x, std::span<float> y, int batch) const {
        for (int n = 0; n < batch; n++)
            for (int o = 0; o < outputs; o++) {
                float sum = bias[o];
                for (int i = 0; i < inputs; i++) sum += weights[(o * inputs) + i] * x[(n * inputs) + i];
                y[(n * outputs) + o] = std::max(sum, 0.0F);
            }
    }
};

void dense_layer() {
    const Dense layer{unknown(784), unknown(256)};
    const int batch = unknown(256);
    const auto x = noise<float>(batch * layer.inputs);
    std::vector<float> y(batch * layer.outputs);
    timed([&] { layer.forward(x, y, batch); });
    keep(y);
}

void convolution() {
    const int channels = unknown(16), filters = unknown(32), size = unknown(66), k = unknown(3),
              out = size - k + 1;
    const auto in = noise<float>(channels * size * size), w = noise<float>(filters * channels * k * k);
    std::vector<float> result(filters * out * out);
    timed([&] {
        for (int f = 0; f < filters; f++)
            for (int y = 0; y < out; y++)
                for (int x = 0; x < out; x++) {
                    float sum = 0;
                    for (int c = 0; c < channels; c++)
                        for (int dy = 0; dy < k; dy++)
                            for (int dx = 0; dx < k; dx++)
                                sum += in[(((c * size) + y + dy) * size) + x + dx] *
                                       w[(((((f * channels) + c) * k) + dy) * k) + dx];
                    result[(((f * out) + y) * out) + x] = sum;
                }
    });
    keep(result);
}

void box_blur() {
    const Image in(unknown(1280), unknown(720));
    Image out(in.width, in.height);
    const int radius = unknown(2);
    timed([&] {
        for (int y = 0; y < in.height; y++)
            for (int x = 0; x < in.width; x++) {
                int sum = 0;
                for (int dy = -radius; dy <= radius; dy++)
                    for (int dx = -radius; dx <= radius; dx++) sum += in.at(x + dx, y + dy);
                out.pixels[(y * out.width) + x] = sum / (((2 * radius) + 1) * ((2 * radius) + 1));
            }
    });
    keep(out.pixels);
}

void padded_filter() {
    const int w = unknown(1000), h = unknown(700), r = unknown(3);
    const auto in = noise<float>(w * h), taps = noise<float>(((2 * r) + 1) * ((2 * r) + 1));
    std::vector<float> out(w * h);
    timed([&] {
        for (int y = 0; y < h; y++)
            for (int x = 0; x < w; x++) {
                float sum = 0;
                for (int dy = -r; dy <= r; dy++)
                    for (int dx = -r; dx <= r; dx++) {
                        const int yy = y + dy, xx = x + dx;
                        if (yy < 0 || yy >= h || xx < 0 || xx >= w) continue;
                        sum += in[(yy * w) + xx] * taps[((dy + r) * ((2 * r) + 1)) + dx + r];
                    }
                out[(y * w) + x] = sum;
            }
    });
    keep(out);
}

void sobel() {
    const Image in(unknown(1920), unknown(1080));
    Image out(in.width, in.height);
    timed([&] {
        const int w = in.width;
        for (int y = 1; y < in.height - 1; y++)
            for (int x = 1; x < w - 1; x++) {
                const auto p = [&](int dx, int dy) {
                    return static_cast<int>(in.pixels[((y + dy) * w) + x + dx]);
                };
                const int gx = p(1, -1) + (2 * p(1, 0)) + p(1, 1) - p(-1, -1) - (2 * p(-1, 0)) - p(-1, 1);
                const int gy = p(-1, 1) + (2 * p(0, 1)) + p(1, 1) - p(-1, -1) - (2 * p(0, -1)) - p(1, -1);
                out.pixels[(y * w) + x] = std::min(255, static_cast<int>(std::sqrt((gx * gx) + (gy * gy))));
            }
    });
    keep(out.pixels);
}

void grey() {
    const Image in(unknown(1920), unknown(1080), 3);
    Image out(in.width, in.height);
    timed([&] {
        for (int y = 0; y < in.height; y++)
            for (int x = 0; x < in.width; x++) {
                const uint8_t* p = &in.pixels[((y * in.width) + x) * 3];
                out.pixels[(y * out.width) + x] =
                    static_cast<uint8_t>((0.299F * p[0]) + (0.587F * p[1]) + (0.114F * p[2]));
            }
    });
    keep(out.pixels);
}

class Plate {
public:
    Plate(int nx, int ny) : nx_(nx), ny_(ny), now_(noise<double>(nx * ny)), next_(now_) {}

    void advance(int steps) {
        for (int t = 0; t < steps; t++) {
            for (int j = 1; j < ny_ - 1; j++)
                for (int i = 1; i < nx_ - 1; i++) {
                    const int c = (j * nx_) + i;
                    next_[c] =
                        now_[c] +
                        (rate_ * (now_[c - 1] + now_[c + 1] + now_[c - nx_] + now_[c + nx_] - (4 * now_[c])));
                }
            std::swap(now_, next_);
        }
    }
    const std::vector<double>& cells() const { return now_; }

private:
    int nx_;
    int ny_;
    double rate_ = 0.2;
    std::vector<double> now_;
    std::vector<double> next_;
};

void heat() {
    Plate plate(unknown(1000), unknown(1000));
    timed([&] { plate.advance(unknown(50)); });
    keep(plate.cells());
}

void life() {
    const int n = unknown(512);
    std::vector<uint8_t> now = noise<uint8_t>(n * n, 0, 2), next = now;
    timed([&] {
        for (int t = 0; t < 10; t++) {
            for (int y = 0; y < n; y++)
                for (int x = 0; x < n; x++) {
                    int alive = 0;
                    for (int dy = -1; dy <= 1; dy++)
                        for (int dx = -1; dx <= 1; dx++)
                            if (dx != 0 || dy != 0)
                                alive += now[(((y + dy + n) % n) * n) + ((x + dx + n) % n)];
                    next[(y * n) + x] = alive == 3 || (alive == 2 && now[(y * n) + x] != 0) ? 1 : 0;
                }
            now.swap(next);
        }
    });
    keep(now);
}

struct Body {
    double x, y, z, mass;
    double ax, ay, az;
};

void gravity() {
    std::vector<Body> bodies(unknown(2000));
    for (Body& body : bodies)
        body = {bench::uniform(), bench::uniform(), bench::uniform(), bench::uniform(), 0, 0, 0};
    timed([&] {
        for (size_t i = 0; i < bodies.size(); i++) {
            double ax = 0, ay = 0, az = 0;
            for (size_t j = 0; j < bodies.size(); j++) {
                if (i == j) continue;
                const double dx = bodies[j].x - bodies[i].x, dy = bodies[j].y - bodies[i].y,
                             dz = bodies[j].z - bodies[i].z;
                const double squared = (dx * dx) + (dy * dy) + (dz * dz) + 1e-9;
                const double pull = bodies[j].mass / (squared * std::sqrt(squared));
                ax += pull * dx, ay += pull * dy, az += pull * dz;
            }
            bodies[i].ax = ax, bodies[i].ay = ay, bodies[i].az = az;
        }
    });
    for (const Body& body : bodies) keep(std::vector{body.ax, body.ay, body.az});
}

void nearest_centre() {
    const Grid<float> points(unknown(20000), unknown(16));
    const Grid<float> centres(unknown(64), points.columns());
    std::vector<int> labels(points.rows());
    timed([&] {
        for (size_t p = 0; p < points.rows(); p++) {
            float best = 1e30F;
            for (size_t c = 0; c < centres.rows(); c++) {
                float distance = 0;
                for (size_t d = 0; d < points.columns(); d++) {
                    const float gap = points(p, d) - centres(c, d);
                    distance += gap * gap;
                }
                if (distance < best) best = distance, labels[p] = static_cast<int>(c);
            }
        }
    });
    keep(labels);
}

void mandelbrot() {
    const int w = unknown(800), h = unknown(600), most = unknown(200);
    std::vector<int> counts(w * h);
    timed([&] {
        for (int y = 0; y < h; y++)
            for (int x = 0; x < w; x++) {
                const double cr = -2.0 + (3.0 * x / w), ci = -1.2 + (2.4 * y / h);
                double zr = 0, zi = 0;
                int n = 0;
                while (n < most && (zr * zr) + (zi * zi) <= 4.0) {
                    const double t = (zr * zr) - (zi * zi) + cr;
                    zi = (2 * zr * zi) + ci;
                    zr = t;
                    n++;
                }
                counts[(y * w) + x] = n;
            }
    });
    keep(counts);
}

void fir() {
    const auto signal = noise<float>(unknown(300000)), taps = noise<float>(unknown(101));
    std::vector<float> out(signal.size() - taps.size() + 1);
    timed([&] {
        for (size_t i = 0; i < out.size(); i++) {
            out[i] = 0;
            for (size_t k = 0; k < taps.size(); k++) out[i] += taps[k] * signal[i + k];
        }
    });
    keep(out);
}

void edit_distance() {
    const auto a = noise<char>(unknown(2500), 97, 101), b = noise<char>(unknown(2400), 97, 101);
    Grid<int> table(a.size() + 1, b.size() + 1, 0, 9);
    timed([&] {
        for (size_t i = 1; i <= a.size(); i++)
            for (size_t j = 1; j <= b.size(); j++)
                table(i, j) = std::min({table(i - 1, j) + 1, table(i, j - 1) + 1,
                                        table(i - 1, j - 1) + (a[i - 1] != b[j - 1] ? 1 : 0)});
    });
    keep(table.cells());
}

void softmax() {
    const int rows = unknown(1000), n = unknown(1000);
    const auto x = noise<float>(rows * n, -5, 5);
    std::vector<float> y(x.size());
    timed([&] {
        for (int r = 0; r < rows; r++) {
            const float* in = x.data() + (r * n);
            float* out = y.data() + (r * n);
            float largest = in[0];
            for (int i = 1; i < n; i++) largest = std::max(largest, in[i]);
            float total = 0;
            for (int i = 0; i < n; i++) total += out[i] = std::exp(in[i] - largest);
            for (int i = 0; i < n; i++) out[i] /= total;
        }
    });
    keep(y);
}

void options() {
    const size_t n = unknown(300000);
    const auto spot = noise<double>(n, 50, 150), strike = noise<double>(n, 50, 150),
               years = noise<double>(n, 0.1, 2);
    std::vector<double> price(n);
    timed([&] {
        const auto normal = [](double x) { return 0.5 * std::erfc(-x / std::sqrt(2.0)); };
        for (size_t i = 0; i < n; i++) {
            const double spread = 0.3 * std::sqrt(years[i]);
            const double d = (std::log(spot[i] / strike[i]) + (0.065 * years[i])) / spread;
            price[i] = (spot[i] * normal(d)) - (strike[i] * std::exp(-0.02 * years[i]) * normal(d - spread));
        }
    });
    keep(price);
}

void column_statistics() {
    const Grid<double> table(unknown(4000), unknown(500));
    std::vector<double> mean(table.columns()), spread(table.columns());
    timed([&] {
        for (size_t c = 0; c < table.columns(); c++) {
            double sum = 0, squares = 0;
            for (size_t r = 0; r < table.rows(); r++) sum += table(r, c);
            mean[c] = sum / table.rows();
            for (size_t r = 0; r < table.rows(); r++)
                squares += (table(r, c) - mean[c]) * (table(r, c) - mean[c]);
            spread[c] = std::sqrt(squares / (table.rows() - 1));
        }
    });
    keep(spread);
}

void transpose() {
    const Grid<float> in(unknown(2000), unknown(1500));
    Grid<float> out(in.columns(), in.rows());
    timed([&] {
        for (size_t i = 0; i < in.rows(); i++)
            for (size_t j = 0; j < in.columns(); j++) out(j, i) = in(i, j);
    });
    keep(out.cells());
}

void elimination() {
    const size_t n = unknown(500);
    std::vector<std::vector<double>> start(n), a;
    for (size_t i = 0; i < n; i++) start[i] = noise<double>(n), start[i][i] += n;
    timed([&] {
        a = start;
        for (size_t k = 0; k < n; k++)
            for (size_t i = k + 1; i < n; i++) {
                const double factor = a[i][k] / a[k][k];
                for (size_t j = k; j < n; j++) a[i][j] -= factor * a[k][j];
            }
    });
    keep(a);
}

void histogram() {
    const Image in(unknown(3000), unknown(2000));
    std::vector<int> counts(256);
    timed([&] {
        for (int y = 0; y < in.height; y++)
            for (int x = 0; x < in.width; x++) counts[in.pixels[(y * in.width) + x]]++;
    });
    keep(counts);
}

void block_match() {
    const Image a(unknown(320), unknown(240)), b(unknown(24), unknown(24));
    const int w = a.width - b.width, h = a.height - b.height;
    std::vector<int> cost(w * h);
    timed([&] {
        for (int y = 0; y < h; y++)
            for (int x = 0; x < w; x++) {
                int sum = 0;
                for (int v = 0; v < b.height; v++)
                    for (int u = 0; u < b.width; u++)
                        sum += std::abs(a.pixels[((y + v) * a.width) + x + u] - b.pixels[(v * b.width) + u]);
                cost[(y * w) + x] = sum;
            }
    });
    keep(cost);
}

void wave_3d() {
    const int nx = unknown(120), ny = unknown(110), nz = unknown(100);
    const auto speed = noise<float>(nx * ny * nz, 0, 0.1), now = noise<float>(nx * ny * nz);
    auto before = now;
    const auto at = [&](int x, int y, int z) { return x + (nx * (y + (ny * z))); };
    timed([&] {
        for (int x = 1; x < nx - 1; x++)
            for (int y = 1; y < ny - 1; y++)
                for (int z = 1; z < nz - 1; z++) {
                    const float around = now[at(x - 1, y, z)] + now[at(x + 1, y, z)] + now[at(x, y - 1, z)] +
                                         now[at(x, y + 1, z)] + now[at(x, y, z - 1)] + now[at(x, y, z + 1)];
                    const int c = at(x, y, z);
                    before[c] = (2 * now[c]) - before[c] + (speed[c] * (around - (6 * now[c])));
                }
    });
    keep(before);
}

#define KERNEL(name) \
    bench::Kernel {  \
        #name, name  \
    }

int main(int count, char** words) {
    return bench::run(count, words,
                      {KERNEL(product),
                       KERNEL(dense_layer),
                       KERNEL(convolution),
                       KERNEL(box_blur),
                       KERNEL(padded_filter),
                       KERNEL(sobel),
                       KERNEL(grey),
                       KERNEL(heat),
                       KERNEL(life),
                       KERNEL(gravity),
                       KERNEL(nearest_centre),
                       KERNEL(mandelbrot),
                       KERNEL(fir),
                       KERNEL(edit_distance),
                       KERNEL(softmax),
                       KERNEL(options),
                       KERNEL(column_statistics),
                       KERNEL(transpose),
                       KERNEL(elimination),
                       KERNEL(histogram),
                       KERNEL(block_match),
                       KERNEL(wave_3d)});
}
