// Compiled code on disk, each piece named by the digest of its key (docs/cache.md).
#pragma once

#include <cstdint>
#include <functional>

#include "runtime/store/claim.h"
#include "runtime/store/digest.h"
#include "runtime/store/files.h"

namespace thalweg::store {

constexpr uintmax_t usual_cache_limit = uintmax_t{128} << 20;

// Its constructor and store() may fail, and belong inside try_cache().
class Cache {
public:
    // Makes the folder if need be. Fails if others can write to it.
    explicit Cache(const std::string& folder);

    // A path to the shared object if it is intact, good while this object lives. Counts as a use.
    std::optional<std::string> find(const std::string& key_digest) const;
    // Likewise, the contents of any entry.
    std::optional<std::string> read(const std::string& key_digest) const;
    // The right to build the entry, not yet taken. It must not outlive this object.
    Claim claim(const std::string& key_digest) const;
    // Replaces the entry in one step.
    void store(const std::string& key_digest, const std::string& contents) const;
    // Removes the least recently used entries until the rest fit.
    void shrink_to(uintmax_t bytes) const;

private:
    std::string path(const std::string& name) const;

    Descriptor folder_;
};

// A cache that does not work costs time but nothing else, so a failure is only worth one warning.
void try_cache(const std::string& folder, const std::function<void()>& action);

// From THALWEG_CACHE_DIR, XDG_CACHE_HOME and HOME, as they are now. Empty if none is set.
std::string cache_folder_from_environment();

}  // namespace thalweg::store
