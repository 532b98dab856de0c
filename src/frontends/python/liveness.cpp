#include "frontends/python/liveness.h"

#include <algorithm>
#include <functional>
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

void for_each_node(const Node& node, const std::function<void(const Node&)>& use) {
    use(node);
    for (const auto& field : node.fields) {
        for (const Node& child : field.second) for_each_node(child, use);
    }
}

// The targets of `:=`, which belong to the function even inside a comprehension.
Variables named_in_expressions(const Node& node) {
    Variables names;
    if (node.kind == "NamedExpr") names.insert(node["target"]["id"].text);
    for (const auto& field : node.fields) {
        for (const Node& child : field.second) {
            if (child.kind != "Lambda" && child.kind != "FunctionDef")
                names.merge(named_in_expressions(child));
        }
    }
    return names;
}

bool is_conditional(const Node& node) {
    return node.kind == "BoolOp" || node.kind == "IfExp" || node.kind == "Assert" ||
           node.kind == "GeneratorExp" || node.kind.ends_with("Comp") ||
           (node.kind == "Compare" && node.list("ops").size() > 1);
}

void collect_names(const Node& node, std::string_view use, Variables& names) {
    if (node.kind == "Name" && (node["ctx"].kind == "Load") == (use == "Load")) names.insert(node["id"].text);
    for (const auto& field : node.fields) {
        for (const Node& child : field.second) {
            if (use != "Load" && (child.kind == "FunctionDef" || child.kind == "ExceptHandler") &&
                child.has("name"))
                names.insert(child["name"].text);
            if (use != "Load" && has_own_scope(child) && is_conditional(child))
                names.merge(named_in_expressions(child));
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
            collect_names(child["args"], "Load", names);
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
        if (node.kind == "AugAssign" || node.kind == "Delete") live.merge(mentioned_variables(node));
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
        if (node.kind == "Try") {
            // Control may leave any point of it for any other.
            live = live | at_break | at_continue | mentioned_variables(node);
            for (const char* part : {"body", "orelse", "finalbody"}) block(node.list(part), live);
            for (const Node& clause : node.list("handlers")) block(clause.list("body"), live);
            return live;
        }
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
    if (has_own_scope(node) && is_conditional(node)) {
        for (const std::string& name : named_in_expressions(node)) names.erase(name);
    }
    return names;
}

bool has_lambda(const Node& node) {
    bool found = false;
    for_each_node(node, [&](const Node& each) { found = found || each.kind == "Lambda"; });
    return found;
}

Variables mentioned_variables(const Node& node) {
    Variables names;
    for_each_node(node, [&](const Node& each) {
        if (each.kind == "Name") names.insert(each["id"].text);
    });
    return names;
}

Variables cell_variables(const Node& function) {
    Variables names;
    for_each_node(function, [&](const Node& node) {
        if (node.kind == "Try") names.merge(assigned_variables(node));
        if (is_conditional(node)) names.merge(named_in_expressions(node));
        if (node.kind != "Nonlocal") return;
        for (const Node& name : node.list("names")) names.insert(name.text);
    });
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
