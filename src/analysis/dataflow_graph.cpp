#include "analysis/dataflow_graph.h"

#include <algorithm>
#include <map>
#include <set>

#include "analysis/effects.h"
#include "analysis/linear.h"
#include "ir/rewrite.h"

namespace thalweg {
namespace {

using NodeKind = DataflowGraph::NodeKind;
using EdgeKind = DataflowGraph::EdgeKind;
using Range = DataflowGraph::Range;
using Subset = DataflowGraph::Subset;

constexpr int none = -1;

Expr canonical(Expr expr) {
    return Linear::of(expr).expr();
}

// The latest contents of a container within one block.
struct Version {
    int access = none;  // made when something needs it
    int writer = none;
    Subset written;
    std::vector<int> readers;
};

// Subsets by container, each merged into one.
using Traffic = std::map<Name, Subset>;

struct Frame {
    int scope = DataflowGraph::outermost;
    int entry = none;
    const Loop* loop = nullptr;
    std::map<Name, Version> versions;  // by root
    std::unordered_set<Name> bound;
    Traffic inputs;
    Traffic outputs;
};

class GraphBuilder {
public:
    explicit GraphBuilder(const Function& function) : containers_(containers_of(function)), frames_(1) {
        add(function.body);
    }

    DataflowGraph graph;

private:
    int add_node(NodeKind kind, Name container, std::optional<Stmt> stmt = {}) {
        graph.nodes.push_back({kind, frames_.back().scope, container, std::move(stmt)});
        has_input_.push_back(false);
        has_output_.push_back(false);
        return static_cast<int>(graph.nodes.size()) - 1;
    }

    void connect(int from, int to, EdgeKind kind, Subset subset = {}) {
        const bool is_new = joined_.emplace(from, to).second;
        if (from == to || (kind != EdgeKind::Memlet && !is_new)) return;
        if (kind != EdgeKind::Value) has_output_[from] = has_input_[to] = true;
        graph.edges.push_back({from, to, kind, std::move(subset)});
    }

    Name root_of(Name container) const {
        const auto found = roots_.find(container);
        return found == roots_.end() ? container : found->second;
    }

    bool is_outer(Name root) const { return frames_.size() > 1 && !frames_.back().bound.contains(root); }

    Range whole(Name container, size_t axis) const {
        return {0, canonical(containers_.at(container).shape[axis] - 1)};
    }

    Subset subset_of(Name container, Expr element) const {
        Subset subset{container};
        for (size_t axis = 0; axis < containers_.at(container).shape.size(); axis++) {
            const Expr subscript = element ? element.operand(axis) : Expr();
            const bool known = subscript && !subscript->loads && subscript.type().lanes == 1;
            subset.ranges.push_back(known ? Range{subscript, subscript} : whole(container, axis));
        }
        return subset;
    }

    // The smallest or largest value of `end` over the frame, if that can be said without its names.
    static Expr extreme(Expr end, const Frame& frame, bool largest) {
        if (const Loop* loop = frame.loop; loop != nullptr && contains(end, loop->index)) {
            const Expr growth = slope(end, loop->index);
            const auto step = growth ? as_integer(growth) : std::nullopt;
            if (!step) return {};
            end = canonical(
                substitute(end, {{loop->index, (*step > 0) == largest ? loop->end - 1 : loop->begin}}));
        }
        return contains(end, [&](Expr part) { return frame.bound.contains(part->name); }) ? Expr() : end;
    }

    // The subset as it is seen from outside the frame.
    Subset propagate(Subset subset, const Frame& frame) const {
        if (frame.bound.contains(subset.container)) return subset_of(root_of(subset.container), {});
        for (size_t axis = 0; axis < subset.ranges.size(); axis++) {
            Range& range = subset.ranges[axis];
            range = {extreme(range.first, frame, false), extreme(range.last, frame, true)};
            if (!range.first || !range.last) range = whole(subset.container, axis);
        }
        return subset;
    }

    void merge(Traffic& traffic, const Subset& subset) const {
        Subset& hull = traffic.try_emplace(subset.container, subset).first->second;
        if (hull.combiner != subset.combiner) hull.combiner = {};
        for (size_t axis = 0; axis < hull.ranges.size(); axis++) {
            Range& range = hull.ranges[axis];
            const Range& other = subset.ranges[axis];
            const auto lower = as_integer(canonical(range.first - other.first));
            const auto higher = as_integer(canonical(other.last - range.last));
            range = lower && higher
                        ? Range{*lower > 0 ? other.first : range.first, *higher > 0 ? other.last : range.last}
                        : whole(subset.container, axis);
        }
    }

    int access_node(Name root, Version& version) {
        if (version.access != none) return version.access;
        version.access = add_node(NodeKind::Access, root);
        if (version.writer != none)
            connect(version.writer, version.access, EdgeKind::Memlet, version.written);
        return version.access;
    }

    void read(int node, const Subset& subset) {
        Frame& frame = frames_.back();
        const Name root = root_of(subset.container);
        Version& version = frame.versions[root];
        if (is_outer(root)) merge(frame.inputs, subset);
        const bool enters = is_outer(root) && version.writer == none;
        connect(enters ? frame.entry : access_node(root, version), node, EdgeKind::Memlet, subset);
        version.readers.push_back(node);
    }

    // The statement begins at the node `first` and ends at `last`.
    void write(int first, int last, const Subset& subset) {
        Frame& frame = frames_.back();
        const Name root = root_of(subset.container);
        Version& version = frame.versions[root];
        if (is_outer(root)) merge(frame.outputs, subset);
        if (version.writer == last) {
            connect(last, access_node(root, version), EdgeKind::Memlet, subset);
            return;
        }
        if (version.writer != none) connect(access_node(root, version), first, EdgeKind::Order);
        for (const int reader : version.readers) {
            if (reader != first) connect(exit_of(reader), first, EdgeKind::Order);
        }
        version = {none, last, subset};
        if (!is_outer(root)) access_node(root, version);
    }

