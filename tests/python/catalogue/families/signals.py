"""Padding, windows, convolutions and calculus on samples."""

from catalogue import Calls

MODES = "; ".join(
    f"F(m, ((1, 2), (3, 0)), '{mode}')"
    for mode in (
        "edge",
        "reflect",
        "symmetric",
        "wrap",
        "linear_ramp",
        "maximum",
        "minimum",
        "mean",
        "median",
    )
)

INPUTS = {
    "grid": lambda d: d.laid_out(d.rng.uniform(0.5, 1, d.size).cumsum()),
    "knots": lambda d: d.laid_out(d.rng.uniform(0, 0.1, 20).cumsum()),
    "heights": lambda d: d.array(20),
}

CASES = {
    "numpy.pad": Calls(
        f"""
        F(m, 2); {MODES}; F(v, 12, 'reflect'); F(a, k[2:], constant_values=(1, 2))
        F(u, 1, 'empty')[1:-1].copy()
        F(pixels, 3, 'linear_ramp', end_values=(5, 200)); F(pixels, 2, 'mean', stat_length=(2, 9))
        F(pixels, 2, 'reflect', reflect_type='odd'); F(u, 1, 'edge', stat_length=1)
        F(u, 1, 'maximum', stat_length=0)
        """,
        rtol=1e-15,
    ),
    "numpy.lib.stride_tricks.sliding_window_view": Calls(
        "F(a, 3); F(m, (2, 2)); F(m, 2, 0); F(v, 6)", same_order=False
    ),
    "numpy.convolve numpy.correlate": Calls(
        "F(a, v); F(v, a, 'same'); F(a, v, 'valid'); F(a, v[:0])", rtol=1e-15
    ),
    "numpy.hanning numpy.hamming numpy.blackman numpy.bartlett": Calls("F(size); F(1); F(-1)", rtol=1e-15),
    "numpy.kaiser": Calls("F(size, 14); F(1, x); F(0, 2); F(n, 0)", ulps=16),
    "numpy.diff": "F(a); F(t, 2, 1); F(a, prepend=0); F(m, 1, 0, p, p)",
    "numpy.ediff1d": "F(u); F(j, [1, 2], 0); F(single, to_begin=v.real); F(j, x)",
    "numpy.unwrap": """
        F(rising * 9); F(single * 3, axis=0); F(i, period=4); F(i, 6, period=5); F(odd, period=x); F(u[:0])
    """,
    "numpy.interp": Calls(
        """
        F(u, knots, heights); F(x, grid, a); F(odd, knots, heights, 0, n); F(odd, grid, z.ravel(), right=1j)
        F(rising, knots, heights, period=x); F(u, knots, heights, period=0); F(u, knots, a)
        """,
        rtol=1e-15,
    ),
    "numpy.gradient": """
        F(u); F(nans, 2, x); F(t.real * 1.0, axis=1, edge_order=2); F(u, grid); F(j, grid, edge_order=2)
        F(u, np.arange(24))
        F(single, grid[:4], 2); F(u, knots); F(nans, grid)
    """,
    "numpy.trapezoid": Calls("F(u); F(u, grid); F(nans, dx=x, axis=0); F(single, grid[:6])", rtol=1e-15),
}
