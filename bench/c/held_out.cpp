// Fifteen application-style kernels: the hot spots of imagined numerical programs from different fields.
#include "kernels.h"

#include <array>
#include <cmath>
#include <complex>
#include <numbers>
#include <numeric>
#include <span>
#include <utility>

using bench::keep;
using bench::noise;
using bench::timed;
using bench::uniform;
using bench::unknown;

namespace {

constexpr double pi = std::numbers::pi;

struct Spot {
    float x, y;
    float range;
    float weight;
};

class DoseGrid {
public:
    DoseGrid(int nx, int ny, int nz, float spacing)
        : nx_(nx), ny_(ny), nz_(nz), spacing_(spacing), dose_(nx * ny * nz) {}

    void clear() { std::fill(dose_.begin(), dose_.end(), 0.0f); }
    const std::vector<float>& values() const { return dose_; }

    void deposit(const Spot& spot, const std::vector<float>& bragg) {
        const int reach = 9;
        const int ci = static_cast<int>(spot.x / spacing_);
        const int cj = static_cast<int>(spot.y / spacing_);
        for (int k = 0; k < nz_; ++k) {
            const float depth = (k + 0.5f) * spacing_;
            const float u = 100.0f * depth / spot.range;
            const size_t bin = static_cast<size_t>(u);
            if (bin + 1 >= bragg.size()) break;
            const float axial = bragg[bin] + (u - bin) * (bragg[bin + 1] - bragg[bin]);
            const float variance = 9.0f + 0.0006f * depth * depth;
            const float peak = spot.weight * axial / (6.2831853f * variance);
            for (int j = std::max(0, cj - reach); j <= std::min(ny_ - 1, cj + reach); ++j) {
                for (int i = std::max(0, ci - reach); i <= std::min(nx_ - 1, ci + reach); ++i) {
                    const float dx = i * spacing_ - spot.x;
                    const float dy = j * spacing_ - spot.y;
                    at(i, j, k) += peak * std::exp(-(dx * dx + dy * dy) / (2 * variance));
                }
            }
        }
    }

private:
    float& at(int i, int j, int k) { return dose_[(k * ny_ + j) * nx_ + i]; }

    int nx_, ny_, nz_;
    float spacing_;
    std::vector<float> dose_;
};

// Radiotherapy planning: the dose that scanned proton pencil beams leave in a water phantom.
void proton_dose() {
    DoseGrid grid(unknown(60), unknown(56), unknown(80), unknown(2.0f));
    std::vector<float> bragg(unknown(112));
    for (size_t i = 0; i < bragg.size(); ++i) {
        const double past = i - 100.0;
        bragg[i] = 1 / (1 + std::exp(past)) + 3 * std::exp(-past * past / 12);
    }
    std::vector<Spot> spots(unknown(110));
    for (Spot& spot : spots) {
        spot.x = uniform(10, 110);
        spot.y = uniform(10, 100);
        spot.range = uniform(80, 140);
        spot.weight = uniform(0.5, 2);
    }
    timed([&] {
        grid.clear();
        for (const Spot& spot : spots) grid.deposit(spot, bragg);
    });
    keep(grid.values());
}

void relax_film(int nt, int nz, double dt, double dz, const double* h, double* p) {
    const double omega = 1.6;
    int i, j;
    for (j = 1; j < nz - 1; j++) {
        for (i = 0; i < nt; i++) {
            int ie = (i + 1) % nt;
            int iw = (i + nt - 1) % nt;
            int c = j * nt + i;
            double he = 0.5 * (h[c] + h[j * nt + ie]);
            double hw = 0.5 * (h[c] + h[j * nt + iw]);
            double hn = 0.5 * (h[c] + h[c + nt]);
            double hs = 0.5 * (h[c] + h[c - nt]);
            double ae = he * he * he / (dt * dt);
            double aw = hw * hw * hw / (dt * dt);
            double an = hn * hn * hn / (dz * dz);
            double as = hs * hs * hs / (dz * dz);
            double rhs = ae * p[j * nt + ie] + aw * p[j * nt + iw] + an * p[c + nt] + as * p[c - nt];
            rhs -= 6.0 * (he - hw) / dt;
            p[c] += omega * (rhs / (ae + aw + an + as) - p[c]);
            if (p[c] < 0.0) p[c] = 0.0;
        }
    }
}

// Tribology: oil pressure in a misaligned, cavitating journal bearing, by projected over-relaxation.
void journal_bearing() {
    const int nt = unknown(180);
    const int nz = unknown(51);
    const int sweeps = unknown(70);
    const double dt = 2 * pi / nt;
    const double dz = 2.0 / (nz - 1);
    std::vector<double> h(nt * nz);
    std::vector<double> p(nt * nz);
    for (int j = 0; j < nz; j++)
        for (int i = 0; i < nt; i++) h[j * nt + i] = 1 + (0.55 + 0.08 * j * dz) * std::cos(i * dt);
    timed([&] {
        for (int s = 0; s < sweeps; s++) relax_film(nt, nz, dt, dz, h.data(), p.data());
    });
    keep(p);
}

struct Solute {
    double henry, affinity, transfer, feed;
    std::vector<double> mobile, bound;
};

struct Column {
    std::vector<Solute> solutes;
    size_t cells = 0;
    double courant = 0.4;
    double phaseRatio = 0.6;

