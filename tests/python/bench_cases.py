"""The programs of bench/ as cases for agree.py."""

import functools
import importlib
import sys
from pathlib import Path

import numpy as np

from agree import calls

sys.path.append(str(Path(__file__).resolve().parents[2] / "bench"))
PROGRAMS = importlib.import_module("measure").PROGRAMS


def inputs(name):
    return PROGRAMS[name].inputs(np.random.default_rng(0))


for _name, _program in PROGRAMS.items():
    globals()[_name] = calls(functools.partial(inputs, _name), rtol=_program.tolerance)(_program.function)
