// Gives a loop that runs over a whole grid the axes that the other loops have:
//
//     for k in 0..n * m { u[k] = v[k] }    =>    for i in 0..n { for j in 0..m { u[i * m + j] = v[i * m + j]
//     } }
//
// An array has one shape, and a flat memcpy in a time loop would leave it with one axis. The order stays.
#pragma once

#include "frontends/loops/memory.h"
#include "ir/rewrite.h"

namespace thalweg::c {

// Of two polynomials. Null if there is a remainder.
Expr exact_quotient(Expr dividend, Expr divisor);

Block split_flat_loops(const Block& body, Memory& memory, Assumptions& assumptions, NameSource& names);

}  // namespace thalweg::c
