// The table of targets. A change replaces the table by a copy, so it is whole or absent, and whoever is
// compiling meanwhile keeps the target that they found.
#include "targets/extensions.h"

#include <fmt/format.h>

#include <algorithm>
#include <list>
#include <map>
#include <mutex>
#include <set>

#include "ir/error.h"
#include "schedule/added_primitives.h"
#include "targets/cpu/cpu.h"
#include "targets/gpu/gpu.h"

namespace thalweg {
namespace {

struct Table {
    std::map<std::string, Target> targets;
    std::set<std::pair<std::string, Name>> extended;  // targets and the nodes that extensions dispatch
    std::string identities;

    Target& find(const std::string& name) {
        if (const auto found = targets.find(name); found != targets.end()) return found->second;
        throw UserError(
            fmt::format("unknown target '{}'; the targets are {}", name, fmt::join(names(), ", ")));
    }

    std::vector<std::string> names() const {
        std::vector<std::string> all;
        for (const auto& entry : targets) all.push_back(entry.first);
        return all;
    }
};

void require_new(bool is_new, std::string_view kind, std::string_view name) {
    if (name.empty()) throw UserError(fmt::format("a {} has no name", kind));
    if (!is_new) throw UserError(fmt::format("a {} named '{}' is registered already", kind, name));
}

void require_complete(bool is_complete, std::string_view name, std::string_view needs) {
    if (!is_complete) throw UserError(fmt::format("'{}' needs {}", name, needs));
}

void check_nodes(const std::vector<LibraryNode>& nodes) {
    std::set<Name> seen;
    for (const LibraryNode& node : nodes) {
        require_new(seen.insert(node.name).second && find_library_node(node.name) == nullptr, "library node",
                    node.name.text());
        require_complete(node.verify && node.writes && node.expand, node.name.text(),
                         "verify, writes and expand");
    }
}

void check_primitives(const std::vector<schedule::Primitive>& primitives) {
    std::set<std::string_view> seen;
    for (const schedule::Primitive& primitive : primitives) {
        require_new(seen.insert(primitive.name).second && schedule::find_primitive(primitive.name) == nullptr,
                    "primitive", primitive.name);
        require_complete(primitive.edit != nullptr && primitive.fewest_arguments > 0, primitive.name,
                         "an edit and at least one argument");
    }
}

void check_dispatchers(const codegen::Dispatchers& dispatchers, const std::vector<LibraryNode>& new_nodes) {
    for (const auto& [node, dispatcher] : dispatchers) {
        if (find_library_node(node) == nullptr &&
            std::ranges::count(new_nodes, node, &LibraryNode::name) == 0)
            throw UserError("a dispatcher is for the unknown library node '" + node.text() + "'");
        require_complete(dispatcher != nullptr, node.text(), "a dispatcher that is not empty");
    }
}

void add_target(Table& table, Target target) {
    const std::string name = target.name;
    require_new(!table.targets.contains(name), "target", name);
    require_complete(target.lowering && target.dialect, name, "a lowering and a dialect");
    target.version += table.identities;
    table.targets.emplace(name, std::move(target));
}

void extend_target(Table& table, const TargetExtension& extension) {
    Target& target = table.find(extension.target);
    for (const auto& [node, dispatcher] : extension.dispatchers) {
        if (!table.extended.emplace(target.name, node).second)
            throw UserError(fmt::format("a plugin dispatches '{}' on {} already", node.text(), target.name));
        target.dispatchers[node] = dispatcher;
    }
    target.strategies.insert(target.strategies.begin(), extension.strategies.begin(),
                             extension.strategies.end());
    if (extension.passes.empty()) return;
    target.lowering = [first = extension.passes, rest = target.lowering](const Target& self,
                                                                         const Machine& machine) {
        std::vector<Pass> passes = first;
        std::ranges::move(rest(self, machine), std::back_inserter(passes));
        return passes;
    };
}

struct Registry {
    std::mutex mutex;
    std::list<Table> tables{1};  // the last is current
    std::set<Name> built_in_dispatchers;

    Registry() {
        add({cpu::targets()}, "");
        add({gpu::targets()}, "");
        for (const auto& target : tables.back().targets) {
            for (const auto& entry : target.second.dispatchers) built_in_dispatchers.insert(entry.first);
        }
    }

    void add(Extensions extensions, const std::string& identity) {
        const std::scoped_lock lock(mutex);
        check_nodes(extensions.nodes);
        check_primitives(extensions.primitives);
        Table table = tables.back();
        for (Target& target : extensions.targets) add_target(table, std::move(target));
        for (const TargetExtension& extension : extensions.target_extensions) {
            check_dispatchers(extension.dispatchers, extensions.nodes);
            extend_target(table, extension);
        }
        table.identities += identity;
        for (auto& entry : table.targets) entry.second.version += identity;

        for (LibraryNode& node : extensions.nodes) register_library_node(std::move(node));
        for (const schedule::Primitive& primitive : extensions.primitives) schedule::add_primitive(primitive);
        tables.push_back(std::move(table));
    }
};

Registry& registry() {
    static Registry instance;
    return instance;
}

}  // namespace

void add_extensions(Extensions extensions, const std::string& identity) {
    registry().add(std::move(extensions), identity);
}

bool only_plugins_dispatch(Name node) {
    return !registry().built_in_dispatchers.contains(node);
}

void register_target(Target target) {
    add_extensions({{std::move(target)}}, "");
}

const Target& find_target(const std::string& name) {
    const std::scoped_lock lock(registry().mutex);
    return registry().tables.back().find(name);
}

std::vector<std::string> registered_targets() {
    const std::scoped_lock lock(registry().mutex);
    return registry().tables.back().names();
}

}  // namespace thalweg
