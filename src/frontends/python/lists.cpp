#include "frontends/python/lists.h"

#include <algorithm>

#include "array/bins.h"
#include "array/reshape.h"
#include "frontends/python/conversions.h"
#include "frontends/python/join.h"

namespace thalweg::python {
namespace {

constexpr std::string_view prefix = "a list of";
constexpr std::string_view parked_prefix = "parked: ";
constexpr int64_t first_capacity = 16;

// As a Builtin, whose members cross joins one by one. Lists of different types have different names.
Value stored(const GrownList& list, Expr count) {
    Builtin value{std::string(prefix),
                  {python_number(count), list.items, list.kinds ? Value(*list.kinds) : Value()}};
    for (const Dtype& type : list.types) {
        value.name += (type.form == Dtype::Form::PythonClass ? " Python " : " ") + dtype_name(type.type);
        value.bound.emplace_back(type);
    }
    if (list.types.empty())
        value.name +=
            " " + std::to_string(list.items.rank() - 1) + "-d arrays of " + dtype_name(list.items.type());
    return value;
}

std::pair<GrownList, Expr> loaded(const Builtin& value) {
    GrownList list{*value.bound[1].as<Array>()};
    if (value.bound[2].is<Array>()) list.kinds = *value.bound[2].as<Array>();
    for (size_t i = 3; i < value.bound.size(); i++) list.types.push_back(*value.bound[i].as<Dtype>());
    return {list, value.bound[0].as<Number>()->value};
}

Array moved(Translator& translator, const Array& array, Scalar type, Expr count, Expr capacity) {
    Exprs shape = array.shape;
    shape[0] = capacity;
    Array larger = allocate(translator, type, shape);
    shape[0] = count;
    translator.b.maps(shape, [&](const Exprs& at) { translator.b.store(larger(at), cast(type, array(at))); });
    return larger;
}

// Makes the list able to hold the number, and returns the position of its type.
int64_t admit(Translator& translator, GrownList& list, Expr count, const Number& number) {
    const Dtype type{number.type(), number.weak ? Dtype::Form::PythonClass : Dtype::Form::NumpyClass};
    const int64_t kind = std::ranges::find(list.types, type) - list.types.begin();
    if (kind < std::ssize(list.types)) return kind;
    list.types.push_back(type);
    if (kind == 0) return kind;
    const Expr capacity = list.items.shape[0];
    if (!list.kinds)
        list.kinds =
            generate(translator, {capacity}, {}, [](const Exprs&) { return integer(Scalar::U8, 0); });
    const Scalar common = promote(list.items.type(), number.type());
    if (common == list.items.type()) return kind;
    if (is_integer(list.items.type()) && !is_integer(common)) {
        const auto is_rounded = [&](const Exprs& at) {
            return ne(cast(list.items.type(), cast(real_part(common), list.items(at))), list.items(at));
        };
        translator.check(~holds_anywhere(translator, {count}, is_rounded), unrepresentable,
                         "a list holds floats and an integer that no float equals");
    }
    list.items = moved(translator, list.items, common, count, capacity);
    return kind;
}

Value with_room(Translator& translator, const GrownList& list, Expr count) {
    const auto grown = [&] {
        const Expr capacity = translator.let(count * 2 + 2, "capacity");
        GrownList larger{moved(translator, list.items, list.items.type(), count, capacity), list.types};
        if (list.kinds) larger.kinds = moved(translator, *list.kinds, Scalar::U8, count, capacity);
        return stored(larger, count);
    };
    return conditional(
        translator, lt(count, list.items.shape[0]), [&] { return stored(list, count); }, grown);
}

Value of_columns(const Values& columns) {
    std::string name = std::string(prefix) + " tuples (";
    for (const Value& column : columns) name += describe(column) + ";";
    return Builtin{name + ")", columns};
}

bool is_numeric(const Value& value) {
    return std::ranges::all_of(as_choice(value).cases, &Value::is<Number>);
}

bool is_record(const Value& value) {
    const auto* tuple = value.as<Tuple>();
    return tuple != nullptr && !tuple->is_list && !tuple->named_class && !tuple->items.empty() &&
           std::ranges::all_of(tuple->items, is_numeric);
}

// The number may be of any of several types, and the list admits them all, so that its own type is one.
void admit_each(Translator& translator, GrownList& list, Expr count, const Value& number) {
    for (const Value& each : as_choice(number).cases) admit(translator, list, count, *each.as<Number>());
}

void put(Translator& translator, GrownList list, Expr position, const Value& item) {
    for_each_case(translator, {item}, [&](const Values& x) {
        const Number& number = *x[0].as<Number>();
        const Scalar type = list.items.type();
        const Expr value = cast(type, number.value);
        if (is_integer(number.type()) && !is_integer(type)) {
            translator.check(eq(cast(number.type(), cast(real_part(type), value)), number.value),
                             unrepresentable, "a list holds floats and an integer that no float equals");
        }
        translator.b.store(list.items({position}), value);
        if (list.kinds)
            translator.b.store((*list.kinds)({position}),
                               integer(Scalar::U8, admit(translator, list, 0, number)));
        return Value();
    });
}

// `before` is None for an empty list.
Value append_one(Translator& translator, const Value& before, const Value& item, bool fits_in = false) {
    Values columns = columns_of(before);
    if (is_record(item) && (before.is<None>() || columns.size() == item.as<Tuple>()->items.size())) {
        columns.resize(item.as<Tuple>()->items.size());
        for (size_t i = 0; i < columns.size(); i++)
            columns[i] = append_one(translator, columns[i], item.as<Tuple>()->items[i], fits_in);
        return of_columns(columns);
    }
    const auto* array = item.as<Array>();
    if ((!is_numeric(item) && array == nullptr) || !columns.empty())
        translator.unsupported("a list that changes in a loop, with " + describe(item) + " among its items");
    Exprs shape = array != nullptr ? array->shape : Exprs{};
    shape.insert(shape.begin(), array != nullptr ? 1 : first_capacity);
    const Scalar type = type_of(to_operand(translator, as_choice(item).cases[0]));
    auto [list, count] = before.is<Builtin>()
                             ? loaded(*before.as<Builtin>())
                             : std::pair(GrownList{allocate(translator, type, shape)}, Expr(0));
    bool suits = list.items.shape.size() == shape.size() &&
                 (array == nullptr || (array->rank() > 0 && array->type() == list.items.type()));
    for (size_t axis = 1; suits && axis < shape.size(); axis++)
        suits = translator.insist(eq(list.items.shape[axis], shape[axis]));
    if (!suits)
        translator.unsupported("a list that grows in a loop, of items that may differ in shape or dtype");
    if (array == nullptr) admit_each(translator, list, count, item);
    if (!fits_in) list = loaded(*with_room(translator, list, count).as<Builtin>()).first;
    if (array != nullptr) {
        const Array place = pick(list.items, 0, count);
        translator.b.maps(array->shape,
                          [&](const Exprs& at) { translator.b.store(place(at), (*array)(at)); });
    } else {
        put(translator, list, count, item);
    }
    return stored(list, translator.index(count + 1));
}

// None if it is empty.
Value grown(Translator& translator, const Value& list) {
    if (is_grown(list)) return list;
    if (!list.is<Tuple>() || !list.as<Tuple>()->is_list)
        translator.unsupported("a change to " + describe(list));
    const Values& items = list.as<Tuple>()->items;
    if (std::ssize(items) > first_capacity && items[0].is<Number>() &&
        std::ranges::count(items, items[0]) == std::ssize(items))
        return repeated(translator, *items[0].as<Number>(), std::ssize(items));
    Value result;
    for (const Value& each : items) result = append_one(translator, result, each);
    return result;
}

// Splits on the type of a list or an item, but not on those of the numbers in it.
Value for_each_form(Translator& translator, const Value& value,
                    const std::function<Value(const Value&)>& use) {
    if (!value.is<Choice>() || is_numeric(value)) return use(value);
    Choice sealed = *value.as<Choice>();
    for (Value& each : sealed.cases) each = Builtin{"", {each}};
    return for_each_case(translator, {sealed},
                         [&](const Values& x) { return use(x[0].as<Builtin>()->bound[0]); });
}

Expr length_of(const Value& list) {
    const Value& first = list.as<Builtin>()->bound[0];
    return first.is<Number>() ? first.as<Number>()->value : length_of(first);
}

// An edit gets each column's position and storage, and returns the new length.
Value edited(Translator& translator, const Value& list, const std::function<Expr(size_t, GrownList&)>& edit) {
    Values columns = columns_of(list);
    const bool is_single = columns.empty();
    if (is_single) columns = {list};
    for (size_t i = 0; i < columns.size(); i++) {
        GrownList column = loaded(*columns[i].as<Builtin>()).first;
        if (column.types.empty()) translator.unsupported("this use of a list of arrays that grows in a loop");
        const Expr count = translator.index(edit(i, column));
        columns[i] = stored(column, count);
    }
    return is_single ? columns[0] : of_columns(columns);
}

// The same for what moves items without looking at them.
Value rearranged(Translator& translator, const Value& list, const std::function<Expr(Array&)>& move) {
    return edited(translator, list, [&](size_t, GrownList& column) {
        if (column.kinds) move(*column.kinds);
        return move(column.items);
    });
}

Value replaced(Translator& translator, const Value& list, Expr position, const Value& item) {
    const size_t width = columns_of(list).size();
    if (width == 0 ? !is_numeric(item) : !is_record(item) || item.as<Tuple>()->items.size() != width)
        translator.unsupported("a list that changes in a loop, with " + describe(item) + " among its items");
    return edited(translator, list, [&](size_t i, GrownList& column) {
        const Value& number = width == 0 ? item : item.as<Tuple>()->items[i];
        admit_each(translator, column, length_of(list), number);
        put(translator, column, position, number);
        return length_of(list);
    });
}

Value item_at(Translator& translator, const GrownList& list, Expr position) {
    Array row = pick(list.items, 0, position);
    if (list.types.empty()) {
        // A write would be lost when the list next moves.
        row.writability = Writability::SelfOverlapping;
        return row;
    }
    const Expr value = translator.let(row({}));
    Choice choice;
    for (const Dtype& type : list.types) {
        choice.conditions.push_back(
            list.kinds
                ? translator.let(eq((*list.kinds)({position}), integer(Scalar::U8, std::ssize(choice.cases))))
                : boolean(true));
        choice.cases.emplace_back(Number{cast(type.type, value), type.form == Dtype::Form::PythonClass});
    }
    return list.kinds ? Value(choice) : choice.cases[0];
}

Value popped(Translator& translator, const Value& list, const Values& arguments) {
    if (list.is<None>()) translator.fail("IndexError", "pop from empty list");
    const Expr count = length_of(list);
    const Expr given = arguments.empty() ? Expr(-1) : to_index(translator, arguments[0]);
    const Expr position = checked_position(translator, given, count, 0);
    const Value item = items_of_list(translator, list).at(position);
    const Value rest = rearranged(translator, list, [&](Array& items) {
        if (given == Expr(0)) {
            // A queue moves its start, and its items only when it runs out of room.
            items = narrow(items, 0, 1, translator.index(items.shape[0] - 1));
        } else if (given != Expr(-1)) {
            translator.b.loop(position, count - 1,
                              [&](Expr i) { translator.b.store(items({i}), items({i + 1})); });
        }
        return count - 1;
    });
    return Tuple{{rest, item}};
}

Value inserted(Translator& translator, const Value& list, Expr given, const Value& item) {
    const Value longer = append_one(translator, list, item);
    const Expr last = translator.index(length_of(longer) - 1);
    const Expr position = translator.let(select(lt(given, 0), max(given + last, 0), min(given, last)));
    return replaced(translator,
                    rearranged(translator, longer,
                               [&](Array& items) {
                                   translator.b.loop(0, last - position, [&](Expr i) {
                                       translator.b.store(items({last - i}), items({last - i - 1}));
                                   });
                                   return last + 1;
                               }),
                    position, item);
}

Value changed(Translator& translator, const Value& list, const std::string& method, const Values& arguments) {
    if (method == "insert") {
        return for_each_form(translator, arguments[1], [&](const Value& item) {
            return for_each_case(translator, {arguments[0]}, [&](const Values& x) {
                return inserted(translator, list, to_index(translator, x[0]), item);
            });
        });
    }
    if (list.is<None>()) return Tuple{{}, true};
    if (method == "clear") return rearranged(translator, list, [](Array&) { return Expr(0); });
    return get_list_item(translator, list, Slice{{}, {}, -1});
}

// np.array takes its dtype from the items that are there now, which the storage may have outgrown.
void check_dtype(Translator& translator, const GrownList& list) {
    const char* message = "the dtype of an array of a list depends on items that it has lost";
    const Expr count = list.items.shape[0];
    const Scalar type = list.items.type();
    if (type != Scalar::F64) translator.check(lt(0, count), unrepresentable, message);
    if (std::ranges::all_of(list.types, [&](const Dtype& each) { return each.type == type; })) return;
    Expr has_all = boolean(true);
    Expr has_widest = eq(count, 0);
    for (int64_t kind = 0; kind < std::ssize(list.types); kind++) {
        const Expr is_there = holds_anywhere(translator, {count}, [&](const Exprs& at) {
            return eq((*list.kinds)(at), integer(Scalar::U8, kind));
        });
        has_all = has_all & is_there;
        if (list.types[kind].type == type) has_widest = has_widest | is_there;
    }
    translator.check(has_all | has_widest, unrepresentable, message);
}

// A copy of the list, or of each case of it that has the prefix, in which each column is changed.
Value with_columns(const Value& value, std::string_view start,
                   const std::function<void(Builtin& column, const std::string& key, size_t i)>& change) {
    Value result = value;
    if (auto* choice = std::get_if<Choice>(&result)) {
        for (Value& each : choice->cases) each = with_columns(each, start, change);
    }
    auto* list = std::get_if<Builtin>(&result);
    if (list == nullptr || !list->name.starts_with(start) || list->name.find("arrays") != std::string::npos)
        return result;
    const bool is_parked = start == parked_prefix;
    const std::string name = list->name.substr(is_parked ? start.size() : 0);
    if (list->bound[0].is<Builtin>()) {
        for (size_t i = 0; i < list->bound.size(); i++)
            change(std::get<Builtin>(list->bound[i]), name + std::to_string(i), i);
    } else {
        change(*list, name, 0);
    }
    list->name = is_parked ? name : std::string(parked_prefix) + name;
    return result;
}

Expr has_room(const Value& list) {
    const Values columns = columns_of(list);
    const auto [first, count] = loaded(*(columns.empty() ? list : columns[0]).as<Builtin>());
    return lt(count, first.items.shape[0]);
}

}  // namespace

Value parked(Translator& translator, const Value& value, const Slots& slots, const Value& before) {
    const bool is_like_before = is_grown(before) && describe(before) == describe(value);
    const Values old = columns_of(before);
    return with_columns(value, prefix, [&](Builtin& column, const std::string& key, size_t i) {
        const Array items = *column.bound[1].as<Array>();
        for (const size_t part : {1, 2}) {
            const auto* array = column.bound[part].as<Array>();
            if (array == nullptr ||
                (is_like_before &&
                 (old.empty() ? before : old[i]).as<Builtin>()->bound[part] == column.bound[part]))
                continue;
            const std::string place = key + "/" + std::to_string(part);
            Array held = *array;
            const Expr count = column.bound[0].as<Number>()->value;
            if (slots.reuses && translator.is_temporary(held.memory.name) &&
                held.shape[0] == Expr(first_capacity) &&
                as_integer(count).value_or(first_capacity) < first_capacity) {
                held = Array::of(slots.container(place + " at first", held.type(), first_capacity));
                translator.b.map(count, [&](Expr at) { translator.b.store(held({at}), (*array)({at})); });
            }
            translator.emit(
                Hold{slots.container(place, held.type(), {}).name, as_container(translator, held).name});
        }
        column.bound[1] = python_number(items.shape[0]);
        column.bound[2] = Dtype{items.type()};
    });
}

Value unparked(Translator& translator, const Value& value, const Slots& slots) {
    return with_columns(value, parked_prefix, [&](Builtin& column, const std::string& key, size_t) {
        const Expr capacity = column.bound[1].as<Number>()->value;
        const auto view = [&](const char* part, Scalar type) {
            return view_of_slot(translator, slots.container(key + part, type, {}), {capacity}, {1}, {0});
        };
        column.bound[1] = view("/1", column.bound[2].as<Dtype>()->type);
        column.bound[2] = column.bound.size() > 4 ? Value(view("/2", Scalar::U8)) : Value();
    });
}

Value append_parked(Translator& translator, const Value& list, const Value& item, const Slots& slots) {
    return for_each_form(translator, list, [&](const Value& each) {
        Value ready = unparked(translator, each, slots);
        if (ready == each) return parked(translator, appended(translator, each, item), slots);
        const auto enlarge = [&] {
            // Fourfold is still no more memory than CPython's boxed numbers take.
            const Expr count = length_of(ready);
            const Expr capacity = translator.let(count * 4 + first_capacity + 1, "capacity");
            return parked(translator,
                          rearranged(translator, ready,
                                     [&](Array& items) {
                                         items = moved(translator, items, items.type(), count, capacity);
                                         return count;
                                     }),
                          slots);
        };
        ready = unparked(translator,
                         conditional(translator, has_room(ready), [&] { return each; }, enlarge), slots);
        return for_each_form(translator, item, [&](const Value& added) {
            return parked(translator, append_one(translator, ready, added, true), slots, ready);
        });
    });
}

std::pair<Value, Value> pop_parked(Translator& translator, const Value& list, const Values& arguments,
                                   const Slots& slots) {
    const Value result = for_each_form(translator, list, [&](const Value& each) -> Value {
        const Value before = unparked(translator, each, slots);
        const auto [rest, item] = after_method(translator, before, "pop", arguments);
        return Tuple{{parked(translator, rest, slots, before), item}};
    });
    return {result.as<Tuple>()->items[0], result.as<Tuple>()->items[1]};
}

Value array_of_any_type(Translator& translator, const Value& list) {
    const std::optional<GrownList> single = as_grown_list(list);
    const std::function<Value(int64_t)> from = [&](int64_t kind) -> Value {
        if (!single || kind == std::ssize(single->types)) return array_of_list(translator, list, {});
        const Scalar type = single->types[kind].type;
        if (type == single->items.type()) return from(kind + 1);
        const Expr has_others = holds_anywhere(translator, single->items.shape, [&](const Exprs& at) {
            Expr is_other = boolean(true);
            for (int64_t i = 0; i < std::ssize(single->types); i++) {
                if (single->types[i].type == type)
                    is_other = is_other & ne((*single->kinds)(at), integer(Scalar::U8, i));
            }
            return is_other;
        });
        return conditional(
            translator, has_others | eq(length_of(list), 0), [&] { return from(kind + 1); },
            [&] { return copy(translator, single->items, type, {0}); });
    };
    return from(0);
}

bool is_grown(const Value& value) {
    return value.is<Builtin>() && value.as<Builtin>()->name.starts_with(prefix);
}

Values columns_of(const Value& value) {
    return is_grown(value) && value.as<Builtin>()->bound[0].is<Builtin>() ? value.as<Builtin>()->bound
                                                                          : Values{};
}

std::optional<GrownList> as_grown_list(const Value& value) {
    if (!is_grown(value) || !columns_of(value).empty()) return std::nullopt;
    auto [list, count] = loaded(*value.as<Builtin>());
    list.items = narrow(list.items, 0, 0, count);
    if (list.kinds) list.kinds = narrow(*list.kinds, 0, 0, count);
    return list;
}

Value ready_to_change(Translator& translator, const Value& value) {
    const auto* list = value.as<Tuple>();
    if (list == nullptr || !list->is_list || list->items.empty()) return value;
    const auto is_like_first = [&](const Value& each) {
        return is_record(each) && items_or_self(each).size() == items_or_self(list->items[0]).size();
    };
    const bool suits =
        std::ranges::all_of(list->items, is_numeric) || std::ranges::all_of(list->items, is_like_first);
    return suits ? grown(translator, value) : value;
}

Value repeated(Translator& translator, const Number& item, Expr count) {
    const Exprs shape = to_shape(translator, python_number(translator.choose(le(0, count), count, 0)));
    GrownList list{generate(translator, shape, {}, [&](const Exprs&) { return item.value; })};
    admit(translator, list, 0, item);
    return stored(list, shape[0]);
}

Value list_over(const Array& items, const Dtype& type) {
    return stored({items, {type}}, items.shape[0]);
}

Value permuted(Translator& translator, const Value& list, const Array& positions) {
    if (!is_grown(list)) translator.unsupported("sorting a long list of items that are not numbers");
    return rearranged(translator, list, [&](Array& items) {
        items = generate(translator, positions.shape, {},
                         [&](const Exprs& at) { return items({positions(at)}); });
        return positions.shape[0];
    });
}

Value replaced_item(Translator& translator, const Value& list, Expr position, const Value& item) {
    return for_each_form(translator, item,
                         [&](const Value& x) { return replaced(translator, list, position, x); });
}

Value appended(Translator& translator, const Value& list, const Value& item) {
    return for_each_form(translator, list, [&](const Value& each) {
        return for_each_form(translator, item, [&](const Value& added) {
            return append_one(translator, grown(translator, each), added);
        });
    });
}

Value with_item(Translator& translator, const Value& list, const Value& key, const Value& item) {
    return for_each_form(translator, list, [&](const Value& each) {
        const Value ready = grown(translator, each);
        const auto place = [&](const Values& x) {
            const Expr given = to_index(translator, x[0]);
            if (ready.is<None>()) translator.fail("IndexError", "list assignment index out of range");
            return python_number(checked_position(translator, given, length_of(ready), 0));
        };
        const Expr position = for_each_case(translator, {key}, place).as<Number>()->value;
        return replaced_item(translator, ready, position, item);
    });
}

std::pair<Value, Value> after_method(Translator& translator, const Value& list, const std::string& method,
                                     const Values& arguments) {
    if (method == "extend") {
        const auto add = [&](const Value& so_far, const Value& item) {
            if (std::ranges::any_of(as_choice(item).cases, &Value::is<Array>))
                translator.unsupported("extend() with arrays for items");
            return appended(translator, so_far, item);
        };
        return {for_each_form(translator, arguments[0],
                              [&](const Value& source) {
                                  return fold_items(translator, items_of(translator, source), 0, list, add);
                              }),
                None{}};
    }
    const Value result = for_each_form(translator, list, [&](const Value& each) {
        const Value ready = grown(translator, each);
        if (method != "pop") return changed(translator, ready, method, arguments);
        return for_each_case(translator, arguments,
                             [&](const Values& x) { return popped(translator, ready, x); });
    });
    if (method != "pop") return {result, None{}};
    return {result.as<Tuple>()->items[0], result.as<Tuple>()->items[1]};
}

Items items_of_list(Translator& translator, const Value& list) {
    return {length_of(list), [&translator, list](Expr position) -> Value {
                if (const auto single = as_grown_list(list)) return item_at(translator, *single, position);
                Tuple row;
                for (const Value& column : columns_of(list))
                    row.items.push_back(item_at(translator, *as_grown_list(column), position));
                return row;
            }};
}

Value get_list_item(Translator& translator, const Value& list, const Value& key) {
    const Expr count = length_of(list);
    const auto* bounds = key.as<Slice>();
    if (bounds == nullptr)
        return items_of_list(translator, list)
            .at(checked_position(translator, to_index(translator, key), count, 0));
    const Array positions = Array::of({Name("positions"), Scalar::I64, {count}, {1}});
    const Array chosen = slice(translator, positions, 0, *bounds);
    return rearranged(translator, list, [&](Array& items) {
        items = generate(translator, chosen.shape, {},
                         [&](const Exprs& at) { return items({chosen(at).operand(0)}); });
        return chosen.shape[0];
    });
}

Array array_of_list(Translator& translator, const Value& list, std::optional<Scalar> dtype) {
    if (const auto single = as_grown_list(list)) {
        const Array& items = single->items;
        if (!dtype && !single->types.empty()) check_dtype(translator, *single);
        // Python's numbers are converted one by one, with checks.
        if (dtype && dtype != items.type() && kind_of(*dtype) < std::max(kind_of(items.type()), 2)) {
            if (!is_integer(*dtype) || !is_integer(items.type()))
                translator.unsupported(describe(list) + " as an array of " + dtype_name(*dtype));
            const auto overflows = [&](const Exprs& at) { return ~fits(items(at), *dtype); };
            translator.check(~holds_anywhere(translator, items.shape, overflows), unrepresentable,
                             "an integer is out of bounds for " + dtype_name(*dtype));
        }
        return copy(translator, items, dtype.value_or(items.type()), row_major(items.rank()));
    }
    translator.check(lt(0, length_of(list)), unrepresentable,
                     "an array of a list that has lost all its tuples");
    std::vector<Array> parts;
    Scalar type = Scalar::Bool;
    for (const Value& column : columns_of(list))
        type = promote(type, parts.emplace_back(array_of_list(translator, column, dtype)).type());
    const Array rows = stack(translator, parts, 1, type);
    return rows.order == row_major(2) ? rows : copy(translator, rows, type, row_major(2));
}

}  // namespace thalweg::python
