// LLVM code for the expressions that a region's gate and entry test.
#pragma once

#include <llvm/IR/IRBuilder.h>

#include "ir/expr.h"

namespace thalweg::c {

// Emits fixed expressions, and notes whether any of them overflows.
class Evaluator {
public:
    explicit Evaluator(llvm::IRBuilder<>& builder) : b_(builder), overflows_(builder.getFalse()) {}

    void define(Expr name, llvm::Value* value) { known_[name] = value; }
    llvm::Value* overflows() const { return overflows_; }

    llvm::Value* operator()(Expr root);

private:
    llvm::Type* type_of(Expr expr);
    llvm::Value* checked(llvm::Intrinsic::ID id, llvm::Value* a, llvm::Value* b);
    llvm::Value* divide(Op op, llvm::Value* a, llvm::Value* b);
    llvm::Value* evaluate(Expr expr);

    llvm::IRBuilder<>& b_;
    llvm::Value* overflows_;
    std::unordered_map<Expr, llvm::Value*> known_;
};

// An integer as the i64 that the IR has for it. Narrow ones are unsigned there.
llvm::Value* widened(llvm::IRBuilder<>& b, llvm::Value* value);
llvm::Value* at(llvm::IRBuilder<>& b, llvm::Value* pointer, uint64_t bytes);
// Goes on in a new block if the condition holds.
void continue_if(llvm::IRBuilder<>& b, llvm::Value* condition, llvm::BasicBlock* otherwise);

}  // namespace thalweg::c
