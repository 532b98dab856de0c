// A functional graph of ATen operators, with the type and shape that PyTorch has inferred for every result.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "array/array.h"

namespace thalweg::aten {

// Extents and strides are over the graph's scalars.
struct TensorType {
    Scalar type = Scalar::F32;
    Exprs shape;
    Exprs strides;
    array::Order order;
};

// Values are numbered: the inputs, and then the results of each node in turn.
struct Value {
    size_t number = 0;
};

// None, a number (bool, i64 or f64), a string, a tensor or a list.
struct Argument {
    std::variant<std::monostate, Expr, std::string, Value, std::vector<Argument>> content;
};

struct Node {
    std::string name;                                        // with its overload, such as "add.Tensor"
    std::map<std::string, Argument, std::less<>> arguments;  // all of its schema's
    std::vector<std::optional<TensorType>> results;
    Location location;
    Scalar default_float = Scalar::F32;  // what a Python float counts as
};

// A fresh tensor that the caller allocates.
struct Output {
    Value value;
    TensorType type;
};

struct Graph {
    Exprs scalars;
    Exprs guards;
    std::vector<TensorType> inputs;
    std::vector<Node> nodes;
    std::vector<Output> outputs;
};

struct Translated {
    Function function;                       // takes the scalars, the inputs and the outputs
    std::map<size_t, std::string> refusals;  // by node; with any, the function is of no use
};

// Whatever PyTorch would raise an error for is refused, declined by a guard or stopped by a check.
Translated translate(const Graph& graph);

std::vector<std::string> operator_names();

}  // namespace thalweg::aten
