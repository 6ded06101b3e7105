"""How many UAVs and samples go through together, and the memory that takes.

The rule sees only the model, the data and the device: groups decide how sums are rounded, so
they must not depend on the number of threads.
"""

import itertools
import math
from dataclasses import dataclass
from typing import TypeVar

import torch

from gl_agent.learner.data.dataset import Dataset
from gl_agent.learner.device import HAS_WIDE_ONEDNN, capacity_bytes
from gl_agent.learner.survey import Survey

T = TypeVar("T")

_CPU_FLOPS_PER_CALL = 100e6
"""Enough to hide a call's overhead. Larger groups would only leave cores without one."""
_CPU_FLOPS_WORTH_A_CORE = 8e6
"""Per call: from here on, a swarm that would fit one group is cut in two."""
_CPU_WEIGHT_BYTES = 8 << 20
_CPU_ACTIVATION_BYTES = 20 << 20
"""A step's activations are read again on the way back, which is quicker from the cache."""
_CPU_CHUNK_BYTES = 8 << 20
_CPU_ALONE_BYTES, _CPU_ALONE_SAMPLES = 512 << 10, 1024
"""Such a model, on such a test set, makes large products alone, and its weights stay cached."""
_DENSE_FLOPS = 6
"""For each weight of linear layers. MKL multiplies those faster where several UAVs share a call."""
_SHARE_OF_MEMORY = 16
_FEWEST_IN_CHUNK = 32
_PLAIN_CHUNK = 256


@dataclass(frozen=True)
class Sizing:
    trained_together: int
    evaluated_together: int
    chunk: int
    """Test samples in one pass."""
    working_bytes: int
    """What one thread needs while it trains or evaluates a group."""


def size_groups(
    model: Survey, calls: int, dataset: Dataset, batch: int, uavs: int, device: torch.device
) -> Sizing:
    """`calls` counts the operations of a batched pass, and is 0 for the plain path."""
    weights, activations = model.cost.model_bytes, model.activation_bytes
    sample = activations + 4 * math.prod(dataset.shape)
    room = capacity_bytes(device) // _SHARE_OF_MEMORY
    on_gpu = device.type == "cuda"

    def together(samples: int) -> int:
        if on_gpu:
            limits = [room // (3 * weights + samples * sample) if calls else 1]
        else:
            flops = max(1, samples * model.cost.train_flops_per_sample)
            limits = [
                math.ceil(calls * _CPU_FLOPS_PER_CALL / flops),
                max(math.ceil(uavs / 2), math.ceil(calls * _CPU_FLOPS_WORTH_A_CORE / flops)),
                _CPU_WEIGHT_BYTES // weights,
                _CPU_ACTIVATION_BYTES // (samples * sample),
            ]
        return max(1, min(uavs, *limits))

    trained, evaluated = together(batch), together(_FEWEST_IN_CHUNK)
    is_large = weights >= _CPU_ALONE_BYTES and len(dataset.test) >= _CPU_ALONE_SAMPLES
    is_dense = model.cost.train_flops_per_sample <= _DENSE_FLOPS * model.cost.parameters
    if is_large and not on_gpu and (HAS_WIDE_ONEDNN or not is_dense):
        evaluated = 1
    chunk = _PLAIN_CHUNK
    if calls:
        # A pass reads all the weights, so a large model needs many samples to be worth one.
        on_cpu = _CPU_CHUNK_BYTES if is_large else _CPU_CHUNK_BYTES // evaluated
        chunk = max(room // evaluated if on_gpu else on_cpu, 2 * weights)
        chunk //= activations + 4 * dataset.classes  # Finding the largest logit takes a copy.
        chunk = 1 << max(chunk, _FEWEST_IN_CHUNK).bit_length() - 1
    chunk = max(2, min(chunk, room // (evaluated * activations), len(dataset.test)))
    working = max(trained * (3 * weights + batch * sample), evaluated * chunk * activations)
    return Sizing(trained, evaluated, chunk, working)


def cut(items: list[T], most: int) -> list[list[T]]:
    """Nearly equal groups of at most `most`. Several come in pairs, as cores do."""
    count = -(-len(items) // most)
    count = min(len(items), count + count % 2) if count > 1 else count
    # The larger ones first, or one thread could be dealt all of them.
    size, larger = divmod(len(items), count or 1)
    ends = [size * number + min(number, larger) for number in range(count + 1)]
    return [items[start:end] for start, end in itertools.pairwise(ends)]
