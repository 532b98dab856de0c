// scipy.linalg on single matrices. Unlike np.linalg, it mostly gives them in column-major order.
#include <algorithm>
#include <limits>

#include "array/elementwise.h"
#include "array/formulas.h"
#include "array/linear_algebra.h"
#include "frontends/python/decompositions.h"
#include "frontends/python/foreign.h"
#include "frontends/python/join.h"
#include "frontends/python/linalg.h"
#include "frontends/python/subscripts.h"

namespace thalweg::python {
namespace {

using Call = const Invocation&;

// A letter, an integer, or memory.
using LapackArgument = std::variant<char, Expr, Pointer>;

// SciPy's wheels put a prefix on the names.
Expr routine(Translator& translator, const std::string& name) {
    const auto find = [&](const std::string& prefix) {
        return translator.host.foreign().symbol(translator, "scipy.linalg._flapack", prefix + name + "_");
    };
    try {
        return find("scipy_");
    } catch (const Unsupported&) {
        return find("");
    }
}

// Calls SciPy's own LAPACK by Fortran's conventions, and returns `info`.
Expr call_lapack(Translator& translator, Scalar type, const std::string& name,
                 const std::vector<LapackArgument>& arguments) {
    const char letter =
        is_complex(type) ? (type == Scalar::C64 ? 'c' : 'z') : (type == Scalar::F32 ? 's' : 'd');
    ForeignCall call{routine(translator, letter + name)};
    const auto cell = [&](Expr value) { return Pointer{as_array(translator, Number{value})}; };
    size_t letters = 0;
    for (const LapackArgument& each : arguments) {
        letters += std::holds_alternative<char>(each) ? 1 : 0;
        call.arguments.emplace_back(
            std::visit(Overloaded{[&](char flag) { return cell(integer(Scalar::U8, flag)); },
                                  [&](Expr count) { return cell(cast(Scalar::I32, count)); },
                                  [](const Pointer& memory) { return memory; }},
                       each));
    }
    const Array info = allocate(translator, Scalar::I32, {});
    call.arguments.emplace_back(Pointer{info, true});
    call.arguments.insert(call.arguments.end(), letters, Expr(1));
    call_foreign(translator, call);
    return translator.let(cast(Scalar::I64, info({})), "info");
}

// SciPy's rules for short types differ from function to function, as do its results for empty arrays.
Array operand_of(Call call, const Value& value, int least_rank = 2) {
    Translator& translator = call.translator;
    const Array array = to_array(translator, value);
    if (size_of(array.type()) < 4 || array.rank() < least_rank || array.rank() > 2 ||
        call.flag("overwrite_a") || call.flag("overwrite_b"))
        translator.unsupported(std::string(call.name) + " of this type or shape, or that may overwrite");
    const auto is_zero = [&](Expr extent) { return translator.insist(eq(extent, 0)); };
    if (std::ranges::any_of(array.shape, is_zero)) translator.unsupported("scipy.linalg on an empty array");
    translator.check(lt(0, array.size()) & le(array.size(), std::numeric_limits<int32_t>::max() / 4),
                     unrepresentable, "scipy.linalg on an empty or huge array");
    if (call.flag("check_finite", true))
        translator.check(are_finite(translator, array), "ValueError", "array must not contain infs or NaNs");
    return as_type(translator, array, linalg_type(translator, array));
}

Array square_of(Call call, const Value& value) {
    const Array matrix = operand_of(call, value);
    call.translator.check(eq(matrix.shape[0], matrix.shape[1]), "ValueError", "expected square matrix");
    return matrix;
}

Array by_columns(Translator& translator, const Array& array, Scalar type) {
    return copy(translator, array, type, column_major(array.rank()));
}

Array by_columns(Translator& translator, const Array& array) {
    return by_columns(translator, array, array.type());
}

// What a routine makes of the right-hand sides, given its letters and the matrix.
Array solve_by(Translator& translator, const std::string& name, std::vector<LapackArgument> arguments,
               const Array& matrix, const Array& sides) {
    const Expr size = matrix.shape[0];
    translator.check(eq(size, sides.shape[0]), "ValueError", "shapes of a and b are incompatible");
    const Scalar type = promote(matrix.type(), sides.type());
    const bool suits = matrix.type() == type && translator.assume(is_dense(matrix, column_major(2)));
    const Array result = by_columns(translator, sides, type);
    arguments.insert(arguments.end(), {size, sides.rank() == 2 ? sides.shape[1] : Expr(1),
                                       Pointer{suits ? matrix : by_columns(translator, matrix, type)}, size,
                                       Pointer{result, true}, size});
    translator.check(eq(call_lapack(translator, type, name, arguments), 0), "LinAlgError", "singular matrix");
    return result;
}

Value solve_triangle(Call call) {
    const auto* letter = call["trans"].as<std::string>();
    const size_t turn = letter != nullptr ? (letter->size() == 1 ? std::string("NTC").find(*letter) : 3)
                                          : call.constant("trans");
    if (turn > 2) call.translator.unsupported("solve_triangular with this 'trans'");
    const Array matrix = square_of(call, call["a"]);
    // A matrix in row-major order is passed as its transpose.
    const bool flips = turn < 2 && matrix.order == row_major(2);
    return solve_by(call.translator, "trtrs",
                    {call.flag("lower") != flips ? 'L' : 'U', "NTC"[flips ? 1 - turn : turn],
                     call.flag("unit_diagonal") ? 'U' : 'N'},
                    flips ? swap_last_axes(matrix) : matrix, operand_of(call, call["b"], 1));
}

Value solve_with_factor(Call call) {
    const Values pair = unpack(call.translator, call["c_and_lower"], 2);
    const char half = to_flag(call.translator, pair[1], "the half of a factor") ? 'L' : 'U';
    const Array factor = square_of(call, pair[0]);
    return solve_by(call.translator, "potrs", {half}, factor, operand_of(call, call["b"], 1));
}

// cho_factor leaves the other half as it was.
Value factorise(Call call) {
    Translator& translator = call.translator;
    const Array matrix = square_of(call, call["a"]);
    const bool lower = call.flag("lower");
    Array factor = swap_last_axes(cholesky(translator, swap_last_axes(matrix), lower));
    if (call.name.ends_with("cholesky")) return factor;
    const Array both = generate(translator, matrix.shape, column_major(2), [&](const Exprs& at) {
        return select(lower ? le(at[1], at[0]) : le(at[0], at[1]), factor(at), matrix(at));
    });
    return Tuple{{both, call.has("lower") ? call["lower"] : python_number(boolean(false))}};
}

Value solve_system(Call call) {
    Translator& translator = call.translator;
    Array matrix = square_of(call, call["a"]);
    const Array sides = operand_of(call, call["b"], 1);
    const std::string structure = call.has("assume_a") ? option(call, "assume_a", "") : "gen";
    const bool lower = call.flag("lower");
    if (!translator.insist(ne(matrix.shape[0], 1) | eq(sides.shape[0], 1)))
        translator.unsupported("scipy.linalg.solve that may broadcast a single number");
    if (structure == "pos" || structure == "positive definite") {
        const Array factor = cholesky(translator, matrix, !lower);
        return copy(translator, solve_by(translator, "potrs", {lower ? 'L' : 'U'}, factor, sides),
                    promote(matrix.type(), sides.type()), row_major(sides.rank()));
    }
    if ((structure == "sym" || structure == "symmetric")) {
        matrix = generate(translator, matrix.shape, {}, [&](const Exprs& at) {
            return select(lower ? le(at[1], at[0]) : le(at[0], at[1]), matrix(at), matrix({at[1], at[0]}));
        });
    } else if (structure != "gen" && structure != "general") {
        translator.unsupported("scipy.linalg.solve of a matrix that is assumed to be '" + structure + "'");
    }
    return solve(translator, matrix, sides);
}

// By the method of relatively robust representations, whose signs are not those of np.linalg.eigh.
Eigensystem robust_eigensystem(Translator& translator, const Array& matrix, char half) {
    const Scalar type = matrix.type();
    const Expr size = matrix.shape[0];
    const Eigensystem system{allocate(translator, type, {size}),
                             allocate(translator, type, matrix.shape, column_major(2))};
    const Pointer zero{as_array(translator, Number{integer(type, 0)})};
    const auto room = [&](Scalar element, Expr count) {
        return Pointer{allocate(translator, element, {count}), true};
    };
    const Expr info = call_lapack(translator, type, "syevr",
                                  {'V',
                                   'A',
                                   half,
                                   size,
                                   Pointer{by_columns(translator, matrix), true},
                                   size,
                                   zero,
                                   zero,
                                   Expr(1),
                                   size,
                                   zero,
                                   room(Scalar::I32, 1),
                                   Pointer{system.values, true},
                                   Pointer{*system.vectors, true},
                                   size,
                                   room(Scalar::I32, size * 2),
                                   room(type, size * 70),
                                   size * 70,
                                   room(Scalar::I32, size * 10),
                                   size * 10});
    translator.check(eq(info, 0), "LinAlgError", "Eigenvalues did not converge");
    return system;
}

Eigensystem generalised_eigensystem(Translator& translator, const Array& matrix, const Array& metric,
                                    char half, bool with_vectors) {
    const Scalar type = promote(matrix.type(), metric.type());
    const Expr size = matrix.shape[0];
    translator.check(eq(size, metric.shape[0]), "ValueError", "wrong b dimensions");
    const Eigensystem system{allocate(translator, type, {size}), by_columns(translator, matrix, type)};
    const Expr reals = translator.index(size * (size * 2 + 6) + 1);
    const Expr integers = size * 5 + 3;
    const Expr info =
        call_lapack(translator, type, "sygvd",
                    {Expr(1), with_vectors ? 'V' : 'N', half, size, Pointer{*system.vectors, true}, size,
                     Pointer{by_columns(translator, metric, type), true}, size, Pointer{system.values, true},
                     Pointer{allocate(translator, type, {reals}), true}, reals,
                     Pointer{allocate(translator, Scalar::I32, {integers}), true}, integers});
    translator.check(eq(info, 0), "LinAlgError",
                     "b is not positive definite, or the eigenvalues did not converge");
    return system;
}

Value hermitian_eigenvalues(Call call) {
    Translator& translator = call.translator;
    const Array matrix = square_of(call, call["a"]);
    const bool with_vectors = call.name.ends_with("eigh") && !call.flag("eigvals_only");
    const bool lower = call.flag("lower", true);
    if (!with_vectors && !call.has("b"))
        return hermitian_eigensystem(translator, matrix, !lower, false).values;
    const Array metric = call.has("b") ? square_of(call, call["b"]) : matrix;
    if (is_complex(matrix.type()) || is_complex(metric.type()))
        translator.unsupported("scipy.linalg.eigh of complex matrices");
    const char half = lower ? 'L' : 'U';
    const Eigensystem system = call.has("b")
                                   ? generalised_eigensystem(translator, matrix, metric, half, with_vectors)
                                   : robust_eigensystem(translator, matrix, half);
    return with_vectors ? Tuple{{system.values, *system.vectors}} : Value(system.values);
}

Value svd(Call call) {
    Translator& translator = call.translator;
    const Array matrix = operand_of(call, call["a"]);
    if (!call.flag("check_finite", true))
        translator.check(~any_element(translator, matrix, formulas::is_nan), "ValueError",
                         "A has a NaN entry");
    if (!call.flag("compute_uv", call.name.ends_with("svd"))) return singular_values(translator, matrix);
    if (real_part(matrix.type()) != Scalar::F64)
        translator.unsupported("singular vectors in single precision from SciPy");
    const auto [left, values, right] = singular_system(translator, matrix, call.flag("full_matrices", true));
    return Tuple{{by_columns(translator, left), values, by_columns(translator, right)}};
}

Value qr(Call call) {
    Translator& translator = call.translator;
    const std::string mode = option(call, "mode", "full");
    if (mode != "full" && mode != "economic" && mode != "r")
        translator.unsupported("scipy.linalg.qr with this mode");
    const Array matrix = operand_of(call, call["a"]);
    const Reflectors reflectors = reflectors_of(translator, matrix);
    const Array triangle =
        as_type(translator, triangular_factor(translator, reflectors, mode != "economic"), matrix.type());
    if (mode == "r") return Tuple{{triangle}};
    return Tuple{
        {by_columns(translator, orthogonal_factor(translator, reflectors, mode == "full"), matrix.type()),
         triangle}};
}

// BLAS scales the elements if their squares would leave the range.
Value safe_length(Call call, const Array& vector) {
    Translator& translator = call.translator;
    const Array sizes = std::get<Array>(
        call.ufunc("absolute", {as_type(translator, vector, promote(vector.type(), Scalar::F64))}));
    const auto length = [&](const Value& of) {
        return to_number(translator, call.numpy("linalg.norm", {of})).value;
    };
    const auto result = [&](Expr value) {
        return python_number(cast(Scalar::F64, cast(real_part(vector.type()), value)));
    };
    const Expr plain = length(sizes);
    const auto rescaled = [&] {
        const Expr scale = select(lt(plain, formulas::like(plain, 1)), formulas::like(plain, 0x1p600),
                                  formulas::like(plain, 0x1p-600));
        return result(length(call.ufunc("multiply", {sizes, Number{scale}})) / scale);
    };
    return conditional(
        translator, lt(formulas::like(plain, 1e-140), plain) & lt(plain, formulas::like(plain, 1e150)),
        [&] { return result(plain); }, rescaled);
}

// Where SciPy calls BLAS or LAPACK itself, the result is a Python float.
Value norm(Call call) {
    Translator& translator = call.translator;
    const Array array = call.array("a");
    if (call.flag("check_finite", true))
        translator.check(are_finite(translator, array), "ValueError", "array must not contain infs or NaNs");
    const auto by_numpy = [&] {
        return call.numpy("linalg.norm", {array, call["ord"], call["axis"], call["keepdims"]});
    };
    if (kind_of(array.type()) < 2 || is_half(array.type()) || call.has("axis") || call.flag("keepdims"))
        return by_numpy();
    const auto is_order = [&](double order) {
        return call["ord"].is<Number>() ? eq(call.number("ord").as(Scalar::F64), number(Scalar::F64, order))
                                        : boolean(false);
    };
    const Expr has_elements = lt(0, array.size());
    if (array.rank() == 1)
        return conditional(
            translator, has_elements & (boolean(!call.has("ord")) | is_order(2)),
            [&] { return safe_length(call, array); }, by_numpy);
    if (array.rank() != 2) return by_numpy();
    Number result = to_number(translator, by_numpy());
    const Expr has_one_order = ne(is_dense(array, row_major(2)), is_dense(array, column_major(2)));
    return conditional(
        translator,
        has_elements & has_one_order & (is_order(1) | is_order(std::numeric_limits<double>::infinity())),
        [&] { return python_number(result.as(Scalar::F64)); }, [&] { return result; });
}

}  // namespace

Definitions scipy_linalg() {
    return {
        {"scipy.linalg.solve", "a b lower? overwrite_a? overwrite_b? check_finite? assume_a?", solve_system},
        {"scipy.linalg.solve_triangular", "a b trans? lower? unit_diagonal? overwrite_b? check_finite?",
         solve_triangle},
        {"scipy.linalg.cholesky scipy.linalg.cho_factor", "a lower? overwrite_a? check_finite?", factorise},
        {"scipy.linalg.cho_solve", "c_and_lower b overwrite_b? check_finite?", solve_with_factor},
        {"scipy.linalg.inv", "a overwrite_a? check_finite?",
         [](Call call) { return invert(call.translator, square_of(call, call["a"])); }},
        {"scipy.linalg.det", "a overwrite_a? check_finite?",
         [](Call call) {
             const Array matrix = square_of(call, call["a"]);
             return collapse(call.translator,
                             determinant(call.translator, as_type(call.translator, matrix,
                                                                  promote(matrix.type(), Scalar::F64))));
         }},
        {"scipy.linalg.norm", "a ord? axis? keepdims? check_finite?", norm},
        {"scipy.linalg.eigh", "a b? * lower? eigvals_only? check_finite?", hermitian_eigenvalues},
        {"scipy.linalg.eigvalsh", "a b? * lower? check_finite?", hermitian_eigenvalues},
        {"scipy.linalg.svd", "a full_matrices? compute_uv? overwrite_a? check_finite?", svd},
        {"scipy.linalg.svdvals", "a overwrite_a? check_finite?", svd},
        {"scipy.linalg.qr", "a overwrite_a? * mode? check_finite?", qr},
    };
}

}  // namespace thalweg::python
