"""Torch takes other paths while it is watched. A recording must not depend on that."""

import contextlib
import itertools

import torch
from torch.nn import functional

from gl_agent.learner.batched import operations
from gl_agent.learner.batched.program import Pass, Slot
from gl_agent.learner.watching import KernelWatcher

SCALE, OFFSET, MEAN, VARIANCE, *KERNELS = map(Slot, range(7))


class Idle(KernelWatcher):
    def saw(self, *call):
        pass


def calls():
    """Functions, the axes of their images, and their arguments, where ... is the input."""
    for name in operations._ELEMENTWISE:
        owner = next(one for one in (functional, torch, torch.Tensor) if hasattr(one, name))
        if name in ("maximum", "minimum", "sub", "mul", "div", "pow", "clamp"):
            yield from ((getattr(owner, name), 2, (..., other)) for other in (..., SCALE))
        elif name != "detach":  # It has no backward.
            yield getattr(owner, name), 2, (..., 2) if name.startswith("__") else (...,)
    yield from ((getattr(torch, name), 2, (..., 1)) for name in operations._ALONG_AXES)
    for axes, kernel in enumerate(KERNELS, 1):
        for name, size in itertools.product(operations._POOLS, (1, 2)):
            yield getattr(functional, f"{name}{axes}d"), axes, (..., size)
        for padding in (1, "same"):
            yield getattr(functional, f"conv{axes}d"), axes, (..., kernel, OFFSET, 1, padding)
    for mode in ("constant", "reflect", "replicate", "circular"):
        yield functional.pad, 2, (..., (1, 1, 1, 1), mode)
    for axes in range(3):
        yield functional.batch_norm, axes, (..., MEAN, VARIANCE, SCALE, OFFSET, True)
        yield functional.group_norm, axes, (..., 2, SCALE, OFFSET)
        yield functional.layer_norm, axes, (..., (6,), SCALE, OFFSET)


def laid_out(x, way):
    """Densely, or as a linear layer leaves it, or as a convolution does."""
    order = [range(x.dim()), [0, *range(2, x.dim()), 1], [1, *range(3, x.dim()), 0, 2]][way]
    return torch.empty_permuted(x.shape, list(order), dtype=x.dtype).copy_(x)


def layouts_and_values(operation, axes, arguments, way, gradient_way, learns):
    random = torch.Generator().manual_seed(0)
    x = laid_out(torch.rand(2, 5, *[6] * (axes + 1), generator=random) + 0.5, way)
    shapes = [(2, 6)] * 4 + [(2, 6, 6, *[3] * sides) for sides in (1, 2, 3)]
    tensors = [torch.rand(shape, generator=random) for shape in shapes]
    trainable = [Slot(number) not in (MEAN, VARIANCE) for number in range(len(shapes))]
    real = torch.tensor([[[1.0] * 5], [[1.0] * 4 + [0.0]]])
    now = Pass(tensors, trainable, None, (5, 4), real, inputs_learn=learns)
    y, backward = operation(now, *[x if one is ... else one for one in arguments])
    gradient = laid_out(torch.randn(y.shape, generator=random), gradient_way)
    found = [y, *(backward(gradient) if learns else ())]
    for slot, parts in now.gradients.items():
        found += [add(torch.zeros(shapes[slot]), 1.0) for add in parts]
    return [(one.squeeze().stride(), one.numpy().tobytes()) for one in found]


@torch.no_grad()
def test_only_the_unrecordable_calls_change_while_watched():
    changed = set()
    for function, *call in calls():
        operation = operations.TABLE[function]
        for case in itertools.product(range(3), range(3), (True, False)):
            both = []
            for context in (contextlib.nullcontext(), Idle()):
                with context:
                    both.append(layouts_and_values(operation, *call, *case))
            if both[0] != both[1]:
                changed.add(function)
    assert changed  # Or this could not see a change.
    assert {operations.TABLE[function] for function in changed} <= operations.UNRECORDABLE
