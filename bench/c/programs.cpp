// The hot spots of fifteen imagined programs, written with no thought for what a compiler likes.
#include <algorithm>
#include <array>
#include <cmath>
#include <complex>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <numbers>
#include <numeric>
#include <span>
#include <utility>
#include <vector>

#include "kernels.h"

namespace {

using bench::keep;
using bench::noise;
using bench::timed;
using bench::uniform;
using bench::unknown;

template <class T>
class Image {
public:
    Image(int width, int height, int channels = 1)
        : width_(width),
          height_(height),
          channels_(channels),
          pixels_(static_cast<size_t>(width) * height * channels) {}

    int width() const { return width_; }
    int height() const { return height_; }
    int channels() const { return channels_; }
    T& at(int x, int y, int channel = 0) { return pixels_[(y * width_ + x) * channels_ + channel]; }
    T at(int x, int y, int channel = 0) const { return pixels_[(y * width_ + x) * channels_ + channel]; }
    std::vector<T>& pixels() { return pixels_; }

private:
    int width_, height_, channels_;
    std::vector<T> pixels_;
};

template <class T>
class Table {
public:
    Table(size_t rows, size_t columns) : rows_(rows), columns_(columns), cells_(rows * columns) {}
    Table(size_t rows, size_t columns, double low, double high)
        : rows_(rows), columns_(columns), cells_(noise<T>(rows * columns, low, high)) {}

    size_t rows() const { return rows_; }
    size_t columns() const { return columns_; }
    T& operator()(size_t row, size_t column) { return cells_[row * columns_ + column]; }
    const T& operator()(size_t row, size_t column) const { return cells_[row * columns_ + column]; }
    std::span<T> row(size_t index) { return {cells_.data() + index * columns_, columns_}; }
    std::span<const T> row(size_t index) const { return {cells_.data() + index * columns_, columns_}; }
    const std::vector<T>& cells() const { return cells_; }

private:
    size_t rows_, columns_;
    std::vector<T> cells_;
};

struct Vec3 {
    float x = 0, y = 0, z = 0;

    Vec3 operator+(const Vec3& other) const { return {x + other.x, y + other.y, z + other.z}; }
    Vec3 operator-(const Vec3& other) const { return {x - other.x, y - other.y, z - other.z}; }
    Vec3 operator*(float scale) const { return {x * scale, y * scale, z * scale}; }
    Vec3& operator+=(const Vec3& other) { return *this = *this + other; }
    Vec3& operator-=(const Vec3& other) { return *this = *this - other; }
    float dot(const Vec3& other) const { return x * other.x + y * other.y + z * other.z; }
    float length() const { return std::sqrt(dot(*this)); }
};

Vec3 random_point() {
    const auto v = noise<float>(3, -1, 1);
    return {v[0], v[1], v[2]};
}

void keep_points(const std::vector<Vec3>& points) {
    std::vector<float> flat;
    for (const Vec3& point : points) flat.insert(flat.end(), {point.x, point.y, point.z});
    keep(flat);
}

// Imaging: a 12-bit RGGB sensor frame to white-balanced RGB.

struct WhiteBalance {
    int red, green, blue;  // 256 is unity gain.
};

uint16_t apply_gain(int value, int gain) {
    return static_cast<uint16_t>(std::min((value * gain + 128) >> 8, 4095));
}

void develop(const Image<uint16_t>& raw, const WhiteBalance& balance, Image<uint16_t>& rgb) {
    for (int y = 1; y < raw.height() - 1; ++y) {
        for (int x = 1; x < raw.width() - 1; ++x) {
            const int centre = raw.at(x, y);
            const int across = (raw.at(x - 1, y) + raw.at(x + 1, y)) / 2;
            const int down = (raw.at(x, y - 1) + raw.at(x, y + 1)) / 2;
            const int corners =
                (raw.at(x - 1, y - 1) + raw.at(x + 1, y - 1) + raw.at(x - 1, y + 1) + raw.at(x + 1, y + 1)) /
                4;
            int red, green, blue;
            if (x % 2 == y % 2) {
                green = (across + down) / 2;
                red = y % 2 == 0 ? centre : corners;
                blue = y % 2 == 0 ? corners : centre;
            } else {
                green = centre;
                red = y % 2 == 0 ? across : down;
                blue = y % 2 == 0 ? down : across;
            }
            rgb.at(x, y, 0) = apply_gain(red, balance.red);
            rgb.at(x, y, 1) = apply_gain(green, balance.green);
            rgb.at(x, y, 2) = apply_gain(blue, balance.blue);
        }
    }
}

void demosaic() {
    Image<uint16_t> raw(unknown(1920), unknown(1080), unknown(1));
    raw.pixels() = noise<uint16_t>(raw.pixels().size(), 0, 4096);
    Image<uint16_t> rgb(raw.width(), raw.height(), unknown(3));
    const WhiteBalance balance{unknown(410), unknown(256), unknown(350)};
    timed([&] { develop(raw, balance, rgb); });
    keep(rgb.pixels());
}

// Imaging: removing a lens's radial distortion, with bilinear sampling.

struct Lens {
    float focal_length, centre_x, centre_y, k1, k2;

