// Reads Python's objects for the front end, and notes where each came from.
#pragma once

#include <nanobind/nanobind.h>

#include <map>
#include <set>

#include "bindings/description.h"
#include "bindings/foreign.h"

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
    std::optional<python::Value> class_attribute(python::Translator& translator, const python::Object& type,
                                                 const std::string& name, int skipped) override;
    std::optional<python::Value> part(python::Translator& translator, size_t input, python::Part part,
                                      const std::string& name) override;
    Expr recursion_limit(python::Translator& translator) override;
    python::Value ask(python::Translator& translator, const std::string& name,
                      const python::Values& arguments) override;
    void* address_of(python::Translator& translator, const python::Value& constant) override;
    std::optional<Scalar> dtype_named(const std::string& name) override;
    std::optional<python::RecordType> record_type(python::Translator& translator,
                                                  const python::Value& dtype) override;
    std::optional<double> float_named(const std::string& text) override;
    python::Object assertion_error() override;
    python::ForeignHost& foreign() override { return foreign_; }
    bool compensates_sums() const override { return PY_VERSION_HEX >= 0x030C0000; }

    bool where_checks_integers() const override;

private:
    friend class ForeignCode;

    size_t keep(nb::handle object);
    PyObject* interned(const std::string& text);
    nb::object object_of(python::Translator& translator, const python::Value& value);
    python::Value constant_of(nb::handle object);
    // The value of the next tokens.
    python::Value take(python::Translator& translator, const std::string& hint);
    python::Value instance(python::Translator& translator, nb::handle type, size_t input);
    // With the items of its named tuples, which can be read only once the tokens have all been taken.
    python::Value resolved(python::Translator& translator, const python::Value& value);
    std::optional<python::Value> read(python::Translator& translator, const Source& source,
                                      const std::string& hint);

    Description& description_;
    ForeignCode foreign_{*this};
    Description::Mark taken_;
    std::vector<std::optional<python::Value>> values_;  // of `sources`
    std::map<PyObject*, size_t> ids_;
    std::set<size_t> named_tuples_;           // the instances that stand for them
    std::vector<size_t> unresolved_;          // the lists whose items may
    std::map<std::string, size_t> builtins_;  // the ids of those that classify() has named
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
