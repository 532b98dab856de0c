// Cholesky and LU factorisations and the solution of linear systems, a column at a time.
#include "library/factorisations.h"

#include "ir/complex.h"
#include "ir/position_combiner.h"
#include "library/nodes.h"

namespace thalweg {
namespace {

bool is_real(Expr x) {
    return !is_complex(x.scalar());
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

void swap_rows(Builder& b, const Container& matrix, Expr first, Expr second) {
    b.map(matrix.shape[1], [&](Expr j) {
        const Expr saved = b.let(matrix({first, j}));
        b.store(matrix({first, j}), matrix({second, j}));
        b.store(matrix({second, j}), saved);
    });
}

void map_over(Builder& b, Expr begin, Expr end, const std::function<void(Expr)>& body) {
    b.loop(begin, end, body, Level::Map);
}

// Subtracts from some rows of x their multiples of its row k.
void eliminate(Builder& b, const Container& x, const Container& a, Expr k, Expr begin, Expr end) {
    map_over(b, begin, end, [&](Expr i) {
        b.map(x.shape[1], [&](Expr j) { subtract(b, x({i, j}), product_term(a({i, k}), x({k, j}))); });
    });
}

void expand_cholesky(Builder& b, const LibraryOperands& operands) {
    cholesky_columns(b, operands.containers[0], 0, operands.containers[0].shape[0]);
}

void expand_lu(Builder& b, const LibraryOperands& operands) {
    lu_columns(b, operands.containers[0], operands.containers[1], 0, operands.containers[0].shape[0]);
}

void expand_lu_solve(Builder& b, const LibraryOperands& operands) {
    const Container& x = operands.containers[0];
    const Container& a = operands.containers[1];
    apply_pivots(b, x, operands.containers[2]);
    substitute_forward(b, x, a, 0, a.shape[0]);
    substitute_backward(b, x, a, 0, a.shape[0]);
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

Expr conjugate(Expr x) {
    return is_real(x) ? x : make_complex(real(x), -imag(x));
}

void subtract(Builder& b, Expr place, Expr term) {
    b.store(place, is_real(place) ? place - term : partwise(Op::Sub, place, term));
}

void cholesky_columns(Builder& b, const Container& a, Expr first, Expr end) {
    const Expr zero = number(Scalar::F64, 0);
    b.loop(first, end, [&](Expr k) {
        const Expr square = b.let(cast(Scalar::F64, a({k, k})));
        const Expr root = b.let(select(le(square, zero), zero, apply(Op::Sqrt, {square})));
        map_over(b, k, a.shape[0], [&](Expr i) {
            b.store(a({i, k}), select(eq(i, k), cast(a.type.scalar, root), over_real(a({i, k}), root)));
        });
        map_over(b, k + 1, a.shape[0], [&](Expr i) {
            map_over(b, k + 1, end, [&](Expr j) {
                b.branch(le(j, i),
                         [&] { subtract(b, a({i, j}), product_term(a({i, k}), conjugate(a({j, k})))); });
            });
        });
    });
}

void lu_columns(Builder& b, const Container& a, const Container& pivots, Expr first, Expr end) {
    const auto largest = position_combiner(Op::Max, Scalar::F64);
    b.loop(first, end, [&](Expr k) {
        const Exprs best{b.declare_register(Scalar::F64, "largest"),
                         b.declare_register(Scalar::I64, "pivot")};
        b.emit(Tasklet{best, largest->identity});
        map_over(b, k, a.shape[0],
                 [&](Expr i) { b.emit(Tasklet{best, {magnitude(a({i, k})), i}, largest}); });
        b.store(pivots({k}), best[1]);
        swap_rows(b, a, k, b.let(best[1]));
        const auto unless_singular = [&](const Builder::Body& body) {
            b.branch(cast(Scalar::Bool, a({k, k})), body);
        };
        map_over(b, k + 1, a.shape[0], [&](Expr i) {
            unless_singular([&] { b.store(a({i, k}), quotient(a({i, k}), a({k, k}))); });
        });
        map_over(b, k + 1, a.shape[0], [&](Expr i) {
            map_over(b, k + 1, end, [&](Expr j) {
                unless_singular([&] { subtract(b, a({i, j}), product_term(a({i, k}), a({k, j}))); });
            });
        });
    });
}

void apply_pivots(Builder& b, const Container& x, const Container& pivots) {
    b.loop(0, x.shape[0], [&](Expr i) { swap_rows(b, x, i, b.let(pivots({i}))); });
}

void substitute_forward(Builder& b, const Container& x, const Container& a, Expr first, Expr end) {
    b.loop(first, end, [&](Expr k) { eliminate(b, x, a, k, k + 1, end); });
}

void substitute_backward(Builder& b, const Container& x, const Container& a, Expr first, Expr end) {
    b.loop(0, end - first, [&](Expr done) {
        const Expr k = end - 1 - done;
        b.map(x.shape[1], [&](Expr j) { b.store(x({k, j}), quotient(x({k, j}), a({k, k}))); });
        eliminate(b, x, a, k, first, k);
    });
}

std::vector<LibraryNode> factorisation_nodes() {
    return {node_of("cholesky", 1, false, 1, expand_cholesky), node_of("lu", 1, true, 2, expand_lu),
            node_of("lu_solve", 2, true, 1, expand_lu_solve)};
}

}  // namespace thalweg
