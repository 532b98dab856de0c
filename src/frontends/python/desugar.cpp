#include "frontends/python/desugar.h"

namespace thalweg::python {
namespace {

using Nodes = std::vector<Node>;

struct Maker {
    int line;

    Node make(const std::string& kind, decltype(Node::fields) fields = {}) const {
        return {.kind = kind, .line = line, .fields = std::move(fields)};
    }
    Node text(const std::string& text) const { return {"str", line, text}; }
    Node name(const std::string& id, const char* use) const {
        return make("Name", {{"id", {text(id)}}, {"ctx", {make(use)}}});
    }
    Node truth() const { return make("Constant", {{"value", {{"number", line, "", boolean(true)}}}}); }
    Node assign(const std::string& id, const Node& value) const {
        return make("Assign", {{"targets", {name(id, "Store")}}, {"value", {value}}});
    }
    Node compare(const Node& left, const char* op, const Node& right) const {
        return make("Compare", {{"left", {left}}, {"ops", {make(op)}}, {"comparators", {right}}});
    }
    Node logic(const char* op, const Nodes& values) const {
        return make("BoolOp", {{"op", {make(op)}}, {"values", values}});
    }
    Node imported(const std::string& module, const Nodes& level, const char* field,
                  const std::string& name) const {
        return make("Imported", {{"module", {text(module)}}, {"level", level}, {field, {text(name)}}});
    }

    // A test of whether the subject matches. A pattern that has none stays, and is refused if it is reached.
    Node test(const Node& pattern, const Node& subject) const {
        const std::string& kind = pattern.kind;
        if (kind == "MatchValue") return compare(subject, "Eq", pattern["value"]);
        if (kind == "MatchSingleton")
            return compare(
                subject, "Is",
                make("Constant", {{"value", {pattern.has("value") ? pattern["value"] : make("None")}}}));
        if (kind == "MatchClass" && !pattern.has("patterns") && !pattern.has("kwd_patterns"))
            return make("Call", {{"func", {imported("builtins", {}, "name", "isinstance")}},
                                 {"args", {subject, pattern["cls"]}}});
        Nodes tests;
        if (kind == "MatchOr") {
            for (const Node& each : pattern.list("patterns")) tests.push_back(test(each, subject));
            return logic("Or", tests);
        }
        if (kind != "MatchAs") return pattern;
        tests = {pattern.has("pattern") ? test(pattern["pattern"], subject) : truth()};
        if (pattern.has("name")) {
            const Node capture =
                make("NamedExpr", {{"target", {name(pattern["name"].text, "Store")}}, {"value", {subject}}});
            tests.push_back(make("Tuple", {{"elts", {capture}}}));
        }
        return logic("And", tests);
    }
};

Nodes of_match(const Node& node) {
    const std::string subject = "the subject of line " + std::to_string(node.line);
    Nodes rest;
    for (size_t i = node.list("cases").size(); i-- > 0;) {
        const Node& each = node.list("cases")[i];
        const Maker maker{each["pattern"].line};
        Node test = maker.test(each["pattern"], maker.name(subject, "Load"));
        if (each.has("guard")) test = maker.logic("And", {test, each["guard"]});
        rest = {maker.make("If", {{"test", {test}}, {"body", each.list("body")}, {"orelse", rest}})};
    }
    return {Maker{node.line}.assign(subject, node["subject"]), rest[0]};
}

Nodes of_import(const Node& node) {
    const Maker maker{node.line};
    Nodes statements;
    for (const Node& alias : node.list("names")) {
        const std::string& name = alias["name"].text;
        const bool is_from = node.kind == "ImportFrom";
        const std::string target =
            alias.has("asname") ? alias["asname"].text : name.substr(0, name.find('.'));
        const std::string module = !is_from ? name : node.has("module") ? node["module"].text : "";
        const char* field = is_from ? "name" : alias.has("asname") ? "whole" : "top";
        statements.push_back(maker.assign(target, maker.imported(module, node.list("level"), field, name)));
    }
    return statements;
}

}  // namespace

void desugar(Node& node, const std::string& class_name) {
    for (auto& [field, children] : node.fields) {
        Nodes plain;
        for (Node& child : children) {
            desugar(child, class_name);
            if (field == "attr" && !class_name.empty() && child.text.starts_with("__") &&
                !child.text.ends_with("__"))
                child.text = "_" + class_name + child.text;
            if (child.kind != "Match" && child.kind != "Import" && child.kind != "ImportFrom") {
                plain.push_back(std::move(child));
                continue;
            }
            for (Node& each : child.kind == "Match" ? of_match(child) : of_import(child))
                plain.push_back(std::move(each));
        }
        children = std::move(plain);
    }
}

}  // namespace thalweg::python
