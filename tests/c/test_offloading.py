"""C programs whose loops run on a device. The device is whatever OpenCL finds, which in CI is PoCL."""

import re
from pathlib import Path

import pytest

import random_loops
from support import REMARKS, command, llvm_tool

TRAPS = Path(__file__).parent / "traps.c"
OPENCL = ["-O2", "-thalweg-tune=opencl"]
FORCED = {"THALWEG_OFFLOAD": "always", "THALWEG_COUNTS": "1"}
NO_WORK = "thalweg: 0 launches, 0 uploads of 0 bytes, 0 downloads of 0 bytes\n"
NO_DEVICES = {"OCL_ICD_VENDORS": "/nonexistent", "CUDA_VISIBLE_DEVICES": "", "HIP_VISIBLE_DEVICES": "-1"}
OCLGRIND = ["oclgrind", "--data-races", "--uniform-writes", "--check-api"]

# They are too long for Clang to inline, and the second too long for ThinLTO to import.
STEPS = """
#define AT(u, i, j) u[(i) * n + (j)]
#define CROSS(u, d) (AT(u, i - d, j) + AT(u, i + d, j) + AT(u, i, j - d) + AT(u, i, j + d))
#define INNER(i) for (long i = 3; i < n - 3; i++)
#define SWEEP(to, value) INNER(i) INNER(j) AT(to, i, j) = value
void spread(long n, double *v, const double *u) { SWEEP(v, 0.2 * CROSS(u, 1) + 0.05 * CROSS(u, 2)); }
void settle(long n, double *u, double *v) {
    SWEEP(u, 0.1 * CROSS(v, 1) + 0.1 * CROSS(v, 2) + 0.05 * CROSS(v, 3));
    SWEEP(v, AT(v, i, j) - 0.01 * CROSS(u, 1) + 0.01 * CROSS(u, 3));
    SWEEP(u, AT(u, i, j) + 0.01 * CROSS(v, 2));
}
"""
MAIN = """
#include <stdio.h>
#include <stdlib.h>
void spread(long n, double *v, const double *u), settle(long n, double *u, double *v);
__attribute__((noinline)) void simulate(long n, int steps, double *u, double *v) {
    for (int t = 0; t < steps; t++) {
        spread(n, v, u);
        settle(n, u, v);
    }
}
int main(int count, char **words) {
    long n = atol(words[1]);
    double *u = calloc(n * n, sizeof *u), *v = calloc(n * n, sizeof *v), sum = 0;
    for (long i = 0; i < n * n; i++) u[i] = rand() % 100;
    simulate(n, 20, u, v);
    for (long i = 0; i < n * n; i++) sum = sum * 0.999 + u[i] - v[i];
    printf("%a\\n", sum);
}
"""


def counts_in(messages):
    """Launches, uploads and downloads."""
    found = re.search(r"(\d+) launches, (\d+) uploads of \d+ bytes, (\d+) downloads", messages)
    return tuple(map(int, found.groups())) if found else (0, 0, 0)


def check(workspace, source, *flags, arguments=("300",), before=(), **variables):
    """Compares Thalweg's program with Clang's. Returns it, and its messages."""
    expected = workspace.build(source, *flags, thalweg=False).output(*arguments)
    program = workspace.build(source, *flags)
    assert not [remark for remark in program.missed if "internal error" in remark.text]
    done = workspace.run(*before, program.path, *arguments, **variables)
    assert done.stdout == expected
    return program, done.stderr


def test_a_time_loop_around_calls_copies_each_array_once_each_way(workspace):
    program, messages = check(workspace, STEPS + MAIN, *OPENCL, **FORCED)
    launches, uploads, downloads = counts_in(messages)
    assert (launches >= 60, uploads, downloads) == (True, 2, 2)
    assert "offloaded to the device" in [remark.text for remark in program.passed]
    small = workspace.run(program.path, "12", THALWEG_COUNTS="1")
    assert small.stderr == NO_WORK
    assert messages.count("launches") == 1
    assert workspace.run(program.path, "12").stderr == ""


CONVERGING = """
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#define INNER for (int i = 1; i < n - 1; i++) for (int j = 1; j < n - 1; j++)
#define AT(u, i, j) u[(i) * n + (j)]
int main(int count, char **words) {
    int n = atoi(words[1]), most = atoi(words[2]), t = 0;
    double *a = calloc(n * n, 8), *b = calloc(n * n, 8), e = 1;
    a[1] = b[1] = 100;
    LOOP {
        e = 0;
        INNER {
            AT(b, i, j) = 0.25 * (AT(a, i, j - 1) + AT(a, i, j + 1) + AT(a, i - 1, j) + AT(a, i + 1, j));
            e = fmax(e, fabs(AT(b, i, j) - AT(a, i, j)));
        }
        MIDDLE;
        INNER AT(a, i, j) = AT(b, i, j);
        t++;
    }
    printf("%d %a %a %a\\n", t, e, AT(a, 2, 2), AT(b, 2, 2));
}
"""


