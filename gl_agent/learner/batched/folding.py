"""An evaluated BatchNorm only scales and shifts, which the convolution before it can do."""

from typing import Any

import torch
from torch import Tensor

from gl_agent.learner.batched.channels import batch_norm, convolution
from gl_agent.learner.batched.program import Call, Pass, Result, Slot

_VALUES_PER_WEIGHT = 4
"""With fewer of the input's, a pass over the weights costs more than the one that it saves."""


def normalised_convolution(
    now: Pass, input: Tensor, *args: Any, norm: Call, **kwargs: Any
) -> Result:
    """`args` start with the slots of the weight and of the bias, which may be None."""
    weight, bias, *settings = args
    kernel = now.tensors[weight.number]
    if input[0].numel() < _VALUES_PER_WEIGHT * kernel[0].numel():
        y, _ = convolution(now, input, *args, **kwargs)
        return batch_norm(now, y, *norm.args[1:], **norm.kwargs)
    mean, scale, offset = _affine(now, *norm.args[1:], **norm.kwargs)
    shift = (-mean if bias is None else now.tensors[bias.number] - mean) * scale
    scaled = kernel * scale.view(*scale.shape, *[1] * (kernel.dim() - 2))
    folded = Pass([scaled, shift if offset is None else shift + offset])
    return convolution(folded, input, Slot(0), Slot(1), *settings, **kwargs)


def can_fold(first: Call, second: Call) -> bool:
    """As `nn.Conv2d` and `nn.BatchNorm2d` make their calls, and their kin."""
    if (first.operation, second.operation) != (convolution, batch_norm) or len(first.args) < 3:
        return False
    are_own = all(isinstance(x, Slot | None) for x in (*first.args[1:3], *second.args[1:]))
    return are_own and not second.kwargs["training"]


def _affine(
    now: Pass,
    mean: Slot,
    variance: Slot,
    *,
    weight: Slot | None,
    bias: Slot | None,
    eps: float,
    **_: object,
) -> tuple[Tensor, Tensor, Tensor | None]:
    scale = torch.rsqrt(now.tensors[variance.number] + eps)
    return (
        now.tensors[mean.number],
        scale if weight is None else scale * now.tensors[weight.number],
        None if bias is None else now.tensors[bias.number],
    )
