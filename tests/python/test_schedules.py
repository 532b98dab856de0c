"""Schedules, as users print, store and replay them."""

import numpy as np

from test_command import DATA, TWO_STEPS
from test_command import thalweg as command
from thalweg import native


def relax(a, b, steps):
    for _ in range(steps):
        b[1:-1, 1:-1] = 0.25 * (a[:-2, 1:-1] + a[2:, 1:-1] + a[1:-1, :-2] + a[1:-1, 2:])
        a[1:-1, 1:-1] = b[1:-1, 1:-1] * 0.5
    return a @ b


def test_what_the_auto_scheduler_chose_can_be_replayed(tmp_path):
    function, arguments = native(strict=True)(relax), (np.ones((50, 50)), np.ones((50, 50)), 4)
    text, steps = function.ir(*arguments), function.schedule(*arguments)
    assert "(" in steps
    assert command("opt", "-", "-p", "optimise", "-e", "schedule", text=text).stdout == steps
    stored = tmp_path / "my steps"
    stored.write_text(steps, encoding="utf-8-sig", newline="\r\n")
    chosen = command("opt", "-", "-p", "optimise", text=text).stdout
    assert command("opt", "-", "-p", "optimise", "-s", stored, text=text).stdout == chosen
    normal = command("opt", "-", "-p", "normalise", text=text).stdout
    assert command("opt", "-", "-p", "schedule,finish", "-s", stored, text=normal).stdout == chosen


def test_a_stored_schedule_of_version_1_opens():
    done = command("opt", "-", "-p", "schedule", "-s", DATA / "version1.schedule", "-e", "brief")
    assert "map(thread)" in done.stdout
    assert "stack f64[8]" in done.stdout


def test_a_refused_step_names_its_line(tmp_path):
    stored = tmp_path / "steps"
    stored.write_text("thalweg schedule 1\nfunction f {\n    shift(j, -1)\n    fuse(i, j)\n}\n")
    error = command("opt", "-", "-p", "schedule", "-s", stored, text=TWO_STEPS, status=1).stderr
    assert "steps:4: fuse(i, j) is refused: one reads t where another may write it" in error
    assert "needs the pass" in command("opt", "-", "-s", stored, status=1).stderr
