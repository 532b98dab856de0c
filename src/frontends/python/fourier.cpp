// `numpy.fft`, and the same names in `scipy.fft`.
#include <algorithm>

#include "array/elementwise.h"
#include "array/formulas.h"
#include "array/ufuncs.h"
#include "array/views.h"
#include "frontends/python/foreign.h"
#include "frontends/python/functions.h"
#include "frontends/python/operators.h"

namespace thalweg::python {
namespace {

using Call = const Invocation&;
using runtime::Transform;

constexpr int64_t cycles_per_point = 8;

// What a family of functions does along its last axis. A Hermitian one goes the other way, by conjugating.
struct Kind {
    const char* name;
    Transform last;
    bool is_hermitian = false;

    bool is_forward() const {
        return (last == Transform::Forward || last == Transform::FromReal) != is_hermitian;
    }
};

enum class Form : uint8_t { OneAxis, TwoAxes, AnyAxes };

struct Step {
    Transform transform;
    int axis;
    Expr points;
};

bool is_scipys(Call call) {
    return call.name.starts_with("scipy.");
}

Scalar complex_of(Scalar real) {
    return promote(real, Scalar::C64);
}

Scalar real_type(Call call, Scalar type) {
    if (type == Scalar::F16) return is_scipys(call) ? Scalar::F32 : type;
    return type == Scalar::F32 || type == Scalar::C64 ? Scalar::F32 : Scalar::F64;
}

// Nothing if the result is not scaled.
std::optional<Number> scale_of(Call call, const Kind& kind, Expr points, Scalar type) {
    const auto* norm = call["norm"].as<std::string>();
    const std::string name = norm != nullptr ? *norm : call.has("norm") ? "" : "backward";
    if (name != "backward" && name != "ortho" && name != "forward")
        call.translator.fail("ValueError",
                             R"(Invalid norm value; should be "backward", "ortho" or "forward".)");
    if (name == (kind.is_forward() ? "backward" : "forward")) return std::nullopt;
    const Operand count = Number{cast(type, points)};
    return std::get<Number>(
        call.ufunc("reciprocal", {name == "ortho" ? call.ufunc("sqrt", {count}) : count}));
}

// NumPy chooses among its loops as for any ufunc, which often takes float32 to float64 and back.
Scalar precision_of(Call call, Transform transform, const Array& input, const std::optional<Number>& scale) {
    if (is_scipys(call) || real_type(call, input.type()) == Scalar::F64) return real_type(call, input.type());
    constexpr std::array names{"fft", "ifft", "rfft_n_even", "irfft"};
    const std::string ufunc =
        std::string("numpy.fft._pocketfft_umath.") + names[static_cast<size_t>(transform)];
    return loop_for(call.translator, ufunc, {input, scale.value_or(Number{1, true})}).types[1];
}

Array with_axis_last(const Array& array, int axis) {
    Order axes = row_major(array.rank());
    std::rotate(axes.begin() + axis, axes.begin() + axis + 1, axes.end());
    return transpose(array, axes);
}

Array as_type(Translator& translator, const Array& array, Scalar type) {
    return array.type() == type ? array : copy(translator, array, type, array.order);
}

void run_step(Translator& translator, const Step& step, const Array& input, Expr scale, const Array& output) {
    const InnerLoop loop = translator.host.foreign().fourier_loop(translator, step.transform, scale.scalar());
    const Array rows = with_axis_last(as_type(translator, input, loop.types[0]), step.axis);
    const Exprs batch(rows.shape.begin(), rows.shape.end() - 1);
    const auto each = [&](Expr value) {
        return stretch(translator, as_array(translator, Number{value}), batch);
    };
    run_loop(translator, loop, {rows, each(scale), each(step.points)}, {with_axis_last(output, step.axis)},
             step.points * cycles_per_point);
}

// The spectrum of real numbers is its own conjugate backwards, so half of it is enough to compute.
void run_on_reals(Translator& translator, const Step& step, const Array& input, Expr scale,
                  const Array& output) {
    const Expr half = translator.index((step.points / 2) + 1);
    const Array first = narrow(output, step.axis, 0, half);
    run_step(translator, {Transform::FromReal, step.axis, step.points}, input, scale, first);
    const Expr others = translator.index(step.points - half);
    const Array from = narrow(output, step.axis, 1, others);
    const Array to = narrow(output, step.axis, step.points - 1, others, -1);
    const auto mirror = [&](const Exprs& at) {
        const bool is_forward = step.transform == Transform::Forward;
        const Expr conjugate = formulas::conjugate(from(at));
        translator.emit(is_forward ? Tasklet{{to(at)}, {conjugate}}
                                   : Tasklet{{to(at), from(at)}, {from(at), conjugate}});
    };
    translator.b.maps(to.shape, mirror, output.order);
}

Array transformed(Call call, const Kind& kind, const Step& step, const Array& input) {
    Translator& translator = call.translator;
    translator.check(le(1, step.points), "ValueError", "Invalid number of FFT data points ({}) specified.",
                     {step.points});
    const Scalar real = real_type(call, input.type());
    const std::optional<Number> scale = scale_of(call, kind, step.points, real);
    if (step.transform == Transform::FromReal && is_complex(input.type()))
        translator.fail("TypeError", "the input of " + std::string(call.name) + " must be real");
    translator.check(le(step.points, max_extent), "MemoryError", "out of memory");
    const Scalar precision = precision_of(call, step.transform, input, scale);
    const bool gives_reals = step.transform == Transform::ToReal;
    Exprs shape = input.shape;
    shape[step.axis] =
        translator.index(step.transform == Transform::FromReal ? (step.points / 2) + 1 : step.points);
    const Array output = allocate(translator, gives_reals ? precision : complex_of(precision), shape,
                                  is_scipys(call) ? row_major(input.rank()) : order_like(input));
    // As in SciPy. NumPy takes no such shortcut, and its last bits would tell.
    const bool is_mirrored =
        is_scipys(call) && !is_complex(input.type()) && step.transform <= Transform::Backward;
    (is_mirrored ? run_on_reals : run_step)(translator, step, input,
                                            scale ? scale->as(precision) : number(precision, 1), output);
    return as_type(translator, output, gives_reals ? real : complex_of(real));
}

// Indexing the shape is what fails first, unless a length is given.
int axis_of(Call call, const Array& input, int64_t axis, Form form, bool has_length) {
    if (axis < -input.rank() || axis >= input.rank()) {
        const char* numpys = has_length ? "AxisError" : "IndexError";
        call.translator.fail(!is_scipys(call)        ? numpys
                             : form == Form::OneAxis ? "IndexError"
                                                     : "ValueError",
                             "axis {} is out of bounds for array of dimension {}", {axis, input.rank()});
    }
    return normalise_axis(call.translator, axis, input.rank());
}

std::vector<int64_t> axes_of(Call call, Form form, int rank) {
    if (form == Form::OneAxis) {
        if (call.given.contains("axis") && !call.has("axis")) call.translator.unsupported("None as the axis");
        return {call.constant("axis", -1)};
    }
    if (form == Form::TwoAxes && !call.given.contains("axes")) return {-2, -1};
    std::vector<int64_t> axes;
    if (call.has("axes")) {
        for (const Expr axis : to_integers(call.translator, call["axes"]))
            axes.push_back(call.translator.constant_of(axis, "an axis"));
        return axes;
    }
    if (call.has("s") && !is_scipys(call))
        call.translator.unsupported(std::string(call.name) + " with 's' but no 'axes', which NumPy warns of");
    for (int64_t back = call.has("s") ? std::ssize(items_or_self(call["s"])) : rank; back > 0; back--)
        axes.push_back(-back);
    return axes;
}

// In the order that they are taken.
std::vector<Step> plan(Call call, const Kind& kind, Form form, const Array& input) {
    Translator& translator = call.translator;
    const std::vector<int64_t> axes = axes_of(call, form, input.rank());
    const char* lengths = form == Form::OneAxis ? "n" : "s";
    const bool has_length = call.has(lengths);
    const auto is_plain = [&](const char* name) {
        return !call.has(name) || call[name].is<Tuple>() || is_scipys(call);
    };
    if (axes.empty() || !is_plain("s") || !is_plain("axes"))
        translator.unsupported(std::string(call.name) + " over these axes");
    const Exprs given = !has_length             ? Exprs{}
                        : form == Form::OneAxis ? Exprs{call.index("n")}
                                                : to_integers(translator, call["s"]);
    if (has_length && given.size() != axes.size())
        translator.fail("ValueError", "Shape and axes have different lengths.");
    const bool goes_back = kind.last == Transform::Backward || kind.last == Transform::ToReal;
    std::vector<Step> steps;
    for (size_t i = 0; i < axes.size(); i++) {
        const int axis = axis_of(call, input, axes[i], form, has_length);
        if (is_scipys(call) && std::ranges::count(steps, axis, &Step::axis) > 0)
            translator.fail("ValueError", "all axes must be unique");
        const Transform transform = i + 1 == axes.size() ? kind.last
                                    : goes_back          ? Transform::Backward
                                                         : Transform::Forward;
        const Expr extent = input.shape[axis];
        Expr points = transform == Transform::ToReal ? (extent - 1) * 2 : extent;
        if (has_length)
            points = form == Form::OneAxis ? given[i] : translator.choose(eq(given[i], -1), extent, given[i]);
        if (has_length && is_scipys(call) && transform == Transform::ToReal &&
            translator.decide(eq(points, 0)) == true)
            translator.unsupported(std::string(call.name) + " of 0 points");
        steps.push_back({transform, axis, translator.index(points)});
    }
    if (kind.last != Transform::ToReal) std::ranges::reverse(steps);
    return steps;
}

Value deliver(Call call, const Kind& kind, Form form, const std::vector<Step>& steps, const Array& result) {
    if (!call.has("out")) return result;
    const auto* out = call["out"].as<Array>();
    // Some releases of NumPy ignore `out` in hfft, ifft2 and irfft2. It holds the result of every step, too.
    const bool is_ignored =
        (kind.is_hermitian && kind.is_forward()) || (form == Form::TwoAxes && !kind.is_forward());
    if (out == nullptr || is_ignored ||
        (steps.size() > 1 && (call.has("s") || out->type() != result.type())) ||
        real_type(call, out->type()) > real_type(call, result.type()))
        call.translator.unsupported(std::string(call.name) + " with this 'out'");
    const int axis = steps.back().axis;
    call.translator.check(
        out->rank() == result.rank() ? eq(out->shape[axis], result.shape[axis]) : boolean(false),
        "ValueError", "output array has wrong shape.");
    store_result(call.translator, kind.name, result, *out);
    return *out;
}

Value fourier(Call call, const Kind& kind, Form form) {
    if (call.has("plan")) call.translator.unsupported(std::string(call.name) + " with a plan");
    if (call.has("workers") &&
        !call.translator.insist(le(-1, call.index("workers")) & ne(call.index("workers"), 0)))
        call.translator.unsupported(std::string(call.name) + " with this number of workers");
    const auto conjugated = [&](const Array& array) {
        return is_complex(array.type()) ? std::get<Array>(call.ufunc("conjugate", {array})) : array;
    };
    Array array = call.array(is_scipys(call) ? "x" : "a");
    const std::vector<Step> steps = plan(call, kind, form, array);
    if (kind.is_hermitian && kind.is_forward()) array = conjugated(array);
    for (const Step& step : steps) array = transformed(call, kind, step, array);
    if (kind.is_hermitian && !kind.is_forward()) array = conjugated(array);
    return deliver(call, kind, form, steps, array);
}

Value frequencies(Call call) {
    Translator& translator = call.translator;
    const Expr n = try_index(translator, call["n"]);
    if (!n) translator.fail("ValueError", "n should be an integer");
    const Value one = python_number(number(Scalar::F64, 1));
    const Value span =
        binary_operator(translator, "multiply", call["n"], call.given.contains("d") ? call["d"] : one);
    const Value spacing = binary_operator(translator, "divide", one, span);
    const bool is_half = call.name.ends_with("rfftfreq");
    if (!is_half) translator.check(le(0, n), "ValueError", "negative dimensions are not allowed");
    translator.check(le(n, max_extent), "MemoryError", "out of memory");
    const Expr positive = translator.index((n + 1) / 2);
    const Array counts =
        generate(translator, {translator.index(is_half ? max((n / 2) + 1, 0) : n)}, {0},
                 [&](const Exprs& i) { return is_half ? i[0] : select(lt(i[0], positive), i[0], i[0] - n); });
    return binary_operator(translator, "multiply", counts, spacing);
}

Value shifted(Call call) {
    Array array = call.array("x");
    if (array.rank() == 0) call.translator.unsupported(std::string(call.name) + " of a number");
    const Order all = row_major(array.rank());
    const Exprs axes =
        call.has("axes") ? to_integers(call.translator, call["axes"]) : Exprs(all.begin(), all.end());
    if (axes.empty()) call.translator.unsupported(std::string(call.name) + " over no axes");
    Exprs shifts;
    for (const Expr given : axes) {
        const Expr extent = array.shape[axis_of(call, array, call.translator.constant_of(given, "an axis"),
                                                Form::OneAxis, false)];
        shifts.push_back(
            call.translator.index(call.name.ends_with("ifftshift") ? -(extent / 2) : extent / 2));
    }
    return call.numpy("roll", {array, tuple_of(shifts), tuple_of(axes)});
}

}  // namespace

Definitions fourier_transforms() {
    static constexpr std::array kinds{
        Kind{"fft", Transform::Forward},       Kind{"ifft", Transform::Backward},
        Kind{"rfft", Transform::FromReal},     Kind{"irfft", Transform::ToReal},
        Kind{"hfft", Transform::ToReal, true}, Kind{"ihfft", Transform::FromReal, true}};
    Definitions table{
        {"numpy.fft.fftfreq numpy.fft.rfftfreq scipy.fft.fftfreq scipy.fft.rfftfreq", "n d?", frequencies},
        {"numpy.fft.fftshift numpy.fft.ifftshift scipy.fft.fftshift scipy.fft.ifftshift", "x axes?", shifted},
    };
    for (const Kind& kind : kinds) {
        for (const Form form : {Form::OneAxis, Form::TwoAxes, Form::AnyAxes}) {
            const std::string name =
                kind.name + std::string(std::array{"", "2", "n"}[static_cast<size_t>(form)]);
            const std::string shared = form == Form::OneAxis ? " n? axis? norm?" : " s? axes? norm?";
            const auto body = [&kind, form](Call call) { return fourier(call, kind, form); };
            table.push_back({"scipy.fft." + name, "x" + shared + " overwrite_x? workers? * plan?", body});
            if (!kind.is_hermitian || form == Form::OneAxis)
                table.push_back({"numpy.fft." + name, "a" + shared + " out?", body});
        }
    }
    return table;
}

}  // namespace thalweg::python
