"""A part of what operator_samples.py and random_graphs.py run."""

import pytest
import torch

import operator_samples
import random_graphs
from against_eager import Trial

pytestmark = pytest.mark.filterwarnings("ignore")
OTHER_DTYPES = [torch.bfloat16, torch.int64, torch.float16, torch.bool, torch.float64, torch.uint8]


@pytest.mark.parametrize("info", operator_samples.entries(), ids=lambda info: info.full_name)
def test_samples_agree_with_eager(info):
    other = OTHER_DTYPES[len(info.full_name) % len(OTHER_DTYPES)]
    found = [*operator_samples.run(info, torch.float32, 2), *operator_samples.run(info, other, 1)]
    found = found or list(operator_samples.run(info, torch.int64, 2))
    assert found
    assert not [problem for _, problem in found if problem]


aten = torch.ops.aten
# Overloads that no sample reaches.
OTHERS = {
    "bitwise_and.Scalar": lambda x: aten.bitwise_and.Scalar(x.long(), 6),
    "bitwise_or.Scalar": lambda x: aten.bitwise_or.Scalar(x.int(), -7),
    "bitwise_xor.Scalar": lambda x: aten.bitwise_xor.Scalar(x > 0, True),
    "copy.default": lambda x: aten.copy(x.double(), x[0]),
    "div.Scalar_mode": lambda x: aten.div.Scalar_mode(x, 0.7, rounding_mode="floor"),
    "empty.memory_format": lambda x: torch.empty(4, 5).copy_(x),
    "empty_strided.default": lambda x: torch.empty_strided((4, 5), (1, 4)).copy_(x),
    "fmod.Scalar": lambda x: aten.fmod.Scalar(x, -1.5),
    "new_empty_strided.default": lambda x: x.new_empty_strided((4, 5), (1, 4)).copy_(x),
    "pow.Scalar": lambda x: aten.pow.Scalar(1.25, x),
    "remainder.Scalar": lambda x: aten.remainder.Scalar(x.long(), -3),
}


@pytest.mark.parametrize("name", OTHERS)
def test_other_overloads_agree_with_eager(name):
    trial = Trial(OTHERS[name], [(torch.randn(4, 5) * 5).requires_grad_(name != "copy.default")])
    trial.check()
    assert name in trial.compiled


@pytest.mark.parametrize("seed", range(25))
def test_random_graphs_agree_with_eager(seed):
    assert random_graphs.check(seed).compiled
