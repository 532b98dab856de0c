// What the names of a program stand for at one point of a trace, and the steps that statements become there.
#pragma once

#include <map>

#include "blocks/trace.h"

namespace thalweg::blocks {

// A container, or what a slot holds.
struct Place {
    size_t array = 0;
    Scalar type = Scalar::F64;
    Layout layout;  // in elements of `type`
};

struct Bindings {
    Known known;
    std::unordered_map<Name, size_t> numbers;  // the variables and registers that are computed from arrays
    std::unordered_map<Name, Place> places;
    std::vector<Sweep> sweeps;
};

// Whether a statement can be a step: it is left only at its end, and handles no slot or outer memory by name.
bool is_self_contained(const Stmt& stmt);

class StepMaker {
public:
    explicit StepMaker(const Function& function) : function_(function) {}

    // The registers that the statement writes are no longer known afterwards. It may add numbers to `arrays`.
    Step make(const Stmt& stmt, Bindings& bindings, std::vector<Memory>& arrays);

private:
    const Function& function_;
    std::map<std::string, std::shared_ptr<const Kernel>> kernels_;
};

}  // namespace thalweg::blocks
