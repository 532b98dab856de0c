// Translates a call for arrays that are elsewhere, and builds its result around lazy stand-ins.
#include <nanobind/stl/string.h>
#include <nanobind/stl/unordered_map.h>
#include <nanobind/stl/vector.h>
#include <sys/mman.h>

#include "bindings/blocks.h"
#include "bindings/example.h"
#include "bindings/outputs.h"
#include "ir/text.h"

namespace thalweg::bindings {
namespace {

using python::Output;
using Kind = Output::Kind;

// A dense array that takes no memory. It claims to be writable so that a write is translated, and then
// refused.
nb::object placeholder(const std::vector<npy_intp>& shape, nb::handle dtype) {
    struct Mapping {
        void* start;
        size_t bytes;
    };
    auto* descriptor = reinterpret_cast<PyArray_Descr*>(dtype.ptr());
    if (!PyArray_DescrCheck(dtype.ptr()) || !scalar_of(descriptor)) return nb::none();
    size_t bytes = PyDataType_ELSIZE(descriptor);
    for (const npy_intp extent : shape) {
        if (__builtin_mul_overflow(bytes, std::max<npy_intp>(extent, 1), &bytes)) return nb::none();
    }
    void* start = mmap(nullptr, bytes, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (start == MAP_FAILED) return nb::none();
    nb::capsule owner(new Mapping{start, bytes}, [](void* pointer) noexcept {
        const std::unique_ptr<Mapping> mapping(static_cast<Mapping*>(pointer));
        munmap(mapping->start, mapping->bytes);
    });
    Py_INCREF(descriptor);
    nb::object array =
        checked(PyArray_NewFromDescr(&PyArray_Type, descriptor, std::ssize(shape), shape.data(), nullptr,
                                     start, NPY_ARRAY_WRITEABLE, nullptr));
    PyArray_SetBaseObject(as_array(array), owner.release().ptr());
    return array;
}

void for_each_output(const Output& output, const std::function<void(const Output&)>& visitor) {
    visitor(output);
    for (const Output& item : output.items) for_each_output(item, visitor);
}

// An Output as Python's own values, which pickle.
nb::tuple portable(const Output& output) {
    nb::list items;
    for (const Output& item : output.items) items.append(portable(item));
    const nb::handle object = output.object != nullptr ? static_cast<PyObject*>(output.object) : Py_None;
    return nb::make_tuple(static_cast<int>(output.kind), output.cell, static_cast<int>(output.type),
                          output.weak, output.text, items, object);
}

Output from_portable(nb::handle form) {
    Output output{static_cast<Kind>(nb::cast<int>(form[0])), nb::cast<size_t>(form[1]),
                  static_cast<Scalar>(nb::cast<int>(form[2])), nb::cast<bool>(form[3])};
    output.text = nb::cast<std::string>(form[4]);
    for (const nb::handle item : nb::object(form[5])) output.items.push_back(from_portable(item));
    output.object = nb::object(form[6]).ptr();
    return output;
}

nb::object make_exception(nb::handle form, const std::vector<int64_t>& details) {
    std::array<thalweg_cell, Check::max_details> cells{};
    for (size_t i = 0; i < std::min(details.size(), cells.size()); i++) cells[i].integer = details[i];
    return build_output(from_portable(form), cells.data(), {});
}

class BlockCall {
public:
    BlockCall(nb::handle self, const nb::tuple& arguments, const nb::dict& keywords)
        : example(self, arguments, keywords, true) {
        const Version& version = *example.version;
        if (version.refusal) raise_unsupported(version.refusal->message, version.refusal->location);
        const Location start = version.program.functions[0].location;
        const auto refuse = [&](const std::string& what) {
            raise_unsupported(UserError("cannot split into blocks " + what, start).what(), start);
        };
        for_each_output(version.result, [&](const Output& output) {
            if (output.kind == Kind::GrownList) refuse("a result that is a list which grew in a loop");
            // The caller may have put placeholders in a copy of it.
            if (output.kind == Kind::Input)
                refuse("a function that changes or returns an object that it was given");
            if (output.is_string) {
                for_each_output(output, [&](const Output& part) {
                    if (part.kind == Kind::Array) refuse("a string that shows an array");
                });
            }
            if (output.kind == Kind::Array) ranks[output.cell] = output.rank;
        });
        for (const Output& raised : version.raises) {
            for_each_output(raised, [&](const Output& output) {
                if (output.kind == Kind::Input)
                    refuse("an exception that holds an object that the function was given");
            });
        }
    }

    Example example;
    std::unordered_map<size_t, size_t> ranks;

    nb::bytes scalars() const {
        std::vector<thalweg_cell> cells(example.scalars.size());
        for (size_t i = 0; i < cells.size(); i++) example.scalars[i].write(cells[i].bytes);
        return nb::bytes(cells.data(), cells.size() * sizeof(thalweg_cell));
    }

    nb::list raises() const {
        nb::list all;
        for (const Output& raised : example.version->raises) all.append(portable(raised));
        return all;
    }

    // The results that no lazy array can stand for: Python's numbers, and what picks a result's type.
    std::vector<size_t> eager_results() const {
        std::vector<size_t> cells;
        for_each_output(example.version->result, [&](const Output& output) {
            if (output.kind == Kind::Choice || (output.kind == Kind::Number && output.weak))
                cells.push_back(output.cell);
            if (!output.is_string) return;
            for_each_output(output, [&](const Output& part) {
                if (part.kind == Kind::Number) cells.push_back(part.cell);
            });
        });
        return cells;
    }

    // Each result is bytes, or else the object that stands for it.
    nb::object build(const nb::list& results) const {
        std::vector<thalweg_cell> cells(results.size());
        for (size_t i = 0; i < cells.size(); i++) {
            if (!nb::isinstance<nb::bytes>(results[i])) continue;
            const auto bytes = nb::borrow<nb::bytes>(results[i]);
            std::copy_n(bytes.c_str(), std::min(bytes.size(), sizeof(thalweg_cell)), cells[i].bytes);
        }
        return build_output(with_stand_ins(example.version->result, results), cells.data(), {});
    }

private:
    Output with_stand_ins(Output output, const nb::list& results) const {
        const bool is_array =
            output.kind == Kind::Array || (output.kind == Kind::Repeated && ranks.contains(output.cell));
        if (is_array || (output.kind == Kind::Number && !nb::isinstance<nb::bytes>(results[output.cell])))
            return {.kind = Kind::Constant, .object = nb::object(results[output.cell]).ptr()};
        for (Output& item : output.items) item = with_stand_ins(item, results);
        return output;
    }
};

}  // namespace

void define_block_calls(nb::module_& module) {
    nb::class_<BlockCall>(module, "BlockCall")
        .def(nb::init<nb::handle, const nb::tuple&, const nb::dict&>())
        .def_prop_ro("arrays", [](const BlockCall& call) { return call.example.arrays; })
        .def_prop_ro("target", [](const BlockCall& call) { return call.example.options.target; })
        .def_ro("ranks", &BlockCall::ranks)
        .def("program", [](const BlockCall& call) { return to_text(call.example.version->program); })
        .def("scalars", &BlockCall::scalars)
        .def("raises", &BlockCall::raises)
        .def("eager_results", &BlockCall::eager_results)
        .def("build", &BlockCall::build);
    module.def("placeholder", placeholder);
    module.def("make_exception", make_exception);
}

}  // namespace thalweg::bindings
