// Fifteen application-style kernels: the hot spots of fifteen imagined numerical programs.
#include <algorithm>
#include <array>
#include <cmath>
#include <complex>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <numbers>
#include <numeric>
#include <span>
#include <utility>
#include <vector>

#include "kernels.h"

using bench::keep;
using bench::noise;
using bench::timed;
using bench::uniform;
using bench::unknown;
using std::size_t;
using std::numbers::pi;

namespace {

class Raster {
public:
    Raster(int rows, int cols) : rows_(rows), cols_(cols), cells_(rows * cols) {}
    double& operator()(int r, int c) { return cells_[r * cols_ + c]; }
    double operator()(int r, int c) const { return cells_[r * cols_ + c]; }
    int rows() const { return rows_; }
    int cols() const { return cols_; }
    const std::vector<double>& cells() const { return cells_; }

private:
    int rows_;
    int cols_;
    std::vector<double> cells_;
};

struct IceCap {
    Raster bed;
    Raster thickness;
    Raster diffusivity;
    double dx = 1000.0;
    double softness = 2.8e-5;
    double snowline = 900.0;

    IceCap(int rows, int cols) : bed(rows, cols), thickness(rows, cols), diffusivity(rows - 1, cols - 1) {}
    double surface(int r, int c) const { return bed(r, c) + thickness(r, c); }

    void advance(double dt) {
        for (int r = 0; r < diffusivity.rows(); ++r) {
            for (int c = 0; c < diffusivity.cols(); ++c) {
                double h = 0.25 * (thickness(r, c) + thickness(r + 1, c) + thickness(r, c + 1) +
                                   thickness(r + 1, c + 1));
                double sx = surface(r, c + 1) - surface(r, c) + surface(r + 1, c + 1) - surface(r + 1, c);
                double sy = surface(r + 1, c) - surface(r, c) + surface(r + 1, c + 1) - surface(r, c + 1);
                diffusivity(r, c) = softness * h * h * h * h * h * (sx * sx + sy * sy) / (4 * dx * dx);
            }
        }
        Raster next = thickness;
        const Raster& d = diffusivity;
        for (int r = 1; r < bed.rows() - 1; ++r) {
            for (int c = 1; c < bed.cols() - 1; ++c) {
                double s = surface(r, c);
                double east = (d(r, c) + d(r - 1, c)) * (surface(r, c + 1) - s);
                double west = (d(r, c - 1) + d(r - 1, c - 1)) * (s - surface(r, c - 1));
                double north = (d(r, c) + d(r, c - 1)) * (surface(r + 1, c) - s);
                double south = (d(r - 1, c) + d(r - 1, c - 1)) * (s - surface(r - 1, c));
                double balance = std::min(0.004 * (s - snowline), 1.5);
                double rate = (east - west + north - south) / (2 * dx * dx) + balance;
                next(r, c) = std::max(0.0, thickness(r, c) + dt * rate);
            }
        }
        thickness = std::move(next);
    }
};

// Glaciology: an ice cap spreads under the shallow-ice approximation.
void ice_cap_flow() {
    IceCap cap(unknown(180), unknown(230));
    for (int r = 0; r < cap.bed.rows(); ++r) {
        for (int c = 0; c < cap.bed.cols(); ++c) {
            cap.bed(r, c) = 500 + 60 * std::sin(0.07 * r) * std::cos(0.05 * c);
            double radius = std::hypot(r - 90.0, c - 115.0) / 80;
            cap.thickness(r, c) = std::max(0.0, 700 * (1 - radius * radius));
        }
    }
    const int steps = unknown(130);
    timed([&] {
        for (int step = 0; step < steps; ++step) cap.advance(0.02);
    });
    keep(cap.thickness.cells());
}

struct Clade {
    int left = -1;
    int right = -1;
    std::vector<double> transition;
    std::vector<double> partials;
};

// Phylogenetics: the likelihood of a protein alignment on a tree, by pruning with rescaling.
void protein_tree_likelihood() {
    const int taxa = unknown(24);
    const int sites = unknown(900);
    const int states = unknown(20);
    std::vector<Clade> tree(2 * taxa - 1);
    for (int n = 0; n < static_cast<int>(tree.size()); n++) {
        Clade& node = tree[n];
        node.transition = noise<double>(states * states, 0.002, 0.02);
        for (int a = 0; a < states; a++) node.transition[a * states + a] += 0.78;
        node.partials.assign(sites * states, 0.0);
        if (n < taxa) {
            for (int s = 0; s < sites; s++) node.partials[s * states + int(uniform(0, states))] = 1.0;
        } else {
            node.left = 2 * (n - taxa);
            node.right = node.left + 1;
        }
    }
    std::vector<double> siteLogL(sites);
    timed([&] {
        std::fill(siteLogL.begin(), siteLogL.end(), 0.0);
        for (Clade& node : tree) {
            if (node.left < 0) continue;
            const Clade& l = tree[node.left];
            const Clade& r = tree[node.right];
            for (int s = 0; s < sites; s++) {
                double largest = 0.0;
                for (int a = 0; a < states; a++) {
                    double fromLeft = 0.0;
                    double fromRight = 0.0;
                    for (int b = 0; b < states; b++) {
                        fromLeft += l.transition[a * states + b] * l.partials[s * states + b];
                        fromRight += r.transition[a * states + b] * r.partials[s * states + b];
                    }
                    node.partials[s * states + a] = fromLeft * fromRight;
                    if (fromLeft * fromRight > largest) largest = fromLeft * fromRight;
                }
                for (int a = 0; a < states; a++) node.partials[s * states + a] /= largest;
                siteLogL[s] += std::log(largest);
            }
        }
        for (int s = 0; s < sites; s++) {
            auto first = tree.back().partials.begin() + s * states;
            siteLogL[s] += std::log(std::accumulate(first, first + states, 0.0) / states);
        }
    });
    keep(siteLogL);
}

struct Visibility {
    float u;
    float v;
    int plane;
    std::complex<float> value;
    bool flagged;
};

class WGridder {
public:
    using Complex = std::complex<float>;

