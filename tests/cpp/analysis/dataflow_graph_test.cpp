#include "analysis/dataflow_graph.h"

#include <algorithm>
#include <set>

#include "ir/text.h"
#include "support/harness.h"
#include "support/random_program.h"
#include "support/samples.h"

namespace thalweg::harness {
namespace {

using Lines = std::set<std::string>;

// Each edge as "from -> to: subset". A statement goes by its label, and its exit node by "/label".
Lines edges_of(const std::string& text) {
    const DataflowGraph graph = dataflow_graph(parse(text).functions[0]);
    const auto name = [&](int position) {
        const DataflowGraph::Node& node = graph.nodes[position];
        if (!node.stmt) return node.container.text();
        return (node.kind == DataflowGraph::NodeKind::Exit ? "/" : "") + (*node.stmt)->label.text();
    };
    Lines lines;
    for (const DataflowGraph::Edge& edge : graph.edges) {
        std::string line = name(edge.from) + " -> " + name(edge.to);
        if (edge.subset.container) line += ": " + edge.subset.container.text();
        for (const auto& [first, last] : edge.subset.ranges) {
            line += "[" + to_text(first) + (first == last ? "" : " to " + to_text(last)) + "]";
        }
        lines.insert(edge.subset.combiner ? line + " " + edge.subset.combiner.text() : line);
    }
    return lines;
}

TEST(DataflowGraph, MemletsCrossAMapAndCoverItsIterations) {
    EXPECT_EQ(edges_of(R"(function f(n: i64, a: f64[n]) -> (r: f64) {
        declare t: f64[n]
        M: map i in 1..n - 1 { T: t[n - i] = a[i - 1] + a[i + 1] }
        N: map j in 2..n { U: r += t[j] }
    })"),
              (Lines{"a -> M: a[0 to n - 1]", "M -> T: a[i - 1]", "M -> T: a[i + 1]", "T -> /M: t[n - i]",
                     "/M -> t: t[2 to n - 1]", "t -> N: t[2 to n - 1]", "N -> U: t[j]", "U -> /N: r add_f64",
                     "/N -> r: r add_f64"}));
}

TEST(DataflowGraph, GatherCoversTheWholeAxisAndPrivateDataStaysInside) {
    EXPECT_EQ(
        edges_of(R"(function f(n: i64, p: i64[2], a: f64[n], b: f64[2]) {
        M: map i in 0..2 { L: let k = p[i]; declare x: f64; T: x = a[k]; U: b[i] = x }
    })"),
        (Lines{"p -> M: p[0 to 1]", "a -> M: a[0 to n - 1]", "M -> L: p[i]", "L -> T: k", "M -> T: a[k]",
               "T -> x: x", "x -> U: x", "U -> /M: b[i]", "/M -> b: b[0 to 1]", "L -> /M"}));
}

TEST(DataflowGraph, AWriteThroughAViewWaitsForReadersOfItsRoot) {
    EXPECT_EQ(
        edges_of(R"(function f(a: f64[2]) -> (r: f64) {
        view v: f64[] of a
        R: r = a[0]
        W: v = 1
        S: r = a[1]
    })"),
        (Lines{"a -> R: a[0]", "R -> r: r", "R -> W", "W -> a: v", "a -> S: a[1]", "r -> S", "S -> r: r"}));
}

bool is_acyclic(const DataflowGraph& graph) {
    std::vector<int> waiting(graph.nodes.size());
    std::vector<std::vector<int>> successors(graph.nodes.size());
    for (const DataflowGraph::Edge& edge : graph.edges) {
        waiting[edge.to]++;
        successors[edge.from].push_back(edge.to);
    }
    std::vector<int> ready;
    for (int node = 0; node < std::ssize(waiting); node++) {
        if (waiting[node] == 0) ready.push_back(node);
    }
    for (size_t next = 0; next < ready.size(); next++) {
        for (const int successor : successors[ready[next]]) {
            if (--waiting[successor] == 0) ready.push_back(successor);
        }
    }
    return ready.size() == graph.nodes.size();
}

TEST(DataflowGraph, HasNoCycleOnRandomPrograms) {
    for (const uint64_t seed : seeds(100)) {
        for (const Function& function : random_program(seed).functions) {
            EXPECT_TRUE(is_acyclic(dataflow_graph(function))) << seed;
        }
    }
}

TEST(Dot, NamesStayText) {
    const std::string dot = to_dot(parse(R"(function `"]; x -> y \\ &lt;\n`(a: f64[1]) { a[0] = 1 })"));
    EXPECT_NE(dot.find(R"(label="\"]; x -> y \\ &amp;lt; ")"), std::string::npos) << dot;
}

TEST(Dot, ShowsEveryKindOfStatement) {
    const std::string dot = to_dot(parse(sample("version1.ir")));
    for (const char* part : {"map(thread) j in 0..n step 4", "library matmul", "x[0..n]", "peak by argmax",
                             "label=process", "label=else", "call triangle"}) {
        EXPECT_NE(dot.find(part), std::string::npos) << part;
    }
}

}  // namespace
}  // namespace thalweg::harness
