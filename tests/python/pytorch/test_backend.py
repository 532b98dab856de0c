"""torch.compile as users call it."""

import copy
import re
import subprocess
import sys
import threading

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.testing import assert_close

import thalweg
from thalweg import _core
from thalweg.pytorch import explain


def strictly(model, **settings):
    return torch.compile(model, backend="thalweg", options={"strict": True}, **settings)


def small_cnn():
    return nn.Sequential(
        nn.Conv2d(3, 16, 3, padding=1), nn.BatchNorm2d(16), nn.ReLU(), nn.Conv2d(16, 24, 3, padding=1),
        nn.Tanh(), nn.MaxPool2d(2), nn.Conv2d(24, 24, 3, 2, groups=24), nn.Conv2d(24, 8, 1),
        nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(8, 5),
    )  # fmt: skip


class Block(nn.Module):
    def __init__(self, rate=0.0):
        super().__init__()
        self.norm, self.mix, self.out, self.rate = (
            nn.LayerNorm(32),
            nn.Linear(32, 96),
            nn.Linear(32, 32),
            rate,
        )

    def forward(self, x):
        heads = self.mix(self.norm(x)).unflatten(2, (3, 4, 8)).permute(2, 0, 3, 1, 4)
        mixed = F.scaled_dot_product_attention(*heads, is_causal=True).transpose(1, 2).flatten(2)
        return x + F.dropout(F.gelu(self.out(mixed)), self.rate, self.training)


def test_the_backend_needs_no_import():
    program = "import torch; print(torch.compile(lambda x: x * 2, backend='thalweg')(torch.ones(2)).tolist())"
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "[2.0, 2.0]"


def test_the_package_does_not_import_pytorch():
    subprocess.run(
        [sys.executable, "-c", "import sys, thalweg; assert 'torch' not in sys.modules"], check=True
    )


@torch.no_grad()
@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
def test_results_have_eagers_strides(layout):
    model = small_cnn()[:6].eval().to(memory_format=layout)
    x = torch.randn(2, 3, 18, 21).to(memory_format=layout)
    assert_close(strictly(model)(x), model(x), check_stride=True)


@torch.no_grad()
def test_equal_layers_share_their_kernels():
    counts = [
        re.search(
            r"native calls 1,.* run (\d+), distinct (\d+)", explain(model, torch.randn(2, 20, 32))
        ).groups()
        for model in (nn.Sequential(*(Block() for _ in range(depth))) for depth in (3, 6))
    ]
    assert int(counts[1][0]) == 2 * int(counts[0][0])
    assert counts[1][1] == counts[0][1]


@torch.no_grad()
def test_changed_weights_are_never_stale():
    model, x = small_cnn().eval(), torch.randn(2, 3, 16, 16)
    compiled, shared = strictly(model), model[3].weight.detach().numpy()
    changes = [
        lambda: None,
        lambda: model[0].weight.data.mul_(2),
        lambda: model[1].running_var.add_(1),
        lambda: shared.__imul__(-1),
        lambda: model.load_state_dict(small_cnn().state_dict()),
        lambda: setattr(model[-1].weight, "data", torch.randn(5, 8)),
    ]
    for change in changes:
        change()
        assert_close(compiled(x), model(x))


@torch.no_grad()
def test_weights_need_not_be_aligned():
    """As they are not, in a file that is mapped into memory."""
    model, x = nn.Sequential(Block(), Block()), torch.randn(2, 40, 32)
    want = model(x)
    for each in model.parameters():
        moved = torch.frombuffer(bytearray(b"?" + each.numpy().tobytes()), dtype=each.dtype, offset=1)
        each.data = moved.view(each.shape)
    assert_close(strictly(model)(x), want)


