// The file operations that the cache needs. Paths are bytes, in no particular encoding.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace thalweg::store {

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

std::optional<std::string> read_all(const Descriptor& file);
bool write_all(const Descriptor& file, std::string_view bytes);

// The variable's value, or `otherwise` if it is unset or empty.
std::string environment(const char* name, const std::string& otherwise = {});
// What errno says.
std::string last_error();

}  // namespace thalweg::store
