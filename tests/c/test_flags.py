"""What Thalweg's own flags do."""

import pytest

from support import command, llvm_tool, plugin

SOURCE = """\
#include <stdio.h>
enum { N = 400000 };
double a[N], b[N];
namespace grid {
static void scale(int n) {
    for (int i = 0; i < n; i++) a[i] = b[i] * 0.3 + i;
}
__attribute__((noinline)) void shift(int n) {
    for (int i = 0; i < n; i++) b[i] = a[i] / 7 - i;
}
}
int main(int count, char**) {
    grid::scale(N - count);
    grid::shift(N - count);
    printf("%a %a\\n", a[N / 2], b[N / 3]);
}
"""
SCALE, SHIFT = 6, 9


def agree(workspace, *flags):
    return workspace.agree(SOURCE, "-O2", "-thalweg-always", *flags, language="c++", threads=[2])


def texts(workspace, pattern):
    return [path.read_text() for path in sorted(workspace.folder.glob(pattern))]


@pytest.mark.parametrize(
    ("patterns", "lifted"),
    [
        (["nothing"], {SCALE, SHIFT}),
        (["^_ZN4grid5shiftEi$"], {SCALE}),
        ([r"^grid::shift\(int\)$"], {SCALE}),
        (["^grid::scale$"], {SHIFT}),  # though it is inlined
        (["scale", "a b|shift"], set()),
    ],
)
def test_blacklist(workspace, patterns, lifted):
    program = agree(workspace, *[f"-docc-func-blacklist={pattern}" for pattern in patterns])
    assert {remark.line for remark in program.passed} == lifted


def test_noop_gives_clangs_object(workspace):
    workspace.write("a.cpp", SOURCE)
    objects = []
    ours = [command("thalweg-c++"), "-thalweg-always", "-thalweg-no-offloading-transfer-opt"]
    for compiler in ([llvm_tool("clang++")], [*ours, "-thalweg-noop"], ours):
        workspace.run(*compiler, "-O2", "-c", "a.cpp")
        objects.append((workspace.folder / "a.o").read_bytes())
    assert objects[0] == objects[1] != objects[2]


def test_flags_in_the_environment_do_not_count(workspace):
    workspace.write("a.cpp", SOURCE)
    words = [command("thalweg-c++"), "-O2", "-c", "a.cpp", "-thalweg-always", "-Rpass=thalweg"]
    assert "remark" in workspace.run(*words, THALWEG_FLAGS="-thalweg-noop").stderr


def test_a_mistake_in_the_environment_of_plain_clang_is_named(workspace):
    workspace.write("a.cpp", SOURCE)
    clang = [llvm_tool("clang++"), f"-fpass-plugin={plugin()}", "-O2", "-c", "a.cpp"]
    done = workspace.run(*clang, THALWEG_FLAGS="-thalweg-frob", status=1)
    assert "THALWEG_FLAGS: '-thalweg-frob': unknown flag" in done.stderr


def test_targets(workspace):
    optimised = {}
    for target in ("openmp", "sequential", "none"):
        agree(workspace, f"-thalweg-tune={target}", "-thalweg-dump-sdfg", f"-thalweg-work-dir={target}")
        optimised[target] = "".join(texts(workspace, f"{target}/*.optimised.ir"))
    assert "map(thread)" in optimised["openmp"]
    assert "map(thread)" not in optimised["sequential"] + optimised["none"]
    assert "" != optimised["none"] != optimised["sequential"]


def test_dumps_are_read_by_opt_and_sources_by_clang(workspace):
    agree(workspace, "-thalweg-dump-sdfg", "-thalweg-save-temps", "-thalweg-work-dir=new/a folder")
    for suffix in ("lifted.ir", "optimised.ir"):
        dumps = texts(workspace, f"new/a folder/*.{suffix}")
        assert len(dumps) == 2
        for dump in dumps:
            assert "function " in workspace.run(command("thalweg"), "opt", "-", stdin=dump).stdout
    (source,) = workspace.folder.glob("new/a folder/_ZN4grid5shiftEi.*.c")
    workspace.run(llvm_tool("clang"), "-fsyntax-only", "-w", source)


def test_a_folder_that_cannot_be_made_is_an_error(workspace):
    workspace.write("a.cpp", SOURCE)
    flags = ["-thalweg-always", "-thalweg-save-temps", "-thalweg-work-dir=a.cpp/x"]
    assert "a.cpp/x" in workspace.run(command("thalweg-c++"), "-O2", "-c", "a.cpp", *flags, status=1).stderr


def test_comp_opt_reaches_the_generated_code_alone(workspace):
    workspace.write("a.cpp", SOURCE)
    words = [command("thalweg-c++"), "-O2", "-S", "-emit-llvm", "a.cpp", "-o", "-", "-thalweg-always"]
    assert "sspreq" not in workspace.run(*words).stdout
    assert "sspreq" in workspace.run(*words, "-thalweg-comp-opt=-O1 -fstack-protector-all").stdout
    done = workspace.run(*words, "-thalweg-comp-opt=-fno-such-flag", status=1)
    assert "-fno-such-flag" in done.stderr
