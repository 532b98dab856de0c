#include "runtime/store/digest.h"

#include <cinttypes>
#include <cstdio>

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace thalweg::store {

std::string digest(std::string_view bytes) {
    const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
    std::string digits(digest_length, '0');
    std::snprintf(digits.data(), digest_length + 1, "%016" PRIx64 "%016" PRIx64, hash.high64, hash.low64);
    return digits;
}

}  // namespace thalweg::store
