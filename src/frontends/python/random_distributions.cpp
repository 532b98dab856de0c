// The distributions of single numbers.
#include <algorithm>
#include <cmath>
#include <limits>

#include "array/bins.h"
#include "array/formulas.h"
#include "frontends/python/linalg.h"
#include "frontends/python/random.h"
#include "runtime/random/bits.h"

namespace thalweg::python {
namespace {

using Call = const Invocation&;
using Passed = std::vector<Stream::Argument>;
using formulas::like;

// What a parameter must not be.
struct Limit {
    Expr (*is_broken)(Expr x);
    const char* message;
};

const double largest_poisson_mean = 0x1p63 - (10 * std::sqrt(0x1p63));

constexpr Limit unlimited{[](Expr /*x*/) { return boolean(false); }, ""};
constexpr Limit not_negative{
    [](Expr x) { return is_integer(x.scalar()) ? lt(x, 0) : formulas::sign_bit(x) & ~formulas::is_nan(x); },
    " < 0"};
constexpr Limit positive{[](Expr x) { return le(x, integer(x.type(), 0)); }, " <= 0"};
constexpr Limit positive_number{[](Expr x) { return ~lt(like(x, 0), x); }, " <= 0 or is NaN"};
constexpr Limit above_one{[](Expr x) { return ~lt(like(x, 1), x); }, " <= 1 or is NaN"};
constexpr Limit chance{[](Expr x) { return ~(le(like(x, 0), x) & le(x, like(x, 1))); }, " is not in [0, 1]"};
constexpr Limit some_chance{[](Expr x) { return ~(lt(like(x, 0), x) & le(x, like(x, 1))); },
                            " is not in (0, 1]"};
constexpr Limit no_certainty{[](Expr x) { return ~(le(like(x, 0), x) & lt(x, like(x, 1))); },
                             " is not in [0, 1)"};
constexpr Limit poisson_mean{
    [](Expr x) { return ~(le(like(x, 0), x) & le(x, like(x, largest_poisson_mean))); },
    " < 0, is too large or is NaN"};

struct Parameter {
    std::string name;
    Limit limit = unlimited;
    std::optional<double> usual = std::nullopt;
    Scalar type = Scalar::F64;
};

// A limit on the parameters together.
struct Relation {
    Expr (*is_broken)(const Exprs& x);
    const char* message;
    const char* error = "ValueError";
};

enum class Users : uint8_t {
    Both,    // with a function each
    Shared,  // both, with NumPy's exported function
    Generator,
    RandomState,
};

struct Distribution {
    std::string name;
    std::vector<Parameter> parameters;
    Users users = Users::Both;
    Scalar type = Scalar::F64;
    std::vector<Relation> relations = {};
    // One of NumPy's functions, which that of RandomState is given last.
    const char* helper = nullptr;
};

std::vector<Distribution> distributions() {
    const Parameter loc{"loc", unlimited, 0};
    const Parameter scale{"scale", not_negative, 1};
    const Parameter df{"df", positive};
    const Parameter dfnum{"dfnum", positive};
    const Parameter dfden{"dfden", positive};
    const Parameter nonc{"nonc", not_negative};
    const Parameter ngood{"ngood", not_negative, {}, Scalar::I64};
    const Parameter nbad{"nbad", not_negative, {}, Scalar::I64};
    const Relation finite{[](const Exprs& x) { return ~formulas::is_finite(x[1] - x[0]); },
                          "high - low range exceeds valid bounds", "OverflowError"};
    const Relation rising{[](const Exprs& x) { return formulas::sign_bit(x[1] - x[0]); }, "high - low < 0"};
    const Relation peaked{[](const Exprs& x) { return lt(x[1], x[0]) | lt(x[2], x[1]) | eq(x[0], x[2]); },
                          "left > mode, mode > right or left == right"};
    const Relation enough{[](const Exprs& x) { return lt(x[0] + x[1], x[2]); }, "ngood + nbad < nsample"};
    const Relation few{[](const Exprs& x) { return le(1'000'000'000, max(x[0], x[1])); },
                       "both ngood and nbad must be less than 1000000000"};
    const Relation countable{[](const Exprs& x) {
                                 const Expr far = x[0] + like(x[0], 10) * apply(Op::Sqrt, {x[0]});
                                 return lt(like(far, largest_poisson_mean),
                                           (like(far, 1) - x[1]) / x[1] * far);
                             },
                             "n too large or p too small"};
    constexpr Scalar real = Scalar::F64;
    constexpr Scalar count = Scalar::I64;
    return {
        {"beta", {{"a", positive}, {"b", positive}}},
        {"binomial", {{"n", not_negative, {}, count}, {"p", chance}}, Users::Both, count},
        {"chisquare", {df}},
        {"exponential", {scale}},
        {"f", {dfnum, dfden}},
        {"gamma", {{"shape", not_negative}, scale}},
        {"geometric", {{"p", some_chance}}, Users::Both, count},
        {"gumbel", {loc, scale}, Users::Shared},
        {"hypergeometric",
         {ngood, nbad, {"nsample", not_negative, {}, count}},
         Users::Generator,
         count,
         {few, enough}},
        {"hypergeometric",
         {ngood, nbad, {"nsample", positive, {}, count}},
         Users::RandomState,
         count,
         {enough},
         "random_loggam"},
        {"laplace", {loc, scale}, Users::Shared},
        {"logistic", {loc, scale}, Users::Shared},
        {"lognormal", {{"mean", unlimited, 0}, {"sigma", not_negative, 1}}},
        {"logseries", {{"p", no_certainty}}, Users::Both, count},
        {"negative_binomial",
         {{"n", positive_number}, {"p", some_chance}},
         Users::Generator,
         count,
         {countable}},
        {"negative_binomial",
         {{"n", positive}, {"p", chance}},
         Users::RandomState,
         count,
         {},
         "random_poisson"},
        {"noncentral_chisquare", {df, nonc}, Users::Both, real, {}, "random_poisson"},
        {"noncentral_f", {dfnum, dfden, nonc}, Users::Both, real, {}, "random_poisson"},
        {"normal", {loc, scale}},
        {"pareto", {{"a", positive}}},
        {"poisson", {{"lam", poisson_mean, 1}}, Users::Shared, count},
        {"power", {{"a", positive}}},
        {"rayleigh", {scale}},
        {"standard_cauchy", {}},
        {"standard_exponential", {}, Users::RandomState},
        {"standard_gamma", {{"shape", not_negative}}, Users::RandomState},
        {"standard_normal", {}, Users::RandomState},
        {"standard_t", {df}},
        {"triangular", {{"left"}, {"mode"}, {"right"}}, Users::Shared, real, {peaked}},
        {"uniform",
         {{"low", unlimited, 0}, {"high", unlimited, 1}},
         Users::Generator,
         real,
         {finite, rising}},
        {"uniform", {{"low", unlimited, 0}, {"high", unlimited, 1}}, Users::RandomState, real, {finite}},
        {"vonmises", {{"mu"}, {"kappa", not_negative}}},
        {"wald", {{"mean", positive}, {"scale", positive}}},
        {"weibull", {{"a", not_negative}}},
        {"zipf", {{"a", above_one}}, Users::Both, count},
    };
}

// Parameters, each of its own type, which broadcast together. Numbers stay out of memory, so that their
// checks can leave loops.
class Inputs {
public:
    explicit Inputs(Translator& translator) : translator_(translator) {}

    void add(const Operand& operand, Scalar type) {
        const auto* array = std::get_if<Array>(&operand);
        operands_.push_back(array != nullptr && array->rank() == 0 ? collapse(translator_, *array) : operand);
        types_.push_back(type);
        if (array != nullptr) shapes_.push_back(array->shape);
    }

    Exprs shape() const { return shapes_.empty() ? Exprs{} : broadcast_shapes(translator_, shapes_); }

    // The parameters at each index. Raises ValueError unless they broadcast to the shape.
    std::function<Exprs(const Exprs&)> over(const Exprs& shape) const {
        Operands stretched = operands_;
        for (Operand& each : stretched) {
            if (auto* array = std::get_if<Array>(&each)) *array = broadcast_to(translator_, *array, shape);
        }
        return [stretched, types = types_](const Exprs& at) {
            Exprs values;
            for (const Operand& each : stretched) {
                const auto* array = std::get_if<Array>(&each);
                const Scalar type = types[values.size()];
                values.push_back(array != nullptr ? cast(type, (*array)(at))
                                                  : std::get<Number>(each).as(type));
            }
            return values;
        };
    }

    Expr anywhere(const std::function<Expr(const Exprs&)>& condition) const {
        const Exprs all = shape();
        const auto values = over(all);
        if (all.empty()) return condition(values({}));
        return holds_anywhere(translator_, all, [&](const Exprs& at) { return condition(values(at)); });
    }

private:
    Translator& translator_;
    Operands operands_;
    std::vector<Scalar> types_;
    std::vector<Exprs> shapes_;
};

Inputs inputs_of(Call call, const std::vector<Parameter>& parameters) {
    Translator& translator = call.translator;
    Inputs all(translator);
    for (const auto& [name, limit, usual, type] : parameters) {
        if (call.given.contains(name) && !call.has(name)) translator.unsupported("None for '" + name + "'");
        const Operand operand = call.has(name) ? call.operand(name) : Number{number(type, *usual)};
        if (is_complex(type_of(operand)) || (type == Scalar::I64 && promote(type_of(operand), type) != type))
            translator.unsupported(std::string(call.name) + " with " + dtype_name(type_of(operand)) +
                                   " for '" + name + "'");
        Inputs one(translator);
        one.add(operand, type);
        if (limit.message[0] != 0)
            translator.check(~one.anywhere([&](const Exprs& x) { return limit.is_broken(x[0]); }),
                             "ValueError", name + limit.message);
        all.add(operand, type);
    }
    return all;
}

// Python's own, as NumPy gives.
Value drawn_number(Expr value) {
    return python_number(is_float(value.scalar()) ? cast(Scalar::F64, value) : value);
}

// The `out` argument, or else a new array.
Array result_of(Call call, Scalar type, const Exprs& usual_shape, bool may_be_by_columns = false) {
    Translator& translator = call.translator;
    if (!call.has("out"))
        return allocate(translator, type,
                        call.has("size") ? to_shape(translator, call["size"]) : usual_shape);
    const auto* out = call["out"].as<Array>();
    if (out == nullptr) translator.unsupported("an 'out' that is not an array");
    const Expr by_columns = may_be_by_columns ? is_dense(*out, column_major(out->rank())) : boolean(false);
    translator.check(boolean(out->writability != Writability::ReadOnly) &
                         (is_dense(*out, row_major(out->rank())) | by_columns),
                     "ValueError", "Supplied output array must be contiguous and writable");
    if (out->type() != type) translator.fail("TypeError", "Supplied output array has the wrong type");
    if (!call.has("size")) return *out;
    const Exprs shape = to_integers(translator, call["size"]);
    Expr agree = boolean(shape.size() == out->shape.size());
    for (size_t axis = 0; axis < shape.size() && !is_false(agree); axis++)
        agree = agree & eq(shape[axis], out->shape[axis]);
    translator.check(agree, "ValueError", "size must match out.shape when used together");
    return *out;
}

Value draw_each(Call call, const Inputs& inputs, Scalar type, const std::function<Expr(const Exprs&)>& draw) {
    Translator& translator = call.translator;
    const Exprs shape = inputs.shape();
    if (shape.empty() && !call.has("size") && !call.has("out")) return Number{draw(inputs.over({})({}))};
    Array result = result_of(call, type, shape);
    prepare_write(translator, result);
    const auto values = inputs.over(result.shape);
    for_each_in_order(translator, result.shape,
                      [&](const Exprs& at) { translator.b.store(result(at), draw(values(at))); });
    return result;
}

Value as_python(const Value& result) {
    return result.is<Number>() ? drawn_number(result.as<Number>()->value) : result;
}

// Through the bit generator's own function, which saves a call.
Expr uniform_number(const Stream& stream) {
    using runtime::random::Bits;
    const auto member = [&](size_t offset) {
        return stream.translator.let(
            cast(Scalar::I64, stream.bits({static_cast<int64_t>(offset / sizeof(void*))})));
    };
    return call_foreign(
        stream.translator,
        {member(offsetof(Bits, next_double)), {member(offsetof(Bits, state))}, Scalar::F64, stream.bits});
}

Value sample(Call call, const Distribution& row) {
    const Stream stream(call);
    const Inputs inputs = inputs_of(call, row.parameters);
    for (const Relation& each : row.relations)
        call.translator.check(~inputs.anywhere(each.is_broken), each.error, each.message);
    const auto memory = row.name == "binomial" ? std::optional(stream.binomial_memory()) : std::nullopt;
    return as_python(draw_each(call, inputs, row.type, [&](const Exprs& given) {
        Exprs x;
        for (const Expr value : given) x.push_back(call.translator.let(value));
        if (row.name == "uniform") return stream.call("random_uniform", {x[0], x[1] - x[0]}, row.type);
        Passed arguments = memory ? Passed{x[1], x[0], *memory} : Passed(x.begin(), x.end());
        if (row.users == Users::Shared) return stream.call("random_" + row.name, arguments, row.type);
        if (row.helper != nullptr && stream.is_legacy())
            arguments.emplace_back(stream.address_of(row.helper));
        return stream.draw(row.name, arguments, row.type);
    }));
}

Scalar float_type(Call call) {
    const Scalar type = call.dtype().value_or(Scalar::F64);
    if (type != Scalar::F64 && type != Scalar::F32)
        call.translator.fail("TypeError", "Unsupported dtype " + dtype_name(type));
    return type;
}

// The distributions that NumPy has functions to fill arrays with.
Value standard(Call call, const std::string& name) {
    const Stream stream(call);
    const Scalar type = float_type(call);
    const std::string suffix = type == Scalar::F32 ? "_f" : "";
    const bool is_single = !call.has("size") && !call.has("out");
    if (is_single && name == "uniform" && type == Scalar::F64) return drawn_number(uniform_number(stream));
    if (is_single && !name.ends_with("inv"))
        return drawn_number(stream.call("random_standard_" + name + suffix, {}, type));
    const Array result = result_of(call, type, {}, true);
    stream.call("random_standard_" + name + "_fill" + suffix, {result.size(), Pointer{result, true}});
    return is_single ? drawn_number(call.translator.let(result({}))) : result;
}

Value standard_gamma(Call call) {
    const Stream stream(call);
    const Scalar type = float_type(call);
    return as_python(
        draw_each(call, inputs_of(call, {{"shape", not_negative, {}, type}}), type, [&](const Exprs& x) {
            return stream.call(type == Scalar::F32 ? "random_standard_gamma_f" : "random_standard_gamma",
                               {call.translator.let(x[0])}, type);
        }));
}

// rand and randn take the shape as their arguments.
Value with_extents(Call call, const std::string& method) {
    const bool has_shape = !call["args"].as<Tuple>()->items.empty();
    return call_builtin(call.translator, "RandomState." + method,
                        {call["self"], has_shape ? call["args"] : None{}});
}

// From `first` to `last`, which have the array's type.
void fill_with_integers(const Stream& stream, const Array& target, Expr first, Expr last) {
    const int bits = 8 * size_of(target.type());
    const bool is_bool = target.type() == Scalar::Bool;
    const auto word = [&](Expr value) {
        return stream.translator.let(value &
                                     integer(Scalar::U64, bits == 64 ? -1 : (int64_t{1} << bits) - 1));
    };
    const Expr offset = cast(Scalar::U64, first);
    stream.call("random_bounded_" + (is_bool ? "bool" : "uint" + std::to_string(bits)) + "_fill",
                {word(offset), word(cast(Scalar::U64, last) - offset), target.size(),
                 boolean(stream.is_legacy()), Pointer{target, true}});
}

// An i64 or a u64. Python's int() is taken of a float.
Operand bound_of(Call call, const Value& value) {
    Translator& translator = call.translator;
    Operand operand = to_operand(translator, value);
    if (const auto* array = std::get_if<Array>(&operand); array != nullptr && array->rank() == 0)
        operand = collapse(translator, *array);
    if (kind_of(type_of(operand)) < 2) return operand;
    if (std::holds_alternative<Array>(operand) || is_complex(type_of(operand)))
        translator.unsupported(std::string(call.name) + " with bounds of " + dtype_name(type_of(operand)));
    return Number{to_python_int(translator, std::get<Number>(operand))};
}

Value integers(Call call) {
    Translator& translator = call.translator;
    const Stream stream(call);
    if (call.given.contains("dtype") && !call.has("dtype"))
        translator.fail("TypeError", "Unsupported dtype float64");
    const Scalar type = call.dtype().value_or(Scalar::I64);
    if (kind_of(type) > 1) translator.fail("TypeError", "Unsupported dtype " + dtype_name(type));
    bool is_closed = call.flag("endpoint");
    Value high = call[call.has("high") ? "high" : "low"];
    // 2**63 and 2**64 are usual ends.
    if (const auto* big = high.as<BigInteger>();
        big != nullptr && !is_closed && big->value > 0 && (big->value - 1) >> 64 == 0) {
        high = Number{integer(Scalar::U64, static_cast<int64_t>(big->value - 1))};
        is_closed = true;
    }
    Inputs inputs(translator);
    for (const Value& each : {call.has("high") ? call["low"] : python_number(0), high}) {
        const Operand bound = bound_of(call, each);
        inputs.add(bound, type_of(bound) == Scalar::U64 ? Scalar::U64 : Scalar::I64);
    }
    const auto last_of = [&](const Exprs& x) { return is_closed ? x[1] : x[1] - integer(x[1].type(), 1); };
    const auto is_invalid = [&](const Exprs& x) {
        const auto holds = [&](Expr value) {
            return type == Scalar::Bool ? le(cast(Scalar::U64, value), integer(Scalar::U64, 1))
                                        : fits(value, type);
        };
        const Scalar wide = type == Scalar::U64 ? type : Scalar::I64;
        return lt(x[1], last_of(x)) | ~holds(x[0]) | ~holds(last_of(x)) |
               lt(cast(wide, last_of(x)), cast(wide, x[0]));
    };
    const bool has_arrays = !inputs.shape().empty();
    // Draws of such types share words, which are kept only within one call of NumPy's function.
    if (has_arrays && size_of(type) < 4)
        translator.unsupported(std::string(call.name) + " of " + dtype_name(type) +
                               " with arrays for bounds");
    Array result = result_of(call, type, inputs.shape());
    const Expr is_empty = call.has("size") ? eq(result.size(), 0) : boolean(false);
    translator.check(is_empty | ~inputs.anywhere(is_invalid), "ValueError",
                     "low >= high, or one is out of bounds for " + dtype_name(type));
    const auto values = inputs.over(has_arrays ? result.shape : Exprs{});
    for_each_in_order(translator, has_arrays ? result.shape : Exprs{}, [&](const Exprs& at) {
        Array target = result;
        for (const Expr index : at) target = pick(target, 0, index);
        fill_with_integers(stream, target, values(at)[0], last_of(values(at)));
    });
    if (has_arrays || call.has("size")) return result;
    const auto* dtype = call["dtype"].as<Dtype>();
    return Number{translator.let(result({})), dtype != nullptr ? dtype->form == Dtype::Form::PythonClass
                                                               : stream.is_legacy() && !call.has("dtype")};
}

}  // namespace

Array uniform_numbers(const Stream& stream, const Exprs& shape) {
    const Array result = allocate(stream.translator, Scalar::F64, shape);
    stream.call("random_standard_uniform_fill", {result.size(), Pointer{result, true}});
    return result;
}

Array normal_numbers(const Stream& stream, const Exprs& shape) {
    const Array result = allocate(stream.translator, Scalar::F64, shape);
    for_each_in_order(stream.translator, shape, [&](const Exprs& at) {
        stream.translator.b.store(result(at), stream.draw("standard_normal", {}, Scalar::F64));
    });
    return result;
}

Array integers_below(const Stream& stream, Expr count, const Exprs& shape) {
    const Array result = allocate(stream.translator, Scalar::I64, shape);
    fill_with_integers(stream, result, 0, count - 1);
    return result;
}

Definitions random_distributions() {
    const auto filling = [](const char* name) { return [name](Call call) { return standard(call, name); }; };
    Definitions table{
        of_generator("random", "size? dtype? out?", filling("uniform")),
        of_generator("standard_normal", "size? dtype? out?", filling("normal")),
        of_generator("standard_exponential", "size? dtype? method? out?",
                     [](Call call) {
                         return standard(call, option(call, "method", "zig") == "zig" ? "exponential"
                                                                                      : "exponential_inv");
                     }),
        of_generator("standard_gamma", "shape size? dtype? out?", standard_gamma),
        of_generator("integers", "low high? size? dtype? endpoint?", integers),
        of_random_state("randint", "low high? size? dtype?", integers),
        of_random_state("random random_sample", "size?", filling("uniform")),
        {"numpy.random.ranf numpy.random.sample", "self size?", filling("uniform")},
        of_random_state("rand", "*args", [](Call call) { return with_extents(call, "random"); }),
        of_random_state("randn", "*args", [](Call call) { return with_extents(call, "standard_normal"); }),
    };
    for (const Distribution& row : distributions()) {
        std::string parameters;
        for (const Parameter& each : row.parameters) parameters += each.name + (each.usual ? "? " : " ");
        const auto body = [row](Call call) { return sample(call, row); };
        if (row.users != Users::RandomState)
            table.push_back(of_generator(row.name, parameters + "size?", body));
        if (row.users != Users::Generator)
            table.push_back(of_random_state(row.name, parameters + "size?", body));
    }
    return table;
}

}  // namespace thalweg::python
