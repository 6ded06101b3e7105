"""Which torch functions can be batched, and how the simple ones are."""

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from gl_agent.learner.batched import channels
from gl_agent.learner.batched.linear import linear
from gl_agent.learner.batched.program import Operation, Pass, Result, Slot, Unbatchable, unchanged
from gl_agent.learner.device import HAS_WIDE_ONEDNN

Function = Callable[..., Tensor]

_ELEMENTWISE = (
    *("abs", "celu", "clamp", "clone", "cos", "detach", "elu", "exp", "gelu", "hardsigmoid"),
    *("hardswish", "hardtanh", "leaky_relu", "log", "logsigmoid", "maximum", "minimum", "mish"),
    *("neg", "pow", "relu6", "selu", "sigmoid", "silu", "sin", "softplus", "softsign", "sqrt"),
    *("square", "sub", "mul", "div", "__pow__", "__rsub__", "__rtruediv__"),
)
_ALONG_AXES = ("amax", "amin", "log_softmax", "mean", "softmax", "sum")
_RESHAPES = (
    "contiguous",
    "flatten",
    "float",
    "reshape",
    "squeeze",
    "unflatten",
    "unsqueeze",
    "view",
)
_POOLS = ("adaptive_avg_pool", "adaptive_max_pool", "avg_pool", "max_pool")


def _axis(x: Tensor, dim: int) -> int:
    axis = dim % (x.dim() - 1) + 1
    if axis == 1:
        raise Unbatchable("works along the axis of samples")
    return axis


def _aligned(*operands: Any) -> list[Any]:
    """With axes added after the UAVs', so that tensors broadcast as they did without them."""
    rank = max(x.dim() for x in operands if isinstance(x, Tensor))
    return [
        x[:, *[None] * (rank - x.dim())] if isinstance(x, Tensor) and x.dim() < rank else x
        for x in operands
    ]


def _elementwise(function: Function) -> Operation:
    def operation(now: Pass, *args: Any, **kwargs: Any) -> Result:
        return now.differentiate(lambda *operands: function(*_aligned(*operands), **kwargs), *args)

    return operation


def _along_axes(function: Function) -> Operation:
    def operation(now: Pass, input: Any, dim: Any, *args: Any, **kwargs: Any) -> Result:
        def along(x: Tensor) -> Tensor:
            axes = _axis(x, dim) if isinstance(dim, int) else [_axis(x, each) for each in dim]
            return function(x, axes, *args, **kwargs)

        return now.differentiate(along, input)

    return operation


def add(now: Pass, input: Any, other: Any, into: int | None = None, **kwargs: Any) -> Result:
    """`into` is the place of an operand that nothing else reads."""
    alike = isinstance(input, Tensor) and isinstance(other, Tensor) and input.shape == other.shape
    if alike and not kwargs:
        spare = None if into is None or now.product_dtype else (input, other)[into]
        return torch.add(input, other, out=spare), lambda dy: (dy, dy)
    return _elementwise(torch.add)(now, input, other, **kwargs)


def relu(now: Pass, input: Tensor, overwrite: bool = False) -> Result:
    y = input.relu_() if overwrite else input.relu()

    def backward(dy: Tensor) -> tuple[Tensor]:
        into = {"grad_input": dy} if now.may_overwrite else {}
        return (torch.ops.aten.threshold_backward(dy, y, 0, **into),)

    return y, backward


def tanh(now: Pass, input: Tensor, overwrite: bool = False) -> Result:
    # MKL, behind `torch.tanh`, leaves AVX-512 unused on AMD. Without it, oneDNN is the slower.
    if HAS_WIDE_ONEDNN and input.is_cpu and input.dtype == torch.float32:
        y = _as_vector(lambda x: x.to_mkldnn().tanh_().to_dense(), input)
    else:
        y = input.tanh_() if overwrite else input.tanh()
    return y, lambda dy: (torch.ops.aten.tanh_backward.default(dy, y),)


def _as_vector(elementwise: Function, x: Tensor) -> Tensor:
    """For a kernel that takes only a few contiguous axes. The result is laid out as `x` is."""
    order = sorted(range(x.dim()), key=x.stride().__getitem__, reverse=True)
    dense = x.permute(order)
    y = elementwise(dense.flatten()).view(dense.shape)
    return y.permute(list(map(order.index, range(x.dim()))))


def reshape(now: Pass, input: Tensor | Slot, shape: tuple[int, ...]) -> Result:
    if isinstance(input, Slot):
        return now.differentiate(lambda x: x.reshape(x.shape[0], *shape), input)

    def backward(gradient: Tensor) -> tuple[Tensor]:
        dx = gradient.reshape(input.shape)
        return (dx if dx.stride() == input.stride() else torch.empty_like(input).copy_(dx),)

    return input.reshape(input.shape[0], *shape), backward


def count(now: Pass, counter: Slot, by: int) -> Result:
    """As BatchNorm counts its batches."""
    if now.trainable is None:
        raise Unbatchable("changes its own tensors while it is evaluated")
    return now.tensors[counter.number].add_(by), unchanged


