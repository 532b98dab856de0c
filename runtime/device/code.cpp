#include "runtime/device/code.h"

#include <algorithm>
#include <tuple>

#include "runtime/store/cache.h"

namespace thalweg::device {
namespace {

// Null if there is none that the driver takes.
std::unique_ptr<Kernels> load_entry(Backend& backend, const thalweg_module& module, const store::Cache& cache,
                                    const std::string& name) {
    const std::optional<std::string> binary = cache.read(name);
    try {
        return binary ? backend.load(module, *binary) : nullptr;
    } catch (const Error&) {
        return nullptr;
    }
}

std::unique_ptr<Kernels> load_or_compile(Backend& backend, const thalweg_module& module,
                                         const std::string& folder) {
    const std::string identity = backend.compiler_identity(module.fastmath != 0);
    const std::string name = store::digest(store::digest(identity) + module.source);
    std::optional<store::Cache> cache;
    if (!folder.empty() && !identity.empty()) store::try_cache(folder, [&] { cache.emplace(folder); });
    if (auto kernels = cache ? load_entry(backend, module, *cache, name) : nullptr) return kernels;

    std::string binary;
    auto kernels = backend.compile(module, cache ? &binary : nullptr);
    tally(&Counts::compilations);
    if (cache && !binary.empty()) {
        store::try_cache(folder, [&] { cache->store(name, binary); });
        cache->shrink_to(store::usual_cache_limit);
    }
    return kernels;
}

}  // namespace

Code::Code(const thalweg_module& module, const std::string& cache_folder)
    : device_(device_of(module.vendor)) {
    Backend& backend = device_.backend();
    for (const thalweg_kernel& kernel : std::span(module.kernels, module.kernel_count))
        threads_.push_back(kernel.threads);
    if (!threads_.empty()) kernels_ = load_or_compile(backend, module, cache_folder);
}

Code::~Code() {
    if (device_.is_inherited()) std::ignore = kernels_.release();
}

void Code::launch(int kernel, long long blocks, std::span<Argument> arguments) const {
    if (kernel < 0 || kernel >= std::ssize(threads_)) throw Error("internal error: there is no such kernel");
    const Backend::Traits& traits = device_.backend().traits();
    const long long most = std::min(traits.most_blocks, traits.most_threads / threads_[kernel]);
    for (long long first = 0; first < blocks;) {
        const long long count = std::min(most, blocks - first);
        arguments[0] = {&first, sizeof first};
        kernels_->launch(kernel, count, threads_[kernel], arguments);
        tally(&Counts::launches);
        first += count;
    }
}

std::shared_ptr<const Code> load(const thalweg_module& module, const std::string& cache_folder) {
    return std::make_shared<Code>(module, cache_folder);
}

}  // namespace thalweg::device
