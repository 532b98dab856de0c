// What calls of the C library's mathematical functions leave in errno, as statements of the IR.
//
//     let y = sqrt(x)    =>    let y = sqrt(x)
//                              domain_error |= x < 0.0
//
// Updates may be reordered with the loops. Where both EDOM and ERANGE can arise, the later one in the
// source's order must win, so each failing call notes its position in that order. Where a loop has no
// bound to number the calls by, EDOM starts the loops again as written.
#pragma once

#include "frontends/loops/domain.h"
#include "frontends/loops/lifted.h"
#include "ir/builder.h"

namespace thalweg::c {

class MathErrors {
public:
    // Follows a call that may set errno. `result` names the value of `op` on `arguments`.
    void note(Builder& b, const Domain& domain, Op op, const Exprs& arguments, Expr result);
    // Adds a result to the function, whose body holds what note() emitted.
    void finish(Lifted& lifted, Assumptions& assumptions, NameSource& names) const;

private:
    struct Call {
        Name label;  // of the statement that stands for it
        Expr is_outside_domain;
        Expr is_outside_range;
        Domain domain;
        Location location;
    };

    Exprs positions(Assumptions& assumptions) const;

    std::vector<Call> calls_;
};

}  // namespace thalweg::c
