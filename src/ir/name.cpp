#include "ir/name.h"

#include <mutex>
#include <unordered_map>

namespace thalweg {

Name::Name(std::string_view text) {
    if (text.empty()) return;
    static std::mutex mutex;
    static auto* const table = new std::unordered_map<std::string, size_t>;
    const std::scoped_lock lock(mutex);
    entry_ = &*table->try_emplace(std::string(text), std::hash<std::string_view>{}(text)).first;
}

const std::string& Name::text() const {
    static const std::string empty;
    return entry_ != nullptr ? entry_->first : empty;
}

std::string to_string(const Location& location) {
    if (!location.file && location.line == 0) return "<unknown>";
    return location.file.text() + ":" + std::to_string(location.line);
}

}  // namespace thalweg
