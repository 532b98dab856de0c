#include "runtime/device/library.h"

#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <filesystem>
#include <mutex>

#include "runtime/device/device.h"
#include "runtime/store/files.h"

namespace thalweg::device {
namespace {

constinit std::mutex folders_mutex;

std::vector<std::string>& added_folders() {
    static auto* const folders = new std::vector<std::string>;
    return *folders;
}

// An empty folder stands for the loader's path.
std::vector<std::string> usual_folders(const Library::Search& search) {
    const std::scoped_lock lock(folders_mutex);
    std::vector<std::string> folders = added_folders();
    folders.emplace_back();
    folders.insert(folders.end(), search.folders.begin(), search.folders.end());
    return folders;
}

// `file` ends in its major version, which the companion shares.
void load_companion(const std::string& folder, const std::string& companion, const std::string& file) {
    const std::string start = companion + file.substr(file.rfind(".so"));
    std::error_code error;
    for (std::filesystem::directory_iterator entry(folder, error), end; entry != end;
         entry.increment(error)) {
        if (entry->path().filename().native().starts_with(start) &&
            dlopen(entry->path().c_str(), RTLD_LAZY | RTLD_LOCAL) != nullptr)
            return;
    }
}

// Sets `fault` if a file is there but does not load. If it `shares`, a copy that the process has loaded
// already comes first, since a second would be bound to the first one's companion, whatever its version.
void* open_first(const Library::Search& search, const std::vector<std::string>& folders, bool shares,
                 std::string& fault) {
    for (const std::string& file : search.files) {
        if (void* handle = shares ? dlopen(file.c_str(), RTLD_LAZY | RTLD_NOLOAD) : nullptr) return handle;
        for (const std::string& folder : folders) {
            const std::string path = folder.empty() ? file : folder + "/" + file;
            std::error_code ignored;
            if (!folder.empty() && !std::filesystem::exists(path, ignored)) continue;
            if (!folder.empty() && !search.companion.empty()) load_companion(folder, search.companion, file);
            if (void* handle = dlopen(path.c_str(), RTLD_LAZY | RTLD_LOCAL)) return handle;
            const std::string reason = dlerror();
            if (!reason.starts_with(file + ": cannot open")) fault = reason;
        }
    }
    return nullptr;
}

}  // namespace

void add_library_folder(const std::string& folder) {
    const std::scoped_lock lock(folders_mutex);
    if (std::ranges::count(added_folders(), folder) == 0) added_folders().push_back(folder);
}

Library::Library(const Search& search) {
    std::string fault;
    const std::string chosen = store::environment("THALWEG_DRIVER_PATH");
    if (search.serves_device && !chosen.empty()) handle_ = open_first(search, {chosen}, false, fault);
    if (handle_ == nullptr && fault.empty()) handle_ = open_first(search, usual_folders(search), true, fault);
    if (handle_ != nullptr) return;
    if (!fault.empty()) throw Error(search.title + " does not load (" + fault + "); " + search.remedy);
    std::string names;
    for (const std::string& file : search.files) names += (names.empty() ? "" : " or ") + file;
    throw Error(search.title + " (" + names + ") was not found; " + search.remedy);
}

std::string Library::path() const {
    const link_map* map = nullptr;
    return dlinfo(handle_, RTLD_DI_LINKMAP, static_cast<void*>(&map)) == 0 ? map->l_name : "";
}

void* Library::symbol(const std::string& name) const {
    void* const address = dlsym(handle_, name.c_str());
    if (address == nullptr) throw Error(path() + " is too old: it has no " + name);
    return address;
}

}  // namespace thalweg::device
