#include "frontends/python/liveness.h"

#include <algorithm>
#include <ranges>
#include <utility>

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

void collect_appended(const Node& node, Variables& names) {
    if (const std::string* name = appended_variable(node)) names.insert(*name);
    for (const auto& field : node.fields) {
        for (const Node& child : field.second) {
            if (!has_own_scope(child)) collect_appended(child, names);
        }
    }
}

struct ListUses {
    std::map<std::string, bool> lists;
    Variables refused;
    Variables read_early;
    Variables growing;  // those with an append in this statement of the function, or a later one

    const Node* loop = nullptr;  // the innermost

    // An item that is read before the loop that grows its list would get a name, and then be copied.
    void read_item(const std::string& name) {
        if (!growing.contains(name)) return;
        Variables appended;
        Variables assigned;
        if (loop != nullptr) collect_appended(*loop, appended);
        if (loop != nullptr) collect_names(*loop, "Store", assigned);
        if (!appended.contains(name) || assigned.contains(name)) read_early.insert(name);
    }

    void add_item(const std::string& name, const Node& item) {
        const bool is_copy =
            item.kind == "Call" && item["func"].kind == "Attribute" && item["func"]["attr"].text == "copy";
        bool& are_new = lists.try_emplace(name, true).first->second;
        are_new = are_new && (is_copy || item.kind == "BinOp" || item.kind == "UnaryOp");
    }

    // The part of `node` that may be a list's name without giving it another.
    static const Node* harmless_part(const Node& node) {
        if (node.kind == "Subscript" && node["ctx"].kind == "Load") return &node["value"];
        const bool is_length =
            node.kind == "Call" && node["func"].kind == "Name" && node["func"]["id"].text == "len";
        return is_length && node.has("args") ? &node["args"] : nullptr;
    }

    void visit_assignment(const Node& target, const Node& value) {
        const std::vector<Node>& items = value.list("elts");
        if (target.kind == "Tuple" && value.kind == "Tuple" && target.list("elts").size() == items.size() &&
            std::ranges::count(items, "Starred", &Node::kind) == 0) {
            for (size_t i = 0; i < items.size(); i++) visit_assignment(target.list("elts")[i], items[i]);
            return;
        }
        if (target.kind == "Name" && value.kind == "List") {
            lists.try_emplace(target["id"].text, true);
            for (const Node& item : items) add_item(target["id"].text, item);
        } else {
            visit(target, false);
        }
        visit(value, false);
    }

    void visit(const Node& node, bool is_nested) {
        if (const std::string* name = is_nested ? nullptr : appended_variable(node)) {
            add_item(*name, node["value"]["args"]);
            visit(node["value"]["args"], false);
        } else if (node.kind == "Assign" && node.list("targets").size() == 1 && !is_nested) {
            visit_assignment(node["targets"], node["value"]);
        } else if (node.kind == "Name") {
            if (node["ctx"].kind != "Load" || is_nested || growing.contains(node["id"].text))
                refused.insert(node["id"].text);
        } else if (node.kind == "arg") {
            refused.insert(node["arg"].text);
        } else if (node.kind != "Return" || is_nested) {
            if (node.kind == "Subscript" && node["value"].kind == "Name") read_item(node["value"]["id"].text);
            const Node* const outer =
                std::exchange(loop, node.kind == "For" || node.kind == "While" ? &node : loop);
            for (const auto& field : node.fields) {
                for (const Node& child : field.second) {
                    if (child.kind != "Name" || &child != harmless_part(node))
                        visit(child, is_nested || has_own_scope(node));
                }
            }
            loop = outer;
        }
    }
};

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
        if (node.kind != "If") return simple(node, std::move(live));
        if (results != nullptr) (*results)[&node] = live;
        return simple(node["test"], block(node.list("body"), live) | block(node.list("orelse"), live));
    }
};

}  // namespace

Variables assigned_variables(const Node& node) {
    Variables names;
    collect_names(node, "Store", names);
    if (node.kind != "FunctionDef") collect_appended(node, names);
    return names;
}

const std::string* appended_variable(const Node& statement) {
    if (statement.kind != "Expr" || statement["value"].kind != "Call") return nullptr;
    const Node& call = statement["value"];
    const Node& method = call["func"];
    const bool appends = method.kind == "Attribute" && method["attr"].text == "append" &&
                         method["value"].kind == "Name" && call.list("args").size() == 1 &&
                         !call.has("keywords");
    return appends ? &method["value"]["id"].text : nullptr;
}

std::map<std::string, bool> appendable_lists(const Node& function) {
    ListUses uses;
    uses.visit(function["args"], false);
    for (const Node& statement : function.list("body") | std::views::reverse) {
        collect_appended(statement, uses.growing);
        uses.visit(statement, false);
    }
    const Variables locals = assigned_variables(function);
    std::erase_if(uses.lists, [&](const auto& list) {
        return uses.refused.contains(list.first) || !locals.contains(list.first);
    });
    for (auto& [name, are_new] : uses.lists) are_new = are_new && !uses.read_early.contains(name);
    return uses.lists;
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