    void advance(double dt, bool injecting) {
        for (auto& s : solutes) {
            for (size_t z = cells - 1; z > 0; --z) s.mobile[z] -= courant * (s.mobile[z] - s.mobile[z - 1]);
            s.mobile[0] -= courant * (s.mobile[0] - (injecting ? s.feed : 1e-6));
        }
        for (size_t z = 0; z < cells; ++z) {
            double crowding = 1.0;
            for (const auto& s : solutes) crowding += s.affinity * s.mobile[z];
            for (auto& s : solutes) {
                const double uptake = dt * s.transfer * (s.henry * s.mobile[z] / crowding - s.bound[z]);
                s.bound[z] += uptake;
                s.mobile[z] -= phaseRatio * uptake;
            }
        }
    }
};

// Bioprocessing: stacked injections through a chromatography column with competitive Langmuir binding.
void chromatography() {
    Column column;
    column.cells = unknown(400);
    const int species = unknown(4);
    const int steps = unknown(1800);
    for (int s = 0; s < species; ++s) {
        const std::vector<double> trace(column.cells, 1e-6);
        column.solutes.push_back({1.0 + 0.7 * s, 0.1 + 0.05 * s, uniform(4, 8), uniform(1, 3), trace, trace});
    }
    std::vector<double> outlet;
    timed([&] {
        outlet.clear();
        for (int step = 0; step < steps; ++step) {
            column.advance(0.02, step % 600 < 90);
            for (const auto& s : column.solutes) outlet.push_back(s.mobile.back());
        }
    });
    keep(outlet);
    for (const auto& s : column.solutes) keep(s.bound);
}

template <class T>
class Matrix {
public:
    Matrix(size_t rows, size_t cols) : cols_(cols), data_(rows * cols) {}
    T& operator()(size_t r, size_t c) { return data_[r * cols_ + c]; }
    const T& operator()(size_t r, size_t c) const { return data_[r * cols_ + c]; }
    const std::vector<T>& data() const { return data_; }

private:
    size_t cols_;
    std::vector<T> data_;
};

// Power systems: the worst line loading after each double outage, from line outage distribution factors.
void outage_screening() {
    const size_t lines = unknown(640);
    const size_t candidates = unknown(150);
    Matrix<double> lodf(lines, lines);
    for (size_t l = 0; l < lines; ++l)
        for (size_t k = 0; k < lines; ++k) lodf(l, k) = l == k ? -1.0 : uniform(-0.2, 0.2);
    const auto flow = noise<double>(lines, -300, 300);
    const auto rating = noise<double>(lines, 320, 600);
    Matrix<double> severity(candidates, candidates);
    Matrix<double> overload(candidates, candidates);
    timed([&] {
        for (size_t a = 0; a < candidates; ++a) {
            for (size_t b = a + 1; b < candidates; ++b) {
                const double det = 1 - lodf(a, b) * lodf(b, a);
                if (std::abs(det) < 1e-6) continue;
                const double shiftA = (flow[a] + lodf(a, b) * flow[b]) / det;
                const double shiftB = (flow[b] + lodf(b, a) * flow[a]) / det;
                double worst = 0;
                double excess = 0;
                for (size_t l = 0; l < lines; ++l) {
                    if (l == a || l == b) continue;
                    const double after = std::abs(flow[l] + lodf(l, a) * shiftA + lodf(l, b) * shiftB);
                    worst = std::max(worst, after / rating[l]);
                    if (after > rating[l]) excess += after - rating[l];
                }
                severity(a, b) = worst;
                overload(a, b) = excess;
            }
        }
    });
    keep(severity.data());
    keep(overload.data());
}

struct Particle {
    double x, px, y, py, delta;
    bool lost;
};

struct Magnet {
    double drift;
    std::vector<double> normal, skew;

