"""The programs that bench/gpu.py times, and how Thalweg, CuPy and JAX each run one on the device."""

import functools
import importlib
import json
import sys
import types
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

import thalweg
from measure import PROGRAMS

Function = Callable[..., Any]


@dataclass(frozen=True)
class Benchmark:
    suite: str
    inputs: Callable[[], tuple]
    tolerance: float
    written_for: Callable[[str], Function]  # "numpy", "cupy" or "jax"


def with_library(function: Function, library: str) -> Function:
    """The same source, with another library in NumPy's place. JAX then refuses those that change arrays."""
    if library == "numpy":
        return function
    module = importlib.import_module("jax.numpy" if library == "jax" else library)
    names = function.__globals__ | {"np": module}
    moved = types.FunctionType(function.__code__, names, function.__name__, function.__defaults__)
    if library != "jax":
        return moved
    jit = functools.cache(lambda counts: sys.modules["jax"].jit(moved, static_argnums=counts))
    return lambda *arguments: jit(tuple(i for i, a in enumerate(arguments) if type(a) is int))(*arguments)


def own_benchmarks() -> dict[str, Benchmark]:
    return {
        name: Benchmark(
            "Thalweg's programs",
            lambda program=program: program.inputs(np.random.default_rng(0)),
            program.tolerance,
            functools.partial(with_library, program.function),
        )
        for name, program in PROGRAMS.items()
    }


def npbench_benchmark(entry: dict[str, Any], preset: str) -> Benchmark:
    module = f"npbench.benchmarks.{entry['relative_path'].replace('/', '.')}.{entry['module_name']}"

    def inputs() -> tuple:
        values = dict(entry["parameters"][preset])
        if start := entry.get("init"):
            initialise = getattr(importlib.import_module(module), start["func_name"])
            made = initialise(*(values[name] for name in start["input_args"]))
            values.update(zip(start["output_args"], made if len(start["output_args"]) > 1 else [made]))
        return tuple(values[name] for name in entry["input_args"])

    def written_for(library: str) -> Function:
        return getattr(importlib.import_module(f"{module}_{library}"), entry["func_name"])

    return Benchmark("NPBench", inputs, 5e-5, written_for)


def npbench_benchmarks(folder: Path, preset: str) -> dict[str, Benchmark]:
    sys.path.append(str(folder))
    return {
        path.stem: npbench_benchmark(json.loads(path.read_text())["benchmark"], preset)
        for path in sorted(folder.glob("bench_info/*.json"))
    }


@dataclass(frozen=True)
class Contender:
    function_of: Callable[[Benchmark], Function]
    to_device: Callable[[np.ndarray], Any]
    wait: Callable[[Any], object]  # for these values

    def upload(self, arguments: tuple) -> list[Any]:
        moved = [self.to_device(a) if isinstance(a, np.ndarray) else a for a in arguments]
        self.wait(moved)
        return moved


@functools.cache
def contender(name: str, target: str, cache: str) -> Contender:
    """Importing a library may start its device, so this is left to the process that uses it."""
    if name == "thalweg":
        return Contender(
            lambda benchmark: thalweg.native(target=target, strict=True)(benchmark.written_for("numpy")),
            lambda array: thalweg.to_device(array, target),
            lambda _: thalweg.synchronise(target),
        )
    library = importlib.import_module(name)
    if name == "cupy":
        return Contender(
            lambda benchmark: benchmark.written_for(name),
            library.asarray,
            lambda _: library.cuda.runtime.deviceSynchronize(),
        )
    library.config.update("jax_enable_x64", True)
    library.config.update("jax_default_matmul_precision", "highest")  # as NumPy's, and not TF32
    library.config.update("jax_compilation_cache_dir", cache)
    library.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    device = library.devices("gpu")[0]
    return Contender(
        lambda benchmark: benchmark.written_for(name),
        lambda array: library.device_put(array, device),
        library.block_until_ready,
    )
