"""Products of vectors, matrices and tensors."""

from catalogue import Calls

INPUTS = {
    "threes": lambda d: d.array((d.size // 3, 3)),
    "sides": lambda d: d.array(d.side),
    "block": lambda d: d.array((round(d.size**0.25),) * 2),
}


def close(text, largest=10**7):
    return Calls(text, rtol=1e-14, largest=largest)


CASES = {
    "numpy.dot ndarray.dot": close("F(a, b); F(m, row); F(m, p.T); F(t, m); F(m, x); F(m.T, x); F(m, p)"),
    "numpy.matmul numpy.linalg.matmul": close("F(m, p.T); F(t, m); F(column, z); F(a, b); F(m, p)", 10**6),
    "numpy.vdot": close("F(a, b); F(z, m)"),
    "numpy.inner": close("F(a, b); F(m, p)"),
    "numpy.outer": "F(sides, sides); F(m, v)",
    "numpy.linalg.outer": "F(sides, sides); F(m, v)",
    "numpy.vecdot numpy.linalg.vecdot": close("F(m, p); F(z, row); F(m, z, axis=0); F(m, row[:1])"),
    "numpy.matvec": close("F(m, row); F(z, p); F(a, b)"),
    "numpy.vecmat": close("F(column, m); F(z.T, p); F(row, m)"),
    "numpy.kron": "F(block, block); F(v, m); F(t, k)",
    "numpy.cross": """
        F(threes, threes[::-1]); F(v[:3], k[:3]); F(t, t[::-1], axis=1); F(t, v[:3], axisa=1, axisc=0)
    """,
    "numpy.linalg.cross": "F(threes, threes[::-1]); F(t, t[::-1], axis=1)",
    "numpy.tensordot": close(
        "F(m, p); F(t, m, 1); F(t, t, ((0, 2), (0, 2))); F(a, v, 0); F(t, m, (-1, 0)); F(t, m)"
    ),
    "numpy.linalg.tensordot": close("F(m, p); F(t, m, axes=1)"),
    "numpy.linalg.matrix_power": Calls(
        "F(q, n); F(t[..., :3], 0); F(t[..., :3], 5); F(q, -2); F(m, 2)", rtol=1e-12, largest=10**6
    ),
    "numpy.linalg.multi_dot": close(
        "F([m, p.T, column]); F((column, m, p.T, m, row)); F([m, p.T]); F([m])", 10**6
    ),
    "numpy.linalg.matrix_transpose": "F(t); F(a)",
    "numpy.linalg.diagonal": "F(t); F(m, offset=1)",
    "numpy.linalg.trace": close("F(t); F(m, offset=-1, dtype=np.float32)"),
    "numpy.einsum": close("""
        F('ij,ij->i', m, p); F('ii', q); F('ii->i', q); F('ji', m); F('ij,kj', m, p); F('i,j', a, v)
        F('i,i', a, b)
        F('...j,...j', t, t); F('bij,bkj->bik', t, t); F('ijk->j', t); F('i,ij,j', column, m, row)
        F(',i', x, a)
        F('ij,kj,kl->il', m, p, z, optimize='greedy'); F(m, [0, 1], p, [2, 1], [2, 0])
        F(t, [..., 1], column, [1])
        F('ij,j->i', m, row, out=column); F('i,i', k, k, dtype=float); F('ij,ij', m, q); F('ij->k', m)
    """),
}
