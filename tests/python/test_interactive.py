"""Functions that have no file: in IPython, in a notebook and at Python's prompt."""

import os
import sys
from pathlib import Path

import numpy as np
import pytest

import thalweg
from expressions import define

CELLS = [
    "from __future__ import annotations\nimport numpy as np, thalweg\nstrict = thalweg.native(strict=True)",
    "a = np.arange(3.0)\ndef helper(x):\n    return np.sqrt(x * x)",
    "%pwd\n@strict\ndef f(x):\n    def inner(y: Unknown):\n        return y + 1\n    return inner(helper(x))",
    "assert f(a).tolist() == [1, 2, 3]",
    "def helper(x):\n    return -x",
    "assert f(a).tolist() == [1, 0, -1]",
    "import asyncio\nawait asyncio.sleep(0)\n@strict\ndef f(x):\n    return x * 5\nassert f(a)[1] == 5",
    "%%time\n@strict\ndef timed(x):\n    return np.abs(x) * 6\nassert timed(a)[1] == 6",
    "%%time\n\n@strict\ndef timed(x):\n    return np.abs(x) * 7",
    "assert timed(a)[1] == 7",
    "%%timeit -n 1 -r 1\n@strict\ndef repeated(x):\n    return x * 8\nassert repeated(a)[1] == 8",
    "%%capture\n@strict\ndef captured(x):\n    return x * 9",
    "assert captured(a)[1] == 9 and strict(lambda x: x * 2)(a)[1] == 2",
    "@thalweg.native\ndef noisy(x):\n    y = x * x + 1\n    print('once')\n    return y",
    "%time noisy(a)\nassert 'y = x * x + 1\\n    compiled: region 1' in noisy.explain(a)",
    "@thalweg.native\ndef magic(x):\n    y = x * x + 1\n    z = %time y[2]\n    return z",
    "assert magic(a) == 5",
]

SHELL = """
import sys
from IPython.core.interactiveshell import InteractiveShell

shell = InteractiveShell.instance()
for cell in sys.argv[1:]:
    shell.run_cell(cell, store_history=True).raise_error()
"""


def test_ipython(run_python, tmp_path):
    pytest.importorskip("IPython")
    assert run_python("-c", SHELL, *CELLS, IPYTHONDIR=str(tmp_path)).splitlines().count("once") == 1


def test_the_notebook(tmp_path, monkeypatch):
    nbclient, nbformat = pytest.importorskip("nbclient"), pytest.importorskip("nbformat")
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    notebook = nbformat.read(Path(__file__).parents[2] / "examples" / "tour.ipynb", as_version=4)
    assert not any(cell.get("outputs") for cell in notebook.cells)
    nbclient.execute(notebook, cwd=tmp_path, timeout=300)
    shown = "".join(output.get("text", "") for cell in notebook.cells for output in cell.get("outputs", ()))
    assert "diffuse is compiled." in shown and "compiled: region 2" in shown
    assert shown.count("sweep 0: change") == 1


@pytest.mark.parametrize("basic", ["", "1"])
def test_the_prompt(tmp_path, basic):
    pexpect = pytest.importorskip("pexpect")
    pytest.importorskip("readline")
    variables = os.environ | {
        "HOME": str(tmp_path),
        "PYTHON_BASIC_REPL": basic,
        "TERM": "xterm",
        "NO_COLOR": "1",
    }
    with pexpect.spawn(sys.executable, ["-q"], env=variables, timeout=120, encoding="utf-8") as python:
        python.expect(">>>")
        python.sendline("import numpy as np, thalweg")
        for factor in (2, 3):
            python.send(f"@thalweg.native(strict=True)\rdef f(a):\r  return np.sum(a * {factor})\r\r")
            python.sendline("print('sum', 'is', f(np.arange(5)))")
            assert python.expect([f"sum is {10 * factor}", "Error"]) == 0, python.read_nonblocking(999, 5)


def test_lambdas_that_share_a_line():
    functions = define("f = lambda x: x + 1, lambda x: x * 10, (lambda k: lambda x: x - k)(3), lambda x: 7\n")
    assert [thalweg.native(strict=True)(each)(np.int8(5)) for each in functions] == [6, 50, 2, 7]
