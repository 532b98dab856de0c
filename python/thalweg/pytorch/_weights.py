"""An export's weights, as a safetensors file in which every array is aligned."""

import json
from pathlib import Path

import torch

VERSION = "1"
_ALIGNMENT = 64
_NAMES = {
    torch.bool: "BOOL",
    torch.int8: "I8",
    torch.int16: "I16",
    torch.int32: "I32",
    torch.int64: "I64",
    torch.uint8: "U8",
    torch.float16: "F16",
    torch.bfloat16: "BF16",
    torch.float32: "F32",
    torch.float64: "F64",
}


def _identity(tensor: torch.Tensor) -> object:
    return tensor.data_ptr(), tensor.dtype, tensor.shape, tensor.stride()


class WeightsFile:
    """`start` is all that comes before the arrays, and `offsets` says where in the file each name's lies."""

    def __init__(self, tensors: dict[str, torch.Tensor]) -> None:
        # Tied weights are stored once.
        first_names = {_identity(tensor): name for name, tensor in reversed(tensors.items())}
        # The format allows no gaps, so the arrays whose sizes spoil the alignment come last.
        names = sorted(
            first_names.values(),
            key=lambda name: (tensors[name].nbytes % _ALIGNMENT != 0, -tensors[name].itemsize, name),
        )
        self._stored = [tensors[name] for name in names]
        index: dict[str, object] = {"__metadata__": {"format": "pt", "thalweg": VERSION}}
        starts, end = {}, 0
        for name, tensor in zip(names, self._stored):
            starts[name], end = end, end + tensor.nbytes
            index[name] = {
                "dtype": _NAMES[tensor.dtype],
                "shape": list(tensor.shape),
                "data_offsets": [starts[name], end],
            }
        text = json.dumps(index).encode()
        text += b" " * (-(8 + len(text)) % _ALIGNMENT)
        self.start = len(text).to_bytes(8, "little") + text
        self.size = len(self.start) + end
        self.offsets = {
            name: len(self.start) + starts[first_names[_identity(tensor)]] for name, tensor in tensors.items()
        }

    def write(self, path: Path) -> None:
        # A process may have the old file mapped, and the model itself may have been loaded from it.
        unfinished = path.with_name(path.name + ".part")
        with unfinished.open("wb") as file:
            file.write(self.start)
            for tensor in self._stored:
                file.write(tensor.detach().contiguous().view(-1).view(torch.uint8).numpy().data)
        unfinished.replace(path)
