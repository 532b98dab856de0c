"""Checks one program: everything a caller can observe must be as under NumPy."""

import contextlib
import resource
import tempfile
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from agree import outcome

from .audit import Approximate, Undefined, audit
from .inputs import evaluate


@dataclass(frozen=True)
class Case:
    source: str  # defines `program`
    calls: tuple[str, ...]

    def module(self) -> str:
        return f"import numpy as np\n\n{self.source}\n"


@dataclass(frozen=True)
class Verdict:
    kind: str  # "agree", "wrong", "refused", "crashed", or "invalid" if no call has a right answer
    detail: str = ""
    finished: int = 0  # calls that were compared and ran to the end
    raised: int = 0  # calls that were compared and raised
    launches: int = 0  # of kernels on a device


def same_bits(got: np.ndarray, want: np.ndarray) -> np.ndarray:
    """Tells zeros of either sign apart, but not NaNs."""
    if want.dtype.kind == "c":
        return same_bits(got.real, want.real) & same_bits(got.imag, want.imag)
    if want.dtype.kind != "f":
        return got == want
    return ((got == want) & (np.signbit(got) == np.signbit(want))) | (np.isnan(got) & np.isnan(want))


def difference(got: Any, want: Any, audited: Any = None) -> str | None:
    if type(got) is not type(want):
        return f"type {type(got).__name__} for {type(want).__name__}"
    if isinstance(want, tuple):
        if len(got) != len(want):
            return f"{len(got)} items for {len(want)}"
        problems = enumerate(map(difference, got, want, audited or [None] * len(want)))
        return next((f"item {number}: {problem}" for number, problem in problems if problem), None)
    got, want = np.asarray(got), np.asarray(want)
    if (got.dtype, got.shape) != (want.dtype, want.shape):
        return f"{got.dtype}{got.shape} for {want.dtype}{want.shape}"
    same = same_bits(got, want)
    if isinstance(audited, Approximate):
        same = same | ~np.isfinite(audited.error) | (np.abs(got.astype(complex) - want) <= audited.error)
    if np.all(same):
        return None
    wrong = np.flatnonzero(~np.asarray(same))[:4]
    return f"values {got.ravel()[wrong].tolist()} for {want.ravel()[wrong].tolist()} at {wrong.tolist()}"


def buffers(arguments: tuple) -> tuple:
    """The whole memory under each array, so that a write between its elements shows too."""
    return tuple(a if getattr(a, "base", None) is None else a.base for a in arguments)


def sharing(result: Any, arguments: tuple) -> list[tuple[int, int]]:
    """Pairs of a result and an argument or earlier result that overlap; results are numbered last."""
    values = [*arguments, *(result if isinstance(result, tuple) else [result])]
    arrays = [(number, value) for number, value in enumerate(values) if isinstance(value, np.ndarray)]
    return [
        (i, j)
        for i, a in arrays
        for j, b in arrays
        if max(j + 1, len(arguments)) <= i and np.may_share_memory(a, b)
    ]


@contextlib.contextmanager
def bounded_memory() -> Iterator[None]:
    """An outer product of two long vectors should fail, not swamp the machine."""
    limits = resource.getrlimit(resource.RLIMIT_AS)
    used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    if limits[0] == resource.RLIM_INFINITY:
        resource.setrlimit(resource.RLIMIT_AS, (used + 2**29, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_AS, limits)


def check_call(source: str, call: str, plain: Callable, compiled: Callable) -> Verdict:
    try:
        with bounded_memory():
            audited, audit_error = outcome(audit, (source, evaluate(call)))
    except Undefined:
        return Verdict("invalid")
    expected_arguments, arguments = evaluate(call), evaluate(call)
    want, want_error = outcome(plain, expected_arguments)
    if type(want_error) is NameError or type(audit_error) is not type(want_error):
        return Verdict("invalid")
    got, error = outcome(compiled, arguments)
    if type(error).__module__.startswith("thalweg"):
        return Verdict("refused", f"{type(error).__name__}: {error}")
    # NumPy raises private subclasses of the documented types.
    public = next(c for c in type(want_error).__mro__ if c.__module__ == "builtins")
    if not isinstance(error, public):
        return Verdict("wrong", f"raised {error!r}, NumPy raised {want_error!r}")
    if problem := difference(buffers(arguments), buffers(expected_arguments)):
        return Verdict("wrong", f"arguments: {problem}")
    if problem := difference(got, want, audited):
        return Verdict("wrong", f"result: {problem}")
    if (shared := sharing(got, arguments)) != (expected := sharing(want, expected_arguments)):
        return Verdict("wrong", f"memory is shared by {shared}, in NumPy by {expected}")
    return Verdict("agree", finished=int(error is None), raised=int(error is not None))


def check(case: Case, decorator: Callable[[Callable], Callable]) -> Verdict:
    """All calls go through one compiled function, so a stale specialisation shows."""
    finished = raised = 0
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        path = Path(folder, "program.py")  # the front end reads the source
        path.write_text(case.module())
        namespace = {"__name__": "program", "__file__": str(path)}
        exec(compile(case.module(), path, "exec"), namespace)
        plain = namespace["program"]
        compiled = decorator(plain)
        for number, call in enumerate(case.calls, 1):
            verdict = check_call(case.source, call, plain, compiled)
            if verdict.kind not in ("agree", "invalid"):
                return Verdict(verdict.kind, f"call {number}: {verdict.detail}".replace(f"{folder}/", ""))
            finished += verdict.finished
            raised += verdict.raised
    return Verdict("agree" if finished + raised else "invalid", finished=finished, raised=raised)
