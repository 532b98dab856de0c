#include "bindings/records.h"

#include <numpy/arrayscalars.h>

#include <numeric>

#include "bindings/host.h"
#include "frontends/python/records.h"

namespace thalweg::bindings {
namespace {

using python::RecordType;
using Form = python::Records::Form;

struct {
    PyTypeObject* recarray = nullptr;
    PyTypeObject* record = nullptr;
    // From each dtype met to a tuple of a copy and its word. These two differences do not make dtypes
    // unequal.
    std::array<std::array<PyObject*, 2>, 2>
        known{};  // by whether it is of np.record, and whether it is aligned
} numpy;

PyArray_Descr* as_descriptor(nb::handle object) {
    return reinterpret_cast<PyArray_Descr*>(object.ptr());
}

struct Member {
    nb::handle name;
    PyArray_Descr* whole;
    PyArray_Descr* element;  // the same, unless that is a subarray
    npy_intp offset;
};

std::vector<Member> members_of(PyArray_Descr* record) {
    std::vector<Member> members;
    for (const nb::handle name : nb::borrow<nb::tuple>(PyDataType_NAMES(record))) {
        PyObject* const entry = PyDict_GetItem(PyDataType_FIELDS(record), name.ptr());
        PyArray_Descr* const whole = as_descriptor(PyTuple_GET_ITEM(entry, 0));
        members.push_back({name, whole,
                           PyDataType_HASSUBARRAY(whole) ? PyDataType_SUBARRAY(whole)->base : whole,
                           PyLong_AsSsize_t(PyTuple_GET_ITEM(entry, 1))});
    }
    return members;
}

struct Survey {
    npy_intp word = 8;
    std::optional<Scalar> common;  // the type of every real number, while `is_uniform`
    bool is_uniform = true;
    bool has_gaps = false;
    bool suits = true;

    void add(PyArray_Descr* type) {
        word = std::gcd(word, PyDataType_ELSIZE(type));
        suits = suits && PyDataType_ELSIZE(type) > 0;
        if (PyDataType_HASFIELDS(type)) return add_members(type);
        const std::optional<Scalar> number = scalar_of(type);
        const Scalar part =
            number && is_complex(*number) ? real_part(*number) : number.value_or(Scalar::Bool);
        if (number) word = std::gcd<npy_intp>(word, size_of(part));
        is_uniform = is_uniform && part != Scalar::Bool && common.value_or(part) == part;
        common = part;
    }

    void add_members(PyArray_Descr* record) {
        // A field's title is a second name for it.
        suits =
            suits && PyDict_GET_SIZE(PyDataType_FIELDS(record)) == PyTuple_GET_SIZE(PyDataType_NAMES(record));
        npy_intp end = 0;
        for (const Member& member : members_of(record)) {
            word = std::gcd(word, member.offset);
            has_gaps = has_gaps || member.offset != end;
            end = member.offset + PyDataType_ELSIZE(member.whole);
            add(member.element);
        }
        has_gaps = has_gaps || end != PyDataType_ELSIZE(record);
    }

