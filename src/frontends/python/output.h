// Values that go back to Python: a function's result, and the arguments of an exception it raises.
#pragma once

#include "frontends/python/value.h"

namespace thalweg::python {

// How to rebuild a Python object from the cells that compiled code leaves.
struct Output {
    enum class Kind : uint8_t {
        None,
        Number,        // in `cell`
        Array,         // a slot in `cell`, then each extent, then each stride
        Tuple,         // of `items`
        List,          // of `items`
        GrownList,     // what make_list() in _objects.py makes of `text` and `items`
        Choice,        // the one of `items` whose position is in `cell`
        Text,          // `text`
        Dtype,         // of `type`
        Formatted,     // items[0], with `text` as its format
        Interpolated,  // `text` % items[0]
        Repeated,      // the same object as the array in `cell`
        Joined,        // the strings `items`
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
};

// A `raise` statement. Its Check's kind is "raise N", and its details are the cells of `arguments`.
struct Raise {
    size_t exception_class = 0;  // an Object's id
    Output arguments;
};

// For a value that takes no cells: None, a string or a dtype.
std::optional<Output> constant_output(const Value& value);
// Which case holds, as an i64.
Expr position_of_case(const Choice& choice);
// The value as cells among a Check's `details`, to which they are added.
Output detail_output(Context& context, const Value& value, Exprs& details);

}  // namespace thalweg::python
