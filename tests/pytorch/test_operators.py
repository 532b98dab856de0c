"""A part of what operator_samples.py and random_graphs.py run."""

import pytest
import torch

import operator_samples
import random_graphs

pytestmark = pytest.mark.filterwarnings("ignore")
OTHER_DTYPES = [torch.bfloat16, torch.int64, torch.float16, torch.bool, torch.float64, torch.uint8]


@pytest.mark.parametrize("info", operator_samples.entries(), ids=lambda info: info.full_name)
def test_samples_agree_with_eager(info):
    other = OTHER_DTYPES[len(info.full_name) % len(OTHER_DTYPES)]
    found = [*operator_samples.run(info, torch.float32, 2), *operator_samples.run(info, other, 1)]
    found = found or list(operator_samples.run(info, torch.int64, 2))
    assert found
    assert not [problem for _, problem in found if problem]


@pytest.mark.parametrize("seed", range(25))
def test_random_graphs_agree_with_eager(seed):
    assert random_graphs.check(seed).compiled
