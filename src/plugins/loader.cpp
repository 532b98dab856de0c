// The C++ interface has no stable ABI, and opening a library runs its constructors. So the version that a
// plugin was built against is read from its file, before it is opened.
#include "plugins/loader.h"

#include <cxxabi.h>
#include <dlfcn.h>
#include <fmt/core.h>
#include <link.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <map>
#include <memory>
#include <mutex>

#include "ir/error.h"
#include "targets/extensions.h"
#include "toolchain/files.h"
#include "toolchain/identity.h"

namespace thalweg {

extern const char* const own_interface;

namespace {

constexpr const char* entry_name = "register_thalweg_plugin";

struct Loaded {
    std::recursive_mutex mutex;                           // a plugin may load another
    std::vector<std::pair<std::string, Plugin>> plugins;  // with their files' digests
    // Libraries are never closed, even refused ones: interned names and exceptions may point into them.
    std::map<void*, std::string> digests;
};

Loaded& loaded() {
    static auto* const instance = new Loaded;
    return *instance;
}

std::string read_library(const std::string& path) {
    std::error_code error;
    if (!std::filesystem::is_regular_file(path, error))
        throw UserError(error ? error.message() : "it is not a file");
    std::optional<std::string> bytes = toolchain::read_file(path);
    if (!bytes) throw UserError(toolchain::last_error());
    ElfW(Ehdr) header{};
    std::memcpy(&header, bytes->data(), std::min(sizeof header, bytes->size()));
    if (!bytes->starts_with(ELFMAG) || header.e_type != ET_DYN) throw UserError("it is not a shared library");
    // The system would map it all the same, and crash in the part that is missing.
    if (header.e_shoff + (size_t{header.e_shnum} * header.e_shentsize) > bytes->size())
        throw UserError("the file is cut short");
    return std::move(*bytes);
}

std::string without_first_word(std::string_view text) {
    return std::string(text.substr(text.find(' ') + 1));
}

void require_own_interface(std::string_view bytes) {
    constexpr size_t longest = 200;
    const std::string_view own = own_interface;
    const size_t start = bytes.find(own.substr(0, own.find(' ', own.find(' ') + 1) + 1));
    if (start == std::string_view::npos)
        throw UserError(fmt::format("it has no {} that returns THALWEG_INTERFACE", entry_name));
    std::string_view found = bytes.substr(start, longest);
    found = found.substr(0, found.find('\0'));
    if (found == own) return;
    throw UserError(fmt::format("it was built against {}, but this is {}; build it again with Thalweg_DIR={}",
                                without_first_word(found), plugin_interface(), cmake_folder()));
}

std::string demangled(const std::string& symbol) {
    const std::unique_ptr<char, void (*)(void*)> text(
        abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr), std::free);
    return text && symbol.starts_with("_Z") ? text.get() : symbol;
}

// Binding everything now finds what the version cannot show, such as one object built with other flags.
void* open_library(const std::string& path) {
    if (void* const handle = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL)) return handle;
    const std::string message = dlerror();
    constexpr std::string_view undefined = "undefined symbol: ";
    const size_t at = message.find(undefined);
    if (at == std::string::npos) throw UserError(message);
    throw UserError(fmt::format(
        "it needs {}, which neither its own libraries nor {} define; build all of it with Thalweg_DIR={}",
        demangled(message.substr(at + undefined.size())), plugin_interface(), cmake_folder()));
}

// The plugin may throw anything.
void run_plugins_code(const std::function<void()>& code) {
    try {
        code();
    } catch (const std::exception& error) {
        throw UserError(fmt::format("it failed: {}", error.what()));
    } catch (...) {
        throw UserError("it failed with an unknown exception");
    }
}

PluginEntry entry_of(void* handle) {
    const auto describe = reinterpret_cast<PluginEntry (*)()>(dlsym(handle, entry_name));
    if (describe == nullptr) throw UserError(fmt::format("it does not export {}", entry_name));
    PluginEntry entry{};
    run_plugins_code([&] { entry = describe(); });
    if (entry.interface == nullptr || entry.name == nullptr || *entry.name == '\0' ||
        entry.version == nullptr || entry.extend == nullptr) {
        throw UserError(
            fmt::format("{} must give the interface, a name, a version and a callback", entry_name));
    }
    require_own_interface(entry.interface);
    return entry;
}

Plugin load(const std::string& path) {
    const std::string bytes = read_library(path);
    require_own_interface(bytes);
    const std::string digest = toolchain::digest(bytes);
    const std::scoped_lock lock(loaded().mutex);
    for (const auto& [known, plugin] : loaded().plugins) {
        if (known == digest) return plugin;
    }
    // Given a path that it has opened before, the system returns the old code.
    void* const handle = open_library(path);
    if (loaded().digests.try_emplace(handle, digest).first->second != digest)
        throw UserError("it has changed since this process opened it; start a new one");
    const PluginEntry entry = entry_of(handle);
    for (const auto& [known, other] : loaded().plugins) {
        if (other.name != entry.name) continue;
        throw UserError(fmt::format("another plugin named '{}' is loaded, from {}", other.name, other.path));
    }
    Extensions extensions;
    run_plugins_code([&] { entry.extend(extensions); });
    Plugin plugin{entry.name, entry.version, path};
    for (const Target& target : extensions.targets) plugin.targets.push_back(target.name);
    add_extensions(std::move(extensions), digest);
    return loaded().plugins.emplace_back(digest, std::move(plugin)).second;
}

}  // namespace

Plugin load_plugin(const std::string& path) {
    if (path.empty() || path.find('\0') != std::string::npos)
        throw UserError("a plugin's path must not be empty or hold a null byte");
    try {
        // The system would search for a name without a slash.
        return load(std::filesystem::absolute(path));
    } catch (const std::runtime_error& error) {
        throw UserError(fmt::format("cannot load the plugin {}: {}", path, error.what()));
    }
}

std::vector<Plugin> loaded_plugins() {
    const std::scoped_lock lock(loaded().mutex);
    std::vector<Plugin> plugins;
    for (const auto& entry : loaded().plugins) plugins.push_back(entry.second);
    return plugins;
}

std::string plugin_interface() {
    return without_first_word(own_interface);
}

std::string cmake_folder() {
    Dl_info core{};
    dladdr(own_interface, &core);
    return std::filesystem::weakly_canonical(core.dli_fname).parent_path() / "cmake";
}

}  // namespace thalweg
