#include "runtime/store/cache.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <filesystem>
#include <stdexcept>
#include <tuple>
#include <vector>

namespace thalweg::store {
namespace {

struct Failure : std::runtime_error {
    using std::runtime_error::runtime_error;
};

// Names the subfolder and is part of each entry's seal.
constexpr std::string_view format_version = "objects-v1";
constexpr std::string_view entry_suffix = ".so";
constexpr std::string_view draft_suffix = ".draft-XXXXXX";
constexpr std::string_view lock_suffix = ".lock";

// Follows the contents in their file, where the loader does not look.
std::string seal(const std::string& key_digest, std::string_view contents) {
    return "\nthalweg " + std::string(format_version) + " " + key_digest + " " + digest(contents) + "\n";
}

bool is_private(const Descriptor& file, mode_t kind) {
    struct stat status{};
    return fstat(file.number(), &status) == 0 && (status.st_mode & S_IFMT) == kind &&
           status.st_uid == geteuid() && (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

void make_folders(const std::filesystem::path& folder) {
    if (mkdir(folder.c_str(), 0700) == 0 || errno != ENOENT || !folder.has_parent_path()) return;
    make_folders(folder.parent_path());
    mkdir(folder.c_str(), 0700);
}

Descriptor open_private_folder(const std::string& path) {
    make_folders(path);
    const int reason = errno;
    Descriptor folder(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
    if (folder.number() < 0) {
        if (errno == ENOENT) errno = reason;
        throw Failure(last_error());
    }
    if (!is_private(folder, S_IFDIR)) throw Failure("other users can write to " + path);
    return folder;
}

// What follows the digest in a file's name; empty if the name does not start with one.
std::string_view suffix_of(std::string_view name) {
    const bool has_digest = name.find_first_not_of("0123456789abcdef") == digest_length;
    return has_digest ? name.substr(digest_length) : std::string_view{};
}

bool is_abandoned(std::string_view suffix, const struct stat& status) {
    constexpr time_t hour = 3600;
    const bool is_draft = suffix.size() == draft_suffix.size() &&
                          suffix.starts_with(draft_suffix.substr(0, draft_suffix.find('X')));
    return (is_draft || suffix == lock_suffix) && status.st_mtime < std::time(nullptr) - hour;
}

}  // namespace

Cache::Cache(const std::string& folder)
    : folder_(open_private_folder(folder + "/" + std::string(format_version))) {}

// Goes through the descriptor that was checked, so it does not matter who can rename the folders
// above. The loader tells objects apart by path; the digest in the name keeps that sound.
std::string Cache::path(const std::string& name) const {
    return "/proc/self/fd/" + std::to_string(folder_.number()) + "/" + name;
}

std::optional<std::string> Cache::find(const std::string& key_digest) const {
    if (!read(key_digest)) return std::nullopt;
    return path(key_digest + std::string(entry_suffix));
}

std::optional<std::string> Cache::read(const std::string& key_digest) const {
    const std::string entry = path(key_digest + std::string(entry_suffix));
    const Descriptor file(open(entry.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
    if (!is_private(file, S_IFREG)) return std::nullopt;
    const std::string bytes = read_all(file).value_or("");
    const size_t seal_length = seal(key_digest, "").size();
    if (bytes.size() <= seal_length) return std::nullopt;
    const std::string_view contents(bytes.data(), bytes.size() - seal_length);
    if (!bytes.ends_with(seal(key_digest, contents))) return std::nullopt;
    futimens(file.number(), nullptr);
    return std::string(contents);
}

Claim Cache::claim(const std::string& key_digest) const {
    return {path(key_digest + std::string(lock_suffix)), key_digest};
}

// Nothing is synced: an entry torn by a power cut fails its seal.
void Cache::store(const std::string& key_digest, const std::string& contents) const {
    const std::string entry = path(key_digest + std::string(entry_suffix));
    std::string draft = path(key_digest + std::string(draft_suffix));
    const Descriptor file(mkostemp(draft.data(), O_CLOEXEC));
    if (file.number() < 0) throw Failure(last_error());
    if (!write_all(file, contents + seal(key_digest, contents)) ||
        rename(draft.c_str(), entry.c_str()) != 0) {
        const std::string reason = last_error();
        unlink(draft.c_str());
        throw Failure(reason);
    }
}

void Cache::shrink_to(uintmax_t bytes) const {
    std::vector<std::tuple<time_t, long, std::string, uintmax_t>> entries;  // last use, name, size
    uintmax_t total = 0;
    std::error_code error;
    for (std::filesystem::directory_iterator file(path(""), error), end; file != end; file.increment(error)) {
        const std::string name = file->path().filename();
        const std::string_view suffix = suffix_of(name);
        struct stat status{};
        if (fstatat(folder_.number(), name.c_str(), &status, AT_SYMLINK_NOFOLLOW) != 0) continue;
        if (!S_ISREG(status.st_mode)) continue;
        if (is_abandoned(suffix, status)) unlinkat(folder_.number(), name.c_str(), 0);
        if (suffix != entry_suffix) continue;
        entries.emplace_back(status.st_mtim.tv_sec, status.st_mtim.tv_nsec, name, status.st_size);
        total += status.st_size;
    }
    if (total <= bytes) return;
    std::ranges::sort(entries);
    for (const auto& [seconds, nanoseconds, name, size] : entries) {
        if (total <= bytes) break;
        unlinkat(folder_.number(), name.c_str(), 0);
        total -= size;
    }
}

void try_cache(const std::string& folder, const std::function<void()>& action) {
    static std::atomic_flag warned;
    try {
        action();
    } catch (const Failure& error) {
        if (warned.test_and_set()) return;
        std::fprintf(stderr, "thalweg: cannot cache compiled code in %s (%s); set THALWEG_CACHE_DIR\n",
                     folder.c_str(), error.what());
    }
}

std::string cache_folder_from_environment() {
    const std::string base = environment("XDG_CACHE_HOME");
    const std::string home = environment("HOME");
    const std::string usual = base.starts_with('/') ? base + "/thalweg"
                              : home.empty()        ? ""
                                                    : home + "/.cache/thalweg";
    return environment("THALWEG_CACHE_DIR", usual);
}

}  // namespace thalweg::store
