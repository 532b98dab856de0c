"""Reads nodes of an ATen graph into the tuples that src/bindings/aten_description.cpp takes."""

import functools
import operator
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import sympy
import torch
from torch.fx import Node
from torch.utils._sympy import functions

from thalweg.pytorch._tensors import DTYPES

TYPE_NAMES = {dtype: name for name, dtype in DTYPES.items()}
SYMBOLIC = (torch.SymInt, torch.SymFloat, torch.SymBool)

_OPERATIONS = {
    sympy.Add: "add",
    sympy.Mul: "mul",
    sympy.Min: "min",
    sympy.Max: "max",
    functions.Min: "min",
    functions.Max: "max",
    functions.FloorDiv: "floordiv",
    functions.CleanDiv: "floordiv",
    functions.Mod: "mod",
    functions.PythonMod: "mod",
}
_HIGHEST_POWER = 8
# These say nothing that the result's own description does not.
_IGNORED = (torch.dtype, torch.device, torch.layout, torch.memory_format)


class Undescribable(Exception):
    """The node cannot be handed to the compiler. The message says why."""


def value_of(node: Node) -> Any:
    """The fake tensor, symbolic number or tuple of those that tracing found."""
    return node.meta.get("val")


def results_of(node: Node) -> Sequence[Any]:
    value = value_of(node)
    return value if isinstance(value, tuple | list) else [value]


def operator_name(node: Node) -> str:
    return str(node.target).removeprefix("aten.")


def location_of(node: Node) -> tuple[str, int]:
    """The innermost line outside PyTorch itself."""
    frames = re.findall(r'File "(.*)", line (\d+)', node.meta.get("stack_trace") or "")
    own = os.path.dirname(torch.__file__) + os.sep
    file, line = ([("<graph>", 0)] + frames + [each for each in frames if not each[0].startswith(own)])[-1]
    return file, int(line)


class Sizes:
    """Where each symbolic size can be read when the graph runs."""

    def __init__(self) -> None:
        # To the node that is the size, or to a tensor, its method `size` or `stride`, and an axis.
        self.sources: dict[sympy.Expr, tuple[Node, str, int]] = {}
        self._solved: dict[sympy.Expr, tuple[sympy.Expr, int, int]] = {}

    def learn(self, node: Node) -> None:
        value = value_of(node)
        found = [(value, "", 0)]
        if isinstance(value, torch.Tensor) and value.layout == torch.strided:
            found = [
                (n, how, axis) for how in ("size", "stride") for axis, n in enumerate(getattr(value, how)())
            ]
        for number, how, axis in found:
            if isinstance(number, torch.SymInt):
                self.sources.setdefault(number.node.expr, (node, how, axis))
                self._solve(number.node.expr)

    def _solve(self, size: sympy.Expr) -> None:
        """A backward graph may be given `2 * s + 1`, and never `s`."""
        offset, multiple = size.as_coeff_Add()
        factor, symbol = multiple.as_coeff_Mul()
        if symbol.is_Symbol and factor.is_Integer and factor > 0 and offset.is_Integer:
            self._solved.setdefault(symbol, (size, int(factor), int(offset)))

    def spell(self, expression: sympy.Expr, leaf: Callable[[sympy.Expr], Any]) -> Any:
        """The expression as operations on sizes that have sources, each as `leaf` gives it."""
        if expression.is_Integer:
            return int(expression)
        name, parts = _OPERATIONS.get(expression.func), expression.args
        if expression.func is sympy.Pow and expression.exp in range(1, _HIGHEST_POWER + 1):
            name, parts = "mul", [expression.base] * int(expression.exp)
        # Parts are better than the whole, since they show which sizes agree.
        if (
            name
            and expression.is_integer
            and (expression not in self.sources or all(map(self._knows, parts)))
        ):
            return functools.reduce(lambda a, b: (name, a, b), (self.spell(part, leaf) for part in parts))
        if expression in self.sources:
            return leaf(expression)
        if expression not in self._solved:
            raise Undescribable(f"the size {expression} cannot be worked out")
        size, factor, offset = self._solved[expression]
        return "floordiv", ("sub", leaf(size), offset), factor

    def leaves(self, expression: sympy.Expr) -> list[sympy.Expr]:
        found: list[sympy.Expr] = []
        self.spell(expression, found.append)
        return found

    def _knows(self, expression: sympy.Expr) -> bool:
        try:
            self.leaves(expression)
        except Undescribable:
            return False
        return True

    def can_work_out(self, value: Any) -> bool:
        return isinstance(value, torch.SymInt) and self._knows(value.node.expr)


def symbolic_sizes(values: Iterable[Any]) -> Iterator[torch.SymInt]:
    for value in values:
        numbers = (*value.shape, *value.stride()) if isinstance(value, torch.Tensor) else (value,)
        yield from (number for number in numbers if isinstance(number, torch.SymInt))


