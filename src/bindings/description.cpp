#include "bindings/description.h"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "bindings/device_call.h"
#include "bindings/generators.h"
#include "bindings/records.h"
#include "bindings/special_errors.h"

namespace thalweg::bindings {
namespace {

using python::ArrayType;

// Each item becomes a parameter, so longer sequences belong in arrays.
constexpr Py_ssize_t max_items = 64;
constexpr int max_nesting = 4;

PyTypeObject* mapped_type = nullptr;

using AxisList = std::array<int, python::max_rank>;

// Slowest first. Axes that go nowhere keep their place.
void sort_by_stride(PyArrayObject* array, AxisList& order) {
    const npy_intp* strides = PyArray_STRIDES(array);
    const auto moves = [&](int axis) { return PyArray_DIM(array, axis) > 1 && strides[axis] != 0; };
    for (int i = 0; i < PyArray_NDIM(array); i++) {
        for (int j = i + 1; j < PyArray_NDIM(array); j++) {
            if (moves(i) && moves(j) && std::abs(strides[order[j]]) > std::abs(strides[order[i]]))
                std::swap(order[i], order[j]);
        }
    }
}

// Fills in the layout, and tells whether compiled code can address the elements.
bool classify_strides(PyArrayObject* array, const AxisList& order, ArrayType& type) {
    const npy_intp item = PyArray_ITEMSIZE(array);
    npy_intp reach = item;
    bool is_dense = true;
    bool overlaps = false;
    for (int depth = type.rank - 1; depth >= 0; depth--) {
        const npy_intp extent = PyArray_DIM(array, order[depth]);
        const npy_intp stride = PyArray_STRIDE(array, order[depth]);
        if (extent == 1) continue;
        if (stride % item != 0) return false;
        if (stride == 0) type.broadcast |= 1 << order[depth];
        is_dense = is_dense && stride == reach;
        overlaps = overlaps || std::abs(stride) < reach;
        reach += std::abs(stride) * (extent - 1);
    }
    const bool has_unit_stride = PyArray_STRIDE(array, order[type.rank - 1]) == item;
    if (!is_dense) type.layout = has_unit_stride ? ArrayType::Layout::UnitStride : ArrayType::Layout::Strided;
    if (overlaps) type.writability = array::Writability::SelfOverlapping;
    return true;
}

bool is_known_by_identity(PyObject* object) {
    return object == Py_None || object == Py_Ellipsis || PyCode_Check(object) || PyModule_Check(object) ||
           PyArray_DescrCheck(object) || (PyCallable_Check(object) != 0 && !is_callable_instance(object));
}

}  // namespace

PyObject* Source::read() const {
    switch (kind) {
        case Kind::Item: return PyDict_GetItemWithError(owner, key);
        case Kind::Cell: return PyCell_GET(owner);
        case Kind::Code: return PyFunction_GET_CODE(owner);
        case Kind::SpecialErrors: return ignores_special_errors() ? Py_True : Py_False;
        case Kind::KeywordDefault: {
            PyObject* defaults = PyFunction_GET_KW_DEFAULTS(owner);
            return defaults != nullptr ? PyDict_GetItemWithError(defaults, key) : nullptr;
        }
        default: break;
    }
    PyObject* defaults = PyFunction_GET_DEFAULTS(owner);
    const Py_ssize_t position = (defaults != nullptr ? PyTuple_GET_SIZE(defaults) : 0) - 1 - from_end;
    return position >= 0 ? PyTuple_GET_ITEM(defaults, position) : nullptr;
}

bool FixedSource::holds_elsewhere() const {
    if (source_.read() != object_) return false;
    // An entry that keeps moving, or whose key is not interned, is not worth the search.
    constexpr int most_searches = 8;
    if (source_.kind != Source::Kind::Item || object_ == nullptr || searches_ == most_searches) return true;
    searches_++;
    position_ = -1;
    PyObject* key = nullptr;
    for (Py_ssize_t before = 0, next = 0; PyDict_Next(source_.owner, &next, &key, nullptr) != 0;
         before = next) {
        if (key == source_.key) position_ = before;
    }
    return true;
}

bool is_mapped_type(PyTypeObject* type) {
    return type == mapped_type;
}

void find_array_types() {
    find_record_types();
    nb::object type = nb::module_::import_("numpy").attr("memmap");
    mapped_type = reinterpret_cast<PyTypeObject*>(type.release().ptr());
}

// Delegating makes the destructor run if a device array is refused.
Description::Description(const CallArguments& arguments, DeviceCall* devices) : Description(devices) {
    for (size_t i = 0; i < arguments.positional; i++) add(arguments.values[i]);
    for (Py_ssize_t i = 0; arguments.names != nullptr && i < PyTuple_GET_SIZE(arguments.names); i++) {
        add(PyTuple_GET_ITEM(arguments.names, i));
        tokens.back().kind = Token::Kind::Keyword;
        add(arguments.values[arguments.positional + i]);
    }
    after_arguments = mark();
}

Description::~Description() {
    rewind({});
}

void Description::rewind(const Mark& to) {
    for (; tokens.size() > to.tokens; tokens.pop_back()) Py_XDECREF(tokens.back().object);
    for (; arrays.size() > to.arrays; arrays.pop_back()) Py_DECREF(arrays.back());
    for (; objects.size() > to.objects; objects.pop_back()) Py_DECREF(objects.back());
    scalars.truncate(to.scalars);
    if (devices_ != nullptr) devices_->keep_only(arrays);
}

void Description::add_source(const Source& source) {
    source_starts.push_back(tokens.size());
    describe_source(source);
}

void Description::describe_source(const Source& source) {
    if (source.kind >= Source::Kind::Inherited) return add_part(source);
    PyObject* object = source.read();
    if (object == nullptr) {
        tokens.emplace_back();
    } else if (!PyLong_CheckExact(object)) {
        add(object);
    } else if (!add_number(object)) {
        // Too large for a cell, so it is compiled in. An argument would change too often for that.
        tokens.push_back({Token::Kind::Identity, 0, {}, Py_NewRef(object)});
    }
}

void Description::add(PyObject* object, int depth) {
    const bool is_array = PyArray_CheckExact(object) || Py_TYPE(object) == mapped_type;
    if (is_array ? add_array(reinterpret_cast<PyArrayObject*>(object)) : add_number(object)) return;
    if (add_records(object)) return;
    if (const nb::object parts = generator_parts(object); parts.is_valid()) {
        tokens.push_back({Token::Kind::Builtin});
        add(parts.ptr());
        return;
    }
    const bool is_list = PyList_CheckExact(object);
    if ((is_list || PyTuple_CheckExact(object)) && PySequence_Fast_GET_SIZE(object) <= max_items &&
        depth < max_nesting) {
        // The list may change while a device array is borrowed.
        const nb::object copy =
            is_list && devices_ != nullptr ? checked(PyList_AsTuple(object)) : nb::object();
        PyObject* items = copy.is_valid() ? copy.ptr() : object;
        const auto count = static_cast<uint8_t>(PySequence_Fast_GET_SIZE(items));
        tokens.push_back({is_list ? Token::Kind::List : Token::Kind::Tuple, count});
        if (is_list) note_object(object);
        for (int i = 0; i < count; i++) add(PySequence_Fast_GET_ITEM(items, i), depth + 1);
        return;
    }
    const bool is_text = PyUnicode_CheckExact(object);
    const bool is_itself = is_text || is_known_by_identity(object);
    if (!is_itself && devices_ != nullptr) {
        PyArrayObject* stand_in = devices_->stand_in(object);
        if (stand_in != nullptr && add_array(stand_in)) return;
    }
    PyObject* known = Py_NewRef(is_itself ? object : reinterpret_cast<PyObject*>(Py_TYPE(object)));
    if (is_text) PyUnicode_InternInPlace(&known);
    tokens.push_back({is_itself ? Token::Kind::Identity : Token::Kind::Instance, 0, {}, known});
    if (!is_itself) note_object(object);
}

bool Description::add_array(PyArrayObject* array) {
    const std::optional<Scalar> element = scalar_of(PyArray_DESCR(array));
    return element && PyArray_NDIM(array) <= python::max_rank && PyArray_ISALIGNED(array) &&
           add_elements(array, *element);
}

bool Description::add_elements(PyArrayObject* array, Scalar element) {
    ArrayType type{.rank = static_cast<uint8_t>(PyArray_NDIM(array)), .type = element};
    AxisList order;
    std::iota(order.begin(), order.end(), 0);
    if (!PyArray_IS_C_CONTIGUOUS(array)) {
        sort_by_stride(array, order);
        if (!classify_strides(array, order, type)) return false;
    }
    if (!PyArray_ISWRITEABLE(array)) type.writability = array::Writability::ReadOnly;
    for (int depth = 0; depth < type.rank; depth++)
        type.order |= static_cast<uint64_t>(order[depth]) << (4 * depth);
    for (int axis = 0; axis < type.rank; axis++) scalars.push_back({.integer = PyArray_DIM(array, axis)});
    for (int axis = 0; axis < type.rank; axis++) {
        if (type.passes_stride(axis))
            scalars.push_back({.integer = PyArray_STRIDE(array, axis) / PyArray_ITEMSIZE(array)});
    }
    tokens.push_back({Token::Kind::Array, 0, type});
    arrays.push_back(array);
    Py_INCREF(array);
    return true;
}

bool Description::add_number(PyObject* object) {
    thalweg_cell cell{};
    std::optional<Scalar> type;
    Token::Kind kind = Token::Kind::PythonNumber;
    if (PyFloat_CheckExact(object) || PyComplex_CheckExact(object)) {
        const bool is_real = PyFloat_CheckExact(object);
        const Py_complex value =
            is_real ? Py_complex{PyFloat_AS_DOUBLE(object), 0} : PyComplex_AsCComplex(object);
        std::memcpy(cell.bytes, &value, sizeof value);
        type = is_real ? Scalar::F64 : Scalar::C128;
    } else if (PyLong_CheckExact(object) || PyBool_Check(object)) {
        int overflow = 0;
        cell.integer = PyLong_AsLongLongAndOverflow(object, &overflow);
        if (overflow == 0) type = PyBool_Check(object) ? Scalar::Bool : Scalar::I64;
    } else if (PyArray_IsScalar(object, Generic) && PyArray_CheckAnyScalarExact(object) != 0) {
        PyArray_Descr* descriptor = PyArray_DescrFromScalar(object);
        type = scalar_of(descriptor);
        Py_DECREF(descriptor);
        if (type) PyArray_ScalarAsCtype(object, cell.bytes);
        kind = Token::Kind::NumpyNumber;
    }
    if (!type) return false;
    tokens.push_back({kind, 0, {.type = *type}});
    scalars.push_back(cell);
    return true;
}

Span::Span(PyArrayObject* array) {
    const auto [low, high] = reach_of({PyArray_DIMS(array), static_cast<size_t>(PyArray_NDIM(array))},
                                      PyArray_STRIDES(array), PyArray_ITEMSIZE(array));
    if (low == high) return;
    begin = PyArray_BYTES(array) + low;
    end = PyArray_BYTES(array) + high;
}

}  // namespace thalweg::bindings
