#include "schedule/contractions/operands.h"

#include <algorithm>
#include <array>
#include <bit>

#include "analysis/linear.h"
#include "analysis/nests.h"
#include "passes/row_tables.h"

namespace thalweg::schedule {
namespace {

// How far prefetches run ahead of streaming and of packing.
constexpr int tiles_ahead = 2;
constexpr int places_ahead = 8;
// A larger square would not fit in the registers.
constexpr int most_turned_lanes = 16;
// With more blocks of columns, it costs less to store row operands than to compute them for each.
constexpr int most_repacked_blocks = 2;

// The element that the operand is, or is a part of; otherwise null.
Expr element_of(Expr operand) {
    const Expr whole = operand.is(Op::Real) || operand.is(Op::Imag) ? operand.operand(0) : operand;
    return whole.is(ExprKind::Load) ? whole : Expr();
}

bool is_conversion_of(Expr operand, Expr element) {
    return operand == element || (operand.is(Op::Cast) && is_conversion_of(operand.operand(0), element));
}

bool is_number(Scalar type) {
    return is_integer(type) || type == Scalar::F32 || type == Scalar::F64;
}

bool has_plain_subscripts(Expr element) {
    return std::ranges::none_of(element->operands, [](Expr subscript) { return subscript->loads; });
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
    : b_(b),
      contraction_(contraction),
      arithmetic_(arithmetic),
      blocking_(blocking),
      aliases_(aliases),
      tile_width_(blocking.lanes * blocking.tile_vectors) {}

bool Operands::may_stream() const {
    // What streaming needs would take registers from a kernel that is known not to.
    if (plan_.streams && is_false(plan_.streams)) return false;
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
    if (element->operands.empty() || !has_plain_subscripts(element) ||
        has_scattered_rows(aliases_.container(element->name)))
        return std::nullopt;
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

void Operands::prepare(const Plan& plan) {
    plan_ = plan;
    const Axis& row = contraction_.row;
    const Axis& depth = contraction_.depth[0];
    for (const Expr operand : arithmetic_.row_operands) {
        RowSource& source = rows_.emplace_back(RowSource{operand});
        const bool is_transposed = std::ranges::any_of(loads_of(operand), [&](Expr element) {
            return contains(element, depth.index) &&
                   stride_along(element, aliases_.container(element->name), row.index) == Expr(1);
        });
        source.order = is_transposed ? std::vector{1, 0} : std::vector{0, 1};
        if (element_of(operand) || !contraction_.replaces_temporaries) continue;
        is_wide_ = b_.let(lt(most_repacked_blocks * blocking_.block_vectors, plan.vectors), "wide");
        source.whole =
            b_.declare(operand.scalar(), {b_.let(select(is_wide_, row.extent(), 0), "rows"), depth.extent()},
                       source.order, "rows");
        const auto compute = [&](const Exprs& at) {
            b_.store((*source.whole)(at), substitute(operand, {{row.index, row.span.begin + at[0]},
                                                               {depth.index, depth.span.begin + at[1]}}));
        };
        b_.branch(is_wide_, [&] { b_.maps(source.whole->shape, compute, source.order); });
    }
}

void Operands::declare() {
    const bool has_tables = contraction_.depth.size() > 1;
    const auto table = [&] { return b_.declare(Scalar::I64, {plan_.block_depth}, {}, "table"); };
    for (size_t axis = 0; has_tables && axis < contraction_.depth.size(); axis++) tables_.push_back(table());
    // The spare places keep panels out of each other's cache sets.
    for (RowSource& source : rows_) {
        const Expr element = element_of(source.operand);
        if (element && has_tables) source.window = window_for(element);
        if (source.window) {
            source.window->offsets = table();
        } else if (!element || has_tables) {
            source.panel = b_.declare(source.operand.scalar(),
                                      {blocking_.tile_rows, blocking_.block_depth + blocking_.lanes},
                                      source.order, "rows");
            source.view = *source.panel;
        }
        if (!source.whole) continue;
        const Name slot = slot_for(is_wide_, *source.whole, source.view);
        source.view.name = b_.names.fresh("rows");
        for (const size_t axis : {0, 1}) {
            source.view.shape[axis] = select(is_wide_, source.whole->shape[axis], source.view.shape[axis]);
            source.view.strides[axis] =
                b_.let(select(is_wide_, source.whole->strides[axis], source.view.strides[axis]));
        }
        b_.emit(View{source.view, slot, 0});
    }
    const Expr tiles =
        b_.let(select(plan_.streams, 1, quotient_up(plan_.most_vectors, blocking_.tile_vectors)), "tiles");
    for (const Expr operand : arithmetic_.column_operands)
        panels_.push_back(
            b_.declare(operand.scalar(), {tiles, plan_.block_depth + 1, tile_width_}, {}, "columns"));
}

// One kernel serves both cases, since a second would take as long to compile as all the rest.
Name Operands::slot_for(Expr condition, const Container& then, const Container& otherwise) {
    const Container slot{b_.names.fresh("source"), then.type, {}, {}, Space::Slot};
    b_.emit(Declare{slot});
    b_.branch(
        condition, [&] { b_.emit(Hold{slot.name, then.name}); },
        [&] { b_.emit(Hold{slot.name, otherwise.name}); });
    return slot.name;
}

void Operands::start_task(const Span& columns) {
    columns_ = columns;
    const Expr width = columns.end - columns.begin;
    streams_ = b_.let(plan_.streams & le(blocking_.lanes, width), "streams");
    overlap_ = b_.let(select(streams_, -width % blocking_.lanes, 0), "overlap");
    const Container& panel = panels_[0];
    tile_stride_ = b_.let(select(streams_, tile_width_, panel.strides[0]), "stride");
    const Expr packed = ((panel.shape[0] - 1) * panel.strides[0]) + tile_width_;
    last_position_ = b_.let(select(streams_, width, packed) - blocking_.lanes, "last");
    for (size_t i = 0; i < panels_.size(); i++)
        sources_.push_back(view_columns(arithmetic_.column_operands[i], panels_[i]));
    for (size_t axis = 0; axis < tables_.size(); axis++) {
        counters_.push_back(b_.declare_register(Scalar::I64, "counter"));
        b_.store(counters_.back(), 0);
    }
}

Container Operands::view_columns(Expr operand, const Container& panel) {
    Container view{b_.names.fresh("columns"),
                   panel.type,
                   {plan_.block_depth, last_position_ + blocking_.lanes},
                   {tile_width_, 1}};
    if (!may_stream()) {
        b_.emit(View{view, panel.name, 0});
        return view;
    }
    const Container root = aliases_.container(operand->name);
    const Axis& depth = contraction_.depth[0];
    const Name slot = slot_for(streams_, root, panel);
    const auto either = [&](Expr streamed, Expr packed) {
        return b_.let(select(streams_, streamed, packed));
    };
    const Expr corner =
        substitute(operand, {{depth.index, depth.span.begin}, {contraction_.column.index, columns_.begin}});
    view.shape[0] = either(depth.extent(), plan_.block_depth);
    view.strides[0] = either(stride_along(operand, root, depth.index), tile_width_);
    b_.emit(View{view, slot, either(offset_of(corner, root), 0)});
    return view;
}

void Operands::start_block(const Span& depth) {
    first_place_ = depth.begin;
    const Expr earlier = depth.begin - contraction_.depth[0].span.begin;
    streamed_places_ = b_.let(select(streams_, earlier, 0), "skipped");
    stored_places_ = b_.let(select(is_wide_, earlier, 0), "skipped");
    const Expr count = b_.let(depth.end - depth.begin, "places");
    if (!tables_.empty()) fill_tables(count);
    b_.branch(~streams_, [&] { pack_columns(count); });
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

// The present block of an element's array, as places by columns, if the axes of the depth run on into each
// other, as those of a filter do. It then needs no tables.
std::optional<Container> Operands::view_block(Expr element, Expr count, Expr width) {
    const Axes& depth = contraction_.depth;
    const std::optional<Window> window = window_for(element);
    const Container& root = aliases_.container(element->name);
    const Expr across = stride_along(element, root, contraction_.column.index);
    const auto is_inner = [&](const Axis& axis) { return contains(across, axis.index); };
    if (!window || !across || std::ranges::any_of(depth, is_inner) || contraction_.has_ragged_depth() ||
        contraction_.has_ragged_columns())
        return std::nullopt;
    ExprMap corner{{contraction_.column.index, columns_.begin}};
    for (size_t axis = 0; axis < depth.size(); axis++) {
        corner[depth[axis].index] = tables_.empty() ? 0 : depth[axis].span.begin;
        if (axis > 0 &&
            Linear::of(window->strides[axis - 1]) != Linear::of(window->strides[axis] * depth[axis].extent()))
            return std::nullopt;
    }
    const Expr along = window->strides[depth.size() - 1];
    Container view{
        b_.names.fresh("block"), root.type, {max(count, 0), max(width, 0)}, {along, across}, root.space};
    b_.emit(View{view, root.name, offset_of(substitute(element, corner), root) + (first_place_ * along)});
    return view;
}

// Packs the whole vectors of an operand that lies along the depth, in squares. The last of those overlaps.
void Operands::turn_squares(const Container& panel, Expr operand, const Container& block, Expr vectors) {
    const int lanes = blocking_.lanes;
    const Expr count = block.shape[0];
    b_.loop(0, vectors, [&](Expr vector) {
        const Expr tile = b_.let(apply(Op::Quot, {vector, blocking_.tile_vectors}), "tile");
        const Expr first_lane = b_.let((vector - (tile * blocking_.tile_vectors)) * lanes, "lane");
        const auto turn = [&](Expr start) {
            const Expr place = b_.let(min(start, count - lanes), "place");
            Container square = block;
            square.name = b_.names.fresh("square");
            square.shape = {lanes, lanes};
            b_.emit(View{square, block.name, offset_of(block({place, vector * lanes}), block)});
            Exprs lines;
            for (int line = 0; line < lanes; line++) {
                prefetch(b_, square, square({0, line + lanes}));
                ExprMap known{{loads_of(operand)[0],
                               load(square.name, {square.type.scalar, lanes}, {lanes_from(0, lanes), line})}};
                lines.push_back(b_.let(on_lanes(operand, known, lanes)));
            }
            lines = transposed(b_, lines);
            for (int line = 0; line < lanes; line++)
                b_.store(
                    load(panel.name, lines[line].type(), {tile, place + line, lanes_from(first_lane, lanes)}),
                    lines[line]);
        };
        b_.loop(0, count, turn, Level::Serial, lanes);
    });
}

void Operands::pack_across(const Container& panel, Expr operand, Expr count, Expr width) {
    const int lanes = blocking_.lanes;
    const Exprs elements = loads_of(operand);
    const bool is_plain = elements.size() == 1 && is_conversion_of(operand, elements[0]);
    const std::optional<Container> block = is_plain ? view_block(elements[0], count, width) : std::nullopt;
    Expr first = 0;
    if (block && block->strides[0] == Expr(1) && lanes <= most_turned_lanes && is_number(operand.scalar()) &&
        !is_complex(block->type.scalar)) {
        const Expr vectors = b_.let(select(le(lanes, count), max(width, 0) / lanes, 0), "vectors");
        turn_squares(panel, operand, *block, vectors);
        first = vectors * lanes;
        // Every block then has whole vectors, and is deep enough.
        const Expr last_depth = ((plan_.depth - 1) % plan_.block_depth) + 1;
        if (contraction_.fills_vectors(lanes) && plan_.layers == Expr(1) && is_true(le(lanes, last_depth)))
            return;
    }
    b_.loop(first, width, [&](Expr column) {
        const Expr tile = b_.let(apply(Op::Quot, {column, tile_width_}), "tile");
        b_.map(count, [&](Expr place) {
            ExprMap known = indices_at(place);
            known[contraction_.column.index] = columns_.begin + column;
            if (block) known[elements[0]] = (*block)({place, column});
            b_.store(panel({tile, place, column - (tile * tile_width_)}), substitute(operand, known));
        });
    });
}

// Memory is read in the order that it lies in.
void Operands::pack_columns(Expr count) {
    const Expr column = contraction_.column.index;
    const Expr first = columns_.begin;
    const Expr width = b_.let(columns_.end - first, "width");
    clear_last_vector(width, count);
    if (!has_contiguous_columns(contraction_, aliases_)) {
        for (size_t i = 0; i < panels_.size(); i++)
            pack_across(panels_[i], arithmetic_.column_operands[i], count, width);
        return;
    }
    const Expr tiles = b_.let(quotient_up(width, tile_width_), "tiles");
    b_.loop(0, select(lt(0, width), count, 0), [&](Expr place) {
        ExprMap indices = indices_at(place);
        for (const Axis& axis : contraction_.depth) indices[axis.index] = b_.let(indices[axis.index], "k");
        b_.loop(0, tiles, [&](Expr tile) {
            if (tables_.empty())
                prefetch_columns(first + (tile * tile_width_), first_place_ + place + places_ahead);
            b_.map(b_.let(min(width - (tile * tile_width_), tile_width_), "lanes"), [&](Expr lane) {
                indices[column] = first + (tile * tile_width_) + lane;
                for (size_t i = 0; i < panels_.size(); i++)
                    b_.store(panels_[i]({tile, place, lane}),
                             substitute(arithmetic_.column_operands[i], indices));
            });
        });
    });
}

// Idle lanes might otherwise hold subnormal numbers, which are slow.
void Operands::clear_last_vector(Expr width, Expr count) {
    const int lanes = blocking_.lanes;
    if (contraction_.fills_vectors(lanes)) return;
    b_.branch(ne(width % lanes, 0), [&] {
        const Expr tile = b_.let(quotient(width, tile_width_), "tile");
        const Expr last = lanes_from(b_.let((width - (tile * tile_width_)) / lanes * lanes, "last"), lanes);
        b_.loop(0, count, [&](Expr place) {
            for (const Container& panel : panels_) {
                const Type type(panel.type.scalar, lanes);
                b_.store(load(panel.name, type, {tile, place, last}), integer(type, 0));
            }
        });
    });
}

void Operands::prefetch_columns(Expr first_column, Expr depth_index) {
    const Expr column = contraction_.column.index;
    for (const Expr element : loads_of(contraction_.step)) {
        if (!contains(element, column) || !has_plain_subscripts(element)) continue;
        for (int lane = 0; lane < tile_width_; lane += blocking_.lanes) {
            const ExprMap ahead{{contraction_.depth[0].index, depth_index}, {column, first_column + lane}};
            prefetch(b_, aliases_.container(element->name), substitute(element, ahead));
        }
    }
}

void Operands::start_strip(const Span& rows, const Span& places) {
    for (int row = 0; row < blocking_.tile_rows; row++) {
        const bool exists = row == 0 || contraction_.fills_strips(blocking_.tile_rows);
        strip_.push_back(exists ? rows.begin + row : b_.let(min(rows.begin + row, rows.end - 1), "row"));
    }
    first_stored_row_ = b_.let(select(is_wide_, contraction_.row.span.begin, rows.begin), "first");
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
            b_.branch(~is_wide_, [&] { pack_rows(source, rows, places); });
        }
    }
}

void Operands::pack_rows(const RowSource& source, const Span& rows, const Span& places) {
    const std::array spans{rows, places};
    const Span& outer = spans[source.order[0]];
    const Span& inner = spans[source.order[1]];
    b_.loop(outer.begin, outer.end, [&](Expr first) {
        const auto compute = [&](Expr second) {
            const std::array at{first, second};
            const Expr row = at[source.order[0]];
            const Expr place = at[source.order[1]];
            b_.store((*source.panel)({row - rows.begin, place}),
                     of_single_row(row, place).at(source.operand));
        };
        b_.loop(inner.begin, inner.end, compute, Level::Map);
    });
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
        if (source.panel)
            values[source.operand] = source.view({strip_[row] - first_stored_row_, place + stored_places_});
        if (!source.window) continue;
        const Expr element = source.window->view({strip_[row] - strip_[0], source.window->offsets({place})});
        values[source.operand] = substitute(source.operand, {{source.window->element, element}});
    }
    return values;
}

Expr Operands::position_of(Expr tile, Expr vector, bool may_be_last) {
    const Expr position = (tile * tile_stride_) + (vector * blocking_.lanes);
    return b_.let(may_be_last && may_stream() ? min(position, last_position_) : position, "position");
}

Expr Operands::locate(Expr vector) {
    const Expr tile = b_.let(apply(Op::Quot, {vector, blocking_.tile_vectors}), "tile");
    return position_of(tile, vector - (tile * blocking_.tile_vectors), true);
}

// Constant distances between the vectors save registers.
Exprs Operands::locate_tile(Expr tile) {
    const int last = blocking_.tile_vectors - 1;
    const Expr first = position_of(tile, 0, false);
    Exprs positions;
    for (int vector = 0; vector < last; vector++) positions.push_back(first + (vector * blocking_.lanes));
    positions.push_back(position_of(tile, last, true));
    return positions;
}

void Operands::prefetch_beyond(Expr position, Expr place) {
    if (!may_stream()) return;
    for (const Container& source : sources_)
        prefetch(b_, source, source({place + streamed_places_, position + (tiles_ahead * tile_width_)}));
}

void Operands::prefetch_next_strip(Expr place) {
    // The rows of a second operand leave no registers for the addresses.
    if (!tables_.empty() || rows_.size() > 1) return;
    const Expr row = contraction_.row.index;
    const int height = blocking_.tile_rows;
    ExprMap indices = indices_at(place);
    for (const Expr element : loads_of(contraction_.step)) {
        if (!contains(element, row) || !contains(element, contraction_.depth[0].index) ||
            !has_plain_subscripts(element))
            continue;
        const Container& container = aliases_.container(element->name);
        const bool is_across = stride_along(element, container, row) == Expr(1);
        const auto turn = static_cast<int>(std::bit_ceil(static_cast<unsigned>(height))) - 1;
        indices[row] = strip_[0] + height + (is_across ? Expr(height - 1) : place & Expr(turn));
        prefetch(b_, container, substitute(element, indices));
    }
}

ExprMap Operands::of_vector(Expr position, Expr place) const {
    const int lanes = blocking_.lanes;
    ExprMap values;
    for (size_t i = 0; i < sources_.size(); i++)
        values[arithmetic_.column_operands[i]] =
            load(sources_[i].name, {sources_[i].type.scalar, lanes},
                 {place + streamed_places_, lanes_from(position, lanes)});
    return values;
}

}  // namespace thalweg::schedule
