#include <complex>

#include "runtime/offloading.h"

namespace thalweg::harness {
namespace {

using Numbers = std::vector<long long>;

class DeviceBlas : public OnDevice {
protected:
    // c = a @ b for sizes {batches, m, n, k}, with three strides for each. Says whether BLAS took it.
    template <class T>
    bool multiplies(char kind, const Numbers& sizes, const std::array<Numbers, 3>& strides,
                    bool has_batches = true) {
        const std::array<Numbers, 3> shapes{
            {{sizes[0], sizes[1], sizes[2]}, {sizes[0], sizes[1], sizes[3]}, {sizes[0], sizes[3], sizes[2]}}};
        constexpr size_t middle = 400;
        std::array<std::vector<T>, 3> data;
        std::vector<Array> arrays;
        for (size_t i = 0; i < data.size(); i++) {
            for (size_t j = 0; j < 2 * middle; j++) {
                data[i].push_back(T(((j * (i + 2)) % 11)));
                if constexpr (!std::is_floating_point_v<T>) data[i].back().imag(j % 3);
            }
            const int skip = has_batches ? 0 : 1;
            arrays.push_back({&data[i][middle],
                              {shapes[i].begin() + skip, shapes[i].end()},
                              {strides[i].begin() + skip, strides[i].end()},
                              sizeof(T)});
        }
        const auto place = [&](size_t i, long long batch, long long row, long long column) {
            return middle + (batch * strides[i][0]) + (row * strides[i][1]) + (column * strides[i][2]);
        };
        const std::vector<T> before = data[0];
        std::vector<T> expected = before;
        for (long long n = 0; n < sizes[0] * sizes[1] * sizes[2]; n++) {
            const long long batch = n / sizes[2] / sizes[1];
            const long long i = n / sizes[2] % sizes[1];
            const long long j = n % sizes[2];
            T sum = 0;
            for (long long k = 0; k < sizes[3]; k++)
                sum += data[1][place(1, batch, i, k)] * data[2][place(2, batch, k, j)];
            expected[place(0, batch, i, j)] = sum;
        }
        bool is_done = false;
        EXPECT_EQ(run([&](const Host& host) {
                      for (const Array& array : arrays) host.attach(array);
                      for (size_t i = 0; i < arrays.size(); i++)
                          host.to_device(arrays[i], i == 0 ? THALWEG_WRITES : THALWEG_READS);
                      is_done = host.matmul(kind, arrays[0], arrays[1], arrays[2]);
                  }),
                  "");
        EXPECT_TRUE(data[0] == (is_done ? expected : before));
        return is_done;
    }

    bool has_blas() const { return GetParam() != "opencl"; }
};

INSTANTIATE_TEST_SUITE_P(Runtime, DeviceBlas, ::testing::ValuesIn(device::vendors()),
                         [](const auto& test) { return test.param; });

TEST_P(DeviceBlas, TakesEachOperandByRowsOrByColumns) {
    for (const Numbers& sizes :
         {Numbers{1, 3, 4, 5}, {2, 3, 4, 5}, {2, 1, 4, 5}, {1, 3, 1, 5}, {3, 4, 3, 1}, {1, 1, 1, 5}}) {
        for (int orders = 0; orders < 8; orders++) {
            std::array<Numbers, 3> strides;
            for (int i = 0; i < 3; i++)
                strides[i] = (orders >> i & 1) != 0 ? Numbers{50 + i, 1, 6 + i} : Numbers{50 + i, 6 + i, 1};
            EXPECT_EQ(multiplies<double>('d', sizes, strides, sizes[0] > 1), has_blas());
        }
    }
}

TEST_P(DeviceBlas, TakesEachType) {
    const std::array<Numbers, 3> dense{{{12, 4, 1}, {15, 5, 1}, {20, 4, 1}}};
    for (const long long batches : {1, 2}) {
        EXPECT_EQ(multiplies<float>('s', {batches, 3, 4, 5}, dense), has_blas());
        EXPECT_EQ(multiplies<std::complex<float>>('c', {batches, 3, 4, 5}, dense), has_blas());
        EXPECT_EQ(multiplies<std::complex<double>>('z', {batches, 3, 4, 5}, dense), has_blas());
    }
}

TEST_P(DeviceBlas, TakesASharedMatrixAndStridedVectors) {
    EXPECT_EQ(multiplies<double>('d', {3, 3, 4, 5}, {{{12, 4, 1}, {15, 5, 1}, {0, 4, 1}}}), has_blas());
    EXPECT_EQ(multiplies<double>('d', {1, 1, 4, 5}, {{{0, 0, 3}, {0, 0, 2}, {0, 4, 1}}}), has_blas());
}

TEST_P(DeviceBlas, DeclinesWhatItCannotExpress) {
    for (const Numbers& strides :
         {Numbers{40, 10, 2}, {15, -5, 1}, {15, 5, -1}, {15, 0, 1}, {15, 4, 1}, {-15, 5, 1}})
        EXPECT_FALSE(multiplies<double>('d', {2, 3, 4, 5}, {{{12, 4, 1}, strides, {20, 4, 1}}}));
    EXPECT_FALSE(multiplies<double>('d', {1, 3, 4, 0}, {{{12, 4, 1}, {1, 1, 1}, {4, 4, 1}}}));
}

TEST_P(DeviceBlas, AnEmptyResultNeedsNoWork) {
    for (const Numbers& sizes : {Numbers{0, 3, 4, 5}, {2, 0, 4, 5}, {2, 3, 0, 5}})
        EXPECT_TRUE(multiplies<double>('d', sizes, {{{12, 4, 1}, {15, 5, 1}, {20, 4, 1}}}));
    EXPECT_EQ(counted(&device::Counts::launches), 0);
}

}  // namespace
}  // namespace thalweg::harness