@pytest.mark.parametrize(
    ("loop", "middle"),
    [("while (e > 0.1 && t < most)", ""), ("while (t < most)", "if (e < 0.1) break")],
    ids=["while", "break"],
)
def test_a_loop_that_runs_until_it_converges_copies_each_array_once(workspace, loop, middle):
    source = CONVERGING.replace("LOOP", loop).replace("MIDDLE", middle)
    for most in ["5", "1000"]:
        _, messages = check(workspace, source, *OPENCL, arguments=("700", most), **FORCED)
        up, down = (int(size) // (8 * 690 * 690) for size in re.findall(r"(\d+) bytes", messages))
        assert (counts_in(messages)[0] >= 10, up, down) == (True, 2, 2)


GRIDS = """
#include <cstdio>
#include <cstdlib>
#include <vector>
struct Grid {
    int n;
    std::vector<double> data;
    double &operator()(int i, int j) { return data[i * n + j]; }
};
__attribute__((noinline)) void simulate(Grid &u, Grid &v, int steps) {
    for (int t = 0; t < steps; t++) {
        for (int i = 1; i < u.n - 1; i++)
            for (int j = 1; j < u.n - 1; j++)
                v(i, j) = 0.26 * (u(i - 1, j) + u(i + 1, j) + u(i, j - 1) + u(i, j + 1));
        std::swap(u.data, v.data);
    }
}
int main(int, char **words) {
    Grid u{400, std::vector<double>(500 * 500, 1)}, v{atoi(words[1]), u.data};
    simulate(u, v, 21);
    double sum = 0;
    for (double x : u.data) sum = sum * 0.9999 + x;
    printf("%a\\n", sum);
}
"""


@pytest.mark.parametrize(("row", "launches"), [("400", 21), ("410", 0)])
def test_grids_that_swap_their_data_are_offloaded_if_their_rows_are_alike(workspace, row, launches):
    _, messages = check(workspace, workspace.write("grids.cpp", GRIDS), *OPENCL, arguments=[row], **FORCED)
    assert counts_in(messages)[0] == launches


def test_so_does_one_whose_steps_are_in_another_file(workspace):
    files = [workspace.write("steps.c", STEPS), workspace.write("main.c", MAIN)]
    workspace.run(command("thalweg-cc"), *OPENCL, "-flto=thin", "-c", *files)
    workspace.run(command("thalweg-cc"), *OPENCL, "-flto=thin", *REMARKS, "steps.o", "main.o")
    workspace.run(llvm_tool("clang"), "-O2", "-flto=thin", "-fuse-ld=lld", *files, "-o", "expected")
    done = workspace.run("./a.out", "300", **FORCED)
    assert done.stdout == workspace.run("./expected", "300").stdout
    assert counts_in(done.stderr)[1:] == (2, 2)
    assert b"thalweg.body" not in (workspace.folder / "a.out").read_bytes()


def test_transfers_can_be_left_around_each_launch(workspace):
    _, messages = check(workspace, STEPS + MAIN, *OPENCL, "-docc-no-offloading-transfer-opt", **FORCED)
    launches, uploads, downloads = counts_in(messages)
    assert min(uploads, downloads) >= launches >= 60


@pytest.mark.parametrize(("target", "suffix"), [("cuda", "cu"), ("rocm", "hip"), ("opencl", "cl")])
def test_without_a_device_the_program_says_so_once(workspace, target, suffix):
    source = STEPS + MAIN.replace("simulate(n, 20, u, v);", "simulate(n, 20, u, v), spread(n, u, v);" * 2)
    flags = ["-O2", f"-docc-tune={target}", "-thalweg-always", "-thalweg-save-temps"]
    _, messages = check(workspace, source, *flags, **NO_DEVICES)
    assert re.fullmatch(f"thalweg: loops run on the host instead of {target}: .+\n", messages)
    assert "kernel" in next(workspace.folder.glob(f"simulate.*.offloaded.{suffix}")).read_text()


def test_a_runtime_that_has_moved_is_found_by_name(workspace):
    program, _ = check(workspace, STEPS + MAIN, *OPENCL)
    expected = program.output("300")
    contents = program.path.read_bytes()
    path = re.search(rb"/[^\0]*/libthalweg-device\.so", contents)[0]
    program.path.write_bytes(contents.replace(path, b"/?" + path[2:]))
    lost = workspace.run(program.path, "300", LD_LIBRARY_PATH="", THALWEG_OFFLOAD="always")
    assert (lost.stdout, lost.stderr.count("\n"), "cannot be loaded" in lost.stderr) == (expected, 1, True)
    found = workspace.run(program.path, "300", LD_LIBRARY_PATH=str(Path(path.decode()).parent), **FORCED)
    assert (found.stdout, counts_in(found.stderr)[1:]) == (expected, (2, 2))


SHORT_OF_MEMORY = """
#include <math.h>
#include <stdio.h>
enum { SMALL = 200, LARGE = 100000 };
double small[SMALL], large[LARGE];
__attribute__((noinline)) void work(int n, int m) {
    for (int i = 0; i < n; i++) small[i] = small[i] * 0.5 + i;
#ifdef ON_HOST
    for (int i = 1; i < n; i++) small[i] = sin(small[i - 1]);
#endif
    for (int i = 0; i < m; i++) large[i] += small[i % SMALL];
}
int main(int count, char **words) {
    work(SMALL + 2 - count, LARGE + 2 - count);
    printf("%a %a\\n", small[7], large[LARGE - 1]);
}
"""
SMALL_DEVICE = ["oclgrind", "--global-mem-size", "100000"]


def test_a_device_that_fails_before_anything_has_changed_leaves_the_work_to_the_host(workspace):
    flags = [*OPENCL, "-thalweg-always"]
    _, messages = check(workspace, SHORT_OF_MEMORY, *flags, before=SMALL_DEVICE, **FORCED)
    assert "instead of opencl" in messages
    assert counts_in(messages)[0] > 0


def test_a_later_failure_ends_the_program(workspace):
    program = workspace.build(SHORT_OF_MEMORY, *OPENCL, "-thalweg-always", "-DON_HOST")
    done = workspace.run(*SMALL_DEVICE, program.path, "1", status=-6, **FORCED)
    assert (done.stdout, "a loop could not finish" in done.stderr) == ("", True)


STAYING = """
#include <errno.h>
#include <fenv.h>
#include <math.h>
#include <stdio.h>
#include <xmmintrin.h>
#define KERNEL __attribute__((noinline)) void
enum { N = 2000 };
float a[N * N], *rows[N];
int places[N * N];
KERNEL tabled(int n, float **m) {
    for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) m[i][j] += j * 0.1f;
}
KERNEL gathered(int n, float *to, const float *from, const int *at) {
    for (int i = 0; i < n; i++) to[i] = from[at[i] * at[i]] * 0.3f;
}
KERNEL waved(int n, float *x) { for (int i = 0; i < n; i++) x[i] = sinf(x[i]); }
KERNEL rooted(int n, float *x) { for (int i = 0; i < n; i++) x[i] = sqrtf(x[i]); }
KERNEL shrunk(int n, float *x, float by) { for (int i = 0; i < n; i++) x[i] = x[i] / by / by / 3; }
KERNEL show(void) {
    unsigned hash = 0;
    for (int i = 0; i < N * N; i++) hash = hash * 31 + (isnan(a[i]) ? 1 : ((unsigned *)a)[i]);
    printf("%x %d\\n", hash, errno);
}
int main(int count, char **words) {
    for (int i = 0; i < N; i++) rows[i] = a + i * N;
    tabled(N, rows), gathered(count, a, a + N, places), waved(N * N, a), show();
    if (words[1][0] == 'r') fesetround(FE_UPWARD);
    if (words[1][0] == 'f') _MM_SET_FLUSH_ZERO_MODE(_MM_FLUSH_ZERO_ON);
    rooted(N * N + 2 - count, a), shrunk(N * N + 2 - count, a, 1e20f * count), show();
}
"""


@pytest.mark.skipif(not random_loops.has_fma(), reason="it sets the modes of x86")
def test_what_a_device_cannot_do_exactly_stays_on_the_host(workspace):
    flags = [*OPENCL, "-fno-strict-aliasing"]
    program, messages = check(workspace, STAYING, *flags, arguments=["usual"], **FORCED)
    assert counts_in(messages)[0] >= 2
    reasons = " ".join(remark.text for remark in program.missed if remark.text.startswith("not offloaded"))
    assert all(part in reasons for part in ["tables of pointers", "size is not known", "-ffast-math"])
    clangs = workspace.build(STAYING, *flags, thalweg=False)
    for mode in ["rounding", "flushing"]:
        done = workspace.run(program.path, mode, **FORCED)
        assert (done.stdout, done.stderr) == (clangs.output(mode), NO_WORK)


def test_traps_print_what_clangs_build_prints(workspace):
    _, messages = check(workspace, TRAPS, *OPENCL, "-thalweg-always", arguments=(), **FORCED)
    assert counts_in(messages)[0] > 0


@pytest.mark.parametrize(
    ("seeds", "before"), [(range(30), []), (range(40, 48), OCLGRIND)], ids=["plain", "oclgrind"]
)
def test_random_loops_agree_with_clang(tmp_path, monkeypatch, seeds, before):
    monkeypatch.setenv("THALWEG_OFFLOAD", "always")
    bench = random_loops.Bench(tmp_path, threads=(2,), before=before)
    programs = [random_loops.program_for(seed, work=2000 if before else 100_000) for seed in seeds]
    results = bench.test(programs, [*OPENCL, "-thalweg-always"])
    assert {result.seed: result.fault for result in results if result.fault} == {}
    assert sum(result.is_offloaded and result.has_run for result in results) > len(seeds) * 0.3
