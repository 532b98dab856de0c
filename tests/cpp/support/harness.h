// Runs programs and compares what they did.
//
//     const Program before = parse("function f(n: i64, a: f64[n]) { ... }");
//     EXPECT_TRUE(agree(before, some_pass(before)));
//     EXPECT_TRUE(agree(before, compiled(compile(before, options))));
//     EXPECT_EQ(run(before, {{"n", 3}}, {{"a", {1, 2, 3}}}).array("a"), (std::vector<double>{2, 4, 6}));
#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <memory>

#include "reference/interpreter.h"
#include "support/inputs.h"

namespace thalweg {
class Executable;
}

namespace thalweg::harness {

// Parses and verifies.
Program parse(std::string_view text);

// The seeds of a random test: `count` of them from 0, unless THALWEG_TEST_SEEDS is "FIRST..END".
std::vector<uint64_t> seeds(uint64_t count);

using Runner = std::function<int(thalweg_cell*, thalweg_error&)>;

// Verifies the program first. Successive runs have different thread counts.
Runner interpreted(Program program, InterpreterOptions options = {});
Runner compiled(std::shared_ptr<const Executable> executable);

struct Result {
    Name name;
    // A register's value, or a slot's elements: as many as a result named "<slot>_size" says, or
    // else all from the slot's first to the end of its allocation.
    std::vector<Constant> values;
    bool sized = true;     // false in that last case, where only the common length is compared
    std::string borrowed;  // which parameter's memory a slot refers to, if any
};

struct Outcome {
    int status = THALWEG_DONE;
    std::string error;    // the kind
    std::string message;  // with the details filled in
    Location location;
    Inputs memory;  // as the run left it
    std::vector<Result> results;
    // For each buffer, whether each byte was written. Only the interpreter can tell; otherwise it is empty.
    std::vector<std::vector<bool>> written;

    std::vector<double> array(std::string_view name) const { return memory.array(name); }
    std::vector<double> slot(std::string_view name) const;
    double real(std::string_view name) const { return slot(name).at(0); }
    int64_t integer(std::string_view name) const;
};

// `program` supplies the signature.
Outcome run(const Program& program, const Runner& runner, Inputs inputs);
// Interprets on seeded inputs, with some or all of them given.
Outcome run(const Program& program, const Scalars& scalars = {},
            const std::map<std::string, std::vector<double>>& arrays = {});

// What differs, or "". Floats are compared bit for bit, except that NaNs are all alike; with a
// tolerance, within that many epsilons of their type, relative to their size or to 1 if larger. Writing an
// element of a parameter that `expected` did not write is a difference, whatever the value.
std::string difference(const Outcome& expected, const Outcome& actual, double tolerance = 0);

struct Trials {
    int count = 8;
    Scalars scalars;  // fixed in every trial
    Values values = Values::Exact;
    double tolerance = 0;
    // The candidate may decline, as it will when a pass has added guards, but not in every trial.
    bool may_decline = false;
    uint64_t first_seed = 1;
};

// Whether the candidate does what the interpreter does with `reference`, on seeded inputs. A broken
// candidate, a race in one of its maps, or trials that `reference` all declines count as failure.
::testing::AssertionResult agree(const Program& reference, const Runner& candidate,
                                 const Trials& trials = {});
::testing::AssertionResult agree(const Program& reference, const Program& candidate,
                                 const Trials& trials = {});

}  // namespace thalweg::harness
