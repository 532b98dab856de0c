"""scipy.linalg."""

import scipy.linalg  # noqa: F401

from catalogue.families.linalg import INPUTS, cubic  # noqa: F401

CASES = {
    "scipy.linalg.solve": cubic("""
        F(h, sides); F(h, q, assume_a='pos'); F(q, q, True, assume_a='sym'); F(h * 0, q); F(h * np.nan, q)
        F(m, q)
    """),
    "scipy.linalg.solve_triangular": cubic("""
        F(h, sides); F(h, q, lower=True); F(h.T, q, 'T'); F(z[:, :4], m, 2); F(q, q, 1, unit_diagonal=True)
        F(h * 0, q); F(h, a); F(single[:, :4], single)
    """),
    "scipy.linalg.cholesky scipy.linalg.cho_factor": cubic("F(h); F(h, True); F(z @ z.conj().T); F(-h)"),
    "scipy.linalg.cho_solve": cubic("F((h, False), sides); F(scipy.linalg.cho_factor(h, True), q)"),
    "scipy.linalg.inv": cubic("F(h); F(single[:, :4]); F(z[:, :4]); F(q * 0); F(m)"),
    "scipy.linalg.det": cubic("F(q); F(single[:, :4]).dtype; F(z[:, :4]); F(q * 0); F(m)"),
    "scipy.linalg.norm": cubic(
        "F(a); F(a * 1e200); F(single[0]); F(m); F(m, 1); F(z, axis=0); F(a, 1); F(j); F(odd)"
    ),
    "scipy.linalg.eigh scipy.linalg.eigvalsh": cubic(
        "F(h); F(q, lower=False); F(q, h); F(single[:, :4]); F(q, -h)"
    ),
    "scipy.linalg.svd": cubic("F(m); F(z, False); F(single, compute_uv=False); F(nans)"),
    "scipy.linalg.svdvals": cubic("F(m); F(z)"),
    "scipy.linalg.qr": cubic("F(m); F(m.T); F(z.T, mode='economic'); F(single.T, mode='r')"),
}
