#include "frontends/python/liveness.h"

#include <algorithm>
#include <ranges>

namespace thalweg::python {
namespace {

bool has_own_scope(const Node& node) {
    return node.kind.ends_with("Comp") || node.kind == "GeneratorExp" || node.kind == "Lambda" ||
           node.kind.ends_with("Def");
}

void collect_outer(const Node& node, std::map<std::string, const Node*>& found) {
    for (const auto& field : node.fields) {
        for (const Node& child : field.second) {
            if (node.kind == "Global" || node.kind == "Nonlocal") found.emplace(child.text, &node);
            if (!has_own_scope(child)) collect_outer(child, found);
        }
    }
}

void collect_names(const Node& node, std::string_view use, Variables& names) {
    if (node.kind == "Name" && (node["ctx"].kind == "Load") == (use == "Load")) names.insert(node["id"].text);
    for (const auto& field : node.fields) {
        for (const Node& child : field.second) {
            if (use != "Load" && child.kind == "FunctionDef") names.insert(child["name"].text);
            if (use == "Load" || !has_own_scope(child)) collect_names(child, use, names);
        }
    }
}

// What nested functions read from around them. They may be called at any later point.
void collect_captured(const Node& node, Variables& names) {
    for (const auto& field : node.fields) {
        for (const Node& child : field.second) {
            if (child.kind != "Lambda" && child.kind != "FunctionDef") {
                collect_captured(child, names);
                continue;
            }
            Variables read;
            collect_names(child, "Load", read);
            for (const Node& parameter : child["args"].list("args")) read.erase(parameter["arg"].text);
            for (const std::string& name : assigned_variables(child)) read.erase(name);
            names.merge(read);
        }
    }
}

Variables operator|(Variables a, const Variables& b) {
    a.insert(b.begin(), b.end());
    return a;
}

// A backward walk: each function takes what is live after, and gives what is live before.
struct Analysis {
    std::unordered_map<const Node*, Variables>* results;  // null while a loop is only being summed up
    Variables at_break;
    Variables at_continue;

    static Variables simple(const Node& node, Variables live) {
        for (const std::string& name : assigned_variables(node)) live.erase(name);
        collect_names(node, "Load", live);
        if (node.kind == "AugAssign") collect_names(node["target"], "Store", live);
        return live;
    }

    Variables block(const std::vector<Node>& statements, Variables live) const {
        for (const Node& each : statements | std::views::reverse) live = statement(each, std::move(live));
        return live;
    }

    Variables loop(const Node& node, const Variables& after) const {
        const bool is_for = node.kind == "For";
        const auto iteration = [&](const Analysis& inner) {
            const Variables live = inner.block(node.list("body"), inner.at_continue);
            return is_for ? simple(node["target"], live) : live;
        };
        Variables head = block(node.list("orelse"), after) | iteration({nullptr, after, {}});
        if (!is_for) head = simple(node["test"], head);
        if (results != nullptr) {
            iteration({results, after, head});
            (*results)[&node] = head | after;
        }
        return is_for ? simple(node["iter"], head) : head;
    }

    Variables statement(const Node& node, Variables live) const {
        if (node.kind == "For" || node.kind == "While") return loop(node, live);
        if (node.kind == "Break") return at_break;
        if (node.kind == "Continue") return at_continue;
        if (node.kind == "Return" || node.kind == "Raise") return simple(node, {});
        if (node.kind == "FunctionDef" || (node.kind == "AnnAssign" && !node.has("value"))) return live;
        if (node.kind == "With") {
            live = block(node.list("body"), std::move(live));
            for (const Node& item : node.list("items")) collect_names(item, "Load", live);
            return live;
        }
        if (results != nullptr && node.kind == "Assign" &&
            (node["value"].kind == "Name" || node["value"].kind == "Tuple"))
            (*results)[&node] = live;
        if (node.kind != "If") return simple(node, std::move(live));
        if (results != nullptr) (*results)[&node] = live;
        return simple(node["test"], block(node.list("body"), live) | block(node.list("orelse"), live));
    }
};

}  // namespace

Variables assigned_variables(const Node& node) {
    Variables names;
    collect_names(node, "Store", names);

    return names;
}

std::map<std::string, const Node*> outer_variables(const Node& function) {
    std::map<std::string, const Node*> found;
    collect_outer(function, found);
    return found;
}

std::unordered_map<const Node*, Variables> live_variables(const Node& function) {
    std::unordered_map<const Node*, Variables> results;
    Analysis{&results, {}, {}}.block(function.list("body"), {});
    Variables captured;
    collect_captured(function, captured);
    // NOLINTNEXTLINE(bugprone-nondeterministic-pointer-iteration-order): each gets the same
    for (auto& entry : results) entry.second.insert(captured.begin(), captured.end());
    return results;
}

}  // namespace thalweg::python
