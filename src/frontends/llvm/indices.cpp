// Subscripts, bounds and conditions on them, as sums over the loops' indices.
//
// LLVM's integers wrap at their own width. A sum over i64 agrees with one in its low bits, so only where a
// value is widened, divided or compared must it be known not to have wrapped. The entry tests that for the
// extremes of the indices. What cannot be tested keeps its wrapping.
#include <llvm/Analysis/ScalarEvolutionExpressions.h>
#include <llvm/Analysis/ScalarEvolutionPatternMatch.h>
#include <llvm/IR/PatternMatch.h>
#include <llvm/Support/SaveAndRestore.h>
#include <llvm/Transforms/Utils/ScalarEvolutionExpander.h>

#include <numeric>

#include "frontends/llvm/context.h"
#include "frontends/loops/flat_loops.h"

namespace thalweg::c {
namespace {

using llvm::Instruction;
using llvm::SCEV;
using llvm::Value;

constexpr int largest_evolution = 400;
// Each choice or division may use the one before it twice, so a chain of them grows exponentially.
constexpr int most_open_operations = 4;

unsigned bits_of(const Context& context, const SCEV* value) {
    return context.evolution.getTypeSizeInBits(value->getType());
}

// Whether all that it mentions is still in scope.
bool is_available(const Context& context, const SCEV* value) {
    return !llvm::SCEVExprContains(value, [&](const SCEV* part) {
        if (const auto* recurrence = llvm::dyn_cast<llvm::SCEVAddRecExpr>(part))
            return !recurrence->isAffine() || !context.iterations.contains(recurrence->getLoop());
        const auto* unknown = llvm::dyn_cast<llvm::SCEVUnknown>(part);
        const auto* made = unknown != nullptr ? llvm::dyn_cast<Instruction>(unknown->getValue()) : nullptr;
        const llvm::Loop* const home =
            made != nullptr ? context.loops.getLoopFor(made->getParent()) : nullptr;
        return home != nullptr && !home->contains(context.loop);
    });
}

bool is_invariant(const Context& context, const SCEV* value) {
    return !llvm::SCEVExprContains(value, [&](const SCEV* part) {
        const auto* unknown = llvm::dyn_cast<llvm::SCEVUnknown>(part);
        return llvm::isa<llvm::SCEVAddRecExpr>(part) ||
               (unknown != nullptr && !context.outline.is_invariant(unknown->getValue()));
    });
}

// A length that is found from two addresses becomes one scalar, as those are too large to reason about.
Expr as_length(Context& context, const SCEV* value) {
    if (!is_invariant(context, value)) return {};
    Value*& made = context.expanded[value];
    if (made == nullptr) {
        llvm::SCEVExpander expander(context.evolution, "length", false);
        if (!expander.isSafeToExpand(value)) return {};
        made = expander.expandCodeFor(value, value->getType(), context.outline.prologue_end->getTerminator());
    }
    return context.scalar(made);
}

bool has_addresses(const SCEV* value) {
    return llvm::SCEVExprContains(value, llvm::IsaPred<llvm::SCEVPtrToIntExpr>);
}

bool is_address_term(const SCEV* term) {
    const SCEV* const last = llvm::isa<llvm::SCEVMulExpr>(term) ? term->operands().back() : term;
    return llvm::isa<llvm::SCEVPtrToIntExpr>(last);
}

Expr exact_value(Context& context, Value* source, bool is_signed) {
    return exact(context, evolution_of(context, source), is_signed);
}

// Of a dividend that is not negative, by a positive divisor.
Expr divide(Context& context, Op op, Expr dividend, Expr divisor) {
    if (!dividend || !divisor || !context.domain.ensure(le(0, dividend) & lt(0, divisor))) return {};
    // (y * w + x) / w is y.
    Expr rows = 0;
    for (const Linear::Term& term :
         as_integer(divisor) ? std::vector<Linear::Term>() : Linear::of(dividend).terms) {
        if (const Expr times = exact_quotient(term.atom * term.coefficient, divisor)) rows = rows + times;
    }
    const Expr rest = Linear::of(dividend - (rows * divisor)).expr();
    const auto is_never_negative = [&](Expr value) {
        const Expr least = context.domain.bound(value, End::Low);
        return least && context.assumptions.facts.proves(le(0, least));
    };
    if (rows != Expr(0) && is_never_negative(rest) && is_never_negative(divisor - 1 - rest))
        return op == Op::Mod ? rest : rows;
    return apply(op, {dividend, divisor});
}

// Operations that scalar evolution does not see through.
bool is_index_operation(const Instruction& made) {
    using namespace llvm::PatternMatch;
    return llvm::isa<llvm::SelectInst>(made) || match(&made, m_SDiv(m_Value(), m_Value())) ||
           match(&made, m_SRem(m_Value(), m_Value())) || match(&made, m_AShr(m_Value(), m_ConstantInt())) ||
           match(&made, m_Intrinsic<llvm::Intrinsic::abs>(m_Value(), m_Value()));
}

// A choice by parity becomes a sum. A common factor stays outside, as it may be the size of an element.
Expr choose(Expr condition, Expr then, Expr otherwise) {
    if (condition.is(Op::Ne)) return choose(eq(condition.operand(0), condition.operand(1)), otherwise, then);
    const Expr gap = Linear::of(then - otherwise).expr();
    if (condition.is(Op::Eq) && as_integer(gap)) {
        const Expr parity = condition.operand(0);
        if (parity.is(Op::Mod) && parity.operand(1) == Expr(2) && condition.operand(1) == Expr(0))
            return then - (gap * parity);
        if (parity.is(Op::Mod) && parity.operand(1) == Expr(2) && condition.operand(1) == Expr(1))
            return otherwise + (gap * parity);
    }
    std::array arms{Linear::of(then), Linear::of(otherwise)};
    uint64_t common = 0;
    for (const Linear& arm : arms) {
        common = std::gcd(common, llvm::AbsoluteValue(arm.offset));
        for (const Linear::Term& term : arm.terms)
            common = std::gcd(common, llvm::AbsoluteValue(term.coefficient));
    }
    const auto factor = static_cast<int64_t>(common);
    if (factor < 2) return select(condition, then, otherwise);
    for (Linear& arm : arms) {
        arm.offset /= factor;
        for (Linear::Term& term : arm.terms) term.coefficient /= factor;
    }
    return select(condition, arms[0].expr(), arms[1].expr()) * factor;
}

Expr index_operation(Context& context, Instruction& made) {
    if (llvm::isa<llvm::SelectInst>(made)) {
        const Expr condition = context.value(made.getOperand(0));
        const Domain outer = context.domain;
        const auto arm = [&](Expr holds, Value* source) {
            context.domain = outer.where(holds);
            const Expr found = exact_value(context, source, true);
            context.domain = outer;
            return found;
        };
        const Expr then = arm(condition, made.getOperand(1));
        const Expr otherwise = arm(~condition, made.getOperand(2));
        return then && otherwise ? choose(condition, then, otherwise) : Expr();
    }
    const Expr first = exact_value(context, made.getOperand(0), true);
    if (!first) return {};
    if (llvm::isa<llvm::CallInst>(made)) return apply(Op::Abs, {first});
    if (made.getOpcode() == Instruction::AShr) {
        const uint64_t count = llvm::cast<llvm::ConstantInt>(made.getOperand(1))->getZExtValue();
        return count < 62 ? first / (int64_t{1} << count) : Expr();
    }
    const Op op = made.getOpcode() == Instruction::SDiv ? Op::FloorDiv : Op::Mod;
    return divide(context, op, first, exact_value(context, made.getOperand(1), true));
}

Expr unknown_value(Context& context, Value* source) {
    if (source->getType()->isPointerTy()) return {};
    if (llvm::isa<llvm::UndefValue>(source)) return 0;
    if (source->getType()->isIntegerTy(1)) return select(context.value(source), 1, 0);
    if (context.outline.is_invariant(source)) return context.scalar(source);
    auto& made = llvm::cast<Instruction>(*source);
    // Whichever of two subscripts the data choose, both have bounds.
    const bool chooses_indices = llvm::isa<llvm::SelectInst>(made) &&
                                 follows_indices(context, made.getOperand(1)) &&
                                 follows_indices(context, made.getOperand(2));
    if (context.open_operations < most_open_operations &&
        (chooses_indices || (is_index_operation(made) && follows_indices(context, source)))) {
        const llvm::SaveAndRestore deeper(context.open_operations, context.open_operations + 1);
        if (const Expr found = index_operation(context, made)) return found;
    }
    const Expr own = context.value(source);
    const Expr datum = cast(Scalar::I64, context.b.let(own));
    context.limits.note_datum(source, datum);
    const SCEV* const itself = context.evolution.getUnknown(source);
    if (is_signed(own.scalar())) {
        const llvm::ConstantRange range = context.evolution.getSignedRange(itself);
        context.assumptions.set_range(
            datum, {range.getSignedMin().getSExtValue(), range.getSignedMax().getSExtValue()});
    }
    return datum;
}

Expr fold(const SCEV* value, Op op, const std::function<Expr(const SCEV*)>& lift) {
    Expr total;
    for (const SCEV* operand : value->operands()) {
        const Expr part = lift(operand);
        if (!part) return {};
        total = total ? apply(op, {total, part}) : part;
    }
    return total;
}

// The distance between pointers that the loops load, as the ends of a list are.
Expr data_length(Context& context, llvm::ArrayRef<const SCEV*> terms) {
    Expr total = 0;
    for (const SCEV* term : terms) {
        const Expr part = congruent(context, term);
        if (!part) return {};
        total = total + part;
    }
    return context.b.let(total, "length");
}

// Of data, whose signs are not known.
Expr unsigned_quotient(Context& context, const SCEV* value) {
    const Expr dividend = bits_of(context, value) == 64 ? congruent(context, value->operands()[0]) : Expr();
    const Expr divisor = dividend ? congruent(context, value->operands()[1]) : Expr();
    if (!divisor) return {};
    return context.b.let(
        cast(Scalar::I64, apply(Op::Quot, {cast(Scalar::U64, dividend), cast(Scalar::U64, divisor)})));
}

Expr sum(Context& context, const SCEV* value) {
    if (llvm::none_of(value->operands(), is_address_term))
        return fold(value, Op::Add, [&](const SCEV* term) { return congruent(context, term); });
    llvm::SmallVector<const SCEV*> addresses;
    llvm::SmallVector<const SCEV*> others{context.evolution.getZero(value->getType())};
    for (const SCEV* term : value->operands()) (is_address_term(term) ? addresses : others).push_back(term);
    const SCEV* const distance = context.evolution.getAddExpr(addresses);
    const Expr length =
        is_invariant(context, distance) ? as_length(context, distance) : data_length(context, addresses);
    const Expr rest = congruent(context, context.evolution.getAddExpr(others));
    return length && rest ? length + rest : Expr();
}

Expr by_kind(Context& context, const SCEV* value) {
    namespace patterns = llvm::SCEVPatternMatch;
    const auto as_signed = [&](const SCEV* part) { return exact(context, part, true); };
    const auto as_unsigned = [&](const SCEV* part) { return exact(context, part, false); };
    const SCEV* dividend = nullptr;
    const SCEV* divisor = nullptr;
    if (llvm::isa<llvm::SCEVAddExpr>(value) &&
        patterns::match(value, patterns::m_scev_URem(patterns::m_SCEV(dividend), patterns::m_SCEV(divisor),
                                                     context.evolution))) {
        const Expr first = as_unsigned(dividend);
        return divide(context, Op::Mod, first, as_unsigned(divisor));
    }
    switch (value->getSCEVType()) {
        case llvm::scConstant: return llvm::cast<llvm::SCEVConstant>(value)->getAPInt().getSExtValue();
        case llvm::scTruncate: return congruent(context, value->operands()[0]);
        case llvm::scZeroExtend: return as_unsigned(value->operands()[0]);
        case llvm::scSignExtend: return as_signed(value->operands()[0]);
        case llvm::scAddExpr: return sum(context, value);
        case llvm::scMulExpr:
            return fold(value, Op::Mul, [&](const SCEV* part) { return congruent(context, part); });
        case llvm::scUDivExpr: {
            if (has_addresses(value))
                return is_invariant(context, value) ? as_length(context, value)
                                                    : unsigned_quotient(context, value);
            const Expr first = as_unsigned(value->operands()[0]);
            return divide(context, Op::FloorDiv, first, as_unsigned(value->operands()[1]));
        }
        case llvm::scAddRecExpr: {
            const auto& recurrence = llvm::cast<llvm::SCEVAddRecExpr>(*value);
            const Expr done = context.iterations.lookup(recurrence.getLoop());
            if (!done || !recurrence.isAffine()) return {};
            const Expr start = congruent(context, recurrence.getStart());
            const Expr step = congruent(context, recurrence.getOperand(1));
            return start && step ? start + step * done : Expr();
        }
        case llvm::scSMaxExpr: return fold(value, Op::Max, as_signed);
        case llvm::scSMinExpr: return fold(value, Op::Min, as_signed);
        case llvm::scUMaxExpr:
            return has_addresses(value) && is_invariant(context, value) ? as_length(context, value)
                                                                        : fold(value, Op::Max, as_unsigned);
        case llvm::scUMinExpr:
        case llvm::scSequentialUMinExpr: return fold(value, Op::Min, as_unsigned);
        case llvm::scUnknown: return unknown_value(context, llvm::cast<llvm::SCEVUnknown>(value)->getValue());
        case llvm::scPtrToInt: {
            const auto* pointer = llvm::dyn_cast<llvm::SCEVUnknown>(value->operands()[0]);
            const bool is_datum =
                context.outline.follows_pointers && pointer != nullptr && !is_invariant(context, value);
            return is_datum ? context.value(pointer->getValue()) : as_length(context, value);
        }
        default: return {};
    }
}

// Scalar evolution spells i % n as i - i / n * n, and then mixes that with the rest of a sum.
Expr with_remainders(Expr sum) {
    const Linear form = Linear::of(sum);
    for (const Linear::Term& term : form.terms) {
        for (const Expr quotient : factors_of(term.atom)) {
            const Expr multiple = quotient.is(Op::FloorDiv) ? slope(sum, quotient) : Expr();
            const Expr times = multiple ? exact_quotient(multiple, quotient.operand(1)) : Expr();
            if (!times) continue;
            const Expr dividend = quotient.operand(0);
            const Linear other = Linear::of(sum - (multiple * quotient) +
                                            (times * (dividend - (dividend % quotient.operand(1)))));
            if (other.terms.size() < form.terms.size()) return with_remainders(other.expr());
        }
    }
    return form.expr();
}

// Scalar evolution sees through the phi that brings a datum out of its loop, but only the phi is in scope.
const SCEV* by_exits(Context& context, const SCEV* whole, const Value* user) {
    llvm::ValueToSCEVMapTy exits;
    llvm::SCEVExprContains(whole, [&](const SCEV* part) {
        const auto* unknown = llvm::dyn_cast<llvm::SCEVUnknown>(part);
        for (Value* datum = unknown != nullptr ? unknown->getValue() : nullptr;
             datum != nullptr && !is_available(context, part);) {
            const auto exit = llvm::find_if(datum->users(), [&](const llvm::User* other) {
                const auto* phi = llvm::dyn_cast<llvm::PHINode>(other);
                return phi != nullptr && phi->hasConstantValue() == datum && context.values.contains(phi) &&
                       context.dominators.dominates(phi->getParent(),
                                                    llvm::cast<Instruction>(user)->getParent());
            });
            datum = exit != datum->user_end() ? *exit : nullptr;
            if (datum != nullptr) exits[unknown->getValue()] = part = context.evolution.getUnknown(datum);
        }
        return false;
    });
    return exits.empty() ? whole : llvm::SCEVParameterRewriter::rewrite(whole, context.evolution, exits);
}

// A hash is meant to wrap.
bool is_scrambled(Expr sum, unsigned bits) {
    const int64_t large = int64_t{1} << (bits * 3 / 4);
    return llvm::any_of(Linear::of(sum).terms,
                        [&](auto term) { return term.coefficient > large || term.coefficient < -large; });
}

// LLVM widens a counter that starts at -radius without its sign, if only its low bits are used.
bool is_negated(Expr sum) {
    const Linear form = Linear::of(sum);
    return !form.terms.empty() && form.offset <= 0 &&
           llvm::all_of(form.terms, [](auto term) { return term.coefficient < 0; });
}

}  // namespace

const SCEV* evolution_of(Context& context, Value* value) {
    const SCEV* found = context.evolution.getSCEVAtScope(value, context.loop);
    if (llvm::isa<Instruction>(value) && found->getExpressionSize() <= largest_evolution)
        found = by_exits(context, found, value);
    const bool is_usable = found->getExpressionSize() <= largest_evolution && is_available(context, found);
    return is_usable ? found : context.evolution.getUnknown(value);
}

Expr congruent(Context& context, const SCEV* value) {
    if (bits_of(context, value) > 64 || !is_available(context, value)) return {};
    const Expr found = by_kind(context, value);
    return found ? with_remainders(found) : found;
}

Expr exact(Context& context, const SCEV* value, bool is_signed) {
    const unsigned bits = bits_of(context, value);
    const Expr sum = congruent(context, value);
    if (!sum) return {};
    const Facts& facts = context.assumptions.facts;
    if (bits == 64 && as_integer(sum)) return is_signed || *as_integer(sum) >= 0 ? sum : Expr();
    const int64_t half = int64_t{1} << (std::min(bits, 62U) - 1);
    const int64_t least = is_signed ? -half : 0;
    const Expr fits = le(least, sum) & lt(sum, least + (2 * half));
    // An int that has been shifted to the right has a few bits less.
    constexpr unsigned fewest_tested_bits = 26;
    const bool may_test =
        bits >= fewest_tested_bits && !is_scrambled(sum, bits) && (is_signed || !is_negated(sum));
    if (may_test) context.assumptions.assume_modest(sum);
    const Interval range = context.assumptions.range(sum);
    const bool is_whole =
        Linear::of(sum).terms.size() == 1 && !sum.is(Op::Add) && !sum.is(Op::Sub) && !sum.is(Op::Mul);
    const bool is_known = is_whole && range.low >= least && (bits == 64 || range.high < least + (2 * half));
    if (is_known || facts.proves(fits) || (may_test && context.domain.ensure(fits)))
        return facts.simplify(sum);
    if (bits == 64) return is_signed || facts.proves(le(0, sum)) ? context.b.let(sum) : Expr();
    const bool is_one_datum = sum.is(Op::Cast) && bits >= 8 && std::has_single_bit(bits);
    if (is_one_datum || bits == 32) return cast(Scalar::I64, as_type(integer_type(bits, is_signed), sum));
    return bits < 62 ? (sum - least) % (2 * half) + least : Expr();
}

bool follows_indices(Context& context, Value* value) {
    if (context.outline.is_invariant(value)) return true;
    if (const auto [known, is_new] = context.follows_indices.try_emplace(value, false); !is_new)
        return known->second;
    const auto operands_follow = [&](Value* source) {
        return llvm::all_of(llvm::cast<Instruction>(source)->operands(),
                            [&](Value* operand) { return follows_indices(context, operand); });
    };
    bool follows = false;
    if (value->getType()->isIntegerTy(1)) {
        follows = llvm::isa<llvm::ICmpInst, llvm::SelectInst, llvm::BinaryOperator>(value) &&
                  operands_follow(value);
    } else if (value->getType()->isIntOrPtrTy()) {
        follows = !llvm::SCEVExprContains(evolution_of(context, value), [&](const SCEV* part) {
            const auto* unknown = llvm::dyn_cast<llvm::SCEVUnknown>(part);
            if (unknown == nullptr || context.outline.is_invariant(unknown->getValue())) return false;
            auto* const made = llvm::cast<Instruction>(unknown->getValue());
            return !is_index_operation(*made) || !operands_follow(made);
        });
    }
    return context.follows_indices[value] = follows;
}

Expr moved_index(Context& context, Value* value) {
    auto* const sum = llvm::dyn_cast<llvm::BinaryOperator>(value);
    if (sum == nullptr || sum->getOpcode() != Instruction::Add || !sum->hasNoSignedWrap() ||
        !sum->getType()->isIntegerTy(32))
        return {};
    const unsigned side = llvm::isa<llvm::LoadInst>(sum->getOperand(0)) ? 0 : 1;
    Value* const offset = sum->getOperand(side);
    Value* const index = sum->getOperand(1 - side);
    if (!llvm::isa<llvm::LoadInst>(offset) || context.outline.is_invariant(offset) ||
        !follows_indices(context, index))
        return {};
    const Expr start = exact_value(context, index, true);
    return start ? Linear::of(start + unknown_value(context, offset)).expr() : Expr();
}

Expr compare_indices(Context& context, llvm::ICmpInst& comparison) {
    const SCEV* left = evolution_of(context, comparison.getOperand(0));
    const SCEV* right = evolution_of(context, comparison.getOperand(1));
    llvm::CmpInst::Predicate predicate = comparison.getPredicate();
    if (left->getType()->isPointerTy()) {
        if (context.evolution.getPointerBase(left) != context.evolution.getPointerBase(right)) return {};
        left = context.evolution.removePointerBase(left);
        right = context.evolution.removePointerBase(right);
        predicate = llvm::ICmpInst::getSignedPredicate(predicate);
    }
    const Expr moved = moved_index(context, comparison.getOperand(0));
    const Expr a = moved ? moved : exact(context, left, true);
    const Expr b = a ? exact(context, right, true) : Expr();
    if (!b) return {};
    // An unsigned comparison is often two tests in one, as in 0 <= i && i < n.
    const auto below = [&](Op op, Expr low, Expr high) {
        if (llvm::ICmpInst::isSigned(predicate)) return apply(op, {low, high});
        const bool is_limit_high = context.assumptions.is_fixed(high) || !context.assumptions.is_fixed(low);
        if (!context.domain.ensure(le(0, is_limit_high ? high : low))) return Expr();
        return is_limit_high ? le(0, low) & apply(op, {low, high}) : lt(high, 0) | apply(op, {low, high});
    };
    Expr found;
    if (llvm::ICmpInst::isEquality(predicate)) {
        const Op op = predicate == llvm::CmpInst::ICMP_EQ ? Op::Eq : Op::Ne;
        const Expr gap = Linear::of(a - b).expr();
        const bool cancels = context.assumptions.is_fixed(gap) && !context.assumptions.is_fixed(a);
        found = cancels ? apply(op, {gap, 0}) : apply(op, {a, b});
    } else {
        const Op op = llvm::CmpInst::isStrictPredicate(predicate) ? Op::Lt : Op::Le;
        found = llvm::ICmpInst::isLT(predicate) || llvm::ICmpInst::isLE(predicate) ? below(op, a, b)
                                                                                   : below(op, b, a);
    }
    return found ? context.assumptions.facts.simplify(found) : found;
}

}  // namespace thalweg::c
