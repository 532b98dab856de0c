#include "frontends/python/decompositions.h"

#include "array/elementwise.h"
#include "array/formulas.h"
#include "array/linear_algebra.h"
#include "frontends/python/foreign.h"
#include "frontends/python/join.h"
#include "frontends/python/linalg.h"
#include "ir/complex.h"
#include "library/foreign.h"

namespace thalweg::python {
namespace {

constexpr const char* error = "LinAlgError";

Scalar wide_type(Translator& translator, const Array& array) {
    return promote(linalg_type(translator, array), Scalar::F64);
}

Expr shorter_side(Translator& translator, const Array& matrices) {
    const Expr rows = rows_of(matrices);
    return translator.index(translator.choose(le(rows, matrices.shape.back()), rows, matrices.shape.back()));
}

// Small matrices are shared among our threads. NumPy's BLAS has threads of its own for larger ones, which
// then go one at a time, so that only one pool works.
Expr cost_of(const Array& matrices) {
    constexpr int64_t most_elements = 64 * 64;
    const Expr elements = rows_of(matrices) * matrices.shape.back();
    const Expr cycles = elements * (min(rows_of(matrices), matrices.shape.back()) + 100) + 500;
    return select(le(elements, most_elements), cycles, Expr(int64_t{runtime::cost_of_serial_loop}));
}

// Runs the gufunc in double precision. Its first operand has the matrices. It fails by raising the invalid
// flag.
std::vector<Array> run(Translator& translator, const std::string& gufunc, const Operands& inputs,
                       const char* failure) {
    const auto& matrices = std::get<Array>(inputs[0]);
    InnerLoop loop =
        loop_for(translator, "numpy.linalg._umath_linalg." + gufunc, inputs, {}, failure != nullptr);
    // The one size that no input has.
    std::map<int, Expr> own;
    for (size_t i = loop.inputs; i < loop.core.size(); i++) {
        for (const int size : loop.core[i]) own[size] = shorter_side(translator, matrices);
    }
    for (size_t i = 0; i < loop.inputs; i++) {
        for (const int size : loop.core[i]) own.erase(size);
    }
    loop.sizes.merge(own);
    const LoopResults results = apply_loop(translator, loop, inputs, cost_of(matrices));
    if (failure != nullptr) translator.check(~results.invalid, error, failure);
    return results.outputs;
}

Array widened(Translator& translator, const Array& matrices) {
    return as_type(translator, matrices, wide_type(translator, matrices));
}

// In the precision of `type`.
Array narrowed(Translator& translator, const Array& wide, Scalar type) {
    const Scalar real = real_part(type);
    return as_type(translator, wide, is_complex(wide.type()) ? promote(real, Scalar::C64) : real);
}

std::vector<Array> decompose(Translator& translator, const std::string& gufunc, const Array& matrices,
                             const char* failure) {
    std::vector<Array> parts = run(translator, gufunc, {widened(translator, matrices)}, failure);
    for (Array& part : parts) part = narrowed(translator, part, linalg_type(translator, matrices));
    return parts;
}

Eigensystem eigensystem_by(Translator& translator, const std::string& gufunc, const Array& matrices) {
    const std::vector<Array> parts = decompose(translator, gufunc, matrices, "Eigenvalues did not converge");
    return {parts[0], parts.size() > 1 ? std::optional(parts[1]) : std::nullopt};
}

}  // namespace

Eigensystem hermitian_eigensystem(Translator& translator, const Array& matrices, bool upper,
                                  bool with_vectors) {
    check_square(translator, matrices);
    return eigensystem_by(
        translator, std::string(with_vectors ? "eigh" : "eigvalsh") + (upper ? "_up" : "_lo"), matrices);
}

Eigensystem eigensystem(Translator& translator, const Array& matrices, bool with_vectors) {
    check_square(translator, matrices);
    translator.check(are_finite(translator, matrices), error, "Array must not contain infs or NaNs");
    return eigensystem_by(translator, with_vectors ? "eig" : "eigvals", matrices);
}

Value real_if_possible(Translator& translator, const Array& matrices, const Eigensystem& system,
                       const std::function<Value(const Eigensystem&)>& use) {
    if (is_complex(matrices.type())) return use(system);
    const auto real_parts = [&](const Array& array) {
        const Array parts = part(translator, array, false);
        return parts.type() == Scalar::F64 ? parts : copy(translator, parts);
    };
    const auto as_real = [&] {
        Eigensystem real{real_parts(system.values), std::nullopt};
        if (system.vectors) real.vectors = real_parts(*system.vectors);
        return use(real);
    };
    const Expr has_pairs = any_element(translator, system.values, [](Expr x) { return is_nonzero(imag(x)); });
    return conditional(translator, has_pairs, [&] { return use(system); }, as_real);
}

Array singular_values(Translator& translator, const Array& matrices) {
    check_matrices(translator, matrices);
    return decompose(translator, "svd", matrices, "SVD did not converge")[0];
}

SingularSystem singular_system(Translator& translator, const Array& matrices, bool full) {
    check_matrices(translator, matrices);
    const std::vector<Array> parts =
        decompose(translator, full ? "svd_f" : "svd_s", matrices, "SVD did not converge");
    return {parts[0], parts[1], parts[2]};
}

Reflectors reflectors_of(Translator& translator, const Array& matrices) {
    check_matrices(translator, matrices);
    const Array packed = copy(translator, matrices, wide_type(translator, matrices), order_like(matrices));
    Exprs shape = batch_of(packed);
    shape.push_back(shorter_side(translator, packed));
    const Array scales = allocate(translator, packed.type(), shape);
    const InnerLoop loop = loop_for(translator, "numpy.linalg._umath_linalg.qr_r_raw", {packed});
    // This loop overwrites its input. The operands are the same, in the same order, and now both count as
    // written.
    translator.emit(Library{foreign_loop_node(2),
                            {loop.address, translator.let(cost_of(packed), "cost")},
                            {scales.memory.name, packed.memory.name}});
    return {packed, scales};
}

Array triangular_factor(Translator& translator, const Reflectors& reflectors, bool complete) {
    const int rows = reflectors.packed.rank() - 2;
    const Array top =
        complete ? reflectors.packed : narrow(reflectors.packed, rows, 0, reflectors.scales.shape.back());
    return generate(translator, top.shape, {}, [&](const Exprs& at) {
        return select(le(at[rows], at.back()), top(at), integer(top.type(), 0));
    });
}

Array orthogonal_factor(Translator& translator, const Reflectors& reflectors, bool complete) {
    const auto by = [&](const char* gufunc) {
        return run(translator, gufunc, {reflectors.packed, reflectors.scales}, nullptr)[0];
    };
    if (!complete) return by("qr_reduced");
    const Expr rows = rows_of(reflectors.packed);
    const Value factor = conditional(
        translator, lt(reflectors.packed.shape.back(), rows), [&] { return by("qr_complete"); },
        [&] { return by("qr_reduced"); });
    return *factor.as<Array>();
}

LeastSquares least_squares(Translator& translator, const Array& matrix, const Array& sides, Expr cutoff) {
    const Array columns = sides.rank() == 1 ? insert_axis(sides, 1) : sides;
    if (matrix.rank() != 2 || columns.rank() != 2) translator.fail(error, "Array must be two-dimensional");
    translator.check(eq(matrix.shape[0], columns.shape[0]), error, "Incompatible dimensions");
    // LAPACK takes no empty right-hand side.
    translator.check(lt(0, columns.shape[1]), unrepresentable, "np.linalg.lstsq with no right-hand side");
    const Scalar type = promote(linalg_type(translator, matrix), linalg_type(translator, sides));
    const Scalar wide = promote(type, Scalar::F64);
    const std::vector<Array> parts =
        run(translator, "lstsq",
            {as_type(translator, matrix, wide), as_type(translator, columns, wide), Number{cutoff}},
            "SVD did not converge in Linear Least Squares");
    const Array found = sides.rank() == 1 ? pick(parts[0], 1, 0) : parts[0];
    const Array solution = generate(translator, found.shape, {}, [&](const Exprs& at) {
        return select(eq(matrix.shape[0], 0), integer(type, 0), cast(type, found(at)));
    });
    const Expr rank = translator.let(parts[2]({}), "rank");
    const Expr has_residuals =
        eq(cast(Scalar::I64, rank), matrix.shape[1]) & lt(matrix.shape[1], matrix.shape[0]);
    const Array residuals =
        narrow(parts[1], 0, 0, translator.let(select(has_residuals, columns.shape[1], 0), "n"));
    return {solution, copy(translator, residuals, real_part(type), {0}), rank,
            narrowed(translator, parts[3], type)};
}

Array inverse_or_nan(Translator& translator, const Array& matrices) {
    check_square(translator, matrices);
    return run(translator, "inv", {widened(translator, matrices)}, nullptr)[0];
}

}  // namespace thalweg::python
