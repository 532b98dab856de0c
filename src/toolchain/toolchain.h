// From C source to loaded code, through the user's compiler and a cache on disk (docs/cache.md).
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/store/cache.h"

namespace thalweg::toolchain {

// Built by `CC -shared -fPIC compile_flags... sources... link_flags...`.
struct Recipe {
    std::vector<std::string> sources;  // the text of each translation unit
    std::vector<std::string> compile_flags;
    std::vector<std::string> link_flags;
};

// The code stays loaded while this lives.
class SharedObject {
public:
    explicit SharedObject(void* handle) : handle_(handle) {}
    SharedObject(const SharedObject&) = delete;
    SharedObject& operator=(const SharedObject&) = delete;
    ~SharedObject();

    // Throws InternalError if there is no such symbol.
    void* symbol(const std::string& name) const;

private:
    void* handle_;
};

struct Settings {
    std::string compiler;      // words, quoted as for a shell
    std::string cache_folder;  // empty for no cache
    uintmax_t cache_limit = store::usual_cache_limit;
};

// From CC, THALWEG_CACHE_DIR, XDG_CACHE_HOME and HOME, as they are now.
Settings settings_from_environment();

// `key` must determine what `recipe` returns, which is called only on a miss. The compiler, the CPU
// and the build of Thalweg are added to the key here. A missing or failing compiler is a UserError.
// Of the threads and processes that miss at once, one builds and the others wait.
std::shared_ptr<const SharedObject> load(std::string_view key, const std::function<Recipe()>& recipe,
                                         const Settings& settings = settings_from_environment());

}  // namespace thalweg::toolchain
