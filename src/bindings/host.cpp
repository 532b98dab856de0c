#include "bindings/host.h"

#include <algorithm>
#include "frontends/python/records.h"

#include "frontends/python/desugar.h"
#include "frontends/python/shared_lists.h"

namespace thalweg::bindings {
namespace {

using namespace python;

nb::object helper(const char* name) {
    return nb::module_::import_("thalweg._objects").attr(name);
}

}  // namespace

std::string text_of(nb::handle text) {
    const auto bytes =
        nb::steal<nb::bytes>(PyUnicode_AsEncodedString(text.ptr(), "utf-8", "backslashreplace"));
    if (!bytes.is_valid()) throw nb::python_error();
    return {bytes.c_str(), bytes.size()};
}

std::optional<__int128> wide_integer(nb::handle integer) {
    int overflow = 0;
    const int64_t high = PyLong_AsLongLongAndOverflow((integer >> nb::int_(64)).ptr(), &overflow);
    if (overflow != 0) return std::nullopt;
    return (static_cast<__int128>(high) << 64) | PyLong_AsUnsignedLongLongMask(integer.ptr());
}

Location location_of(nb::handle function) {
    if (!PyFunction_Check(function.ptr())) return {};
    const nb::object code = function.attr("__code__");
    return {Name(text_of(code.attr("co_filename"))), nb::cast<int>(code.attr("co_firstlineno"))};
}

size_t PythonHost::keep(nb::handle object) {
    const auto [entry, is_new] = ids_.try_emplace(object.ptr(), kept.size());
    if (is_new) kept.append(object);
    return entry->second;
}

PyObject* PythonHost::interned(const std::string& text) {
    const nb::object key = nb::steal(PyUnicode_InternFromString(text.c_str()));
    keep(key);
    return key.ptr();
}

Value PythonHost::classify(nb::handle object) {
    if (object.is_none()) return None{};
    if (object.ptr() == Py_Ellipsis) return Ellipsis{};
    if (PyUnicode_CheckExact(object.ptr())) return text_of(object);
    if (const auto big = PyLong_CheckExact(object.ptr()) ? wide_integer(object) : std::nullopt)
        return BigInteger{*big};
    const nb::object answer = helper("classify")(object);
    const std::string kind = text_of(answer[0]);
    const nb::object subject = answer[1];
    const std::string name = text_of(answer[2]);
    if (kind == "builtin") return Builtin{builtins_.try_emplace(name, keep(subject)).first->first, {}};
    if (kind == "dtype" || kind == "numpy class" || kind == "python class") {
        const auto type = scalar_of(reinterpret_cast<PyArray_Descr*>(subject.ptr()));
        const auto form = kind == "numpy class" ? Dtype::Form::NumpyClass : Dtype::Form::PythonClass;
        if (type) return Dtype{*type, kind == "dtype" ? Dtype::Form::Descriptor : form};
    }
    Object result{Object::Kind::Other, keep(kind == "numpy class" ? object : nb::handle(subject)), name};
    if (kind == "module") result.kind = Object::Kind::Module;
    if (kind == "exception") result.kind = Object::Kind::ExceptionClass;
    if (kind == "class") result.kind = Object::Kind::Class;
    if (kind == "function") result.kind = Object::Kind::Function;
    return result;
}

Value PythonHost::take(Translator& translator, const std::string& hint) {
    const Token token = description_.tokens[taken_.tokens++];
    const auto next_cell = [&]() -> const thalweg_cell& { return description_.scalars[taken_.scalars++]; };
    if (token.object != nullptr) keep(token.object);
    switch (token.kind) {
        case Token::Kind::Missing: return Unbound{};
        case Token::Kind::PythonNumber:
        case Token::Kind::NumpyNumber:
            return number_parameter(translator, hint, Constant::read(token.type.type, next_cell().bytes),
                                    token.kind == Token::Kind::PythonNumber);
        case Token::Kind::Array:
            return array_parameter(translator, hint, token.type, [&] { return next_cell().integer; });
        case Token::Kind::Records:
            return records_parameter(translator, hint, token.type, static_cast<Records::Form>(token.count),
                                     Object{Object::Kind::Other, keep(token.object)},
                                     [&] { return next_cell().integer; });
        case Token::Kind::Builtin: {
            const Values parts = take(translator, hint).as<Tuple>()->items;
            return Builtin{*parts[0].as<std::string>(), {parts.begin() + 1, parts.end()}};
        }
        case Token::Kind::Keyword:
        case Token::Kind::Identity: return classify(token.object);
        case Token::Kind::Instance: return instance(translator, token.object, token.type.order);
        case Token::Kind::Tuple:
        case Token::Kind::List: break;
    }
    Tuple tuple{{}, token.kind == Token::Kind::List};
    for (int i = 0; i < token.count; i++) tuple.items.push_back(take(translator, hint));
    if (!tuple.is_list) return tuple;
    Value list = instance(translator, reinterpret_cast<PyObject*>(&PyList_Type), token.type.order);
    Instance& known = *instance_of(translator, list);
    if (!known.is_read && !known.is_only_appended_to) {
        known.initial = {{std::string("items"), tuple}};
        known.is_read = true;
        unresolved_.push_back(list.as<Object>()->id);
    }
    return list;
}

Value PythonHost::instance(Translator& translator, nb::handle type, size_t input) {
    static const std::map<std::string, Form> forms{
        {"object", Form::Object}, {"list", Form::List}, {"dict", Form::Dict}, {"set", Form::Set}};
    const nb::object answer = helper("classify_instance")(type);
    const std::string kind = text_of(answer[0]);
    if (kind == "builtin") return Builtin{text_of(answer[1]), {}};
    Object known = given_instance(
        translator, {.form = forms.contains(kind) ? forms.at(kind) : Form::Opaque,
                     .type = {Object::Kind::Class, keep(type), text_of(type.attr("__qualname__"))},
                     .description = text_of(answer[1]),
                     .input = input});
    if (kind == "named tuple") named_tuples_.insert(known.id);
    return known;
}

Value PythonHost::resolved(Translator& translator, const Value& value) {
    for (const size_t list : std::exchange(unresolved_, {})) {
        const Value items = resolved(translator, Value(translator.world->instances[list].initial[0].second));
        translator.world->instances[list].initial[0].second = items;
    }
    if (instance_of(translator, value) == nullptr || !named_tuples_.contains(value.as<Object>()->id))
        return value.is<Tuple>()
                   ? map_parts(value, [&](const Value& item) { return resolved(translator, item); })
                   : value;
    const Instance tuple = *instance_of(translator, value);
    return Tuple{unpack(translator, given_items(translator, *tuple.input, Part::Items, "a named tuple")),
                 false, tuple.type.id};
}

Arguments PythonHost::arguments(Translator& translator, nb::handle function) {
    const nb::object names = helper("parameter_names")(function);
    Arguments result;
    while (taken_.tokens < description_.after_arguments.tokens) {
        const size_t position = result.positional.size();
        if (description_.tokens[taken_.tokens].kind != Token::Kind::Keyword) {
            result.positional.push_back(
                take(translator, position < nb::len(names) ? text_of(names[position]) : "argument"));
            continue;
        }
        const Value name = take(translator, "");
        if (!name.is<std::string>()) translator.unsupported("a keyword that is not a plain string");
        result.keywords.emplace_back(*name.as<std::string>(), take(translator, *name.as<std::string>()));
    }
    for (Value& each : result.positional) each = resolved(translator, each);
    for (auto& keyword : result.keywords) keyword.second = resolved(translator, keyword.second);
    return result;
}

std::optional<Value> PythonHost::read(Translator& translator, const Source& source, const std::string& hint) {
    if (const auto known = std::ranges::find(sources, source); known != sources.end())
        return values_[known - sources.begin()];
    if (source.owner != nullptr) keep(source.owner);
    description_.add_source(source);
    sources.push_back(source);
    const size_t position = values_.size();
    values_.emplace_back();
    const Value value = resolved(translator, take(translator, hint));
    return values_[position] = value.is<Unbound>() ? std::nullopt : std::optional(value);
}

const FunctionSource& PythonHost::source(Translator& translator, const Object& function) {
    if (const auto known = functions_.find(function.id); known != functions_.end()) return known->second;
    const nb::object object = kept[function.id];
    // Tools that reload a module in place give the same function new code.
    read(translator, {Source::Kind::Code, object.ptr()}, "");
    const Location start = location_of(object);
    const nb::object classes = nb::module_::import_("thalweg._classes");
    nb::object definition = classes.attr("generated_definition")(object);
    if (definition.is_none()) definition = nb::module_::import_("thalweg._source").attr("definition")(object);
    if (nb::isinstance<nb::str>(definition))
        throw Unsupported("cannot compile " + function.description + ": " + text_of(definition), start);
    Node tree = convert_syntax(definition, start.file);
    desugar(tree, text_of(classes.attr("enclosing_class")(object)));
    return functions_[function.id] = {std::move(tree), start.file};
}

std::optional<Value> PythonHost::outer_variable(Translator& translator, const Object& function,
                                                const std::string& name) {
    const nb::object object = kept[function.id];
    PyObject* key = interned(name);
    const nb::object free_names = object.attr("__code__").attr("co_freevars");
    for (size_t i = 0; i < nb::len(free_names); i++) {
        if (free_names[i].equal(nb::handle(key)))
            return read(translator, {Source::Kind::Cell, nb::object(object.attr("__closure__")[i]).ptr()},
                        name);
    }
    if (name.starts_with("__") && !name.ends_with("__"))
        translator.unsupported("the private name '" + name + "'");
    for (const char* scope : {"__globals__", "__builtins__"}) {
        const nb::object names = object.attr(scope);
        if (!PyDict_CheckExact(names.ptr()))
            translator.unsupported("a function whose globals are not a plain dict");
        if (auto value = read(translator, {Source::Kind::Item, names.ptr(), key}, name)) return value;
    }
    return std::nullopt;
}

std::optional<Value> PythonHost::attribute(Translator& translator, const Object& module,
                                           const std::string& name) {
    const nb::object object = kept[module.id];
    PyObject* key = interned(name);
    if (PyDict_CheckExact(object.ptr()))
        return read(translator, {Source::Kind::Item, object.ptr(), key}, name);
    // Asking once lets a module import a part that it loads on demand.
    if (!nb::hasattr(object, nb::handle(key))) return std::nullopt;
    return read(translator, {Source::Kind::Item, PyModule_GetDict(object.ptr()), key}, name);
}

std::optional<Value> PythonHost::class_attribute(Translator& translator, const Object& type,
                                                 const std::string& name, int skipped) {
    const nb::object object = kept[type.id];
    return read(translator, {Source::Kind::Inherited, object.ptr(), interned(name), skipped}, name);
}

std::optional<Value> PythonHost::part(Translator& translator, size_t input, Part part,
                                      const std::string& name) {
    return read(translator, {Source::Kind::Part, nullptr, interned(name), static_cast<int>(input), part},
                name.empty() ? "item" : name);
}

Expr PythonHost::recursion_limit(Translator& translator) {
    return read(translator, {Source::Kind::RecursionLimit}, "limit").value_or(Value()).as<Number>()->value;
}

std::optional<Value> PythonHost::default_of(Translator& translator, const Object& function,
                                            const std::string& name, int from_end) {
    const nb::object object = kept[function.id];
    return read(translator,
                {from_end >= 0 ? Source::Kind::Default : Source::Kind::KeywordDefault, object.ptr(),
                 interned(name), from_end},
                name);
}

std::optional<Scalar> PythonHost::dtype_named(const std::string& name) {
    const nb::object dtype = helper("dtype_named")(nb::str(name.data(), name.size()));
    return dtype.is_none() ? std::nullopt : scalar_of(reinterpret_cast<PyArray_Descr*>(dtype.ptr()));
}

std::optional<double> PythonHost::float_named(const std::string& text) {
    const nb::object value = nb::steal(PyFloat_FromString(nb::str(text.data(), text.size()).ptr()));
    if (value.is_valid()) return nb::cast<double>(value);
    PyErr_Clear();
    return std::nullopt;
}

bool PythonHost::where_checks_integers() const {
    return nb::cast<bool>(helper("where_checks_integers")());
}

Object PythonHost::assertion_error() {
    return {Object::Kind::ExceptionClass, keep(PyExc_AssertionError), "AssertionError"};
}

}  // namespace thalweg::bindings
