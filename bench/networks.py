"""Times inference in f32 under eager PyTorch, Inductor with freezing, ONNX Runtime and Thalweg.

Each contender runs in a process of its own, with empty caches. `dynamo` traces and then runs eager's
operators: its first call is taken from the others' to give their compile time, and its memory is what
torch.compile itself costs.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch.utils.flop_counter import FlopCounterMode, sdpa_flop_count

import models

CONTENDERS = ("eager", "dynamo", "inductor", "onnxruntime", "thalweg")
PEERS = ("eager", "inductor", "onnxruntime")


class Positional(torch.nn.Module):
    def __init__(self, workload: models.Workload) -> None:
        super().__init__()
        self.model, self.names = workload.model, list(workload.inputs)

    def forward(self, *tensors: torch.Tensor) -> torch.Tensor:
        return models.Workload(self.model, dict(zip(self.names, tensors)))()


def onnx_session(workload: models.Workload, folder: Path) -> Callable[[], torch.Tensor]:
    import onnxruntime

    if workload.generates:
        raise NotImplementedError("generate() does not export")
    tensors = tuple(workload.inputs.values())
    torch.onnx.export(Positional(workload).eval(), tensors, folder / "model.onnx", verbose=False)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    session = onnxruntime.InferenceSession(folder / "model.onnx", options)
    feed = {each.name: tensor.numpy() for each, tensor in zip(session.get_inputs(), tensors)}
    return lambda: torch.from_numpy(session.run(None, feed)[0])


def count_flops(workload: models.Workload) -> int:
    def attention(query: Any, key: Any, value: Any, *_: Any, **__: Any) -> int:
        return sdpa_flop_count(query, key, value)

    mapping = {torch.ops.aten._scaled_dot_product_flash_attention_for_cpu: attention}
    with FlopCounterMode(display=False, custom_mapping=mapping) as counter:
        workload()
    return counter.get_total_flops()


def peak_mebibytes() -> float:
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith("VmHWM")) / 1024


@torch.no_grad()
def measure(name: str, batch: int, contender: str, folder: Path) -> dict[str, float]:
    run = workload = models.load(name, batch)
    if contender == "onnxruntime":
        run = onnx_session(workload, folder)
    elif contender != "eager":
        backend = "eager" if contender == "dynamo" else contender
        workload.model.forward = torch.compile(workload.model.forward, backend=backend)
    start = time.perf_counter()
    result = run()
    record = {"first": time.perf_counter() - start}
    if contender == "eager":
        torch.save(result, folder / "eager.pt")
    want = torch.load(folder / "eager.pt").double()
    record["error"] = float((result - want).abs().max() / want.abs().max())
    del result, want
    run()
    Path("/proc/self/clear_refs").write_text("5")
    times: list[float] = []
    while len(times) < 3 or (sum(times) < 1.5 and len(times) < 100):
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    record |= {"time": statistics.median(times), "memory": peak_mebibytes()}
    return record | {"flops": count_flops(workload)} if contender == "eager" else record


def in_own_process(name: str, batch: int, contender: str, folder: str) -> dict[str, float] | None:
    settings = {"THALWEG_CACHE_DIR": f"{folder}/thalweg", "TORCHINDUCTOR_CACHE_DIR": f"{folder}/{contender}"}
    # Inductor keeps its precompiled header among the temporary files.
    settings |= {"TORCHINDUCTOR_FREEZING": str(int(contender == "inductor")), "TMPDIR": folder}
    command = [sys.executable, __file__, name, "--batches", str(batch), "--worker", contender, folder]
    done = subprocess.run(command, env=os.environ | settings, capture_output=True, text=True)
    if done.returncode != 0:
        print(f"{name}: {contender} failed: {done.stderr.strip().splitlines()[-1:]}", file=sys.stderr)
        return None
    record: dict[str, float] = json.loads(done.stdout.splitlines()[-1])
    if not record["error"] < 1e-4:
        print(f"{name}: {contender} is wrong by {record['error']:.1e} of the largest value", file=sys.stderr)
        return None
    return record


def describe(records: dict[str, Any]) -> str:
    cells = [f"{who} {each['time'] * 1e3:.2f} ms" for who, each in records.items() if who != "dynamo"]
    if ours := records.get("thalweg"):
        cells.append(
            f"{records['eager']['flops'] / ours['time'] / 1e9:.0f} GFLOP/s, error {ours['error']:.0e}"
        )
    compilers = [who for who in ("inductor", "thalweg") if who in records and "dynamo" in records]
    cells += [
        f"{who} compiles in {records[who]['first'] - records['dynamo']['first']:.1f} s" for who in compilers
    ]
    cells += [
        f"{who} {records[who]['memory']:.0f} MiB" for who in ("eager", "dynamo", "thalweg") if who in records
    ]
    return "; ".join(cells)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(models.MODELS))
    parser.add_argument("--batches", nargs="+", type=int, default=[1, 8])
    parser.add_argument("--contenders", nargs="+", choices=CONTENDERS[1:], default=CONTENDERS[1:])
    parser.add_argument("--worker", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.worker:
        warnings.simplefilter("ignore")
        print(
            json.dumps(
                measure(options.names[0], options.batches[0], options.worker[0], Path(options.worker[1]))
            )
        )
        return
    ratios: dict[str, list[float]] = {peer: [] for peer in PEERS}
    for name in options.names:
        for batch in options.batches:
            with tempfile.TemporaryDirectory() as folder:
                tried = {
                    who: in_own_process(name, batch, who, folder) for who in ("eager", *options.contenders)
                }
            records = {who: record for who, record in tried.items() if record}
            print(f"{name}, batch {batch}: {describe(records)}", flush=True)
            for peer in PEERS:
                if peer in records and "thalweg" in records:
                    ratios[peer].append(records[peer]["time"] / records["thalweg"]["time"])
    for peer, found in ratios.items():
        if found:
            mean = statistics.geometric_mean(found)
            print(f"Against {peer}: {mean:.2f}x over {len(found)}, worst {min(found):.2f}x")


if __name__ == "__main__":
    main()
