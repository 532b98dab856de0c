"""Decides which nodes of an ATen graph are compiled, and in which native call.

The graph runs as stages, each of them some nodes in eager and then one native call. A node joins the
earliest stage that it can, so there are few calls. Views and sizes belong to no stage: each side that needs
one makes it for itself.
"""

import functools
import operator
from collections.abc import Iterable
from dataclasses import dataclass, field

import torch
from torch.fx import Graph, Node
from torch.utils._pytree import tree_leaves

from thalweg import _core
from thalweg.pytorch import _description
from thalweg.pytorch._description import Sizes, Undescribable, results_of, value_of


@functools.cache
def operators() -> frozenset[str]:
    return frozenset(_core.aten_operators())


@dataclass
class Stage:
    eager: list[Node] = field(default_factory=list)
    native: list[Node] = field(default_factory=list)


def _is_ordered(node: Node) -> bool:
    """Whether it may draw random numbers or have another effect."""
    if getattr(node.target, "namespace", "aten") != "aten":
        return True
    return torch.Tag.nondeterministic_seeded in getattr(node.target, "tags", ()) or node.is_impure()


class Plan:
    def __init__(self, graph: Graph, refused: dict[Node, str]) -> None:
        self.sizes = Sizes()
        self.stages = [Stage()]
        self.floating: set[Node] = set()
        self.reasons: dict[Node, str] = {}  # why an operator runs in eager
        self.stage_of: dict[Node, int] = {}  # of native nodes
        self._refused = refused
        # The first stage whose eager nodes, and whose native call, can read each value.
        self._ready: dict[Node, tuple[int, int]] = {}
        self._last_ordered = 0
        self._position = {node: position for position, node in enumerate(graph.nodes)}
        for node in graph.nodes:
            if node.op != "output":
                self._place(node)

    def _place(self, node: Node) -> None:
        value = value_of(node)
        whole = node.args[0] if node.target is operator.getitem else None
        if node.op == "call_function" and self.sizes.can_work_out(value) and not _is_ordered(node):
            self.floating.add(node)
            self._ready[node] = self._after(node.all_input_nodes)[0], self._after(self._sources([value]))[1]
        elif whole in self.floating:
            self._add_floating(node, node.all_input_nodes)
        elif whole in self.stage_of:
            self._add_native(node, node.all_input_nodes)
        elif isinstance(node.target, torch._ops.OpOverload) and (needed := self._needs(node)) is not None:
            (self._add_floating if node.target.is_view else self._add_native)(node, needed)
        else:
            self._add_eager(node)

    def _after(self, nodes: Iterable[Node]) -> tuple[int, int]:
        ready = [(0, 0), *(self._ready[node] for node in nodes)]
        return max(each[0] for each in ready), max(each[1] for each in ready)

    def _stage(self, number: int) -> Stage:
        while len(self.stages) <= number:
            self.stages.append(Stage())
        return self.stages[number]

    def _add_floating(self, node: Node, needed: list[Node]) -> None:
        self.floating.add(node)
        self._ready[node] = self._after(needed)

    def _add_native(self, node: Node, needed: list[Node]) -> None:
        number = self.stage_of[node] = self._after(needed)[1]
        self._stage(number).native.append(node)
        self._ready[node] = number + 1, number

    def _add_eager(self, node: Node) -> None:
        number = self._after(node.all_input_nodes)[0]
        if node.op == "call_function" and _is_ordered(node):
            number = self._last_ordered = max(number, self._last_ordered)
        if isinstance(node.target, torch._ops.HigherOrderOperator):
            self.reasons[node] = "Thalweg does not look inside it"
        self._stage(number).eager.append(node)
        self._ready[node] = number, number
        self.sizes.learn(node)

    def _sources(self, values: Iterable[object]) -> list[Node]:
        sizes = _description.symbolic_sizes(values)
        return [self.sizes.sources[leaf][0] for size in sizes for leaf in self.sizes.leaves(size.node.expr)]

    def _needs(self, node: Node) -> list[Node] | None:
        """What a native call needs to run the operator, or None if none can."""
        try:
            tensors = self._check(node)
            return node.all_input_nodes + self._sources(tensors)
        except Undescribable as error:
            self.reasons[node] = str(error)
            return None

    def _check(self, node: Node) -> list[torch.Tensor]:
        assert isinstance(node.target, torch._ops.OpOverload)
        if node in self._refused:
            raise Undescribable(self._refused[node])
        if _description.operator_name(node) not in operators():
            raise Undescribable("Thalweg has no such operator")
        results = [each for each in results_of(node) if each is not None]
        operands = [value_of(each) for each in node.all_input_nodes]
        tensors = [
            each for each in operands if not isinstance(each, (int, float, *_description.SYMBOLIC))
        ] + results
        if not results or not all(isinstance(each, torch.Tensor) for each in tensors):
            raise Undescribable("tracing gave no shape for it")
        for tensor in tensors:
            _description.check_tensor(tensor)
        for given in tree_leaves((node.args, node.kwargs)):
            if isinstance(given, complex) or (isinstance(given, int) and not -(2**63) <= given < 2**63):
                raise Undescribable(f"it takes the number {given}")
        if node.kwargs.get("pin_memory"):
            raise Undescribable("it asks for pinned memory")
        return tensors

    def with_views(self, nodes: list[Node]) -> list[Node]:
        """The nodes of a native call, and the views that they read, in order."""
        found = set(nodes)
        pending = list(nodes)
        while pending:
            for each in pending.pop().all_input_nodes:
                if (
                    each in self.floating
                    and each not in found
                    and not isinstance(value_of(each), torch.SymInt)
                ):
                    found.add(each)
                    pending.append(each)
        return sorted(found, key=self._position.__getitem__)

    def outputs(self, number: int) -> list[Node]:
        """The results of a native call that something outside it reads."""
        leaves: dict[Node, bool] = {}
        members = set(self.stages[number].native)
        for node in sorted(members | self.floating, key=self._position.__getitem__, reverse=True):
            is_size = isinstance(value_of(node), torch.SymInt)
            leaves[node] = any(
                leaves[user]
                if user in self.floating
                else user not in members and not (is_size and user in self.stage_of)
                for user in node.users
            )
        return [node for node in self.stages[number].native if leaves[node]]
