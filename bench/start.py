"""Prints the seconds from after `import numpy` to the end of a first call: `start.py thalweg|numba`.

It imports nothing else, so the contender pays for every module that it needs.
"""

import sys
import time

import numpy as np


def smooth(x):
    return 0.5 * (x[1:] + x[:-1])


start = time.perf_counter()
library = __import__(sys.argv[1])
wrap = library.native(strict=True) if sys.argv[1] == "thalweg" else library.njit(cache=True)
result = wrap(smooth)(np.arange(3.0))
seconds = time.perf_counter() - start
assert result.tolist() == [0.5, 1.5]
print(seconds)
