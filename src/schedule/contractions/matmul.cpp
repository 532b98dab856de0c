#include "schedule/contractions/matmul.h"

#include <algorithm>

#include "analysis/linear.h"
#include "analysis/nests.h"
#include "schedule/contractions/pieces.h"

namespace thalweg::schedule {
namespace {

// An operand is computed anew for every few blocks of the result.
constexpr int costliest_formula = 24;

std::optional<View> view_named(Name name, const Site& site) {
    std::optional<View> found;
    const auto look = [&](const Stmt& stmt) {
        if (stmt.as<View>() != nullptr && stmt.as<View>()->container.name == name) found = *stmt.as<View>();
    };
    walk(site.block, look);
    if (!site.enclosing.empty()) walk({site.enclosing[0]}, look);
    const Aliases& aliases = site.around.aliases;
    if (!found || aliases.base(name) == name || aliases.container(found->root).type != found->container.type)
        return std::nullopt;
    return found;
}

// The furthest root that can be found, and the offset into it.
std::pair<Name, Expr> origin(Name name, const Site& site) {
    const std::optional<View> view = view_named(name, site);
    if (!view) return {name, 0};
    const auto [root, offset] = origin(view->root, site);
    return {root, Linear::of(offset + view->offset).expr()};
}

// Whether only the node uses the temporary and its views, apart from the one statement that fills it.
std::optional<size_t> only_producer(Name temporary, const Site& site) {
    const Aliases& aliases = site.around.aliases;
    const auto declared = std::ranges::find(site.block, variable(temporary), name_of);
    if (declared == site.block.end() || aliases.is_held(temporary)) return std::nullopt;
    std::vector<Name> names{temporary};
    std::optional<size_t> producer;
    for (size_t position = declared + 1 - site.block.begin(); position < site.block.size(); position++) {
        const Stmt& stmt = site.block[position];
        if (position == site.position ||
            std::ranges::none_of(names, [&](Name name) { return mentions({stmt}, name); }))
            continue;
        if (const auto* view = stmt.as<View>()) {
            names.push_back(view->container.name);
        } else if (position > site.position || std::exchange(producer, position)) {
            return std::nullopt;
        }
    }
    return producer;
}

// What the formula reads stays alive in the temporary's place, and must be no larger.
bool keeps_peak_memory(Expr formula, const Aliases& aliases) {
    std::unordered_set<Name> matrices;
    for (const Expr element : loads_of(formula)) {
        if (element->operands.size() < 2 || aliases.may_be_parameter(element->name)) continue;
        if (size_of(element.scalar()) > size_of(formula.scalar())) return false;
        matrices.insert(element->name);
    }
    return matrices.size() <= 1;
}

}  // namespace

bool is_transpose(const Container& left, const Container& right, const Site& site) {
    if (left.shape.size() != 2 || right.shape.size() != 2 ||
        site.around.aliases.base(left.name) != site.around.aliases.base(right.name))
        return false;
    for (const size_t axis : {0, 1}) {
        if (!site.around.facts.equal(left.shape[axis], right.shape[1 - axis]) ||
            !site.around.facts.equal(left.strides[axis], right.strides[1 - axis]))
            return false;
    }
    return origin(left.name, site) == origin(right.name, site);
}

Expr formula_for(Expr element, const Site& site) {
    const Aliases& aliases = site.around.aliases;
    const Container& temporary = aliases.container(aliases.base(element->name));
    Expr stored = element;
    if (temporary.name != element->name) {
        if (!is_transpose(aliases.container(element->name), temporary, site)) return element;
        stored = temporary({element.operand(1), element.operand(0)});
    }
    const std::optional<size_t> producer = only_producer(temporary.name, site);
    const auto nest = producer ? Elementwise::of(site.block[*producer]) : std::nullopt;
    if (!nest || nest->target->name != temporary.name ||
        !nest->covers(nest->target, temporary, site.around.facts) ||
        cost_of(nest->value) > costliest_formula || !keeps_peak_memory(nest->value, aliases))
        return element;
    const Block between(site.block.begin() + static_cast<ptrdiff_t>(*producer),
                        site.block.begin() + static_cast<ptrdiff_t>(site.position) + 1);
    const Effects effects = effects_of(between);
    const auto is_unfit = [&](Expr part) {
        return part->mask || part.type().lanes > 1 ||
               (part.is(ExprKind::Load) && site.around.disturbs(effects, part->name));
    };
    if (contains(nest->value, is_unfit)) return element;
    const Expr formula = substitute(nest->value, Elementwise::indices_at(nest->target, stored));
    const auto is_used = [&](Expr index) { return contains(formula, index); };
    return std::ranges::all_of(element->operands, is_used) ? formula : element;
}

}  // namespace thalweg::schedule
