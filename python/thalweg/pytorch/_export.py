"""Writes a `torch.export` program as a library, its header and a file of weights."""

import os
from pathlib import Path
from typing import Any

import torch
from torch.export import ExportedProgram
from torch.export.graph_signature import InputKind, OutputKind
from torch.fx import Graph, Node

from thalweg import _core
from thalweg._errors import UnsupportedError
from thalweg._export import checked_path, write_files
from thalweg.pytorch._decompositions import decompositions
from thalweg.pytorch._description import Description, Undescribable, check_tensor, value_of
from thalweg.pytorch._graph import describe_gap, plan_calls
from thalweg.pytorch._weights import WeightsFile


class _Dense(Description):
    """C passes row-major arrays, and sizes keep to the program's own ranges."""

    def __init__(self, program: ExportedProgram, *rest: Any) -> None:
        self.ranges = program.range_constraints
        super().__init__(*rest)

    def _range(self, leaf: Any, number: torch.SymInt) -> Any:
        return self.ranges.get(leaf)

    def _boundary(self, node: Node) -> tuple[Any, ...]:
        name, shape, _, _ = self._tensor(value_of(node))
        strides: list[Any] = [1] * len(shape)
        for axis in reversed(range(len(shape) - 1)):
            strides[axis] = "mul", strides[axis + 1], shape[axis + 1]
        return name, shape, strides, list(range(len(shape)))


def _results(program: ExportedProgram) -> list[Node]:
    for each in program.graph_signature.output_specs:
        if each.kind != OutputKind.USER_OUTPUT:
            raise UnsupportedError(f"cannot export a program that changes {each.target}")
    results = program.graph.output_node().all_input_nodes
    flat: Any = program.graph.output_node().args[0]
    if not all(isinstance(value_of(each), torch.Tensor) for each in results) or not results:
        raise UnsupportedError("cannot export a program whose results are not tensors")
    return [each for each in flat if isinstance(each, Node)]


def _describe(program: ExportedProgram, graph: Graph) -> Description:
    plan, _ = plan_calls(graph)
    if left := [node for stage in plan.stages for node in stage.eager if node.op != "placeholder"]:
        gaps = [describe_gap(node, plan.reasons.get(node, "it is no operator")) for node in left]
        raise UnsupportedError("\n  ".join(["cannot export these operators:", *dict.fromkeys(gaps)]))
    inputs = [node for node in graph.find_nodes(op="placeholder") if isinstance(value_of(node), torch.Tensor)]
    try:
        for node in inputs:
            check_tensor(value_of(node))
        nodes = [
            node
            for node in graph.nodes
            if node.op == "call_function" and not plan.sizes.can_work_out(value_of(node))
        ]
        return _Dense(program, nodes, _results(program), plan.sizes, inputs)
    except Undescribable as error:
        raise UnsupportedError(f"cannot export the program, since {error}") from None


def export(
    program: ExportedProgram, path: str | os.PathLike[str], *, name: str = "model", tuned: bool = False
) -> tuple[Path, Path, Path]:
    """Writes C source or a shared library, as `path` ends in .c or .so, with a header and the weights
    beside it. Returns the three paths."""
    path = checked_path(path)
    program = program.run_decompositions(decompositions())
    graph = program.graph
    # The C function's types say as much.
    for node in graph.find_nodes(op="call_function", target=torch.ops.aten._assert_tensor_metadata.default):
        graph.erase_node(node)
    description = _describe(program, graph)
    stored = {**program.state_dict, **program.constants}
    targets = {
        each.arg.name: each.target
        for each in program.graph_signature.input_specs
        if each.kind != InputKind.USER_INPUT
    }
    weights = WeightsFile(
        {
            str(targets[node.name]): stored[targets[node.name]]
            for node in description.inputs
            if node.name in targets
        }
    )
    inputs = [
        weights.offsets[str(targets[node.name])] if node.name in targets else node.name
        for node in description.inputs
    ]
    library = path.name if path.suffix == ".so" else ""
    header, code = _core.export_aten(
        description.tuples, inputs, weights.start, weights.size, name, bool(tuned), library
    )
    weights.write(path.with_suffix(".safetensors"))
    return *write_files(path, header, code), path.with_suffix(".safetensors")
