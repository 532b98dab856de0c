#include "frontends/python/protocols.h"

#include <algorithm>

#include "frontends/python/calls.h"
#include "frontends/python/conversions.h"
#include "frontends/python/dicts.h"
#include "frontends/python/failures.h"
#include "frontends/python/objects.h"
#include "frontends/python/operators.h"
#include "frontends/python/shared_lists.h"
#include "frontends/python/strings.h"

namespace thalweg::python {
namespace {

bool is_special(const Value& value) {
    return holds_any(value, [](const Value& part) {
        return part.is<Object>() || part.is<std::string>() ||
               (part.is<Tuple>() && part.as<Tuple>()->named_class) ||
               (part.is<Builtin>() && part.as<Builtin>()->bound.empty());
    });
}

// The name of the operator's special method, without its underscores.
std::string stem_of(std::string_view ufunc) {
    static const std::map<std::string_view, const char*> stems{
        {"subtract", "sub"},    {"multiply", "mul"},  {"divide", "truediv"},    {"floor_divide", "floordiv"},
        {"remainder", "mod"},   {"power", "pow"},     {"left_shift", "lshift"}, {"right_shift", "rshift"},
        {"bitwise_and", "and"}, {"bitwise_or", "or"}, {"bitwise_xor", "xor"},   {"negative", "neg"},
        {"positive", "pos"},    {"absolute", "abs"},  {"equal", "eq"},          {"not_equal", "ne"},
        {"less", "lt"},         {"less_equal", "le"}, {"greater", "gt"},        {"greater_equal", "ge"}};
    const auto found = stems.find(ufunc);
    return found != stems.end() ? found->second : std::string(ufunc);
}

std::string reflection_of(const std::string& stem) {
    static const std::map<std::string, std::string> mirrors{{"eq", "eq"}, {"ne", "ne"}, {"lt", "gt"},
                                                            {"gt", "lt"}, {"le", "ge"}, {"ge", "le"}};
    return mirrors.contains(stem) ? mirrors.at(stem) : "r" + stem;
}

// The method's result, unless there is none or it gives NotImplemented.
std::optional<Value> try_method(Translator& translator, const Value& object, const std::string& stem,
                                const Values& arguments) {
    const std::optional<Value> method = special_method(translator, object, "__" + stem + "__");
    if (!method) return std::nullopt;
    Value result = call(translator, *method, {arguments, {}});
    const auto declines = [](const Value& each) { return describe(each) == "a NotImplementedType object"; };
    if (declines(result)) return std::nullopt;
    if (std::ranges::any_of(as_choice(result).cases, declines))
        translator.unsupported("an operator that may give NotImplemented");
    return result;
}

bool is_numpy(const Value& value) {
    return value.is<Array>() || (value.is<Number>() && !value.as<Number>()->weak);
}

// A member of an enum that is also an int or a str compares as one.
Value comparable(Translator& translator, const Value& value) {
    if (!has_form(translator, value, Form::Object)) return value;
    const Value is_mixed =
        translator.host.ask(translator, "is_mixed_enum", {instance_of(translator, value)->type});
    return is_mixed == python_number(boolean(true))
               ? field(translator, *value.as<Object>(), std::string("_value_"))
               : value;
}

std::optional<Value> by_methods(Translator& translator, const std::string& stem, const Value& left,
                                const Value& right) {
    const std::optional<Object> first = class_of(translator, left);
    const std::optional<Object> second = class_of(translator, right);
    if (first && second && first != second && is_subclass(translator, *second, *first))
        translator.unsupported("an operator on objects of a class and its subclass");
    if (auto result = try_method(translator, left, stem, {right})) return result;
    if (stem == "ne") {
        if (const auto same = try_method(translator, left, "eq", {right}))
            return python_number(~test(translator, *same));
    }
    // NumPy would take the object for an array's element.
    if (is_numpy(left) || (stem == "ne" && special_method(translator, right, "__eq__"))) {
        if (right.is<Tuple>() || !second) return std::nullopt;
        translator.unsupported("an operator on " + describe(left) + " and " + describe(right));
    }
    return try_method(translator, right, reflection_of(stem), {left});
}

Value on_types(Translator& translator, std::string_view name, const Value& left, const Value& right) {
    const std::string stem = stem_of(name);
    const bool is_equality = stem == "eq" || stem == "ne";
    if (!reflection_of(stem).starts_with('r')) {
        const Values pair{comparable(translator, left), comparable(translator, right)};
        if (pair != Values{left, right} && !is_numpy(left) && !is_numpy(right))
            return operate(translator, name, pair[0], pair[1]);
    }
    if (const std::optional<Value> result = by_methods(translator, stem, left, right)) return *result;
    if (const auto result = string_operator(translator, stem, left, right)) return *result;
    const auto is_by_identity = [&](const Value& x) {
        return x.is<Object>() &&
               (instance_of(translator, x) == nullptr || has_form(translator, x, Form::Object));
    };
    if (is_equality && is_constant(left) && is_constant(right))
        return translator.host.ask(translator, "compare", {stem, left, right});
    const auto is_plain = [&](const Value& x) {
        return x.is<None>() || x.is<std::string>() || (x.is<Number>() && !is_numpy(x)) ||
               (is_by_identity(x) && x.as<Object>()->kind != Object::Kind::Other);
    };
    if (is_equality && (is_by_identity(left) || is_by_identity(right)) && is_plain(left) && is_plain(right)) {
        const Expr same = is_identical(translator, left, right);
        return python_number(stem == "eq" ? same : ~same);
    }
    if ((stem == "add" || stem == "mul") && !left.is<Array>() && !right.is<Array>())
        return sequence_operator(translator, name, contents(translator, left), contents(translator, right));
    return binary_operator(translator, name, opened(translator, left), opened(translator, right));
}

Value for_each_pair(Translator& translator, const Value& left, const Value& right,
                    const std::function<Value(const Value&, const Value&)>& use) {
    return for_each_type(translator, left, [&](const Value& a) {
        return for_each_type(translator, right, [&](const Value& b) { return use(a, b); });
    });
}

bool is_mapping(Translator& translator, const Value& value) {
    return has_form(translator, value, Form::Dict) || has_form(translator, value, Form::Set);
}

Expr are_identical(Translator& translator, const Value& left, const Value& right) {
    const auto is_closure = [](const Value& x) {
        return members_of(x, closure_name) != nullptr ||
               (x.is<Object>() && x.as<Object>()->kind == Object::Kind::Closure);
    };
    const auto is_unique = [](const Value& x) {
        return x.is<Object>() || (x.is<Builtin>() && x.as<Builtin>()->bound.empty());
    };
    // What is too large or too deep to be read may be an object that was read elsewhere.
    const auto may_be_unread = [&](const Value& a, const Value& b) {
        return has_form(translator, a, Form::Opaque) && (b.is<Tuple>() || b.is<BigInteger>());
    };
    if (!(is_closure(left) && is_closure(right)) && !may_be_unread(left, right) &&
        !may_be_unread(right, left)) {
        if (is_unique(left) || is_unique(right)) return boolean(left == right);
        if (left.index() != right.index() && !left.is<Builtin>() && !right.is<Builtin>())
            return boolean(false);
    }
    return is_same_object(translator, left, right);
}

}  // namespace

Value for_each_type(Translator& translator, const Value& value,
                    const std::function<Value(const Value&)>& use) {
    if (!value.is<Choice>()) return use(value);
    const Value sealed = map_parts(value, [](const Value& each) { return Builtin{"", {each}}; });
    return for_each_case(translator, {sealed},
                         [&](const Values& x) { return use(x[0].as<Builtin>()->bound[0]); });
}

bool is_constant(const Value& value) {
    return !holds_any(value, [](const Value& part) {
        if (const auto* number = part.as<Number>()) return !number->value.is(ExprKind::Constant);
        if (const auto* object = part.as<Object>())
            return object->kind == Object::Kind::Closure || object->kind == Object::Kind::Instance;
        if (const auto* builtin = part.as<Builtin>()) return !builtin->bound.empty();
        if (const auto* tuple = part.as<Tuple>()) return tuple->named_class.has_value();
        return !part.is<None>() && !part.is<std::string>() && !part.is<Dtype>() && !part.is<Ellipsis>();
    });
}

bool is_string(const Value& value) {
    return value.is<std::string>() || members_of(value, string_name) != nullptr;
}

Value operate(Translator& translator, std::string_view name, const Value& operand) {
    if (!is_special(operand)) return unary_operator(translator, name, operand);
    return for_each_type(translator, operand, [&](const Value& each) {
        const std::optional<Value> result = try_method(translator, each, stem_of(name), {});
        return result ? *result : unary_operator(translator, name, each);
    });
}

Value operate(Translator& translator, std::string_view name, const Value& left, const Value& right) {
    if (!is_special(left) && !is_special(right)) return sequence_operator(translator, name, left, right);
    return for_each_pair(translator, left, right,
                         [&](const Value& a, const Value& b) { return on_types(translator, name, a, b); });
}

Value operate_in_place(Translator& translator, std::string_view name, const Value& left, const Value& right) {
    if (!is_special(left) && !is_special(right) && !holds_any(left, is_bare_list))
        return in_place_operator(translator, name, left, right);
    return for_each_pair(translator, left, right, [&](const Value& a, const Value& b) {
        if (a.is<Array>()) return in_place_operator(translator, name, a, opened(translator, b));
        if (is_bare_list(a)) share_lists(translator, "a change to a list");
        if (has_form(translator, a, Form::List) && name == "add" && !is_numpy(b)) {
            call_list_method(translator, a, "extend", {b});
            return a;
        }
        if (a.is<Object>() && !has_form(translator, a, Form::Object))
            translator.unsupported("this operator on " + describe(a));
        const std::optional<Value> result = try_method(translator, a, "i" + stem_of(name), {b});
        return result ? *result : on_types(translator, name, a, b);
    });
}

Expr test(Translator& translator, const Value& value) {
    if (!is_special(value)) return truth(translator, value);
    return truth(translator, for_each_type(translator, value, [&](const Value& each) {
                     if (const std::optional<Value> result = try_method(translator, each, "bool", {}))
                         return python_number(test(translator, *result));
                     if (has_form(translator, each, Form::List) || is_mapping(translator, each) ||
                         special_method(translator, each, "__len__"))
                         return python_number(truth(translator, length_of(translator, each)));
                     const auto* object = each.as<Object>();
                     const bool is_true = has_form(translator, each, Form::Object) || is_function(each) ||
                                          (object != nullptr && object->kind == Object::Kind::Module);
                     return python_number(is_true ? boolean(true) : truth(translator, each));
                 }));
}

Expr is_identical(Translator& translator, const Value& left, const Value& right) {
    const Choice first = as_choice(left);
    const Choice second = as_choice(right);
    Expr same = boolean(false);
    for (size_t i = 0; i < first.cases.size(); i++) {
        for (size_t j = 0; j < second.cases.size(); j++) {
            same = same | (first.conditions[i] & second.conditions[j] &
                           are_identical(translator, first.cases[i], second.cases[j]));
        }
    }
    return same;
}

Expr is_among(Translator& translator, const Value& item, const Value& container) {
    if (const auto* range = container.as<Range>();
        range != nullptr && item.is<Number>() && range->step == Expr(1)) {
        if (const Expr whole = try_index(translator, item))
            return le(range->start, whole) & lt(whole, range->stop);
    }
    if (!is_special(item) && !is_special(container)) return is_member(translator, item, container);
    return test(translator, for_each_type(translator, container, [&](const Value& each) -> Value {
                    const Values* view = members_of(each, view_name);
                    if (view != nullptr && (*view)[1] == Value(std::string("keys")))
                        return python_number(is_among(translator, item, (*view)[0]));
                    if (is_mapping(translator, each)) return python_number(has_key(translator, each, item));
                    if (const auto result = try_method(translator, each, "contains", {item})) return *result;
                    if (each.is<std::string>()) return operate(translator, "contains", each, item);
                    return for_each_type(translator, all_items(translator, each), [&](const Value& items) {
                        if (!items.is<Tuple>()) return python_number(is_member(translator, item, items));
                        Expr found = boolean(false);
                        for (const Value& other : items.as<Tuple>()->items) {
                            if (is_true(found)) break;
                            const bool are_plain = !is_special(item) && !is_special(other);
                            found = found |
                                    (are_plain ? is_member(translator, item, Tuple{{other}})
                                               : test(translator, operate(translator, "equal", other, item)));
                        }
                        return python_number(found);
                    });
                }));
}

Value length_of(Translator& translator, const Value& value) {
    return for_each_type(translator, value, [&](const Value& each) -> Value {
        if (each.is<Iterator>() && each.as<Iterator>()->kind != Iterator::Kind::Flat)
            translator.fail("TypeError", "an iterator has no len()");
        if (each.is<std::string>())
            return translator.host.ask(translator, "string_method", {each, std::string("__len__"), Tuple{}});
        if (const Values* view = members_of(each, view_name)) return length_of(translator, (*view)[0]);
        if (is_mapping(translator, each)) return count_keys(translator, each);
        if (const std::optional<Value> result = try_method(translator, each, "len", {})) {
            const Expr count = to_index(translator, *result);
            translator.check(le(0, count), "ValueError", "__len__() should return >= 0");
            return python_number(count);
        }
        return for_each_type(translator, contents(translator, each), [&](const Value& items) {
            return python_number(items_of(translator, items).count);
        });
    });
}

Value read_item(Translator& translator, const Value& object, const Value& key) {
    if (!is_special(object)) return get_item(translator, object, opened(translator, key));
    return for_each_type(translator, object, [&](const Value& each) {
        if (has_form(translator, each, Form::Dict)) return entry_of(translator, each, key);
        if (each.is<std::string>()) return string_item(translator, each, key);
        if (const std::optional<Value> result = try_method(translator, each, "getitem", {key}))
            return *result;
        return for_each_type(translator, contents(translator, each), [&](const Value& items) {
            return get_item(translator, items, opened(translator, key));
        });
    });
}

void write_item(Translator& translator, const Value& object, const Value& key, const Value& value) {
    const bool deletes = value.is<Unbound>();
    if (!deletes && !is_special(object) && !holds_any(object, is_bare_list)) {
        set_item(translator, object, opened(translator, key), opened(translator, value));
        return;
    }
    for_each_type(translator, object, [&](const Value& each) {
        if (is_bare_list(each)) share_lists(translator, "a change to a list");
        if (has_form(translator, each, Form::List)) {
            call_list_method(translator, each, deletes ? "pop" : "__setitem__",
                             deletes ? Values{key} : Values{key, value});
        } else if (has_form(translator, each, Form::Dict)) {
            if (deletes) entry_of(translator, each, key);
            set_entry(translator, each, key, value);
        } else if (const auto method =
                       special_method(translator, each, deletes ? "__delitem__" : "__setitem__")) {
            call(translator, *method, {deletes ? Values{key} : Values{key, value}, {}});
        } else if (deletes) {
            translator.unsupported("'del' of an item of " + describe(each));
        } else {
            set_item(translator, each, opened(translator, key), opened(translator, value));
        }
        return Value();
    });
}

Value mapped(const Value& source, const std::string& builtin, const Values& bound) {
    return Iterator{Iterator::Kind::Mapped, {source, Builtin{builtin, bound}}};
}

Value iterable_of(Translator& translator, const Value& value) {
    if (value.is<Choice>())
        return map_parts(value, [&](const Value& each) { return iterable_of(translator, each); });
    if (const Values* view = members_of(value, view_name))
        return iterate_dict(translator, (*view)[0], *(*view)[1].as<std::string>());
    if (has_form(translator, value, Form::Dict)) return iterate_dict(translator, value, "keys");
    if (has_form(translator, value, Form::List)) return iterate_list(translator, value);
    if (value.is<std::string>()) return translator.host.ask(translator, "characters", {value});
    return value;
}

Value all_items(Translator& translator, const Value& value) {
    if (value.is<Choice>())
        return map_parts(value, [&](const Value& each) { return all_items(translator, each); });
    if (has_form(translator, value, Form::List)) return contents(translator, value);
    const auto* iterator = value.as<Iterator>();
    const Values* test_of = iterator != nullptr && iterator->kind == Iterator::Kind::Mapped
                                ? members_of(iterator->sources[1], "filter()")
                                : nullptr;
    return test_of != nullptr ? filtered(translator, iterator->sources[0], (*test_of)[0])
                              : iterable_of(translator, value);
}

std::vector<size_t> iterated_objects(const Value& iterable) {
    std::vector<size_t> ids;
    holds_any(iterable, [&](const Value& part) {
        for (const char* name : {"list.__getitem__", "dict.item()"}) {
            if (const Values* bound = members_of(part, name)) ids.push_back((*bound)[0].as<Object>()->id);
        }
        return false;
    });
    return ids;
}

std::optional<Value> container_method(Translator& translator, const Value& object, const std::string& name) {
    if (is_string(object)) return Builtin{"str.method()", {object, name}};
    const bool is_list = is_bare_list(object) || has_form(translator, object, Form::List);
    const std::string kind = is_list                                    ? "list."
                             : object.is<Tuple>()                       ? "tuple."
                             : has_form(translator, object, Form::Dict) ? "dict."
                             : has_form(translator, object, Form::Set)  ? "set."
                                                                        : "";
    if (kind.empty() || !is_defined(kind + name)) return std::nullopt;
    return Builtin{kind + name, {object}};
}

}  // namespace thalweg::python