    WGridder(int size, int support, int planes) : m_size(size), m_support(support), m_grid(size * size) {
        for (int p = 0; p < planes; ++p) {
            auto& taps = m_kernels.emplace_back();
            for (int y = -support; y <= support; ++y) {
                for (int x = -support; x <= support; ++x) {
                    const float r2 = float(x * x + y * y);
                    taps.push_back(std::polar(std::exp(-0.06f * r2), 0.01f * p * r2));
                }
            }
        }
    }

    void add(const Visibility& vis) {
        const int cu = int(std::lround(vis.u)) + m_size / 2;
        const int cv = int(std::lround(vis.v)) + m_size / 2;
        const Complex* tap = m_kernels[std::abs(vis.plane)].data();
        for (int y = cv - m_support; y <= cv + m_support; ++y) {
            for (int x = cu - m_support; x <= cu + m_support; ++x) {
                m_grid[y * m_size + x] += vis.value * (vis.plane < 0 ? std::conj(*tap) : *tap);
                ++tap;
            }
        }
    }

    const std::vector<Complex>& grid() const { return m_grid; }

private:
    int m_size;
    int m_support;
    std::vector<Complex> m_grid;
    std::vector<std::vector<Complex>> m_kernels;
};

// Radio astronomy: visibilities are convolved onto the uv plane with w-projection kernels.
void visibility_gridding() {
    WGridder gridder(unknown(384), unknown(7), unknown(16));
    std::vector<Visibility> data(unknown(24000));
    for (auto& vis : data) {
        vis.u = float(uniform(-170, 170));
        vis.v = float(uniform(-170, 170));
        vis.plane = int(uniform(-15.9, 15.9));
        vis.value = {float(uniform(-1, 2)), float(uniform(-1, 1))};
        vis.flagged = uniform() < 0.05;
    }
    timed([&] {
        for (const auto& vis : data) {
            if (!vis.flagged) gridder.add(vis);
        }
    });
    std::vector<float> amplitude;
    for (auto cell : gridder.grid()) amplitude.push_back(std::abs(cell));
    keep(amplitude);
}

std::vector<double> compoundNegativeBinomial(const std::vector<double>& severity, double r, double beta,
                                             size_t points) {
    const double a = beta / (1 + beta);
    const double b = (r - 1) * a;
    std::vector<double> density{std::pow(1 + beta * (1 - severity[0]), -r)};
    for (size_t k = 1; k < points; ++k) {
        double total = 0;
        for (size_t j = 1; j <= k && j < severity.size(); ++j) {
            total += (a + b * j / k) * severity[j] * density[k - j];
        }
        density.push_back(total / (1 - a * severity[0]));
    }
    return density;
}

// Reinsurance: stop-loss premiums from Panjer's recursion for the aggregate claims.
void stop_loss_premiums() {
    const size_t points = unknown(6000);
    std::vector<double> severity(unknown(1200));
    for (size_t j = 0; j < severity.size(); ++j) severity[j] = std::pow(1 + j / 90.0, -3.2);
    const double mass = std::accumulate(severity.begin(), severity.end(), 0.0);
    for (double& p : severity) p /= mass;
    std::vector<double> premium(points);
    timed([&] {
        const auto density = compoundNegativeBinomial(severity, 8.0, 3.5, points);
        double tail = 0;
        double excess = 0;
        for (size_t d = points; d-- > 0;) {
            excess += tail;
            premium[d] = excess;
            tail += density[d];
        }
    });
    keep(premium);
}

struct Hysteron {
    float up;
    float down;
    float weight;
    signed char state = -1;

