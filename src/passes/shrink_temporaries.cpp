// Moves each declaration into the innermost block that needs it, with only the part needed there.
//
//     declare s: f64[n], e: f64[n, m]             map i {
//     map i {                                         declare s: f64, e: f64[m]
//         s[i] = 0.0                       =>         s = 0.0
//         map j { e[i, j] = ...; s[i] += ... }        map j { e[j] = ...; s += ... }
//     }                                           }
//
// An axis goes when each iteration keeps to its own index on it, and a single element becomes a
// register. A container that each iteration overwrites before reading moves in whole, which lets the
// loop become a map. Memory that is viewed or held stays where it is.
#include <algorithm>
#include <ranges>

#include "analysis/lifetimes.h"
#include "analysis/linear.h"
#include "analysis/nests.h"
#include "ir/builder.h"
#include "passes/passes.h"

namespace thalweg {
namespace {

template <class T>
std::vector<T> without(std::vector<T> items, size_t position) {
    items.erase(items.begin() + static_cast<ptrdiff_t>(position));
    return items;
}

// A container's stand-in within a smaller scope.
struct Replacement {
    Stmt declaration;
    Name original;
    std::optional<size_t> dropped_axis;

    const Container& container() const { return declaration.as<Declare>()->container; }
};

Block replace(const Block& block, const std::vector<Replacement>& replacements) {
    std::unordered_map<Name, const Replacement*> shrunk;
    std::unordered_map<Name, Name> renamed;
    for (const Replacement& replacement : replacements) {
        const Container& container = replacement.container();
        if (replacement.dropped_axis || container.space == Space::Register)
            shrunk.emplace(replacement.original, &replacement);
        if (container.name != replacement.original) renamed.emplace(replacement.original, container.name);
    }
    const auto change = [&](Expr part) {
        const auto found = part.is(ExprKind::Load) ? shrunk.find(part->name) : shrunk.end();
        if (found == shrunk.end()) return part;
        const auto axis = found->second->dropped_axis;
        return load(part->name, part.type(), axis ? without(part->operands, *axis) : Exprs(), part->mask);
    };
    const auto in_stmt = [&](const Stmt& stmt) {
        return Block{
            map_exprs(stmt, [&](Expr expr) { return expr->loads ? transform(expr, change) : expr; })};
    };
    const Block result = shrunk.empty() ? block : rewrite(block, in_stmt);
    return renamed.empty() ? result : rename(result, renamed);
}

// What is known of one statement that declarations might move into, worked out on demand.
class Host {
public:
    Host(const Stmt& stmt, const Surroundings& surroundings) : stmt_(stmt), surroundings_(surroundings) {}

    std::vector<Replacement> guests;

    bool mentions_directly(Name name) const {
        bool found = false;
        for_each_mention(stmt_, [&](Name mention) { found = found || mention == name; });
        return found;
    }

    bool needs_earlier_contents(Name name) {
        if (!exposed_) {
            exposed_.emplace();
            for_each_block(stmt_, [&](const Block& inner) {
                exposed_->merge(exposed_containers(inner, surroundings_));
            });
        }
        return exposed_->contains(name);
    }

    // The axis on which each iteration of the loop touches one index of its own.
    std::optional<size_t> private_axis(const Container& container) {
        if (!effects_) {
            effects_ = effects_of(stmt_);
            for (const Memlet& memlet : effects_->memlets)
                elements_[memlet.container].push_back(memlet.element);
        }
        const Exprs& elements = elements_[container.name];
        if (elements.empty() || std::ranges::find(elements, Expr()) != elements.end()) return std::nullopt;
        const Expr index = stmt_.as<Loop>()->index;
        const auto is_other_local = [&](Expr part) {
            return part != index && effects_->locals.contains(part);
        };
        for (size_t axis = 0; axis < container.shape.size(); axis++) {
            const Expr subscript = elements[0].operand(axis);
            if (subscript->loads || subscript.type().lanes > 1 || contains(subscript, is_other_local))
                continue;
            const Expr step = slope(subscript, index);
            const auto is_same = [&](Expr element) {
                return element.operand(axis) == subscript && element.type().lanes == 1;
            };
            if ((step == Expr(1) || step == Expr(-1)) && std::ranges::all_of(elements, is_same)) return axis;
        }
        return std::nullopt;
    }

private:
    const Stmt& stmt_;
    const Surroundings& surroundings_;
    std::optional<std::unordered_set<Name>> exposed_;
    std::optional<Effects> effects_;
    std::unordered_map<Name, Exprs> elements_;
};

class Shrinker {
public:
    Shrinker(const Function& function, PassContext& context)
        : surroundings(function), context_(context), names_(function) {
        walk(function.body, [&](const Stmt& stmt) {
            for (const Name name : named_containers(stmt)) needs_memory_.insert(name);
            if (stmt.as<Release>() || stmt.as<Branch>())
                std::ranges::copy(named_containers(stmt), std::inserter(fixed_, fixed_.end()));
            for_each_expr(stmt, [&](Expr expr) {
                for (const Expr element : loads_of(expr)) {
                    if (element->mask || element.type().lanes > 1) needs_memory_.insert(element->name);
                }
            });
        });
    }

