#include "frontends/llvm/counts.h"

#include <llvm/Analysis/ScalarEvolutionExpressions.h>
#include <llvm/Analysis/ScalarEvolutionPatternMatch.h>

#include "frontends/loops/flat_loops.h"

namespace thalweg::c {
namespace {

using llvm::BasicBlock;
using llvm::Instruction;
using llvm::PHINode;
using llvm::SCEV;

// Where the counter that the latch tests starts, so that subscripts read as in the source.
Expr first_index(Context& context, const llvm::Loop& loop) {
    const llvm::ICmpInst* const test = loop.getLatchCmpInst();
    for (PHINode& phi : loop.getHeader()->phis()) {
        const auto* steps = phi.getType()->isIntegerTy()
                                ? llvm::dyn_cast<llvm::SCEVAddRecExpr>(context.evolution.getSCEV(&phi))
                                : nullptr;
        if (test == nullptr || steps == nullptr || steps->getLoop() != &loop ||
            !steps->getOperand(1)->isOne())
            continue;
        const auto uses_it = [&](llvm::Value* side) {
            const SCEV* tested = context.evolution.getSCEV(side);
            return tested == steps || tested == steps->getPostIncExpr(context.evolution);
        };
        if (llvm::none_of(test->operands(), uses_it) && !phi.getType()->isIntegerTy(64)) continue;
        const Expr start = exact(context, steps->getStart(), true);
        const auto is_plain = [](const Linear::Term& term) { return !term.atom.is(Op::Mul); };
        if (start && context.domain.bound(start, End::High) &&
            llvm::all_of(Linear::of(start).terms, is_plain))
            return start;
    }
    return 0;
}

// A counter that is narrower than its limit, or unsigned, must be shown not to wrap.
bool ensure(Context& context, const llvm::SCEVPredicate& predicate, const SCEV* last) {
    const auto* wrap = llvm::dyn_cast<llvm::SCEVWrapPredicate>(&predicate);
    if (wrap == nullptr) return false;
    const llvm::SCEVAddRecExpr& steps = *wrap->getExpr();
    const unsigned bits = context.evolution.getTypeSizeInBits(steps.getType());
    if (steps.getType()->isPointerTy() || !steps.isAffine()) return false;
    const Expr start = exact(context, steps.getStart(), true);
    const Expr step = exact(context, steps.getOperand(1), true);
    const Expr count = exact(context, last, false);
    if (!start || !step || !count) return false;
    const Expr end = start + step * count;
    const int64_t limit = int64_t{1} << (std::min(bits, 62U) - 1);
    return context.domain.ensure(le(0, start) & le(0, end) & lt(end, limit));
}

// LLVM writes max(n, 1) for a length where the loop's guard is out of its sight.
void assume_not_empty(Context& context, Expr repeats) {
    visit(repeats, [&](Expr part) {
        for (size_t side = 0; side < 2 && part.is(Op::Max) && context.assumptions.is_fixed(part); side++) {
            const int64_t least = as_integer(part.operand(side)).value_or(0);
            if (least == 1 || least == 2) context.assumptions.assume(le(least, part.operand(1 - side)));
        }
    });
}

// An index must not wrap either. No loop lives to reach the limit that data are cut down to.
Expr repeats_of(Context& context, const SCEV* last) {
    const uint64_t bits = context.evolution.getTypeSizeInBits(last->getType());
    const Expr repeats = exact(context, last, false);
    if (repeats && (context.domain.ensure(le(repeats, max_extent)) || bits <= 32)) return repeats;
    const Expr datum = bits == 64 ? congruent(context, last) : Expr();
    if (!datum || context.assumptions.is_fixed(datum)) return {};
    return context.b.let(select(lt(datum, 0), max_extent, min(max(datum, 0), max_extent)), "repeats");
}

// Scalar evolution needs to know that a step is positive, and that the last one does not wrap.
Expr repeats_by_step(Context& context, const llvm::Loop& loop) {
    const llvm::ICmpInst* const test = loop.getLatchCmpInst();
    if (test == nullptr || !test->getOperand(0)->getType()->isIntegerTy()) return {};
    const bool stays_if = loop.getLoopLatch()->getTerminator()->getSuccessor(0) == loop.getHeader();
    llvm::CmpInst::Predicate predicate = stays_if ? test->getPredicate() : test->getInversePredicate();
    const SCEV* counter = context.evolution.getSCEV(test->getOperand(0));
    const SCEV* last = context.evolution.getSCEV(test->getOperand(1));
    if (predicate == llvm::CmpInst::ICMP_NE
            ? context.evolution.isLoopInvariant(counter, &loop)
            : llvm::ICmpInst::isGT(predicate) || llvm::ICmpInst::isGE(predicate)) {
        std::swap(counter, last);
        predicate = llvm::CmpInst::getSwappedPredicate(predicate);
    }
    const auto* steps = llvm::dyn_cast<llvm::SCEVAddRecExpr>(counter);
    if (predicate == llvm::CmpInst::ICMP_EQ || steps == nullptr || steps->getLoop() != &loop ||
        !steps->isAffine() || !context.evolution.isLoopInvariant(last, &loop))
        return {};
    const bool is_signed = llvm::CmpInst::isSigned(predicate);
    const Expr start = exact(context, steps->getStart(), is_signed);
    const Expr step = start ? exact(context, steps->getOperand(1), true) : Expr();
    const Expr limit = step ? exact(context, last, is_signed) : Expr();
    if (!limit || !context.assumptions.is_fixed(step)) return {};
    const bool meets = predicate == llvm::CmpInst::ICMP_NE;
    const Expr whole_steps = meets ? exact_quotient(limit - start, step) : Expr();
    if (meets && (!whole_steps || !context.domain.ensure(le(0, whole_steps)))) return {};
    const Expr end = meets || llvm::CmpInst::isStrictPredicate(predicate) ? limit : limit + 1;
    const uint64_t bits = context.evolution.getTypeSizeInBits(steps->getType());
    const int64_t largest = std::min(max_extent, int64_t{1} << (std::min<uint64_t>(bits, 62) - 1));
    if (!context.domain.ensure(lt(0, step) & le(-largest, start) & le(end + step, largest))) return {};
    return context.assumptions.facts.simplify(meets ? whole_steps : (max(end - start, 0) + step - 1) / step);
}

// What the index is divided by, directly or by way of its quotients.
struct Pitch {
    Expr length;
    bool gives_row = false;
    bool gives_column = false;
};

std::vector<Pitch> pitches_in(Context& context, const llvm::Loop& loop,
                              std::vector<Instruction*>& divisions) {
    using namespace llvm::SCEVPatternMatch;
    std::vector<Pitch> pitches;
    llvm::DenseMap<const SCEV*, Expr> quotients;
    for (BasicBlock* block : loop.blocks()) {
        for (Instruction& made : *block) {
            if (!made.isIntDivRem() || !context.outline.is_invariant(made.getOperand(1))) continue;
            const SCEV* const dividend = context.evolution.getSCEV(made.getOperand(0));
            const bool is_index =
                match(dividend, m_scev_AffineAddRec(m_scev_Zero(), m_scev_One(), m_SpecificLoop(&loop)));
            const Expr before = is_index ? Expr(1) : quotients.lookup(dividend);
            const Expr divisor =
                before ? exact(context, context.evolution.getSCEV(made.getOperand(1)), true) : Expr();
            if (!divisor) continue;
            const Expr length = Linear::of(before * divisor).expr();
            auto pitch = std::ranges::find(pitches, length, &Pitch::length);
            if (pitch == pitches.end()) pitch = pitches.insert(pitch, {length});
            const bool is_quotient =
                made.getOpcode() == Instruction::UDiv || made.getOpcode() == Instruction::SDiv;
            (is_quotient ? pitch->gives_row : pitch->gives_column) = true;
            if (is_quotient) quotients[context.evolution.getSCEV(&made)] = length;
            divisions.push_back(&made);
        }
    }
    return pitches;
}

}  // namespace

std::optional<Count> count_of(Context& context, const llvm::Loop& loop) {
    llvm::SmallVector<BasicBlock*> exiting;
    loop.getExitingBlocks(exiting);
    std::ranges::stable_partition(exiting,
                                  [&](const BasicBlock* block) { return block == loop.getLoopLatch(); });
    for (BasicBlock* block : exiting) {
        llvm::SmallVector<const llvm::SCEVPredicate*> predicates;
        const SCEV* last = context.evolution.getExitCount(&loop, block);
        if (llvm::isa<llvm::SCEVCouldNotCompute>(last))
            last = context.evolution.getPredicatedExitCount(&loop, block, &predicates);
        if (llvm::isa<llvm::SCEVCouldNotCompute>(last)) continue;
        last = context.evolution.getSCEVAtScope(last, context.loop);
        const Expr repeats = repeats_of(context, last);
        if (!repeats ||
            !llvm::all_of(predicates, [&](const auto* each) { return ensure(context, *each, last); }))
            continue;
        assume_not_empty(context, repeats);
        const Expr begin = first_index(context, loop);
        const bool ends_at_latch =
            block == loop.getLoopLatch() && llvm::isa<llvm::BranchInst>(block->getTerminator());
        return Count{begin, context.assumptions.facts.simplify(begin + repeats + 1), ends_at_latch};
    }
    const Expr repeats = loop.isLoopExiting(loop.getLoopLatch()) ? repeats_by_step(context, loop) : Expr();
    return repeats ? std::optional(Count{0, repeats + 1, true}) : std::nullopt;
}

Counters counters_for(Context& context, const llvm::Loop& loop, const Count& count) {
    constexpr int64_t shortest_row = 8;
    Assumptions& assumptions = context.assumptions;
    Counters made{{}, 0, {}};
    std::vector<Pitch> pitches;
    if (count.begin == Expr(0) && count.ends_at_latch && loop.getExitingBlock() != nullptr &&
        assumptions.is_fixed(count.end))
        pitches = pitches_in(context, loop, made.divisions);
    const auto multiples = [&](const Pitch& pitch) {
        return std::ranges::count_if(pitches, [&](const Pitch& other) {
            return static_cast<bool>(exact_quotient(other.length, pitch.length));
        });
    };
    std::vector<Pitch> longest_first = pitches;
    std::ranges::stable_sort(longest_first, {}, multiples);
    Expr length = count.end;
    for (const Pitch& pitch : longest_first) {
        if (as_integer(pitch.length).value_or(shortest_row) < shortest_row) continue;
        Expr rows = exact_quotient(length, pitch.length);
        // What is taken apart both ways is likely to be a whole grid.
        const bool is_grid =
            made.nest.empty() && !as_integer(pitch.length) && pitch.gives_row && pitch.gives_column;
        if ((!rows && !is_grid) || !assumptions.assume(lt(0, pitch.length))) continue;
        if (!rows && !assumptions.assume(eq(length % pitch.length, 0))) continue;
        if (!rows) rows = length / pitch.length;
        if (!assumptions.assume(lt(0, rows))) continue;
        made.nest.push_back({variable(context.names.fresh("i")), 0, rows});
        made.done = made.done + (made.nest.back().index * pitch.length);
        length = pitch.length;
    }
    if (made.nest.empty()) made.divisions.clear();
    made.nest.push_back({variable(context.names.fresh("i")), count.begin, length});
    made.done = made.nest.size() == 1 ? made.nest[0].index - count.begin : made.done + made.nest.back().index;
    return made;
}

}  // namespace thalweg::c
