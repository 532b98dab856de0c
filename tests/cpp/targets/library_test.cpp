// matmul and nonzero in compiled code. OpenBLAS is the library that THALWEG_TEST_BLAS names.
#include <fmt/core.h>

#include <array>

#include "runtime/blas.h"
#include "targets/platforms.h"
#include "toolchain/files.h"

namespace thalweg::harness {
namespace {

const std::vector<Scalars> sizes{{{"m", 0}, {"n", 30}, {"k", 30}}, {{"m", 30}, {"n", 30}, {"k", 0}},
                                 {{"m", 2}, {"n", 3}, {"k", 4}},   {{"m", 1}, {"n", 29}, {"k", 17}},
                                 {{"m", 29}, {"n", 1}, {"k", 17}}, {{"m", 21}, {"n", 23}, {"k", 1}},
                                 {{"m", 9}, {"n", 11}, {"k", 7}}};

// With strides that are dense, transposed, gapped or reversed, by the seed.
Program product(const char* type) {
    return parse(fmt::format(
        R"(function f(m: i64, n: i64, k: i64, p: i64, q: i64, a: {0}[m, k] strides [p, q], b: {0}[k, n],
                                           c: {0}[m, n], d: {0}[m, n] strides [1, m], e: {0}[n, n]) {{
        library matmul(c, a, b)
        library matmul(d, a, b)
        view turned: {0}[n, k] strides [1, n] of b
        library matmul(e, turned, b)
    }})",
        type));
}

class Blas : public ::testing::Test {
protected:
    void SetUp() override {
        const std::string path = toolchain::environment("THALWEG_TEST_BLAS");
        if (path.empty()) GTEST_SKIP() << "THALWEG_TEST_BLAS is not set";
        runtime::set_blas_library(path);
    }
    void TearDown() override { runtime::set_blas_library(""); }
};

struct Matrix {
    std::vector<double> data;
    std::array<long long, 2> shape;
    std::array<long long, 2> strides;

    Matrix(long long rows, long long columns, long long gap)
        : data(rows * columns * gap), shape{rows, columns}, strides{columns * gap, gap} {
        for (size_t i = 0; i < data.size(); i++) data[i] = static_cast<double>(i * i % 13);
    }
    double at(long long row, long long column) const {
        return data[(row * strides[0]) + (column * strides[1])];
    }
    thalweg_array array() { return {data.data(), 2, shape.data(), strides.data()}; }
};

TEST_F(Blas, ProductsOfAnyLayoutAgree) {
    for (const char* type : {"f32", "f64", "c64", "c128"}) {
        // A tolerance, since BLAS may give a zero the other sign.
        EXPECT_TRUE(compiles_right(product(type), usual_platform(), sizes, {.count = 2, .tolerance = 1}))
            << type;
    }
}

TEST_F(Blas, LargeProductsAreSplitWithoutGaps) {
    for (const auto [m, n, gap] : {std::array{151, 67, 1}, {67, 151, 2}, {131, 131, 1}}) {
        constexpr int k = 90;
        Matrix a(m, k, gap);
        Matrix b(k, n, 1);
        Matrix c(m, n, gap);
        std::array operands{c.array(), a.array(), b.array()};
        if (m == n) {
            b.data = a.data;
            b.strides = {1, k};
            operands[2].data = a.data.data();
        }
        ASSERT_EQ(runtime::matmul('d', operands.data(), 1), 1);
        for (int element = 0; element < m * n; element++) {
            double sum = 0;
            for (int l = 0; l < k; l++) sum += a.at(element / n, l) * b.at(l, element % n);
            ASSERT_EQ(c.at(element / n, element % n), sum) << m << " by " << n << ", element " << element;
        }
    }
}

TEST_F(Blas, DeclinesExtentsPast32Bits) {
    Matrix a(1, 1, 1);
    Matrix b(1, 1, 1);
    Matrix c(1, 1, 1);
    a.shape[1] = b.shape[0] = 1LL << 31;
    a.strides[1] = b.strides[0] = 0;
    EXPECT_EQ(runtime::matmul('d', std::array{c.array(), a.array(), b.array()}.data(), 1), 0);
}

TEST(CompiledLibraryNodes, ProductsNeedNoBlas) {
    runtime::set_blas_library("/nonexistent/libopenblas.so");
    for (const char* type : {"f64", "i32", "bool"}) {
        EXPECT_TRUE(compiles_right(product(type), usual_platform(), sizes, {.count = 1, .tolerance = 1}))
            << type;
    }
    runtime::set_blas_library("");
}

TEST(CompiledLibraryNodes, NonzeroFindsEveryElementInOrder) {
    const Program program = parse(
        R"(function f(n: i64, m: i64, s: i64, t: i64, dense: bool[n, m], loose: bool[n, m] strides [s, t])
            -> (rows: slot i64, columns: slot i64, others: slot i64) {
        declare count: i64
        count = 0
        map i in 0..n { map j in 0..m {
            dense[i, j] = dense[i, j] & j // 16 != 1
            loose[i, j] = dense[i, j]
            count += i64(dense[i, j])
        } }
        let size = count
        declare p: i64[size]; declare q: i64[size]; declare r: i64[size]
        library nonzero(loose, p, r)
        library nonzero(dense, p, q)
        hold rows = p; hold columns = q; hold others = r
    })");
    EXPECT_TRUE(compiles_right(program, usual_platform(), {{}, {{"n", 0}}, {{"n", 3}, {"m", 75}}}));
}

}  // namespace
}  // namespace thalweg::harness
