// Removes what no result, argument, error or channel depends on.
//
//     declare t                           map i { b[i] = a[i] }
//     map i {
//         t[i] = exp(a[i])        =>
//         r = r + 1
//         b[i] = a[i]
//     }
//
// Need spreads outward from what is observable, so values that only feed each other die too. A While
// stays, since it may not end.
#include <ranges>
#include <unordered_set>
#include <utility>

#include "analysis/aliases.h"
#include "analysis/effects.h"
#include "ir/rewrite.h"
#include "library/library.h"
#include "passes/passes.h"

namespace thalweg {
namespace {

class Liveness {
public:
    explicit Liveness(const Function& function) : aliases_(function) {
        index(function.body, none);
        for (const ArrayParameter& array : function.arrays) need(array.container.name);
        for (const Container& result : function.results) need(result.name);
        while (!pending_.empty()) {
            const size_t next = pending_.back();
            pending_.pop_back();
            spread(nodes_[next]);
        }
    }

    Block sweep(const Block& block) {
        Block result;
        for (const Stmt& stmt : block) {
            const Node& node = nodes_[swept_++];
            const Stmt kept = map_blocks(stmt, [&](const Block& inner) { return sweep(inner); });
            const auto* release = stmt.as<Release>();
            if (release != nullptr ? needed_.contains(release->container) : node.is_live)
                result.push_back(kept);
        }
        return without_overwritten_stores(result);
    }

private:
    static constexpr size_t none = -1;

    struct Node {
        const Stmt* stmt;
        size_t parent;
        std::vector<size_t> exits;  // which matter once this statement does
        bool is_live = false;
    };

    void index(const Block& block, size_t parent) {
        for (const Stmt& stmt : block) {
            const size_t self = nodes_.size();
            nodes_.push_back({&stmt, parent});
            classify(stmt, self);
            for_each_block(stmt, [&](const Block& inner) { index(inner, self); });
        }
    }

    void classify(const Stmt& stmt, size_t self) {
        const auto writes = [&](Name container) {
            if (aliases_.is_untraced(container)) keep(self);
            for (const Name origin : aliases_.origins(container)) suppliers_[origin].push_back(self);
        };
        if (const auto* tasklet = stmt.as<Tasklet>()) {
            for (const Expr target : tasklet->targets) writes(target->name);
        } else if (const auto* library = stmt.as<Library>()) {
            if (library->node == Name("prefetch")) keep(self);
            for (size_t i = 0; i < library->containers.size(); i++) {
                if (find_library_node(library->node)->writes(i)) writes(library->containers[i]);
            }
        } else if (const auto* let = stmt.as<Let>()) {
            suppliers_[let->variable->name].push_back(self);
        } else if (const Container* container = bound_container(stmt)) {
            suppliers_[container->name].push_back(self);
        } else if (const auto* hold = stmt.as<Hold>()) {
            suppliers_[hold->slot].push_back(self);
        } else if (const auto* exit = stmt.as<Exit>()) {
            nodes_[target_of(self, exit->label)].exits.push_back(self);
        } else if (!stmt.as<Loop>() && !stmt.as<Branch>() && !stmt.as<Sequence>() && !stmt.as<Release>()) {
            keep(self);
        }
    }

    size_t target_of(size_t node, Name label) const {
        const auto is_target = [&](const Stmt& stmt) {
            return stmt->label == label && (stmt.as<Sequence>() || stmt.as<Loop>() || stmt.as<While>());
        };
        while (!is_target(*nodes_.at(node).stmt)) node = nodes_[node].parent;
        return node;
    }

    void keep(size_t node) {
        if (node != none && !std::exchange(nodes_[node].is_live, true)) pending_.push_back(node);
    }

    void need(Name name) {
        if (!needed_.insert(name).second) return;
        if (const auto found = suppliers_.find(name); found != suppliers_.end()) {
            for (const size_t supplier : found->second) keep(supplier);
        }
    }

    void spread(const Node& node) {
        keep(node.parent);
        for (const size_t exit : node.exits) keep(exit);
        for_each_mention(*node.stmt, [&](Name name) { need(name); });
    }

    // Drops a store to a register that the same block stores to again before anything looks.
    Block without_overwritten_stores(const Block& block) const {
        Block reversed;
        std::unordered_set<Name> overwritten;
        for (const Stmt& stmt : std::views::reverse(block)) {
            const auto* tasklet = stmt.as<Tasklet>();
            const Expr target =
                tasklet != nullptr && tasklet->targets.size() == 1 ? tasklet->targets[0] : Expr();
            const bool replaces = target && !tasklet->combiner && !target->mask &&
                                  aliases_.container(target->name).space == Space::Register;
            if (replaces && !overwritten.insert(target->name).second) continue;
            reversed.push_back(stmt);
            if (replaces) {
                for (const Expr element : loads_of(tasklet->values[0])) overwritten.erase(element->name);
            } else if (!overwritten.empty()) {
                walk({stmt}, [&](const Stmt& inner) {
                    if (inner.as<Exit>()) overwritten.clear();
                    for_each_mention(inner, [&](Name name) { overwritten.erase(name); });
                });
            }
        }
        return {reversed.rbegin(), reversed.rend()};
    }

    Aliases aliases_;
    std::vector<Node> nodes_;  // in program order
    std::unordered_map<Name, std::vector<size_t>> suppliers_;
    std::unordered_set<Name> needed_;
    std::vector<size_t> pending_;
    size_t swept_ = 0;
};

}  // namespace

Function remove_dead_code(const Function& function, PassContext& /*context*/) {
    Function result = function;
    result.body = Liveness(function).sweep(function.body);
    return result;
}

}  // namespace thalweg
