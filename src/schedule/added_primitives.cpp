#include "schedule/added_primitives.h"

#include <algorithm>
#include <map>
#include <mutex>

namespace thalweg::schedule {
namespace {

struct Added {
    std::mutex mutex;
    std::map<std::string_view, Primitive> primitives;
};

Added& added() {
    static Added instance;
    return instance;
}

}  // namespace

const Primitive* find_primitive(std::string_view name) {
    const auto row = std::ranges::find(primitives(), name, &Primitive::name);
    if (row != primitives().end()) return &*row;
    const std::scoped_lock lock(added().mutex);
    const auto found = added().primitives.find(name);
    return found == added().primitives.end() ? nullptr : &found->second;
}

void add_primitive(Primitive primitive) {
    primitive.name = Name(primitive.name).text();  // which is never freed
    const std::scoped_lock lock(added().mutex);
    added().primitives.emplace(primitive.name, primitive);
}

}  // namespace thalweg::schedule
