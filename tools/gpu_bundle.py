"""Makes a folder that tests and times Thalweg on a machine with a GPU, g++ and Python, and nothing else.

It has the core and its libraries ready built. The Python module depends on Python's version, so it has that
as source, which its run.py compiles.
"""

import argparse
import re
import shutil
import subprocess
from pathlib import Path

import nanobind

ROOT = Path(__file__).resolve().parents[1]
# Whatever has g++ has these.
SYSTEM_LIBRARIES = re.compile(r"lib(c|m|dl|pthread|gcc_s|gomp|stdc\+\+)\.so")
SOURCES = [
    "pyproject.toml",
    "bench/*.py",
    "python/thalweg/*.py",
    "tests/python/**/*.py",
    "runtime/**/*.h",
    "runtime/openmp/*.cpp",
    "src/**/*.h",
    "src/bindings/*.cpp",
]
MAX_MEBIBYTES = 64


def copy(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(source, target)


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def copy_libraries(core: Path, folder: Path) -> None:
    copy(core, folder / core.name)
    for name, path in re.findall(r"(\S+) => (/\S+)", output_of("ldd", core)):
        if not SYSTEM_LIBRARIES.match(name):
            copy(Path(path), folder / name)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("core", type=Path, help="libthalweg.so")
    parser.add_argument("folder", type=Path)
    options = parser.parse_args()
    folder = options.folder
    if (folder / "run.py").exists() and (folder / "lib" / options.core.name).exists():
        shutil.rmtree(folder)
    elif folder.exists():
        parser.error(f"{folder} exists, and is not a bundle")
    copy_libraries(options.core, folder / "lib")
    copy(ROOT / "tools/gpu_run.py", folder / "run.py")
    for path in (path for pattern in SOURCES for path in ROOT.glob(pattern)):
        copy(path, folder / path.relative_to(ROOT))
    headers = Path(output_of("pkg-config", "--variable=includedir", "fmt").strip())
    shutil.copytree(headers / "fmt", folder / "vendor/fmt")
    for part in ("include", "src", "ext"):
        shutil.copytree(Path(nanobind.__file__).with_name(part), folder / "vendor/nanobind" / part)
    size = sum(path.stat().st_size for path in folder.rglob("*")) / 2**20
    if size > MAX_MEBIBYTES:
        parser.exit(1, f"{folder} has {size:.0f} MiB, over the limit of {MAX_MEBIBYTES}\n")
    print(f"{folder} has {size:.0f} MiB. On the other machine: python3 {folder.name}/run.py")


if __name__ == "__main__":
    main()
