#include "frontends/python/functions.h"

#include <algorithm>
#include <sstream>

#include "array/elementwise.h"
#include "array/reshape.h"
#include "array/ufuncs.h"
#include "frontends/python/foreign.h"
#include "frontends/python/join.h"
#include "frontends/python/lists.h"
#include "frontends/python/records.h"

namespace thalweg::python {
namespace {

std::vector<std::string> words(const std::string& text) {
    std::vector<std::string> result;
    std::istringstream stream(text);
    for (std::string word; stream >> word;) result.push_back(word);
    return result;
}

const std::unordered_map<std::string, Definition>& table() {
    static const auto all = [] {
        std::unordered_map<std::string, Definition> rows;
        for (const auto part :
             {python_builtins,  math_functions,   numpy_creation, numpy_ranges,       numpy_matrices,
              numpy_types,      numpy_shapes,     numpy_joining,  numpy_positions,    numpy_elementwise,
              numpy_ufuncs,     numpy_reductions, numpy_sets,     numpy_histograms,   numpy_calculus,
              numpy_statistics, numpy_signals,    numpy_editing,  numpy_selection,    numpy_linalg,
              numpy_random,     numpy_recipes,    numpy_sorting,  fourier_transforms, scipy_special}) {
            for (const Definition& definition : part()) {
                for (const std::string& name : words(definition.names)) rows.emplace(name, definition);
            }
        }
        return rows;
    }();
    return all;
}

Invocation bind_arguments(Translator& translator, const std::string& name, const Definition& definition,
                          const Arguments& arguments) {
    Invocation call{translator, name, {}};
    size_t next = 0;
    size_t keywords_used = 0;
    bool is_positional = true;
    for (std::string parameter : words(definition.parameters)) {
        if (parameter.starts_with('*')) {
            is_positional = false;
            if (parameter == "*") continue;
            call.given[parameter.substr(1)] =
                Tuple{Values(arguments.positional.begin() + next, arguments.positional.end())};
            next = arguments.positional.size();
            continue;
        }
        const bool is_optional = parameter.ends_with('?');
        if (is_optional) parameter.pop_back();
        const auto keyword = std::ranges::find_if(
            arguments.keywords, [&](const auto& entry) { return entry.first == parameter; });
        if (is_positional && next < arguments.positional.size()) {
            call.given[parameter] = arguments.positional[next++];
        } else if (keyword != arguments.keywords.end()) {
            call.given[parameter] = keyword->second;
            keywords_used++;
        } else if (!is_optional) {
            translator.unsupported(name + " without its argument '" + parameter + "'");
        }
    }
    for (const auto& keyword : arguments.keywords) {
        if (!call.given.contains(keyword.first))
            translator.unsupported(name + " with the argument '" + keyword.first + "'");
    }
    if (next < arguments.positional.size() || keywords_used < arguments.keywords.size())
        translator.unsupported(name + " with " + std::to_string(arguments.positional.size()) +
                               " positional arguments");
    return call;
}

bool is_numpys(std::string_view name) {
    return !name.starts_with("builtins.") && !name.starts_with("math.") && !name.starts_with("cmath.");
}

Builtin constructor_of(Translator& translator, const Dtype& type) {
    if (type.form == Dtype::Form::NumpyClass) return {"numpy.generic()", {type}};
    if (type.form != Dtype::Form::PythonClass) translator.unsupported("a call of a dtype");
    constexpr std::array<const char*, 4> names{"builtins.bool", "builtins.int", "builtins.float",
                                               "builtins.complex"};
    return {names[kind_of(type.type)], {}};
}

}  // namespace

const Value& Invocation::operator[](std::string_view parameter) const {
    static const Value none;
    const auto found = given.find(parameter);
    return found == given.end() ? none : found->second;
}

Array Invocation::real_array(std::string_view parameter) const {
    Array result = array(parameter);
    if (is_complex(result.type()) || is_half(result.type()))
        translator.unsupported(std::string(name) + " of " + dtype_name(result.type()));
    return result;
}

// Many of NumPy's functions make something of None or of a float where Python's raise TypeError.
Number Invocation::number(std::string_view parameter) const {
    if (is_numpys(name) && !has(parameter))
        translator.unsupported(std::string(name) + " with None for a number");
    return to_number(translator, (*this)[parameter]);
}

Expr Invocation::index(std::string_view parameter, Expr usual) const {
    if (!has(parameter) && usual) return usual;
    if (!is_numpys(name)) return to_index(translator, (*this)[parameter]);
    const Expr value = try_index(translator, (*this)[parameter]);
    if (!value)
        translator.unsupported(std::string(name) + " with " + describe((*this)[parameter]) + " for '" +
                               std::string(parameter) + "'");
    return value;
}

int64_t Invocation::constant(std::string_view parameter, int64_t usual) const {
    return translator.constant_of(index(parameter, usual),
                                  std::string(name) + " with a value of '" + std::string(parameter) + "'");
}

bool Invocation::flag(std::string_view parameter, bool usual) const {
    if (!given.contains(parameter)) return usual;
    return to_flag(translator, (*this)[parameter],
                   std::string(name) + " with a value of '" + std::string(parameter) + "'");
}

int Invocation::axis(int rank, std::string_view parameter, int64_t usual) const {
    return normalise_axis(translator, constant(parameter, usual), rank);
}

std::vector<int> Invocation::axes(int rank, std::string_view parameter) const {
    std::vector<int> result;
    for (const Value& item : items_or_self((*this)[parameter])) {
        const int axis = normalise_axis(translator, to_constant(translator, item, "an axis"), rank);
        if (std::ranges::find(result, axis) != result.end())
            translator.fail("ValueError", "duplicate value in '" + std::string(parameter) + "'");
        result.push_back(axis);
    }
    return result;
}

Value Invocation::deliver_exactly(const Value& result) const {
    if (!has("out")) return result;
    const auto* out = (*this)["out"].as<Array>();
    const Array values = to_array(translator, result);
    if (out == nullptr || out->type() != values.type())
        translator.unsupported(std::string(name) +
                               " with an 'out' that is not an array of its result's type");
    translator.check(have_one_shape(*out, values), "ValueError", "output array has the wrong shape");
    assign(translator, *out, values);
    return *out;
}

Operand Invocation::ufunc(std::string_view function, const Operands& operands) const {
    return apply_ufunc(translator, function, operands, translator.fused_complex);
}

Value Invocation::numpy(const std::string& function, const Values& arguments) const {
    return call_builtin(translator, "numpy." + function, arguments);
}

std::map<std::string, std::string> defined_functions() {
    std::map<std::string, std::string> result;
    for (const auto& [name, definition] : table()) result[name] = definition.parameters;
    return result;
}

bool is_defined(const std::string& name) {
    return table().contains(name);
}

Value call_builtin(Translator& translator, const Value& callee, const Arguments& arguments) {
    if (!callee.is<Builtin>() && !callee.is<Dtype>()) translator.unsupported("a call of " + describe(callee));
    const Builtin builtin =
        callee.is<Dtype>() ? constructor_of(translator, *callee.as<Dtype>()) : *callee.as<Builtin>();
    if (const auto result = call_with_records(translator, builtin, arguments)) return *result;
    const auto row = table().find(builtin.name);
    if (row == table().end()) return call_foreign_ufunc(translator, builtin.name, arguments);
    Values all = builtin.bound;
    all.insert(all.end(), arguments.positional.begin(), arguments.positional.end());
    const auto positional = std::ssize(all);
    for (const auto& keyword : arguments.keywords) all.push_back(keyword.second);
    return for_each_case(translator, all, [&](const Values& values) {
        if ((builtin.name == "numpy.array" || builtin.name == "numpy.asarray") &&
            arguments.keywords.empty() && values.size() == 1 && is_grown(values[0]))
            return array_of_any_type(translator, values[0]);
        Arguments chosen{Values(values.begin(), values.begin() + positional), arguments.keywords};
        for (size_t i = 0; i < chosen.keywords.size(); i++)
            chosen.keywords[i].second = values[positional + i];
        return row->second.body(bind_arguments(translator, row->first, row->second, chosen));
    });
}

Value call_builtin(Translator& translator, const std::string& name, const Values& arguments) {
    return call_builtin(translator, Builtin{name, {}}, {arguments, {}});
}

}  // namespace thalweg::python
