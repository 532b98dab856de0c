// Shared objects on disk, each named by the digest of its key (docs/cache.md).
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "toolchain/files.h"

namespace thalweg::toolchain {

class Cache {
public:
    // Makes the folder if need be. Throws UserError if that fails, or if others can write to it.
    explicit Cache(const std::string& folder);

    // A path to the entry if it is intact, good while this object lives. Counts as a use.
    std::optional<std::string> find(const std::string& key_digest) const;
    // Replaces the entry in one step. Throws UserError on failure.
    void store(const std::string& key_digest, const std::string& shared_object) const;
    // Removes the least recently used entries until the rest fit.
    void shrink_to(uintmax_t bytes) const;

private:
    std::string path(const std::string& name) const;

    Descriptor folder_;
};

}  // namespace thalweg::toolchain