    void track(Particle& p) const {
        const double pz = std::sqrt((1 + p.delta) * (1 + p.delta) - p.px * p.px - p.py * p.py);
        p.x += drift * p.px / pz;
        p.y += drift * p.py / pz;
        double by = 0;
        double bx = 0;
        for (int n = static_cast<int>(normal.size()) - 1; n >= 0; --n) {
            const double next = by * p.x - bx * p.y + normal[n];
            bx = by * p.y + bx * p.x + skew[n];
            by = next;
        }
        p.px -= by;
        p.py += bx;
        if (std::fabs(p.x) > 0.04 || std::fabs(p.y) > 0.04) p.lost = true;
    }
};

// Accelerator physics: a bunch tracked round a storage ring of drifts and thin multipole kicks.
void ring_tracking() {
    std::vector<Magnet> ring(unknown(46));
    const int order = unknown(5);
    const int turns = unknown(30);
    double polarity = 1;
    for (Magnet& magnet : ring) {
        magnet = {2.5, noise<double>(order, -0.1, 0.1), noise<double>(order, -0.02, 0.02)};
        magnet.normal[0] = 0;
        magnet.normal[1] = 0.47 * polarity;
        magnet.skew[0] = 0;
        magnet.skew[1] = 1e-4;
        polarity = -polarity;
    }
    std::vector<Particle> bunch(unknown(1000));
    for (Particle& p : bunch) {
        p = {uniform(-2e-3, 2e-3), uniform(-3e-4, 3e-4), uniform(-1e-3, 1e-3),
             uniform(-2e-4, 2e-4), uniform(-1e-3, 1e-3), false};
    }
    timed([&] {
        for (int turn = 0; turn < turns; ++turn)
            for (const Magnet& magnet : ring)
                for (Particle& p : bunch)
                    if (!p.lost) magnet.track(p);
    });
    std::vector<double> positions;
    for (const Particle& p : bunch) positions.insert(positions.end(), {p.x, p.y});
    keep(positions);
}

using Complex = std::complex<float>;

// Chip making: the aerial image of a photomask as a weighted sum of coherent optical systems.
void aerial_image() {
    const int size = unknown(88);
    const int taps = unknown(15);
    const int modes = unknown(5);
    const int padded = size + taps - 1;
    std::vector<Complex> mask(padded * padded);
    for (auto& m : mask) m = uniform() < 0.4 ? Complex(1, 0) : Complex(-0.24f, 0.02f);
    std::vector<std::vector<Complex>> optics(modes);
    for (int m = 0; m < modes; ++m) {
        for (int t = 0; t < taps * taps; ++t) {
            const double r = std::hypot(t / taps - taps / 2, t % taps - taps / 2);
            optics[m].emplace_back(std::polar(0.05 * std::exp(-r * r / 30), 0.4 * m * r));
        }
    }
    std::vector<float> image;
    timed([&] {
        image.assign(size * size, 0.0f);
        for (int m = 0; m < modes; ++m) {
            const float eigenvalue = 1.0f / ((m + 1) * (m + 1));
            for (int y = 0; y < size; ++y) {
                for (int x = 0; x < size; ++x) {
                    Complex field = 0;
                    for (int v = 0; v < taps; ++v)
                        for (int u = 0; u < taps; ++u)
                            field += optics[m][v * taps + u] * mask[(y + v) * padded + x + u];
                    image[y * size + x] += eigenvalue * std::norm(field);
                }
            }
        }
    });
    keep(image);
}

struct Reflection {
    double two_theta, intensity, fwhm, eta;
};

double pseudo_voigt(double offset, double fwhm, double eta) {
    const double t = std::pow(offset / fwhm, 2);
    const double lorentz = 2 / (pi * fwhm) / (1 + 4 * t);
    const double gauss = 2 / fwhm * std::sqrt(std::log(2.0) / pi) * std::exp(-4 * std::log(2.0) * t);
    return eta * lorentz + (1 - eta) * gauss;
}

// Crystallography: the calculated powder pattern and weighted residual of one Rietveld refinement cycle.
void powder_pattern() {
    const int points = unknown(14000);
    std::vector<double> angle(points);
    for (int i = 0; i < points; ++i) angle[i] = 10 + 0.01 * i;
    const auto observed = noise<double>(points, 200, 3000);
    std::vector<Reflection> reflections(unknown(2600));
    for (auto& r : reflections)
        r = {uniform(12, 146), uniform(5, 150), uniform(0.06, 0.2), uniform(0.2, 0.7)};
    std::vector<double> calculated(points);
    double chi2 = 0;
    timed([&] {
        std::transform(angle.begin(), angle.end(), calculated.begin(), [](double a) { return 90 + 800 / a; });
        for (const auto& [centre, intensity, fwhm, eta] : reflections) {
            const double satellite = centre + 0.285 * std::tan(centre * pi / 360);
            const auto first = std::lower_bound(angle.begin(), angle.end(), centre - 7 * fwhm);
            const auto last = std::upper_bound(first, angle.end(), satellite + 7 * fwhm);
            auto out = calculated.begin() + (first - angle.begin());
            for (auto it = first; it != last; ++it, ++out) {
                *out += intensity * pseudo_voigt(*it - centre, fwhm, eta);
                *out += 0.5 * intensity * pseudo_voigt(*it - satellite, fwhm, eta);
            }
        }
        chi2 = 0;
        for (int i = 0; i < points; ++i) chi2 += std::pow(observed[i] - calculated[i], 2) / observed[i];
    });
    keep(calculated);
    keep(std::vector{chi2});
}

// Political science: Banzhaf voting power in a weighted assembly, by counting coalitions of each weight.
void voting_power() {
    const auto seats = noise<int>(unknown(52), 40, 900);
    const int quota = std::accumulate(seats.begin(), seats.end(), 0) * 2 / 3;
    std::vector<double> power(seats.size());
    timed([&] {
        std::vector<uint64_t> ways(quota);
        for (size_t member = 0; member < seats.size(); member++) {
            std::fill(ways.begin(), ways.end(), 0);
            ways[0] = 1;
            int reached = 0;
            for (size_t other = 0; other < seats.size(); other++) {
                if (other == member) continue;
                reached = std::min(reached + seats[other], quota - 1);
                for (int w = reached; w >= seats[other]; w--) ways[w] += ways[w - seats[other]];
            }
            const uint64_t swings = std::accumulate(ways.end() - seats[member], ways.end(), uint64_t{0});
            power[member] = std::ldexp(static_cast<double>(swings), 1 - static_cast<int>(seats.size()));
        }
    });
    keep(power);
}

class InkProfile {
public:
    explicit InkProfile(int nodes)
        : m_nodes(nodes), m_table(noise<uint16_t>(nodes * nodes * nodes * 4, 0, 65535)) {}

