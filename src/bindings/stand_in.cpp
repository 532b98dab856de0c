#include "bindings/stand_in.h"

#include <structmember.h>

#include <algorithm>

namespace thalweg::bindings {
namespace {

// The search is linear.
constexpr size_t max_shortcuts = 16;

bool are_same_names(const nb::tuple& known, PyObject* names) {
    const Py_ssize_t count = names != nullptr ? PyTuple_GET_SIZE(names) : 0;
    if (count != PyTuple_GET_SIZE(known.ptr())) return false;
    for (Py_ssize_t i = 0; i < count; i++) {
        if (PyTuple_GET_ITEM(names, i) != PyTuple_GET_ITEM(known.ptr(), i)) return false;
    }
    return true;
}

// Guards are small formulas of the scalars. The reference interpreter takes microseconds to start.
Constant value_of(Expr expr, const Exprs& scalars, const thalweg_cell* cells) {
    if (expr.is(ExprKind::Constant)) return expr->constant;
    if (expr.is(ExprKind::Variable))
        return Constant::read(expr.scalar(), cells[std::ranges::find(scalars, expr) - scalars.begin()].bytes);
    std::array<Constant, 3> operands;
    for (size_t i = 0; i < expr->operands.size(); i++)
        operands.at(i) = value_of(expr->operands[i], scalars, cells);
    return info(expr->op).evaluate(operands.data(), expr.scalar());
}

struct StandIn {
    PyObject base;
    vectorcallfunc call;
    PyObject* original;
    PyObject* code;
    PyObject* target;
};

StandIn& as_stand_in(PyObject* self) {
    return *reinterpret_cast<StandIn*>(self);
}

bool share_defaults(PyObject* from, PyObject* to) {
    const auto share = [&](auto get, auto set) {
        return get(from) == get(to) || set(to, get(from) != nullptr ? get(from) : Py_None) == 0;
    };
    return share([](PyObject* each) { return PyFunction_GET_DEFAULTS(each); }, PyFunction_SetDefaults) &&
           share([](PyObject* each) { return PyFunction_GET_KW_DEFAULTS(each); }, PyFunction_SetKwDefaults);
}

PyObject* call_stand_in(PyObject* self, PyObject* const* arguments, size_t count, PyObject* names) {
    const StandIn& it = as_stand_in(self);
    const bool is_current = it.target != nullptr && PyFunction_GET_CODE(it.original) == it.code;
    // The call may replace the target.
    nb::object target = nb::borrow(is_current ? it.target : it.original);
    if (!PyFunction_Check(target.ptr())) target = nb::steal(PyObject_CallNoArgs(target.ptr()));
    if (!target.is_valid()) return nullptr;
    if (!PyFunction_Check(target.ptr())) return PyErr_Format(PyExc_TypeError, "the target is no function");
    if (!share_defaults(it.original, target.ptr())) return nullptr;
    return PyObject_Vectorcall(target.ptr(), arguments, count, names);
}

PyObject* new_stand_in(PyTypeObject* type, PyObject* arguments, PyObject* /*keywords*/) {
    PyObject* original = nullptr;
    if (PyArg_ParseTuple(arguments, "O!", &PyFunction_Type, &original) == 0) return nullptr;
    PyObject* self = type->tp_alloc(type, 0);
    if (self == nullptr) return nullptr;
    StandIn& it = as_stand_in(self);
    it.call = call_stand_in;
    it.original = Py_NewRef(original);
    it.code = Py_NewRef(PyFunction_GET_CODE(original));
    it.target = Py_NewRef(original);
    return self;
}

int traverse_stand_in(PyObject* self, visitproc visit, void* arg) {
    Py_VISIT(Py_TYPE(self));
    Py_VISIT(as_stand_in(self).original);
    Py_VISIT(as_stand_in(self).target);
    return 0;
}

// There is no tp_clear, since any cycle also goes through a function.
void delete_stand_in(PyObject* self) {
    PyObject_GC_UnTrack(self);
    Py_XDECREF(as_stand_in(self).original);
    Py_XDECREF(as_stand_in(self).code);
    Py_XDECREF(as_stand_in(self).target);
    PyTypeObject* type = Py_TYPE(self);
    type->tp_free(self);
    Py_DECREF(type);
}

}  // namespace

bool is_refused_too(const Version& version, const thalweg_cell* cells) {
    const Function& function = version.program.functions[0];
    return std::ranges::all_of(
        function.guards, [&](Expr guard) { return value_of(guard, function.scalars, cells).integer != 0; });
}

nb::object make_stand_in_type() {
    static std::array<PyMemberDef, 3> members{
        {{"target", T_OBJECT_EX, offsetof(StandIn, target), 0},
         {"__vectorcalloffset__", T_PYSSIZET, offsetof(StandIn, call), READONLY},
         {}}};
    std::array<PyType_Slot, 6> slots{{{Py_tp_new, reinterpret_cast<void*>(new_stand_in)},
                                      {Py_tp_call, reinterpret_cast<void*>(PyVectorcall_Call)},
                                      {Py_tp_traverse, reinterpret_cast<void*>(traverse_stand_in)},
                                      {Py_tp_dealloc, reinterpret_cast<void*>(delete_stand_in)},
                                      {Py_tp_members, members.data()},
                                      {}}};
    PyType_Spec spec{
        "thalweg._core.StandIn", sizeof(StandIn), 0,
        Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC | Py_TPFLAGS_HAVE_VECTORCALL | Py_TPFLAGS_IMMUTABLETYPE,
        slots.data()};
    return checked(PyType_FromSpec(&spec));
}

Shortcuts::Form::Form(PyObject* argument) : type(reinterpret_cast<PyObject*>(Py_TYPE(argument))) {
    if (PyArray_CheckExact(argument))
        detail = (PyArray_TYPE(as_array(argument)) * (NPY_MAXDIMS + 1)) + PyArray_NDIM(as_array(argument));
    if (argument == Py_True) detail = 1;
}

PyObject* Shortcuts::find(std::span<PyObject* const> arguments, PyObject* names) const {
    const auto has_form = [](PyObject* argument, const Form& form) { return Form(argument) == form; };
    for (const Shortcut& each : shortcuts_) {
        if (std::ranges::equal(arguments, each.forms, has_form) && are_same_names(each.names, names))
            return each.stand_in.ptr();
    }
    return nullptr;
}

void Shortcuts::add(const nb::tuple& arguments, const nb::tuple& names, nb::handle stand_in) {
    if (shortcuts_.size() == max_shortcuts) return;
    Shortcut shortcut{{}, names, nb::borrow(stand_in), {}};
    for (const nb::handle argument : arguments) {
        shortcut.forms.emplace_back(argument.ptr());
        shortcut.types.append(argument.type());
    }
    shortcuts_.push_back(std::move(shortcut));
}

int Shortcuts::traverse(visitproc visit, void* arg) const {
    for (const Shortcut& each : shortcuts_) {
        Py_VISIT(each.stand_in.ptr());
        Py_VISIT(each.types.ptr());
    }
    return 0;
}

void Shortcuts::clear() {
    const auto dropped = std::move(shortcuts_);
    shortcuts_.clear();
}

}  // namespace thalweg::bindings
