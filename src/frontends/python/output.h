// Values that go back to Python: a function's result, and an exception that it raises.
#pragma once

#include "frontends/python/value.h"

namespace thalweg::python {

// How to rebuild a Python object from the cells that compiled code leaves.
struct Output {
    enum class Kind : uint8_t {
        None,
        Number,     // in `cell`
        Array,      // a slot in `cell`, then each extent, then each stride; see below for `object`
        Tuple,      // of `items`
        List,       // of `items`
        GrownList,  // what make_list() in _objects.py makes of `text` and `items`
        Choice,     // the one of `items` whose position is in `cell`
        Text,       // `text`
        Dtype,      // of `type`
        Repeated,   // the same object as the array in `cell`
        Constant,   // the host's `object`
        Input,      // the object that is at `cell` among those the call was given
        Call,       // items[0] called with the others. Repeated can name the result by `cell`.
    };

    Kind kind = Kind::None;
    size_t cell = 0;
    Scalar type = Scalar::I64;
    bool weak = false;
    int rank = 0;
    bool writable = true;
    bool is_view = false;
    std::string text;
    std::vector<Output> items;
    // An Array that has one holds words of that dtype along its last axis, and `text` may name its class.
    void* object = nullptr;
    bool is_string = false;  // of a Call
};

struct Translator;

// For a value that takes no cells of its own: a constant, or one whose parts `of_part` sees to.
std::optional<Output> composite_output(Translator& translator, const Value& value,
                                       const std::function<Output(const Value&)>& of_part);
// Which case holds, as an i64.
Expr position_of_case(const Choice& choice);
// The value as cells among a Check's `details`, to which they are added, if they can hold it.
std::optional<Output> detail_output(Translator& translator, const Value& value, Exprs& details);

}  // namespace thalweg::python
