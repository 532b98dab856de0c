#include "targets/lengths.h"

#include "targets/maps.h"

namespace thalweg {

void TypicalLengths::learn(const Let& let) {
    constexpr int largest_opened_definition = 64;
    if (let.value.type() != Scalar::I64) return;
    const Expr value = substitute(let.value, typical_);
    if (!value->loads && value->size <= largest_opened_definition) typical_[let.variable] = value;
    if (value != let.value) moving_.insert(let.variable);
}

Expr TypicalLengths::enter(const Loop& loop, Expr guess) {
    const Expr count = of(trip_count(loop), guess);
    typical_[loop.index] = substitute(loop.begin, typical_) + (count / 2 * loop.step);
    moving_.insert(loop.index);
    return count;
}

Expr TypicalLengths::of(Expr exact, Expr guess) {
    const Expr typical = substitute(exact, typical_);
    const bool known = is_invariant(typical, effects_);
    vary_ = vary_ || !known || contains(exact, [&](Expr part) { return moving_.contains(part); });
    return known ? typical : guess;
}

}  // namespace thalweg
