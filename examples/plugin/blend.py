"""ABACUS_TRACE=1 python blend.py build/abacus-plugin.so"""

import sys

import numpy as np

import thalweg

thalweg.load_plugin(sys.argv[1])


@thalweg.native(target="abacus", strict=True)
def blend(x: np.ndarray, y: np.ndarray, weight: float) -> np.ndarray:
    return weight * x + (1 - weight) * y


x, y = np.random.default_rng(0).random((2, 100_000))
print(blend.explain(x, y, 0.25))
print("the same as NumPy:", np.array_equal(blend(x, y, 0.25), blend.__wrapped__(x, y, 0.25)))
