#include "bindings/example.h"

#include "bindings/arguments.h"
#include "bindings/dispatcher.h"

namespace thalweg::bindings {

Example::Example(nb::handle self, const nb::tuple& arguments, const nb::dict& keywords, bool speculate) {
    const Settings& settings = nb::cast<const Dispatcher&>(self).settings();
    const FlatArguments flat(arguments.ptr(), keywords.ptr());
    Description description(flat.view(), nullptr);
    version = translate_version(self.attr("__wrapped__"), description, settings, speculate);
    options = settings.options;
    of_arguments = description.after_arguments;
    if (version->refusal) return;
    const Exprs& variables = version->program.functions[0].scalars;
    for (size_t i = 0; i < variables.size(); i++)
        scalars.push_back(Constant::read(variables[i].scalar(), description.scalars[i].bytes));
    for (PyArrayObject* array : description.arrays)
        arrays.append(nb::handle(reinterpret_cast<PyObject*>(array)));
    for (PyObject* object : description.objects) objects.append(nb::handle(object));
}

void raise_unsupported(const std::string& message, Location where) {
    const auto text = [](const std::string& bytes) {
        return checked(PyUnicode_DecodeUTF8(bytes.data(), std::ssize(bytes), "replace"));
    };
    const nb::object type = nb::module_::import_("thalweg._errors").attr("UnsupportedError");
    const nb::object error = type(text(message));
    error.attr("file") = text(where.file.text());
    error.attr("line") = where.line;
    PyErr_SetObject(type.ptr(), error.ptr());
    throw nb::python_error();
}

}  // namespace thalweg::bindings
