#include "targets/gpu/maps/box.h"

#include <algorithm>
#include <numeric>

#include "analysis/linear.h"
#include "analysis/nests.h"
#include "targets/gpu/kernel.h"
#include "targets/maps.h"

namespace thalweg::gpu {
namespace {

std::optional<Axis> next_axis(const Box& box, const Survey& survey) {
    const auto can_repeat = [&](const Stmt& stmt) {
        const auto* let = stmt.as<Let>();
        return let != nullptr ? survey.can_repeat(*let) : stmt.as<View>() != nullptr;
    };
    if (box.body.empty() || !is_parallel(box.body.back()) ||
        !std::all_of(box.body.begin(), box.body.end() - 1, can_repeat))
        return std::nullopt;
    Axis axis{{box.body.begin(), box.body.end() - 1}, box.body.back(), {}, true};
    // A schedule that gave the outer maps to blocks left the others to their threads.
    if (box.axes[0].loop().level == Level::Grid && axis.loop().level != Level::Grid) return std::nullopt;
    const Span& range = survey.of(axis.loop().index).range;
    const Expr length = Linear::of(range.end - range.begin).expr();
    axis.is_exact = is_invariant(length, box.effects);
    axis.extent = axis.is_exact ? max(length, 0) : survey.most_iterations(axis.loop().index, box.effects);
    return axis.extent ? std::optional(axis) : std::nullopt;
}

Box grown(const Stmt& map, const Survey& survey, bool adds_atomics) {
    const Loop& loop = *map.as<Loop>();
    const LoopSurvey& outermost = survey.of(loop.index);
    Box box{map, effects_of(map), {{{}, map, trip_count(loop), true}}, loop.body, outermost.fixed()};
    for (const SharedUpdate& update : outermost.shared) {
        if (!update.is_fixed) box.atomic.push_back(update.update);
    }
    while (const std::optional<Axis> axis = next_axis(box, survey)) {
        for (const SharedUpdate& update : survey.of(axis->loop().index).shared) {
            if (outermost.find(update.update) != nullptr || std::ranges::count(box.atomic, update.update) > 0)
                continue;
            if (!adds_atomics) return box;
            box.atomic.push_back(update.update);
        }
        box.body = axis->loop().body;
        box.axes.push_back(*axis);
    }
    return box;
}

void enter_from(const Box& box, size_t depth, Builder& b, const Exprs& offsets, const Builder::Body& inside) {
    if (depth == box.axes.size()) {
        inside();
        return;
    }
    const Axis& axis = box.axes[depth];
    b.append(axis.before);
    b.emit(Let{axis.loop().index, axis.loop().begin + offsets[depth]});
    const auto rest = [&] { enter_from(box, depth + 1, b, offsets, inside); };
    if (axis.is_exact) {
        rest();
    } else {
        b.branch(lt(axis.loop().index, axis.loop().end), rest);
    }
}

}  // namespace

bool is_parallel(const Stmt& stmt) {
    const auto* loop = stmt.as<Loop>();
    return loop != nullptr && loop->is_map() && (!has<Exit>(loop->body) || effects_of(stmt).exits.empty());
}

Box Box::point(const Stmt& stmt) {
    return {stmt, effects_of(stmt), {}, {stmt}};
}

Box Box::deepest(const Stmt& map, const Survey& survey) {
    return grown(map, survey, true);
}

Box Box::of(const Stmt& map, const Survey& survey) {
    return grown(map, survey, false);
}

bool Box::has_atomics_for_all(const Survey& survey) const {
    return std::ranges::all_of(atomic, [&](const Stmt& stmt) {
        const Tasklet& update = *stmt.as<Tasklet>();
        return is_atomic(*update.combiner) &&
               survey.aliases.container(update.targets[0]->name).space != Space::Register;
    });
}

std::vector<size_t> Box::order(const Survey& survey) const {
    std::vector<size_t> positions(axes.size());
    std::iota(positions.begin(), positions.end(), 0);
    // Of several errors, the one with the lowest number is raised.
    if (effects.may_fail || axes.size() < 2) return positions;
    std::vector<double> costs;
    for (const Axis& axis : axes) costs.push_back(scatter_cost(effects, axis.loop().index, survey.aliases));
    std::ranges::stable_sort(positions, std::greater(), [&](size_t position) { return costs[position]; });
    return positions;
}

Expr Box::count(const std::vector<size_t>& positions) const {
    Expr total = 1;
    for (const size_t position : positions) total = total * axes[position].extent;
    return total;
}

void Box::locate(Builder& b, Expr number, const std::vector<size_t>& positions, Exprs& offsets) const {
    Exprs shape;
    for (const size_t position : positions) shape.push_back(axes[position].extent);
    const Exprs found = unflatten(b, number, shape);
    offsets.resize(axes.size());
    for (size_t i = 0; i < positions.size(); i++) offsets[positions[i]] = found[i];
}

void Box::enter(Builder& b, const Exprs& offsets, const Builder::Body& inside) const {
    enter_from(*this, 0, b, offsets, inside);
}

double scatter_cost(const Effects& effects, Expr index, const Aliases& aliases) {
    constexpr double weight_of_loop = 8;
    constexpr int64_t elements_in_line = 16;
    double total = 0;
    for (const Memlet& memlet : effects.memlets) {
        if (!memlet.element || !contains(memlet.element, index)) continue;
        double weight = memlet.writes() ? 2 : 1;
        for (const Enclosure* loop = memlet.enclosure.get(); loop != nullptr; loop = loop->outer.get())
            weight *= loop->condition ? 1 : weight_of_loop;
        const Expr stride = stride_along(memlet.element, aliases.container(memlet.container), index);
        const int64_t step = stride ? as_integer(stride).value_or(elements_in_line) : elements_in_line / 2;
        // Threads that walk along an array do better than those that all read one element of it.
        total +=
            weight * static_cast<double>(std::abs(std::clamp(step, -elements_in_line, elements_in_line)) - 2);
    }
    return total;
}

}  // namespace thalweg::gpu
