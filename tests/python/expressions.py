"""Compares expressions under Thalweg and under NumPy, several to a compiled function."""

import copy
import linecache
import math
import warnings

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

import thalweg
from agree import outcome


def define(source, **names):
    """The function `f` of this source, which is registered as a notebook registers its cells."""
    file = f"<case {len(linecache.cache)}>"
    linecache.cache[file] = (len(source), None, source.splitlines(keepends=True), file)
    scope = {"np": np, "math": math, "windows": sliding_window_view, **names}
    exec(compile(source, file, "exec"), scope)
    return scope["f"]


def mismatch(got, want, ulps):
    """How `got` departs from `want`, element by element, or None."""
    if type(got) is not type(want):
        return f"type {type(got).__name__} for {type(want).__name__}"
    if isinstance(want, tuple | list):
        problems = (mismatch(g, w, ulps) for g, w in zip(got, want))
        return f"{got} for {want}" if len(got) != len(want) else next(filter(None, problems), None)
    if not isinstance(want, np.ndarray | np.generic | float | complex):
        return None if got == want else f"{got!r} for {want!r}"
    g, w = np.asarray(got), np.asarray(want)
    if (g.dtype, g.shape) != (w.dtype, w.shape):
        return f"{g.dtype}{g.shape} for {w.dtype}{w.shape}"
    if w.dtype.kind in "fc":
        limits = np.finfo(w.dtype)
        same = np.isclose(g, w, rtol=ulps * limits.eps, atol=ulps * limits.smallest_subnormal, equal_nan=True)
    else:
        same = g == w
    if not np.all(same):
        return f"{g[~same][:4]} for {w[~same][:4]} at {np.argwhere(~same)[:4].tolist()}"
    return None


def split(text):
    """The expressions of a text, one to a line or between semicolons."""
    return [each.strip() for line in text.strip().splitlines() for each in line.split(";")]


def departures(expressions, arguments, ulps=0):
    """Each expression over the named arguments whose value or exception differs, with how."""

    def run(chosen, wrap):
        function = define(f"def f({', '.join(arguments)}):\n    return ({', '.join(chosen)},)\n")
        return outcome(wrap(function), copy.deepcopy(list(arguments.values())))

    found = {}
    native = thalweg.native(strict=True)
    with warnings.catch_warnings(action="ignore"):
        expected = {each: run([each], lambda f: f) for each in expressions}
        valid = [each for each in expected if expected[each][1] is None]
        together, error = run(valid, native) if valid else ((), None)
        for each, (want, want_error) in expected.items():
            if each in valid and error is None:
                got, got_error = (together[valid.index(each)],), None
            else:
                got, got_error = run([each], native)
            if not isinstance(got_error, type(want_error)):
                found[each] = f"raised {got_error!r}, Python raised {want_error!r}"
            elif problem := mismatch(got, want, ulps):
                found[each] = problem
    return found
