"""Every ufunc, its arguments and its methods. test_ufuncs.py has the values where they go wrong."""

from catalogue import Calls


def numpy(names, method=""):
    return " ".join(f"numpy.{name}{method}" for name in names.split())


EXACT = """negative positive absolute fabs square reciprocal sign conjugate logical_not isnan isinf isfinite
    signbit floor ceil trunc rint deg2rad radians rad2deg degrees spacing abs conj"""
ANYWHERE = "cbrt exp exp2 expm1 sin cos tan arctan sinh cosh tanh arcsinh"
BELOW_ONE = "sqrt log log2 log10 log1p arcsin arccos arctanh"
ARITHMETIC = """add subtract multiply divide floor_divide remainder fmod minimum maximum fmin fmax heaviside
    copysign nextafter"""
ELEMENTARY = "arctan2 hypot logaddexp logaddexp2"
POWERS = "power float_power"
BITWISE = "bitwise_and bitwise_or bitwise_xor left_shift right_shift gcd lcm"
LOGICAL = "logical_and logical_or logical_xor"
COMPARISONS = "equal not_equal less less_equal greater greater_equal"

INPUTS = {
    "above_one": lambda d: d.laid_out(d.rng.uniform(1, 9, d.size)),
    "near_one": lambda d: d.laid_out(d.rng.uniform(1, 1 + 1 / d.size, d.size)),
    "whole": lambda d: d.laid_out(d.rng.integers(-999, 999, d.size)),
    "bytes_": lambda d: d.laid_out(d.rng.integers(0, 256, d.size, "u1")),
    "flags": lambda d: d.laid_out(d.rng.random(d.size) < 0.5),
    "starts": lambda d: d.laid_out(d.rng.integers(0, 8, d.size // 8).cumsum()),
    "short": lambda d: d.array(d.side),
    "small": lambda d: d.rng.integers(1, 9, d.side),
    "tiny": lambda d: d.rng.uniform(0.01, 0.99, d.side),
}

CASES = {
    numpy(EXACT): "F(a)",
    numpy(ANYWHERE): Calls("F(a)", ulps=4),
    numpy(BELOW_ONE): Calls("F(u)", ulps=4),
    "numpy.arccosh": Calls("F(above_one)", ulps=4),
    "numpy.mod numpy.true_divide": "F(a, b); F(j, n)",
    "numpy.invert numpy.bitwise_not numpy.bitwise_count": "F(whole); F(a)",
    numpy(f"{ARITHMETIC} {LOGICAL} {COMPARISONS}"): "F(a, b)",
    numpy(ELEMENTARY): Calls("F(a, b)", ulps=4, rtol=2e-16),
    numpy(POWERS): Calls("F(u, above_one); F(j, whole, j, where=whole > 0, casting='unsafe')", ulps=4),
    numpy(BITWISE): "F(whole, j); F(a, b)",
    "numpy.ldexp": "F(a, j); F(u, whole + whole); F(single, -140); F(2, k); F(2, n); F(a, u)",
    "numpy.frexp numpy.modf": "F(a); F(odd * 1e-310); F(s); F(u, u); F(odd, out=(None, u))",
    "numpy.divmod": "F(a, b); F(j, n, j, i); F(x, n, out=(u, None)); F(u, x, out=(u,))",
    "numpy.divmod.outer": "F(short, short)",
    "numpy.ldexp.outer": "F(short, small)",
    "numpy.ldexp.at": "F(u, i, j)",
    numpy(f"{ARITHMETIC} {LOGICAL} {COMPARISONS}", ".outer"): "F(short, short)",
    numpy(f"{ELEMENTARY} {POWERS}", ".outer"): Calls("F(tiny, tiny)", ulps=4, rtol=2e-16),
    numpy(BITWISE, ".outer"): "F(small, small)",
    numpy(f"{EXACT} {ANYWHERE} {BELOW_ONE} arccosh", ".at"): Calls("F(u, i)", rtol=1e-9),
    "numpy.invert.at numpy.bitwise_count.at": "F(whole, i)",
    numpy(f"{ARITHMETIC} {ELEMENTARY} {POWERS} {LOGICAL} {COMPARISONS}", ".at"): Calls(
        "F(u, i, near_one)", 8
    ),
    numpy(BITWISE, ".at"): "F(whole, i, j)",
}
for method, call in {".reduce": "F({})", ".accumulate": "F({})", ".reduceat": "F({}, starts)"}.items():
    on_floats = f"{ARITHMETIC} hypot logaddexp logaddexp2 float_power"
    CASES[numpy(on_floats, method)] = Calls(call.format("near_one"), ulps=16)
    CASES[numpy(f"{LOGICAL} {COMPARISONS}", method)] = call.format("flags")
    CASES[numpy(BITWISE, method)] = call.format("whole")

# The arguments are shared, so a few ufuncs stand for all.
CASES["numpy.add"] = """
    F(a, b); F(a, b, a); F(a, 1, out=(b,), where=mask); F(a, b, where=mask).shape; F(x, x, where=mask).shape
    F(u, u, dtype='f4'); F(pixels, pixels, dtype=int); F(u, x, j); F(u, x, j, casting='unsafe')
    F(u, 1.5, dtype=int, casting='unsafe'); F(single, single, nans, casting='no'); F(j, j, u, casting='safe')
    F(fortran, 1, order='C'); F(m, p, order='F', subok=True); F(s, s, out=...); F(a, b, where=True)
    F(a[1:], a[:-1], a[1:], where=mask[1:]); F(m, row, row); F(mask, mask, dtype='i1')
"""
CASES["numpy.sqrt"] = Calls("F(u); F(j, dtype='f4'); F(-u, dtype=complex); F(u, u, where=mask)", ulps=4)
CASES["numpy.less"] = "F(a, b); F(a, b, u); F(a, b, dtype=bool); F(a, b, flags, where=mask)"
CASES["numpy.multiply.outer"] = (
    "F(short, short); F(m, v); F(row, 2); F(column, row, out=p); F(k, k, dtype=float)"
)
CASES["numpy.add.at"] = (
    "F(u, i, near_one); F(j, i, 1.5); F(m, (k, k), 1); F(m, k, row); F(a, mask, s); F(v, i, 1)"
)
CASES["numpy.subtract.reduce numpy.fmax.reduce numpy.maximum.reduce numpy.add.reduce"] = """
    F(a); F(t); F(t, 2, keepdims=True); F(t, None); F(t, (0, 2)); F(t, ()); F(e); F(e, 1); F(e, initial=2)
    F(m, 1, initial=1, where=p > 0); F(a, where=mask); F(m, 0, out=row); F(j, dtype='i1'); F(s)
"""
CASES["numpy.gcd.reduce"] = "F(whole); F(pixels * 6, (0, 1)); F(i[:0]); F(j * 2, where=mask); F(u)"
CASES["numpy.arctan2.accumulate numpy.power.accumulate"] = Calls("F(near_one)", ulps=16)
CASES["numpy.power.reduce"] = "F(j); F(k); F(k[1:])"
CASES["numpy.power.reduceat"] = "F(j, starts)"
CASES["numpy.subtract.accumulate numpy.fmin.accumulate numpy.maximum.accumulate numpy.add.accumulate"] = """
    F(a); F(t, 1); F(fortran); F(e); F(m, None); F(s); F(pixels, dtype='i2'); F(m, -1, None, m)
"""
CASES["numpy.add.reduceat numpy.minimum.reduceat"] = """
    F(a, starts); F(m, [0, 3, 1, 1], 1); F(fortran, [1, 2]); F(a, k); F(a, i[:0]); F(pixels, [0], dtype='u1')
"""
