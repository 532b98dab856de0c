// Cholesky and LU factorisations and the solution of linear systems, as the textbook loops.
#include "ir/complex.h"
#include "library/nodes.h"

namespace thalweg {
namespace {

bool is_real(Expr x) {
    return !is_complex(x.scalar());
}

Expr conjugate(Expr x) {
    return is_real(x) ? x : make_complex(real(x), -imag(x));
}

// As LAPACK measures a pivot.
Expr magnitude(Expr x) {
    return is_real(x) ? apply(Op::Abs, {x}) : magnitude(real(x)) + magnitude(imag(x));
}

Expr over_real(Expr x, Expr divisor) {
    return is_real(x) ? x / divisor : make_complex(real(x) / divisor, imag(x) / divisor);
}

// The divisor is scaled first, so that its square cannot overflow.
Expr quotient(Expr x, Expr divisor) {
    if (is_real(x)) return x / divisor;
    const Expr unit = conjugate(over_real(divisor, magnitude(divisor)));
    return over_real(complex_product(x, unit), real(complex_product(divisor, unit)));
}

void subtract_product(Builder& b, Expr place, Expr left, Expr right) {
    const Expr term = product_term(left, right);
    b.store(place, is_real(place) ? place - term : partwise(Op::Sub, place, term));
}

void swap_rows(Builder& b, const Container& matrix, Expr first, Expr second) {
    b.loop(0, matrix.shape[1], [&](Expr j) {
        const Expr saved = b.let(matrix({first, j}));
        b.store(matrix({first, j}), matrix({second, j}));
        b.store(matrix({second, j}), saved);
    });
}

void expand_cholesky(Builder& b, const LibraryOperands& operands) {
    const Container& a = operands.containers[0];
    const Expr zero = number(Scalar::F64, 0);
    b.loop(0, a.shape[0], [&](Expr j) {
        b.loop(j, a.shape[0], [&](Expr i) {
            b.loop(0, j, [&](Expr k) { subtract_product(b, a({i, j}), a({i, k}), conjugate(a({j, k}))); });
        });
        const Expr square = b.let(cast(Scalar::F64, a({j, j})));
        const Expr root = b.let(select(le(square, zero), zero, apply(Op::Sqrt, {square})));
        b.store(a({j, j}), cast(a.type.scalar, root));
        b.loop(j + 1, a.shape[0], [&](Expr i) { b.store(a({i, j}), over_real(a({i, j}), root)); });
    });
}

void expand_lu(Builder& b, const LibraryOperands& operands) {
    const Container& a = operands.containers[0];
    const Expr size = a.shape[0];
    b.loop(0, size, [&](Expr k) {
        const Expr best = b.declare_register(Scalar::I64, "pivot");
        b.store(best, k);
        b.loop(k + 1, size, [&](Expr i) {
            b.store(best, select(lt(magnitude(a({best, k})), magnitude(a({i, k}))), i, best));
        });
        b.store(operands.containers[1]({k}), best);
        swap_rows(b, a, k, b.let(best));
        b.branch(cast(Scalar::Bool, a({k, k})), [&] {
            b.loop(k + 1, size, [&](Expr i) {
                b.store(a({i, k}), quotient(a({i, k}), a({k, k})));
                b.loop(k + 1, size, [&](Expr j) { subtract_product(b, a({i, j}), a({i, k}), a({k, j})); });
            });
        });
    });
}

void expand_lu_solve(Builder& b, const LibraryOperands& operands) {
    const Container& x = operands.containers[0];
    const Container& a = operands.containers[1];
    const Expr size = a.shape[0];
    const auto eliminate = [&](Expr i, Expr begin, Expr end) {
        b.loop(begin, end, [&](Expr k) {
            b.map(x.shape[1], [&](Expr j) { subtract_product(b, x({i, j}), a({i, k}), x({k, j})); });
        });
    };
    b.loop(0, size, [&](Expr i) { swap_rows(b, x, i, b.let(operands.containers[2]({i}))); });
    b.loop(0, size, [&](Expr i) { eliminate(i, 0, i); });
    b.loop(0, size, [&](Expr done) {
        const Expr i = size - 1 - done;
        eliminate(i, i + 1, size);
        b.map(x.shape[1], [&](Expr j) { b.store(x({i, j}), quotient(x({i, j}), a({i, i}))); });
    });
}

// Its operands are some matrices and then perhaps the pivots, and it writes the first `written`.
LibraryNode node_of(const char* name, size_t matrices, bool has_pivots, size_t written,
                    void (*expand)(Builder&, const LibraryOperands&)) {
    const auto verify = [=](const LibraryOperands& operands) -> std::string {
        const std::vector<Container>& all = operands.containers;
        if (all.size() != matrices + (has_pivots ? 1 : 0) || !operands.arguments.empty())
            return "it has the wrong number of operands";
        for (size_t i = 0; i < matrices; i++) {
            if (all[i].shape.size() != 2 || all[i].type != all[0].type ||
                real_part(all[i].type.scalar) != Scalar::F64)
                return "its matrices must have two axes, and all be f64 or all c128";
        }
        const bool suits = !has_pivots || (all.back().type == Scalar::I64 && all.back().shape.size() == 1);
        return suits ? "" : "its pivots must be a vector of i64";
    };
    return {Name(name), verify, [written](size_t position) { return position < written; }, expand};
}

}  // namespace

std::vector<LibraryNode> factorisation_nodes() {
    return {node_of("cholesky", 1, false, 1, expand_cholesky), node_of("lu", 1, true, 2, expand_lu),
            node_of("lu_solve", 2, true, 1, expand_lu_solve)};
}

}  // namespace thalweg
