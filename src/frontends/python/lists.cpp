#include "frontends/python/lists.h"

#include <algorithm>

#include "array/bins.h"
#include "frontends/python/conversions.h"
#include "frontends/python/join.h"

namespace thalweg::python {
namespace {

constexpr std::string_view prefix = "a list of";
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
        const Expr capacity = translator.let(count * 2, "capacity");
        GrownList larger{moved(translator, list.items, list.items.type(), count, capacity), list.types};
        if (list.kinds) larger.kinds = moved(translator, *list.kinds, Scalar::U8, count, capacity);
        return stored(larger, count);
    };
    return conditional(
        translator, lt(count, list.items.shape[0]), [&] { return stored(list, count); }, grown);
}

Value append_one(Translator& translator, const Value& before, const Value& item) {
    const auto* number = item.as<Number>();
    const auto* array = item.as<Array>();
    if (number == nullptr && array == nullptr)
        translator.unsupported("a list of " + describe(item) + " that grows in a loop");
    Exprs shape = array != nullptr ? array->shape : Exprs{};
    shape.insert(shape.begin(), array != nullptr ? 1 : first_capacity);
    auto [list, count] =
        before.is<Builtin>()
            ? loaded(*before.as<Builtin>())
            : std::pair(GrownList{allocate(translator, type_of(to_operand(translator, item)), shape)},
                        Expr(0));
    bool suits = list.items.shape.size() == shape.size() &&
                 (array == nullptr || (array->rank() > 0 && array->type() == list.items.type()));
    for (size_t axis = 1; suits && axis < shape.size(); axis++)
        suits = translator.insist(eq(list.items.shape[axis], shape[axis]));
    if (!suits)
        translator.unsupported("a list that grows in a loop, of items that may differ in shape or dtype");
    const int64_t kind = number != nullptr ? admit(translator, list, count, *number) : 0;
    list = loaded(*with_room(translator, list, count).as<Builtin>()).first;
    const Array place = pick(list.items, 0, count);
    if (array != nullptr) {
        translator.b.maps(array->shape,
                          [&](const Exprs& at) { translator.b.store(place(at), (*array)(at)); });
    } else {
        const Expr value = cast(place.type(), number->value);
        if (is_integer(number->type()) && !is_integer(place.type())) {
            translator.check(eq(cast(number->type(), cast(real_part(place.type()), value)), number->value),
                             unrepresentable, "a list holds floats and an integer that no float equals");
        }
        translator.b.store(place({}), value);
    }
    if (list.kinds) translator.b.store((*list.kinds)({count}), integer(Scalar::U8, kind));
    return stored(list, translator.index(count + 1));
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

}  // namespace

std::optional<GrownList> as_grown_list(const Value& value) {
    if (!value.is<Builtin>() || !value.as<Builtin>()->name.starts_with(prefix)) return std::nullopt;
    auto [list, count] = loaded(*value.as<Builtin>());
    list.items = narrow(list.items, 0, 0, count);
    if (list.kinds) list.kinds = narrow(*list.kinds, 0, 0, count);
    return list;
}

Value appended(Translator& translator, const Value& list, const Value& item) {
    return for_each_case(translator, {list, item}, [&](const Values& x) {
        if (as_grown_list(x[0])) return append_one(translator, x[0], x[1]);
        if (!x[0].is<Tuple>()) translator.unsupported("an append to " + describe(x[0]));
        Value result;
        for (const Value& each : x[0].as<Tuple>()->items) result = append_one(translator, result, each);
        return append_one(translator, result, x[1]);
    });
}

Items items_of(Translator& translator, const GrownList& list) {
    return {list.items.shape[0],
            [&translator, list](Expr position) { return item_at(translator, list, position); }};
}

Value get_item(Translator& translator, const GrownList& list, const Value& key) {
    const auto* bounds = key.as<Slice>();
    if (bounds == nullptr)
        return item_at(translator, list,
                       checked_position(translator, to_index(translator, key), list.items.shape[0], 0));
    // np.array of a part has the type of those items alone, and of none is float64 with one axis.
    if (list.types.empty() ||
        std::ranges::any_of(list.types, [](const Dtype& each) { return each.type != Scalar::F64; }))
        translator.unsupported("a slice of a list that grows in a loop, unless it holds floats");
    GrownList part{slice(translator, list.items, 0, *bounds), list.types};
    if (list.kinds) part.kinds = slice(translator, *list.kinds, 0, *bounds);
    return stored(part, part.items.shape[0]);
}

}  // namespace thalweg::python
