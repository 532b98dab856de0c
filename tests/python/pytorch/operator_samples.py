"""PyTorch's own samples of its operators, forward and backward.

    python operator_samples.py [--dtypes float32 int64] [--each 3] [--shard 0/2] [NAME...]

A view compiles only when something reads it, so each result is also cloned.
"""

import argparse
import random
import sys
import traceback
import warnings

import torch
from torch.testing._internal import common_methods_invocations as catalogue
from torch.utils._pytree import tree_flatten, tree_map_only, tree_unflatten

from against_eager import Trial, outcome
from thalweg.pytorch._plan import operators

# Entries of op_db that reach the table, by themselves or through a decomposition.
NAMES = """
    bitwise_left_shift bitwise_right_shift masked_fill
    abs acos acosh add addmm all amax amin any arange argmax argmin asin asinh atan atan2 atanh baddbmm
    bitwise_and bitwise_not bitwise_or bitwise_xor bmm cat ceil clamp clone constant_pad_nd copysign cos
    cosh cumprod cumsum diagonal div double eq erf erfc exp exp2 expand expm1 flip floor floor_divide fmax
    fmin fmod full full_like gather ge gt half hypot index_add index_put index_select isinf isnan le log
    log10 log1p log2 log_softmax logical_and logical_not logical_or logical_xor long lt matmul max maximum
    mean min minimum mm mul native_layer_norm ne neg permute pow prod reciprocal remainder repeat reshape
    round rsqrt scalar_tensor scatter scatter_add select sigmoid sign sin sinh slice slice_scatter softmax
    split_with_sizes sqrt squeeze sub sum tan tanh tril trunc unsqueeze var var_mean view where __getitem__
    __rpow__ nn.functional.adaptive_avg_pool2d nn.functional.adaptive_avg_pool3d nn.functional.avg_pool2d
    nn.functional.avg_pool3d nn.functional.batch_norm nn.functional.conv1d nn.functional.conv2d
    nn.functional.conv3d nn.functional.conv_transpose1d nn.functional.conv_transpose2d
    nn.functional.conv_transpose3d nn.functional.cross_entropy nn.functional.dropout nn.functional.elu
    nn.functional.embedding nn.functional.gelu nn.functional.group_norm nn.functional.hardtanh
    nn.functional.leaky_relu nn.functional.linear nn.functional.max_pool2d nn.functional.max_pool3d
    nn.functional.relu nn.functional.scaled_dot_product_attention
""".split()

# The random entries would set a seed of their own, which tracing cannot see. outcome() sets one.
catalogue.wrapper_set_seed = lambda op, *args, **kwargs: op(*args, **kwargs)


def entries(names=NAMES):
    return [info for info in catalogue.op_db if info.name in names and info.supported_dtypes("cpu")]


def trials(info, dtype, each):
    """With `each`, a fixed choice of that many samples."""
    if dtype not in info.supported_dtypes("cpu"):
        return
    has_gradients = (
        dtype.is_floating_point and info.supports_autograd and dtype in info.supported_backward_dtypes("cpu")
    )
    samples = list(info.sample_inputs("cpu", dtype, requires_grad=has_gradients))
    for sample in random.Random(0).sample(samples, each) if each and each < len(samples) else samples:
        leaves, structure = tree_flatten((sample.input, sample.args, sample.kwargs))

        def function(*tensors, leaves=leaves, structure=structure):
            rest = iter(tensors)
            given = [next(rest) if isinstance(leaf, torch.Tensor) else leaf for leaf in leaves]
            first, args, kwargs = tree_unflatten(given, structure)
            results = info.op(first, *args, **kwargs)
            results = tuple(results) if isinstance(results, tuple) else results
            return tree_map_only(torch.Tensor, lambda result: result.clone(), results)

        yield sample, Trial(function, [leaf for leaf in leaves if isinstance(leaf, torch.Tensor)])


def run(info, dtype, each):
    """Yields for each sample the operators that were compiled, and what went wrong. A sample that PyTorch
    itself cannot trace never reaches a backend."""
    for sample, trial in trials(info, dtype, each):
        try:
            trial.check(outcome(trial.function, trial.tensors))
            yield trial.compiled, None
        except Exception as error:
            frames = traceback.walk_tb(error.__traceback__)
            is_ours = trial.graphs or any("thalweg" in frame.f_globals["__name__"] for frame, _ in frames)
            problem = f"{info.full_name} {dtype} {sample.summary()}: {error!r}"
            yield set(), problem if is_ours else None


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=NAMES)
    parser.add_argument("--dtypes", nargs="+", default=["float32"])
    parser.add_argument("--each", type=int, help="samples of each entry; default: all")
    parser.add_argument("--shard", default="0/1")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    shard, shards = map(int, options.shard.split("/"))
    reached, counts = set(), {"samples": 0, "compiled": 0, "failed": 0}
    for info in entries(options.names)[shard::shards]:
        for dtype in options.dtypes:
            for compiled, problem in run(info, getattr(torch, dtype), options.each):
                reached |= compiled
                for key, counts_too in (("samples", True), ("compiled", compiled), ("failed", problem)):
                    counts[key] += bool(counts_too)
                if problem:
                    print(problem[:700], flush=True)
    print(counts, "\nNot reached:", *sorted(operators() - reached))
    return bool(counts["failed"])


if __name__ == "__main__":
    sys.exit(main())
