// Finds other libraries' loops and functions for the front end.
#pragma once

#include "frontends/python/foreign.h"

namespace thalweg::bindings {

class PythonHost;

class ForeignCode : public python::ForeignHost {
public:
    explicit ForeignCode(PythonHost& host) : host_(host) {}

    std::optional<Arity> arity(const std::string& ufunc) override;
    array::InnerLoop loop(python::Translator& translator, const std::string& ufunc,
                          const python::LoopRequest& request) override;
    array::InnerLoop fourier_loop(python::Translator& translator, runtime::Transform transform,
                                  Scalar real) override;
    Expr ignores_special_errors(python::Translator& translator) override;
    Expr address(python::Translator& translator, const std::string& name, const void* target) override;
    Expr symbol(python::Translator& translator, const std::string& module, const std::string& name) override;
    array::Array outside_state(python::Translator& translator) override;

private:
    // The entry of `thalweg._foreign.parameters`, which every call reads again.
    python::Value parameter(python::Translator& translator, const std::string& key, const std::string& hint);

    PythonHost& host_;
};

}  // namespace thalweg::bindings