    void correct(const Image<uint8_t>& source, Image<uint8_t>& target) const {
        for (int y = 0; y < target.height(); ++y) {
            for (int x = 0; x < target.width(); ++x) {
                const float u = (x - centre_x) / focal_length;
                const float v = (y - centre_y) / focal_length;
                const float r2 = u * u + v * v;
                const float scale = focal_length * (1 + k1 * r2 + k2 * r2 * r2);
                const float sx = std::clamp(centre_x + u * scale, 0.0f, source.width() - 2.0f);
                const float sy = std::clamp(centre_y + v * scale, 0.0f, source.height() - 2.0f);
                const int x0 = static_cast<int>(sx), y0 = static_cast<int>(sy);
                const float fx = sx - x0, fy = sy - y0;
                for (int c = 0; c < target.channels(); ++c) {
                    const float top = source.at(x0, y0, c) * (1 - fx) + source.at(x0 + 1, y0, c) * fx;
                    const float bottom =
                        source.at(x0, y0 + 1, c) * (1 - fx) + source.at(x0 + 1, y0 + 1, c) * fx;
                    target.at(x, y, c) = static_cast<uint8_t>(top * (1 - fy) + bottom * fy + 0.5f);
                }
            }
        }
    }
};

void undistort() {
    Image<uint8_t> source(unknown(960), unknown(540), unknown(3));
    source.pixels() = noise<uint8_t>(source.pixels().size(), 0, 256);
    Image<uint8_t> target(source.width(), source.height(), source.channels());
    const Lens lens{unknown(700.0f), unknown(482.3f), unknown(268.9f), unknown(-0.21f), unknown(0.04f)};
    timed([&] { lens.correct(source, target); });
    keep(target.pixels());
}

// Signal processing: a parametric equaliser over interleaved multichannel audio.

class Biquad {
public:
    Biquad(double frequency, double gain_db, double q) {
        const double amplitude = std::pow(10.0, gain_db / 40);
        const double omega = 2 * std::numbers::pi * frequency / 48000;
        const double alpha = std::sin(omega) / (2 * q);
        const double a0 = 1 + alpha / amplitude;
        b0_ = (1 + alpha * amplitude) / a0;
        b1_ = a1_ = -2 * std::cos(omega) / a0;
        b2_ = (1 - alpha * amplitude) / a0;
        a2_ = (1 - alpha / amplitude) / a0;
    }

    double process(double in) {
        const double out = b0_ * in + z1_;
        z1_ = b1_ * in - a1_ * out + z2_;
        z2_ = b2_ * in - a2_ * out;
        return out;
    }

private:
    double b0_, b1_, b2_, a1_, a2_;
    double z1_ = 0, z2_ = 0;
};

class Equaliser {
public:
    Equaliser(size_t channels, int bands) : chains_(channels) {
        for (auto& chain : chains_)
            for (int band = 0; band < bands; ++band) chain.emplace_back(100 << band, uniform(-6, 6), 1.4);
    }

