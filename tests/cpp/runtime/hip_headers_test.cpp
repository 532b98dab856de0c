#include <gtest/gtest.h>

#if __has_include(<hip/hip_runtime_api.h>) && __has_include(<hip/hiprtc.h>)
#define __HIP_PLATFORM_AMD__
#define __HIP_DISABLE_CPP_FUNCTIONS__
#include <hip/hip_runtime_api.h>
#include <hip/hiprtc.h>

#include "runtime/declarations.h"
#include "runtime/device/cuda_family.h"

namespace thalweg::harness {
namespace {

using namespace device::cuda;

TEST(VendorHeaders, AgreeOnHip) {
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
#define FUNCTION(member, in_cuda, in_rocm, ...) THALWEG_EXPECT_DECLARED(in_rocm, __VA_ARGS__)
    THALWEG_DRIVER_FUNCTIONS(FUNCTION)
    THALWEG_COMPILER_FUNCTIONS(FUNCTION)

    const Family family = rocm_family();
#define CONSTANT(member, cuda_name, cuda_value, name, value) EXPECT_EQ(family.member(), name);
    THALWEG_DRIVER_CONSTANTS(CONSTANT)
}

}  // namespace
}  // namespace thalweg::harness
#else
TEST(VendorHeaders, AgreeOnHip) {
    GTEST_SKIP() << "HIP's headers are not installed";
}
#endif
