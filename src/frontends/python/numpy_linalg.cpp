// np.linalg's decompositions, and what is solved with them.
#include <algorithm>
#include <limits>

#include "array/bins.h"
#include "array/formulas.h"
#include "array/linear_algebra.h"
#include "array/products.h"
#include "array/reshape.h"
#include "frontends/python/decompositions.h"
#include "frontends/python/linalg.h"

namespace thalweg::python {
namespace {

using Call = const Invocation&;
using formulas::like;

// One of np.linalg's named tuples.
Value named(Call call, const std::string& type, const Values& items) {
    return make_named_tuple(call.translator, "numpy.linalg._linalg", type, items);
}

Value solve_systems(Call call) {
    const Array matrices = call.array("a");
    return solve(call.translator, matrices, call.array("b"));
}

Value sign_and_logarithm(Call call) {
    const auto [sign, logarithm] = log_determinant(call.translator, call.array("a"));
    return named(call, "SlogdetResult",
                 {collapse(call.translator, sign), collapse(call.translator, logarithm)});
}

Value solve_tensor(Call call) {
    Translator& translator = call.translator;
    Array tensor = call.array("a");
    const Array sides = call.array("b");
    if (sides.rank() >= tensor.rank())
        translator.unsupported("np.linalg.tensorsolve with no axes to solve for");
    if (call.has("axes")) {
        Order axes = row_major(tensor.rank());
        for (const Value& item : items_or_self(call["axes"])) {
            const int64_t axis = to_constant(translator, item, "an axis");
            if (std::erase(axes, axis) == 0)
                translator.fail("ValueError", "the axis is not among the array's");
            axes.push_back(static_cast<int>(axis));
        }
        tensor = transpose(tensor, axes);
    }
    const Exprs shape(tensor.shape.begin() + sides.rank(), tensor.shape.end());
    const Expr side = translator.index(product(shape));
    translator.check(eq(tensor.size(), side * side), "LinAlgError",
                     "Input arrays must satisfy prod(a.shape[b.ndim:]) == prod(a.shape[:b.ndim])");
    const Array matrix = reshape(translator, tensor, {side, side});
    return reshape(translator, solve(translator, matrix, ravel(translator, sides)), shape);
}

Value invert_tensor(Call call) {
    Translator& translator = call.translator;
    const Array tensor = call.array("a");
    const int64_t split = std::min<int64_t>(call.constant("ind", 2), tensor.rank());
    if (split <= 0) translator.fail("ValueError", "Invalid ind argument.");
    Exprs shape = tensor.shape;
    const Expr side = translator.index(product({shape.begin() + split, shape.end()}));
    std::ranges::rotate(shape, shape.begin() + split);
    return reshape(translator, invert(translator, reshape(translator, tensor, {side, -1})), shape);
}

Value qr(Call call) {
    Translator& translator = call.translator;
    const std::string mode = option(call, "mode", "reduced");
    if (mode != "reduced" && mode != "complete" && mode != "r" && mode != "raw")
        translator.unsupported("np.linalg.qr with the mode '" + mode + "'");
    const Array matrices = call.array("a");
    const Reflectors reflectors = reflectors_of(translator, matrices);
    const auto typed = [&](const Array& wide) {
        return as_type(translator, wide, linalg_type(translator, matrices));
    };
    if (mode == "raw") return Tuple{{typed(swap_last_axes(reflectors.packed)), typed(reflectors.scales)}};
    Array triangle = typed(triangular_factor(translator, reflectors, mode == "complete"));
    if (mode == "r") return triangle;
    return named(call, "QRResult",
                 {typed(orthogonal_factor(translator, reflectors, mode == "complete")), triangle});
}

Value hermitian_eigenvalues(Call call) {
    const std::string half = option(call, "UPLO", "L");
    const bool upper = half == "U" || half == "u";
    if (!upper && half != "L" && half != "l")
        call.translator.fail("ValueError", "UPLO argument must be 'L' or 'U'");
    const auto [values, vectors] =
        hermitian_eigensystem(call.translator, call.array("a"), upper, call.name.ends_with("eigh"));
    return vectors ? named(call, "EighResult", {values, *vectors}) : values;
}

Value eigenvalues(Call call) {
    Translator& translator = call.translator;
    const Array matrices = call.array("a");
    const Eigensystem system = eigensystem(translator, matrices, call.name.ends_with("eig"));
    const auto result = [&](const Eigensystem& each) {
        return each.vectors ? named(call, "EigResult", {each.values, *each.vectors}) : each.values;
    };
    if (numpy_is_at_least(translator, 2, 5)) return result(system);
    return real_if_possible(translator, matrices, system, result);
}

// From the eigenvalues, by falling magnitude.
SingularSystem hermitian_singular_system(Call call, const Array& matrices) {
    Translator& translator = call.translator;
    const Eigensystem system = hermitian_eigensystem(translator, matrices, false, true);
    const int last = system.values.rank() - 1;
    const Array order =
        flip(to_array(translator, call.numpy("argsort", {call.ufunc("absolute", {system.values})})), last);
    const auto sorted = [&](const Array& array, const Array& positions) {
        return to_array(translator, call.numpy("take_along_axis", {array, positions, python_number(-1)}));
    };
    const Array values = sorted(system.values, order);
    const Array left = sorted(*system.vectors, insert_axis(order, last));
    const Array right = map(translator, {left, insert_axis(values, last)}, [](const Exprs& x) {
        const Expr turned = select(formulas::sign_bit(x[1]), formulas::extended(Op::Neg, {x[0]}), x[0]);
        return is_complex(turned.scalar()) ? formulas::conjugate(turned) : turned;
    });
    return {left, std::get<Array>(call.ufunc("absolute", {values})), swap_last_axes(right)};
}

Array singular_values_of(Call call, const Array& matrices) {
    Translator& translator = call.translator;
    if (!call.flag("hermitian")) return singular_values(translator, matrices);
    const Operand sizes =
        call.ufunc("absolute", {hermitian_eigensystem(translator, matrices, false, false).values});
    return flip(to_array(translator, call.numpy("sort", {sizes})), matrices.rank() - 2);
}

SingularSystem singular_system_of(Call call, const Array& matrices, bool full) {
    return call.flag("hermitian") ? hermitian_singular_system(call, matrices)
                                  : singular_system(call.translator, matrices, full);
}

Value svd(Call call) {
    if (!call.flag("compute_uv", true)) return singular_values_of(call, call.array("a"));
    const auto [left, values, right] =
        singular_system_of(call, call.array("a"), call.flag("full_matrices", true));
    return named(call, "SVDResult", {left, values, right});
}

// The precision of the type, times the longer side.
Number usual_tolerance(const Array& matrices, Scalar type) {
    const Scalar real = real_part(type);
    return {cast(real, max(rows_of(matrices), matrices.shape.back())) * number(real, epsilon_of(type))};
}

// Which singular values exceed a tolerance for each matrix, or that share of its largest.
Array exceed(Call call, const Array& values, const Value& tolerance, bool is_relative) {
    Translator& translator = call.translator;
    const int last = values.rank() - 1;
    Operand limit = to_array(translator, tolerance);
    if (is_relative) limit = call.ufunc("multiply", {limit, largest_size(translator, values, {last})});
    const Array limits = as_array(translator, limit);
    return std::get<Array>(call.ufunc("greater", {values, insert_axis(limits, limits.rank())}));
}

Value matrix_rank(Call call) {
    Translator& translator = call.translator;
    if (call.has("tol") && call.has("rtol"))
        translator.fail("ValueError", "`tol` and `rtol` can't be both set.");
    const Array matrices = call.array("A");
    if (matrices.rank() < 2)
        return python_number(cast(Scalar::I64, any_element(translator, matrices, is_nonzero)));
    const Array values = singular_values_of(call, matrices);
    Value tolerance = call[call.has("tol") ? "tol" : "rtol"];
    if (tolerance.is<None>()) tolerance = usual_tolerance(matrices, values.type());
    return call.numpy("sum", {exceed(call, values, tolerance, !call.has("tol")), python_number(-1)});
}

Value pseudo_inverse(Call call) {
    Translator& translator = call.translator;
    Array matrices = call.array("a");
    check_matrices(translator, matrices);
    const bool names_rtol = call.given.contains("rtol");
    if (call.has("rcond") && names_rtol)
        translator.fail("ValueError", "`rtol` and `rcond` can't be both set.");
    if (kind_of(matrices.type()) < 2 &&
        ((names_rtol && !call.has("rtol")) ||
         !translator.insist(lt(0, rows_of(matrices)) & lt(0, matrices.shape.back()))))
        translator.unsupported("np.linalg.pinv of integers with rtol=None, or that may be empty");
    Value tolerance = call[names_rtol ? "rtol" : "rcond"];
    if (tolerance.is<None>())
        tolerance =
            names_rtol ? usual_tolerance(matrices, matrices.type()) : Number{number(Scalar::F64, 1e-15)};
    if (is_complex(matrices.type())) matrices = std::get<Array>(call.ufunc("conjugate", {matrices}));
    const auto [left, values, right] = singular_system_of(call, matrices, false);
    const Array large = broadcast_to(translator, exceed(call, values, tolerance, true), values.shape);
    const Array inverses = map(translator, {values, large}, [](const Exprs& x) {
        return select(x[1], like(x[0], 1) / x[0], like(x[0], 0));
    });
    const Operand scaled =
        call.ufunc("multiply", {insert_axis(inverses, values.rank()), swap_last_axes(left)});
    return matmul(translator, swap_last_axes(right), std::get<Array>(scaled), left.type());
}

Value lstsq(Call call) {
    const Array matrix = call.array("a");
    check_matrices(call.translator, matrix);
    const Number cutoff = call.has("rcond") ? call.number("rcond") : usual_tolerance(matrix, Scalar::F64);
    const LeastSquares fit = least_squares(call.translator, matrix, call.array("b"), cutoff.as(Scalar::F64));
    return Tuple{{fit.solution, fit.residuals, Number{fit.rank}, fit.singular_values}};
}

}  // namespace

Expr any_element(Translator& translator, const Array& array, const std::function<Expr(Expr)>& condition) {
    if (array.rank() == 0) return translator.let(condition(array({})));
    const Array in_memory_order = transpose(array, array.order);
    return holds_anywhere(translator, in_memory_order.shape,
                          [&](const Exprs& at) { return condition(in_memory_order(at)); });
}

Expr are_finite(Translator& translator, const Array& array) {
    if (kind_of(array.type()) < 2 || is_half(array.type())) return boolean(true);
    return ~any_element(translator, array, [](Expr x) { return ~formulas::is_finite(x); });
}

bool numpy_is_at_least(Translator& translator, int major, int minor) {
    const Value version =
        translator.host.ask(translator, "named", {std::string("numpy"), std::string("__version__")});
    const std::string& text = *version.as<std::string>();
    return std::pair(std::stoi(text), std::stoi(text.substr(text.find('.') + 1))) >= std::pair(major, minor);
}

double epsilon_of(Scalar type) {
    return real_part(type) == Scalar::F32 ? std::numeric_limits<float>::epsilon()
                                          : std::numeric_limits<double>::epsilon();
}

std::string option(Call call, std::string_view parameter, const std::string& usual) {
    if (!call.given.contains(parameter)) return usual;
    if (const auto* text = call[parameter].as<std::string>()) return *text;
    call.translator.unsupported(std::string(call.name) + " with " + describe(call[parameter]) + " for '" +
                                std::string(parameter) + "'");
}

Definitions numpy_linalg() {
    Definitions table{
        {"numpy.linalg.cholesky", "a * upper?",
         [](Call call) { return cholesky(call.translator, call.array("a"), call.flag("upper")); }},
        {"numpy.linalg.solve", "a b", solve_systems},
        {"numpy.linalg.inv", "a", [](Call call) { return invert(call.translator, call.array("a")); }},
        {"numpy.linalg.det", "a",
         [](Call call) { return collapse(call.translator, determinant(call.translator, call.array("a"))); }},
        {"numpy.linalg.slogdet", "a", sign_and_logarithm},
        {"numpy.linalg.tensorsolve", "a b axes?", solve_tensor},
        {"numpy.linalg.tensorinv", "a ind?", invert_tensor},
        {"numpy.linalg.qr", "a mode?", qr},
        {"numpy.linalg.eigh numpy.linalg.eigvalsh", "a UPLO?", hermitian_eigenvalues},
        {"numpy.linalg.eig numpy.linalg.eigvals", "a", eigenvalues},
        {"numpy.linalg.svd", "a full_matrices? compute_uv? hermitian?", svd},
        {"numpy.linalg.svdvals", "x",
         [](Call call) { return singular_values(call.translator, call.array("x")); }},
        {"numpy.linalg.matrix_rank", "A tol? hermitian? * rtol?", matrix_rank},
        {"numpy.linalg.pinv", "a rcond? hermitian? * rtol?", pseudo_inverse},
        {"numpy.linalg.lstsq", "a b rcond?", lstsq},
    };
    for (const auto part : {numpy_products, numpy_norms, numpy_polynomials, numpy_series, scipy_linalg})
        std::ranges::copy(part(), std::back_inserter(table));
    return table;
}

}  // namespace thalweg::python