def check_tensor(value: torch.Tensor) -> None:
    if value.device.type != "cpu":
        raise Undescribable(f"a tensor is on {value.device.type}")
    if value.dtype not in TYPE_NAMES:
        raise Undescribable(f"a tensor is of {value.dtype}")
    if value.layout != torch.strided or value.is_nested:
        raise Undescribable("a tensor is not strided")


def _typical(number: int | torch.SymInt) -> int:
    if isinstance(number, int):
        return number
    expression = number.node.expr
    hint = number.node.hint
    return int(expression.xreplace(dict.fromkeys(expression.free_symbols, 64)) if hint is None else hint)


class Description:
    """Of some nodes in order. Whatever else they read becomes a scalar or an input."""

    def __init__(
        self, nodes: Sequence[Node], outputs: Sequence[Node], sizes: Sizes, inputs: Sequence[Node] = ()
    ) -> None:
        self.sizes = sizes
        self.scalars: dict[sympy.Expr | Node, int] = {}  # a size, or a node that gives another number
        self.guards: list[Any] = []
        members = set(nodes)
        read = (each for node in nodes for each in node.all_input_nodes if each not in members)
        self.inputs = [
            each for each in dict.fromkeys([*inputs, *read]) if isinstance(value_of(each), torch.Tensor)
        ]
        self.numbers = {node: number for number, node in enumerate(self.inputs)}
        self.operators = [node for node in nodes if node.target is not operator.getitem]
        count = len(self.inputs)
        for node in nodes:
            if node.target is operator.getitem:
                whole, position = node.args
                assert isinstance(whole, Node) and isinstance(position, int)
                self.numbers[node] = self.numbers[whole] + position
            else:
                self.numbers[node] = count
                count += len(results_of(node))
        described = (
            [self._boundary(node) for node in self.inputs],
            [self._node(node) for node in self.operators],
            [(self.numbers[node], self._boundary(node)) for node in outputs],
        )
        types = [self._scalar_type(each) for each in self.scalars]
        self.tuples = (types, self.guards, *described, TYPE_NAMES[torch.get_default_dtype()])

    @staticmethod
    def _scalar_type(scalar: sympy.Expr | Node) -> str:
        value = value_of(scalar) if isinstance(scalar, Node) else 0
        if isinstance(value, bool | torch.SymBool):
            return "bool"
        return "f64" if isinstance(value, float | torch.SymFloat) else "i64"

    def _scalar(self, key: sympy.Expr | Node) -> tuple[str, int]:
        return "scalar", self.scalars.setdefault(key, len(self.scalars))

    def _range(self, leaf: sympy.Expr, number: torch.SymInt) -> Any:
        known = number.node.shape_env
        return None if known is None else known.var_to_range.get(leaf)

    def _boundary(self, node: Node) -> tuple[Any, ...]:
        """The layout of an input or an output."""
        return self._tensor(value_of(node))

    def _size(self, number: int | torch.SymInt) -> Any:
        if isinstance(number, int):
            return number

        def scalar(leaf: sympy.Expr) -> tuple[str, int]:
            if leaf not in self.scalars and (known := self._range(leaf, number)) is not None:
                if known.lower.is_Integer and known.lower >= 0:
                    self.guards.append(("le", int(known.lower), self._scalar(leaf)))
                if known.upper.is_Integer and 0 <= known.upper < 2**62:
                    self.guards.append(("le", self._scalar(leaf), int(known.upper)))
            return self._scalar(leaf)

        return self.sizes.spell(number.node.expr, scalar)

    def _tensor(self, value: torch.Tensor) -> tuple[Any, ...]:
        strides = [_typical(stride) for stride in value.stride()]
        # An axis that does not move through memory counts as the slowest.
        moves = [stride != 0 and _typical(extent) != 1 for stride, extent in zip(strides, value.shape)]
        order = sorted(range(value.ndim), key=lambda axis: (moves[axis], -strides[axis] * moves[axis]))
        shape = list(map(self._size, value.shape))
        return TYPE_NAMES[value.dtype], shape, list(map(self._size, value.stride())), order

    def _argument(self, given: Any) -> Any:
        if isinstance(given, list | tuple):
            return list(map(self._argument, given))
        if not isinstance(given, Node):
            return None if isinstance(given, _IGNORED) else given
        value = value_of(given)
        if isinstance(value, torch.Tensor):
            return "tensor", self.numbers[given]
        return self._size(value) if self.sizes.can_work_out(value) else self._scalar(given)

    def _node(self, node: Node) -> tuple[Any, ...]:
        assert isinstance(node.target, torch._ops.OpOverload)
        schema = node.target._schema.arguments
        given = {each.name: each.default_value for each in schema}
        given |= {each.name: value for each, value in zip(schema, node.args)} | dict(node.kwargs)
        arguments = {name: self._argument(value) for name, value in given.items()}
        results = [None if each is None else self._tensor(each) for each in results_of(node)]
        file, line = location_of(node)
        return operator_name(node), arguments, results, os.fsencode(file), line
