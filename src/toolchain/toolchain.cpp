#include "toolchain/toolchain.h"

#include <dlfcn.h>
#include <fmt/core.h>

#include <chrono>
#include <optional>
#include <thread>

#include "ir/error.h"
#include "runtime/forks.h"
#include "runtime/interrupts.h"
#include "runtime/store/cache.h"
#include "toolchain/compiler.h"
#include "toolchain/identity.h"

namespace thalweg::toolchain {
namespace {

using store::Cache;
using store::try_cache;

std::shared_ptr<const SharedObject> open_object(const std::string& path) {
    void* const handle = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
    return handle != nullptr ? std::make_shared<SharedObject>(handle) : nullptr;
}

std::shared_ptr<const SharedObject> open_entry(const std::optional<Cache>& cache, const std::string& name) {
    const std::optional<std::string> path = cache ? cache->find(name) : std::nullopt;
    return path ? open_object(*path) : nullptr;
}

// The holder may have been suspended, so this gives up in the end.
void wait_for(store::Claim& claim) {
    constexpr double patience = 60;  // seconds
    const double deadline = runtime::coarse_seconds() + patience;
    while (!claim.try_take() && runtime::coarse_seconds() < deadline) {
        runtime::checkpoint();
        std::this_thread::sleep_for(std::chrono::milliseconds(5));
    }
}

// The entry is preferred to the temporary file, since profilers can read code whose file stays.
std::shared_ptr<const SharedObject> build_entry(const Compiler& compiler, const Recipe& recipe,
                                                const std::optional<Cache>& cache, const std::string& name,
                                                const Settings& settings) {
    const TemporaryFolder folder;
    const std::string built = build(compiler, recipe, folder);
    if (cache) {
        try_cache(settings.cache_folder, [&] { cache->store(name, read_file(built).value_or("")); });
        auto object = open_entry(cache, name);
        cache->shrink_to(settings.cache_limit);
        if (object) return object;
    }
    if (auto object = open_object(built)) return object;
    throw UserError(fmt::format("cannot load what {} compiled: {}", settings.compiler, dlerror()));
}

}  // namespace

SharedObject::~SharedObject() {
    dlclose(handle_);
}

void* SharedObject::symbol(const std::string& name) const {
    void* const address = dlsym(handle_, name.c_str());
    if (address == nullptr) throw InternalError("compiled code has no symbol " + name);
    return address;
}

Settings settings_from_environment() {
    return {.compiler = environment("CC", "cc"), .cache_folder = store::cache_folder_from_environment()};
}

std::shared_ptr<const SharedObject> load(std::string_view key, const std::function<Recipe()>& recipe,
                                         const Settings& settings) {
    const Compiler compiler = find_compiler(settings.compiler);
    const std::string name =
        digest(digest(key) + digest(compiler.identity) + build_identity() + machine_identity());
    std::optional<Cache> cache;
    if (!settings.cache_folder.empty())
        try_cache(settings.cache_folder, [&] { cache.emplace(settings.cache_folder); });
    if (auto object = open_entry(cache, name)) return object;
    if (!cache) return build_entry(compiler, recipe(), cache, name, settings);

    store::Claim claim = cache->claim(name);
    wait_for(claim);
    if (auto object = open_entry(cache, name)) return object;
    return build_entry(compiler, recipe(), cache, name, settings);
}

}  // namespace thalweg::toolchain
