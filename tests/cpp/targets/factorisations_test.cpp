// cholesky, lu and lu_solve: the runtime's blocks against the nodes' own loops.
#include <fmt/core.h>

#include "runtime/blas.h"
#include "targets/platforms.h"
#include "toolchain/files.h"

namespace thalweg::harness {
namespace {

// Each row has one large element, so the pivots are beyond doubt and errors stay small.
Program systems(const std::string& type, const std::string& strides) {
    const auto element = [&](const char* real, const char* imaginary) {
        return type == "f64" ? std::string(real) : fmt::format("complex({}, {})", real, imaginary);
    };
    return parse(fmt::format(
        R"(function f(n: i64, m: i64, a: {0}[n, n] {1}, h: {0}[n, n] {1}, x: {0}[n, m], pivots: i64[n]) {{
        map i in 0..n {{ map j in 0..n {{
            let small = f64((i * 7 + j * j) % 5 - 2) / f64(4 * n)
            a[i, j] = {2}
            h[i, j] = {3}
        }} }}
        library lu(a, pivots)
        library lu_solve(x, a, pivots)
        library cholesky(h)
    }})",
        type, strides, element("select((i + 2) % n == j, 3.0, small)", "small * 0.5"),
        element("select(i == j, 3.0, small)", "small")));
}

TEST(Factorisations, BlocksAgreeWithThePlainLoopsWithAndWithoutBlas) {
    const std::vector<Scalars> sizes{{{"n", 0}, {"m", 2}}, {{"n", 5}, {"m", 1}}, {{"n", 67}, {"m", 5}}};
    for (const std::string& library : {toolchain::environment("THALWEG_TEST_BLAS"), std::string()}) {
        runtime::set_blas_library(library);
        const Program program = library.empty() ? systems("c128", "") : systems("f64", "strides [1, n]");
        const Runner runner = native(program);
        for (const Scalars& size : sizes)
            EXPECT_TRUE(agree(program, runner, {.count = 1, .scalars = size, .tolerance = 1000}));
    }
}

}  // namespace
}  // namespace thalweg::harness
