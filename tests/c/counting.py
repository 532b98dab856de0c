"""Builds the programs in memory/ so that each of their cases says whether generated code ran."""

import re
from pathlib import Path

from support import REMARKS, THREADS, command, llvm_tool, read_remarks

PROGRAMS = Path(__file__).parent / "memory"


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


def check_cases(workspace, source, flags, declined):
    """Checks the marked loops, the results, and that only these cases decline. Returns the remarks."""
    flags = [*flags, standard_for(source)]
    remarks = build_counted(workspace, source, *flags, "-thalweg-always")
    taken = lines_with(remarks, source, "loop taken over")
    missing = lines_marked(source, "TAKEN") - taken
    assert not missing, [remark for remark in remarks if remark.line in missing]
    assert not lines_marked(source, "LEFT") & taken

    expected = workspace.build(source, *flags, thalweg=False).output()
    for threads in THREADS:
        done = workspace.run("./counted", OMP_NUM_THREADS=str(threads))
        assert done.stdout == expected
        outcomes = set(re.findall(r"^(.*): (ran|declined)$", done.stderr, re.M))
        assert {case for case, outcome in outcomes if outcome == "declined"} == declined
        assert not {case for case, outcome in outcomes if outcome == "ran"} & declined
    return remarks
