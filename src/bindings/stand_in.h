// What runs a call that no compiled version takes. These lie on the path of every such call, which must
// cost next to nothing beside the plain function.
#pragma once

#include "bindings/version.h"

namespace thalweg::bindings {

// Whether the guards under which a version was refused hold for these cells.
bool is_refused_too(const Version& version, const thalweg_cell* cells);

// The class StandIn(original), which calls its `target`, a rewritten copy of a function. The target is given
// the original's defaults as they are at each call, and is passed over once the original has other code.
// A target that is not a plain function is called, with no arguments, to make one.
nb::object make_stand_in_type();

// Calls that go straight to a stand-in, known by their arguments' types and by the dtypes and ranks of
// their arrays. A stand-in is right for any call, so a loose match risks only speed.
class Shortcuts {
public:
    // The last of `arguments` are given by keyword, and `names` is the tuple of their names, or null.
    // The result is borrowed, or null.
    PyObject* find(std::span<PyObject* const> arguments, PyObject* names) const;
    bool empty() const { return shortcuts_.empty(); }
    void add(const nb::tuple& arguments, const nb::tuple& names, nb::handle stand_in);

    int traverse(visitproc visit, void* arg) const;
    void clear();

private:
    struct Form {
        PyObject* type = nullptr;
        int detail = 0;

        explicit Form(PyObject* argument);
        bool operator==(const Form&) const = default;
    };
    struct Shortcut {
        std::vector<Form> forms;
        nb::tuple names;
        nb::object stand_in;
        nb::list types;  // keeps those of `forms` alive
    };

    std::vector<Shortcut> shortcuts_;
};

}  // namespace thalweg::bindings
