"""Calls of every function in the compiler's tables, for comparing with NumPy and for timing.

    python -m catalogue [NAME or FAMILY...] [--seeds 5 --dtypes all --layouts all --specials]
    python bench/functions.py [NAME or FAMILY...]

A family is a file in `families/`. Its `CASES` maps names, as the tables spell them, to Python source:

    CASES = {
        "numpy.sum ndarray.sum": "F(m); F(t, (0, 2), keepdims=True); F(m, 2)",
        "numpy.linalg.inv": Calls("F(q); F(q[:0, :0])", rtol=1e-12, largest=10**6),
    }

`F` is each of the names in turn, so `F(m, 0)` is `np.sum(m, 0)` and then `m.sum(0)`. Cases end at a
semicolon or a line's end. Each is an expression or a simple statement, and may raise, or change its
inputs. It may use what the family's file defines or imports, so a loop goes in a helper function there.
The first is the one that is timed: make it the ordinary call, on an input that grows with the size.

The inputs are named in `inputs.py`. A family adds its own with `INPUTS = {"name": lambda draw: ...}`.
"""

import ast
import copy
import functools
import importlib
import math
import pkgutil
from dataclasses import dataclass, field

import numpy as np

from catalogue.inputs import INPUTS

MODULES = ("numpy", "builtins", "math", "cmath", "scipy", "operator", "functools", "itertools")


@dataclass(frozen=True)
class Calls:
    """A function's cases, where their text alone will not do."""

    text: str
    ulps: float = 0  # the error allowed in each element
    rtol: float = 0  # and beside that, relative to the largest magnitude in the result
    largest: int = 10**7  # the most elements to time, where the work grows faster than they do
    same_order: bool = True  # whether results must be contiguous in the orders that NumPy's are


@dataclass(frozen=True)
class Case:
    name: str
    family: str
    source: str
    calls: Calls
    scope: dict = field(compare=False, repr=False)
    makers: dict = field(compare=False, repr=False)

    @functools.cached_property
    def inputs(self):
        """The names of those that it uses."""
        names = {node.id for node in ast.walk(ast.parse(self.source)) if isinstance(node, ast.Name)}
        return sorted(names & self.makers.keys())

    def arguments(self, draw):
        return {name: self.makers[name](draw.for_input(name)) for name in self.inputs}

    def statement(self, result, suffix=""):
        """Source that leaves the case's value in `result`, with the suffix on the name of each input."""
        tree = ast.parse(self.source)
        for node in ast.walk(tree):
            if isinstance(node, ast.Name) and node.id in self.inputs:
                node.id += suffix
            if isinstance(node, ast.arg) and node.arg in self.inputs:
                node.arg += suffix
        text = ast.unparse(tree)
        return f"{result} = {text}" if isinstance(tree.body[0], ast.Expr) else f"{text}; {result} = None"


class _Named(ast.NodeTransformer):
    """Puts a function or method in place of F."""

    def __init__(self, name):
        self.owner, _, self.rest = name.partition(".")

    def visit_Call(self, node):
        if self.owner not in MODULES and isinstance(node.func, ast.Name) and node.func.id == "F":
            node = ast.Call(ast.Attribute(node.args[0], self.rest), node.args[1:], node.keywords)
        return self.generic_visit(node)

    def visit_Name(self, node):
        prefix = {"numpy": "np.", "builtins": ""}.get(self.owner, self.owner + ".")
        return ast.Name(prefix + self.rest.removesuffix("[]")) if node.id == "F" else node


def _cases_of(family):
    module = importlib.import_module(f"catalogue.families.{family}")
    scope = {"np": np, "math": math, **vars(module)}
    makers = INPUTS | scope.get("INPUTS", {})
    for names, given in module.CASES.items():
        calls = given if isinstance(given, Calls) else Calls(given)
        statements = [each for line in calls.text.splitlines() for each in ast.parse(line.strip()).body]
        for name in names.split():
            for statement in statements:
                source = ast.unparse(_Named(name).visit(copy.deepcopy(statement)))
                yield Case(name, family, source, calls, scope, makers)


def family_names():
    return [each.name for each in pkgutil.iter_modules([__path__[0] + "/families"])]


def cases(chosen=()):
    """All of them, or those of the families and names that are chosen. "sum" names "numpy.sum" too."""
    families = chosen if chosen and set(chosen) <= set(family_names()) else family_names()
    return [
        case
        for family in families
        for case in _cases_of(family)
        if not chosen or family in chosen or any(f".{case.name}".endswith(f".{each}") for each in chosen)
    ]
