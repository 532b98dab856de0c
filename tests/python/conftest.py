import os
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Tests neither read the user's cache nor fill it, and every pass is verified."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("THALWEG_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("THALWEG_VERIFY", "1")
        yield


@pytest.fixture
def run_python():
    """Run Python in this folder with more environment variables; it must succeed. Gives its output."""

    def run(*arguments, **variables):
        done = subprocess.run(
            [sys.executable, *arguments],
            cwd=Path(__file__).parent,
            env=os.environ | variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=1200,
        )
        assert done.returncode == 0, done.stdout
        return done.stdout

    return run
