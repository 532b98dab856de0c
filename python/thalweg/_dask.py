"""Takes the calls that have Dask arrays, and turns their plans into graphs. See docs/dask.md."""

import collections
import dataclasses
import itertools
import math
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from thalweg import _blocks, _core
from thalweg._errors import UnsupportedError

FAN_IN = 8  # of the tree that combines partial results
DEEPEST = 4  # nesting of the tuples, lists and dicts that are searched for Dask arrays

Key = tuple[Any, ...]


def _replaced(value: Any, change: Callable[[Any], Any], depth: int = 0) -> Any:
    """The value with each Dask array changed. What holds none is not copied."""
    if isinstance(value, sys.modules["dask.array"].Array):
        return change(value)
    is_named = isinstance(value, tuple) and hasattr(value, "_make")
    if not (type(value) in (tuple, list, dict) or is_named) or depth > DEEPEST or len(value) > 64:
        return value
    old = list(value.values() if isinstance(value, dict) else value)
    new = [_replaced(item, change, depth + 1) for item in old]
    if all(a is b for a, b in zip(old, new, strict=True)):
        return value
    if isinstance(value, dict):
        return dict(zip(value, new, strict=True))
    return value._make(new) if is_named else type(value)(new)


def has_arrays(args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
    if not hasattr(sys.modules.get("dask.array"), "Array"):
        return False
    return any(_replaced(each, lambda _: None) is not each for each in (args, kwargs))


class Split:
    """A call's plan. Making one raises UnsupportedError, or what the call is certain to raise."""

    def __init__(self, native: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self.native = native
        self.originals: dict[int, Any] = {}
        stand_ins = _replaced(args, self._placeholder), _replaced(kwargs, self._placeholder)
        self.call = _core.BlockCall(native, *stand_ins)
        self.inputs = [self.originals.get(id(array), array) for array in self.call.arrays]
        grids = tuple(
            tuple(
                (0, *itertools.accumulate(sizes))
                for sizes in getattr(array, "chunks", None) or zip(array.shape)
            )
            for array in self.inputs
        )
        self.recipe = _blocks.Recipe(
            _core.version,
            self.call.program(),
            self.call.scalars(),
            tuple(sorted(self.call.ranks.items())),
            grids,
            self.call.target,
            self.call.raises(),
        )
        self.plan = self.recipe.plan()

    def _placeholder(self, array: Any) -> Any:
        if type(array._meta) is not np.ndarray and not isinstance(array._meta, np.generic):
            what = f"blocks that are not NumPy's arrays but {type(array._meta).__name__}"
        elif math.isnan(array.size):
            what = "an array whose chunk sizes are unknown; call its compute_chunk_sizes() first"
        elif (made := _core.placeholder(array.shape, array.dtype)) is None:
            what = f"an array of dtype {array.dtype} and shape {array.shape}"
        else:
            self.originals[id(made)] = array
            return made
        code = getattr(self.native.__wrapped__, "__code__", None)
        file, line = (code.co_filename, code.co_firstlineno) if code else ("", 0)
        error = UnsupportedError(f"{file}:{line}: cannot split into blocks {what}")
        vars(error).update(file=file, line=line)
        raise error

    def result(self) -> Any:
        import dask

        arrays = _Graph(self).arrays
        results: list[Any] = [arrays[each] if isinstance(each, int) else each for each in self.plan.results()]
        is_lazy = [isinstance(each, int) for each in self.plan.results()]
        eager = {cell: results[cell] for cell in self.call.eager_results() if is_lazy[cell]}
        # With no lazy result to raise them later, checks must run now.
        verdict = self.plan.verdict()
        checks = [arrays[verdict]] if verdict is not None and not any(is_lazy) else []
        for cell, value in dask.compute(eager, checks)[0].items() if eager or checks else ():
            results[cell] = np.asarray(value).tobytes()
        return self.call.build(results)

    def describe(self) -> list[str]:
        products, stored = self.plan.products(), self.plan.stored()
        lines = []
        for number, (counts, made, _) in enumerate(self.plan.phases()):
            tasks = math.prod(counts)
            lines.append(f"phase {number + 1}: {tasks} task{'s' * (tasks != 1)}")
            for kind, arrays, line in (products[each] for each in made):
                shape = tuple(ends[-1] for ends in stored[arrays[0]][1]) if arrays else ()
                what = {
                    "blocks": f"makes an array of shape {shape}" if shape else "makes a number",
                    "partials": f"makes partial results of the reduction at line {line}",
                    "checks": f"runs the checks at line {line}",
                }
                lines.append(f"    {what[kind]}")
            pieces = self.plan.task(number, [count // 2 for count in counts])[0]
            halos = sum(bool(ranges) for *_, ranges in pieces)
            lines.append(
                f"    a task in the middle reads whole blocks: {len(pieces) - halos}, and halos: {halos}"
            )
        return lines


class _Graph:
    """Makes a Dask array of each array that a plan stores."""

    def __init__(self, split: Split) -> None:
        import dask.array as da
        from dask.base import tokenize
        from dask.task_spec import DataNode, TaskRef

        self.plan = split.plan
        self.products, self.stored = self.plan.products(), self.plan.stored()
        self.arrays = {
            number: each if isinstance(each, da.Array) else da.from_array(np.array(each), chunks=-1)
            for number, each in enumerate(split.inputs)
        }
        fields = [getattr(split.recipe, each.name) for each in dataclasses.fields(split.recipe)]
        self.token = tokenize(fields, [each.name for each in self.arrays.values()])
        self.prefix = getattr(split.native, "__name__", "native").strip("<>")
        self.layers: dict[str, dict[Key, Any]] = {}
        self.dependencies: dict[str, set[str]] = {}
        for each in self.arrays.values():
            graph = each.__dask_graph__()
            self.layers.update(graph.layers)
            self.dependencies.update(graph.dependencies)
        recipe = (self._name("plan"), 0)
        self._add(DataNode(recipe, split.recipe))
        self.recipe = TaskRef(recipe)
        self.checks: dict[int, list[Key]] = collections.defaultdict(list)
        for number, phase in enumerate(self.plan.phases()):
            self._add_phase(number, *phase)

    def _name(self, role: str) -> str:
        return f"{self.prefix}-{role}-{self.token}"

    def _add(self, node: Any) -> Key:
        key: Key = node.key
        self.layers.setdefault(key[0], {})[key] = node
        self.dependencies.setdefault(key[0], set()).update(
            each[0] for each in node.dependencies if each[0] != key[0]
        )
        return key

    def _piece(self, phase: int, array: int, block: tuple[int, ...], ranges: Any) -> Any:
        from dask.task_spec import Task, TaskRef

        key = (self.arrays[array].name, *block)
        if ranges:
            halo = (self._name(f"halo{phase}"), array, *block, *itertools.chain(*ranges))
            key = self._add(Task(halo, _blocks.cut, TaskRef(key), ranges))
        return TaskRef(key)

    def _add_phase(self, phase: int, counts: list[int], products: list[int], awaited: list[int]) -> None:
        from dask.task_spec import List, Task, TaskRef

        gates = []
        if awaited:
            passed = [TaskRef(key) for each in awaited for key in self.checks[each]]
            gates = [TaskRef(self._add(Task((self._name(f"checked{phase}"), 0), _blocks.wait, *passed)))]
        partials: dict[tuple[int, Key], list[Key]] = collections.defaultdict(list)
        for position in itertools.product(*map(range, counts)):
            pieces, blocks = self.plan.task(phase, position)
            arguments = (
                self.recipe,
                phase,
                position,
                List(*(self._piece(phase, *each) for each in pieces)),
                *gates,
            )
            parts: list[tuple[Key, tuple[int, ...]]] = []
            for place, (product, block) in enumerate(zip(products, blocks, strict=True)):
                kind, arrays, _ = self.products[product]
                if kind == "blocks":
                    parts.append(((self._name(f"array{arrays[0]}"), *block), (place, 0)))
                else:
                    parts.append(((self._name(f"{kind}{phase}"), product, *position), (place,)))
                    (partials[product, block] if kind == "partials" else self.checks[product]).append(
                        parts[-1][0]
                    )
            if len(parts) == 1:
                self._add(Task(parts[0][0], _blocks.run_and_pick, parts[0][1], *arguments))
                continue
            whole = self._add(Task((self._name(f"phase{phase}"), 0, *position), _blocks.run, *arguments))
            for key, path in parts:
                self._add(Task(key, _blocks.pick, TaskRef(whole), *path))
        for (product, block), keys in partials.items():
            self._add_tree(product, block, keys)
        self._add_arrays([array for product in products for array in self.products[product][1]])

    def _add_tree(self, product: int, block: Key, keys: list[Key]) -> None:
        from dask.task_spec import Task, TaskRef

        depth = 0
        while len(keys) > 1:
            depth += 1
            groups = [map(TaskRef, keys[start : start + FAN_IN]) for start in range(0, len(keys), FAN_IN)]
            name = self._name(f"combine{product}")
            keys = [
                self._add(Task((name, depth, number, *block), _blocks.combine, self.recipe, product, *group))
                for number, group in enumerate(groups)
            ]
        for member, array in enumerate(self.products[product][1]):
            self._add(Task((self._name(f"array{array}"), *block), _blocks.pick, TaskRef(keys[0]), member))

    def _add_arrays(self, numbers: list[int]) -> None:
        import dask.array as da
        from dask.highlevelgraph import HighLevelGraph

        graph = HighLevelGraph(dict(self.layers), dict(self.dependencies))
        self.layers.update(graph.layers)
        for number in numbers:
            dtype, grid = self.stored[number]
            chunks = tuple(tuple(b - a for a, b in itertools.pairwise(ends)) for ends in grid)
            meta = np.empty((0,) * len(grid), dtype)
            self.arrays[number] = da.Array(graph, self._name(f"array{number}"), chunks, meta=meta)


def call(native: Any, earlier: tuple[str, str, int], must_raise: bool, /, *args: Any, **kwargs: Any) -> Any:
    """What cannot be split runs on Dask's own operations, as it would without the decorator."""
    if not has_arrays(args, kwargs):  # a dict that held some in an earlier call
        return native._refuse(*earlier, True, must_raise, args, kwargs)(*args, **kwargs)
    try:
        split = Split(native, args, kwargs)
    except UnsupportedError as error:
        refusal = str(error), vars(error)["file"], vars(error)["line"]
    else:
        return split.result()
    return native._refuse(*refusal, True, must_raise, args, kwargs)(*args, **kwargs)


def explain(native: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> str:
    try:
        lines = Split(native, args, kwargs).describe()
    except UnsupportedError as error:
        return f"{native._name} is not split: {error}"
    return "\n".join([f"{native._name} is split into blocks.", *lines])
