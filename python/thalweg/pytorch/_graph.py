"""Turns an ATen graph into one that makes native calls, and runs in eager what those leave out."""

import operator
import os
from dataclasses import dataclass
from typing import Any

import torch
from torch.fx import Graph, GraphModule, Node, map_arg

from thalweg import _core
from thalweg.pytorch._description import Description, location_of, operator_name, value_of
from thalweg.pytorch._dropout import draw_masks_apart
from thalweg.pytorch._plan import Plan


def _evaluate(spelled: Any) -> Any:
    if not isinstance(spelled, tuple):
        return spelled
    name, *operands = spelled
    return ({"min": min, "max": max}.get(name) or getattr(operator, name))(*map(_evaluate, operands))


def _can_allocate(value: torch.Tensor) -> bool:
    """Sizes are compared as text, since comparing a symbolic one would add a guard."""
    pairs = zip(map(str, value.shape), map(str, value.stride()))
    overlaps = any(stride == "0" and extent not in ("0", "1") for extent, stride in pairs)
    return not overlaps and str(value.storage_offset()) == "0"


class NativeCall:
    """One stage's compiled nodes. They change no tensor, so PyTorch can always run them instead."""

    def __init__(self, plan: Plan, number: int) -> None:
        self.nodes = plan.with_views(plan.stages[number].native)
        self.outputs = plan.outputs(number)
        self.description = Description(self.nodes, self.outputs, plan.sizes)
        self.code = _core.AtenGraph(self.description.tuples)
        self.handed_over = 0

    def refusals(self) -> dict[Node, str]:
        refused = {self.description.operators[number]: why for number, why in self.code.refusals.items()}
        for node in self.outputs:
            if not _can_allocate(value_of(node)):
                maker: Any = node.args[0] if node.target is operator.getitem else node
                refused[maker] = "its result has an unusual layout"
        return refused

    def run(self, *values: Any) -> list[Any]:
        results = self.code.run(values)
        return self._run_in_eager(values) if results is None else results

    def _run_in_eager(self, values: tuple[Any, ...]) -> list[Any]:
        """For sizes that the code does not suit, and wherever an operator may have an error to raise."""
        self.handed_over += 1
        known: dict[Any, Any] = dict(zip([*self.description.scalars, *self.description.inputs], values))

        def find(node: Node) -> Any:
            if node in known:
                return known[node]
            return _evaluate(self.description.sizes.spell(value_of(node).node.expr, known.__getitem__))

        for node in self.nodes:
            # A view may be of a tensor whose strides are not those that were traced.
            target: Any = torch.reshape if node.target is torch.ops.aten.view.default else node.target
            known[node] = target(*map_arg(node.args, find), **map_arg(node.kwargs, find))
        return [known[node] for node in self.outputs]


@dataclass
class Compiled:
    module: GraphModule
    calls: list[NativeCall]
    left: dict[Node, str]  # operators that run in eager, and why

    def gaps(self) -> list[str]:
        """A line for each of those that works on the elements of a tensor."""
        return list(
            dict.fromkeys(describe_gap(node, why) for node, why in self.left.items() if _does_work(node))
        )


def describe_gap(node: Node, why: str) -> str:
    file, line = location_of(node)
    return f"{file}:{line}: {operator_name(node)}: {why}"


def _does_work(node: Node) -> bool:
    """Views, sizes and assertions cost nothing, and random numbers are meant to be PyTorch's."""
    if not isinstance(node.target, torch._ops.OpOverload):
        return True
    gives_tensors = any("Tensor" in str(each.type) for each in node.target._schema.returns)
    return (
        gives_tensors
        and not node.target.is_view
        and torch.Tag.nondeterministic_seeded not in node.target.tags
    )


def plan_calls(graph: Graph) -> tuple[Plan, dict[int, NativeCall]]:
    refused: dict[Node, str] = {}
    while True:
        plan = Plan(graph, refused)
        calls = {number: NativeCall(plan, number) for number, stage in enumerate(plan.stages) if stage.native}
        found = {node: why for call in calls.values() for node, why in call.refusals().items()}
        if not found:
            return plan, calls
        refused |= found


def _residual(graph: Graph, plan: Plan, calls: dict[int, NativeCall]) -> Graph:
    result = Graph()
    made: dict[Node, Node] = {}

    def find(wanted: Node) -> Node:
        pending = [wanted]
        while pending:
            if missing := [
                each for each in pending[-1].all_input_nodes if each not in made and pending[-1] not in made
            ]:
                pending += missing
            elif (node := pending.pop()) not in made:
                made[node] = result.node_copy(node, made.__getitem__)
        return made[wanted]

    def scalar(key: Any) -> Node:
        node, method, axis = (key, "", 0) if isinstance(key, Node) else plan.sizes.sources[key]
        return result.call_method(method, (find(node), axis)) if method else find(node)

    for node in graph.find_nodes(op="placeholder"):
        find(node)
    for number, stage in enumerate(plan.stages):
        for node in stage.eager:
            find(node)
        if call := calls.get(number):
            values = (*map(scalar, call.description.scalars), *map(find, call.description.inputs))
            outputs = result.create_node("call_function", call.run, values, name="native")
            for position, node in enumerate(call.outputs):
                made[node] = result.call_function(operator.getitem, (outputs, position))
    find(graph.output_node())
    return result


def compile_graph(module: GraphModule, target: str) -> Compiled:
    draw_masks_apart(module.graph)
    plan, calls = plan_calls(module.graph)
    for call in calls.values():
        call.code.compile(target, os.environ.get("THALWEG_VERIFY") == "1")
    return Compiled(
        GraphModule(module, _residual(module.graph, plan, calls)), list(calls.values()), plan.reasons
    )
