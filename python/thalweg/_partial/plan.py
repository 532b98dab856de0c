"""Finds a function's regions, from the values that its calls really bring.

A rewritten function calls enter() at each step that nothing is known of. That looks for the longest run of
steps from there which compiles for the variables as they are, and runs it. So the first call has the same
regions as later ones, which run a leaner rewriting.
"""

import ast
import functools
import os
import sysconfig
import types
from collections.abc import Callable
from typing import Any

from thalweg import _core
from thalweg._partial.flow import Names
from thalweg._partial.outline import RAISES, Outline
from thalweg._partial.region import Origin, Region, Settings
from thalweg._partial.rewrite import Findings, Rewriting, rewrite
from thalweg._partial.steps import Block, Step
from thalweg._partial.subject import Subject, read_subject
from thalweg._partial.syntax import LOOPS

Values = dict[str, object]

# Calls after which a helper that has compiled nothing is left alone.
_HELPER_TRIALS = 4


@functools.cache
def is_installed(file: str) -> bool:
    is_standard = file.startswith((sysconfig.get_path("stdlib") + os.sep, "<frozen "))
    return is_standard or not {"site-packages", "dist-packages"}.isdisjoint(file.split(os.sep))


class Plan:
    def __init__(self, subject: Subject, origin: Origin, caller: "Plan | None") -> None:
        self.subject, self.origin, self.caller = subject, origin, caller
        self.findings = Findings(subject.steps)
        self.helpers: dict[int, Plan] = {}  # by the number of the step that calls each
        self._adopted: dict[int, tuple[object, Callable[..., Any]]] = {}
        self._visits = [0] * len(subject.steps)
        self._raising: set[int] = set()
        self._function: types.FunctionType | None = None
        self._stand_in: _core.StandIn | None = None
        self._rewriting: Rewriting | None = None
        self._rewrites = 0
        self._stale_calls: int | None = 0  # None while the rewriting is up to date

    def stand_in(self, function: types.FunctionType) -> _core.StandIn:
        if self._stand_in is None or self._function is not function:
            self._function, self._stand_in = function, _core.StandIn(function)
            self._stand_in.target = functools.partial(self._refresh, function, self._stand_in)
        return self._stand_in

    def _refresh(self, function: types.FunctionType, stand_in: _core.StandIn) -> types.FunctionType:
        rewritten = self._rewritten(function)
        if self._stale_calls is None:
            stand_in.target = rewritten
        return rewritten

    def _rewritten(self, function: types.FunctionType) -> types.FunctionType:
        if self._stale_calls is not None:
            self._stale_calls += 1
            # An old rewriting is still right, so one that keeps changing is renewed less and less often.
            if self._stale_calls >= 2 ** (self._rewrites - 3):
                self._stale_calls = None
                self._rewrites += 1
                self._rewriting = rewrite(self.subject, self.findings, self.enter, self.adopt)
        return function if self._rewriting is None else self._rewriting.bind(function)

    def _changed(self) -> None:
        if self._stale_calls is None:
            self._stale_calls = 0
        if self._stand_in is not None and self._function is not None:
            self._stand_in.target = functools.partial(self._refresh, self._function, self._stand_in)

    def enter(self, number: int, limit: int, values: Values) -> Values | None:
        """Runs a region from this step to at most the position `limit`, if there is one."""
        try:
            for region in self.findings.regions[number]:
                if region.end <= limit and (done := region.run(values)) is not None:
                    return done
            if number in self.findings.settled:
                return None
            found = self.explore(self.subject.steps[number], limit, values)
            if found is None:
                return None
            done = found.run(values)
            if done is None:
                self._settle(found.outline.steps, found.refusal)
            return done
        finally:
            values.clear()  # before Python 3.13, the frame keeps it

    def explore(self, step: Step, limit: int, values: Values) -> Region | None:
        """Adds the longest region from this step, or else leaves the step to CPython."""
        search = _Search(self, self.subject.block_of(step), step.position, values)
        region = search.longest(limit)
        if search.refused is not None and search.reason is not None:
            self.findings.reasons.setdefault(search.refused.number, search.reason)
        known = self.findings.regions[step.number]
        if region is not None and region.compiled is not None and all(x.end != region.end for x in known):
            self.findings.add(region)
            self._changed()
            return region
        if region is not None:
            self._settle(region.outline.steps, next((x.refusal for x in known if x.end == region.end), None))
        elif search.reason == RAISES and step.number not in self._raising:
            self._raising.add(step.number)  # one bad call should not decide for all
        else:
            if loop := search.loop_to_retry():
                self.findings.add(loop)
            self._settle([step])
        return None

    def _settle(self, steps: list[Step], reason: str | None = None) -> None:
        for step in steps:
            self.findings.settle(step)
            if reason is not None:
                self.findings.reasons.setdefault(step.number, reason)
        self._changed()

    def adopt(self, number: int, callee: Any) -> Any:
        """What an interpreted step calls: for one of the user's own functions, a rewriting of it."""
        if (known := self._adopted.get(number)) and known[0] is callee:
            return known[1]
        if number not in self.findings.adopting:
            return callee
        if type(callee) is types.MethodType:
            adopted = self.adopt(number, callee.__func__)
            return callee if adopted is callee.__func__ else types.MethodType(adopted, callee.__self__)
        self._visits[number] += 1
        if self._visits[number] == 1 and (found := self._plan_for(callee)):
            self.helpers[number] = found
        plan = self.helpers.get(number)
        is_proved = plan is not None and self._visits[number] > 1 and plan.gains(set())
        if plan is None or (not is_proved and self._visits[number] > _HELPER_TRIALS):
            if self.findings.stop_adopting(self.subject.steps[number]):
                self._changed()
            return callee
        if type(callee) is not types.FunctionType or not plan.origin.is_of(callee):
            return callee
        if set(callee.__code__.co_freevars) - {"__class__"}:
            return plan._rewritten(callee)  # to keep it would keep its variables alive
        if is_proved:
            self._adopted[number] = callee, plan.stand_in(callee)
        return plan.stand_in(callee)

    def _plan_for(self, callee: object) -> "Plan | None":
        if type(callee) is not types.FunctionType:
            return None
        plan: Plan | None = self
        while plan is not None:
            if plan.origin.is_of(callee):
                return plan
            plan = plan.caller
        ours, theirs = (
            str(scope.get("__name__")).partition(".")[0]
            for scope in (self.origin.globals, callee.__globals__)
        )
        is_library = is_installed(callee.__code__.co_filename) or theirs == "thalweg"
        if is_library and ours != theirs:
            return None
        found = make_plan(callee, self.origin.settings, self)
        return found if isinstance(found, Plan) else None

    def gains(self, seen: "set[Plan]") -> bool:
        """Whether it, or a helper, has compiled anything."""
        seen.add(self)
        return any(each.compiled and not each.is_given_up for each in self.findings.all_regions) or any(
            each not in seen and each.gains(seen) for each in self.helpers.values()
        )


