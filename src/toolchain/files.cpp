#include "toolchain/files.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdlib>
#include <filesystem>

#include "ir/error.h"

namespace thalweg::toolchain {

Descriptor::~Descriptor() {
    if (number_ >= 0) close(number_);
}

TemporaryFolder::TemporaryFolder() {
    for (const std::string& parent : {environment("TMPDIR"), std::string("/tmp"), std::string("/var/tmp")}) {
        path_ = parent + "/thalweg-XXXXXX";
        if (parent.starts_with('/') && mkdtemp(path_.data()) != nullptr) return;
    }
    throw UserError("cannot make a temporary folder (" + last_error() + "); set TMPDIR to a writable one");
}

TemporaryFolder::~TemporaryFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
}

std::optional<std::string> read_all(const Descriptor& file) {
    std::string bytes;
    std::array<char, 16384> buffer{};
    while (true) {
        const ssize_t count = read(file.number(), buffer.data(), buffer.size());
        if (count == 0) return bytes;
        if (count < 0 && errno != EINTR) return std::nullopt;
        if (count > 0) bytes.append(buffer.data(), count);
    }
}

std::optional<std::string> read_file(const std::string& path) {
    return read_all(Descriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC)));
}

bool write_all(const Descriptor& file, std::string_view bytes) {
    while (!bytes.empty()) {
        const ssize_t count = write(file.number(), bytes.data(), bytes.size());
        if (count < 0 && errno != EINTR) return false;
        if (count > 0) bytes.remove_prefix(count);
    }
    return true;
}

void write_file(const std::string& path, std::string_view bytes) {
    const Descriptor file(open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600));
    if (file.number() < 0 || !write_all(file, bytes)) {
        throw UserError(fmt::format("cannot write {}: {}", path, last_error()));
    }
}

std::string file_identity(const std::string& path) {
    std::error_code ignored;
    struct stat status{};
    stat(path.c_str(), &status);
    return fmt::format("{} {} {}.{}", std::filesystem::canonical(path, ignored).native(), status.st_size,
                       status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
}

std::string environment(const char* name, const std::string& otherwise) {
    const char* const value = std::getenv(name);
    return value != nullptr && *value != '\0' ? value : otherwise;
}

std::string last_error() {
    return std::generic_category().message(errno);
}

}  // namespace thalweg::toolchain
