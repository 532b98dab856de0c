"""Plugins are built outside the tree, against the installation that `thalweg` belongs to."""

import shutil
import sys
from pathlib import Path

import pytest

from support import Workspace, command

ROOT = Path(__file__).parents[2]


def build(source, folder):
    workspace = Workspace(folder)
    shutil.copytree(source, folder / "source", ignore=shutil.ignore_patterns("build"))
    package = workspace.run(command("thalweg"), "info", "--cmake-dir").stdout.strip()
    workspace.run("cmake", "-S", "source", "-B", "build", "-G", "Ninja", f"-DThalweg_DIR={package}")
    workspace.run("cmake", "--build", "build")
    return folder / "build"


@pytest.fixture(scope="session")
def abacus(tmp_path_factory):
    return build(ROOT / "examples/plugin", tmp_path_factory.mktemp("abacus")) / "abacus-plugin.so"


@pytest.fixture(scope="session")
def trial(tmp_path_factory):
    return build(ROOT / "tests/plugins", tmp_path_factory.mktemp("trials")) / "trial.so"


@pytest.fixture
def workspace(tmp_path, monkeypatch):
    monkeypatch.setenv("THALWEG_CACHE_DIR", str(tmp_path / "cache"))
    return Workspace(tmp_path)


@pytest.fixture
def python(workspace):
    """Runs a script in a process of its own, since a plugin stays loaded."""

    def run(text, *arguments, **variables):
        start = "import os, sys\nimport numpy as np, pytest, thalweg\nif True:"
        return workspace.run(
            sys.executable, workspace.write("main.py", start + text), *arguments, **variables
        )

    return run
