// Describes a Python function's arguments, results and exceptions in the terms of an export.
#include "bindings/export.h"

#include <nanobind/stl/string.h>

#include <algorithm>
#include <ranges>

#include "analysis/dependences.h"
#include "bindings/example.h"
#include "export/export.h"
#include "ir/builder.h"

namespace thalweg::bindings {
namespace {

using namespace exporting;
using python::Output;
using Kind = Output::Kind;

constexpr size_t largest_table = size_t{64} << 20;

// None unless that item of a Call is a constant.
nb::handle constant_in(const Output& call, size_t position) {
    const bool is_constant = position < call.items.size() && call.items[position].kind == Kind::Constant;
    return is_constant ? static_cast<PyObject*>(call.items[position].object) : Py_None;
}

// The name of a class, or of a function of thalweg._results.
std::string callee_of(const Output& call) {
    return text_of(nb::getattr(constant_in(call, 0), "__name__", nb::str("")));
}

// Gives the function the results that C receives, in place of those from which Python would build its own.
class ResultList {
public:
    ResultList(Function& function, const Output& output)
        : function_(function),
          old_(std::exchange(function.results, {})),
          names_(with_results(function, old_)),
          b_(names_, function.location) {
        for (const Container& result : old_) b_.emit(Declare{result});
        b_.append(function.body);
        add(output, "result");
        function.body = b_.finish();
    }

    std::vector<Result> results;

private:
    static Function with_results(Function function, const std::vector<Container>& results) {
        function.results = results;
        return function;
    }

    [[noreturn]] void refuse(const std::string& what) const {
        throw Unexportable("a result that " + what, function_.location);
    }

    Container add_cell(Scalar type, Space space) {
        return function_.results.emplace_back(Container{names_.fresh("result"), type, {}, {}, space});
    }

    void add_array(const Output& output, const std::string& name) {
        arrays_[output.cell] = output;
        results.push_back({name, output.type, output.rank});
        b_.emit(Hold{add_cell(output.type, Space::Slot).name, old_[output.cell].name});
        for (int i = 1; i <= 2 * output.rank; i++)
            b_.store(add_cell(Scalar::I64, Space::Register)(), old_[output.cell + i]());
    }

    // As after `total = 0`, when floats are added to it. The Python int is then converted.
    void add_choice(const Output& output, const std::string& name) {
        const auto is_number = [](const Output& item) { return item.kind == Kind::Number; };
        if (!std::ranges::all_of(output.items, is_number)) refuse("has different types on different paths");
        const auto rank = [](const Output& item) {
            return std::pair(is_complex(item.type) ? 2 : is_float(item.type) ? 1 : 0, !item.weak);
        };
        const Scalar type = std::ranges::max(output.items, {}, rank).type;
        Expr value = integer(type, 0);
        for (int64_t i = 0; i < std::ssize(output.items); i++) {
            const Output& item = output.items[i];
            if (!item.weak && item.type != type) refuse("has different dtypes on different paths");
            value = select(eq(old_[output.cell](), i), cast(type, old_[item.cell]()), value);
        }
        results.push_back({name, type});
        b_.store(add_cell(type, Space::Register)(), value);
    }

    void add_named(const Output& output, const std::string& name) {
        const nb::object fields = nb::getattr(constant_in(output, 1), "_fields", nb::none());
        if (callee_of(output) != "__new__" || fields.is_none()) refuse("is a Python object");
        const std::vector<Output>& items = output.items[2].items;
        for (size_t i = 0; i < items.size(); i++)
            add(items[i], (name == "result" ? "" : name + "_") + text_of(fields[i]));
    }

