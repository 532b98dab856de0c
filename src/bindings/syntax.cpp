// Copies Python's syntax tree into the front end's.
#include "bindings/host.h"

namespace thalweg::bindings {
namespace {

using python::Node;

// The walks over the tree recurse. Generated code has sums of a few hundred terms.
constexpr int max_depth = 500;

Node leaf(nb::handle object, int line) {
    PyObject* value = object.ptr();
    if (PyUnicode_Check(value)) return {"str", line, text_of(object)};
    if (value == Py_None || value == Py_Ellipsis) return {value == Py_None ? "None" : "Ellipsis", line};
    if (PyBool_Check(value)) return {"number", line, "", boolean(value == Py_True)};
    if (PyFloat_Check(value)) return {"number", line, "", number(Scalar::F64, PyFloat_AS_DOUBLE(value))};
    if (PyComplex_Check(value)) {
        return {"number", line, "",
                constant(Constant::of_complex(Scalar::C128, PyComplex_RealAsDouble(value),
                                              PyComplex_ImagAsDouble(value)))};
    }
    if (!PyLong_Check(value)) return {"other", line, "a bytes literal"};
    const std::optional<__int128> whole = wide_integer(object);
    if (!whole) return {"other", line, "an integer beyond 128 bits"};
    if (*whole != static_cast<int64_t>(*whole)) return {"big", line, "", {}, *whole};
    return {"number", line, "", static_cast<int64_t>(*whole)};
}

struct Converter {
    Name file;
    nb::object base = nb::module_::import_("ast").attr("AST");
    bool runs_asserts = nb::cast<bool>(nb::module_::import_("builtins").attr("__debug__"));

    // Python evaluates these when the function is defined, if ever.
    static bool is_outside_call(const std::string& field, int depth) {
        return field == "annotation" || field == "returns" || (depth == 0 && field == "decorator_list") ||
               (depth == 1 && field.ends_with("defaults"));
    }

    Node convert(nb::handle object, int line, int depth) const {
        if (PyType_IsSubtype(Py_TYPE(object.ptr()), reinterpret_cast<PyTypeObject*>(base.ptr())) == 0)
            return leaf(object, line);
        if (depth > max_depth)
            throw array::Unsupported("cannot compile code nested more than 500 deep", {file, line});
        const std::string_view type = Py_TYPE(object.ptr())->tp_name;
        Node node{std::string(type.substr(type.rfind('.') + 1)), line};
        if (node.kind == "Assert" && !runs_asserts) return {"Pass", line};
        const auto fields = nb::steal<nb::dict>(PyObject_GenericGetDict(object.ptr(), nullptr));
        if (PyObject* own = PyDict_GetItemString(fields.ptr(), "lineno"))
            node.line = nb::cast<int>(nb::handle(own));
        for (const auto [key, value] : fields) {
            const std::string name = nb::borrow<nb::str>(key).c_str();
            const bool is_position = name.ends_with("lineno") || name.ends_with("col_offset");
            if (is_position || is_outside_call(name, depth) || (value.is_none() && node.kind != "Constant"))
                continue;
            std::vector<Node> children;
            if (!PyList_Check(value.ptr())) children.push_back(convert(value, node.line, depth + 1));
            for (Py_ssize_t i = 0; PyList_Check(value.ptr()) && i < PyList_GET_SIZE(value.ptr()); i++) {
                children.push_back(convert(PyList_GET_ITEM(value.ptr(), i), node.line, depth + 1));
            }
            node.fields.emplace_back(name, std::move(children));
        }
        return node;
    }
};

}  // namespace

Node convert_syntax(nb::handle node, Name file) {
    return Converter{file}.convert(node, 0, 0);
}

}  // namespace thalweg::bindings
