// Joins maps over the same range that walk the same data, so that it is fetched once.
//
//     map i { s[i] = 0.0 }                            map i {
//     map i { map j { s[i] += a[i, j] } }      =>         s[i] = 0.0
//     map i { map j { b[i, j] = a[i, j] / s[i] } }        map j { s[i] += a[i, j] }
//                                                         map j { b[i, j] = a[i, j] / s[i] }
//                                                     }
//
// Outer levels go first, and shrink_temporaries then reduces what passes between the parts to a row or
// a register. The result is always a map, so no parallelism is lost. Maps that can fail, or that hold
// something no vector unit can run, are left alone.
#include <fmt/format.h>

#include <algorithm>

#include "analysis/dependences.h"
#include "analysis/nests.h"
#include "ir/rewrite.h"
#include "passes/passes.h"

namespace thalweg {
namespace {

// How many statements back a partner is looked for, and how many partners are tried.
constexpr size_t window = 48;
constexpr int max_attempts = 4;
// A larger body runs out of registers and prefetch streams.
constexpr size_t max_memlets = 96;
// Below this, an inner loop does not pay for costly scalar work beside it.
constexpr int64_t short_loop = 16;
constexpr int costly = 16;

struct Item {
    Stmt stmt;
    std::optional<Effects> cached = {};
    bool is_fusible = false;

    const Effects& effects() {
        if (!cached) cached = effects_of(stmt);
        return *cached;
    }
    const Loop& loop() const { return *stmt.as<Loop>(); }
};

bool is_fusible(const Stmt& stmt) {
    const auto is_irregular = [](const Stmt& inner) {
        return inner.as<While>() || inner.as<Check>() || inner.as<Call>() || inner.as<Library>();
    };
    return stmt.as<Loop>() && stmt.as<Loop>()->is_map() && !has_statement({stmt}, is_irregular);
}

// Whether a flat map with costly work would stop being vectorised for the sake of short inner loops.
bool spoils(const Loop& flat, const Loop& deep) {
    if (has_loop(flat.body) || !has_loop(deep.body)) return false;
    int cost = 0;
    walk(flat.body,
         [&](const Stmt& stmt) { for_each_expr(stmt, [&](Expr expr) { cost += cost_of(expr); }); });
    bool all_short = true;
    walk(deep.body, [&](const Stmt& stmt) {
        if (const auto* loop = stmt.as<Loop>())
            all_short = all_short && as_integer(loop->end - loop->begin).value_or(short_loop) < short_loop;
    });
    return cost > costly && all_short;
}

// Whether some container has the two indices on the same axis.
bool share_data(Item& first, Item& second) {
    for (const Memlet& a : second.effects().memlets) {
        if (!a.element || !first.effects().free.contains(a.container)) continue;
        for (const Memlet& b : first.effects().memlets) {
            if (b.container != a.container || !b.element) continue;
            for (size_t axis = 0; axis < a.element->operands.size(); axis++) {
                if (contains(a.element.operand(axis), second.loop().index) &&
                    contains(b.element.operand(axis), first.loop().index))
                    return true;
            }
        }
    }
    return false;
}

// Whether the statements that must move ahead of a map build an array of the map's full size, while
// the map reads a temporary of that size which might have been freed by then.
bool raises_peak(const Effects& map, const Effects& moved, const Effects& later, const Aliases& aliases) {
    const auto rank = [&](const Memlet& memlet) { return aliases.container(memlet.container).shape.size(); };
    size_t full = 1;
    for (const Memlet& memlet : map.memlets) full = std::max(full, rank(memlet));
    const auto reads_temporary = [&](const Memlet& memlet) {
        return !memlet.writes() && rank(memlet) == full && aliases.is_private(memlet.container) &&
               !later.free.contains(memlet.container);
    };
    const auto builds = [&](const Memlet& memlet) {
        return memlet.writes() && rank(memlet) >= full && moved.bound.contains(memlet.container);
    };
    return std::ranges::any_of(map.memlets, reads_temporary) && std::ranges::any_of(moved.memlets, builds);
}

class Fuser {
public:
    Fuser(Surroundings& surroundings, PassContext& context)
        : surroundings_(surroundings), context_(context) {}