    void add(const Output& output, const std::string& name) {
        const std::vector<Output>& items = output.items;
        if (output.kind == Kind::Number) {
            results.push_back({name, output.type});
            b_.store(add_cell(output.type, Space::Register)(), old_[output.cell]());
        } else if (output.kind == Kind::Array) {
            add_array(output, name);
        } else if (output.kind == Kind::Repeated && arrays_.contains(output.cell)) {
            add_array(Output(arrays_.at(output.cell)), name);
        } else if (output.kind == Kind::Tuple || output.kind == Kind::List) {
            for (size_t i = 0; i < items.size(); i++)
                add(items[i], name + (name == "result" ? "" : "_") + std::to_string(i));
        } else if (output.kind == Kind::GrownList && output.text.size() == 1 && output.text != "t") {
            add(items[0], name);
        } else if (output.kind == Kind::Choice) {
            add_choice(output, name);
        } else if (output.kind == Kind::Call) {
            add_named(output, name);
        } else if (output.kind != Kind::None) {
            refuse("is not made of arrays and numbers");
        }
    }

    Function& function_;
    const std::vector<Container> old_;
    NameSource names_;
    Builder b_;
    std::unordered_map<size_t, Output> arrays_;
};

void add_text(std::string_view text, Check& plain) {
    for (const char letter : text) {
        if (letter == '}' && plain.message.ends_with('{')) plain.message += ' ';
        plain.message += letter;
    }
}

// Adds an argument of an exception to the message, with "{}" for each integer. Other numbers are left out.
void describe(const Output& output, const Check& raised, Check& plain) {
    const std::string callee = output.is_string ? callee_of(output) : "";
    if (output.kind == Kind::Number && output.type == Scalar::I64) {
        plain.message += "{}";
        plain.details.push_back(raised.details.at(output.cell));
    } else if (output.kind == Kind::Text) {
        add_text(output.text, plain);
    } else if (callee == "joined") {
        for (const Output& item : output.items | std::views::drop(1)) describe(item, raised, plain);
    } else if (!callee.empty()) {
        // The value that is formatted, or else the template.
        describe(output.items.at(1), raised, plain);
    } else {
        plain.message += "...";
    }
}

Check plain_error(const Output& exception, const Check& raised) {
    const std::string callee = callee_of(exception);
    const std::vector<Output>& items = exception.items;
    if (callee == "caused") return plain_error(items.at(1), raised);
    // A failed check that was caught and raised again has its kind, its message and its details.
    const bool is_check = callee == "failed_check";
    Check plain{raised.condition, Name(is_check ? items.at(1).text : callee)};
    if (is_check) {
        plain.message = items.at(2).text;
        for (const Output& item : items | std::views::drop(3))
            plain.details.push_back(raised.details.at(item.cell));
        return plain;
    }
    for (size_t i = 1; i < items.size(); i++) {
        if (i > 1) plain.message += ", ";
        describe(items[i], raised, plain);
    }
    return plain;
}

Block with_plain_errors(const Block& body, const Version& version) {
    return rewrite(body, [&](const Stmt& stmt) {
        const auto* check = stmt.as<Check>();
        if (check == nullptr) return Block{stmt};
        Check plain = *check;
        const std::string& kind = check->error.text();
        if (kind == python::unrepresentable) plain.error = Name("OverflowError");
        if (kind.starts_with("raise "))
            plain = plain_error(version.raises.at(std::stoul(kind.substr(kind.find(' ')))), *check);
        return Block{stmt.with(plain)};
    });
}

Table table_of(nb::handle object, Location where) {
    PyArrayObject* array = as_array(object);
    const Span span(array);
    if (static_cast<size_t>(span.end - span.begin) > largest_table)
        throw Unexportable("a global array of more than 64 MiB; pass it as an argument", where);
    return {{span.begin, span.end},
            span.begin != nullptr ? static_cast<size_t>(PyArray_BYTES(array) - span.begin) : 0};
}

// Also gives its results.
Variant variant_of(const Example& example, std::vector<Result>& results) {
    Variant variant{example.version->program};
    for (Function& function : variant.program.functions)
        function.body = with_plain_errors(function.body, *example.version);
    Function& entry = variant.program.functions[0];
    results = ResultList(entry, example.version->result).results;
    variant.frozen_scalars.assign(example.scalars.begin() + example.of_arguments.scalars,
                                  example.scalars.end());
    for (size_t i = example.of_arguments.arrays; i < example.arrays.size(); i++)
        variant.frozen_arrays.push_back(table_of(example.arrays[i], entry.location));
    return variant;
}

// The items of a tuple are numbered.
std::vector<Parameter> parameters_of(const Example& example) {
    const Function& function = example.version->program.functions[0];
    std::vector<Parameter> parameters;
    size_t scalar = 0;
    size_t array = 0;
    for (const Token& token : std::span(example.version->tokens).first(example.of_arguments.tokens)) {
        if (token.kind == Token::Kind::PythonNumber || token.kind == Token::Kind::NumpyNumber) {
            parameters.push_back({source_name(function.scalars[scalar]->name), false, scalar});
            scalar++;
        } else if (token.kind == Token::Kind::Array) {
            parameters.push_back({source_name(function.arrays[array].container.name), true, array});
            array++;
            for (int axis = 0; axis < token.type.rank; axis++)
                scalar += token.type.passes_stride(axis) ? 2 : 1;
        } else if (token.kind == Token::Kind::Records) {
            throw Unexportable("a structured array as an argument; pass its fields", function.location);
        } else if (token.kind == Token::Kind::Instance) {
            throw Unexportable("an object, dict or long list as an argument; pass its arrays and numbers",
                               function.location);
        }
    }
    const std::vector<Parameter> plain = parameters;
    for (size_t i = 0; i < plain.size(); i++) {
        if (std::ranges::count(plain, plain[i].name, &Parameter::name) > 1)
            parameters[i].name += "_" + std::to_string(std::ranges::count(std::span(plain).first(i),
                                                                          plain[i].name, &Parameter::name));
    }
    return parameters;
}

// The variant that assumes as little as it can, unless its results are of other types.
void add_general_variant(Request& request, const Example& example) try {
    if (example.version->refusal) return;
    std::vector<Result> results;
    Variant general = variant_of(example, results);
    if (results != request.results) return;
    for (size_t i = 0; i < example.arrays.size(); i++)
        general.program.functions[0].arrays[i].alias_group =
            i < example.of_arguments.arrays ? 0 : static_cast<int>(i);
    request.variants.push_back(std::move(general));
} catch (const Unexportable&) {
    return;
}

Request request_for(nb::handle self, const nb::tuple& arguments, const nb::dict& keywords,
                    const std::string& name, const std::string& description, bool is_tuned) {
    const Example example(self, arguments, keywords, true);
    if (const auto& refusal = example.version->refusal)
        raise_unsupported(refusal->message, refusal->location);
    Request request{name,     description,           parameters_of(example), {}, {}, example.options.target,
                    is_tuned, example.options.verify};
    request.variants.push_back(variant_of(example, request.results));
    add_general_variant(request, Example(self, arguments, keywords, false));
    return request;
}

nb::tuple export_call(nb::handle self, const nb::tuple& arguments, const nb::dict& keywords,
                      const std::string& name, const std::string& description, bool is_tuned,
                      const std::string& library) {
    return exported([&] { return request_for(self, arguments, keywords, name, description, is_tuned); },
                    library);
}

}  // namespace

nb::tuple exported(const std::function<Request()>& describe, const std::string& library) try {
    const Request request = describe();
    Export made;
    {
        const nb::gil_scoped_release unlocked;
        made = make_export(request);
        if (!library.empty()) made.source = build_library(made, library);
    }
    return nb::make_tuple(nb::bytes(made.header.data(), made.header.size()),
                          nb::bytes(made.source.data(), made.source.size()));
} catch (const Unexportable& error) {
    raise_unsupported(error.what(), error.location);
} catch (const BadName& error) {
    throw nb::value_error(error.what());
} catch (const UserError& error) {
    PyErr_SetString(nb::module_::import_("thalweg._errors").attr("CompileError").ptr(), error.what());
    throw nb::python_error();
}

void define_export(nb::module_& module) {
    module.def("export", export_call);
}

}  // namespace thalweg::bindings
