"""Runs clang-tidy on the files that have not passed it as they now stand.

tidy.py BUILD_FOLDER JOBS FILE...
"""

import functools
import hashlib
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

TIDY = "clang-tidy-22"


def output_of(*words: str) -> str:
    return subprocess.run(words, check=True, stdout=subprocess.PIPE, text=True).stdout


@functools.cache
def digest_of(path: str) -> str:
    return hashlib.sha256(Path(path).read_bytes()).hexdigest()


def inputs_by_file(build: Path) -> dict[Path, list[str]]:
    """All that a verdict depends on: the tool, its settings, the flags and each file that is read."""
    database = build / "compile_commands.json"
    tool = [output_of(TIDY, "--version"), digest_of(".clang-tidy")]
    inputs: dict[Path, list[str]] = {}
    for entry in json.loads(database.read_text()):
        inputs.setdefault(Path(entry["file"]).resolve(), tool.copy()).append(entry["command"])
    # A generated source may not be there yet. That fails the scan, but leaves out only itself.
    words = ["clang-scan-deps-22", f"-compilation-database={database}", "-format=experimental-full"]
    scan = json.loads(subprocess.run(words, capture_output=True, check=False).stdout or "{}")
    read: dict[Path, set[str]] = {}
    for unit in scan.get("translation-units", ()):
        for command in unit["commands"]:
            read.setdefault(Path(command["input-file"]).resolve(), set()).update(command["file-deps"])
    return {file: inputs[file] + sorted(map(digest_of, paths)) for file, paths in read.items()}


def main() -> int:
    build, jobs, files = Path(sys.argv[1]), int(sys.argv[2]), sys.argv[3:]
    inputs = inputs_by_file(build)
    passed = build / "tidied"
    passed.mkdir(exist_ok=True)

    def passes(file: str) -> bool:
        known = inputs.get(Path(file).resolve())
        mark = passed / hashlib.sha256(repr(known).encode()).hexdigest()
        if mark.exists():
            return True
        if subprocess.run([TIDY, "--quiet", "-p", str(build), file], check=False).returncode != 0:
            return False
        if known:
            mark.touch()
        return True

    with ThreadPoolExecutor(jobs) as pool:
        return 0 if all(list(pool.map(passes, files))) else 1


if __name__ == "__main__":
    sys.exit(main())
