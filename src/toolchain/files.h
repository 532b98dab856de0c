// The few file operations that the toolchain needs. Paths are bytes, in no particular encoding.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "runtime/store/files.h"

namespace thalweg::toolchain {

using store::Descriptor;
using store::environment;
using store::last_error;
using store::read_all;
using store::write_all;

// A private folder under TMPDIR, removed with its contents. Throws UserError if none can be made.
class TemporaryFolder {
public:
    TemporaryFolder();
    TemporaryFolder(const TemporaryFolder&) = delete;
    TemporaryFolder& operator=(const TemporaryFolder&) = delete;
    ~TemporaryFolder();

    std::string path(std::string_view name) const { return path_ + "/" + std::string(name); }

private:
    std::string path_;
};

std::optional<std::string> read_file(const std::string& path);
// Throws UserError on failure.
void write_file(const std::string& path, std::string_view bytes);

// Changes when the file that `path` leads to is replaced or edited.
std::string file_identity(const std::string& path);

}  // namespace thalweg::toolchain
