"""Linear layers. A weight's gradient is formed only as it is added to the weight."""

import functools
from typing import Any

import torch
from torch import Tensor

from gl_agent.learner.batched.program import (
    Operation,
    Pass,
    Result,
    Slot,
    Unbatchable,
    passed_on,
    unchanged,
)
from gl_agent.learner.device import HAS_WIDE_ONEDNN

_WORTH_A_CALL = 1_000_000  # multiply-adds
_WIDE = 64  # outputs
_LOOPS = """
def product(left: Tensor, transposed: Tensor) -> Tensor:
    each = [linear(left[i], transposed[i], None, "none", [], "") for i in range(left.size(0))]
    return torch.stack(each) if len(each) > 1 else each[0].unsqueeze(0)

def add_product(target: Tensor, left: Tensor, transposed: Tensor, factor: float):
    for i in range(left.size(0)):
        target[i].add_(linear(left[i], transposed[i], None, "none", [], ""), alpha=factor)
"""


def linear(now: Pass, input: Tensor, weight: Slot, bias: Slot | None = None) -> Result:
    if not isinstance(weight, Slot) or not isinstance(bias, Slot | None):
        raise Unbatchable("computes a linear layer's weights")
    vectors = input.dim() == 3
    x = now.lowered(input if vectors else input.flatten(1, -2))
    matrix = now.lowered(now.tensors[weight.number])
    wanted = now.inputs_learn
    # With samples along the last axis, a layer of few outputs still fills the vector lanes.
    y = product(matrix, x.mT)
    if bias is not None:
        y.add_(now.tensors[bias.number].unsqueeze(2))

    def backward(gradient: Tensor) -> tuple[Tensor | None]:
        dy = now.lowered(gradient if vectors else gradient.flatten(1, -2))
        columns = dy.mT
        now.add_gradient(weight, lambda target, factor: add_product(target, columns, x, factor))
        now.add_gradient(bias, lambda target, factor: target.add_(columns.sum(2), alpha=factor))
        if not wanted:
            return (None,)
        # Elementwise kernels are vectorised only where a gradient is laid out as its value is.
        if x.stride(2) == 1:
            dx = product(dy, matrix)
        elif _by_onednn(dy, matrix):
            dx = product(dy, matrix).mT.contiguous().mT
        else:
            dx = product(matrix.mT, columns).mT
        return (dx if vectors else dx.reshape(input.shape),)

    return y.mT if vectors else torch.unflatten(y.mT, 1, input.shape[1:-1]), backward


def evaluated_linear(
    now: Pass,
    input: Tensor,
    weight: Slot,
    bias: Slot | None = None,
    *,
    then: tuple[str, Operation] = ("none", passed_on),
) -> Result:
    """With the activation that follows it, given also by oneDNN's name for it.

    For one UAV, one kernel does it all, and leaves each sample's values together.
    """
    name, activation = then
    if now.uavs == 1 and isinstance(weight, Slot) and isinstance(bias, Slot | None):
        matrix, x = now.tensors[weight.number], input.flatten(1, -2)
        offset = None if bias is None else now.tensors[bias.number][0]
        is_usual = matrix.dim() == 3 and (offset is None or offset.shape == matrix.shape[1:2])
        if is_usual and matrix.shape[1] >= _WIDE and _by_onednn(x, matrix.mT):
            kernel = torch.ops.mkldnn._linear_pointwise
            return kernel(input.contiguous(), matrix[0], offset, name, [], ""), unchanged
    return activation(now, linear(now, input, weight, bias)[0])


def product(left: Tensor, right: Tensor) -> Tensor:
    """left[i] @ right[i]. Where either is shared by all, that is one large product."""
    uavs = max(left.shape[0], right.shape[0])
    if right.shape[0] < uavs:
        return product(left.flatten(0, 1)[None], right).view(uavs, left.shape[1], -1)
    if left.shape[0] < uavs:
        return product(right.mT, left.mT).mT
    if not _by_onednn(left, right):
        return torch.bmm(left, right)
    stack: Tensor = onednn_loops().product(left.contiguous(), _transposed(right))
    return stack


def add_product(target: Tensor, left: Tensor, right: Tensor, factor: float) -> None:
    """target[i] += factor × left[i] @ right[i], with no stack of products in between."""
    if left.dtype != target.dtype or target.dim() > 3:
        target.add_(product(left, right).view(target.shape), alpha=factor)
    elif _by_onednn(left, right):
        onednn_loops().add_product(target, left.contiguous(), _transposed(right), factor)
    else:
        target.baddbmm_(left, right, alpha=factor)


def _by_onednn(left: Tensor, right: Tensor) -> bool:
    """MKL, behind `bmm`, leaves AVX-512 unused on AMD. oneDNN uses it but has no batched form."""
    _, rows, inner = left.shape
    large = rows * inner * right.shape[2] >= _WORTH_A_CALL
    return large and HAS_WIDE_ONEDNN and left.is_cpu and left.dtype == torch.float32


@functools.cache
def onednn_loops() -> Any:
    """In TorchScript: as Python, each short product would queue for the interpreter's lock."""
    unit: Any = torch.jit.CompilationUnit()
    if HAS_WIDE_ONEDNN:
        unit.define(_LOOPS, {"torch": torch, "linear": torch.ops.mkldnn._linear_pointwise}.get)
    return unit


def _transposed(matrices: Tensor) -> Tensor:
    """Dense by rows or by columns, since other strides reach only oneDNN's reference kernel."""
    return matrices.contiguous().mT if matrices.stride(2) == 1 else matrices.mT.contiguous()
