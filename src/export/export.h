// Turns a program into C that stands alone: a header with one function, and a source that carries its
// runtime.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ir/error.h"
#include "ir/program.h"

namespace thalweg::exporting {

// An array's extents, and those of its strides that are variables, are passed after it.
struct Parameter {
    std::string name;
    bool is_array = false;
    size_t position = 0;  // among the function's scalars, or its arrays
    bool is_output = false;
};

// The function's results are these, in order. An array is a slot, then its extents, then its strides.
struct Result {
    std::string name;
    Scalar type = Scalar::F64;
    std::optional<size_t> rank;  // of an array

    bool operator==(const Result&) const = default;
};

// An array that the caller does not pass. It is compiled in, or lies in the file of weights.
struct Table {
    std::string bytes;
    size_t first_element = 0;  // in bytes
    bool is_in_file = false;

    bool operator==(const Table&) const = default;
};

// One way to do the work. All have the same first scalars and arrays, which the caller passes.
struct Variant {
    Program program;
    std::vector<Constant> frozen_scalars;  // the rest
    std::vector<Table> frozen_arrays;      // likewise
    bool is_cut = false;                   // into kernels, by cut_kernels()
};

// A file that the caller maps with NAME_load(), and passes first.
struct Weights {
    std::string start;  // the bytes by which it is known
    size_t size = 0;
};

struct Request {
    std::string name;
    std::string description;  // for the header's comment
    std::vector<Parameter> parameters;
    std::vector<Result> results;
    // A call takes the first whose guards and alias groups it keeps to.
    std::vector<Variant> variants;
    std::string target = "openmp";
    bool is_tuned = false;  // for this machine
    bool verify = false;
    std::optional<Weights> weights;
};

struct Export {
    std::string header;
    std::string source;
    std::vector<std::string> compile_flags;
    std::vector<std::string> link_flags;
};

// What cannot stand alone.
class Unexportable : public UserError {
public:
    Unexportable(const std::string& what, Location where) : UserError("cannot export " + what, where) {}
};

// A name that the C function cannot have.
class BadName : public UserError {
public:
    using UserError::UserError;
};

Export make_export(const Request& request);
// The bytes of a shared library, from the user's C compiler.
std::string build_library(const Export& made, const std::string& file_name);

}  // namespace thalweg::exporting
