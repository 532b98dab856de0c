#include "frontends/python/carrier.h"

#include <algorithm>

#include "analysis/linear.h"

namespace thalweg::python {
namespace {

// The members of a value that is nothing but its members.
std::optional<Values> members(const Value& value) {
    const auto bound = [](Expr each) { return each ? python_number(each) : Value(); };
    if (const auto* tuple = value.as<Tuple>()) return tuple->items;
    if (const auto* range = value.as<Range>())
        return Values{bound(range->start), bound(range->stop), bound(range->step)};
    if (const auto* slice = value.as<Slice>())
        return Values{bound(slice->start), bound(slice->stop), bound(slice->step)};
    if (const auto* method = value.as<Builtin>()) return method->bound;
    if (const auto* iterator = value.as<Iterator>()) return iterator->sources;
    return std::nullopt;
}

Value with_members(const Value& model, const Values& items) {
    const auto bound = [&](size_t i) {
        return items[i].is<Number>() ? items[i].as<Number>()->value : Expr();
    };
    if (model.is<Range>()) return Range{bound(0), bound(1), bound(2)};
    if (model.is<Slice>()) return Slice{bound(0), bound(1), bound(2)};
    if (const auto* method = model.as<Builtin>()) return Builtin{method->name, items};
    if (const auto* iterator = model.as<Iterator>()) return Iterator{iterator->kind, items};
    return Tuple{items, model.as<Tuple>()->is_list, model.as<Tuple>()->named_class};
}

bool have_same_type(const Value& a, const Value& b) {
    if (a.index() != b.index()) return false;
    if (const auto* x = a.as<Number>())
        return x->type() == b.as<Number>()->type() && x->weak == b.as<Number>()->weak;
    if (const auto* x = a.as<Array>()) {
        const Array& y = *b.as<Array>();
        return x->type() == y.type() && x->rank() == y.rank() && x->writability == y.writability;
    }
    if (const auto* x = a.as<Tuple>())
        return x->is_list == b.as<Tuple>()->is_list && x->named_class == b.as<Tuple>()->named_class &&
               x->items.size() == b.as<Tuple>()->items.size();
    if (const auto* x = a.as<Slice>()) {
        const Slice& y = *b.as<Slice>();
        return !x->start == !y.start && !x->stop == !y.stop && !x->step == !y.step;
    }
    if (const auto* x = a.as<Builtin>())
        return x->name == b.as<Builtin>()->name && x->bound.size() == b.as<Builtin>()->bound.size();
    if (const auto* x = a.as<Iterator>())
        return x->kind == b.as<Iterator>()->kind && x->sources.size() == b.as<Iterator>()->sources.size();
    return a.is<Range>() || a == b;
}

bool holds(const Value& value, Varies kinds) {
    if (kinds == Varies::Nothing) return false;
    const Values inner = value.is<Choice>() ? value.as<Choice>()->cases : members(value).value_or(Values{});
    return value.is<Number>() || (value.is<Array>() && kinds == Varies::NumbersAndArrays) ||
           std::ranges::any_of(inner, [&](const Value& each) { return holds(each, kinds); });
}

bool is_same_sum(Expr a, Expr b) {
    return Linear::of(a) == Linear::of(b);
}

// Decides how values cross, from examples of them.
struct Planner {
    Translator& translator;
    const NameSource& outer_names;
    Varies varies;

    // Whether it is in scope where the paths part, and so also where they meet.
    bool is_outer(Expr expr) const {
        return !contains(expr, [&](Expr part) { return part->name && !outer_names.has_issued(part->name); });
    }