    void Convert(const uint8_t* rgb, uint8_t* cmyk, size_t pixels) const {
        while (pixels--) {
            std::array<int, 3> step = {m_nodes * m_nodes * 4, m_nodes * 4, 4};
            std::array<int, 3> frac;
            int base = 0;
            for (int c = 0; c < 3; c++) {
                const int scaled = *rgb++ * (m_nodes - 1);
                base += (scaled >> 8) * step[c];
                frac[c] = scaled & 255;
            }
            const auto order = [&](int a, int b) {
                if (frac[a] >= frac[b]) return;
                std::swap(frac[a], frac[b]);
                std::swap(step[a], step[b]);
            };
            order(0, 1);
            order(1, 2);
            order(0, 1);
            int ink[4];
            int coverage = 0;
            for (int c = 0; c < 4; c++) {
                const uint16_t* node = &m_table[base + c];
                int value = node[0] * (256 - frac[0]) + node[step[0]] * (frac[0] - frac[1]);
                value += node[step[0] + step[1]] * (frac[1] - frac[2]);
                value += node[step[0] + step[1] + step[2]] * frac[2];
                ink[c] = value >> 16;
                coverage += ink[c];
            }
            for (int c = 0; c < 4; c++) *cmyk++ = coverage > kLimit ? ink[c] * kLimit / coverage : ink[c];
        }
    }

private:
    static constexpr int kLimit = 700;
    int m_nodes;
    std::vector<uint16_t> m_table;
};

// Printing: RGB separated into four inks by tetrahedral interpolation, with a limit on total coverage.
void ink_separation() {
    const InkProfile profile(unknown(17));
    const size_t width = unknown(800);
    const size_t height = unknown(600);
    const auto photo = noise<uint8_t>(width * height * 3, 0, 256);
    std::vector<uint8_t> plates(width * height * 4);
    timed([&] {
        for (size_t y = 0; y < height; y++)
            profile.Convert(&photo[y * width * 3], &plates[y * width * 4], width);
    });
    keep(plates);
}

struct Vec3 {
    double x = 0, y = 0, z = 0;