    float respond(float field) {
        if (field >= up) {
            state = 1;
        } else if (field <= down) {
            state = -1;
        }
        return weight * state;
    }
};

// Power engineering: the magnetisation of a transformer core under a Preisach hysteresis model.
void core_hysteresis() {
    const int levels = unknown(90);
    std::vector<Hysteron> relays;
    for (int i = 0; i < levels; ++i) {
        for (int j = 0; j < i; ++j) {
            const float up = float(2 * i - levels) / 64;
            const float down = float(2 * j - levels) / 64;
            relays.push_back({up, down, std::exp(-(up * up + down * down))});
        }
    }
    std::vector<float> field(unknown(1800));
    for (size_t t = 0; t < field.size(); ++t) {
        field[t] = float(std::sin(0.021 * t) + 0.3 * std::sin(0.105 * t + 0.4));
    }
    std::vector<double> magnetisation;
    timed([&] {
        magnetisation.clear();
        for (float h : field) {
            double m = 0;
            for (auto& relay : relays) m += relay.respond(h);
            magnetisation.push_back(m / relays.size());
        }
    });
    keep(magnetisation);
}

// Macroeconomics: a household's consumption rule by the endogenous grid method.
void household_savings() {
    using Vec = std::vector<double>;
    using Mat = std::vector<Vec>;
    const int nA = unknown(500);
    const int nY = unknown(11);
    const int iterations = unknown(40);
    const double beta = 0.96;
    const double R = 1.03;
    const double gamma = unknown(2.5);
    Vec assets(nA);
    Vec income(nY);
    Mat P(nY, Vec(nY));
    Mat c(nY, Vec(nA));
    for (int i = 0; i < nA; i++) assets[i] = 60.0 * i * i / (nA * nA);
    for (int y = 0; y < nY; y++) {
        income[y] = std::exp(0.15 * (y - nY / 2));
        for (int z = 0; z < nY; z++) P[y][z] = std::exp(-0.7 * (y - z) * (y - z));
        const double total = std::reduce(P[y].begin(), P[y].end());
        for (double& p : P[y]) p /= total;
        for (int i = 0; i < nA; i++) c[y][i] = income[y] + 0.05 * assets[i];
    }
    timed([&] {
        for (int it = 0; it < iterations; it++) {
            Mat marginal = c;
            for (Vec& row : marginal) {
                for (double& x : row) x = std::pow(x, -gamma);
            }
            for (int y = 0; y < nY; y++) {
                Vec cash(nA);
                for (int i = 0; i < nA; i++) {
                    double expected = 0;
                    for (int z = 0; z < nY; z++) expected += P[y][z] * marginal[z][i];
                    cash[i] = std::pow(beta * R * expected, -1 / gamma) + assets[i];
                }
                int k = 0;
                for (int i = 0; i < nA; i++) {
                    const double m = R * assets[i] + income[y];
                    while (k < nA - 2 && cash[k + 1] < m) k++;
                    const double w = (m - cash[k]) / (cash[k + 1] - cash[k]);
                    c[y][i] = m - std::max(0.0, std::lerp(assets[k], assets[k + 1], w));
                }
            }
        }
    });
    keep(c);
}

struct Probe {
    unsigned elements;
    unsigned samples;
    float pitch;
    float samplesPerMm;
    float fNumber;
};

float focusAt(const Probe& probe, std::span<const int16_t> rf, float x, float z) {
    const float halfAperture = z / (2 * probe.fNumber);
    float sum = 0.f;
    for (unsigned e = 0; e < probe.elements; ++e) {
        const float offset = (e - 0.5f * probe.elements) * probe.pitch - x;
        if (std::fabs(offset) > halfAperture) continue;
        const float delay = (z + std::sqrt(z * z + offset * offset)) * probe.samplesPerMm;
        const auto whole = static_cast<unsigned>(delay);
        if (whole + 1 >= probe.samples) continue;
        const auto trace = rf.subspan(e * probe.samples, probe.samples);
        const float fraction = delay - whole;
        const float taper = 1.f - (offset * offset) / (halfAperture * halfAperture);
        sum += taper * ((1.f - fraction) * trace[whole] + fraction * trace[whole + 1]);
    }
    return sum;
}

// Medical ultrasound: a plane-wave image by delay-and-sum with a growing aperture.
void ultrasound_beamforming() {
    const Probe probe{unknown(96u), unknown(2048u), unknown(0.3f), unknown(16.2f), unknown(1.2f)};
    const auto rf = noise<int16_t>(probe.elements * probe.samples, -2000, 2000);
    const unsigned lines = unknown(112u);
    const unsigned depths = unknown(320u);
    std::vector<float> image(lines * depths);
    timed([&] {
        for (unsigned line = 0; line < lines; ++line) {
            const float x = (line - 0.5f * lines) * 0.25f;
            for (unsigned d = 0; d < depths; ++d) {
                image[d * lines + line] = focusAt(probe, rf, x, 5.f + 0.15f * d);
            }
        }
    });
    keep(image);
}

struct Vec3 {
    double x = 0;
    double y = 0;
    double z = 0;

