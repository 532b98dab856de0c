#include "array/merged_axes.h"

#include <algorithm>

#include "analysis/linear.h"
#include "array/reshape.h"
#include "array/views.h"

namespace thalweg::array {
namespace {

Groups without_units(Groups groups, const Exprs& shape) {
    for (std::vector<int>& group : groups)
        std::erase_if(group, [&](int axis) { return shape[axis] == Expr(1); });
    return groups;
}

bool merges_any(const Groups& groups) {
    return std::ranges::any_of(groups, [](const std::vector<int>& group) { return group.size() > 1; });
}

Exprs merged_shape(const Exprs& shape, const Groups& groups) {
    Exprs result;
    for (const std::vector<int>& group : groups) {
        Expr extent = 1;
        for (const int axis : group) extent = extent * shape[axis];
        result.push_back(Linear::of(extent).expr());
    }
    return result;
}

// The groups' members in turn, after the axes that are in none.
Order expanded(const Order& order, const Groups& groups, size_t rank) {
    Order result;
    for (const int axis : order) result.insert(result.end(), groups[axis].begin(), groups[axis].end());
    for (auto axis = static_cast<int>(rank); axis-- > 0;) {
        if (std::ranges::count(result, axis) == 0) result.insert(result.begin(), axis);
    }
    return result;
}

// Each axis becomes the one member of its group. One with an empty group has one element, and goes.
Array relabel(Array array, const Groups& groups, const Exprs& shape) {
    for (Array::Subscript& subscript : array.subscripts) {
        if (subscript.axis < 0) continue;
        const std::vector<int>& group = groups[subscript.axis];
        subscript = group.empty() ? Array::Subscript{subscript.offset}
                                  : Array::Subscript{subscript.offset, subscript.step, group[0]};
    }
    array.order = expanded(array.order, groups, shape.size());
    array.shape = shape;
    return array;
}

// The groups, by where their fastest members lie in memory.
Order order_of_groups(const Array& array, const Groups& groups) {
    Order order = row_major(static_cast<int>(groups.size()));
    std::ranges::stable_sort(order, {}, [&](int group) {
        ptrdiff_t place = -1;
        for (const int axis : groups[group])
            place = std::max(place, std::ranges::find(array.order, axis) - array.order.begin());
        return place;
    });
    return order;
}

int varying_axes(const Array& array) {
    const auto varies = [&](int axis) { return array.varies_along(axis); };
    return static_cast<int>(std::ranges::count_if(array.order, varies));
}

}  // namespace

Array MergedAxes::split(const Array& merged, const Groups& groups, const Exprs& shape) {
    const Groups real = without_units(groups, shape);
    if (!merges_any(real)) return relabel(merged, real, shape);
    const Exprs steps = merged.strides();
    Exprs strides(shape.size(), 0);
    for (size_t axis = 0; axis < real.size(); axis++) {
        Expr stride = steps[axis];
        for (size_t member = real[axis].size(); member-- > 0;) {
            strides[real[axis][member]] = Linear::of(stride).expr();
            stride = stride * shape[real[axis][member]];
        }
    }
    Array result = restride(context_, merged, shape, strides);
    result.order = expanded(merged.order, real, shape.size());
    origins_.emplace(result.memory.name, Origin{merged, real});
    return result;
}

std::optional<MergedAxes::Origin> MergedAxes::origin_of(const Array& array) const {
    const auto found = origins_.find(array.memory.name);
    if (found == origins_.end()) return std::nullopt;
    Origin origin = found->second;
    std::vector<bool> is_taken(array.shape.size(), false);
    for (std::vector<int>& group : origin.groups) {
        for (int& axis : group) {
            const Array::Subscript& subscript = array.subscripts[axis];
            if (subscript.axis < 0 || subscript != Array::Subscript{0, 1, subscript.axis} ||
                is_taken[subscript.axis] || array.shape[subscript.axis] != array.memory.shape[axis])
                return std::nullopt;
            is_taken[axis = subscript.axis] = true;
        }
    }
    for (int axis = 0; axis < array.rank(); axis++) {
        if (!is_taken[axis] && array.shape[axis] != Expr(1)) return std::nullopt;
    }
    return origin;
}

std::optional<Array> MergedAxes::view(const Array& array, const Groups& groups) {
    const Groups real = without_units(groups, array.shape);
    const Exprs shape = merged_shape(array.shape, groups);
    // Whether each axis of `source`, which stands for these of the array, is one of the groups.
    const auto renamed = [&](const Array& source, const Groups& own) -> std::optional<Array> {
        Groups places(own.size());
        for (size_t axis = 0; axis < own.size(); axis++) {
            if (own[axis].empty()) continue;
            const auto same = std::ranges::find(real, own[axis]);
            if (same == real.end()) return std::nullopt;
            places[axis] = {static_cast<int>(same - real.begin())};
        }
        return relabel(source, places, shape);
    };
    const std::optional<Origin> origin = origin_of(array);
    if (auto found = origin ? renamed(origin->merged, origin->groups) : std::nullopt) return found;
    Groups alone;
    for (int axis = 0; axis < array.rank(); axis++) alone.push_back({axis});
    if (auto found = renamed(array, without_units(alone, array.shape))) return found;

    const Exprs steps = array.strides();
    Exprs strides;
    for (const std::vector<int>& group : real) {
        for (size_t next = 1; next < group.size(); next++) {
            if (!context_.facts.equal(steps[group[next - 1]], steps[group[next]] * array.shape[group[next]]))
                return std::nullopt;
        }
        strides.push_back(group.empty() ? Expr(0) : steps[group.back()]);
    }
    Array result = restride(context_, array, shape, strides);
    result.order = order_of_groups(array, real);
    return result;
}

Array MergedAxes::merge(const Array& array, const Groups& groups) {
    if (const std::optional<Array> viewed = view(array, groups)) return *viewed;
    const Groups real = without_units(groups, array.shape);
    const Order order = order_of_groups(array, real);
    const Exprs shape = merged_shape(array.shape, groups);
    const Array copied = copy(context_, array, array.type(), expanded(order, real, array.shape.size()));
    Array result = restride(context_, copied, shape, dense_strides(shape, order));
    result.order = order;
    return result;
}

// Old axes are merged and then split anew between the points at which both shapes have the same size so far.
Array MergedAxes::reshape(const Array& array, const Exprs& shape) {
    if (array.shape == shape) return array;
    Groups from{{}};
    Groups to{{}};
    const auto size_before = [](const Exprs& extents, int end) {
        return product(Exprs(extents.begin(), extents.begin() + end));
    };
    int taken = 0;
    const auto take = [&](int end) {
        for (; taken < end; taken++) to.back().push_back(taken);
    };
    for (int axis = 0; axis < array.rank(); axis++) {
        from.back().push_back(axis);
        for (int end = taken + 1; end <= std::ssize(shape) && axis + 1 < array.rank(); end++) {
            if (!context_.facts.equal(size_before(array.shape, axis + 1), size_before(shape, end))) continue;
            take(end);
            from.emplace_back();
            to.emplace_back();
            break;
        }
    }
    take(static_cast<int>(shape.size()));
    return split(merge(array, from), to, shape);
}

Array MergedAxes::map(std::vector<Array> operands, const Exprs& shape, const Formula& formula) {
    for (Array& operand : operands) operand = with_rank(operand, std::ssize(shape));
    for (size_t position = operands.size(); position-- > 0;) {
        const auto origin = operands[position].shape == shape ? origin_of(operands[position]) : std::nullopt;
        if (auto result = origin ? map_merged(operands, shape, *origin, formula) : std::nullopt)
            return *result;
    }
    return map_plainly(operands, shape, formula);
}

std::optional<Array> MergedAxes::map_merged(const std::vector<Array>& operands, const Exprs& shape,
                                            const Origin& origin, const Formula& formula) {
    std::vector<Array> merged;
    for (const Array& operand : operands) {
        const Groups own = without_units(origin.groups, operand.shape);
        for (size_t axis = 0; axis < own.size(); axis++) {
            if (!own[axis].empty() && own[axis] != origin.groups[axis]) return std::nullopt;
        }
        const std::optional<Array> viewed = view(operand, origin.groups);
        if (!viewed) return std::nullopt;
        merged.push_back(*viewed);
    }
    return split(map_plainly(merged, merged_shape(shape, origin.groups), formula), origin.groups, shape);
}

Array MergedAxes::map_plainly(std::vector<Array> operands, const Exprs& shape, const Formula& formula) {
    Order order = row_major(static_cast<int>(shape.size()));
    std::pair<int, size_t> best;
    for (Array& operand : operands) {
        const std::pair own{varying_axes(operand), context_.birth(operand.memory.name)};
        if (own.first > 1 && own >= best) {
            best = own;
            // Where it is broadcast, the axes keep their usual places.
            order = own.first == varying_axes(Array::of({{}, {}, shape}))
                        ? operand.order
                        : common_order({operand}, operand.rank());
        }
        operand = stretch(context_, operand, shape);
    }
    return generate(context_, shape, order, [&](const Exprs& at) {
        Exprs elements;
        for (const Array& operand : operands) elements.push_back(operand(at));
        return formula(elements);
    });
}

}  // namespace thalweg::array
