// Of the threads and processes that miss an entry of the cache at once, one should build it.
#pragma once

#include <optional>
#include <string>

#include "runtime/store/files.h"

namespace thalweg::store {

// A lock on a file that exists only while it is wanted. The system ends the lock with its process, however
// that ends, and a child of fork() does not inherit it.
class Claim {
public:
    // `key` tells claims apart within the process, where several paths may lead to one file.
    Claim(std::string path, std::string key) : path_(std::move(path)), key_(std::move(key)) {}
    Claim(const Claim&) = delete;
    Claim& operator=(const Claim&) = delete;
    ~Claim();

    // False while someone else has it. Where locks do not work, everyone gets it.
    bool try_take();

private:
    std::string path_;
    std::string key_;
    bool is_listed_ = false;
    std::optional<Descriptor> locked_;
};

}  // namespace thalweg::store