    friend Vec3 operator+(Vec3 a, Vec3 b) { return {a.x + b.x, a.y + b.y, a.z + b.z}; }
    friend Vec3 operator-(Vec3 a, Vec3 b) { return {a.x - b.x, a.y - b.y, a.z - b.z}; }
    friend Vec3 operator*(double s, Vec3 a) { return {s * a.x, s * a.y, s * a.z}; }
    double dot(Vec3 b) const { return x * b.x + y * b.y + z * b.z; }
    Vec3 cross(Vec3 b) const { return {y * b.z - z * b.y, z * b.x - x * b.z, x * b.y - y * b.x}; }
    double length() const { return std::sqrt(dot(*this)); }
};

struct Filament {
    std::vector<Vec3> markers;
    double circulation = 0;
    double core = 0;

    Vec3 inducedAt(const Vec3& point) const {
        Vec3 velocity;
        for (size_t i = 0; i + 1 < markers.size(); ++i) {
            const Vec3 r1 = point - markers[i];
            const Vec3 r2 = point - markers[i + 1];
            const double l1 = r1.length();
            const double l2 = r2.length();
            const Vec3 segment = r1 - r2;
            const double denominator = l1 * l2 * (l1 * l2 + r1.dot(r2)) + core * core * segment.dot(segment);
            velocity = velocity + (circulation / (4 * pi) * (l1 + l2) / denominator) * r1.cross(r2);
        }
        return velocity;
    }
};

// Wind energy: the tip vortices of a turbine convect under their own induced velocity.
void turbine_free_wake() {
    std::vector<Filament> wake(unknown(3));
    const int ages = unknown(400);
    for (size_t blade = 0; blade < wake.size(); ++blade) {
        wake[blade].circulation = 45;
        wake[blade].core = 1.5;
        for (int i = 0; i < ages; ++i) {
            const double azimuth = 0.15 * i + 2 * pi * blade / wake.size();
            wake[blade].markers.push_back({0.9 * i, 60 * std::cos(azimuth), 60 * std::sin(azimuth)});
        }
    }
    const Vec3 wind{9.0, 0.5, 0.0};
    timed([&] {
        auto moved = wake;
        for (auto& filament : moved) {
            for (auto& marker : filament.markers) {
                Vec3 velocity = wind;
                for (const auto& source : wake) velocity = velocity + source.inducedAt(marker);
                marker = marker + 0.1 * velocity;
            }
        }
        wake.swap(moved);
    });
    for (const auto& filament : wake) {
        for (const auto& p : filament.markers) keep(std::vector{p.x, p.y, p.z});
    }
}

template <class Real>
class SectionalAerosol {
public:
    explicit SectionalAerosol(int bins)
        : bins(bins), volume(bins), kernel(bins * bins), share(bins * bins), target(bins * bins) {
        for (int i = 0; i < bins; ++i) volume[i] = std::pow(Real(1.4), Real(i));
        for (int i = 0; i < bins; ++i) {
            for (int j = 0; j < bins; ++j) {
                const Real ratio = std::cbrt(volume[i] / volume[j]);
                const Real merged = volume[i] + volume[j];
                const auto above = std::upper_bound(volume.begin(), volume.end(), merged);
                const int k = std::min(int(above - volume.begin()) - 1, bins - 2);
                kernel[i * bins + j] = Real(1e-4) * (2 + ratio + 1 / ratio);
                target[i * bins + j] = k;
                const Real width = volume[k + 1] - volume[k];
                share[i * bins + j] = std::max(Real(0), (volume[k + 1] - merged) / width);
            }
        }
    }

