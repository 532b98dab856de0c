"""Joining and splitting."""


def multiples(values, count):
    parts = []
    for factor in range(count):
        parts.append(values * factor)
    return parts


CASES = {
    "numpy.concatenate": """
        F((a, b)); F([m, fortran], 1); F((fortran, fortran)); F((v, k, [n])); F((m, t), axis=None); F(t)
        F(t, -1); F((k, k), dtype=float); F((u, k), dtype=int, casting='unsafe'); F((v, v), 0, v.repeat(2))
        F(multiples(v, n)); F((m, t)); F(()); F((m, m.T)); F((u, k), dtype=int); F(v)
    """,
    "numpy.stack": """
        F((a, b)); F([m, fortran], -1); F((x, n)); F(t, 1); F(multiples(v, n), 1); F((k, k), dtype='f4')
        F([v * r for r in range(n)], axis=1); F((v, k)); F((v, v), 2)
    """,
    "numpy.hstack numpy.vstack numpy.dstack numpy.column_stack": """
        F((a, b)); F((m, p)); F((x, n)); F(m); F(t); F(multiples(v, n)); F((m, row)); F((column, m))
    """,
    "numpy.row_stack": "F((m, row))",
    "numpy.append": "F(a, b); F(m, n); F(m, fortran, 0); F(k, []); F(m, v, 0)",
    "numpy.block": """
        F([[m, p], [p, m]]); F([v, k, n]); F([[m, column[:, None]], [row, x]]); F([[v], [v]]); F(m)
        F([fortran, fortran]); F([[m], [v]]); F([v, [v]]); F([]); F((v, v))
    """,
    "numpy.split numpy.array_split": """
        F(a, 2); F(m, n, 1); F(a, 5); F(a, [n, 1, -2, 99]); F(t, k[:2], axis=-1); F(v, 7); F(v, -1)
        F(m, 2, 2)
    """,
    "numpy.hsplit numpy.vsplit numpy.dsplit": "F(t, [1, 2]); F(t, 2); F(m, 2); F(a, 2)",
    "numpy.unstack": "F(t[:2]); F(m, axis=1); F(k)",
}
