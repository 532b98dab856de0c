"""Random stencil programs on random chunks, against NumPy: `python random_blocks.py FIRST_SEED END_SEED`."""

import random
import runpy
import sys
import tempfile
from pathlib import Path

import dask
import dask.array as da
import numpy as np

import thalweg


def window(dice, rank, margin):
    starts = [dice.randint(0, margin) for _ in range(rank)]
    return ", ".join(f"{start}:{start - margin or ''}" for start in starts)


def statement(dice, rank, names):
    """Keeps each variable's shape, and its values whole and small, so that no sum depends on its order."""
    a, b, target = (dice.choice(names) for _ in range(3))
    axis, margin = dice.randrange(rank), dice.randint(1, 3)
    one, two, three = (window(dice, rank, margin) for _ in range(3))
    mode = dice.choice(["constant", "edge", "wrap", "reflect", "symmetric"])
    reduction = dice.choice(["sum", "max", "min"])
    along = "(" + "slice(None), " * axis
    forms = [
        f"{target} = {a} + np.roll({b}, {dice.choice([-2, -1, 1, 3, 10])}, {axis})",
        f"{target} = {target}.copy(); {target}[{one}] = {a}[{two}] - {b}[{three}]",
        f"{target} = {target}.copy(); {target}[{one}] += {a}[{two}]",
        f"t = np.zeros_like({a}); t[{one}] = {a}[{two}] + {b}[{three}]; {target} = t",
        f"t = np.pad({a}, {margin}, mode='{mode}'); {target} = t[{window(dice, rank, 2 * margin)}] - {b}",
        f"{target} = ({a} - {b}.{reduction}(axis={axis}, keepdims=True)) % 17",
        f"{target} = ({a} + {b}[{one}].{reduction}()) % 13",
        f"{target} = np.flip({a}, {axis}) - {b}",
        f"{target} = np.where({a} > {b}, {a}, np.arange({a}.shape[-1]))",
        f"{target} = {target}.copy(); {target}[{along}0,)] = {a}[{along}{dice.choice([1, -1])},)]",
        f"{target} = {target}.copy()\n    for _ in range(steps):\n"
        f"        {target}[{one}] = ({target}[{two}] + {target}[{three}] + 1) % 11",
    ]
    return dice.choice(forms)


def program(dice, rank):
    lines = [statement(dice, rank, "uv") for _ in range(dice.randint(1, 4))]
    results = ["u", "v", "u.sum()", f"v[{window(dice, rank, 2)}]", "(u * v).max(axis=0)", "v[::2].T"]
    lines.append(f"return {', '.join(dice.sample(results, 2))}, u + v")
    return "import numpy as np\n\n\ndef case(u, v, steps):\n" + "".join(f"    {line}\n" for line in lines)


def random_chunks(dice, shape):
    def sizes(extent):
        ends = sorted(dice.choices(range(extent + 1), k=dice.choice([0, 1, 2, 4])))
        return tuple(np.diff([0, *ends, extent]).tolist())

    return tuple(map(sizes, shape))


def check(seed, folder):
    dice, values = random.Random(seed), np.random.default_rng(seed)
    rank = dice.choice([1, 2, 2, 3])
    path = Path(folder, f"case{seed}.py")
    path.write_text(program(dice, rank))
    plain = runpy.run_path(str(path))["case"]
    compiled = thalweg.native(plain, strict=True)
    # The larger size has blocks whose inside is read in place.
    for low, high in (11, 20), [(20000, 30000), (150, 250), (35, 45)][rank - 1]:
        shape = tuple(dice.randint(low, high) for _ in range(rank))
        arrays = [values.integers(-9, 9, shape).astype(float) for _ in range(2)]
        chunks = [random_chunks(dice, shape) for _ in arrays]
        lazy = [da.from_array(array, dice.choice([chunks[0], own])) for array, own in zip(arrays, chunks)]
        steps = dice.choice([0, 2, 12])
        got = dask.compute(*compiled(*lazy, steps), scheduler="sync")
        for mine, numpys in zip(got, plain(*arrays, steps), strict=True):
            story = f"seed {seed}, chunks {[each.chunks for each in lazy]}\n{path.read_text()}"
            np.testing.assert_array_equal(mine, numpys, story, strict=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for number in range(int(sys.argv[1]), int(sys.argv[2])):
            print(number, flush=True)
            check(number, scratch)
