#include "schedule/contractions/operands.h"

#include <algorithm>

#include "analysis/linear.h"
#include "analysis/nests.h"

namespace thalweg::schedule {
namespace {

// How far prefetches run ahead of streaming and of packing.
constexpr int tiles_ahead = 3;
constexpr int places_ahead = 8;

// The element that the operand is, or is a part of; otherwise null.
Expr element_of(Expr operand) {
    const Expr whole = operand.is(Op::Real) || operand.is(Op::Imag) ? operand.operand(0) : operand;
    return whole.is(ExprKind::Load) ? whole : Expr();
}

bool has_plain_subscripts(Expr element) {
    return std::ranges::none_of(element->operands, [](Expr subscript) { return subscript->loads; });
}

Expr offset_of(Expr element, const Container& container) {
    Expr offset = 0;
    for (size_t axis = 0; axis < container.strides.size(); axis++)
        offset = offset + (element.operand(axis) * container.strides[axis]);
    return offset;
}

Expr lanes_from(Expr first, Expr step, int lanes) {
    return apply(Op::Ramp, {first, step}, {Scalar::I64, lanes});
}

}  // namespace

Expr Operands::Window::reach(const Axes& depth, Op side) const {
    Expr sum = 0;
    for (size_t axis = 0; axis < depth.size(); axis++)
        sum = sum + apply(side, {(depth[axis].extent() - 1) * strides[axis], 0});
    return sum;
}

Operands::Operands(Builder& b, const Contraction& contraction, const Arithmetic& arithmetic,
                   const Blocking& blocking, const Aliases& aliases)
    : b_(b), contraction_(contraction), arithmetic_(arithmetic), blocking_(blocking), aliases_(aliases) {}

bool Operands::may_stream() const {
    const auto is_plain = [&](Expr operand) {
        return operand.is(ExprKind::Load) && window_for(operand) &&
               aliases_.container(operand->name).space == Space::Heap;
    };
    return contraction_.depth.size() == 1 && !contraction_.has_ragged_columns() &&
           !contraction_.has_ragged_depth() && !contraction_.is_pairwise &&
           has_contiguous_columns(contraction_, aliases_) &&
           std::ranges::all_of(arithmetic_.column_operands, is_plain);
}

std::optional<Operands::Window> Operands::window_for(Expr element) const {
    if (element->operands.empty() || !has_plain_subscripts(element)) return std::nullopt;
    Axes axes = contraction_.depth;
    axes.push_back(contraction_.row);
    Window window{element};
    for (const Axis& axis : axes)
        window.strides.push_back(stride_along(element, aliases_.container(element->name), axis.index));
    axes.push_back(contraction_.column);
    for (const Axes* others : {&contraction_.batch, &contraction_.groups})
        axes.insert(axes.end(), others->begin(), others->end());
    for (const Expr stride : window.strides) {
        if (!stride ||
            std::ranges::any_of(axes, [&](const Axis& axis) { return contains(stride, axis.index); }))
            return std::nullopt;
    }
    return window;
}

void Operands::declare(const Plan& plan) {
    plan_ = plan;
    const bool has_tables = contraction_.depth.size() > 1;
    const auto table = [&] { return b_.declare(Scalar::I64, {plan.block_depth}, {}, "table"); };
    for (size_t axis = 0; has_tables && axis < contraction_.depth.size(); axis++) tables_.push_back(table());
    // The spare places keep panels out of each other's cache sets.
    for (const Expr operand : arithmetic_.row_operands) {
        RowSource source{operand};
        const Expr element = element_of(operand);
        if (element && has_tables) source.window = window_for(element);
        if (source.window) {
            source.window->offsets = table();
        } else if (!element || has_tables) {
            source.panel = b_.declare(
                operand.scalar(), {blocking_.tile_rows, blocking_.block_depth + blocking_.lanes}, {}, "rows");
        }
        rows_.push_back(source);
    }
    const Expr vectors = b_.let(select(plan.streams, blocking_.tile_vectors, plan.most_vectors), "vectors");
    for (const Expr operand : arithmetic_.column_operands)
        panels_.push_back(
            b_.declare(operand.scalar(), {vectors, plan.block_depth + 1, blocking_.lanes}, {}, "columns"));
}

void Operands::start_task(const Span& columns) {
    columns_ = columns;
    const Expr whole_tiles = quotient(columns.end - columns.begin, blocking_.lanes * blocking_.tile_vectors);
    streamed_vectors_ = b_.let(select(plan_.streams, whole_tiles * blocking_.tile_vectors, 0), "streamed");
    for (size_t i = 0; may_stream() && i < panels_.size(); i++)
        sources_.push_back(view_columns(arithmetic_.column_operands[i], panels_[i]));
    for (size_t axis = 0; axis < tables_.size(); axis++) {
        counters_.push_back(b_.declare_register(Scalar::I64, "counter"));
        b_.store(counters_.back(), 0);
    }
}

// One kernel serves both cases, since a second would take as long to compile as all the rest.
Container Operands::view_columns(Expr operand, const Container& panel) {
    const Container root = aliases_.container(operand->name);
    const Axis& depth = contraction_.depth[0];
    const Container slot{b_.names.fresh("source"), root.type, {}, {}, Space::Slot};
    b_.emit(Declare{slot});
    b_.branch(
        plan_.streams, [&] { b_.emit(Hold{slot.name, root.name}); },
        [&] { b_.emit(Hold{slot.name, panel.name}); });
    const auto either = [&](Expr streamed, Expr packed) {
        return b_.let(select(plan_.streams, streamed, packed));
    };
    const Expr corner =
        substitute(operand, {{depth.index, depth.span.begin}, {contraction_.column.index, columns_.begin}});
    Container view{b_.names.fresh("columns"),
                   root.type,
                   {plan_.most_vectors, either(depth.extent(), plan_.block_depth), blocking_.lanes},
                   {either(blocking_.lanes, panel.strides[0]),
                    either(stride_along(operand, root, depth.index), blocking_.lanes), 1}};
    b_.emit(View{view, slot.name, either(offset_of(corner, root), 0)});
    return view;
}

void Operands::prefetch(const Container& container, Expr element) {
    b_.emit(Library{Name("prefetch"), {offset_of(element, container)}, {container.name}});
}

void Operands::start_block(const Span& depth) {
    first_place_ = depth.begin;
    const Expr count = b_.let(depth.end - depth.begin, "places");
    if (!tables_.empty()) fill_tables(count);
    pack_columns(count);
}

ExprMap Operands::indices_at(Expr place) const {
    const Axes& depth = contraction_.depth;
    if (tables_.empty()) return {{depth[0].index, first_place_ + place}};
    ExprMap indices;
    for (size_t axis = 0; axis < depth.size(); axis++)
        indices[depth[axis].index] = depth[axis].span.begin + tables_[axis]({place});
    return indices;
}

void Operands::fill_tables(Expr count) {
    const Axes& depth = contraction_.depth;
    b_.loop(0, count, [&](Expr place) {
        for (size_t axis = 0; axis < depth.size(); axis++) b_.store(tables_[axis]({place}), counters_[axis]);
        for (const RowSource& source : rows_) {
            if (!source.window) continue;
            Expr offset = -source.window->reach(depth, Op::Min);
            for (size_t axis = 0; axis < depth.size(); axis++)
                offset = offset + (counters_[axis] * source.window->strides[axis]);
            b_.store(source.window->offsets({place}), offset);
        }
        Exprs next(depth.size());
        Expr carry = 1;
        for (size_t axis = depth.size(); axis-- > 0;) {
            const Expr wraps = eq(counters_[axis] + carry, depth[axis].extent());
            next[axis] = select(wraps, 0, counters_[axis] + carry);
            carry = cast(Scalar::I64, wraps);
        }
        b_.emit(Tasklet{counters_, next});
    });
}

// Memory is read in the order that it lies in.
void Operands::pack_columns(Expr count) {
    const int lanes = blocking_.lanes;
    const Expr first = b_.let(columns_.begin + (streamed_vectors_ * lanes), "first");
    const Expr width = b_.let(columns_.end - first, "width");
    const Expr vectors = b_.let(quotient_up(width, lanes), "vectors");
    // Idle lanes might otherwise hold subnormal numbers, which are slow.
    b_.branch(ne(width % lanes, 0), [&] {
        b_.loop(0, count, [&](Expr place) {
            for (const Container& panel : panels_) {
                const Type type(panel.type.scalar, lanes);
                b_.store(load(panel.name, type, {vectors - 1, place, lanes_from(0, 1, lanes)}),
                         integer(type, 0));
            }
        });
    });
    const auto copy = [&](Expr vector, Expr place, Expr lane, ExprMap indices) {
        indices[contraction_.column.index] = first + (vector * lanes) + lane;
        for (size_t i = 0; i < panels_.size(); i++)
            b_.store(panels_[i]({vector, place, lane}), substitute(arithmetic_.column_operands[i], indices));
    };
    const auto over_lanes = [&](Expr vector, Level level, const std::function<void(Expr)>& body) {
        b_.loop(0, b_.let(min(width - (vector * lanes), lanes), "lanes"), body, level);
    };
    if (!has_contiguous_columns(contraction_, aliases_)) {
        b_.loop(0, vectors, [&](Expr vector) {
            over_lanes(vector, Level::Map, [&](Expr lane) {
                b_.map(count, [&](Expr place) { copy(vector, place, lane, indices_at(place)); });
            });
        });
        return;
    }
    b_.loop(0, select(lt(0, width), count, 0), [&](Expr place) {
        ExprMap indices = indices_at(place);
        for (const Axis& axis : contraction_.depth) indices[axis.index] = b_.let(indices[axis.index], "k");
        b_.loop(0, vectors, [&](Expr vector) {
            const ExprMap ahead{{contraction_.depth[0].index, first_place_ + place + places_ahead},
                                {contraction_.column.index, first + (vector * lanes)}};
            for (const Expr element : tables_.empty() ? loads_of(contraction_.step) : Exprs()) {
                if (contains(element, contraction_.column.index) && has_plain_subscripts(element))
                    prefetch(aliases_.container(element->name), substitute(element, ahead));
            }
            over_lanes(vector, Level::Vector, [&](Expr lane) { copy(vector, place, lane, indices); });
        });
    });
}

void Operands::start_strip(const Span& rows, const Span& places) {
    for (int row = 0; row < blocking_.tile_rows; row++)
        strip_.push_back(row == 0 ? rows.begin : b_.let(min(rows.begin + row, rows.end - 1), "row"));
    for (RowSource& source : rows_) {
        if (source.window) {
            Window& window = *source.window;
            const Container& root = aliases_.container(window.element->name);
            ExprMap corner{{contraction_.row.index, rows.begin}};
            for (const Axis& axis : contraction_.depth) corner[axis.index] = axis.span.begin;
            const Expr low = window.reach(contraction_.depth, Op::Min);
            window.view = {b_.names.fresh(root.name.text()),
                           root.type,
                           {blocking_.tile_rows, window.reach(contraction_.depth, Op::Max) - low + 1},
                           {window.strides.back(), 1},
                           root.space};
            b_.emit(View{window.view, root.name, offset_of(substitute(window.element, corner), root) + low});
        } else if (source.panel) {
            b_.loop(0, blocking_.tile_rows, [&](Expr row) {
                const Expr index = b_.let(min(rows.begin + row, rows.end - 1), "row");
                const auto compute = [&](Expr place) {
                    b_.store((*source.panel)({row, place}), of_single_row(index, place).at(source.operand));
                };
                b_.loop(places.begin, places.end, compute, Level::Map);
            });
        }
    }
}

ExprMap Operands::of_single_row(Expr row_index, Expr place) const {
    ExprMap indices = indices_at(place);
    indices[contraction_.row.index] = row_index;
    ExprMap values;
    for (const Expr operand : arithmetic_.row_operands) values[operand] = substitute(operand, indices);
    return values;
}

ExprMap Operands::of_row(int row, Expr place) const {
    ExprMap values = of_single_row(strip_[row], place);
    for (const RowSource& source : rows_) {
        if (source.panel) values[source.operand] = (*source.panel)({row, place});
        if (!source.window) continue;
        const Expr element = source.window->view({strip_[row] - strip_[0], source.window->offsets({place})});
        values[source.operand] = substitute(source.operand, {{source.window->element, element}});
    }
    return values;
}

ExprMap Operands::of_vector(Expr vector, Expr place, bool is_whole_tile) {
    const int lanes = blocking_.lanes;
    const bool is_viewed = is_whole_tile && !sources_.empty();
    if (is_viewed) place = place + select(plan_.streams, first_place_ - contraction_.depth[0].span.begin, 0);
    if (!is_whole_tile) vector = vector - streamed_vectors_;
    ExprMap values;
    for (size_t i = 0; i < panels_.size(); i++) {
        const Container& source = (is_viewed ? sources_ : panels_)[i];
        if (is_viewed)
            prefetch(source, source({vector, place, tiles_ahead * blocking_.tile_vectors * lanes}));
        values[arithmetic_.column_operands[i]] =
            load(source.name, {source.type.scalar, lanes}, {vector, place, lanes_from(0, 1, lanes)});
    }
    return values;
}

}  // namespace thalweg::schedule
