"""Reads whose addresses come from data: gathers, sparse and ragged rows, lists and trees."""

import pytest

from counting import PROGRAMS, check_cases, lines_marked, lines_with, standard_for

# The cases in which no generated code may run to its end. It must in all others.
DECLINED = {
    "followed.c": {
        "loose",
        "odd base",
        "in place",
        "half over",
        "last reads first",
        "last reads back",
        "first reads last",
        "in a local array",
        "stale subscript",
        "sparse in place",
        "sparse with one overlap",
        "pointer to the output",
    },
    "followed.cpp": {
        "one vector as both",
        "shifted spans",
        "part of the output",
        "from its own end",
        "arena",
        "ragged in place",
        "into a row",
    },
}
FLAGS = ["-O2", "-O3 -march=native", "-O2 -march=native -fno-strict-aliasing"]


@pytest.mark.parametrize("flags", FLAGS)
@pytest.mark.parametrize("name", DECLINED)
def test_loops_run_or_decline_as_they_should(workspace, name, flags):
    check_cases(workspace, PROGRAMS / name, flags.split(), DECLINED[name])


@pytest.mark.parametrize("name", DECLINED)
def test_default_settings_agree(workspace, name):
    source = PROGRAMS / name
    program = workspace.agree(source, standard_for(source), "-O2", "-g", threads=[2])
    assert lines_with(program.passed, source, "loop taken over") & lines_marked(source, "TAKEN")
