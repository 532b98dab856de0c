#include <gtest/gtest.h>

#if __has_include(<CL/cl.h>)
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include "runtime/declarations.h"
#include "runtime/device/opencl_api.h"

namespace thalweg::harness {
namespace {

using namespace device::opencl;

TEST(VendorHeaders, AgreeOnOpenCl) {
#define FUNCTION(member, symbol, ...) THALWEG_EXPECT_DECLARED(symbol, __VA_ARGS__)
    THALWEG_OPENCL_FUNCTIONS(FUNCTION)
#define CONSTANT(constant, name, value) EXPECT_EQ(constant, name);
    THALWEG_OPENCL_CONSTANTS(CONSTANT)
}

}  // namespace
}  // namespace thalweg::harness
#else
TEST(VendorHeaders, AgreeOnOpenCl) {
    GTEST_SKIP() << "OpenCL's headers are not installed";
}
#endif