    Block run(const Block& block) {
        for (const Stmt& stmt : block) {
            items_.push_back({stmt, {}, is_fusible(stmt)});
            // A fused map may in turn join an earlier one. Each success leaves one statement fewer.
            std::optional<size_t> position = items_.size() - 1;
            while (position && items_[*position].is_fusible) position = fuse_backward(*position);
        }
        Block result;
        for (const Item& item : items_) result.push_back(item.stmt);
        return result;
    }

private:
    bool is_partner(Item& first, Item& second) const {
        if (!first.is_fusible) return false;
        const Loop& a = first.loop();
        const Loop& b = second.loop();
        return a.level == b.level && a.step == b.step && share_data(first, second) &&
               first.effects().memlets.size() + second.effects().memlets.size() <= max_memlets &&
               surroundings_.facts.equal(a.begin, b.begin) && surroundings_.facts.equal(a.end, b.end) &&
               !spoils(a, b) && !spoils(b, a);
    }

    // Returns the position of the fused map.
    std::optional<size_t> fuse_backward(size_t position) {
        Item& second = items_[position];
        // The statements in between that must stay ahead of the second map, which go ahead of the first.
        std::vector<bool> is_needed(window + 1);
        Effects needed;
        size_t sorted = position;
        int attempts = 0;
        for (size_t distance = 1; distance <= std::min(position, window); distance++) {
            const size_t partner = position - distance;
            Item& first = items_[partner];
            if (!is_partner(first, second)) continue;
            const Order order{first.loop().index, second.loop().index};
            std::optional<Obstacle> obstacle =
                why_not_commute(first.effects(), second.effects(), surroundings_, {order});
            for (; !obstacle && sorted > partner + 1; sorted--) {
                const Effects& between = items_[sorted - 1].effects();
                if (!why_not_swap(between, second.effects(), surroundings_) &&
                    !why_not_swap(between, needed, surroundings_))
                    continue;
                is_needed[position - (sorted - 1)] = true;
                needed.append(between);
            }
            if (!obstacle && !raises_peak(first.effects(), needed, second.effects(), surroundings_.aliases) &&
                !why_not_swap(first.effects(), needed, surroundings_))
                return fuse(partner, position, is_needed);
            if (obstacle && attempts == 0) refuse(first, second, *obstacle);
            if (++attempts == max_attempts) break;
        }
        return std::nullopt;
    }

    void refuse(const Item& first, const Item& second, const Obstacle& obstacle) {
        // Inside a map, the data is in the cache already.
        const bool is_inner = surroundings_.loops && surroundings_.loops->is_map;
        if (is_inner || first.stmt->location == second.stmt->location) return;
        context_.remark(second.stmt->location, fmt::format("not fused with the loop at line {}: {}",
                                                           first.stmt->location.line, obstacle.reason));
    }

    size_t fuse(size_t partner, size_t position, const std::vector<bool>& is_needed) {
        const Stmt first = items_[partner].stmt;
        const Stmt second = items_[position].stmt;
        Loop loop = *first.as<Loop>();
        std::ranges::copy(substitute(second.as<Loop>()->body, {{second.as<Loop>()->index, loop.index}}),
                          std::back_inserter(loop.body));
        // What is said of the loop later belongs at the line that does the work, not at a fill.
        const bool is_prelude =
            !std::ranges::any_of(items_[partner].effects().memlets, std::not_fn(&Memlet::writes));
        const Stmt& host = is_prelude ? second : first;
        const Stmt& guest = is_prelude ? first : second;
        if (host->location != guest->location) {
            context_.remark(guest->location,
                            fmt::format("fused into the loop at line {}", host->location.line));
        }

        std::vector<Item> reordered;
        const auto take = [&](bool wanted) {
            for (size_t between = partner + 1; between < position; between++) {
                if (is_needed[position - between] == wanted) reordered.push_back(std::move(items_[between]));
            }
        };
        take(true);
        const size_t fused = partner + reordered.size();
        reordered.push_back({host.with(std::move(loop)), {}, true});
        take(false);
        std::ranges::move(reordered, items_.begin() + static_cast<ptrdiff_t>(partner));
        items_.erase(items_.begin() + static_cast<ptrdiff_t>(position));
        return fused;
    }

    Surroundings& surroundings_;
    PassContext& context_;
    std::vector<Item> items_;
};

}  // namespace

Function fuse_siblings(const Function& function, PassContext& context) {
    Surroundings surroundings(function);
    Function result = function;
    result.body = surroundings.outside_in(function.body, [&](const Block& block) {
        return block.size() < 2 ? block : Fuser(surroundings, context).run(block);
    });
    return result;
}

}  // namespace thalweg
