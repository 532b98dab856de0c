"""Decompositions, systems of equations and norms."""

import numpy as np

from catalogue import Calls


def positive(d, shape):
    factor = d.array(shape)
    return factor @ factor.conj().mT + np.eye(shape[-1], dtype=factor.dtype) * shape[-1]


INPUTS = {
    "h": lambda d: positive(d, (d.side, d.side)),
    "stack": lambda d: d.array((max(d.size // 9, 1), 3, 3)),
    "hs": lambda d: positive(d, (max(d.size // 9, 1), 3, 3)),
    "sides": lambda d: d.array(d.side),
    "tall": lambda d: d.array((max(d.size // 4, 6), 4)),
    "heights": lambda d: d.array(max(d.size // 4, 6)),
}


def cubic(text, rtol=1e-12, **options):
    return Calls(text, rtol=rtol, largest=10**6, **options)


CASES = {
    "numpy.linalg.cholesky": cubic("F(h); F(hs, upper=True); F(-h)"),
    "numpy.linalg.solve": cubic("F(h, sides); F(hs, stack); F(h * 0, q); F(m, row)"),
    "numpy.linalg.inv": cubic("F(h); F(hs); F(q[:0, :0]); F(q * 0)"),
    "numpy.linalg.det": cubic("F(q); F(stack); F(m)"),
    "numpy.linalg.slogdet": cubic("F(q); F(stack); F(q * 0)"),
    "numpy.linalg.tensorsolve": cubic(
        "F(h[None], sides[None]); F(h[:4, :4].reshape(2, 2, 4), v[:4], (0, 1)); F(t, v)"
    ),
    "numpy.linalg.tensorinv": cubic("F(h[None]); F(h[:4, :4].reshape(4, 2, 2), 1); F(h, 0)"),
    "numpy.linalg.qr": cubic(
        "F(m); F(m.T, 'complete'); F(z, 'complete'); F(t, 'r'); F(single, 'raw'); F(e); F(a)"
    ),
    "numpy.linalg.eigh numpy.linalg.eigvalsh": cubic(
        "F(h); F(stack, 'U'); F(z[:, :4]); F(single[:, :4]); F(m); F(h, 'x')"
    ),
    "numpy.linalg.eig numpy.linalg.eigvals": cubic(
        "F(q); F(h); F(stack); F(z[:, :4]); F(single[:, :4]); F(nans[:, :4] * np.nan)"
    ),
    "numpy.linalg.svd": cubic("""
        F(m); F(t, False); F(z, compute_uv=False); F(single); F(e); F(pixels); F(m * np.nan)
        F(q, hermitian=True); F(z[:, :4], hermitian=True); F(stack, True, False, True)
    """),
    "numpy.linalg.svdvals": cubic("F(m); F(t)"),
    "numpy.linalg.lstsq": cubic(
        "F(tall, heights); F(m, p); F(z.T, m.T, 0.5); F(single.T, single.T); F(e, a[:0]); F(m, a)"
    ),
    "numpy.linalg.pinv": cubic(
        "F(m); F(t, 0.5); F(z, rtol=None); F(single); F(q, hermitian=True); F(e); F(pixels)"
    ),
    "numpy.linalg.matrix_rank": cubic(
        "F(m); F(t, 3.0); F(t, rtol=[0.1, 0.6]); F(a); F(q, hermitian=True); F(m * 0)"
    ),
    "numpy.linalg.cond": cubic(
        "F(q); F(stack, -2); F(h, 1); F(hs, 'fro'); F(q * 0); F(q * 0, np.inf); F(e); F(single)"
    ),
    "numpy.linalg.norm": Calls(
        """
        F(a); F(t); F(z, axis=1); F(a, 1); F(a, 0); F(a, n); F(m, -np.inf, 0, True); F(u, x); F(j, np.inf)
        F(m, 1); F(m, -1); F(z, np.inf); F(m, 2); F(m, -2); F(single, 'nuc'); F(m, 'fro', keepdims=True)
        F(t, 1, (2, 0)); F(t, 2, (0, 1)); F(e, np.inf); F(e, -np.inf); F(t, 2); F(m, 3); F(a, 'fro'); F(s)
        """,
        rtol=1e-14,
    ),
    "numpy.linalg.vector_norm": Calls(
        "F(m); F(t, axis=(0, 2), ord=1); F(z, ord=n, keepdims=True)", rtol=1e-14
    ),
    "numpy.linalg.matrix_norm": Calls("F(t); F(t, ord='nuc', keepdims=True); F(m, ord=1); F(a)", rtol=1e-14),
}
