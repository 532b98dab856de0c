#include "array/linear_algebra.h"

#include <limits>

#include "array/bins.h"
#include "array/formulas.h"
#include "array/views.h"
#include "ir/complex.h"

namespace thalweg::array {
namespace {

using formulas::like;

constexpr const char* error = "LinAlgError";

Array member(Array stack, const Exprs& indices) {
    for (const Expr index : indices) stack = pick(stack, 0, index);
    return stack;
}

void for_each_matrix(Context& context, const Exprs& batch, const std::function<void(const Exprs&)>& body) {
    context.b.maps(batch,
                   [&](const Exprs& at) { context.b.append(context.collect([&] { body(at); }).block); });
}

// Both factorisations report a failure by a zero on the diagonal.
void check_diagonal(Context& context, const Array& factor, const char* message) {
    const auto is_zero = [&](const Exprs& at) { return ~cast(Scalar::Bool, factor({at[0], at[0]})); };
    context.check(~holds_anywhere(context, {factor.shape[0]}, is_zero), error, message);
}

struct Factors {
    Array triangles;
    Array pivots;
};

Factors factorise(Context& context, const Array& matrix, Scalar type) {
    Factors factors{copy(context, matrix, type, row_major(2)),
                    allocate(context, Scalar::I64, {matrix.shape[0]})};
    context.emit(Library{Name("lu"), {}, {factors.triangles.memory.name, factors.pivots.memory.name}});
    return factors;
}

// Replaces each matrix of `sides`, which is new, by its solution.
void solve_in_place(Context& context, const Array& matrices, const Array& sides) {
    const auto checked_factors = [&](const Array& matrix) {
        Factors factors = factorise(context, matrix, sides.type());
        check_diagonal(context, factors.triangles, "Singular matrix");
        return factors;
    };
    const Exprs batch = batch_of(sides);
    std::optional<Factors> shared;
    if (matrices.rank() == 2 && context.assume(lt(0, product(batch)))) shared = checked_factors(matrices);
    Exprs shape = sides.shape;
    shape.back() = matrices.shape.back();
    shape[shape.size() - 2] = matrices.shape[matrices.rank() - 2];
    const Array stack = stretch(context, matrices, shape);
    for_each_matrix(context, batch, [&](const Exprs& at) {
        const Factors factors = shared ? *shared : checked_factors(member(stack, at));
        const Name solution = as_container(context, member(sides, at)).name;
        context.emit(Library{
            Name("lu_solve"), {}, {solution, factors.triangles.memory.name, factors.pivots.memory.name}});
    });
}

// The sign and the logarithm for one matrix, taken in LAPACK's order.
Exprs log_determinant_of(Context& context, const Factors& factors) {
    Builder& b = context.b;
    const Scalar type = factors.triangles.type();
    const Expr sign = b.declare_register(type, "sign");
    const Expr logarithm = b.declare_register(Scalar::F64, "logarithm");
    const Expr is_singular = b.declare_register(Scalar::Bool, "singular");
    b.emit(Tasklet{{sign, logarithm, is_singular}, {integer(type, 1), like(logarithm, 0), boolean(false)}});
    b.loop(0, factors.pivots.shape[0], [&](Expr i) {
        const Expr pivot = b.let(factors.triangles({i, i}));
        const Expr size = b.let(formulas::absolute(pivot, false));
        const Expr unit = is_complex(type)
                              ? make_complex(real(pivot) / size, imag(pivot) / size)
                              : select(lt(pivot, like(pivot, 0)), like(pivot, -1), like(pivot, 1));
        const Expr turned = formulas::multiply(sign, unit, false);
        b.store(sign, select(eq(factors.pivots({i}), i), turned, formulas::extended(Op::Neg, {turned})));
        b.store(logarithm, logarithm + apply(Op::Log, {size}));
        b.store(is_singular, is_singular | eq(size, like(size, 0)));
    });
    return {select(is_singular, integer(type, 0), sign),
            select(is_singular, like(logarithm, -std::numeric_limits<double>::infinity()), logarithm)};
}

std::pair<Array, Array> wide_log_determinant(Context& context, const Array& matrices) {
    check_square(context, matrices);
    const Scalar type = promote(linalg_type(context, matrices), Scalar::F64);
    const Array signs = allocate(context, type, batch_of(matrices));
    const Array logarithms = allocate(context, Scalar::F64, signs.shape);
    for_each_matrix(context, signs.shape, [&](const Exprs& at) {
        const Exprs values = log_determinant_of(context, factorise(context, member(matrices, at), type));
        context.b.store(signs(at), values[0]);
        context.b.store(logarithms(at), values[1]);
    });
    return {signs, logarithms};
}

}  // namespace

void check_matrices(Context& context, const Array& matrices) {
    if (matrices.rank() < 2) {
        context.fail(error, "{}-dimensional array given. Array must be at least two-dimensional",
                     {matrices.rank()});
    }
}

void check_square(Context& context, const Array& matrices) {
    check_matrices(context, matrices);
    context.check(eq(rows_of(matrices), matrices.shape.back()), error,
                  "Last 2 dimensions of the array must be square");
}

Scalar linalg_type(Context& context, const Array& array) {
    if (is_half(array.type())) context.fail("TypeError", "array type float16 is unsupported in linalg");
    return kind_of(array.type()) > 1 ? array.type() : Scalar::F64;
}

Exprs batch_of(const Array& matrices) {
    return {matrices.shape.begin(), matrices.shape.end() - 2};
}

Expr rows_of(const Array& matrices) {
    return matrices.shape[matrices.rank() - 2];
}

Array as_type(Context& context, const Array& array, Scalar type) {
    return array.type() == type ? array : copy(context, array, type, array.order);
}

Array swap_last_axes(const Array& matrices) {
    Order axes = row_major(matrices.rank());
    std::swap(axes[axes.size() - 2], axes.back());
    return transpose(matrices, axes);
}

Array cholesky(Context& context, const Array& matrices, bool upper) {
    check_square(context, matrices);
    const Scalar type = linalg_type(context, matrices);
    const Scalar wide = promote(type, Scalar::F64);
    const Array factors = generate(context, matrices.shape, {}, [&](const Exprs& at) {
        const Expr row = at[at.size() - 2];
        return select(upper ? le(row, at.back()) : le(at.back(), row), cast(wide, matrices(at)),
                      integer(wide, 0));
    });
    // The lower factor of the transpose is the transpose of the upper factor.
    const Array lower = upper ? swap_last_axes(factors) : factors;
    for_each_matrix(context, batch_of(lower), [&](const Exprs& at) {
        const Array factor = member(lower, at);
        context.emit(Library{Name("cholesky"), {}, {as_container(context, factor).name}});
        check_diagonal(context, factor, "Matrix is not positive definite");
    });
    return as_type(context, factors, type);
}

Array solve(Context& context, const Array& matrices, const Array& sides) {
    check_square(context, matrices);
    const Scalar type = promote(linalg_type(context, matrices), linalg_type(context, sides));
    if (sides.rank() == 0) context.fail("ValueError", "solve: the right-hand side has no dimensions");
    const Array columns = sides.rank() == 1 ? insert_axis(sides, 1) : sides;
    const Expr rows = columns.shape[columns.rank() - 2];
    context.check(eq(rows, matrices.shape.back()), "ValueError",
                  "solve: the right-hand side has {} rows, and the matrix has {}",
                  {rows, matrices.shape.back()});
    Exprs shape = broadcast_shapes(context, {batch_of(matrices), batch_of(columns)});
    shape.push_back(rows);
    if (sides.rank() > 1) shape.push_back(columns.shape.back());
    const Array result = copy(context, stretch(context, sides, shape), promote(type, Scalar::F64),
                              row_major(std::ssize(shape)));
    solve_in_place(context, matrices, sides.rank() == 1 ? insert_axis(result, result.rank()) : result);
    return as_type(context, result, type);
}

Array invert(Context& context, const Array& matrices) {
    check_square(context, matrices);
    const Scalar type = linalg_type(context, matrices);
    const Array result = generate(context, matrices.shape, {}, [&](const Exprs& at) {
        return cast(promote(type, Scalar::F64), eq(at[at.size() - 2], at.back()));
    });
    solve_in_place(context, matrices, result);
    return as_type(context, result, type);
}

Array determinant(Context& context, const Array& matrices) {
    const auto [signs, logarithms] = wide_log_determinant(context, matrices);
    const Scalar type = linalg_type(context, matrices);
    return map(context, {signs, logarithms}, [&](const Exprs& x) {
        return cast(type, formulas::multiply(x[0], cast(x[0].scalar(), apply(Op::Exp, {x[1]})), false));
    });
}

std::pair<Array, Array> log_determinant(Context& context, const Array& matrices) {
    const auto [signs, logarithms] = wide_log_determinant(context, matrices);
    const Scalar type = linalg_type(context, matrices);
    return {as_type(context, signs, type), as_type(context, logarithms, real_part(type))};
}

}  // namespace thalweg::array
