"""What a worker runs of a function that was split into blocks. It needs no source of the function."""

import contextlib
import dataclasses
import functools
import os
import threading
from collections.abc import Iterator
from typing import Any

import numpy as np

from thalweg import _core
from thalweg._devices import prepare
from thalweg._errors import make_error

Array = np.ndarray[Any, Any]


class Failure(Exception):
    """A check that failed: its kind, message, details, file and line."""


@dataclasses.dataclass(frozen=True)
class Recipe:
    """All that decides a plan. Each process makes its own from this."""

    version: str
    program: str
    scalars: bytes
    ranks: tuple[tuple[int, int], ...]
    grids: tuple[tuple[tuple[int, ...], ...], ...]
    target: str
    raises: list[object] = dataclasses.field(compare=False)

    def plan(self) -> _core.BlockPlan:
        with _planning, self.raising():
            return _plan(self)

    @contextlib.contextmanager
    def raising(self) -> Iterator[None]:
        """Turns a Failure into the exception that the function would have raised."""
        try:
            yield
        except Failure as failure:
            kind, message, details, file, line = failure.args
            if kind.startswith("raise "):
                error = _core.make_exception(self.raises[int(kind.split()[1])], details)
            else:
                error = make_error(kind, message)
            error.add_note(f'Raised by compiled code from "{file}", line {line}')
            raise error from None


_planning = threading.Lock()


@functools.lru_cache(maxsize=32)
def _plan(recipe: Recipe) -> _core.BlockPlan:
    if recipe.version != _core.version:
        raise RuntimeError(f"a worker has Thalweg {_core.version}, but its client has {recipe.version}")
    prepare(recipe.target)
    verify = os.environ.get("THALWEG_VERIFY") == "1"
    return _core.BlockPlan(
        recipe.program, recipe.scalars, dict(recipe.ranks), recipe.grids, recipe.target, verify
    )


def _addressable(block: object) -> Array:
    if isinstance(block, np.ma.MaskedArray):
        raise TypeError("a Dask array that claims to hold NumPy's arrays has a masked block")
    array = np.asarray(block)
    is_plain = array.flags.aligned and all(stride % array.itemsize == 0 for stride in array.strides)
    return array if is_plain else array.copy()


def cut(block: Array, ranges: tuple[tuple[int, int], ...]) -> Array:
    """A copy, which lets the block be freed."""
    return block[tuple(slice(*each) for each in ranges)].copy()


def run(recipe: Recipe, phase: int, position: tuple[int, ...], pieces: list[Any], *awaited: object) -> Any:
    """For each of the phase's products, a list of its arrays' blocks."""
    with recipe.raising():
        return recipe.plan().run(phase, position, [_addressable(piece) for piece in pieces])


def combine(recipe: Recipe, product: int, *partials: list[Array]) -> list[Array]:
    dense = [[np.require(each, requirements=["C", "A"]) for each in partial] for partial in partials]
    return recipe.plan().combine(product, dense)


def pick(made: Any, *path: int) -> Any:
    """A number leaves as NumPy's scalar, as it does from Dask's own reductions."""
    for position in path:
        made = made[position]
    return made[()] if isinstance(made, np.ndarray) and made.ndim == 0 else made


def run_and_pick(path: tuple[int, ...], *arguments: Any) -> Any:
    return pick(run(*arguments), *path)


def wait(*awaited: object) -> None:
    """Stands for the tasks that it follows."""
