"""Questions about types and layouts, and memory seen as another type."""

SCALARS = """bool_ int8 int16 int32 int64 intc intp uint8 uint16 uint32 uint64 uintc uintp float16 float32
    float64 complex64 complex128"""

CASES = {
    " ".join(f"numpy.{name}" for name in SCALARS.split()): "F(j); F(n); F(u[0]); F([1, n])",
    "numpy.dtype": """
        F('f4'); F(int).itemsize; m.dtype.kind; z.dtype.char; single.dtype.char; m.dtype.name; m.dtype.names
    """,
    "numpy.finfo": """
        F(float).eps; [(f.max, f.tiny, f.epsneg, f.resolution) for f in (F('f2'), F('f4'), F(z.dtype))]
        [(f.nmant, f.nexp, f.precision, f.minexp, f.maxexp, f.negep) for f in (F('f2'), F('f4'), F(x))]
        F('f4').smallest_subnormal; F(complex).dtype; F(int)
    """,
    "numpy.iinfo": "F(np.int16).min; F(k.dtype).max; F('u1').bits; np.uint64(F('u8').max); F(float)",
    "numpy.result_type": "F(a, 1.5); F(k, 1.5, 'f4'); F(pixels, n); F(single, 1j)",
    "numpy.promote_types": "F(a.dtype, 'f4'); F('i8', 'u8'); F(bool, 'u1'); F('i2', 'f2')",
    "numpy.can_cast": """
        F(a.dtype, 'f4'); F(k, float); F('i8', 'f8'); F('u1', 'i1'); F('f8', 'f4', 'same_kind')
        F('i1', 'u8', 'same_kind'); F('u8', 'i1', 'same_kind'); F('c8', bool, 'unsafe'); F('i4', 'i8', 'no')
    """,
    "numpy.issubdtype": """
        F(a.dtype, np.floating); F(k.dtype, np.integer); F(k.dtype, int); F(bool, np.number)
        F(z.dtype, np.inexact); F('u1', np.signedinteger); F(np.uint8, np.unsignedinteger); F('f8', float)
        F(z.dtype, np.complexfloating); F(mask.dtype, np.bool_)
    """,
    "numpy.isdtype": "F(a.dtype, 'real floating'); F(k.dtype, ('bool', 'integral')); F(z.dtype, np.float64)",
    "numpy.isscalar numpy.iterable": "F(a); F(x); F(s); F([1]); F('text'); F(None); F(v[0, ...])",
    "numpy.iscomplexobj numpy.isrealobj": "F(a); F(z); F(1j); F([1, n])",
    "numpy.isfortran": "F(m); F(fortran); F(v); F(fortran[:, :1]); F(m.T[None])",
    "numpy.shape numpy.ndim": "F(m); F(x); F([[1, n]])",
    "numpy.size": "F(m); F(x); F(t, -1); F(m, 2)",
    "numpy.real numpy.imag": "F(z); F(m); F(x); F(z[0, 0])",
    "ndarray.view": """
        F(u, np.int64); F(m); F(k, 'u4'); F(single.T, np.int32) >> 1; F(z.copy(), float); F(k, 'u4').fill(7)
        F(z.copy().T, float); flipped_sign(u); m.strides; t.T[::2].strides; m.flags.c_contiguous
        fortran.flags['F_CONTIGUOUS']; a[::2].flags.forc; m.diagonal().flags.writeable
    """,
    "number.view": "F(u[0], np.uint64); F(k[1], 'u4')",
    "ndarray.tobytes": "np.frombuffer(F(u)); np.frombuffer(F(single, 'F'), 'i4')",
    "numpy.frombuffer": "F(u.copy()); F(k.copy(), 'u4', 2, 4); F(z.copy(), count=n); F(k.copy(), 'i4', 5)",
}


def flipped_sign(values):
    before = values[0]
    bits = values.view("i8")
    bits[0] ^= -(2**63)
    return before, values[0]