    void process(std::span<const float> in, std::span<float> out) {
        const size_t channels = chains_.size();
        for (size_t frame = 0; frame < in.size() / channels; ++frame) {
            for (size_t channel = 0; channel < channels; ++channel) {
                double sample = in[frame * channels + channel];
                for (Biquad& band : chains_[channel]) sample = band.process(sample);
                out[frame * channels + channel] = static_cast<float>(std::clamp(sample, -1.0, 1.0));
            }
        }
    }

private:
    std::vector<std::vector<Biquad>> chains_;
};

void equaliser() {
    const size_t channels = unknown(8);
    const auto in = noise<float>(channels * unknown(72000), -0.5, 0.5);
    std::vector<float> out(in.size());
    Equaliser filters(channels, unknown(8));
    timed([&] { filters.process(in, out); });
    keep(out);
}

// Signal processing: a short-time Fourier transform's power spectrum.

class SpectrumAnalyser {
public:
    explicit SpectrumAnalyser(size_t size)
        : window_(size), twiddles_(size / 2), buffer_(size), reversed_(size) {
        for (size_t i = 0; i < size; ++i) {
            const double angle = 2 * std::numbers::pi * i / size;
            window_[i] = static_cast<float>(0.5 - 0.5 * std::cos(angle));
            if (i < size / 2) twiddles_[i] = std::polar(1.0f, static_cast<float>(-angle));
            reversed_[i] = reversed_[i / 2] / 2 + (i % 2) * (size / 2);
        }
    }

    void analyse(std::span<const float> signal, size_t hop, Table<float>& power) {
        for (size_t frame = 0; frame < power.rows(); ++frame) {
            for (size_t i = 0; i < buffer_.size(); ++i)
                buffer_[reversed_[i]] = signal[frame * hop + i] * window_[i];
            transform();
            for (size_t bin = 0; bin < power.columns(); ++bin) power(frame, bin) = std::norm(buffer_[bin]);
        }
    }

private:
    void transform() {
        const size_t n = buffer_.size();
        for (size_t length = 2; length <= n; length *= 2) {
            const size_t half = length / 2, step = n / length;
            for (size_t start = 0; start < n; start += length) {
                for (size_t k = 0; k < half; ++k) {
                    const auto even = buffer_[start + k];
                    const auto odd = buffer_[start + k + half] * twiddles_[k * step];
                    buffer_[start + k] = even + odd;
                    buffer_[start + k + half] = even - odd;
                }
            }
        }
    }

    std::vector<float> window_;
    std::vector<std::complex<float>> twiddles_, buffer_;
    std::vector<size_t> reversed_;
};

void spectrogram() {
    const size_t size = unknown(1024), hop = unknown(256), frames = unknown(600);
    const auto signal = noise<float>(frames * hop + size, -1, 1);
    Table<float> power(frames, size / 2 + 1);
    SpectrumAnalyser analyser(size);
    timed([&] { analyser.analyse(signal, hop, power); });
    keep(power.cells());
}

// Simulation: D2Q9 lattice Boltzmann flow through a periodic porous medium.

class Fluid {
public:
    Fluid(int width, int height, double omega)
        : width_(width), height_(height), omega_(omega), solid_(width * height), now_(9 * width * height) {
        for (int cell = 0; cell < width * height; ++cell) {
            solid_[cell] = uniform() < 0.03;
            for (int d = 0; d < 9; ++d) now_[cell * 9 + d] = equilibrium(d, 1, 0.08, 0.01);
        }
        next_ = now_;
    }

    void step() {
        for (int y = 0; y < height_; ++y) {
            for (int x = 0; x < width_; ++x) {
                if (solid_[cell(x, y)]) continue;
                std::array<double, 9> f;
                double density = 0, ux = 0, uy = 0;
                for (int d = 0; d < 9; ++d) {
                    const int from = cell((x - dx[d] + width_) % width_, (y - dy[d] + height_) % height_);
                    f[d] = solid_[from] ? now_[cell(x, y) * 9 + opposite[d]] : now_[from * 9 + d];
                    density += f[d];
                    ux += f[d] * dx[d];
                    uy += f[d] * dy[d];
                }
                ux /= density;
                uy /= density;
                for (int d = 0; d < 9; ++d)
                    next_[cell(x, y) * 9 + d] = f[d] + omega_ * (equilibrium(d, density, ux, uy) - f[d]);
            }
        }
        now_.swap(next_);
    }

