// A region of loops as a function of the IR, with what its entry must work out before it calls that.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ir/program.h"

namespace thalweg::c {

constexpr size_t most_table_levels = 3;

// The entries that are used of a table of pointers. The expressions are fixed.
struct TableLevel {
    Expr begin;  // in bytes from the pointer to the table
    int64_t step = 0;
    Expr count;
    // The loops as written reach the entries from the one position up to the other.
    Expr known_begin = 0;
    Expr known_end = 0;
};

// Where an array parameter lies, in bytes from one of the region's pointers. The expressions are fixed.
struct Placement {
    size_t root = 0;
    Expr begin;
    Expr end;
    // The loops as written reach these two ends, so all between them can be read. It may be empty.
    Expr known_begin;
    Expr known_end;
    size_t group = 0;  // arrays of one group are known to share no element
    // If the root leads to tables, the ends are those of each row, from the pointer to that.
    std::vector<TableLevel> levels;
};

// What the entries of some tables must all hold: an integer, a pointer, or two that lie so many bytes apart.
enum class Entry : uint8_t { Int, Word, Length };

struct TableTest {
    size_t root = 0;
    std::vector<TableLevel> levels;
    Entry entry = Entry::Word;
    Expr expected;  // a scalar
};

// Integers that the entry reads, from `first` to `last` bytes after a root, to give two scalars their values.
struct Scan {
    size_t root = 0;
    Expr first;
    Expr last;
    int64_t step = 0;
    int bytes = 0;
    Expr least;
    Expr greatest;
};

struct Lifted {
    Function function;
    std::vector<Placement> placements;  // for each array parameter
    Exprs tests;                        // on the scalars, over the true integers
    std::vector<TableTest> table_tests;
    std::vector<Scan> scans;
    // A root that stands for memory of the entry's own. Pointers that come from data are counted from there.
    std::optional<size_t> origin;

    std::vector<std::pair<size_t, Expr>> addresses;  // roots, and the scalars that hold them as numbers
    Expr errno_address;                              // another such scalar, or null
    Expr work;             // roughly how long Clang's code takes, in operations on one lane of a vector
    Expr error_number;     // over the last results: what errno becomes, or 0; may be null
    bool is_exact = true;  // whether no flag lets Clang's code and the function round differently
};

}  // namespace thalweg::c