    Vec3& operator+=(const Vec3& o) { return *this = *this + o; }
    friend Vec3 operator+(const Vec3& a, const Vec3& b) { return {a.x + b.x, a.y + b.y, a.z + b.z}; }
    friend Vec3 operator-(const Vec3& a, const Vec3& b) { return {a.x - b.x, a.y - b.y, a.z - b.z}; }
    friend Vec3 operator*(double s, const Vec3& a) { return {s * a.x, s * a.y, s * a.z}; }
    double dot(const Vec3& o) const { return x * o.x + y * o.y + z * o.z; }
    double length() const { return std::sqrt(dot(*this)); }
};

struct MooringLine {
    struct Node {
        Vec3 position, velocity, force;
    };
    std::vector<Node> nodes;
    double restLength = 5;
    double stiffness = 4e6;
    double damping = 2e4;
    double mass = 400;
    double seabed = -100;

    void step(double dt, const Vec3& current) {
        for (Node& n : nodes) {
            const Vec3 relative = current - n.velocity;
            n.force = 350 * relative.length() * relative + Vec3{0, 0, -8.5 * mass};
            if (n.position.z < seabed) n.force.z += 2e5 * (seabed - n.position.z);
        }
        for (size_t i = 0; i + 1 < nodes.size(); ++i) {
            const Vec3 chord = nodes[i + 1].position - nodes[i].position;
            const double length = chord.length();
            const Vec3 tangent = (1 / length) * chord;
            const double rate = tangent.dot(nodes[i + 1].velocity - nodes[i].velocity);
            const double tension = stiffness * std::max(0.0, length / restLength - 1) + damping * rate;
            nodes[i].force += tension * tangent;
            nodes[i + 1].force += -tension * tangent;
        }
        for (size_t i = 1; i + 1 < nodes.size(); ++i) {
            nodes[i].velocity += dt / mass * nodes[i].force;
            nodes[i].position += dt * nodes[i].velocity;
        }
    }
};

// Offshore engineering: lumped-mass mooring chains under current drag, seabed contact and platform surge.
void mooring_lines() {
    std::vector<MooringLine> lines(unknown(9));
    const int count = unknown(90);
    const int steps = unknown(1200);
    for (size_t l = 0; l < lines.size(); ++l) {
        const double heading = 2 * pi * l / lines.size();
        const Vec3 span = {4.9 * std::cos(heading), 4.9 * std::sin(heading), 1.0};
        for (int i = 0; i < count; ++i) lines[l].nodes.push_back({Vec3{0, 0, -100} + i * span, {}, {}});
    }
    double time = 0;
    timed([&] {
        const double dt = 0.002;
        for (int s = 0; s < steps; ++s) {
            time += dt;
            for (MooringLine& line : lines) {
                auto& fairlead = line.nodes.back();
                fairlead.velocity = {0.6 * std::sin(0.7 * time), 0, 0};
                fairlead.position += dt * fairlead.velocity;
                line.step(dt, {0.8, 0.3, 0});
            }
        }
    });
    for (const MooringLine& line : lines)
        for (const auto& n : line.nodes) keep(std::vector{n.position.x, n.position.y, n.position.z});
}

// Animal breeding: the additive relationship matrix of a herd, and each animal's mean kinship to the rest.
void herd_kinship() {
    const int n = unknown(1700);
    const int founders = unknown(60);
    std::vector<int> sire(n, -1);
    std::vector<int> dam(n, -1);
    for (int i = founders; i < n; i++) {
        sire[i] = 2 * static_cast<int>(uniform(0.3 * i, 0.5 * i - 1));
        if (uniform() < 0.93) dam[i] = 2 * static_cast<int>(uniform(0.3 * i, 0.5 * i - 1)) + 1;
    }
    std::vector<std::vector<double>> A(n, std::vector<double>(n));
    std::vector<double> meanKinship(n);
    std::vector<double> inbreeding(n);
    timed([&] {
        for (int i = 0; i < n; i++) {
            const int s = sire[i];
            const int d = dam[i];
            for (int j = 0; j < i; j++) {
                double a = 0;
                if (s >= 0) a += 0.5 * A[s][j];
                if (d >= 0) a += 0.5 * A[d][j];
                A[i][j] = a;
                A[j][i] = a;
            }
            inbreeding[i] = (s >= 0 && d >= 0) ? 0.5 * A[s][d] : 0.0;
            A[i][i] = 1 + inbreeding[i];
        }
        for (int i = 0; i < n; i++) meanKinship[i] = std::accumulate(A[i].begin(), A[i].end(), 0.0) / (2 * n);
    });
    keep(meanKinship);
    keep(inbreeding);
}

struct Raster {
    int width, height;
    std::vector<float> cells;

