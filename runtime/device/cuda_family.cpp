#include "runtime/device/cuda_family.h"

#include "runtime/store/files.h"

namespace thalweg::device::cuda {
namespace {

std::vector<std::string> toolkit_folders(std::initializer_list<const char*> variables,
                                         std::initializer_list<const char*> usual_roots) {
    std::vector<std::string> roots;
    for (const char* variable : variables) roots.push_back(store::environment(variable));
    roots.insert(roots.end(), usual_roots.begin(), usual_roots.end());
    std::vector<std::string> folders;
    for (const std::string& root : roots) {
        if (!root.empty()) folders.insert(folders.end(), {root + "/lib64", root + "/lib"});
    }
    return folders;
}

}  // namespace

std::string Family::symbol(const char* in_cuda, const char* in_rocm) const {
    const std::string name = column == 0 ? in_cuda : in_rocm;
    return name == "none" ? "" : name;
}

Family cuda_family() {
    const auto folders = toolkit_folders({"CUDA_HOME", "CUDA_PATH"}, {"/usr/local/cuda", "/opt/cuda"});
    const std::string remedy = "install the CUDA toolkit and set CUDA_HOME, or NVIDIA's wheel ";
    return {.title = "CUDA",
            .column = 0,
            .driver = {"NVIDIA's driver", {"libcuda.so.1"}, "install it, on a machine with an NVIDIA GPU"},
            .compiler = {"NVRTC",
                         {"libnvrtc.so.13", "libnvrtc.so.12"},
                         remedy + "of NVRTC",
                         folders,
                         "libnvrtc-builtins"},
            .blas = {"cuBLAS",
                     {"libcublas.so.13", "libcublas.so.12"},
                     remedy + "of cuBLAS",
                     folders,
                     "libcublasLt"},
            .version_divisor = 1000,
            .options = {"--std=c++17", "--device-as-default-execution-space", "--prec-div=true",
                        "--prec-sqrt=true", "--ftz=false"},
            .exact_options = {"--fmad=false"},
            .fast_options = {"--fmad=true"},
            .report_options = {"--ptxas-options=-v"},
            .as_stored = 0,
            .transposed = 1};
}

Family rocm_family() {
    const auto folders = toolkit_folders({"ROCM_PATH", "HIP_PATH"}, {"/opt/rocm"});
    const std::string remedy = "install ROCm, and set ROCM_PATH unless it is in /opt/rocm";
    return {.title = "ROCm",
            .column = 1,
            .driver = {"HIP", {"libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so.5"}, remedy, folders},
            // hipRTC was once part of HIP.
            .compiler = {"hipRTC",
                         {"libhiprtc.so.7", "libhiprtc.so.6", "libhiprtc.so.5", "libamdhip64.so.5"},
                         remedy,
                         folders},
            .blas = {"rocBLAS",
                     {"librocblas.so.5", "librocblas.so.4", "librocblas.so.3", "librocblas.so.0"},
                     remedy,
                     folders},
            .options = {"-std=c++17", "-O3", "-fhip-fp32-correctly-rounded-divide-sqrt",
                        "-fno-gpu-flush-denormals-to-zero"},
            .exact_options = {"-ffp-contract=off"},
            .fast_options = {"-ffp-contract=fast"},
            .most_threads = UINT32_MAX,
            .as_stored = 111,
            .transposed = 112};
}

}  // namespace thalweg::device::cuda
