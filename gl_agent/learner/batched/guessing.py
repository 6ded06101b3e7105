"""Which class a model guesses, for the least work."""

from collections import Counter
from collections.abc import Sequence

import torch
from torch import Tensor

from gl_agent.learner.batched.linear import evaluated_linear
from gl_agent.learner.batched.program import Program, Slot, substitute


def head_of(program: Program, tensors: Sequence[Tensor]) -> list[int]:
    """The slots of a last linear layer, if each has a row per class and serves nothing else."""
    *_, last = program.calls
    if last.operation is not evaluated_linear or "then" in last.kwargs or not program.ends_last:
        return []
    slots = [_slots((call.args, tuple(call.kwargs.values()))) for call in program.calls]
    uses, (weight, *bias) = Counter(slot for own in slots for slot in own), slots[-1]
    shape = tensors[weight].shape[1:]
    is_usual = len(shape) == 2 and all(tensors[slot].shape[1:] == shape[:1] for slot in bias)
    return slots[-1] if is_usual and all(uses[slot] == 1 for slot in slots[-1]) else []


def _slots(arguments: object) -> list[int]:
    found: list[Slot] = []
    substitute(arguments, Slot, found.append)
    return [slot.number for slot in found]


def less_the_first(rows: Tensor) -> Tensor:
    """Only differences between logits decide a guess, so the first class needs no row."""
    return rows[:, 1:] - rows[:, :1]


def first_largest(logits: Tensor, *, after_a_zero: bool = False) -> Tensor:
    """`argmax` over the last axis, from operations that are vectorised, as `argmax` is not."""
    classes, largest = logits.shape[-1], logits.amax(dim=-1, keepdim=True)
    below = (logits - largest).sign_()
    numbers = torch.arange(classes, dtype=logits.dtype, device=logits.device)
    first = torch.sub(numbers, below, alpha=classes, out=below).amin(dim=-1)
    return first.add_(1).mul_(largest.squeeze(-1).relu_().sign_()) if after_a_zero else first