    void coagulate(std::span<Real> number, Real dt) const {
        std::vector<Real> change(bins);
        for (int i = 0; i < bins; ++i) {
            for (int j = 0; j <= i; ++j) {
                const int pair = i * bins + j;
                Real rate = kernel[pair] * number[i] * number[j];
                if (i == j) rate /= 2;
                change[i] -= rate;
                change[j] -= rate;
                change[target[pair]] += share[pair] * rate;
                change[target[pair] + 1] += (1 - share[pair]) * rate;
            }
        }
        std::transform(number.begin(), number.end(), change.begin(), number.begin(),
                       [dt](Real n, Real dn) { return std::max(Real(0), n + dt * dn); });
    }

private:
    int bins;
    std::vector<Real> volume;
    std::vector<Real> kernel;
    std::vector<Real> share;
    std::vector<int> target;
};

// Air quality: smoke particles coagulate between size bins in every cell of a plume.
void smoke_coagulation() {
    const int bins = unknown(44);
    const int cells = unknown(2500);
    const SectionalAerosol<double> aerosol(bins);
    auto number = noise<double>(cells * bins, 5, 10);
    for (int i = 0; i < cells * bins; ++i) number[i] *= std::exp(-0.25 * (i % bins));
    timed([&] {
        for (int cell = 0; cell < cells; ++cell) {
            aerosol.coagulate(std::span(number).subspan(cell * bins, bins), 0.5);
        }
    });
    keep(number);
}

void sweep(int nx, int ny, int ng, double mu, double eta, double wt, const double* sigt, const double* src,
           double* psix, double* psiy, double* phi) {
    int i, j, g;
    int i0 = mu > 0 ? 0 : nx - 1;
    int j0 = eta > 0 ? 0 : ny - 1;
    int di = mu > 0 ? 1 : -1;
    int dj = eta > 0 ? 1 : -1;
    double cx = 2.0 * std::fabs(mu);
    double cy = 2.0 * std::fabs(eta);
    for (i = 0; i < nx * ng; i++) psiy[i] = 0.0;
    for (j = j0; j >= 0 && j < ny; j += dj) {
        for (g = 0; g < ng; g++) psix[g] = 0.0;
        for (i = i0; i >= 0 && i < nx; i += di) {
            for (g = 0; g < ng; g++) {
                int k = (j * nx + i) * ng + g;
                double psi = (src[k] + cx * psix[g] + cy * psiy[i * ng + g]) / (sigt[k] + cx + cy);
                psix[g] = 2.0 * psi - psix[g];
                psiy[i * ng + g] = 2.0 * psi - psiy[i * ng + g];
                if (psix[g] < 0.0) psix[g] = 0.0;
                if (psiy[i * ng + g] < 0.0) psiy[i * ng + g] = 0.0;
                phi[k] += wt * psi;
            }
        }
    }
}

// Reactor shielding: one source iteration of multigroup discrete-ordinates neutron transport.
void neutron_sweep() {
    int nx = unknown(70);
    int ny = unknown(60);
    int ng = unknown(14);
    int nang = unknown(96);
    int n = nx * ny * ng;
    std::vector<double> sigt = noise<double>(n, 0.4, 2.0);
    std::vector<double> q = noise<double>(n);
    std::vector<double> phi(n), src(n), psix(ng), psiy(nx * ng);
    timed([&] {
        for (int k = 0; k < n; k++) {
            src[k] = q[k] + 0.5 * sigt[k] * phi[k];
            if (k % ng != 0) src[k] += 0.2 * sigt[k - 1] * phi[k - 1];
        }
        phi.assign(n, 0.0);
        for (int m = 0; m < nang; m++) {
            double omega = 2.0 * pi * (m + 0.5) / nang;
            sweep(nx, ny, ng, 0.82 * std::cos(omega), 0.82 * std::sin(omega), 1.0 / nang, &sigt[0], &src[0],
                  &psix[0], &psiy[0], &phi[0]);
        }
    });
    keep(phi);
}

enum class Answer : uint8_t { wrong, right, omitted };

struct TestItem {
    double discrimination;
    double difficulty;
    double guessing;