    int exit_of(int node) const {
        const auto found = exits_.find(node);
        return found == exits_.end() ? node : found->second;
    }

    void use_variables(int node, const Stmt& stmt) {
        for_each_mention(stmt, [&](Name name) {
            const auto source = sources_.find(name);
            if (source != sources_.end()) connect(source->second, node, EdgeKind::Value, {name});
        });
    }

    void add(const Block& block) {
        for (const Stmt& stmt : block) {
            if (const Container* container = bound_container(stmt)) {
                frames_.back().bound.insert(container->name);
                if (const auto* view = stmt.as<View>()) roots_[container->name] = root_of(view->root);
            } else if (stmt.as<Loop>() || stmt.as<While>() || stmt.as<Branch>() || stmt.as<Sequence>() ||
                       stmt.as<Fork>()) {
                add_compound(stmt);
            } else if (!stmt.as<Release>()) {
                add_simple(stmt);
            }
        }
    }

    void add_simple(const Stmt& stmt) {
        const bool opaque = stmt.as<Library>() || stmt.as<Call>();
        const int node = add_node(opaque ? NodeKind::Library : NodeKind::Tasklet, {}, stmt);
        use_variables(node, stmt);
        const std::vector<Memlet> memlets = effects_of(stmt).memlets;
        for (const Memlet& memlet : memlets) {
            if (!memlet.writes()) read(node, subset_of(memlet.container, memlet.element));
        }
        for (const Memlet& memlet : memlets) {
            Subset subset = subset_of(memlet.container, memlet.element);
            if (memlet.access == Access::Update) subset.combiner = stmt.as<Tasklet>()->combiner->name;
            if (memlet.writes()) write(node, node, subset);
        }
        if (const auto* let = stmt.as<Let>()) {
            frames_.back().bound.insert(let->variable->name);
            sources_[let->variable->name] = node;
        }
        if (const auto* send = stmt.as<Send>())
            connect(node, sources_.at(send->channel), EdgeKind::Value, {send->channel});
        if (const auto* receive = stmt.as<Receive>()) {
            connect(sources_.at(receive->channel), node, EdgeKind::Value, {receive->channel});
        }
    }

    int add_scope(const Stmt& stmt, int parent, std::optional<int> arm = {}) {
        graph.scopes.push_back({stmt, parent, arm});
        return static_cast<int>(graph.scopes.size()) - 1;
    }

    // Adds one block of the statement whose frame is `outside`, and its traffic to that frame's.
    void add_arm(const Block& block, Frame& outside, int scope, int exit) {
        frames_.push_back({scope, outside.entry, outside.loop});
        const int first = static_cast<int>(graph.nodes.size());
        add(block);
        Frame& frame = frames_.back();
        for (const auto& [root, version] : frame.versions) {
            if (version.writer == none || !is_outer(root)) continue;
            const int source = version.access == none ? version.writer : version.access;
            connect(source, exit, EdgeKind::Memlet, frame.outputs.at(version.written.container));
        }
        for (int node = first; node < std::ssize(graph.nodes); node++) {
            if (!has_input_[node]) connect(outside.entry, node, EdgeKind::Order);
            if (!has_output_[node]) connect(node, exit, EdgeKind::Order);
        }
        for (const auto& input : frame.inputs) merge(outside.inputs, propagate(input.second, frame));
        for (const auto& output : frame.outputs) merge(outside.outputs, propagate(output.second, frame));
        frames_.pop_back();
    }

    void add_compound(const Stmt& stmt) {
        Frame around{add_scope(stmt, frames_.back().scope), none, stmt.as<Loop>()};
        const auto add_own = [&](NodeKind kind, Name name, const std::optional<Stmt>& owner) {
            const int node = add_node(kind, name, owner);
            graph.nodes[node].scope = around.scope;
            return node;
        };
        around.entry = add_own(NodeKind::Entry, {}, stmt);
        const int exit = exits_[around.entry] = add_own(NodeKind::Exit, {}, stmt);
        use_variables(around.entry, stmt);
        for_each_expr(stmt, [&](Expr expr) {
            for (const Expr element : loads_of(expr)) merge(around.inputs, subset_of(element->name, element));
        });
        if (const auto* fork = stmt.as<Fork>()) {
            for (const Channel& channel : fork->channels)
                sources_[channel.name] = add_own(NodeKind::Access, channel.name, {});
        }
        const bool has_arms = stmt.as<Branch>() || stmt.as<Fork>();
        int arm = 0;
        for_each_block(stmt, [&](const Block& block) {
            if (!block.empty())
                add_arm(block, around, has_arms ? add_scope(stmt, around.scope, arm) : around.scope, exit);
            arm++;
        });
        if (!has_input_[exit]) connect(around.entry, exit, EdgeKind::Order);
        for (const auto& input : around.inputs) read(around.entry, input.second);
        for (const auto& output : around.outputs) write(around.entry, exit, output.second);
    }

    std::unordered_map<Name, Container> containers_;
    std::unordered_map<Name, Name> roots_;
    std::unordered_map<Name, int> sources_;  // of variables and channels
    std::unordered_map<int, int> exits_;     // by entry
    std::vector<Frame> frames_;
    std::set<std::pair<int, int>> joined_;
    std::vector<bool> has_input_;
    std::vector<bool> has_output_;
};

}  // namespace

DataflowGraph dataflow_graph(const Function& function) {
    return std::move(GraphBuilder(function).graph);
}

}  // namespace thalweg
