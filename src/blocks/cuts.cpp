#include "blocks/cuts.h"

#include <fmt/core.h>

#include <algorithm>

#include "analysis/dependences.h"
#include "analysis/linear.h"

namespace thalweg::blocks {
namespace {

Box single_iteration(const Box& box, int64_t (*pick)(const Range&)) {
    Box point;
    for (const Range& range : box) point.push_back({pick(range), pick(range) + 1});
    return point;
}

Box middle_of(const Box& box) {
    return single_iteration(box, [](const Range& range) { return range.middle(); });
}

struct Leader {
    size_t loop = 0;
    int64_t slope = 0;
    int64_t offset = 0;  // to the middle of what an iteration touches
};

// The loop that takes a window furthest along an axis.
std::optional<Leader> leader_of(const Step& step, const Window& window, size_t axis, const Integers& shape) {
    const Box middle = middle_of(step.iterations);
    const Intervals intervals = step.intervals(middle);
    const Range touched = footprint(window, intervals, shape)[axis];
    std::optional<Leader> best;
    double furthest = 0;
    for (size_t loop = 0; loop < middle.size(); loop++) {
        const std::optional<Line> line = line_of(step, window.elements[0], axis, loop, intervals);
        const double distance = line ? std::abs(static_cast<double>(line->slope)) *
                                           static_cast<double>(step.iterations[loop].size() - 1)
                                     : 0;
        if (distance <= furthest || distance > max_extent) continue;
        furthest = distance;
        best = {loop, line->slope, touched.middle() - (line->slope * middle[loop].begin)};
    }
    return best;
}

Cuts within(const Range& range, Integers places, size_t origin, const std::vector<Origin>& origins) {
    // What is as long as an argument's axis is cut just like it.
    if (range.size() == origins[origin].extent) {
        places = origins[origin].places;
        for (int64_t& place : places) place += range.begin;
    }
    std::erase_if(places, [&](int64_t place) { return place <= range.begin || place >= range.end; });
    std::ranges::sort(places);
    places.erase(std::unique(places.begin(), places.end()), places.end());
    return {places, origin};
}

bool has_any(const Window& window, bool Element::* use) {
    return std::ranges::any_of(window.elements, use);
}

// Whether the subscript's reach in one iteration is written in the program, and so does not grow with sizes.
bool has_fixed_reach(const Step& step, Expr subscript) {
    const Kernel& kernel = *step.kernel;
    return !subscript->loads && !contains(subscript, [&](Expr part) {
        if (!part.is(ExprKind::Variable) || step.known.contains(part)) return false;
        const auto inner = std::ranges::find(kernel.inner_loops, part, &Counter::index);
        if (inner != kernel.inner_loops.end()) return !Linear::of(inner->end - inner->begin).terms.empty();
        return std::ranges::count(kernel.loops, part, &Counter::index) == 0 &&
               std::ranges::count(kernel.jumps, part, &Jump::variable) == 0;
    });
}

bool follows_inner_loop(const Step& step, Expr subscript) {
    return !subscript->loads && std::ranges::any_of(step.kernel->inner_loops, [&](const Counter& loop) {
        return contains(subscript, loop.index);
    });
}

void require_local(const Step& step, const Element& element, const CutArray& array,
                   const Intervals& intervals) {
    const Box touched = footprint(element, intervals, array.shape);
    for (size_t axis = 0; axis < touched.size(); axis++) {
        if (array.axes[axis].places.empty()) continue;
        const auto is_far = [&](int64_t reach) {
            return 2 * reach > array.shape[axis] && reach > array.longest_block(axis);
        };
        const auto refuse = [&](const char* what, Location where) {
            const std::string name = source_name(array.name);
            const std::string subject = name.size() > 1 || name != "t" ? "'" + name + "'" : "an array";
            throw Inseparable(
                fmt::format("{} along axis {} of {}, which has several blocks", what, axis, subject), where);
        };
        const Expr subscript = element.subscripts[axis];
        const char* serial = "a loop whose iterations must keep their order";
        for (const Sweep& sweep : step.sweeps) {
            if (is_far(sweep.length) && contains(subscript, sweep.variable)) refuse(serial, sweep.location);
        }
        if (is_far(touched[axis].size()) && !has_fixed_reach(step, subscript))
            refuse(follows_inner_loop(step, subscript) ? serial : "positions that depend on data",
                   step.kernel->location);
    }
}

}  // namespace

Integers Cuts::ends(const Range& range) const {
    Integers all{range.begin};
    all.insert(all.end(), places.begin(), places.end());
    all.push_back(range.end);
    return all;
}

bool CutArray::is_cut() const {
    return std::ranges::any_of(axes, [](const Cuts& cuts) { return !cuts.places.empty(); });
}

int64_t CutArray::longest_block(size_t axis) const {
    const Integers ends = axes[axis].ends({0, shape[axis]});
    int64_t longest = 0;
    for (size_t i = 1; i < ends.size(); i++) longest = std::max(longest, ends[i] - ends[i - 1]);
    return longest;
}

std::vector<Cuts> cut_loops(const Step& step, const std::vector<CutArray>& arrays,
                            const std::vector<Origin>& origins) {
    std::vector<Cuts> loops(step.iterations.size());
    for (const Window& window : step.kernel->windows) {
        const CutArray& array = arrays[step.operands[window.operand]];
        for (size_t axis = 0; axis < array.axes.size() && has_any(window, &Element::reads); axis++) {
            if (array.axes[axis].places.empty()) continue;
            const std::optional<Leader> leader = leader_of(step, window, axis, array.shape);
            if (!leader) continue;
            Integers places = array.axes[axis].places;
            for (int64_t& place : places) {
                const int64_t distance = place - leader->offset;
                place = leader->slope > 0 ? (distance + leader->slope - 1) / leader->slope
                                          : (distance / leader->slope) + 1;
            }
            const Cuts cuts = within(step.iterations[leader->loop], places, array.axes[axis].origin, origins);
            if (cuts.places.size() > loops[leader->loop].places.size()) loops[leader->loop] = cuts;
        }
    }
    return loops;
}

void cut_targets(const Step& step, const std::vector<Cuts>& loops, std::vector<CutArray>& arrays,
                 const std::vector<Origin>& origins) {
    for (const Window& window : step.kernel->windows) {
        CutArray& array = arrays[step.operands[window.operand]];
        for (size_t axis = 0; axis < array.axes.size() && has_any(window, &Element::writes); axis++) {
            const std::optional<Leader> leader = leader_of(step, window, axis, array.shape);
            if (!leader || loops[leader->loop].places.empty()) continue;
            const auto moved = [&](int64_t index) {
                return leader->offset + (leader->slope * index) + (leader->slope < 0 ? -leader->slope : 0);
            };
            Integers places = loops[leader->loop].places;
            std::ranges::transform(places, places.begin(), moved);
            Cuts& cuts = array.axes[axis];
            if (!cuts.places.empty()) {
                // Only a part that has no cuts yet gets some, as when arrays are joined.
                const Range range = step.iterations[leader->loop];
                const auto [low, high] = std::minmax({moved(range.begin), moved(range.end)});
                if (std::ranges::any_of(cuts.places,
                                        [&](int64_t place) { return place > low && place < high; }))
                    continue;
                places.push_back(low > cuts.places.back() ? low : high);
                places.insert(places.end(), cuts.places.begin(), cuts.places.end());
            }
            cuts = within({0, array.shape[axis]}, places, loops[leader->loop].origin, origins);
        }
    }
}

void require_local(const Step& step, const std::vector<CutArray>& arrays) {
    const Box first = single_iteration(step.iterations, [](const Range& range) { return range.begin; });
    const Box last = single_iteration(step.iterations, [](const Range& range) { return range.end - 1; });
    for (const Box& iteration : {first, middle_of(step.iterations), last}) {
        const Intervals intervals = step.intervals(iteration);
        for (const Window& window : step.kernel->windows) {
            for (const Element& element : window.elements)
                require_local(step, element, arrays[step.operands[window.operand]], intervals);
        }
    }
}

double halo_share(const Step& step, size_t operand, const CutArray& array) {
    constexpr int64_t least_allowance = 16;
    constexpr int64_t share_of_block = 8;
    const Intervals intervals = step.intervals(middle_of(step.iterations));
    double share = 0;
    for (size_t axis = 0; axis < array.axes.size(); axis++) {
        if (array.axes[axis].places.empty()) continue;
        Box touched(1);
        for (const Window& window : step.kernel->windows) {
            if (window.operand == operand && has_any(window, &Element::reads) &&
                leader_of(step, window, axis, array.shape))
                touched = hull(touched, {footprint(window, intervals, array.shape)[axis]});
        }
        const int64_t allowance = std::max(least_allowance, array.longest_block(axis) / share_of_block);
        share = std::max(share, static_cast<double>(touched[0].size() - 1) / static_cast<double>(allowance));
    }
    return share;
}

}  // namespace thalweg::blocks