    bool contains(int x, int y) const { return x >= 0 && y >= 0 && x < width && y < height; }
    float get(int x, int y) const { return cells[y * width + x]; }
};

// Urban climate: the fraction of the sky seen from each cell of a surface model, by scanning its horizon.
void sky_view() {
    Raster city{unknown(130), unknown(110), {}};
    const int sectors = unknown(16);
    const int radius = unknown(24);
    const auto roofs = noise<float>(400, -20, 40);
    for (int y = 0; y < city.height; ++y)
        for (int x = 0; x < city.width; ++x) city.cells.push_back(std::max(0.0f, roofs[y / 8 * 20 + x / 8]));
    struct Offset {
        int dx, dy;
        float distance;
    };
    std::vector<std::vector<Offset>> rays(sectors);
    for (int s = 0; s < sectors; ++s) {
        for (int r = 1; r <= radius; ++r) {
            const int dx = std::lround(r * std::cos(2 * pi * s / sectors));
            const int dy = std::lround(r * std::sin(2 * pi * s / sectors));
            rays[s].push_back({dx, dy, static_cast<float>(2 * std::hypot(dx, dy))});
        }
    }
    std::vector<float> factor(city.cells.size());
    timed([&] {
        for (int y = 0; y < city.height; ++y) {
            for (int x = 0; x < city.width; ++x) {
                float open = 0;
                for (const auto& ray : rays) {
                    float steepest = 0;
                    for (const Offset& o : ray) {
                        if (!city.contains(x + o.dx, y + o.dy)) break;
                        const float slope = (city.get(x + o.dx, y + o.dy) - city.get(x, y)) / o.distance;
                        if (slope > steepest) steepest = slope;
                    }
                    open += 1 / (1 + steepest * steepest);
                }
                factor[y * city.width + x] = open / sectors;
            }
        }
    });
    keep(factor);
}

class ModalPlate {
public:
    ModalPlate(int across, int along, double rate) {
        for (int m = 1; m <= across; ++m) {
            for (int n = 1; n <= along; ++n) {
                const double hertz = 60 + 4.1 * m * m + 6.3 * n * n;
                const double pole = std::exp(-(30 + 0.01 * hertz) / rate);
                const double omega = 2 * pi * hertz / rate;
                feedback1.push_back(2 * pole * std::cos(omega));
                feedback2.push_back(-pole * pole);
                drive.push_back(std::sin(omega) * std::sin(0.37 * pi * m) * std::sin(0.29 * pi * n));
                pickupL.push_back(std::sin(0.13 * pi * m) * std::sin(0.61 * pi * n));
                pickupR.push_back(std::sin(0.83 * pi * m) * std::sin(0.43 * pi * n));
            }
        }
        z1.resize(drive.size());
        z2.resize(drive.size());
    }