    double chance(double ability) const {
        return guessing + (1 - guessing) / (1 + std::exp(-discrimination * (ability - difficulty)));
    }
};

// Psychometrics: the expectation step in calibrating an exam under a three-parameter logistic model.
void exam_calibration() {
    const size_t n_pupils = unknown(3000);
    const size_t n_items = unknown(60);
    const size_t n_nodes = unknown(41);
    std::vector<TestItem> items;
    while (items.size() < n_items) items.push_back({uniform(0.6, 2), uniform(-2, 2), uniform(0.1, 0.25)});
    std::vector<std::vector<Answer>> sheets(n_pupils);
    for (auto& sheet : sheets) {
        const double ability = uniform(-2, 2);
        for (const auto& item : items) {
            const Answer given = uniform() < item.chance(ability) ? Answer::right : Answer::wrong;
            sheet.push_back(uniform() < 0.08 ? Answer::omitted : given);
        }
    }
    std::vector<double> attempts;
    std::vector<double> successes;
    timed([&] {
        attempts.assign(n_items * n_nodes, 0);
        successes.assign(n_items * n_nodes, 0);
        std::vector<double> prior;
        std::vector<double> curve(n_items * n_nodes);
        for (size_t q = 0; q < n_nodes; ++q) {
            const double theta = -4 + 8.0 * q / (n_nodes - 1);
            prior.push_back(std::exp(-theta * theta / 2));
            for (size_t i = 0; i < n_items; ++i) curve.at(i * n_nodes + q) = items[i].chance(theta);
        }
        for (const auto& sheet : sheets) {
            auto posterior = prior;
            for (size_t i = 0; i < n_items; ++i) {
                if (sheet[i] == Answer::omitted) continue;
                for (size_t q = 0; q < n_nodes; ++q) {
                    const double p = curve.at(i * n_nodes + q);
                    posterior[q] *= sheet[i] == Answer::right ? p : 1 - p;
                }
            }
            const double evidence = std::accumulate(posterior.begin(), posterior.end(), 0.0);
            std::ranges::for_each(posterior, [=](double& w) { w /= evidence; });
            for (size_t i = 0; i < n_items; ++i) {
                if (sheet[i] == Answer::omitted) continue;
                for (size_t q = 0; q < n_nodes; ++q) {
                    attempts[i * n_nodes + q] += posterior[q];
                    if (sheet[i] == Answer::right) successes[i * n_nodes + q] += posterior[q];
                }
            }
        }
    });
    for (size_t k = 0; k < attempts.size(); ++k) successes[k] /= attempts[k] + 1;
    keep(successes);
}

class LayeredDecoder {
public:
    struct Circulant {
        int column;
        int shift;
    };

    LayeredDecoder(std::vector<std::vector<Circulant>> layers, int lifting)
        : layers_(std::move(layers)), z_(lifting) {}

    std::vector<int16_t> Decode(const std::vector<int8_t>& channel, int iterations) {
        std::vector<int16_t> belief(channel.begin(), channel.end());
        size_t edges = 0;
        for (const auto& layer : layers_) edges += layer.size() * z_;
        messages_.assign(edges, 0);
        while (iterations-- > 0) {
            int8_t* message = messages_.data();
            for (const auto& layer : layers_) {
                for (int row = 0; row < z_; ++row) {
                    UpdateCheck(layer, row, message, belief);
                    message += layer.size();
                }
            }
        }
        return belief;
    }

private:
    void UpdateCheck(const std::vector<Circulant>& layer, int row, int8_t* message,
                     std::vector<int16_t>& belief) const {
        int least = 63;
        int second = 63;
        bool negative = false;
        for (size_t e = 0; e < layer.size(); ++e) {
            const int v = belief[layer[e].column * z_ + (row + layer[e].shift) % z_] - message[e];
            second = std::min(second, std::max(least, std::abs(v)));
            least = std::min(least, std::abs(v));
            negative ^= v < 0;
        }
        for (size_t e = 0; e < layer.size(); ++e) {
            int16_t& bit = belief[layer[e].column * z_ + (row + layer[e].shift) % z_];
            const int v = bit - message[e];
            const int magnitude = (std::abs(v) == least ? second : least) * 3 / 4;
            message[e] = static_cast<int8_t>(negative != (v < 0) ? -magnitude : magnitude);
            bit = static_cast<int16_t>(std::clamp(v + message[e], -511, 511));
        }
    }