    Scalar word_type() const {
        if (is_uniform && common && size_of(*common) == word && !(has_gaps && is_float(*common)))
            return *common;
        return word == 1 ? Scalar::U8 : word == 2 ? Scalar::U16 : word == 4 ? Scalar::U32 : Scalar::U64;
    }
};

// The fields of an np.record are np.records too.
nb::object nested_type(PyArray_Descr* outer, PyArray_Descr* inner) {
    const nb::handle type(reinterpret_cast<PyObject*>(inner));
    if (outer->typeobj != numpy.record) return nb::borrow(type);
    return nb::module_::import_("numpy").attr("dtype")(
        nb::make_tuple(nb::handle(reinterpret_cast<PyObject*>(numpy.record)), type));
}

// An array with no axes over the scalar's own memory.
nb::object array_over(PyVoidScalarObject* scalar) {
    auto* const descriptor = reinterpret_cast<PyArray_Descr*>(Py_NewRef(scalar->descr));
    nb::object array =
        checked(PyArray_NewFromDescr(&PyArray_Type, descriptor, 0, nullptr, nullptr, scalar->obval,
                                     scalar->flags & NPY_ARRAY_WRITEABLE, nullptr));
    PyArray_SetBaseObject(as_array(array), Py_NewRef(scalar));
    return array;
}

}  // namespace

void find_record_types() {
    const auto type = [](const char* name) {
        return reinterpret_cast<PyTypeObject*>(
            nb::object(nb::module_::import_("numpy").attr(name)).release().ptr());
    };
    numpy.recarray = type("recarray");
    numpy.record = type("record");
    for (auto& pair : numpy.known) pair = {nb::dict().release().ptr(), nb::dict().release().ptr()};
}

PyTypeObject* recarray_type() {
    return numpy.recarray;
}

std::optional<KnownRecord> known_record(PyArray_Descr* descriptor) {
    const bool is_record = descriptor->typeobj == numpy.record;
    if (!PyDataType_HASFIELDS(descriptor) || PyDataType_REFCHK(descriptor) ||
        PyDataType_METADATA(descriptor) != nullptr ||
        (!is_record && descriptor->typeobj != &PyVoidArrType_Type))
        return {};
    PyObject* const known =
        numpy.known[is_record ? 1 : 0][PyDataType_FLAGCHK(descriptor, NPY_ALIGNED_STRUCT) ? 1 : 0];
    PyObject* entry = PyDict_GetItem(known, reinterpret_cast<PyObject*>(descriptor));
    if (entry == nullptr) {
        Survey survey;
        survey.add(descriptor);
        if (!survey.suits) return {};
        // The caller may rename the fields of its own.
        const nb::object copy = checked(reinterpret_cast<PyObject*>(PyArray_DescrNew(descriptor)));
        const nb::tuple made = nb::make_tuple(copy, static_cast<int>(survey.word_type()));
        nb::borrow<nb::dict>(known)[copy] = made;
        entry = made.ptr();
    }
    return KnownRecord{PyTuple_GET_ITEM(entry, 0),
                       static_cast<Scalar>(PyLong_AsLong(PyTuple_GET_ITEM(entry, 1)))};
}

bool Description::add_records(PyObject* object) {
    const bool is_scalar = Py_IS_TYPE(object, &PyVoidArrType_Type) || Py_IS_TYPE(object, numpy.record);
    const bool is_recarray = Py_IS_TYPE(object, numpy.recarray);
    if (!is_scalar && !is_recarray && !PyArray_CheckExact(object) && !is_mapped_type(Py_TYPE(object)))
        return false;
    const nb::object held =
        is_scalar ? array_over(reinterpret_cast<PyVoidScalarObject*>(object)) : nb::borrow(object);
    PyArrayObject* const array = as_array(held);
    const std::optional<KnownRecord> record = known_record(PyArray_DESCR(array));
    if (!record || PyArray_NDIM(array) >= python::max_rank ||
        reinterpret_cast<uintptr_t>(PyArray_DATA(array)) % size_of(record->word) != 0 ||
        (is_recarray && PyArray_DESCR(array)->typeobj != numpy.record) || !add_elements(array, record->word))
        return false;
    Token& token = tokens.back();
    token.kind = Token::Kind::Records;
    token.count = static_cast<uint8_t>(is_scalar ? Form::Scalar : is_recarray ? Form::Recarray : Form::Array);
    token.object = Py_NewRef(record->dtype);
    return true;
}

std::optional<RecordType> PythonHost::record_type(python::Translator& translator,
                                                  const python::Value& dtype) {
    const auto* object = dtype.as<python::Object>();
    const auto* text = dtype.as<std::string>();
    const bool is_spelt =
        dtype.is<python::Tuple>() || (text != nullptr && text->find(',') != std::string::npos);
    if (!is_spelt && (object == nullptr || object->kind != python::Object::Kind::Other)) return {};
    nb::object given = object_of(translator, dtype);
    if (is_spelt) {
        PyArray_Descr* converted = nullptr;
        if (PyArray_DescrConverter(given.ptr(), &converted) == 0) PyErr_Clear();
        given = nb::steal(reinterpret_cast<PyObject*>(converted));
    }
    if (!given.is_valid() || !PyArray_DescrCheck(given.ptr())) return {};
    const std::optional<KnownRecord> known = known_record(as_descriptor(given));
    if (!known) return {};

    PyArray_Descr* const record = as_descriptor(known->dtype);
    const auto object_for = [&](PyObject* each) {
        return python::Object{python::Object::Kind::Other, keep(each), "a structured dtype"};
    };
    Survey survey;
    survey.add(record);
    RecordType type{object_for(known->dtype), PyDataType_ELSIZE(record), known->word, survey.has_gaps};
    for (const Member& member : members_of(record)) {
        RecordType::Field& field = type.fields.emplace_back();
        field = {text_of(member.name), member.offset, PyDataType_ELSIZE(member.element)};
        if (member.whole != member.element) {
            for (const nb::handle extent : nb::borrow<nb::tuple>(PyDataType_SUBARRAY(member.whole)->shape))
                field.shape.push_back(nb::cast<int64_t>(extent));
        }
        if (const std::optional<Scalar> number = scalar_of(member.element))
            field.type = python::Dtype{*number};
        if (PyDataType_HASFIELDS(member.element)) {
            if (const auto inner = known_record(as_descriptor(nested_type(record, member.element))))
                field.type = object_for(inner->dtype);
        }
        field.is_attribute = record->typeobj == numpy.record &&
                             !nb::hasattr(reinterpret_cast<PyObject*>(numpy.recarray), member.name) &&
                             !nb::hasattr(reinterpret_cast<PyObject*>(numpy.record), member.name);
    }
    return type;
}

}  // namespace thalweg::bindings
