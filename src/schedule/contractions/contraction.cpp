#include "schedule/contractions/contraction.h"

#include <algorithm>
#include <ranges>

#include "analysis/linear.h"
#include "analysis/nests.h"

namespace thalweg::schedule {
namespace {

constexpr int64_t usual_tile_rows = 8;
const std::string too_intricate = "its bounds depend on each other in too intricate a way";

// Whether the bound moves one way only, by at most one for each step of the index. The spans between such
// bounds join without gaps, so a block never reads an element that the source does not.
bool moves_gently(Expr bound, Expr index) {
    int uses = 0;
    for (const auto& [atom, coefficient] : Linear::of(bound).terms) {
        if (!contains(atom, index)) continue;
        if (++uses > 1 || std::abs(coefficient) != 1) return false;
        if (atom == index) continue;
        if (!atom.is(Op::Min) && !atom.is(Op::Max)) return false;
        const size_t side = contains(atom.operand(0), index) ? 0 : 1;
        if (contains(atom.operand(1 - side), index) || !moves_gently(atom.operand(side), index)) return false;
    }
    return true;
}

Expr tidy(Expr part) {
    if (part.is(ExprKind::Load)) return canonical_load(part);
    const auto is_cast = [](Expr expr, Scalar type) { return expr.is(Op::Cast) && expr.scalar() == type; };
    const bool is_round_trip = is_cast(part, Scalar::F32) && is_cast(part.operand(0), Scalar::F64) &&
                               part.operand(0).operand(0).scalar() == Scalar::F32;
    return is_round_trip ? part.operand(0).operand(0) : part;
}

Span solved(Expr smaller, Expr larger, Expr index, const Span& span) {
    const std::optional<Span> part = where_at_most(smaller, larger, index, span);
    if (!part) throw Refusal{too_intricate};
    return *part;
}

class Arranger {
public:
    Arranger(Accumulation accumulation, Axes points, const Surroundings& around)
        : sum_(std::move(accumulation)), points_(std::move(points)), around_(around) {}

    Contraction run() {
        for (Axis* axis : all_axes()) renumber(*axis);
        if (sum_.depth.size() == 1) {
            for (Axis& point : points_) {
                if (point.depends_on(sum_.depth[0].index)) move_depth_inside(point);
            }
        }
        find_raggedness();
        if (!column_) column_ = natural_column();
        Contraction result{sum_};
        for (const Axis& point : points_) {
            if (point.index == column_) {
                result.column = point;
            } else {
                (meets_column(point.index) ? result.batch : result.groups).push_back(point);
            }
        }
        need(!result.groups.empty(), "no operand is used again for another row");
        // The last in the output, unless it is known to leave a tile part empty.
        const auto merit = [&](const Axis& axis) {
            return std::pair(std::min(largest_value(axis.extent(), around_.facts), usual_tile_rows),
                             place_in_output(axis.index));
        };
        const auto row = row_ ? std::ranges::find(result.groups, row_, &Axis::index)
                              : std::ranges::max_element(result.groups, {}, merit);
        need(row != result.groups.end(), too_intricate);
        result.row = *row;
        result.groups.erase(row);
        if (row_) {
            // A row without depth is still finished, but one without columns is not there at all.
            const bool in_columns = result.has_ragged_columns();
            const Span busy =
                where_not_empty(in_columns ? result.column : result.depth[0], row_, result.row.span);
            if (in_columns) result.row.span = busy;
        }
        return result;
    }

private:
    std::vector<Axis*> all_axes() {
        std::vector<Axis*> axes;
        for (Axis& axis : points_) axes.push_back(&axis);
        for (Axis& axis : sum_.depth) axes.push_back(&axis);
        return axes;
    }

    // A slice from i counts from 0, which hides that a[i + j] for j < n - i is a[j] for j in i..n. Nothing is
    // shifted by the depth, since the stored element must stay free of that.
    void renumber(Axis& axis) {
        for (const Axis& outer : points_) {
            const Expr amount =
                axis.depends_on(outer.index) ? offset_in_operands(axis.index, outer.index) : 0;
            if (amount == Expr(0)) continue;
            axis.span = {Linear::of(axis.span.begin + amount).expr(),
                         Linear::of(axis.span.end + amount).expr()};
            const ExprMap moved{{axis.index, axis.index - amount}};
            sum_.substitute(moved);
            for (Axis& point : points_)
                point.span = {substitute(point.span.begin, moved), substitute(point.span.end, moved)};
        }
    }

