#include "runtime/device/cuda_compiler.h"

#include <algorithm>
#include <filesystem>

namespace thalweg::device::cuda {

std::pair<int, int> Compiler::version() const {
    std::pair<int, int> numbers;
    check(api_.version(&numbers.first, &numbers.second));
    return numbers;
}

std::string Compiler::describe() const {
    const auto [major, minor] = version();
    return family_.compiler.title + " " + std::to_string(major) + "." + std::to_string(minor);
}

std::string Compiler::architecture_for(int capability) const {
    if (api_.architectures == nullptr) return "";
    int count = 0;
    check(api_.architecture_count(&count));
    std::vector<int> known(count);
    check(api_.architectures(known.data()));
    std::erase_if(known, [&](int other) { return other > capability; });
    if (known.empty()) {
        throw Error(describe() + " cannot compile for a device as old as sm_" + std::to_string(capability) +
                    "; install an older CUDA toolkit");
    }
    const int nearest = std::ranges::max(known);
    return (nearest == capability ? "sm_" : "compute_") + std::to_string(nearest);
}

// The version leaves out the patch, so the library's file stands for that.
std::string Compiler::identity(const std::string& architecture, bool fastmath) const {
    std::error_code ignored;
    const std::filesystem::path file = std::filesystem::canonical(api_.library.path(), ignored);
    std::string text =
        describe() + " " + file.native() + " " +
        std::to_string(std::filesystem::last_write_time(file, ignored).time_since_epoch().count());
    for (const std::string& option : options(architecture, fastmath, false)) text += " " + option;
    return text;
}

std::vector<std::string> Compiler::options(const std::string& architecture, bool fastmath,
                                           bool reports) const {
    std::vector<std::string> all = family_.options;
    const auto add = [&](const std::vector<std::string>& more) {
        all.insert(all.end(), more.begin(), more.end());
    };
    add(fastmath ? family_.fast_options : family_.exact_options);
    if (!architecture.empty()) add({"--gpu-architecture=" + architecture});
    if (reports && !family_.report_options.empty()) {
        add(family_.report_options);
        // A hit in NVRTC's own cache would come with no report.
        if (version() >= std::pair(12, 9)) add({"--no-cache"});
    }
    return all;
}

Compiled Compiler::compile(const char* source, const std::string& architecture, bool fastmath,
                           bool reports) const {
    Handle program = nullptr;
    check(api_.create(&program, source, "kernels.cu", 0, nullptr, nullptr));
    const std::unique_ptr<Handle, int (*)(Handle*)> owner(&program, api_.destroy);
    const auto fetch = [&](auto* get_size, auto* get) {
        size_t size = 0;
        check(get_size(program, &size));
        std::string bytes(size, '\0');
        if (size > 0) check(get(program, bytes.data()));
        return bytes;
    };

    const std::vector<std::string> words = options(architecture, fastmath, reports);
    std::vector<const char*> pointers;
    for (const std::string& word : words) pointers.push_back(word.c_str());
    const int status = api_.compile(program, static_cast<int>(pointers.size()), pointers.data());
    std::string log = fetch(api_.log_size, api_.log);
    std::erase(log, '\0');
    check(status, log);
    const bool is_assembly = api_.assembly != nullptr && architecture.starts_with("compute_");
    return {is_assembly ? fetch(api_.assembly_size, api_.assembly) : fetch(api_.binary_size, api_.binary),
            log};
}

void Compiler::check(int status, const std::string& log) const {
    if (status == 0) return;
    throw Error(family_.compiler.title + " could not compile the kernels (" + api_.error_text(status) + ")" +
                (log.empty() ? "" : ":\n" + log));
}

}  // namespace thalweg::device::cuda

namespace thalweg::device {

Compiled compile_for(std::string_view vendor, const std::string& architecture, const std::string& source,
                     bool fastmath) {
    if (vendor != "cuda" && vendor != "rocm")
        throw Error("only cuda and rocm compile without a device, not " + std::string(vendor));
    cuda::Family family = vendor == "cuda" ? cuda::cuda_family() : cuda::rocm_family();
    family.compiler.serves_device = false;
    return cuda::Compiler(family).compile(source.c_str(), architecture, fastmath, true);
}

}  // namespace thalweg::device
