#include "toolchain/files.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>

#include "ir/error.h"

namespace thalweg::toolchain {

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

std::optional<std::string> read_file(const std::string& path) {
    return read_all(Descriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC)));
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

}  // namespace thalweg::toolchain
