// Reaches a reshaped temporary through its own name, so that fusion can see what is read.
//
//     declare t: f64[2 * n]
//     view v: f64[n, 2] of t              =>      ... t[2 * i + j] ...
//     ... v[i, j] ...
//
// This works when the view splits axes. One that merges them would need a division for each element, and
// stays.
#include <algorithm>

#include "analysis/nests.h"
#include "analysis/surroundings.h"
#include "ir/builder.h"
#include "passes/passes.h"

namespace thalweg {
namespace {

// The root's subscripts, given the view's: for each of those, an axis and a factor.
struct Split {
    Container root;
    std::vector<std::pair<size_t, Expr>> places;

    Expr open(Expr element) const {
        Exprs subscripts(root.shape.size(), 0);
        for (size_t axis = 0; axis < places.size(); axis++) {
            subscripts[places[axis].first] =
                subscripts[places[axis].first] + (element.operand(axis) * places[axis].second);
        }
        return canonical_load(load(root.name, element.type(), subscripts, element->mask));
    }
};

// Walks both row-major shapes from the fastest axis, giving each axis of the root the view's that fill it.
std::optional<Split> split_of(const View& view, const Container& root, const Facts& facts) {
    const Exprs& shape = view.container.shape;
    const auto equal = [&](Expr a, Expr b) { return facts.equal(a, b); };
    if (root.type != view.container.type || view.offset != Expr(0) || root.shape.empty() ||
        !std::ranges::equal(root.strides, dense_strides(root.shape), equal) ||
        !std::ranges::equal(view.container.strides, dense_strides(shape), equal)) {
        return std::nullopt;
    }
    // If no run of axes is longer than the root's axis and the sizes are equal, each fills its axis.
    const bool is_same_size = equal(product(shape), product(root.shape));
    Split split{root, {shape.size(), {0, 0}}};
    size_t next = shape.size();
    for (size_t axis = root.shape.size(); axis-- > 0;) {
        std::optional<size_t> first;
        Expr filled = 1;
        for (size_t own = next;; filled = filled * shape[--own]) {
            if (equal(filled, root.shape[axis]) ||
                (is_same_size && facts.proves(le(filled, root.shape[axis]))))
                first = own;
            if (own == 0) break;
            split.places[own - 1] = {axis, filled};
        }
        if (!first) return std::nullopt;
        next = *first;
    }
    return next == 0 ? std::optional(split) : std::nullopt;
}

class Opener {
public:
    explicit Opener(const Function& function) : surroundings_(function) {}

    Block block(const Block& input) {
        return surroundings_.scan(input, [&](const Stmt& stmt) {
            if (const auto* view = stmt.as<View>()) consider(*view);
            const Stmt opened =
                splits_.empty() ? stmt : map_exprs(stmt, [&](Expr expr) { return open(expr); });
            return Block{surroundings_.descend(opened, [&](const Block& inner) { return block(inner); })};
        });
    }

private:
    void consider(const View& view) {
        const Aliases& aliases = surroundings_.aliases;
        const Container& root = aliases.container(view.root);
        if (root.space == Space::Slot || aliases.is_through_slot(view.root) ||
            aliases.may_be_parameter(view.root))
            return;
        if (auto split = split_of(view, root, surroundings_.facts))
            splits_.emplace(view.container.name, std::move(*split));
    }

    Expr open(Expr expr) const {
        return transform(expr, [&](Expr part) {
            while (part.is(ExprKind::Load) && part.type().lanes == 1 && splits_.contains(part->name)) {
                part = splits_.at(part->name).open(part);
            }
            return part;
        });
    }

    Surroundings surroundings_;
    std::unordered_map<Name, Split> splits_;
};

}  // namespace

Function open_views(const Function& function, PassContext& /*context*/) {
    // A view may be used after its root's name is released.
    if (!has<View>(function.body) || has<Release>(function.body)) return function;
    Function result = function;
    result.body = Opener(function).block(function.body);
    return result;
}

}  // namespace thalweg
