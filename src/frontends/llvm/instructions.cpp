// Arithmetic, loads and stores, each as one statement that gives LLVM's bits.
#include <llvm/IR/Instructions.h>
#include <llvm/IR/PatternMatch.h>

#include "analysis/nests.h"
#include "frontends/llvm/context.h"
#include "frontends/loops/deferral.h"

namespace thalweg::c {
namespace {

using llvm::Instruction;
using llvm::Value;

Expr with_sign(Expr value, bool is_signed) {
    if (value.scalar() == Scalar::Bool) return is_signed ? -cast(Scalar::I8, value) : cast(Scalar::U8, value);
    return as_type(integer_type(8 * size_of(value.scalar()), is_signed), value);
}

// It is best left as subscripts have it, so that conditions on it can bound them.
bool is_widened_variable(Expr value) {
    return value.is(Op::Cast) && value.scalar() == Scalar::I64 && value.operand(0).scalar() == Scalar::I32 &&
           value.operand(0).is(ExprKind::Variable);
}

Expr compare_floats(llvm::CmpInst::Predicate predicate, Expr a, Expr b) {
    switch (predicate) {
        case llvm::CmpInst::FCMP_FALSE: return boolean(false);
        case llvm::CmpInst::FCMP_OEQ: return eq(a, b);
        case llvm::CmpInst::FCMP_OGT: return lt(b, a);
        case llvm::CmpInst::FCMP_OGE: return le(b, a);
        case llvm::CmpInst::FCMP_OLT: return lt(a, b);
        case llvm::CmpInst::FCMP_OLE: return le(a, b);
        case llvm::CmpInst::FCMP_ONE: return lt(a, b) | lt(b, a);
        case llvm::CmpInst::FCMP_ORD: return eq(a, a) & eq(b, b);
        default: return ~compare_floats(llvm::CmpInst::getInversePredicate(predicate), a, b);
    }
}

// i >= 0 && j >= 0 has become (i | j) >= 0, or a test of bit 31 if the counters have been widened.
Expr compare_signs(Context& context, llvm::ICmpInst& comparison) {
    using namespace llvm::PatternMatch;
    Value* whole = comparison.getOperand(0);
    Value* wide = nullptr;
    const bool is_widened =
        comparison.isEquality() && whole->getType()->isIntegerTy(64) &&
        match(&comparison, m_ICmp(m_And(m_Value(wide), m_SpecificInt(uint64_t{1} << 31)), m_Zero()));
    if (is_widened) whole = wide;
    const bool is_negative =
        is_widened ? comparison.isFalseWhenEqual()
                   : match(&comparison, m_SpecificICmp(llvm::CmpInst::ICMP_SLT, m_Value(), m_Zero()));
    if (!is_widened && !is_negative &&
        !match(&comparison, m_SpecificICmp(llvm::CmpInst::ICMP_SGT, m_Value(), m_AllOnes())))
        return {};
    constexpr size_t most_parts = 8;
    std::vector<Value*> parts{whole};
    llvm::Type* const type = is_widened ? llvm::Type::getInt32Ty(whole->getContext()) : whole->getType();
    Expr has_negative = boolean(false);
    for (size_t i = 0; i < parts.size(); i++) {
        Value* first = nullptr;
        Value* second = nullptr;
        if (parts.size() < most_parts && match(parts[i], m_Or(m_Value(first), m_Value(second)))) {
            parts.insert(parts.end(), {first, second});
            continue;
        }
        if (i == 0 || (is_widened && !follows_indices(context, parts[i]))) return {};
        const Expr part =
            follows_indices(context, parts[i])
                ? exact(context, context.evolution.getTruncateOrNoop(evolution_of(context, parts[i]), type),
                        true)
                : moved_index(context, parts[i]);
        if (!part) return {};
        has_negative = has_negative | lt(part, 0);
    }
    return is_negative ? has_negative : ~has_negative;
}

Expr compare_integers(Context& context, llvm::ICmpInst& comparison) {
    const llvm::Type* const type = comparison.getOperand(0)->getType();
    const bool is_moved =
        follows_indices(context, comparison.getOperand(1)) && moved_index(context, comparison.getOperand(0));
    if (!type->isIntegerTy(1) && (is_moved || follows_indices(context, &comparison))) {
        if (const Expr found = compare_indices(context, comparison)) return found;
    }
    if (const Expr found = compare_signs(context, comparison)) return found;
    // A name keeps a sum that may wrap from being taken for an exact one.
    const auto side = [&](unsigned position) {
        const Expr own = context.value(comparison.getOperand(position));
        const Expr signed_as_compared = comparison.isEquality() ? own : with_sign(own, comparison.isSigned());
        return signed_as_compared.scalar() == Scalar::I64 && !is_widened_variable(signed_as_compared)
                   ? context.b.let(signed_as_compared)
                   : signed_as_compared;
    };
    Expr a = side(0);
    Expr b = side(1);
    const llvm::CmpInst::Predicate predicate = comparison.getPredicate();
    if (comparison.isEquality()) return predicate == llvm::CmpInst::ICMP_EQ ? eq(a, b) : ne(a, b);
    if (llvm::ICmpInst::isGT(predicate) || llvm::ICmpInst::isGE(predicate)) std::swap(a, b);
    return comparison.isStrictPredicate() ? lt(a, b) : le(a, b);
}

// LLVM would take the reciprocal before the loop too, but only later.
bool shares_divisor(const Context& context, const Instruction& division) {
    return division.hasAllowReciprocal() && context.loop != nullptr &&
           context.loop->isLoopInvariant(division.getOperand(1)) &&
           !context.loop->isLoopInvariant(division.getOperand(0));
}

Expr binary(Context& context, const Instruction& made) {
    const Expr a = context.value(made.getOperand(0));
    const Expr b = context.value(made.getOperand(1));
    if (a.scalar() == Scalar::Bool && !made.isBitwiseLogicOp())
        context.refuse("it does arithmetic on single bits");
    const auto signed_as = [&](bool is_signed, Op op) {
        return as_type(a.scalar(), apply(op, {with_sign(a, is_signed), with_sign(b, is_signed)}));
    };
    switch (made.getOpcode()) {
        case Instruction::FAdd:
        case Instruction::FSub:
            if (const Expr fused = fused_sum(context, made)) return fused;
            return made.getOpcode() == Instruction::FAdd ? a + b : a - b;
        case Instruction::Add: return a + b;
        case Instruction::Sub: return a - b;
        case Instruction::FMul:
        case Instruction::Mul: return a * b;
        case Instruction::FDiv: return shares_divisor(context, made) ? a * (number(b.type(), 1) / b) : a / b;
        case Instruction::FRem: return apply(Op::Rem, {a, b});
        case Instruction::SDiv: return signed_as(true, Op::Quot);
        case Instruction::UDiv: return signed_as(false, Op::Quot);
        case Instruction::SRem: return signed_as(true, Op::Rem);
        case Instruction::URem: return signed_as(false, Op::Rem);
        case Instruction::Shl: return apply(Op::Shl, {a, b});
        case Instruction::AShr: return signed_as(true, Op::Shr);
        case Instruction::LShr: return signed_as(false, Op::Shr);
        case Instruction::And: return a & b;
        case Instruction::Or: return a | b;
        default: return is_true(b) && b.scalar() == Scalar::Bool ? ~a : apply(Op::Xor, {a, b});
    }
}

Expr convert(Context& context, const Instruction& made) {
    const Scalar type = context.type_of(made.getType());
    const Expr source = context.value(made.getOperand(0));
    const auto from_integer = [&](bool is_signed) {
        return source.scalar() == Scalar::Bool && !is_signed ? cast(type, source)
                                                             : cast(type, with_sign(source, is_signed));
    };
    switch (made.getOpcode()) {
        case Instruction::Trunc:
            // Whether an index is odd may say which array's turn it is.
            if (type == Scalar::Bool && follows_indices(context, made.getOperand(0))) {
                if (const Expr index = congruent(context, evolution_of(context, made.getOperand(0))))
                    return ne(index % 2, 0);
            }
            return type == Scalar::Bool ? ne(source & integer(source.type(), 1), integer(source.type(), 0))
                                        : as_type(type, source);
        case Instruction::ZExt:
        case Instruction::UIToFP: return from_integer(false);
        case Instruction::SExt:
        case Instruction::SIToFP: return from_integer(true);
        case Instruction::FPToUI:
        case Instruction::FPToSI: {
            if (type == Scalar::Bool) context.refuse("it does arithmetic on single bits");
            if (size_of(type) < 4 || (size_of(type) == 4 && made.getOpcode() == Instruction::FPToSI))
                return cast(type, apply(Op::ToI32, {source}));
            const Scalar whole = integer_type(8 * size_of(type), made.getOpcode() == Instruction::FPToSI);
            return cast(type, cast(whole, source));
        }
        case Instruction::BitCast: return apply(Op::Bitcast, {source}, type);
        default: return cast(type, source);
    }
}

Expr choose(Context& context, const Instruction& made) {
    const Expr condition = context.value(made.getOperand(0));
    const Expr then = context.value(made.getOperand(1));
    const Expr otherwise = context.value(made.getOperand(2));
    if (then.scalar() != Scalar::Bool) return select(condition, then, otherwise);
    if (is_false(otherwise)) return condition & then;
    return is_true(then) ? condition | otherwise : select(condition, then, otherwise);
}

// The type of the element that a load or store reaches.
Scalar element_of(const Context& context, const Instruction& access) {
    const Scalar element = context.type_of(llvm::getLoadStoreType(&access));
    if (element != Scalar::Bool && llvm::getLoadStoreAlignment(&access) < size_of(element))
        context.refuse("it uses packed or unaligned memory");
    return element;
}

// Whether its flags allow what Function::fastmath does to it. Only extremes are regrouped in spite of NaNs.
bool is_fast(const Instruction& made) {
    using namespace llvm::PatternMatch;
    const bool compares =
        llvm::isa<llvm::FCmpInst>(made) ||
        match(&made, m_CombineOr(m_FMinNum(m_Value(), m_Value()), m_FMaxNum(m_Value(), m_Value())));
    return made.hasAllowReassoc() && made.hasAllowContract() && made.hasNoSignedZeros() &&
           (!compares || made.hasNoNaNs());
}

// A call returns the two in a struct or a vector.
Expr part_of_complex(const Context& context, const Instruction& made) {
    using namespace llvm::PatternMatch;
    if (!llvm::isa<llvm::ExtractValueInst, llvm::ExtractElementInst>(made)) return {};
    const Expr whole = context.values.lookup(made.getOperand(0));
    if (!whole || !is_complex(whole.scalar())) return {};
    const bool is_real =
        match(&made, m_CombineOr(m_ExtractValue<0>(m_Value()), m_ExtractElt(m_Value(), m_Zero())));
    const bool is_imaginary =
        match(&made, m_CombineOr(m_ExtractValue<1>(m_Value()), m_ExtractElt(m_Value(), m_One())));
    return is_real || is_imaginary ? apply(is_real ? Op::Real : Op::Imag, {whole}) : Expr();
}

// Null if there is none.
Expr value_of(Context& context, Instruction& made) {
    if (auto* call = llvm::dyn_cast<llvm::CallInst>(&made)) return lift_call(context, *call);
    if (made.isVolatile()) context.refuse("it uses volatile memory");
    if (made.isAtomic()) context.refuse("it uses atomic memory");
    if (auto* store = llvm::dyn_cast<llvm::StoreInst>(&made)) {
        if (store->getValueOperand()->getType()->isPointerTy()) context.refuse("it stores pointers");
        element_of(context, made);
        write_through(context, store->getPointerOperand(), context.value(store->getValueOperand()));
        return {};
    }
    if (auto* load = llvm::dyn_cast<llvm::LoadInst>(&made))
        return lift_table_load(context, *load)
                   ? Expr()
                   : read_through(context, load->getPointerOperand(), element_of(context, made));
    if (llvm::isa<llvm::AllocaInst>(made)) context.refuse("it has an array of variable length");
    if (!context.has_value(made) && !made.mayHaveSideEffects()) return {};
    if (llvm::isa<llvm::IntToPtrInst>(made)) context.refuse("it makes pointers of integers");
    if (auto* comparison = llvm::dyn_cast<llvm::ICmpInst>(&made))
        return compare_integers(context, *comparison);
    if (const auto* comparison = llvm::dyn_cast<llvm::FCmpInst>(&made)) {
        const bool is_ordered = made.hasNoNaNs() && comparison->isRelational();
        return compare_floats(is_ordered ? comparison->getOrderedPredicate() : comparison->getPredicate(),
                              context.value(made.getOperand(0)), context.value(made.getOperand(1)));
    }
    if (const Expr part = part_of_complex(context, made)) return part;
    if (llvm::isa<llvm::SelectInst>(made)) return choose(context, made);
    if (made.getOpcode() == Instruction::FNeg) return -context.value(made.getOperand(0));
    if (made.isBinaryOp()) return binary(context, made);
    if (made.isCast()) return convert(context, made);
    context.type_of(made.getType());
    context.refuse(std::string("it has the instruction ") + made.getOpcodeName());
}

}  // namespace

void lift_instruction(Context& context, Instruction& instruction) {
    if (Value* required = required_condition(instruction)) {
        const Expr condition = context.value(required);
        const Expr test = context.domain.sufficient(condition);
        if (test && context.assumptions.assume(test | context.is_unreached)) return;
        context.b.emit(start_again_unless(condition));
        context.domain = context.domain.where(condition);
        if (!context.first_check) context.first_check = context.b.location;
        return;
    }
    const bool rounds =
        llvm::isa<llvm::FPMathOperator>(instruction) &&
        llvm::isa<llvm::BinaryOperator, llvm::CallInst, llvm::FCmpInst>(instruction) &&
        !llvm::PatternMatch::match(&instruction,
                                   llvm::PatternMatch::m_Intrinsic<llvm::Intrinsic::arithmetic_fence>());
    if (rounds && !is_fast(instruction)) context.rounds_strictly = true;
    if (rounds && (instruction.hasAllowReassoc() || instruction.hasAllowContract() ||
                   instruction.hasAllowReciprocal() || instruction.hasApproxFunc()))
        context.result.lifted.is_exact = false;
    context.load_or_store = llvm::isa<llvm::LoadInst, llvm::StoreInst>(instruction) ? &instruction : nullptr;
    const Expr value = value_of(context, instruction);
    if (!value) return;
    const bool is_data = is_float(value.scalar()) || !follows_indices(context, &instruction);
    if (is_data && value.is(ExprKind::Apply)) context.count(info(value->op).cost);
    // Conditions stay open, to say where the statements under them run.
    constexpr int largest_open_condition = 200;
    const bool stays_open = value.scalar() == Scalar::Bool && value->size <= largest_open_condition &&
                            (!is_data || !llvm::isa<llvm::FCmpInst, llvm::CallInst>(instruction));
    context.values[&instruction] = stays_open || is_widened_variable(value) ? value : context.b.let(value);
}

Expr lift_invariant_condition(Context& context, Value* condition) {
    using namespace llvm::PatternMatch;
    Value* first = nullptr;
    Value* second = nullptr;
    Expr found;
    if (match(condition, m_Not(m_Value(first)))) {
        found = ~context.value(first);
    } else if (match(condition, m_LogicalAnd(m_Value(first), m_Value(second))) ||
               match(condition, m_LogicalOr(m_Value(first), m_Value(second)))) {
        const Expr left = context.value(first);
        found = apply(match(condition, m_LogicalAnd()) ? Op::And : Op::Or, {left, context.value(second)});
    } else if (auto* comparison = llvm::dyn_cast<llvm::ICmpInst>(condition)) {
        // Two words of 64 bits that are tested for equality are more likely keys than sizes.
        const llvm::Type* const type = comparison->getOperand(0)->getType();
        const bool may_be_keys = comparison->isEquality() && !match(comparison->getOperand(1), m_Zero());
        if (type->isIntegerTy(32) || (type->isIntegerTy(64) && !may_be_keys))
            found = compare_indices(context, *comparison);
    }
    return found ? found : context.scalar(condition);
}

}  // namespace thalweg::c
