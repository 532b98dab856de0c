#include "bindings/foreign.h"

#include <dlfcn.h>

#include <bit>

#include "bindings/host.h"
#include "bindings/ufunc_loop.h"

namespace thalweg::bindings {
namespace {

using namespace python;

nb::object helper(const char* name) {
    return nb::module_::import_("thalweg._foreign").attr(name);
}

nb::object dtype_of(Scalar type) {
    return nb::steal(reinterpret_cast<PyObject*>(descriptor_of(type)));
}

nb::object resolve(const std::string& ufunc, const LoopRequest& request) {
    nb::list inputs;
    nb::list are_weak;
    nb::list outputs;
    for (const Dtype& input : request.inputs) {
        inputs.append(dtype_of(input.type));
        are_weak.append(input.form == Dtype::Form::PythonClass);
    }
    for (const Scalar output : request.outputs) outputs.append(dtype_of(output));
    return helper("resolve")(ufunc.c_str(), inputs, are_weak, outputs);
}

const UfuncLoop* pocketfft_loop(Translator& translator, const char* name, Scalar input, Scalar real) {
    const std::string ufunc = std::string("numpy.fft._pocketfft_umath.") + name;
    const nb::object answer = helper("ufunc_named")(ufunc.c_str()).is_none()
                                  ? nb::str("")
                                  : resolve(ufunc, {{{input}, {real}}, {}});
    const UfuncLoop* loop = nb::isinstance<nb::str>(answer) ? nullptr : UfuncLoop::find(answer, false);
    if (loop == nullptr || loop->description.types[0] != input || loop->description.types[1] != real)
        translator.unsupported("a Fourier transform with this release of NumPy");
    return loop;
}

}  // namespace

Value ForeignCode::parameter(Translator& translator, const std::string& key, const std::string& hint) {
    const nb::object parameters = helper("parameters");
    return host_.read(translator, {Source::Kind::Item, parameters.ptr(), host_.interned(key)}, hint)
        .value_or(Value());
}

std::optional<ForeignHost::Arity> ForeignCode::arity(const std::string& ufunc) {
    const nb::object object = helper("ufunc_named")(ufunc.c_str());
    if (object.is_none()) return std::nullopt;
    return Arity{nb::cast<size_t>(object.attr("nin")), nb::cast<size_t>(object.attr("nout"))};
}

InnerLoop ForeignCode::loop(Translator& translator, const std::string& ufunc, const LoopRequest& request) {
    if (!arity(ufunc)) translator.unsupported("a call of " + ufunc);
    const nb::object answer = resolve(ufunc, request);
    if (nb::isinstance<nb::str>(answer))
        translator.fail(text_of(answer), "ufunc '" + ufunc + "' not supported for the input types");
    const UfuncLoop* found = UfuncLoop::find(answer, request.reports_invalid);
    if (found == nullptr) translator.unsupported(ufunc + " of these types");
    InnerLoop loop = found->description;
    loop.address = address(translator, text_of(answer.attr("key")) + (request.reports_invalid ? "!" : ""),
                           static_cast<const runtime::ForeignLoop*>(found));
    return loop;
}

InnerLoop ForeignCode::fourier_loop(Translator& translator, runtime::Transform transform, Scalar real) {
    // Never destroyed, like the loops that they call.
    static auto& made = *new std::map<std::string, runtime::FourierLoop>;
    const Scalar complex = promote(real, Scalar::C64);
    const std::string key = "fourier " + std::to_string(static_cast<int>(transform)) + dtype_name(real);
    if (!made.contains(key)) {
        const auto part = [&](const char* name, Scalar input) {
            return pocketfft_loop(translator, name, input, real);
        };
        made.try_emplace(
            key, transform, real == Scalar::F32,
            runtime::FourierLoops{part("fft", complex), part("ifft", complex), part("rfft_n_even", real),
                                  part("rfft_n_odd", real), part("irfft", complex)});
    }
    return {"fft",
            address(translator, key, static_cast<const runtime::ForeignLoop*>(&made.at(key))),
            3,
            {transform == runtime::Transform::FromReal ? real : complex, real, Scalar::I64,
             transform == runtime::Transform::ToReal ? real : complex},
            {{0}, {}, {}, {1}}};
}

Expr ForeignCode::ignores_special_errors(Translator& translator) {
    return host_.read(translator, {Source::Kind::SpecialErrors}, "quiet")
        .value_or(Value())
        .as<Number>()
        ->value;
}

Expr ForeignCode::address(Translator& translator, const std::string& name, const void* target) {
    helper("parameters")[name.c_str()] = std::bit_cast<int64_t>(target);
    return parameter(translator, name, "address").as<Number>()->value;
}

Expr ForeignCode::symbol(Translator& translator, const std::string& module, const std::string& name) {
    const nb::bytes path(helper("path_of")(module.c_str()));
    // Python never unloads an extension, so the handle may go.
    void* library = path.size() > 0 ? dlopen(path.c_str(), RTLD_LAZY | RTLD_NOLOAD) : nullptr;
    const void* found = library != nullptr ? dlsym(library, name.c_str()) : nullptr;
    if (library != nullptr) dlclose(library);
    if (found == nullptr) translator.unsupported("a call that needs " + name + " from " + module);
    return address(translator, module + ":" + name, found);
}

Array ForeignCode::outside_state(Translator& translator) {
    return *parameter(translator, "state", "outside").as<Array>();
}

}  // namespace thalweg::bindings
