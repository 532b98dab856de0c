// Reads Python's objects for the front end, and notes where each came from.
#pragma once

#include <nanobind/nanobind.h>

#include <map>

#include "bindings/description.h"

namespace thalweg::bindings {

class PythonHost : public python::Host {
public:
    explicit PythonHost(Description& description) : description_(description) {}

    // Everything that tokens and sources point to. An Object's id is its position here.
    nb::list kept;
    std::vector<Source> sources;

    python::Arguments arguments(python::Translator& translator, nb::handle function);
    python::Value classify(nb::handle object);

    const python::FunctionSource& source(python::Translator& translator,
                                         const python::Object& function) override;
    std::optional<python::Value> outer_variable(python::Translator& translator,
                                                const python::Object& function,
                                                const std::string& name) override;
    std::optional<python::Value> attribute(python::Translator& translator, const python::Object& module,
                                           const std::string& name) override;
    std::optional<python::Value> default_of(python::Translator& translator, const python::Object& function,
                                            const std::string& name, int from_end) override;
    std::optional<Scalar> dtype_named(const std::string& name) override;
    std::optional<double> float_named(const std::string& text) override;
    python::Object assertion_error() override;
    bool compensates_sums() const override { return PY_VERSION_HEX >= 0x030C0000; }

    bool where_checks_integers() const override;

private:
    size_t keep(nb::handle object);
    PyObject* interned(const std::string& text);
    // The value of the next tokens.
    python::Value take(python::Translator& translator, const std::string& hint);
    std::optional<python::Value> read(python::Translator& translator, const Source& source,
                                      const std::string& hint);

    Description& description_;
    Description::Mark taken_;
    std::vector<std::optional<python::Value>> values_;  // of `sources`
    std::map<PyObject*, size_t> ids_;
    std::map<size_t, python::FunctionSource> functions_;
};

// A Python int as 128 bits, if it fits.
std::optional<__int128> wide_integer(nb::handle integer);
// Where a plain function starts.
Location location_of(nb::handle function);
// The tree of Python's `ast` module, copied.
python::Node convert_syntax(nb::handle node, Name file);
// UTF-8, with the escapes that stand for a path's undecodable bytes spelt out.
std::string text_of(nb::handle text);

}  // namespace thalweg::bindings