    // The populations less their values at rest, as their plain sum is conserved and would say nothing.
    std::vector<double> disturbance() const {
        std::vector<double> result(now_.size());
        for (size_t i = 0; i < now_.size(); ++i) result[i] = now_[i] - weight[i % 9];
        return result;
    }

private:
    static constexpr int dx[9] = {0, 1, 0, -1, 0, 1, -1, -1, 1};
    static constexpr int dy[9] = {0, 0, 1, 0, -1, 1, 1, -1, -1};
    static constexpr int opposite[9] = {0, 3, 4, 1, 2, 7, 8, 5, 6};
    static constexpr double weight[9] = {4.0 / 9,  1.0 / 9,  1.0 / 9,  1.0 / 9, 1.0 / 9,
                                         1.0 / 36, 1.0 / 36, 1.0 / 36, 1.0 / 36};

    static double equilibrium(int d, double density, double ux, double uy) {
        const double along = dx[d] * ux + dy[d] * uy;
        return weight[d] * density * (1 + 3 * along + 4.5 * along * along - 1.5 * (ux * ux + uy * uy));
    }

    int cell(int x, int y) const { return y * width_ + x; }

    int width_, height_;
    double omega_;
    std::vector<uint8_t> solid_;
    std::vector<double> now_, next_;
};

void lattice_boltzmann() {
    Fluid fluid(unknown(200), unknown(100), unknown(1.2));
    const int steps = unknown(15);
    timed([&] {
        for (int i = 0; i < steps; ++i) fluid.step();
    });
    keep(fluid.disturbance());
}

// Simulation: a mass-and-spring sheet that hangs from one edge.

class Cloth {
public:
    Cloth(int side, float spacing) : pinned_(side), velocity_(side * side), force_(side * side) {
        for (int row = 0; row < side; ++row) {
            for (int column = 0; column < side; ++column) {
                const int i = row * side + column;
                position_.push_back(Vec3{column * spacing, 0, row * spacing} +
                                    random_point() * (0.05f * spacing));
                if (column > 0) springs_.push_back({i - 1, i, spacing});
                if (row > 0) springs_.push_back({i - side, i, spacing});
                if (row > 0 && column > 0) springs_.push_back({i - side - 1, i, spacing * std::sqrt(2.0f)});
            }
        }
    }

    void step(float dt) {
        for (size_t i = 0; i < force_.size(); ++i) force_[i] = gravity_ - velocity_[i] * drag_;
        for (const Spring& spring : springs_) {
            const Vec3 offset = position_[spring.b] - position_[spring.a];
            const float length = offset.length();
            const Vec3 direction = offset * (1 / length);
            const float parting = (velocity_[spring.b] - velocity_[spring.a]).dot(direction);
            const Vec3 pull = direction * (stiffness_ * (length - spring.rest) + damping_ * parting);
            force_[spring.a] += pull;
            force_[spring.b] -= pull;
        }
        for (size_t i = pinned_; i < position_.size(); ++i) {
            velocity_[i] += force_[i] * dt;
            position_[i] += velocity_[i] * dt;
        }
    }

    const std::vector<Vec3>& positions() const { return position_; }

private:
    struct Spring {
        int a, b;
        float rest;
    };

