// From an outlined region of LLVM's IR to a function of Thalweg's.
#pragma once

#include "frontends/llvm/outline.h"
#include "frontends/loops/lifted.h"

namespace llvm {
class TargetLibraryInfo;
}

namespace thalweg::c {

// What the lifter must know of the user's function.
struct Host {
    llvm::TargetLibraryInfo& library;
    bool fuses;                // whether llvm.fmuladd becomes one instruction
    bool may_learn_constants;  // whether it will be inlined and optimised again, at link time
};

// The values are the outline's invariants.
struct Lifting {
    struct Output {
        llvm::Value*
            invariant;  // the value; or if there is a result too, the pointer that it is an offset from
        std::optional<size_t> result;
    };

    Lifted lifted;
    std::vector<llvm::Value*> scalars;  // for each of the function's
    std::vector<llvm::Value*> roots;
    std::vector<Output> outputs;
};

// Throws UserError with what stands in the way. It may add to the prologue.
Lifting lift(Outline& outline, const Host& host, Location location);

}  // namespace thalweg::c
