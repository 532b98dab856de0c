import warnings

import pytest

import agree
import language_cases
import thalweg

CASES = [each for each in vars(language_cases).values() if hasattr(each, "case")]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.__name__)
def test_agrees_with_cpython(case):
    with warnings.catch_warnings(action="ignore"):
        assert agree.check(case, thalweg.native) is None
