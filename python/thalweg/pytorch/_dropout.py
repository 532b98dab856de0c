"""Dropout draws its mask from PyTorch's generator as eager does, so a seed gives the same mask.

The draw needs only the operand's shape. Apart from the rest of dropout, it runs before the native call
rather than cutting that in two.
"""

import operator
from collections.abc import Sequence

import torch
from torch.fx import Graph, Node
from torch.utils._sympy.interp import sympy_interp
from torch.utils._sympy.reference import PythonReferenceAnalysis

from thalweg.pytorch._description import value_of

aten = torch.ops.aten


@torch.fx.has_side_effect
def draw_mask(shape: Sequence[int], strides: Sequence[int], kept: float) -> torch.Tensor:
    return torch.empty_strided(shape, strides, dtype=torch.bool, device="cpu").bernoulli_(kept)


def draw_masks_apart(graph: Graph) -> None:
    tracer = torch.fx.proxy.GraphAppendingTracer(graph)
    symbols = {
        value_of(node).node.expr: torch.fx.Proxy(node, tracer)
        for node in graph.find_nodes(op="placeholder")
        if isinstance(value_of(node), torch.SymInt)
    }

    def size(number: int | torch.SymInt) -> int | Node:
        found = (
            number
            if isinstance(number, int)
            else sympy_interp(PythonReferenceAnalysis, symbols, number.node.expr)
        )
        return found.node if isinstance(found, torch.fx.Proxy) else int(found)

    for node in graph.find_nodes(op="call_function", target=aten.native_dropout.default):
        operand, rate, is_training = node.args
        result, mask = value_of(node)
        sizes = [each for each in (*mask.shape, *mask.stride()) if isinstance(each, torch.SymInt)]
        is_known = all(each.node.expr.free_symbols <= symbols.keys() for each in sizes)
        if (
            is_training is False
            or not isinstance(rate, float)
            or rate >= 1
            or not is_known
            or not mask.is_cpu
        ):
            continue
        with graph.inserting_before(node):
            drawn = graph.call_function(
                draw_mask, ([*map(size, mask.shape)], [*map(size, mask.stride())], 1 - rate)
            )
            kept = graph.call_function(aten.mul.Tensor, (operand, drawn))
            scaled = graph.call_function(aten.mul.Tensor, (kept, 1 / (1 - rate)))
        for made, value in ((drawn, mask), (kept, result), (scaled, result)):
            made.meta = node.meta | {"val": value}
        for user in list(node.users):
            assert user.target is operator.getitem
            user.replace_all_uses_with((scaled, drawn)[user.args[1]])
            graph.erase_node(user)
        graph.erase_node(node)