    void processBlock(std::span<const float> input, std::span<float> stereo) noexcept {
        for (size_t frame = 0; frame < input.size(); ++frame) {
            const auto [left, right] = tick(input[frame]);
            stereo[2 * frame] = 0.7f * input[frame] + 0.01f * left;
            stereo[2 * frame + 1] = 0.7f * input[frame] + 0.01f * right;
        }
    }

private:
    std::pair<float, float> tick(float sample) noexcept {
        float left = 0;
        float right = 0;
        for (size_t k = 0; k < drive.size(); ++k) {
            const float y = feedback1[k] * z1[k] + feedback2[k] * z2[k] + drive[k] * sample;
            z2[k] = std::exchange(z1[k], y);
            left += pickupL[k] * y;
            right += pickupR[k] * y;
        }
        return {left, right};
    }

    std::vector<float> feedback1, feedback2, drive, pickupL, pickupR, z1, z2;
};

// Music technology: a plate reverberator played as a bank of damped modes with two pickups.
void plate_reverb() {
    ModalPlate plate(unknown(42), unknown(33), 48000);
    const size_t block = unknown(256);
    const auto dry = noise<float>(block * unknown(20), -1, 1);
    std::vector<float> wet(2 * dry.size());
    timed([&] {
        for (size_t at = 0; at < dry.size(); at += block)
            plate.processBlock(std::span(dry).subspan(at, block), std::span(wet).subspan(2 * at, 2 * block));
    });
    keep(wet);
}

struct Stock {
    int n_age, n_len, n_fleet;
    std::vector<double> numbers;
    std::vector<double> age_length;
    std::vector<double> selectivity;
    std::vector<double> weight;
    std::vector<double> landings;

