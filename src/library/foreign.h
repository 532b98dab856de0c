// Library nodes that call code outside the program, on the host.
//
// The first argument of each is an i64 address. The caller passes it like any scalar, so compiled code holds
// nothing of one process. K, from 1 to max_foreign_written, counts the containers that are written; they come
// first. Such a node has no expansion: the interpreter makes the call too.
//
//   foreign_loop_K(outputs, inputs; address, cost)
//       Runs the runtime::ForeignLoop at the address on each item of a batch; see runtime/foreign_loop.h. It
//       is pure. It may fail, and then, as after a MemoryError, it is unspecified which writes have happened.
//
//   foreign_call_K(written, read; address, a place for each container, scalars)
//       Calls a C function. A constant place says which parameter points to the container's first element,
//       or is one of those below. The scalars fill the other parameters, in order.
#pragma once

#include <span>

#include "library/library.h"
#include "runtime/abi.h"

namespace thalweg {

constexpr size_t max_foreign_written = 12;
// How many of a C function's parameters may be integers or pointers, and how many floats.
constexpr size_t max_foreign_words = 24;
constexpr size_t max_foreign_floats = 8;

// The container is not passed. It stands for state outside the program, and so keeps calls in order.
constexpr int64_t place_of_state = -1;
// The container has no axes, and receives what the function returns.
constexpr int64_t place_of_result = -2;

Name foreign_loop_node(size_t written);
Name foreign_call_node(size_t written);
bool is_foreign(Name node);
std::vector<LibraryNode> foreign_nodes();

// The C function of a valid foreign_call.
struct ForeignPrototype {
    struct Parameter {
        bool is_pointer = false;
        size_t position = 0;  // among the node's containers if so, and else among its arguments
    };

    std::vector<Parameter> parameters;
    std::optional<size_t> result;  // a container

    explicit ForeignPrototype(const LibraryOperands& operands);
};

// Makes the call, with the values of the node's operands. Returns THALWEG_DONE or THALWEG_FAILED.
int run_foreign(Name node, const LibraryOperands& operands, std::span<const thalweg_array> arrays,
                std::span<const Constant> arguments, thalweg_error& error);

}  // namespace thalweg
