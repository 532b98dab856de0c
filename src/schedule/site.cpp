#include "schedule/site.h"

#include <fmt/format.h>

#include "analysis/bounds.h"
#include "analysis/nests.h"
#include "ir/text.h"

namespace thalweg::schedule {

void need(bool condition, const std::string& reason) {
    if (!condition) throw Refusal{reason};
}

void need_no(const std::optional<Obstacle>& obstacle) {
    if (obstacle) throw Refusal{obstacle->reason};
}

Loop Site::loop() const {
    const auto* found = block[position].as<Loop>();
    if (found == nullptr) throw Refusal{"it is not a loop"};
    return *found;
}

void Site::at(Expr name, const std::function<void(Site&)>& edit) const {
    const auto holds_it = [&](const Block& inside) {
        return has_statement(inside, [&](const Stmt& stmt) { return name_of(stmt) == name; });
    };
    const Facts::Scope scope(around.facts);
    for (size_t i = position; i < block.size(); i++) {
        if (name_of(block[i]) == name) {
            Site found{block, i, around, names, enclosing};
            edit(found);
            return;
        }
        if (holds_it({block[i]})) {
            std::vector<Stmt> path = enclosing;
            path.push_back(block[i]);
            block[i] = around.descend(path.back(), [&](Block inner) {
                if (holds_it(inner)) Site{inner, 0, around, names, path}.at(name, edit);
                return inner;
            });
            return;
        }
        around.facts.learn(block[i]);
    }
    throw Refusal{"there is no loop, array or library node " + to_text(name) + " here"};
}

void Site::replace(const Block& replacement, size_t count) {
    const auto first = block.begin() + static_cast<ptrdiff_t>(position);
    const auto last = first + static_cast<ptrdiff_t>(count);
    std::unordered_set<Name> old;
    walk({first, last}, [&](const Stmt& stmt) {
        if (const Container* container = bound_container(stmt)) old.insert(container->name);
    });
    around.aliases.learn(replacement, [&](Name name) { return !old.contains(name); });
    block.insert(block.erase(first, last), replacement.begin(), replacement.end());
}

Block Site::copy(const Block& original) const {
    return label_library_nodes(clone(original, names), names);
}

Expr name_of(const Stmt& stmt) {
    if (const auto* loop = stmt.as<Loop>()) return loop->index;
    if (const auto* declare = stmt.as<Declare>()) return variable(declare->container.name);
    return stmt.as<Library>() != nullptr && stmt->label ? variable(stmt->label) : Expr();
}

Block label_library_nodes(const Block& block, NameSource& names) {
    return rewrite(block, [&](const Stmt& stmt) {
        const auto* library = stmt.as<Library>();
        return Block{library != nullptr ? Stmt({*library, stmt->location, names.fresh(library->node.text())})
                                        : stmt};
    });
}

int64_t constant_between(Expr argument, int64_t low, int64_t high, std::string_view what) {
    const std::optional<int64_t> value = argument.type() == Scalar::I64 ? as_integer(argument) : std::nullopt;
    if (!value || *value < low || *value > high)
        throw Refusal{fmt::format("{} must be a constant from {} to {}", what, low, high)};
    return *value;
}

void need_modest(Expr expr, const Facts& facts, std::string_view what) {
    if (expr.type() != Scalar::I64 || expr->loads) throw Refusal{fmt::format("{} must be an i64", what)};
    if (!is_modest(expr, facts)) throw Refusal{fmt::format("{} may be near overflow", what)};
}

void need_regular(const Loop& loop, const Facts& facts) {
    need(loop.step == 1, "the loop's step is not 1");
    need_modest(loop.begin, facts, "the loop's start");
    need_modest(loop.end, facts, "the loop's end");
}

void need_short_sums(const Stmt& loop, const Facts& facts) {
    const Loop& own = *loop.as<Loop>();
    need(!own.is_map() || !sums_pairwise(effects_of(own.body), own.index) ||
             largest_value(own.end - own.begin, facts) <= longest_chain,
         "a long sum would lose accuracy");
}

void need_reorderable(const Stmt& loop) {
    const Effects effects = effects_of(loop);
    need(!effects.may_fail, "it may raise an error, and the first one must be the one raised");
    need(effects.exits.empty() && !leaves(loop.as<Loop>()->body, loop->label), "it may end early");
    need(!effects.communicates, "it uses a channel");
}

}  // namespace thalweg::schedule