    std::vector<std::vector<Circulant>> layers_;
    int z_;
    std::vector<int8_t> messages_;
};

// Satellite modem: layered min-sum decoding of a quasi-cyclic LDPC code in fixed point.
void ldpc_decoding() {
    const int lifting = unknown(360);
    const int columns = unknown(36);
    std::vector<std::vector<LayeredDecoder::Circulant>> layers(unknown(18));
    for (auto& layer : layers) {
        for (int column = 0; column < columns; ++column) {
            if (uniform() < 0.22) layer.push_back({column, static_cast<int>(uniform(0, lifting))});
        }
    }
    LayeredDecoder decoder(layers, lifting);
    const auto channel = noise<int8_t>(columns * lifting, -5, 25);
    const int iterations = unknown(30);
    std::vector<int16_t> belief;
    timed([&] { belief = decoder.Decode(channel, iterations); });
    keep(belief);
}

struct Catchment {
    struct Weather {
        float rain;
        float temperature;
        float evaporation;
    };

    float meltFactor;
    float capacity;
    float quickRate;
    float slowRate;
    float snow = 0;
    float soil = 50;
    float groundwater = 20;
    std::array<float, 3> cascade{};

    float day(const Weather& w) {
        float input = 0;
        if (w.temperature < 0) {
            snow += w.rain;
        } else {
            const float melt = std::min(snow, meltFactor * w.temperature);
            snow -= melt;
            input = w.rain + melt;
        }
        const float wetness = std::min(soil / capacity, 1.0f);
        const float runoff = input * wetness * wetness;
        soil += input - runoff - w.evaporation * wetness;
        float flow = 0.7f * runoff;
        for (float& store : cascade) {
            store += flow;
            flow = quickRate * store;
            store -= flow;
        }
        groundwater += 0.3f * runoff;
        const float baseflow = slowRate * groundwater;
        groundwater -= baseflow;
        return flow + baseflow;
    }
};

// Hydrology: an ensemble of snow and rainfall-runoff models is scored against a river gauge.
void runoff_ensemble() {
    std::vector<Catchment::Weather> record(unknown(3650));
    for (size_t t = 0; t < record.size(); ++t) {
        const double season = std::sin(2 * pi * t / 365);
        record[t].rain = float(std::max(0.0, uniform(-12, 14)));
        record[t].temperature = float(7 + 10 * season + uniform(-5, 5));
        record[t].evaporation = float(1.6 + 1.4 * season);
    }
    const auto gauged = noise<float>(record.size(), 0.5, 4);
    std::vector<Catchment> members;
    for (int m = unknown(400); m > 0; --m) {
        members.push_back({.meltFactor = float(uniform(1, 5)),
                           .capacity = float(uniform(100, 400)),
                           .quickRate = float(uniform(0.1, 0.5)),
                           .slowRate = float(uniform(0.005, 0.05))});
    }
    std::vector<double> rmse(members.size());
    timed([&] {
        std::ranges::transform(members, rmse.begin(), [&](Catchment model) {
            double squares = 0;
            for (size_t t = 0; t < record.size(); ++t) {
                const double miss = model.day(record[t]) - gauged[t];
                if (t >= 365) squares += miss * miss;
            }
            return std::sqrt(squares / (record.size() - 365));
        });
    });
    keep(rmse);
}

class GravityModel {
public:
    explicit GravityModel(long degree) : N(degree), C(at(N + 1, 0)), S(C), A(C), B(C), P(C) {
        for (long n = 1; n <= N; ++n) {
            for (long m = 0; m <= n; ++m) {
                C[at(n, m)] = uniform(-1e-5, 1e-5) / (n * n);
                S[at(n, m)] = uniform(-1e-5, 1e-5) / (n * n);
                if (m == n) continue;
                A[at(n, m)] = std::sqrt((4.0 * n * n - 1) / (n * n - m * m));
                B[at(n, m)] = n > m + 1 ? A[at(n, m)] / A[at(n - 1, m)] : 0.0;
            }
        }
    }

    double anomaly(double lat, double lon, double radiusRatio) {
        const double t = std::sin(lat);
        const double u = std::cos(lat);
        std::vector<double> cosm(N + 1, 1.0);
        std::vector<double> sinm(N + 1, 0.0);
        P[0] = 1;
        for (long m = 1; m <= N; ++m) {
            cosm[m] = std::cos(m * lon);
            sinm[m] = std::sin(m * lon);
            P[at(m, m)] = u * std::sqrt(m == 1 ? 3.0 : 1 + 0.5 / m) * P[at(m - 1, m - 1)];
        }
        for (long m = 0; m < N; ++m) {
            P[at(m + 1, m)] = A[at(m + 1, m)] * t * P[at(m, m)];
            for (long n = m + 2; n <= N; ++n) {
                P[at(n, m)] = A[at(n, m)] * t * P[at(n - 1, m)] - B[at(n, m)] * P[at(n - 2, m)];
            }
        }
        double total = 0;
        for (long n = 2; n <= N; ++n) {
            double term = 0;
            for (long m = 0; m <= n; ++m) {
                term += P[at(n, m)] * (C[at(n, m)] * cosm[m] + S[at(n, m)] * sinm[m]);
            }
            total += (n - 1) * std::pow(radiusRatio, n) * term;
        }
        return 9.8e5 * total;
    }

private:
    static long at(long n, long m) { return n * (n + 1) / 2 + m; }

