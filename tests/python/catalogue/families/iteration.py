"""Going through elements one by one, or case by case."""

import numpy as np

from catalogue import Calls


def numbered(shape):
    result = np.zeros(shape)
    for count, index in enumerate(np.ndindex(shape)):
        result[index] = count + index[0]
    return result


def weighted(matrix):
    total = 0
    for (r, c), value in np.ndenumerate(matrix):
        total = total * 0.5 + value * (r - c)
    return total


def visited(array, order):
    total = 0.0
    for item in np.nditer(array, order=order):
        total = total * 0.5 + item
    return total


def doubled(source, target):
    for item, place in np.nditer([source, target], op_flags=[["readonly"], ["readwrite"]]):
        place[...] = 2 * item


def flattened(array):
    total = 0.0
    for item in array.flat:
        total = total * 0.5 + item
    return total


def ramp(value, slope=2):
    return value * slope if value > 0 else 0


LOOPS = 10**5

CASES = {
    "numpy.select": "F([mask, u < 0.5], [a, b]); F([mask], [2], n); F([mask], [a, b]); F([j], [a])",
    "numpy.piecewise": """
        F(u, [u < 0.5], [lambda r: -r, lambda r: r * r]); F(a, [mask, u > 0.5], [1, np.negative, 7])
        F(j, mask, [2.5]); F(u, [u > 2, mask], [np.max, np.add], 0); F(u, [mask], [1, 2, 3])
    """,
    "numpy.vectorize": Calls(
        """
        F(ramp, [float])(rising); F(ramp)(rising); F(ramp)(u); F(ramp)(k[:, None], j[:3]); F(ramp, 'f')(x)
        F(lambda r: r > 0)(single.T); F(ramp, otypes=[int])(k[:0]); F(ramp)(e); F(lambda r: 1 / r)(k)
        """,
        largest=LOOPS,
    ),
    "numpy.ndindex": Calls(
        "numbered(m.shape); numbered(t.shape); numbered((0, n)); list(F(2, 2))", largest=LOOPS
    ),
    "numpy.ndenumerate": Calls("weighted(m); weighted(fortran); list(F(k))", largest=LOOPS),
    "numpy.nditer": Calls(
        """
        visited(m, 'K'); visited(fortran, 'K'); visited(m[::-1], 'F'); doubled(row, m); visited(e, 'C')
        flattened(t.T); m.flat[7]; m.T.flat[-n]; m.T.flat[2::5]; m.flat[k]; m.flat[mask]; len(m.flat)
        m.T.flat[5] = 1; q.flat[::side + 1] = k; m.T.flat[::5] = 2; m.flat[k] = v; m.flat[99]
        """,
        largest=LOOPS,
    ),
}
