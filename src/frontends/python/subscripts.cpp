#include "frontends/python/subscripts.h"

#include <algorithm>

#include "array/elementwise.h"
#include "frontends/python/flat_iterators.h"
#include "frontends/python/frame.h"
#include "frontends/python/functions.h"
#include "frontends/python/lists.h"
#include "frontends/python/records.h"

namespace thalweg::python {
namespace {

// The name of a Builtin, with the start, stop and step bound.
constexpr const char* other_slice = "a slice with a bound or step that is not an integer";

Index to_array_index(Translator& translator, const Value& value) {
    if (value.is<None>()) return NewAxis{};
    if (value.is<Ellipsis>()) return Ellipsis{};
    if (const auto* slice = value.as<Slice>()) return *slice;
    if (const auto* number = value.as<Number>()) {
        if (number->type() == Scalar::Bool) translator.unsupported("a single bool as an index");
        if (is_integer(number->type())) return to_index(translator, value);
        translator.fail("IndexError",
                        "only integers, slices (`:`), ellipsis (`...`), numpy.newaxis (`None`) and integer "
                        "or boolean arrays are valid indices");
    }
    const bool is_empty = value.is<Tuple>() && value.as<Tuple>()->items.empty();
    return to_array(translator, value, is_empty ? std::optional(Scalar::I64) : std::nullopt);
}

Value slice_tuple(Translator& translator, const Tuple& tuple, const Slice& bounds) {
    const auto known = [&](Expr bound) {
        return bound ? Expr(translator.constant_of(bound, "a tuple's slice")) : bound;
    };
    const Array positions = Array::of({Name("positions"), Scalar::I64, {std::ssize(tuple.items)}, {1}});
    const Array chosen =
        slice(translator, positions, 0, {known(bounds.start), known(bounds.stop), known(bounds.step)});
    Tuple result{{}, tuple.is_list};
    for (int64_t i = 0; i < *as_integer(chosen.shape[0]); i++)
        result.items.push_back(tuple.items[*as_integer(chosen({i}).operand(0))]);
    return result;
}

Value tuple_item(Translator& translator, const Tuple& tuple, const Value& key) {
    if (const auto* bounds = key.as<Slice>()) return slice_tuple(translator, tuple, *bounds);
    const Expr position = checked_position(translator, to_index(translator, key), std::ssize(tuple.items), 0);
    if (tuple.items.empty()) throw Unreachable();
    const std::function<Value(int64_t, int64_t)> among = [&](int64_t first, int64_t end) {
        const int64_t middle = (first + end) / 2;
        if (middle == first) return tuple.items[first];
        return conditional(
            translator, lt(position, middle), [&] { return among(first, middle); },
            [&] { return among(middle, end); });
    };
    return among(0, std::ssize(tuple.items));
}

bool is_named_tuple(const Value& value) {
    return value.is<Builtin>() && value.as<Builtin>()->name == named_tuple;
}

Value get_case(Translator& translator, const Value& object, const Value& key) {
    if (const auto* builtin = object.as<Builtin>(); builtin != nullptr && is_defined(builtin->name + "[]"))
        return call_builtin(translator, builtin->name + "[]", {key});
    if (const auto* flags = object.as<Builtin>(); flags != nullptr && flags->name == array_flags) {
        const std::map<std::string, std::string> names{
            {"C", "c_contiguous"}, {"C_CONTIGUOUS", "c_contiguous"}, {"CONTIGUOUS", "c_contiguous"},
            {"F", "f_contiguous"}, {"F_CONTIGUOUS", "f_contiguous"}, {"WRITEABLE", "writeable"}};
        if (key.is<std::string>() && names.contains(*key.as<std::string>()))
            return get_attribute(translator, object, names.at(*key.as<std::string>()));
    }
    if (const Array* source = flat_source(object)) return get_flat(translator, *source, key);
    if (const auto records = as_records(translator, object))
        return get_records_item(translator, *records, key);
    if (is_grown(object)) return get_list_item(translator, object, key);
    if (is_named_tuple(object)) return tuple_item(translator, {object.as<Builtin>()->bound}, key);
    if (const auto* tuple = object.as<Tuple>()) return tuple_item(translator, *tuple, key);
    if (object.is<None>() || (object.is<Number>() && object.as<Number>()->weak))
        translator.fail("TypeError", describe(object) + " is not subscriptable");
    if (object.is<Number>() && (key.is<None>() || key.is<Ellipsis>() || key.is<Tuple>()))
        return get_case(translator, to_array(translator, object), key);
    const auto* array = object.as<Array>();
    if (array == nullptr) translator.unsupported("a subscript of " + describe(object));
    const Indices indices = to_indices(translator, *array, key);
    const Array result = subscript(translator, *array, indices);
    return is_element(*array, indices) ? Value(collapse(translator, result)) : Value(result);
}

void set_case(Translator& translator, const Array& array, const Indices& indices, const Value& value) {
    if (is_advanced(indices)) {
        assign_subscript(translator, array, indices,
                         value.is<Array>() ? *value.as<Array>() : to_array(translator, value, array.type()));
        return;
    }
    const Array place = subscript(translator, array, indices);
    if (std::ranges::all_of(as_choice(value).cases, [](const Value& each) { return each.is<Number>(); })) {
        const auto convert = [&](const Values& x) {
            return Number{to_element(translator, *x[0].as<Number>(), array.type())};
        };
        fill(translator, place, for_each_case(translator, {value}, convert).as<Number>()->value);
        return;
    }
    for_each_case(translator, {value}, [&](const Values& x) {
        if (x[0].is<Number>()) {
            fill(translator, place, to_element(translator, *x[0].as<Number>(), array.type()));
            return Value();
        }
        const Array source = x[0].is<Array>() ? *x[0].as<Array>() : to_array(translator, x[0], array.type());
        // Whether an element takes a sequence of one depends on NumPy's version and on the dtype.
        const bool is_too_deep =
            source.rank() > place.rank() && (is_element(array, indices) || !x[0].is<Array>());
        if (is_too_deep) translator.unsupported("setting an array element with a sequence");
        assign(translator, place, source);
        return Value();
    });
}

Items zipped(Translator& translator, const Values& sources) {
    std::vector<Items> columns;
    Items rows{sources.empty() ? Expr(0) : Expr()};
    for (const Value& source : sources) {
        columns.push_back(items_of(translator, source));
        const Expr count = columns.back().count;
        if (!rows.count || !translator.assume(eq(rows.count, count)))
            rows.count = rows.count ? translator.index(min(rows.count, count)) : count;
        rows.is_unrolled = rows.is_unrolled || columns.back().is_unrolled;
    }
    rows.at = [columns](Expr position) {
        Tuple row;
        for (const Items& column : columns) row.items.push_back(column.at(position));
        return row;
    };
    return rows;
}

Items items_of_iterator(Translator& translator, const Iterator& iterator) {
    if (iterator.kind == Iterator::Kind::Zip) return zipped(translator, iterator.sources);
    const Items inner = items_of(translator, iterator.sources[0]);
    if (iterator.kind == Iterator::Kind::Mapped) {
        return {inner.count,
                [&translator, inner, closure = iterator.sources[1]](Expr position) {
                    return call_without_writes(translator, closure, inner.at(position));
                },
                inner.is_unrolled};
    }
    if (iterator.kind == Iterator::Kind::Reversed) {
        return {inner.count,
                [&translator, inner](Expr position) {
                    return inner.at(translator.index(inner.count - 1 - position));
                },
                inner.is_unrolled};
    }
    const Expr first = to_index(translator, iterator.sources[1]);
    translator.check(~apply(Op::AddOverflows, {first, inner.count}), unrepresentable,
                     "a Python integer left 64 bits");
    return {inner.count,
            [inner, first](Expr position) {
                return Tuple{{python_number(position + first), inner.at(position)}};
            },
            inner.is_unrolled};
}

Items items_of_range(Translator& translator, const Range& range) {
    translator.check(~apply(Op::SubOverflows, {range.stop, range.start}), unrepresentable,
                     "a range is too long");
    const auto at = [&translator, range](Expr position) {
        const Expr value = translator.index(range.start + position * range.step);
        if (value.is(ExprKind::Constant) || range.step == Expr(1) || range.step == Expr(-1))
            return python_number(value);
        // The prover could not tell from the product that the value lies between the bounds.
        const Expr named = variable(translator.names.fresh("i"));
        translator.b.emit(Let{named, value});
        if (translator.facts.proves(lt(0, range.step)))
            translator.facts.enter_loop(named, range.start, range.stop);
        if (translator.facts.proves(lt(range.step, 0)))
            translator.facts.enter_loop(named, range.stop + 1, range.start + 1);
        return python_number(named);
    };
    return {count_steps(translator, range.start, range.stop, range.step), at};
}

}  // namespace

Indices to_indices(Translator& translator, const Array& array, const Value& key) {
    const Values parts = key.is<Tuple>() && !key.as<Tuple>()->is_list ? key.as<Tuple>()->items : Values{key};
    const auto is_single = [](const Value& x) {
        return x.is<Number>() || (x.is<Array>() && x.as<Array>()->rank() == 0);
    };
    const bool names_element = std::ssize(parts) == array.rank() && std::ranges::all_of(parts, is_single);
    Indices indices;
    for (const Value& each : parts) {
        const bool is_position = names_element && each.is<Array>() && is_integer(each.as<Array>()->type());
        indices.push_back(is_position ? to_index(translator, each) : to_array_index(translator, each));
    }
    return indices;
}

Value get_item(Translator& translator, const Value& object, const Value& key) {
    // Only the item that is picked needs its type resolved.
    if (object.is<Tuple>())
        return for_each_case(translator, {key},
                             [&](const Values& x) { return get_case(translator, object, x[0]); });
    return for_each_case(translator, {object, key},
                         [&](const Values& x) { return get_case(translator, x[0], x[1]); });
}

void set_item(Translator& translator, const Value& object, const Value& key, const Value& value) {
    for_each_case(translator, {object, key}, [&](const Values& x) {
        if (x[0].is<None>() || x[0].is<Number>())
            translator.fail("TypeError", describe(x[0]) + " does not support item assignment");
        if (const Array* source = flat_source(x[0])) {
            return for_each_case(translator, {value}, [&](const Values& stored) {
                set_flat(translator, *source, x[1], stored[0]);
                return Value();
            });
        }
        if (const auto records = as_records(translator, x[0])) {
            set_records_item(translator, *records, x[1], value);
            return Value();
        }
        const auto* array = x[0].as<Array>();
        if (array == nullptr) translator.unsupported("a change to " + describe(x[0]));
        if (array->writability != Writability::Writable) prepare_write(translator, *array);
        const Indices indices = to_indices(translator, *array, x[1]);
        const auto store = [&](const Values& stored) {
            set_case(translator, *array, indices, stored[0]);
            return Value();
        };
        return is_advanced(indices) ? for_each_case(translator, {value}, store) : store({value});
    });
}

Value make_slice(Translator& translator, const Values& bounds) {
    return for_each_case(translator, bounds, [&](const Values& x) -> Value {
        Exprs indices;
        for (const Value& each : x) {
            indices.push_back(each.is<None>() ? Expr() : try_index(translator, each));
            if (!indices.back() && !each.is<None>()) return Builtin{other_slice, x};
        }
        return Slice{indices[0], indices[1], indices[2]};
    });
}

Values bounds_of_slice(const Value& value) {
    if (const auto* other = value.as<Builtin>(); other != nullptr && other->name == other_slice)
        return other->bound;
    const auto* bounds = value.as<Slice>();
    if (bounds == nullptr) return {};
    const auto bound = [](Expr each) { return each ? python_number(each) : Value(); };
    return {bound(bounds->start), bound(bounds->stop), bound(bounds->step)};
}

Items items_of(Translator& translator, const Value& iterable) {
    if (const std::optional<Items> flat = flat_items(translator, iterable)) return *flat;
    if (const auto records = as_records(translator, iterable)) return items_of_records(translator, *records);
    if (is_grown(iterable)) return items_of_list(translator, iterable);
    if (is_named_tuple(iterable)) return items_of(translator, Tuple{iterable.as<Builtin>()->bound});
    if (const auto* range = iterable.as<Range>()) return items_of_range(translator, *range);
    if (const auto* iterator = iterable.as<Iterator>()) return items_of_iterator(translator, *iterator);
    if (const auto* tuple = iterable.as<Tuple>()) {
        return {std::ssize(tuple->items),
                [items = tuple->items](Expr position) { return items.at(*as_integer(position)); }, true};
    }
    const auto* array = iterable.as<Array>();
    if (iterable.is<None>() || iterable.is<Number>() || (array != nullptr && array->rank() == 0)) {
        translator.fail("TypeError", describe(iterable) + " is not iterable");
    }
    if (array == nullptr) translator.unsupported("a loop over " + describe(iterable));
    return {array->shape[0], [&translator, rows = *array](Expr position) -> Value {
                return collapse(translator, pick(rows, 0, position));
            }};
}

Value fold_items(Translator& translator, const Items& items, int64_t first, const Value& initial,
                 const std::function<Value(const Value&, const Value&)>& step) {
    if (items.is_unrolled) {
        Value result = initial;
        const int64_t count = translator.constant_of(items.count, "a sequence of a length");
        for (int64_t i = first; i < count; i++) result = step(result, items.at(i));
        return result;
    }
    Join head(translator);
    const Expr index = variable(translator.names.fresh("i"));
    const auto iterate = [&](const Values& so_far) {
        translator.facts.enter_loop(index, first, items.count);
        head.arrive({step(so_far[0], items.at(index))});
    };
    std::vector<bool> rebound;
    return head.around_loop({initial}, rebound, iterate, [&](const Block& body) {
        translator.emit(Loop{index, first, items.count, body});
    })[0];
}

void for_each_index(Translator& translator, const Exprs& shape, const Order& order,
                    const std::function<void(const Exprs&)>& body) {
    Exprs indices(shape.size());
    const std::function<void(size_t)> nest = [&](size_t depth) {
        if (depth == shape.size()) return body(indices);
        fold_items(translator, {shape[order[depth]], python_number}, 0, None{},
                   [&](const Value&, const Value& index) {
                       indices[order[depth]] = index.as<Number>()->value;
                       nest(depth + 1);
                       return Value();
                   });
    };
    nest(0);
}

Array vector_of_items(Translator& translator, const Items& items, Scalar type) {
    Array result = allocate(translator, type, {items.count});
    const Items positions{items.count, python_number, items.is_unrolled};
    fold_items(translator, positions, 0, None{}, [&](const Value&, const Value& position) {
        const Expr index = position.as<Number>()->value;
        store_number(translator, result({index}), items.at(index));
        return Value();
    });
    return result;
}

Array gather_items(Translator& translator, const Items& items, std::optional<Scalar> dtype) {
    if (items.is_unrolled) {
        Tuple list;
        const int64_t count = translator.constant_of(items.count, "a list of a length");
        for (int64_t i = 0; i < count; i++) list.items.push_back(items.at(i));
        return to_array(translator, list, dtype);
    }
    // With no items, NumPy cannot tell their type or shape.
    if (!translator.insist(lt(0, items.count)))
        translator.unsupported("an array of a list that may be empty");
    const NameSource outer_names = translator.names;
    const Expr index = variable(translator.names.fresh("i"));
    Container result{translator.names.fresh("t")};
    const Context::Arm body = translator.collect([&] {
        translator.facts.enter_loop(index, 0, items.count);
        const Array item = to_array(translator, items.at(index), dtype);
        result.type = item.type();
        result.shape = {items.count};
        for (const Expr extent : item.shape) {
            const auto is_inner = [&](Expr part) {
                return part->name && !outer_names.has_issued(part->name);
            };
            if (contains(extent, is_inner))
                translator.unsupported("an array of items whose shapes may differ");
            result.shape.push_back(extent);
        }
        result.strides = dense_strides(result.shape);
        const Array place = pick(Array::of(result), 0, index);
        translator.b.maps(item.shape, [&](const Exprs& at) { translator.b.store(place(at), item(at)); });
    });
    if (body.falls_through) translator.emit(Declare{result});
    translator.emit(Loop{index, 0, items.count, body.block});
    if (!body.falls_through) throw Unreachable();
    return Array::of(result);
}

Values unpack(Translator& translator, const Value& iterable, std::optional<int64_t> count) {
    const Items items = items_of(translator, iterable);
    if (count)
        translator.check(eq(items.count, *count), "ValueError", "expected {} values to unpack, got {}",
                         {*count, items.count});
    if (!count) count = translator.constant_of(items.count, "a sequence of a length");
    if (*count > max_unrolled && !iterable.is<Tuple>())
        translator.unsupported("unpacking more than 256 items");
    Values values;
    for (int64_t i = 0; i < *count; i++) values.push_back(items.at(i));
    return values;
}

}  // namespace thalweg::python
