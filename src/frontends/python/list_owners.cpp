#include "frontends/python/list_owners.h"

#include <algorithm>
#include <ranges>
#include <utility>

namespace thalweg::python {
namespace {

bool is_function(const Node& node) {
    return node.kind == "Lambda" || node.kind.ends_with("Def");
}

bool calls(const Node& node, const Variables& names) {
    return node.kind == "Call" && node["func"].kind == "Name" && names.contains(node["func"]["id"].text);
}

bool is_new_list(const Node& node) {
    return node.kind == "List" || node.kind == "ListComp" || calls(node, {"list"}) ||
           (node.kind == "BinOp" && node["op"].kind == "Mult" && node["left"].kind == "List");
}

bool is_iterator(const Node& node) {
    return calls(node, {"enumerate", "reversed", "zip"});
}

// Whether it is done with its first argument when it returns. `max(a, b)` and `sum((), b)` may return `b`.
bool is_reader(const Node& node) {
    static const Variables functions{"array", "asarray", "sum",    "mean",   "std",   "var",
                                     "min",   "max",     "argmin", "argmax", "median"};
    if (node.kind == "Call" && node["func"].kind == "Attribute" && node["func"]["value"].kind == "Name")
        return node["func"]["value"]["id"].text == "np" && functions.contains(node["func"]["attr"].text);
    return calls(node, {"len", "bool", "sum", "list"}) ||
           (calls(node, {"min", "max"}) && node.list("args").size() == 1);
}

Variables changed_inside(const Node& node, bool counts_items) {
    Variables names;
    const std::string* name = changed_variable(node);
    if (name != nullptr && (counts_items || node.kind == "Call")) names.insert(*name);
    for (const auto& field : node.fields) {
        for (const Node& child : field.second) names.merge(changed_inside(child, counts_items));
    }
    return names;
}

// How the expression around a node takes it.
enum class Use : uint8_t { Kept, Read, Tested };

struct ListUses {
    const std::unordered_map<const Node*, Variables>& live;
    std::map<std::string, bool> lists;
    Variables refused;
    Variables items_named;
    Variables growing;  // those with a change in this statement of the function, or a later one
    std::vector<std::pair<std::string, std::string>> moves;  // to the first from the second

    const Node* loop = nullptr;  // the innermost
    bool is_nested = false;

    // An item that is read before the loop that grows its list would get a name, and then be copied.
    void read_item(const std::string& name) {
        if (growing.contains(name) && (loop == nullptr || !changed_variables(*loop).contains(name) ||
                                       assigned_variables(*loop).contains(name)))
            items_named.insert(name);
    }

    void add_item(const std::string& name, const Node& item) {
        if (!is_new_array(item)) items_named.insert(name);
    }

    // Whether the statement leaves the variable's list to its target alone, as `old, new = new, old` does.
    bool hands_over(const Node& statement, const Node& value) const {
        if (value.kind != "Name" || !live.contains(&statement)) return false;
        const std::string& name = value["id"].text;
        const auto is_it = [&](const Node& each) { return each.kind == "Name" && each["id"].text == name; };
        return std::ranges::count_if(statement["value"].list("elts"), is_it) <= 1 &&
               !changed_variables(statement).contains(name) &&
               (!live.at(&statement).contains(name) || assigned_variables(statement).contains(name));
    }

    void visit_assignment(const Node& statement, const Node& target, const Node& value, bool is_whole) {
        const std::vector<Node>& items = value.list("elts");
        if (is_whole && target.kind == "Tuple" && value.kind == "Tuple" &&
            target.list("elts").size() == items.size() &&
            std::ranges::count(items, "Starred", &Node::kind) == 0) {
            for (size_t i = 0; i < items.size(); i++)
                visit_assignment(statement, target.list("elts")[i], items[i], false);
            return;
        }
        if (target.kind == "Name" && hands_over(statement, value)) {
            moves.emplace_back(target["id"].text, value["id"].text);
            return;
        }
        if (target.kind == "Name" && is_new_list(value)) {
            lists.try_emplace(target["id"].text, true);
            if (value.kind != "List") items_named.insert(target["id"].text);
            for (const Node& item : items) add_item(target["id"].text, item);
        } else {
            visit(target);
        }
        visit(value);
    }

    // A change must not happen on some of an expression's paths only, nor while the list is in use.
    void refuse_untimely_changes(const Node& node) {
        const std::string& kind = node.kind;
        if (kind == "BoolOp" || kind == "IfExp" || kind == "Assert" || kind == "Raise" ||
            kind == "GeneratorExp" || kind.ends_with("Comp") ||
            (kind == "Compare" && (node.list("ops").size() > 1)))
            refused.merge(changed_variables(node));
        if (kind == "While") refused.merge(changed_variables(node["test"]));
    }

    static Use use_of(const Node& node, std::string_view field, const Node& child, Use own) {
        const std::string& kind = node.kind;
        if (field == "test" || (kind == "UnaryOp" && node["op"].kind == "Not")) return Use::Tested;
        if (kind == "BoolOp" && own == Use::Tested) return own;
        const bool is_read = field == "iter" || (kind == "Subscript" && field == "value") ||
                             (field == "comparators" && node["ops"].kind.ends_with("In")) ||
                             (field == "args" && is_reader(node) && &child == &node["args"]);
        return is_read ? Use::Read : Use::Kept;
    }

