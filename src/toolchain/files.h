// The few file operations that the toolchain needs. Paths are bytes, in no particular encoding.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace thalweg::toolchain {

// Owns a file descriptor, or -1.
class Descriptor {
public:
    explicit Descriptor(int number) : number_(number) {}
    Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
    ~Descriptor();

    int number() const { return number_; }

private:
    int number_;
};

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

std::optional<std::string> read_all(const Descriptor& file);
std::optional<std::string> read_file(const std::string& path);
bool write_all(const Descriptor& file, std::string_view bytes);
// Throws UserError on failure.
void write_file(const std::string& path, std::string_view bytes);

// Changes when the file that `path` leads to is replaced or edited.
std::string file_identity(const std::string& path);

// The variable's value, or `otherwise` if it is unset or empty.
std::string environment(const char* name, const std::string& otherwise = {});
// What errno says.
std::string last_error();

}  // namespace thalweg::toolchain
