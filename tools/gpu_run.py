"""Builds the Python module from this bundle, and runs the GPU tests and benchmarks.

Other options, and names of programs, go to bench/gpu.py. The status is 0 if all ran in time and agreed.
"""

import argparse
import os
import signal
import subprocess
import sys
import sysconfig
import time
import tomllib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parent
MODULE = ROOT / "python/thalweg" / f"_core{sysconfig.get_config_var('EXT_SUFFIX')}"


def build_module() -> None:
    nanobind = ROOT / "vendor/nanobind"
    folders = [ROOT, ROOT / "src", ROOT / "vendor", nanobind / "include", nanobind / "ext/robin_map/include"]
    folders += [Path(sysconfig.get_path("include")), Path(np.get_include())]
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    flags = [
        "-std=c++20",
        "-O1",
        "-fPIC",
        "-fvisibility=hidden",
        "-fno-strict-aliasing",
        "-fopenmp",
        "-DNDEBUG",
    ]
    flags += [f'-DTHALWEG_VERSION="{version}"', *(f"-I{folder}" for folder in folders)]
    compiler = os.environ.get("CXX", "g++")

    def compile_file(source: Path) -> Path:
        subprocess.run([compiler, *flags, "-c", source, "-o", source.with_suffix(".o")], check=True)
        return source.with_suffix(".o")

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        sources = [
            nanobind / "src/nb_combined.cpp",
            *ROOT.glob("src/**/*.cpp"),
            *ROOT.glob("runtime/**/*.cpp"),
        ]
        objects = list(pool.map(compile_file, sources))
    # The module names every library itself. On LD_LIBRARY_PATH, isl and GMP would reach the C compiler too.
    libraries = [f"-L{ROOT / 'lib'}", *(f"-l:{path.name}" for path in (ROOT / "lib").iterdir())]
    linking = ["-shared", "-fopenmp", "-Wl,--no-as-needed,-rpath,$ORIGIN/../../lib"]
    subprocess.run([compiler, *linking, *objects, *libraries, "-o", MODULE], check=True)


def run_python(arguments: list[str], target: str, seconds: float) -> bool:
    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join(filter(None, [str(ROOT / "python"), os.environ.get("PYTHONPATH")])),
        "PYTHONUNBUFFERED": "1",
        "THALWEG_TEST_TARGET": target,
        "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
    }
    child = subprocess.Popen([sys.executable, *arguments], env=environment, process_group=0)
    try:
        return child.wait(max(seconds, 0)) == 0
    except subprocess.TimeoutExpired:
        print(f"\nStopped after {seconds:.0f} s.", flush=True)
        return False
    finally:
        if child.poll() is None:
            os.killpg(child.pid, signal.SIGKILL)
            child.wait()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--target", default="cuda")
    parser.add_argument("--only", choices=["tests", "benchmarks"])
    parser.add_argument("--minutes", type=float, default=9.5, help="for everything")
    parser.add_argument("-k", default="", metavar="EXPRESSION", help="chooses tests, as in pytest")
    options, others = parser.parse_known_args()
    end = time.monotonic() + 60 * options.minutes
    if not MODULE.exists():
        print("Building the Python module", flush=True)
        build_module()
    probe = "import sys, thalweg; thalweg.synchronise(sys.argv[1])"
    if not run_python(["-c", probe, options.target], options.target, 60):
        return 1
    passed = True
    if options.only != "benchmarks":
        tests = sorted(map(str, ROOT.glob("tests/python/test_gpu*.py")))
        seconds = (end - time.monotonic()) * (1 if options.only else 0.4)
        passed &= run_python(
            ["-m", "pytest", "-q", "--tb=short", "-k", options.k, *tests], options.target, seconds
        )
    if options.only != "tests":
        seconds = end - time.monotonic()
        command = [
            str(ROOT / "bench/gpu.py"),
            "--target",
            options.target,
            "--seconds",
            str(seconds - 10),
            *others,
        ]
        passed &= run_python(command, options.target, seconds)
    return int(not passed)


if __name__ == "__main__":
    sys.exit(main())
