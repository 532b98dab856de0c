"""Runs cases under NumPy and compiled, many to a function, and says how they differ."""

import itertools
import pickle
import warnings
from dataclasses import dataclass

import numpy as np

import thalweg
from agree import outcome
from catalogue import Case
from expressions import define

BATCH = 40


def state(value):
    return pickle.dumps(value.bit_generator.state if isinstance(value, np.random.Generator) else value)


def value_difference(got, want, calls):
    g, w = np.asarray(got), np.asarray(want)
    if (g.dtype, g.shape) != (w.dtype, w.shape):
        return f"{g.dtype}{g.shape} for {w.dtype}{w.shape}"
    same = np.asarray(g == w)
    if w.dtype.kind in "fc":
        limits = np.finfo(w.dtype)
        scale = float(np.abs(w[np.isfinite(w)]).max(initial=0))
        # A tolerance is stated for float64, and is wider for the shorter types.
        widened = calls.rtol * (float(limits.eps) / 2**-52) ** 0.75
        floor = scale * (max(widened, 4 * float(limits.eps)) if calls.rtol and limits.bits < 64 else widened)
        floor += calls.ulps * float(limits.smallest_subnormal)
        wide = np.result_type(w, np.float64)
        same = np.isclose(g.astype(wide), w.astype(wide), calls.ulps * float(limits.eps), floor, True)
    if same.all():
        return None
    return f"{g[~same][:4]} for {w[~same][:4]} at {np.argwhere(~same)[:4].tolist()}"


def traits(array, inputs, calls):
    """What a program can tell of an array beside its elements."""
    found = {"writable": bool(array.flags.num & 0x400)}
    if calls.same_order:
        found |= {"C order": array.flags.c_contiguous, "F order": array.flags.f_contiguous}
    for name, each in inputs.items():
        if isinstance(each, np.ndarray):
            found[f"being {name}"] = array is each
            found[f"sharing {name}"] = np.may_share_memory(array, each)
    return found


def difference(got, want, inputs, expected_inputs, calls):
    """How a result departs from NumPy's, or None."""
    if type(got) is not type(want):
        return f"type {type(got).__name__} for {type(want).__name__}"
    if isinstance(want, dict):
        got, want = list(got.items()), list(want.items())
    if isinstance(want, tuple | list):
        problems = (difference(g, w, inputs, expected_inputs, calls) for g, w in zip(got, want))
        return f"{got} for {want}" if len(got) != len(want) else next(filter(None, problems), None)
    if isinstance(want, np.random.Generator | np.random.RandomState):
        return None if state(got) == state(want) else "another state of the generator"
    if not isinstance(want, np.ndarray | np.generic | float | complex):
        return None if got == want else f"{got!r} for {want!r}"
    if (problem := value_difference(got, want, calls)) or not isinstance(want, np.ndarray):
        return problem
    ours, theirs = traits(got, inputs, calls), traits(want, expected_inputs, calls)
    return next((f"{key} is {ours[key]}" for key in ours if ours[key] != theirs[key]), None)


@dataclass
class Expected:
    """What a case does under NumPy."""

    case: Case
    value: object
    error: Exception | None
    inputs: dict
    changes_inputs: bool


def function_of(case):
    source = f"def f({', '.join(case.inputs)}):\n    {case.statement('result')}\n    return result\n"
    return define(source, **case.scope)


def expect(case, draw):
    inputs = case.arguments(draw)
    before = list(map(state, inputs.values()))
    value, error = outcome(function_of(case), inputs.values())
    return Expected(case, value, error, inputs, before != list(map(state, inputs.values())))


def run_together(batch, draw, target):
    """The value, error and inputs of each. Cases that raise are the branches of one function."""
    raises = batch[0].error is not None
    arguments, inputs, lines = {}, [], []
    for number, each in enumerate(batch):
        suffix = f"_{number}" if each.changes_inputs else ""
        fresh = each.case.arguments(draw)
        inputs.append({name: arguments.setdefault(name + suffix, fresh[name]) for name in fresh})
        statement = each.case.statement(f"result_{number}", suffix)
        lines.append(f"if which == {number}: {statement}" if raises else statement)
    if not raises:
        lines.append("return " + "".join(f"result_{number}, " for number in range(len(batch))))
    source = "\n    ".join([f"def f({', '.join(['which', *arguments])}):", *lines]) + "\n"
    function = thalweg.native(strict=True, target=target)(define(source, **batch[0].case.scope))
    if raises:
        return [(*outcome(function, [n, *arguments.values()]), each) for n, each in enumerate(inputs)]
    values, error = outcome(function, [0, *arguments.values()])
    return [(None if error else values[n], error, each) for n, each in enumerate(inputs)]


def judge(expected, value, error, inputs):
    if isinstance(error, thalweg.UnsupportedError):
        return f"refused: {error}"
    if not isinstance(error, type(expected.error)) or isinstance(error, thalweg.CompileError):
        return f"raised {error!r}, NumPy raised {expected.error!r}"
    context = inputs, expected.inputs, expected.case.calls
    if problem := difference(value, expected.value, *context):
        return problem
    problem = difference(inputs, expected.inputs, *context)
    return problem and f"an input was left with {problem}"


def refusal(expected, draw):
    """Translating alone is quick, and keeps one refusal from spoiling a batch."""
    _, error = outcome(thalweg.native(function_of(expected.case)).ir, expected.case.arguments(draw).values())
    return error and judge(expected, None, error, {})


def check(batch, draw, target):
    results = run_together(batch, draw, target)
    problems = [judge(each, *result) for each, result in zip(batch, results)]
    errors = [result[1] for result, problem in zip(results, problems) if problem]
    if len(batch) == 1 or not any(errors):
        return [(each.case, problem) for each, problem in zip(batch, problems) if problem]
    if any(isinstance(error, thalweg.CompileError) for error in errors):
        refusals = [refusal(each, draw) for each in batch]
        if any(refusals):
            rest = [each for each, problem in zip(batch, refusals) if not problem]
            found = [(each.case, problem) for each, problem in zip(batch, refusals) if problem]
            return found + (check(rest, draw, target) if rest else [])
    half = len(batch) // 2
    found = check(batch[:half], draw, target) + check(batch[half:], draw, target)
    return found or [(each.case, f"only in a batch: {p}") for each, p in zip(batch, problems) if p][:1]


def departures(cases, draw, target="openmp"):
    """Yields each case that differs, with how. That starts with "refused" if it does not compile."""

    def kind(expected):
        return expected.case.family, expected.error is not None

    with warnings.catch_warnings(action="ignore"):
        everything = sorted((expect(case, draw) for case in cases), key=kind)
        # NumPy's releases differ in the functions that they have.
        everything = [each for each in everything if not str(each.error).startswith("module 'numpy")]
        for each in everything:
            if isinstance(each.error, NameError):
                yield each.case, f"the case is at fault: {each.error}"
        for _, group in itertools.groupby(everything, kind):
            group = list(group)
            for start in range(0, len(group), BATCH):
                yield from check(group[start : start + BATCH], draw, target)