    Vec3 gravity_{0, -9.81f, 0};
    float stiffness_ = 8000, damping_ = 20, drag_ = 0.5f;
    size_t pinned_;
    std::vector<Vec3> position_, velocity_, force_;
    std::vector<Spring> springs_;
};

void cloth() {
    Cloth sheet(unknown(80), unknown(0.025f));
    const int steps = unknown(60);
    const float dt = unknown(0.001f);
    timed([&] {
        for (int i = 0; i < steps; ++i) sheet.step(dt);
    });
    keep_points(sheet.positions());
}

// Statistics: a LOWESS smoother, fitting a tricube-weighted line around each point.

void fit_lowess(std::span<const double> x, std::span<const double> y, double bandwidth,
                std::vector<double>& fitted) {
    for (size_t i = 0; i < x.size(); ++i) {
        double sw = 0, swx = 0, swy = 0, swxx = 0, swxy = 0;
        for (size_t j = 0; j < x.size(); ++j) {
            const double offset = x[j] - x[i];
            const double distance = std::abs(offset) / bandwidth;
            if (distance >= 1) continue;
            const double t = 1 - distance * distance * distance;
            const double w = t * t * t;
            sw += w;
            swx += w * offset;
            swy += w * y[j];
            swxx += w * offset * offset;
            swxy += w * offset * y[j];
        }
        const double slope = (sw * swxy - swx * swy) / (sw * swxx - swx * swx);
        fitted[i] = (swy - slope * swx) / sw;
    }
}

void lowess() {
    auto x = noise<double>(unknown(2000), 0, 10);
    std::sort(x.begin(), x.end());
    auto y = noise<double>(x.size(), -0.5, 0.5);
    for (size_t i = 0; i < x.size(); ++i) y[i] += 2 + std::sin(x[i]);
    std::vector<double> fitted(x.size());
    const double bandwidth = unknown(2.5);
    timed([&] { fit_lowess(x, y, bandwidth, fitted); });
    keep(fitted);
}

// Statistics: Kendall's tau-b between every pair of questions in a survey.

double kendall_tau(std::span<const int> a, std::span<const int> b) {
    long concordant = 0, discordant = 0, tied_a = 0, tied_b = 0;
    for (size_t i = 0; i < a.size(); ++i) {
        for (size_t j = i + 1; j < a.size(); ++j) {
            const int da = a[i] - a[j], db = b[i] - b[j];
            if (da * db > 0)
                ++concordant;
            else if (da * db < 0)
                ++discordant;
            else if (db != 0)
                ++tied_a;
            else if (da != 0)
                ++tied_b;
        }
    }
    const double untied = static_cast<double>(concordant + discordant);
    return (concordant - discordant) / std::sqrt((untied + tied_a) * (untied + tied_b));
}

void correlate_answers(const Table<int>& answers, Table<double>& tau) {
    for (size_t p = 0; p < answers.rows(); ++p)
        for (size_t q = 0; q < p; ++q) tau(p, q) = tau(q, p) = kendall_tau(answers.row(p), answers.row(q));
}

void rank_correlation() {
    const Table<int> answers(unknown(8), unknown(400), 0, 101);
    Table<double> tau(answers.rows(), answers.rows());
    timed([&] { correlate_answers(answers, tau); });
    keep(tau.cells());
}

// Machine learning: an epoch of backpropagation through a small perceptron.

class Layer {
public:
    Layer(size_t inputs, size_t outputs)
        : weights_(outputs, inputs, -1 / std::sqrt(inputs), 1 / std::sqrt(inputs)),
          bias_(outputs),
          output_(outputs),
          input_error_(inputs) {}

    std::span<const float> forward(std::span<const float> input) {
        input_ = input;
        for (size_t o = 0; o < weights_.rows(); ++o) {
            float sum = bias_[o];
            for (size_t i = 0; i < input.size(); ++i) sum += weights_(o, i) * input[i];
            output_[o] = std::tanh(sum);
        }
        return output_;
    }

    std::span<const float> backward(std::span<const float> error, float rate) {
        std::fill(input_error_.begin(), input_error_.end(), 0.0f);
        for (size_t o = 0; o < weights_.rows(); ++o) {
            const float delta = error[o] * (1 - output_[o] * output_[o]);
            for (size_t i = 0; i < input_.size(); ++i) {
                input_error_[i] += delta * weights_(o, i);
                weights_(o, i) -= rate * delta * input_[i];
            }
            bias_[o] -= rate * delta;
        }
        return input_error_;
    }

    const std::vector<float>& weights() const { return weights_.cells(); }

private:
    Table<float> weights_;
    std::vector<float> bias_, output_, input_error_;
    std::span<const float> input_;
};

void train_epoch(std::vector<Layer>& layers, const Table<float>& inputs, const Table<float>& targets,
                 float rate) {
    std::vector<float> residual(targets.columns());
    for (size_t sample = 0; sample < inputs.rows(); ++sample) {
        std::span<const float> signal = inputs.row(sample);
        for (Layer& layer : layers) signal = layer.forward(signal);
        for (size_t k = 0; k < residual.size(); ++k) residual[k] = signal[k] - targets(sample, k);
        std::span<const float> error = residual;
        for (auto layer = layers.rbegin(); layer != layers.rend(); ++layer)
            error = layer->backward(error, rate);
    }
}

void backpropagation() {
    const Table<float> inputs(unknown(500), unknown(120), -1, 1);
    const Table<float> targets(inputs.rows(), unknown(10), -0.8, 0.8);
    std::vector<Layer> layers;
    layers.emplace_back(inputs.columns(), unknown(100));
    layers.emplace_back(unknown(100), unknown(50));
    layers.emplace_back(unknown(50), targets.columns());
    const float rate = unknown(0.005f);
    timed([&] { train_epoch(layers, inputs, targets, rate); });
    for (const Layer& layer : layers) keep(layer.weights());
}

// Machine learning: scoring a batch with gradient-boosted decision trees.

struct Tree {
    struct Node {
        int feature = -1;  // Negative in a leaf.
        float threshold = 0, value = 0;
        int left = 0, right = 0;
    };

