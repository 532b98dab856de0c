#include "bindings/quick_call.h"

#include <algorithm>
#include <cstring>

namespace thalweg::bindings {

std::optional<QuickCall::Input> QuickCall::input_of(const Token& token) {
    const python::ArrayType& type = token.type;
    if (token.kind == Token::Kind::Identity) return Input{.object = token.object};
    if (token.kind == Token::Kind::PythonNumber && type.type != Scalar::C128)
        return Input{type.type == Scalar::F64   ? Kind::Float
                     : type.type == Scalar::I64 ? Kind::Integer
                                                : Kind::Bool};
    if (token.kind != Token::Kind::Array || type.layout != python::ArrayType::Layout::Dense) return {};
    for (int depth = 0; depth < type.rank; depth++) {
        if (type.axis_at(depth) != depth) return {};
    }
    const bool is_writable = type.writability == array::Writability::Writable;
    return Input{Kind::Array, type.rank, type_numbers[static_cast<size_t>(type.type)],
                 is_writable ? NPY_ARRAY_CARRAY : NPY_ARRAY_CARRAY_RO};
}

std::unique_ptr<const QuickCall> QuickCall::of(const Version& version) {
    auto call = std::make_unique<QuickCall>();
    call->argument_count_ = version.argument_tokens;
    call->sources_ = version.sources;
    for (const Token& token : version.tokens) {
        const std::optional<Input> input = input_of(token);
        // Another thread could drop a global array during the call.
        if (!input || (input->kind == Kind::Array && call->inputs_.size() >= call->argument_count_))
            return {};
        call->inputs_.push_back(*input);
        call->array_count_ += input->kind == Kind::Array ? 1 : 0;
        call->scalar_count_ += input->kind == Kind::Array || input->kind == Kind::Identity ? input->rank : 1;
    }
    const auto is_part = [](const Source& source) { return source.kind >= Source::Kind::Inherited; };
    const Function& function = version.program.functions[0];
    const bool suits = !version.refusal && std::ranges::none_of(version.sources, is_part) &&
                       call->scalar_count_ == function.scalars.size() && call->array_count_ <= max_arrays &&
                       call->first_result() + function.results.size() <= max_cells;
    return suits ? std::move(call) : nullptr;
}

bool QuickCall::take(const Input& input, PyObject* object, thalweg_cell*& scalar) {
    if (input.kind == Kind::Identity) return object == input.object;
    if (input.kind == Kind::Float) {
        if (!PyFloat_CheckExact(object)) return false;
        const double value = PyFloat_AS_DOUBLE(object);
        std::memcpy((scalar++)->bytes, &value, sizeof value);
        return true;
    }
    if (!Py_IS_TYPE(object, input.kind == Kind::Bool ? &PyBool_Type : &PyLong_Type)) return false;
    int overflow = 0;
    (scalar++)->integer = PyLong_AsLongLongAndOverflow(object, &overflow);
    return overflow == 0;
}

bool QuickCall::fill_sources(thalweg_cell* scalar) const {
    for (size_t i = 0; i < sources_.size(); i++) {
        PyObject* const object = sources_[i].read();
        if (object == nullptr || !take(inputs_[argument_count_ + i], object, scalar)) return false;
    }
    return true;
}

}  // namespace thalweg::bindings