    Surroundings surroundings;

    void report() {
        for (const auto& [location, name] : sliced_) {
            const bool is_scalar = surroundings.aliases.container(name).shape.empty();
            context_.remark(location, is_scalar ? "a temporary is kept in a register"
                                                : "a temporary is kept one row at a time");
        }
    }

    Block shrink(const Block& input) {
        if (std::ranges::none_of(input, [](const Stmt& stmt) { return stmt.as<Declare>(); })) return input;
        const Block block = with_registers(input);
        const auto lifetimes = lifetimes_in(block);
        std::vector<Host> hosts;
        for (const Stmt& stmt : block) hosts.emplace_back(stmt, surroundings);
        Block result;
        for (size_t position = 0; position < block.size(); position++) {
            const Stmt& stmt = block[position];
            const auto* declare = stmt.as<Declare>();
            if (declare != nullptr &&
                sink(stmt, lifetimes.at(declare->container.name).mentions, block, hosts))
                continue;
            result.push_back(hosts[position].guests.empty() ? stmt : admit(stmt, hosts[position].guests));
        }
        return result;
    }

private:
    Block with_registers(const Block& block) {
        std::vector<Replacement> replacements;
        Block result = block;
        for (Stmt& stmt : result) {
            if (!stmt.as<Declare>()) continue;
            const Container& container = stmt.as<Declare>()->container;
            const bool is_memory = container.space == Space::Heap || container.space == Space::Stack;
            if (!is_memory || needs_memory_.contains(container.name) || product(container.shape) != Expr(1))
                continue;
            const Container scalar{container.name, container.type, {}, {}, Space::Register};
            surroundings.aliases.declare(scalar);
            stmt = stmt.with(Declare{scalar});
            replacements.push_back({stmt, scalar.name, {}});
        }
        return replacements.empty() ? block : replace(result, replacements);
    }

    // Gives each of the last users a container of its own, for as long as they need nothing from the
    // one before. Returns whether no user of the original is left.
    bool sink(const Stmt& declaration, const std::vector<size_t>& users, const Block& block,
              std::vector<Host>& hosts) {
        const Container& container = declaration.as<Declare>()->container;
        if (container.space == Space::Slot || fixed_.contains(container.name)) return false;
        if (!surroundings.aliases.is_private(container.name)) return false;
        for (const size_t user : std::views::reverse(users)) {
            const Stmt& stmt = block[user];
            Host& host = hosts[user];
            const bool repeats = stmt.as<Loop>() || stmt.as<While>();
            if ((!repeats && !stmt.as<Branch>() && !stmt.as<Sequence>()) ||
                host.mentions_directly(container.name))
                return false;
            // A lone tasklet cannot both write an element and read it back.
            if (const Block inside = Nest::of(stmt).body; inside.size() == 1 && inside[0].as<Tasklet>())
                return false;
            const bool is_first = user == users.front();
            if (const auto axis = is_first && stmt.as<Loop>() ? host.private_axis(container) : std::nullopt) {
                host.guests.push_back(
                    {declaration.with(Declare{slice(container, *axis)}), container.name, axis});
                sliced_.emplace_back(declaration->location, container.name);
                return true;
            }
            if ((repeats || !is_first) && host.needs_earlier_contents(container.name)) return false;
            host.guests.push_back({declaration, container.name, {}});
            if (!is_first) host.guests.back().declaration = fresh_copy(declaration);
        }
        return true;
    }

    static Container slice(Container container, size_t axis) {
        std::vector<int> order;
        for (const int other : dense_order(container)) {
            if (other != static_cast<int>(axis))
                order.push_back(other > static_cast<int>(axis) ? other - 1 : other);
        }
        container.shape = without(container.shape, axis);
        container.strides = dense_strides(container.shape, order);
        return container;
    }

    Stmt fresh_copy(const Stmt& declaration) {
        Container copy = declaration.as<Declare>()->container;
        const bool needs_memory = needs_memory_.contains(copy.name);
        copy.name = names_.fresh(copy.name.text());
        if (needs_memory) needs_memory_.insert(copy.name);
        return declaration.with(Declare{copy});
    }

    Stmt admit(const Stmt& host, std::vector<Replacement> guests) {
        bool is_first_block = true;
        return map_blocks(host, [&](const Block& inner) {
            Block result;
            for (Replacement& guest : guests) {
                if (!is_first_block) guest.declaration = fresh_copy(guest.declaration);
                surroundings.aliases.declare(guest.container());
                result.push_back(guest.declaration);
            }
            is_first_block = false;
            std::ranges::copy(replace(inner, guests), std::back_inserter(result));
            return result;
        });
    }

    PassContext& context_;
    NameSource names_;
    std::vector<std::pair<Location, Name>> sliced_;
    std::unordered_set<Name> needs_memory_;
    std::unordered_set<Name> fixed_;  // named by a Release or an overlap test
};

}  // namespace

Function shrink_temporaries(const Function& function, PassContext& context) {
    Shrinker shrinker(function, context);
    Function result = function;
    result.body = shrinker.surroundings.outside_in(
        function.body, [&](const Block& block) { return shrinker.shrink(block); });
    shrinker.report();
    return result;
}

}  // namespace thalweg
