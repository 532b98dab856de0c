// The inverse functions follow Kahan, "Branch cuts for complex elementary functions" (1987).
#include "codegen/device_complex.h"

#include <algorithm>
#include <cctype>
#include <limits>
#include <map>

#include "codegen/device_operations.h"
#include "codegen/operations.h"

namespace thalweg::codegen {
namespace {

// Each body has x + iy for its first operand a, and their magnitudes p and q. @name is another of these
// functions, and $name is one of libm's, or `inf`, `nan` or `complex`.
const std::map<std::string_view, std::string_view>& bodies() {
    static const std::map<std::string_view, std::string_view> all{
        {"sqrt", R"(
  if (q == $inf) return $complex(q, y);
  if (x == $inf) return $complex(x, y != y ? y : $copysign(0.0, y));
  if (x == -$inf) return $complex(y != y ? y : 0.0, $copysign(p, y));
  if (x == 0 && y == 0) return $complex(0.0, y);
  const f64 s = p > 0x1p1000 || q > 0x1p1000 ? 0.5 : p < 0x1p-900 && q < 0x1p-900 ? 0x1p100 : 1.0;
  const f64 t = $sqrt(0.5 * (p * s * s + $hypot(p * s * s, q * s * s))) / s, u = q / (2 * t);
  return $complex(x < 0 ? u : t, $copysign(x < 0 ? t : u, y));)"},
        // exp(x) * (c + is) / b.im, where b.re is x and a is c + is, for when exp(x) alone would overflow.
        {"grown", R"(
  const f64 e = $exp(709.0), rest = b.re - 709, more = rest > 709 ? e : 1.0;
  const f64 last = $exp(rest > 709 ? rest - 709 : rest);
  return $complex(x * (e / b.im) * more * last, y * (e / b.im) * more * last);)"},
        {"exp", R"(
  if (y == 0) return $complex($exp(x), y);
  if (p == $inf && !(q < $inf)) return x < 0 ? $complex(0.0, $copysign(0.0, y)) : $complex(x, $nan);
  if (x > 709) return @grown($complex($cos(y), $sin(y)), $complex(x, 1.0));
  const f64 e = $exp(x);
  return $complex(e * $cos(y), e * $sin(y));)"},
        // x^2 + y^2 - 1, with the rounding errors of its terms put back.
        {"excess", R"(
  const f64 large = p < q ? q : p, small = p < q ? p : q, u = large * large, v = small * small;
  const f64 w = u - 1, back = w - u, lost = (u - (w - back)) + (-1 - back);
  return $complex((w + v) + lost + $fma(large, large, -u) + $fma(small, small, -v), 0.0);)"},
        {"log", R"(
  const f64 s = p > 0x1p1000 || q > 0x1p1000 ? 0.5 : p < 0x1p-900 && q < 0x1p-900 ? 0x1p100 : 1.0;
  const f64 h = $hypot(p * s, q * s);
  return $complex(h > 0.7 && h < 2 ? 0.5 * $log1p(@excess(a).re) : $log(h) - $log(s), $atan2(y, x));)"},
        {"log10", R"(
  const c128 r = @log(a);
  return $complex(r.re * 0.4342944819032518, r.im * 0.4342944819032518);)"},
        // C's product, in which an infinite factor gives an infinite result even beside a NaN.
        {"times", R"(
  const c128 r = $complex(x * b.re - y * b.im, x * b.im + y * b.re);
  const bool left = p == $inf || q == $inf, right = $fabs(b.re) == $inf || $fabs(b.im) == $inf;
  if (r.re == r.re || r.im == r.im || !(left || right)) return r;
  const c128 u = @direction(a), v = @direction(b);
  return $complex($inf * (u.re * v.re - u.im * v.im), $inf * (u.re * v.im + u.im * v.re));)"},
        {"direction", R"(
  if (p == $inf || q == $inf) return $complex($copysign(p == $inf ? 1.0 : 0.0, x), $copysign(q == $inf ? 1.0 : 0.0, y));
  return $complex(x != x ? 0.0 : x, y != y ? 0.0 : y);)"},
        {"pow", R"(
  return @exp(@times(b, @log(a)));)"},
        {"sinh", R"(
  if (y == 0) return $complex($sinh(x), y);
  if (!(q < $inf)) return $complex(x == 0 || p == $inf ? p : $nan, $nan);
  if (p > 709) return @grown($complex($copysign(1.0, x) * $cos(y), $sin(y)), $complex(p, 2.0));
  return $complex($sinh(x) * $cos(y), $cosh(x) * $sin(y));)"},
        {"cosh", R"(
  if (y == 0) return $complex($cosh(x), x != x ? y : $copysign(1.0, x) * y);
  if (!(q < $inf)) return $complex(p == $inf ? p : $nan, x == 0 ? 0.0 : $nan);
  if (p > 709) return @grown($complex($cos(y), $copysign(1.0, x) * $sin(y)), $complex(p, 2.0));
  return $complex($cosh(x) * $cos(y), $sinh(x) * $sin(y));)"},
        {"tanh", R"(
  if (!(q < $inf)) return p == $inf ? $complex($copysign(1.0, x), $copysign(0.0, y)) : $complex(x == 0 ? x : $nan, $nan);
  if (y == 0) return $complex($tanh(x), y);
  const f64 s = $sin(y), c = $cos(y);
  if (p > 300) return $complex($copysign(1.0, x), 4 * s * c * $exp(-p) * $exp(-p));
  const f64 h = $sinh(x), d = h * h + c * c;
  return $complex(h * $cosh(x) / d, s * c / d);)"},
        {"sin", R"(
  const c128 r = @sinh($complex(-y, x));
  return $complex(r.im, r.im != r.im ? $fabs(r.re) : -r.re);)"},
        {"cos", R"(
  return @cosh($complex(-y, x));)"},
        {"tan", R"(
  const c128 r = @tanh($complex(-y, x));
  return $complex(r.im, -r.re);)"},
        // For the first quadrant, the real part of asin and the magnitude of its imaginary part. With a
        // negative x, or if b.re is set, the real part is that of acos.
        {"arc", R"(
  const bool cosine = b.re != 0;
  if (x != x || y != y) return $complex(x == 0 ? (cosine ? 1.5707963267948966 : 0.0) : $nan, p == $inf || q == $inf ? $inf : $nan);
  if (p > 0x1p30 || q > 0x1p30) return $complex(cosine ? $atan2(q, x) : $atan2(p, q), @log(a).re + 0.6931471805599453);
  const c128 u = @sqrt($complex(1 - x, -q)), v = @sqrt($complex(1 + x, q));
  const f64 angle = cosine ? 2 * $atan2(u.re, v.re) : $atan2(p, u.re * v.re - u.im * v.im);
  return $complex(angle, $asinh(u.re * v.im - u.im * v.re));)"},
        {"asin", R"(
  const c128 r = @arc($complex(p, q), $complex(0.0, 0.0));
  return $complex($copysign(r.re, x), $copysign(r.im, y));)"},
        {"acos", R"(
  const c128 r = @arc(a, $complex(1.0, 0.0));
  return $complex(r.re, $copysign(r.im, -y));)"},
        {"asinh", R"(
  const c128 r = @asin($complex(y, x));
  return $complex(r.im, r.re);)"},
        {"acosh", R"(
  const c128 r = @arc(a, $complex(1.0, 0.0));
  return $complex(r.im, y != y ? r.re : $copysign(r.re, y));)"},
        {"atanh", R"(
  const f64 right = $copysign(1.5707963267948966, y);
  if (p == $inf || q == $inf) return $complex($copysign(0.0, x), y != y ? y : right);
  if (x != x || y != y) return $complex(x == 0 ? x : $nan, $nan);
  if (p > 0x1p60 || q > 0x1p60) { const f64 h = $hypot(p / 2, q / 2); return $complex(x / 4 / h / h, right); }
  const f64 size = p == 1 && q < 0x1p-100 ? 0.5 * (0.6931471805599453 - $log(q)) : 0.25 * $log1p(4 * p / ((1 - p) * (1 - p) + q * q));
  return $complex($copysign(size, x), 0.5 * $atan2(2 * y, 0 - @excess(a).re));)"},
        {"atan", R"(
  const c128 r = @atanh($complex(y, x));
  return $complex(r.im, r.re);)"},
    };
    return all;
}

std::string real_term(Prelude& prelude, std::string_view name) {
    using Limits = std::numeric_limits<double>;
    if (name == "complex") return complex_maker(prelude, Scalar::C128);
    if (name == "inf" || name == "nan") {
        return spell_constant(prelude, Constant::of_real(Scalar::F64, name == "inf" ? Limits::infinity()
                                                                                    : Limits::quiet_NaN()));
    }
    return device_function(prelude, name, Scalar::F64, info(parse_op(name).value_or(Op::Abs)).arity);
}

std::string filled_in(Prelude& prelude, std::string_view body) {
    std::string text;
    for (size_t mark = body.find_first_of("$@"); mark != body.npos; mark = body.find_first_of("$@")) {
        size_t end = mark + 1;
        while (std::isalnum(body[end]) != 0) end++;
        const std::string_view name = body.substr(mark + 1, end - mark - 1);
        text += body.substr(0, mark);
        text += body[mark] == '$' ? real_term(prelude, name) : complex_function(prelude, name);
        body.remove_prefix(end);
    }
    return text.append(body);
}

}  // namespace

std::string complex_function(Prelude& prelude, std::string_view name) {
    const bool is_binary = name == "pow" || name == "times" || name == "grown" || name == "arc";
    const Prelude::Signature signature{prelude.type(Scalar::C128), std::string(name) + "_c128",
                                       is_binary ? "c128 a, c128 b" : "c128 a", false};
    return prelude.function(signature, [&] {
        const std::string start = "const f64 x = a.re, y = a.im, p = $fabs(x), q = $fabs(y);";
        return filled_in(prelude, start + std::string(bodies().at(name)));
    });
}

}  // namespace thalweg::codegen
