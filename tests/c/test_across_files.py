"""Link-time optimisation, and the build tools that see a program file by file."""

import re
from pathlib import Path

import pytest

from support import command, llvm_tool, plugin, read_remarks

FILES = {
    "flux.c": """\
double flux(double left, double right) { return 0.5 * (left + right) - left * right / 3; }
void fill(int n, double *restrict u) {
    for (int i = 0; i < n; i++) u[i] = i * 0.37 / (i + 1);
}
""",
    "step.c": """\
double flux(double left, double right);
__attribute__((noinline)) void step(int n, double *restrict v, const double *restrict u) {
    for (int i = 0; i < n - 1; i++) v[i] = flux(u[i], u[n - 1 - i]);
}
""",
    "main.c": """\
#include <stdio.h>
#include <stdlib.h>
void fill(int n, double *u), step(int n, double *v, const double *u);
int main(int count, char **words) {
    int n = 400000 + count;
    double *u = calloc(n, sizeof *u), *v = calloc(n, sizeof *v);
    fill(n, u);
    step(n, v, u);
    printf("%a %a %a\\n", v[1], v[n / 2], v[n - 2]);
}
""",
}
OBJECTS = ["flux.o", "step.o", "main.o"]
MODES = ["-flto=thin", "-flto"]


@pytest.fixture
def project(workspace):
    for name, text in FILES.items():
        workspace.write(name, text)
    return workspace


def lifted_in(*runs):
    """The files with a loop that was taken over."""
    messages = "".join(done.stdout + done.stderr for done in runs)
    return {Path(remark.file).name for remark in read_remarks(messages)}


def cc(project, *words):
    return project.run(command("thalweg-cc"), "-O2", "-Werror", "-Rpass=thalweg", "-thalweg-always", *words)


def check_output(project, mode, program="./a.out"):
    project.run(llvm_tool("clang"), "-O2", mode, "-fuse-ld=lld", *FILES, "-o", "expected")
    assert project.run(program, OMP_NUM_THREADS="3").stdout == project.run("./expected").stdout


def test_a_call_into_another_file_stands_in_the_way_without_lto(project):
    assert lifted_in(cc(project, *FILES)) == {"flux.c"}


@pytest.mark.parametrize("extra", [[], ["-static"], ["-g", "-ffat-lto-objects"]])
@pytest.mark.parametrize("mode", MODES)
def test_the_linker_lifts_it(project, mode, extra):
    compiled = cc(project, mode, *extra, "-c", *FILES)
    linked = cc(project, mode, *extra, *OBJECTS, "-thalweg-save-temps", "-thalweg-work-dir=out")
    assert "step.c" in lifted_in(linked) - lifted_in(compiled)
    assert lifted_in(compiled, linked) == {"flux.c", "step.c"}
    if mode == "-flto":  # what was lifted when compiling is not lifted again
        assert [path.name.split(".")[0] for path in project.folder.glob("out/*.c")] == ["step"]
    check_output(project, mode)


@pytest.mark.parametrize("flag", ["-thalweg-noop", "-thalweg-func-blacklist=^(step|fill)$"])
@pytest.mark.parametrize("mode", MODES)
def test_a_files_flags_hold_in_the_linker(project, mode, flag):
    cc(project, mode, "-c", "main.c")
    cc(project, mode, "-c", "flux.c", "step.c", flag)
    assert lifted_in(cc(project, mode, *OBJECTS)) == set()


@pytest.mark.parametrize("mode", MODES)
def test_the_linker_has_a_blacklist_too(project, mode):
    cc(project, mode, "-c", *FILES)
    assert "step.c" not in lifted_in(cc(project, mode, *OBJECTS, "-thalweg-func-blacklist=step"))


def test_each_file_keeps_its_target(project):
    cc(project, "-flto=thin", "-c", "main.c", "step.c")
    cc(project, "-flto=thin", "-c", "flux.c", "-thalweg-tune=sequential")
    cc(project, "-flto=thin", *OBJECTS, "-thalweg-tune=openmp", "-thalweg-dump-sdfg")
    dumps = {path.name.split(".")[0]: path.read_text() for path in project.folder.glob("*.optimised.ir")}
    assert "map(thread)" in dumps["step"]
    assert "map(thread)" not in dumps["main"]  # which has flux.c's loop in it


def test_clang_can_use_the_linker(project):
    clang = [llvm_tool("clang"), "-O2", "-flto=thin", "-Rpass=thalweg", f"--ld-path={command('thalweg-ld')}"]
    assert "step.c" in lifted_in(project.run(*clang, *FILES, "-Wl,-docc-always"))
    check_output(project, "-flto=thin")


@pytest.mark.parametrize("mode", MODES)
def test_a_shared_library_exports_nothing_of_ours(project, mode):
    flags = [mode, "-shared", "-fPIC", "-Wl,-Bsymbolic,-z,defs"]
    assert "step.c" in lifted_in(cc(project, *flags, "flux.c", "step.c", "-o", "ours.so"))
    exported = project.run(llvm_tool("llvm-nm"), "-D", "--defined-only", "-j", "ours.so").stdout
    assert exported.split() == ["fill", "flux", "step"]
    project.run("cc", "main.c", "./ours.so")
    check_output(project, mode)