    bool is_outer(const Value& value) const {
        Exprs exprs;
        Values inner = members(value).value_or(Values{});
        if (const auto* number = value.as<Number>()) {
            exprs = number->casts;
            exprs.push_back(number->value);
        } else if (const auto* array = value.as<Array>()) {
            exprs = array->shape;
            exprs.push_back((*array)(Exprs(array->rank(), 1)));
            for (const Array::Subscript& subscript : array->subscripts) exprs.push_back(subscript.step);
        } else if (const auto* choice = value.as<Choice>()) {
            exprs = choice->conditions;
            inner = choice->cases;
        }
        const auto check = [&](const auto& each) { return is_outer(each); };
        return std::ranges::all_of(exprs, check) && std::ranges::all_of(inner, check);
    }

    bool is_fixed(const Values& values) const {
        const auto is_first = [&](const Value& value) { return value == values[0]; };
        return !holds(values[0], varies) && std::ranges::all_of(values, is_first) && is_outer(values[0]);
    }

    void plan_array(Carrier::Case& plan, const Values& values, bool is_only_case) const {
        Array model = *values[0].as<Array>();
        // A view is made whichever case holds, so it must be valid in all of them: it starts with no rows.
        plan.extents = model.shape;
        for (int axis = 0; axis < model.rank() && !is_only_case; axis++) {
            Expr& extent = plan.extents[axis];
            if (axis == 0 || !is_outer(extent) ||
                !translator.facts.proves(le(0, extent) & le(extent, max_extent)))
                extent = {};
        }
        plan.is_dense = true;
        plan.has_unit_stride = model.rank() > 0;
        for (const Value& value : values) {
            const Array& array = *value.as<Array>();
            const Exprs strides = array.strides();
            model.is_view = model.is_view && array.is_view;
            plan.is_dense = plan.is_dense &&
                            std::ranges::equal(strides, dense_strides(array.shape, model.order), is_same_sum);
            plan.has_unit_stride = plan.has_unit_stride && strides[model.order.back()] == Expr(1);
            for (int axis = 0; axis < model.rank(); axis++) {
                Expr& extent = plan.extents[axis];
                if (extent &&
                    !(is_outer(array.shape[axis]) && translator.assume(eq(extent, array.shape[axis]))))
                    extent = {};
            }
        }
        plan.model = model;
    }

    Carrier::Case plan_case(const Values& values, bool is_only_case) const {
        Carrier::Case plan{values[0]};
        const std::optional<Values> first = members(values[0]);
        plan.is_fixed = !values[0].is<Number>() && is_fixed(values);
        if (plan.is_fixed) return plan;

        if (values[0].is<Array>()) plan_array(plan, values, is_only_case);
        for (size_t i = 0; first && i < first->size(); i++) {
            Values column;
            for (const Value& value : values) column.push_back((*members(value))[i]);
            plan.items.push_back(plan_carrier(column, is_only_case));
        }
        return plan;
    }

