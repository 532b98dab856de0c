#include "blocks/step.h"

#include <algorithm>

namespace thalweg::blocks {
namespace {

constexpr size_t most_pieces = 64;
// Beyond any subscript, and far from overflow.
constexpr int64_t far = int64_t{1} << 60;

int64_t divide_down(int64_t a, int64_t b) {
    return (a / b) - (a % b < 0 ? 1 : 0);
}

// The indices for which low <= slope * index <= high.
Range solve(int64_t slope, int64_t low, int64_t high) {
    if (slope < 0) return solve(-slope, -high, -low);
    return {-divide_down(-low, slope), divide_down(high, slope) + 1};
}

Integers jumps_at(const Step& step, size_t loop, int64_t index) {
    Intervals intervals(step.known);
    intervals.set(step.kernel->loops[loop].index, {index, index});
    Integers values;
    for (const Jump& jump : step.kernel->jumps) {
        if (jump.loop != loop) continue;
        const Bounds value = intervals.of(jump.value);
        if (!value.is_single()) throw Inseparable("a subscript that overflows", step.kernel->location);
        intervals.set(jump.variable, value);
        values.push_back(value.low);
    }
    return values;
}

// Each jump is monotonic while the earlier ones stay put, so the iterations that agree are in a row.
int64_t end_of_piece(const Step& step, size_t loop, Range range) {
    const Integers first = jumps_at(step, loop, range.begin);
    while (!first.empty() && range.size() > 1)
        (jumps_at(step, loop, range.middle()) == first ? range.begin : range.end) = range.middle();
    return range.end;
}

Box narrowed(const Step& step, const Element& element, const Box& wanted, Box box, bool surely) {
    const Intervals intervals = step.intervals(box);
    for (size_t axis = 0; axis < wanted.size(); axis++) {
        for (size_t loop = 0; loop < box.size(); loop++) {
            const std::optional<Line> line = line_of(step, element, axis, loop, intervals);
            if (!line) continue;
            const Range range =
                solve(line->slope, wanted[axis].begin - (surely ? line->rest.low : line->rest.high),
                      wanted[axis].end - 1 - (surely ? line->rest.high : line->rest.low));
            box[loop] = intersection({box[loop]}, {range})[0];
        }
    }
    return box;
}

}  // namespace

void Step::measure() {
    Intervals all(known);
    for (const Counter& loop : kernel->loops) {
        const Range range{all.of(loop.begin).low, all.of(loop.end).high};
        if (range.begin < -max_extent || range.end > 2 * max_extent)
            throw Inseparable("a loop that is this long", kernel->location);
        all.set(loop.index, {range.begin, std::max(range.begin, range.end - 1)});
        iterations.push_back(range);
        Integers& ends = pieces.emplace_back(Integers{range.begin});
        while (ends.back() < range.end) {
            ends.push_back(end_of_piece(*this, pieces.size() - 1, {ends.back(), range.end}));
            if (ends.size() > most_pieces)
                throw Inseparable("subscripts that wrap so often", kernel->location);
        }
    }
}

std::vector<Box> Step::parts_of(const Box& box) const {
    Box counts;
    for (const Integers& ends : pieces) counts.push_back({0, std::ssize(ends) - 1});
    std::vector<Box> parts;
    for_each_point(counts, [&](const Integers& at) {
        Box part;
        for (size_t loop = 0; loop < at.size(); loop++)
            part.push_back({pieces[loop][at[loop]], pieces[loop][at[loop] + 1]});
        part = intersection(part, box);
        if (!is_empty(part)) parts.push_back(part);
    });
    return parts;
}

Intervals Step::intervals(const Box& box) const {
    Intervals result(known);
    for (size_t loop = 0; loop < box.size(); loop++)
        result.set(kernel->loops[loop].index, {box[loop].begin, box[loop].begin});
    for (const Jump& jump : kernel->jumps) result.set(jump.variable, result.of(jump.value));
    for (size_t loop = 0; loop < box.size(); loop++)
        result.set(kernel->loops[loop].index, {box[loop].begin, box[loop].end - 1});
    for (const Counter& loop : kernel->inner_loops) {
        const int64_t first = result.of(loop.begin).low;
        const int64_t end = result.of(loop.end).high;
        result.set(loop.index, {first, end > first ? end - 1 : first});
    }
    return result;
}

Box Step::reaching(const Element& element, const Box& wanted, const Box& box) const {
    return narrowed(*this, element, wanted, box, false);
}

Box Step::staying(const Element& element, const Box& wanted, const Box& box) const {
    return narrowed(*this, element, wanted, box, true);
}

Box footprint(const Element& element, const Intervals& intervals, const Integers& shape) {
    Box box;
    for (size_t axis = 0; axis < shape.size(); axis++) {
        const Bounds bounds = intervals.of(element.subscripts[axis]);
        box.push_back({std::clamp<int64_t>(bounds.low, 0, shape[axis]),
                       std::clamp<int64_t>(bounds.high, -1, shape[axis] - 1) + 1});
    }
    return box;
}

Box footprint(const Window& window, const Intervals& intervals, const Integers& shape) {
    Box box(shape.size());
    for (const Element& element : window.elements) box = hull(box, footprint(element, intervals, shape));
    return box;
}

std::optional<Line> line_of(const Step& step, const Element& element, size_t axis, size_t loop,
                            Intervals intervals) {
    const Expr growth = element.slopes[axis][loop];
    const Bounds slope = growth ? intervals.of(growth) : Bounds{};
    if (!slope.is_single() || slope.low == 0 || slope.low < -far || slope.low > far) return std::nullopt;
    intervals.set(step.kernel->loops[loop].index, {0, 0});
    const Bounds rest = intervals.of(element.subscripts[axis]);
    return rest.low < -far || rest.high > far ? std::nullopt : std::optional(Line{slope.low, rest});
}

}  // namespace thalweg::blocks
