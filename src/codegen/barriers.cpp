// A barrier comes as late as it can, but before a loop or branch rather than first inside it.
#include "codegen/barriers.h"

#include <algorithm>

#include "analysis/effects.h"
#include "analysis/nests.h"
#include "ir/rewrite.h"

namespace thalweg::codegen {
namespace {

struct Touch {
    Name container;
    Access access;
    Expr combination;  // of an update

    bool operator==(const Touch&) const = default;
};

using Touches = std::vector<Touch>;

void add(Touches& all, const Touches& more) {
    for (const Touch& touch : more) {
        if (std::ranges::find(all, touch) == all.end()) all.push_back(touch);
    }
}

// The paths from the start of some statements to one way out of them.
struct Paths {
    bool open = false;  // whether one has no barrier
    Touches pending;    // what they touch after their last barrier

    void join(const Paths& other) {
        open = open || other.open;
        add(pending, other.pending);
    }

    Paths then(Paths later) const {
        if (later.open) add(later.pending, pending);
        later.open = later.open && open;
        return later;
    }
};

struct Traffic {
    Touches exposed;  // what may be touched before the first barrier
    Paths end{true};
    Paths exits;
};

bool is_block_loop(const Stmt& stmt) {
    return stmt.as<Loop>() != nullptr && stmt.as<Loop>()->level == Level::Block;
}

bool is_left_early(const Stmt& stmt) {
    return has_statement({stmt}, [&](const Stmt& inner) {
        return inner.as<Exit>() != nullptr && inner.as<Exit>()->label == stmt->label;
    });
}

void end_with_barrier(Block& block, Traffic& traffic) {
    block.emplace_back(StmtNode{Library{barrier_node()}});
    traffic.end = {};
}

class Placer {
public:
    Placer(const Block& body, const Aliases& aliases) : aliases_(aliases), bound_(effects_of(body).bound) {}

    // `traffic` is of what comes before the block, and then of both.
    Block place(const Block& block, Traffic& traffic) const {
        Block result;
        for (const Stmt& stmt : block) {
            Traffic next;
            const Stmt placed = place(stmt, next);
            separate(result, traffic, next.exposed);
            result.push_back(placed);
            if (traffic.end.open) add(traffic.exposed, next.exposed);
            traffic.exits.join(traffic.end.then(next.exits));
            traffic.end = traffic.end.then(next.end);
            // PoCL's compiler aborts if paths from several barriers meet anywhere but at another.
            if (is_left_early(placed) && has_barrier({placed})) end_with_barrier(result, traffic);
        }
        return result;
    }

private:
    bool is_common(Name name) const {
        const Name base = aliases_.base(name);
        const Space space = aliases_.container(base).space;
        return space != Space::Register && (space != Space::Stack || !bound_.contains(base));
    }

    Traffic traffic_of(const Stmt& stmt) const {
        Touches touches;
        for (const Memlet& memlet : effects_of(stmt).memlets) {
            if (memlet.access == Access::Refer || !is_common(memlet.container)) continue;
            const bool updates = memlet.access == Access::Update;
            add(touches, {{memlet.container, memlet.access,
                           updates ? memlet.stmt.as<Tasklet>()->combiner->result[0] : Expr()}});
        }
        return {touches, {true, touches}};
    }

    bool conflict(const Touch& a, const Touch& b) const {
        const bool commute =
            a.access == b.access && a.access != Access::Write && a.combination == b.combination;
        return !commute && aliases_.may_overlap(a.container, b.container);
    }

    // Ends the block with a barrier, if that must come before `next`.
    void separate(Block& block, Traffic& traffic, const Touches& next) const {
        const auto meets_next = [&](const Touch& a) {
            return std::ranges::any_of(next, [&](const Touch& b) { return conflict(a, b); });
        };
        if (std::ranges::any_of(traffic.end.pending, meets_next)) end_with_barrier(block, traffic);
    }

    Stmt place(const Stmt& stmt, Traffic& traffic) const {
        const auto is_phase = [](const Stmt& inner) { return is_block_loop(inner) || inner.as<Library>(); };
        const bool leaves = !effects_of(stmt).exits.empty();
        if (is_phase(stmt) || !has_statement({stmt}, is_phase)) {
            traffic = traffic_of(stmt);
            if (leaves) traffic.exits = traffic.end;
            return stmt;
        }
        const bool repeats = stmt.as<Loop>() != nullptr || stmt.as<While>() != nullptr;
        const Traffic head = traffic_of(map_blocks(stmt, [](const Block& /*inner*/) { return Block(); }));
        traffic.end = repeats ? head.end : Paths();
        const Stmt placed = map_blocks(stmt, [&](const Block& inner) {
            Traffic arm = head;
            Block block = place(inner, arm);
            if (repeats) separate(block, arm, arm.exposed);
            add(traffic.exposed, arm.exposed);
            traffic.end.join(arm.end);
            // An iteration may leave with what the one before it left pending.
            if (repeats && arm.exits.open) add(arm.exits.pending, arm.end.pending);
            if (stmt.as<Branch>() == nullptr) traffic.end.join(arm.exits);
            if (leaves) traffic.exits.join(arm.exits);
            return block;
        });
        return placed;
    }

    const Aliases& aliases_;
    std::unordered_set<Name> bound_;
};

}  // namespace

Name barrier_node() {
    static const Name name("barrier()");
    return name;
}

bool has_barrier(const Block& body) {
    return has_statement(body, [](const Stmt& stmt) {
        return stmt.as<Library>() != nullptr && stmt.as<Library>()->node == barrier_node();
    });
}

Block with_barriers(const Block& body, const Aliases& aliases) {
    Traffic traffic;
    return Placer(body, aliases).place(body, traffic);
}

}  // namespace thalweg::codegen
