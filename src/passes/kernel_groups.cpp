#include "passes/kernel_groups.h"

#include <algorithm>
#include <map>
#include <set>

#include "analysis/effects.h"
#include "analysis/nests.h"
#include "ir/rewrite.h"

namespace thalweg {
namespace {

// The optimiser's time grows faster than a function does.
constexpr size_t most_pieces = 48;

Name bound_name(const Stmt& stmt) {
    if (const auto* let = stmt.as<Let>()) return let->variable->name;
    return bound_container(stmt) != nullptr ? bound_container(stmt)->name : Name();
}

// Successive statements that share registers, or that build one array.
struct Piece {
    Block body;
    std::set<size_t> needs;  // earlier pieces
    bool is_live = false;
    bool starts_group = false;

    // Nothing can be fused across the check that ends a block, so what follows would only tell kernels apart.
    bool ends_group() const {
        const auto* block = body.back().as<Sequence>();
        return block != nullptr && !block->body.empty() && block->body.back().as<Check>() != nullptr;
    }
};

std::vector<Piece> cut_pieces(const Block& work, const std::vector<Effects>& effects,
                              const Bindings& bindings) {
    // A statement is tied to every later one that shares a key with it.
    std::vector<std::vector<Name>> keys(work.size());
    std::unordered_map<Name, size_t> last;
    for (size_t position = 0; position < work.size(); position++) {
        if (const Name own = bound_name(work[position])) last[keys[position].emplace_back(own)] = position;
        for_each_mention_within(work[position], [&](Name name) {
            if (last.contains(name) && !bindings.by_name.contains(name)) last[name] = position;
        });
        for (const Memlet& memlet : effects[position].memlets) {
            const Name root = bindings.root(memlet.container);
            if (memlet.writes() && bindings.by_name.contains(root))
                last[keys[position].emplace_back(root)] = position;
        }
    }
    std::vector<Piece> pieces;
    for (size_t position = 0, end = 0; position < work.size(); position++) {
        if (position >= end) pieces.emplace_back();
        pieces.back().body.push_back(work[position]);
        for (const Name key : keys[position]) end = std::max(end, last.at(key) + 1);
    }
    return pieces;
}

void link(std::vector<Piece>& pieces, const std::vector<Effects>& effects, const Function& function,
          const Bindings& bindings) {
    // Parameters that may overlap count as one.
    std::unordered_map<Name, Name> stands_for;
    std::map<int, Name> first_of_group;
    for (const ArrayParameter& array : function.arrays)
        stands_for[array.container.name] =
            first_of_group.try_emplace(array.alias_group, array.container.name).first->second;
    struct Use {
        std::optional<size_t> writer;
        std::vector<size_t> readers;
    };
    std::unordered_map<Name, Use> uses;
    std::optional<size_t> last_check;
    auto next = effects.begin();
    for (size_t number = 0; number < pieces.size(); number++) {
        Piece& piece = pieces[number];
        if (last_check) piece.needs.insert(*last_check);
        for (const Stmt& stmt : piece.body) {
            const Effects& own = *next++;
            piece.starts_group = piece.starts_group || stmt.as<Sequence>() != nullptr || has<Library>({stmt});
            // What follows a check may rely on it.
            if (stmt.as<Check>() != nullptr) last_check = number;
            piece.is_live = piece.is_live || own.may_fail;
            for (const Memlet& memlet : own.memlets) {
                const Name root = bindings.root(memlet.container);
                Use& use = uses[stands_for.contains(root) ? stands_for.at(root) : root];
                if (use.writer) piece.needs.insert(*use.writer);
                use.readers.push_back(number);
                if (!memlet.writes()) continue;
                piece.needs.insert(use.readers.begin(), use.readers.end());
                use = {number};
                piece.is_live = piece.is_live || stands_for.contains(root);
            }
        }
        piece.needs.erase(number);
    }
    for (size_t number = pieces.size(); number-- > 0;) {
        for (const size_t needed : pieces[number].needs)
            pieces[needed].is_live = pieces[needed].is_live || pieces[number].is_live;
    }
}

class Grouper {
public:
    explicit Grouper(const std::vector<Piece>& pieces) : pieces_(pieces), group_of_(pieces.size()) {}