    std::vector<Node> nodes;

    int grow(int depth, int features) {
        const int index = static_cast<int>(nodes.size());
        nodes.emplace_back();
        Node node;
        if (depth == 0 || (depth < 3 && uniform() < 0.2)) {
            node.value = static_cast<float>(uniform(-1, 1));
        } else {
            node.feature = static_cast<int>(uniform(0, features));
            node.threshold = static_cast<float>(uniform(0.1, 0.9));
            node.left = grow(depth - 1, features);
            node.right = grow(depth - 1, features);
        }
        nodes[index] = node;
        return index;
    }

    float predict(std::span<const float> features) const {
        const Node* node = &nodes[0];
        while (node->feature >= 0)
            node = &nodes[features[node->feature] < node->threshold ? node->left : node->right];
        return node->value;
    }
};

void score_batch(const std::vector<Tree>& trees, const Table<float>& batch, float shrinkage,
                 std::vector<float>& probability) {
    for (size_t i = 0; i < batch.rows(); ++i) {
        float margin = 0;
        for (const Tree& tree : trees) margin += shrinkage * tree.predict(batch.row(i));
        probability[i] = 1 / (1 + std::exp(-margin));
    }
}

void boosted_trees() {
    const Table<float> batch(unknown(4000), unknown(30), 0, 1);
    std::vector<Tree> trees(unknown(100));
    for (Tree& tree : trees) tree.grow(unknown(6), static_cast<int>(batch.columns()));
    std::vector<float> probability(batch.rows());
    const float shrinkage = unknown(0.1f);
    timed([&] { score_batch(trees, batch, shrinkage, probability); });
    keep(probability);
}

// Finance: the monthly cash flows of a pool of mortgages, with prepayments and defaults.

struct Loan {
    double balance, annual_rate, default_rate;
    int age, months_left;
};

struct CashFlows {
    std::vector<double> interest, principal, losses;

    void reset(size_t months) {
        interest.assign(months, 0);
        principal.assign(months, 0);
        losses.assign(months, 0);
    }
};

void project(const std::vector<Loan>& pool, const std::vector<double>& market_rate, double recovery,
             CashFlows& flows) {
    flows.reset(market_rate.size());
    for (const Loan& loan : pool) {
        const double rate = loan.annual_rate / 12;
        double balance = loan.balance;
        double payment = balance * rate / (1 - std::pow(1 + rate, -loan.months_left));
        for (int month = 0; month < loan.months_left; ++month) {
            const double seasoning = std::min(1.0, (loan.age + month) / 30.0);
            const double incentive = std::max(0.0, loan.annual_rate - market_rate[month]);
            const double prepay_rate = seasoning * (0.004 + 0.4 * incentive);
            const double interest = balance * rate;
            const double scheduled = std::min(payment - interest, balance);
            const double prepaid = (balance - scheduled) * prepay_rate;
            const double defaulted = (balance - scheduled) * loan.default_rate;
            flows.interest[month] += interest;
            flows.principal[month] += scheduled + prepaid + defaulted * recovery;
            flows.losses[month] += defaulted * (1 - recovery);
            balance -= scheduled + prepaid + defaulted;
            payment *= 1 - prepay_rate - loan.default_rate;
        }
    }
}

void mortgage_pool() {
    std::vector<Loan> pool(unknown(5000));
    for (Loan& loan : pool) {
        const int age = static_cast<int>(uniform(0, 120));
        loan = {uniform(8e4, 6e5), uniform(0.03, 0.08), uniform(1e-4, 1e-3), age, 360 - age};
    }
    const auto market_rate = noise<double>(unknown(360), 0.045, 0.06);
    const double recovery = unknown(0.65);
    CashFlows flows;
    timed([&] { project(pool, market_rate, recovery, flows); });
    keep(flows.interest);
    keep(flows.principal);
    keep(flows.losses);
}

// Geometry: counting the vehicles inside each of a city's polygonal zones.

struct Point {
    double x, y;
};

struct Polygon {
    std::vector<Point> corners;

