// A copy of Python's own syntax tree, with the names of its `ast` module.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "ir/expr.h"

namespace thalweg::python {

// Beside the module's classes there are leaves: "str" with `text`; "number" with `number`; "big" with `big`;
// "None" and "Ellipsis" as a Constant's value; and "other", with `text` saying what it is.
struct Node {
    std::string kind;
    int line = 0;
    std::string text;
    Expr number;
    __int128 big = 0;
    std::vector<std::pair<std::string, std::vector<Node>>> fields;

    // A field as a list, which is empty if the field is None.
    const std::vector<Node>& list(std::string_view field) const {
        static const std::vector<Node> none;
        for (const auto& [name, nodes] : fields) {
            if (name == field) return nodes;
        }
        return none;
    }
    bool has(std::string_view field) const { return !list(field).empty(); }
    const Node& operator[](std::string_view field) const { return list(field).at(0); }
};

}  // namespace thalweg::python
