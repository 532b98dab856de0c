#include "runtime/store/files.h"

#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdlib>
#include <system_error>

namespace thalweg::store {

Descriptor::~Descriptor() {
    if (number_ >= 0) close(number_);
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

bool write_all(const Descriptor& file, std::string_view bytes) {
    while (!bytes.empty()) {
        const ssize_t count = write(file.number(), bytes.data(), bytes.size());
        if (count < 0 && errno != EINTR) return false;
        if (count > 0) bytes.remove_prefix(count);
    }
    return true;
}

std::string environment(const char* name, const std::string& otherwise) {
    const char* const value = std::getenv(name);
    return value != nullptr && *value != '\0' ? value : otherwise;
}

std::string last_error() {
    return std::generic_category().message(errno);
}

}  // namespace thalweg::store
