"""Kernels live in programs that know nothing of them: with threads, signals, small stacks and any linker."""

import os
import platform
import re
import shutil
from pathlib import Path

import pytest

from support import REMARKS, Workspace, command, llvm_tool, read_remarks

GUESTS = Path(__file__).parent / "guests"
LOOPS = GUESTS / "product.c"
OURS = ["-O2", "-thalweg-always"]
on_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="the flags are x86's")


def compile_loops(workspace, *flags, output="loops.o"):
    """Returns the remarks."""
    done = workspace.run(command("thalweg-cc"), *OURS, *REMARKS, *flags, "-c", LOOPS, "-o", output)
    return read_remarks(done.stderr)


@pytest.fixture(scope="module")
def objects(tmp_path_factory):
    """The loops as Thalweg and as Clang compile them."""
    workspace = Workspace(tmp_path_factory.mktemp("objects"))
    compile_loops(workspace, "-fPIC", output="ours.o")
    workspace.run(llvm_tool("clang"), "-O2", "-fPIC", "-c", LOOPS, "-o", "clang.o")
    return workspace.folder / "ours.o", workspace.folder / "clang.o"


def run(workspace, program, *arguments, threads=3, **variables):
    """What the program prints, and the numbers of threads that it reports."""
    done = workspace.run(program, *arguments, timeout=60, OMP_NUM_THREADS=str(threads), **variables)
    return done.stdout, [int(word) for word in done.stderr.split()]


def link(workspace, guest, *flags, compiler=None):
    workspace.built += 1
    program = workspace.folder / f"program{workspace.built}"
    workspace.run(compiler or llvm_tool("clang"), "-O1", GUESTS / f"{guest}.c", *flags, "-o", program)
    return program


def compare(workspace, objects, guest, *flags, compiler=None):
    """A function that runs both builds, checks that they print the same, and returns our thread counts."""
    ours, clangs = (link(workspace, guest, loops, *flags, compiler=compiler) for loops in objects)

    def threads_of(*arguments, **variables):
        output, threads = run(workspace, ours, *arguments, **variables)
        assert output == run(workspace, clangs, *arguments, **variables)[0] != ""
        return threads

    return threads_of


def test_the_environment_gives_the_number_of_threads(workspace, objects):
    threads_of = compare(workspace, objects, "plain")
    assert [threads_of(threads=count) for count in (1, 5, "4,2")] == [[1], [5], [4]]
    assert threads_of(threads="many") == threads_of(threads="")


def test_threads_start_only_once_there_has_been_enough_work(workspace):
    assert run(workspace, link(workspace, "repeat", LOOPS, "-O2", compiler=command("thalweg-cc")))[1] == [
        1,
        3,
    ]


def test_the_affinity_mask_limits_the_threads(workspace, objects):
    program = link(workspace, "plain", objects[0])
    core = str(min(os.sched_getaffinity(0)))
    assert run(workspace, "taskset", "-c", core, program, threads="")[1] == [1]


@on_x86
def test_a_processor_without_avx2_runs_the_loops_as_written(workspace, objects):
    assert compare(workspace, objects, "plain")(GLIBC_TUNABLES="glibc.cpu.hwcaps=-AVX2") == [1]


def test_llvms_openmp_lends_its_pool(workspace, objects):
    threads_of = compare(workspace, objects, "openmp", "-fopenmp")
    assert threads_of() == [3, 3]
    assert threads_of(threads=2, OMP_STACKSIZE="64K") == [3, 3]


def test_gccs_openmp_keeps_its_pool_to_itself(workspace, objects):
    assert compare(workspace, objects, "openmp", "-fopenmp", compiler="gcc")(threads=2) == [3, 4]


def test_threads_share_one_team_and_may_fork_and_exit(workspace, objects):
    assert compare(workspace, objects, "pthreads")() == [7]


def test_small_and_unknown_stacks(workspace, objects):
    threads_of = compare(workspace, objects, "stacks")
    if platform.machine() == "x86_64":
        assert threads_of("thread", "16") == [2]
        for kilobytes in range(20, 64, 4):
            threads_of("thread", str(kilobytes))
    assert threads_of("thread", "128") == [4]
    for kind in ("coroutine", "signal-stack", "signal"):
        assert threads_of(kind, "24") == [1]


def test_signals(workspace, objects):
    assert compare(workspace, objects, "signals")() == [3]


def test_rounding_flushing_and_exception_flags(workspace, objects):
    assert compare(workspace, objects, "float_modes", "-lm")() == [3]


