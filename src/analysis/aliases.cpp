#include "analysis/aliases.h"

#include <algorithm>

#include "ir/error.h"
#include "ir/rewrite.h"

namespace thalweg {
namespace {

// Keeps a long chain of slots, each of which may hold all before it, from costing quadratic time.
constexpr size_t max_origins = 32;

}  // namespace

Aliases::Aliases(const Function& function) {
    std::unordered_map<int, Name> groups;
    for (const ArrayParameter& array : function.arrays) {
        Entry& bound = bind(array.container);
        bound.origins = {groups.try_emplace(array.alias_group, array.container.name).first->second};
        bound.is_parameter = true;
    }
    for (const Container& result : function.results) bind(result);

    add(function.body, [](Name) { return true; });
}

void Aliases::learn(const Block& block, const std::function<bool(Name)>& is_new) {
    add(block, is_new);
    // These are not bound in program order.
    walk(block, [&](const Stmt& stmt) {
        const auto* declared = stmt.as<Declare>();
        if (declared != nullptr && is_new(declared->container.name) && is_held(declared->container.name))
            entries_.at(declared->container.name).position = 0;
    });
}

void Aliases::add(const Block& block, const std::function<bool(Name)>& is_new) {
    const size_t known = holds_.size();
    walk(block, [&](const Stmt& stmt) {
        if (const Container* bound = bound_container(stmt); bound != nullptr && is_new(bound->name)) {
            // A name is used again after a rewrite is undone.
            entries_[bound->name] = {};
            stmt.as<View>() != nullptr ? view(*stmt.as<View>()) : declare(*bound);
        }
        if (const auto* hold = stmt.as<Hold>()) holds_.push_back(*hold);
        if (const auto* call = stmt.as<Call>()) {
            // A callee may return any of its arguments.
            for (const Name result : call->results) {
                if (container(result).space != Space::Slot) continue;
                for (const Name argument : call->containers) holds_.push_back({result, argument});
                if (std::ranges::count(origins(result), result) == 0) {
                    auto& held = entries_.at(result).origins;
                    held.insert(held.begin(), result);
                }
            }
        }
    });
    if (holds_.size() > known) trace_slots();
}

void Aliases::view(const View& view) {
    Entry& bound = bind(view.container);
    bound.is_declared = false;
    if (container(view.root).space == Space::Slot) {
        bound.slot = view.root;
    } else {
        bound.base = base(view.root);
        entries_.at(bound.base).is_shared = true;
    }
}

const Aliases::Entry& Aliases::entry(Name name) const {
    const auto found = entries_.find(name);
    if (found == entries_.end()) throw InternalError("no container is named " + name.text());
    return found->second;
}

Aliases::Entry& Aliases::bind(const Container& container) {
    Entry& bound = entries_[container.name];
    bound.container = container;
    bound.base = container.name;
    bound.position = entries_.size();
    if (container.space != Space::Slot) bound.origins = {container.name};
    return bound;
}

// Each origin flows along the Holds, reaching each slot at most once.
void Aliases::trace_slots() {
    std::unordered_map<Name, std::vector<Name>> receivers;
    std::vector<std::pair<Name, Name>> arrivals;  // (slot, origin)
    for (const Hold& hold : holds_) {
        Entry& source = entries_.at(base(hold.source));
        source.is_shared = true;
        source.is_held = true;
        receivers[source.slot ? source.slot : source.base].push_back(hold.slot);
        for (const Name origin : origins(hold.source)) arrivals.emplace_back(hold.slot, origin);
    }
    while (!arrivals.empty()) {
        const auto [slot, origin] = arrivals.back();
        arrivals.pop_back();
        std::vector<Name>& held = entries_.at(slot).origins;
        if (is_untraced(slot) || std::ranges::find(held, origin) != held.end()) continue;
        // A null origin stands for all.
        held.push_back(held.size() < max_origins ? origin : Name());
        for (const Name receiver : receivers[slot]) arrivals.emplace_back(receiver, held.back());
    }
}

const std::vector<Name>& Aliases::origins(Name name) const {
    const Entry& found = entry(base(name));
    return found.slot ? entry(found.slot).origins : found.origins;
}

bool Aliases::is_untraced(Name name) const {
    return !origins(name).empty() && !origins(name).back();
}

bool Aliases::is_younger_than_view(Name declared, Name view) const {
    return entry(declared).is_declared && entry(view).slot && entry(declared).position > entry(view).position;
}

bool Aliases::may_overlap(Name a, Name b) const {
    if (a == b) return true;
    if (is_private(a) || is_private(b)) return false;
    if (container(a).space == Space::Slot || container(b).space == Space::Slot) return false;
    for (const auto& pair : disjoint) {
        if (pair == std::pair(a, b) || pair == std::pair(b, a)) return false;
    }
    if (base(a) == base(b)) return true;
    if (is_younger_than_view(base(a), base(b)) || is_younger_than_view(base(b), base(a))) return false;
    const auto is_reachable = [&](Name name) {
        return is_through_slot(name) || is_held(base(name)) || may_be_parameter(name);
    };
    if (is_untraced(a) || is_untraced(b)) return is_reachable(a) && is_reachable(b);
    return std::ranges::find_first_of(origins(a), origins(b)) != origins(a).end();
}

bool Aliases::may_be_parameter(Name name) const {
    return container(name).space != Space::Slot && std::ranges::any_of(origins(name), [&](Name origin) {
               return !origin || entry(origin).is_parameter;
           });
}

}  // namespace thalweg
