// The entry's pass over an array of subscripts, which finds how far they reach.
#pragma once

#include <llvm/IR/IRBuilder.h>

namespace thalweg::c {

struct Extremes {
    llvm::Value* least;
    llvm::Value* greatest;
};

// Of the signed integers from `first` to `last`, as i64. Goes to `declined` if one cannot be read.
Extremes scan(llvm::IRBuilder<>& b, llvm::Value* first, llvm::Value* last, int64_t step, int bytes,
              llvm::BasicBlock* declined);

}  // namespace thalweg::c
