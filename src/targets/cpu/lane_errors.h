// The errors of a vector's lanes. Each waits until the lanes before its own have finished, as one of them may
// yet fail.
#pragma once

#include "ir/builder.h"

namespace thalweg::cpu {

class LaneErrors {
public:
    // Declares room for the errors of any Check in `body`.
    LaneErrors(Builder& b, const Block& body, int lanes);

    // `failing` and `details` are vectors.
    void note(const Stmt& check, Expr failing, const Exprs& details);
    // Raises the error of the first lane of `failed`, which has at least one.
    void raise(Expr failed);

private:
    Expr each_lane(const Container& array, Expr mask) const;

    Builder& b_;
    int lanes_;
    Block checks_;
    Container numbers_;  // for each lane that failed, 1 more than the position in checks_
    std::vector<Container> details_;
};

}  // namespace thalweg::cpu
