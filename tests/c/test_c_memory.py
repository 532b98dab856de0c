"""Rows behind pointers, arrays that change places, and the other ways in which C programs reach memory."""

import re
from pathlib import Path

import pytest

from support import REMARKS, THREADS, command, llvm_tool, read_remarks

PROGRAMS = Path(__file__).parent / "memory"
# The cases in which generated code must not run. It must in all others.
DECLINED = {
    "rows.c": {
        "in place",
        "shared row",
        "row of another",
        "rows run together",
        "shared plane",
        "detached plane",
        "empty plane",
        "short row",
        "null row",
        "unequal lengths",
    },
    "turns.c": {"overlapping", "listed twice", "unlike grids"},
    "vectors.cpp": {
        "no call",
        "swapped with itself",
        "one short row",
        "ragged",
        "empty row",
        "unequal rods",
        "part of a row",
        "unlike grids",
    },
    "iterators.cpp": {"lagged to the end", "the rest", "single peaks"},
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
TILED = {"iterators.cpp": 0, "rows.c": 1, "turns.c": 6, "vectors.cpp": 5, "objects.cpp": 0}


def standard_for(source):
    return "-std=gnu17" if source.suffix == ".c" else "-std=c++20"


def lines_marked(source, mark):
    lines = source.read_text().splitlines()
    return {number for number, line in enumerate(lines, 1) if re.search(rf"(//|/\*) {mark}\b", line)}


def lines_with(remarks, source, text):
    return {remark.line for remark in remarks if remark.file == str(source) and remark.text.startswith(text)}


def build_counted(workspace, source, *flags):
    """Builds `./counted`, which reports where generated code ran, and returns the remarks."""
    compiler = command("thalweg-cc" if source.suffix == ".c" else "thalweg-c++")
    only_kernels = "-thalweg-func-blacklist=^(main|matrix|vector|show)$"
    compiled = workspace.run(compiler, *flags, *REMARKS, only_kernels, "-c", source, "-o", "main.o")
    run = re.search(rb"thalweg_guest_run\.[0-9a-f]+", (workspace.folder / "main.o").read_bytes())[0].decode()
    workspace.run(llvm_tool("clang"), f'-DRUN="{run}"', "-c", PROGRAMS / "counter.c")
    workspace.run(
        llvm_tool("clang++"), "-fuse-ld=lld", f"-Wl,--wrap={run}", "main.o", "counter.o", "-o", "counted"
    )
    return read_remarks(compiled.stderr)


@pytest.mark.parametrize("name", DECLINED)
def test_loops_run_or_decline_as_they_should(workspace, name):
    source = PROGRAMS / name
    flags = ["-O3", "-march=native", standard_for(source)]
    remarks = build_counted(workspace, source, *flags, "-thalweg-always")
    taken = lines_with(remarks, source, "loop taken over")
    missing = lines_marked(source, "TAKEN") - taken
    assert not missing, [remark for remark in remarks if remark.line in missing]
    assert not lines_marked(source, "LEFT") & taken
    assert len(lines_with(remarks, source, "tiled across its steps")) >= TILED[name]

    expected = workspace.build(source, *flags, thalweg=False).output()
    for threads in THREADS:
        done = workspace.run("./counted", OMP_NUM_THREADS=str(threads))
        assert done.stdout == expected
        outcomes = set(re.findall(r"^(.*): (ran|declined)$", done.stderr, re.M))
        assert {case for case, outcome in outcomes if outcome == "declined"} == DECLINED[name]
        assert not {case for case, outcome in outcomes if outcome == "ran"} & DECLINED[name]


@pytest.mark.parametrize("name", DECLINED)
def test_default_settings_agree(workspace, name):
    source = PROGRAMS / name
    program = workspace.agree(source, "-O2", "-g", standard_for(source), threads=[2])
    assert lines_with(program.passed, source, "loop taken over") & lines_marked(source, "TAKEN")


NAMED = """
struct Solver {
    int n;
    double* pressure;
    long* order;
    void gather(double* result);
};
void Solver::gather(double* result) {
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++) result[i * n + j] = pressure[order[j]++];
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
