import re
from pathlib import Path


def test_the_example_is_compiled(run_python, tmp_path):
    readme = (Path(__file__).parents[2] / "README.md").read_text(encoding="utf-8")
    script = tmp_path / "example.py"
    script.write_text(re.search(r"```python\n(.*?)```", readme, re.DOTALL)[1])
    result, explanation = run_python("-W", "error", script).split("\n", 1)
    assert 0.5 < float(result) < 1
    assert "vectorised" in explanation and "threaded" in explanation
