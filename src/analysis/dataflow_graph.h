// The graph view of a function: access nodes, tasklets, library nodes and scopes, joined by memlets.
//
// A memlet that crosses a scope passes through its entry or exit node, and outside it covers all
// iterations. Views count as their roots. Overlap between parameters or through slots is not shown,
// and nor is the order that checks and exits impose: analysis/dependences.h decides what is legal.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ir/program.h"

namespace thalweg {

struct DataflowGraph {
    static constexpr int outermost = -1;

    // A compound statement, or one of the blocks of a Branch or Fork.
    struct Scope {
        Stmt stmt;
        int parent = outermost;
        std::optional<int> arm;
    };

    enum class NodeKind : uint8_t {
        Access,   // one version of a container, or a channel
        Tasklet,  // also any other simple statement that computes
        Library,  // also a Call
        Entry,
        Exit,
    };

    struct Node {
        NodeKind kind = NodeKind::Access;
        int scope = outermost;
        Name container;            // of an access node
        std::optional<Stmt> stmt;  // of any other
    };

    // Both ends are included.
    struct Range {
        Expr first;
        Expr last;

        bool operator==(const Range&) const = default;
    };

    // It may name more elements than are touched, but never fewer.
    struct Subset {
        Name container;
        std::vector<Range> ranges;
        Name combiner;  // if every write is an update through it

        bool operator==(const Subset&) const = default;
    };

    enum class EdgeKind : uint8_t {
        Memlet,
        Value,  // a variable or a token, which `subset.container` names
        Order,  // carries nothing: a write waits for earlier accesses, or a node for its scope
    };

    struct Edge {
        int from = 0;
        int to = 0;
        EdgeKind kind = EdgeKind::Order;
        Subset subset;
    };

    std::vector<Scope> scopes;  // parents first
    std::vector<Node> nodes;
    std::vector<Edge> edges;
};

// The function must be verified.
DataflowGraph dataflow_graph(const Function& function);

// Every function's graph, for Graphviz.
std::string to_dot(const Program& program);

}  // namespace thalweg
