// The arguments of a call, in both of the forms in which Python passes them.
#pragma once

#include <span>

#include "bindings/numpy.h"

namespace thalweg::bindings {

// As a vectorcall has them: the positional ones, then one for each of `names`, a tuple or null.
struct CallArguments {
    PyObject* const* values;
    size_t positional;
    PyObject* names;

    std::span<PyObject* const> all() const {
        return {values, positional + (names != nullptr ? PyTuple_GET_SIZE(names) : 0)};
    }

    nb::object tuple() const {
        nb::list items;
        for (PyObject* value : all().first(positional)) items.append(nb::handle(value));
        return nb::tuple(items);
    }

    nb::dict keywords() const {
        nb::dict named;
        for (size_t i = positional; i < all().size(); i++)
            named[nb::handle(PyTuple_GET_ITEM(names, i - positional))] = nb::handle(values[i]);
        return named;
    }
};

// From a tuple and a dict, which may be null.
class FlatArguments {
public:
    FlatArguments(PyObject* arguments, PyObject* keywords)
        : positional_(PyTuple_GET_SIZE(arguments)), values_(checked(PySequence_List(arguments))) {
        if (keywords == nullptr || PyDict_GET_SIZE(keywords) == 0) return;
        names_ = checked(PySequence_Tuple(keywords));
        values_.attr("extend")(checked(PyDict_Values(keywords)));
    }

    CallArguments view() const { return {PySequence_Fast_ITEMS(values_.ptr()), positional_, names_.ptr()}; }

private:
    size_t positional_;
    nb::object values_;
    nb::object names_;
};

}  // namespace thalweg::bindings
