#include "support/random_scope.h"

#include <algorithm>

namespace thalweg::harness {
namespace {

template <class T>
const T& recent(Dice& dice, const std::vector<T>& items, int chance) {
    for (auto item = items.rbegin(); item != items.rend(); ++item) {
        if (dice.percent(chance)) return *item;
    }
    return items[dice.bits() % items.size()];
}

Extent trimmed(Extent axis, int count) {
    axis.size = axis.least >= count ? axis.size - count : max(axis.size - count, 0);
    axis.least = std::max(axis.least - count, 0);
    axis.slack += count;
    return axis;
}

}  // namespace

bool Extent::fits(const Extent& axis) const {
    return size == axis.size || (axis.whole && base == axis.base && slack >= axis.slack);
}

Exprs sizes_of(const Shape& shape) {
    Exprs sizes;
    for (const Extent& extent : shape) sizes.push_back(extent.size);
    return sizes;
}

Expr along(Dice& dice, const RandomIndex& index, const Extent& axis) {
    const Extent& extent = index.extent;
    Expr subscript = index.variable;
    if (extent.size != axis.size) {
        const int room = extent.slack - axis.slack + extent.scale - 1;
        subscript = (subscript * extent.scale) + extent.origin + dice.between(0, room);
    }
    return dice.percent(10) ? axis.size - 1 - subscript : subscript;
}

Extent RandomScope::part_of(Dice& dice, const Extent& axis) const {
    if (!axis.whole) return axis;
    for (const RandomIndex& outer : indices) {
        if (!outer.extent.fits(axis) || !dice.percent(30)) continue;
        const Expr pivot = outer.variable;
        if (dice.percent(50)) return {pivot, axis.base, axis.slack + 1, 0, false};
        return {axis.size - pivot - 1, axis.base, axis.slack, 0, false, 1, pivot + 1};
    }
    if (dice.percent(6)) return {axis.size / 2, axis.base, axis.slack, axis.least / 2, false, 2};
    return dice.percent(35) && axis.slack < 3 ? trimmed(axis, dice.between(1, 2)) : axis;
}

Expr RandomScope::subscript(Dice& dice, const Extent& axis, const Exprs& avoided) const {
    std::vector<RandomIndex> fitting;
    std::vector<RandomIndex> unused;
    for (const RandomIndex& index : indices) {
        if (!index.extent.fits(axis)) continue;
        fitting.push_back(index);
        const auto uses = [&](Expr other) { return contains(other, index.variable); };
        if (std::ranges::none_of(avoided, uses)) unused.push_back(index);
    }
    if (fitting.empty() && axis.least == 0) return {};
    if (!fitting.empty() && dice.percent(88)) {
        return along(dice, recent(dice, unused.empty() ? fitting : unused, 75), axis);
    }
    if (!indices.empty() && dice.percent(20)) return (recent(dice, indices, 60).variable + 1) % axis.size;
    const RandomArray& table = recent_array(dice);
    // Each axis of the table may be a gather in turn, so the chance falls with its rank.
    if (is_integer(table.container.type.scalar) && dice.percent(80 / (1 + std::ssize(table.shape)))) {
        if (const Expr entry = element(dice, table)) return cast(Scalar::I64, entry) % axis.size;
    }
    return dice.percent(60) ? Expr(dice.between(0, std::max(axis.least - 1, 0))) : axis.size - 1;
}

Expr RandomScope::element(Dice& dice, const RandomArray& array) const {
    Exprs subscripts(array.shape.size(), 0);
    for (size_t axis = subscripts.size(); axis-- > 0;) {
        subscripts[axis] = subscript(dice, array.shape[axis], subscripts);
        if (!subscripts[axis]) return {};
    }
    return array.container(subscripts);
}

Expr RandomScope::leaf(Dice& dice, Scalar preferred) const {
    for (int attempt = dice.percent(85) ? 0 : 8; attempt < 8; attempt++) {
        const RandomArray& array = recent_array(dice);
        if (array.container.type != preferred && attempt == 0 && dice.percent(50)) continue;
        if (const Expr found = element(dice, array)) return found;
    }
    if (!indices.empty() && dice.percent(30)) return recent(dice, indices, 50).variable;
    return recent(dice, dice.percent(25) ? registers : scalars, 50);
}

const RandomArray& RandomScope::recent_array(Dice& dice) const {
    return recent(dice, arrays, 45);
}

}  // namespace thalweg::harness
