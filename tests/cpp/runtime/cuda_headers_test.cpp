#include <gtest/gtest.h>

#if __has_include(<cuda.h>) && __has_include(<nvrtc.h>) && __has_include(<cublas_v2.h>)
#include <cublas_v2.h>
#include <cuda.h>
#include <nvrtc.h>

#include <bit>

#include "runtime/declarations.h"
#include "runtime/device/cuda_family.h"

namespace thalweg::harness {
namespace {

using namespace device::cuda;

TEST(VendorHeaders, AgreeOnCuda) {
#define FUNCTION(member, in_cuda, in_rocm, ...) THALWEG_EXPECT_DECLARED(in_cuda, __VA_ARGS__)
    THALWEG_DRIVER_FUNCTIONS(FUNCTION)
    THALWEG_COMPILER_FUNCTIONS(FUNCTION)
    THALWEG_BLAS_FUNCTIONS(FUNCTION)

    // The header turns the name of a function that has been revised into that of the revision.
#define SPELL(name) #name
#define CURRENT(member, in_cuda, in_rocm, ...) EXPECT_STREQ(SPELL(in_cuda), #in_cuda);
    THALWEG_DRIVER_FUNCTIONS(CURRENT)
    THALWEG_BLAS_FUNCTIONS(CURRENT)

    const Family family = cuda_family();
#define CONSTANT(member, name, ...) EXPECT_EQ(family.member(), name);
    THALWEG_DRIVER_CONSTANTS(CONSTANT)
    EXPECT_EQ(family.as_stored, CUBLAS_OP_N);
    EXPECT_EQ(family.transposed, CUBLAS_OP_T);
}

TEST(VendorHeaders, AgreeOnCopiesOfRows) {
    const RowsCopy ours{
        {.memory = host_memory, .host = &ours, .pitch = 3}, {.memory = device_memory, .pitch = 4}, 5, 6};
    const auto real = std::bit_cast<CUDA_MEMCPY2D>(ours);
    EXPECT_EQ(real.srcMemoryType, CU_MEMORYTYPE_HOST);
    EXPECT_EQ(real.dstMemoryType, CU_MEMORYTYPE_DEVICE);
    EXPECT_EQ(real.srcHost, &ours);
    EXPECT_EQ(offsetof(CUDA_MEMCPY2D, srcDevice), offsetof(RowsCopy::Side, device));
    EXPECT_EQ(std::vector({real.srcPitch, real.dstPitch, real.WidthInBytes, real.Height}),
              std::vector<size_t>({3, 4, 5, 6}));
}

}  // namespace
}  // namespace thalweg::harness
#else
TEST(VendorHeaders, AgreeOnCuda) {
    GTEST_SKIP() << "the CUDA toolkit is not installed";
}
#endif
