// Keeps as little memory alive as it can, and allocates as seldom.
//
//     for t {                                     declare u
//         declare u                               for t {
//         map i { u[i] = ... }; use u      =>         map i { u[i] = ... }; use u
//         declare v                                   map i { u[i] = ... }; use u
//         map i { v[i] = ... }; use v             }
//     }                                           release u
//
// Memory is declared just before its first use and released after its last, as NumPy would. Small
// arrays go on the stack. Sharing a buffer makes false dependences, so this runs last.
#include <algorithm>
#include <utility>

#include "analysis/bounds.h"
#include "analysis/lifetimes.h"
#include "analysis/nests.h"
#include "ir/builder.h"
#include "passes/passes.h"
#include "reference/verifier.h"

namespace thalweg {
namespace {

constexpr int64_t max_stack_array_bytes = 2048;
constexpr int64_t max_stack_bytes = 32768;

bool declares_heap(const Stmt& stmt) {
    return stmt.as<Declare>() && stmt.as<Declare>()->container.space == Space::Heap;
}

bool allocates(const Stmt& stmt) {
    return has_statement({stmt}, [](const Stmt& inner) { return declares_heap(inner) || inner.as<Call>(); });
}

class Planner {
public:
    explicit Planner(const Function& function) : aliases_(function), facts_(function), names_(function) {
        walk(function.body, [&](const Stmt& stmt) {
            if (stmt.as<Release>() == nullptr)
                std::ranges::copy(named_containers(stmt), std::inserter(sized_, sized_.end()));
        });
        walk(function.body, [&](const Stmt& stmt) {
            if (stmt.as<Release>() || stmt.as<Call>() || stmt.as<Branch>()) {
                for (const Name name : named_containers(stmt)) fixed_.insert(aliases_.base(name));
            }
            // The calls that are left recurse, and thousands of frames must fit a thread's stack.
            if (stmt.as<Call>()) stack_bytes_ = max_stack_bytes;
        });
    }

    Block plan(const Block& input) {
        Block block;
        for (const Stmt& original : input) {
            const Stmt stmt = map_blocks(on_stack(original), [&](const Block& inner) {
                const Facts::Scope scope(facts_);
                if (const auto* loop = original.as<Loop>())
                    facts_.enter_loop(loop->index, loop->begin, loop->end);
                return plan(inner);
            });
            std::ranges::copy(stmt.as<Loop>() ? hoist(stmt) : Block{stmt}, std::back_inserter(block));
        }
        return std::ranges::any_of(block, [&](const Stmt& stmt) { return owns_memory(stmt); })
                   ? tighten(block)
                   : block;
    }

private:
    // A view of a slot keeps its memory alive as a Declare does.
    bool owns_memory(const Stmt& stmt) const {
        const Container* container = bound_container(stmt);
        if (container == nullptr || fixed_.contains(container->name)) return false;
        return declares_heap(stmt) ||
               (stmt.as<View>() && aliases_.container(stmt.as<View>()->root).space == Space::Slot);
    }

    bool is_movable(const Stmt& stmt) const {
        return declares_heap(stmt) && owns_memory(stmt) && !aliases_.is_held(bound_container(stmt)->name);
    }

    Stmt on_stack(const Stmt& stmt) {
        if (!is_movable(stmt) || !aliases_.is_private(bound_container(stmt)->name)) return stmt;
        Container container = *bound_container(stmt);
        // A strip's last rows may be fewer, but it can have room for all.
        if (!sized_.contains(container.name) && !as_integer(product(container.shape))) {
            const std::vector<int> order = dense_order(container);
            for (Expr& extent : container.shape) extent = largest_value(extent, facts_);
            container.strides = dense_strides(container.shape, order);
        }
        const auto is_small = [](Expr extent) {
            return as_integer(extent).value_or(0) > 0 && *as_integer(extent) <= max_stack_array_bytes;
        };
        if (container.shape.size() > 4 || !std::ranges::all_of(container.shape, is_small)) return stmt;
        const int64_t bytes = *as_integer(product(container.shape)) * size_of(container.type.scalar);
        if (bytes > max_stack_array_bytes || stack_bytes_ + bytes > max_stack_bytes) return stmt;
        stack_bytes_ += bytes;
        container.space = Space::Stack;
        return stmt.with(Declare{container});
    }

    // Moves the Declares out of a serial loop if they are all alive at once in every iteration, so that
    // the peak stays as it was.
    Block hoist(const Stmt& stmt) {
        Loop loop = *stmt.as<Loop>();
        if (loop.is_map() || !allocates(stmt)) return {stmt};
        const Effects effects = effects_of(stmt);
        Block outside;
        Block inside;
        bool may_be_skipped = false;
        for (const Stmt& inner : loop.body) {
            if (is_movable(inner)) {
                const auto is_local = [&](Name name) { return effects.bound.contains(name); };
                if (may_be_skipped || std::ranges::any_of(effects_of(inner).free, is_local)) return {stmt};
                outside.push_back(inner);
            } else if (allocates(inner)) {
                return {stmt};
            } else {
                const auto* release = inner.as<Release>();
                const auto is_released = [&](const Stmt& declare) {
                    return bound_container(declare)->name == release->container;
                };
                if (release == nullptr || std::ranges::none_of(outside, is_released)) inside.push_back(inner);
                may_be_skipped = may_be_skipped || release != nullptr || effects_of(inner).may_leave();
            }
        }
        // The sizes mean nothing unless the loop runs.
        const Expr runs = lt(loop.begin, loop.end);
        loop.body = std::move(inside);
        outside.push_back(stmt.with(std::move(loop)));
        if (is_true(runs)) return outside;
        Builder b(names_, stmt->location);
        b.emit(Branch{runs, outside, {}, {}});
        return b.finish();
    }

