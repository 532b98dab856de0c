"""Runs a program under NumPy with every operation watched, to learn what a compiler owes it.

A result that may differ in its last bits, such as a regrouped sum or an elementary function, becomes an
Approximate with an error bound. Adding, scaling and returning it are fine. Any other use, and anything
that NumPy leaves to the platform, raises Undefined: that call has no single right answer.
"""

import ast
import functools
import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

ELEMENTARY = {
    "exp",
    "expm1",
    "log",
    "log1p",
    "log2",
    "sin",
    "cos",
    "tan",
    "tanh",
    "arctan",
    "arctan2",
    "hypot",
}
EXTREMES = {"minimum", "maximum", "min", "max", "amin", "amax", "clip"}
ORDERING = EXTREMES | {"argmin", "argmax", "lt", "le", "gt", "ge", "sign"}
SYNONYMS = {"multiply": "mul", "subtract": "sub", "divide": "truediv", "absolute": "abs", "dot": "matmul"}
OPERATORS = {
    ast.Add: "add",
    ast.Sub: "sub",
    ast.Mult: "mul",
    ast.Div: "truediv",
    ast.FloorDiv: "floordiv",
    ast.Mod: "mod",
    ast.Pow: "pow",
    ast.MatMult: "matmul",
    ast.LShift: "lshift",
    ast.RShift: "rshift",
    ast.BitAnd: "__and__",
    ast.BitOr: "__or__",
    ast.BitXor: "xor",
    ast.Eq: "eq",
    ast.NotEq: "ne",
    ast.Lt: "lt",
    ast.LtE: "le",
    ast.Gt: "gt",
    ast.GtE: "ge",
}


class Undefined(BaseException):
    """Not an Exception, so that it is never taken for the program's own error."""


def forbid(condition: Any, reason: str) -> None:
    if condition:
        raise Undefined(reason)


@dataclass(eq=False)
class Approximate:
    value: Any
    error: Any  # the bound for each element; not finite where nothing is promised

    def refuse(self, *arguments: Any, **keywords: Any) -> Any:
        raise Undefined("an approximate value is used where its last bits matter")

    __array__ = __bool__ = __getattr__ = __getitem__ = __index__ = __iter__ = __neg__ = __invert__ = refuse


def kind(value: Any) -> str:
    return np.asarray(value).dtype.kind


def magnitude(value: Any) -> Any:
    wide = np.asarray(value, np.complex128)
    return np.abs(wide.real) + np.abs(wide.imag)


def approximate(value: Any, roundings: float, scale: Any = None, inherited: Any = 0.0) -> Approximate:
    limits = np.finfo(np.asarray(value).dtype)
    scale = magnitude(value) if scale is None else scale
    error = roundings * (float(limits.eps) * scale + float(limits.smallest_subnormal)) + inherited
    near_overflow = (scale > float(limits.max) / 2) & np.isfinite(scale)
    # A real infinity or NaN is owed exactly, unless it came from a value that was already uncertain.
    owed = ~np.isfinite(scale) & np.isfinite(inherited) & (kind(value) == "f")
    return Approximate(value, np.where(near_overflow, np.inf, np.where(owed, 0.0, error)))


def has_negative_zero(value: Any) -> bool:
    return kind(value) == "f" and bool(np.any((value == 0) & np.signbit(value)))


def regrouped(result: Any, operands: list[Any], scale: Any, terms: int) -> Any:
    """A sum is exact in any order if its terms are multiples of 1/256 and it stays small."""
    limits = np.finfo(np.asarray(result).dtype)
    sixteenths = [np.asarray(operand, np.complex128) * 16 for operand in operands]
    if all(np.array_equal(s, np.round(s)) for s in sixteenths) and np.all(scale * 256 * limits.eps < 1):
        forbid(has_negative_zero(np.real(result)) or has_negative_zero(np.imag(result)), "sign of a zero sum")
        return result
    return approximate(result, terms + 4, scale, np.where(np.isfinite(scale), 0.0, np.inf))


def check_cast(value: Any, dtype: Any) -> None:
    forbid(kind(value) == "c" and np.dtype(dtype).kind != "c", "a cast that drops the imaginary part")
    if kind(value) == "f" and np.dtype(dtype).kind in "iu":
        limits, wide = np.iinfo(dtype), np.asarray(value, np.float64)
        forbid(not np.all((wide > limits.min - 1.0) & (wide < limits.max)), "a cast out of range")


def check_platform_independent(name: str, operands: list[Any], result: Any) -> None:
    forbid(type(result) is int and not -(2**63) <= result < 2**63, "a Python int past 64 bits")
    forbid(name in ORDERING and any(kind(o) == "c" for o in operands), "order of complex numbers")
    if name in EXTREMES and np.any(result == 0):
        forbid(any(map(has_negative_zero, operands)), "which of two zeros is the larger")
    if name in ("where", "clip") and kind(result) in "iu":
        limits = np.iinfo(result.dtype)
        forbid(any(type(o) is int and not limits.min <= o <= limits.max for o in operands[1:]), "wrapping")
    if name == "astype" or name in np.sctypeDict:
        check_cast(operands[0], np.asarray(result).dtype)
    if name in ("full", "full_like"):
        check_cast(operands[1], result.dtype)


