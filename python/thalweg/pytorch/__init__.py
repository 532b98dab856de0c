"""The backend of `torch.compile(model, backend="thalweg")`."""

from thalweg.pytorch._backend import backend, explain
from thalweg.pytorch._export import export

__all__ = ["backend", "explain", "export"]
