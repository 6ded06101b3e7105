"""Layers that treat channels apart, so that each UAV's can stand beside the others'."""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from gl_agent.learner.batched.linear import add_product, product
from gl_agent.learner.batched.program import (
    Operation,
    Pass,
    Result,
    Slot,
    Unbatchable,
    unchanged,
)
from gl_agent.learner.batched.ragged import RaggedBatch
from gl_agent.learner.sgd import known

_CONVOLUTIONS = (functional.conv1d, functional.conv2d, functional.conv3d)
_FEW_OUTPUTS = 4
_ATEN = torch.ops.aten


def for_each(now: Pass, x: Tensor) -> Tensor:
    """A shared input, once for every UAV."""
    return x if x.shape[0] == now.uavs else x.expand(now.uavs, *x.shape[1:])


def _beside(x: Tensor) -> Tensor:
    """[UAV, sample, channel, ...] as channels-last [sample, UAV × channel, ...], often a view."""
    uavs, samples, channels, *sides = x.shape
    width = uavs * channels
    per_sample, *along_sides = (width * math.prod(sides[at:]) for at in range(len(sides) + 1))
    dense = (channels, per_sample, 1, *along_sides)
    if x.stride() != dense:
        x = x.permute(1, *range(3, x.dim()), 0, 2).contiguous()
    return x.as_strided((samples, width, *sides), dense[1:])


def _apart(x: Tensor, uavs: int) -> Tensor:
    samples, width, *sides = x.shape
    channels = width // uavs
    return x.as_strided((uavs, samples, channels, *sides), (channels * x.stride(1), *x.stride()))


def _side_by_side(
    now: Pass, uavs: int, function: Callable[..., Tensor], x: Tensor, *operands: Any
) -> Result:
    if any(isinstance(operand, Tensor) for operand in operands):
        raise Unbatchable("computes a layer's weights")
    y, backward = now.differentiate(function, _beside(x), *operands)
    return _apart(y, uavs), lambda dy: [
        None if dx is None else _apart(dx, uavs) for dx in backward(_beside(dy))
    ]


def _flat(tensor: Tensor | None) -> Any:
    return None if tensor is None else tensor.flatten()


def _each(setting: int | Sequence[int], axes: int) -> tuple[int, ...]:
    values = (setting,) if isinstance(setting, int) else tuple(setting)
    return values * axes if len(values) == 1 else values


def convolution(
    now: Pass,
    input: Tensor,
    weight: Slot,
    bias: Slot | None = None,
    stride: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    groups: int = 1,
) -> Result:
    """One convolution with each UAV's channels as groups of their own."""
    if not isinstance(weight, Slot) or now.tensors[weight.number].dim() != input.dim():
        raise Unbatchable("computes a convolution's weights, or convolves without a batch")
    axes = input.dim() - 3
    if groups == 1 and not isinstance(padding, str) and set(_each(dilation, axes)) == {1}:
        taps = now.tensors[weight.number].shape[3:]
        spans = list(map(_starts, input.shape[3:], taps, _each(stride, axes), _each(padding, axes)))
        touching = all(pad < tap for pad, tap in zip(_each(padding, axes), taps, strict=True))
        if touching and math.prod(map(len, spans)) <= _FEW_OUTPUTS:
            return _as_products(now, input, weight, bias, spans)
    x = input if groups == 1 else for_each(now, input)
    if not isinstance(padding, str):
        steps = [_each(setting, axes) for setting in (stride, padding, dilation)]
        return _convolved(now, x, weight, bias, (*steps, False, (0,) * axes, groups * x.shape[0]))
    settings = (stride, padding, dilation, groups * x.shape[0])

    def convolve(x: Tensor, kernel: Tensor, offset: Tensor | None) -> Tensor:
        kernel = now.lowered(kernel.flatten(0, 1))
        offset = None if offset is None else now.lowered(offset.flatten())
        return _CONVOLUTIONS[axes - 1](now.lowered(x), kernel, offset, *settings)

    return _side_by_side(now, now.uavs, convolve, x, weight, bias)


def _convolved(
    now: Pass, input: Tensor, weight: Slot, bias: Slot | None, settings: tuple[Any, ...]
) -> Result:
    """The usual case, without autograd, whose cost per call is that of a small layer."""
    x, kernel = _beside(now.lowered(input)), now.lowered(now.tensors[weight.number].flatten(0, 1))
    offset = None if bias is None else now.lowered(_joined(now, bias))
    wanted = [now.inputs_learn, now.trains(weight), bias is not None and now.trains(bias)]
    y = torch.convolution(x, kernel, offset, *settings)

    def backward(gradient: Tensor) -> tuple[Tensor | None]:
        dy, outputs = _beside(now.lowered(gradient)), [len(kernel)]
        found = _ATEN.convolution_backward.default(dy, x, kernel, outputs, *settings, wanted)
        return _passed_back(now, input.shape[0], wanted, found, weight, bias)

    return _apart(y, now.uavs), backward


def _joined(now: Pass, slot: Slot | None) -> Any:
    return None if slot is None else now.tensors[slot.number].flatten()


def _passed_back(
    now: Pass, uavs: int, wanted: list[bool], found: Sequence[Tensor], *slots: Slot | None
) -> tuple[Tensor | None]:
    """Of a layer's gradients, adds those of its weight and bias, and gives that of its input."""
    for slot, is_wanted, gradient in zip(slots, wanted[1:], found[1:], strict=True):
        if is_wanted:
            now.add_gradient(slot, known(torch.unflatten(gradient, 0, (now.uavs, -1))))
    return (_apart(found[0], uavs) if wanted[0] else None,)


