"""The named inputs of the cases, generated from a seed and a size."""

import dataclasses
import zlib

import numpy as np

DTYPES = "float64 float32 float16 int64 int32 int8 uint8 uint64 bool complex128 complex64".split()
LAYOUTS = ["C", "F", "gaps", "reversed"]


@dataclasses.dataclass
class Draw:
    """What one set of inputs is drawn with. `rng` differs with the input's name and the seed alone."""

    seed: int = 0
    size: int = 24
    dtype: str = "float64"
    layout: str = "C"
    specials: bool = False
    rng: np.random.Generator = dataclasses.field(default=None, repr=False)

    def for_input(self, name):
        return dataclasses.replace(self, rng=np.random.default_rng([self.seed, zlib.crc32(name.encode())]))

    @property
    def side(self):
        return round(self.size**0.5)

    @property
    def matrix(self):
        """(4, 6) at the usual size."""
        rows = max(round((self.size / 1.5) ** 0.5), 1)
        return rows, self.size // rows

    @property
    def cube(self):
        """(2, 3, 4) at the usual size."""
        middle = max(round(self.size ** (1 / 3)), 2)
        return middle - 1, middle, middle + 1

    def reals(self, shape):
        """Between -5 and 5. Where there are few they are eighths, so they tie and their sums are exact."""
        parts = 8 if self.size < 100 else 2**20
        return self.rng.integers(-5 * parts, 5 * parts, shape) / parts

    def with_specials(self, values, specials=(np.nan, np.inf, -np.inf, 0.0)):
        places = self.rng.permutation(values.size)[: max(values.size // 10, len(specials))]
        values.flat[places] = specials
        return values

    def laid_out(self, values):
        if self.layout == "gaps":
            return np.repeat(values, 2, -1)[..., ::2]
        if self.layout == "reversed":
            return np.flip(np.flip(values).copy())
        return np.asarray(values, order=self.layout)

    def array(self, shape):
        """Of the draw's dtype and layout."""
        values, kind = self.reals(shape), np.dtype(self.dtype).kind
        if kind in "fc" and self.specials:
            values = self.with_specials(values)
        if kind == "c":
            values = values + 1j * self.reals(shape)
        values = values > 0 if kind == "b" else abs(values) if kind == "u" else values
        return self.laid_out(values.astype(self.dtype))


INPUTS = {
    # These take the draw's dtype, layout and special values.
    "a": lambda d: d.array(d.size),
    "b": lambda d: d.array(d.size),
    "m": lambda d: d.array(d.matrix),
    "p": lambda d: d.array(d.matrix),
    "q": lambda d: d.array((d.side, d.side)),
    "t": lambda d: d.array(d.cube),
    "row": lambda d: d.array(d.matrix[1]),
    "column": lambda d: d.array(d.matrix[0]),
    "v": lambda d: d.array(5),
    "s": lambda d: d.array(5)[0],
    "e": lambda d: np.zeros((0, 3), d.dtype),
    "fortran": lambda d: np.asfortranarray(d.array(d.matrix)),
    # These take its layout.
    "u": lambda d: d.laid_out(d.rng.uniform(0.01, 0.99, d.size)),
    "rising": lambda d: d.laid_out(np.sort(d.reals(d.size))),
    "nans": lambda d: d.laid_out(d.with_specials(d.reals(d.matrix), [np.nan] * 4)),
    "odd": lambda d: d.laid_out(d.with_specials(d.reals(d.size))),
    "single": lambda d: d.laid_out(d.reals(d.matrix).astype(np.float32)),
    "z": lambda d: d.laid_out(d.reals(d.matrix) + 1j * d.reals(d.matrix)),
    "i": lambda d: d.laid_out(d.rng.integers(0, d.size, d.size)),  # positions in `a`, some repeated
    "j": lambda d: d.laid_out(d.rng.integers(1, 9, d.size)),
    "k": lambda d: d.laid_out(np.array([3, -1, 0, 3], np.int32)),
    "pixels": lambda d: d.laid_out(d.rng.integers(0, 256, d.matrix, np.uint8)),
    "mask": lambda d: d.laid_out(d.rng.random(d.size) < 0.5),
    # Python's numbers.
    "n": lambda d: 3,
    "x": lambda d: 0.625,
    "size": lambda d: d.size,
    "side": lambda d: d.side,
}
