"""torch.export programs as libraries, called from a C program that has no PyTorch."""

import json
import subprocess

import pytest
import torch
from torch import nn

import thalweg
from test_backend import Block, small_cnn
from thalweg.pytorch import export

MAIN = r"""
#include <stdio.h>
#include <stdlib.h>
#include "libnet.h"

static float x[100000], y[100000];

int main(int count, char** words) {
    thalweg_failure failure;
    const void* weights = net_load(words[1], &failure);
    fread(x, sizeof(float), 100000, stdin);
    if (!weights || net(weights, x, atoi(words[2]), y, &failure) != THALWEG_OK) {
        printf("%s: %s", failure.kind, failure.message);
        return 1;
    }
    fwrite(y, sizeof(float), atoi(words[3]), stdout);
    net_unload(weights);
}
"""


def build(folder, model, example, suffix, **settings):
    shapes = ({0: torch.export.Dim("batch", max=9)},)
    program = torch.export.export(model.eval(), (example,), dynamic_shapes=shapes)
    code, _, weights = export(program, folder / f"libnet{suffix}", name="net", **settings)
    (folder / "main.c").write_text(MAIN)
    subprocess.run(["cc", "-O1", "-w", "main.c", code, "-lm", f"-Wl,-rpath,{folder}"], cwd=folder, check=True)

    def run(x, count, file=weights):
        command = [folder / "a.out", file, str(len(x)), str(count)]
        return subprocess.run(command, input=x.numpy().tobytes(), stdout=subprocess.PIPE).stdout

    return run, weights


@pytest.mark.parametrize(
    ("make", "shape", "suffix", "tuned"),
    [(small_cnn, (3, 16, 18), ".so", True), (lambda: nn.Sequential(Block(), Block()), (20, 32), ".c", False)],
)
def test_it_runs_at_any_batch(tmp_path, make, shape, suffix, tuned):
    model = make()
    run, _ = build(tmp_path, model, torch.randn(2, *shape), suffix, tuned=tuned)
    for batch in (1, 5):
        x = torch.randn(batch, *shape)
        want = model(x).detach().flatten()
        torch.testing.assert_close(torch.frombuffer(bytearray(run(x, len(want))), dtype=torch.float32), want)
    assert run(torch.randn(10, *shape), 1).startswith(b"BadCall")


def test_the_file_of_weights(tmp_path):
    model, x = nn.Sequential(nn.Linear(3, 3), nn.Linear(3, 3)), torch.randn(2, 3)
    model[1].weight = model[0].weight
    run, weights = build(tmp_path, model, x, ".so")
    stored = weights.read_bytes()
    index = json.loads(stored[8 : 8 + int.from_bytes(stored[:8], "little")])
    assert index.keys() == {"__metadata__", "0.weight", "0.bias", "1.bias"}
    assert run(x, 1, tmp_path / "missing").startswith(b"OSError")
    for spoilt in (stored[:-1], stored.replace(b"bias", b"bios")):
        weights.write_bytes(spoilt)
        assert run(x, 1).startswith(b"ValueError")


@pytest.mark.parametrize(
    ("model", "message"), [(nn.BatchNorm1d(3), "changes running_mean"), (nn.Dropout(), "native_dropout")]
)
def test_what_cannot_stand_alone_is_refused(tmp_path, model, message):
    with pytest.raises(thalweg.UnsupportedError, match=message):
        export(torch.export.export(model, (torch.randn(2, 3),)), tmp_path / "model.so")
    assert not list(tmp_path.iterdir())