    bool contains(const Point& p) const {
        bool inside = false;
        for (size_t i = 0, j = corners.size() - 1; i < corners.size(); j = i++) {
            const Point &a = corners[i], &b = corners[j];
            if ((a.y > p.y) != (b.y > p.y) && p.x < a.x + (b.x - a.x) * (p.y - a.y) / (b.y - a.y))
                inside = !inside;
        }
        return inside;
    }
};

void count_occupants(const std::vector<Polygon>& zones, const std::vector<Point>& vehicles,
                     std::vector<int>& counts) {
    for (size_t z = 0; z < zones.size(); ++z) {
        counts[z] = 0;
        for (const Point& vehicle : vehicles)
            if (zones[z].contains(vehicle)) ++counts[z];
    }
}

void geofence() {
    std::vector<Polygon> zones(unknown(24));
    for (Polygon& zone : zones) {
        const Point centre{uniform(20, 80), uniform(20, 80)};
        const int corners = static_cast<int>(uniform(20, 100));
        for (int i = 0; i < corners; ++i) {
            const double angle = 2 * std::numbers::pi * i / corners, radius = uniform(14, 20);
            zone.corners.push_back(
                {centre.x + radius * std::cos(angle), centre.y + radius * std::sin(angle)});
        }
    }
    std::vector<Point> vehicles(unknown(5000));
    for (Point& vehicle : vehicles) vehicle = {uniform(0, 100), uniform(0, 100)};
    std::vector<int> counts(zones.size());
    timed([&] { count_occupants(zones, vehicles, counts); });
    keep(counts);
}

// Geometry: posing a crowd of characters by linear blend skinning.

struct Bone {
    std::array<Vec3, 3> rows;
    Vec3 translation;

    Vec3 rotate(const Vec3& v) const { return {rows[0].dot(v), rows[1].dot(v), rows[2].dot(v)}; }
};

struct Vertex {
    Vec3 position, normal;
    std::array<uint8_t, 4> bones;
    std::array<float, 4> weights;
};

void skin(std::span<const Vertex> mesh, std::span<const Bone> pose, std::span<Vec3> positions,
          std::span<Vec3> normals) {
    for (size_t i = 0; i < mesh.size(); ++i) {
        const Vertex& vertex = mesh[i];
        Vec3 position, normal;
        for (int k = 0; k < 4; ++k) {
            const Bone& bone = pose[vertex.bones[k]];
            position += (bone.rotate(vertex.position) + bone.translation) * vertex.weights[k];
            normal += bone.rotate(vertex.normal) * vertex.weights[k];
        }
        positions[i] = position;
        normals[i] = normal * (1 / normal.length());
    }
}

void skinning() {
    const size_t bones = unknown(60);
    std::vector<Vertex> mesh(unknown(12000));
    for (Vertex& vertex : mesh) {
        vertex.position = random_point();
        vertex.normal = vertex.position * (1 / vertex.position.length());
        for (uint8_t& bone : vertex.bones)
            bone = static_cast<uint8_t>(uniform(0, static_cast<double>(bones)));
        for (float& weight : vertex.weights) weight = static_cast<float>(uniform(0.1, 1));
        const float total = std::accumulate(vertex.weights.begin(), vertex.weights.end(), 0.0f);
        for (float& weight : vertex.weights) weight /= total;
    }
    std::vector<std::vector<Bone>> poses(unknown(30), std::vector<Bone>(bones));
    for (auto& pose : poses) {
        for (Bone& bone : pose) {
            const float angle = static_cast<float>(uniform(-0.7, 0.7));
            const float c = std::cos(angle), s = std::sin(angle);
            bone = {{{{c, -s, 0}, {s, c, 0}, {0, 0, 1}}}, random_point()};
        }
    }
    std::vector<Vec3> positions(poses.size() * mesh.size()), normals(positions.size());
    timed([&] {
        for (size_t i = 0; i < poses.size(); ++i) {
            const size_t first = i * mesh.size();
            skin(mesh, poses[i], std::span(positions).subspan(first, mesh.size()),
                 std::span(normals).subspan(first, mesh.size()));
        }
    });
    keep_points(positions);
    keep_points(normals);
}

// Dynamic programming: the likeliest path through a hidden Markov model.

class Tagger {
public:
    Tagger(size_t states, size_t symbols)
        : transition_(states, states, -8, -1), emission_(states, symbols, -10, -2) {}