@torch.no_grad()
@pytest.mark.parametrize(
    ("model", "shapes"),
    [(Block(), [(2, 9, 32), (3, 70, 32), (5, 300, 32)]), (small_cnn(), [(2, 3, 12, 14), (5, 3, 31, 17)])],
)
@torch._dynamo.config.patch(error_on_recompile=True)
def test_new_sizes_do_not_recompile(model, shapes):
    compiled = strictly(model.eval(), dynamic=True)
    for shape in shapes:
        x = torch.randn(shape)
        assert_close(compiled(x), model(x))


@pytest.mark.parametrize(("make", "shape"), [(small_cnn, (4, 3, 12, 12)), (lambda: Block(0.2), (3, 10, 32))])
def test_training_follows_eager(make, shape):
    def losses(model, run):
        torch.manual_seed(3)
        optimiser, found = torch.optim.SGD(model.parameters(), 0.1), []
        for _ in range(5):
            loss = (run(torch.randn(shape)) - 1).square().mean()
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            found.append(loss.item())
        return found, model.state_dict()

    model = make()
    twin = copy.deepcopy(model)
    assert_close(losses(twin, strictly(twin)), losses(model, model), rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("kind", [torch.optim.AdamW, torch.optim.RMSprop, torch.optim.Adamax])
@pytest.mark.parametrize("foreach", [False, True])
def test_an_optimisers_step_compiles_whole(kind, foreach):
    def weights(model, wrap):
        optimiser = kind(model.parameters(), 0.01, foreach=foreach)
        step = wrap(
            lambda: (nn.utils.clip_grad_norm_(model.parameters(), 1, foreach=foreach), optimiser.step())
        )
        for _ in range(3):
            model(torch.ones(2, 5)).square().sum().backward()
            step()
        return model.state_dict()

    model = nn.Linear(5, 4)
    assert_close(weights(copy.deepcopy(model), strictly), weights(model, lambda step: step))


def test_mutations_and_views_reach_the_caller():
    def function(a, b):
        a[1:].add_(b[:-1])
        c = a * 2
        return a.t(), c, c[0], c.clone()

    a, b = torch.randn(4, 3), torch.randn(4, 3)
    twin = a.clone()
    got, want = strictly(function)(a, b), function(twin, b)
    for results in (got, want):
        results[0].zero_()
        results[2].fill_(7)
    assert_close((a, got), (twin, want))


def test_a_missing_operator_runs_in_eager_and_is_reported():
    def function(x):
        return torch.linalg.matrix_exp(x.sin()).cos()

    x, line = torch.randn(3, 3), function.__code__.co_firstlineno + 1
    with pytest.warns(thalweg.FallbackWarning, match=rf"test_backend.py:{line}: linalg_matrix_exp"):
        assert_close(torch.compile(function, backend="thalweg")(x), function(x))
    assert "native calls 2" in explain(function, x)
    with pytest.raises(Exception, match="linalg_matrix_exp"):
        strictly(function)(x)


@pytest.mark.filterwarnings("ignore::thalweg.FallbackWarning")
def test_sizes_that_depend_on_data():
    def function(x):
        return (x[x > 0] * 2).softmax(0).sum() + x.max().item()

    with torch._dynamo.config.patch(capture_dynamic_output_shape_ops=True, capture_scalar_outputs=True):
        compiled = torch.compile(function, backend="thalweg", fullgraph=True)
        for x in (torch.randn(50), -torch.rand(50), torch.eye(50)[0]):
            assert_close(compiled(x), function(x))


@pytest.mark.parametrize(
    ("function", "bad"),
    [
        (lambda x, i: F.embedding(i, x), -1),
        (lambda x, i: x[i] + 1, 4),
        (lambda x, i: x.scatter(0, i[None], 1.0), 9),
        (lambda x, i: 7 // i, 0),
    ],
)
def test_errors_are_eagers(function, bad):
    compiled, x = strictly(function), torch.randn(4, 3)
    assert_close(compiled(x, torch.tensor([1, 2])), function(x, torch.tensor([1, 2])))
    with pytest.raises((IndexError, RuntimeError)) as want:
        function(x, torch.tensor([1, bad]))
    blocks = _core.live_blocks()
    with pytest.raises(want.type, match=re.escape(str(want.value))):
        compiled(x, torch.tensor([1, bad]))
    assert _core.live_blocks() == blocks


@torch.no_grad()
@pytest.mark.parametrize("layer", [nn.Conv2d(16, 16, 3, padding=1), nn.ConvTranspose2d(16, 4, 3, 2)])
@pytest.mark.parametrize("odd", [torch.nan, torch.inf])
def test_a_number_that_is_not_finite_stays_in_its_windows(layer, odd):
    x = torch.randn(1, 16, 20, 20)
    x[0, 3, 9, 6] = odd
    assert_close(strictly(layer)(x), layer(x), equal_nan=True)


@torch.no_grad()
@pytest.mark.parametrize(
    ("channels", "filters", "side", "batch"), [(16, 20, 9, 1), (24, 17, 30, 2), (160, 150, 14, 1)]
)
def test_winograd_keeps_to_the_tolerance(channels, filters, side, batch):
    layer, x = nn.Conv2d(channels, filters, 3, padding=(1, 0)), torch.randn(batch, channels, side, side + 1)
    assert_close(strictly(layer)(x), layer(x))


@torch.no_grad()
def test_attention_in_blocks_with_shared_heads_and_hidden_rows():
    query, key, value = torch.randn(2, 4, 300, 16), torch.randn(2, 2, 70, 16), torch.randn(2, 2, 70, 16)
    mask = torch.rand(2, 1, 300, 70) < 0.7
    mask[0, 0, 5] = False

    def attend(*tensors):
        return F.scaled_dot_product_attention(*tensors, enable_gqa=True)

    assert_close(strictly(attend)(query, key, value, mask), attend(query, key, value, mask))


@torch.no_grad()
def test_autocast():
    model, x = Block(), torch.randn(2, 12, 32)
    with torch.autocast("cpu", torch.bfloat16):
        assert_close(strictly(model)(x), model(x), rtol=1.6e-2, atol=1e-2)


def test_threads_follow_pytorch():
    before = torch.get_num_threads()
    try:
        for count in (1, 3):
            torch.set_num_threads(count)
            assert _core.thread_count() == count
    finally:
        torch.set_num_threads(before)


def test_calls_from_several_threads():
    model, inputs, results = Block().requires_grad_(False), torch.randn(4, 2, 50, 32), {}
    compiled = strictly(model)
    compiled(inputs[0].clone())

    def work(number):
        results[number] = [compiled(inputs[number].clone()) for _ in range(20)]

    threads = [threading.Thread(target=work, args=(number,)) for number in range(4)]
    for method in (threading.Thread.start, threading.Thread.join):
        for thread in threads:
            method(thread)
    assert_close(results, {number: [model(inputs[number])] * 20 for number in range(4)})


@pytest.mark.parametrize(
    "settings", [{"options": {"fast": 1}}, {"options": {"target": "x"}}, {"mode": "max-autotune"}]
)
def test_unknown_settings_are_refused(settings):
    with pytest.raises(Exception, match="ValueError"):
        torch.compile(lambda x: x + 1, backend="thalweg", **settings)(torch.ones(2))


@pytest.mark.filterwarnings("ignore::thalweg.FallbackWarning")
def test_a_custom_operator_keeps_its_place_among_random_draws():
    @torch.library.custom_op("thalweg_tests::noisy", mutates_args=())
    def noisy(x: torch.Tensor) -> torch.Tensor:
        return x + torch.rand_like(x)

    noisy.register_fake(torch.empty_like)

    def function(x):
        torch.manual_seed(5)
        return F.dropout(noisy(x * 2), 0.5)

    x = torch.randn(40)
    assert_close(torch.compile(function, backend="thalweg")(x), function(x))