def test_little_address_space(workspace, objects):
    threads_of = compare(workspace, objects, "limited")
    assert threads_of("300") == [1]
    for kilobytes in (1500, 3000, 20000, 40000):
        threads_of(str(kilobytes))
    assert threads_of("1000000") == [3]


def test_unloading_ends_the_workers(workspace, objects):
    for name, loops in zip(("./ours.so", "./clang.so"), objects):
        workspace.run("gcc", "-shared", "-Wl,-z,defs", loops, "-o", name)
    program = link(workspace, "unload")
    assert run(workspace, program, "./ours.so") == (run(workspace, program, "./clang.so")[0], [3, 1] * 3)
    exported = workspace.run(llvm_tool("llvm-nm"), "-Dj", "--defined-only", "ours.so").stdout
    assert exported.split() == ["blend", "multiply"]


@pytest.mark.parametrize("flags", [[], ["-march=native"]])
def test_guard_pages(workspace, flags):
    program = workspace.agree(GUESTS / "guard_pages.c", LOOPS, *OURS, *flags)
    assert any(remark.file.endswith("guard_pages.c") for remark in program.passed)


@pytest.mark.parametrize(
    "flags", [[], ["-static"], ["-static-pie"], ["-no-pie", "-Wl,--gc-sections"], ["-fuse-ld=gold"]], ids=str
)
def test_gcc_links_the_objects(workspace, objects, flags):
    if "-fuse-ld=gold" in flags and not shutil.which("ld.gold"):
        pytest.skip("gold is not installed")
    assert compare(workspace, objects, "plain", *flags, compiler="gcc")() == [3]


def test_objects_in_a_static_library_share_one_runtime(workspace):
    compile_loops(workspace, "-Dblend=unused_blend", "-ffunction-sections", "-fdata-sections", output="a.o")
    compile_loops(workspace, "-Dmultiply=unused_multiply", "-fno-pic", "-g", output="b.o")
    workspace.run("ar", "rc", "libloops.a", "a.o", "b.o")
    program = link(workspace, "plain", "libloops.a", "-no-pie", compiler="gcc")
    assert run(workspace, program) == (run(workspace, link(workspace, "plain", LOOPS))[0], [3])
    assert workspace.run(llvm_tool("llvm-nm"), program).stdout.count("start_workers") == 1


@pytest.mark.parametrize("flags", [["-flto"], ["-flto=thin"], ["-flto=thin", "-static", "-g"]], ids=str)
def test_link_time_optimisation_beside_a_native_object(workspace, flags):
    compile_loops(workspace, "-Dblend=unused_blend", output="native.o")
    compile_loops(workspace, "-Dmultiply=unused_multiply", *flags)
    program = link(workspace, "plain", "loops.o", "native.o", *OURS, *flags, compiler=command("thalweg-cc"))
    assert run(workspace, program) == (run(workspace, link(workspace, "plain", LOOPS))[0], [3])


def test_assembly_is_the_same_each_time_and_assembles(workspace):
    for name in ("first.s", "second.s"):
        workspace.run(command("thalweg-cc"), *OURS, "-g", "-S", LOOPS, "-o", name)
    assert (workspace.folder / "first.s").read_text() == (workspace.folder / "second.s").read_text()
    assert workspace.run(llvm_tool("clang"), "-c", "first.s").stderr == ""
    assert run(workspace, link(workspace, "plain", "first.o"))[1] == [3]


def test_line_tables_name_the_users_lines(workspace):
    name = 'odd "name" \\.c'
    workspace.write(name, LOOPS.read_text())
    workspace.run(command("thalweg-cc"), *OURS, "-g", f"-I{GUESTS}", "-c", name, "-o", "loops.o")
    workspace.run(llvm_tool("llvm-dwarfdump"), "--verify", "loops.o")
    symbols = workspace.run(llvm_tool("llvm-nm"), "-S", "loops.o").stdout
    lines = LOOPS.read_text().splitlines()
    for function in ("multiply", "blend"):
        first = next(i for i, line in enumerate(lines, 1) if line.startswith(f"void {function}"))
        ranges = re.findall(rf"(\w+) (\w+) t {function}\.thalweg\.1\.task", symbols)
        addresses = [hex(int(start, 16) + i) for start, size in ranges for i in range(int(size, 16))]
        assert addresses
        places = workspace.run(llvm_tool("llvm-addr2line"), "-se", "loops.o", *addresses).stdout
        for place in places.splitlines():
            file, line = place.split(" (")[0].rsplit(":", 1)
            assert file == name and (line == "0" or first < int(line) <= first + 4)
        assert sum(place.endswith(":0") for place in places.splitlines()) < len(addresses) / 2


