"""Which class a model guesses, for the least work."""

import torch
from torch import Tensor

from gl_agent.learner.batched.linear import evaluated_linear
from gl_agent.learner.batched.operations import reshape
from gl_agent.learner.batched.program import Program, Slot

_MOST_FIRST_OVER_OTHERS = 16


def lone_layer(program: Program) -> list[int]:
    """The slots of its weight and any bias, if the model is one linear layer."""
    *before, last = program.calls
    are_views = all(call.operation is reshape and call.inputs() for call in before)
    if last.operation is not evaluated_linear or last.kwargs or not are_views:
        return []
    return [argument.number for argument in last.args if isinstance(argument, Slot)]


def less_the_first(weight: Tensor, bias: Tensor | None = None) -> list[Tensor] | None:
    """Only differences between logits decide a guess, so the first class needs no row.

    None where that row is so large, as in a mask, that the differences would lose digits.
    """
    if weight.dim() != 3 or (bias is not None and bias.shape != weight.shape[:2]):
        return None
    sizes = torch.linalg.vector_norm(weight, dim=2) + (0 if bias is None else bias.abs())
    if not (sizes[:, :1] <= _MOST_FIRST_OVER_OTHERS * sizes).all():
        return None
    return [rows[:, 1:] - rows[:, :1] for rows in (weight, bias) if rows is not None]


def first_largest(logits: Tensor, *, after_a_zero: bool = False) -> Tensor:
    """`argmax` over the last axis, from operations that are vectorised, as `argmax` is not."""
    classes, largest = logits.shape[-1], logits.amax(dim=-1, keepdim=True)
    below = (logits - largest).sign_()
    numbers = torch.arange(classes, dtype=logits.dtype, device=logits.device)
    first = torch.sub(numbers, below, alpha=classes, out=below).amin(dim=-1)
    return first.add_(1).mul_(largest.squeeze(-1).relu_().sign_()) if after_a_zero else first