def _starts(size: int, taps: int, stride: int, padding: int) -> range:
    """Where the kernel's first tap lies for each output."""
    return range(-padding, size + padding - taps + 1, stride)


def _as_products(
    now: Pass, input: Tensor, weight: Slot, bias: Slot | None, spans: list[range]
) -> Result:
    """On a tiny map most taps meet only padding, so each output is a product of the others."""
    x, kernel = now.lowered(input).movedim(2, -1), now.tensors[weight.number].movedim(2, -1)
    wanted, windows = now.inputs_learn, []
    for corner in itertools.product(*spans):
        axes = list(zip(corner, x.shape[2:], kernel.shape[2:], strict=False))
        pixels: Any = (..., *(slice(max(at, 0), at + taps) for at, _, taps in axes), slice(None))
        live: Any = (..., *(slice(max(-at, 0), size - at) for at, size, _ in axes), slice(None))
        windows.append((pixels, live, x[pixels].flatten(2), now.lowered(kernel[live].flatten(2))))
    y = torch.stack([product(rows, matrix.mT).transpose(0, 1) for *_, rows, matrix in windows], 1)
    if bias is not None:
        y.add_(now.tensors[bias.number])

    def backward(gradient: Tensor) -> tuple[Tensor | None]:
        dys = now.lowered(gradient).flatten(3).unbind(3)

        def add_to(target: Tensor, factor: float) -> None:
            for dy, (_, live, rows, _) in zip(dys, windows, strict=True):
                add_product(target.movedim(2, -1)[live], dy.mT, rows, factor)

        now.add_gradient(weight, add_to)
        others = (1, *range(3, gradient.dim()))
        now.add_gradient(bias, lambda to, factor: to.add_(gradient.sum(others), alpha=factor))
        if not wanted:
            return (None,)
        dx = torch.zeros_like(x)
        for dy, (pixels, _, _, matrix) in zip(dys, windows, strict=True):
            dx[pixels].add_(product(dy, matrix).view_as(dx[pixels]))
        return (dx.movedim(-1, 2),)

    return torch.unflatten(y.permute(2, 0, 3, 1), 3, list(map(len, spans))), backward


def batch_norm(
    now: Pass,
    input: Tensor,
    running_mean: Slot | None,
    running_var: Slot | None,
    weight: Slot | None = None,
    bias: Slot | None = None,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Result:
    """Likewise without autograd."""
    if training and now.trainable is None:
        raise Unbatchable("normalises by the batch while it is evaluated")
    slots = running_mean, running_var, weight, bias
    if any(map(torch.is_tensor, slots)):
        raise Unbatchable("computes a layer's weights")
    x = _beside(for_each(now, input))
    mean, variance, scale, offset = (_joined(now, slot) for slot in slots)
    wanted = [now.inputs_learn, *[slot is not None and now.trains(slot) for slot in slots[2:]]]
    ragged = None
    if training and now.real is not None:
        ragged = RaggedBatch(_apart(x, now.uavs), now.real)
        if mean is not None:
            ragged.update(mean, variance, momentum)
        mean, variance, training = ragged.mean, ragged.variance, False
        scale = torch.ones_like(mean) if scale is None else scale
    y, *saved = torch.native_batch_norm(x, scale, offset, mean, variance, training, momentum, eps)

    def backward(gradient: Tensor) -> tuple[Tensor | None]:
        dy, state = _beside(gradient.to(x.dtype)), (scale, mean, variance, *saved, training, eps)
        asked = [True] * 3 if ragged and wanted[0] else wanted
        found = _ATEN.native_batch_norm_backward.default(dy, x, *state, asked)
        if ragged and wanted[0]:
            dx, d_scale, d_offset = found
            ragged.add_its_own_part(_apart(dx, now.uavs), d_scale, d_offset, scale, eps)
        return _passed_back(now, now.uavs, wanted, found, weight, bias)

    return _apart(y, now.uavs), backward


def group_norm(
    now: Pass,
    input: Tensor,
    num_groups: int,
    weight: Slot | None = None,
    bias: Slot | None = None,
    eps: float = 1e-5,
) -> Result:
    def normalise(x: Tensor, scale: Tensor | None, offset: Tensor | None) -> Tensor:
        # The channels-last kernel takes a variance as a difference of squares, losing digits.
        x = x.contiguous().to(now.tensors[0].dtype)
        return functional.group_norm(x, num_groups * now.uavs, _flat(scale), _flat(offset), eps)

    return _side_by_side(now, now.uavs, normalise, for_each(now, input), weight, bias)


def pooling(function: Callable[..., Tensor], axes: int) -> Operation:
    def operation(now: Pass, input: Tensor, *args: Any, **kwargs: Any) -> Result:
        if input.dim() != axes + 3:
            raise Unbatchable(f"calls {function.__name__} without an axis of channels")
        return _side_by_side(now, input.shape[0], lambda x: function(x, *args, **kwargs), input)

    return operation


def max_pool2d(
    now: Pass,
    input: Tensor,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    dilation: Any = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Result:
    settings = (kernel_size, stride or kernel_size, padding, dilation)
    halves = [_each(setting, 2) for setting in settings] == [(2, 2), (2, 2), (0, 0), (1, 1)]
    if now.inputs_learn or ceil_mode or not halves or input.dim() != 5:
        return pooling(functional.max_pool2d, 2)(now, input, *settings, ceil_mode)
    # The library's kernel also finds each maximum's position, which only a backward pass needs.
    rows = torch.maximum(input[..., :-1:2, :], input[..., 1::2, :])
    return torch.maximum(rows[..., :-1:2], rows[..., 1::2]), unchanged
