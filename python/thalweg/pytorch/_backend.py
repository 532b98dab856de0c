"""Dynamo's backend: AOTAutograd makes graphs of ATen operators, and each is compiled."""

import functools
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch._dynamo.backends.common import aot_autograd
from torch._functorch._aot_autograd.utils import make_boxed_func
from torch._functorch.partitioners import min_cut_rematerialization_partition
from torch.fx import GraphModule

from thalweg._errors import CompileError, FallbackWarning, UnsupportedError
from thalweg.pytorch._decompositions import decompositions
from thalweg.pytorch._graph import Compiled, compile_graph

_TARGETS = ("openmp", "sequential")


@dataclass(eq=False)
class Backend:
    target: str = "openmp"
    strict: bool = False
    graphs: list[tuple[str, Compiled]] | None = field(default=None, kw_only=True)  # if a list, it is added to

    def __post_init__(self) -> None:
        if self.target not in _TARGETS:
            raise ValueError(
                f"the target for PyTorch must be one of {', '.join(_TARGETS)}, not {self.target!r}"
            )

    def __call__(self, module: GraphModule, inputs: Sequence[Any]) -> Callable[..., Any]:
        if devices := {each.device.type for each in inputs if isinstance(each, torch.Tensor)} - {"cpu"}:
            self._report(UnsupportedError, f"a graph runs in eager, since it has tensors on {min(devices)}")
            return module.forward
        return aot_autograd(**self.aot_options())(module, inputs)

    def aot_options(self) -> dict[str, Any]:
        compilers = {
            f"{short}_compiler": functools.partial(self._compile, kind)
            for short, kind in (("inference", "inference"), ("fw", "forward"), ("bw", "backward"))
        }
        return compilers | {
            "decompositions": decompositions(),
            "partition_fn": min_cut_rematerialization_partition,
        }

    def _report(self, kind: type[CompileError], message: str) -> None:
        if self.strict:
            raise kind(message)
        warnings.warn(message, FallbackWarning, stacklevel=1)

    def _compile(self, kind: str, module: GraphModule, _: Sequence[Any]) -> Any:
        try:
            compiled = compile_graph(module, self.target)
        except RuntimeError as error:
            if self.graphs is not None:
                raise
            self._report(CompileError, f"a graph runs in eager, since it could not be compiled: {error}")
            module.recompile()
            return make_boxed_func(module.forward)
        if self.graphs is not None:
            self.graphs.append((kind, compiled))
        elif gaps := compiled.gaps():
            self._report(UnsupportedError, "\n  ".join(["these operators run in eager:", *gaps]))
        return make_boxed_func(compiled.module.forward)


def backend(
    module: GraphModule,
    inputs: Sequence[Any],
    *,
    options: dict[str, Any] | None = None,
    mode: str | None = None,
) -> Callable[..., Any]:
    """What `backend="thalweg"` names. The options are `target` and `strict`."""
    if mode not in (None, "default"):
        raise ValueError(f"Thalweg has no mode {mode!r}")
    if unknown := set(options or ()) - {"target", "strict"}:
        raise ValueError(f"Thalweg has no option {min(unknown)!r}; it has target and strict")
    return Backend(**(options or {}))(module, inputs)


def explain(model: Callable[..., Any], /, *args: Any, **kwargs: Any) -> str:
    """Compiles and runs the model once, and says what each of its graphs became."""
    graphs: list[tuple[str, Compiled]] = []
    with torch._functorch.config.patch(force_non_lazy_backward_lowering=True):
        torch.compile(model, backend=Backend(graphs=graphs))(*args, **kwargs)
    lines = []
    for number, (kind, compiled) in enumerate(graphs, 1):
        counts = [call.code.counts() for call in compiled.calls]
        operators = sum(len(call.description.operators) for call in compiled.calls)
        lines.append(
            f"Graph {number}, {kind}: native calls {len(counts)}, operators compiled {operators}, "
            f"kernels run {sum(each[0] for each in counts)}, distinct {sum(each[1] for each in counts)}"
        )
        lines += [f"    in eager: {gap}" for gap in compiled.gaps()]
        if any(call.handed_over for call in compiled.calls):
            lines.append("    A native call handed these inputs over to eager.")
    return "\n".join(lines) or "Dynamo found no graph."
