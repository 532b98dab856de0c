"""A part of what operator_samples.py and random_graphs.py run."""

import pytest
import torch

import operator_samples
import random_graphs
from against_eager import Trial, outcome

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
    "__lshift__.Scalar": lambda x: x.int() << 29,
    "__lshift__.Tensor": lambda x: x.long() << (x.long() * 9),
    "__rshift__.Scalar": lambda x: x.long() >> 2,
    "__rshift__.Tensor": lambda x: x.to(torch.int8) >> x.to(torch.int8),
    "bitwise_left_shift.Tensor_Scalar": lambda x: aten.bitwise_left_shift(x.short(), 16),
    "bitwise_right_shift.Tensor_Scalar": lambda x: aten.bitwise_right_shift(x.short(), 16),
    "prims.convert_element_type.default": lambda x: torch.ops.prims.convert_element_type(
        x.detach(), torch.half
    ),
    "bitwise_and.Scalar": lambda x: aten.bitwise_and.Scalar(x.long(), 6),
    "bitwise_or.Scalar": lambda x: aten.bitwise_or.Scalar(x.int(), -7),
    "bitwise_xor.Scalar": lambda x: aten.bitwise_xor.Scalar(x > 0, True),
    "bitwise_xor.Tensor": lambda x: x.long() ^ x[0].int(),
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


WITH_NUMBERS = {
    "add": lambda x, n: x + n,
    "alpha": lambda x, n: torch.add(x, x, alpha=n),
    "clamp_max": lambda x, n: x.clamp(max=n),
    "clamp_min": lambda x, n: x.clamp(min=n),
    "equal": lambda x, n: x == n,
    "fill": lambda x, n: x.masked_fill(x > 3, n),
    "floor_divide": lambda x, n: x // n,
    "full": lambda x, n: torch.full_like(x, n),
    "less": lambda x, n: x < n,
    "multiply": lambda x, n: x * n,
    "pad": lambda x, n: torch.nn.functional.pad(x, (1, 1), value=n),
    "power": lambda x, n: x**n,
    "remainder": lambda x, n: x % n,
    "scatter": lambda x, n: x.scatter(0, x[:1].long(), n),
    "subtract_from": lambda x, n: n - x,
    "where": lambda x, n: torch.where(x > 3, x, n),
}


@pytest.mark.parametrize("name", WITH_NUMBERS)
@pytest.mark.parametrize(
    ("dtype", "number"), [(torch.uint8, -1), (torch.int8, 300), (torch.int32, 2**31), (torch.half, -1e9)]
)
def test_numbers_that_the_type_cannot_hold(name, dtype, number):
    trial = Trial(lambda x: WITH_NUMBERS[name](x, number), [torch.tensor([0, 5, 44, 100], dtype=dtype)])
    try:
        want = outcome(trial.function, trial.tensors)
    except RuntimeError:
        with pytest.raises((RuntimeError, ValueError)):
            outcome(trial.traced, trial.tensors)
    else:
        torch.testing.assert_close(outcome(trial.traced, trial.tensors), want, equal_nan=True)


@pytest.mark.parametrize("seed", range(25))
def test_random_graphs_agree_with_eager(seed):
    assert random_graphs.check(seed).compiled
