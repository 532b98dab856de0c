"""What default settings make of everyday code: what runs as a kernel, what is untouched, and what is said."""

from pathlib import Path

import pytest

from support import REMARKS, Workspace, command, llvm_tool, read_remarks

RUN_AS_KERNELS = [
    "asserted_subscripts",
    "checked_subscripts",
    "reloaded_sizes",
    "pointer_under_condition",
    "clamped_window",
    "flipped_window",
    "walls_on_a_ring",
    "tinted_pixels",
    "short_rows",
]
RUN_AS_WRITTEN = ["failing_check", "unused_null_pointer", "few_of_many_pages"]


@pytest.fixture(scope="module", params=["-O2", "-O3 -march=native"])
def builds(request, tmp_path_factory):
    workspace = Workspace(tmp_path_factory.mktemp("applications"))
    source = Path(__file__).with_name("applications.cpp")
    return [workspace.build(source, *request.param.split(), thalweg=ours) for ours in (False, True)]


@pytest.mark.parametrize("case", RUN_AS_KERNELS + RUN_AS_WRITTEN)
def test_case_agrees_and_runs_where_it_can(builds, case):
    clang, ours = builds
    done = ours.workspace.run(ours.path, case, OMP_NUM_THREADS="2")
    assert done.stdout == clang.output(case)
    assert int(done.stderr) == (2 if case in RUN_AS_KERNELS else 1)


def test_pixels_get_a_version_for_three_colours(builds):
    assert any("three colours" in remark.text for remark in builds[1].passed)


LEFT_ALONE = r"""
int lookup(int);
void calls(int n, int *x) { for (int i = 0; i < n; i++) x[i] = lookup(i); }
void shared(int n, volatile double *x) { for (int i = 0; i < n; i++) x[i] *= 2; }
void counts(int n, _Atomic int *x) { for (int i = 0; i < n; i++) x[i]++; }
double sum(int n, const double *x) { double s = 0; for (int i = 0; i < n; i++) s += x[i]; return s; }
void few(double *x) { for (int i = 0; i < 900; i++) x[i] *= 3; }
void wide(int n, long double *x) { for (int i = 0; i < n; i++) x[i] *= 3; }
void folded(double *restrict x) { for (int i = 0; i < 2000003; i++) x[i] += 0.1 * i; }
"""
REASONS = [
    "calls lookup",
    "volatile",
    "atomic",
    "-ffast-math",
    "too short",
    "the type",
    "round it differently",
]


def test_each_loop_that_is_left_has_its_reason(workspace):
    program = workspace.build(LEFT_ALONE, "-O2", "-mfma", "-c", "-Wno-unused-command-line-argument")
    assert not program.passed
    said = {remark.line: remark.text for remark in program.missed}
    assert [reason for line, reason in enumerate(REASONS, 3) if reason not in said[line]] == []


@pytest.mark.parametrize("flags", [["-O2", "-mfma"], ["-O3", "-mfma", "-g"]])
def test_a_file_with_no_kernel_gives_clangs_object(workspace, flags):
    source = workspace.write("left.c", LEFT_ALONE)
    workspace.run(llvm_tool("clang"), *flags, "-c", source, "-o", "clang.o")
    workspace.run(command("thalweg-cc"), *flags, "-c", source, "-o", "thalweg.o")
    assert (workspace.folder / "thalweg.o").read_bytes() == (workspace.folder / "clang.o").read_bytes()


def test_neighbours_over_one_matrix_become_one_region(workspace):
    source = """void both(int n, const double *a, const double *x, double *y, double *z) {
        for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) y[i] += a[i * n + j] * x[j];
        for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) z[j] += a[i * n + j] * x[i];
    }"""
    program = workspace.build(source, "-O2", "-c", "-Wno-unused-command-line-argument")
    assert (3, "loop taken over, together with an earlier one (line 2)") in {
        (remark.line, remark.text) for remark in program.passed
    }


RAYS = """
void open_sky(int n, int rays, int reach, const int (*steps)[64], const float* height, float* open) {
    for (int x = 0; x < n; x++) {
        float sum = 0;
        for (int ray = 0; ray < rays; ray++) {
            float steepest = 0;
            for (int k = 0; k < reach; k++) {
                if (x + steps[ray][k] < 0 || x + steps[ray][k] >= n) break;
                const float slope = height[x + steps[ray][k]] - height[x];
                if (slope > steepest) steepest = slope;
            }
            sum += 1 / (1 + steepest);
        }
        open[x] = sum;
    }
}
"""


def test_fast_math_keeps_the_lanes_on_the_contiguous_loop(workspace):
    source = workspace.write("rays.c", RAYS)
    done = workspace.run(command("thalweg-cc"), "-O2", "-ffast-math", *REMARKS, "-c", source)
    lines = {remark.line for remark in read_remarks(done.stderr) if remark.text.startswith("vectorised")}
    assert 3 in lines
