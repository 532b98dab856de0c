#include <fmt/core.h>

#include <map>

#include "analysis/dataflow_graph.h"
#include "analysis/linear.h"
#include "ir/rewrite.h"
#include "ir/text.h"

namespace thalweg {
namespace {

using NodeKind = DataflowGraph::NodeKind;
using EdgeKind = DataflowGraph::EdgeKind;

constexpr size_t longest_label = 72;

// A DOT string that shows the text as it is, cut between characters if it is long.
std::string dot_string(const std::string& text) {
    std::string out = "\"";
    for (size_t i = 0; i < text.size(); i++) {
        const auto byte = static_cast<unsigned char>(text[i]);
        const bool continues_character = (byte & 0xc0) == 0x80 && i < longest_label + 3;
        if (i >= longest_label && !continues_character) return out + "...\"";
        if (byte == '"' || byte == '\\') out += '\\';
        out += byte == '&' ? "&amp;" : std::string(1, byte < 0x20 ? ' ' : text[i]);
    }
    return out + "\"";
}

// The statement's own line of the text form.
std::string heading(const Stmt& stmt) {
    const std::string text = to_text(Block{map_blocks(stmt, [](const Block& /*inner*/) { return Block(); })});
    size_t start = 0;
    while (text[start] == '$') start = text.find('\n', start) + 1;
    const std::string line = text.substr(start, text.find('\n', start) - start);
    return line.ends_with(" {") ? line.substr(0, line.size() - 2) : line;
}

// Ranges are written as in loops, without their ends.
std::string describe(const DataflowGraph::Subset& subset) {
    std::string ranges;
    for (const auto& [first, last] : subset.ranges) {
        ranges += (ranges.empty() ? "[" : ", ") + to_text(first);
        if (first != last) ranges += ".." + to_text(Linear::of(last + 1).expr());
    }
    return subset.container.text() + ranges + (ranges.empty() ? "" : "]") +
           (subset.combiner ? " by " + subset.combiner.text() : "");
}

std::string attributes(const DataflowGraph::Node& node) {
    if (node.kind == NodeKind::Access) return "shape=ellipse, label=" + dot_string(node.container.text());
    const Stmt& stmt = *node.stmt;
    const char* shape = "shape=box, style=\"rounded,filled\"";
    if (node.kind == NodeKind::Library) shape = "shape=note";
    if (node.kind == NodeKind::Entry) shape = "shape=trapezium, margin=0, height=0.3";
    if (node.kind == NodeKind::Exit) shape = "shape=invtrapezium, height=0.2";
    return fmt::format("{}, label={}, tooltip={}", shape,
                       dot_string(node.kind == NodeKind::Exit ? "" : heading(stmt)),
                       dot_string(to_string(stmt->location)));
}

std::string attributes(const DataflowGraph::Scope& scope) {
    if (scope.arm) {
        const char* branch_arm = scope.arm == 0 ? "then" : "else";
        return fmt::format("style=dotted; label={}",
                           scope.stmt.as<Fork>() != nullptr ? "process" : branch_arm);
    }
    const auto* loop = scope.stmt.as<Loop>();
    const bool is_map = loop != nullptr && loop->is_map();
    return fmt::format(R"(style="rounded,filled"; label=""; fillcolor="{}")", is_map ? "#dcebfa" : "#f6efdc");
}

std::string attributes(const DataflowGraph::Edge& edge) {
    if (edge.kind == EdgeKind::Order) return "style=dotted, color=gray40";
    const bool dashed = edge.kind == EdgeKind::Value || edge.subset.combiner;
    return fmt::format("style={}, label={}", dashed ? "dashed" : "solid",
                       dot_string(" " + describe(edge.subset)));
}

class DotPrinter {
public:
    DotPrinter(std::string& out, const Function& function, size_t number)
        : out_(out), graph_(dataflow_graph(function)), prefix_(fmt::format("f{}_", number)) {
        for (int i = 0; i < std::ssize(graph_.scopes); i++) children_[graph_.scopes[i].parent].push_back(i);
        for (int i = 0; i < std::ssize(graph_.nodes); i++) members_[graph_.nodes[i].scope].push_back(i);
    }

    void print(Name title) {
        print_cluster(DataflowGraph::outermost, "label=" + dot_string(title.text()));
        for (const DataflowGraph::Edge& edge : graph_.edges) {
            out_ += fmt::format("{0}{1} -> {0}{2} [{3}]\n", prefix_, edge.from, edge.to, attributes(edge));
        }
    }

private:
    void print_cluster(int scope, const std::string& look) {
        out_ += fmt::format("subgraph cluster_{}{} {{\n{}\n", prefix_, scope + 1, look);
        for (const int node : members_[scope])
            out_ += fmt::format("{}{} [{}]\n", prefix_, node, attributes(graph_.nodes[node]));
        for (const int child : children_[scope]) print_cluster(child, attributes(graph_.scopes[child]));
        out_ += "}\n";
    }

    std::string& out_;
    DataflowGraph graph_;
    std::string prefix_;
    std::map<int, std::vector<int>> children_;
    std::map<int, std::vector<int>> members_;
};

}  // namespace

std::string to_dot(const Program& program) {
    std::string out =
        "digraph thalweg {\n"
        "graph [fontname=Helvetica, labeljust=l, newrank=true, ranksep=0.25, color=gray60]\n"
        "node [fontname=Helvetica, fontsize=11, height=0.35, style=filled, fillcolor=white]\n"
        "edge [fontname=Helvetica, fontsize=10]\n";
    for (size_t i = 0; i < program.functions.size(); i++) {
        DotPrinter(out, program.functions[i], i).print(program.functions[i].name);
    }
    return out + "}\n";
}

}  // namespace thalweg
