"""Seeded random graphs of tensor operators, forward and backward, against eager.

    python tests/python/pytorch/random_graphs.py FIRST LAST

Floats are f64 and no step amplifies rounding much, so the comparison can be tight.
"""

import math
import random
import sys
import warnings

import torch
import torch.nn.functional as F

from against_eager import Trial


class Graph:
    """Each step is a function of all the values so far, and is tried on examples as it is drawn."""

    def __init__(self, seed):
        self.dice = random.Random(seed)
        self.generator = torch.Generator().manual_seed(seed)
        self.inputs, self.steps, self.values = [], [], []
        self.new(self.dice.choices([1, 2, 3, 4, 6, 8, 17, 20], k=self.dice.randint(2, 4)))
        kinds = [getattr(self, name) for name in dir(self) if name.startswith("draw_")]
        for _ in range(self.dice.randint(3, 12)):
            last = len(self.values) - 1
            source = last if self.dice.random() < 0.75 else self.dice.randint(0, last)
            if 0 < self.values[source].numel() < 30_000 and self.values[source].ndim:
                self.dice.choice(kinds)(source, list(self.values[source].shape))
        self.results = sorted({len(self.values) - 1, *self.dice.sample(range(len(self.values)), 1)})

    def __call__(self, *inputs):
        values = []
        for step in self.steps:
            values.append(step(values, inputs))
        return [values[number] * 2 for number in self.results]

    def add(self, function, *sources):
        self.steps.append(lambda values, _: function(*(values[each] for each in sources)))
        self.values.append(self.steps[-1](self.values, None))
        return len(self.values) - 1

    def new(self, shape, scale=1.0):
        """An input, in any memory order and perhaps with gaps."""
        order = (
            self.dice.sample(range(len(shape)), len(shape)) if self.dice.random() < 0.4 else range(len(shape))
        )
        gap = self.dice.choice([1, 1, 1, 2])
        stored = torch.randn(
            [shape[axis] for axis in order] + [gap], generator=self.generator, dtype=torch.float64
        )
        tensor = (stored * scale)[..., 0].permute([list(order).index(axis) for axis in range(len(shape))])
        position = len(self.inputs)
        self.inputs.append(tensor.requires_grad_(self.dice.random() < 0.4))
        self.steps.append(lambda _, inputs: inputs[position])
        self.values.append(tensor)
        return len(self.values) - 1

    def axis(self, shape):
        return self.dice.randrange(-len(shape), len(shape))

    def draw_unary(self, x, shape):
        self.add(self.dice.choice([torch.tanh, F.gelu, F.silu, torch.sin, F.softplus, torch.neg, F.elu]), x)

    def draw_binary(self, x, shape):
        same = [number for number, value in enumerate(self.values) if list(value.shape) == shape]
        other = [self.dice.choice([1, extent]) for extent in shape[self.dice.randrange(len(shape)) :]]
        y = self.dice.choice(same) if self.dice.random() < 0.5 else self.new(other)
        self.add(
            self.dice.choice([torch.add, torch.sub, torch.mul, lambda a, b: torch.where(a > 0.123, a, b)]),
            x,
            y,
        )

    def draw_permute(self, x, shape):
        order = self.dice.sample(range(len(shape)), len(shape))
        self.add(lambda a: a.permute(order), x)

    def draw_reshape(self, x, shape):
        rest, extents = math.prod(shape), []
        for _ in range(self.dice.randint(0, 3)):
            extents.append(self.dice.choice([each for each in range(1, 25) if rest % each == 0]))
            rest //= extents[-1]
        extents.insert(self.dice.randint(0, len(extents)), -1)
        self.add(lambda a: a.reshape(extents), x)

    def draw_merge(self, x, shape):
        first = self.dice.randrange(len(shape))
        self.add(lambda a: a.flatten(first, min(first + 1, a.ndim - 1)).tanh().reshape(a.shape), x)

    def draw_slice(self, x, shape):
        axis = self.dice.randrange(len(shape))
        start, step = self.dice.randrange(-shape[axis], shape[axis]), self.dice.randint(1, 2)
        part = self.dice.choice([slice(start, None, step), start, None])
        self.add(lambda a: a[(slice(None),) * axis + (part,)], x)

    def draw_write(self, x, shape):
        axis = self.dice.randrange(len(shape))

        def write(a):
            b = a.clone()
            b.narrow(axis, 0, (shape[axis] + 1) // 2).mul_(3).add_(1)
            return b

        self.add(write, x)

    def draw_join(self, x, shape):
        axis = self.axis(shape)
        other = list(shape)
        other[axis] = self.dice.randint(1, 3)
        self.add(lambda a, b: torch.cat([a, b, a.flip(axis)], axis), x, self.new(other))

    def draw_pad(self, x, shape):
        widths = self.dice.randint(-1 if shape[-1] > 2 else 0, 2), self.dice.randint(0, 2)
        self.add(lambda a: F.pad(a, widths, value=0.5), x)

    def draw_reduce(self, x, shape):
        axes, keeps = (
            self.dice.sample(range(len(shape)), self.dice.randint(1, len(shape))),
            self.dice.random() < 0.5,
        )
        function = self.dice.choice(
            [
                torch.sum,
                torch.mean,
                torch.logsumexp,
                lambda a, *rest, **kept: a.var(*rest, correction=0, **kept),
            ]
        )
        self.add(lambda a: function(a, axes, keepdim=keeps), x)

    def draw_along(self, x, shape):
        axis, function = self.axis(shape), self.dice.choice([torch.softmax, torch.log_softmax, torch.cumsum])
        self.add(lambda a: function(a, axis), x)

    def draw_norm(self, x, shape):
        inner = shape[self.dice.randrange(len(shape)) :]
        self.add(lambda a, w, b: F.layer_norm(a, inner, w, b, 0.1), x, self.new(inner), self.new(inner))

    def draw_take(self, x, shape):
        axis = self.axis(shape)
        positions = self.dice.choices(range(shape[axis]), k=self.dice.randint(1, 5))
        self.add(lambda a: a.index_select(axis, torch.tensor(positions)), x)

    def draw_linear(self, x, shape):
        count = self.dice.choice([1, 5, 16, 50])
        self.add(F.linear, x, self.new([count, shape[-1]], shape[-1] ** -0.5), self.new([count]))

    def draw_product(self, x, shape):
        self.add(
            torch.matmul,
            x,
            self.new([*shape[:-2], shape[-1], self.dice.choice([1, 3, 33])], shape[-1] ** -0.5),
        )

    def draw_attention(self, x, shape):
        if len(shape) == 4:
            keys, is_causal = [*shape[:2], self.dice.choice([1, 7, 40]), shape[3]], self.dice.random() < 0.5

            def attend(*all):
                return F.scaled_dot_product_attention(
                    *(each.contiguous() for each in all), is_causal=is_causal
                )

            self.add(attend, x, self.new(keys), self.new(keys))

    def draw_convolution(self, x, shape):
        if len(shape) in (3, 4):
            taps, stride, dilation = (
                self.dice.choice(each) for each in ([1, 2, 3, 3], [1, 1, 2], [1, 1, 1, 2])
            )
            groups = self.dice.choice([1, 1, 1, *(each for each in (2, shape[1]) if shape[1] % each == 0)])
            count = groups * self.dice.choice([1, 3, 18])
            options = {"stride": stride, "dilation": dilation, "groups": groups}
            window = [taps] * (len(shape) - 2)
            if self.dice.random() < 0.25:
                function, filters = (
                    getattr(F, f"conv_transpose{len(window)}d"),
                    [shape[1], count // groups, *window],
                )
            else:
                function, filters = getattr(F, f"conv{len(window)}d"), [count, shape[1] // groups, *window]
                options["padding"] = taps * dilation // 2
            weights = self.new(filters, math.prod(filters[1:]) ** -0.5)
            self.add(lambda *all: function(*all, **options), x, weights, self.new([count]))

    def draw_pool(self, x, shape):
        if len(shape) in (3, 4):
            taps, stride, ceil = self.dice.randint(2, 3), self.dice.randint(1, 2), self.dice.random() < 0.5
            function = self.dice.choice([F.max_pool2d, F.avg_pool2d])
            # Noise keeps elements from tying, where rounding would decide which one gets the gradient.
            self.add(
                lambda a, noise: function(a + noise, taps, stride, 1, ceil_mode=ceil), x, self.new(shape)
            )


def check(seed):
    graph = Graph(seed)
    trial = Trial(graph, graph.inputs, dynamic=seed % 5 == 4)
    trial.check()
    return trial


def main(first, last):
    warnings.simplefilter("ignore")
    failed, partial = [], []
    for seed in range(int(first), int(last)):
        try:
            if gaps := check(seed).gaps:
                partial.append(seed)
                print(seed, "partly in eager:", gaps[0], flush=True)
        except Exception as error:
            failed.append(seed)
            print(seed, repr(error)[:600], flush=True)
    print(f"failed: {failed}; partly in eager: {partial}")
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
