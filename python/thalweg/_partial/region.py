"""A run of steps as compiled code. Calling it gives None where CPython must run the steps instead."""

import ast
import types
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, NoReturn

from thalweg import _core
from thalweg._objects import classify
from thalweg._partial.outline import RAISES, UNCHANGED, Outline
from thalweg._source import raise_at, with_definition

# A call costs as much as this many operations on Python's numbers, and one more for each variable.
_CALL_COST = 16
# A region that has been translated this often keeps meeting new types, and is given up.
_MAX_TRANSLATIONS = 8
_MAX_TRANSLATIONS_OF_LOOP = 32
# Likewise for calls that it is slow to refuse, such as those under an np.errstate that raises.
_MAX_REFUSED_CALLS = 64


class Settings(NamedTuple):
    """As a dispatcher takes them."""

    target: str
    strict: bool
    fastmath: bool
    fused_complex: bool
    verify: bool


@dataclass(frozen=True)
class Origin:
    """The function that regions are cut from."""

    code: types.CodeType
    globals: dict[str, Any]
    settings: Settings

    def is_of(self, function: types.FunctionType) -> bool:
        return function.__code__ is self.code and function.__globals__ is self.globals


class Restart(Exception):
    """A region failed before it had changed anything. CPython runs its steps, and raises the very error."""


def decline(*values: object) -> None:
    return None


class Region(_core.Dispatcher):
    """`on_change` is called when it is given up."""

    def __init__(self, origin: Origin, outline: Outline, on_change: Callable[[], None]) -> None:
        super().__init__(with_definition(outline.definition(), origin.code, origin.globals), *origin.settings)
        self.origin, self.outline = origin, outline
        self.start, self.end = outline.steps[0].position, outline.steps[-1].position + 1
        self.entry = types.CellType(self)  # what rewritten functions call
        self.compiled: _core.Survey | None = None
        self.refusal: str | None = None
        self._on_change = on_change
        self._operations, self._has_loop = outline.certain_work()
        self._has_effects = False  # in any version
        self._translations = self._refused_calls = 0

    @property
    def is_given_up(self) -> bool:
        return self.entry.cell_contents is not self

    def survey(self, values: dict[str, object]) -> tuple[_core.Survey, list[object]]:
        return _core.survey(self, tuple(values[name] for name in self.outline.inputs), {})

    def obstacle(self, survey: _core.Survey, objects: list[object]) -> str | None:
        """Why this translation would not do what CPython does in the function's own frame."""
        outline = self.outline
        if survey.refusal:
            return survey.refusal
        if survey.returns_none:
            return RAISES
        if survey.containers > max(outline.fresh_lists(), int(not survey.takes_lists)):
            return "it passes on a list that may have another name"
        if outline.loses_assignments and _has_effects(survey, objects):
            return "it assigns to variables that may be read after an exception"
        for each in objects:
            if isinstance(each, types.FunctionType) and outline.flow.assigns & set(each.__code__.co_freevars):
                return f"it assigns to a variable that {each.__name__}() reads"
        return None

    def pays(self, survey: _core.Survey, objects: list[object]) -> bool:
        """From the program alone: with a timer, results would not have the same bits in every run."""
        helpers = [each for each in objects if isinstance(each, types.FunctionType)]
        has_helper = sum(classify(each)[0] == "function" for each in helpers) > 1  # it is one itself
        has_helper |= not self.outline.scope.helpers.keys().isdisjoint(
            {*self.outline.helpers, *self.outline.flow.assigns}
        )
        if min(survey.passes, self._operations) >= 2 or (survey.passes and (self._has_loop or has_helper)):
            return True
        variables = len(self.outline.inputs) + len(self.outline.exits[-1].results)
        return self._operations > _CALL_COST + variables

    def run(self, values: dict[str, object]) -> dict[str, object] | None:
        """For code that was written before the region was found: what each step is to assign."""
        outline = self.outline
        if not outline.unbound.isdisjoint(values) or not all(name in values for name in outline.needs):
            return None
        try:
            results = self.entry.cell_contents(*[values[name] for name in outline.inputs])
        except Restart:
            return None
        if results is None:
            return None
        rest = iter(results)
        number = next(rest) if len(outline.exits) > 1 else 0
        taken = outline.exits[number]
        done: dict[str, object] = {"last": taken.step.number, "exit": taken.kind and taken.kind.__name__}
        if taken.kind is ast.Return:
            done["value"] = next(rest)
        for name, value in (*zip(taken.results, rest), *dict.fromkeys(taken.dead).items()):
            if type(value) is not str or value != UNCHANGED:
                done[outline.receipts[number][name]] = value
        return done

    def _give_up(self) -> None:
        self.entry.cell_contents = decline
        self._on_change()

    def _count_translation(self) -> None:
        self._translations += 1
        if self._translations == (_MAX_TRANSLATIONS_OF_LOOP if self._has_loop else _MAX_TRANSLATIONS):
            self.refusal = "it keeps meeting new types"
            self._give_up()

    def _screen(self, survey: _core.Survey, objects: list[object]) -> str | None:
        if reason := self.obstacle(survey, objects):
            return reason
        if not self.pays(survey, objects):
            return "it would gain nothing"
        self.compiled = survey
        self._has_effects |= _has_effects(survey, objects)
        self._count_translation()
        return None

    def _stand_in(self, message: str, *rest: object) -> Callable[..., None]:
        self.refusal = message
        self._count_translation()
        return decline

    def _refuse(self, message: str, *rest: object) -> Callable[..., None]:
        self.refusal = message
        self._refused_calls += 1
        if self._refused_calls == _MAX_REFUSED_CALLS:
            self._give_up()
        return decline

    def _raise(self, error: BaseException, file: str, line: int) -> NoReturn:
        if not self._has_effects and (self.outline.loses_assignments or not self._has_loop):
            raise Restart
        raise_at(error, file, line, self.origin.code.co_name)


def _has_effects(survey: _core.Survey, objects: list[object]) -> bool:
    return survey.writes_inputs or any(map(_is_elaborate_error, objects))


def _is_elaborate_error(value: object) -> bool:
    """An exception that runs the user's code when it is made, and so must not be made twice."""
    if not isinstance(value, type) or not issubclass(value, BaseException):
        return False
    return any(isinstance(getattr(value, name), types.FunctionType) for name in ("__init__", "__new__"))
