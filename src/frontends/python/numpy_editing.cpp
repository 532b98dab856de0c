// NumPy's functions that copy an array with elements repeated, moved, put in or taken out.
#include <algorithm>

#include "array/bins.h"
#include "array/flat.h"
#include "array/reduce.h"
#include "array/reshape.h"
#include "frontends/python/array_arguments.h"
#include "frontends/python/join.h"
#include "frontends/python/subscripts.h"

namespace thalweg::python {
namespace {

using Call = const Invocation&;

// A row-major copy of `source` stretched to `wide`, seen in the given shape.
Array spread(Translator& translator, const Array& source, const Exprs& wide, const Exprs& shape) {
    const Array dense =
        copy(translator, stretch(translator, source, wide), source.type(), row_major(source.rank()));
    return restride(translator, dense, shape, dense_strides(shape));
}

Array repeat_each(Translator& translator, const Array& source, int axis, const Array& given) {
    if (kind_of(given.type()) > 1 || given.type() == Scalar::U64 || given.rank() > 1)
        translator.unsupported("np.repeat with these counts");
    const Array counts =
        broadcast_to(translator, to_array(translator, given, Scalar::I64), {source.shape[axis]});
    const auto [fewest, most] = extremes(translator, counts);
    translator.check(le(0, fewest), "ValueError", "repeats may not contain negative values.");
    translator.check(~apply(Op::MulOverflows, {max(most, 0), counts.shape[0]}), "MemoryError",
                     "too many repeats");
    const Value total = call_builtin(translator, "numpy.sum", {counts});
    Exprs shape = source.shape;
    shape[axis] = to_shape(translator, total)[0];
    const Array origins = allocate(translator, Scalar::I64, {shape[axis]});
    Builder& b = translator.b;
    const Expr filled = b.declare_register(Scalar::I64, "filled");
    b.store(filled, 0);
    const Container ends = b.declare(Scalar::I64, counts.shape, {}, "ends");
    b.loop(0, counts.shape[0], [&](Expr i) {
        b.store(filled, filled + counts({i}));
        b.store(ends({i}), filled);
    });
    // No count is negative, so the runs do not meet.
    b.map(counts.shape[0], [&](Expr i) {
        const Expr end = b.let(ends({i}), "end");
        b.loop(b.let(end - counts({i}), "begin"), end, [&](Expr k) { b.store(origins({k}), i); });
    });
    return generate(translator, shape, {}, [&](Exprs at) {
        at[axis] = origins({at[axis]});
        return source(at);
    });
}

Value repeat(Call call) {
    Translator& translator = call.translator;
    const Array source = along_or_flat(call, "a");
    const int axis = call.axis(source.rank());
    if (!call["repeats"].is<Number>()) return repeat_each(translator, source, axis, call.array("repeats"));
    const Expr count = to_shape(translator, python_number(call.index("repeats")))[0];
    const Array split = insert_axis(source, axis + 1);
    Exprs wide = split.shape;
    Exprs shape = source.shape;
    wide[axis + 1] = count;
    shape[axis] = translator.index(shape[axis] * count);
    return spread(translator, split, wide, shape);
}

Value tile(Call call) {
    Exprs counts = to_shape(call.translator, call["reps"]);
    Array split = with_rank(call.array("A"), std::ssize(counts));
    counts.insert(counts.begin(), split.shape.size() - counts.size(), 1);
    // With nothing to repeat it is a copy, which keeps the order.
    const auto is_one = [&](Expr count) { return call.translator.insist(eq(count, 1)); };
    if (!std::ranges::is_sorted(split.order) && std::ranges::all_of(counts, is_one))
        return copy(call.translator, split, split.type(), order_like(split));
    Exprs wide;
    Exprs shape = split.shape;
    for (int axis = 0; axis < std::ssize(counts); axis++) {
        wide.insert(wide.end(), {counts[axis], shape[axis]});
        shape[axis] = call.translator.index(shape[axis] * counts[axis]);
        split = insert_axis(split, 2 * axis);
    }
    return spread(call.translator, split, wide, shape);
}

Value resize(Call call) {
    Translator& translator = call.translator;
    const Array source = ravel(translator, call.array("a"));
    const Exprs shape = to_shape(translator, call["new_shape"]);
    Array result = allocate(translator, source.type(), shape);
    const Array flat = ravel(translator, result);
    fill(translator,
         narrow(flat, 0, 0, translator.index(translator.choose(lt(0, source.size()), 0, flat.size()))), 0);
    assign_cyclically(translator, flat, source);
    return result;
}

// Two block copies, which vectorise where a subscript modulo the extent would not.
Array roll_along(Translator& translator, const Array& source, int axis, Expr shift) {
    const Expr extent = source.shape[axis];
    // A step to a neighbour is a subscript that wraps, which fuses into a stencil.
    constexpr int64_t neighbourhood = 8;
    if (const auto step = as_integer(shift); step && *step >= -neighbourhood && *step <= neighbourhood) {
        return generate(translator, source.shape, order_like(source), [&](Exprs at) {
            at[axis] = (at[axis] - shift) % extent;
            return source(at);
        });
    }
    const bool is_forward = translator.assume(le(0, shift) & le(shift, extent));
    const bool is_backward = !is_forward && translator.assume(le(-extent, shift) & le(shift, 0));
    const Expr wrapped = translator.index(is_forward ? shift : is_backward ? extent + shift : shift % extent);
    const Expr kept = translator.index(extent - wrapped);
    const Array result = allocate(translator, source.type(), source.shape, order_like(source));
    assign(translator, narrow(result, axis, wrapped, kept), narrow(source, axis, 0, kept));
    assign(translator, narrow(result, axis, 0, wrapped), narrow(source, axis, kept, wrapped));
    return result;
}

Value roll(Call call) {
    Translator& translator = call.translator;
    const Array source = call.array("a");
    const Values axes = call.has("axis") ? items_or_self(call["axis"]) : Values{python_number(0)};
    Exprs shifts;
    const bool is_vector = call["shift"].is<Array>() && call.array("shift").rank() == 1;
    for (const Value& each : is_vector ? unpack(translator, call["shift"]) : items_or_self(call["shift"]))
        shifts.push_back(Invocation{translator, call.name, {{"shift", each}}}.index("shift"));
    if (axes.empty() || shifts.empty() ||
        (shifts.size() != 1 && axes.size() != 1 && shifts.size() != axes.size()))
        translator.unsupported("np.roll with these shifts and axes");
    Array result = call.has("axis") ? source : ravel(translator, source);
    for (size_t i = 0; i < std::max(axes.size(), shifts.size()); i++) {
        const int axis = normalise_axis(translator, to_constant(translator, axes[i % axes.size()], "an axis"),
                                        result.rank());
        result = roll_along(translator, result, axis, shifts[i % shifts.size()]);
    }
    return call.has("axis") ? result : reshape(translator, result, source.shape);
}

// Room for `source` with `change` more elements along the axis.
Array resized(Translator& translator, const Array& source, int axis, Expr change) {
    Exprs shape = source.shape;
    shape[axis] = translator.index(shape[axis] + change);
    const bool is_fortran =
        translator.decide(is_only_fortran(source)).value_or(source.order == column_major(source.rank()));
    return allocate(translator, source.type(), shape, is_fortran ? column_major(source.rank()) : Order{});
}

// A copy in which the `removed` elements from `position` on give way to room for `added`.
Array spliced(Translator& translator, const Array& source, int axis, Expr position, Expr removed,
              Expr added) {
    Array result = resized(translator, source, axis, added - removed);
    const Expr after = translator.index(source.shape[axis] - position - removed);
    assign(translator, narrow(result, axis, 0, position), narrow(source, axis, 0, position));
    assign(translator, narrow(result, axis, position + added, after),
           narrow(source, axis, position + removed, after));
    return result;
}

Array insert_once(Call call, const Array& source, int axis, const Array& where) {
    Translator& translator = call.translator;
    const Expr extent = source.shape[axis];
    const Expr given = call["obj"].is<Number>()
                           ? call.index("obj")
                           : translator.let(cast(Scalar::I64, where(Exprs(where.rank(), 0))));
    translator.check(le(-extent, given) & le(given, extent), "IndexError",
                     "index {} is out of bounds for axis {} with size {}", {given, axis, extent});
    const Expr position = translator.index(translator.choose(le(0, given), given, given + extent));
    Array values = with_rank(to_array(translator, call["values"], source.type()), source.rank());
    if (values.rank() > source.rank()) translator.unsupported("np.insert of values with this many axes");
    if (where.rank() == 0)
        values =
            to_array(translator, call.numpy("moveaxis", {values, python_number(0), python_number(axis)}));
    Array result = spliced(translator, source, axis, position, 0, values.shape[axis]);
    assign(translator, narrow(result, axis, position, values.shape[axis]), values);
    return result;
}

// In the order of their positions, each new element moves up by the number before it, and so does the run
// of old ones that follows it.
Array insert_each(Call call, const Array& source, int axis, const Array& where) {
    Translator& translator = call.translator;
    const Expr extent = source.shape[axis];
    const Expr count = where.shape[0];
    const auto [lowest, highest] = extremes(translator, where);
    translator.check(le(highest, extent) & le(-extent, lowest), "IndexError",
                     "an index is out of bounds for axis {} with size {}", {axis, extent});
    const Array positions =
        map(translator, {where}, [&](const Exprs& x) { return select(lt(x[0], 0), x[0] + extent, x[0]); });
    const Array order =
        to_array(translator, call.numpy("argsort", {positions, python_number(0), std::string("stable")}));
    const Array cuts = allocate(translator, Scalar::I64, {translator.index(count + 2)});
    const Array places = allocate(translator, Scalar::I64, {count});
    Array result = resized(translator, source, axis, count);
    Builder& b = translator.b;
    b.store(cuts({0}), 0);
    b.store(cuts({count + 1}), extent);
    b.map(count, [&](Expr k) {
        const Expr which = b.let(order({k}));
        b.store(cuts({k + 1}), positions({which}));
        b.store(places({which}), positions({which}) + k);
    });
    b.map(count + 1, [&](Expr k) {
        const Expr begin = b.let(cuts({k}), "begin");
        const Array run = narrow(source, axis, begin, b.let(cuts({k + 1}) - begin, "length"));
        const Array place = narrow(result, axis, begin + k, run.shape[axis]);
        b.maps(run.shape, [&](const Exprs& at) { b.store(place(at), run(at)); }, result.order);
    });
    Indices indices(axis, Slice{});
    indices.emplace_back(places);
    assign_subscript(translator, result, indices, to_array(translator, call["values"], source.type()));
    return result;
}

Value insert_at(Call call) {
    Translator& translator = call.translator;
    const Array source = along_or_flat(call, "arr");
    const int axis = call.axis(source.rank());
    Invocation listed = call;
    if (const auto* bounds = call["obj"].as<Slice>()) {
        const Value all = call.numpy("arange", {python_number(source.shape[axis])});
        listed.given["obj"] = slice(translator, *all.as<Array>(), 0, *bounds);
    } else if (const auto* mask = call["obj"].as<Array>();
               mask != nullptr && mask->type() == Scalar::Bool && mask->rank() == 1) {
        listed.given["obj"] = call.numpy("flatnonzero", {*mask});
    }
    const Array given = positions_of(listed, "obj");
    if (given.rank() > 1)
        translator.fail("ValueError", "index array argument obj to insert must be one dimensional or scalar");
    if (given.rank() == 0) return insert_once(call, source, axis, given);
    if (size_of(given.type()) < 4 || given.type() == Scalar::U64)
        translator.unsupported("np.insert at positions of " + dtype_name(given.type()));
    const Array where = to_array(translator, given, Scalar::I64);
    return conditional(
        translator, translator.choose(eq(where.size(), 1), boolean(true), boolean(false)),
        [&] { return insert_once(call, source, axis, where); },
        [&] { return insert_each(call, source, axis, where); });
}

Value delete_at(Call call) {
    Translator& translator = call.translator;
    const Array source = along_or_flat(call, "arr");
    const int axis = call.axis(source.rank());
    const Expr extent = source.shape[axis];
    if (call["obj"].is<Number>() && is_integer(call.number("obj").type()))
        return spliced(translator, source, axis,
                       checked_position(translator, call.index("obj"), extent, axis), 1, 0);
    const auto* bounds = call["obj"].as<Slice>();
    if (bounds != nullptr && !bounds->step) {
        const Array gone =
            slice(translator, Array::of({Name("positions"), Scalar::I64, {extent}, {1}}), 0, *bounds);
        return spliced(translator, source, axis, translator.index(gone.subscripts[0].offset), gone.shape[0],
                       0);
    }
    const bool is_empty = call["obj"].is<Tuple>() && call["obj"].as<Tuple>()->items.empty();
    const Index gone =
        bounds != nullptr ? Index(*bounds) : Index(is_empty ? positions_of(call, "obj") : call.array("obj"));
    const auto* listed = std::get_if<Array>(&gone);
    const bool is_mask = listed != nullptr && listed->type() == Scalar::Bool;
    if (is_mask) {
        translator.check(
            listed->rank() == 1 ? eq(listed->size(), extent) : boolean(false), "ValueError",
            "boolean array argument obj to delete must be one dimensional and match the axis length of {}",
            {extent});
    }
    const Array kept = generate(translator, {extent}, {},
                                [&](const Exprs& at) { return is_mask ? ~(*listed)(at) : boolean(true); });
    if (!is_mask) assign_subscript(translator, kept, {gone}, as_array(translator, Number{boolean(false)}));
    Indices indices(axis, Slice{});
    indices.emplace_back(kept);
    Array values = subscript(translator, source, indices);
    // With a slice or one position, NumPy's result is laid out like its source.
    if (source.rank() == 1 || is_mask ||
        (listed != nullptr && translator.decide(eq(listed->size(), 1)) != true))
        return values;
    Array result = resized(translator, source, axis, values.shape[axis] - extent);
    assign(translator, result, values);
    return result;
}

Value trim_zeros(Call call) {
    Translator& translator = call.translator;
    const Array source = target_of(call, "filt");
    const std::string ends = word_of(call, "trim", {"fb", "bf", "f", "b", "FB", "BF", "F", "B"});
    Array result = source;
    for (const int axis : call.has("axis") ? call.axes(source.rank()) : row_major(source.rank())) {
        const Expr extent = source.shape[axis];
        const auto extreme = [&](Op op, Expr offset, Expr otherwise) {
            const auto position = [&](const Exprs& at) {
                return Exprs{select(cast(Scalar::Bool, source(at)), at[axis] + offset, otherwise)};
            };
            return reduce_all(translator, source, {combiner_of(op, Scalar::I64), {}, position})[0];
        };
        const Expr end = translator.let(max(extreme(Op::Max, 1, 0), 0));
        const Expr start = ends.find_first_of("fF") == std::string::npos
                               ? 0
                               : translator.let(min(extreme(Op::Min, 0, extent), end));
        const Expr stop = ends.find_first_of("bB") == std::string::npos ? select(eq(end, 0), 0, extent) : end;
        result = slice(translator, result, axis, {start, translator.let(stop)});
    }
    return result;
}

}  // namespace

Definitions numpy_editing() {
    return {
        {"numpy.repeat ndarray.repeat", "a repeats axis?", repeat},
        {"numpy.tile", "A reps", tile},
        {"numpy.resize", "a new_shape", resize},
        {"numpy.roll", "a shift axis?", roll},
        {"numpy.insert", "arr obj values axis?", insert_at},
        {"numpy.delete", "arr obj axis?", delete_at},
        {"numpy.trim_zeros", "filt trim? axis?", trim_zeros},
    };
}

}  // namespace thalweg::python
