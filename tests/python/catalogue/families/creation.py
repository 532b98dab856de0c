"""New arrays, copies and conversions."""

import numpy as np

from catalogue import Calls

CASES = {
    "numpy.zeros numpy.ones": """
        F(size); F((n, 2), np.int16); F([n, 2], bool, 'F'); F(()); F(k[:1]); F(-n); F((2, 1.5))
    """,
    "numpy.empty numpy.ndarray": "F(size).shape; F((n, 2), 'f4', order='F').strides; F((0, n))",
    "numpy.full": "F(size, x); F((2, n), 7); F(5, v, 'f4'); F((2, 5), v, order='F'); F(n, v)",
    "numpy.zeros_like numpy.ones_like": """
        F(a); F(fortran); F(k, shape=(n,)); F(fortran, int, 'C'); F(fortran, order='A', subok=False); F(x)
    """,
    "numpy.empty_like": "F(a).shape; F(fortran, int).strides",
    "numpy.full_like": "F(a, 2); F(k, 2.9); F(m, row); F(m, n, bool, shape=2)",
    "numpy.array": """
        F(a); F(fortran); F([[1, n], [2.5, s]]); F([v, v]); F(n); F([]); F(v, ndmin=3); F(m, copy=None)
        F(m, 'f4', order='F'); F(fortran, order='A'); F(m, copy=False); F(range(n)); F([[1], [1, 2]])
        F(fortran, order='C', copy=False); F([1], copy=False)
    """,
    "numpy.asarray numpy.asanyarray": """
        F(i, float); F(m); F(m, order='F'); F(fortran, order='F'); F(m, copy=True); F((1, x)); F(s)
    """,
    "numpy.astype": "F(i, np.float32); F(k, 'i4', copy=False); F(s, complex)",
    "ndarray.astype": """
        F(i, np.float32); F(fortran, bool); F(fortran, 'c16', 'C'); F(m, m.dtype, copy=False)
        F(k, 'i8', casting='safe'); F(k[::2], 'i4', 'A', copy=False); F(k, 'u8', casting='same_kind')
    """,
    "numpy.copy ndarray.copy": "F(a); F(fortran); F(t.T, 'K'); F(m, order='f'); F(fortran, 'A')",
    "numpy.ascontiguousarray": "F(fortran); F(m); F(a[::2]); F(n); F(k, float)",
    "numpy.asfortranarray": "F(m); F(fortran); F(a); F(t, complex)",
    "numpy.asarray_chkfinite": "F(a); F(k); F([1, n], float); F(odd)",
    "numpy.require": """
        F(fortran, requirements='C'); F(m); F(fortran, complex, ['A', 'W']); F(m.diagonal(), None, 'W')
        F(m, m.dtype, ['F_CONTIGUOUS']); F(m, None, 'CF')
    """,
    "numpy.fromiter": Calls(
        "F(range(size), float); F(k, np.int8, 2); F((1, x), 'f4'); F(m.flat, complex); F(k, int, count=5)",
        largest=10**6,
    ),
    "numpy.generic()": """
        np.float32(a); np.uint8(k[1]); m.dtype.type(n); np.int16([1, n]); np.bool_(x); np.complex64(x)
        np.intp(2.9); np.intc(); np.uintc(n); np.uint8(-n)
    """,
    "number.astype": "F(s, 'c8'); F(k[1], np.uint8)",
    "number.copy number.item number.tolist": "F(s); F(k[0])",
    "numpy.errstate": "quietly_divided(u, a)",
    "ndarray.fill": "F(a, 2); F(m[:, ::2], s); F(k, 2**40)",
    "ndarray.item": "F(a, n); F(v[:1]); F(m, 1, -1); F(m.T, 7); F(t, (1, 0, 2)); F(m); F(v, 5); F(t, 1, 1)",
    "ndarray.tolist": Calls("F(a); F(k); F(mask); F(z[0]); F(v[:0]); F(v[0, ...])", largest=10**6),
}


def quietly_divided(top, bottom):
    with np.errstate(divide="ignore"):
        return top / bottom