def test_a_version_script_may_name_absent_symbols_as_with_clangs_linker(project):
    project.write("symbols", "V1 { global: flux; absent; local: *; };")
    cc(project, "-flto", "-shared", "-fPIC", "flux.c", "-Wl,--version-script,symbols")
    assert project.run(llvm_tool("llvm-nm"), "-D", "--defined-only", "-j", "a.out").stdout == "flux@@V1\n"


def test_the_linker_alone_is_lld(project):
    cc(project, "-c", "step.c")
    project.write("flags", "-thalweg-noop -soname -thalweg-name")
    project.run(command("thalweg-ld"), "-shared", "step.o", "@flags", "-o", "-thalweg-x")
    assert "[-thalweg-name]" in project.run(llvm_tool("llvm-readelf"), "-d", "./-thalweg-x").stdout
    assert "undefined symbol: flux" in project.run(command("thalweg-ld"), "step.o", status=1).stderr


@pytest.mark.parametrize("mode", MODES)
def test_another_linker_is_respected(project, mode):
    done = cc(project, mode, "-fuse-ld=bfd", *FILES)
    assert "no loop is lifted at link time" in done.stderr
    assert lifted_in(done) == ({"flux.c"} if mode == "-flto" else set())
    check_output(project, mode)


def test_thin_ltos_cache_knows_the_flags(project):
    cc(project, "-flto=thin", "-c", *FILES)
    link = ["-flto=thin", "-Wl,--thinlto-cache-dir=cache", *OBJECTS]
    assert lifted_in(cc(project, *link, "-thalweg-noop")) == set()
    assert "step.c" in lifted_in(cc(project, *link))
    assert lifted_in(cc(project, *link)) == set()  # a hit
    check_output(project, "-flto=thin")


def test_ccache_knows_the_flags_and_gives_whole_objects(project):
    def cached(*flags):
        words = ["ccache", command("thalweg-cc"), "-O2", "-c", "flux.c", "-thalweg-always", *flags]
        project.run(*words, CCACHE_DIR="cache", CCACHE_STATSLOG="log")
        return (project.folder / "flux.o").read_bytes()

    assert cached() != cached("-docc-noop") != cached()
    assert (project.folder / "log").read_text().count("direct_cache_hit") == 1
    project.run("ar", "rc", "libflux.a", "flux.o")
    project.run("cc", "main.c", "step.c", "libflux.a")
    check_output(project, "-fno-lto")


def test_the_drivers_change_with_the_pass_and_the_core(workspace):
    core = re.search(r"libthalweg.so => (.*) \(", workspace.run("ldd", plugin()).stdout)[1]
    for library in (plugin(), core):
        notes = workspace.run(llvm_tool("llvm-readelf"), "--notes", library).stdout
        assert re.search(r"Build ID: (\w+)", notes)[1].encode() in Path(command("thalweg-cc")).read_bytes()


def test_the_compiler_does_not_load_openmp(workspace):
    workspace.write("a.c", "int f(void) { return 1; }")
    assert workspace.run(command("thalweg-cc"), "-O2", "-c", "a.c", OMP_DISPLAY_ENV="true").stderr == ""


def test_cmake_with_interprocedural_optimisation(project):
    project.write(
        "CMakeLists.txt",
        """\
cmake_minimum_required(VERSION 3.22)
project(solver C)
set(CMAKE_INTERPROCEDURAL_OPTIMIZATION ON)
add_library(parts STATIC flux.c step.c)
add_executable(solver main.c)
target_link_libraries(solver parts)
""",
    )
    flags = "-O2 -thalweg-always -Rpass=thalweg"
    configured = project.run("cmake", "-B", "out", "-G", "Ninja", CC=command("thalweg-cc"), CFLAGS=flags)
    assert "Clang 22" in configured.stdout
    settings = (project.folder / "out/CMakeCache.txt").read_text()
    assert f"COMPILER_AR:FILEPATH={command('thalweg-llvm-ar')}" in settings
    assert "step.c:3:" in project.run("cmake", "--build", "out").stdout
    check_output(project, "-flto=thin", "out/solver")


def test_modules_are_scanned_and_built(workspace):
    workspace.write(
        "parts.cppm",
        "module;\n#include <stddef.h>\nexport module parts;\nexport size_t three() { return 3; }\n",
    )
    workspace.write("main.cpp", "import parts;\nint main() { return three(); }\n")
    compiler = [command("thalweg-c++"), "-std=c++20", "-O2", "-thalweg-always"]
    scanner = [command("thalweg-clang-scan-deps"), "-format=p1689", "--"]
    scan = workspace.run(*scanner, *compiler, "-c", "parts.cppm", "-o", "parts.o")
    assert '"logical-name": "parts"' in scan.stdout
    workspace.run(*compiler, "-c", "parts.cppm", "-fmodule-output=parts.pcm")
    workspace.run(*compiler, "main.cpp", "parts.o", "-fmodule-file=parts=parts.pcm")
    workspace.run("./a.out", status=3)