@pytest.mark.skipif(not shutil.which("gdb"), reason="gdb is not installed")
def test_a_breakpoint_stops_in_a_kernel(workspace):
    compile_loops(workspace, "-g")
    line = next(i for i, text in enumerate(LOOPS.read_text().splitlines(), 1) if "out[i * n + j] =" in text)
    steps = ["-ex", f"break product.c:{line}", "-ex", "run", "-ex", "backtrace"]
    program = link(workspace, "plain", "loops.o")
    done = workspace.run("gdb", "-nx", "-batch", *steps, program, status=None, OMP_NUM_THREADS="1")
    if "ptrace" in done.stderr:
        pytest.skip("this system allows no debugger")
    assert re.search(rf"(?s)#1 [^\n]*blend\.thalweg[^\n]*product\.c:{line}\n.* blend \(.* main ", done.stdout)


@pytest.mark.parametrize(
    ("sanitizer", "guest", "report"),
    [("address", "overflow", "heap-buffer-overflow"), ("thread", "race", "data race")],
)
def test_sanitizers(workspace, objects, sanitizer, guest, report):
    flag = f"-fsanitize={sanitizer}"
    expected = run(workspace, link(workspace, "plain", objects[1]))[0]
    assert run(workspace, link(workspace, "plain", objects[0], flag)) == (expected, [1])
    compile_loops(workspace, flag, "-g")
    done = workspace.run(link(workspace, guest, "loops.o", flag), status=None)
    assert re.search(rf"SUMMARY: \w+: {report} .*product\.c:\d+.* in blend\n", done.stderr)


@on_x86
@pytest.mark.parametrize(
    ("flags", "has", "lacks"),
    [
        ([], "%ymm", "%zmm"),
        (["-march=x86-64-v4"], "%zmm", "vfmaddsub"),
        (["-march=x86-64-v4", "-mno-avx512f"], "%ymm", "%zmm"),
        (["-march=x86-64-v4", "-mprefer-vector-width=256"], "%ymm", "%zmm"),
        (["-mno-avx2"], "%xmm", "%ymm"),
        (["-ffp-contract=fast"], "%ymm", "vfmadd"),
    ],
    ids=str,
)
def test_flags_choose_the_instructions(workspace, flags, has, lacks):
    text = workspace.run(command("thalweg-cc"), *OURS, *flags, "-S", LOOPS, "-o", "-").stdout
    kernels = "".join(re.findall(r"(?ms)^\w+\.thalweg\.[\w.]+:.*?\.cfi_endproc", text))
    assert has in kernels and lacks not in kernels


@on_x86
@pytest.mark.parametrize(
    ("flag", "reason"),
    [
        ("-mgeneral-regs-only", "vector registers"),
        ("-ffreestanding", "freestanding"),
        ("-mcmodel=kernel -fno-pic", "kernel code model"),
        ("--target=aarch64-linux-gnu", "makes code for"),
        ("-m32", "makes code for"),
    ],
)
def test_other_platforms_keep_clangs_code(workspace, flag, reason):
    workspace.write("a.c", "void f(int n, int* a) { for (int i = 0; i < n; i++) a[i] *= 3; }\n")
    done = workspace.run(command("thalweg-cc"), *OURS, *REMARKS, *flag.split(), "-S", "a.c", "-o", "-")
    assert reason in done.stderr and "thalweg_guest_run" not in done.stdout


def test_a_kernel_that_does_not_compile_declines(workspace):
    remarks = workspace.run(
        command("thalweg-cc"),
        *OURS,
        *REMARKS,
        "-thalweg-comp-opt=-Dthalweg_cell=+",
        "-c",
        LOOPS,
        "-o",
        "loops.o",
    )
    assert "the loops run as written after all" in remarks.stderr
    expected = run(workspace, link(workspace, "plain", LOOPS))[0]
    assert run(workspace, link(workspace, "plain", "loops.o")) == (expected, [1])


@on_x86
def test_a_kernel_may_not_need_more_of_libm_than_the_source(workspace):
    remarks = compile_loops(workspace, "-march=x86-64-v3", "-thalweg-comp-opt=-mno-fma")
    assert any("would call fma" in remark.text for remark in remarks)
    assert "fma" not in workspace.run(llvm_tool("llvm-nm"), "-uj", "loops.o").stdout.split()