    Expr offset_in_operands(Expr index, Expr outer) const {
        for (const Expr element : loads_of(sum_.step)) {
            for (const Expr subscript : element->operands) {
                const Linear linear = Linear::of(subscript);
                if (linear.coefficient(index) == 1 && std::abs(linear.coefficient(outer)) == 1)
                    return outer * linear.coefficient(outer);
            }
        }
        return 0;
    }

    // for k { for i < k }  =>  for i { for k > i }
    void move_depth_inside(Axis& point) {
        Axis& depth = sum_.depth[0];
        for (const Axis* other : all_axes()) need(!depth.depends_on(other->index), too_intricate);
        const Span whole = hull(point, depth.index, depth.span);
        if (contains(point.span.begin, depth.index))
            depth.span = solved(point.span.begin, point.index, depth.index, depth.span);
        if (contains(point.span.end, depth.index))
            depth.span = solved(point.index + 1, point.span.end, depth.index, depth.span);
        const Span used = where_not_empty(depth, point.index, whole);
        point.span = {around_.facts.simplify(used.begin), around_.facts.simplify(used.end)};
    }

    void find_raggedness() {
        for (const Axis* inner : all_axes()) {
            for (const Axis* outer : all_axes()) {
                if (!inner->depends_on(outer->index)) continue;
                const bool is_depth = std::ranges::count(points_, inner->index, &Axis::index) == 0;
                need(!row_ && (!is_depth || sum_.depth.size() == 1), too_intricate);
                row_ = outer->index;
                if (!is_depth) column_ = inner->index;
            }
        }
    }

    // Vectors run along the output where they can.
    Expr natural_column() const {
        for (const Expr target : sum_.targets) {
            for (const Axis& point : std::views::reverse(points_)) {
                if (point.index != row_ &&
                    stride_along(target, around_.aliases.container(target->name), point.index) == Expr(1))
                    return point.index;
            }
        }
        return points_[points_.size() - (points_.back().index == row_ ? 2 : 1)].index;
    }

    bool meets_column(Expr index) const {
        return std::ranges::any_of(loads_of(sum_.step), [&](Expr element) {
            return contains(element, column_) && contains(element, index);
        });
    }

    ptrdiff_t place_in_output(Expr index) const {
        const Exprs& subscripts = sum_.targets[0]->operands;
        const auto found = std::ranges::find_if(subscripts, [&](Expr part) { return contains(part, index); });
        return found == subscripts.end() ? -1 : found - subscripts.begin();
    }

    Accumulation sum_;
    Axes points_;
    const Surroundings& around_;
    Expr row_;  // if bounds depend on it
    Expr column_;
};

}  // namespace

Expr Axis::extent() const {
    return Linear::of(span.end - span.begin).expr();
}

void Accumulation::substitute(const ExprMap& replacements) {
    const auto change = [&](Expr& expr) {
        if (!expr) return;
        expr = transform(thalweg::substitute(expr, replacements), tidy);
    };
    for (Expr* expr : {&initial, &step, &term}) change(*expr);
    std::ranges::for_each(targets, change);
    std::ranges::for_each(values, change);
    for (Axis& axis : depth) {
        change(axis.span.begin);
        change(axis.span.end);
    }
}

void Accumulation::emit(Builder& b) const {
    const Expr held = b.declare_register(total.type(), "total");
    Accumulation own = *this;
    own.substitute({{total, held}});
    b.store(held, initial);
    if (combiner) {
        emit_loops(b, depth, Level::Map, [&] { b.update(held, term, combiner); });
    } else {
        emit_loops(b, depth, Level::Serial, [&] { b.store(held, own.step); });
    }
    b.emit(Tasklet{targets, own.values});
}

Contraction arrange(Accumulation accumulation, Axes points, const Surroundings& around) {
    need(points.size() >= 2, "its result has no rows and columns");
    return Arranger(std::move(accumulation), std::move(points), around).run();
}

Span where_not_empty(const Axis& inner, Expr outer, const Span& span) {
    need(moves_gently(inner.span.begin, outer) && moves_gently(inner.span.end, outer), too_intricate);
    return solved(inner.span.begin + 1, inner.span.end, outer, span);
}

Span hull(const Axis& inner, Expr outer, const Span& span) {
    const Span whole{least(inner.span.begin, outer, span), greatest(inner.span.end, outer, span)};
    need(whole.begin && whole.end, too_intricate);
    return whole;
}

void emit_loops(Builder& b, const Axes& axes, Level level, const Builder::Body& body) {
    Block block = b.collect(body);
    for (const Axis& axis : std::views::reverse(axes))
        block = b.collect([&] { b.emit(Loop{axis.index, axis.span.begin, axis.span.end, block, level}); });
    b.append(block);
}

}  // namespace thalweg::schedule
