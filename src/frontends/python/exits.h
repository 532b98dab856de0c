// The ways out of a compiled call: its return, and exceptions that a Check cannot express. Each leaves its
// result and the changes to the call's objects in the function's results.
#pragma once

#include "frontends/python/heap.h"

namespace thalweg::python {

class Exits {
public:
    explicit Exits(Translator& translator) : translator_(translator) {}

    // Emits the stores. The last way out is the one that is reached by falling off the end.
    void leave(const Value& result, bool is_last);
    // Null unless some way out jumps to the end.
    Name label() const { return label_; }
    Output output() const;

private:
    // The arrays and objects that are in the output already, each with its cell.
    using Returned = std::vector<std::pair<Value, size_t>>;

    size_t take_cells(const std::vector<std::pair<Scalar, Space>>& types);
    size_t put(Expr value);
    Output emit(const Value& value, Returned& returned);
    Output emit_array(const Array& array);
    Output emit_choice(const Choice& choice, const Returned& returned);
    Output emit_instance(const Object& object, Returned& returned);
    Values changes();

    Translator& translator_;
    std::vector<Output> outputs_;
    Name label_;
    size_t which_ = 0;          // the cell that says which way was taken
    std::vector<bool> taken_;   // by this way out, among the results
    std::vector<size_t> open_;  // the objects whose fields are being emitted
};

}  // namespace thalweg::python
