#include "library/library.h"

#include <map>
#include <mutex>

#include "ir/error.h"
#include "library/foreign.h"
#include "library/nodes.h"

namespace thalweg {
namespace {

struct Registry {
    std::mutex mutex;
    std::map<Name, LibraryNode> nodes;

    Registry() {
        for (const LibraryNode& node : {matmul_node(), nonzero_node(), prefetch_node()})
            nodes.emplace(node.name, node);
        for (const LibraryNode& node : factorisation_nodes()) nodes.emplace(node.name, node);
        for (const LibraryNode& node : foreign_nodes()) nodes.emplace(node.name, node);
        for (const LibraryNode& node : sorting_nodes()) nodes.emplace(node.name, node);
    }
};

Registry& registry() {
    static Registry instance;
    return instance;
}

}  // namespace

const LibraryNode* find_library_node(Name name) {
    const std::scoped_lock lock(registry().mutex);
    const auto found = registry().nodes.find(name);
    return found == registry().nodes.end() ? nullptr : &found->second;
}

void register_library_node(LibraryNode node) {
    const std::scoped_lock lock(registry().mutex);
    const Name name = node.name;
    if (!registry().nodes.emplace(name, std::move(node)).second) {
        throw UserError("a library node named '" + name.text() + "' is registered already");
    }
}

}  // namespace thalweg