def dropout(
    now: Pass, input: Tensor, p: float = 0.5, training: bool = True, planes: int = 0
) -> Result:
    """Each UAV's generator draws just what the global one draws on the plain path."""
    if not training or p == 0:
        return input, unchanged
    if now.trainable is None or (planes and input.dim() != planes + 3):
        raise Unbatchable("uses dropout while it is evaluated, or without an axis of channels")
    mask = input.new_ones((*input.shape[: input.dim() - planes], *[1] * planes))
    for own, width, generator in zip(mask, now.widths, now.generators, strict=True):
        own[:width].bernoulli_(1 - p, generator=generator)
    mask = torch.div(mask, 1 - p, out=None if planes else torch.empty_like(input))
    return input * mask, lambda dy: (dy * mask,)


def _layer_norm(
    now: Pass,
    input: Tensor,
    normalized_shape: Sequence[int],
    weight: Slot | None = None,
    bias: Slot | None = None,
    eps: float = 1e-5,
) -> Result:
    def normalise(x: Tensor, scale: Tensor | None, offset: Tensor | None) -> Tensor:
        _axis(x, -len(normalized_shape))
        x = x.to(now.tensors[0].dtype)
        if now.trainable is None and x.stride(-1) > 1 and len(x) == now.uavs:
            return in_place(x, scale, offset)
        y = functional.layer_norm(x, normalized_shape, eps=eps)
        y = y if scale is None else torch.mul(*_aligned(y, scale))
        return y if offset is None else torch.add(*_aligned(y, offset))

    def in_place(x: Tensor, scale: Tensor | None, offset: Tensor | None) -> Tensor:
        """For evaluation after a linear layer, whose result the library would first transpose."""
        axes = list(range(-len(normalized_shape), 0))
        y = x - x.mean(axes, keepdim=True)
        y.mul_(y.square().mean(axes, keepdim=True).add_(eps).rsqrt_())
        y = y if scale is None else y.mul_(_aligned(y, scale)[1])
        return y if offset is None else y.add_(_aligned(y, offset)[1])

    return now.differentiate(normalise, input, weight, bias)


def _cat(now: Pass, tensors: Sequence[Any], dim: int = 0) -> Result:
    def join(*parts: Tensor) -> Tensor:
        return torch.cat([channels.for_each(now, part) for part in parts], _axis(parts[0], dim))

    return now.differentiate(join, *tensors)


def _transpose(now: Pass, input: Any, dim0: int, dim1: int) -> Result:
    return now.differentiate(lambda x: x.transpose(_axis(x, dim0), _axis(x, dim1)), input)


def _permute(now: Pass, input: Any, *dims: Any) -> Result:
    order = dims[0] if len(dims) == 1 else dims
    return now.differentiate(lambda x: x.permute(0, 1, *(_axis(x, d) for d in order[1:])), input)


def _pad(now: Pass, input: Any, pad: Sequence[int], *args: Any, **kwargs: Any) -> Result:
    def padded(x: Tensor) -> Tensor:
        _axis(x, -(len(pad) // 2))
        y = functional.pad(x.flatten(0, 1), pad, *args, **kwargs)
        return torch.unflatten(y, 0, x.shape[:2])

    return now.differentiate(padded, input)


def _spellings(name: str) -> Iterator[tuple[Function, Function]]:
    """Each function or method of this name, and each in-place one, with the pure one."""
    for owner in (torch, functional, Tensor):
        for suffix in ("", "_"):
            if callable(getattr(owner, name, None)) and hasattr(owner, name + suffix):
                yield getattr(owner, name + suffix), getattr(owner, name)


def _table() -> dict[Any, Operation]:
    table: dict[Any, Operation] = {
        functional.linear: linear,
        functional.batch_norm: channels.batch_norm,
        functional.group_norm: channels.group_norm,
        functional.layer_norm: _layer_norm,
        functional.dropout: dropout,
        functional.pad: _pad,
    }
    for axes in (1, 2, 3):
        table[getattr(functional, f"conv{axes}d")] = channels.convolution
        table[getattr(functional, f"dropout{axes}d")] = functools.partial(dropout, planes=axes)
        for pool in (getattr(functional, f"{name}{axes}d") for name in _POOLS):
            table[pool] = channels.pooling(pool, axes)
    for names, batch in ((_ELEMENTWISE, _elementwise), (_ALONG_AXES, _along_axes)):
        table |= {spelt: batch(pure) for name in names for spelt, pure in _spellings(name)}
    by_name: dict[str, Operation] = dict.fromkeys((*_RESHAPES, "float"), reshape)
    by_name |= {
        "add": add,
        "relu": relu,
        "tanh": tanh,
        "max_pool2d": channels.max_pool2d,
        "cat": _cat,
    }
    by_name |= {"transpose": _transpose, "permute": _permute}
    return table | {spelt: op for name, op in by_name.items() for spelt, _ in _spellings(name)}


TABLE = _table()
UNRECORDABLE = {
    operation
    for function, operation in TABLE.items()
    if function.__name__.rstrip("_") in ("clamp", "maximum", "minimum", "max_pool1d")
}
"""Torch lays out their results otherwise while it is watched, so later sums round otherwise."""
