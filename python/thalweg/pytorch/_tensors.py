"""What src/bindings/aten.cpp needs of PyTorch."""

import torch

# By the IR's names.
DTYPES = {
    "bool": torch.bool,
    "i8": torch.int8,
    "i16": torch.int16,
    "i32": torch.int32,
    "i64": torch.int64,
    "u8": torch.uint8,
    "f16": torch.float16,
    "bf16": torch.bfloat16,
    "f32": torch.float32,
    "f64": torch.float64,
}
EXCHANGE = torch.Tensor.__dlpack_c_exchange_api__

# Unlike torch.empty_strided, this ignores the default device.
empty = torch._C._dynamo.guards._empty_strided_cpu  # type: ignore[attr-defined]
is_lazy = torch.Tensor.is_neg


def fill(target: torch.Tensor, source: torch.Tensor) -> bool:
    """Copies a tensor into the layout that the code was compiled for, unless elements overlap in that."""
    if not torch._prims_common.is_non_overlapping_and_dense_or_false(target):
        return False
    target.copy_(source.detach())
    return True