class _Search:
    """For the longest region from one position. It takes O(n log n) to find one of n steps."""

    def __init__(self, plan: Plan, block: Block, start: int, values: Values) -> None:
        self.plan, self.block, self.start, self.values = plan, block, start, values
        self.refused: Step | None = None
        self.reason: str | None = None
        self._regions: dict[int, Region] = {}
        self._reasons: dict[int, str | None] = {start: None}

    def longest(self, limit: int) -> Region | None:
        good, bad = self.start, limit + 1
        while bad - good > 1:
            end = min(limit, 2 * good - self.start + 1) if bad > limit else (good + bad) // 2
            if reason := self._obstacle(self._border(end)):
                bad, self.refused, self.reason = end, self.block.steps[end - 1], reason
            else:
                good = end
        return self._regions.get(self._border(good))

    def loop_to_retry(self) -> Region | None:
        """An outermost loop may have been refused for a branch that other calls rule out."""
        step = self.refused
        if step is None or self.block.is_in_loop or step.span.start != self.start:
            return None
        has_branch = any(isinstance(each, ast.If | ast.IfExp) for each in ast.walk(step.node))
        return self._regions.get(step.position + 1) if isinstance(step.node, LOOPS) and has_branch else None

    def _border(self, end: int) -> int:
        """Moves back until only results worth handing over cross it."""
        while end > self.start:
            last = self.block.steps[end - 1]
            partial = self.block.steps[max(self.start, last.span.start) : end]
            stuck = next((x for x in partial if x.result in last.live and not x.is_portable), None)
            if stuck is None:
                break
            end = stuck.position
        return end

    def _obstacle(self, end: int) -> str | None:
        if end not in self._reasons:
            try:
                self._reasons[end] = self._try(end)
            except RecursionError:
                self._reasons[end] = "it is nested too deeply"
            except Exception as error:
                if self.plan.origin.settings.verify:
                    raise
                self._reasons[end] = f"internal error: {error!r}"
        return self._reasons[end]

    def _try(self, end: int) -> str | None:
        plan = self.plan
        outline = Outline(
            plan.subject.scope, self.block, self.block.steps[self.start : end], Names(self.values)
        )
        if reason := outline.obstacle():
            return reason
        region = self._regions[end] = Region(plan.origin, outline, plan._changed)
        survey, objects = region.survey(self.values)
        reason = region.obstacle(survey, objects)
        if reason is None and region.pays(survey, objects):
            region.compiled = survey
        return reason


def make_plan(function: object, settings: Settings, caller: Plan | None = None) -> Plan | str:
    """A plan of which nothing is known yet, or why the function cannot be split."""
    if not isinstance(function, types.FunctionType):
        return "it is not a plain function"
    try:
        subject = read_subject(function)
    except RecursionError:
        return "it is nested too deeply"
    if isinstance(subject, str):
        return subject
    return Plan(subject, Origin(function.__code__, function.__globals__, settings), caller)
