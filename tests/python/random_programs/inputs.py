"""Arguments for random programs. A call is Python text, so that a failure can be printed whole."""

import random
from dataclasses import dataclass, replace

import numpy as np

INTEGERS = ["int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"]
DTYPES = [*INTEGERS, "bool", "float16", "complex64", "complex128", "int32", "int64"]
DTYPES += ["float32"] * 4 + ["float64"] * 8
LAYOUTS = ["c"] * 8 + ["fortran", "fortran", "strided", "reversed", "padded", "broadcast"]


def values(seed: int, dtype: str, shape: tuple[int, ...], style: str) -> np.ndarray:
    """Sums of "small" values are exact in any order; "extreme" ones include limits and NaN."""
    generator = np.random.default_rng(seed)
    kind = np.dtype(dtype).kind
    if kind == "c":
        result = values(seed, "float64", shape, "small") + 1j * values(seed + 1, "float64", shape, "small")
    elif kind == "b":
        result = generator.random(shape) < 0.5
    elif kind == "f":
        result = generator.integers(-16, 17, shape) / 4 if style == "small" else generator.normal(0, 5, shape)
    else:
        bound = 4 if style == "small" else 100
        result = generator.integers(0 if kind == "u" else -bound, bound, shape)
    result = np.array(result, dtype)
    if style == "extreme" and kind in "iuf":
        limits = np.finfo(dtype) if kind == "f" else np.iinfo(dtype)
        special = [limits.min, limits.max, 0] + ([np.nan, np.inf, -np.inf, -0.0] if kind == "f" else [])
        chosen = generator.choice(np.array(special, dtype), shape)
        np.copyto(result, chosen, where=generator.random(shape) < 0.2)
    return result


def array(seed: int, dtype: str, shape: tuple[int, ...], layout: str, style: str) -> np.ndarray:
    if not shape or layout == "c":
        return values(seed, dtype, shape, style)
    if layout == "fortran":
        return values(seed, dtype, shape[::-1], style).T
    if layout == "broadcast":
        return np.broadcast_to(values(seed, dtype, shape[1:], style), shape)
    if layout == "reversed":
        return np.flip(values(seed, dtype, shape, style), seed % len(shape))
    if layout == "padded":
        return values(seed, dtype, (*shape[:-1], shape[-1] + 3), style)[..., 1:-2]
    return values(seed, dtype, (*shape[:-1], 2 * shape[-1]), style)[..., ::2]


def overlapping(seed: int, dtype: str, shape: tuple[int, ...], how: str, style: str) -> list[np.ndarray]:
    whole = values(seed, dtype, (shape[0] + 1, *shape[1:]), style)
    second = {"same": whole[1:], "shifted": whole[:-1], "mirrored": whole[:0:-1]}[how]
    return [whole[1:], second][:: 1 if seed % 2 else -1]


def evaluate(call: str) -> tuple:
    """Fresh arguments."""
    return eval(f"({call})", {"np": np, "array": array, "overlapping": overlapping})


@dataclass(frozen=True)
class ArrayParameter:
    dtype: str
    axes: tuple[int, ...]  # which of the call's three sizes each axis has
    layout: str
    style: str

    def text(self, rng: random.Random, sizes: list[int], maker: str = "array") -> str:
        shape = tuple(sizes[axis] for axis in self.axes)
        return f"{maker}({rng.randrange(1000)}, {self.dtype!r}, {shape}, {self.layout!r}, {self.style!r})"


def array_parameters(rng: random.Random) -> list[ArrayParameter]:
    usual_dtype = rng.choice(DTYPES)
    usual_axes = rng.choice([(0,), (0,), (0, 1), (0, 1), (0, 1), (0, 0), (0, 1, 2)])
    other_axes = [(0,), (0,), (1,), (1,), (1, 0), (1, 2), (0, 1), usual_axes[-1:], ()]
    return [
        ArrayParameter(
            usual_dtype if rng.random() < 0.6 else rng.choice(DTYPES),
            usual_axes if index == 0 or rng.random() < 0.55 else rng.choice(other_axes),
            rng.choice(LAYOUTS),
            rng.choice(["small", "small", "small", "noise", "noise", "extreme"]),
        )
        for index in range(rng.randint(1, 4))
    ]


def size_sets(rng: random.Random, first: ArrayParameter) -> list[list[int]]:
    """Two ordinary sets, on which the program is grown, then awkward ones."""
    sets = [rng.sample([4, 5, 6, 7], 3), rng.sample([8, 9, 11, 16, 17, 19], 3)]
    sets.append([rng.choice([0, 1, 1, 2, 3]) for _ in range(3)])
    sets.append([rng.choice([15, 31, 32, 33, 65]), rng.choice([1, 15, 35, 64, 67]), rng.choice([4, 8])])
    if rng.random() < 0.25:
        by_rank = {1: [70_001, 3, 2], 2: [rng.choice([256, 401]), rng.choice([259, 512]), 5], 3: [61, 47, 33]}
        sets.append(by_rank[len(first.axes)])
    return sets


def signature_and_calls(rng: random.Random) -> tuple[list[str], list[str]]:
    arrays = array_parameters(rng)
    overlaps = len(arrays) > 1 and rng.random() < 0.25
    if overlaps:
        arrays[1] = arrays[0]
    scalar_type = rng.choice(["float", "float", "float", "int", "bool", "complex", "np", "np", "np"])
    if scalar_type == "np":
        scalar_type = f"np.{rng.choice(DTYPES)}"
    calls = []
    for number, sizes in enumerate(size_sets(rng, arrays[0])):
        # Another layout is another compilation, so most calls keep the first one's.
        changed = number > 0 and rng.random() < 0.1
        texts = [(replace(a, layout=rng.choice(LAYOUTS)) if changed else a).text(rng, sizes) for a in arrays]
        if overlaps and number > 0:
            pair = replace(arrays[0], layout=rng.choice(["same", "shifted", "shifted", "mirrored"]))
            texts[:2] = ["*" + pair.text(rng, sizes, "overlapping")]
        small = rng.randint(1, 3) if number < 2 or rng.random() < 0.7 else rng.choice([-2, -1, 0, 0, 5, 40])
        scalar = f"{scalar_type}({rng.choice([0.5, 1.25, 2, 3, 0.1, 7])})"
        calls.append(", ".join([*texts, str(sizes[0]), str(small), scalar]))
    return [*"abcd"[: len(arrays)], "n", "k", "x"], calls
