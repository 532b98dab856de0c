// NumPy's reductions and running totals.
#include <algorithm>
#include <limits>

#include "array/elementwise.h"
#include "array/reduce.h"
#include "array/reshape.h"
#include "array/ufuncs.h"
#include "frontends/python/functions.h"
#include "ir/complex.h"

namespace thalweg::python {
namespace {

using Call = const Invocation&;
using Reducer = std::function<Array(const Array&, const Axes&)>;

Axes reduced_axes(Call call, int rank) {
    // A ufunc's own reduce() runs along the first axis unless told otherwise.
    const bool is_first = call.name.ends_with(".reduce") && !call.given.contains("axis");
    if (rank == 0 && (is_first || (call["axis"].is<Number>() &&
                                   (call.constant("axis") == 0 || call.constant("axis") == -1))))
        return {};
    Axes axes(rank, !call.has("axis") && !is_first);
    if (is_first) axes[0] = true;
    for (const int axis : call.has("axis") ? call.axes(rank) : std::vector<int>{}) axes[axis] = true;
    return axes;
}

Value reduction(Call call, const Reducer& reducer) {
    const Array source = call.array("a");
    const Axes axes = reduced_axes(call, source.rank());
    const Array result = reducer(source, axes);
    return call.deliver_exactly(
        collapse(call.translator, call.flag("keepdims") ? restore_axes(result, axes) : result));
}

// Sums and products of small integers are widened, so that they seldom wrap.
Scalar folded_type(Call call, Op op, Scalar type) {
    if (const auto wanted = call.dtype()) return *wanted;
    if ((op != Op::Add && op != Op::Mul) || kind_of(type) > 1) return type;
    return is_unsigned(type) ? Scalar::U64 : Scalar::I64;
}

Array mask_of(Call call, const Array& source) {
    const Array mask = call.array("where");
    if (mask.type() != Scalar::Bool) call.translator.unsupported("'where' that is not of bool");
    return broadcast_to(call.translator, mask, source.shape);
}

// With `where`, the elements that are left out count as the operation's identity.
Array fold_chosen(Call call, Array source, const Axes& axes, Op op, Scalar type) {
    Translator& translator = call.translator;
    if (!call.given.contains("where") && !call.given.contains("initial"))
        return fold(translator, source, axes, op, type);
    const bool is_extreme = op == Op::Min || op == Op::Max;
    if (is_half(type) || is_complex(type) || (call.given.contains("initial") && !call.has("initial")) ||
        (type == Scalar::Bool && op != Op::And && op != Op::Or))
        translator.unsupported("'where' or 'initial' of this type");
    if (is_extreme && !call.has("initial"))
        translator.fail("ValueError", "to use a where mask one has to specify 'initial'");
    const auto combiner = combiner_of(op, type);
    const Expr start =
        call.has("initial") ? translator.let(to_element(translator, call.number("initial"), type)) : Expr();
    if (call.given.contains("where")) {
        source = map(translator, {source, mask_of(call, source)},
                     [&](const Exprs& x) { return select(x[1], cast(type, x[0]), combiner->identity[0]); });
    }
    const auto element = [&](const Exprs& at) { return Exprs{cast(type, source(at))}; };
    Array result = is_extreme
                       ? reduce(translator, source.shape, source.order, axes, {combiner, {}, element})[0]
                       : fold(translator, source, axes, op, type);
    if (!start) return result;
    return map(translator, {result}, [&](const Exprs& x) { return combine(*combiner, {start}, x)[0]; });
}

Definition folding(const std::string& names, const std::string& parameters, Op op, bool is_logical = false) {
    return {names, parameters + (is_logical ? " * where?" : " * initial? where?"), [=](Call call) {
                return reduction(call, [&](const Array& source, const Axes& axes) {
                    const Scalar type = is_logical ? Scalar::Bool : folded_type(call, op, source.type());
                    if (op >= Op::And && kind_of(type) > 1)
                        call.translator.fail("TypeError", "bitwise reductions take integers");
                    return fold_chosen(call, source, axes, op, type);
                });
            }};
}

Scalar mean_type(Call call, Scalar type) {
    const Scalar wanted = call.dtype().value_or(kind_of(type) > 1 ? type : Scalar::F64);
    if (kind_of(wanted) < std::max(kind_of(type), 2))
        call.translator.unsupported(std::string(call.name) + " in " + dtype_name(wanted));
    return wanted;
}

Array on_array(Call call, std::string_view name, const Operands& operands) {
    return as_array(call.translator, call.ufunc(name, operands));
}

Value average(Call call) {
    return reduction(call, [&](const Array& source, const Axes& axes) {
        const Scalar type = mean_type(call, source.type());
        if (!call.given.contains("where")) return mean(call.translator, source, axes, type);
        const Array sums = fold_chosen(call, source, axes, Op::Add, type);
        const Array counts = fold(call.translator, mask_of(call, source), axes, Op::Add, Scalar::I64);
        return map(call.translator, {sums, counts}, [&](const Exprs& x) {
            return cast(type, cast(Scalar::F64, x[0]) / cast(Scalar::F64, x[1]));
        });
    });
}

Value spread(Call call) {
    return reduction(call, [&](const Array& source, const Axes& axes) {
        const Expr correction = call.has("ddof") ? call.number("ddof").value : 0;
        const Array result =
            variance(call.translator, source, axes, mean_type(call, source.type()), correction);
        return call.name.ends_with("std") ? on_array(call, "sqrt", {result}) : result;
    });
}

Value position(Call call) {
    if (call["axis"].is<Tuple>())
        call.translator.fail("TypeError", "'tuple' object cannot be interpreted as an integer");
    return reduction(call, [&](const Array& source, const Axes& axes) {
        return position_of(call.translator, source, axes, call.name.ends_with("min") ? Op::Min : Op::Max);
    });
}

Value peak_to_peak(Call call) {
    return reduction(call, [&](const Array& source, const Axes& axes) {
        const Array highest = fold(call.translator, source, axes, Op::Max, source.type());
        return on_array(call, "subtract",
                        {highest, fold(call.translator, source, axes, Op::Min, source.type())});
    });
}

Value count_nonzero(Call call) {
    return reduction(call, [&](const Array& source, const Axes& axes) {
        return fold(call.translator, copy(call.translator, source, Scalar::Bool, source.order), axes, Op::Add,
                    Scalar::I64);
    });
}

// Vector norms of order 1, 2 and infinity, and the Frobenius norm.
Value norm(Call call) {
    const auto* given = call["ord"].as<Number>();
    const auto is_order = [&](double order) {
        return given != nullptr &&
               call.translator.insist(eq(given->as(Scalar::F64), number(Scalar::F64, order)));
    };
    return reduction(call, [&](const Array& source, const Axes& axes) {
        const Scalar type = real_part(mean_type(call, source.type()));
        const auto count = std::ranges::count(axes, true);
        if (count == 1 && (is_order(1) || is_order(std::numeric_limits<double>::infinity()))) {
            const Array sizes = on_array(call, "absolute",
                                         {to_array(call.translator, source, mean_type(call, source.type()))});
            const bool is_sum = is_order(1);
            if (!is_sum && !call.translator.insist(lt(0, reduced_count(sizes, axes))))
                call.translator.unsupported("np.linalg.norm of what may be empty");
            return fold(call.translator, sizes, axes, is_sum ? Op::Add : Op::Max, type);
        }
        const bool is_euclidean =
            call.has("ord") ? (count == 1 && is_order(2)) || (count == 2 && call["ord"] == std::string("fro"))
                            : !call.has("axis") || count <= 2;
        if (!is_euclidean || is_half(type))
            call.translator.unsupported("np.linalg.norm with this 'ord', 'axis' or dtype");
        const Array squares = map(call.translator, {source}, [&](const Exprs& x) {
            if (is_complex(source.type())) return real(x[0]) * real(x[0]) + imag(x[0]) * imag(x[0]);
            return cast(type, x[0]) * cast(type, x[0]);
        });
        return on_array(call, "sqrt", {fold(call.translator, squares, axes, Op::Add, type)});
    });
}

Value running(Call call, Op op) {
    const Array given = call.array("a");
    const Array source = (call.has("axis") && given.rank() > 0) || call.name.ends_with("accumulate")
                             ? given
                             : ravel(call.translator, given);
    return call.deliver_exactly(accumulate(call.translator, source, call.axis(source.rank()), op,
                                           folded_type(call, op, source.type())));
}

Value trace(Call call) {
    const Value line =
        call_builtin(call.translator, "numpy.diagonal", {call["a"], python_number(call.index("offset", 0))});
    return call_builtin(call.translator, "numpy.sum", {line, python_number(-1)});
}

}  // namespace

Definitions numpy_reductions() {
    const std::string typed = "a axis? dtype? out? keepdims?";
    const std::string plain = "a axis? out? keepdims?";
    Definitions table{
        folding("numpy.sum ndarray.sum number.sum", typed, Op::Add),
        folding("numpy.prod ndarray.prod number.prod", typed, Op::Mul),
        folding("numpy.min numpy.amin ndarray.min number.min", plain, Op::Min),
        folding("numpy.max numpy.amax ndarray.max number.max", plain, Op::Max),
        folding("numpy.any ndarray.any number.any", plain, Op::Or, true),
        folding("numpy.all ndarray.all number.all", plain, Op::And, true),
        {"numpy.mean ndarray.mean number.mean", typed + " * where?", average},
        {"numpy.var ndarray.var numpy.std ndarray.std", "a axis? dtype? out? ddof? keepdims?", spread},
        {"numpy.argmin ndarray.argmin numpy.argmax ndarray.argmax", "a axis? out? * keepdims?", position},
        {"numpy.ptp", plain, peak_to_peak},
        {"numpy.count_nonzero", "a axis? * keepdims?", count_nonzero},
        {"numpy.linalg.norm", "a ord? axis? keepdims?", norm},
        {"numpy.cumsum ndarray.cumsum", "a axis? dtype? out?",
         [](Call call) { return running(call, Op::Add); }},
        {"numpy.cumprod ndarray.cumprod", "a axis? dtype? out?",
         [](Call call) { return running(call, Op::Mul); }},
        {"numpy.trace ndarray.trace", "a offset?", trace},
    };
    for (const Ufunc& row : all_ufuncs()) {
        if (row.combiner)
            table.push_back(folding("numpy." + std::string(row.name) + ".reduce", typed, *row.combiner,
                                    row.rule == Ufunc::Rule::Logical));
    }
    for (const char* name : {"add", "multiply", "minimum", "maximum"}) {
        const Op op = *find_ufunc(name)->combiner;
        table.push_back({"numpy." + std::string(name) + ".accumulate", "a axis? dtype? out?",
                         [op](Call call) { return running(call, op); }});
    }
    return table;
}

}  // namespace thalweg::python