    std::vector<Block> run() {
        for (size_t number = 0; number < pieces_.size(); number++) {
            if (pieces_[number].is_live) place(number);
        }
        for (size_t group = groups_.size(); group-- > 0;) give_to_only_user(group);
        for (const bool is_loose : {false, true}) {
            for (size_t group = 0; group < groups_.size(); group++) {
                if (groups_[group].is_loose == is_loose) emit(group);
            }
        }
        return emitted_;
    }

private:
    struct Group {
        std::vector<size_t> members;
        bool is_loose = false;   // it depends on no group that was started
        std::set<size_t> users;  // pieces outside it; a group with any could form a cycle by growing
    };

    void place(size_t number) {
        const Piece& piece = pieces_[number];
        std::set<size_t> needed;
        for (const size_t other : piece.needs) needed.insert(group_of_[other]);
        const auto latest = std::find_if(needed.rbegin(), needed.rend(),
                                         [&](size_t group) { return !groups_[group].is_loose; });
        size_t own = groups_.size();
        if (!piece.starts_group && latest != needed.rend() && groups_[*latest].members.size() < most_pieces &&
            !pieces_[groups_[*latest].members.back()].ends_group()) {
            own = *latest;
        } else {
            groups_.push_back({.is_loose = !piece.starts_group && latest == needed.rend()});
        }
        for (const size_t other : needed) {
            if (groups_[own].is_loose && groups_[other].users.empty() &&
                groups_[own].members.size() + groups_[other].members.size() < most_pieces) {
                absorb(own, other);
            } else if (other != own) {
                groups_[other].users.insert(number);
            }
        }
        if (groups_[own].is_loose) std::ranges::sort(groups_[own].members);
        groups_[own].members.push_back(number);
        group_of_[number] = own;
    }

    void absorb(size_t group, size_t other) {
        std::vector<size_t>& members = groups_[group].members;
        members.insert(members.begin(), groups_[other].members.begin(), groups_[other].members.end());
        for (const size_t member : std::exchange(groups_[other].members, {})) group_of_[member] = group;
    }

    void give_to_only_user(size_t group) {
        std::set<size_t> users;
        for (const size_t user : groups_[group].users) users.insert(group_of_[user]);
        if (groups_[group].is_loose && users.size() == 1 &&
            groups_[group].members.size() + groups_[*users.begin()].members.size() < 2 * most_pieces)
            absorb(*users.begin(), group);
    }

    // After the loose groups that it needs. A chain of those may be too long to recurse along.
    void emit(size_t last) {
        std::map<size_t, std::vector<size_t>> due;
        for (std::vector<size_t> pending{last}; !pending.empty();) {
            const size_t group = pending.back();
            pending.pop_back();
            if (groups_[group].members.empty()) continue;
            const size_t turn = group == last ? groups_.size() : group;
            for (const size_t member : due[turn] = std::exchange(groups_[group].members, {})) {
                for (const size_t needed : pieces_[member].needs) pending.push_back(group_of_[needed]);
            }
        }
        for (const auto& [turn, members] : due) {
            Block& block = emitted_.emplace_back();
            for (const size_t member : members)
                block.insert(block.end(), pieces_[member].body.begin(), pieces_[member].body.end());
        }
    }

    const std::vector<Piece>& pieces_;
    std::vector<size_t> group_of_;
    std::vector<Group> groups_;
    std::vector<Block> emitted_;
};

}  // namespace

Bindings::Bindings(const Function& function) : aliases(function) {
    std::unordered_set<Name> computed;
    for (const Stmt& stmt : function.body) {
        const Name name = bound_name(stmt);
        if (!name) continue;
        const auto* let = stmt.as<Let>();
        bool is_fixed = let != nullptr ? !let->value->loads : bound_container(stmt)->space == Space::Heap;
        for_each_mention(stmt, [&](Name other) { is_fixed = is_fixed && !computed.contains(other); });
        if (is_fixed) {
            by_name.emplace(name, stmt);
        } else {
            computed.insert(name);
        }
    }
}

bool Bindings::includes(const Stmt& stmt) const {
    return by_name.contains(bound_name(stmt));
}

Name Bindings::parent(Name container) const {
    const auto found = by_name.find(container);
    const View* view = found == by_name.end() ? nullptr : found->second.as<View>();
    return view == nullptr ? Name() : view->root;
}

std::vector<Block> group_statements(const Function& function, const Bindings& bindings) {
    Block work = function.body;
    std::erase_if(work, [&](const Stmt& stmt) { return bindings.includes(stmt); });
    std::vector<Effects> effects;
    effects.reserve(work.size());
    for (const Stmt& stmt : work) effects.push_back(effects_of(stmt));
    std::vector<Piece> pieces = cut_pieces(work, effects, bindings);
    link(pieces, effects, function, bindings);
    return Grouper(pieces).run();
}

}  // namespace thalweg