def with_rounding(name: str, operands: list[Any], keywords: dict[str, Any], result: Any) -> Any:
    """The floating-point result itself where it is owed exactly, else an Approximate."""
    is_complex = any(kind(operand) == "c" for operand in operands)
    if name in ("sum", "mean"):
        terms = np.size(operands[0]) // max(np.size(result), 1)
        total = regrouped(result, operands[:1], np.sum(magnitude(operands[0]), **keywords), terms)
        if name == "sum":
            return total
        scale = np.mean(magnitude(operands[0]), **keywords)
        return approximate(result, terms + 4, scale, 0.0 * getattr(total, "error", 0.0))
    if name == "matmul":
        forbid(min(map(np.ndim, operands)) == 0, "dot as a plain product")
        return regrouped(result, operands, np.matmul(*map(magnitude, operands)), np.shape(operands[0])[-1])
    if name in ("mul", "square") and is_complex:  # NumPy fuses these on some processors
        return regrouped(result, operands, magnitude(operands[0]) * magnitude(operands[-1]), 2)
    if name == "pow" and not is_complex and np.ndim(operands[0]) > 0 and repr(operands[1]) == "2":
        return result
    forbid(name == "prod", "a regrouped product may overflow")
    forbid(is_complex and name in ELEMENTARY - {"exp"}, "branch cuts")
    if name in ELEMENTARY or name == "pow" or (is_complex and name in ("truediv", "abs", "sqrt")):
        return approximate(result, 16 if is_complex else 8)  # 4 ulp for each side
    return result


def propagate(name: str, function: Callable[..., Any], operands: list[Any]) -> Approximate:
    forbid(name not in ("add", "sub", "mul"), "an approximate value is used where its last bits matter")
    left, right = (o if isinstance(o, Approximate) else Approximate(o, 0.0) for o in operands)
    result = function(left.value, right.value)
    if name != "mul":
        return approximate(result, 2, inherited=left.error + right.error)
    inherited = left.error * (magnitude(right.value) + right.error) + right.error * magnitude(left.value)
    return approximate(result, 4, inherited=inherited)


class Auditor:
    """What the instrumented program calls in place of its operations."""

    def __init__(self) -> None:
        self.budget = 40_000_000  # in array elements

    def apply(self, function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Any:
        name = SYNONYMS.get(function.__name__, function.__name__)
        owner = getattr(function, "__self__", None)
        operands = [owner, *arguments] if isinstance(owner, np.ndarray | np.generic) else list(arguments)
        if any(isinstance(operand, Approximate) for operand in operands):
            return propagate(name, function, operands)
        result = function(*arguments, **keywords)
        size = getattr(result, "size", 1)
        self.budget -= 1000 + size
        forbid(self.budget < 0 or size > 2_000_000, "too much work")
        if not isinstance(result, np.ndarray | np.generic | int | float | complex):
            return result
        check_platform_independent(name, operands, result)
        return with_rounding(name, operands, keywords, result) if kind(result) in "fc" else result

    def check_update(self, function: Callable[..., Any], target: Any, value: Any) -> Any:
        result = self.apply(function, target, value)
        forbid(isinstance(result, Approximate), "an approximate update")
        if isinstance(target, np.generic):
            check_cast(result, target.dtype)
        return value

    def check_store(self, target: Any, index: Any, value: Any) -> Any:
        check_cast(value, target.dtype)
        if isinstance(value, np.ndarray) and np.may_share_memory(target, value):
            # NumPy does not always copy first in these cases.
            place = target[index]
            forbid(not np.may_share_memory(place, target), "a scatter from its own target")
            forbid(
                place.ndim == 1
                and place.strides != value.strides[-1:]
                and place.strides[0] * value.strides[-1] > 0,
                "overlap at another stride",
            )
        return value


class Instrumenter(ast.NodeTransformer):
    """Expressions have no effects, so a check may evaluate one a second time."""

    @staticmethod
    def call(method: str, *arguments: ast.expr, keywords: Any = ()) -> ast.Call:
        function = ast.Attribute(ast.Name("auditor", ast.Load()), method, ast.Load())
        return ast.Call(function, list(arguments), list(keywords))

    @staticmethod
    def function(node: ast.AST) -> ast.expr:
        return ast.Attribute(ast.Name("operator", ast.Load()), OPERATORS[type(node)], ast.Load())

    def visit(self, node: Any) -> Any:
        match self.generic_visit(node):
            case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]):
                return self.call("apply", self.function(op), left, right)
            case ast.Call(function, arguments, keywords):
                return self.call("apply", function, *arguments, keywords=keywords)
            case ast.AugAssign(target, op, value):
                current = ast.parse(ast.unparse(target), mode="eval").body
                node.value = self.call("check_update", self.function(op), current, value)
            case ast.Assign([ast.Subscript(target, index)], value):
                indices = ast.Attribute(ast.Name("np", ast.Load()), "s_", ast.Load())
                node.value = self.call(
                    "check_store", target, ast.Subscript(indices, index, ast.Load()), value
                )
        return node


@functools.lru_cache(maxsize=4)
def instrumented(source: str) -> Any:
    return compile(ast.fix_missing_locations(Instrumenter().visit(ast.parse(source))), "<audit>", "exec")


def audit(source: str, arguments: Any, **names: Any) -> Any:
    """What `program` in `source` returns, with Approximates in it. `names` are extra globals."""
    namespace = {"np": np, "operator": operator, "auditor": Auditor(), **names}
    exec(instrumented(source), namespace)
    try:
        with np.errstate(all="ignore"):
            return namespace["program"](*arguments)
    except MemoryError:
        raise Undefined("too much memory") from None
