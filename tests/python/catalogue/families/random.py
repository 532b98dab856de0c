"""np.random. Values are exact, and the generators must be left in NumPy's state."""

import numpy as np

from catalogue import Calls

INPUTS = {
    "rng": lambda d: d.rng,
    "legacy": lambda d: np.random.RandomState(d.seed),
    "chances": lambda d: d.rng.dirichlet(np.ones(d.size)),
    "spread": lambda d: np.cov(d.reals((3, 9))),
}

# The parameters of each distribution: the usual ones, then others that take other paths or raise.
PARAMETERS = {
    "beta": "2.0, 3; 0.5, u; 1e-3, 1e-3; 0, 1",
    "binomial": "10, 0.3; j * 100, u; 5, 0.0; 5, 2",
    "chisquare": "3; u",
    "exponential": "2.0; -0.0",
    "f": "3, 4.5",
    "gamma": "2.5, 2; u; 1; 0",
    "geometric": "0.1; u",
    "gumbel": "1, 2",
    "hypergeometric": "15, 20, 8; j * 40, 90, 95; 2, 2, 5",
    "laplace": "1, 2",
    "logistic": "1, 2",
    "lognormal": "0.5, 0.25",
    "logseries": "0.6; u",
    "negative_binomial": "3, 0.4",
    "noncentral_chisquare": "3, 2; u, u",
    "noncentral_f": "3, 4, 2",
    "normal": "1.0, 2.0; a; 0, -1",
    "pareto": "3",
    "poisson": "4.0; j * 10; np.nan",
    "power": "3",
    "rayleigh": "2",
    "standard_cauchy": "",
    "standard_exponential": "",
    "standard_gamma": "2.5",
    "standard_normal": "",
    "standard_t": "4",
    "triangular": "0, 1, 4; 0, 5, 4",
    "uniform": "-1, 2; a, 9; 0, np.inf",
    "vonmises": "0.5, 4; 3, u * 2e-5",
    "wald": "1, 2",
    "weibull": "1.5",
    "zipf": "2.5",
    "random": "",
}

# "G" is the generator. These are for both kinds.
BOTH = {
    name: "; ".join(f"F(G, {each + ', ' if each else ''}size=size)" for each in text.split("; "))
    for name, text in PARAMETERS.items()
} | {
    "choice": """
        F(G, a, size); F(G, 7); F(G, a); F(G, a, (2, 3), p=chances); F(G, size, 9, False); F(G, 0)
        F(G, a, 20, False, chances); F(G, a, 99, False); F(G, a, p=chances * 2); F(G, [1, 5], p=[0.25, 0.75])
    """,
    "shuffle": "F(G, a); F(G, m); F(G, e); F(G, a[::-2])",
    "permutation": "F(G, size); F(G, a); F(G, m); F(G, -1)",
    "multinomial": """
        F(G, 20, [0.25, 0.25, 0.5], size // 3); F(G, 5000, chances); F(G, 3, [0, 0.5, 0.5]); F(G, 3, u)
    """,
    "dirichlet": "F(G, [1, 2.5, 3], size // 3); F(G, u / 20, 2); F(G, -u)",
}
BOTH["normal"] += "; F(G); F(G, m, u[0], (2, 4, 6)); F(G, row, 1, 5); F(G, size=()); F(G, size=-1)"
BOTH["poisson"] += "; F(G, x)"
BOTH["random"] += "; F(G)"

INTEGERS = """
    F(G, 0, 100, size); F(G, 5); F(G, -n, n, dtype=int); F(G, 2, size=size, dtype=bool); F(G, 3, 3); F(G, 1e3)
    F(G, -100, 100, size, np.int8); F(G, 2**64, size=3, dtype=np.uint64); F(G, -j, j * 2**40); F(G, 3, 3, 0)
    F(G, 0, 300, 2, np.uint8); F(G, j, dtype=np.int32); F(G, 2**63); F(G, 7, dtype=np.uint16)
"""
NORMALS = "F(G, v[:3], spread, size // 3); F(G, [0, 1], [[2, 1], [1, 2]]); F(G, v, spread)"

MODERN = BOTH | {
    "integers": INTEGERS + "F(G, 1, 6, size, endpoint=True)",
    "random": BOTH["random"] + "; F(G, 3, np.float32); F(G, dtype='f4'); F(G, out=fortran); F(G, out=u[::2])",
    "standard_normal": BOTH["standard_normal"] + "; F(G); F(G, (2, n), np.float32); F(G, 5, out=u)",
    "standard_exponential": BOTH["standard_exponential"] + "; F(G, method='inv'); F(G, out=single)",
    "standard_gamma": BOTH["standard_gamma"] + "; F(G, u, dtype=np.float32); F(G, 2, out=u)",
    "uniform": BOTH["uniform"] + "; F(G, 2, 1)",
    "choice": BOTH["choice"]
    + "F(G, t, 2, axis=1); F(G, m); F(G, 20000, 500, False); F(G, 9, 4, False, shuffle=False)",
    "shuffle": BOTH["shuffle"] + "; F(G, t, 1)",
    "permutation": BOTH["permutation"] + "; F(G, t, -1)",
    "permuted": "F(G, m, axis=1); F(G, t); F(G, fortran); F(G, t, axis=0)",
    "multivariate_normal": NORMALS
    + "; F(G, v[:3], spread, method='eigh'); F(G, v[:3], spread, method='cholesky')",
}
LEGACY = BOTH | {
    "randint": INTEGERS,
    "rand": "F(G, size); F(G); F(G, 2, n)",
    "randn": "F(G, size); F(G); F(G, 2, n)",
    "random_sample": "F(G, size)",
    "multivariate_normal": NORMALS,
    "seed": "F(G, n); F(G, [1, 2, 3]); F(G, -1); F(G, 2**32)",
}


def method(name, text, generator):
    return Calls(text.replace("F(G", f"F({generator}"), rtol=1e-14 if name == "multivariate_normal" else 0)


def function(name, text):
    """The global state is seeded only for the second case, so that seeding is not timed."""
    call = text.strip().split(";")[0].replace("F(G, ", "F(")
    timed = "F(u.copy())" if name == "shuffle" else call if name == "seed" else f"len({call})"
    return method(name, f"{timed}; (np.random.seed(n), {call}, np.random.randn())", "")


CASES = {
    **{f"Generator.{name}": method(name, text, "rng") for name, text in MODERN.items()},
    **{f"RandomState.{name}": method(name, text, "legacy") for name, text in LEGACY.items()},
    **{f"numpy.random.{name}": function(name, text) for name, text in LEGACY.items()},
    "numpy.random.ranf numpy.random.sample": function("sample", "F(G, size)"),
    "numpy.random.default_rng": """
        F(n).random(size); F(2**40 + n).integers(0, 9, 5); F([n, 2, 2**35, 4, 5]).normal(); F(-1).random()
        F(rng).random(); F(legacy).random(); F().random(3).shape
    """,
    "numpy.random.Generator numpy.random.PCG64": "np.random.Generator(np.random.PCG64(n)).random(size)",
    "numpy.random.RandomState": "F(n).randn(size); F(j).randint(2**40); F().rand(3).shape",
}
