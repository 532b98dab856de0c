// Computes once what a block computes twice: scalars, temporaries, reductions and library results.
//
//     map i { p[i] = x[i] > 0.0 }                 map i { p[i] = x[i] > 0.0 }
//     map j { q[j] = x[j] > 0.0 }         =>      map j { q[j] = x[j] > 0.0 }     (now dead)
//     ... p ... q ...                             ... p ... p ...
//
// In x[x > 0] = f(x[x > 0]) this is what shows that both sides select the same elements. Contents get
// numbers, equal where the same statement ran on equal numbers. Only temporaries that are never written
// again are shared, and only nearby, since sharing keeps memory alive.
#include <algorithm>
#include <utility>

#include "analysis/nests.h"
#include "analysis/surroundings.h"
#include "ir/rewrite.h"
#include "passes/passes.h"

namespace thalweg {
namespace {

constexpr size_t max_distance = 128;
constexpr size_t max_statements = 16;

// A statement spelt without its own names: variables by order of binding, containers by their contents.
struct Key {
    Exprs parts;
    std::vector<Combiner> combiners;

    bool operator==(const Key&) const = default;
};

struct KeyHash {
    size_t operator()(const Key& key) const {
        size_t hash = 0;
        for (const Expr part : key.parts) hash = (hash * 31) + part->hash;
        return hash;
    }
};

Name numbered(size_t number) {
    return Name("'" + std::to_string(number));
}

class Numbering {
public:
    explicit Numbering(const Aliases& aliases) : aliases_(aliases) {}

    size_t contents(Name container) {
        const auto [found, is_new] = contents_.try_emplace(container, next_);
        if (is_new) next_++;
        if (is_new && !aliases_.is_private(container)) shared_.push_back(container);
        return found->second;
    }

    void declare(const Container& container) {
        Key key{container.shape};
        std::ranges::copy(container.strides, std::back_inserter(key.parts));
        key.parts.push_back(variable(numbered(static_cast<size_t>(container.space)), container.type));
        if (aliases_.is_private(container.name)) contents_[container.name] = number(std::move(key), 1);
    }

    size_t value(Expr expr) {
        ExprMap bound;
        return number({{spell(expr, bound)}}, 1);
    }

    // `written` are in order of first appearance, so equal statements number them alike.
    void run(const Stmt& stmt, const std::vector<Name>& written) {
        Key key;
        ExprMap bound;
        const auto is_private = [&](Name name) { return aliases_.is_private(name); };
        const bool is_known = std::ranges::all_of(written, is_private) &&
                              count_statements({stmt}) <= max_statements && spell(stmt, written, bound, key);
        size_t first =
            is_known ? number(std::move(key), written.size()) : std::exchange(next_, next_ + written.size());
        for (const Name container : written) {
            contents(container);
            contents_[container] = first++;
            if (is_private(container)) continue;
            for (const Name other : shared_) {
                if (aliases_.may_overlap(container, other)) contents_[other] = next_++;
            }
        }
    }

private:
    // The first of `count` numbers.
    size_t number(Key key, size_t count) {
        const auto [found, is_new] = numbers_.try_emplace(std::move(key), next_);
        if (is_new) next_ += count;
        return found->second;
    }

    Expr spell(Expr expr, const ExprMap& bound, const std::vector<Name>& written = {}) {
        return transform(expr, [&](Expr part) {
            if (const auto found = bound.find(part); found != bound.end()) return found->second;
            return part.is(ExprKind::Load)
                       ? load(spell(part->name, written), part.type(), part->operands, part->mask)
                       : part;
        });
    }

    // Two containers with equal contents still differ if one of them is being written.
    Name spell(Name container, const std::vector<Name>& written) {
        const auto position = std::ranges::find(written, container);
        return Name(std::to_string(contents(container)) + "'" +
                    (position == written.end() ? "" : std::to_string(position - written.begin())));
    }