    std::vector<int> decode(const std::vector<int>& observed) const {
        const size_t states = transition_.rows();
        Table<int> came_from(observed.size(), states);
        std::vector<double> score(states), next(states);
        for (size_t s = 0; s < states; ++s) score[s] = emission_(s, observed[0]);
        for (size_t t = 1; t < observed.size(); ++t) {
            for (size_t to = 0; to < states; ++to) {
                double best = std::numeric_limits<double>::lowest();
                int best_from = 0;
                for (size_t from = 0; from < states; ++from) {
                    const double candidate = score[from] + transition_(from, to);
                    if (candidate > best) {
                        best = candidate;
                        best_from = static_cast<int>(from);
                    }
                }
                next[to] = best + emission_(to, observed[t]);
                came_from(t, to) = best_from;
            }
            std::swap(score, next);
        }
        std::vector<int> path(observed.size());
        path.back() = static_cast<int>(std::max_element(score.begin(), score.end()) - score.begin());
        for (size_t t = path.size() - 1; t > 0; --t) path[t - 1] = came_from(t, path[t]);
        return path;
    }

private:
    Table<double> transition_, emission_;  // Logarithms of probabilities.
};

void viterbi() {
    const int symbols = unknown(500);
    const Tagger tagger(unknown(45), symbols);
    const auto observed = noise<int>(unknown(3000), 0, symbols);
    std::vector<int> path;
    timed([&] { path = tagger.decode(observed); });
    keep(path);
}

// Dynamic programming: the most valuable cargo that fits within a weight limit.

struct Parcel {
    int weight, value;
};

std::vector<int> choose_cargo(const std::vector<Parcel>& parcels, int capacity) {
    const int count = static_cast<int>(parcels.size());
    std::vector<std::vector<int>> best(count + 1, std::vector<int>(capacity + 1));
    for (int i = 1; i <= count; ++i) {
        const Parcel& parcel = parcels[i - 1];
        for (int room = 0; room <= capacity; ++room) {
            best[i][room] = best[i - 1][room];
            if (parcel.weight <= room)
                best[i][room] = std::max(best[i][room], best[i - 1][room - parcel.weight] + parcel.value);
        }
    }
    std::vector<int> chosen;
    for (int i = count, room = capacity; i > 0; --i) {
        if (best[i][room] == best[i - 1][room]) continue;
        chosen.push_back(i - 1);
        room -= parcels[i - 1].weight;
    }
    return chosen;
}

void knapsack() {
    std::vector<std::vector<Parcel>> depots(unknown(200), std::vector<Parcel>(unknown(40)));
    for (auto& parcels : depots)
        for (Parcel& parcel : parcels)
            parcel = {static_cast<int>(uniform(5, 90)), static_cast<int>(uniform(10, 1000))};
    const int capacity = unknown(750);
    std::vector<std::vector<int>> loads(depots.size());
    timed([&] {
        for (size_t i = 0; i < depots.size(); ++i) loads[i] = choose_cargo(depots[i], capacity);
    });
    keep(loads);
}

}  // namespace

#define KERNEL(name) \
    bench::Kernel {  \
        #name, name  \
    }

int main(int count, char** words) {
    return bench::run(count, words,
                      {KERNEL(demosaic), KERNEL(undistort), KERNEL(equaliser), KERNEL(spectrogram),
                       KERNEL(lattice_boltzmann), KERNEL(cloth), KERNEL(lowess), KERNEL(rank_correlation),
                       KERNEL(backpropagation), KERNEL(boosted_trees), KERNEL(mortgage_pool),
                       KERNEL(geofence), KERNEL(skinning), KERNEL(viterbi), KERNEL(knapsack)});
}
