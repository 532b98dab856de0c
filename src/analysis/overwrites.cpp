#include "analysis/overwrites.h"

#include <algorithm>

#include "analysis/linear.h"
#include "ir/complex.h"

namespace thalweg {

Expr differs(Expr a, Expr b) {
    if (is_complex(a.scalar())) return differs(real(a), real(b)) | differs(imag(a), imag(b));
    if (a.scalar() <= Scalar::U64) return ne(a, b);
    const int size = size_of(a.scalar());
    const Type bits = size == 2 ? Scalar::I16 : size == 4 ? Scalar::I32 : Scalar::I64;
    return ne(apply(Op::Bitcast, {a}, bits), apply(Op::Bitcast, {b}, bits));
}

Expr sweeps_box(const Memlet& memlet, const Effects& effects, const Container& container,
                const std::vector<Span>& box, Facts& facts) {
    const auto is_fixed = [&](Expr expr) {
        return !expr->loads && !contains(expr, [&](Expr part) { return effects.locals.contains(part); }) &&
               is_modest(expr, facts);
    };
    if (!memlet.element || memlet.element->mask) return {};
    std::vector<const Enclosure*> unused;
    for (const Enclosure* loop = memlet.enclosure.get(); loop != nullptr; loop = loop->outer.get()) {
        if (!loop->index || loop->step != 1 || !is_fixed(loop->begin) || !is_fixed(loop->end)) return {};
        unused.push_back(loop);
    }
    for (const Expr subscript : memlet.element->operands) {
        Expr rest = subscript;
        for (const Linear::Term& term : Linear::of(subscript).terms) {
            const auto is_its_loop = [&](const Enclosure* loop) { return loop->index == term.atom; };
            if (rest == subscript && std::abs(term.coefficient) == 1 &&
                std::erase_if(unused, is_its_loop) > 0)
                rest = Linear::of(subscript - (term.atom * term.coefficient)).expr();
        }
        if (!is_fixed(rest)) return {};
    }
    if (footprint(memlet, effects, container, facts) != box) return {};
    Expr runs = boolean(true);
    for (const Enclosure* loop : unused) runs = runs & lt(loop->begin, loop->end);
    return runs;
}

}  // namespace thalweg