    bool spell(const Stmt& stmt, const std::vector<Name>& written, ExprMap& bound, Key& key) {
        const auto bind = [&](Expr own) { bound.emplace(own, variable(numbered(bound.size()), own.type())); };
        key.parts.emplace_back(static_cast<int64_t>(stmt->content.index()));
        for_each_expr(stmt, [&](Expr expr) { key.parts.push_back(spell(expr, bound, written)); });
        if (const auto* tasklet = stmt.as<Tasklet>()) {
            key.parts.emplace_back(static_cast<int64_t>(tasklet->targets.size()));
            key.combiners.push_back(tasklet->combiner ? *tasklet->combiner : Combiner());
        } else if (const auto* library = stmt.as<Library>()) {
            key.parts.push_back(variable(library->node));
            for (const Name operand : library->containers)
                key.parts.push_back(variable(spell(operand, written)));
        } else if (const auto* let = stmt.as<Let>()) {
            bind(let->variable);
        } else if (const auto* loop = stmt.as<Loop>()) {
            bind(loop->index);
            key.parts.insert(key.parts.end(), {loop->step, static_cast<int64_t>(loop->body.size())});
            return std::ranges::all_of(loop->body,
                                       [&](const Stmt& inner) { return spell(inner, written, bound, key); });
        } else {
            return false;
        }
        return true;
    }

    const Aliases& aliases_;
    std::unordered_map<Key, size_t, KeyHash> numbers_;
    std::unordered_map<Name, size_t> contents_;
    std::vector<Name> shared_;  // the numbered containers that others may overlap
    size_t next_ = 0;
};

std::vector<Name> written_by(const Stmt& stmt) {
    std::vector<Name> written;
    for (const Memlet& memlet : effects_of(stmt).memlets) {
        if (memlet.writes() && std::ranges::find(written, memlet.container) == written.end())
            written.push_back(memlet.container);
    }
    return written;
}

class Sharer {
public:
    explicit Sharer(const Function& function) : aliases_(function) {}

    Block block(const Block& input) {
        if (input.size() < 2) return input.empty() ? input : Block{with_shared(input[0])};
        std::vector<std::vector<Name>> written;
        std::unordered_map<Name, size_t> last_writes;  // of the block's own temporaries
        for (const Stmt& stmt : input) {
            const auto* declare = stmt.as<Declare>();
            if (declare != nullptr && is_shareable(declare->container))
                last_writes[declare->container.name] = 0;
            for (const Name name : written.emplace_back(written_by(stmt))) {
                if (last_writes.contains(name)) last_writes[name] = written.size() - 1;
            }
        }
        Numbering numbering(aliases_);
        Holders holders;
        Block result;
        for (size_t position = 0; position < input.size(); position++) {
            const Stmt& stmt = result.emplace_back(with_shared(input[position]));
            if (const auto* declare = stmt.as<Declare>()) numbering.declare(declare->container);
            if (const auto* let = stmt.as<Let>())
                share(let->variable->name, numbering.value(let->value), position, holders);
            if (!written[position].empty()) numbering.run(stmt, written[position]);
            for (const Name name : written[position]) {
                const auto last = last_writes.find(name);
                if (last != last_writes.end() && last->second == position)
                    share(name, numbering.contents(name), position, holders);
            }
        }
        return result;
    }

private:
    // By number: who keeps those contents for good, and since which position.
    using Holders = std::unordered_map<size_t, std::pair<Name, size_t>>;

    bool is_shareable(const Container& container) const {
        return container.space != Space::Slot && aliases_.is_private(container.name);
    }

    void share(Name name, size_t number, size_t position, Holders& holders) {
        auto& [holder, since] = holders.try_emplace(number, name, position).first->second;
        if (position - since > max_distance) holder = name;
        if (holder != name) replacements_.emplace(name, holder);
        since = position;
    }

    Stmt with_shared(const Stmt& stmt) {
        bool changes = false;
        if (!replacements_.empty())
            for_each_mention(stmt, [&](Name name) { changes = changes || replacements_.contains(name); });
        return map_blocks(changes ? rename({stmt}, replacements_)[0] : stmt,
                          [&](const Block& inner) { return block(inner); });
    }

    Aliases aliases_;
    std::unordered_map<Name, Name> replacements_;
};

}  // namespace

Function share_values(const Function& function, PassContext& /*context*/) {
    // These name containers that must stay themselves.
    const auto is_obstacle = [](const Stmt& stmt) {
        return stmt.as<Release>() || stmt.as<Fork>() ||
               (stmt.as<Branch>() && !stmt.as<Branch>()->disjoint.empty());
    };
    if (has_statement(function.body, is_obstacle)) return function;
    Function result = function;
    result.body = Sharer(function).block(function.body);
    return result;
}

}  // namespace thalweg