    void visit_child(const Node& node, const Node& child, Use use) {
        if (use == Use::Read && is_iterator(child) && node.has("iter")) {
            for (const Node& source : child.list("args")) visit_child(node, source, use);
            for (const Node& keyword : child.list("keywords")) visit(keyword);
            return;
        }
        if (use == Use::Read && child.kind == "Name") {
            const std::string& name = child["id"].text;
            if (node.kind == "Subscript") read_item(name);
            if (node.kind == "Subscript" && node["ctx"].kind == "Store") items_named.insert(name);
            if (node.kind != "Subscript" && !calls(node, {"len"}) && growing.contains(name))
                items_named.insert(name);
            if (changed_variables(node.kind == "Subscript" ? node["slice"] : node).contains(name))
                use = Use::Kept;
            // The loop still has the list after the name has passed it on.
            if (node.kind == "For" && assigned_variables(node).contains(name)) use = Use::Kept;
        }
        visit(child, use);
    }

    void visit(const Node& node, Use use = Use::Kept) {
        const std::string* changed = is_nested ? nullptr : changed_variable(node);
        if (changed != nullptr && node.kind == "Call") {
            for (const Node& argument : node.list("args")) {
                add_item(*changed, argument);
                visit(argument, node["func"]["attr"].text == "extend" ? Use::Tested : Use::Kept);
            }
        } else if (node.kind == "Assign" && node.list("targets").size() == 1 && !is_nested) {
            visit_assignment(node, node["targets"], node["value"], true);
        } else if (node.kind == "Name") {
            if (node["ctx"].kind != "Load" || is_nested ||
                (use == Use::Kept && growing.contains(node["id"].text)))
                refused.insert(node["id"].text);
        } else if (node.kind == "arg") {
            refused.insert(node["arg"].text);
        } else if (node.kind != "Return" || is_nested || !changed_variables(node).empty()) {
            refuse_untimely_changes(node);
            const Node* const outer =
                std::exchange(loop, node.kind == "For" || node.kind == "While" ? &node : loop);
            const bool was_nested = std::exchange(is_nested, is_nested || is_function(node));
            for (const auto& [field, children] : node.fields) {
                for (const Node& child : children) visit_child(node, child, use_of(node, field, child, use));
            }
            loop = outer;
            is_nested = was_nested;
        }
    }
};

}  // namespace

const std::string* changed_variable(const Node& node) {
    if (node.kind == "Subscript" && node["ctx"].kind == "Store" && node["value"].kind == "Name")
        return &node["value"]["id"].text;
    if (node.kind != "Call" || node["func"].kind != "Attribute" || node["func"]["value"].kind != "Name" ||
        node.has("keywords") || std::ranges::count(node.list("args"), "Starred", &Node::kind) > 0)
        return nullptr;
    static const std::set<std::pair<std::string, size_t>> methods{
        {"append", 1}, {"extend", 1}, {"insert", 2}, {"pop", 0}, {"pop", 1}, {"clear", 0}, {"reverse", 0}};
    const Node& method = node["func"];
    return methods.contains({method["attr"].text, node.list("args").size()}) ? &method["value"]["id"].text
                                                                             : nullptr;
}

bool changes_lists_in_try(const Node& node) {
    if (node.kind == "Try") return !changed_variables(node).empty();
    return std::ranges::any_of(node.fields, [](const auto& field) {
        return std::ranges::any_of(field.second, changes_lists_in_try);
    });
}

bool is_new_array(const Node& node) {
    return node.kind == "BinOp" || node.kind == "UnaryOp" ||
           (node.kind == "Call" && node["func"].kind == "Attribute" && node["func"]["attr"].text == "copy");
}

bool is_trusted_with_lists(const Node& call) {
    return is_reader(call) || is_iterator(call);
}

Variables changed_variables(const Node& node) {
    return changed_inside(node, true);
}

Variables resized_variables(const Node& node) {
    return changed_inside(node, false);
}

std::map<std::string, bool> changeable_lists(const Node& function,
                                             const std::unordered_map<const Node*, Variables>& live) {
    ListUses uses{live};
    uses.visit(function["args"]);
    for (const Node& statement : function.list("body") | std::views::reverse) {
        uses.growing.merge(changed_variables(statement));
        // A list that is handed over may change under its new name.
        for (size_t known = SIZE_MAX; known != uses.growing.size();) {
            known = uses.growing.size();
            uses.visit(statement);
            for (const auto& [to, from] : uses.moves) {
                if (uses.growing.contains(to)) uses.growing.insert(from);
            }
        }
    }
    const auto spread = [&](const auto& step) {
        while (std::ranges::count_if(uses.moves, step) > 0) continue;
    };
    spread([&](const auto& move) {
        uses.items_named.insert(move.first);
        return uses.lists.contains(move.second) && uses.lists.try_emplace(move.first, true).second;
    });
    spread([&](const auto& move) {
        return (uses.refused.contains(move.second) || !uses.lists.contains(move.second)) &&
               uses.refused.insert(move.first).second;
    });
    std::erase_if(uses.lists, [&](const auto& list) { return uses.refused.contains(list.first); });
    for (auto& [name, are_new] : uses.lists) are_new = !uses.items_named.contains(name);
    return uses.lists;
}

}  // namespace thalweg::python
