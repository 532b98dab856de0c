// Finding devices, and compiling and caching modules for them.
#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <filesystem>

#include "runtime/device/entry.h"
#include "runtime/offloading.h"
#include "runtime/simulator.h"
#include "runtime/table.h"
#include "targets/variable.h"
#include "toolchain/files.h"

namespace thalweg::harness {
namespace {

namespace fs = std::filesystem;
using device::Counts;
using Settings = std::vector<std::pair<const char*, std::string>>;

std::string error_of(const std::function<void()>& action) {
    try {
        action();
    } catch (const device::Error& error) {
        return error.what();
    }
    return "";
}

bool contains(const std::string& text, const std::string& part) {
    return text.find(part) != std::string::npos;
}

Body filling(std::vector<double>& values) {
    return [&](const Host& host) {
        host.attach(whole(values));
        host.to_device(whole(values), THALWEG_WRITES);
        host.fill(whole(values), 6);
    };
}

bool works(const device::Code& code) {
    std::vector<double> values(3);
    device::Call call{code, runtime::table()};
    return run_body(call, filling(values)).empty() && values == std::vector<double>(3, 6);
}

// How many times loading it compiled it, or -1 if it does not work.
int64_t compilations(const thalweg_module& module, const std::string& folder) {
    const int64_t before = device::counts().compilations;
    return works(*device::load(module, folder)) ? device::counts().compilations - before : -1;
}

// A process opens each device once, so other settings need a new one.
void expect_in_new_process(const Settings& settings, const std::function<std::string()>& report,
                           const std::string& pattern) {
    GTEST_FLAG_SET(death_test_style, "threadsafe");
    const auto child = [&] {
        for (const auto& [name, value] : settings) setenv(name, value.c_str(), 1);
        std::fputs(report().c_str(), stderr);
        _exit(0);
    };
    EXPECT_EXIT(child(), ::testing::ExitedWithCode(0), pattern);
}

void expect_description(const std::string& vendor, Settings settings, const std::string& pattern) {
    settings.insert(settings.begin(), {"THALWEG_DRIVER_PATH", simulator_folder(vendor)});
    expect_in_new_process(settings, [&] { return device::describe(vendor); }, pattern);
}

class Modules : public OnDevice {};

INSTANTIATE_TEST_SUITE_P(Runtime, Modules, ::testing::ValuesIn(device::vendors()),
                         [](const auto& test) { return test.param; });

TEST_P(Modules, FaultsAreReportedWithTheCompilersLog) {
    thalweg_module module = module_for(GetParam());
    const thalweg_kernel absent{"absent", 1};
    module.kernels = &absent;
    module.kernel_count = 1;
    EXPECT_PRED2(contains, error_of([&] { device::load(module, ""); }), "could not find the kernel absent");
    module.source = "void f() { undeclared_name = 1; }";
    EXPECT_PRED2(contains, error_of([&] { device::load(module, ""); }), "undeclared_name");
    module.kernel_count = 0;
    EXPECT_EQ(error_of([&] { device::load(module, ""); }), "");
}

TEST_P(Modules, AChildOfAForkGetsAnError) {
    auto memory = device::allocate(GetParam(), 100);
    const pid_t child = fork();
    if (child == 0) {
        memory.reset();
        _exit(contains(run([](const Host& /*host*/) {}), "cannot be used after a fork") &&
                      contains(device::describe(GetParam()), "cannot be used after a fork")
                  ? 0
                  : 1);
    }
    int status = -1;
    waitpid(child, &status, 0);
    EXPECT_EQ(status, 0);
    EXPECT_TRUE(works(code()));
}

TEST_P(Modules, TheEntryForCLoadsAModuleOnce) {
    const toolchain::TemporaryFolder folder;
    const Variable cache("THALWEG_CACHE_DIR", folder.path("cache"));
    thalweg_module module = module_for(GetParam());
    std::vector<double> values(3);
    Body body = filling(values);
    thalweg_cell cell{.data = &body};
    thalweg_error error{};
    const auto call = [&] {
        return thalweg_device_run(&module, enter_body, &runtime::table(), &cell, &error);
    };
    EXPECT_EQ(call(), THALWEG_DONE);
    fs::remove_all(folder.path("cache"));
    EXPECT_EQ(call(), THALWEG_DONE);
    EXPECT_EQ(values, std::vector<double>(3, 6));
    EXPECT_EQ(counted(&Counts::compilations), 1);

    module.source = "another module at the same address";
    EXPECT_EQ(call(), THALWEG_UNAVAILABLE);
    EXPECT_PRED2(contains, error.message, "could not compile");
}

TEST(Vendors, BinariesAreCachedByTheirSourceAndOptions) {
    open_device_or_simulator("cuda");
    const toolchain::TemporaryFolder temporary;
    const std::string folder = temporary.path("cache");
    thalweg_module module = module_for("cuda");
    EXPECT_EQ(compilations(module, folder), 1);
    EXPECT_EQ(compilations(module, folder), 0);

    const fs::path entry = fs::directory_iterator(folder + "/objects-v1")->path();
    fs::resize_file(entry, fs::file_size(entry) - 100);
    EXPECT_EQ(compilations(module, folder), 1);
    EXPECT_EQ(compilations(module, folder), 0);

    module.fastmath = 1;
    EXPECT_EQ(compilations(module, folder), 1);
    const std::string longer = module.source + std::string("\n");
    module.source = longer.c_str();
    EXPECT_EQ(compilations(module, folder), 1);

    const Variable newer("THALWEG_SIMULATED_COMPILER_MINOR", "1");
    EXPECT_EQ(compilations(module, folder), open_device_or_simulator("cuda") ? 1 : 0);
}

TEST(Vendors, OpenClBinariesAreCachedToo) {
    const fs::path driver = "/usr/lib/oclgrind/liboclgrind-rt-icd.so";
    if (!fs::exists(driver)) GTEST_SKIP() << "Oclgrind is not installed";
    const auto twice = [] {
        const toolchain::TemporaryFolder folder;
        std::string text = device::describe("opencl");
        for (int i = 0; i < 2; i++)
            text += " " + std::to_string(compilations(module_for("opencl"), folder.path("cache")));
        return text;
    };
    expect_in_new_process({{"OCL_ICD_VENDORS", driver}}, twice, "on: Oclgrind.* 1 0$");
}

TEST(Vendors, SayWhatIsMissing) {
    expect_description("cuda", {{"THALWEG_SIMULATED_DEVICES", "0"}},
                       "off: NVIDIA's driver is installed, but finds no GPU");
    expect_description("cuda", {{"THALWEG_SIMULATED_DRIVER", "11080"}},
                       "off: .* for CUDA 11, which is too old");
    expect_description("cuda", {{"THALWEG_SIMULATED_CAPABILITY", "70"}},
                       "off: NVRTC 13.0 cannot .* as old as sm_70");
    expect_description("opencl", {{"OCL_ICD_VENDORS", simulator_folder("cuda")}},
                       "off: OpenCL has no device; install");
    EXPECT_EQ(device::describe("metal"), "off: there is no vendor of devices called metal");
}

TEST(Vendors, SayWhyALibraryDoesNotLoad) {
    const auto report = [] {
        const toolchain::TemporaryFolder folder;
        toolchain::write_file(folder.path("libcuda.so.1"), "no library");
        const Variable path("THALWEG_DRIVER_PATH", folder.path(""));
        return device::describe("cuda");
    };
    expect_in_new_process({}, report, "off: NVIDIA's driver does not load .*libcuda.so.1: file too short");
}

TEST(Vendors, LookInFoldersThatAreAdded) {
    const auto report = [] {
        device::add_library_folder(simulator_folder("cuda"));
        return device::describe("cuda");
    };
    expect_in_new_process({}, report,
                          "on: Simulator A as sm_90, 2048 MiB; driver 13000; NVRTC 13.0; cuBLAS in ");
}

TEST(Vendors, ADeviceIsChosenByNumberOrName) {
    const auto choosing = [](const char* wish) {
        return Settings{{"THALWEG_SIMULATED_DEVICES", "3"}, {"THALWEG_DEVICE", wish}};
    };
    expect_description("cuda", choosing("1"), "on: Simulator B");
    expect_description("rocm", choosing("tor C"), "on: Simulator C");
    expect_description("cuda", choosing("3"),
                       "off: THALWEG_DEVICE=3 names none of the devices: 0 .Simulator A., 1");
}

TEST(Vendors, ADeviceNewerThanNvrtcGetsPtx) {
    const auto report = [] {
        return device::describe("cuda") + " " + std::to_string(compilations(module_for("cuda"), ""));
    };
    expect_in_new_process(
        {{"THALWEG_DRIVER_PATH", simulator_folder("cuda")}, {"THALWEG_SIMULATED_CAPABILITY", "120"}}, report,
        "as compute_90.* 1$");
}

TEST(Vendors, AKernelsFaultFailsTheCallAndSparesItsParameters) {
    const auto report = [] {
        const thalweg_kernel kernel{"stuck", 2};
        const auto code = device::load(
            {"cuda",
             R"(extern "C" __global__ void stuck(long long, double* a) { *a = 1; if (threadIdx.x) __syncthreads(); })",
             0, 1, &kernel},
            "");
        std::vector<double> values{5};
        device::Call call{*code, runtime::table()};
        const std::string error = run_body(call, [&](const Host& host) {
            host.attach(whole(values));
            host.to_device(whole(values), THALWEG_WRITES);
            const thalweg_argument argument{values.data()};
            thalweg_error unused;
            host.table.launch(0, 1, &argument, 1, &unused);
        });
        return error + " " + std::to_string(values[0]);
    };
    expect_in_new_process({{"THALWEG_DRIVER_PATH", simulator_folder("cuda")}}, report,
                          "DeviceError: CUDA could not finish its work: launch failure .error 719. 5.0");
}

TEST(Vendors, AnotherStreamCanBeMadeToWait) {
    if (!open_device_or_simulator("cuda")) GTEST_SKIP() << "only the simulator is sure to put work off";
    void* const driver = dlopen((simulator_folder("cuda") + "/libcuda.so.1").c_str(), RTLD_NOW);
    const auto call = [&]<class... Types>(const char* name, Types... arguments) {
        return reinterpret_cast<int (*)(Types...)>(dlsym(driver, name))(arguments...);
    };
    double scratch = 0;
    const Array array{&scratch, {1}};
    const auto memory = device::allocate("cuda", sizeof scratch);
    device::upload("cuda", *memory, 0, &scratch, sizeof scratch);
    const auto code = device::load(module_for("cuda"), "");
    device::Call resident{*code, runtime::table(), {{&scratch, sizeof scratch, memory}}};
    EXPECT_EQ(run_body(resident,
                       [&](const Host& host) {
                           host.attach(array);
                           host.to_device(array, THALWEG_WRITES);
                           host.fill(array, 6);
                       }),
              "");

    void* context = nullptr;
    void* other = nullptr;
    EXPECT_NE(call("cuCtxPopCurrent_v2", &context), 0) << "the runtime left its context on the thread";
    call("cuDevicePrimaryCtxRetain", &context, 0);
    call("cuCtxPushCurrent_v2", context);
    call("cuStreamCreate", &other, 1U);
    const auto seen = [&] {
        double value = -1;
        call("cuMemcpyDtoHAsync_v2", static_cast<void*>(&value), memory->handle, sizeof value, other);
        return value;
    };
    EXPECT_EQ(seen(), 0);
    device::make_wait("cuda", other);
    EXPECT_EQ(seen(), 6);
    call("cuCtxPopCurrent_v2", &context);
    dlclose(driver);
}

TEST(Vendors, NvrtcCompilesWithoutADeviceAndFusesOnlyIfAllowed) {
    const std::string source =
        R"(extern "C" __global__ void f(float* a) { a[0] = a[1] * a[2] + a[3]; a[4] /= a[5]; })";
    device::Compiled compiled;
    const std::string error = error_of([&] { compiled = device::compile_for("cuda", "sm_90", source); });
    if (contains(error, "was not found")) GTEST_SKIP() << error;
    EXPECT_PRED2(contains, compiled.log, "0 bytes spill stores") << error;
    EXPECT_TRUE(compiled.binary.starts_with("\177ELF"));

    const std::string exact = device::compile_for("cuda", "compute_80", source).binary;
    EXPECT_PRED2(contains, exact, "mul.rn.f32");
    EXPECT_PRED2(contains, exact, "div.rn.f32");
    EXPECT_PRED2(contains, device::compile_for("cuda", "compute_80", source, true).binary, "fma.rn.f32");
    EXPECT_PRED2(contains,
                 error_of([] { device::compile_for("cuda", "sm_80", "void f() { undeclared_name = 1; }"); }),
                 "undeclared_name");
}

TEST(Vendors, ShareALibraryThatIsLoadedAlready) {
    const auto compile = [] {
        return device::compile_for("cuda", "sm_90", R"(extern "C" __global__ void f() {})").log;
    };
    if (const std::string error = error_of(compile); contains(error, "was not found")) GTEST_SKIP() << error;
    const auto again = [&] {
        compile();
        device::add_library_folder(simulator_folder("cuda"));
        return compile();
    };
    expect_in_new_process({}, again, "0 bytes spill stores");
}

// Debian's hipRTC and PoCL abort if they meet in one process, as both register options with one LLVM.
TEST(Vendors, HipRtcCompilesWithoutADevice) {
    if (!fs::exists("/usr/include/hip/hiprtc.h")) GTEST_SKIP() << "Debian's HIP is not installed";
    const auto report = [] {
        const std::string source = R"(extern "C" __global__ void halve(float* a) { *a /= 2; })";
        const std::string binary = device::compile_for("rocm", "gfx90a", source).binary;
        return std::string(contains(binary, "halve") && contains(binary, "gfx90a") ? "compiled"
                                                                                   : "no kernel");
    };
    expect_in_new_process({}, report, "compiled$");
}

}  // namespace
}  // namespace thalweg::harness