    long N;
    std::vector<double> C, S, A, B, P;
};

// Geodesy: gravity anomalies along a survey flight from a spherical-harmonic model.
void gravity_anomalies() {
    GravityModel model(unknown(120L));
    std::vector<double> milligals(unknown(350));
    timed([&] {
        for (size_t k = 0; k < milligals.size(); ++k) {
            milligals[k] = model.anomaly(-0.9 + 0.005 * k, 0.3 + 0.011 * k, 0.9993);
        }
    });
    keep(milligals);
}

using Voigt = std::array<double, 6>;

Voigt projector(const double (&a)[3], const double (&b)[3]) {
    return {a[0] * b[0],
            a[1] * b[1],
            a[2] * b[2],
            a[1] * b[2] + a[2] * b[1],
            a[0] * b[2] + a[2] * b[0],
            a[0] * b[1] + a[1] * b[0]};
}

double resolve(const Voigt& stress, const Voigt& onto) {
    return std::inner_product(stress.begin(), stress.end(), onto.begin(), 0.0);
}

// Metal fatigue: the critical plane at each node of a crankshaft fillet, by Findley's criterion.
void critical_plane_fatigue() {
    std::vector<std::vector<Voigt>> histories(unknown(90), std::vector<Voigt>(unknown(72)));
    for (auto& history : histories) {
        for (auto& stress : history) std::ranges::generate(stress, [] { return uniform(-180, 240); });
    }
    std::vector<std::pair<Voigt, Voigt>> planes;
    const int divisions = unknown(9);
    for (int i = 0; i < divisions * divisions * divisions; ++i) {
        const double theta = pi * (i % divisions + 0.5) / divisions;
        const double phi = pi * (i / divisions % divisions) / divisions;
        const double chi = pi * (i / (divisions * divisions)) / divisions;
        const double n[3] = {std::sin(theta) * std::cos(phi), std::sin(theta) * std::sin(phi),
                             std::cos(theta)};
        const double d[3] = {std::cos(chi) * n[2] * std::cos(phi) - std::sin(chi) * std::sin(phi),
                             std::cos(chi) * n[2] * std::sin(phi) + std::sin(chi) * std::cos(phi),
                             -std::cos(chi) * std::sin(theta)};
        planes.emplace_back(projector(n, n), projector(n, d));
    }
    std::vector<double> usage(histories.size());
    timed([&] {
        auto out = usage.begin();
        for (const auto& history : histories) {
            double worst = 0;
            for (const auto& [normal, shear] : planes) {
                double tauMin = 1e30;
                double tauMax = -1e30;
                double sigmaMax = -1e30;
                for (const auto& stress : history) {
                    const double tau = resolve(stress, shear);
                    tauMin = std::min(tauMin, tau);
                    tauMax = std::max(tauMax, tau);
                    sigmaMax = std::max(sigmaMax, resolve(stress, normal));
                }
                worst = std::max(worst, (tauMax - tauMin) / 2 + 0.3 * sigmaMax);
            }
            *out++ = worst / 520;
        }
    });
    keep(usage);
}

}  // namespace

int main(int count, char** words) {
    return bench::run(count, words,
                      {{"ice_cap_flow", ice_cap_flow},
                       {"protein_tree_likelihood", protein_tree_likelihood},
                       {"visibility_gridding", visibility_gridding},
                       {"stop_loss_premiums", stop_loss_premiums},
                       {"core_hysteresis", core_hysteresis},
                       {"household_savings", household_savings},
                       {"ultrasound_beamforming", ultrasound_beamforming},
                       {"turbine_free_wake", turbine_free_wake},
                       {"smoke_coagulation", smoke_coagulation},
                       {"neutron_sweep", neutron_sweep},
                       {"exam_calibration", exam_calibration},
                       {"ldpc_decoding", ldpc_decoding},
                       {"runoff_ensemble", runoff_ensemble},
                       {"gravity_anomalies", gravity_anomalies},
                       {"critical_plane_fatigue", critical_plane_fatigue}});
}
