// Compiles a long function as kernels (passes/cut_kernels.h): several at once, and each with its own place in
// the cache.
#pragma once

#include "driver/driver.h"

namespace thalweg {

// Takes what cut_kernels() gave, for a target that does not offload.
std::shared_ptr<const Executable> compile_kernels(const Program& program, const CompileOptions& options);

// A kernel as a program of its own.
Program kernel_program(Function kernel);

// The value of an expression over scalars, given the cell of each.
class ScalarValues {
public:
    ScalarValues(const Exprs& scalars, const thalweg_cell* cells);

    Constant of(Expr expr) const;
    int64_t integer(Expr expr) const { return of(expr).integer; }
    void define(Expr variable, Expr value) { known_[variable] = of(value); }

private:
    std::unordered_map<Expr, Constant> known_;
};

}  // namespace thalweg
