// Bounds a subscript that the data choose among indices:
//
//     best = 0; for (j = 1; j < n; j++) if (...) best = j;    =>    0 <= best < n
#pragma once

#include <llvm/ADT/DenseMap.h>

#include <vector>

#include "ir/expr.h"

namespace llvm {
class Use;
class Value;
}  // namespace llvm

namespace thalweg::c {

struct Context;

class Limits {
public:
    // At the point where a phi or a select takes this operand.
    void note_choice(Context& context, const llvm::Use& operand);
    void note_datum(llvm::Value* source, Expr datum) { data_.emplace_back(source, datum); }
    // Tells the assumptions, once all choices have been seen.
    void finish(Context& context) const;

private:
    std::pair<Expr, Expr> of(const llvm::Value* source) const;

    llvm::DenseMap<const llvm::Use*, std::pair<Expr, Expr>> chosen_;
    std::vector<std::pair<llvm::Value*, Expr>> data_;
};

}  // namespace thalweg::c
