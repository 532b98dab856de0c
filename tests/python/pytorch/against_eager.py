"""Runs a function through AOTAutograd and the backend, forward and backward, and compares it with eager."""

import torch
from torch._functorch.aot_autograd import aot_function
from torch.utils._pytree import tree_leaves, tree_map_only

from thalweg.pytorch._backend import Backend
from thalweg.pytorch._description import operator_name


def outcome(function, tensors):
    """The results, and the gradients of a fixed weighted sum of them."""
    tensors = [each.detach().requires_grad_(each.requires_grad) for each in tensors]
    torch.manual_seed(1)
    results = function(*tensors)
    live = [each for each in tree_leaves(results) if getattr(each, "requires_grad", False)]
    inputs = [each for each in tensors if each.requires_grad]
    if not live or not inputs:
        return results, ()
    generator = torch.Generator().manual_seed(2)
    weights = [torch.rand(each.shape, generator=generator).bfloat16().to(each.dtype) for each in live]
    gradients = torch.autograd.grad(live, inputs, weights, allow_unused=True)
    return results, [torch.zeros_like(x) if each is None else each for x, each in zip(inputs, gradients)]


def _error(tensor, exact):
    gaps = (tensor.double() - exact.double()).abs()
    return gaps.nan_to_num(0, 0, 0).max()


def assert_agree(got, want, precise=None):
    """Within torch.testing's tolerances. Where long sums put eager itself outside them, `precise()` gives the
    f64 answer, and the result must be about as near to that as eager's is."""
    got, want = tree_leaves(got), tree_leaves(want)
    assert len(got) == len(want)
    exact = None
    for position, (ours, theirs) in enumerate(zip(got, want)):
        try:
            torch.testing.assert_close(ours, theirs, equal_nan=True)
        except AssertionError as error:
            if precise is None or not theirs.is_floating_point() or ours.shape != theirs.shape:
                raise
            exact = exact or tree_leaves(precise())
            scale = exact[position].abs().nan_to_num(0, 0, 0).max() * torch.finfo(theirs.dtype).eps
            is_near = _error(ours, exact[position]) <= 4 * (_error(theirs, exact[position]) + scale)
            is_alike = ours.dtype == theirs.dtype and torch.equal(ours.isfinite(), theirs.isfinite())
            if not (is_near and is_alike):
                raise AssertionError(f"value {position}: {error}") from None


def in_double(value):
    def widen(tensor):
        return (
            tensor.detach().double().requires_grad_(tensor.requires_grad)
            if tensor.is_floating_point()
            else tensor
        )

    return tree_map_only(torch.Tensor, widen, value)


class Trial:
    """`compiled` has the operators that ran as native code."""

    def __init__(self, function, tensors, dynamic=False):
        self.function, self.tensors, self.graphs = function, tensors, []
        options = Backend(graphs=self.graphs).aot_options()
        self.traced = aot_function(function, dynamic=dynamic, **options)

    def check(self, want=None):
        want = want or outcome(self.function, self.tensors)
        assert_agree(
            outcome(self.traced, self.tensors), want, lambda: outcome(self.function, in_double(self.tensors))
        )

    @property
    def calls(self):
        return [call for _, graph in self.graphs for call in graph.calls]

    @property
    def compiled(self):
        ran = [call for call in self.calls if not call.handed_over]
        return {operator_name(node) for call in ran for node in call.description.operators}

    @property
    def gaps(self):
        handed_over = ["handed over" for call in self.calls if call.handed_over]
        return [gap for _, graph in self.graphs for gap in graph.gaps()] + handed_over
