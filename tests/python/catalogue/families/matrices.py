"""Diagonals and triangles."""

from catalogue import Calls

CASES = {
    "numpy.eye": "F(side); F(n, 4, 1); F(4, k=-n, dtype=int, order='F'); F(2, k=5); F(-n)",
    "numpy.identity": "F(side); F(n, bool)",
    "numpy.tri": "F(side); F(n, 4, -1, int); F(-n)",
    "numpy.triu numpy.tril": "F(m); F(fortran, 1); F(t, k=-1); F(v)",
    "numpy.diag": "F(row); F(v, -1); F(m, 2); F(m, 9); F(t)",
    "numpy.diagflat": "F(row); F(k.reshape(2, 2), 1); F([1, n], -2)",
    "numpy.diagonal ndarray.diagonal": "F(m); F(t, 1, 2, 0); F(m, -n); F(v); F(m, 0, 1, 1)",
    "numpy.fill_diagonal": """
        F(q, 2); F(m, v); F(m, k[:2]); F(t[:, :2, :2], n); F(m.T, k, wrap=True); F(m, []); F(v, 0); F(t, 0)
    """,
    "numpy.diag_indices": "F(size); F(2, n)",
    "numpy.diag_indices_from": "F(q); F(m)",
    "numpy.triu_indices numpy.tril_indices": "F(side); F(n, 1); F(n, -1, m=5); F(0)",
    "numpy.triu_indices_from numpy.tril_indices_from": "F(m); F(q, k=1); F(t)",
    "numpy.mask_indices": Calls("F(side, np.triu); F(n, np.tril, -1)", same_order=False),
    "numpy.vander": "F(row); F(k); F(v, n, increasing=True); F(v, 0); F(m)",
}
