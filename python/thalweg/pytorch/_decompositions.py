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


@functools.cache
def decompositions() -> dict[Any, Callable[..., Any]]:
    table = dict(core_aten_decompositions()) | get_decompositions(_ALSO)

    def stays(operator: Any) -> bool:
        # A random operator must draw as eager's does. Eager opens a composite one too.
        is_composite = operator.has_kernel_for_dispatch_key(torch.DispatchKey.CompositeImplicitAutograd)
        is_random = torch.Tag.nondeterministic_seeded in operator.tags and not is_composite
        return str(operator).removeprefix("aten.") in operators() or is_random

    return {operator: definition for operator, definition in table.items() if not stays(operator)}
