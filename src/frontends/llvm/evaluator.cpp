#include "frontends/llvm/evaluator.h"

#include "ir/error.h"

namespace thalweg::c {

using llvm::BasicBlock;
using llvm::Value;

Value* Evaluator::operator()(Expr root) {
    visit(root, [&](Expr part) {
        if (!known_.contains(part)) define(part, evaluate(part));
    });
    return known_.at(root);
}

llvm::Type* Evaluator::type_of(Expr expr) {
    return b_.getIntNTy(expr.scalar() == Scalar::Bool ? 1 : 8 * size_of(expr.scalar()));
}

Value* Evaluator::checked(llvm::Intrinsic::ID id, Value* a, Value* b) {
    Value* const both = b_.CreateBinaryIntrinsic(id, a, b);
    overflows_ = b_.CreateOr(overflows_, b_.CreateExtractValue(both, 1));
    return b_.CreateExtractValue(both, 0);
}

// A divisor may be known to be positive only under a branch. Any other counts as an overflow.
Value* Evaluator::divide(Op op, Value* a, Value* b) {
    overflows_ = b_.CreateOr(overflows_, b_.CreateICmpSLT(b, b_.getInt64(1)));
    Value* const divisor = b_.CreateBinaryIntrinsic(llvm::Intrinsic::smax, b, b_.getInt64(1));
    Value* const rest = b_.CreateSRem(a, divisor);
    Value* const is_negative = b_.CreateICmpSLT(rest, b_.getInt64(0));
    if (op == Op::Mod) return b_.CreateSelect(is_negative, b_.CreateAdd(rest, divisor), rest);
    return b_.CreateSub(b_.CreateSDiv(a, divisor), b_.CreateZExt(is_negative, a->getType()));
}

Value* Evaluator::evaluate(Expr expr) {
    if (expr.is(ExprKind::Constant))
        return llvm::ConstantInt::get(type_of(expr), expr->constant.integer, is_signed(expr.scalar()));
    require(expr.is(ExprKind::Apply), "an entry's expression is not fixed");
    Value* const a = known_.at(expr.operand(0));
    Value* const b = known_.at(expr->operands.back());
    const bool has_sign = is_signed(expr.operand(0).scalar());
    switch (expr->op) {
        case Op::Add: return checked(llvm::Intrinsic::sadd_with_overflow, a, b);
        case Op::Sub: return checked(llvm::Intrinsic::ssub_with_overflow, a, b);
        case Op::Mul: return checked(llvm::Intrinsic::smul_with_overflow, a, b);
        case Op::Neg: return checked(llvm::Intrinsic::ssub_with_overflow, b_.getInt64(0), a);
        case Op::Abs: return (*this)(max(expr.operand(0), -expr.operand(0)));
        case Op::FloorDiv:
        case Op::Mod: return divide(expr->op, a, b);
        case Op::Min: return b_.CreateBinaryIntrinsic(llvm::Intrinsic::smin, a, b);
        case Op::Max: return b_.CreateBinaryIntrinsic(llvm::Intrinsic::smax, a, b);
        case Op::Eq: return b_.CreateICmpEQ(a, b);
        case Op::Ne: return b_.CreateICmpNE(a, b);
        case Op::Lt: return has_sign ? b_.CreateICmpSLT(a, b) : b_.CreateICmpULT(a, b);
        case Op::Le: return has_sign ? b_.CreateICmpSLE(a, b) : b_.CreateICmpULE(a, b);
        case Op::And: return b_.CreateAnd(a, b);
        case Op::Or: return b_.CreateOr(a, b);
        case Op::Xor: return b_.CreateXor(a, b);
        case Op::Not: return b_.CreateNot(a);
        case Op::Select: return b_.CreateSelect(a, known_.at(expr.operand(1)), b);
        case Op::Cast:
            return expr.scalar() == Scalar::Bool ? b_.CreateIsNotNull(a)
                                                 : b_.CreateIntCast(a, type_of(expr), has_sign);
        default: throw InternalError("an entry cannot evaluate " + std::string(info(expr->op).name));
    }
}

Value* widened(llvm::IRBuilder<>& b, Value* value) {
    if (!value->getType()->isIntegerTy() || value->getType()->isIntegerTy(1)) return value;
    return b.CreateIntCast(value, b.getInt64Ty(), value->getType()->getIntegerBitWidth() >= 32);
}

Value* at(llvm::IRBuilder<>& b, Value* pointer, uint64_t bytes) {
    return b.CreateConstGEP1_64(b.getInt8Ty(), pointer, bytes);
}

void continue_if(llvm::IRBuilder<>& b, Value* condition, BasicBlock* otherwise) {
    BasicBlock* const next = BasicBlock::Create(b.getContext(), "", otherwise->getParent());
    b.CreateCondBr(condition, next, otherwise);
    b.SetInsertPoint(next);
}

}  // namespace thalweg::c
