"""Rows behind pointers, arrays that change places, and the other ways in which C programs reach memory."""

import re

import pytest

from counting import PROGRAMS, check_cases, lines_marked, lines_with, standard_for
from support import REMARKS, command, llvm_tool

# The cases in which generated code must not run. It must in all others.
DECLINED = {
    "rows.c": {
        "in place",
        "shared row",
        "row of another",
        "rows run together",
        "shared plane",
        "detached plane",
        "short row",
        "null row",
        "unequal lengths",
    },
    "turns.c": {"overlapping", "listed twice"},
    "vectors.cpp": {
        "no call",
        "swapped with itself",
        "empty row",
        "unequal rods",
        "part of a row",
        "unlike grids",
    },
    "counters.cpp": {"wraps"},
    "iterators.cpp": {"lagged to the end", "the rest", "single peaks"},
    "checks.cpp": {"bad key", "bad key and length", "bad record", "bad bin", "out of domain"},
    "calls.cpp": {"empty scratch", "thrown", "leaked", "vast scratch", "negative scratch"},
    "objects.cpp": {
        "never chosen",
        "both",
        "moved backward",
        "together",
        "gathered from itself",
        "into the next row",
        "chased",
    },
}
TILED = {
    "counters.cpp": 0,
    "iterators.cpp": 0,
    "rows.c": 1,
    "turns.c": 6,
    "vectors.cpp": 5,
    "calls.cpp": 1,
    "checks.cpp": 0,
    "objects.cpp": 0,
}


@pytest.mark.parametrize("name", DECLINED)
def test_loops_run_or_decline_as_they_should(workspace, name):
    source = PROGRAMS / name
    remarks = check_cases(workspace, source, ["-O3", "-march=native"], DECLINED[name])
    assert len(lines_with(remarks, source, "tiled across its steps")) >= TILED[name]


@pytest.mark.parametrize("name", DECLINED)
def test_default_settings_agree(workspace, name):
    source = PROGRAMS / name
    program = workspace.agree(source, "-O2", "-g", standard_for(source), threads=[2])
    assert lines_with(program.passed, source, "loop taken over") & lines_marked(source, "TAKEN")


@pytest.mark.parametrize(("flags", "declined"), [("", {"no limit"}), ("-fno-strict-overflow -DWRAPS", set())])
def test_addresses_are_compared_without_sign(workspace, flags, declined):
    check_cases(workspace, PROGRAMS / "addresses.c", ["-O2", *flags.split()], declined)


def test_the_calls_are_not_inlined_by_clang(workspace):
    code = workspace.run(
        llvm_tool("clang++"), "-O3", "-march=native", "-S", "-emit-llvm", "-o", "-", PROGRAMS / "calls.cpp"
    ).stdout
    for name in ["potential", "bounded", "turned", "turned_twice", "option", "filter", "Plate4step"]:
        assert re.search(rf"call .*@_ZN?\d+{name}", code), name


NAMED = """
struct Solver {
    int n;
    double* pressure;
    long* order;
    void gather(double* result);
};
void Solver::gather(double* result) {
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++) pressure[order[j]++] += result[i * n + j];
}
void scatter(int n, long* order, double* target) {
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++) target[order[j]++] += j;
}
"""


@pytest.mark.parametrize(
    ("flag", "names"),
    [
        ("-g", {"pressure", "target"}),
        ("-fno-discard-value-names", {"argument1", "target"}),
        ("-g0", {"argument1", "argument3"}),
    ],
)
def test_remarks_name_arrays(workspace, flag, names):
    done = workspace.run(
        command("thalweg-c++"), "-O2", flag, *REMARKS, "-c", workspace.write("named.cpp", NAMED)
    )
    assert set(re.findall(r"the elements of (\w+)", done.stderr)) == names


STEPPED = """
struct Plate { int n; double *u, *v; };
void step(Plate& p) {
#define SWEEP(to, from) for (int i = 0; i < p.n; i++) p.to[i] = p.from[p.n - 1 - i] * 0.5 + 1;
#define BOTH SWEEP(v, u) SWEEP(u, v)
    BOTH BOTH BOTH BOTH BOTH BOTH
}
void run(Plate& p, int steps) {
    for (int t = 0; t < steps; t++) step(p);
}
"""


@pytest.mark.parametrize("flag", ["-g0", "-g", "-Rpass=thalweg"])
def test_a_serial_loop_around_calls_is_left_with_or_without_line_numbers(workspace, flag):
    source = workspace.write("stepped.cpp", STEPPED)
    code = workspace.run(command("thalweg-c++"), "-O2", flag, "-S", "-emit-llvm", "-o", "-", source).stdout
    assert "call void @_Z4stepR5Plate(" in code
    assert "_Z4stepR5Plate.thalweg" in code
    assert "_Z3runR5Platei.thalweg" not in code