    void fish_one_year(const double* effort, double recruits) {
        for (int a = 0; a < n_age; a++) {
            double survivors = 0;
            for (int l = 0; l < n_len; l++) {
                double Z = 0.2;
                for (int f = 0; f < n_fleet; f++) Z += effort[f] * selectivity[f * n_len + l];
                const double N = numbers[a] * age_length[a * n_len + l];
                const double S = std::exp(-Z);
                for (int f = 0; f < n_fleet; f++) {
                    const double F = effort[f] * selectivity[f * n_len + l];
                    landings[f * n_len + l] += F / Z * N * (1 - S) * weight[l];
                }
                survivors += N * S;
            }
            numbers[a] = survivors;
        }
        numbers[n_age - 2] += numbers[n_age - 1];
        std::copy_backward(numbers.begin(), numbers.end() - 1, numbers.end());
        numbers[0] = recruits;
    }
};

// Fisheries: catch at length by fleet, from the Baranov equation, over many projected harvest scenarios.
void catch_at_length() {
    Stock cod{unknown(20), unknown(60), unknown(5), {}, {}, {}, {}, {}};
    const int years = unknown(25);
    const int scenarios = unknown(24);
    for (int a = 0; a < cod.n_age; a++) {
        const double mean = 50 * (1 - std::exp(-0.2 * (a + 1)));
        for (int l = 0; l < cod.n_len; l++)
            cod.age_length.push_back(std::exp(-(l - mean) * (l - mean) / 18) / std::sqrt(18 * pi));
    }
    for (int f = 0; f < cod.n_fleet; f++)
        for (int l = 0; l < cod.n_len; l++) cod.selectivity.push_back(1 / (1 + std::exp(4 + f - 0.25 * l)));
    for (int l = 0; l < cod.n_len; l++) cod.weight.push_back(8e-5 * l * l * l);
    const auto effort = noise<double>(scenarios * years * cod.n_fleet, 0.01, 0.12);
    const auto recruits = noise<double>(scenarios * years, 500, 1500);
    timed([&] {
        cod.landings.assign(cod.n_fleet * cod.n_len, 0.0);
        for (int s = 0; s < scenarios; s++) {
            cod.numbers.assign(cod.n_age, 200.0);
            for (int y = s * years; y < (s + 1) * years; y++)
                cod.fish_one_year(&effort[y * cod.n_fleet], recruits[y]);
        }
    });
    keep(cod.landings);
    keep(cod.numbers);
}

struct CalibrationCurve {
    std::vector<double> age, error;

    std::vector<double> likelihood(double measured, double sigma) const {
        std::vector<double> result(age.size());
        std::transform(age.begin(), age.end(), error.begin(), result.begin(), [=](double mu, double tau) {
            const double variance = sigma * sigma + tau * tau;
            const double t = 1 + (measured - mu) * (measured - mu) / (5 * variance);
            return 1 / (t * t * t * std::sqrt(variance));
        });
        return result;
    }
};

void normalise(std::vector<double>& density) {
    const double total = std::reduce(density.begin(), density.end());
    for (auto& p : density) p /= total;
}

// Archaeology: radiocarbon dates calibrated under the constraint that deeper layers are older.
void radiocarbon_sequence() {
    const size_t years = unknown(6000);
    const size_t layers = unknown(22);
    const size_t trenches = unknown(10);
    CalibrationCurve curve{{}, noise<double>(years, 12, 25)};
    for (size_t t = 0; t < years; ++t) curve.age.push_back(0.92 * t + 35 * std::sin(t / 33.0));
    std::vector<double> dates;
    for (size_t i = 0; i < trenches * layers; ++i)
        dates.push_back(700 + 180.0 * (i % layers) + uniform(-90, 90));
    std::vector<double> means(dates.size());
    timed([&] {
        std::vector<double> calendar(years);
        std::iota(calendar.begin(), calendar.end(), 0.0);
        for (size_t trench = 0; trench < trenches; ++trench) {
            std::vector<double> allowed(years, 1.0);
            for (size_t i = trench * layers; i < (trench + 1) * layers; ++i) {
                auto posterior = curve.likelihood(dates[i], 40);
                std::transform(posterior.begin(), posterior.end(), allowed.begin(), posterior.begin(),
                               std::multiplies<>());
                normalise(posterior);
                std::partial_sum(posterior.begin(), posterior.end(), allowed.begin());
                means[i] = std::inner_product(posterior.begin(), posterior.end(), calendar.begin(), 0.0);
            }
        }
    });
    keep(means);
}

}  // namespace

int main(int count, char** words) {
    return bench::run(count, words,
                      {{"proton_dose", proton_dose},
                       {"journal_bearing", journal_bearing},
                       {"chromatography", chromatography},
                       {"outage_screening", outage_screening},
                       {"ring_tracking", ring_tracking},
                       {"aerial_image", aerial_image},
                       {"powder_pattern", powder_pattern},
                       {"voting_power", voting_power},
                       {"ink_separation", ink_separation},
                       {"mooring_lines", mooring_lines},
                       {"herd_kinship", herd_kinship},
                       {"sky_view", sky_view},
                       {"plate_reverb", plate_reverb},
                       {"catch_at_length", catch_at_length},
                       {"radiocarbon_sequence", radiocarbon_sequence}});
}