    Carrier plan_carrier(const Values& values, bool is_always_set = true) const {
        constexpr size_t max_cases = 8;
        if (is_fixed(values)) return {values[0]};
        std::vector<Values> groups;
        for (const Value& value : values) {
            for (const Value& each : as_choice(value).cases) {
                const auto group =
                    std::ranges::find_if(groups, [&](const Values& g) { return have_same_type(g[0], each); });
                (group == groups.end() ? groups.emplace_back() : *group).push_back(each);
            }
        }
        if (groups.size() > max_cases)
            translator.unsupported("a variable that takes more than 8 different types");
        Carrier carrier;
        for (const Values& group : groups)
            carrier.cases.push_back(plan_case(group, is_always_set && groups.size() == 1));
        return carrier;
    }
};

// The types of Carrier::registers.
std::vector<Scalar> register_types(const Carrier& carrier) {
    std::vector<Scalar> types;
    for (const Carrier::Case& each : carrier.cases) {
        const auto* number = each.model.as<Number>();
        if (number != nullptr && std::ranges::find(types, number->type()) == types.end())
            types.push_back(number->type());
    }
    if (carrier.cases.size() > 1) types.insert(types.begin(), Scalar::I64);
    return types;
}

int64_t case_for(const Carrier& carrier, const Value& value) {
    const auto matches = [&](const Carrier::Case& each) { return have_same_type(each.model, value); };
    return std::ranges::find_if(carrier.cases, matches) - carrier.cases.begin();
}

// select(), in the form that tells the prover most.
Expr either(Expr condition, Expr then, Expr otherwise) {
    if (then.scalar() != Scalar::Bool || then == otherwise) return select(condition, then, otherwise);
    if (otherwise == condition || is_false(otherwise)) return condition & then;
    if (then == ~condition || is_false(then)) return ~condition & otherwise;
    if (otherwise == ~condition || is_true(otherwise)) return ~condition | then;
    return then == condition || is_true(then) ? condition | otherwise : select(condition, then, otherwise);
}

// The contents of Carrier::registers; null where the value has nothing to put.
Exprs encode(const Carrier& carrier, const Value& value) {
    const Choice choice = as_choice(value);
    const std::vector<Scalar> types = register_types(carrier);
    Exprs contents(types.size());
    for (size_t i = choice.cases.size(); i-- > 0;) {
        const auto* number = choice.cases[i].as<Number>();
        for (size_t r = 0; r < types.size(); r++) {
            const bool is_position = r == 0 && carrier.cases.size() > 1;
            if (!is_position && number == nullptr) continue;
            const Expr content =
                is_position ? Expr(case_for(carrier, choice.cases[i])) : number->as(types[r]);
            contents[r] = contents[r] ? either(choice.conditions[i], content, contents[r]) : content;
        }
    }
    return contents;
}

// The value, given the contents of Carrier::registers and a way to get the cases that are not numbers.
Value decode(const Carrier& carrier, Exprs contents,
             const std::function<Value(const Carrier::Case&)>& other) {
    const Expr position = carrier.cases.size() > 1 ? contents[0] : Expr(0);
    if (carrier.cases.size() > 1) contents.erase(contents.begin());
    Choice choice;
    for (const Carrier::Case& each : carrier.cases) {
        choice.conditions.push_back(eq(position, std::ssize(choice.cases)));
        if (const auto* number = each.model.as<Number>()) {
            const Expr own = *std::ranges::find(contents, number->type(), &Expr::scalar);
            choice.cases.emplace_back(Number{own, number->weak, contents.size() > 1 ? contents : Exprs{}});
        } else {
            choice.cases.push_back(each.is_fixed ? each.model : other(each));
        }
    }
    return choice.cases.size() == 1 ? choice.cases[0] : Value(choice);
}

void store_all(Builder& b, const Exprs& places, const Exprs& contents) {
    for (size_t i = 0; i < places.size(); i++) {
        if (places[i] && contents[i]) b.store(places[i], contents[i]);
    }
}

void store_case(Translator& translator, const Carrier::Case& plan, const Value& value) {
    if (const auto* array = value.as<Array>()) {
        translator.emit(Hold{plan.slot.name, as_container(translator, *array).name});
        store_all(translator.b, plan.extent_registers, array->shape);
        store_all(translator.b, plan.stride_registers, array->strides());
    }
    const Values items = members(value).value_or(Values{});
    for (size_t i = 0; i < items.size(); i++) store_carrier(translator, plan.items[i], items[i]);
}

Array load_array(Translator& translator, const Carrier::Case& plan) {
    const Array& model = *plan.model.as<Array>();
    Exprs shape = plan.extents;
    for (int axis = 0; axis < model.rank(); axis++) {
        if (!shape[axis]) shape[axis] = translator.let(plan.extent_registers[axis], "n");
    }
    Exprs strides = dense_strides(shape, model.order);
    for (int axis = 0; axis < model.rank(); axis++) {
        if (plan.stride_registers[axis])
            strides[axis] = translator.let(plan.stride_registers[axis], "stride");
    }
    Array array = view_of_slot(translator, plan.slot, shape, strides, model.order);
    array.writability = model.writability;
    array.is_view = model.is_view;
    return array;
}

}  // namespace

Choice as_choice(const Value& value) {
    return value.is<Choice>() ? *value.as<Choice>() : Choice{{boolean(true)}, {value}};
}

Carrier plan_carrier(Translator& translator, const Values& values, const NameSource& outer_names,
                     Varies varies) {
    return Planner{translator, outer_names, varies}.plan_carrier(values);
}

bool is_same_plan(const Carrier& a, const Carrier& b) {
    const auto is_view = [](const Carrier::Case& x) {
        return x.model.is<Array>() && x.model.as<Array>()->is_view;
    };
    const auto is_same_case = [&](const Carrier::Case& x, const Carrier::Case& y) {
        return x.is_fixed == y.is_fixed && x.extents == y.extents && x.is_dense == y.is_dense &&
               is_view(x) == is_view(y) && x.has_unit_stride == y.has_unit_stride &&
               std::ranges::equal(x.items, y.items, is_same_plan);
    };
    return a.fixed.has_value() == b.fixed.has_value() && std::ranges::equal(a.cases, b.cases, is_same_case);
}

void declare_carrier(Translator& translator, Carrier& carrier, const std::string& hint) {
    // A case that does not hold is loaded too, so every register starts with a value.
    const auto new_register = [&](Scalar type) {
        const Expr place = translator.b.declare_register(type, hint);
        translator.b.store(place, integer(type, 0));
        return place;
    };
    for (const Scalar type : register_types(carrier)) carrier.registers.push_back(new_register(type));
    for (Carrier::Case& each : carrier.cases) {
        for (Carrier& item : each.items) declare_carrier(translator, item, hint);
        const auto* array = each.model.as<Array>();
        if (array == nullptr || each.is_fixed) continue;
        each.slot = {translator.names.fresh(hint), array->type(), {}, {}, Space::Slot};
        translator.emit(Declare{each.slot});
        for (int axis = 0; axis < array->rank(); axis++) {
            const bool knows_stride = each.is_dense || (each.has_unit_stride && axis == array->order.back());
            each.extent_registers.push_back(each.extents[axis] ? Expr() : new_register(Scalar::I64));
            each.stride_registers.push_back(knows_stride ? Expr() : new_register(Scalar::I64));
        }
    }
}

void store_carrier(Translator& translator, const Carrier& carrier, const Value& value) {
    if (carrier.fixed) return;
    store_all(translator.b, carrier.registers, encode(carrier, value));
    const Choice choice = as_choice(value);
    for (size_t i = 0; i < choice.cases.size(); i++) {
        const Carrier::Case& plan = carrier.cases[case_for(carrier, choice.cases[i])];
        if (plan.is_fixed || plan.model.is<Number>()) continue;
        const Block stores = translator.collect([&] { store_case(translator, plan, choice.cases[i]); }).block;
        if (choice.cases.size() == 1) translator.b.append(stores);
        if (choice.cases.size() > 1) translator.emit(Branch{choice.conditions[i], stores, {}, {}});
    }
}

Value load_carrier(Translator& translator, const Carrier& carrier) {
    if (carrier.fixed) return *carrier.fixed;
    Exprs contents = carrier.registers;
    for (Expr& content : contents) content = translator.let(content);
    return decode(carrier, contents, [&](const Carrier::Case& plan) -> Value {
        if (plan.model.is<Array>()) return load_array(translator, plan);
        Values items;
        for (const Carrier& item : plan.items) items.push_back(load_carrier(translator, item));
        return with_members(plan.model, items);
    });
}

Value select_numbers(Translator& translator, Expr condition, const Value& then, const Value& otherwise) {
    const Carrier carrier =
        Planner{translator, translator.names, Varies::Numbers}.plan_carrier({then, otherwise});
    Exprs contents = encode(carrier, then);
    const Exprs others = encode(carrier, otherwise);
    for (size_t i = 0; i < contents.size(); i++) contents[i] = either(condition, contents[i], others[i]);
    return decode(carrier, contents, {});
}

}  // namespace thalweg::python
