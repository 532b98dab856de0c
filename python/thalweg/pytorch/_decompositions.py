"""PyTorch's own definitions of its operators in terms of those that Thalweg has."""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch._decomp import core_aten_decompositions, get_decompositions

from thalweg.pytorch._plan import operators

aten = torch.ops.aten

# Core ATen keeps these whole.
_ALSO = [
    aten._batch_norm_no_update,
    aten._batch_norm_with_update_functional,
    aten._native_batch_norm_legit,
    aten._native_batch_norm_legit_functional,
    aten.batch_norm_backward,
    aten.grid_sampler_2d,
    aten.native_batch_norm,
    aten.native_group_norm,
    aten.upsample_bicubic2d,
    aten.upsample_bilinear2d,
    aten.upsample_nearest1d,
    aten.upsample_nearest2d,
    aten.upsample_nearest3d,
    aten.upsample_trilinear3d,
]


# Optimisers apply these to lists of tensors. One tensor at a time, they fuse.
_FOREACH = (
    "abs add addcdiv addcmul div lerp maximum minimum mul neg norm pow reciprocal sign sqrt sub".split()
)


def _one_by_one(name: str) -> Callable[..., list[torch.Tensor]]:
    def apply(*args: Any, **kwargs: Any) -> Any:
        count = next(len(each) for each in args if isinstance(each, list | tuple))
        rows = [[each[i] if isinstance(each, list | tuple) else each for each in args] for i in range(count)]
        if name in ("addcdiv", "addcmul"):
            return [getattr(torch, name)(*row[:3], value=row[3] if row[3:] else 1) for row in rows]
        function = {"norm": torch.linalg.vector_norm, "maximum": torch.clamp_min, "minimum": torch.clamp_max}
        return [(function.get(name) or getattr(torch, name))(*row, **kwargs) for row in rows]

    return apply


def _foreach() -> dict[Any, Callable[..., Any]]:
    table: dict[Any, Callable[..., Any]] = {}
    for name in _FOREACH:
        packet = getattr(aten, f"_foreach_{name}")
        # Those of addcdiv and addcmul that take a tensor of numbers cannot be traced.
        chosen = [
            each
            for each in packet.overloads()
            if "out" not in each and (each != "Tensor" or "addc" not in name)
        ]
        table |= {getattr(packet, each): _one_by_one(name) for each in chosen}
    return table


@functools.cache
def decompositions() -> dict[Any, Callable[..., Any]]:
    table = dict(core_aten_decompositions()) | get_decompositions(_ALSO) | _foreach()

    def stays(operator: Any) -> bool:
        # A random operator must draw as eager's does. Eager opens a composite one too.
        is_composite = operator.has_kernel_for_dispatch_key(torch.DispatchKey.CompositeImplicitAutograd)
        is_random = torch.Tag.nondeterministic_seeded in operator.tags and not is_composite
        return str(operator).removeprefix("aten.") in operators() or is_random

    return {operator: definition for operator, definition in table.items() if not stays(operator)}