    Block tighten(const Block& block) {
        // The owners by the position of their first and last use, under any name.
        std::vector<Block> starting(block.size());
        std::vector<std::vector<Container>> ending(block.size());
        const auto lifetimes = lifetimes_in(block);
        std::unordered_map<Name, size_t> last_use;
        for (const auto& [name, lifetime] : lifetimes) {
            if (lifetime.mentions.empty() || bound_container(block[lifetime.binding]) == nullptr) continue;
            size_t& last = last_use[aliases_.base(name)];
            last = std::max(last, lifetime.mentions.back());
        }
        for (size_t position = 0; position < block.size(); position++) {
            const Stmt& stmt = block[position];
            const Container* container = owns_memory(stmt) ? bound_container(stmt) : nullptr;
            const bool is_used = container != nullptr && last_use.contains(container->name);
            if (is_used) ending[last_use.at(container->name)].push_back(*container);
            starting[is_used && stmt.as<Declare>() ? lifetimes.at(container->name).mentions[0] : position]
                .push_back(stmt);
        }
        return with_releases(starting, ending);
    }

    // A dead buffer passes to the next Declare if that has its shape and nothing is allocated between.
    // So does one that dies in filling the next, even with another type of the same size.
    Block with_releases(const std::vector<Block>& starting,
                        const std::vector<std::vector<Container>>& ending) {
        Block result;
        std::vector<Container> dead;
        std::unordered_map<Name, Name> reused;
        std::unordered_map<Name, Name> roots;  // of the arrays that became views of another type's memory
        const auto buffer_of = [&](Name name) { return reused.contains(name) ? reused.at(name) : name; };
        const auto memory_of = [&](Name name) {
            return roots.contains(buffer_of(name)) ? roots.at(buffer_of(name)) : buffer_of(name);
        };
        for (size_t position = 0; position < starting.size(); position++) {
            std::vector<Container> dying = ending[position];
            for (const Stmt& stmt : starting[position]) {
                const auto in_place = std::ranges::find_if(dying, [&](const Container& buffer) {
                    return may_overwrite(buffer, stmt, starting[position].back());
                });
                if (in_place != dying.end()) {
                    const Container& wanted = *bound_container(stmt);
                    const Name memory = memory_of(in_place->name);
                    if (wanted.type == in_place->type) {
                        reused.emplace(wanted.name, buffer_of(in_place->name));
                    } else {
                        roots.emplace(wanted.name, memory);
                        result.push_back(stmt.with(View{wanted, memory, 0}));
                    }
                    if (aliases_.is_held(wanted.name)) fixed_.insert(memory);
                    dying.erase(in_place);
                    continue;
                }
                const auto spare = std::ranges::find_if(
                    dead, [&](const Container& buffer) { return is_movable(stmt) && suits(buffer, stmt); });
                if (spare != dead.end()) {
                    reused.emplace(bound_container(stmt)->name, buffer_of(spare->name));
                    dead.erase(spare);
                    continue;
                }
                if (!dead.empty() && allocates(stmt)) {
                    for (const Container& buffer : std::exchange(dead, {}))
                        result.push_back(stmt.with(Release{memory_of(buffer.name)}));
                }
                result.push_back(stmt);
            }
            std::ranges::copy(dying, std::back_inserter(dead));
        }
        return reused.empty() ? result : rename(result, reused);
    }

    // Whether `user` fills the declared array, reading the dying buffer only at the element that it writes.
    bool may_overwrite(const Container& buffer, const Stmt& declare, const Stmt& user) const {
        if (!declares_heap(declare) || !owns_memory(declare)) return false;
        const Container& wanted = *bound_container(declare);
        if (!has_room(buffer, wanted) ||
            (buffer.type != wanted.type && !may_view_bits(wanted.type, buffer.type)))
            return false;
        const auto nest = Elementwise::of(user);
        if (!nest || nest->target->name != wanted.name || buffer.name == wanted.name ||
            !nest->covers(nest->target, wanted, facts_))
            return false;
        return std::ranges::all_of(loads_of(nest->value), [&](Expr element) {
            return aliases_.base(element->name) != buffer.name ||
                   (element->name == buffer.name && element->operands == nest->target->operands);
        });
    }

    bool has_room(const Container& buffer, const Container& wanted) const {
        return !aliases_.is_held(buffer.name) && !aliases_.is_through_slot(buffer.name) &&
               buffer.shape == wanted.shape && buffer.strides == wanted.strides;
    }

    bool suits(const Container& buffer, const Stmt& stmt) const {
        return buffer.type == bound_container(stmt)->type && has_room(buffer, *bound_container(stmt));
    }

    Aliases aliases_;
    Facts facts_;
    NameSource names_;
    std::unordered_set<Name>
        fixed_;  // released already, passed to a callee, tested for overlap or newly held
    std::unordered_set<Name> sized_;  // used as a whole, so that their shapes matter
    int64_t stack_bytes_ = 0;
};

}  // namespace

Function reuse_buffers(const Function& function, PassContext& /*context*/) {
    Function result = function;
    result.body = Planner(function).plan(function.body);
    return result;
}

}  // namespace thalweg
