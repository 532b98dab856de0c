"""Every function in the compiler's tables, against NumPy."""

import math
import re

import pytest

from catalogue import cases, family_names
from catalogue.compare import departures
from catalogue.inputs import Draw
from thalweg._core import defined_functions

PYTHONS_OWN = """builtins copy dataclasses dict functools itertools list namedtuple object operator set tuple
    warnings""".split()


@pytest.mark.parametrize("family", family_names())
def test_agrees_with_numpy(family):
    assert not {case.source: problem for case, problem in departures(cases([family]), Draw())}


def test_every_function_has_a_case():
    # Names of other forms are steps that the compiler calls itself.
    names = {name for name in defined_functions() if re.fullmatch(r"[\w.]+(\[\])?", name)}
    # test_language.py and test_objects.py compare Python's own with CPython.
    names = {name for name in names if name.partition(".")[0] not in PYTHONS_OWN}
    names -= {f"math.{name}" for name in ("fma", "sumprod") if not hasattr(math, name)}
    missing = names - {case.name for case in cases()}
    assert not sorted(missing)
