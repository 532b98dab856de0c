"""Writes random expressions. Each is tried on real values, so types and shapes need no rules here."""

import random
from collections.abc import Callable
from typing import Any

import numpy as np

from .audit import ELEMENTARY, Approximate, Undefined, kind
from .inputs import DTYPES

Test = Callable[[Any], bool]


class Stuck(Exception):
    """No fitting expression was found."""


def is_array(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.ndim > 0


def is_scalar(value: Any) -> bool:
    return isinstance(value, np.generic | int | float | complex)


def is_number(value: Any) -> bool:
    return is_scalar(value) or isinstance(value, np.ndarray)


class Expressions:
    """`scopes` hold the variables at one point of the program, for each call that gets there."""

    def __init__(self, rng: random.Random, scopes: list[dict[str, Any]]) -> None:
        self.rng = rng
        self.scopes = scopes

    def pick(self, *choices: Any) -> Any:
        return self.rng.choice(choices)

    def value(self, text: str) -> Any:
        """The value in the first scope. It must be computable in all."""
        try:
            code = compile(text, "<expression>", "eval")
            return [eval(code, {"np": np}, scope) for scope in self.scopes][0]
        except (Exception, Undefined):
            raise Stuck from None

    def attempt(self, make: Callable[[], str], test: Test = is_number, tries: int = 6) -> str:
        for _ in range(tries):
            try:
                if test(self.value(text := make())):
                    return text
            except Stuck:
                pass
        raise Stuck

    def variable(self, test: Test) -> str:
        """Favours the latest, so that results feed one another."""
        names = [name for name, value in self.scopes[0].items() if test(value)]
        if not names:
            raise Stuck
        return self.rng.choice(names + names[-2:] * 2)

    def dtype(self) -> str:
        return self.pick("float", "int", "bool") if self.rng.random() < 0.1 else f"np.{self.pick(*DTYPES)}"

    def constant(self) -> str:
        if self.rng.random() < 0.1:
            return self.pick("True", "2j", "300", "0", "1e10", f"np.{self.pick(*DTYPES)}(3)")
        return self.pick("1", "2", "3", "(-1)", "5", "0.5", "2.0", "0.25", "(-1.5)", "0.1")

    def integer(self) -> str:
        """A small Python int, known only at run time."""
        counters = [name for name in self.scopes[0] if name[0] in "ij"]
        name = self.pick(*counters * 8, "k", "k", "n")
        return self.pick(name, name, name, name, f"{name} - 1", f"{name} + 1", f"-{name}", f"{name} // 2")

    def slice(self) -> str:
        if self.rng.random() < 0.6:
            return self.pick(
                ":", ":", "1:", ":-1", "1:-1", "2:", ":-2", "::-1", "::2", "1::2", ":3", "-2::-2"
            )
        i, j = self.integer(), self.integer()
        return self.pick(f":{i}", f"{i}:", f":{i}", f"{i}:", f"{i}:{j}", f"::{i}", f"{i}::-1", f"{i}:{j}:2")

    def position(self) -> str:
        return self.integer() if self.rng.random() < 0.75 else self.pick("0", "-1", "0", "1")

    def subscript(self, base: str) -> str:
        rank = np.ndim(self.value(base))
        parts = [self.pick(self.slice, self.slice, self.position)() for _ in range(self.rng.randint(1, rank))]
        if self.rng.random() < 0.2:
            parts.insert(self.rng.randint(0, len(parts)), self.pick("None", "np.newaxis", "..."))
        return f"{base}[{', '.join(parts)}]"

    def element(self) -> str:
        base = self.variable(is_array)
        return f"{base}[{', '.join(self.position() for _ in self.value(base).shape)}]"

    def selection(self, base: str) -> str:
        """Indexing by a mask or by integer arrays."""
        rank = self.value(base).ndim
        if self.rng.random() < 0.45:
            source = self.pick(base, base, self.variable(is_array), base + "[:, 0]" * (rank > 1))
            return f"{base}[{source} {self.pick('>', '<', '!=', '>=')} {self.constant()}]"
        axis = self.rng.randrange(rank)
        parts = [":"] * axis + [self.indices(f"{base}.shape[{axis}]")]
        if axis + 1 < rank and self.rng.random() < 0.5:
            parts.append(self.pick(self.slice(), self.position(), self.indices(f"{base}.shape[{axis + 1}]")))
        return f"{base}[{', '.join(parts)}]"

    def indices(self, extent: str) -> str:
        source = self.variable(is_array)
        if kind(self.value(source)) not in "iu":
            source = self.pick(
                f"({source} > 0).astype(np.int64)", f"np.arange({self.integer()})", "np.arange(n) * 3"
            )
        return self.pick(source, f"{source} % {extent}", f"{source} % {extent}", f"{source} % {extent} - 1")

    def view(self) -> str:
        base = self.variable(is_array)
        return self.pick(
            lambda: base, lambda: base, lambda: self.attempt(lambda: self.subscript(base), is_array)
        )()

    def rearranged(self, depth: int) -> str:
        base = self.array(depth)
        rank = self.value(base).ndim
        order = tuple(self.rng.sample(range(rank), rank))
        shape = self.pick(
            "-1", "-1, 1", "1, -1", "n, -1", "(-1, n)", "2, -1", f"{self.variable(is_array)}.shape"
        )
        forms = [f"{base}.T", f"np.transpose({base}, {order})", f"{base}.reshape({shape})", f"{base}.ravel()"]
        return self.pick(*forms, f"{base}.copy()", self.subscript(base), self.subscript(base))

    def partner(self, first: str, depth: int) -> str:
        """An operand that broadcasts with `first`."""
        if self.rng.random() < 0.7 and is_array(self.value(first)):
            for _ in range(5):
                second = self.array(depth)
                try:
                    self.value(f"np.broadcast({first}, {second})")
                    return second
                except Stuck:
                    pass
        return self.scalar(depth - 1)

    def comparison(self, first: str, depth: int) -> str:
        return f"({first} {self.pick('<', '<=', '>', '>=', '==', '!=')} {self.partner(first, depth)})"

    def operator(self, operand: str) -> str:
        bitwise = ["&", "|", "^", "<<", ">>"] if kind(self.value(operand)) in "biu" else []
        return self.pick(*"+++--***/", "//", "%", *bitwise)

    def arithmetic(self, first: str, depth: int) -> str:
        operands = self.rng.sample([first, self.partner(first, depth)], 2)
        return f"({operands[0]} {self.operator(first)} {operands[1]})"

    def function(self, first: str, depth: int) -> str:
        unary = ["abs", "sqrt", "floor", "ceil", "trunc", "rint", "sign", "square", "negative", "isnan"]
        unary += ["isfinite", "logical_not", "conj", "real", "imag"]
        binary = ["minimum", "maximum", "add", "multiply", "subtract", "logical_and", "logical_or"]
        second = self.partner(first, depth)
        return self.pick(
            *[f"np.{self.pick(*unary)}({first})"] * 2,
            *[f"np.{self.pick(*binary)}({first}, {second})"] * 2,
            *[f"np.where({self.comparison(first, 0)}, {first}, {second})"] * 2,
            f"np.clip({first}, {self.pick('0', '1', '-2', '0.5')}, {self.pick('3', '50', '2.5')})",
            f"{first}.astype({self.dtype()})",
            self.pick(f"(-{first})", f"(~{first})", f"abs({first})", f"({first} ** 2)"),
            self.comparison(first, depth),
        )

    def reduction(self, depth: int, whole: bool = False) -> str:
        operand = self.array(depth)
        rank = self.value(operand).ndim
        name = self.pick(*["sum"] * 5, "max", "max", "min", "argmax", "argmin", "any", "all", "prod", "mean")
        if kind(self.value(operand)) == "c" and name.endswith(("min", "max")):
            raise Stuck  # the audit would miss it in a branch that is not taken
        options = []
        if not whole:
            axes = tuple(self.rng.sample(range(rank), min(rank, 2)))
            options.append(f"axis={axes if self.rng.random() < 0.15 else self.rng.randrange(-1, rank)}")
            options += ["keepdims=True"] * (rank == 1 or self.rng.random() < 0.3)
        return self.pick(
            f"{operand}.{name}({', '.join(options)})", f"np.{name}({', '.join([operand, *options])})"
        )

    def product(self, depth: int) -> str:
        left, right = self.array(depth), self.array(depth) + self.pick("", ".T")
        if max(self.value(left).ndim, self.value(right).ndim) > 2 or self.rng.random() < 0.7:
            return f"({left} @ {right})"
        return f"np.dot({left}, {right})"

    def creation(self) -> str:
        model = self.variable(is_array)
        shape = self.pick(f"{model}.shape", f"{model}.shape", f"len({model})", "n", "(n, 3)", "(k, n)")
        dtype = self.pick("", f", dtype={self.dtype()}", f", dtype={model}.dtype")
        return self.pick(
            f"np.{self.pick('zeros', 'ones')}({shape}{dtype})",
            f"np.{self.pick('zeros', 'ones')}_like({model}{dtype})",
            f"np.full({shape}, {self.scalar(0)}{dtype})",
            f"np.arange({self.pick('n', f'{model}.shape[-1]', 'k, n', 'n, 0, -1', '0, n, k')})",
            self.pick(f"np.eye(n{dtype})", f"np.array([{self.scalar(0)}, {self.scalar(0)}])"),
        )

    def joined(self, depth: int) -> str:
        parts = ", ".join(self.array(depth) for _ in range(self.pick(2, 2, 3)))
        axis = self.pick("", "", ", axis=0", ", axis=1", ", axis=-1")
        return f"np.{self.pick('concatenate', 'stack')}({self.pick(f'({parts})', f'[{parts}]')}{axis})"

    def array(self, depth: int) -> str:
        if depth <= 0:
            return self.attempt(self.view, is_array)
        below = depth - self.pick(1, 1, 2)
        make = self.pick(
            *[lambda: self.arithmetic(self.array(below), below)] * 7,
            *[lambda: self.function(self.array(below), below)] * 4,
            *[lambda: self.rearranged(below)] * 3,
            *[lambda: self.reduction(below)] * 2,
            *[lambda: self.selection(self.variable(is_array))] * 2,
            lambda: self.product(below),
            lambda: self.joined(below),
            self.creation,
        )
        try:
            return self.attempt(
                make, lambda value: is_array(value) and value.ndim <= 4 and value.size < 3000, 4
            )
        except Stuck:
            return self.array(0)

    def scalar(self, depth: int) -> str:
        leaves = [
            self.constant,
            self.element,
            lambda: self.variable(lambda v: is_number(v) and not is_array(v)),
        ]
        below = depth - 1
        branches = [
            *[lambda: self.arithmetic(self.scalar(below), depth)] * 4,
            *[lambda: self.reduction(below, whole=True)] * 3,
            lambda: self.product(0),
            lambda: (
                f"{self.pick('int', 'float', 'abs', 'bool', 'np.float32', 'np.int64')}({self.scalar(below)})"
            ),
            lambda: f"{self.pick('min', 'max', 'np.maximum')}({self.scalar(below)}, {self.scalar(below)})",
            lambda: f"({self.scalar(below)} if {self.condition()} else {self.scalar(below)})",
            lambda: self.variable(is_array) + self.pick(".size", ".shape[0]", ".shape[-1]", ".ndim"),
        ]
        try:
            make = self.pick(*(leaves if depth <= 0 else branches))
            return self.attempt(make, lambda value: is_number(value) and not is_array(value), 4)
        except Stuck:
            return self.constant()

    def condition(self) -> str:
        def simple() -> str:
            return self.pick(
                lambda: self.comparison(self.attempt(self.element), 0),
                lambda: self.comparison(self.scalar(1), 0),
                lambda: f"({self.integer()}) % {self.pick(2, 3)} == {self.pick(0, 1)}",
                lambda: f"{self.integer()} > {self.pick(1, 2, 5)}",
                lambda: f"{self.comparison(self.array(0), 0)}.{self.pick('any', 'all')}()",
            )()

        form = self.pick("{}", "{}", "{}", "{}", "not {}", "{} and {}", "{} or {}")
        return form.format(*(self.attempt(simple) for _ in range(form.count("{}"))))

    def any(self, depth: int) -> str:
        return self.array(depth) if self.rng.random() < 0.75 else self.scalar(depth)

    def inexact(self) -> str:
        """An elementary function or a power, or a continuous use of an earlier approximate value."""
        operand = self.any(1)
        if self.rng.random() < 0.4:
            earlier = self.variable(lambda value: isinstance(value, Approximate))
            return f"{earlier} {self.pick(*'+-*')} {operand}"
        name = self.pick(*sorted(ELEMENTARY), "power")
        if name == "power":
            return f"{operand} ** {self.pick('3', '0.5', '1.5', '-1', 'x', 'k')}"
        second = f", {self.partner(operand, 0)}" if name in ("arctan2", "hypot") else ""
        return f"np.{name}({operand}{second})" + self.pick("", f" * {self.partner(operand, 0)}")
