#include "bindings/generators.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

#include "runtime/random/bits.h"

namespace thalweg::bindings {
namespace {

using runtime::random::Bits;
using runtime::random::Spare;

// Describing a generator takes longer than a few draws, so the last few are kept. `parts` keeps the others
// alive.
struct Recent {
    nb::handle object;
    nb::handle bit_generator;
    nb::handle parts;
};

// Its references are not dropped when the process ends.
struct {
    nb::handle generator_type;
    nb::handle random_state_type;  // null if its memory is not laid out as expected
    nb::handle twister_type;
    nb::handle function_type;
    nb::handle methods;    // from each function of the two types to its name
    nb::handle functions;  // from each of the module's to its parts
    ptrdiff_t spare_offset = 0;
    nb::handle bit_generator_name;
    std::array<Recent, 4> recent;
} library;

nb::object word(const std::string& text) {
    return checked(PyUnicode_InternFromString(text.c_str()));
}

const Bits* bits_of(nb::handle bit_generator) {
    const nb::object capsule = bit_generator.attr("capsule");
    const void* bits = PyCapsule_GetPointer(capsule.ptr(), "BitGenerator");
    if (bits == nullptr) throw nb::python_error();
    return static_cast<const Bits*>(bits);
}

// A RandomState's spare deviate has no API but get_state(), which is too slow for every call. So a sample is
// searched for it. Returns 0 if it is not found.
ptrdiff_t find_spare(nb::handle type) {
    const nb::object sample = type(1);
    sample.attr("standard_normal")();
    const nb::object state = sample.attr("get_state")();
    const auto* memory = reinterpret_cast<const char*>(sample.ptr());
    for (size_t offset = 0;
         offset + sizeof(Spare) <= static_cast<size_t>(Py_TYPE(sample.ptr())->tp_basicsize);
         offset += alignof(Spare)) {
        Spare spare{};
        std::memcpy(&spare, memory + offset, sizeof spare);
        if (spare.is_held == 1 && spare.value == nb::cast<double>(state[4]))
            return static_cast<ptrdiff_t>(offset);
    }
    return 0;
}

void name_methods(nb::handle type, const std::string& prefix) {
    for (const nb::handle name : type.attr("__dict__")) {
        const nb::object method = type.attr(name);
        if (method.type().is(library.function_type))
            library.methods[method] = word(prefix + nb::str(name).c_str());
    }
}

// The items of the base of a generator's array. The objects whose memory is used come after them.
enum Base : uint8_t { Mark, Lock, Acquire, Release };

nb::object array_over(nb::handle bit_generator, nb::handle owner) {
    npy_intp words = sizeof(Bits) / sizeof(uint64_t);
    nb::object array =
        checked(PyArray_SimpleNewFromData(1, &words, NPY_UINT64, const_cast<Bits*>(bits_of(bit_generator))));
    const nb::object lock = bit_generator.attr("lock");
    nb::tuple base = nb::make_tuple(library.methods, lock, lock.attr("acquire"), lock.attr("release"),
                                    bit_generator, owner);
    if (PyArray_SetBaseObject(as_array(array), base.release().ptr()) < 0) throw nb::python_error();
    return array;
}

nb::object describe_generator(nb::handle object, nb::handle bit_generator) {
    const nb::object bits = array_over(bit_generator, object);
    if (object.type().is(library.generator_type)) return nb::make_tuple(word("Generator"), bits);
    return nb::make_tuple(word("RandomState"), bits,
                          std::bit_cast<int64_t>(object.ptr()) + library.spare_offset,
                          bit_generator.type().is(library.twister_type));
}

nb::object parts_of_generator(nb::handle object) {
    const nb::object bit_generator =
        checked(PyObject_GetAttr(object.ptr(), library.bit_generator_name.ptr()));
    // Its __init__ has not run.
    if (bit_generator.is_none()) return {};
    for (const Recent& each : library.recent) {
        if (each.object.is(object) && each.bit_generator.is(bit_generator)) return nb::borrow(each.parts);
    }
    nb::object parts = describe_generator(object, bit_generator);
    std::ranges::rotate(library.recent, library.recent.begin() + 1);
    std::exchange(library.recent.back(), {object, bit_generator, parts.inc_ref()}).parts.dec_ref();
    return parts;
}

bool is_generator(nb::handle object) {
    return object.type().is(library.generator_type) || object.type().is(library.random_state_type);
}

}  // namespace

void find_generators() {
    library.bit_generator_name = word("_bit_generator").release();
    const nb::module_ random = nb::module_::import_("numpy.random");
    const auto keep = [&](const char* name) { return nb::object(random.attr(name)).release(); };
    library.generator_type = keep("Generator");
    library.twister_type = keep("MT19937");
    library.function_type = keep("default_rng").type();
    library.methods = nb::dict().release();
    library.functions = nb::dict().release();
    name_methods(library.generator_type, "Generator.");
    const auto name_of = [](const char* name) { return word(std::string("numpy.random.") + name); };
    for (const char* name : {"default_rng", "Generator", "PCG64", "RandomState"})
        library.functions[random.attr(name)] = nb::make_tuple(name_of(name));
    runtime::random::adopt_congruence(*bits_of(random.attr("PCG64")(1)));
    if (!runtime::random::adopt_twister(*bits_of(library.twister_type(1)))) return;
    library.spare_offset = find_spare(keep("RandomState"));
    if (library.spare_offset == 0) return;
    library.random_state_type = keep("RandomState");
    name_methods(library.random_state_type, "numpy.random.");
    for (const char* name : {"seed", "ranf", "sample"}) {
        const nb::object function = random.attr("mtrand").attr(name);
        library.functions[function] = nb::make_tuple(name_of(name), random.attr("mtrand").attr("_rand"));
    }
}

nb::object generator_parts(PyObject* object) {
    if (is_generator(object)) return parts_of_generator(object);
    if (nb::handle(object).type().is(library.function_type) || PyType_CheckExact(object))
        return nb::borrow(PyDict_GetItem(library.functions.ptr(), object));
    if (!PyMethod_Check(object) || !is_generator(PyMethod_GET_SELF(object)) ||
        !nb::handle(PyMethod_GET_FUNCTION(object)).type().is(library.function_type))
        return {};
    const nb::handle name = PyDict_GetItem(library.methods.ptr(), PyMethod_GET_FUNCTION(object));
    return name.is_valid() ? nb::make_tuple(name, nb::handle(PyMethod_GET_SELF(object))) : nb::object();
}

void GeneratorLocks::note(PyObject* base) {
    if (PyTuple_GET_SIZE(base) <= Release || PyTuple_GET_ITEM(base, Mark) != library.methods.ptr()) return;
    const auto lock_of = [](PyObject* each) { return PyTuple_GET_ITEM(each, Lock); };
    if (std::ranges::find(bases_, lock_of(base), lock_of) != bases_.end()) return;
    bases_.push_back(base);
    // In one order, so that no two calls wait for each other.
    std::ranges::sort(bases_, {}, lock_of);
}

void GeneratorLocks::acquire() {
    for (size_t i = 0; i < bases_.size(); i++) {
        if (nb::steal(PyObject_CallNoArgs(PyTuple_GET_ITEM(bases_[i], Acquire))).is_valid()) continue;
        release(i);
        throw nb::python_error();
    }
}

void GeneratorLocks::release(size_t count) noexcept {
    const nb::error_scope pending;
    for (size_t i = 0; i < count; i++) {
        if (!nb::steal(PyObject_CallNoArgs(PyTuple_GET_ITEM(bases_[i], Release))).is_valid())
            PyErr_WriteUnraisable(bases_[i]);
    }
}

}  // namespace thalweg::bindings
