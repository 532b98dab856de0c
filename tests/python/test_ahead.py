"""Loops whose independent work runs ahead of a chain."""

import numpy as np
import pytest

import thalweg
from agree import difference, outcome

REMARK = "runs ahead"


def paths(steps):
    total, peak = 0.0, 0.0
    for path in steps:
        level = 1.0
        for step in path:
            level = level * 0.7 + step
        total = total * 0.9 + level
        peak = max(peak, total)
    return total, peak


def smoothed(steps):
    out = np.zeros(len(steps) + 1)
    for i in range(len(steps)):
        out[i + 1] = out[i] * 0.5 + np.sqrt(steps[i, 0] / 3 + 9) / (steps[i, 1] + 9)
    return out


def solutions(steps):
    total = last = np.zeros((3, 3))
    for row in steps:
        x = np.linalg.inv(row[:9].reshape(3, 3))
        if row[0] < 0:
            x = -x
        total += x
        last = x
    return total, last


@pytest.mark.parametrize(("function", "tolerance"), [(paths, 0), (smoothed, 0), (solutions, 1e-9)])
def test_the_chain_keeps_its_order(function, tolerance):
    compiled = thalweg.native(strict=True)(function)
    steps = np.random.default_rng(0).normal(size=(7001, 11))
    assert REMARK in compiled.explain(steps)
    for count in (7001, 65, 1, 0):
        assert not difference(compiled(steps[:count]), function(steps[:count]), tolerance)


def test_an_error_keeps_its_place_among_writes():
    def accumulate(matrices, total):
        for matrix in matrices:
            total += np.linalg.inv(matrix)

    matrices = np.tile(np.eye(2), (300, 1, 1))
    matrices[200] = 0
    total = np.zeros((2, 2))
    error = outcome(thalweg.native(strict=True)(accumulate), (matrices, total))[1]
    assert isinstance(error, np.linalg.LinAlgError)
    assert np.array_equal(total, 200 * np.eye(2))


def guarded_total(marks, values, out):
    for i in range(marks.shape[1] - 1, -1, -1):
        if (marks[:, :i] >= values[1, 1]).any():
            out[...] = values.sum()


def test_a_value_may_pass_between_the_halves_of_a_branch():
    out = np.zeros((5, 3), complex)
    thalweg.native(strict=True)(guarded_total)(np.ones((4, 9)), np.ones((9, 3)), out)
    assert (out == 27).all()
