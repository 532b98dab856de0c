// Cuts a long, straight function into kernels, which are optimised and compiled each by itself. Kernels that
// differ only in their names become one, so a network of twelve equal layers compiles one layer.
//
//     declare t, u, v                          declare u
//     library matmul(t, x, w)                  call kernel_1(u, x, w)
//     map i, j { u[i, j] = max(t[i, j], 0) }   declare v
//     library matmul(s, u, z)            =>    call kernel_1(v, u, z)
//     map i, j { v[i, j] = max(s[i, j], 0) }   release u
#pragma once

#include "ir/program.h"

namespace thalweg {

// The function has no results, calls, exits or slots at its top level. The entry that is returned has its
// parameters and guards, and only declares, views, names sizes, calls and releases. Memory is declared just
// before its first use and released after its last. Work that reaches no parameter and no check is dropped.
// An error may come before or after writes to parameters that do not depend on it. A kernel keeps those of
// the entry's guards that concern it, so each can be compiled as a program.
Program cut_kernels(const Function& function);

}  // namespace thalweg
