// Runs other tests of this program again, with Oclgrind as their only OpenCL device. It reports races, stray
// accesses and divergent barriers.
#include <filesystem>

#include "gpu/devices.h"
#include "targets/variable.h"
#include "toolchain/compiler.h"

namespace thalweg::harness {
namespace {

// What it reported. A test that fails there is a UserError.
std::string reports_on(const std::string& filter) {
    const toolchain::TemporaryFolder folder;
    const std::string library =
        toolchain::environment("THALWEG_TEST_OCLGRIND", "/usr/lib/oclgrind/liboclgrind-rt-icd.so");
    toolchain::write_file(folder.path("oclgrind.icd"), library + "\n");
    const Variable vendors("OCL_ICD_VENDORS", folder.path("oclgrind.icd"));
    // The log is the command's output, whose name comes last. Oclgrind leaks, and cannot run all that its
    // optimiser makes.
    const char* script = R"(unset GTEST_TOTAL_SHARDS GTEST_SHARD_INDEX
        OCLGRIND_DATA_RACES=1 OCLGRIND_UNIFORM_WRITES=1 OCLGRIND_CHECK_API=1 OCLGRIND_MAX_ERRORS=5 \
        OCLGRIND_BUILD_OPTIONS=-cl-opt-disable OCLGRIND_LOG="$3" ASAN_OPTIONS=detect_leaks=0 \
        exec "$0" --gtest_brief=1 --gtest_filter="$1")";
    const std::string log =
        toolchain::make(folder.path("log"),
                        {"/bin/sh", "-c", script, std::filesystem::read_symlink("/proc/self/exe"), filter});
    return toolchain::read_file(log).value_or("there is no log");
}

TEST(Oclgrind, FindsNothingInHandWrittenKernels) {
    EXPECT_EQ(
        reports_on("GpuKernels.HaveTheBarriers*:GpuKernels.RunViews*:GpuAtomics.Sum*:GpuAtomics.TakeAny*"),
        "");
}

TEST(Oclgrind, FindsNothingInProducts) {
    EXPECT_EQ(reports_on("GpuProductsOnDevices.RunInEveryVersion"), "");
}

TEST(Oclgrind, FindsNothingInRandomPrograms) {
    EXPECT_EQ(reports_on("GpuRandomPrograms.Agree*:GpuBarriers.*"), "");
}

TEST(Oclgrind, FindsARaceAndAStrayWrite) {
    if (!is_under_oclgrind()) {
        const std::string reports = reports_on("Oclgrind.FindsARaceAndAStrayWrite");
        EXPECT_NE(reports.find("data race"), std::string::npos) << reports;
        EXPECT_NE(reports.find("Invalid write"), std::string::npos) << reports;
        return;
    }
    const Program program = parse(R"(function f(n: i64, a: i64[4]) {
        kernel: map(grid) g in 0..1 { map(block) t in 0..2 { a[t] = a[1 - t] + 1 } }
        kernel: map(grid) h in 0..1 { map(block) u in 0..1 { a[n] = 0 } }
    })");
    EXPECT_EQ(run(program, offloaded(program), seeded_inputs(program, 1, {{"n", 1 << 20}})).status,
              THALWEG_DONE);
}

}  // namespace
}  // namespace thalweg::harness
