"""The plans of one decorated function: one for each refusal and each set of argument types."""

import collections
import types
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

from thalweg._partial.plan import Plan, is_installed, make_plan
from thalweg._partial.region import Settings
from thalweg._partial.report import describe, foresee
from thalweg._partial.syntax import LOOPS

# Refusals for one set of types, after which such calls are no longer translated whole. Each new string,
# function or length of a list would be.
_MAX_REFUSALS = 8


def _form(value: object) -> Hashable:
    if type(value) is np.ndarray:
        return value.dtype.num, value.ndim
    return value if type(value) is bool else id(type(value))


class Parts:
    def __init__(self, function: Callable[..., Any], settings: Settings) -> None:
        self._function, self._settings = function, settings
        self._plans: dict[Hashable, Plan | str] = {}
        self._latest: dict[Hashable, Plan | str] = {}
        self._refusals = collections.Counter[Hashable]()

    def _key(self, refusal: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Hashable, ...]:
        forms = *map(_form, args), *((name, _form(value)) for name, value in kwargs.items())
        return forms, refusal, getattr(self._function, "__code__", None)

    def stand_in(self, refusal: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Callable[..., Any]:
        key = self._key(refusal, args, kwargs)
        if key not in self._plans:
            self._plans[key] = make_plan(self._function, self._settings)
        self._refusals[key[0]] += 1
        plan = self._latest[key[0], key[2]] = self._plans[key]
        if isinstance(plan, str) or not isinstance(self._function, types.FunctionType):
            return self._function
        return plan.stand_in(self._function)

    def keeps_refusing(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
        return self._refusals[self._key("", args, kwargs)[0]] >= _MAX_REFUSALS

    def is_brief(
        self, refusal: str, file: str, line: int, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> bool:
        """Whether looking for a version at each call could cost more than finding one could gain.

        That is so unless a loop might be compiled for other values, or with another helper.
        """
        plan = self._plans[self._key(refusal, args, kwargs)]
        if not isinstance(self._function, types.FunctionType):
            return False
        code = self._function.__code__
        if isinstance(plan, str):
            return (file, line) == (code.co_filename, code.co_firstlineno)
        lines = [each for _, _, each in code.co_lines() if each is not None]
        is_own = file == code.co_filename and code.co_firstlineno <= line <= max(lines)
        if any(isinstance(each, types.FunctionType) for each in (*args, *kwargs.values())):
            return False
        has_loop = any(isinstance(step.node, LOOPS) for step in plan.subject.steps)
        return not has_loop and (is_own or (file != code.co_filename and is_installed(file)))

    def explain(self, name: str, refusal: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> str:
        if self._settings.strict:
            return f"{name} is not compiled: {refusal}"
        key = self._key(refusal, args, kwargs)
        # One plan may have taken every call with these types, whatever else would refuse them.
        known = self._plans.get(key) or self._latest.get((key[0], key[2]))
        plan = known or make_plan(self._function, self._settings)
        if isinstance(plan, str) or not isinstance(self._function, types.FunctionType):
            return f"{name} is not compiled: {refusal}\nIt runs whole under CPython, since {plan}."
        if known is None:
            foresee(plan, self._function, args, kwargs)
        return describe(name, refusal, plan, known is not None)
